"""Tokenizing, parsing and expanding queries."""

import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motjuste.errors import InputError
from motjuste.phrases.patterns import expand_query
from motjuste.phrases.query import parse_query
from motjuste.phrases.syntax import QueryError, Wildcard
from motjuste.text.tokenization import detokenize, tokenize


def get_patterns(query, max_words=None, find_synonyms=lambda words, position: (), max_star_length=2):
    return expand_query(
        parse_query(query), max_star_length=max_star_length, max_words=max_words, find_synonyms=find_synonyms
    )


def format_patterns(query, **options):
    """Return each pattern as a string, with `_` for a plain wildcard and `RE` for one with a regex."""

    def format_unit(unit):
        if isinstance(unit, str):
            return unit
        return "RE" if unit.regex else "_"

    return [" ".join(map(format_unit, pattern.units)) for pattern in get_patterns(query, **options)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t use WELL-KNOWN ﬁxes", "don't use well-known fixes"),
        ("It cost $3.50, or 1,000 yen.", "it cost $ 3.50 , or 1,000 yen ."),
        ("cafe\u0301 -- 'so\u00adft'", "café - - ' soft '"),
        ("L’eau qu'il a bue aujourd'hui, c'mon", "l' eau qu' il a bue aujourd'hui , c'mon"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
    ],
)
def test_tokenize_normalizes_and_splits_terms(text, expected):
    assert tokenize(text) == expected.split()


def test_detokenize_restores_standard_spacing():
    text = 'he said, "pay $3.50 (or 5%) and/or go!" and left.'
    assert detokenize(tokenize(text)) == text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("The ? dog", ["the _ dog"]),
        ("a\u00a0?\u2003?", ["a _ _"]),
        ("a * b", ["a b", "a _ b", "a _ _ b"]),
        ("a ... b", ["a b", "a _ b", "a _ _ b"]),
        ("a … b", ["a b", "a _ b", "a _ _ b"]),
        ("a * [ c ] * b", ["a b", "a _ b", "a _ _ b"]),
        ("a +", ["a _", "a _ _"]),
        ('[ a b "c d" ]', ["a", "b", "c d"]),
        ("[a “c d”]", ["a", "c d"]),
        ("x [ a ]", ["x a", "x"]),
        ("x [abc]", ["x abc", "x"]),
        ('x [ a b "" ]', ["x a", "x b", "x"]),
        ('{ a "b c" }', ["a b c", "b c a"]),
        ("{ a a } {bc}", ["a a bc"]),
        ("a | b | A", ["a", "b"]),
        ("colo[u]r", ["color", "colour"]),
        ("[ reali[sz]e fl?w ]", ["realise", "realize", "RE"]),
        ("** ??", ["_ RE"]),
        (r"c\# \[ you\?", ["c # [ you ?"]),
        ("well, ?, it is (?) the ?.", ["well , _ , it is ( _ ) the _ ."]),
        ("x [ ] { }", ["x"]),
        ("", []),
    ],
)
def test_operators_expand_to_patterns(query, expected):
    assert format_patterns(query) == expected


@pytest.mark.parametrize(
    ("query", "matching_words", "other_words"),
    [
        ("m...d?", ["mode", "mda", "methods"], ["mod", "amode"]),
        ("Fl?w", ["flow", "fléw"], ["flw", "flows"]),
        ("f{or}m*", ["form", "from", "fooms"], ["fom", "farm"]),
        ("un+ed", ["united"], ["uned"]),
        ("*a[b]b*b", ["abb", "xabbxb"], ["ab"]),
        (r"?[\]-^]", ["a]", "a-", "a^"], ["ab"]),
    ],
)
def test_word_pattern_compiles_to_a_line_anchored_regex(query, matching_words, other_words):
    (pattern,) = get_patterns(query)
    (wildcard,) = pattern.units
    words = matching_words + other_words
    assert [word for word in words if wildcard.regex.fullmatch(word)] == matching_words
    assert wildcard.regex.findall("\n".join(["", *words])) == matching_words


def test_word_pattern_with_many_stars_does_not_backtrack():
    (pattern,) = get_patterns("*a" * 200 + "[a]" * 6 + "b")
    assert pattern.units[0].regex.fullmatch("a" * 500 + "b")
    assert not pattern.units[0].regex.fullmatch("a" * 500)


def test_pattern_records_original_case_and_operator_spans():
    pattern = get_patterns('In * [ "New York" Rome ] ?')[0]
    assert pattern.units == ("in", "new", "york", Wildcard())
    assert pattern.cased_terms == ("In", "New", "York", "")
    assert pattern.operator_spans == ((1, 1), (1, 3), (3, 4))


def test_synonyms_are_requested_once_with_context():
    calls = []

    def find_synonyms(words, position):
        calls.append((list(words), position))
        return ["huge", "very large", "Big"]

    patterns = format_patterns("[ a the ] #big ?", find_synonyms=find_synonyms, max_words=3)
    assert patterns == ["a big _", "a huge _", "the big _", "the huge _"]
    assert calls == [(["a", "big", "?"], 1)]


def test_synonyms_are_truncated_to_the_pattern_limit():
    synonyms = [f"w{number}" for number in range(50)]
    patterns = format_patterns("#a #b #c", find_synonyms=lambda words, position: synonyms)
    assert len(patterns) == 1000
    assert patterns[0] == "a b c"


def test_every_synonym_operator_keeps_a_synonym_or_the_query_is_rejected():
    def find_synonyms(words, position):
        return ["b", "c"]

    assert "b " * 8 + "b" in format_patterns("#a " * 9, find_synonyms=find_synonyms)
    for query in ("#a " * 10, "{ u v w x y z } #a"):
        with pytest.raises(InputError, match="only one substitute"):
            get_patterns(query, find_synonyms=find_synonyms)


@pytest.mark.parametrize("query", ["knows # much", "# much, he knows", "a |#\u00a0 much"])
def test_whitespace_may_follow_the_synonym_operator(query):
    assert parse_query(query).sequences == parse_query(re.sub(r"#\s+", "#", query)).sequences


def test_operators_that_scan_the_vocabulary_or_run_a_model_are_limited():
    with pytest.raises(InputError, match="21 # operators; the limit is 20"):
        parse_query("#a |" * 21)
    with pytest.raises(InputError, match=r"65 word patterns.*the limit is 64"):
        parse_query(f"[ {' '.join(f'{number}*' for number in range(65))} ]")
    assert parse_query(r"[a][b][c][d][e][f]\|*").sequences
    with pytest.raises(InputError, match="65 word patterns"):
        parse_query("[a][b][c][d][e][f]* g*")


def test_patterns_longer_than_max_words_are_dropped():
    assert len(get_patterns("a * b", max_words=5, max_star_length=5)) == 4
    assert len(get_patterns("* a *", max_words=5, max_star_length=5)) == 15
    assert format_patterns("a b ?.", max_words=3) == ["a b _ ."]
    with pytest.raises(InputError, match="longest phrases: 3 words"):
        get_patterns("a b c +", max_words=3)


@pytest.mark.parametrize(
    ("query", "offset", "expected_message"),
    [
        ("a [ b c", 2, "never closed"),
        ('[ "b c ]', 2, "never closed"),
        ("{ a ]", 0, "never closed"),
        ("a } b", 2, "closes nothing"),
        ("[ a { b } ]", 4, "cannot be nested"),
        ("[ a [bc] ]", 4, "cannot be nested"),
        ("[ a ? ]", 4, "not allowed in a set"),
        ("{ a #b }", 4, "not allowed in a set"),
        ("[ a | b ]", 4, "not allowed in a set"),
        ('a "b c"', 2, "only inside"),
        ("a #", 2, "plain word"),
        ("a # ?", 2, "plain word"),
        ("C# code", 1, r"Write \\#"),
        ("[ # a ]", 2, "not allowed in a set"),
        ("#r*", 0, "plain word"),
        ("a \\ b", 2, "backslash"),
        ("a { b c d e f g h }", 2, "the limit is 6"),
        ("{ a[bc] d e f g h }", 0, "more than 1,000"),
        ("a" + "[b]" * 7, 0, "optional letters"),
        ("How are you?", 11, r"`you \?` for a wildcard word, `you\\\?`"),
    ],
)
def test_syntax_error_has_a_caret_at_its_offset(query, offset, expected_message):
    with pytest.raises(QueryError) as error_info:
        parse_query(query)
    message, excerpt, caret_line = str(error_info.value).split("\n")
    assert re.search(expected_message, message)
    assert excerpt == query
    assert caret_line == " " * offset + "^"


def test_ambiguous_final_question_mark_defers_its_error():
    assert "`dog ?` for a wildcard" in str(parse_query("the big dog?").question_mark_error)
    assert parse_query("what is m...d?").question_mark_error is None
    assert format_patterns("how are { you? }") == ["how are RE"]


@pytest.mark.parametrize(
    "query",
    ["a " * 1001, "[ a b ] " * 200, "{ a b c d e f } " * 100, "a * " * 400],
    ids=["characters", "option sets", "order sets", "stars"],
)
def test_query_over_a_size_limit_is_rejected(query):
    with pytest.raises(InputError, match=r"limit is 2,000|more than 1,000"):
        get_patterns(query)


@given(st.text('ab ?*+#[]{}"|\\.,…(\0\u0301\ud800😀', max_size=12))
def test_arbitrary_query_raises_only_input_error_and_has_no_empty_pattern(query):
    with suppress(InputError):
        assert all(pattern.units for pattern in get_patterns(query))


@given(
    st.lists(st.sampled_from(["?", "the", "Dog", "l'", "d’eau", "it's", "a-b", ",", "x,", "3", "é_", "-"]), min_size=1)
)
def test_simple_query_fast_path_agrees_with_the_parser(words):
    # Tabs disable the fast path.
    assert parse_query(" ".join(words)).sequences == parse_query("\t".join(words) + "\t").sequences
