import pytest

from motjuste.errors import InputError
from motjuste.evaluation import semdis
from motjuste.evaluation.benchmarks import detect_training_benchmark
from motjuste.evaluation.items import Predictions

SENTENCES_XML = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE corpus SYSTEM "lexsub.dtd">
<corpus lang="french"><lexelt item="filer.v">
<instance id="1"><context>Est - ce qu' il <head>file</head> chez Dupont &amp; fils ? </context></instance>
<instance id="2"><context>Ils <head>filent</head> . </context></instance>
</lexelt><lexelt item="ouvré.a">
<instance id="3"><context>C' est du bois <head>ouvré</head> . </context></instance>
</lexelt></corpus>"""
GOLD_V1 = """filer.v 1 ::  enfuir 3; partir 1;
filer.v 2 ::  enfuir 3; partir 1;
ouvré.a 3 ::  travaillé 2; mis en oeuvre 1; fini 1;
"""
GOLD_V2 = "filer.v 1 ::  enfuir 2.5; partir 1,5; rester 0.0;\nouvré.a 3 ::  travaillé 3; fini 1.0\n"


@pytest.fixture
def directory(write_file, tmp_path):
    write_file("test.xml", SENTENCES_XML)
    write_file("semdis_gold.txt", GOLD_V1)
    write_file("mapping.txt", "# Rules\n\ntravailler(ouvré.a)-->travaillé\n")
    return tmp_path


@pytest.fixture
def score_lines(get_metric_values, directory, write_file):
    """Return BEST, OOT and their normalized forms for the lines of an answer file."""

    def score(lines, *options):
        path = write_file("answers", lines)
        return list(get_metric_values("semdis", "--data", directory, "--answers", path, *options).values())

    return score


def test_unanswered_items_are_misses_and_duplicates_count_once(score_lines):
    assert score_lines("filer.v 1 :: partir ; partir ; s’enfuir ; enfuir") == [0.0833, 0.3333, 0.1111, 0.3333]


def test_only_the_first_ten_guesses_count(score_lines):
    assert score_lines(f"filer.v 1 :: {' ; '.join('abcdefghij')} ; enfuir") == [0, 0, 0, 0]


def test_rewrite_rule_applies_only_to_its_target(score_lines):
    lines = "ouvré.a 3 :: se travailler ; mis en œuvre\nfiler.v 1 :: travailler"
    assert score_lines(lines) == [0.1667, 0.25, 0.3333, 0.25]


def test_gold_v2_has_decimal_scores_and_fewer_items(score_lines, run_eval, directory, write_file):
    write_file("gold_v2.txt", GOLD_V2)
    assert score_lines("filer.v 1 :: partir")[0] == 0.0833
    assert score_lines("filer.v 1 :: partir", "--split", "v2") == [0.1875, 0.1875, 0.3, 0.1875]
    (directory / "semdis_gold.txt").unlink()
    assert "0.48  Desalle 2014 (v2)" in run_eval("semdis", "--data", directory, "--answers", directory / "answers")


def test_method_receives_detokenized_french(run_eval_json, stub_suggester, directory):
    stub_suggester.lemmas["fast"] = ["s'enfuir"]
    report = run_eval_json("semdis", "--data", directory, "--no-pos")
    request = stub_suggester.requests[1]
    assert (request.text, request.target, request.pos) == ("Est-ce qu'il file chez Dupont & fils ?", (13, 17), None)
    assert "|split:v1|items:3|method:fast-fr@None|pos:no|resample:lemma|" in report["signature"]
    assert report["metrics"]["BEST"]["published"] is None
    assert report["metrics"]["BEST normalised"]["published"]["value"] == 0.29


def test_items_of_one_target_are_resampled_together(directory):
    predictions = Predictions({"1": ["enfuir"], "3": ["travaillé"]})
    metrics = semdis.DATASET.compute_metrics(semdis.read(directory, "v1"), predictions)
    assert metrics["BEST normalised"].compute_interval() == (50, 100)


@pytest.mark.parametrize("names", [["a.txt"], ["a.json"], ["a.best", "a.oot"]])
def test_saved_answers_reproduce_the_scores(get_metric_values, stub_suggester, directory, names):
    stub_suggester.lemmas["fast"] = ["s'enfuir", "enfuir", "travailler"]
    paths = [directory / name for name in names]
    for path in paths:
        expected = get_metric_values("semdis", "--data", directory, "--save-answers", path)
    assert expected["BEST"] == 0.5
    assert get_metric_values("semdis", "--data", directory, "--answers", *paths) == expected


def test_txt_answers_are_saved_as_normalized_semdis_lines(run_eval, stub_suggester, directory):
    stub_suggester.lemmas["fast"] = ["s'enfuir", "enfuir", "travailler"]
    run_eval("semdis", "--data", directory, "--save-answers", directory / "a.txt")
    assert (directory / "a.txt").read_text(encoding="utf-8").endswith("ouvré.a 3 :: enfuir ; travaillé\n")


def test_tab_separator_is_rejected_and_comma_is_noted(score_lines, run_eval, directory, write_file):
    with pytest.raises(InputError, match="separated by tabs"):
        score_lines("filer.v 1 :: partir\tenfuir")
    path = write_file("answers", "filer.v 1 :: partir, enfuir")
    assert "hold a comma" in run_eval("semdis", "--data", directory, "--answers", path)


def test_semdis_is_not_a_training_benchmark(directory):
    assert detect_training_benchmark(directory) is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mapping.txt", "", "no rules"),
        ("mapping.txt", "a -> b", "mapping.txt, line 1"),
        ("semdis_gold.txt", "filer.v 1 :: partir", "gold.txt, line 1"),
        ("semdis_gold.txt", "", "no gold substitutes"),
        ("other_gold.txt", "filer.v 1 :: partir 1;", "second gold v1"),
        ("test.xml", SENTENCES_XML[:-40], "lacks item 3"),
    ],
)
def test_corrupt_file_is_rejected(score_lines, write_file, name, text, message):
    write_file(name, text)
    with pytest.raises(InputError, match=message):
        score_lines("filer.v 1 :: partir")
