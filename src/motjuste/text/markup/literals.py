"""Find the marks that are the same in every markup language: addresses, paths, placeholders and irregular words.

Every repetition is bounded or possessive, so a search takes linear time.
"""

import html
import re

from motjuste.text.markup.marks import INVISIBLE, OPAQUE, Mark, build_braces_pattern, merge_marks
from motjuste.types import replace_spans

_URL_CHARACTER = r"""[^\s<>()\[\]{}`"]"""
_LITERAL = re.compile(
    rf"""(?P<opaque> <?(?<!\w)(?:(?:https?|ftp)://|www\.|mailto:|doi:)
            (?:{_URL_CHARACTER}|\({_URL_CHARACTER}{{0,99}}\)){{1,2000}}
            (?<![.,;:!?'’”*_])>?
        | <?(?<![\w.+-])[\w.+-]{{1,64}}@[\w-]{{1,64}}(?:\.[\w-]{{1,64}}){{1,8}}>?
        | <(?:mask|unk|UNK)> | \[(?:MASK|UNK)\] | {OPAQUE} )
    | (?P<invisible> \[(?:CLS|SEP|PAD)\] | ^•(?=\s) )
    | (?P<nonbreaking_space> (?<=[\w.])~(?=[\w$]) )
    | &\#?\w{{2,8}};""",
    re.VERBOSE | re.MULTILINE,
)
_LITERAL_PREFILTER = re.compile(f"[<@~&•\\[{OPAQUE}]|://|www\\.|doi:")
_REPLACEMENTS_BY_GROUP = {"opaque": OPAQUE, "invisible": INVISIBLE, "nonbreaking_space": " "}

_PADDING = "\0"
"""Pads a mark's replacement to the length of its source. It continues a token, as bold does in `a/__init__.py`."""
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f])"
_SEGMENT = r"(?:[^\W_]++|[\0\u0300-\u036f]++)++"
_CONNECTOR = r"(?::/++|::|->|_++|[/\\]++[._@~\#?*-]*+|[-.·•⋅‧=?&\#%+@]|:(?=\d))"
_COMPOUND_TAIL = rf"(?:{_CONNECTOR}{_SEGMENT}|\([^()\n]{{0,80}}+\)(?:{_SEGMENT})?)"
_LINE_END_HYPHEN = r"[-‐\xad¬][ \t]*+\n[ \t\0]*+"
_INCLUSIVE_ENDING = "(?:[lnstv]?e|t?rice|euse|ère)"
_TOKEN = re.compile(
    rf"""(?P<placeholder> [$\#%@]?{build_braces_pattern(3)} | <[%?][^<>]{{1,300}}[%?]>
        | \[(?:[A-Z][A-Z_ ]{{1,30}}|(?i:your|insert|votre)\ [^\[\]]{{1,40}})\]
        | <(?:\w++\ \w++|(?i:your|insert|enter|votre)\ [^<>]{{1,40}})> | \*?\|[A-Z_]++\|\*?
        | (?::(?:[a-z]|[+-]1)[\w+-]{{0,40}}+:)++
        | (?<!\w)(?: \$\([^()\n]{{1,100}}\) | [$@\#]_*+{_LETTER}[\w\0]*+{_COMPOUND_TAIL}*+
            | %(?:\(\w++\)|\d\$)?[-\#+.\d]{{0,6}}[A-Za-z]\w*+%?{_COMPOUND_TAIL}*+ ) )
    | (?P<prefixed> (?<![^\s(\["“«])\0*+
        (?: (?:[A-Za-z]:|\\)\\(?:[\w.()-]++(?:\ [A-Z(][\w.()-]*+){{0,4}}\\)*+ | (?:~|\.\.?|\*\*?)?[/\\][._@~*-]*+
            | (?:--|:|\*?\.)(?=[a-z]) ) {_SEGMENT}{_COMPOUND_TAIL}*+/? )
    | (?P<backtick> (?<=[^\W\d_])`(?=[^\W\d_]) )
    | (?<![^\W_])(?<![\0\u0300-\u036f])\0*+(?:
        (?P<parenthesized_prefix> \({_LETTER}{{1,4}}\){_LETTER}++ )
        | (?P<inclusive> {_LETTER}{{3,}}+(?:\[{_INCLUSIVE_ENDING}s?\]|\*{_INCLUSIVE_ENDING}|(?<=[a-zé]E)|(?<=[a-zé]Es))
            (?:\*?s)?(?![\w*]) )
        | {_SEGMENT}(?: (?P<hyphenated> (?:-{_SEGMENT})*+(?:{_LINE_END_HYPHEN}{_SEGMENT}(?:-{_SEGMENT})*+)++ )
            | (?P<compound> {_COMPOUND_TAIL}++/?|/(?!\S) ) ) )""",
    re.VERBOSE,
)
# An ordinary hyphen or parenthesis does not match. Starting with a character class lets the regex engine skip ahead.
_TOKEN_PREFILTER = re.compile(
    r"""[-.:()E‐\xad¬{$%<\[|@\#/\\_=·•⋅‧`*] (?: (?<![-.:()E]) | (?<=-)(?i:\w{0,4}es?|s)?(?!\w) | (?<=[.:])[^\s\d]
        | (?<=\S\() | (?<=\))\w | (?<=[a-zé]E) )""",
    re.VERBOSE,
)
_DIRECTORY_NAMES = "src|lib|bin|etc|usr|var|tmp|opt|docs?|tests|dist|scripts|config|assets|static|origin"
# `well-known`, `and/or` and `e.g` match nothing here, and remain prose.
_NON_PROSE_COMPOUND = re.compile(
    rf"""[_\\=(·•⋅‧@] | :: | -> | /.*/ | /\Z | \A(?:{_DIRECTORY_NAMES}|10\.\d{{4,}})/
    # A file name, a host name or an attribute.
    | \w\.[a-z]\w | \w{{3}}\.(?:[a-zè]|[A-Z]{{2,4}}\b)
    # The other spellings of French inclusive endings, besides the middle dot, the period and parentheses.
    | \w\w[-/](?i:es?|t?rices|trice|euses?|ères?|[a-zè]{{1,5}}[-/]s)\Z
    | (?i:eur[-/]rice|n[-/]ne|f[-/]ve|x[-/]se)s?\Z""",
    re.VERBOSE,
)


def find_literal_marks(text: str) -> list[Mark]:
    """Return the marks that take priority over markup: URLs, email addresses, HTML entities and special tokens."""
    if not _LITERAL_PREFILTER.search(text):
        return []
    return [
        Mark(*match.span(), _REPLACEMENTS_BY_GROUP[match.lastgroup] if match.lastgroup else html.unescape(match[0]))
        for match in _LITERAL.finditer(text)
    ]


def add_token_marks(text: str, marks: list[Mark]) -> list[Mark]:
    r"""Return the merged `marks`, with those of the tokens that remain in the prose and are not ordinary words.

    This runs after the parser, since `{name}` and `$price` are placeholders only where they are not markup.
    """
    padded_marks = (
        Mark(start, end, replacement[: end - start].rjust(end - start, _PADDING)) for start, end, replacement in marks
    )
    prose = replace_spans(text, padded_marks)
    if not _TOKEN_PREFILTER.search(prose):
        return marks
    token_marks = []
    for match in _TOKEN.finditer(prose):
        token = match[0].strip(_PADDING)
        # The markup around a token keeps its own marks.
        start = match.end() - len(match[0].lstrip(_PADDING))
        if replacement := _get_token_replacement(match.lastgroup, token):
            token_marks.append(Mark(start, start + len(token), replacement))
    return merge_marks([*marks, *token_marks]) if token_marks else marks


def _get_token_replacement(kind: str | None, token: str) -> str | None:
    """Return the replacement for a match of the group `kind` of `_TOKEN`, or None if it is prose."""
    if kind == "backtick":
        return "'"
    if kind in ("compound", "hyphenated") and not any(map(str.isalpha, token)):
        return None
    if kind == "compound":
        return OPAQUE if _NON_PROSE_COMPOUND.search(token.replace(_PADDING, "")) else None
    if kind == "hyphenated" and _PADDING not in token:
        return re.sub(_LINE_END_HYPHEN, "", token)
    return OPAQUE
