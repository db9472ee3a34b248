"""Expand a query into fixed-length patterns, which an index or a model can match."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, permutations, product
from math import prod

from motjuste.errors import InputError
from motjuste.phrases.syntax import (
    MAX_PATTERN_COUNT,
    Literal,
    OptionSet,
    OrderSet,
    Query,
    QueryNode,
    SetEntry,
    Spellings,
    Star,
    Synonyms,
    Wildcard,
)
from motjuste.text.tokenization import FINAL_PUNCTUATION, is_word, tokenize_cased
from motjuste.utils.cancellation import iter_cancelable

type Terms = tuple[str, ...]

type Unit = str | Wildcard
"""One position of a pattern: a term, or a wildcard for one word."""

type SynonymFinder = Callable[[Sequence[str], int], Sequence[str]]
"""`(words, position)` gives the substitutes for `words[position]` in context. In `words`, a wildcard is "?"."""

type _Expansion = tuple[Unit, ...]
"""One fixed-length alternative for a query node. Its terms keep the case that they have in the query."""

_NO_LENGTH_LIMIT = sys.maxsize


@dataclass(frozen=True, slots=True)
class Pattern:
    """A fixed-length sequence of terms and wildcards."""

    units: tuple[Unit, ...]
    """The terms are in lower case."""
    cased_terms: Terms
    """For each unit, its term as the query has it, or "" for a wildcard."""
    operator_spans: tuple[tuple[int, int], ...]
    """The range of units that each operator matched. If the query has `|`, only this alternative's operators count."""


@dataclass(frozen=True, slots=True)
class PatternMatch:
    """A result of a search method, with a term for each unit of its pattern."""

    pattern: Pattern
    terms: Terms
    weight: float
    """The unnormalized `Phrase.share`."""
    count: int | None
    """Occurrences in the index."""
    estimate: float | None
    """Occurrences per billion words, according to the model."""


def strip_final_punctuation(units: Sequence[Unit]) -> Sequence[Unit]:
    """Remove sentence-final punctuation, which is ignored in index lookups."""
    end = len(units)
    while end and units[end - 1] in FINAL_PUNCTUATION:
        end -= 1
    return units[:end]


def create_query_too_long_error(max_words: int) -> InputError:
    return InputError(
        f"The query is longer than the index's longest phrases: {max_words} words, including punctuation. "
        "Shorten it, use `method=hybrid`, or rebuild the index with a higher `max_words`."
    )


def expand_query(
    query: Query, *, max_star_length: int, max_words: int | None, find_synonyms: SynonymFinder
) -> list[Pattern]:
    """Return the distinct patterns of `query` that have at most `max_words` units. Raise if all are longer."""
    expanders: list[_SequenceExpander] = []
    total_count = 0
    for nodes in query.sequences:
        expander = _SequenceExpander(nodes, max_star_length, max_words)
        if pattern_count := expander.count_patterns(max_synonyms=0):
            expanders.append(expander)
        total_count += pattern_count
        if total_count > MAX_PATTERN_COUNT:
            raise InputError(
                f"The query expands to more than {MAX_PATTERN_COUNT:,} patterns. Use fewer sets and stars."
            )
    # The lowest-ranked synonyms are dropped until the query is within the limit, but each `#word` keeps one.
    max_synonyms = max((expander.fetch_synonyms(find_synonyms) for expander in expanders), default=0)
    while sum(expander.count_patterns(max_synonyms) for expander in expanders) > MAX_PATTERN_COUNT:
        if max_synonyms == 1:
            raise InputError(
                f"The query expands to more than {MAX_PATTERN_COUNT:,} patterns with only one substitute for each "
                "#word. Use fewer # operators, sets and stars."
            )
        max_synonyms -= 1
    patterns_by_units: dict[tuple[Unit, ...], Pattern] = {}
    for pattern in chain.from_iterable(expander.iter_patterns(max_synonyms) for expander in expanders):
        if pattern.units:
            patterns_by_units.setdefault(pattern.units, pattern)
    if max_words and not patterns_by_units and len(expanders) < len(query.sequences):
        raise create_query_too_long_error(max_words)
    return list(patterns_by_units.values())


class _SequenceExpander:
    """Expands one of a query's sequences. In each method, a `#word` adds up to `max_synonyms` expansions."""

    def __init__(self, nodes: Sequence[QueryNode], max_star_length: int, max_words: int | None) -> None:
        self._nodes = nodes
        self._redundant_indices = _find_redundant_nodes(nodes)
        self._max_star_length = min(max_star_length, max_words or max_star_length)
        final_terms = nodes[-1].terms if nodes and isinstance(nodes[-1], Literal) else ()
        punctuation_count = len(final_terms) - len(strip_final_punctuation(final_terms))
        self._max_length = _NO_LENGTH_LIMIT if max_words is None else max_words + punctuation_count
        self._synonyms_by_node_index: dict[int, list[_Expansion]] = {}

    def _iter_node_expansions(self, max_synonyms: int) -> Iterator[list[_Expansion]]:
        """Yield the list of expansions of each node."""
        for index, node in enumerate(self._nodes):
            is_redundant = index in self._redundant_indices
            expansions: list[_Expansion] = [()] if is_redundant else _expand_node(node, self._max_star_length)
            yield expansions + self._synonyms_by_node_index.get(index, [])[:max_synonyms]

    def count_patterns(self, max_synonyms: int) -> int:
        """Count the patterns without generating them, by dynamic programming over the lengths of their prefixes."""
        if self._max_length == _NO_LENGTH_LIMIT:
            return prod(map(len, self._iter_node_expansions(max_synonyms)))
        prefix_counts = Counter({0: 1})
        for expansions in self._iter_node_expansions(max_synonyms):
            extended_counts: Counter[int] = Counter()
            for expansion_length, expansion_count in Counter(map(len, expansions)).items():
                for prefix_length, prefix_count in prefix_counts.items():
                    if prefix_length + expansion_length <= self._max_length:
                        extended_counts[prefix_length + expansion_length] += prefix_count * expansion_count
            prefix_counts = extended_counts
            if not prefix_counts:
                break
        return prefix_counts.total()

    def fetch_synonyms(self, find_synonyms: SynonymFinder) -> int:
        """Store the synonyms of each `#word`, and return the length of the longest list."""
        if not any(isinstance(node, Synonyms) for node in self._nodes):
            return 0
        # The context is the first expansion of every node.
        context = [expansions[0] for expansions in self._iter_node_expansions(max_synonyms=0)]
        words = [unit if isinstance(unit, str) else "?" for unit in chain(*context)]
        for index, node in enumerate(self._nodes):
            if isinstance(node, Synonyms):
                position = sum(map(len, context[:index]))
                synonyms = dict.fromkeys(tuple(tokenize_cased(text)) for text in find_synonyms(words, position))
                self._synonyms_by_node_index[index] = [terms for terms in synonyms if terms and terms != context[index]]
        return max(map(len, self._synonyms_by_node_index.values()))

    def iter_patterns(self, max_synonyms: int) -> Iterator[Pattern]:
        node_expansions = list(self._iter_node_expansions(max_synonyms))
        min_lengths = [min(map(len, expansions)) for expansions in node_expansions]
        # Only the nodes with a choice extend a prefix, which would otherwise be copied once for each literal word.
        choice_indices = [index for index, expansions in enumerate(node_expansions) if len(expansions) > 1]
        # A prefix's slack is the length that remains if every later node takes its shortest expansion.
        prefixes: list[tuple[tuple[_Expansion, ...], int]] = [((), self._max_length - sum(min_lengths))]
        for index in choice_indices:
            prefixes = [
                ((*prefix, expansion), slack - (len(expansion) - min_lengths[index]))
                for prefix, slack in prefixes
                for expansion in node_expansions[index]
                if len(expansion) - min_lengths[index] <= slack
            ]
        selected_expansions = [expansions[0] for expansions in node_expansions]
        for choices, _ in iter_cancelable(prefixes):
            for index, expansion in zip(choice_indices, choices, strict=True):
                selected_expansions[index] = expansion
            yield self._create_pattern(selected_expansions)

    def _create_pattern(self, expansions: Sequence[_Expansion]) -> Pattern:
        """Join `expansions`, one for each node."""
        units = _join_expansions(expansions)
        spans = pairwise(accumulate(map(len, expansions), initial=0))
        return Pattern(
            tuple(unit.lower() if isinstance(unit, str) else unit for unit in units),
            tuple(unit if isinstance(unit, str) else "" for unit in units),
            tuple(span for node, span in zip(self._nodes, spans, strict=True) if not isinstance(node, Literal)),
        )


def _find_redundant_nodes(nodes: Sequence[QueryNode]) -> set[int]:
    """Return the indices of the stars and optional sets that an adjacent star subsumes."""
    redundant_indices: set[int] = set()
    for index, node in enumerate(nodes):
        if isinstance(node, Star) and index not in redundant_indices:
            for step in (-1, 1):
                neighbor_index = index + step
                while 0 <= neighbor_index < len(nodes) and _is_subsumed_by_star(nodes[neighbor_index]):
                    redundant_indices.add(neighbor_index)
                    neighbor_index += step
    return redundant_indices


def _is_subsumed_by_star(node: QueryNode) -> bool:
    if isinstance(node, OptionSet) and () in node.entries:
        # A star matches only words, so it does not subsume an optional comma.
        units = chain(*_expand_set_entries(node.entries))
        return all(isinstance(unit, Wildcard) or is_word(unit) for unit in units)
    return node == Star(min_length=0)


def _expand_node(node: QueryNode, max_star_length: int) -> list[_Expansion]:
    match node:
        case Literal(terms) | Synonyms(Literal(terms)):
            return [terms]
        case Wildcard():
            return [(node,)]
        case Spellings(variants):
            return [variant.terms for variant in variants]
        case Star(min_length):
            return [(Wildcard(),) * length for length in range(min_length, max(min_length, max_star_length) + 1)]
        case OptionSet(entries):
            return _expand_set_entries(entries)
        case OrderSet(entries):
            return _expand_set_entries(tuple(chain(*order)) for order in permutations(entries))


def _expand_set_entries(entries: Iterable[SetEntry]) -> list[_Expansion]:
    """Return the distinct expansions of all of `entries`, which cannot contain stars."""
    combinations = (product(*(_expand_node(node, max_star_length=0) for node in entry)) for entry in entries)
    return list(dict.fromkeys(map(_join_expansions, chain.from_iterable(combinations))))


def _join_expansions(expansions: Iterable[_Expansion]) -> _Expansion:
    return tuple(chain.from_iterable(expansions))
