"""Time `search` against peers that run DistilBERT. Needs the `bench` extra and an idle machine."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from common import (
    QUERY_TEMPLATES,
    add_corpus_argument,
    compare_latencies,
    create_parser,
    describe_machine,
    get_median_usage,
    iter_sentences,
    measure_command,
    sample_queries,
    sample_windows,
    time_call,
    time_calls,
)
from peers import DISTILBERT, OpenVinoModel, tokenize_masked_texts
from transformers import pipeline

from motjuste import Searcher

SINGLE_WILDCARD_QUERY_COUNT = 1000
QUERIES_PER_OPERATOR = 100
BATCH_SIZES = (300, 3000)
PROCESS_RUN_COUNT = 3


def insert_wildcards(word_lists: Iterable[list[str]]) -> list[str]:
    """Return a query for each list, with `?` in place of one word. Its position cycles from query to query."""
    queries = []
    for query_index, words in enumerate(word_lists):
        position = query_index % len(words)
        queries.append(" ".join([*words[:position], "?", *words[position + 1 :]]))
    return queries


def compare_with_peers(searchers: dict[str, Searcher], queries: list[str]) -> float:
    """Print each system's latency on single-wildcard `queries`, and return that of "motjuste", in milliseconds."""
    fill_mask = pipeline("fill-mask", DISTILBERT)
    openvino = OpenVinoModel(DISTILBERT)
    print(f"{describe_machine()}; OpenVINO runs in {openvino.precision}")
    masked_texts = {query: query.replace("?", fill_mask.tokenizer.mask_token) for query in queries}
    batches = {query: tokenize_masked_texts(fill_mask.tokenizer, [text]) for query, text in masked_texts.items()}
    latencies = compare_latencies(
        {
            **{name: searcher.search for name, searcher in searchers.items()},
            "fill-mask pipeline": lambda query: fill_mask(masked_texts[query], top_k=10),
            "OpenVINO forward pass": lambda query: openvino.run_forward_pass(batches[query]),
        },
        queries,
    )
    for name, latency in latencies.items():
        print(f"One wildcard in five words, {name}: {latency:.2f} ms ({latency / latencies['motjuste']:.2f}x)")
    return latencies["motjuste"]


def sample_operator_queries(sentences: Iterator[str]) -> dict[str, list[str]]:
    return {operator: sample_queries(sentences, QUERIES_PER_OPERATOR, operator) for operator in QUERY_TEMPLATES}


def time_query_groups(label: str, searcher: Searcher, groups: dict[str, list[str]], baseline_latency: float) -> None:
    for name, queries in groups.items():
        p50, p95 = 1000 * np.percentile(time_calls(searcher.search, queries), [50, 95])
        print(f"{label}, {name}: p50 {p50:.2f} ms, p95 {p95:.2f} ms ({p95 / baseline_latency:.1f}x one wildcard)")


def main() -> None:
    parser = create_parser(__doc__)
    add_corpus_argument(parser)
    parser.add_argument("--index", type=Path, metavar="DIR", help="also time searches that use this index")
    arguments = parser.parse_args()
    sentences = iter_sentences(arguments.corpus)
    searcher = Searcher()
    searchers = {"motjuste": searcher}
    if arguments.index:
        searchers["motjuste with the index"] = Searcher(arguments.index)
        searchers["motjuste, counts"] = Searcher(arguments.index, method="counts")
    queries = insert_wildcards(sample_windows(sentences, SINGLE_WILDCARD_QUERY_COUNT))
    baseline_latency = compare_with_peers(searchers, queries)

    # `#word` loads the substitution model.
    searcher.search("a #big dog")
    groups = sample_operator_queries(sentences)
    sentence_words = (sentence[:-1].split() for sentence in islice(sentences, QUERIES_PER_OPERATOR))
    groups["one wildcard in a sentence of 15 to 35 words"] = insert_wildcards(sentence_words)
    time_query_groups("hybrid", searcher, groups, baseline_latency)
    if arguments.index:
        groups = {query: [query] * QUERIES_PER_OPERATOR for query in ("the ? of", "? ? the")}
        groups |= sample_operator_queries(sentences)
        time_query_groups("counts", searchers["motjuste, counts"], groups, baseline_latency)

    for batch_size in BATCH_SIZES:
        batch = insert_wildcards(sample_windows(sentences, batch_size))
        print(f"search_many, {len(batch):,} queries: {len(batch) / time_call(searcher.search_many, batch):.0f}/s")
    usage = get_median_usage(measure_command("search", queries[0]) for _ in range(PROCESS_RUN_COUNT))
    print(f"Whole process, motjuste search: {usage}")


if __name__ == "__main__":
    main()
