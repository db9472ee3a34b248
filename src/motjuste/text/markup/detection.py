"""Determine the markup language of a text, from a file name, an editor's language id or the text itself."""

import re
from collections import Counter

from motjuste.errors import InputError

LATEX = "latex"
MARKDOWN = "markdown"
MDX = "mdx"
RST = "rst"
TYPST = "typst"
MARKUPS = (LATEX, MARKDOWN, MDX, RST, TYPST)
"""The markup languages that have a parser."""

# Each markup's own name, file suffixes and language ids. A name that starts with a period is only a suffix.
_SUPPORTED_NAMES = {
    LATEX: "latex tex ltx plaintex",
    MARKDOWN: "markdown md mdown mkd rmd qmd quarto pandoc gfm myst",
    MDX: "mdx",
    RST: "rst restructuredtext .rest",
    TYPST: "typst typ",
}
_UNSUPPORTED_NAMES = {
    "AsciiDoc": "asciidoc adoc asciidoctor",
    "BibTeX": "bibtex bib",
    "ConTeXt": "context mkiv mkxl",
    "Creole": "creole",
    "DITA": "dita",
    "Djot": "djot dj",
    "DocBook": "docbook docbk dbk",
    "Jupyter": "jupyter ipynb",
    "MediaWiki": "mediawiki .wiki",
    "Neorg": "neorg norg",
    "Org": "org orgmode org-mode",
    "Pod": "pod",
    "RDoc": "rdoc",
    "roff": "roff groff nroff troff .man",
    "Sweave": "sweave rnw rnoweb rsweave",
    "Texinfo": "texinfo texi",
    "Textile": "textile",
}
_MARKUP_BY_NAME = {
    name: markup for markup, names in (_SUPPORTED_NAMES | _UNSUPPORTED_NAMES).items() for name in names.split()
}

NON_PROSE_ENVIRONMENT_NAMES = (
    "equation|align|alignat|flalign|gather|multline|eqnarray|IEEEeqnarray|displaymath|dmath|math|empheq|minted|alltt"
    "|comment|filecontents|tikzcd|algorithmic|thebibliography|CCSXML|Highlighting"
    r"|[a-zA-Z]{0,20}(?:[cC]ode|[vV]erbatim|lstlisting|console|picture|tikz)"
)
# An unclosed environment does not match, so it hides nothing.
NON_PROSE_ENVIRONMENT = re.compile(
    rf"\\begin\{{(?P<name>(?:{NON_PROSE_ENVIRONMENT_NAMES})\*?)\}}"
    r"(?:[^\\]++|\\(?!(?:begin|end)\{(?P=name)\}))*+\\end\{(?P=name)\}"
)

# Each match votes for the language that its group is named after. A formula matches outside every group.
_MARKUP_INDICATOR = re.compile(
    rf"""(?P<typst> ^\#(?:set[ ][\w.]+\( | let[ ][\w-]+[ ]?[=(] | show(?::|[ ][^\n:]{{1,80}}:)[ ] | import[ ]"@) )
    | (?P<rst> ^\.\.[ ](?:[\w:-]+::|_[^\n:]{{1,80}}:)(?!\S) | (?<!\S):[a-z:]{{2,20}}:`[^`\n]{{1,200}}` )
    | (?P<Org> ^[ \t]*+\#\+(?i:begin_[a-z]++|(?:title|author|options|startup|property|results):) )
    | (?P<AsciiDoc> ^\[source(?:,[^\]\n]{{1,80}})?\]\r?\n(?:----|\.\.\.\.)
        | ^(?:include|image)::[^\s\[]{{1,200}}\[[^\]\n]{{0,200}}\]\r?$ )
    | (?P<markdown> ^[ ]{{0,3}}(?P<fence>```|~~~)[\s\S]*?(?:^[ ]{{0,3}}(?P=fence)|\Z) | ^\#{{1,6}}[ ]\S | \w\]\(
        | (?<![`\\])`[^`'\n]{{1,200}}(?<!\s)`(?![\w`]) | (?<!\S)\*\*\w | \A---\s )
    | (?P<latex> {NON_PROSE_ENVIRONMENT.pattern}
        | \\(?:[a-zA-Z]{{2,30}}\*?[{{\[]|(?:item|La?TeX|oe|og|l?dots|noindent|par|em|bf|it|verb)\b)
        | \\['`^]\{{?\\?[aeiouAEIOU] | \w\\"\{{?\\?[aeiou] | \\c[ {{][cC] | \\%
        | ^[ \t]*%(?![({{]|[sd]\b|\d\$|\w+%)[^\n]* )
    | \$\$[^$]{{1,2000}}\$\$ | \$[^\s$][^$]{{0,300}}(?<!\s)\$""",
    re.VERBOSE | re.MULTILINE,
)
_INDICATOR_PREFILTER = re.compile(r"[`~#\]*\\%]|---|\.\. ")
_DETECTION_SAMPLE_LENGTH = 6000


class UnsupportedMarkupError(InputError):
    """A text is in a known markup language that has no parser."""


def get_markup_by_name(name: str) -> str | None:
    """Return the markup language for a file name or an editor's language id, or None.

    The result is not in MARKUPS if the language has no parser. `validate_markup` and Document then refuse it.
    """
    _, period, suffix = re.sub(r"\.(gz|bz2|xz|zst)\Z", "", name.lower()).rpartition(".")
    return _MARKUP_BY_NAME.get(suffix) or _MARKUP_BY_NAME.get(period + suffix)


def validate_markup(name: object) -> str:
    """Return the member of MARKUPS that `name` stands for, or raise InputError."""
    markup = get_markup_by_name(name) if isinstance(name, str) else None
    if markup is None:
        raise InputError(f"Unknown markup {name!r:.40}. Choose from: {', '.join(MARKUPS)}.")
    if markup not in MARKUPS:
        raise UnsupportedMarkupError(
            f"{markup} markup is not supported, so an edit could change its code. "
            f"Convert the text to one of: {', '.join(MARKUPS)}."
        )
    return markup


def detect_markup(text: str) -> str | None:
    """Return the markup language with the most indicators near the start of `text`, outside code and formulas.

    As with `get_markup_by_name`, the result may be a language that has no parser.
    """
    if not _INDICATOR_PREFILTER.search(text, 0, _DETECTION_SAMPLE_LENGTH):
        return None
    votes = Counter(match.lastgroup for match in _MARKUP_INDICATOR.finditer(text, 0, _DETECTION_SAMPLE_LENGTH))
    # These share backticks and asterisks with Markdown, but their own indicators are unambiguous.
    markup = max((RST, TYPST, "Org", "AsciiDoc"), key=lambda name: votes[name])
    if votes[markup]:
        return markup
    if votes[LATEX] > votes[MARKDOWN]:
        return LATEX
    return MARKDOWN if votes[MARKDOWN] else None
