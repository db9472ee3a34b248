"""Request and result types. Offsets count code points in the caller's source string."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from motjuste.errors import InputError

Span = tuple[int, int]
"""Start and end offsets. The end is exclusive."""
Record = dict[str, Any]
"""A JSON object, or a row of a table."""

PARTS_OF_SPEECH = ("NOUN", "VERB", "ADJ", "ADV")

# Leading apostrophes are skipped, so that a text that looks escaped is escaped too, and can be restored.
_FORMULA_PATTERN = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")
_SIGNED_NUMBER_PATTERN = re.compile(r"[+-](?:[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?%?)?")


@dataclass(frozen=True, slots=True)
class Edit:
    """A replacement of `[start:end]` by `text`. The span includes the neighboring words that must change."""

    start: int
    end: int
    text: str

    def apply(self, text: str) -> str:
        """Return `text` with this edit applied."""
        return text[: self.start] + self.text + text[self.end :]


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A substitute, inflected and cased for its sentence. `score` estimates how likely a reader is to accept it."""

    word: str
    lemma: str
    score: float
    edit: Edit
    caution: str | None = None
    """A message about words outside the edit that may also have to change."""

    def to_json(self) -> Record:
        edit = {"start": self.edit.start, "end": self.edit.end, "text": self.edit.text}
        return {"word": self.word, "lemma": self.lemma, "score": self.score, "edit": edit, "caution": self.caution}


@dataclass(frozen=True, slots=True)
class Target:
    """A content word of a text, with its suggestions."""

    word: str
    span: Span
    suggestions: list[Suggestion]

    def to_json(self) -> Record:
        return {"word": self.word, "span": list(self.span), "suggestions": serialize_results(self.suggestions)}


@dataclass(frozen=True, slots=True)
class Phrase:
    """A search result."""

    text: str
    fillers: list[str]
    """The text that each operator of the query matched, in order."""
    share: float
    """The phrase's fraction of the total weight of the returned results."""
    count: int | None
    """The phrase's count in the index. None without an index, or if the phrase exceeds the index's `max_words`."""
    estimate: float | None
    """The model's estimate of occurrences per billion words. None unless the method is `hybrid`."""
    spans: list[Span] = field(default_factory=list)
    """The span of each filler in `text`."""

    def to_json(self) -> Record:
        return {
            "text": self.text,
            "fillers": self.fillers,
            "share": self.share,
            "count": self.count,
            "estimate": self.estimate,
            "spans": [list(span) for span in self.spans],
        }


def serialize_results(results: Sequence[Suggestion] | Sequence[Target] | Sequence[Phrase]) -> list[Record]:
    return [result.to_json() for result in results]


@dataclass(frozen=True, slots=True)
class Request:
    """One item of a `Suggester.suggest_many` batch. The fields are the arguments of `Suggester.suggest`."""

    text: str
    target: str | Span
    occurrence: int = 1
    among: Sequence[str] | None = None
    top: int | None = None
    pos: str | None = None
    lang: str | None = None
    prefer: str | None = None


@dataclass(frozen=True, slots=True)
class ValidatedRequest:
    """A Request after validation. `span` is in source offsets."""

    span: Span
    top: int
    pos: str | None = None
    among: Sequence[str] | None = None
    prefer_simpler: bool = False


@dataclass(frozen=True, slots=True)
class Change:
    """One edit of an augmented text: `text` replaced `original`, which is `[start:end]` of the input."""

    start: int
    end: int
    text: str
    original: str
    score: float | None = None
    """The substitute's score. None for a neighboring word that had to change with it, such as `a` to `an`."""


@dataclass(frozen=True, slots=True)
class Augmented:
    """An augmented text, with the edits that produced it from the input."""

    text: str
    edits: list[Change]
    """Sorted by offset, and never overlapping."""
    error: str | None = None
    """Why the text could not be augmented, in which case `text` is the input and `edits` is empty."""

    @classmethod
    def from_edits(cls, source: str, edits: Sequence[Change]) -> Self:
        return cls(replace_spans(source, ((edit.start, edit.end, edit.text) for edit in edits)), list(edits))

    @classmethod
    def from_json(cls, record: Mapping[str, Any], column: str = "text") -> Self:
        """Parse a record that `motjuste augment` wrote, or raise InputError if its `edits` do not match its text.

        In a table, `edits` is a JSON string, and the text may have been escaped with `escape_formula`.
        """
        try:
            text = record[column]
            edits = record["edits"]
            candidate_texts = [unescape_formula(text), text] if isinstance(edits, str) else [text]
            changes = [Change(**edit) for edit in (json.loads(edits) if isinstance(edits, str) else edits)]
            # pandas reads an empty cell as NaN.
            message = record.get("error") if isinstance(record.get("error"), str) else None
            for candidate_text in candidate_texts:
                copy = cls(candidate_text, changes, message or None)
                if all(copy.text[start:end] == edit.text for edit, start, end in copy._iter_output_spans()):
                    return copy
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The record needs a text in {column!r} and a list in `edits`. One that failed may have no `edits`."
            ) from error
        raise InputError(f"The record's `edits` do not match its {column!r}, which has changed since it was written.")

    def to_json(self) -> Record:
        edits = [{name: getattr(edit, name) for name in edit.__match_args__} for edit in self.edits]
        record: Record = {"text": self.text, "edits": edits}
        if self.error:
            record["error"] = self.error
        return record

    def undo(self) -> str:
        """Return the exact input text."""
        return replace_spans(self.text, ((start, end, edit.original) for edit, start, end in self._iter_output_spans()))

    def map_span(self, span: Span) -> Span:
        """Map a span of the input to a span of `text`. A partly covered word maps to its whole substitute."""
        start, end = span
        input_length = len(self.text) - sum(len(edit.text) - len(edit.original) for edit in self.edits)
        if not 0 <= start <= end <= input_length:
            raise InputError(
                f"The span [{start}, {end}] is out of range: expected 0 <= start <= end <= {input_length}."
            )
        mapped_start, mapped_end = span
        for edit, output_start, output_end in self._iter_output_spans():
            if start >= edit.start:
                mapped_start = output_start if start < edit.end else output_end + start - edit.end
            if end > edit.start:
                mapped_end = output_end + max(0, end - edit.end)
        return mapped_start, max(mapped_start, mapped_end)

    def _iter_output_spans(self) -> Iterator[tuple[Change, int, int]]:
        """Yield each edit, with its start and end offsets in `text`."""
        shift = 0
        for edit in self.edits:
            yield edit, edit.start + shift, edit.start + shift + len(edit.text)
            shift += len(edit.text) - len(edit.original)


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate the CSV cell as a formula (CSV injection)."""
    is_formula = _FORMULA_PATTERN.match(cell) and not _SIGNED_NUMBER_PATTERN.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def unescape_formula(cell: str) -> str:
    """Return the string that `escape_formula` turns into `cell`, or `cell` if there is none."""
    return cell[1:] if cell.startswith("'") and escape_formula(cell[1:]) == cell else cell


def replace_spans(
    text: str, replacements: Iterable[tuple[int, int, str]], start: int = 0, end: int | None = None
) -> str:
    """Return `text[start:end]` with sorted, disjoint `(start, end, replacement)` triples applied."""
    pieces: list[str] = []
    offset = start
    for span_start, span_end, replacement in replacements:
        pieces += text[offset:span_start], replacement
        offset = span_end
    return "".join(pieces) + text[offset:end]
