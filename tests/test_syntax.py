"""Properties of the parser's decoder and of the edit builder, which both languages share."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from motjuste import languages
from motjuste.languages.edits import build_edit
from motjuste.languages.syntax import Word
from motjuste.substitution.parser import decode_heads
from motjuste.text.normalization import NormalizedSentence


@given(word_count=st.integers(1, 30), seed=st.integers(0, 1000))
def test_every_word_reaches_a_root(word_count, seed):
    heads = decode_heads(np.random.default_rng(seed).normal(size=(word_count, word_count)))
    ancestors = np.arange(word_count)
    for _ in range(word_count):
        ancestors = heads[ancestors]
    assert (heads[ancestors] == ancestors).all()


@given(
    replacements=st.dictionaries(st.integers(0, 5), st.sampled_from(["", "new", "two words"]), min_size=1),
    separator=st.sampled_from([" ", "  ", "\r\n"]),
)
def test_edit_replaces_only_the_given_words(replacements, separator):
    tokens = "alpha beta gamma delta epsilon zeta eta".split()
    text = separator.join(tokens) + "."
    sentence = NormalizedSentence(text, (0, len(text)))
    spans = languages.load_language("en").split_words(sentence.text)
    words = [Word(index, sentence.text[slice(*span)], span, "X", "OTHER", "root") for index, span in enumerate(spans)]
    edited_text = build_edit(sentence, words, replacements).apply(text)
    expected_text = " ".join(replacements.get(index, token) for index, token in enumerate(tokens)) + "."
    assert edited_text.split() == expected_text.split()
    assert edited_text == edited_text.strip()


def test_word_in_very_long_sentence_gets_its_own_frame(apply_candidate):
    text = "we wait and " * 80 + "we must comply with the rules" + " and we wait" * 80
    assert "we must follow the rules and" in apply_candidate(text, "comply", "follow")
