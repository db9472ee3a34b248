"""Tiny data sets in the real formats, a stub suggester, and in-process runs of `motjuste eval`."""

import gzip
import json
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from motjuste.cli.evaluate import evaluate
from motjuste.cli.options import SpreadCommand
from motjuste.errors import InputError
from motjuste.types import Edit, Suggestion

LS07_HEADER = '<?xml version="1.0" ?>\n<!DOCTYPE corpus SYSTEM "lexsub.dtd">\n<corpus lang="english">\n'
LS07_TRIAL_XML = """<lexelt item="park.n.v">
<instance id="7"><context>We did n&apos;t <head>park</head> by the café .</context></instance>
</lexelt></corpus>"""
LS07_TEST_XML = """<lexelt item="calm.a">
<instance id="301"><context>&#8220;A <head>calm</head> sea , &#8221; she said .</context></instance>
<instance id="302"><context>He is <head>calmer</head> now .</context></instance>
<instance id="303"><context>Nobody labelled this <head>calm</head> day .</context></instance>
</lexelt></corpus>"""
LS07_TRIAL_GOLD = "park.n.v 7 :: stop 2;pull up 1;pn 1;\n"
LS07_TEST_GOLD = "calm.a 301 :: still 3;flat 1;\ncalm.a 302 :: relaxed 2;composed 2;at ease 1;\n"

COINCO_XML = """<?xml version="1.0"?>
<document><sent><precontext>Before.</precontext><targetsentence>
    The fly didn’t fly far.
    </targetsentence><tokens>
<token id="XXX" wordform="The" lemma="the" posMASC="XXX" />
<token id="1" wordform="fly" lemma="fly" posMASC="NN" problematic="no"><substitutions>
  <subst lemma="insect" pos="NN" freq="3" /><subst lemma="bug" pos="NN" freq="1" /></substitutions></token>
<token id="2" wordform="did" lemma="do" posMASC="VBD" problematic="yes"><substitutions>
  <subst lemma="would" pos="MD" freq="1" /></substitutions></token>
<token id="XXX" wordform="n’t" lemma="n’t" posMASC="XXX" />
<token id="3" wordform="fly" lemma="fly" posMASC="VB" problematic="no"><substitutions>
  <subst lemma="go" pos="VV" freq="2" /><subst lemma="go" pos="NN" freq="1" /></substitutions></token>
</tokens></sent></document>"""

SWORDS_LABELS = {
    "vehicle": ["TRUE", "TRUE", "FALSE", "UNSURE"],
    "auto": ["TRUE", "FALSE", "FALSE"],
    "train": ["FALSE", "FALSE"],
    "ride": ["UNSURE"],
}


@pytest.fixture
def write_file(tmp_path):
    """Write UTF-8 text to a path relative to `tmp_path`, and return the absolute path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def ls07_directory(write_file, tmp_path):
    write_file("ls07/lexsub_trial.xml", LS07_HEADER + LS07_TRIAL_XML)
    write_file("ls07/lexsub_test.xml", LS07_HEADER + LS07_TEST_XML)
    write_file("ls07/gold.trial", "\n" + LS07_TRIAL_GOLD)
    write_file("ls07/gold.test", "\n" + LS07_TEST_GOLD)
    return tmp_path / "ls07"


@pytest.fixture
def malformed_ls07_directory(write_file):
    """One XML file with two roots, a split entity, and both UTF-8 and Latin-1 bytes."""
    directory = write_file("malformed/lst_all.gold", LS07_TRIAL_GOLD + LS07_TEST_GOLD).parent
    test_xml = LS07_TEST_XML.replace("&#8221;", "&#8221 ;").replace("Nobody", "Noël")
    content = (LS07_HEADER + LS07_TRIAL_XML).encode() + (LS07_HEADER + test_xml).encode("latin-1")
    (directory / "lst_all.xml").write_bytes(content)
    return directory


@pytest.fixture
def coinco_directory(write_file, tmp_path):
    write_file("coinco/devset-tokenIDs.txt", "1\n")
    write_file("coinco/testset-tokenIDs.txt", "2\n3\n")
    (tmp_path / "coinco" / "coinco.xml.gz").write_bytes(gzip.compress(COINCO_XML.encode()))
    return tmp_path / "coinco"


@pytest.fixture
def swords_directory(tmp_path):
    directory = tmp_path / "swords"
    directory.mkdir()
    target = {"context_id": "c:1", "target": "cars", "offset": 4, "pos": "NOUN", "extra": {"coinco_lemma": "car"}}
    data = {
        "contexts": {"c:1": {"context": "Two cars\n\tpassed."}},
        "targets": {"t:1": target},
        "substitutes": {f"s:{word}": {"target_id": "t:1", "substitute": word} for word in SWORDS_LABELS},
        "substitute_labels": {f"s:{word}": labels for word, labels in SWORDS_LABELS.items()},
    }
    (directory / "swords-v1.1_test.json.gz").write_bytes(gzip.compress(json.dumps(data).encode()))
    return directory


@pytest.fixture(scope="session")
def run_eval():
    """Run the command in this process, and return its output. Its errors propagate."""
    app = typer.Typer(rich_markup_mode=None)
    app.command(cls=SpreadCommand)(evaluate)

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def run_eval_json(run_eval):
    return lambda *arguments: json.loads(run_eval(*arguments, "--json"))


@pytest.fixture
def get_metric_values(run_eval_json):
    """Run the command, and return each metric's value."""
    return lambda *arguments: {name: figure["value"] for name, figure in run_eval_json(*arguments)["metrics"].items()}


@pytest.fixture
def stub_suggester(monkeypatch):
    """Replace `Suggester` with a stub, and return its settings and its call log.

    It suggests `lemmas[method]`, ranks candidates with `rank`, and fails to load the model "missing".
    """
    stub = SimpleNamespace(lemmas={}, rank=list, requests=[], calls=[])

    class StubSuggester:
        def __init__(self, lang, method, model):
            self.method = method
            self.model = model
            self.signature = f"{method}-{lang}@{model}"

        def load(self):
            if self.model == "missing":
                raise InputError("Unknown model")

        def suggest_many(self, requests):
            stub.requests += requests
            stub.calls.append((self.method, self.model))
            rankings = (stub.rank(request.among) if request.among else stub.lemmas[self.method] for request in requests)
            # Each word differs from its lemma, because only the lemma may be scored.
            return [[Suggestion(lemma.upper(), lemma, 0.5, Edit(0, 0, "")) for lemma in lemmas] for lemmas in rankings]

    monkeypatch.setattr("motjuste.api.Suggester", StubSuggester)
    return stub
