"""A Pygments lexer that separates the markup of a Typst text from its code, maths, raw text and comments.

Pygments' own TypstLexer is made for highlighting, and reports code as text after a method call (`#table.cell(...)`), an
escaped quotation mark or a nested comment. These rules follow the Typst compiler, and prefer code where they differ.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from pygments.lexer import ExtendedRegexLexer, LexerContext, default, include
from pygments.token import Token

TEXT = Token.Text
CODE = Token.Code
"""Any token of an expression, a formula or a block comment, including its opening `#`, `$` or `/*`."""
HIDDEN = Token.Hidden
"""A line comment, a label or an emphasis delimiter."""
LITERAL = Token.Literal
"""Raw text, a URL or a reference."""
ESCAPE = Token.Escape
SHORTHAND = Token.Shorthand
ITEM_MARKER = Token.ItemMarker
"""Starts a heading, a list item or a term, with the indentation before it."""

MARKUP_STATES = frozenset({"root", "content", "brackets"})
NON_PROSE_STATES = frozenset({"math", "non_prose_call"})
"""A content block within one of these is not prose."""

_IDENTIFIER = r"\w[\w\u0300-\u036f-]*+"
_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_URL_CHARACTER = r"[0-9A-Za-z!#$%&*+,./:;=?@_~'-]"
_URL = rf"https?://(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\)|\[{_URL_CHARACTER}*+\])*(?<![!,.:;?'])"
_NON_PROSE_FUNCTION = (
    r"(?:raw|math|sym|cite|ref|bibliography|sub|super|kbd|mono|algo(?:rithm)?|gls\w*|acr\w{0,4}|index|\w*code\w*)"
    r"\b[\w-]*+"
)
_KEYWORD_END = r"(?![\w-])"


class _TypstLexer(ExtendedRegexLexer):  # type: ignore[misc]
    # Every state matches any character, because Pygments returns to "root" when no rule matches a line break.
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [include("markup"), (r"[\s\S]", TEXT)],
        "content": [(r"\]", CODE, "#pop"), (r"\[", TEXT, "brackets"), include("root")],
        "brackets": [(r"\]", TEXT, "#pop"), (r"\[", TEXT, "brackets"), include("root")],
        "markup": [
            (r"(?:^|(?<=\[))[ \t]*+(?:=++|[-+/]|\d++\.)(?=\s)", ITEM_MARKER),
            (_URL, LITERAL),
            (r"(?:(?!https?://)[^\n\\\[\]/*_`$#<@~:.-])++", TEXT),
            include("comment"),
            include("raw"),
            (r"\$", CODE, "math"),
            (r"#", CODE, "expression"),
            (r"\\(?:u\{[0-9a-fA-F]++\}|\S)", ESCAPE),
            (r"\\|~|---?|-\?|\.\.\.", SHORTHAND),
            (r"<[\w-][\w:.-]*+>", HIDDEN),
            (r"@[\w-][\w:.-]*(?<![:.])(?:\[[^\[\]\n\\$`\"]*+\])?", LITERAL),
            (r"(?<![^\W_])[*_]|[*_](?![^\W_])", HIDDEN),
        ],
        "comment": [(r"//[^\n]*+", HIDDEN), (r"/\*", CODE, "block_comment")],
        "block_comment": [(r"/\*", CODE, "#push"), (r"\*/", CODE, "#pop"), (r"[^*/]++|[*/]", CODE)],
        "raw": [(r"(`{3,}+)[\s\S]*?\1|(?!```)`[^`]*+`", LITERAL), (r"`", CODE, "unclosed")],
        "string": [(_STRING, CODE), (r'"', CODE, "unclosed")],
        "unclosed": [(r"[\s\S]+", CODE)],
        "math": [
            include("comment"),
            include("string"),
            (r"\$", CODE, "#pop"),
            (r"#", CODE, "expression"),
            (r'[^/"$#\\]++|\\?[\s\S]', CODE),
        ],
        # What follows a `#`.
        "expression": [
            (rf"(?:let|set|show|import|include|return){_KEYWORD_END}", CODE, ("#pop", "statement")),
            (rf"(?:if|for|while){_KEYWORD_END}", CODE, ("#pop", "condition")),
            (rf"context{_KEYWORD_END}[ \t]*+", CODE),
            (_NON_PROSE_FUNCTION, CODE, ("#pop", "non_prose_call")),
            (rf"\d++(?:\.\d++)?\w*+%?|{_IDENTIFIER}|{_STRING}", CODE, ("#pop", "postfix")),
            (r"\{", CODE, ("#pop", "postfix", "group")),
            (r"(?=[(\[])", CODE, ("#pop", "postfix")),
            (r'"', CODE, "unclosed"),
            default("#pop"),
        ],
        "postfix": [
            (r"\(", CODE, "group"),
            (r"\[", CODE, "content"),
            (rf"\.(?=[^\W_]){_IDENTIFIER}", CODE),
            (r";", CODE, "#pop"),
            default("#pop"),
        ],
        "non_prose_call": [include("postfix")],
        "statement": [(r";|(?=[\n\]])", CODE, "#pop"), include("code")],
        "condition": [
            (r"\[", CODE, ("#pop", "after_body", "content")),
            (r"\{", CODE, ("#pop", "after_body", "group")),
            include("statement"),
        ],
        # Before an operator or a second block, the block was part of the condition.
        "after_body": [
            (r"[ \t]*+(?:(?:else|and|or|in|not)\b|[=!]=|(?=[\[{]))|\.(?=\w)", CODE, ("#pop", "condition")),
            default(("#pop", "postfix")),
        ],
        "group": [(r"[)}]", CODE, "#pop"), include("code")],
        "code": [
            include("comment"),
            include("string"),
            include("raw"),
            (r"\$", CODE, "math"),
            (r"\[", CODE, "content"),
            (r"[({]", CODE, "group"),
            (rf"{_NON_PROSE_FUNCTION}(?=[(\[.])", CODE, "non_prose_call"),
            (rf"{_IDENTIFIER}|[ \t]++|[\s\S]", CODE),
        ],
    }


_lexer = _TypstLexer()


def iter_tokens(text: str) -> Iterator[tuple[int, int, Any, list[str]]]:
    """Yield each token's start, end and type, and the stack of lexer states at its start, which is mutated later.

    The last token is a line break appended to `text`. Its stack has one state if and only if no construct is open.
    """
    context = LexerContext(text + "\n", 0)
    for start, token_type, source in _lexer.get_tokens_unprocessed(context=context):
        if source:
            yield start, start + len(source), token_type, context.stack
