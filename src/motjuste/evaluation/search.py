"""The phrase search task: recover a masked word, and estimate how frequent a phrase is."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Protocol

from motjuste import api, languages
from motjuste.api import validation
from motjuste.api.registry import MethodSpec
from motjuste.errors import InputError
from motjuste.evaluation.answer_files import read_phrases, write_phrases
from motjuste.evaluation.benchmarks import BenchmarkSpec
from motjuste.evaluation.breakdowns import (
    FrequencyPairs,
    SearchScores,
    compute_breakdowns,
    fits_index,
    pair_frequencies,
)
from motjuste.evaluation.queries import SENTENCE, ClozeItem, QueryLength, QuerySample, SearchResults
from motjuste.evaluation.statistics import ItemScore, aggregate_item_scores
from motjuste.index import Index
from motjuste.types import Phrase
from motjuste.utils.progress import track_progress

_MRR_CUTOFF = 30
_NDCG_CUTOFF = 10
_QUERY_BATCH_SIZE = 128


class SearchSystem(Protocol):
    """The part of `Searcher` that produces predictions."""

    def search_many(self, queries: list[str], /, *, top: int) -> list[list[Phrase]]: ...


@dataclass(frozen=True, slots=True)
class SearchDataset:
    """How a search benchmark's items are sampled."""

    sample: Callable[[Path, str, Sequence[QueryLength], int], QuerySample]
    """Takes the data's path, the split, the query lengths and the number of items of each length."""
    lengths: Sequence[QueryLength] = (*range(3, 10), SENTENCE)
    """The valid query lengths, in the order in which they are reported."""


class SearchTask:
    """A seeded sample of a search benchmark's queries. It implements `runner.Task`."""

    def __init__(
        self,
        spec: BenchmarkSpec,
        data: Path,
        *,
        split: str,
        lang: str,
        index: str | os.PathLike[str] | None,
        lengths: str | Sequence[int | str],
        queries: int,
        words: int | None = None,
    ) -> None:
        dataset: SearchDataset = spec.load_dataset()
        query_count = validation.validate_positive_int("queries", queries)
        if words is not None:
            validation.validate_positive_int("words", words)
        self.split = split
        self._spec = spec
        self._lang = lang
        self._corpus_word_count = words
        self._index_path = index
        self._index = None if index is None else Index(index)
        self._sample = dataset.sample(data, split, _parse_lengths(lengths, dataset.lengths), query_count)

        items_by_length = {str(length): items for length, items in self._sample.items_by_length.items()}
        self._empty_lengths = ", ".join(length for length, items in items_by_length.items() if not items)
        self._items = {length: items for length, items in items_by_length.items() if items}
        if not self._items:
            raise InputError(
                f"{data} gives no query of length {self._empty_lengths}. Provide more text, or other `lengths`."
            )
        # A lone `?` has no context, so a single word is only searched for as a complete phrase.
        self._wildcard_items = {length: items for length, items in self._items.items() if length != "1"}

        self._settings: dict[str, object] = {} if spec.lang else {"data": data.name, "lang": lang}
        self._settings |= {"lengths": ",".join(self._items), "queries": query_count}
        if words is not None:
            self._settings["words"] = words

    def create_system(self, method: str, model: str | None) -> api.Searcher:
        return api.Searcher(lang=self._lang, method=method, model=model, index=self._index_path)

    def run_system(self, system: SearchSystem, method: MethodSpec | None) -> SearchResults:
        """Run the queries that `method` accepts. The others count as misses."""
        pairs = self._list_queries()
        if method and method.single_wildcard_only:
            pairs = [(query, item) for query, item in pairs if query == item.query]
        if method and method.is_index_only and self._index is not None:
            pairs = [(query, item) for query, item in pairs if fits_index(item, self._index)]
        # Queries are sorted by length, so that a model's batches need little padding.
        queries = sorted(dict.fromkeys(query for query, _ in pairs), key=lambda query: query.count(" "))
        results: dict[str, list[Phrase]] = {}
        for batch in track_progress(list(batched(queries, _QUERY_BATCH_SIZE, strict=False)), "Searching"):
            results.update(zip(batch, system.search_many(list(batch), top=_MRR_CUTOFF), strict=True))
        return results

    def write_answers(self, path: Path, predictions: SearchResults) -> None:
        write_phrases(path, predictions)

    def read_answers(self, paths: Sequence[Path]) -> list[tuple[Sequence[Path], SearchResults]]:
        """Read each file as one system's answers."""
        queries = [query for query, _ in self._list_queries()]
        return [([path], read_phrases(path, queries)) for path in paths]

    def score(self, predictions: SearchResults, source: Mapping[str, str]) -> SearchScores:
        items = [item for items in self._wildcard_items.values() for item in items]
        item_scores = [
            score_fillers(item, (phrase.fillers[0] for phrase in predictions.get(item.query, ()))) for item in items
        ]
        language = languages.load_language(self._lang)
        frequencies = self._pair_frequencies(predictions)
        return SearchScores(
            item_count=len(items),
            metrics=aggregate_item_scores(item_scores),
            settings={**self._settings, **source},
            published=[result for result in self._spec.published if result.subset in self._items],
            notes=list(self._iter_notes(items, predictions, has_estimates=bool(frequencies))),
            breakdowns=compute_breakdowns(self._wildcard_items, item_scores, language, self._index),
            frequencies=frequencies,
        )

    def _group_queries(self) -> dict[str, dict[str, list[tuple[str, ClozeItem]]]]:
        """Return each query with its item, by query form and then by length.

        The form `gap` has a wildcard. The form `whole` has none, and serves only to score frequency estimates.
        """
        forms = {}
        if self._sample.phrase_counts:
            forms["whole"] = {length: [(item.phrase, item) for item in items] for length, items in self._items.items()}
        forms["gap"] = {
            length: [(item.query, item) for item in items] for length, items in self._wildcard_items.items()
        }
        return forms

    def _list_queries(self) -> list[tuple[str, ClozeItem]]:
        return [pair for by_length in self._group_queries().values() for pairs in by_length.values() for pair in pairs]

    def _pair_frequencies(self, results: SearchResults) -> dict[str, dict[str, FrequencyPairs]]:
        """Return the estimated and true frequencies by query form and length, where there is any estimate."""
        if self._corpus_word_count is None:
            return {}
        frequencies: dict[str, dict[str, FrequencyPairs]] = {}
        for form, queries_by_length in self._group_queries().items():
            for length, queries in queries_by_length.items():
                pairs = pair_frequencies(queries, results, self._sample.phrase_counts, self._corpus_word_count)
                if len(pairs.log_estimates) > 0:
                    frequencies.setdefault(form, {})[length] = pairs
        return frequencies

    def _iter_notes(self, items: Sequence[ClozeItem], results: SearchResults, *, has_estimates: bool) -> Iterator[str]:
        yield from self._sample.notes
        if has_estimates:
            yield (
                "Whole, Gap: estimates against counts, by length, for the phrase asked whole or found in a gap. "
                f"Errors are medians of log10(estimate / count), for a corpus of {self._corpus_word_count:,} words."
            )
        elif self._sample.phrase_counts:
            yield "No phrase came back with an estimate, so frequencies are not compared."
        if self._empty_lengths:
            yield f"The data gives no query of length {self._empty_lengths}."
        if unanswered := [item for item in items if not results.get(item.query)]:
            yield f"Queries with no answer, counted as misses: {len(unanswered):,}."


def score_fillers(item: ClozeItem, fillers: Iterable[str]) -> dict[str, ItemScore]:
    """Return the reciprocal rank and the nDCG of `fillers`, which are best first.

    Duplicates and non-alphabetic fillers are removed before the cutoff is applied.
    """
    normalized_fillers = (filler.strip().lower() for filler in fillers)
    words = list(dict.fromkeys(filter(str.isalpha, normalized_fillers)))[:_MRR_CUTOFF]
    reciprocal_rank = 1 / (words.index(item.answer) + 1) if item.answer in words else 0
    dcg = _compute_dcg([item.grades.get(word, 0) for word in words])
    ideal_dcg = _compute_dcg(sorted(item.grades.values(), reverse=True))
    return {"MRR": (reciprocal_rank, 1), f"nDCG@{_NDCG_CUTOFF}": (dcg / ideal_dcg, 1)}


def _compute_dcg(grades: Sequence[int]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades[:_NDCG_CUTOFF], 1))


def _parse_lengths(lengths: str | Sequence[int | str], valid_lengths: Sequence[QueryLength]) -> list[QueryLength]:
    """Parse "3,5,sentence" or [3, 5, "sentence"], and return the lengths in the order of `valid_lengths`."""
    text = lengths if isinstance(lengths, str) else ",".join(map(str, lengths))
    lengths_by_name = {str(length): length for length in valid_lengths}
    requested = set(text.lower().replace(",", " ").split())
    if not requested or not requested <= lengths_by_name.keys():
        raise InputError(f"`lengths` cannot be {text!r}. Separate with commas any of: {', '.join(lengths_by_name)}.")
    return [length for name, length in lengths_by_name.items() if name in requested]
