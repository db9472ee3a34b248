"""Read and write stored answers: SemEval lines or Swords JSON for substitutes, and JSON Lines for phrases."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from motjuste.errors import InputError
from motjuste.evaluation.files import translate_write_errors
from motjuste.evaluation.items import POS_BY_SEMEVAL_TAG, Item, Predictions, Rankings
from motjuste.evaluation.queries import SearchResults
from motjuste.types import Phrase, serialize_results
from motjuste.utils.text_io import read_text

_BEST_SEPARATOR = "::"
_OOT_SEPARATOR = ":::"
_ANSWER_LINE = re.compile(r"\S.*?\s(\S+)\s+(:::?)(?!:)\s*(.*)")
_SEMEVAL_TAG_BY_POS = {pos: tag for tag, pos in POS_BY_SEMEVAL_TAG.items()}
_SUBSTITUTES_EXAMPLE = '{"substitutes": {"ID": [["word", score], ...]}}'
_PHRASES_EXAMPLE = '{"query": "the ? dog", "phrases": [{"text": "the old dog", "fillers": ["old"]}]}'


@dataclass(frozen=True, slots=True)
class LineFormat:
    """The layout of a line such as `calm.a 301 ::: still;flat`."""

    id_separator: str
    guess_separator: str
    max_guess_count: int


SEMEVAL_LINE_FORMATS = {".best": LineFormat(_BEST_SEPARATOR, ";", 1), ".oot": LineFormat(_OOT_SEPARATOR, ";", 10)}


def read_substitutes(path: Path) -> Predictions:
    """Read SemEval lines or Swords JSON. The content decides the format, not the file name."""
    text = read_text(path)
    is_json = text.lstrip().startswith(("{", "["))
    return _parse_swords_json(path, text) if is_json else _parse_semeval_lines(path, text)


def write_substitutes(
    path: Path, items: Sequence[Item], predictions: Predictions, line_formats: Mapping[str, LineFormat]
) -> None:
    """Write lines if the suffix of `path` is in `line_formats`, and otherwise Swords JSON."""
    if path.suffix in line_formats:
        # Unanswered items get no line: the official scorer would give an empty line the previous line's guesses.
        lines = [
            _format_semeval_line(item, guesses, line_formats[path.suffix])
            for item in items
            if (guesses := predictions.ranked.get(item.id))
        ]
    else:
        record = {
            "substitutes_lemmatized": True,
            "substitutes": _add_rank_scores(predictions.ranked),
            "candidates": _add_rank_scores(predictions.candidates),
        }
        lines = [json.dumps(record)]
    _write_lines(path, lines)


def read_phrases(path: Path, queries: Sequence[str]) -> SearchResults:
    """Read the JSON Lines that `motjuste batch` writes for `queries`. A record with an `error` is skipped."""
    results: dict[str, list[Phrase]] = {}
    queries_by_nfc = {unicodedata.normalize("NFC", query): query for query in queries}
    for line_number, line in enumerate(unicodedata.normalize("NFC", read_text(path, newline=None)).split("\n"), 1):
        if not line.strip():
            continue
        try:
            match json.loads(line):
                case {"query": str(query), "phrases": list(records)}:
                    phrases = [_parse_phrase(query, record) for record in records]
                    results.setdefault(queries_by_nfc.get(query, query), phrases)
                case {"error": _}:
                    pass
                case _:
                    raise ValueError
        except ValueError, RecursionError:
            raise InputError(
                f"{path}, line {line_number}: expected one object per line, like {_PHRASES_EXAMPLE}."
            ) from None
    if not any(query in results for query in queries):
        raise InputError(
            f"{path} answers none of the queries, which are like {queries[0]!r}. "
            "Check the benchmark, `split` and `lengths`."
        )
    return results


def write_phrases(path: Path, results: SearchResults) -> None:
    records = ({"query": query, "phrases": serialize_results(phrases)} for query, phrases in results.items())
    _write_lines(path, [json.dumps(record, ensure_ascii=False) for record in records])


def _write_lines(path: Path, lines: Sequence[str]) -> None:
    with translate_write_errors("save_answers", path):
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


def _parse_semeval_lines(path: Path, text: str) -> Predictions:
    rankings: dict[str, dict[str, list[str]]] = {_BEST_SEPARATOR: {}, _OOT_SEPARATOR: {}}
    for line_number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        match = _ANSWER_LINE.fullmatch(line.strip())
        if match is None:
            raise InputError(
                f"{path}, line {line_number}: expected 'lemma.pos id :: guess' (best), "
                "'lemma.pos id ::: guess;guess' (oot), or a file of JSON alone."
            )
        item_id, separator, guesses = match.groups()
        if "\t" in guesses and ";" not in guesses:
            raise InputError(f"{path}, line {line_number}: the guesses are separated by tabs. Use semicolons.")
        # As in the official scorer, only the first line for an id counts, and guesses are not stripped.
        rankings[separator].setdefault(item_id, [guess for guess in guesses.split(";") if guess.strip()])
    return Predictions(ranked=rankings[_OOT_SEPARATOR], best=rankings[_BEST_SEPARATOR])


def _format_semeval_line(item: Item, guesses: Sequence[str], line_format: LineFormat) -> str:
    tag = _SEMEVAL_TAG_BY_POS[item.pos or "NOUN"]
    joined_guesses = line_format.guess_separator.join(guesses[: line_format.max_guess_count])
    return f"{item.lemma}.{tag} {item.id} {line_format.id_separator} {joined_guesses}"


def _parse_swords_json(path: Path, text: str) -> Predictions:
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Expected {_SUBSTITUTES_EXAMPLE}.") from error
    if not isinstance(record, dict) or "substitutes" not in record:
        raise InputError(f'{path} has no "substitutes". Expected {_SUBSTITUTES_EXAMPLE}.')
    return Predictions(
        ranked=_rank_by_score(path, record["substitutes"]),
        candidates=_rank_by_score(path, record.get("candidates", {})),
    )


def _rank_by_score(path: Path, pairs_by_id: Any) -> Rankings:
    """Validate each item's (word, score) pairs, and return its words by descending score."""
    if not isinstance(pairs_by_id, dict):
        raise InputError(f"{path} does not list its answers by id. Expected {_SUBSTITUTES_EXAMPLE}.")
    rankings = {}
    for item_id, pairs in pairs_by_id.items():
        if not isinstance(pairs, list) or not all(map(_is_scored_word, pairs)):
            raise InputError(f"{path}: the answer for {item_id!r} is malformed. Expected {_SUBSTITUTES_EXAMPLE}.")
        rankings[item_id] = [word for word, _ in sorted(pairs, key=lambda pair: -pair[1])]
    return rankings


def _is_scored_word(pair: object) -> bool:
    match pair:
        case [str(), int()]:
            return True
        case [str(), float(score)]:
            return not math.isnan(score)
    return False


def _add_rank_scores(rankings: Rankings) -> dict[str, list[tuple[str, int]]]:
    """Pair the words with strictly decreasing scores. Scorers sort by score, so ties could lose the order."""
    return {
        item_id: [(word, len(words) - index) for index, word in enumerate(words)] for item_id, words in rankings.items()
    }


def _parse_phrase(query: str, record: object) -> Phrase:
    """Return the phrase in `record`, or raise ValueError."""
    match record:
        case {"text": str(text), "fillers": list(fillers), **other_fields}:
            has_valid_fillers = all(isinstance(filler, str) for filler in fillers) and (fillers or "?" not in query)
            estimate = other_fields.get("estimate") or 0
            if has_valid_fillers and isinstance(estimate, int | float) and 0 <= estimate < math.inf:
                return Phrase(text, fillers, share=0, count=None, estimate=estimate or None)
    raise ValueError
