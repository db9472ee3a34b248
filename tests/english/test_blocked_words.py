import pytest


@pytest.mark.parametrize(
    ("text", "target", "blocked_words"),
    [
        ("It was the best meal of the trip.", "best", "good better well worst"),
        ("Sales are increasing fast.", "increasing", "increased increase decreasing"),
        ("The colour has faded.", "colour", "color colours colors"),
        ("The soup is hot.", "hot", "cold chilly freezing"),
        ("She answered politely.", "politely", "rudely impolitely"),
        ("It is a likely outcome.", "likely", "unlikely improbable"),
    ],
)
def test_target_forms_and_antonyms_are_blocked(suggest_words, text, target, blocked_words):
    substitutes = suggest_words(text, target, top=200)
    assert substitutes
    assert not set(blocked_words.split()) & set(substitutes)


@pytest.mark.parametrize(
    ("text", "target", "blocked_words"),
    [
        ("A woman opened the door.", "woman", "bitch broad chick slut skirt"),
        ("He is a gay writer.", "gay", "queer fairy"),
        ("They teach disabled children.", "disabled", "crippled retarded lame"),
    ],
)
def test_slurs_and_insults_are_blocked(suggest_words, text, target, blocked_words):
    substitutes = suggest_words(text, target, top=200)
    assert substitutes
    assert not set(blocked_words.split()) & set(substitutes)


def test_insult_is_allowed_for_non_person_target(suggest_words):
    assert "broad" in suggest_words("The river is wide here.", "wide")


@pytest.mark.parametrize("target", ["The", "must", "42", "🎉"])
def test_function_word_number_or_symbol_has_no_substitutes(suggest_words, target):
    assert suggest_words("The team must hire 42 people 🎉", target) == []
