"""The inputs and outputs of the substitution task: a labelled target, and a system's predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from motjuste.types import Span

type Rankings = Mapping[str, Sequence[str]]
"""Lemmas by item id, best first."""

POS_BY_SEMEVAL_TAG = {"n": "NOUN", "v": "VERB", "a": "ADJ", "r": "ADV"}


@dataclass(frozen=True, slots=True)
class Item:
    """A target word in context, with its gold substitutes."""

    id: str
    text: str
    """Running text. A pre-tokenized sentence has been detokenized."""
    span: Span
    lemma: str
    pos: str | None
    """NOUN, VERB, ADJ or ADV."""
    votes: Mapping[str, float]
    """The number of annotators who proposed or accepted each substitute lemma. Every value is positive."""
    judged: Mapping[str, float] = field(default_factory=dict)
    """The fraction of annotators who accepted each lemma that they were shown, which may be zero."""
    readers: Mapping[str, int] = field(default_factory=dict)
    """The number of annotators behind each fraction in `judged`."""
    raw_votes: Mapping[str, float] = field(default_factory=dict)
    """The votes as the gold file spells them, if the official scorer depends on its typing errors."""
    opposites: tuple[str, ...] = ()
    group: str | None = None
    """Items with the same group are resampled together."""
    rewrites: Mapping[str, str] = field(default_factory=dict)
    """The replacements that the data set's scorer applies to a guess before it looks it up in `votes`."""


@dataclass(frozen=True, slots=True)
class Predictions:
    """One system's output. A metric is computed only if the field that it needs is not empty.

    An item that is missing from a field scores zero.
    """

    ranked: Rankings = field(default_factory=dict)
    """The system's own substitutes."""
    best: Rankings = field(default_factory=dict)
    """Separate guesses for SemEval's `best` metric, which otherwise takes the first of `ranked`."""
    candidates: Rankings = field(default_factory=dict)
    """The benchmark's candidates in the system's order, for GAP."""


def merge_votes(votes: Mapping[str, float], normalize: Callable[[str], str]) -> dict[str, float]:
    """Key `votes` by normalized word, summing those of words that `normalize` makes equal."""
    merged: dict[str, float] = {}
    for word, count in votes.items():
        key = normalize(word)
        merged[key] = merged.get(key, 0) + count
    return merged
