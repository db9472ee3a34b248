"""Parse Netspeak's query language into a syntax tree.

Whitespace is significant: `a ?` has a wildcard for a word, and `a?` one for a letter. The grammar therefore reads
adjacent segments, each an operator or a run of literal characters, as one token, which `_parse_token` splits.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain
from math import factorial, prod
from typing import TYPE_CHECKING, Any

from motjuste.errors import InputError
from motjuste.phrases.syntax import (
    MAX_OPTIONAL_LETTER_COUNT,
    MAX_ORDER_SET_SIZE,
    MAX_PATTERN_COUNT,
    MAX_QUERY_LENGTH,
    MAX_SYNONYM_OPERATOR_COUNT,
    MAX_WORD_PATTERN_COUNT,
    Literal,
    OptionSet,
    OrderSet,
    Query,
    QueryError,
    QueryNode,
    SetEntry,
    Spellings,
    Star,
    Synonyms,
    Wildcard,
)
from motjuste.phrases.word_patterns import (
    compile_word_pattern,
    count_alternatives,
    is_optional,
    parse_slots,
    unescape_text,
)
from motjuste.text.tokenization import ELISION, is_word, tokenize_cased

if TYPE_CHECKING:
    from lark import Lark, Token

_QUOTES = '"“”„'
_LITERAL_RUN = rf"(?:[^\s?+*#{{}}\[\]|\\.…{_QUOTES}]|\.(?!\.)|\\\S)+"
_SEGMENT_PATTERN = re.compile(rf"{_LITERAL_RUN}|[?+*…]|\.{{2,}}|\[{_LITERAL_RUN}\]|\{{{_LITERAL_RUN}\}}")
_OPERATOR_START_PATTERN = re.compile(r"[?+*…\[{]|\.\.")

_GRAMMAR = rf"""
    start: sequence ("|" sequence)*
    sequence: (SEGMENTS | SYNONYMS | set)*
    !set: "[" entry* "]" | "{{" entry* "}}"
    entry: SEGMENTS | _QUOTE SEGMENTS* _QUOTE
    SEGMENTS.2: /(?:{_SEGMENT_PATTERN.pattern})+/
    // Whitespace may follow the #, as in Netspeak, unless it ends a word: `C# code` lacks a backslash.
    SYNONYMS: (/(?<!\w)#\s+/ | "#") SEGMENTS?
    _QUOTE: /[{_QUOTES}]/
    %ignore /\s+/
"""

_SIMPLE_QUERY_PATTERN = re.compile(r"(?:(?:[\w'’,-]++|\?)(?: ++|\Z))++")
"""Only words and `?` wildcards, as in most queries. These bypass the parser, which is slow to build."""
_LEADING_PUNCTUATION_PATTERN = re.compile(rf"[(«‘'¿¡]*(?:{ELISION})?")
_TRAILING_PUNCTUATION_PATTERN = re.compile(r"(?:[.,;:!)»’']|\\\?)*\Z")
_FINAL_QUESTION_MARK_PATTERN = re.compile(r"(?:^|\s)((?:[^\W_]|['’-])+)(?<!['’])\?\s*\Z")
_INTERROGATIVE_PATTERN = re.compile(
    r"""\s*(?:how|what|when|where|which|who|whom|whose|why|am|is|are|was|were|do|does|did|have|has|can|could|shall
    |should|will|would|may|(?:is|are|was|were|do|does|did|have|has|ca|could|should|wo|would)n['’]t|comment|combien
    |pourquoi|quand|où|qui|que|quel(?:le)?s?|(?:qu['’])?est-ce|\w+-(?:tu|vous))(?:['’]\w+)?\s+\S""",
    re.VERBOSE | re.IGNORECASE,
)
_EMPTY_LITERAL = Literal(())
_LITERAL_CACHE_SIZE = 4096
_NESTED_SET_MESSAGE = "Sets cannot be nested. Close the first one, or separate whole phrases with |."


class _ParseError(Exception):
    """A `QueryError` without its query, which `parse_query` adds."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message, offset)
        self.message = message
        self.offset = offset


def parse_query(query: str) -> Query:
    """Parse `query`, or raise a `QueryError` with the offset of the problem."""
    if not isinstance(query, str):
        raise InputError(f"The query must be a string, not {type(query).__name__}.")
    if len(query) > MAX_QUERY_LENGTH:
        message = f"The query has {len(query):,} characters; the limit is {MAX_QUERY_LENGTH:,}. Shorten it."
        raise QueryError(message, query, MAX_QUERY_LENGTH)
    sequences: list[list[QueryNode]]
    try:
        if _SIMPLE_QUERY_PATTERN.fullmatch(query):
            sequences = [[Wildcard() if word == "?" else _parse_literal(word) for word in query.split()]]
        else:
            sequences = [list(_parse_sequence(sequence.children)) for sequence in _parse_tree(query).children]
            _validate_operator_counts(list(chain(*sequences)))
    except _ParseError as error:
        raise QueryError(error.message, query, error.offset) from None
    question_mark_error = _create_question_mark_error(query)
    if question_mark_error and _INTERROGATIVE_PATTERN.match(query):
        raise question_mark_error
    nonempty_nodes = tuple(tuple(node for node in nodes if node != _EMPTY_LITERAL) for nodes in sequences)
    return Query(query, nonempty_nodes, question_mark_error)


def _validate_operator_counts(nodes: list[QueryNode]) -> None:
    """Limit the operators whose cost does not show in the number of patterns."""
    synonym_operator_count = sum(isinstance(node, Synonyms) for node in nodes)
    if synonym_operator_count > MAX_SYNONYM_OPERATOR_COUNT:
        raise InputError(
            f"The query has {synonym_operator_count} # operators; the limit is {MAX_SYNONYM_OPERATOR_COUNT}. Use fewer."
        )
    set_entries = (entry for node in nodes if isinstance(node, OptionSet | OrderSet) for entry in node.entries)
    regexes = {node.regex for node in chain(nodes, *set_entries) if isinstance(node, Wildcard) and node.regex}
    word_pattern_count = sum(map(count_alternatives, regexes))
    if word_pattern_count > MAX_WORD_PATTERN_COUNT:
        raise InputError(
            f"The query has {word_pattern_count:,} word patterns, counting each combination of optional letters; the "
            f"limit is {MAX_WORD_PATTERN_COUNT}. Use fewer."
        )


@cache
def _get_parser() -> Lark:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _parse_tree(query: str) -> Any:
    from lark import UnexpectedCharacters, UnexpectedToken

    try:
        return _get_parser().parse(query)
    except UnexpectedCharacters as error:
        message = r"A backslash must be followed by a character. Write \\ for a literal backslash."
        raise _ParseError(message, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _create_unexpected_token_error(query, error.token) from None


def _create_unexpected_token_error(query: str, token: Token) -> _ParseError:
    """Explain why `token`, which may be the end of the query, is invalid where it is."""
    offset = len(query) if token.type == "$END" else token.start_pos or 0
    open_delimiters: list[Token] = []
    for previous_token in _get_parser().lex(query[:offset]):
        is_closing_quote = previous_token in _QUOTES and open_delimiters[-1] in _QUOTES
        if previous_token in ("]", "}") or is_closing_quote:
            open_delimiters.pop()
        elif previous_token in ("[", "{", *_QUOTES):
            open_delimiters.append(previous_token)
    if not open_delimiters:
        if token in _QUOTES:
            return _ParseError(r"Quotes group words only inside [ ] or { }. Remove them, or write \".", offset)
        return _ParseError(rf"This {token} closes nothing. Remove it, or write \{token} for the character.", offset)
    if token in ("[", "{"):
        return _ParseError(_NESTED_SET_MESSAGE, offset)
    if token.startswith(("#", "|")):
        return _create_operator_in_set_error(token[0], offset)
    opener = open_delimiters[-1]
    closer = {"[": "]", "{": "}"}.get(opener, '"')
    return _ParseError(f"This {opener} is never closed. Add the {closer}.", opener.start_pos or 0)


def _create_operator_in_set_error(operator: str, offset: int) -> _ParseError:
    return _ParseError(f"The operator {operator} is not allowed in a set. Move it out of the set.", offset)


def _parse_sequence(children: list[Any]) -> Iterator[QueryNode]:
    """Convert the children of a `sequence` in the parse tree, which are tokens and `set` subtrees."""
    for child in children:
        if isinstance(child, str):
            yield from _parse_synonyms(child) if child.startswith("#") else _parse_token(child)
        else:
            opener, *entry_trees, _ = child.children
            entries = [tuple(_parse_set_entry(entry_tree.children)) for entry_tree in entry_trees]
            yield _create_set(opener, entries, opener.start_pos)


def _parse_synonyms(token: Any) -> list[QueryNode]:
    segments, trailing_punctuation = _split_segments(token[1:])
    word = _parse_literal("".join(segments))
    if any(map(_OPERATOR_START_PATTERN.match, segments)) or not any(map(is_word, word.terms)):
        message = r"# must start a plain word, as in #big or # big. Write \# for a literal #."
        raise _ParseError(message, token.start_pos)
    return [Synonyms(word), _parse_literal(trailing_punctuation)]


def _create_set(opener: str, entries: list[SetEntry], offset: int) -> OptionSet | OrderSet:
    is_order_set = opener == "{"
    if is_order_set and len(entries) > MAX_ORDER_SET_SIZE:
        message = (
            f"This set has {len(entries)} entries to order; the limit is {MAX_ORDER_SET_SIZE}. "
            "Put quotes around words that stay together."
        )
        raise _ParseError(message, offset)
    variant_counts = [prod(len(node.variants) for node in entry if isinstance(node, Spellings)) for entry in entries]
    pattern_count = factorial(len(entries)) * prod(variant_counts) if is_order_set else sum(variant_counts)
    if pattern_count > MAX_PATTERN_COUNT:
        raise _ParseError(f"This set allows more than {MAX_PATTERN_COUNT:,} phrases. Make it smaller.", offset)
    if is_order_set:
        return OrderSet(tuple(entries))
    # `[ a ]` means that `a` is optional.
    return OptionSet((*entries, ()) if len(entries) < 2 else tuple(entries))


def _parse_set_entry(tokens: list[Any]) -> Iterator[Literal | Wildcard | Spellings]:
    for token in tokens:
        for node in _parse_token(token, in_set=True):
            assert isinstance(node, Literal | Wildcard | Spellings)
            if node != _EMPTY_LITERAL:
                yield node


def _parse_token(token: Any, *, in_set: bool = False) -> list[QueryNode]:
    """Parse adjacent segments. Punctuation around an operator, as in `?,`, becomes a separate literal."""
    if not any(map(_OPERATOR_START_PATTERN.match, _SEGMENT_PATTERN.findall(token))):
        return [_parse_literal(token)]
    start = _LEADING_PUNCTUATION_PATTERN.match(token).end()  # type: ignore[union-attr]
    segments, trailing_punctuation = _split_segments(token[start:])
    offset = token.start_pos + start
    node: QueryNode
    if len(segments) != 1:
        node = _parse_word_pattern(segments, offset)
    elif not in_set:
        node = _parse_operator(segments[0], offset)
    elif segments[0][0] in "[{":
        raise _ParseError(_NESTED_SET_MESSAGE, offset)
    else:
        raise _create_operator_in_set_error(segments[0], offset)
    return [_parse_literal(token[:start]), node, _parse_literal(trailing_punctuation)]


def _split_segments(text: str) -> tuple[list[str], str]:
    """Return the segments of `text` without its trailing punctuation, and that punctuation."""
    segments = _SEGMENT_PATTERN.findall(text)
    if not segments or _OPERATOR_START_PATTERN.match(segments[-1]):
        return segments, ""
    last_segment = segments.pop()
    punctuation_start = _TRAILING_PUNCTUATION_PATTERN.search(last_segment).start()  # type: ignore[union-attr]
    if punctuation_start > 0:
        segments.append(last_segment[:punctuation_start])
    return segments, last_segment[punctuation_start:]


@lru_cache(maxsize=_LITERAL_CACHE_SIZE)
def _parse_literal(text: str) -> Literal:
    return Literal(tuple(tokenize_cased(unescape_text(text))))


def _parse_operator(segment: str, offset: int) -> QueryNode:
    """Parse an operator that is not inside a word."""
    if segment[0] in "[{":
        return _create_set(segment[0], [(_parse_literal(segment[1:-1]),)], offset)
    if segment == "?":
        return Wildcard()
    return Star(min_length=1 if segment == "+" else 0)


def _parse_word_pattern(segments: list[str], offset: int) -> Wildcard | Spellings:
    slots = [slot for segment in segments for slot in parse_slots(segment)]
    if sum(map(is_optional, slots)) > MAX_OPTIONAL_LETTER_COUNT:
        message = f"A word may have at most {MAX_OPTIONAL_LETTER_COUNT} optional letters. Replace some with *."
        raise _ParseError(message, offset)
    return compile_word_pattern(slots)


def _create_question_mark_error(query: str) -> QueryError | None:
    """Return the error that explains a final `word?`, or None if the query does not end in one."""
    if not (match := _FINAL_QUESTION_MARK_PATTERN.search(query)):
        return None
    word = match[1]
    return QueryError(
        f"A ? that touches a word matches one more letter. Write `{word} ?` for a wildcard word, "
        f"`{word}\\?` for a question mark, or `{{ {word}? }}` if you do mean one more letter.",
        query,
        match.end(1),
    )
