"""Read substitution examples from benchmarks and JSON Lines files, and map their labels to the lexicon's lemmas."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from motjuste.errors import InputError
from motjuste.evaluation import benchmarks, labelled
from motjuste.evaluation.items import Item
from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA, Lexicon
from motjuste.substitution.encoding import Tagger, encode_sentences
from motjuste.substitution.fast.pairs import PairCounts, get_target_key
from motjuste.substitution.pipeline import analyze_span
from motjuste.text.normalization import NormalizedSentence
from motjuste.text.sentences import find_sentence_span
from motjuste.types import PARTS_OF_SPEECH, Span
from motjuste.utils.progress import track_progress

_logger = logging.getLogger("motjuste")


@dataclass(frozen=True, slots=True)
class Example:
    """A target in a normalized sentence, whose labels are strings."""

    sentence: str
    span: Span
    pos: int | None
    """An index into PARTS_OF_SPEECH, or None to let the tagger decide."""
    votes: Mapping[str, float]
    opposites: tuple[str, ...] = ()
    acceptance_rates: Mapping[str, float] = field(default_factory=dict)
    """For each word that annotators judged, the fraction of them who accepted it."""


@dataclass(frozen=True, slots=True)
class LabeledTarget:
    """An analyzed target, whose labels are lemma ids."""

    sentence: str
    span: Span
    analysis: WordAnalysis
    vote_fractions: Mapping[int, float] = field(default_factory=dict)
    """They sum to less than 1 if some votes went to substitutes that are not candidates in the lexicon."""
    opposites: frozenset[int] = frozenset()
    acceptance_rates: Mapping[int, float] = field(default_factory=dict)


def read_examples(path: Path) -> list[Example]:
    """Read a JSON Lines file, or the development split of a benchmark directory. A test split is never read."""
    if not path.is_dir():
        return [_create_example(item) for item in labelled.read_records(path)]
    name = benchmarks.detect_training_benchmark(path)
    if name is None:
        names = [spec.name for spec in benchmarks.BENCHMARKS.values() if spec.training_split]
        raise InputError(
            f"The `data` path {path} holds none of the benchmarks {', '.join(names)}; "
            "expected the directory of one, or a .jsonl file."
        )
    spec = benchmarks.get_benchmark_spec(name)
    items = spec.read(path, str(spec.training_split))
    return [_create_example(item) for item in items if item.votes]


def _create_example(item: Item) -> Example:
    """Extract and normalize the target's sentence, exactly as inference does."""
    sentence = NormalizedSentence(item.text, find_sentence_span(item.text, item.span))
    pos = PARTS_OF_SPEECH.index(item.pos) if item.pos else None
    return Example(sentence.text, sentence.to_normalized_span(item.span), pos, item.votes, item.opposites, item.judged)


def label_examples(language: Language, tagger: Tagger, examples: Sequence[Example]) -> list[LabeledTarget]:
    """Analyze each target and lemmatize its labels. Drop the targets that have no substitute in the lexicon."""
    targets = [_label_example(language, tagger, example) for example in track_progress(examples, "Tagging the targets")]
    usable_targets = [target for target in targets if target.vote_fractions]
    if not usable_targets:
        raise InputError("None of the substitutes in `data` is in the lexicon, so there is nothing to learn.")
    covered_fraction = sum(sum(target.vote_fractions.values()) for target in targets) / len(targets)
    _logger.info(
        "%d targets; %.0f%% of their votes go to words that are not candidates in the lexicon.",
        len(targets),
        100 * max(0, 1 - covered_fraction),
    )
    return usable_targets


def _label_example(language: Language, tagger: Tagger, example: Example) -> LabeledTarget:
    (encoded,) = encode_sentences([tagger.encoder], [example.sentence])
    analysis, _ = analyze_span(language, tagger, encoded, example.span, example.pos)

    def get_candidate_lemma(word: str) -> int:
        lemma = language.lemmatize_candidate(word, analysis.pos)
        is_candidate = lemma < language.lexicon.candidate_count and lemma not in analysis.own_lemmas
        return lemma if is_candidate else UNKNOWN_LEMMA

    vote_fractions: dict[int, float] = defaultdict(float)
    total_votes = sum(example.votes.values())
    for word, vote_count in example.votes.items():
        vote_fractions[get_candidate_lemma(word)] += vote_count / total_votes
    vote_fractions.pop(UNKNOWN_LEMMA, None)
    # In ascending order, so that a lemma with several judged words takes the highest rate.
    judged_words = sorted(example.acceptance_rates, key=example.acceptance_rates.__getitem__)
    acceptance_rates = {get_candidate_lemma(word): example.acceptance_rates[word] for word in judged_words}
    acceptance_rates.pop(UNKNOWN_LEMMA, None)
    opposites = frozenset({get_candidate_lemma(word) for word in example.opposites} - {UNKNOWN_LEMMA, *vote_fractions})
    return LabeledTarget(example.sentence, example.span, analysis, dict(vote_fractions), opposites, acceptance_rates)


def split_by_sentence[Target: (Example, LabeledTarget)](
    targets: Sequence[Target], held_out_fraction: float, seed: int
) -> tuple[list[Target], list[Target]]:
    """Return the training and held-out targets. Sentences that have the same letters stay together.

    Sentences with acceptance judgments are held out first, because they calibrate the ranker.
    """
    keys = ["".join(filter(str.isalpha, target.sentence.lower())) for target in targets]
    judged_keys = {key for key, target in zip(keys, targets, strict=True) if target.acceptance_rates}
    ordered_keys = sorted(set(keys), key=lambda key: (key not in judged_keys, zlib.crc32(key.encode(), seed), key))
    held_out_keys = set(ordered_keys[: max(1, round(held_out_fraction * len(ordered_keys)))])
    training = [target for key, target in zip(keys, targets, strict=True) if key not in held_out_keys]
    held_out = [target for key, target in zip(keys, targets, strict=True) if key in held_out_keys]
    return training, held_out


def count_pairs(lexicon: Lexicon, targets: Iterable[LabeledTarget], initial_counts: PairCounts) -> PairCounts:
    """Return `initial_counts` plus each substitute's vote fraction, and minus 1 for each opposite."""
    counts = defaultdict(float, initial_counts)
    for target in targets:
        target_key = get_target_key(lexicon, target.analysis)
        for lemma, weight in {**target.vote_fractions, **dict.fromkeys(target.opposites, -1.0)}.items():
            counts[target_key, target.analysis.pos, lexicon.words[lemma]] += weight
    return counts
