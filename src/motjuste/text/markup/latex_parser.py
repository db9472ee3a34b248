"""pylatexenc's parser, configured for a passage that is taken out of its document and may be incomplete."""

import re
from typing import Any

from pylatexenc.latexwalker import LatexToken, LatexWalker
from pylatexenc.macrospec import LatexContextDb, MacroSpec, ParsedMacroArgs

from motjuste.text.markup.marks import OPAQUE_PLACEHOLDER

ACCENT_MACROS = frozenset("'`^\"~=.cHkbdruv")
MAX_NESTING_DEPTH = 40
"""Beyond this depth, braces and macros are parsed as plain text."""

_PLAIN_TEXT_RUN = re.compile(r"(?:[^\\%${}\[\]]++|(?<=\d)%)++")
_OVERLAY = re.compile(r"<[\d+.,|@:\w -]{0,40}[\d+.)-]>|<\+\(\d\)-?>")
"""A Beamer overlay specification, such as `<2->`."""
_OPTIONAL_ARGUMENT = re.compile(r"\[[^\]]{0,1000}\]")
# In the argument of these macros, `%` and `$` are ordinary characters.
_VERBATIM_MACRO = re.compile(
    r"(?P<macro>\\(?:verb\*?|lstinline(?:\[[^\]\n]{0,200}\])?|mint(?:inline)?(?:\[[^\]\n]{0,200}\])?\{\w{1,30}\}"
    r"|url|path|href|nolinkurl|Verb|py[bcv]?))"
    r"(?P<argument>\{[^}\n]{0,2000}\}|(?P<delimiter>[^\w\s{\[*])[^\n]{0,2000}?(?P=delimiter))"
)
_INLINE_PICTURE = re.compile(r"(?P<macro>\\tikz)(?P<argument>\s*+(?:\[[^\]]{0,500}\]\s*+)?\\[^;]{1,2000};)")
_DEFINITION_HEAD = re.compile(
    r"(?P<macro>\\(?:[gex]?def|(?:re)?newcommand\*?|providecommand))(?P<argument>\\[a-zA-Z@]++(?:#\d)*+ ?)"
)
"""The name and parameters of a definition, when they are not in braces."""


def parse_latex(text: str) -> list[Any]:
    """Return the top-level pylatexenc nodes of `text`."""
    for pattern in (_VERBATIM_MACRO, _INLINE_PICTURE, _DEFINITION_HEAD):
        text = pattern.sub(_mask_verbatim_argument, text)
    nodes, _, _ = _PassageWalker(text, _CONTEXT).get_latex_nodes()
    return list(nodes)


def _mask_verbatim_argument(match: re.Match[str]) -> str:
    """Replace the argument with a braced placeholder of the same length."""
    content_length = len(match["argument"]) - len("{}")
    return match["macro"] + "{" + OPAQUE_PLACEHOLDER * content_length + "}"


class _PassageWalker(LatexWalker):  # type: ignore[misc]
    depth = 0

    def get_token(self, pos: int, include_brace_chars: Any = None, environments: bool = True, **options: Any) -> Any:
        """Return a run of plain text as one token, which is several times faster, except as an accent's argument.

        An environment may end in another passage, so `begin` and `end` are tokenized as ordinary macros.
        """
        if environments and (match := _PLAIN_TEXT_RUN.match(self.s, pos)):
            return LatexToken("char", match[0], pos, len(match[0]), "")
        if self.depth > MAX_NESTING_DEPTH and self.s[pos : pos + 1] not in "}]":
            return LatexToken("char", self.s[pos], pos, 1, "")
        return super().get_token(pos, include_brace_chars, False, **options)

    def get_latex_nodes(self, *arguments: Any, **options: Any) -> Any:
        self.depth += 1
        try:
            return super().get_latex_nodes(*arguments, **options)
        finally:
            self.depth -= 1


class _AdjacentArgumentsParser:
    """Takes the groups that directly follow a macro as its arguments, since most macros have no known signature."""

    # pylatexenc passes these parameters by keyword.
    def parse_args(self, w: _PassageWalker, pos: int, parsing_state: Any = None) -> tuple[Any, int, int]:
        source = w.s
        groups = []
        offset = pos
        if source[:pos].rstrip()[-1].isalpha() or source.endswith("\\\\", 0, pos):
            if source.startswith("*", offset):
                offset += 1
            while True:
                if overlay := _OVERLAY.match(source, offset):
                    offset = overlay.end()
                if not source.startswith("{", offset) and not _OPTIONAL_ARGUMENT.match(source, offset):
                    break
                group, start, length = w.get_latex_braced_group(offset, source[offset], parsing_state=parsing_state)
                groups.append(group)
                offset = start + length
        return ParsedMacroArgs(groups, "{" * len(groups)), pos, offset - pos


_CONTEXT = LatexContextDb()
_CONTEXT.add_context_category("accents", macros=[MacroSpec(name, "{") for name in ACCENT_MACROS])
_CONTEXT.set_unknown_macro_spec(MacroSpec("", _AdjacentArgumentsParser()))
