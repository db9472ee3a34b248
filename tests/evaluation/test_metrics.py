"""The substitution metrics."""

import pytest

from motjuste.errors import InputError
from motjuste.evaluation.benchmarks import score
from motjuste.evaluation.items import Item
from motjuste.evaluation.metrics import SemEvalGold, score_gap
from motjuste.evaluation.swords import lemmatize_like_nltk


def create_semeval_item(item_id, votes):
    return Item(item_id, "A calm sea.", (2, 6), "calm", "ADJ", votes)


def create_swords_item(item_id, labels):
    """`labels` maps each word to the numbers of annotators who accepted it and who judged it."""
    votes = {word: accept_count for word, (accept_count, _) in labels.items() if accept_count}
    label_counts = {word: label_count for word, (_, label_count) in labels.items()}
    return Item(item_id, "Two cars.", (4, 8), "car", "NOUN", votes, readers=label_counts)


def test_semeval_metrics_match_a_worked_example():
    items = [create_semeval_item("1", {"still": 3, "flat": 1}), create_semeval_item("2", {"quiet": 2, "mild": 2})]
    assert score("ls07", items, {"1": ["flat", "blue", "still"], "2": ["blue", "mild"]}) == pytest.approx(
        {"best": 12.5, "best-mode": 0, "oot": 75, "oot-mode": 100, "P@1": 50, "P@3": 50, "R@10": 75}
    )


def test_score_rejects_a_search_benchmark():
    with pytest.raises(InputError, match=r"Choose from: ls07, coinco, swords, semdis, labelled\."):
        score("wikitext", [], {})


def test_unanswered_item_is_a_miss():
    items = [create_semeval_item("1", {"still": 2}), create_semeval_item("2", {"still": 2})]
    assert score("coinco", items, {"1": ["still"]})["best"] == 50


def test_item_with_one_vote_counts_for_precision_only():
    items = [create_semeval_item("1", {"still": 2}), create_semeval_item("2", {"flat": 1})]
    values = score("ls07", items, {"1": ["still"], "2": ["blue"]})
    assert (values["best"], values["P@1"]) == (100, 50)


def test_best_is_averaged_over_guesses():
    assert SemEvalGold.from_votes({"still": 3, "flat": 1}).score_best(["still", "blue"])["best"] == (0.375, 1)


@pytest.mark.parametrize(
    ("votes", "guesses", "expected"),
    [
        ({"well lit": 1, "clear": 1}, ["well-lit", "well lit", "well lit"], 0.5),
        ({"well-lit": 1, "clear": 1}, ["well-lit"], 0.5),
        ({"nonprofit": 1, "free": 1}, ["non-profit"], 0.5),
        ({"non-profit": 1, "free": 1}, ["non-profit"], 0),
        ({"people's": 1, "civic": 1}, ["people's"], 0.5),
        ({"clear": 1, "plain": 1}, ["Clear", " plain"], 0),
        ({"x": 1, "mark": 1}, ["mark"], 1),
        ({"sharpness": 2, "edge": 2}, ["edge"], 1),
        ({"clear": 2}, [*"abcdefghij", "clear"], 0),
    ],
)
def test_oot_matches_strings_like_the_official_scorer_but_ignores_duplicates(votes, guesses, expected):
    assert SemEvalGold.from_votes(votes).score_out_of_ten(guesses)["oot"] == (expected, 1)


def test_hyphenated_mode_cannot_be_matched():
    assert SemEvalGold.from_votes({"well-lit": 2, "clear": 1}).score_best(["well-lit"])["best-mode"] == (0, 1)


def test_gap_matches_a_worked_example():
    gold = {"still": 3.0, "flat": 1.0}
    assert score_gap(gold, ["still", "flat", "blue"]) == (1, 1)
    assert score_gap(gold, ["flat", "blue", "still"]) == pytest.approx(((1 + 4 / 3) / (3 + 4 / 2), 1))
    assert score_gap({}, ["blue"]) == (0, 0)


def test_swords_f_score_is_pooled_and_lenient_setting_drops_unjudged_words():
    items = [
        create_swords_item("1", {"vehicle": (6, 10), "auto": (5, 10), "train": (0, 3)}),
        create_swords_item("2", {"van": (1, 10)}),
    ]
    assert score("swords", items, {"1": ["car", "Vehicle", "vehicles", "boat"], "2": ["van"]}) == pytest.approx(
        {
            "F@10 lenient acceptable": 100 * 2 / (2 + 1),
            "F@10 lenient conceivable": 100 * 4 / (2 + 3),
            "F@10 strict acceptable": 100 * 2 / (3 + 1),
            "F@10 strict conceivable": 100 * 4 / (3 + 3),
        }
    )


def test_swords_pools_the_labels_of_one_lemma():
    item = create_swords_item("1", {"wheels": (6, 10), "wheel": (0, 3)})
    values = score("swords", [item], {"1": ["wheel"]})
    assert (values["F@10 strict acceptable"], values["F@10 strict conceivable"]) == (0, 100)


@pytest.mark.parametrize(
    ("word", "pos", "expected"),
    [
        ("geese", "NOUN", "goose"),
        ("churches", None, "church"),
        ("boss", "NOUN", "bos"),
        ("Cars", "NOUN", "Cars"),
        ("ran", "VERB", "run"),
        ("ran", "NOUN", "ran"),
        ("paintings", "VERB", "paint"),
        ("larger", "ADJ", "large"),
        ("sports cars", "NOUN", "sports cars"),
    ],
)
def test_lemmatizer_matches_nltk_3_5(word, pos, expected):
    assert lemmatize_like_nltk(word, pos) == expected
