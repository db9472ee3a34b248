"""Document-level scans that passage parsing depends on: definitions, and non-prose blocks.

Parsing a thesis takes almost a second, so after a keystroke only these regex searches run over the whole text.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache

from motjuste.text.markup.detection import LATEX, MDX, NON_PROSE_ENVIRONMENT, NON_PROSE_ENVIRONMENT_NAMES, RST
from motjuste.text.markup.marks import build_braces_pattern
from motjuste.types import Span

_MAX_LINE_PREFIX_LENGTH = 1000
_CONTAINER_PREFIX = re.compile(r"\ufeff?(?:[ \t>]|[-*+] |(?:\d{1,9}|#)[.)] )*+")
"""Indentation, block quote markers and list markers."""
_BRACES = build_braces_pattern(8)

# reStructuredText and MyST Markdown share these directives. The content of any other directive is not prose.
ADMONITION_DIRECTIVES = (
    "admonition|attention|caution|danger|error|hint|important|note|tip|warning|seealso|todo|topic|sidebar|rubric"
    "|epigraph|highlights|pull-quote|compound|margin|dropdown|card|grid-item-card"
)
"""The text after the directive's name is prose, as is its content."""
VERSION_DIRECTIVES = "version-?(?:added|changed|removed)|deprecated"
"""The first argument is a version number, and the rest is prose."""
CONTAINER_DIRECTIVES = (
    "figure|list-table|container|only|hlist|tabs?|tab-set|tab-item|grid|grid-item|describe|option|envvar|confval"
    r"|(?:\w+:)?(?:function|class|method|classmethod|staticmethod|attribute|property|exception|data|decorator|module"
    "|macro|member|type|struct|enum)|(?:prf:)?(?:theorem|lemma|proof|definition|remark|example|exercise|solution)"
)
"""The arguments are not prose, but the content is."""
_PROSE_DIRECTIVES = f"(?i:{ADMONITION_DIRECTIVES}|{VERSION_DIRECTIVES}|{CONTAINER_DIRECTIVES})"


def find_definitions(text: str, markup: str | None) -> frozenset[str]:
    """Return what a passage's parser needs from the rest of `text`.

    That is the source of each macro definition in LaTeX, the name of each hyperlink reference in reStructuredText, and
    the label of each link reference definition in Markdown.
    """
    if markup == LATEX:
        return frozenset(match[0] for match in MACRO_DEFINITION.finditer(text))
    if markup == RST:
        return frozenset(_iter_rst_reference_names(text))
    return frozenset(_LINK_DEFINITION.findall(text))


def find_non_prose_blocks(text: str, markup: str | None) -> list[Span]:
    """Return the sorted, disjoint spans of the non-prose blocks that may contain blank lines, such as code fences."""
    if markup == LATEX:
        candidates = _iter_latex_blocks(text)
    elif markup == RST:
        candidates = _iter_rst_blocks(text)
    else:
        candidates = _iter_markdown_blocks(text, is_mdx=markup == MDX)
    blocks: list[Span] = []
    for start, end in sorted(candidates):
        if start < end and (not blocks or start >= blocks[-1][1]):
            blocks.append((start, end))
    return blocks


def get_line_prefix(text: str, offset: int) -> str:
    """Return the text from the start of the line to `offset`."""
    return text[max(0, offset - _MAX_LINE_PREFIX_LENGTH) : offset].rpartition("\n")[2]


# LaTeX

THEOREM_ENVIRONMENTS = (
    "theorem|thm|lemma|lem|proposition|prop|corollary|cor|definition|defn?|remark|rem|example|exercise|solution|proof"
    "|claim|conjecture|note|theoreme|lemme|corollaire|remarque|exemple|exercice|preuve"
)
_PROSE_ENVIRONMENTS = (
    f"{THEOREM_ENVIRONMENTS}|document|abstract|itemize|enumerate|description|list|quote|quotation|displayquote|verse"
    r"|center|flushleft|flushright|minipage|multicols|\w*figure|\w*table|tabular\w?|frame|\w*block(?<!pyblock)|columns?"
    r"|titlepage|letter|appendi(?:x|ces)|acknowledge?ments?|otherlanguage|\w*spac(?:e|ing)|landscape|sloppypar"
    "|small|footnotesize|tcolorbox|mdframed|framed"
)
_ENVIRONMENT_DELIMITER = re.compile(rf"\\(begin|end)\{{(?!(?:{_PROSE_ENVIRONMENTS})\*?\}})([\w@*-]{{1,50}})\}}")
_NON_PROSE_ENVIRONMENT_NAME = re.compile(rf"(?:{NON_PROSE_ENVIRONMENT_NAMES})\*?")
_ENVIRONMENT_DECLARATION = re.compile(
    r"\\(?:(?P<theorem>newtheorem\*?)|lstnewenvironment|DefineVerbatimEnvironment|newtcblisting|excludecomment)"
    r"\{(?P<name>\w+)\}"
)
_ENVIRONMENT_SAMPLE_LENGTH = 600
_ARGUMENTS_COMMENT_OR_FORMULA = re.compile(
    r"\A(?:\{[^{}]*+\}|\[[^\]]*+\])++|(?<!\\)%.*|\$[^$]++\$|\\[(\[][\s\S]*?(?:\\[)\]]|\Z)"
    r"|\\[a-zA-Z]++\*?(?:\[[^\]]*+\]|\{[^{}\s]*+\})*+|\\."
)
_CODE_SYNTAX = re.compile(r"[=_^#]|\w\(|[\w)];\s*\Z")
_PSEUDOCODE_MACRO = re.compile(r"\\(?:(?:Set)?Kw[A-Z]|SetAlgo|DontPrintSemicolon|State\b|(?:While|For|ForEach|e?If)\{)")
_SENTENCE_END = re.compile(r"[.!?](?![^\s}])")
_DOCUMENT_STRUCTURE = re.compile(r"\\(?:item|chapter|\w*section|caption)\b")
# Conditional text, package code, and the code chunks of knitr.
_DELIMITED_BLOCKS = [
    re.compile(pattern)
    for pattern in (
        r"\\iffalse\b(?:[^\\]++|\\(?!(?:fi|else|iffalse)\b))*+\\(?:fi|else)\b",
        r"\\makeatletter\b(?:[^\\]++|\\(?!makeat))*+\\makeatother\b",
        r"\\ExplSyntaxOn\b(?:[^\\]++|\\(?!ExplSyntax))*+\\ExplSyntaxOff\b",
        r"<<[^\n<>]{0,300}>>=(?:[^\n<]++|<(?!<)|\n(?!@))*+\n@",
    )
]
_COMMENT_OR_VERB_START = re.compile(r"(?<![\\\d])%|\\verb\*?\W\Z")
_TITLE_OR_ABSTRACT = re.compile(
    r"^[ \t]*\\(?:(?:sub)?title(?:\[[^\]]{0,300}\])?\{(?:[^{}]|\{[^{}]{0,300}\}){0,1000}+\}"
    r"|begin\{abstract\}[\s\S]{0,9000}?\\end\{abstract\})",
    re.MULTILINE,
)
MACRO_DEFINITION = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|DeclareRobustCommand|(?:New|Renew)DocumentCommand|[gex]?def)\*?\s*+"
    r"\{?\\(?P<name>[a-zA-Z]++)\}?(?P<parameters>\[\d\](?:\[[^\]]{0,200}\])?|(?:#\d)++|\{[m ]++\})?\s*+"
    rf"(?P<body>{_BRACES})"
)


def _is_active_command(text: str, offset: int) -> bool:
    r"""Return whether the LaTeX command at `offset` is outside a comment and outside `\verb`."""
    return text[offset - 1] == "\n" or not _COMMENT_OR_VERB_START.search(get_line_prefix(text, offset))


def _iter_latex_blocks(text: str) -> Iterator[Span]:
    yield from _iter_non_prose_environments(text)
    for pattern in _DELIMITED_BLOCKS:
        yield from (match.span() for match in pattern.finditer(text) if _is_active_command(text, match.start()))
    body_start = text.find("\\begin{document}")
    if body_start > 0 and _is_active_command(text, body_start) and "\\documentclass" in text[:body_start]:
        # The preamble is not prose, except for the title and the abstract.
        offset = 0
        for match in _TITLE_OR_ABSTRACT.finditer(text, 0, body_start):
            yield offset, match.start()
            offset = match.end()
        yield offset, body_start
    body_end = text.rfind("\\end{document}")
    if body_end > 0 and _is_active_command(text, body_end):
        yield body_end, len(text)


def _iter_non_prose_environments(text: str) -> Iterator[Span]:
    """Yield the closed environments that are not prose, judging by their declaration, their name or their content."""
    is_prose_by_name = {match["name"]: bool(match["theorem"]) for match in _ENVIRONMENT_DECLARATION.finditer(text)}
    openers_by_name: dict[str, list[Span]] = defaultdict(list)
    for delimiter in _ENVIRONMENT_DELIMITER.finditer(text):
        command, name = delimiter.groups()
        if command == "begin":
            if _is_active_command(text, delimiter.start()):
                openers_by_name[name].append(delimiter.span())
        elif openers_by_name[name]:
            start, body_start = openers_by_name[name].pop()
            if name not in is_prose_by_name and _NON_PROSE_ENVIRONMENT_NAME.fullmatch(name):
                is_prose_by_name[name] = False
            is_prose = is_prose_by_name.get(name)
            if is_prose is None:
                sample_end = min(delimiter.start(), body_start + _ENVIRONMENT_SAMPLE_LENGTH)
                is_prose = _is_prose_sample(text[body_start:sample_end])
            if not is_prose:
                yield start, delimiter.end()


@lru_cache(maxsize=4096)
def _is_prose_sample(source: str) -> bool:
    """Return whether an unknown environment that starts with `source` has sentences and no code.

    One that starts with another environment is a wrapper, and counts as prose: the inner one is judged separately.
    """
    source, nested_environment, _ = source.partition("\\begin{")
    text = _ARGUMENTS_COMMENT_OR_FORMULA.sub(" ", source)
    if _CODE_SYNTAX.search(text) or _PSEUDOCODE_MACRO.search(source):
        return False
    is_wrapper = bool(nested_environment) and not any(map(str.isalpha, text))
    return is_wrapper or bool(_SENTENCE_END.search(text) or _DOCUMENT_STRUCTURE.search(source))


# Markdown

JSX_TAG = re.compile(
    r"</?(?:[A-Za-z][\w.:-]*+"
    rf"""(?:\s++(?:[\w:@.#-]++(?:=(?:"[^"]*+"|'[^']*+'|{_BRACES}|[^\s<>/]++))?|{_BRACES}))*+\s*+/?)?>"""
)
JSX_EXPRESSION = re.compile(_BRACES)
_FRONT_MATTER = re.compile(
    r"\ufeff?\s{0,9}(---|\+\+\+)[ \t]*\r?\n(?=[^\n]{0,200}[:=#\[])[\s\S]{0,50000}?\n(?:\1|\.\.\.)[ \t\r]*(?=\n|\Z)"
)
_BLOCK_OPENER = re.compile(
    r"```{1,20}(?![^\n`]{0,300}`)|~~~{1,20}|:::{1,20}|\$\$|%%|<!--|<(?:script|style|pre)\b|\\begin\{"
    r"|\{(?:%-? *|\{[<%] *)(?:highlight|raw|comment|katex|mermaid)\b|</?[A-Za-z>]|\{"
)
_LIQUID_OR_SHORTCODE_NAME = re.compile(r"\{\W+(\w+)")
_DIRECTIVE_OPTIONS = r"(?:\n[ \t>]*+:[\w-]++:[^\n]*+)*+"
_PROSE_FENCE_INFO = re.compile(
    rf"""(?: [ ]?\{{(?:{ADMONITION_DIRECTIVES})\}}(?=[^\n]*+\n(?![ \t>]*+:\w))
        | [ ]?\{{{_PROSE_DIRECTIVES}\}}[^\n]*+{_DIRECTIVE_OPTIONS} | ad-\w++ )""",
    re.VERBOSE,
)
"""A MyST or Obsidian directive whose content is prose."""
_CONTAINER_INFO = re.compile(r" ?[a-z-]++(?= [A-ZÀ-Þ])|[a-z-]++\[|[^\n]*+")
"""The rest of a `:::` line, up to its title if it has one."""
_CONTAINER_TITLE = re.compile(r"[^\n\]]++(?P<end>[^\n]*+\n?)")
_CODE_CONTAINER_INFO = re.compile(r" ?(?:\{[\w:-]++\}|(?:mermaid|math)\b)")
# A statement ends at a blank line that is followed by neither indentation nor a closing bracket.
_STATEMENT_REST = r"(?:[^\n]++|\n(?![ \t\r]*+\n)|\s++(?:(?<=[ \t])|(?=[)\]}])))*+"
_MDX_STATEMENT = re.compile(rf"\n\ufeff?(?:import|export)[ {{*]{_STATEMENT_REST}")
_JAVASCRIPT_STATEMENT = re.compile(
    r"""\n\ufeff?(?:import (?:(?:[\w*, ]|\{[^{}]{0,2000}\}){1,200} from )?["'][@.\w]"""
    rf"|export (?:(?:const|let) \w+ =|(?:default )?function \w+\(|\{{)){_STATEMENT_REST}"
)
"""The statements that are certainly not sentences, for sites that parse `.md` files as MDX."""
_LINE_END = re.compile(r"[ \t\r]*+(?:\n|\Z)")
_LINK_DEFINITION = re.compile(r"\n {0,3}\[([^\^\]\n][^\]\n]{0,200})\]:")


def _iter_markdown_blocks(text: str, *, is_mdx: bool) -> Iterator[Span]:
    # A statement within a fence is dropped when the blocks are made disjoint.
    for statement in (_MDX_STATEMENT if is_mdx else _JAVASCRIPT_STATEMENT).finditer(f"\n{text}"):
        yield statement.start(), statement.end() - len("\n")
    offset = 0
    unclosed_openers = set()
    prose_fence_closers: set[int] = set()
    if front_matter := _FRONT_MATTER.match(text):
        yield front_matter.span()
        offset = front_matter.end()
    while match := _BLOCK_OPENER.search(text, offset):
        opener = match[0]
        start, offset = match.span()
        if not _CONTAINER_PREFIX.fullmatch(get_line_prefix(text, start)):
            continue
        if opener.startswith("\\"):
            block = NON_PROSE_ENVIRONMENT.match(text, start)
        elif opener == "{":
            block = _match_jsx_block(JSX_EXPRESSION, text, start) if is_mdx else None
        elif re.fullmatch("</?.", opener):
            block = _match_jsx_block(JSX_TAG, text, start) if is_mdx or opener[-1].isupper() else None
        elif offset in prose_fence_closers:
            block = match
        elif opener[0] in "`~:" and (info := _PROSE_FENCE_INFO.match(text, offset)):
            block = info
            if opener not in unclosed_openers and (closer := _compile_closer(opener).search(text, offset)):
                prose_fence_closers.add(closer.end("delimiter"))
            else:
                unclosed_openers.add(opener)
        elif opener[0] == ":" and not _CODE_CONTAINER_INFO.match(text, offset):
            block = _CONTAINER_INFO.match(text, offset)
            if block and (title := _CONTAINER_TITLE.match(text, block.end())):
                yield title.span("end")
        elif opener in unclosed_openers:
            continue
        elif not (block := _compile_closer(opener).search(text, offset)):
            unclosed_openers.add(opener)
        if block:
            offset = block.end()
            yield start, offset


def _match_jsx_block(pattern: re.Pattern[str], text: str, start: int) -> re.Match[str] | None:
    """Match a tag or an expression that ends its line or has several lines. Any other is part of a sentence."""
    match = pattern.match(text, start)
    return match if match and ("\n" in match[0] or _LINE_END.match(text, match.end())) else None


@lru_cache(maxsize=128)
def _compile_closer(opener: str) -> re.Pattern[str]:
    """Return the pattern that closes a fence, a display formula, a comment, a template tag or an HTML element."""
    if opener[0] in "`~:":
        return re.compile(rf"\n[ \t>]*+(?P<delimiter>{opener}+)[ \t\r]*+(?=\n|\Z)")
    if tag := _LIQUID_OR_SHORTCODE_NAME.match(opener):
        return re.compile(rf"(?:end|/ ?){tag[1]} *+-?[%>]\}}++")
    return re.compile({"$$": r"\$\$", "%%": "%%", "<!--": "-->"}.get(opener) or f"</{opener[1:]}>")


# reStructuredText

_RST_BLOCK_OPENER = re.compile(
    rf"\.\.(?!\S)(?! ++(?:\[[^\]\s]++\]\s|{_PROSE_DIRECTIVES} ?::))|::(?=[ \t\r]*+\n[ \t\r]*+\n)|\+[-=]{{2}}|= ++=="
)
"""Explicit markup other than a footnote or a prose directive, a literal block, a grid table or a simple table."""
_PROSE_DIRECTIVE_START = re.compile(r"\.\. ++[\w:-]++ ?\Z")
_EMPTY_COMMENT_REST = re.compile(r"[ \t\r]*+\n[ \t\r]*+(?=\n)")
_QUOTED_LITERAL_BLOCK = re.compile(r"\s*\n[ \t]*+(?=[>$%])(?:[^\n]++|\n(?![ \t\r]*+\n))*+")
_GRID_TABLE_REST = re.compile(r"[^\n]*+(?:\n[ \t]*+[+|][^\n]*+)*+")
_SIMPLE_TABLE_END = re.compile(r"\n[ \t]*+=++(?: ++=++)++[ \t\r]*+(?=\n[ \t\r]*+(?:\n|\Z)|\Z)")
_REFERENCE_END = re.compile(r"_(?<=[^\s>_]_)(?!\w)")
_REFERENCE_NAME = re.compile(r"`([^`]++)`\Z|(?<![\w.-])([\w.-]++)\Z")
_MAX_REFERENCE_LENGTH = 100


def _iter_rst_blocks(text: str) -> Iterator[Span]:
    """Yield code, comments and tables. An edit in a table would misalign its columns, which are its syntax."""
    offset = 0
    may_have_table_end = True
    while match := _RST_BLOCK_OPENER.search(text, offset):
        opener = match[0]
        start, offset = match.span()
        line_prefix = get_line_prefix(text, start)
        container = _CONTAINER_PREFIX.match(line_prefix)
        assert container
        indent_width = len(container[0].lstrip("\ufeff").expandtabs())
        line_content = line_prefix[container.end() :]
        block = None
        if opener == "::":
            if _PROSE_DIRECTIVE_START.match(line_content):
                continue
            # `Example::` is rendered with one colon.
            start += len(":")
            block = _compile_indented_block(indent_width).match(text, offset)
            if not block or not block[0].strip():
                block = _QUOTED_LITERAL_BLOCK.match(text, offset) or match
        elif opener.startswith("="):
            if may_have_table_end and not line_content.strip("="):
                start -= len(line_content)
                block = _SIMPLE_TABLE_END.search(text, offset)
                may_have_table_end = block is not None
        elif line_content:
            continue
        elif opener == "..":
            block = _EMPTY_COMMENT_REST.match(text, offset) or _compile_indented_block(indent_width).match(text, offset)
        else:
            block = _GRID_TABLE_REST.match(text, offset)
        if block:
            offset = block.end()
            yield start, offset


@cache
def _compile_indented_block(indent_width: int) -> re.Pattern[str]:
    """Return the pattern for the rest of a line, and the following lines that are indented by over `indent_width`."""
    tab_count = indent_width // 8 + 1
    return re.compile(
        rf"[^\n]*+(?:(?:\n[ \t\r]*+(?=\n))*+\n(?: {{{indent_width + 1}}}|(?: *+\t){{{tab_count}}})[^\n]*+)*+"
    )


def _iter_rst_reference_names(text: str) -> Iterator[str]:
    for end in (match.start() for match in _REFERENCE_END.finditer(text)):
        if name := _REFERENCE_NAME.search(text[max(0, end - _MAX_REFERENCE_LENGTH) : end]):
            yield " ".join((name[1] or name[2]).lower().split())
