"""Find the marks of a LaTeX passage. Anything that is not known to be prose is hidden."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from pylatexenc import latex2text
from pylatexenc.latexwalker import LatexCharsNode, LatexCommentNode, LatexMacroNode, LatexMathNode

from motjuste.text.markup.blocks import MACRO_DEFINITION, THEOREM_ENVIRONMENTS
from motjuste.text.markup.latex_parser import ACCENT_MACROS, parse_latex
from motjuste.text.markup.marks import BREAK, INVISIBLE, OPAQUE, Mark


class _MacroKind(Enum):
    INLINE_PROSE = auto()
    """The last argument is prose that continues the sentence."""
    BLOCK_PROSE = auto()
    """The last argument is prose that is separate from the sentence."""
    # No argument of the other kinds is prose.
    BREAK = auto()
    SETUP = auto()
    """The name suggests a setting. Without arguments it counts as unknown, since it may be a word: `\\dataset`."""
    INVISIBLE = auto()
    OPAQUE = auto()


_PARENTHETICAL_CITATION = r"(?:no|paren|auto|foot|super|smart)?cite[ps]?"
# The first pattern that matches a macro's name gives its kind.
_MACRO_NAME_PATTERNS = {
    _MacroKind.INLINE_PROSE: re.compile(
        r"emph|text(?:bf|it|rm|sf|sc|sl|up|md|normal|color)?|underline|uline|hl|alert|enquote|[mf]box"
        r"|(?:color|make|par)box|href|hyper(?:ref|link)|foreignlanguage|multi(?:column|row)|Make(?:Upper|Lower)case"
        r"|em|bf|it|rm|sf|sc|sl|\w\w(?:series|shape|family)|tiny|small|[lL]arge|LARGE|[hH]uge|\w+size|(?:no)?indent"
        r"|centering|protect|xspace|relax|only|uncover|visible|onslide|structure|pause|textquote|say|sout|ul"
    ),
    _MacroKind.BLOCK_PROSE: re.compile(
        r"part|chapter|(?:sub)*(?:section|paragraph|title|caption)|frame(?:sub)?title|footnote(?:text)?|thanks|marginpar"
        r"|abstract|item|par|blockquote|captionof"
    ),
    _MacroKind.BREAK: re.compile(
        r"\\|begin|end|newline|maketitle|tableofcontents|appendix|(?:new|clear)page|(?:h|c|top|mid|bottom)(?:line|rule)"
        r"|(?:input|include|lst(?:input|set)|bib|printbib|usepackage|documentclass|Declare)\w*|author|date|affiliation"
        r"|address|institute|(?:re)?new(?:command|environment|theorem)|providecommand|\w+setup"
    ),
    _MacroKind.SETUP: re.compile(
        r"(?:set|define|new|renew|add|use|New|Renew|Set|Define|Require|PassOptions|Provides)\w+|[gex]?def|let"
        r"|\w{2,}set|\w*style|\w+path|geometry|colorlet|hyphenation|selectlanguage"
        r"|font\w+|titleformat|fancy\w+|subfile|import|directlua|keywords|email"
    ),
    _MacroKind.INVISIBLE: re.compile(
        rf"{_PARENTHETICAL_CITATION}|label|\w*index\w*|nomenclature|glsadd|todo|\w*colors?"
        r"|[hv](?:space|fill|phantom)|\w+skip|\w+break|footnotemark|[/@!]"
    ),
    _MacroKind.OPAQUE: re.compile(
        r"\w*(?:[cC]ite|[mM]ath|inline|[gG]ls|GLS|[cC]ode)\w*|\w*ref|\w*refrange|[vV]erb|texttt|today|(?:SI|qty)\w*"
        r"|[aA]cr\w*|[aA]c[slf]?p?|tikz|mint|py[bcv]?|Sexpr|ce|si|unit|url|path|file(?:name)?|cmd|command|keys?|menu|kbd"
    ),
}
_MACRO_REPLACEMENTS = {
    _MacroKind.INLINE_PROSE: INVISIBLE,
    _MacroKind.BLOCK_PROSE: BREAK,
    _MacroKind.BREAK: BREAK,
    _MacroKind.SETUP: BREAK,
    _MacroKind.INVISIBLE: INVISIBLE,
    _MacroKind.OPAQUE: OPAQUE,
}
"""The replacement for a macro, or for the source on each side of its prose argument."""
_TWO_WORDS = re.compile(r"[^\W\d_]\s+[^\W\d_]{2}")
_KEY_SYNTAX = re.compile(r"[=_|@]|\w[!:]\w")
"""An argument of an unknown macro is prose, and not a key, if it has two words and none of this."""
_TITLED_ENVIRONMENT = re.compile("frame|block|alertblock|exampleblock")
_THEOREM_ENVIRONMENT = re.compile(rf"(?:{THEOREM_ENVIRONMENTS})\*?")
_BRACED_NAME = re.compile(r"\{[\w.]{2,}\}")
"""A group that is no macro's argument and holds one name is a template's placeholder, or a detached key."""
_VARIABLE_START = re.compile(r"\$[^\W\d]")
"""An unclosed formula that starts like this is a variable, such as `$price`, which `add_token_marks` then hides."""
_INDEX_ENTRY = re.compile(r"\\index\{[^{}]*\}")
_MAX_PARAMETER_COUNT = 9

# The whitespace before a parenthetical citation is removed with it.
_SPECIAL_SEQUENCE = re.compile(rf"[ ~\n](?=\\{_PARENTHETICAL_CITATION}\b)|([~&]|``?|''|---?)")
_SPECIAL_REPLACEMENTS = {"~": " ", "&": BREAK, "``": '"', "''": '"', "`": "'", "--": "–", "---": "—"}
_SYMBOL_OVERRIDES = {"%": "%", "-": "\xad", "og": "«", "fg": "»", "\n": " ", "LaTeX": "LaTeX", "TeX": "TeX"}
_TEXT_CONTEXT = latex2text.get_default_latex_context_db()
_ACCENTED_LETTER_SOURCE = re.compile(r"\\.\s*(?:\{\s*\\?[a-zA-Z]\s*\}|\\?[a-zA-Z]\s*)")


def find_marks(text: str, definitions: frozenset[str] = frozenset()) -> list[Mark]:
    """Return the marks of `text`, which may overlap and are not sorted. `definitions` are the document's macros."""
    collector = _MarkCollector(text, _index_definitions(definitions))
    collector.visit_nodes(parse_latex(text))
    collector.keep_span(len(text), len(text))
    special_marks = [
        Mark(*match.span(), _SPECIAL_REPLACEMENTS.get(match[1], INVISIBLE))
        for match in _SPECIAL_SEQUENCE.finditer(text)
    ]
    return collector.marks + special_marks


def encode_accents(text: str) -> str:
    """Replace each accented letter of `text` with its LaTeX macro."""
    from pylatexenc.latexencode import unicode_to_latex

    return re.sub("[À-ſ]", lambda match: unicode_to_latex(match[0], unknown_char_warning=False), text)


class _MarkCollector:
    """Visits the nodes in source order. Source that is neither kept nor marked becomes an INVISIBLE mark."""

    def __init__(self, text: str, definitions: dict[str, str]) -> None:
        self.marks: list[Mark] = []
        self._text = text
        self._definitions = definitions
        self._offset = 0

    def keep_span(self, start: int, end: int) -> None:
        """Advance to `end`, and hide the source that was skipped before `start`."""
        if start > self._offset:
            self.marks.append(Mark(self._offset, start, INVISIBLE))
        self._offset = end

    def visit_nodes(self, nodes: list[Any]) -> None:
        for node in nodes:
            if isinstance(node, LatexCharsNode):
                self.keep_span(node.pos, _get_end(node))
            elif isinstance(node, LatexCommentNode):
                self.keep_span(_get_end(node) - len(node.comment_post_space), _get_end(node))
            elif isinstance(node, LatexMacroNode):
                self._visit_macro(node)
            elif _is_closed(node) and (replacement := self._get_group_replacement(node)):
                self._add_mark(node.pos, _get_end(node), replacement)
            else:
                if _VARIABLE_START.match(self._text, node.pos):
                    self.keep_span(node.pos, node.pos + len("$"))
                self.visit_nodes(node.nodelist)

    def _add_mark(self, start: int, end: int, replacement: str) -> None:
        self.keep_span(start, end)
        self.marks.append(Mark(start, end, replacement))

    def _get_group_replacement(self, node: Any) -> str | None:
        """Return the replacement for a formula, a monospace group, or a group of one symbol or name; otherwise None."""
        if isinstance(node, LatexMathNode):
            return OPAQUE if node.displaytype == "inline" else BREAK
        first_child = node.nodelist[0] if node.nodelist else None
        if getattr(first_child, "macroname", None) in ("tt", "ttfamily") or _BRACED_NAME.match(self._text, node.pos):
            return OPAQUE
        if len(node.nodelist) == 1 and isinstance(first_child, LatexMacroNode):
            return self._decode_macro(first_child)
        return None

    def _decode_macro(self, node: Any) -> str | None:
        """Return the text of an accent macro or a symbol macro, or None for any other."""
        if node.macroname in ACCENT_MACROS:
            return _decode_accent(self._text[node.pos : _get_end(node)])
        if any(argument.nodelist for argument in _get_arguments(node)):
            return None
        return _decode_symbol(node.macroname)

    def _visit_macro(self, node: Any) -> None:
        name = node.macroname
        start, end = node.pos, _get_end(node)
        arguments = [] if name in ACCENT_MACROS else _get_arguments(node)
        if arguments and not _is_closed(arguments[-1]):
            # An unclosed argument extends to the end of the passage.
            self._add_mark(start, arguments[-1].pos + 1, INVISIBLE)
            self.visit_nodes(arguments[-1].nodelist)
            return

        kind = _get_macro_kind(name)
        if kind == _MacroKind.SETUP and not any(argument.nodelist for argument in arguments):
            kind = None
        symbol = self._decode_macro(node)
        # TeX discards the space after a macro, but the author intends that only within a word.
        is_letter = symbol is not None and len(symbol) == 1 and symbol.isalpha()
        has_overlay = self._text.startswith("<", start + len("\\") + len(name))
        mark_end = end if arguments or is_letter or has_overlay else start + len("\\") + len(name)
        if prose_arguments := self._select_prose_arguments(name, kind, arguments):
            replacement = _MACRO_REPLACEMENTS[kind] if kind else INVISIBLE
            offset = start
            for argument in prose_arguments:
                # Two arguments are never one sentence, nor one word.
                self._add_mark(offset, argument.pos + 1, replacement if offset == start else BREAK)
                self.visit_nodes(argument.nodelist)
                offset = _get_end(argument) - 1
            self._add_mark(offset, end, replacement)
        else:
            self._add_mark(start, mark_end, _MACRO_REPLACEMENTS[kind] if kind else symbol or OPAQUE)
        self.keep_span(mark_end, end)

    def _select_prose_arguments(self, name: str, kind: _MacroKind | None, arguments: list[Any]) -> list[Any]:
        braced_arguments = [argument for argument in arguments if argument.delimiters[0] == "{"]
        if name == "item":
            return arguments
        if name == "begin" and arguments:
            environment, *options = arguments
            environment_name = self._text[environment.pos + 1 : _get_end(environment) - 1]
            if _TITLED_ENVIRONMENT.fullmatch(environment_name):
                return braced_arguments[1:]
            if _THEOREM_ENVIRONMENT.fullmatch(environment_name):
                return [option for option in options[:1] if option.delimiters[0] == "[" and not self._has_keys(option)]
        if kind:
            return braced_arguments[-1:] if kind in (_MacroKind.INLINE_PROSE, _MacroKind.BLOCK_PROSE) else []
        if name in self._definitions:
            is_prose = _classify_parameters(self._definitions[name])
            return [argument for argument, keep in zip(braced_arguments, is_prose, strict=False) if keep]
        return [
            argument
            for argument in braced_arguments
            if _TWO_WORDS.search(self._text, argument.pos, _get_end(argument)) and not self._has_keys(argument)
        ]

    def _has_keys(self, argument: Any) -> bool:
        """Return whether an argument has the syntax of options, identifiers or index entries, outside its macros."""
        return any(isinstance(node, LatexCharsNode) and _KEY_SYNTAX.search(node.chars) for node in argument.nodelist)


@lru_cache(maxsize=8)
def _index_definitions(definitions: frozenset[str]) -> dict[str, str]:
    """Return, by name, the definitions of the macros that take arguments."""
    matches = filter(None, map(MACRO_DEFINITION.fullmatch, sorted(definitions)))
    return {match["name"]: match[0] for match in matches if match["parameters"]}


@lru_cache(maxsize=1024)
def _classify_parameters(definition: str) -> list[bool]:
    """Return, for each mandatory parameter of a macro, whether its body uses it only as prose or as an index entry."""
    match = MACRO_DEFINITION.fullmatch(definition)
    assert match
    body = _INDEX_ENTRY.sub("", match["body"])
    hidden_marks = [mark for mark in find_marks(body) if mark.hides_source]
    has_optional_parameter = match["parameters"].count("[") > 1
    is_prose = []
    for number in range(2 if has_optional_parameter else 1, _MAX_PARAMETER_COUNT + 1):
        offsets = [usage.start() for usage in re.finditer(f"#{number}", body)]
        is_hidden = any(mark.start <= offset < mark.end for offset in offsets for mark in hidden_marks)
        is_prose.append(bool(offsets) and not is_hidden)
    return is_prose


def _get_end(node: Any) -> int:
    return int(node.pos + node.len)


def _get_arguments(macro: Any) -> list[Any]:
    return macro.nodeargd.argnlist if macro.nodeargd else []


def _is_closed(node: Any) -> bool:
    """Return whether a group or a formula has its closing delimiter."""
    content_end = _get_end(node.nodelist[-1]) if node.nodelist else node.pos + len(node.delimiters[0])
    return bool(content_end < _get_end(node))


@lru_cache(maxsize=1024)
def _get_macro_kind(name: str) -> _MacroKind | None:
    return next((kind for kind, pattern in _MACRO_NAME_PATTERNS.items() if pattern.fullmatch(name)), None)


@lru_cache(maxsize=1024)
def _decode_symbol(name: str) -> str | None:
    if name in _SYMBOL_OVERRIDES:
        return _SYMBOL_OVERRIDES[name]
    replacement = getattr(_TEXT_CONTEXT.get_macro_spec(name), "simplify_repl", None)
    # A replacement with `%` is a format string for the macro's arguments.
    return replacement if isinstance(replacement, str) and "%" not in replacement else None


@lru_cache(maxsize=1024)
def _decode_accent(source: str) -> str | None:
    if not _ACCENTED_LETTER_SOURCE.fullmatch(source):
        return None
    return str(latex2text.LatexNodes2Text(_TEXT_CONTEXT).latex_to_text(source))
