"""The interface between a language and the methods. Each language's subpackage subclasses `Language`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Self

from motjuste.languages import get_data_directory
from motjuste.languages.analysis import Tagset, WordAnalysis, analyze_word
from motjuste.languages.frames import FrameTable
from motjuste.languages.lexicon import LEXICON_FILE, UNKNOWN_LEMMA, Lexicon
from motjuste.languages.syntax import Parse, Word, find_head
from motjuste.text.normalization import NormalizedSentence, normalize_word
from motjuste.types import Edit, Span
from motjuste.utils.arrays import FloatArray
from motjuste.utils.filesystem import compute_sha256


@dataclass(frozen=True)
class Unit:
    """The words that a substitute replaces as one: a word, a particle verb, a connective or a fixed expression."""

    words: Sequence[Word]
    """In sentence order. They may be discontinuous: `turned the offer down`."""
    text: str
    """The unit as the lexicon would list its form: `turned down`."""
    pos: int | None = None
    """The part of speech, if the syntax overrules the tagger."""
    substitutes: Sequence[str] | None = None
    """For a closed-class unit, all its substitutes, best first. They replace the method's candidates."""

    @classmethod
    def from_words(cls, sentence: str, words: Sequence[Word]) -> Self:
        """Return the unit of consecutive `words` of the normalized `sentence`."""
        return cls(words, normalize_word(sentence[words[0].span[0] : words[-1].span[1]]))

    @cached_property
    def head(self) -> Word:
        return find_head(self.words)

    @cached_property
    def span(self) -> Span:
        """The unit's span in the normalized sentence or, if it is discontinuous, that of the run with its head."""
        by_index = {word.index: word for word in self.words}
        first = last = self.head
        while first.index - 1 in by_index:
            first = by_index[first.index - 1]
        while last.index + 1 in by_index:
            last = by_index[last.index + 1]
        return first.span[0], last.span[1]


@dataclass(frozen=True)
class Slot:
    """A target in its sentence: the position that candidates are inflected for."""

    sentence: NormalizedSentence
    parse: Parse
    unit: Unit
    target: WordAnalysis

    @cached_property
    def span(self) -> Span:
        """The unit's span, in source offsets."""
        return self.sentence.to_source_span(self.unit.span)


@dataclass(frozen=True, slots=True)
class InflectedCandidate:
    word: str
    lemma: str
    edit: Edit
    caution: str | None = None
    changes_gender: bool = False
    """Whether the noun's gender differs from the target's, which may break agreement in a later sentence."""
    weight: float = 1
    """Multiplies the candidate's score. It is below 1 for a frame that is rare or far from the target's, and 0 for a
    caller's candidate that cannot fit, whose `caution` then says why."""


class Language(ABC):
    base_models: Mapping[str, str]
    """The base model for each kind of trained weights."""
    sentence_encoder: str
    """The sentence embedding model with which `best` measures whether a substitute preserves the meaning."""
    distilled_layers: tuple[int, ...] | None = None
    """The layers that a distilled `fast` model keeps, or None for all of them."""
    baseline_models: Mapping[str, str] = MappingProxyType({})
    """The default base model of each search baseline that has one in this language."""
    baseline_calibration: Mapping[str, tuple[float, float]] = MappingProxyType({})
    """For `dropout` and `layers`: the slope and intercept that turn a raw score into a logit."""
    tags: Tagset
    word_pattern: re.Pattern[str]
    """Matches each word or punctuation mark. See `split_words`."""
    stop_words: frozenset[str]
    """Words that `suggest_all` and `augment` never select as targets, whatever their tag."""
    protected_words: frozenset[str]
    """Numbers, units and negations, which augmentation neither removes nor introduces."""
    has_elision = False
    """Whether a content word's form can depend on the first sound of the next word."""
    has_spaced_question_mark = False
    """Whether a question mark follows a space, so that a final `?` in an editor may not be a wildcard."""
    has_lemma_head = False
    """Whether the LM head needs a row for each lemma, because few words are a single token."""

    def __init__(self, code: str) -> None:
        self.code = code

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(get_data_directory(self.code) / LEXICON_FILE)

    @cached_property
    def lexicon_checksum(self) -> str:
        return compute_sha256(get_data_directory(self.code) / LEXICON_FILE)

    @cached_property
    def frames(self) -> FrameTable:
        return FrameTable(get_data_directory(self.code) / "frames")

    def split_words(self, sentence: str) -> list[Span]:
        """Split a normalized sentence into words and punctuation marks, as the parser's treebanks do."""
        return [match.span() for match in self.word_pattern.finditer(sentence)]

    def find_unit(self, sentence: str, parse: Parse, words: Sequence[Word]) -> Unit | None:
        """Return the unit that the selected `words` stand for, or None if it has no substitutes.

        A unit may add words to the selection (a verb's particle), and drop some (an article, an object pronoun).
        """
        return Unit.from_words(sentence, words)

    def strip_enclitics(self, word: str) -> str:
        """Return `word` without its enclitics, which are not replaced with it: `dit-il` gives `dit`."""
        return word

    def neutralize_article(self, sentence: str, span: Span) -> tuple[str, Span]:
        """Replace an article that reveals the first sound of the word at `span`. Return the new sentence and span."""
        return sentence, span

    def constrain_tags(self, sentence: str, span: Span, tag_probs: FloatArray) -> FloatArray:
        """Return the `tag_probs` of the word at `span`, without the tags that its neighbors rule out."""
        return tag_probs

    def analyze_target(self, word: str, tag_probs: FloatArray, pos: int | None = None) -> WordAnalysis:
        """Choose the tag and lemma of a word or phrase. `tag_probs` has a row for each of its words."""
        return analyze_word(self.lexicon, self.tags, word, tag_probs.mean(0), pos)

    def lemmatize_candidate(self, word: str, pos: int) -> int:
        """Return the lemma of a caller's candidate, which may be inflected, or UNKNOWN_LEMMA."""
        lexicon = self.lexicon
        word = normalize_word(word)
        lemmas = [lemma for lemma, tag in lexicon.get_analyses(word) if self.tags.pos[tag] == pos]
        if lemmas and lexicon.word_ids[word] not in lemmas:
            word = lexicon.words[max(lemmas, key=lambda lemma: lexicon.zipf[lemma])]
        spellings = (word, word.replace(" ", "-"), word.replace("-", " "))
        return next(filter(None, map(lexicon.get_lemma_id, spellings)), UNKNOWN_LEMMA)

    def get_word_class(self, word: str) -> str | None:
        """Return the class by which search evaluation groups a lower-case word, or None if there are no classes."""
        return None

    @abstractmethod
    def convert_treebank_tags(self, upos: str, xpos: str, features: Mapping[str, str], relation: str) -> list[str]:
        """Return the tags that are consistent with a word's Universal Dependencies annotation."""

    @abstractmethod
    def inflect_candidates(self, slot: Slot, lemmas: Iterable[int]) -> Iterator[InflectedCandidate | None]:
        """Yield each lemma inflected for `slot`, with its edit, or None if it would be ungrammatical there."""

    @abstractmethod
    def inflect_user_candidates(self, slot: Slot, words: Iterable[str]) -> Iterator[InflectedCandidate]:
        """Yield each of the caller's candidates, inflected if the lexicon has its forms, and otherwise unchanged."""
