import json
from functools import partial

import pytest

from motjuste.errors import InputError

BEST_LINES = "calm.a 301 :: still\ncalm.a 302 :: sérène\n"
OOT_LINES = "calm.a 301 ::: flat;blue\ncalm.a 302 ::: relaxed;at-ease;\n"
RANKING_LINES = "calm.a 301 ::: still;blue;flat;composed;relaxed\ncalm.a 302 ::: relaxed;composed;flat;still\n"


@pytest.fixture
def score_ls07_files(get_metric_values, ls07_directory):
    return partial(get_metric_values, "ls07", "--data", ls07_directory, "--answers")


def test_answers_flag_accepts_several_files(get_metric_values, ls07_directory, write_file):
    best_path = write_file("a.best", BEST_LINES)
    oot_path = write_file("a.oot", OOT_LINES)
    values = get_metric_values("ls07", "--answers", best_path, oot_path, "--data", ls07_directory)
    assert (values["best"], values["oot"]) == (37.5, 42.5)
    assert "GAP" not in values
    assert get_metric_values("ls07", "--data", ls07_directory, "--answers", oot_path, "--answers", best_path) == values
    assert get_metric_values("ls07", "--data", ls07_directory, f"--answers={oot_path}", best_path) == values


def test_best_file_alone_gives_no_oot(score_ls07_files, write_file):
    assert score_ls07_files(write_file("a", BEST_LINES)) == {"best": 37.5, "best-mode": 100, "P@1": 50}


def test_file_that_ranks_every_candidate_gives_gap(score_ls07_files, write_file):
    values = score_ls07_files(write_file("ranking", RANKING_LINES), write_file("oot", OOT_LINES))
    assert (values["GAP"], values["oot"]) == (100, 42.5)


def test_split_is_scored_without_the_files_of_other_splits(score_ls07_files, ls07_directory, write_file):
    for name in ("gold.trial", "lexsub_trial.xml"):
        (ls07_directory / name).unlink()
    assert score_ls07_files(write_file("a", OOT_LINES))["oot"] == 42.5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encoding_and_line_endings_do_not_change_scores(score_ls07_files, write_file, encoding):
    path = write_file("a", BEST_LINES + OOT_LINES)
    expected = score_ls07_files(path)
    assert (expected["best"], expected["oot"]) == (37.5, 42.5)
    for newline in ("\r\n", "\r", " \n\n"):
        path.write_bytes((BEST_LINES + OOT_LINES).replace("\n", newline).encode(encoding))
        assert score_ls07_files(path) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_substitutes_are_sorted_by_score(get_metric_values, swords_directory, tmp_path, encoding):
    path = tmp_path / "a.json"
    pairs = [["train", -1], ["auto", 0.2], ["vehicle", 3]]
    path.write_text(json.dumps({"substitutes": {"t:1": pairs}}), encoding=encoding)
    values = get_metric_values("swords", "--data", swords_directory, "--answers", path)
    assert (values["F@10 strict conceivable"], values["GAP"]) == (80, 100)


def test_notes_report_unanswered_items_and_padded_guesses(run_eval_json, ls07_directory, write_file):
    path = write_file("a", "calm.a 301 ::: flat; still\ncalm.a 302 :::\n")
    unanswered_note, padding_note = run_eval_json("ls07", "--data", ls07_directory, "--answers", path)["notes"]
    assert unanswered_note == "Items with no answer, counted as misses: 1."
    assert padding_note.startswith("Guesses with a space at either end")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OOT_LINES + "\nstill;flat\n", "line 4: expected"),
        ("", "answers none of this split's items"),
        ("park.v 7 :: stop\n", "Check the benchmark and `split`"),
        ('{"substitutes":\n{"301": [}}', "line 2"),
        ("[]", 'has no "substitutes"'),
        ('{"substitutes": []}', "does not list its answers by id"),
        ('{"substitutes": {"301": ["still"]}}', "'301' is malformed"),
        ('{"substitutes": {"301": [["still", NaN]]}}', "'301' is malformed"),
    ],
)
def test_invalid_substitutes_file_is_rejected(score_ls07_files, write_file, content, message):
    with pytest.raises(InputError, match=message):
        score_ls07_files(write_file("a", content))


def test_conflicting_files_with_one_stem_are_rejected(score_ls07_files, write_file):
    with pytest.raises(InputError, match="answers item 301 again"):
        score_ls07_files(write_file("a", OOT_LINES), write_file("a.oot", OOT_LINES))


def test_swords_rejects_best_lines(run_eval, swords_directory, write_file):
    with pytest.raises(InputError, match="scores ranked lists"):
        run_eval("swords", "--data", swords_directory, "--answers", write_file("a", "car.n t:1 :: auto\n"))


def test_stored_query_matches_in_any_unicode_normalization_form(get_metric_values, write_file, tmp_path):
    write_file("wiki.test.raw", " Zoë saw Ada .\n")
    record = '{"query": "Zoe\u0308 ? Ada", "phrases": [{"text": "Zoe\u0308 saw Ada", "fillers": ["saw"]}]}'
    (tmp_path / "a.jsonl").write_text(record, encoding="utf-16")
    assert get_metric_values("wikitext", "--data", tmp_path, "--answers", tmp_path / "a.jsonl")["MRR"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("saw ? dog\tthe", "line 1: expected one object per line"),
        ('\n{"query": "saw ? dog", "phrases": ["the"]}', "line 2"),
        ('{"query": "saw ? dog", "phrases": [{"text": "saw dog", "fillers": []}]}', "line 1"),
        ('{"query": "saw ? dog", "phrases": [{"text": "x", "fillers": ["x"], "estimate": -1}]}', "line 1"),
        ('{"query": "other ?", "phrases": []}', "answers none of the queries"),
    ],
)
def test_invalid_phrases_file_is_rejected(run_eval, write_file, tmp_path, content, message):
    write_file("wiki.test.raw", " Ada saw the dog today .\n")
    with pytest.raises(InputError, match=message):
        run_eval("wikitext", "--data", tmp_path, "--answers", write_file("a.jsonl", content))
