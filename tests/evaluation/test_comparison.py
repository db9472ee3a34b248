"""Several systems in one report."""

import json
from functools import partial

import pytest

from motjuste.errors import InputError
from motjuste.index.build import build_index


@pytest.fixture(autouse=True)
def configure_stub_and_working_directory(stub_suggester, monkeypatch, tmp_path):
    stub_suggester.lemmas = {"fast": ["still", "relaxed"], "dropout": ["flat"]}
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_ls07(run_eval_json, ls07_directory):
    return partial(run_eval_json, "ls07", "--data", ls07_directory)


@pytest.mark.parametrize("methods", [["fast", "dropout"], ["fast,dropout"], ["fast", "--method", "dropout"]])
def test_methods_are_tested_against_the_first(run_ls07, methods):
    report = run_ls07("--method", *methods)
    assert report["comparison"]["best"] == {
        "fast": {"value": 37.5},
        "dropout": {"value": 12.5, "difference": -25, "interval": [-50, 0], "p": 1},
    }
    assert report["systems"]["dropout"] == run_ls07("--method", "dropout")


def test_table_lists_every_system_and_the_published_result(run_eval, ls07_directory):
    output = " ".join(run_eval("ls07", "--data", ls07_directory, "--method", "fast", "dropout").split())
    assert "best fast 37.50 dropout 12.50 -25.00 [-50.00,+0.00] 1.0000 CILex3 (test?) 23.31 published" in output
    assert "dropout: benchmark:ls07|split:test|items:2|method:dropout-en@None" in output


def test_method_can_override_the_shared_model(run_ls07, stub_suggester):
    run_ls07("--method", "fast", "fast=a,b/c", "dropout", "--model", "shared")
    assert stub_suggester.calls == [("fast", "shared"), ("fast", "a,b/c"), ("dropout", "shared")]


def test_saved_answers_reproduce_the_comparison(run_ls07):
    def list_figures(report):
        return [list(figures.values()) for figures in report["comparison"].values()]

    expected = list_figures(run_ls07("--method", "fast", "dropout=a/b", "--save-answers", "run.json"))
    assert len(expected) == 8
    assert list_figures(run_ls07("--answers", "run.fast.json", "run.dropout-a-b.json")) == expected


def test_conflicting_files_are_grouped_by_stem_in_any_order(run_ls07, write_file):
    lines = {
        "a.best": "calm.a 301 :: still",
        "b.best": "calm.a 301 :: flat",
        "a.oot": "calm.a 301 ::: still",
        "b.oot": "calm.a 301 ::: flat",
    }
    report = run_ls07("--answers", *(write_file(name, line) for name, line in lines.items()), "--method", "fast")
    values = {name: figure["value"] for name, figure in report["comparison"]["best"].items()}
    assert values == {"fast": 37.5, "a.best+a.oot": 37.5, "b.best+b.oot": 12.5}
    assert list(report["comparison"]["GAP"]) == ["fast"]


def test_files_with_one_name_are_distinguished_by_directory(run_ls07, write_file):
    names = ["first/out.oot", "second/out.oot"]
    for name, guess in zip(names, ["still", "flat"], strict=True):
        write_file(name, f"calm.a 301 ::: {guess}")
    assert list(run_ls07("--answers", *names)["systems"]) == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["fast", "fast"], "repeats 'fast'"),
        ([","], "names no method"),
        (["fast", "dropout=missing"], "Unknown model"),
        (["fast=a", "--model", "b"], "`model` is unused"),
        (["fast", "--answers", "missing.oot"], "Cannot read"),
        (["fast=a/b", "fast=a-b", "--save-answers", "run.json"], r"would write run\.fast-a-b\.json for both"),
    ],
)
def test_invalid_system_is_rejected_before_any_method_runs(run_ls07, stub_suggester, options, message):
    with pytest.raises(InputError, match=message):
        run_ls07("--method", *options)
    assert not stub_suggester.calls


def test_searchers_are_compared_at_each_length_and_plotted(run_eval_json, write_file, tmp_path):
    write_file("wiki.test.raw", " Ada saw the dog today .\n")
    build_index([write_file("corpus.txt", "Ada saw the dog today.")], tmp_path / "index", max_words=3)
    arguments = "wikitext", "--data", tmp_path, "--lengths", "3,4", "--method", "counts", "--index", "index"
    run_eval_json(*arguments, "--save-answers", "saved.jsonl")
    phrases = [{"text": f"saw {word} dog", "fillers": [word]} for word in ("a", "the")]
    record = json.dumps({"query": "saw ? dog", "phrases": phrases})
    write_file("other.jsonl", f'{record}\r\n\r\n{{"error": "Too long."}}\r\n')

    report = run_eval_json(*arguments, "--answers", "saved.jsonl", "other.jsonl", "--plot", "plot.svg")
    assert list(report["comparison"])[:3] == ["MRR, 3", "MRR, 4", "MRR, all"]
    counts, saved, other = report["comparison"]["MRR, 3"].values()
    assert (counts["value"], saved["difference"], saved["p"]) == (1, 0, 1)
    assert (other["value"], other["p"]) == (0.5 / 8, pytest.approx(2 / 2**8, abs=0.003))
    assert "other.jsonl" in (tmp_path / "plot.svg").read_text()
