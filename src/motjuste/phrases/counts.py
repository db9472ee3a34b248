"""The `counts` method, and the index lookups that it shares with the other methods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from motjuste.index import Index
from motjuste.phrases.patterns import (
    Pattern,
    PatternMatch,
    SynonymFinder,
    Terms,
    create_query_too_long_error,
    expand_query,
    strip_final_punctuation,
)
from motjuste.phrases.syntax import Query, Wildcard
from motjuste.utils.cancellation import iter_cancelable


class IndexMatch(NamedTuple):
    pattern: Pattern
    terms: Terms
    """A term for each unit of the pattern, including the final punctuation, which is not looked up."""
    frequency: int


@dataclass(frozen=True)
class CountsMethod:
    """Returns only phrases that occur in the index, ranked by their counts."""

    index: Index
    signature = "counts"

    def search(self, queries: Sequence[Query], find_synonyms: SynonymFinder, top: int) -> Iterator[list[PatternMatch]]:
        max_words = self.index.max_words
        for query in queries:
            patterns = expand_query(query, max_star_length=max_words, max_words=max_words, find_synonyms=find_synonyms)
            yield [
                PatternMatch(pattern, terms, weight=count, count=count, estimate=None)
                for pattern, terms, count in find_index_matches(self.index, patterns, top)
            ]


def is_within_max_words(index: Index, pattern: Pattern) -> bool:
    """Return whether `pattern` is short enough to look up in `index`."""
    return len(strip_final_punctuation(pattern.units)) <= index.max_words


def get_index_count(index: Index | None, pattern: Pattern, terms: Sequence[str]) -> int | None:
    """Return the count of `terms`, which match `pattern`, or None if there is no index or they are too long for it."""
    if index is None or not is_within_max_words(index, pattern):
        return None
    return index.count_phrase(terms[: len(strip_final_punctuation(terms))])


def find_index_matches(index: Index, patterns: Sequence[Pattern], top: int) -> list[IndexMatch]:
    """Return the `top` most frequent distinct phrases that match any of `patterns`, each with the first it matches."""
    if patterns and not any(is_within_max_words(index, pattern) for pattern in patterns):
        raise create_query_too_long_error(index.max_words)
    matches_by_terms: dict[Terms, IndexMatch] = {}
    for pattern in iter_cancelable(patterns):
        units = strip_final_punctuation(pattern.units)
        final_punctuation = cast("Terms", pattern.units[len(units) :])
        query_units = [unit.regex if isinstance(unit, Wildcard) else unit for unit in units]
        for terms, count in index.find_matches(query_units, top):
            matches_by_terms.setdefault(terms, IndexMatch(pattern, terms + final_punctuation, count))
    return sorted(matches_by_terms.values(), key=lambda match: -match.frequency)[:top]
