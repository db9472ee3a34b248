"""The `counts` method, compared with a brute-force count that matches each query as a regular expression."""

import random
import re
from collections import Counter
from itertools import permutations
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motjuste.errors import InputError
from motjuste.index import Index
from motjuste.index.build import build_index
from motjuste.phrases.counts import find_index_matches
from motjuste.phrases.patterns import expand_query
from motjuste.phrases.query import parse_query

WORDS = ["the", "of", "a", "form", "from", "color", "colour", "mode", "don't", "élan"]
SYNONYMS = {"form": ["mode", "a color"]}
LETTER = r"[\w']"
MAX_WORDS = 5


class Fragment(NamedTuple):
    """Part of a query, and a regex for the terms that it matches, with a space after each term."""

    text: str
    regex: str


def join_fragments(fragments):
    return Fragment(" ".join(text for text, _ in fragments), "".join(regex for _, regex in fragments))


def quote_fragments(fragments):
    text, regex = join_fragments(fragments)
    return Fragment(f'"{text}"', regex)


def create_option_set(entries):
    regexes = [entry.regex for entry in entries]
    if len(entries) == 1:
        regexes.append("")
    return Fragment(f"[ {join_fragments(entries).text} ]", f"(?:{'|'.join(regexes)})")


def create_order_set(entries):
    regexes = [join_fragments(order).regex for order in permutations(entries)]
    return Fragment(f"{{ {join_fragments(entries).text} }}", f"(?:{'|'.join(regexes)})")


LITERALS = st.sampled_from([*WORDS, ",", "unseen"]).map(lambda word: Fragment(word, f"{word} "))
WORD_PATTERNS = st.sampled_from(
    [
        Fragment("colo[u]r", "colou?r "),
        Fragment("f{or}m", "f[or]{2}m "),
        Fragment("[tm]?+", f"[tm]{LETTER}{{2,}} "),
        Fragment("??", f"{LETTER}{{2}} "),
        Fragment("*o...r", f"{LETTER}*o{LETTER}*r "),
        Fragment("?lan", f"{LETTER}lan "),
    ]
)
QUOTED_PHRASES = st.lists(LITERALS | WORD_PATTERNS, min_size=2, max_size=2).map(quote_fragments)
SET_ENTRIES = st.lists(LITERALS | WORD_PATTERNS | QUOTED_PHRASES, min_size=1, max_size=3)
OPERATORS = st.sampled_from(
    [
        Fragment("?", f"{LETTER}+ "),
        Fragment("*", f"(?:{LETTER}+ )*"),
        Fragment("...", f"(?:{LETTER}+ )*"),
        Fragment("+", f"(?:{LETTER}+ )+"),
        Fragment("#form", "(?:form |mode |a color )"),
        Fragment("#of", "of "),
        Fragment(r"\,", ", "),
    ]
)
FRAGMENTS = st.one_of(
    LITERALS, OPERATORS, OPERATORS, WORD_PATTERNS, SET_ENTRIES.map(create_option_set), SET_ENTRIES.map(create_order_set)
)
SEQUENCES = st.lists(FRAGMENTS, min_size=1, max_size=4).map(join_fragments)


@pytest.fixture(scope="module")
def sentences():
    rng = random.Random(0)
    weights = [12, 8, 5, 3, 2, 2, 1, 1, 1, 1, 2]
    return [rng.choices([*WORDS, ","], weights, k=rng.randint(1, 12)) for _ in range(700)]


@pytest.fixture(scope="module")
def index(sentences, tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    (directory / "text").write_text("\n\n".join(" ".join(sentence) for sentence in sentences), encoding="utf-8")
    build_index([directory / "text"], directory / "index", max_words=MAX_WORDS)
    return Index(directory / "index")


@pytest.fixture(scope="module")
def ngram_counts(sentences):
    """The brute-force count of each n-gram, whose key has a space after each term."""
    return Counter(
        join_terms(sentence[start : start + length])
        for sentence in sentences
        for length in range(1, MAX_WORDS + 1)
        for start in range(len(sentence) - length + 1)
    )


def join_terms(terms):
    return "".join(f"{term} " for term in terms)


def search_index(index, query, top=10, max_words=MAX_WORDS):
    def find_synonyms(words, position):
        return SYNONYMS.get(words[position], [])

    patterns = expand_query(
        parse_query(query), max_star_length=MAX_WORDS, max_words=max_words, find_synonyms=find_synonyms
    )
    return [(join_terms(terms), count) for _, terms, count in find_index_matches(index, patterns, top)]


@settings(max_examples=400)
@given(st.lists(SEQUENCES, min_size=1, max_size=2), st.sampled_from([1, 7, 10_000]))
def test_every_operator_agrees_with_brute_force(index, ngram_counts, sequences, top):
    query_regex = re.compile("|".join(sequence.regex for sequence in sequences))
    expected = {ngram: count for ngram, count in ngram_counts.items() if query_regex.fullmatch(ngram)}
    try:
        matches = search_index(index, " | ".join(sequence.text for sequence in sequences), top)
    except InputError as error:
        if "longest phrases" not in str(error):
            raise
        matches = []
    assert [count for _, count in matches] == sorted(expected.values(), reverse=True)[:top]
    assert len(dict(matches)) == len(matches)
    assert dict(matches).items() <= expected.items()


@given(st.lists(st.sampled_from([*WORDS[:4], ",", "unseen"]), max_size=MAX_WORDS))
def test_count_phrase_agrees_with_brute_force(index, ngram_counts, terms):
    assert index.count_phrase(terms) == ngram_counts[join_terms(terms)]


def test_results_for_a_smaller_top_are_a_prefix(index):
    matches = search_index(index, "? ? mode ? ?", 20)
    assert len(matches) == 20
    assert matches == search_index(index, "? ? mode ? ?", 200)[:20]


def test_final_punctuation_is_ignored_in_the_lookup(index):
    matches = search_index(index, "the of the of ?")
    assert matches
    assert search_index(index, "The of the of ?.") == [(f"{ngram}. ", count) for ngram, count in matches]


def test_query_longer_than_max_words_is_rejected(index):
    with pytest.raises(InputError, match="`max_words`"):
        search_index(index, "the of the of the ?", max_words=None)
