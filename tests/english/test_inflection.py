import pytest


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("Yesterday she selected a seat.", "selected", "choose", "Yesterday she chose a seat."),
        ("She has selected a seat.", "selected", "choose", "She has chosen a seat."),
        ("He attempts it daily.", "attempts", "try", "He tries it daily."),
        ("The train is halting now.", "halting", "stop", "The train is stopping now."),
        ("They postponed the vote.", "postponed", "put off", "They put off the vote."),
        ("She keeps putting off the vote.", "putting off", "delay", "She keeps delaying the vote."),
        ("He rose at dawn and left.", "rose", "get up", "He got up at dawn and left."),
        ("The kids were asleep.", "kids", "child", "The children were asleep."),
        ("Their opinions differ.", "opinions", "point of view", "Their points of view differ."),
        ("They seemed happy.", "seemed", "be", "They were happy."),
        ("She seemed happy.", "seemed", "be", "She was happy."),
        ("I feel tired.", "feel", "be", "I am tired."),
        ("They bought a house.", "bought", "purchased", "They purchased a house."),
        ("They bought a house.", "bought", "glorped", "They glorped a house."),
    ],
)
def test_substitute_matches_inflection_of_target(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("This road is wider than ours.", "wider", "big", "This road is bigger than ours."),
        ("It was an easier route.", "easier", "convenient", "It was a more convenient route."),
        ("That was the hardest part.", "hardest", "difficult", "That was the most difficult part."),
        ("We need a better plan.", "better", "superior", "We need a superior plan."),
        ("Take a more convenient route.", "convenient", "easy", "Take an easier route."),
        ("Take a more convenient route.", "more convenient", "easy", "Take an easier route."),
        ("It is the most suitable tool.", "suitable", "good", "It is the best tool."),
        ("It is more **useful** than that.", "useful", "good", "It is **better** than that."),
    ],
)
def test_substitute_matches_degree_of_target(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


def test_particle_moves_after_object_pronoun(apply_candidate):
    assert apply_candidate("They postponed it again.", "postponed", "put off") == "They put it off again."
    assert apply_candidate("We discovered it was late.", "discovered", "find out") == "We found out it was late."
    assert apply_candidate("They postponed her trip.", "postponed", "put off") == "They put off her trip."


def test_mass_noun_does_not_replace_plural(suggest_words):
    substitutes = suggest_words("She gave me two tips.", "tips", top=100)
    assert substitutes
    assert not {"informations", "advices", "information"} & set(substitutes)


def test_plural_only_noun_does_not_replace_singular(suggest_words):
    substitutes = suggest_words("His income is low.", "income", top=100)
    assert substitutes
    assert "earnings" not in substitutes


def test_phrase_does_not_repeat_next_word(suggest_words):
    substitutes = suggest_words("It depends on luck.", "depends", top=100)
    assert substitutes
    assert not [substitute for substitute in substitutes if substitute.endswith(" on")]


def test_regional_spelling_matches_context(suggest_words):
    assert "realise" in suggest_words("My neighbour's favourite pupils understand the risk.", "understand", top=30)
    assert "realize" in suggest_words("My neighbor's favorite pupils understand the risk.", "understand", top=30)


def test_pos_option_overrides_tagger(suggest_words):
    assert "gifts" in suggest_words("presents", "presents", pos="NOUN")
    assert "shows" in suggest_words("presents", "presents", pos="VERB")


@pytest.mark.parametrize(
    ("text", "mismatched_quantifiers"),
    [("They sold a lot of old cars.", {"much"}), ("There is a lot of water here.", {"many", "numerous"})],
)
def test_quantifier_agrees_with_noun(suggest_words, text, mismatched_quantifiers):
    substitutes = suggest_words(text, "a lot of", top=50)
    assert substitutes
    assert not mismatched_quantifiers & set(substitutes)


def test_invariant_noun_takes_number_from_verb(apply_candidate):
    assert apply_candidate("The data are noisy.", "data", "figure") == "The figures are noisy."


def test_collective_noun_with_plural_verb_gets_plural_substitute(apply_candidate):
    assert apply_candidate("The staff were friendly.", "staff", "worker") == "The workers were friendly."
