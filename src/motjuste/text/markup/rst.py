"""Find the marks of a reStructuredText passage. Only paragraphs and line blocks are prose.

A section title is not: its underline must match its length, and references use its text as a key. docutils reports no
offsets within a line, so its inline rules are wrapped to record the spans that they consume.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser, states

from motjuste.text.markup.blocks import ADMONITION_DIRECTIVES, CONTAINER_DIRECTIVES, VERSION_DIRECTIVES
from motjuste.text.markup.marks import BREAK, INVISIBLE, OPAQUE, OPAQUE_PLACEHOLDER, Mark

_SETTINGS = frontend.get_default_settings(Parser)
_SETTINGS.report_level = _SETTINGS.halt_level = utils.Reporter.SEVERE_LEVEL + 1
_SETTINGS.file_insertion_enabled = _SETTINGS.raw_enabled = False

_PROSE_DIRECTIVE = re.compile(
    rf"""(?P<marker> \.\.\ ++(?: (?:{ADMONITION_DIRECTIVES}) | (?P<version>{VERSION_DIRECTIVES})
        | (?P<container>{CONTAINER_DIRECTIVES}) )\ ?:: )
    (?P<arguments> (?(container)[^\n]*+(?:\n[ \t]++\S[^\n]*+)*+|(?(version)\ *+\S*+)) )
    (?P<text> [^\n]*+ ) (?P<options> (?:\n[ \t]++:[\w-]++:(?!\S)[^\n]*+)*+ )""",
    re.VERBOSE | re.IGNORECASE,
)
_DIRECTIVE_NAME_END = re.compile(r"(\.\.\s(?:[^\n:]|:(?!:)){1,200}+:):")
_PROSE_FIELD_NAME = re.compile(rf"{OPAQUE_PLACEHOLDER}+|(?i:(?:param|arg|return|raise|yield|abstract|summary|note).*)")
_NON_PROSE_CONTAINERS = (nodes.system_message, nodes.table)
_IGNORED_CHARACTER = re.compile("[\0\ufeff\v\f\x1c-\x1e\x85\u2028\u2029]")
"""docutils reserves NUL, and splits lines at all but the byte order mark."""
_INNER_TAB = re.compile(r"(?m)^([ \t]++)|\t")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
# In each pattern, the group `prose` is rendered as written, and is not a key.
_PARTLY_PROSE_PATTERNS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(\*\*?)(?P<prose>.+)\1",
        r":(?:emphasis|strong|dfn):`(?P<prose>.+)`",
        r":(?:ref|doc|term|download|any):`(?P<prose>[^<]*[^<\s])\s+<[^<]+>`",
        r"`(?P<prose>[^<]*[^<\s])\s+<[^<]+>`__?",
    )
]


def find_marks(text: str, reference_names: frozenset[str]) -> list[Mark]:
    """Return the marks of `text`, which may overlap and are not sorted.

    `reference_names` are the hyperlink names that the document refers to, in lower case.
    """
    text = _IGNORED_CHARACTER.sub(" ", text)
    # No directive reaches docutils, which would run it.
    source = _DIRECTIVE_NAME_END.sub(rf"\1{OPAQUE_PLACEHOLDER}", _PROSE_DIRECTIVE.sub(_convert_to_field, text))
    source = _INNER_TAB.sub(lambda match: match[1] or " ", source)
    document = utils.new_document("", _SETTINGS)
    inliner = states.Inliner()
    inliner.parse = lambda text, *_: ([nodes.Text(text)], [])
    try:
        Parser(inliner=inliner).parse(source, document)
    except RecursionError:
        return [Mark(0, len(text), BREAK)]

    marks = []
    offset = 0
    for start, end in _iter_prose_spans(document, source):
        if start >= offset:
            marks.append(Mark(offset, start, BREAK))
            inline_marks = _find_inline_marks(inliner, document, text[start:end], reference_names)
            marks += (mark.shift_by(start) for mark in inline_marks)
            offset = end
    if text[offset:].strip():
        marks.append(Mark(offset, len(text), BREAK))
    return marks


def _convert_to_field(directive: re.Match[str]) -> str:
    """Rewrite the head of a prose directive as a field marker of the same length, which nests its content alike."""
    marker = f":{OPAQUE_PLACEHOLDER * (len(directive['marker']) - len('::'))}:"
    arguments, options = (re.sub(".", " ", directive[name]) for name in ("arguments", "options"))
    return marker + arguments + directive["text"] + options


def _iter_prose_spans(document: Any, source: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each paragraph. Each of its lines is a suffix of a line of `source`; if not, it is skipped."""
    source_lines = source.split("\n")
    line_starts = [0, *accumulate(len(line) + 1 for line in source_lines)]
    stack = [document]
    while stack:
        node = stack.pop()
        if isinstance(node, nodes.paragraph | nodes.line) and node.line and node.rawsource.strip():
            lines = [line.strip() for line in node.rawsource.split("\n")]
            first_row = node.line - 1
            last_row = first_row + len(lines) - 1
            rows = [row.rstrip() for row in source_lines[first_row : last_row + 1]]
            if len(rows) == len(lines) and all(map(str.endswith, rows, lines, strict=True)):
                yield line_starts[first_row] + len(rows[0]) - len(lines[0]), line_starts[last_row] + len(rows[-1])
        elif isinstance(node, nodes.field):
            name, body = node.children
            if _PROSE_FIELD_NAME.fullmatch(name.astext()):
                stack.append(body)
        elif not isinstance(node, _NON_PROSE_CONTAINERS):
            stack += reversed(node.children)


def _find_inline_marks(inliner: Any, document: Any, text: str, reference_names: frozenset[str]) -> list[Mark]:
    marks = [Mark(*match.span(), match[1].strip()) for match in _ESCAPE.finditer(text)]

    def run_recorded_rule(rule: Callable[..., Any], *arguments: Any) -> tuple[str, list[Any], str, list[Any]]:
        """Run an inline rule on the rest of the text, and record the marks for the source that it consumes."""
        _, match, _ = arguments
        before, _, remaining, _ = rule(*arguments)
        start, end = len(text) - len(match.string) + len(before), len(text) - len(remaining)
        marks.extend(mark.shift_by(start) for mark in _mark_construct(text[start:end], reference_names))
        return before, [], remaining, []

    inliner.dispatch = {key: partial(run_recorded_rule, rule) for key, rule in states.Inliner.dispatch.items()}
    # Roles are not run, and hyperlinks are not resolved.
    inliner.interpreted = lambda *_: ([], [])
    inliner.phrase_ref = lambda before, after, *_: (before, [], after, [])
    inliner.implicit_dispatch = []
    states.Inliner.parse(inliner, text, 0, SimpleNamespace(document=document, language=None), document)
    return marks


def _mark_construct(source: str, reference_names: frozenset[str]) -> list[Mark]:
    """Return the marks of one inline construct."""
    if source.startswith("[") or not any(map(str.isalnum, source)):
        # A footnote reference, a citation reference or an unclosed delimiter.
        return [Mark(0, len(source), INVISIBLE)]
    if match := next(filter(None, (pattern.fullmatch(source) for pattern in _PARTLY_PROSE_PATTERNS)), None):
        defines_used_name = source.endswith("`_") and " ".join(match["prose"].lower().split()) in reference_names
        if not defines_used_name:
            return [Mark(0, match.start("prose"), INVISIBLE), Mark(match.end("prose"), len(source), INVISIBLE)]
    return [Mark(0, len(source), OPAQUE)]
