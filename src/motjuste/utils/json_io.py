"""Parse JSON with a limit on nesting, and serialize it as valid JSON."""

import json
import re
from collections import Counter
from typing import Any, override

import simplejson

from motjuste.errors import InputError
from motjuste.types import Record, Span

MAX_NESTING_DEPTH = 100

_ARRAY_START_PATTERN = re.compile(r"\s*\[\s*")
_ARRAY_END_PATTERN = re.compile(r"\s*\]\s*")
_COMMA_PATTERN = re.compile(r"\s*,\s*")
_ENCODER = simplejson.JSONEncoder(ensure_ascii=False, ignore_nan=True, namedtuple_as_object=False)
_NAN_ENCODER = simplejson.JSONEncoder(ensure_ascii=False, allow_nan=True, namedtuple_as_object=False)


class NumberLiteral(simplejson.RawJSON):
    """A JSON number that a float would change, such as `19.90` or `1e400`. It is serialized as it was written."""

    def __float__(self) -> float:
        return float(self.encoded_json)

    @override
    def __repr__(self) -> str:
        # The checksum in a bulk run's resume state covers this.
        return repr(float(self))


def parse_number(literal: str) -> float | NumberLiteral:
    """Parse a JSON number that has a fraction or an exponent, so that serializing it gives `literal` again."""
    value = float(literal)
    return value if repr(value) == literal else NumberLiteral(literal)


def _build_object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"has two fields named {name!r:.40}. Rename one of them.")
    return record


_LOSSLESS_DECODER = json.JSONDecoder(parse_float=parse_number, object_pairs_hook=_build_object)


def parse_json_object(source: str | bytes, remedy: str, *, is_lossless: bool = False) -> Record:
    """Parse `source`, or raise InputError with a message that ends in `remedy`.

    The message has no subject. The caller prepends one, such as "Line 3". With `is_lossless`, `source` is a string, a
    number may be parsed as a NumberLiteral, and a repeated field name is an error.
    """
    try:
        record = _LOSSLESS_DECODER.decode(str(source)) if is_lossless else json.loads(source)
        _validate_nesting_depth(record)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"nests more than {MAX_NESTING_DEPTH} levels deep. Flatten the record.") from None
    except UnicodeError:
        raise InputError(f"is not UTF-8. {remedy}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON ({error.msg}). {remedy}") from None
    except ValueError:
        # An integer exceeds the interpreter's limit on digits.
        raise InputError(f"is not JSON (a number is too long). {remedy}") from None
    if not isinstance(record, dict):
        raise InputError(f"is not a JSON object. {remedy}")
    return record


def _validate_nesting_depth(value: object, depth: int = 1) -> None:
    """Raise RecursionError, as `json.loads` does at its own limit, if `value` nests beyond MAX_NESTING_DEPTH."""
    if isinstance(value, dict | list):
        if depth > MAX_NESTING_DEPTH:
            raise RecursionError
        for child in value.values() if isinstance(value, dict) else value:
            _validate_nesting_depth(child, depth + 1)


def find_array_items(source: str) -> list[Span]:
    """Return the span of each item of the JSON array `source`, or raise JSONDecodeError.

    Only one item is in memory at a time. A whole parsed array would be several times the size of `source`.
    """
    decoder = json.JSONDecoder(parse_int=str)
    spans: list[Span] = []
    offset = 0
    delimiter = _ARRAY_START_PATTERN.match(source)
    while delimiter:
        offset = delimiter.end()
        if not spans and source.startswith("]", offset):
            break
        try:
            _, end = decoder.raw_decode(source, offset)
        except RecursionError:
            raise json.JSONDecodeError("Nesting is too deep", source, offset) from None
        spans.append((offset, end))
        offset = end
        delimiter = _COMMA_PATTERN.match(source, offset)
    array_end = _ARRAY_END_PATTERN.match(source, offset)
    if array_end is None:
        raise json.JSONDecodeError("Expecting ',' or ']'" if spans else "Expecting '['", source, offset)
    if array_end.end() < len(source):
        raise json.JSONDecodeError("Extra data", source, array_end.end())
    return spans


def format_json(value: object, *, allow_nan: bool = False) -> str:
    """Serialize `value` on one line. JSON has no NaN or infinity, so each becomes null unless `allow_nan` is set."""
    return (_NAN_ENCODER if allow_nan else _ENCODER).encode(value)


def encode_json_line(value: object, *, allow_nan: bool = False) -> bytes:
    """Serialize `value` as one line of UTF-8 JSON Lines."""
    # A lone surrogate has no UTF-8 encoding, and its backslash escape is also its JSON escape.
    return format_json(value, allow_nan=allow_nan).encode(errors="backslashreplace") + b"\n"
