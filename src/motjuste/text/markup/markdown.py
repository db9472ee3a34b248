"""Find the marks of a Markdown passage.

markdown-it reports no offsets within a line, so its inline rules are wrapped to record the spans that they consume.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from motjuste.text.markup.blocks import JSX_EXPRESSION, JSX_TAG
from motjuste.text.markup.detection import MARKDOWN, MDX
from motjuste.text.markup.marks import BREAK, INVISIBLE, OPAQUE, OPAQUE_PLACEHOLDER, Mark
from motjuste.types import replace_spans

MAX_NESTING_DEPTH = 100
"""Deeper blocks are hidden. Each level of a list counts twice, for the list and for its item."""

# The inline syntax that Pandoc, GitHub and static site generators add to CommonMark.
_EXTENSION_SYNTAX = re.compile(
    r"""(?P<opaque> \$\$[^$]{1,2000}\$\$ | (?<![\w$])\$(?!\s)[^$]{1,1000}(?<![\s\\])\$(?!\d)
        | \\\(.{1,1000}?\\\) | \\\[(?=[^\]]{0,200}?(?:[=^_]|\\\w)).{1,1000}?\\\]
        | <(?P<tag>[cC]ode|CodeBlock|[kK]bd|samp|tt|var|pre|script|style)\b.{0,2000}?</(?P=tag)>
        | !?\[\[[^\]\n]{1,200}\]\] | \+\+[\w+-]{1,50}\+\+ | \{\{[^{}\n]{1,200}\}\} | (?<!\w)@\w[\w:/-]{0,99}(?<!:) )
    | (?P<invisible> \[\^[^\]\s]{1,50}\]:? | \[(?:[^\[\]@]{0,100}[\s-])?@\w[^\[\]]{0,500}\](?!\()
        | \{(?:[\#.][a-zA-Z]|%|:)[^{}\n]{0,300}\} | ^\[[ xX]\](?=\s) | (?<=[\])])\{[^{}\n]{1,300}\}
        | \{[a-z:-]{1,30}\}(?=`) | %%.{1,2000}?%% | (?<!\S)\^[a-zA-Z\d-]++\Z )
    | (?P<latex> \\[a-zA-Z]{2,30}\*?(?:\[[^\]]{0,200}\]){0,2}(?:\{(?:[^{}]|\{[^{}]{0,200}\}){0,1000}+\}){1,9} )
    | (?P<backtick_quote> ``(?=[^`]{0,1000}'') | `(?=[^`]{0,300}'[^`]{0,1000}\s`\w)
        | (?<=[^\W\d_])`(?=[^\W\d_]) )""",
    re.VERBOSE | re.DOTALL,
)
_EXTENSION_REPLACEMENTS = {"opaque": OPAQUE, "invisible": INVISIBLE}
# The blocks whose content is indented under a marker: an admonition, a tab, a footnote and a definition.
_CONTAINER_MARKER = re.compile(
    r"""^[ \t>]*+(?: (?P<admonition> (?:!!!|\?\?\?\+?)\ [\w-]++(?:(?:\ [\w-]++)*+\ "|(?:\ [\w-]++)*+(?=\s*\n[ \t>])) )
        | (?P<tab> ===[!+]?\ "[^\n]*+ ) | (?P<footnote> \[\^[^\]\s]{1,50}\]: ) | (?P<definition> :(?=[ \t]) ) )""",
    re.VERBOSE | re.MULTILINE,
)
# A MyST label, an included snippet, an abbreviation, a leaf directive or a Dataview field; or the type of a callout or
# of a PyMdown block, which a title may follow.
_KEYWORD_LINE = re.compile(
    r"""^[ \t>]*+(?: \([\w:.-]{1,100}\)= | -++8<-[^\n]*+ | \*\[[^\]\n]{1,50}\]:[^\n]*+
        | ::[a-z][\w-]*+[\[{][^\n]*+ | [\w-]++::\ [^\n]*+ | \[![\w|-]{1,40}\][+-]? | ///++(?:\ [\w-]++(?:\ \|)?)? )
    (?=[^\n]*+(?P<line_end>\n?))""",
    re.VERBOSE | re.MULTILINE,
)
_LIST_MARKER = "-   "
_BLOCK_TAG = re.compile(r"</?(?:p|li|[ou]l|h[1-6]|t[dhr]|div|title|br|summary|figcaption|blockquote)\b", re.IGNORECASE)
_BRACKETED_PROSE = re.compile(r"<\w+(?:\s+\w+)+\s*>(?<!open>)")
"""Text such as `<b and c>`, which is a valid HTML tag but is more likely to be prose."""
_BLOCKQUOTE_PREFIX = re.compile(r"(?<=\n)[ \t]*>[ \t>]*")
_DELIMITER_LENGTHS = {"emphasis": 1, "strikethrough": 2}


def find_marks(text: str, link_labels: frozenset[str], markup: str | None) -> Iterator[Mark]:
    """Yield the marks of `text`, which may overlap and are not sorted.

    `link_labels` are those that the document defines. If `markup` is None, the text may be plain, so an indented line
    is not code. Nor is it in MDX.
    """
    parser = _create_parser(has_indented_code=markup == MARKDOWN)
    text = text.replace("\ufeff", " ")
    references = {normalizeReference(label): {"href": "", "title": ""} for label in link_labels}
    env: dict[str, object] = {"references": references, "markup": markup}
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    for keyword in _KEYWORD_LINE.finditer(text):
        yield from (Mark(*keyword.span(), BREAK), Mark(*keyword.span("line_end"), BREAK))
    markers = list(_CONTAINER_MARKER.finditer(text))
    block_source = replace_spans(text, map(_convert_to_list_marker, markers))
    for marker in markers:
        yield Mark(*marker.span(), BREAK)
        if marker["admonition"] and marker[0].endswith('"') and (title_end := text.find('"', marker.end())) >= 0:
            yield Mark(title_end, title_end + 1, BREAK)
    tokens: list[Token] = []
    parser.block.parse(block_source, parser, {}, tokens)
    offset = 0
    for token in tokens:
        if token.type not in ("inline", "html_block") or not token.map or not token.content.strip():
            continue
        if span := _locate_content(block_source, token.content, max(offset, line_starts[token.map[0]])):
            start, end = span
            yield Mark(offset, start, BREAK)
            yield from (mark.shift_by(start) for mark in _find_inline_marks(parser, text[start:end], env))
            offset = end
    if text[offset:].strip():
        yield Mark(offset, len(text), BREAK)


def _convert_to_list_marker(marker: re.Match[str]) -> tuple[int, int, str]:
    """Return a replacement of the same length with which CommonMark parses a container as a list item."""
    start, end = marker.span(marker.lastgroup or 0)
    return start, end, _LIST_MARKER.ljust(end - start, OPAQUE_PLACEHOLDER)[: end - start]


def _locate_content(source: str, content: str, offset: int) -> tuple[int, int] | None:
    r"""Return the span of a block token's `content` in `source`, searching from `offset`.

    The parser has removed each line's prefix, and the backslash of a table's `\|`, so the search is piece by piece.
    """
    start = None
    for piece in filter(None, map(str.strip, re.split(r"\n|(?=\|)", content))):
        if (piece_start := source.find(piece, offset)) >= 0:
            if start is None:
                start = piece_start
            offset = piece_start + len(piece)
    return None if start is None else (start, offset)


def _find_inline_marks(parser: MarkdownIt, text: str, env: dict[str, object]) -> list[Mark]:
    marks = [Mark(*match.span(), " ") for match in _BLOCKQUOTE_PREFIX.finditer(text)]
    delimiters: list[tuple[Token, Mark]] = []
    parser.inline.parse(text, parser, env | {"text": text, "marks": marks, "delimiters": delimiters}, [])
    # An unpaired delimiter remains a non-empty text token, and is not markup.
    return marks + [mark for token, mark in delimiters if token.type != "text" or not token.content]


def _is_recording(state: StateInline, silent: bool) -> bool:
    """Return False during lookahead (`silent`), and in an image's description, which is parsed as a separate text."""
    return not silent and state.src is state.env["text"]


def _parse_extension(state: StateInline, silent: bool) -> bool:
    """The markdown-it inline rule for `_EXTENSION_SYNTAX`."""
    match = _EXTENSION_SYNTAX.match(state.src, state.pos, state.posMax)
    if not match or (match.lastgroup == "backtick_quote" and state.env["markup"]):
        return False
    state.pos = match.end()
    if not _is_recording(state, silent):
        return True
    if match.lastgroup == "latex":
        from motjuste.text.markup import latex

        state.env["marks"] += [mark.shift_by(match.start()) for mark in latex.find_marks(match[0])]
    elif match.lastgroup in _EXTENSION_REPLACEMENTS:
        state.env["marks"].append(Mark(*match.span(), _EXTENSION_REPLACEMENTS[match.lastgroup]))
    return True


def _parse_jsx(state: StateInline, silent: bool) -> bool:
    """The markdown-it inline rule for a component's tag that is not valid HTML, and for an expression in MDX."""
    is_expression = state.src[state.pos] == "{" and state.env["markup"] == MDX
    match = (JSX_EXPRESSION if is_expression else JSX_TAG).match(state.src, state.pos, state.posMax)
    if not match or (match[0] == "<>" and state.env["markup"] != MDX):
        return False
    state.pos = match.end()
    if _is_recording(state, silent):
        state.env["marks"].append(Mark(*match.span(), OPAQUE if is_expression else INVISIBLE))
    return True


def _run_recorded_rule(name: str, rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool) -> bool:
    """Run a markdown-it inline rule, and record the marks for the source that it consumes."""
    start = state.pos
    if not rule(state, silent):
        return False
    if _is_recording(state, silent):
        _record_marks(name, state, start, state.pos)
    return True


def _record_marks(rule_name: str, state: StateInline, start: int, end: int) -> None:
    marks = state.env["marks"]
    source = state.src[start:end]
    if length := _DELIMITER_LENGTHS.get(rule_name):
        # The rule has appended a token for each delimiter. Whether it is paired is known only after parsing.
        offsets = range(end - length, start - 1, -length)
        for token, offset in zip(reversed(state.tokens), offsets, strict=False):
            state.env["delimiters"].append((token, Mark(offset, offset + length, INVISIBLE)))
    elif rule_name == "link":
        label_end = state.md.helpers.parseLinkLabel(state, start, True)
        # In `[label]` and `[label][]`, the text is the reference's key, so an edit would break the link.
        if state.src[label_end:end] in ("]", "][]"):
            marks.append(Mark(start, end, OPAQUE))
        else:
            marks += Mark(start, start + 1, INVISIBLE), Mark(label_end, end, INVISIBLE)
    elif rule_name == "escape":
        escaped_character = source[1:2]
        if escaped_character and not escaped_character.isalnum():
            marks.append(Mark(start, end, escaped_character))
    elif rule_name == "html_inline":
        if state.env["markup"] == MDX or not _BRACKETED_PROSE.fullmatch(source):
            marks.append(Mark(start, end, BREAK if _BLOCK_TAG.match(source) else INVISIBLE))
    elif source.strip("`"):
        marks.append(Mark(start, end, INVISIBLE if rule_name == "image" else OPAQUE))


@cache
def _create_parser(*, has_indented_code: bool) -> MarkdownIt:
    # `find_non_prose_blocks` has already removed the closed fences, and an unclosed one hides nothing.
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING_DEPTH})
    parser.enable(["table", "strikethrough"]).disable(["fence", "fragments_join"])
    if not has_indented_code:
        parser.disable("code")
    ruler = parser.inline.ruler
    for name, rule in zip(ruler.get_active_rules(), ruler.getRules(""), strict=True):
        if name not in ("text", "newline", "entity"):
            ruler.at(name, partial(_run_recorded_rule, name, rule))
    ruler.before("escape", "extension", _parse_extension)
    ruler.after("html_inline", "jsx", _parse_jsx)
    return parser
