import json

import pytest

from motjuste.errors import InputError
from motjuste.evaluation import labelled

BIG_RECORD = {"text": "A big, big dog.", "target": "big", "lemma": "big", "substitutes": {"Large": 3, "huge": 1}}
BIGGER_RECORD = {
    "text": "A bigger issue.",
    "span": [2, 8],
    "lemma": "big",
    "substitutes": {"major": 2},
    "opposites": ["small"],
    "judged": {"huge": 0.3, "fat": 0},
}


@pytest.fixture
def write_records(write_file):
    return lambda *records: write_file("labels.jsonl", "\n\n".join(map(json.dumps, records)))


def test_json_array_gives_the_same_items_as_json_lines(write_records, write_file):
    text = json.dumps([BIG_RECORD, BIGGER_RECORD], indent=1)
    items = labelled.read_records(write_file("labels.json", text))
    assert len(items) == 2
    assert items == labelled.read_records(write_records(BIG_RECORD, BIGGER_RECORD))
    with pytest.raises(InputError, match="record 2: A record needs"):
        labelled.read_records(write_file("labels.json", json.dumps([BIG_RECORD, {}])))
    with pytest.raises(InputError, match="line 4: This is not JSON"):
        labelled.read_records(write_file("labels.json", text.replace('"target"', "target")))


def test_method_and_its_saved_answers_get_equal_scores(get_metric_values, stub_suggester, write_records, tmp_path):
    stub_suggester.lemmas["fast"] = ["huge", "large"]
    path = write_records(BIG_RECORD, BIGGER_RECORD)
    values = get_metric_values("labelled", "--data", path, "--save-answers", tmp_path / "saved.json")
    # The first item's candidates are in the ideal order, and the second item's only gold word is third.
    assert values == {"BEST normalised": 0.1667, "OOT normalised": 0.5, "P@1": 0.5, "GAP": 0.6667}
    assert get_metric_values("labelled", "--data", path, "--answers", tmp_path / "saved.json") == values


def test_candidates_are_pooled_by_lemma_without_partly_accepted_words(write_records):
    candidates = labelled.read_candidates(write_records(BIG_RECORD, BIGGER_RECORD), "all")
    assert candidates["2"] == ["Large", "fat", "major", "small"]


@pytest.mark.parametrize(("lemma", "interval"), [("big", "0.5000-0.5000"), (None, "0.0000-1.0000")])
def test_records_of_one_lemma_are_resampled_together(run_eval, stub_suggester, write_records, lemma, interval):
    stub_suggester.lemmas["fast"] = ["huge"]
    path = write_records(BIG_RECORD | {"lemma": lemma}, BIGGER_RECORD | {"lemma": lemma})
    output = run_eval("labelled", "--data", path, "--lang", "en")
    assert f"P@1 0.5000 {interval}" in " ".join(output.split())
    assert "|data:labels.jsonl|lang:en|" in output
    assert "Published" not in output


def test_substitute_list_gets_votes_that_decay_with_rank(write_records):
    path = write_records(BIG_RECORD | {"substitutes": ["a", "b", "a"], "occurrence": 2, "pos": "adj"})
    (item,) = labelled.read_records(path)
    assert (item.votes, item.span, item.pos) == ({"a": 3, "b": 3 / 2**0.7}, (7, 10), "ADJ")


def test_record_keeps_its_opposites_and_acceptance_rates(write_records):
    (item,) = labelled.read_records(write_records(BIGGER_RECORD))
    assert (item.opposites, item.judged) == (("small",), {"huge": 0.3, "fat": 0})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"substitutes": []}, "needs `text`"),
        ({"substitutes": [" "]}, "`substitutes` must list words"),
        ({"substitutes": {"huge": True}}, "above zero"),
        ({"opposites": "small"}, "`opposites` must list words"),
        ({"judged": {"huge": 80}}, "from 0 to 1"),
        ({"judged": ["huge"]}, "from 0 to 1"),
        ({"occurrence": "2"}, "whole number"),
        ({"pos": 3}, "`pos` must"),
        ({"lemma": 3}, "`lemma` must"),
        ({"span": [5, 6]}, "contains no word"),
    ],
)
def test_invalid_record_is_reported_with_its_line_number(run_eval, write_records, fields, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        run_eval("labelled", "--data", write_records(BIG_RECORD, BIG_RECORD | fields))
