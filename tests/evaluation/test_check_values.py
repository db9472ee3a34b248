"""Stored answers must get the scores that each task's official scorer gave them. The data is not in the repository."""

from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).parents[2].parent / "shared" / "data"

pytestmark = pytest.mark.skipif(not DATA_DIRECTORY.is_dir(), reason="The benchmark data is not beside the repository.")


def test_ls07_matches_the_official_scorer(run_eval_json):
    directory = DATA_DIRECTORY / "ls07"
    paths = directory / "answers/prototype.best", directory / "answers/prototype.oot"
    metrics = run_eval_json("ls07", "--data", directory, "--answers", *paths)["metrics"]
    figures = [(metrics[name]["value"], metrics[name]["items"]) for name in ("best", "best-mode", "oot", "oot-mode")]
    assert figures == [(24.46, 1696), (42.11, 1230), (63.33, 1696), (81.06, 1230)]


def test_swords_matches_the_official_scorer(get_metric_values):
    directory = DATA_DIRECTORY / "swords"
    assert get_metric_values("swords", "--data", directory, "--answers", directory / "answers/prototype_test.json") == {
        "F@10 lenient acceptable": 32.09,
        "F@10 lenient conceivable": 68.53,
        "F@10 strict acceptable": 27.01,
        "F@10 strict conceivable": 48.97,
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [("baseline_dicosyn", [0.0453, 0.3245, 0.127, 0.327]), ("flaubert_gaussian", [0.1036, 0.32, 0.289, 0.323])],
)
def test_semdis_matches_the_reference_scorers(get_metric_values, name, expected):
    directory = DATA_DIRECTORY / "semdis"
    values = get_metric_values("semdis", "--data", directory, "--answers", directory / f"answers/{name}.txt")
    assert [round(value, 3 if "normalised" in metric else 4) for metric, value in values.items()] == expected
