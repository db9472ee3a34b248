"""Check the README and the manual: run their examples, resolve their links and paths, and regenerate the reference.

Examples run in this process, and share their loaded models. A command that would install, download, train or read a
public data set is not run: its arguments are parsed, or its script is looked up.
"""

import json
import lzma
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import typer

from motjuste import languages
from motjuste.api.registry import MethodSpec
from motjuste.cli import app
from motjuste.index.build import build_index

ROOT = Path(__file__).parents[1]
PACKAGE_DIRECTORY = ROOT / "src" / "motjuste"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]

CODE_BLOCK_PATTERN = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)
PARSE_ONLY_PATTERN = re.compile(
    r"\b(train|serve|eval (?!labelled --data own|text)\w+|models (fetch|remove))\b"
    r"|--ray|--model (google-bert|bart-base)"
)
LARGE_MODEL_PATTERN = re.compile(r"--method (best|promptsub|dropout|layers|mlm|cdlm)|cdlm|--model my-")
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!https?:)(?P<path>[^)#]*)#?(?P<anchor>[^)]*)\)")
REPOSITORY_PATH_PATTERN = re.compile(
    r"(?<![\w/.-])(?:src|tests|tools|benchmarks|licences|api|bulk|evaluation|languages|models|phrases|substitution|text"
    r"|web|data(?=/(?:en|fr)-))/[\w/*.-]*[\w*]"
)

CORPUS_TEXT = "Our results show that the method works. We are waiting for an answer from the old team. " * 20
INPUT_FILES = {
    "papers/first.txt": CORPUS_TEXT,
    "corpus/first.txt": CORPUS_TEXT,
    "thesis.tex": CORPUS_TEXT,
    "paper.tex": r"It was an \emph{enormous} task.",
    "reviews.csv": "review,label\nIt was a big task.,1\n",
    "requests.jsonl": '{"text": "It was a big task.", "target": "big"}\n',
    "own.jsonl": '{"text": "Les prix ont grimpé.", "target": "grimpé", "substitutes": ["monter"]}\n',
    "data/ls07/lexsub_trial.xml": '<corpus lang="english"><lexelt item="nice.a"><instance id="1">'
    "<context>A <head>nice</head> day .</context></instance></lexelt></corpus>",
    "data/ls07/gold.trial": "nice.a 1 :: fine 2;good 1;\n",
}
# The shipped weights replace the models that the examples train.
SHIPPED_WEIGHTS_BY_MODEL = {"my-model": "fast", "my-search": "search", "my-cdlm": "cdlm"}


def collect_examples(language):
    examples = []
    for path in PAGES:
        text = path.read_text(encoding="utf-8")
        for block in CODE_BLOCK_PATTERN.finditer(text):
            if block["language"] == language:
                line_number = text.count("\n", 0, block.start()) + 1
                marks = [pytest.mark.slow] if LARGE_MODEL_PATTERN.search(block["code"]) else []
                examples.append(pytest.param(block["code"], id=f"{path.name}:{line_number}", marks=marks))
    assert examples
    return examples


def read_prose(path):
    return CODE_BLOCK_PATTERN.sub("", path.read_text(encoding="utf-8"))


def list_anchors(path):
    """Return the anchor that GitHub generates for each heading."""
    headings = re.findall(r"^#+ (.*)", read_prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def split_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        yield from filter(None, map(str.strip, line.split(" && ")))


def parse_arguments(arguments):
    """Raise a usage error unless `arguments` are valid for the command line."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context("motjuste", arguments)


def run_pipeline(command):
    """Run a shell pipeline in a new process, and return its standard output."""
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    arguments = ["bash", "-o", "pipefail", "-c", command]
    return subprocess.check_output(arguments, env=os.environ | {"PATH": search_path}, encoding="utf-8")


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    for name, content in INPUT_FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content, encoding="utf-8")
    held_out_text = "Nous attendons une réponse de la vieille équipe."
    (directory / "held-out.txt.xz").write_bytes(lzma.compress(held_out_text.encode()))
    build_index([directory / "papers"], directory / "papers.idx", max_words=3)
    for model_name, weights_name in SHIPPED_WEIGHTS_BY_MODEL.items():
        (directory / model_name).symlink_to(languages.get_data_directory("en") / weights_name)
    return directory


@pytest.fixture(scope="module")
def shared_models():
    """Load each default model once, and not once for each command. The larger ones are used once, and not kept."""
    load_method = MethodSpec.load
    load_cached_method = cache(load_method)

    def load_shared_method(spec, *arguments):
        return (load_cached_method if spec.name == "fast" else load_method)(spec, *arguments)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(MethodSpec, "load", load_shared_method)
        yield


@pytest.fixture
def example_directory(template_directory, shared_models, tmp_path, monkeypatch):
    """Change to a new directory that contains the examples' input files."""
    shutil.copytree(template_directory, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("example_directory")
@pytest.mark.parametrize("block", collect_examples("sh"))
def test_shell_example_succeeds(block, request, capfd):
    for command in split_commands(block):
        command = command.removeprefix(".venv/bin/")
        match shlex.split(re.sub(r"^[A-Z_]+=\S+ ", "", command), comments=True):
            case ["motjuste", *arguments] if PARSE_ONLY_PATTERN.search(command):
                parse_arguments(arguments)
            case ["motjuste", *arguments]:
                assert not app(arguments, standalone_mode=False), command
                stdout = capfd.readouterr().out
                if "-o" in arguments:
                    assert Path(arguments[arguments.index("-o") + 1]).exists(), command
                else:
                    assert stdout, command
                    assert not re.search("No (suggestions|phrases)", stdout), command
            case ["echo", *_]:
                assert run_pipeline(command)
            case ["curl", url, "-d", body]:
                client = request.getfixturevalue("server").client
                response = client.post(url.removeprefix("localhost:6687"), content=body)
                assert response.status_code == 200
                (results,) = json.loads(response.content).values()
                assert results
            case ["python", "-m", module_name, *_]:
                assert (ROOT / module_name.replace(".", "/")).with_suffix(".py").exists()
            case ["python", script_path, *_]:
                assert (ROOT / script_path).exists()
            case [program, *_]:
                # `.ci/run` runs the commands that install and test.
                assert program in ("pip", "python3.14", "pytest", ".ci/run")


@pytest.mark.usefixtures("example_directory")
@pytest.mark.parametrize("block", collect_examples("python"))
def test_python_example_succeeds(block):
    # A comment that is a string literal is the expected value of its line.
    code_with_assertions = re.sub(r'^(\S.*?)  # ("[^"]*")$', r"assert \1 == \2", block, flags=re.MULTILINE)
    exec(code_with_assertions, {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = RELATIVE_LINK_PATTERN.findall(read_prose(page))
    assert links
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_repository_paths_exist():
    texts = [path.read_text(encoding="utf-8") for path in [*PAGES, ROOT / "NOTICE"]]
    paths = {path for text in texts for path in REPOSITORY_PATH_PATTERN.findall(text)}
    assert {"evaluation/scorer_lemmas.json.xz", "api/registry.py"} <= paths
    # Upper case marks a placeholder, as in `languages/LANG/data/METHOD`.
    globs = {re.sub(r"\b(LANG|CODE|METHOD)\b", "*", path) for path in paths}
    missing_paths = {glob for glob in globs if not [*ROOT.glob(glob), *PACKAGE_DIRECTORY.glob(glob)]}
    assert missing_paths == set()


def test_reference_page_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "tools" / "build_reference.py"))
    stored_page = generator["REFERENCE_PATH"].read_text(encoding="utf-8")
    assert stored_page == generator["build_reference"](), "Run `python -m tools.build_reference`."
