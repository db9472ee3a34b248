"""The substitution metrics that several data sets share. Each function scores one item."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from motjuste.evaluation.items import Item, Predictions, Rankings
from motjuste.evaluation.statistics import ItemScore

_OOT_GUESS_COUNT = 10
# The SemEval scorer searches each `word count` entry for this pattern, so it skips or truncates unusual words.
_SEMEVAL_GOLD_ENTRY = re.compile(r"(\w[\w'\s-]+) (\d+)", re.ASCII)
_NON_PREFIX = re.compile(r"^non[\s-]")


@dataclass(frozen=True, slots=True)
class SemEvalGold:
    """An item's votes as the SemEval-2007 scorer parses them, with the quirks of its string handling."""

    is_scored: bool
    """False if the item has fewer than two votes."""
    vote_fractions: Mapping[str, float]
    mode: str | None
    """The word with the most votes, or None if there is a tie."""

    @classmethod
    def from_votes(cls, votes: Mapping[str, float]) -> Self:
        # The scorer's filter for the proper-name marker `pn` also removes words such as "sharpness".
        sorted_votes = sorted((entry for entry in votes.items() if "pn" not in entry[0]), key=lambda entry: -entry[1])
        entries = [
            (match[1].replace("'", "", 1), count)
            for word, count in sorted_votes
            if (match := _SEMEVAL_GOLD_ENTRY.search(f"{word} {count:.0f}"))
        ]
        if len(sorted_votes) < 2 and not any(count > 1 for _, count in entries):
            return cls(is_scored=False, vote_fractions={}, mode=None)
        total = sum(dict(entries).values())
        fractions = {word: count / total for word, count in entries}
        unhyphenated = {word.replace("-", " "): fraction for word, fraction in fractions.items()}
        has_mode = len(entries) == 1 or (len(entries) > 1 and entries[0][1] > entries[1][1])
        return cls(is_scored=True, vote_fractions=unhyphenated | fractions, mode=entries[0][0] if has_mode else None)

    def score_best(self, guesses: Sequence[str]) -> dict[str, ItemScore]:
        """Return best, the mean vote fraction of the guesses, and best-mode."""
        words = _normalize_semeval_guesses(guesses)
        return {"best": self._score_votes(words, max(len(words), 1)), "best-mode": self._score_mode(words[:1])}

    def score_out_of_ten(self, guesses: Sequence[str]) -> dict[str, ItemScore]:
        """Return oot, the total vote fraction of the first ten guesses, and oot-mode."""
        words = _normalize_semeval_guesses(guesses)[:_OOT_GUESS_COUNT]
        return {"oot": self._score_votes(words, 1), "oot-mode": self._score_mode(words)}

    def _score_votes(self, words: Sequence[str], divisor: int) -> ItemScore:
        if not self.is_scored:
            return 0, 0
        return sum(self.vote_fractions.get(word, 0) for word in words) / divisor, 1

    def _score_mode(self, words: Sequence[str]) -> ItemScore:
        if self.mode is None:
            return 0, 0
        return 1 if self.mode in words else 0, 1


def score_semeval_item(item: Item, predictions: Predictions) -> dict[str, ItemScore]:
    """Return the metrics of LS07 and CoInCo, whose annotators wrote down substitutes of their own.

    P@k and R@10 follow LexSubGen: hits divided by k, and by the number of gold words.
    """
    gold = SemEvalGold.from_votes(item.raw_votes or item.votes)
    ranked = list(dict.fromkeys(predictions.ranked.get(item.id, ())))
    best = predictions.best.get(item.id, ()) if predictions.best else ranked[:1]
    scores = gold.score_best(best) if predictions.best or predictions.ranked else {}
    if predictions.ranked:
        scores |= gold.score_out_of_ten(ranked)
        scores["P@1"] = _count_hits(item, ranked[:1]), 1
        scores["P@3"] = _count_hits(item, ranked[:3]) / 3, 1
        scores["R@10"] = _count_hits(item, ranked[:10]) / max(len(item.votes), 1), 1
    elif predictions.best:
        scores["P@1"] = _count_hits(item, best[:1]), 1
    if predictions.candidates:
        weights = {word: item.votes[word] for word in _drop_multiword(item.votes)}
        scores["GAP"] = score_gap(weights, _drop_multiword(predictions.candidates.get(item.id, ())))
    return scores


def pool_semeval_candidates(items: Sequence[Item]) -> Rankings:
    """Return each item's GAP candidates: the one-word substitutes of all `items` with its lemma and part of speech."""
    pools: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
    for item in items:
        pools[item.lemma, item.pos].update(_drop_multiword(item.votes))
    # The order is alphabetical, so that it leaks nothing to a system that breaks ties by input order.
    sorted_pools = {key: sorted(pool) for key, pool in pools.items()}
    return {item.id: sorted_pools[item.lemma, item.pos] for item in items}


def score_gap(gold_weights: Mapping[str, float], ranking: Iterable[str]) -> ItemScore:
    """Return the generalized average precision (GAP) of `ranking`. An item without gold words is excluded."""
    ideal = _sum_weighted_precisions(sorted(gold_weights.values(), reverse=True))
    if not ideal:
        return 0, 0
    return _sum_weighted_precisions([gold_weights.get(word, 0) for word in dict.fromkeys(ranking)]) / ideal, 1


def count_best_and_oot_votes(item: Item, predictions: Predictions) -> tuple[float, float]:
    """Return the votes of the first guess and of the first ten, as SemDis counts them.

    SemDis's `::` lines are ranked lists, so either field of `predictions` stands in for the other.
    """
    best = (predictions.best or predictions.ranked).get(item.id, ())[:1]
    out_of_ten = (predictions.ranked or predictions.best).get(item.id, ())[:_OOT_GUESS_COUNT]
    return sum(item.votes.get(guess, 0) for guess in best), sum(item.votes.get(guess, 0) for guess in out_of_ten)


def score_normalized_votes(item: Item, best_votes: float, oot_votes: float) -> dict[str, ItemScore]:
    """Return SemDis's BEST and OOT, normalized so that a perfect system scores 1."""
    ideal = sorted(item.votes.values(), reverse=True)[:_OOT_GUESS_COUNT]
    return {"BEST normalised": (best_votes / ideal[0], 1), "OOT normalised": (oot_votes / sum(ideal), 1)}


def _normalize_semeval_guesses(guesses: Iterable[str]) -> list[str]:
    """Spell guesses as the official scorer does, and drop duplicates, with which its oot can exceed 100."""
    words = (_NON_PREFIX.sub("non", guess).replace("-", " ").replace("'", "", 1) for guess in guesses)
    return list(dict.fromkeys(words))


def _count_hits(item: Item, guesses: Sequence[str]) -> int:
    return sum(1 for guess in guesses if guess in item.votes)


def _drop_multiword(words: Iterable[str]) -> list[str]:
    return [word for word in words if " " not in word and "-" not in word]


def _sum_weighted_precisions(weights: Sequence[float]) -> float:
    """Sum the running mean of `weights` over the ranks that have a positive weight."""
    return sum(total / rank for rank, total in enumerate(accumulate(weights), 1) if weights[rank - 1] > 0)
