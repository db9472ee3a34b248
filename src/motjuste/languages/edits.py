"""Turn replacements of a parsed sentence's words into one Edit of the source, keeping the markup between them."""

import re
from collections.abc import Callable, Mapping, Sequence

from motjuste.languages.syntax import Word
from motjuste.text.normalization import NormalizedSentence
from motjuste.types import Edit

_SPACE = re.compile(r"(?:[\s~]*\n[ \t]*>[\s>]*|[\s~]+)")
"""This includes LaTeX's `~`, and a Markdown block quote's prefix after a line break."""


def build_edit(
    sentence: NormalizedSentence,
    words: Sequence[Word],
    replacements: Mapping[int, str],
    is_proclitic: Callable[[str], bool] = lambda _: False,
) -> Edit | None:
    """Return the edit that writes each replacement, as given, for the word at its index. An empty one deletes it.

    To insert a word, add it to a neighbor's replacement. No space follows a replacement for which `is_proclitic` holds
    (`l'`), or precedes one that starts with a hyphen. Return None if a deletion would leave markup around nothing.
    """
    first, last = min(replacements), max(replacements)
    indices = range(max(0, first - 1), min(len(words), last + 2))
    spans = {index: sentence.to_source_span(words[index].span) for index in indices}
    source = sentence.source
    text = ""
    previous_text = None
    separators: list[str] = []
    was_attached = False
    for index in indices:
        if index > indices.start:
            separator = source[spans[index - 1][1] : spans[index][0]]
            # A clitic had no space beside it, which its replacement may need.
            has_clitic = is_proclitic(words[index - 1].text) or _is_enclitic(words[index].text)
            was_attached = has_clitic and not _SPACE.search(separator)
            separators.append(f" {separator}" if was_attached else separator)
        word_text = replacements.get(index, source[slice(*spans[index])])
        if not word_text:
            continue
        if sum(bool(_SPACE.sub("", separator)) for separator in separators) > 1:
            return None
        is_attached = previous_text is None or is_proclitic(previous_text) or _is_enclitic(word_text)
        if was_attached and not replacements.keys() & {index - 1, index}:
            is_attached = True
        # A deleted hyphen or apostrophe had no space before it, though the word after it has.
        while len(separators) > 1 and not separators[0] and previous_text and previous_text[-1].isalnum():
            del separators[0]
        text += _merge_separators(separators, is_attached=is_attached) + word_text
        previous_text, separators = word_text, []
    text += _merge_separators(separators, is_attached=True)
    # The unchanged neighbors only decided the spacing, and are not part of the edit.
    start, end = spans[indices.start][0], spans[indices[-1]][1]
    for boundary in (spans[first][0], spans[indices.start][1]) if first > indices.start else ():
        if text.startswith(source[start:boundary]):
            text, start = text[boundary - start :], boundary
            break
    for boundary in (spans[last][1], spans[indices[-1]][0]) if last < indices[-1] else ():
        if text.endswith(source[boundary:end]):
            text, end = text.removesuffix(source[boundary:end]), boundary
            break
    return Edit(start, end, text)


def _is_enclitic(text: str) -> bool:
    return text.startswith("-") and text[1:2].isalpha()


def _merge_separators(separators: Sequence[str], *, is_attached: bool) -> str:
    """Return one separator in place of those around deleted words, with all their markup and at most one space."""
    has_space = not is_attached and all(map(_SPACE.search, separators))
    if not has_space:
        return "".join(
            _SPACE.sub("", separator) if _is_outer_space(separator) else separator for separator in separators
        )
    # Prefer the separator with markup, and then one with a line break.
    return max(separators, key=lambda separator: (bool(_SPACE.sub("", separator)), "\n" in separator), default="")


def _is_outer_space(separator: str) -> bool:
    """Return whether `separator` has at most one run of whitespace, so that removing it cannot alter a comment."""
    return len(_SPACE.findall(separator)) <= 1
