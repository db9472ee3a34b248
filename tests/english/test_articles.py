import pytest

from motjuste.languages.en.articles import choose_article
from motjuste.types import Edit


@pytest.mark.parametrize(
    "phrase",
    "a huge|a unique|a European|a one-off|a useful|a utopian|a unanimous|a 100|a U-turn|a historic|an honest|"
    "an hour|an heir|an unusual|an uninformed|an urgent|an onerous|an 8|an 11|an MRI|an x-ray|an utter".split("|"),
)
def test_article_is_chosen_by_initial_sound(phrase):
    article, word = phrase.split()
    assert choose_article(word) == article


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("It was a big task.", "big", "enormous", "It was an enormous task."),
        ("An odd thing happened.", "odd", "strange", "A strange thing happened."),
        ("A strange thing happened.", "strange", "odd", "An odd thing happened."),
        ("WHAT A BIG TASK!", "BIG", "enormous", "WHAT AN ENORMOUS TASK!"),
        ("It was a “big” task.", "big", "enormous", "It was an “enormous” task."),
        ("It was a\r\n  **big** task.", "big", "enormous", "It was an\r\n  **enormous** task."),
        ("It was a <em>big</em> task.", "big", "enormous", "It was an <em>enormous</em> task."),
        ("It was a \\emph{big} task.", "big", "enormous", "It was an \\emph{enormous} task."),
        ("Vitamin A helps the eyes.", "helps", "aid", "Vitamin A aids the eyes."),
        ("It was a `tar` file.", "file", "archive", "It was a `tar` archive."),
    ],
)
def test_edit_adjusts_indefinite_article(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


def test_article_does_not_filter_candidates(suggest_words):
    assert {"huge", "immense"} <= set(suggest_words("It was an enormous task.", "enormous"))
    assert {"enormous", "massive"} <= set(suggest_words("It was a huge task.", "huge"))


def test_unchanged_article_is_excluded_from_edit(suggester):
    (suggestion,) = suggester.suggest("It was a big task.", "big", among=["huge"])
    assert suggestion.edit == Edit(9, 12, "huge")
