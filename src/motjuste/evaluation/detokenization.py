"""Turn a data set's pre-tokenized sentence back into running text, which is what models are trained on."""

import re
from collections.abc import Iterable, Iterator, Sequence

from motjuste.types import Span

_STRAIGHT_QUOTES = ('"', "'")

_ENGLISH_CLITIC = re.compile(r"(?:n['’]t|['’](?:s|t|d|m|re|ve|ll))\b", re.IGNORECASE)
_ENGLISH_DETACHED_APOSTROPHE = re.compile(r"(?<= )' (?=(?:s|t|d|m|re|ve|ll) )")
_ENGLISH_CLOSING_PUNCTUATION = re.compile(r"[.,;:!?%)\]}”’](?!\w)")
_ENGLISH_OPENING_PUNCTUATION = tuple("([{“‘$£")

_FRENCH_ATTACHES_LEFT = re.compile(r"[.,…)\]}”]+\Z|-[^\W\d_]")
_FRENCH_ATTACHES_RIGHT = re.compile(r"[(\[{“]\Z|.*[^\W\d_]['’]\Z")
# A lone `-` is a dash, unless the tokens on its two sides match this pattern. `-il` follows only a t or a d.
_FRENCH_HYPHENATED_PAIR = re.compile(
    r"""\w*[td]\ (?i:ils?|elles?|on|ce) | \w*[sx]\ tu | \w*(?:ez|ons|tes|mes)\ (?:[nv]ous|les?|la|lui|leur|y|en)
    | \w+\ (?:je|moi|toi|ci|là|t|mêmes?) | (?i:peut\ être) | \d+\ \d+ | [A-ZÉ]\w+\ [A-ZÉ]\w+""",
    re.VERBOSE,
)


def detokenize_english(before: str, target: str, after: str) -> tuple[str, Span]:
    """Join a target and its space-separated context. Return the text and the target's span in it."""
    left, right = (_ENGLISH_DETACHED_APOSTROPHE.sub("'", context).split() for context in (before, after))
    tokens = [*left, target.strip(), *right]
    return _join_tokens(tokens, len(left), _iter_english_attachments(tokens, len(left)))


def detokenize_french(before: str, target: str, after: str) -> tuple[str, Span]:
    """Like `detokenize_english`, by French rules, which keep the space before `;:!?%`."""
    left = before.split()
    tokens = [*left, target.strip(), *after.split()]
    return _join_tokens(tokens, len(left), (_get_french_attachment(tokens, index) for index in range(len(tokens))))


def _join_tokens(
    tokens: Sequence[str], target_index: int, attachments: Iterable[tuple[bool, bool]]
) -> tuple[str, Span]:
    """Join `tokens`. Each attachment says whether a token has no space on its left, and none on its right."""
    text = ""
    target_start = 0
    previous_attaches_right = True
    for index, (token, (attaches_left, attaches_right)) in enumerate(zip(tokens, attachments, strict=True)):
        if not (previous_attaches_right or attaches_left):
            text += " "
        if index == target_index:
            target_start = len(text)
        text += token
        previous_attaches_right = attaches_right
    return text, (target_start, target_start + len(tokens[target_index]))


def _iter_english_attachments(tokens: Sequence[str], target_index: int) -> Iterator[tuple[bool, bool]]:
    open_quotes: set[str] = set()
    for index, token in enumerate(tokens):
        if token in _STRAIGHT_QUOTES:
            attaches_left = token in open_quotes or _is_unpaired_closing_quote(tokens, index)
            attaches_right = not attaches_left
            if attaches_right:
                open_quotes.add(token)
            else:
                open_quotes.discard(token)
        else:
            attaches_left = bool(_ENGLISH_CLITIC.match(token) or _ENGLISH_CLOSING_PUNCTUATION.match(token))
            attaches_right = token.endswith(_ENGLISH_OPENING_PUNCTUATION)
            if token.count('"') % 2 == 1:
                open_quotes ^= {'"'}
        # The target stays a separate word, even if it looks like a clitic.
        yield attaches_left and index != target_index, attaches_right


def _is_unpaired_closing_quote(tokens: Sequence[str], index: int) -> bool:
    """Classify a quote with no opening one before it. A sentence may begin inside a quotation, so it may close."""
    quote = tokens[index]
    previous = tokens[index - 1] if index > 0 else ""
    following = tokens[index + 1 :]
    if not following or _ENGLISH_CLOSING_PUNCTUATION.match(following[0]):
        return True
    is_possessive = quote == "'" and previous.endswith("s")
    ends_speech = previous.endswith((",", ".", "!", "?")) and following[0].islower()
    return quote not in following and (is_possessive or ends_speech)


def _get_french_attachment(tokens: Sequence[str], index: int) -> tuple[bool, bool]:
    token = tokens[index]
    previous = tokens[index - 1] if index > 0 else ""
    following = tokens[index + 1] if index + 1 < len(tokens) else ""
    if token == "-":
        is_hyphen = bool(_FRENCH_HYPHENATED_PAIR.fullmatch(f"{previous} {following}"))
        return is_hyphen, is_hyphen or following[:1].isdigit()
    if token in _STRAIGHT_QUOTES:
        is_opening = tokens[:index].count(token) % 2 == 0 and token in tokens[index + 1 :]
        return not is_opening, is_opening
    is_degree_unit = token == "°" and following in ("C", "F")
    return bool(_FRENCH_ATTACHES_LEFT.match(token)), is_degree_unit or bool(_FRENCH_ATTACHES_RIGHT.match(token))
