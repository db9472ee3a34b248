"""Load a search method, run it on parsed queries, and convert its matches to `Phrase` results."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from motjuste import languages
from motjuste.index import Index
from motjuste.phrases.counts import CountsMethod
from motjuste.phrases.hybrid import HybridMethod
from motjuste.phrases.masked_lm.model import load_masked_model
from motjuste.phrases.patterns import PatternMatch, SynonymFinder
from motjuste.phrases.syntax import Query
from motjuste.text.tokenization import detokenize_with_spans
from motjuste.types import Phrase


class SearchMethod(Protocol):
    @property
    def signature(self) -> str:
        """Identifies the method and its weights."""

    def search(self, queries: Sequence[Query], find_synonyms: SynonymFinder, top: int) -> Iterable[list[PatternMatch]]:
        """Return up to `top` matches for each query, best first."""


def load_hybrid_method(lang: str, model: Path | None, index: Index | None) -> HybridMethod:
    masked_model = load_masked_model(model or languages.get_data_directory(lang) / "search", lang)
    # With an index, lookups dominate, and the pruned model would save little time.
    if index is None:
        masked_model = masked_model.get_pruned_variant()
    masked_model.load()
    return HybridMethod(masked_model, index)


def load_counts_method(_lang: str, _model: None, index: Index) -> CountsMethod:
    return CountsMethod(index)


def search_queries(
    method: SearchMethod, queries: Iterable[Query], find_synonyms: SynonymFinder, top: int
) -> Iterator[list[Phrase]]:
    """Yield the phrases for each query, best first. The shares of a query's phrases sum to 1."""
    queries = list(queries)
    for query, matches in zip(queries, method.search(queries, find_synonyms, top), strict=True):
        if not matches and query.question_mark_error:
            raise query.question_mark_error
        total_weight = sum(match.weight for match in matches)
        yield [
            _create_phrase(match, match.weight / total_weight if total_weight else 1 / len(matches))
            for match in matches
        ]


def _create_phrase(match: PatternMatch, share: float) -> Phrase:
    """Detokenize a match, with the query's terms in their original case, and locate each operator's filler."""
    terms = [cased_term or term for cased_term, term in zip(match.pattern.cased_terms, match.terms, strict=True)]
    text, term_spans = detokenize_with_spans(terms)
    filler_spans = []
    for start, end in match.pattern.operator_spans:
        end_offset = term_spans[end - 1][1] if end > 0 else 0
        # An operator that matched nothing has an empty span at the end of the previous term.
        start_offset = term_spans[start][0] if start < end else end_offset
        filler_spans.append((start_offset, end_offset))
    fillers = [text[start:end] for start, end in filler_spans]
    rounded_estimate = None if match.estimate is None else float(f"{match.estimate:.3g}")
    return Phrase(text, fillers, share, match.count, rounded_estimate, filler_spans)
