"""The Python interface to the default substitution method."""

import re
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import motjuste
from motjuste import InputError, Request, Suggester
from motjuste.models.runtime import OnnxEncoder

TEXT = "Moving the archive was an enormous task."
TWO_SENTENCES = "The old miller repaired his cart. Next morning Anna drove it quickly to the busy market."
NOISE_FRAGMENTS = ["🎉", "e\u0301", "ﬁ", "“", "\r\n", "<mask>", "</s>", "**", "`", "\ud800", " ", "x"]
NOISE = st.lists(st.sampled_from(NOISE_FRAGMENTS), max_size=8).map("".join)


def test_top_suggestion_has_a_word_a_lemma_and_an_edit():
    suggestion = motjuste.suggest(TEXT, "enormous")[0]
    assert (suggestion.word, suggestion.lemma) == ("huge", "huge")
    assert suggestion.edit.apply(TEXT) == "Moving the archive was a huge task."


def test_span_and_word_targets_give_the_same_sorted_suggestions(suggester):
    suggestions = suggester.suggest(TEXT, (26, 34), top=25)
    assert suggestions == suggester.suggest(TEXT, "enormous", top=25)
    assert len({suggestion.word for suggestion in suggestions}) == 25
    scores = [suggestion.score for suggestion in suggestions]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] < scores[0] < 1


def test_suggest_all_matches_suggest_for_each_content_word(suggester):
    targets = suggester.suggest_all(TWO_SENTENCES)
    content_words = "old miller repaired cart morning drove quickly busy market".split()
    assert [target.word for target in targets] == content_words
    for target in targets:
        assert TWO_SENTENCES[slice(*target.span)] == target.word
        assert target.suggestions
        assert target.suggestions == suggester.suggest(TWO_SENTENCES, target.span)
    assert [target.word for target in suggester.suggest_all(TWO_SENTENCES, pos="VERB")] == ["repaired", "drove"]


def test_results_are_independent_of_batching_and_threads(suggester):
    requests = [(TWO_SENTENCES, "cart"), Request(TEXT, "task", top=3), (TWO_SENTENCES, "busy"), (TWO_SENTENCES, "old")]
    expected = [suggester.suggest_many([request])[0] for request in requests]
    assert all(expected)
    unloaded_suggester = Suggester()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(unloaded_suggester.suggest_many, [requests] * 4)) == [expected] * 4


def test_each_sentence_is_encoded_once_across_calls():
    suggester = Suggester()
    with patch.object(OnnxEncoder, "encode", autospec=True, side_effect=OnnxEncoder.encode) as encode:
        assert suggester.suggest(TWO_SENTENCES, "cart")
        assert suggester.suggest_all(TWO_SENTENCES)
    encoded_sequences = [sequence for call in encode.call_args_list for sequence in call.args[1]]
    assert len(encoded_sequences) == 2


def test_among_ranks_exactly_the_user_candidates(suggester):
    candidates = ["banana", "tiny", "huge", "glorpish", *(f"w{index}" for index in range(10))]
    suggestions = suggester.suggest(TEXT, "enormous", among=candidates)
    assert sorted(suggestion.lemma for suggestion in suggestions) == sorted(candidates)
    assert suggestions[0].word == "huge"
    assert suggestions[0].score > 3 * suggestions[1].score


@pytest.mark.parametrize(
    "filler",
    [
        pytest.param("and the rain kept falling on the roof " * 400, id="many words"),
        pytest.param("語" * 3000, id="no spaces"),
    ],
)
def test_long_sentence_is_encoded_in_a_window_around_the_target(suggest_words, filler):
    assert "purchased" in suggest_words(f"{filler.rstrip()} so we bought a new umbrella {filler}", "bought")


@settings(max_examples=25)
@given(prefix=NOISE, suffix=NOISE)
def test_edit_preserves_the_surrounding_text(suggester, prefix, suffix):
    assume("`" not in prefix)  # It could open a code span around the target.
    text = f"{prefix} It was an enormous task {suffix}"
    (suggestion,) = suggester.suggest(text, "enormous", among=["huge"])
    assert suggestion.edit.apply(text) == f"{prefix} It was a huge task {suffix}"


def test_arbitrary_span_gets_edits_of_whole_words_or_raises_input_error(suggester):
    checked_edits = []

    @settings(max_examples=60)
    @given(text=NOISE | st.text(max_size=12), start=st.integers(0, 6), length=st.integers(1, 6))
    def check_span(text, start, length):
        try:
            suggestions = suggester.suggest(text, (start, start + length), among=["word", "7"])
        except InputError:
            return
        for suggestion in suggestions:
            edit = suggestion.edit
            assert max(edit.start, start) < min(edit.end, start + length)
            for boundary in (edit.start, edit.end):
                assert not re.fullmatch("[A-Za-z0-9]{2}", text[max(0, boundary - 1) : boundary + 1])
            checked_edits.append(edit)

    check_span()
    assert checked_edits, "No generated span had a suggestion."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"occurrence": 2}, "no occurrence 2"),
        ({"occurrence": 0}, "occurrence"),
        ({"top": 0}, "top"),
        ({"pos": "PRON"}, "part of speech"),
        ({"lang": "tlh"}, "language"),
        ({"among": "big"}, "among"),
        ({"among": []}, "among"),
        ({"among": ["big"] * 1001}, "limit"),
    ],
)
def test_invalid_option_raises_input_error(suggester, options, message):
    with pytest.raises(InputError, match=message):
        suggester.suggest(TEXT, "enormous", **options)
