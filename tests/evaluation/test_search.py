"""The search data sets, metrics and breakdowns."""

import bz2
import json
import math
import tarfile
from pathlib import Path

import numpy as np
import pytest

from motjuste import languages
from motjuste.errors import InputError
from motjuste.evaluation import cloth, counts, text, wikitext
from motjuste.evaluation.breakdowns import compute_spearman, get_answer_class, get_mask_position
from motjuste.evaluation.queries import ClozeItem
from motjuste.evaluation.runner import evaluate
from motjuste.evaluation.search import score_fillers
from motjuste.index.build import build_index
from motjuste.phrases.query import parse_query
from motjuste.phrases.syntax import Literal, Wildcard
from motjuste.types import Phrase

WIKITEXT = """ = The heading of this page =

 Ada saw the dog , a well @-@ known pet from Rome .
 It is <unk> to me now .
"""
CLOTH_PASSAGE = {
    "article": "We didn't  _ the bus, so Tom  _ home.It was very late.",
    "options": [["catch", "Drive", "get on", "sell"], ["ran", "walked", "flew", "swam"]],
    "answers": ["A", "B"],
}
CLOTH_PASSAGE_NAME = "CLOTH/test/high/high1.json"
COUNT_LINES = "the dog\t20000000\t1\nThe cat\t1500000\t2\nthe cat\t1500000\t3\nthe 2\t900000\t4\ndog\t50000000\t5\n"


class StubSearcher:
    """Returns the same fillers and the same estimate for every query, and records the queries."""

    signature = "stub"

    def __init__(self, *fillers, estimate=None):
        self.fillers = fillers
        self.estimate = estimate
        self.queries = []

    def load(self):
        pass

    def search_many(self, queries, *, top):
        self.queries += queries
        return [
            [Phrase(query.replace("?", filler), [filler], 0.5, None, self.estimate) for filler in self.fillers]
            for query in queries
        ]


@pytest.fixture
def wikitext_directory(write_file):
    return write_file("wikitext/wiki.test.raw", WIKITEXT).parent


@pytest.fixture
def cloth_directory(write_file):
    return write_file(CLOTH_PASSAGE_NAME, json.dumps(CLOTH_PASSAGE)).parents[2]


@pytest.fixture
def counts_directory(write_file):
    return write_file("counts/phrases", COUNT_LINES).parent


@pytest.fixture
def french_text_path(tmp_path):
    path = tmp_path / "texte.txt.bz2"
    path.write_bytes(bz2.compress("Titre sans fin\n\nOui, Léa boit\nl’eau. Qui vient ce soir chez toi ?".encode()))
    return path


def sample_items(module, path, length, count=100):
    return module.sample_items(path, "test", [length], count).items_by_length[length]


def sample_query_answer_pairs(module, path, length, count=100):
    return [(item.query, item.answer) for item in sample_items(module, path, length, count)]


def test_wikitext_windows_exclude_headings_punctuation_compounds_and_capitalized_answers(wikitext_directory):
    assert set(sample_query_answer_pairs(wikitext, wikitext_directory, 4)) == {
        ("Ada ? the dog", "saw"),
        ("Ada saw ? dog", "the"),
        ("Ada saw the ?", "dog"),
    }


def test_smaller_sample_is_a_prefix_of_a_larger_one(wikitext_directory):
    larger_sample = sample_items(wikitext, wikitext_directory, 3)
    assert len(larger_sample) > 4
    assert sample_items(wikitext, wikitext_directory, 3, count=4) == larger_sample[:4]


def test_wikitext_sentences_are_detokenized_and_exclude_unknown_tokens(wikitext_directory):
    pairs = sample_query_answer_pairs(wikitext, wikitext_directory, "sentence")
    assert ("Ada saw the dog, a well-known ? from Rome.", "pet") in pairs
    assert all(query.startswith("Ada") for query, _ in pairs)


def test_query_operators_in_a_sentence_are_escaped():
    item = ClozeItem.from_text('Why "2 + 2" [sic]... a*b | #1 ', "is", " it?", {"is": 1})
    (parts,) = parse_query(item.query).sequences
    assert [part for part in parts if not isinstance(part, Literal)] == [Wildcard()]


def test_cloth_windows_contain_one_blank_in_lower_case_text_with_expanded_contractions(cloth_directory):
    assert set(sample_query_answer_pairs(cloth, cloth_directory, 5)) == {
        ("we did not ? the", "catch"),
        ("did not ? the bus", "catch"),
        ("not ? the bus so", "catch"),
        ("? the bus so tom", "catch"),
        ("the bus so tom ?", "walked"),
        ("bus so tom ? home", "walked"),
    }


def test_cloth_sentences_have_their_other_blanks_filled(cloth_directory):
    grades = {item.query: item.grades for item in sample_items(cloth, cloth_directory, "sentence")}
    assert grades["We didn't ? the bus, so Tom walked home."] == {"catch": 2, "drive": 1, "sell": 1}


def test_cloth_archive_gives_the_same_items_as_its_directory(cloth_directory, tmp_path):
    (tmp_path / "archive").mkdir()
    with tarfile.open(tmp_path / "archive" / "CLOTH.tar.gz", "w:gz") as archive:
        archive.add(cloth_directory, "CLOTH")
    items = sample_items(cloth, tmp_path / "archive", 3)
    assert items
    assert items == sample_items(cloth, tmp_path, 3)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"answers": ["A", ""]}, "not a CLOTH"), ({"article": 3}, "not a CLOTH"), ({"article": "_"}, "1 blanks but 2")],
)
def test_invalid_cloth_passage_is_reported_by_name(cloth_directory, write_file, fields, message):
    write_file(CLOTH_PASSAGE_NAME, json.dumps(CLOTH_PASSAGE | fields))
    with pytest.raises(InputError, match=f"high1.json .*{message}"):
        sample_items(cloth, cloth_directory, 3)


def test_truncated_cloth_archive_is_rejected(tmp_path):
    (tmp_path / "cloth.tar.xz").write_bytes(b"\xfd7zXZ\0 truncated")
    with pytest.raises(InputError, match="not a complete tar archive"):
        sample_items(cloth, tmp_path, 3)


def test_phrase_counts_are_summed_over_case_and_limited_to_letters(counts_directory):
    expected = {("the", "dog"): 20_000_000, ("the", "cat"): 3_000_000, ("dog",): 50_000_000}
    assert counts.read_phrase_counts(counts_directory) == expected


def test_every_counted_filler_is_graded():
    phrase_counts = {("a", "a"): 10_000_000, ("a", "b"): 2_000_000, ("b", "a"): 2_000_000, ("b", "b"): 5}
    items = counts.sample_phrases(phrase_counts, length=2, count=9)
    assert len(items) == 4
    for item in items:
        assert item.grades == ({"a": 3, "b": 2} if "a" in item.query else {"a": 2, "b": 1})


def test_text_windows_stay_inside_a_sentence_and_include_elided_words(french_text_path):
    pairs = sample_query_answer_pairs(text, french_text_path, 4)
    assert {pair for pair in pairs if "Léa" in pair[0]} == {("Léa ? l'eau", "boit"), ("Léa boit l' ?", "eau")}
    assert not any("Titre" in query or "Oui" in query for query, _ in pairs)


def test_text_sentences_keep_their_punctuation(french_text_path):
    queries = {item.answer: item.query for item in sample_items(text, french_text_path, "sentence")}
    assert queries.keys() == {"boit", "eau", "vient", "ce", "soir", "chez", "toi"}
    assert (queries["eau"], queries["toi"]) == ("Oui, Léa boit l' ? .", r"Qui vient ce soir chez ? \?")


def test_text_requires_a_language_and_words(run_eval, write_file):
    path = write_file("empty.txt", "")
    with pytest.raises(InputError, match="requires the language of the data"):
        run_eval("text", "--data", path)
    with pytest.raises(InputError, match="gives no query"):
        run_eval("text", "--data", path, "--lang", "en", "--lengths", "3,sentence")


def test_fillers_are_filtered_before_the_cutoff():
    item = ClozeItem.from_window(["a", "dog"], 1, {"dog": 2, "cat": 1})
    scores = score_fillers(item, ["Cat", "cat ", *["2"] * 40, "dog"])
    assert scores["MRR"] == (0.5, 1)
    assert scores["nDCG@10"][0] == pytest.approx((1 + 2 / math.log2(3)) / (2 + 1 / math.log2(3)))
    assert score_fillers(item, [*("x" * length for length in range(1, 31)), "dog"])["MRR"] == (0, 1)


def test_spearman_gives_ties_their_mean_rank():
    assert compute_spearman(np.array([1, 2, 2, 9.0]), np.array([1, 2, 3, 4.0])) == pytest.approx(0.9**0.5)
    assert compute_spearman(np.ones(3), np.arange(3.0)) == 0


@pytest.mark.parametrize(
    ("phrase", "mask_index", "word_class", "position"),
    [
        ("the big dog", 2, "NOUN_S", "last"),
        ("dog and cat", 0, "NOUN_M", "first"),
        ("has been eaten", 1, "VERB_AUX_M", "inside"),
        ("thinking of .", 1, "STOP", "last"),
    ],
)
def test_item_is_labelled_with_word_class_and_mask_position(phrase, mask_index, word_class, position):
    item = ClozeItem.from_window(phrase.split(), mask_index, {})
    assert get_answer_class(item, languages.load_language("en")) == word_class
    assert get_mask_position(item) == position


def test_report_has_breakdowns_notes_and_signature(wikitext_directory):
    systems = {"stub": StubSearcher("the", "dog")}
    report = evaluate("wikitext", wikitext_directory, systems=systems, lengths=[9, 4]).to_json()
    assert report["metrics"]["MRR"]["value"] == 0.5
    mrr_by_position = {position: figures["MRR"]["value"] for position, figures in report["by"]["position"].items()}
    assert mrr_by_position == {"inside": 0.5, "last": 0.5}
    assert report["by"]["class"]["DET_PRON"]["MRR"] == {"value": 1, "interval": [1, 1], "items": 1}
    assert report["notes"] == ["The data gives no query of length 9."]
    assert report["signature"].startswith("benchmark:wikitext|split:test|items:3|lengths:4|queries:2000|method:stub|")


@pytest.mark.parametrize(("lang", "has_word_classes"), [("en", True), ("fr", False)])
def test_word_class_breakdown_depends_on_the_language(french_text_path, lang, has_word_classes):
    report = evaluate("text", french_text_path, systems={"stub": StubSearcher("eau")}, lengths="4", lang=lang).to_json()
    assert ("class" in report["by"]) == has_word_classes
    assert f"|data:texte.txt.bz2|lang:{lang}|" in report["signature"]


def test_estimates_are_compared_per_billion_words(counts_directory):
    searcher = StubSearcher("dog", estimate=5e8)
    report = evaluate("counts", counts_directory, systems={"stub": searcher}, lengths="1", words=10**9).to_json()
    assert searcher.queries == ["dog"]
    assert report["frequencies"]["whole"]["1"]["signed error"]["value"] == 1


def test_index_only_method_misses_unobserved_and_long_phrases(run_eval_json, wikitext_directory, write_file, tmp_path):
    build_index([write_file("corpus.txt", "Ada saw the dog.")], tmp_path / "index", max_words=3)
    options = "--method", "counts", "--index", tmp_path / "index", "--lengths", "3,4,sentence"
    breakdowns = run_eval_json("wikitext", "--data", wikitext_directory, *options)["by"]
    mrr_by_status = {status: figures["MRR"]["value"] for status, figures in breakdowns["observed"].items()}
    assert mrr_by_status == {"observed": 1, "unobserved": 0}
    assert breakdowns["length"]["4"]["MRR"]["value"] == breakdowns["length"]["sentence"]["MRR"]["value"] == 0


def test_single_wildcard_method_gets_no_query_without_a_wildcard(run_eval, monkeypatch, counts_directory):
    searcher = StubSearcher("the")
    monkeypatch.setattr("motjuste.api.Searcher", lambda **_: searcher)
    run_eval("counts", "--data", counts_directory, "--method", "mlm")
    assert {query.count("?") for query in searcher.queries} == {1}


@pytest.mark.parametrize(("name", "expected"), [("wikitext", "0.14 / 0.29"), ("counts", "Spearman")])
def test_tables_are_printed_and_plotted(run_eval, monkeypatch, request, tmp_path, name, expected):
    monkeypatch.setattr("motjuste.api.Searcher", lambda **_: StubSearcher("the", "dog", estimate=1e4))
    directory = request.getfixturevalue(f"{name}_directory")
    assert expected in run_eval(name, "--data", directory, "--plot", tmp_path / "plot.svg")
    assert "Gap position" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lengths", "2"], "`lengths` cannot be '2'"),
        (["--lengths", "9"], "no query of length 9"),
        (["--split", "dev"], "Choose from: valid, test"),
        (["--split", "valid"], "has no wiki.valid.raw"),
        (["--plot", "plot.bmp"], "suffix must be one of"),
        (["--plot", Path("missing", "plot.png")], "Cannot write"),
        (["--no-pos"], "`no_pos` does not apply to wikitext"),
        (["--method", "counts"], "needs an index"),
    ],
)
def test_invalid_option_is_rejected(run_eval, wikitext_directory, options, message):
    with pytest.raises(InputError, match=message):
        run_eval("wikitext", "--data", wikitext_directory, *options)
