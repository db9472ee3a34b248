"""A verb lemma's parts and frames: `s'en prendre à` is a pronominal verb with the clitic `en` and the frame `à`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from motjuste.languages.fr import elision
from motjuste.languages.fr.tags import VERB
from motjuste.languages.frames import Frame, FrameEntry, FrameSlot, FrameTable, parse_frame_entry

ETRE_VERBS = frozenset(
    "advenir aller arriver décéder devenir échoir éclore entrer intervenir mourir naître partir parvenir provenir "
    "redevenir renaître repartir rester retomber revenir survenir tomber venir".split()
)
"""These never take `avoir`. The frame table's flag `être` also marks those that take it with a direct object."""

_VERB_LEMMA = re.compile(r"(se |s'(?:en |y )?)?(\S+)(.*)")
_FINAL_PREPOSITION = re.compile(r"(.*?)(?: (à|de|sur|dans|pour|avec|contre|en|par|après|vers))?")
_UNLISTED_ENTRY = parse_frame_entry("o, 0 ; unlisted")
_UNLISTED_PREPOSITIONAL_ENTRY = parse_frame_entry("o, inf ; unlisted nopass")


@dataclass(frozen=True, slots=True)
class VerbLemma:
    """The parts of a verb's lemma, which concatenate to it: `se `, `rendre` and ` compte`."""

    pronoun: str
    head: str
    complement: str

    @classmethod
    def from_text(cls, lemma: str) -> Self:
        return cls(*_VERB_LEMMA.fullmatch(lemma).groups(""))  # type: ignore[union-attr]


@dataclass(frozen=True, slots=True)
class Verb:
    lemma: str
    head: str
    fixed_words: str
    """The words that follow the head, less a final preposition, which the frames include."""
    is_pronominal: bool
    is_usually_pronominal: bool
    adverbial_clitic: str
    """The `en` of `s'en aller`, or the `y` of `s'y prendre`."""
    frames: tuple[Frame, ...]
    reflexive_frames: tuple[Frame, ...]
    """The frames of its established pronominal uses, without the slot `se`."""
    flags: frozenset[str]

    @property
    def takes_etre(self) -> bool:
        """Whether the auxiliary is `être` when the verb has no direct object."""
        return "être" in self.flags or self.head in ETRE_VERBS

    @property
    def passive_frames(self) -> tuple[Frame, ...]:
        """The transitive frames, and those of a state that results from a pronominal use: `être composé de`."""
        frames = list(filter(has_object, self.frames))
        resultative_frames = [
            (FrameSlot("o"), *frame) for frame in self.reflexive_frames if frame and not has_object(frame)
        ]
        return (*frames, *resultative_frames) if frames else ()


def has_object(frame: Frame) -> bool:
    return any(slot.kind == "o" for slot in frame)


@lru_cache(maxsize=20_000)
def load_verb(table: FrameTable, lemma: str) -> Verb:
    parts = VerbLemma.from_text(lemma)
    fixed_words, preposition = _FINAL_PREPOSITION.fullmatch(parts.complement).groups("")  # type: ignore[union-attr]
    adverbial_clitic = parts.pronoun[len("s'") :].strip()
    entry = _get_entry(table, lemma)
    plain_lemma = parts.head + parts.complement
    if preposition and entry is None and (base := _get_entry(table, lemma.removesuffix(f" {preposition}"))):
        kinds = {preposition, f"{preposition}-inf", "dat" if preposition == "à" else ""}
        frames = [frame for frame in base.frames if any(slot.kind in kinds for slot in frame)]
        entry, preposition = (FrameEntry(tuple(frames), base.flags), "") if frames else (None, preposition)
    # A pronominal use is listed under the plain lemma, under its own, or under both.
    other_lemma = plain_lemma if parts.pronoun else elision.join_words("se", plain_lemma)
    other_entry = None if adverbial_clitic else _get_entry(table, other_lemma)
    other_frames = other_entry.frames if other_entry else ()
    if parts.pronoun:
        other_frames = tuple(_select_reflexive_frames(other_frames))
        entry = entry or (FrameEntry(other_frames) if other_frames else None)
    entry = entry or (_UNLISTED_PREPOSITIONAL_ENTRY if preposition else _UNLISTED_ENTRY)
    if parts.pronoun:
        plain_frames, reflexive_frames = [], [*entry.frames, *other_frames]
    else:
        plain_frames = [frame for frame in entry.frames if not _is_reflexive(frame)]
        reflexive_frames = [*_select_reflexive_frames(entry.frames), *other_frames]
    return Verb(
        lemma,
        parts.head,
        fixed_words.strip(),
        bool(parts.pronoun),
        bool(parts.pronoun) or _is_reflexive(entry.frames[0]),
        adverbial_clitic,
        _fold_preposition(plain_frames, preposition),
        _fold_preposition(reflexive_frames, preposition),
        entry.flags,
    )


def _get_entry(table: FrameTable, lemma: str) -> FrameEntry | None:
    entry = table.get_entry(lemma, VERB)
    return entry if entry and entry.frames else None


def _is_reflexive(frame: Frame) -> bool:
    return frame[:1] == (FrameSlot("se"),)


def _select_reflexive_frames(frames: tuple[Frame, ...]) -> list[Frame]:
    return [frame[1:] for frame in frames if _is_reflexive(frame)]


def _fold_preposition(frames: list[Frame], preposition: str) -> tuple[Frame, ...]:
    """Return the distinct `frames`, with a lemma's final `preposition` moved into their first slot."""
    if preposition:
        kinds = {"o": preposition, "np": preposition, "inf": f"{preposition}-inf"}
        frames = [
            (FrameSlot("dat") if (preposition, frame[0]) == ("à", ("o", True)) else first_slot, *frame[1:])
            for frame in frames
            if frame and frame[0].kind in kinds and (first_slot := frame[0]._replace(kind=kinds[frame[0].kind]))
        ]
    return tuple(dict.fromkeys(frames))
