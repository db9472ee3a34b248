import re

import pytest


def parse_selection(marked_text):
    """Return the text without its `[brackets]`, and the span that they enclose."""
    return re.sub(r"[\[\]]", "", marked_text), (marked_text.index("["), marked_text.index("]") - 1)


@pytest.fixture
def suggest_marked(suggester):
    """A function that returns the text and the suggestions for the `[selection]` in a French text."""

    def suggest_marked(marked_text, **options):
        text, span = parse_selection(marked_text)
        return text, suggester.suggest(text, span, lang="fr", **options)

    return suggest_marked


@pytest.fixture
def apply_marked(suggest_marked):
    """A function that returns the text with one candidate, which must fit, in place of the `[selection]`."""

    def apply_marked(marked_text, candidate):
        text, (suggestion,) = suggest_marked(marked_text, among=[candidate])
        assert suggestion.caution is None
        return suggestion.edit.apply(text)

    return apply_marked


@pytest.fixture
def get_caution(suggester):
    """A function that returns the caution for one candidate in a French text."""

    def get_caution(text, target, candidate):
        (suggestion,) = suggester.suggest(text, target, among=[candidate], lang="fr")
        return suggestion.caution

    return get_caution
