"""Accuracy of the shipped models on the project's own development sets, which no model is trained on.

A floor is the measured value less about 0.015, which allows for other processors' int8 kernels. Raise it when a model
improves.
"""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from motjuste.cli import app

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


def read_dev_lines(lang):
    return (DATA_DIRECTORY / f"{lang}-model-labelled-dev.jsonl").read_text(encoding="utf-8").splitlines()


def assert_metrics_reach_floors(floors, *eval_arguments):
    """Run `motjuste eval` in this process, and compare its metrics with `floors`."""
    result = CliRunner().invoke(app, ["eval", *map(str, eval_arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    metrics = json.loads(result.stdout)["metrics"]
    metrics_below_floor = {name: metrics[name]["value"] for name in floors if metrics[name]["value"] < floors[name]}
    assert metrics_below_floor == {}


@pytest.mark.parametrize(
    ("lang", "method", "line_stride", "floors"),
    [
        ("en", "fast", 1, {"BEST normalised": 0.815, "OOT normalised": 0.875, "GAP": 0.905}),
        ("fr", "fast", 1, {"BEST normalised": 0.532, "OOT normalised": 0.66, "GAP": 0.557}),
        # `best` is slow, so it runs on every third line. On those lines `fast` is below both floors.
        pytest.param("en", "best", 3, {"BEST normalised": 0.86, "OOT normalised": 0.941}, marks=pytest.mark.slow),
    ],
)
def test_substitution_accuracy(tmp_path, lang, method, line_stride, floors):
    data_path = tmp_path / "dev.jsonl"
    data_path.write_text("\n".join(read_dev_lines(lang)[::line_stride]), encoding="utf-8")
    assert_metrics_reach_floors(floors, "labelled", "--data", data_path, "--lang", lang, "--method", method)


@pytest.mark.parametrize(("lang", "floor"), [("en", 0.421), ("fr", 0.421)])
def test_search_accuracy_on_seeded_windows(tmp_path, lang, floor):
    sentences = dict.fromkeys(json.loads(line)["text"] for line in read_dev_lines(lang))
    data_path = tmp_path / "dev.txt"
    data_path.write_text("\n\n".join(sentences), encoding="utf-8")
    options = ["--lang", lang, "--lengths", "3,5,sentence", "--queries", 200]
    assert_metrics_reach_floors({"MRR": floor}, "text", "--data", data_path, *options)
