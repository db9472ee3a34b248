import re
import unicodedata

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from motjuste import InputError
from motjuste.text.normalization import NormalizedSentence
from motjuste.text.sentences import find_sentence_span
from motjuste.text.targets import locate_target
from motjuste.text.tokenization import iter_sentences_with_words

FRAGMENTS = [
    *"ab .\n*_`$<>[](){}\\'’“ﬁ🎉\u0301\u200d\ud800",
    "\r\n",
    "word ",
    "<b>",
    "&amp;",
    "Dr. ",
    "```",
    "HUGE",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join) | st.text(max_size=40)


def list_source_words(text):
    return [
        text[slice(*sentence.to_source_span(span))]
        for sentence, spans in iter_sentences_with_words(text)
        for span in spans
    ]


@given(TEXTS, TEXTS)
def test_span_round_trips_through_normalization(prefix, suffix):
    text = f"{prefix} zebra {suffix}"
    start = len(prefix) + 1
    span = start, start + len("zebra")
    sentence = NormalizedSentence(text, find_sentence_span(text, span))
    assume(sentence.source.trim_to_prose(span))
    normalized_span = sentence.to_normalized_span(span)
    assert sentence.text[slice(*normalized_span)] == "zebra"
    assert sentence.to_source_span(normalized_span) == span


@given(TEXTS)
def test_word_spans_are_sorted_and_disjoint(text):
    offsets = [
        offset
        for sentence, spans in iter_sentences_with_words(text)
        for span in spans
        for offset in sentence.to_source_span(span)
    ]
    assert offsets == sorted(offsets)


def test_sentence_longer_than_window_yields_each_word_once():
    assert list_source_words("alpha beta gamma " * 900) == ["alpha", "beta", "gamma"] * 900


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The  ﬁnal\r\n“cafe\u0301” 🎉 isn’t", 'The final "café" isn\'t'),
        ("- **Note:** see [the guide](a/b.md) or `run()`", "Note: see the guide or X"),
        ("Table~\\ref{t} is \\emph{big}~\\cite{x}, $a<b$", "Table X is big, X"),
        ('<p class="x">Fish &amp; chips</p>', "Fish & chips"),
        ("It costs $5 or $6, and 2 * 3 < 7 > 1", "It costs $5 or $6, and 2 * 3 < 7 > 1"),
        ("DO NOT OPEN A DOOR", "Do not open a door"),
    ],
)
def test_sentence_is_normalized(text, expected):
    assert NormalizedSentence(text, (0, len(text))).text == expected


def test_code_urls_and_identifiers_are_not_replaceable_words():
    text = "The dog's <mask> isn't `some code` at http://a.org/page, x_y main.py @bob.\n"
    text += "```\nskip this\n```\nWell-known end"
    assert list_source_words(text) == ["The", "dog", "at", "Well-known", "end"]


def test_sentence_splitting_handles_abbreviations_quotes_and_headings():
    text = "Dr. Lee left at 5 p.m. on Monday. She said “Stop!” Then\nshe slept\n\n# Title\nNext"
    spans = dict.fromkeys(find_sentence_span(text, match.span()) for match in re.finditer(r"\w+", text))
    expected = ["Dr. Lee left at 5 p.m. on Monday.", "She said “Stop!”", "Then\nshe slept", "Title", "Next"]
    assert [text[start:end].strip() for start, end in spans] == expected


@pytest.mark.parametrize(
    ("text", "target", "occurrence", "expected"),
    [
        ("attend the end", "end", 1, (11, 14)),
        ("end to _end_", "end", 2, (8, 11)),
        ("d’utiliser", "utiliser", 1, (2, 10)),
        ("Big and big", "big", 1, (8, 11)),
        ("Big news", "big", 1, (0, 3)),
        ("so diﬃcult", "difficult", 1, (3, 10)),
        (unicodedata.normalize("NFD", "café cafe"), "cafe", 1, (6, 10)),
        (unicodedata.normalize("NFD", "a naïve plan"), "naïve", 1, (2, 8)),
        ("we put\r\noff", "put off", 1, (3, 11)),
        ("well-known", (5, 10), 1, (5, 10)),
    ],
)
def test_locate_target_returns_source_span(text, target, occurrence, expected):
    assert locate_target(text, target, occurrence) == expected


@pytest.mark.parametrize("target", ["cat", "", (0, 99), (3, 3), (-1, 2), (1, 2), (0.5, 2), (True, 3), (1,), None, 7])
def test_invalid_target_raises_input_error(target):
    with pytest.raises(InputError):
        locate_target("a catalogue", target)
