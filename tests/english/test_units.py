import pytest


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("We carried out three tests.", "carried", "conduct", "We conducted three tests."),
        ("We carried out three tests.", "out", "conduct", "We conducted three tests."),
        ("They turned the offer down today.", "turned", "reject", "They rejected the offer today."),
        ("The meeting took place in May.", "place", "happen", "The meeting happened in May."),
        ("He is a well-known author.", "well-known", "famous", "He is a famous author."),
    ],
)
def test_one_word_stands_for_its_unit(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("They put it off again.", "put it off", "postpone", "They postponed it again."),
        ("It was an enormous task.", "an enormous", "huge", "It was a huge task."),
        ("It was an enormous task.", "task.", "job", "It was an enormous job."),
        ("It was an enormous task.", (10, 15), "huge", "It was a huge task."),
    ],
)
def test_loose_selection_keeps_other_words(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("It was late due to fog.", "due", "It was late because of fog."),
        ("We left in order to rest.", "order", "We left to rest."),
        ("Although it rained, we left.", "Although", "Though it rained, we left."),
        ("They sold a lot of cars.", "lot", "They sold many cars."),
    ],
)
def test_connective_gets_substitute_with_same_syntax(suggester, text, target, expected):
    assert suggester.suggest(text, target)[0].edit.apply(text) == expected


@pytest.mark.parametrize(
    ("text", "target"),
    [("It is the most common error.", "most"), ("Let's go home.", "Let"), ("It was so cold that we left.", "so")],
)
def test_word_fixed_by_its_construction_has_no_substitutes(suggest_words, text, target):
    assert suggest_words(text, target) == []


def test_suggest_all_lists_unit_once(suggester):
    targets = suggester.suggest_all("She gave up smoking in order to run.")
    assert [target.word for target in targets] == ["gave up", "smoking", "in order to", "run"]
