"""Swords, the Stanford Word Substitution benchmark (Lee, Donahue, Jia, Iyabor and Liang 2021), and its evaluator."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from motjuste.evaluation.files import create_corrupt_data_error, find_data_file
from motjuste.evaluation.items import Item, Predictions, Rankings
from motjuste.evaluation.metrics import score_gap
from motjuste.evaluation.statistics import ItemScore
from motjuste.evaluation.substitution import SubstitutionDataset
from motjuste.utils.text_io import read_text

SCORER_LEMMAS_PATH = Path(__file__).with_name("scorer_lemmas.json.xz")
MIN_ACCEPTANCE_RATES = {"acceptable": 0.5001, "conceivable": 0.1}
"""The fraction of annotators who must accept a word for it to be gold, in each setting."""

_F_SCORE_CUTOFF = 10
# WordNet's detachment rules, each written as `suffix>replacement`.
_SUFFIX_RULES = {
    pos: [rule.split(">") for rule in rules.split()]
    for pos, rules in {
        "NOUN": "s> ses>s ves>f xes>x zes>z ches>ch shes>sh men>man ies>y",
        "VERB": "s> ies>y es>e es> ed>e ed> ing>e ing>",
        "ADJ": "er> est> er>e est>e",
        "ADV": "",
    }.items()
}


def read(directory: Path, split: str) -> list[Item]:
    """Return the items in file order. UNSURE labels are ignored."""
    path = find_data_file(directory, f"swords-v1.1_{split}.json.gz", f"swords-v1.1_{split}.json")
    text = read_text(path)
    try:
        items = list(_iter_items(json.loads(text)))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise create_corrupt_data_error(f"{path} is not a Swords file ({error})") from error
    if not items:
        raise create_corrupt_data_error(f"{path} has no target")
    return items


def read_candidates(directory: Path, split: str) -> Rankings:
    # The order is alphabetical, so that it leaks nothing to a system that breaks ties by input order.
    return {item.id: sorted(item.judged) for item in read(directory, split)}


def score_item(item: Item, predictions: Predictions) -> dict[str, ItemScore]:
    """Return F@10 in each setting, and GAP weighted by acceptance rate."""
    acceptance_rates = compute_acceptance_rates(item)
    scores: dict[str, ItemScore] = {}
    if predictions.ranked:
        lemmas = normalize_guesses(item, predictions.ranked.get(item.id, ()))
        judged_lemmas = [lemma for lemma in lemmas if lemma in acceptance_rates]
        for setting, ranking in (("lenient", judged_lemmas), ("strict", lemmas)):
            guesses = ranking[:_F_SCORE_CUTOFF]
            for level, min_rate in MIN_ACCEPTANCE_RATES.items():
                gold = {lemma for lemma, rate in acceptance_rates.items() if rate >= min_rate}
                hit_count = len(gold.intersection(guesses))
                gold_count = min(len(gold), _F_SCORE_CUTOFF)
                # With precision = hits / guesses and recall = hits / gold, F = 2 hits / (guesses + gold).
                scores[f"F@{_F_SCORE_CUTOFF} {setting} {level}"] = 2 * hit_count, len(guesses) + gold_count
    if predictions.candidates:
        scores["GAP"] = score_gap(acceptance_rates, normalize_guesses(item, predictions.candidates.get(item.id, ())))
    return scores


def normalize_guesses(item: Item, words: Iterable[str]) -> list[str]:
    """Return the distinct lemmas of `words` in order, without the target's own lemma."""
    lemmas = dict.fromkeys(_normalize_word(word, item.pos) for word in words)
    lemmas.pop(_normalize_word(item.text[slice(*item.span)], item.pos), None)
    return list(lemmas)


def compute_acceptance_rates(item: Item) -> dict[str, float]:
    """Return the fraction of annotators who accepted each lemma, pooling the labels of candidates that share one."""
    accept_counts: defaultdict[str, float] = defaultdict(float)
    label_counts: defaultdict[str, int] = defaultdict(int)
    for word, label_count in item.readers.items():
        lemma = _normalize_word(word, item.pos)
        accept_counts[lemma] += item.votes.get(word, 0)
        label_counts[lemma] += label_count
    return {lemma: accept_counts[lemma] / label_counts[lemma] for lemma in normalize_guesses(item, item.readers)}


def lemmatize_like_nltk(word: str, pos: str | None) -> str:
    """Return the shortest base form of `word` that WordNet lists, or else `word`. An unknown `pos` means NOUN.

    This reproduces NLTK 3.5, through which Swords scores are defined. Later releases apply the suffix rules once, not
    repeatedly. Use it for scoring only: it turns "boss" into "bos".
    """
    pos = pos if pos in _SUFFIX_RULES else "NOUN"
    lemmas, exceptions = _load_wordnet_lists()[pos]
    forms = exceptions.get(word) or _apply_suffix_rules([word], pos)
    base_forms = [form for form in (word, *forms) if form in lemmas]
    while forms and not base_forms and word not in exceptions:
        forms = _apply_suffix_rules(forms, pos)
        base_forms = [form for form in forms if form in lemmas]
    return min(base_forms, key=len, default=word)


def _iter_items(data: Any) -> Iterator[Item]:
    judgments_by_target: defaultdict[str, defaultdict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for substitute_id, substitute in data["substitutes"].items():
        for label in data["substitute_labels"][substitute_id]:
            if label != "UNSURE":
                judgments_by_target[substitute["target_id"]][substitute["substitute"]].append(label.startswith("TRUE"))
    for target_id, target in data["targets"].items():
        word = target["target"]
        judgments = judgments_by_target[target_id]
        yield Item(
            id=target_id,
            text=data["contexts"][target["context_id"]]["context"],
            span=(target["offset"], target["offset"] + len(word)),
            lemma=target.get("extra", {}).get("coinco_lemma") or word.lower(),
            pos=target.get("pos"),
            votes={lemma: labels.count(True) for lemma, labels in judgments.items() if any(labels)},
            judged={lemma: labels.count(True) / len(labels) for lemma, labels in judgments.items()},
            readers={lemma: len(labels) for lemma, labels in judgments.items()},
        )


def _normalize_word(word: str, pos: str | None) -> str:
    # The Swords evaluator lower-cases after it lemmatizes, so a capitalized word is not lemmatized.
    return lemmatize_like_nltk(word, pos).lower().strip()


def _apply_suffix_rules(forms: list[str], pos: str) -> list[str]:
    stripped_forms = (
        form.removesuffix(suffix) + replacement
        for form in forms
        for suffix, replacement in _SUFFIX_RULES[pos]
        if form.endswith(suffix)
    )
    return list(dict.fromkeys(stripped_forms))


@cache
def _load_wordnet_lists() -> dict[str, tuple[frozenset[str], dict[str, list[str]]]]:
    """Return, for each part of speech, WordNet's lemmas and the base forms of its irregular inflections."""
    data = json.loads(read_text(SCORER_LEMMAS_PATH, "utf-8"))
    return {pos: (frozenset(data["lemmas"][pos]), data["exceptions"][pos]) for pos in _SUFFIX_RULES}


DATASET = SubstitutionDataset(
    read,
    score_item,
    read_candidates,
    # The lenient setting drops unjudged words before it takes the first ten.
    top=50,
    file_patterns=("swords-v1.1_*.json*",),
)
