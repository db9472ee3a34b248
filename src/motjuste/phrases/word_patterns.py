"""Compile the operators inside a word, as in `colo[u]r` and `m...d?`, to a regex or a list of spellings."""

import re
from collections.abc import Sequence
from itertools import product
from math import prod

from motjuste.phrases.syntax import Literal, Spellings, Wildcard
from motjuste.text.tokenization import normalize_lines, tokenize_cased

_MAX_ENUMERATED_SPELLINGS = 8
_ANY_CHARACTER = "."
_ANY_STRING = ".*"

type CharacterSlot = str | tuple[str, ...]
"""One position in a word: `_ANY_CHARACTER`, `_ANY_STRING`, or its allowed characters, with "" if it is optional."""


def unescape_text(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def parse_slots(segment: str) -> list[CharacterSlot]:
    """Return the slots of a segment, which is one operator or a run of literal characters."""
    if segment.startswith(("*", "…", "..")):
        return [_ANY_STRING]
    if segment == "?":
        return [_ANY_CHARACTER]
    if segment == "+":
        return [_ANY_CHARACTER, _ANY_STRING]
    if segment[0] not in "[{":
        return [(character,) for character in normalize_lines(unescape_text(segment))]
    contents = normalize_lines(unescape_text(segment[1:-1]))
    characters = tuple(dict.fromkeys(contents))
    if segment[0] == "{":
        return [characters] * len(contents)
    return [characters] if len(contents) > 1 else [("", *characters)]


def is_optional(slot: CharacterSlot) -> bool:
    return isinstance(slot, tuple) and "" in slot


def compile_word_pattern(slots: Sequence[CharacterSlot]) -> Wildcard | Spellings:
    """Enumerate the spellings that `slots` allow if there are few, and otherwise compile a regex."""
    if all(slot == _ANY_STRING for slot in slots):
        return Wildcard()
    if all(isinstance(slot, tuple) for slot in slots) and prod(map(len, slots)) <= _MAX_ENUMERATED_SPELLINGS:
        spellings = (tuple(tokenize_cased("".join(characters))) for characters in product(*slots))
        if variants := tuple(Literal(terms) for terms in dict.fromkeys(spellings) if terms):
            return Spellings(variants)
    # Expanding the optional characters into alternatives leaves only fixed-length pieces between the `.*`s.
    slot_options = (["", _to_regex(slot)] if is_optional(slot) else [_to_regex(slot)] for slot in slots)
    alternatives = dict.fromkeys(_join_without_backtracking(regexes) for regexes in product(*slot_options))
    return Wildcard(re.compile(f"^(?=.)(?:{'|'.join(alternatives)})$", re.MULTILINE))


def count_alternatives(regex: re.Pattern[str]) -> int:
    """Return the number of alternatives in a regex from `compile_word_pattern`. An escaped `|` is a literal."""
    return re.sub(r"\\.", "", regex.pattern).count("|") + 1


def _to_regex(slot: CharacterSlot) -> str:
    if isinstance(slot, str):
        return slot
    characters = re.escape("".join(slot).lower())
    return f"[{characters}]" if len(slot) > 1 and characters else characters


def _join_without_backtracking(slot_regexes: Sequence[str]) -> str:
    """Concatenate regexes, with an atomic group for each fixed-length piece between two `.*`s.

    The leftmost match of such a piece leaves the most room for the rest, so no later one has to be tried.
    """
    pieces = [""]
    for regex in slot_regexes:
        if regex == _ANY_STRING:
            pieces.append("")
        else:
            pieces[-1] += regex
    if len(pieces) == 1:
        return pieces[0]
    prefix, *inner_pieces, suffix = pieces
    return prefix + "".join(f"(?>.*?{piece})" for piece in inner_pieces if piece) + _ANY_STRING + suffix
