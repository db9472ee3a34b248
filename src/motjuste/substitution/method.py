"""The interface between the pipeline and a substitution method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from motjuste.languages.analysis import WordAnalysis
from motjuste.substitution.encoding import EncodedSentence, SentenceEncoder, Tagger
from motjuste.types import Span
from motjuste.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, slots=True)
class ScoringInput:
    """An analyzed target. `span` counts in the normalized sentence."""

    span: Span
    target: WordAnalysis
    among: Sequence[str] | None = None
    """The user's own candidates. Without them, the method generates its own."""


@dataclass(frozen=True, slots=True)
class ScoredCandidates:
    lemmas: IntArray
    """In the order of `ScoringInput.among` if that is given, and otherwise in any order."""
    scores: FloatArray
    """The probability that a reader accepts each lemma."""


class SubstitutionMethod(Protocol):
    signature: str
    """Identifies the method and its weights."""
    tagger: Tagger
    encoders: Sequence[SentenceEncoder]
    """The encoders whose hidden states `tagger` and `score_candidates` read. The pipeline runs each once."""

    def score_candidates(self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]) -> list[ScoredCandidates]:
        """Generate and score the candidates for each input."""
