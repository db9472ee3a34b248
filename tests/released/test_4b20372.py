"""Files that commit 4b20372 wrote, and names that its manual showed, against the current code."""

import csv
import json
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest

import motjuste

RELEASE_DIRECTORY = Path(__file__).with_name("4b20372")
EXPECTED_RESULTS = json.loads((RELEASE_DIRECTORY / "models" / "expected.json").read_bytes())
TOLERANCE = 0.03
"""Allows for other processors' int8 kernels."""


@pytest.mark.parametrize(
    ("index_name", "query", "expected_counts"),
    [
        ("text.idx", "waiting ? an", {"waiting for an": 3, "waiting on an": 1}),
        ("text.idx", "waiting ? an answer", {"waiting for an answer": 3, "waiting on an answer": 1}),
        ("text.idx", "however, the caf*", {"however, the café": 1}),
        ("counts.idx", "waiting ? an", {"waiting for an": 900, "waiting on an": 7}),
        ("counts.idx", "waiting", {"waiting": 5_000_000_000}),
    ],
)
def test_released_index_returns_its_counts(index_name, query, expected_counts):
    phrases = motjuste.search(query, index=RELEASE_DIRECTORY / index_name, method="counts")
    assert {phrase.text: phrase.count for phrase in phrases} == expected_counts


def test_index_info_verifies_the_index_and_keeps_its_keys(run_cli):
    info = json.loads(run_cli("index", "info", RELEASE_DIRECTORY / "text.idx", "--json").stdout)
    expected_summary = json.loads((RELEASE_DIRECTORY / "text.idx" / "index.json").read_bytes())["summary"]
    assert expected_summary
    assert info.items() >= expected_summary.items()


@pytest.fixture
def interrupted_runs(tmp_path):
    """Copy the input, partial output and resume state of two interrupted runs into the working directory."""
    shutil.copytree(RELEASE_DIRECTORY / "interrupted", tmp_path, dirs_exist_ok=True)


@pytest.mark.usefixtures("interrupted_runs", "suggester")
def test_interrupted_batch_resumes_and_keeps_its_failures(run_cli, tmp_path):
    partial_output = (tmp_path / "out.jsonl").read_bytes()
    process = run_cli("batch", "in.jsonl", "-o", "out.jsonl", "--top", 1)
    assert "Resuming after 4 records" in process.stderr
    assert "1 of 6 records failed (2)" in process.stderr
    output = (tmp_path / "out.jsonl").read_bytes()
    assert output.startswith(partial_output)
    assert [json.loads(line)["id"] for line in output.splitlines()] == list(range(6))


@pytest.mark.usefixtures("interrupted_runs", "suggester")
def test_interrupted_augment_resumes_from_its_staged_records(run_cli, tmp_path):
    process = run_cli("augment", "in.csv", "-o", "out.csv", "--seed", 3)
    assert (process.returncode, process.stderr) == (0, "Resuming after 4 records.\n")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == list("012345")
    assert rows[2]["text"] == "The strategy is simple."
    assert motjuste.Augmented.from_json(rows[2]).undo() == "The plan is simple."


@pytest.mark.slow
@pytest.mark.usefixtures("temporary_cache")
@pytest.mark.parametrize(
    ("method", "text", "target"),
    [("fast", "It was an enormous task.", "enormous"), ("best", "C'était une tâche délicate.", "tâche")],
)
def test_released_substitution_model_reproduces_its_scores(method, text, target):
    suggester = motjuste.Suggester(method=method, model=RELEASE_DIRECTORY / "models" / method)
    scores = {suggestion.word: suggestion.score for suggestion in suggester.suggest(text, target)}
    expected_scores = EXPECTED_RESULTS[method]
    assert {word: scores.get(word) for word in expected_scores} == pytest.approx(expected_scores, abs=TOLERANCE)


@pytest.mark.slow
@pytest.mark.usefixtures("temporary_cache")
@pytest.mark.parametrize(("model_name", "method"), [("search", "hybrid"), ("mlm", "mlm")])
def test_released_search_model_reproduces_its_shares(model_name, method):
    searcher = motjuste.Searcher(method=method, model=RELEASE_DIRECTORY / "models" / model_name)
    shares = {phrase.text: phrase.share for phrase in searcher.search("a cup of ?", top=5)}
    assert shares == pytest.approx(EXPECTED_RESULTS[model_name], abs=TOLERANCE)


@pytest.mark.parametrize(
    "qualified_name",
    [
        "bulk.workers:Augmenting",
        "bulk.workers:Answering",
        "bulk.task:keep_to_one_thread",
        "evaluation.ls07:read",
        "evaluation.benchmarks:score",
        "phrases.cdlm:Reader.write",
    ],
)
def test_documented_name_is_defined_in_its_documented_module(qualified_name):
    module_name, _, _ = qualified_name.partition(":")
    assert resolve_name(f"motjuste.{qualified_name}").__module__ == f"motjuste.{module_name}"
