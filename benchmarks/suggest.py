"""Time `suggest` against peers that run roberta-base. Needs the `bench` extra and an idle machine."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from common import (
    add_corpus_argument,
    compare_latencies,
    create_parser,
    describe_machine,
    get_median_milliseconds,
    get_median_usage,
    iter_sentences,
    measure_process,
    take_sentences,
    target_longest_word,
    time_call,
    time_calls,
)
from peers import PEER_BATCH_SIZE, ROBERTA_BASE, OpenVinoModel, tokenize_masked_texts
from transformers import pipeline

from motjuste import Suggester
from motjuste.types import Span

CALL_COUNT = 155
ROUND_COUNT = 5
SHORT_DOCUMENT_WORDS = 5_000
LONG_DOCUMENT_WORDS = 50_000
PEER_BATCH_COUNT = 6


def mask_span(text: str, span: Span) -> str:
    return f"{text[: span[0]]}<mask>{text[span[1] :]}"


def time_single_calls(suggester: Suggester, fill_mask: Any, openvino: OpenVinoModel, sentences: Iterator[str]) -> None:
    requests = list(map(target_longest_word, islice(sentences, CALL_COUNT)))
    batches = {request: tokenize_masked_texts(fill_mask.tokenizer, [mask_span(*request)]) for request in requests}
    systems = {
        "motjuste": lambda request: suggester.suggest(*request),
        "fill-mask pipeline": lambda request: fill_mask(mask_span(*request), top_k=10),
        "OpenVINO forward pass": lambda request: openvino.run_forward_pass(batches[request]),
    }
    latencies = compare_latencies(systems, requests, ROUND_COUNT)
    for name, latency in latencies.items():
        print(f"One call, {name}: {latency:.1f} ms ({latency / latencies['motjuste']:.1f}x)")
    # The hidden states of the last round's sentences are still cached.
    cached_seconds = time_calls(systems["motjuste"], requests[ROUND_COUNT - 1 :: ROUND_COUNT])
    print(f"One call, sentence already encoded: {get_median_milliseconds(cached_seconds):.1f} ms")


def time_document(suggester: Suggester, sentences: list[str]) -> float:
    """Print and return the targets per second of `suggest_all` on the joined `sentences`."""
    text = " ".join(sentences)
    start_time = time.perf_counter()
    throughput = len(suggester.suggest_all(text)) / (time.perf_counter() - start_time)
    print(f"suggest_all, {len(text.split()):,} words: {throughput:.0f} targets/s")
    return throughput


def time_documents(suggester: Suggester, tokenizer: Any, openvino: OpenVinoModel, sentences: Iterator[str]) -> None:
    document = take_sentences(sentences, SHORT_DOCUMENT_WORDS)
    throughput = time_document(suggester, document)
    time_document(suggester, take_sentences(sentences, LONG_DOCUMENT_WORDS))
    # The peer's batches have sentences of similar length, which avoids padding, and span the range of lengths.
    document.sort(key=lambda text: len(tokenizer.encode(text)))
    masked_texts = [mask_span(text, target.span) for text in document for target in suggester.suggest_all(text)]
    starts = np.linspace(0, len(masked_texts) - PEER_BATCH_SIZE, 2 * PEER_BATCH_COUNT + 1).astype(int)[1::2]
    batches = [tokenize_masked_texts(tokenizer, masked_texts[start : start + PEER_BATCH_SIZE]) for start in starts]
    openvino.run_forward_pass(batches[0])
    peer_seconds = sum(time_call(openvino.run_forward_pass, batch) for batch in batches)
    peer_throughput = PEER_BATCH_SIZE * len(batches) / peer_seconds
    print(
        f"OpenVINO, one masked pass per target, in batches of {PEER_BATCH_SIZE}: "
        f"{peer_throughput:.0f} targets/s ({throughput / peer_throughput:.1f}x)"
    )


def time_processes(sentence: str) -> None:
    text, span = target_longest_word(sentence)
    program = f"from transformers import pipeline; pipeline('fill-mask', {ROBERTA_BASE!r})({mask_span(text, span)!r})"
    commands = {
        "motjuste --help": ["-m", "motjuste", "--help"],
        "motjuste suggest": ["-m", "motjuste", "suggest", text, text[slice(*span)]],
        "fill-mask pipeline": ["-c", program],
    }
    # The commands are interleaved, so that load affects all equally.
    rounds = [{name: measure_process(*command) for name, command in commands.items()} for _ in range(ROUND_COUNT)]
    for name in commands:
        print(f"Whole process, {name}: {get_median_usage(usages[name] for usages in rounds)}")


def main() -> None:
    parser = create_parser(__doc__)
    add_corpus_argument(parser)
    sentences = iter_sentences(parser.parse_args().corpus)
    suggester = Suggester()
    suggester.load()
    fill_mask = pipeline("fill-mask", ROBERTA_BASE)
    openvino = OpenVinoModel(ROBERTA_BASE)
    print(f"{describe_machine()}; OpenVINO runs in {openvino.precision}")
    time_single_calls(suggester, fill_mask, openvino, sentences)
    time_documents(suggester, fill_mask.tokenizer, openvino, sentences)
    time_processes(next(sentences))


if __name__ == "__main__":
    main()
