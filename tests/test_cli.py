import gc
import json
import logging
import subprocess
import sys
from types import SimpleNamespace

import pytest

from motjuste import InputError, Searcher, Suggester
from motjuste.cli import format_error, main, replace_parameters_with_flags

TEXT = "It was an enormous task."


@pytest.fixture
def run_main(monkeypatch, capsys, tmp_path):
    """Run the command line in this process, from an empty directory, without its process-wide side effects."""
    logger = logging.getLogger("motjuste")
    original_level = logger.level
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(gc, "freeze", lambda: None)
    # Typer installs its own hook.
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["motjuste", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(returncode=exit_info.value.code, stdout=stdout, stderr=stderr)

    yield run
    logger.setLevel(original_level)


@pytest.fixture
def run_suggest(run_main, suggester, monkeypatch):
    """Run `motjuste suggest` with the model that the session has loaded, and return its standard output."""
    pipeline = suggester.get_pipeline("en")
    monkeypatch.setattr(Suggester, "get_pipeline", lambda self, lang: pipeline)

    def run(*arguments):
        result = run_main("suggest", *arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


def test_table_previews_each_edit_without_interpreting_markup_or_control_codes(run_suggest):
    assert "[red]It[/] was a huge task." in run_suggest("[red]It[/] was an enormous \x1b task.", "enormous")


def test_json_matches_the_python_api(run_suggest, suggester):
    output = json.loads(run_suggest(TEXT, "enormous", "--top", 3, "--json"))
    expected = suggester.suggest(TEXT, "enormous", top=3)
    assert output == {"suggestions": [suggestion.to_json() for suggestion in expected]}
    assert output["suggestions"][0]["edit"] == {"start": 7, "end": 18, "text": "a huge"}


def test_without_a_word_every_content_word_is_a_target(run_suggest):
    targets = json.loads(run_suggest(TEXT, "--json"))["targets"]
    assert [(target["word"], target["span"]) for target in targets] == [("enormous", [10, 18]), ("task", [19, 23])]
    assert "job" in run_suggest(TEXT)


def test_among_ranks_comma_separated_candidates(run_suggest):
    suggestions = json.loads(run_suggest(TEXT, "task", "--among", "spoon, job", "--json"))["suggestions"]
    assert [suggestion["word"] for suggestion in suggestions] == ["job", "spoon"]


def test_text_with_a_leading_dash_is_not_parsed_as_an_option(run_suggest):
    assert "huge" in run_suggest(f"- {TEXT}", "enormous")


@pytest.mark.parametrize(
    ("name", "arguments"), [("a.typ", []), ("a.txt", ["--markup", "typst"]), ("a.org", ["--markup", "typst"])]
)
def test_markup_option_overrides_the_suffix(run_suggest, tmp_path, name, arguments):
    (tmp_path / name).write_text(f"{TEXT} // large remark")
    targets = json.loads(run_suggest(name, "--json", *arguments))["targets"]
    assert [target["word"] for target in targets] == ["enormous", "task"]


def test_utf16_file_is_parsed_by_its_suffix(run_suggest, tmp_path):
    (tmp_path / "a.tex").write_text("An enormous task. % large remark\r\n", encoding="utf-16")
    _, *rows = run_suggest("a.tex").splitlines()
    assert [row.split()[0] for row in rows] == ["enormous", "task"]


def test_file_over_the_length_limit_is_refused(run_main, tmp_path):
    (tmp_path / "a.txt").write_text("Big task.\n" * 1_000_001)
    result = run_main("suggest", "a.txt")
    assert result.returncode == 2
    assert "a.txt is longer than the limit of 10,000,000 characters" in result.stderr


def test_encoding_option_decodes_the_file(run_suggest, tmp_path):
    (tmp_path / "a.txt").write_text("The café had an enormous task.", encoding="mac-roman")
    assert "The café had a huge task." in run_suggest("a.txt", "enormous", "--encoding", "mac-roman")


@pytest.mark.parametrize("text", ["An enormous task is in notes.txt", "Enormous task at example.org"])
def test_sentence_that_ends_with_a_name_is_not_a_path(run_suggest, text):
    assert "huge" in run_suggest(text, "enormous").lower()


@pytest.mark.parametrize(("name", "cause"), [("a.org", "Org markup"), ("a.adoc", "AsciiDoc markup")])
def test_file_in_an_unsupported_markup_is_refused(run_main, tmp_path, name, cause):
    (tmp_path / name).write_text(TEXT)
    result = run_main("suggest", name)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["suggest", "missing.docx"], "no file missing.docx"),
        (["suggest", "b.tex", "task"], "no file b.tex"),
        (["suggest", "final report.docx"], "no file final report.docx"),
        (["suggest", "C:\\My Files\\draft (2).pdf"], "no file C:"),
        (["suggest", "./draft"], "no file ./draft"),
        (["suggest", "./"], "Cannot read"),
        (["suggest", TEXT, "--markup", "org"], "Org markup is not supported"),
        (["suggest", TEXT, "--markup", "word"], "Unknown markup 'word'"),
        (["suggest", TEXT, "--encoding", "cp1252"], "--encoding applies only to a file"),
        (["suggest", TEXT, "tiny"], "not in the text"),
        (["suggest", " "], "empty"),
        (["suggest", TEXT, "task", "--method", "slow"], "Choose from: fast"),
        (["suggest", TEXT, "task", "--model", "nowhere"], "Unknown model"),
        (["suggest", TEXT, "task", "--model", "."], "damaged or incomplete"),
        (["suggest", TEXT, "task", "--top", 0], "--top must be"),
        (["suggest", TEXT, "--among", "a,b"], "--among and --occurrence need a WORD"),
        (["search", "a ? dog", "--method", "counts"], "--method counts needs an index"),
        (["models", "fetch", "nothing"], "roberta-base"),
        (["batch", "absent.jsonl"], "absent.jsonl"),
        (["batch", "absent.jsonl", "--workers", 10_001], "--workers is 10,000"),
        (["augment", "absent.jsonl", "--min-score", 2], "--min-score must be"),
        (["train", "fast", "--data", "absent.jsonl", "-o", "out"], "absent.jsonl"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_status_2(run_main, arguments, cause):
    result = run_main(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("arguments", "message", "expected"),
    [
        pytest.param(["batch", "in.csv"], "Set `top` or `column`.", "Set --top or --column.", id="several-names"),
        pytest.param(["augment"], "`min_score`", "--min-score", id="underscore"),
        pytest.param(["search"], "`method=counts`", "--method counts", id="value"),
        pytest.param(["batch"], "`format`", "--format", id="trailing-underscore"),
        pytest.param(["batch"], "`output_path`", "--out", id="long-flag"),
        pytest.param(["index", "build", "corpus"], "`max_words`", "--max-words", id="subcommand"),
        pytest.param(["suggest", "augment"], "`rate`, `pos`", "`rate`, --pos", id="argument-named-like-a-command"),
        pytest.param(["suggest"], "`text`", "`text`", id="positional-argument"),
        pytest.param(["suggest"], "top, `motjuste train`", "top, `motjuste train`", id="not-a-parameter"),
        pytest.param([], "`top`", "`top`", id="no-command"),
    ],
)
def test_parameters_of_the_running_command_are_rewritten_as_flags(arguments, message, expected):
    assert replace_parameters_with_flags(message, arguments) == expected


def test_error_notes_are_not_rewritten_as_flags():
    error = InputError("Reduce `top`.")
    error.add_note("First error: `top` is invalid.")
    assert format_error(error, ["batch"]) == "motjuste: Reduce --top. First error: `top` is invalid."


@pytest.mark.parametrize(
    ("arguments", "expected_loads"),
    [
        ([], ["en fast", "en hybrid"]),
        (["--lang", "fr", "--best"], ["fr fast", "fr hybrid", "fr best"]),
        (["distilbert-base-uncased"], ["en hybrid"]),
        (["xlm-roberta-base"], ["fr fast", "fr hybrid"]),
        (["all-MiniLM-L6-v2"], ["en best"]),
    ],
)
def test_models_fetch_loads_the_methods_that_use_the_requested_models(run_main, monkeypatch, arguments, expected_loads):
    loads = []

    def create_fake(lang, method):
        return SimpleNamespace(load=lambda: loads.append(f"{lang} {method}"))

    for api_class in (Searcher, Suggester):
        monkeypatch.setattr(f"motjuste.cli.models.{api_class.__name__}", create_fake)
    result = run_main("models", "fetch", *arguments)
    assert (result.returncode, loads) == (0, expected_loads)
    assert result.stdout.count("Ready: ") == len(expected_loads)


@pytest.mark.usefixtures("suggester")
@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], {"numpy", "onnxruntime", "tokenizers", "torch"}),
        (["suggest", TEXT, "task"], {"huggingface_hub", "onnx", "torch", "transformers"}),
    ],
)
def test_command_does_not_import_unneeded_heavy_modules(arguments, forbidden_modules):
    command = [sys.executable, "-X", "importtime", "-m", "motjuste", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & forbidden_modules
