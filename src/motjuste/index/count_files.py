"""Parse n-gram count files: those of Netspeak, Web 1T and Google Books, and tables with a header."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path

from motjuste.errors import InputError
from motjuste.text.tokenization import tokenize

MAX_COUNT = 2**63 - 1

_MAX_LINE_LENGTH = 1 << 20
_MAX_EXCERPT_LENGTH = 60
_SAMPLE_LINE_COUNT = 1000
_MAX_HEADER_LINE_NUMBER = 10
_FOUR_DIGIT_NUMBERS = range(1000, 10_000)
_MIN_MATCHING_FRACTION = 0.9
"""The fraction of the sampled rows that must have a property for the file to have it."""
_MAX_PHRASE_WORDS = 10
"""A longer first column is a sentence with a label, not an n-gram."""
_MIN_NUMERIC_ROW_COUNT = 3
_MAX_NUMERIC_ROW_LENGTH = 200

_GROUPED_DIGITS = r"[1-9][0-9]{0,2}(?:[,'’ \xa0\u202f][0-9]{3}){1,9}"
_INTEGER_PATTERN = re.compile(rf"([0-9]{{1,30}}|{_GROUPED_DIGITS})(?:\.00?)?")
_EXPONENT_PATTERN = re.compile(r"[0-9](?:\.[0-9]{1,20})?[eE]\+?[0-9]{1,2}")  # R writes 100000 as 1e+05.
_DIGIT_PATTERN = re.compile("[0-9]")
_NUMBER = r'"?(?P<number>[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?)"?'
_SHORT_PHRASE = r"\S+(?:\s+\S+){0,4}"
_NUMERIC_ROW_PATTERNS = (
    # In prose, a space follows a comma: `Paris, 1950`.
    re.compile(rf"{_SHORT_PHRASE}(?:(?<!,)\s+|(?<![0-9])[,;|]){_NUMBER}"),
    re.compile(rf"{_NUMBER}(?:\s+|[,;|](?![0-9])){_SHORT_PHRASE}"),
)
_PLAUSIBLE_YEAR_PATTERN = re.compile(r"(?:1[4-9]|20)[0-9]{2}")
_YEAR_FIELD_PATTERN = re.compile(r"[0-9]{4},([0-9]{1,30}),[0-9]+")  # year,count,volumes
# In Web 1T, a quotation mark is a token with a space beside it.
_QUOTED_CELL_PATTERN = re.compile(r'"(?! )((?:[^"]|"")*)(?<! )"')
_COUNT_COLUMN_PATTERN = re.compile(
    r"(?:(?:match|total|raw|absolute|word|phrase|n.?gram).?)?(?:counts?|freq|frequency)"
    r"|occurrences|hits|total|fr[ée]quence|nombre|effectif"
)
_PHRASE_COLUMN_PATTERN = re.compile(
    r"(?:phrase|word|term|token|text|expression|mot|(?:n|\d|uni|bi|tri).?gram(?:me)?)s?"
)
_OTHER_COLUMN_PATTERN = re.compile(r"|#|n|id|index|ran[kg]|year|ann[ée]e|(?:page|volume)(?:s|.?count)")
_TOTAL_LABELS = frozenset(["total", "total:", "totals", "grand total", "total général", "sum", "somme"])

# Google Books repeats every n-gram with part-of-speech tags. Both it and Web 1T have sentence boundary tokens.
_POS_TAG = r"(?:NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|X|\.)"
_ANNOTATION_PATTERN = re.compile(
    rf"(?:\S_{_POS_TAG}|_(?:{_POS_TAG}|START|END|ROOT)_|</?[Ss]>|<UNK>|<unk>)(?!\S)|_ROOT_=>|\w=>\w"
)
# Both patterns match the spaces that a tokenizer inserted, in terms that are joined with spaces.
_SPLIT_APOSTROPHE_PATTERN = re.compile(
    r"""(?<=\w)\ (?:n't|(?:n\ )?'\ t|'\ (?:[sdm]|re|ve|ll))(?!\S)(?!\ ')     # do n't, don ' t, owner 's
    | (?<!\S)(?:[cdjlmnst]|\w*qu|aujourd)\ '(?:\ (?=[aeiouyhà-öù-ÿœ])|$)     # d ' un, qu ' il
    | (?<!\S)o\ '\ (?=\w)                                                    # o ' clock""",
    re.VERBOSE,
)
_SPLIT_HYPHEN_PATTERN = re.compile(r"(?<=[^\W\d_]) - (?=[^\W\d_])")


@dataclass(frozen=True, slots=True)
class _Layout:
    """Where the phrase and the count are, in the rows of one count file."""

    separator: str
    header: Sequence[str] = ()
    header_line_number: int = 0
    """The lines up to this one are not rows."""
    phrase_index: int = 0
    count_index: int | None = None
    """None if the fields after the phrase are in a format that `_parse_fields` recognizes."""
    column_counts: range = range(2, sys.maxsize)
    """The valid numbers of cells. An unquoted comma in a phrase or a count would otherwise shift the columns."""

    def iter_rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each row, other than empty rows, titles and headers."""
        for line_number, line in islice(enumerate(lines, 1), self.header_line_number, None):
            if (cells := _split_line(line, self.separator)) and cells != self.header:
                yield line_number, cells

    def parse_row(self, cells: Sequence[str]) -> tuple[str, int] | None:
        """Return the phrase and the count in `cells`, or None if they are not a valid row."""
        if len(cells) not in self.column_counts:
            return None
        count = _parse_fields(cells[1:]) if self.count_index is None else _parse_integer(cells[self.count_index])
        phrase = cells[self.phrase_index].strip()
        return (phrase, count) if phrase and count is not None and count <= MAX_COUNT else None


def parse_count_file(path: Path, blocks: Iterable[str]) -> Iterator[tuple[list[str], int]]:
    """Yield the terms and the count of each n-gram in `blocks`, the text of `path`. An n-gram may be repeated."""
    for phrase, rows in groupby(_parse_rows(path, blocks), itemgetter(0)):
        total_count = sum(count for _, count in rows)
        if total_count > MAX_COUNT:
            raise InputError(f"{path}: the counts of {phrase!r} add up to more than {MAX_COUNT:,}. Check them.")
        if not total_count or _ANNOTATION_PATTERN.search(phrase):
            continue
        # `tokenize` drops symbols, so the count of `the ©` would be added to that of `the`.
        has_outer_symbol = not phrase.isascii() and not all(map(tokenize, itemgetter(0, -1)(phrase.split())))
        if not has_outer_symbol and (terms := tokenize(phrase)):
            yield terms, total_count


def is_count_file(first_block: str) -> bool:
    """Return whether a file that starts with `first_block` lists phrases and counts, and so is not running text.

    That includes formats that `parse_count_file` rejects.
    """
    sample = first_block.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT]
    lines = [line for line in sample if any(map(str.isalnum, line))]
    numeric_line_count = sum(1 for line in lines if _DIGIT_PATTERN.search(line))
    # This rules out most prose, without the slower tests.
    if numeric_line_count + _MAX_HEADER_LINE_NUMBER < _MIN_MATCHING_FRACTION * len(lines):
        return False
    return _has_valid_rows(sample) or _has_numeric_column(lines)


def _has_valid_rows(sample: Sequence[str]) -> bool:
    layout = _detect_layout(sample)
    rows = [cells for _, cells in layout.iter_rows(sample)]
    is_certainly_table = layout.separator == "\t" or bool(layout.header)
    valid_count = sum(
        # In prose, a space follows a comma: `Paris, 1950`.
        len(row[0].split()) <= _MAX_PHRASE_WORDS and (is_certainly_table or not cells[1].startswith(" "))
        for cells in rows
        if (row := layout.parse_row(cells))
    )
    if valid_count < 2:
        return is_certainly_table and valid_count == len(rows) == 1
    # One invalid row may be a header that names neither column as we expect.
    return valid_count >= min(len(rows) - 1, _MIN_MATCHING_FRACTION * len(rows))


def _has_numeric_column(lines: Sequence[str]) -> bool:
    """Return whether nearly all `lines` are a short phrase and a number, as in `dog 0.5` or the output of `uniq -c`."""
    min_row_count = max(_MIN_NUMERIC_ROW_COUNT, min(len(lines) - 1, _MIN_MATCHING_FRACTION * len(lines)))
    short_lines = [line for line in lines if len(line) <= _MAX_NUMERIC_ROW_LENGTH]
    for pattern in _NUMERIC_ROW_PATTERNS:
        numbers = [match["number"] for line in short_lines if (match := pattern.fullmatch(line.strip()))]
        # Line numbers, page numbers and dates ascend.
        is_ascending = numbers == sorted(set(numbers), key=lambda number: (len(number), number))
        if len(numbers) >= min_row_count and not is_ascending:
            return True
    return False


def list_typed_forms(terms: list[str]) -> list[list[str]]:
    """Undo a corpus's tokenization of `terms`, so that `do n't` and `d ' un` are found as `don't` and `d'un`.

    A split hyphen cannot be told from a dash, so `well - known` gives both itself and `well-known`.
    """
    if "'" in terms or "n't" in terms:
        terms = tokenize(_SPLIT_APOSTROPHE_PATTERN.sub(lambda match: match[0].replace(" ", ""), " ".join(terms)))
    if "-" in terms and _SPLIT_HYPHEN_PATTERN.search(phrase := " ".join(terms)):
        return [terms, tokenize(_SPLIT_HYPHEN_PATTERN.sub("-", phrase))]
    return [terms]


def _parse_rows(path: Path, blocks: Iterable[str]) -> Iterator[tuple[str, int]]:
    lines = _iter_lines(path, blocks)
    sample = list(islice(lines, _SAMPLE_LINE_COUNT))
    layout = _resolve_three_columns(path, _detect_layout(sample), sample)
    total_count = 0
    for row_index, (line_number, cells) in enumerate(layout.iter_rows(chain(sample, lines))):
        row = layout.parse_row(cells)
        if row is None:
            raise _create_row_error(path, line_number, cells, layout, _describe_invalid_row(cells, layout))
        phrase, count = row
        is_total_row = count == total_count and row_index > 1 and phrase.lower() in _TOTAL_LABELS
        if not is_total_row:
            total_count += count
            yield row


def _iter_lines(path: Path, blocks: Iterable[str]) -> Iterator[str]:
    partial_line = ""
    line_number = 1
    for block in blocks:
        *lines, partial_line = (partial_line + block).split("\n")
        yield from lines
        line_number += len(lines)
        if len(partial_line) > _MAX_LINE_LENGTH:
            raise InputError(f"{path}, line {line_number}: expected at most {_MAX_LINE_LENGTH:,} characters.")
    yield partial_line


def _detect_layout(sample: Sequence[str]) -> _Layout:
    """Return the layout for the separator that gives the most valid lines in `sample`, a file's first lines."""
    layouts = [_find_header(sample, separator) or _create_headerless_layout(sample, separator) for separator in "\t,;"]

    def count_valid_lines(layout: _Layout) -> int:
        row_count = sum(1 for _, cells in layout.iter_rows(sample) if layout.parse_row(cells))
        return row_count + 1 if layout.header else row_count

    return max(layouts, key=count_valid_lines)


def _create_headerless_layout(sample: Sequence[str], separator: str) -> _Layout:
    layout = _Layout(separator)
    first_row = next((cells for _, cells in layout.iter_rows(sample) if layout.parse_row(cells)), None)
    if separator == "\t" or first_row is None:
        return layout
    return replace(layout, column_counts=range(len(first_row), len(first_row) + 1))


def _find_header(sample: Sequence[str], separator: str) -> _Layout | None:
    """Return the layout that a header gives, if one precedes every row and identifies both columns."""
    headerless_layout = _Layout(separator)
    for line_number, cells in headerless_layout.iter_rows(sample[:_MAX_HEADER_LINE_NUMBER]):
        if headerless_layout.parse_row(cells):
            break
        names = dict(enumerate(cell.strip().lower() for cell in cells))
        count_indices = [index for index, name in names.items() if _COUNT_COLUMN_PATTERN.fullmatch(name)]
        # `n` is the count only if nothing else is. It may be the length of the n-gram.
        count_indices = count_indices or [index for index, name in names.items() if name == "n"]
        phrase_indices = [index for index, name in names.items() if _PHRASE_COLUMN_PATTERN.fullmatch(name)] or [
            index
            for index, name in names.items()
            if index not in count_indices and not _OTHER_COLUMN_PATTERN.fullmatch(name)
        ]
        if not count_indices and len(cells) == 2 and _PHRASE_COLUMN_PATTERN.fullmatch(names[0]):
            # The only other column is the count, unless its name says otherwise or it is a malformed number.
            is_other_column = _OTHER_COLUMN_PATTERN.fullmatch(names[1]) or _DIGIT_PATTERN.search(names[1])
            count_indices = [] if is_other_column else [1]
        if len(count_indices) == len(phrase_indices) == 1:
            column_counts = range(max(*count_indices, *phrase_indices) + 1, len(cells) + 1)
            return _Layout(separator, cells, line_number, phrase_indices[0], count_indices[0], column_counts)
    return None


def _resolve_three_columns(path: Path, layout: _Layout, sample: Sequence[str]) -> _Layout:
    """Without a header, tell `phrase, count, id` from `phrase, year, count` and `phrase,1,234`, or raise InputError."""
    rows = {line_number: cells for line_number, cells in layout.iter_rows(sample) if len(cells) == 3}
    if layout.header or 3 not in layout.column_counts or not rows:
        return layout
    first_row = next(iter(rows.items()))
    year_count = sum(bool(_PLAUSIBLE_YEAR_PATTERN.fullmatch(cells[1].strip())) for cells in rows.values())
    if year_count >= _MIN_MATCHING_FRACTION * len(rows):
        # Only a file with a row for each year repeats a phrase.
        if len({cells[0] for cells in rows.values()}) < len(rows):
            return replace(layout, count_index=2, column_counts=range(3, 4))
        problem = "the second column may be a year or a count. Add a header: phrase, year, count; or phrase, count, id"
        raise _create_row_error(path, *first_row, layout, problem)
    if layout.separator == "," and all(re.fullmatch(_GROUPED_DIGITS, ",".join(cells[1:])) for cells in rows.values()):
        problem = "the last comma may be inside the count. Quote each count, or add the header phrase,count,id"
        raise _create_row_error(path, *first_row, layout, problem)
    return layout


def _split_line(line: str, separator: str) -> list[str]:
    """Return the unquoted cells of `line`, without the empty ones at its end."""
    if '"' not in line:
        cells = line.split(separator)
    elif separator == "\t":
        cells = list(map(_unquote_cell, line.split(separator)))
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator, strict=True))
        except csv.Error:
            cells = [line]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _unquote_cell(cell: str) -> str:
    match = _QUOTED_CELL_PATTERN.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _parse_fields(fields: Sequence[str]) -> int | None:
    """Return the count in the fields after a phrase, or None if they are in no known format."""
    match list(map(_parse_integer, fields)):
        case [int(count)] | [int(count), int()]:  # count, id
            return count
        case [int(year), int(count), int()] | [int(year), int(count), int(), int()] if year in _FOUR_DIGIT_NUMBERS:
            return count  # year, count, pages, volumes
    year_matches = [_YEAR_FIELD_PATTERN.fullmatch(field.strip()) for field in fields]
    return sum(int(match[1]) for match in year_matches if match) if all(year_matches) else None


def _parse_integer(cell: str) -> int | None:
    cell = cell.strip()
    if match := _INTEGER_PATTERN.fullmatch(cell):
        return int(match[1] if match[1].isdecimal() else re.sub(r"\D", "", match[1]))
    if _EXPONENT_PATTERN.fullmatch(cell) and (number := Fraction(cell)).is_integer():
        return int(number)
    return None


def _describe_invalid_row(cells: Sequence[str], layout: _Layout) -> str:
    if len(cells) == 1:
        return (
            "expected a phrase, a tab or a comma, and a count "
            "(below a title, add the header phrase, count; for running text, omit `counts`)"
        )
    if len(cells) not in layout.column_counts:
        return f"expected {layout.column_counts[-1]} cells, not {len(cells)} (quote a cell that has the separator)"
    if not cells[layout.phrase_index].strip():
        return "expected a phrase beside the count"
    return "expected a whole number under 2^63 as the count (a header must come first, and name phrase and count)"


def _create_row_error(path: Path, line_number: int, cells: Sequence[str], layout: _Layout, problem: str) -> InputError:
    excerpt = layout.separator.join(cells)[:_MAX_EXCERPT_LENGTH]
    return InputError(f"{path}, line {line_number}: {problem}. The line is {excerpt!r}.")
