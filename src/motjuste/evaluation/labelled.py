"""A user's own labelled targets, in JSON Lines or a JSON array. Training reads the same records."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from motjuste.errors import InputError
from motjuste.evaluation.items import Item, Predictions, Rankings, merge_votes
from motjuste.evaluation.metrics import count_best_and_oot_votes, score_gap, score_normalized_votes
from motjuste.evaluation.statistics import ItemScore
from motjuste.evaluation.substitution import SubstitutionDataset
from motjuste.text.normalization import NormalizedSentence, normalize_word
from motjuste.text.sentences import find_sentence_span
from motjuste.text.targets import locate_target
from motjuste.text.tokenization import find_word_spans
from motjuste.types import PARTS_OF_SPEECH, Span
from motjuste.utils.text_io import read_text

_MAX_VOTE_COUNT = 1e12
# A list of substitutes gets votes that decay with rank, like those of a few annotators.
_FIRST_RANK_VOTES = 3
_RANK_DECAY_EXPONENT = 0.7


def read_records(path: Path) -> list[Item]:
    """Return the records, with words as the file spells them.

    An item's id is its index among the records, from 1. Its lemma defaults to the target as written.
    """
    items: list[Item] = []
    for location, record in _iter_records(path):
        try:
            items.append(_parse_record(str(len(items) + 1), record))
        except InputError as error:
            raise InputError(f"{path}, {location}: {error}") from None
    if not items:
        raise InputError(f"{path} contains no examples; expected one JSON object per line.")
    return items


def read(path: Path, _split: str) -> list[Item]:
    """Return the records, with their votes keyed as `normalize_predictions` spells guesses."""
    return [replace(item, votes=merge_votes(item.votes, _normalize_spelling)) for item in read_records(path)]


def read_candidates(path: Path, _split: str) -> Rankings:
    """Return each item's opposites and rejected words, and the substitutes of all items with its lemma and pos."""
    items = read_records(path)
    pools: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
    for item in items:
        pools[item.lemma, item.pos].update(item.votes)
    candidates = {}
    for item in items:
        # A word that some annotators accepted is not a negative example, even if it is not among the substitutes.
        accepted_keys = {_normalize_spelling(word) for word, fraction in item.judged.items() if fraction}
        ambiguous_keys = accepted_keys - set(map(_normalize_spelling, item.votes))
        words = sorted({*pools[item.lemma, item.pos], *item.opposites, *item.judged})
        words_by_key = {_normalize_spelling(word): word for word in words}
        candidates[item.id] = [word for key, word in words_by_key.items() if key not in ambiguous_keys]
    return candidates


def normalize_predictions(_items: Sequence[Item], predictions: Predictions) -> Predictions:
    """Spell guesses as the votes are keyed, and drop duplicates."""

    def normalize_rankings(rankings: Rankings) -> Rankings:
        return {item_id: list(dict.fromkeys(map(_normalize_spelling, words))) for item_id, words in rankings.items()}

    return Predictions(*map(normalize_rankings, (predictions.ranked, predictions.best, predictions.candidates)))


def score_item(item: Item, predictions: Predictions) -> dict[str, ItemScore]:
    best_votes, oot_votes = count_best_and_oot_votes(item, predictions)
    scores = score_normalized_votes(item, best_votes, oot_votes)
    scores["P@1"] = 1 if best_votes > 0 else 0, 1
    if predictions.candidates:
        scores["GAP"] = score_gap(item.votes, predictions.candidates.get(item.id, ()))
    return scores


def _normalize_spelling(word: str) -> str:
    return normalize_word(word).replace("œ", "oe")


def _iter_records(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the location of each record, for an error message, and its parsed JSON."""
    text = read_text(path, newline=None)
    if text.lstrip().startswith("["):
        for record_number, record in enumerate(_parse_json(path, text, 1), 1):
            yield f"record {record_number}", record
        return
    for line_number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"line {line_number}", _parse_json(path, line, line_number)


def _parse_json(path: Path, text: str, first_line_number: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line_number = first_line_number + getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{path}, line {line_number}: This is not JSON. Write one object per line, or one array of objects."
        ) from None


def _parse_record(item_id: str, record: Any) -> Item:
    match record:
        case {"text": str(text), "substitutes": list() | dict() as substitutes} if substitutes:
            votes = _parse_votes(substitutes)
        case _:
            raise InputError("A record needs `text`, `target` or `span`, and a list of `substitutes`.")
    span = _locate_record_target(text, record)
    pos = record.get("pos") or None
    if pos and (not isinstance(pos, str) or pos.upper() not in PARTS_OF_SPEECH):
        raise InputError(f"`pos` must be one of {', '.join(PARTS_OF_SPEECH)}, not {pos!r:.40}.")
    lemma = record.get("lemma") or ""
    if not isinstance(lemma, str):
        raise InputError(f"`lemma` must be a string, not {lemma!r:.40}.")
    return Item(
        item_id,
        text,
        span,
        lemma=normalize_word(lemma) or normalize_word(text[slice(*span)]),
        pos=pos.upper() if pos else None,
        votes=votes,
        judged=_parse_judged(record.get("judged") or {}),
        opposites=tuple(_parse_words("opposites", record.get("opposites") or [])),
        group=normalize_word(lemma) or None,
    )


def _locate_record_target(text: str, record: dict[str, Any]) -> Span:
    occurrence = 1 if record.get("occurrence") is None else record["occurrence"]
    # JSON writers may give an integer as 2.0.
    if not _is_number(occurrence) or occurrence < 1 or not occurrence.is_integer():
        raise InputError(f"`occurrence` must be a whole number from 1 up, not {occurrence!r:.40}.")
    span = locate_target(text, record.get("span") or record.get("target"), occurrence)
    sentence = NormalizedSentence(text, find_sentence_span(text, span))
    if not find_word_spans(sentence.text, sentence.to_normalized_span(span)) or not sentence.source.trim_to_prose(span):
        raise InputError(f"The target {text[slice(*span)]!r:.40} contains no word.")
    return span


def _parse_votes(substitutes: list[Any] | dict[str, Any]) -> dict[str, float]:
    """Accept words with their votes, or a list of words, best first."""
    words = _parse_words("substitutes", list(substitutes))
    if isinstance(substitutes, list):
        ranked_words = enumerate(dict.fromkeys(words), 1)
        return {word: _FIRST_RANK_VOTES / rank**_RANK_DECAY_EXPONENT for rank, word in ranked_words}
    if not all(_is_number(count) and 0 < count < _MAX_VOTE_COUNT for count in substitutes.values()):
        raise InputError("Each vote count in `substitutes` must be a number above zero.")
    return dict(zip(words, substitutes.values(), strict=True))


def _parse_judged(judged: object) -> dict[str, float]:
    if not isinstance(judged, dict) or not all(_is_number(value) and 0 <= value <= 1 for value in judged.values()):
        raise InputError('`judged` must map each word to an acceptance rate from 0 to 1, as in {"huge": 0.8}.')
    return dict(zip(_parse_words("judged", list(judged)), judged.values(), strict=True))


def _parse_words(field_name: str, words: object) -> list[str]:
    if not isinstance(words, list) or not all(isinstance(word, str) and normalize_word(word) for word in words):
        raise InputError(f"`{field_name}` must list words, not {words!r:.40}.")
    return [word.strip() for word in words]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


DATASET = SubstitutionDataset(
    read, score_item, read_candidates, normalize_predictions=normalize_predictions, uses_fractions=True
)
