"""A French target in its parsed sentence, and the changes that a candidate needs there."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from motjuste.languages.fr.morphology import Morphology
from motjuste.languages.fr.tags import TAGS
from motjuste.languages.frames import FrameEntry, FrameTable
from motjuste.languages.language import Slot
from motjuste.languages.syntax import Word

_TYPOGRAPHY_CONTEXT_LENGTH = 2000
_APOSTROPHE = re.compile(r"(?<=[^\W\d_])['’ʼ]")
_OE_LIGATURE = re.compile(r"(œ|oe)(?:u|il)", re.IGNORECASE)
_UNLISTED_ENTRY = FrameEntry(((),))


class MisfitError(Exception):
    """A candidate cannot be made to fit the sentence. The message is the `caution` that says why."""


@dataclass(slots=True)
class Rewrite:
    """The changes for one candidate, by word index, in lower case and before elision and contraction."""

    form: str = ""
    """The inflected candidate."""
    words: dict[int, str] = field(default_factory=dict)
    """Replacements. An empty one deletes the word."""
    prefixes: dict[int, str] = field(default_factory=dict)
    suffixes: dict[int, str] = field(default_factory=dict)
    gender: str = ""
    """The gender of the noun phrase that contains the target, which tells whether `l'` is `le` or `la`."""
    cost: float = 0
    """The negative logarithm of the candidate's weight."""
    caution: str | None = None
    changes_gender: bool = False


class TargetContext:
    def __init__(self, morphology: Morphology, frames: FrameTable, slot: Slot) -> None:
        self.morphology, self.frames, self.slot = morphology, frames, slot
        self.parse = slot.parse
        self.unit_words = slot.unit.words
        self.head = slot.unit.head
        self.tag = TAGS.names[slot.target.tag]
        self.lemma = morphology.lexicon.words[slot.target.lemma] or slot.target.word

    def get_entry(self, lemma: str) -> FrameEntry:
        """Return the frames of `lemma` with the target's part of speech. An unlisted lemma takes no complement."""
        return self.frames.get_entry(lemma, self.slot.target.pos) or _UNLISTED_ENTRY

    def find_dependents(self) -> list[Word]:
        """Return the words outside the unit whose head is inside it, in sentence order."""
        children = (child for word in self.unit_words for child in word.children if child not in self.unit_words)
        return sorted(children, key=lambda child: child.index)

    def select_tag(self, word: Word, tags: Iterable[str]) -> str:
        """Return the one of `tags` that the parser finds most probable for `word`."""
        return max(tags, key=lambda tag: self.parse.tag_probs.item(word.index, TAGS.ids[tag]))

    def replace_unit(self, form: str) -> Rewrite:
        """Return the rewrite that writes `form` in place of the unit."""
        words = dict.fromkeys((word.index for word in self.unit_words), "")
        return Rewrite(form, words | {self.unit_words[0].index: form})

    @cached_property
    def typography_table(self) -> dict[int, str]:
        """A `str.translate` table to the source's nearest apostrophe, and to `oe` if the source never has `œ`."""
        start, end = self.slot.span
        window_start = max(0, start - _TYPOGRAPHY_CONTEXT_LENGTH)
        window = self.slot.sentence.source[window_start : end + _TYPOGRAPHY_CONTEXT_LENGTH]
        apostrophes = {window_start + match.start(): match[0] for match in _APOSTROPHE.finditer(window)}
        table = {"'": apostrophes[min(apostrophes, key=lambda offset: abs(offset - start))] if apostrophes else "'"}
        if {spelling.lower() for spelling in _OE_LIGATURE.findall(window)} == {"oe"}:
            table |= {"œ": "oe", "Œ": "OE" if self.slot.sentence.is_all_caps else "Oe"}
        return str.maketrans(table)


class Realizer(ABC):
    """Analyzes a target once, then fits each candidate to the sentence."""

    def __init__(self, context: TargetContext) -> None:
        self._context = context

    def replace_target(self, form: str) -> Rewrite:
        """Return the least rewrite, for a caller's candidate that is unknown or cannot fit."""
        return self._context.replace_unit(form)

    @abstractmethod
    def inflect_lemma(self, lemma: str) -> str:
        """Return `lemma` with the target's inflection, or "" if it has no such form."""

    @abstractmethod
    def build_rewrite(self, lemma: str, form: str) -> Rewrite:
        """Return all the changes that `lemma`, inflected as `form`, needs. Raise MisfitError if it cannot fit."""
