"""Files of phrase counts, such as Netspeak's, as the ground truth for fillers and frequencies."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from motjuste.evaluation.queries import (
    ClozeItem,
    PhraseCounts,
    QueryLength,
    QuerySample,
    is_alphabetic_word,
    sample_without_replacement,
)
from motjuste.evaluation.search import SearchDataset
from motjuste.evaluation.statistics import SEED
from motjuste.index.count_files import parse_count_file
from motjuste.index.sources import CorpusFiles

_GRADE_THRESHOLDS = (2_000_000, 10_000_000)
"""The minimum counts for grades 2 and 3."""
_GRADING_NOTE = "A filler has grade 3 from a count of {1:,}, 2 from {0:,}, and 1 below that.".format(*_GRADE_THRESHOLDS)


def sample_items(directory: Path, _split: str, lengths: Sequence[QueryLength], count: int) -> QuerySample:
    phrase_counts = read_phrase_counts(directory)
    items_by_length = {length: sample_phrases(phrase_counts, int(length), count) for length in lengths}
    return QuerySample(items_by_length, phrase_counts, [_GRADING_NOTE])


def read_phrase_counts(directory: Path) -> PhraseCounts:
    """Return the counts of the alphabetic phrases. Those that differ only in case are summed."""
    phrase_counts: Counter[tuple[str, ...]] = Counter()
    for path, blocks in CorpusFiles([directory], are_counts=True).read():
        for terms, count in parse_count_file(path, blocks):
            if all(map(is_alphabetic_word, terms)):
                phrase_counts[tuple(terms)] += count
    return phrase_counts


def sample_phrases(phrase_counts: PhraseCounts, length: int, count: int) -> list[ClozeItem]:
    """Sample phrases uniformly, whatever their counts, and mask a random word of each.

    Every word that completes a counted phrase in the masked position is graded by that phrase's count.
    """
    phrases = sorted(phrase for phrase in phrase_counts if len(phrase) == length)
    sampled_phrases = sample_without_replacement(phrases, count)
    mask_indices = np.random.default_rng(SEED + 1).integers(length, size=len(sampled_phrases)).tolist()
    samples = list(zip(sampled_phrases, mask_indices, strict=True))
    grades_by_context: dict[tuple[str, ...], dict[str, int]] = {_mask_word(*sample): {} for sample in samples}
    for phrase in phrases:
        for index, word in enumerate(phrase):
            if (grades := grades_by_context.get(_mask_word(phrase, index))) is not None:
                grades[word] = 1 + bisect_right(_GRADE_THRESHOLDS, phrase_counts[phrase])
    return [
        ClozeItem.from_window(phrase, mask_index, grades_by_context[_mask_word(phrase, mask_index)])
        for phrase, mask_index in samples
    ]


def _mask_word(phrase: tuple[str, ...], index: int) -> tuple[str, ...]:
    return (*phrase[:index], "", *phrase[index + 1 :])


DATASET = SearchDataset(sample_items, lengths=range(1, 6))
