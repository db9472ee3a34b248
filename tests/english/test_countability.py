import pytest


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("He is looking for a job.", "job", "work", "He is looking for work."),
        ("A recent study supports this.", "study", "research", "Recent research supports this."),
        ("How much luggage are you taking?", "luggage", "bag", "How many bags are you taking?"),
        ("We need more information.", "information", "fact", "We need more facts."),
        ("It is the best pizza in town.", "town", "city", "It is the best pizza in the city."),
    ],
)
def test_edit_adjusts_determiner_and_number(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("The children's toys are here.", "children", "kid", "The kids' toys are here."),
        ("The kids’ toys are here.", "kids", "child", "The children’s toys are here."),
        ("The author's novels are dark.", "author's", "writer", "The writer's novels are dark."),
    ],
)
def test_possessive_marker_matches_new_noun(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected
