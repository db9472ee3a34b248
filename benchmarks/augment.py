"""Compare `augment` with peers that run roberta-base. The peers need the `bench` extra."""

import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any

from common import (
    WORD,
    add_corpus_argument,
    add_subcommand,
    create_parser,
    describe_machine,
    iter_sentences,
    measure_command,
    run_subcommand,
)

from motjuste import Augmenter, Suggester
from motjuste.api.augmenter import DEFAULT_MIN_SCORE
from motjuste.evaluation import swords
from motjuste.evaluation.items import Item
from motjuste.substitution.augmentation import AugmentationConfig, Replacement, SentenceAugmenter
from motjuste.substitution.pipeline import SubstitutionPipeline
from motjuste.text.sentences import find_sentence_span
from motjuste.text.tokenization import iter_sentences_with_words

ROUND_COUNT = 2
MIN_SCORES = sorted({step / 20 for step in range(2, 16)} | {DEFAULT_MIN_SCORE})
BPE_SPACE = "Ġ"

type Peer = Callable[[list[str], int], list[str]]
"""Replaces the given number of words in each text."""


@dataclass
class Measurement:
    """One system's inputs, outputs and time, summed over the rounds."""

    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    seconds: float = 0

    def add_round(self, inputs: list[str], outputs: list[str], start_time: float) -> None:
        self.seconds += time.perf_counter() - start_time
        self.inputs += inputs
        self.outputs += outputs

    def compute_throughput(self) -> float:
        return len(self.inputs) / self.seconds

    def compute_replaced_fraction(self) -> float:
        """Return the fraction of the input words that a diff does not find in the outputs."""
        word_count = unchanged_count = 0
        for before, after in zip(map(WORD.findall, self.inputs), map(WORD.findall, self.outputs), strict=True):
            word_count += len(before)
            unchanged_count += sum(block.size for block in SequenceMatcher(None, before, after).get_matching_blocks())
        return 1 - unchanged_count / word_count


def augment_with_nlpaug(augmenter: Any, texts: list[str], replacement_count: int) -> list[str]:
    augmenter.aug_max = replacement_count
    return list(augmenter.augment(texts))


def augment_with_fill_mask(fill_mask: Any, texts: list[str], replacement_count: int) -> list[str]:
    """Mask random words one at a time, and replace each with the best prediction that differs from it."""
    rng = random.Random(0)
    # Words are replaced from right to left, so that the offsets of the remaining ones stay valid.
    targets_by_text = [
        sorted(rng.sample(list(WORD.finditer(text)), replacement_count), key=lambda match: -match.start())
        for text in texts
    ]
    for targets in zip(*targets_by_text, strict=True):
        masked_texts = [
            f"{text[: target.start()]}<mask>{text[target.end() :]}" for text, target in zip(texts, targets, strict=True)
        ]
        results = fill_mask(masked_texts, batch_size=len(masked_texts), top_k=2)
        # The pipeline unwraps the result of a single text.
        results = results if len(masked_texts) > 1 else [results]
        texts = []
        for masked_text, target, predictions in zip(masked_texts, targets, results, strict=True):
            first, second = (prediction["token_str"].strip() for prediction in predictions)
            texts.append(masked_text.replace("<mask>", second if first == target[0] else first))
    return texts


def run_peer(peer: Peer, replacement_counts: dict[str, int], batch_size: int) -> list[str]:
    """Return the output for each key of `replacement_counts`. A batch has one count, and texts of similar length."""
    texts_by_count = defaultdict(list)
    for text in sorted(replacement_counts, key=len):
        texts_by_count[replacement_counts[text]].append(text)
    outputs: dict[str, str] = {}
    for count, texts in texts_by_count.items():
        for batch in map(list, batched(texts, batch_size, strict=False)):
            outputs.update(zip(batch, peer(batch, count) if count else batch, strict=True))
    return [outputs[text] for text in replacement_counts]


def compare_speed(corpus: Path, sentence_count: int, peer_sentence_count: int) -> None:
    """Time motjuste, nlpaug and a fill-mask loop. Needs an idle machine.

    In each sentence, a peer replaces as many words as motjuste did.
    """
    from peers import PEER_BATCH_SIZE, ROBERTA_BASE, load_nlpaug_augmenter
    from transformers import pipeline

    sentences = iter_sentences(corpus)
    augmenter = Augmenter(lang="en")
    peers: dict[str, Peer] = {
        "nlpaug": partial(augment_with_nlpaug, load_nlpaug_augmenter()),
        "fill-mask loop": partial(augment_with_fill_mask, pipeline("fill-mask", ROBERTA_BASE, device="cpu")),
    }
    warmup_sentence = next(sentences)
    augmenter.augment(warmup_sentence)
    for peer in peers.values():
        peer([warmup_sentence], 1)

    measurements = {name: Measurement() for name in ["Augmenter", *peers]}
    peer_stride = max(1, sentence_count // peer_sentence_count)
    # The systems are interleaved, so that load affects all equally.
    for _ in range(ROUND_COUNT):
        texts = list(islice(sentences, sentence_count // ROUND_COUNT))
        start_time = time.perf_counter()
        copies = [copy for (copy,) in augmenter.augment_many(texts)]
        measurements["Augmenter"].add_round(texts, [copy.text for copy in copies], start_time)
        counts = {copy.undo(): sum(edit.score is not None for edit in copy.edits) for copy in copies[::peer_stride]}
        for name, peer in peers.items():
            start_time = time.perf_counter()
            measurements[name].add_round(list(counts), run_peer(peer, counts, PEER_BATCH_SIZE), start_time)

    in_process = measurements["Augmenter"]
    with tempfile.TemporaryDirectory() as temp_directory:
        input_path = Path(temp_directory, "input.txt")
        input_path.write_text("\n".join(in_process.inputs), encoding="utf-8")
        usage = measure_command("augment", input_path, "--lang", "en")
    measurements["motjuste augment, whole process"] = Measurement(in_process.inputs, in_process.outputs, usage.seconds)

    print(f"{describe_machine()}; two tokenizer calls of nlpaug are patched")
    baseline_throughput = measurements["nlpaug"].compute_throughput()
    for name, measurement in measurements.items():
        throughput = measurement.compute_throughput()
        print(
            f"{name}: {throughput:.1f} sentences/s ({throughput / baseline_throughput:.1f}x nlpaug), "
            f"{measurement.compute_replaced_fraction():.1%} of words replaced in {len(measurement.inputs):,} sentences"
        )


def find_replacements(pipeline: SubstitutionPipeline, item: Item) -> list[Replacement]:
    """Return every replacement of the item's target that can be sampled at the lowest of MIN_SCORES."""
    sentence, spans = next(
        (sentence, spans) for sentence, spans in iter_sentences_with_words(item.text) if item.span[0] < sentence.span[1]
    )
    if not spans:
        return []
    (encoded,) = pipeline.encode([sentence.text])
    config = AugmentationConfig(rate=1, min_score=MIN_SCORES[0], keep_pattern=None, prefer_simpler=False)
    augmenter = SentenceAugmenter(pipeline, sentence, encoded, spans, config)
    span = sentence.to_normalized_span(item.span)
    return augmenter.get_replacements([span])[0] if span in augmenter.targets else []


def iter_nlpaug_candidates(items: Iterable[Item]) -> Iterator[list[str]]:
    """Yield, for each item, the candidates from which nlpaug would sample."""
    from peers import load_nlpaug_augmenter
    from transformers import set_seed

    set_seed(0)
    model = load_nlpaug_augmenter().model
    # Items are not batched, because nlpaug lets the model attend to padding.
    for item in items:
        sentence_start, sentence_end = find_sentence_span(item.text, item.span)
        start, end = item.span
        masked_text = f"{item.text[sentence_start:start]}<mask>{item.text[end:sentence_end]}"
        (tokens,) = model.predict([masked_text], target_words=[BPE_SPACE + item.text[start:end]], n=2)
        yield [token.lstrip(BPE_SPACE) for token in tokens if token]


def print_quality(name: str, items: list[Item], substitutes_by_item: Iterable[list[str]]) -> None:
    covered_count = substitute_count = 0
    judged_rates = []
    for item, substitutes in zip(items, substitutes_by_item, strict=True):
        acceptance_rates = swords.compute_acceptance_rates(item)
        if lemmas := swords.normalize_guesses(item, substitutes):
            covered_count += 1
            substitute_count += len(lemmas)
            judged_rates += [acceptance_rates[lemma] for lemma in lemmas if lemma in acceptance_rates]
    conceivable_count = sum(rate >= swords.MIN_ACCEPTANCE_RATES["conceivable"] for rate in judged_rates)
    print(
        f"{name:14} {covered_count / len(items):6.1%} of targets have a substitute; "
        f"{conceivable_count / max(1, len(judged_rates)):6.1%} conceivable, "
        f"of {len(judged_rates):,} judged among {substitute_count:,}"
    )


def compare_quality(swords_directory: Path, split: str, no_peer: bool) -> None:
    """Count the substitutes that Swords' annotators found conceivable, at each `min_score` and for nlpaug."""
    items = swords.read(swords_directory, split)
    pipeline = Suggester("en").get_pipeline("en")
    replacements_by_item = [find_replacements(pipeline, item) for item in items]
    print(f"Swords {split}, {len(items)} targets")
    for min_score in MIN_SCORES:
        name = f"{min_score:.2f} (default)" if min_score == DEFAULT_MIN_SCORE else f"{min_score:.2f}"
        substitutes_by_item = [
            [replacement.candidate.lemma for replacement in replacements if replacement.score >= min_score]
            for replacements in replacements_by_item
        ]
        print_quality(name, items, substitutes_by_item)
    if not no_peer:
        print_quality("nlpaug", items, iter_nlpaug_candidates(items))


def main() -> None:
    parser = create_parser(__doc__)
    subparsers = parser.add_subparsers(required=True)
    speed = add_subcommand(subparsers, "speed", compare_speed)
    add_corpus_argument(speed)
    speed.add_argument("--sentences", dest="sentence_count", type=int, default=2000, metavar="N")
    speed.add_argument("--peer-sentences", dest="peer_sentence_count", type=int, default=128, metavar="N")
    quality = add_subcommand(subparsers, "quality", compare_quality)
    quality.add_argument("swords_directory", type=Path)
    quality.add_argument("--split", choices=("dev", "test"), default="test")
    quality.add_argument("--no-peer", action="store_true", help="skip nlpaug")
    run_subcommand(parser)


if __name__ == "__main__":
    main()
