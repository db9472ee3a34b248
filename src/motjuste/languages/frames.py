"""Complementation frames: which complements each lemma takes, and how to map one lemma's onto another's.

A language's table is `data/frames/POS.txt`, with lines such as `talk: about, 0, to@/with@+about ; flag`. Frames are
listed from the most frequent, and `docs/contributing.md` defines the symbols.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

from motjuste.types import PARTS_OF_SPEECH

_RANK_COST = 0.02
"""Among frames that convert equally well, the more frequent one wins."""


class FrameSlot(NamedTuple):
    kind: str
    """A symbol such as `o` or `inf`, or a preposition."""
    is_person: bool = False


type Frame = tuple[FrameSlot, ...]


@dataclass(frozen=True, eq=False, slots=True)
class FrameEntry:
    frames: tuple[Frame, ...]
    """Most frequent first, with each `a/b` expanded. Empty if the lemma must never be offered."""
    flags: frozenset[str] = frozenset()

    def has_slot(self, kind: str) -> bool:
        return any(slot.kind == kind for frame in self.frames for slot in frame)


@dataclass(frozen=True, slots=True)
class FrameMatch:
    slots: Frame
    """The candidate's slot for each of the target's complements, in the order of those complements."""
    frame: Frame
    """The same slots in the candidate's own order."""
    cost: float


class FrameTable:
    """A language's frames. A file is read on first use, and a line is parsed only when its lemma is looked up."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def get_entry(self, lemma: str, pos: int) -> FrameEntry | None:
        """Return None if the table has no line for `lemma`."""
        line = self._lines_by_pos[pos].get(lemma)
        return None if line is None else parse_frame_entry(line)

    @cached_property
    def _lines_by_pos(self) -> list[dict[str, str]]:
        texts = ((self._directory / f"{pos.lower()}.txt").read_text(encoding="utf-8") for pos in PARTS_OF_SPEECH)
        return [dict(line.split(": ", 1) for line in text.splitlines()) for text in texts]


@lru_cache(maxsize=20_000)
def parse_frame_entry(line: str) -> FrameEntry:
    """Parse the part of a line that follows the lemma."""
    frames_text, _, flags = line.partition(";")
    frames: list[Frame] = []
    for frame_text in map(str.strip, frames_text.split(",")):
        if frame_text == "0":
            frames.append(())
        elif frame_text != "X":
            frames += product(*(map(_parse_slot, slot_text.split("/")) for slot_text in frame_text.split("+")))
    return FrameEntry(tuple(frames), frozenset(flags.split()))


def match_frame[Complement](
    complements: Sequence[Complement],
    frames: Iterable[Frame],
    get_cost: Callable[[Complement, FrameSlot], float | None],
) -> FrameMatch | None:
    """Return the cheapest assignment of `complements` to all the slots of one of `frames`, or None if there is none.

    `get_cost` gives the cost of rewriting a complement for a slot, or None if that is impossible.
    """
    best_match = None
    for rank, frame in enumerate(frames):
        if len(frame) != len(complements):
            continue
        for slots in permutations(frame):
            costs = list(map(get_cost, complements, slots, strict=True))
            if None not in costs:
                cost = sum(filter(None, costs)) + _RANK_COST * rank
                if best_match is None or cost < best_match.cost:
                    best_match = FrameMatch(slots, frame, cost)
    return best_match


def _parse_slot(text: str) -> FrameSlot:
    return FrameSlot(text.removesuffix("@").replace("_", " "), text.endswith("@"))
