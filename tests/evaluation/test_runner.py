"""Running one method, from the command line and from Python."""

import subprocess
import sys

import pytest

from motjuste import api
from motjuste.cli import replace_parameters_with_flags
from motjuste.errors import InputError
from motjuste.evaluation.benchmarks import BENCHMARKS, DEFAULT_SPLIT
from motjuste.evaluation.runner import evaluate


@pytest.fixture(autouse=True)
def configure_stub(stub_suggester):
    stub_suggester.lemmas = dict.fromkeys(["fast", "best"], ("still", "vehicle", "relaxed"))
    stub_suggester.rank = reversed


def test_method_suggests_and_ranks_pooled_candidates(get_metric_values, stub_suggester, ls07_directory):
    values = get_metric_values("ls07", "--data", ls07_directory)
    candidates = ["composed", "flat", "relaxed", "still"]
    options = [(request.among, request.top, request.pos) for request in stub_suggester.requests]
    assert options == [(None, 10, "ADJ"), (candidates, 4, "ADJ")] * 2
    # GAP is the mean of (3 + 4/3) / 5 and (2/2 + 4/4) / 4.
    assert (values["best"], values["oot"], values["GAP"]) == (37.5, 57.5, 68.33)


def test_swords_requests_fifty_substitutes(get_metric_values, stub_suggester, swords_directory):
    assert get_metric_values("swords", "--data", swords_directory, "--no-pos")["F@10 lenient acceptable"] == 100
    request = stub_suggester.requests[0]
    assert (request.top, request.pos, request.target) == (50, None, (4, 8))


def test_json_has_intervals_published_results_and_signature(run_eval_json, coinco_directory):
    options = "--split", "dev", "--method", "best", "--model", "mine", "--no-pos"
    report = run_eval_json("coinco", "--data", coinco_directory, *options)
    assert report["signature"].startswith("benchmark:coinco|split:dev|items:1|method:best-en@mine|pos:no|")
    published = {"value": 16.8, "system": "ParaLS*", "split": "dev"}
    assert report["metrics"]["best"] == {"value": 0, "interval": [0, 0], "items": 1, "published": published}


def test_table_does_not_interpret_names_as_markup(run_eval, ls07_directory):
    output = run_eval("ls07", "--data", ls07_directory, "--model", "[/bold]:smile:")
    assert "method:fast-en@[/bold]:smile:|pos:yes" in output
    assert "best 37.50 0.00-75.00 2 23.31 CILex3 (test?)" in " ".join(output.split())


def test_python_report_equals_command_output(run_eval_json, ls07_directory):
    report = evaluate("ls07", str(ls07_directory), methods=["best"], split="all")
    assert report.scores["best"].metrics["best"].percentage == 25
    assert report.to_json() == run_eval_json("ls07", "--data", ls07_directory, "--method", "best", "--split", "all")


def test_custom_system_replaces_the_default_method(ls07_directory):
    report = evaluate("ls07", ls07_directory, systems={"mine": api.Suggester("en", "best", "custom")})
    assert list(report.scores) == ["mine"]
    assert "|method:best-en@custom|" in report.get_signature("mine")


@pytest.mark.parametrize("name", ["ls07", "coinco", "swords"])
def test_saved_json_reproduces_the_scores(get_metric_values, name, request, tmp_path):
    directory = request.getfixturevalue(f"{name}_directory")
    values = get_metric_values(name, "--data", directory, "--save-answers", tmp_path / "saved.json")
    assert "GAP" in values
    assert get_metric_values(name, "--data", directory, "--answers", tmp_path / "saved.json") == values


@pytest.mark.parametrize(
    ("name", "expected_line"), [("a.best", "calm.a 301 :: still"), ("a.oot", "calm.a 301 ::: still;vehicle;relaxed")]
)
def test_answers_are_saved_in_the_official_format(run_eval, ls07_directory, tmp_path, name, expected_line):
    run_eval("ls07", "--data", ls07_directory, "--save-answers", tmp_path / name)
    assert (tmp_path / name).read_text().splitlines()[0] == expected_line


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ls08", {}, "Unknown benchmark 'ls08'. Choose from: ls07, coinco, swords"),
        ("ls07", {"answers": ["a.oot"], "model": "mine"}, "`answers` runs no method"),
        ("ls07", {"answers": "a.oot"}, "`answers` must be a list"),
        ("ls07", {"methods": "fast"}, "`methods` must be a list"),
        ("ls07", {"methods": ["hybrid"]}, "Unknown method 'hybrid'"),
        ("ls07", {"methods": ["fast"], "systems": {"fast": None}}, "`systems` repeats 'fast'"),
        ("ls07", {"save_answers": "missing/a.json"}, "Cannot write .* `save_answers` must be"),
        ("ls07", {"queries": 5}, "`queries` does not apply to ls07, only to wikitext, cloth, counts, text"),
        ("labelled", {"split": "test"}, "`split` does not apply to labelled"),
        ("wikitext", {"queries": 0}, "`queries` must be a whole number"),
    ],
)
def test_invalid_argument_is_rejected_before_the_method_runs(stub_suggester, ls07_directory, name, arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(name, ls07_directory, **arguments)
    assert not stub_suggester.calls


def test_plot_is_rejected_for_substitution(run_eval, stub_suggester, ls07_directory, tmp_path):
    with pytest.raises(InputError, match="`plot` does not apply to ls07"):
        run_eval("ls07", "--data", ls07_directory, "--plot", tmp_path / "plot.png")
    assert not stub_suggester.calls


def test_command_line_rewrites_parameters_as_flags(ls07_directory):
    with pytest.raises(InputError) as caught:
        evaluate("ls07", ls07_directory, answers=["a.oot"], no_pos=True)
    assert replace_parameters_with_flags(str(caught.value), ["eval"]) == (
        "--answers runs no method. Add --method, or omit --model, --no-pos and --save-answers."
    )


def test_help_lists_benchmarks_splits_and_defaults(run_eval):
    output = " ".join(run_eval("--help").split())
    assert "Suggest: ls07, coinco, swords, semdis, labelled. Search: wikitext, cloth, counts, text." in output
    assert "wikitext, cloth: valid, test." in output
    assert "counts: 1,2,3,4,5" in output


@pytest.mark.parametrize("spec", BENCHMARKS.values(), ids=BENCHMARKS)
def test_benchmark_spec_is_consistent(spec):
    dataset = spec.load_dataset()
    assert (spec.lang is None) == ("lang" in spec.options)
    assert not spec.splits or DEFAULT_SPLIT in spec.splits
    assert not spec.training_split or (spec.training_split in spec.splits and dataset.file_patterns)


def test_importing_the_command_does_not_import_numpy():
    code = "import sys, motjuste.cli.evaluate; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
