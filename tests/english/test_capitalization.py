import pytest


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("Perhaps we should go.", "Perhaps", "maybe", "Maybe we should go."),
        ("Postpone the vote today.", "Postpone", "put off", "Put off the vote today."),
        ("Council Votes to Postpone the Parade", "Postpone", "put off", "Council Votes to Put Off the Parade"),
        ("This is a HUGE problem.", "HUGE", "big", "This is a BIG problem."),
        ("The CEO resigned.", "CEO", "boss", "The boss resigned."),
        ("A lot of people came.", "A lot of", "many", "Many people came."),
        ("The company grew.", "company", "NGO", "The NGO grew."),
    ],
)
def test_substitute_matches_case_of_target(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected
