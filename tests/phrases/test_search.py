"""The `hybrid` method with the shipped model, with and without an index."""

import json
import re
from itertools import permutations
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

import motjuste
from motjuste.cli import app
from motjuste.index.build import build_index
from motjuste.phrases.masked_lm import beam_search, cost
from motjuste.phrases.masked_lm.model import MaskedModel

CORPUS = "We annealed the wafer twice. " * 30 + "We cleaned the wafer once.\n\nThe zorblat dog barked. " * 20


@pytest.fixture(scope="module")
def index_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("search")
    (directory / "corpus.txt").write_text(CORPUS)
    build_index([directory / "corpus.txt"], directory / "index")
    return directory / "index"


def search_texts(query, **options):
    texts = [phrase.text for phrase in motjuste.search(query, **options)]
    assert texts
    return texts


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("as a ? of fact", "as a matter of fact"),
        ("it depends ? the weather", "it depends on the weather"),
        ("the same [ as like than ] before", "the same as before"),
        ("he is [ a an ] honest man", "he is an honest man"),
        ('we [ discussed "discussed about" ] the plan', "we discussed the plan"),
        ("{ of one the } best", "one of the best"),
        ("on the other h?nd", "on the other hand"),
        ("a [ photosynthetic photosynthesize ] organism", "a photosynthetic organism"),
        ("the United States of ?", "the United States of america"),
        (
            "She unlocked the ? with her key, and went into the house.",
            "She unlocked the door with her key, and went into the house.",
        ),
    ],
)
def test_expected_phrase_is_ranked_first(query, expected):
    assert search_texts(query)[0] == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("at the ? ? the day", "at the end of the day"),
        ("on the * hand", "on the other hand"),
        ("waiting + response", "waiting for a response"),
        ("a #big problem", "a major problem"),
        ("in the ? | at the ?", "at the time"),
        ("the colo[u]r red", "the colour red"),
        ("an un*able mistake", "an unacceptable mistake"),
    ],
)
def test_expected_phrase_is_in_the_top_ten(query, expected):
    assert expected in search_texts(query)


def test_synonym_is_inflected_and_agrees_with_the_article():
    assert "she purchased a car" in search_texts("she #bought a car")
    adjectives = [text.split()[1] for text in search_texts("a #big problem", top=30)]
    assert len(adjectives) > 1
    assert [adjective for adjective in adjectives if adjective[0] in "aeio"] == []


def test_synonym_operator_uses_the_given_suggester():
    edit = motjuste.Edit(4, 7, "zorblat")
    suggester = Mock(spec_set=["lang", "suggest"], lang=None)
    suggester.suggest.return_value = [Mock(word="zorblat", edit=edit)]
    phrases = motjuste.Searcher(lang="en", suggester=suggester).search("the #big dog")
    assert {phrase.text for phrase in phrases} == {"the big dog", "the zorblat dog"}
    assert [call.args for call in suggester.suggest.call_args_list] == [("the big dog", (4, 7))]


def test_order_set_returns_every_permutation():
    expected = map(" ".join, permutations(["only", "for", "members"]))
    assert sorted(search_texts("{ only for members }")) == sorted(expected)


def test_phrases_have_consistent_shares_fillers_and_spans():
    phrases = motjuste.search("The ? [ dog cat ] *", top=25)
    shares = [phrase.share for phrase in phrases]
    assert len({phrase.text for phrase in phrases}) == 25
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1)
    for phrase in phrases:
        assert phrase.text == " ".join(["The", *filter(None, phrase.fillers)])
        assert [phrase.text[start:end] for start, end in phrase.spans] == phrase.fillers
        assert phrase.count is None


def test_estimates_reflect_phrase_frequency():
    common_estimate, rare_estimate, ungrammatical_estimate = (
        motjuste.search(query)[0].estimate for query in ("one of the", "one old dog", "of one of of")
    )
    assert 50_000 < common_estimate < 1_000_000
    assert common_estimate > 1000 * rare_estimate > 0
    assert common_estimate > 1000 * ungrammatical_estimate


@pytest.mark.parametrize("query", ["how are you?", "you want some coffee?"])
def test_sentence_final_question_mark_is_rejected_with_an_explanation(query):
    with pytest.raises(motjuste.InputError, match="for a wildcard"):
        motjuste.search(query)


def test_index_contributes_its_words_and_counts(index_directory):
    phrases = motjuste.search("we ? the wafer", index=index_directory)
    assert [(phrase.fillers, phrase.count) for phrase in phrases[:2]] == [(["annealed"], 30), (["cleaned"], 20)]
    assert phrases[-1].count == 0
    assert all(phrase.estimate > 0 for phrase in phrases)


def test_unseen_context_backs_off_to_a_shorter_one(index_directory):
    assert motjuste.search("yesterday I saw the ? dog in the park", index=index_directory)[0].count is None
    assert "saw the zorblat dog" in search_texts("saw the ? dog", index=index_directory)


def test_search_many_equals_individual_searches():
    queries = ["the ? dog", "in * of", "the ? dog barked"]
    results = motjuste.Searcher().search_many(queries)
    assert [len(phrases) for phrases in results] == [10, 10, 10]
    assert results == [motjuste.search(query) for query in queries]


def run_search_command(*arguments):
    """Return the lines of the table, each split at whitespace."""
    result = CliRunner().invoke(app, ["search", *map(str, arguments)], catch_exceptions=False)
    return [line.split() for line in result.stdout.splitlines()]


def test_table_has_separate_count_and_estimate_columns(index_directory):
    header, first_row, *_ = run_search_command("we ? the wafer", "--index", index_directory)
    _bar, _share, count, estimate, *phrase = first_row
    assert header[:3] == ["Share", "Count", "Estimate"]
    assert count == "30"
    assert estimate[0] in "~<"
    assert phrase == ["we", "[annealed]", "the", "wafer"]


def test_table_has_no_estimate_column_for_a_method_without_estimates(index_directory):
    header, *_ = run_search_command("we ? the wafer", "--index", index_directory, "--method", "counts")
    assert header == ["Share", "Count", "Phrase"]


def test_batch_continues_after_an_invalid_query(run_cli, index_directory):
    records = [{"query": "the [ dog"}, {"query": "the ? dog", "top": 1}]
    stdin = "\n".join(map(json.dumps, records))
    process = run_cli("batch", "-", "--index", index_directory, "--method", "counts", stdin=stdin)
    failure, success = map(json.loads, process.stdout.splitlines())
    assert process.returncode == 2
    assert "never closed" in failure["error"]
    (phrase,) = success["phrases"]
    assert (phrase["text"], phrase["count"], phrase["estimate"]) == ("the zorblat dog", 20, None)


@pytest.mark.parametrize("query", ["? " * 11, "word " * 101 + "?"], ids=["wildcards", "words"])
def test_query_over_a_model_limit_is_rejected(query):
    with pytest.raises(motjuste.InputError, match="Shorten"):
        motjuste.search(query)


class ForwardPassError(Exception):
    """The query was accepted."""


@pytest.fixture
def forbid_forward_pass(monkeypatch):
    monkeypatch.setattr(MaskedModel, "encode_phrases", Mock(side_effect=ForwardPassError))


@pytest.mark.usefixtures("forbid_forward_pass")
def test_expensive_query_is_rejected_before_encoding_with_the_highest_allowed_top():
    query = "the " * 86 + "? " * 10
    with pytest.raises(motjuste.InputError, match="limit is 20,000") as error_info:
        motjuste.search(query, top=1000)
    max_top = int(re.search(r"`top` to (\d+)", str(error_info.value))[1])
    with pytest.raises(ForwardPassError):
        motjuste.search(query, top=max_top)
    with pytest.raises(motjuste.InputError, match=f"`top` to {max_top} "):
        motjuste.search(query, top=max_top + 1)


@pytest.mark.usefixtures("forbid_forward_pass")
def test_query_that_is_expensive_at_any_top_is_rejected_before_encoding():
    with pytest.raises(motjuste.InputError, match="Shorten the query, or use fewer operators"):
        motjuste.search("[ a the ] " * 9 + "dog " * 85 + "| cat", top=1, lang="en")


@pytest.mark.usefixtures("forbid_forward_pass")
@pytest.mark.parametrize(
    ("query", "top"),
    [
        ("* the * of *", 1000),
        ("{ a big red old wooden nice } ball", 1000),
        ("The committee said that it would review the plan before the end of the year and * the board.", 1000),
        ("the " * 90 + "? " * 10, 10),
    ],
)
def test_large_but_plausible_query_is_accepted(query, top):
    with pytest.raises(ForwardPassError):
        motjuste.search(query, top=top)


def test_search_that_exceeds_its_estimate_is_stopped(monkeypatch):
    monkeypatch.setattr(cost, "MAX_ENCODED_TOKENS", 100)
    with pytest.raises(motjuste.InputError, match="over 100 tokens"):
        motjuste.search("the ? ? ? dog")


def test_skipping_low_scoring_fillers_changes_no_result(monkeypatch):
    expected = motjuste.search("+ of ?", top=20)
    monkeypatch.setattr(beam_search._TopScores, "add_score", lambda *_: True)
    assert len(expected) == 20
    assert motjuste.search("+ of ?", top=20) == expected


def test_accented_word_does_not_inherit_the_probability_of_its_unaccented_token():
    assert all(text.isascii() for text in search_texts("waiting ? an answer"))


@pytest.mark.parametrize("query", ["waiting ? a response", "the ? dog", "? results", "a cup of ?"])
def test_single_wildcard_fast_path_agrees_with_beam_search(query):
    fast_phrases = motjuste.search(query, top=10)
    # The fast path does not support this many results.
    beam_phrases = motjuste.search(query, top=100)
    beam_estimates = {phrase.text: phrase.estimate for phrase in beam_phrases}
    assert len({phrase.text for phrase in fast_phrases} & {phrase.text for phrase in beam_phrases[:10]}) >= 9
    expected_estimates = [beam_estimates[phrase.text] for phrase in fast_phrases]
    assert [phrase.estimate for phrase in fast_phrases] == pytest.approx(expected_estimates, rel=0.3)
