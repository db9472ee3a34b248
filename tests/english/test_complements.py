import pytest


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("We must comply with the rules.", "comply", "follow", "We must follow the rules."),
        ("We must comply with the rules.", "comply", "adhere", "We must adhere to the rules."),
        ("We must comply with the rules.", "comply with", "obey", "We must obey the rules."),
        ("They discussed the plan.", "discussed", "talk about", "They talked about the plan."),
        ("It depends on luck and on skill.", "depends", "require", "It requires luck and skill."),
        ("It depends largely on luck.", "depends", "rely on", "It relies largely on luck."),
        ("That is the issue we talked about.", "talked", "discuss", "That is the issue we discussed."),
        ("The complaint was handled quickly.", "handled", "deal with", "The complaint was dealt with quickly."),
        ("She gave the team a budget.", "gave", "provide", "She provided the team with a budget."),
        (
            "There is growing interest in solar power.",
            "interest",
            "curiosity",
            "There is growing curiosity about solar power.",
        ),
        ("The box is full of shoes.", "full", "filled", "The box is filled with shoes."),
        ("We must comply with **the rules**.", "comply", "follow", "We must follow **the rules**."),
        ("WE MUST COMPLY WITH THE RULES.", "COMPLY", "adhere", "WE MUST ADHERE TO THE RULES."),
    ],
)
def test_edit_uses_preposition_of_candidate(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("It is capable of reading and writing text.", "capable", "able", "It is able to read and write text."),
        ("She lets me stay.", "lets", "allow", "She allows me to stay."),
        ("We managed to open it.", "managed", "succeed", "We succeeded in opening it."),
        ("We consider the plan a threat.", "consider", "regard", "We regard the plan as a threat."),
        ("I think we are late.", "think", "conclude", "I conclude that we are late."),
    ],
)
def test_edit_uses_clause_type_of_candidate(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize(
    ("text", "target", "candidate", "reason"),
    [
        ("He refused to sign it.", "refused", "reject", "does not take an infinitive"),
        ("She is learning the answer.", "learning", "know", "progressive"),
        ("It was a sleepy child.", "sleepy", "asleep", "cannot precede a noun"),
        ("This is very important.", "important", "main", "can only precede a noun"),
        ("She gave me two tips.", "tips", "advice", "uncountable"),
    ],
)
def test_candidate_that_cannot_fit_is_returned_only_on_request(suggester, text, target, candidate, reason):
    (suggestion,) = suggester.suggest(text, target, among=[candidate])
    assert reason in suggestion.caution
    assert suggestion.score < 0.011
    offered_lemmas = [suggestion.lemma for suggestion in suggester.suggest(text, target, top=100)]
    assert offered_lemmas
    assert candidate not in offered_lemmas


def test_adverb_moves_to_its_own_position(apply_candidate):
    assert apply_candidate("It is large enough to use.", "enough", "sufficiently") == "It is sufficiently large to use."


def test_light_verb_keeps_an_idiomatic_object(suggest_words):
    substitutes = suggest_words("May I make a suggestion?", "suggestion", top=3)
    assert len(substitutes) == 3
    assert "idea" not in substitutes
