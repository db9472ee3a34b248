"""Train `fast`, `best`, `search` and `slim` end to end, on the real base models and very little data."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from motjuste import InputError, Searcher, Suggester, languages
from motjuste.cli import app
from motjuste.models import catalog, download
from motjuste.substitution.best.features import RERANKER_FEATURES, REVERSE_SUBSTITUTION_FEATURES
from motjuste.substitution.best.method import BestWeights
from motjuste.substitution.encoding import TAGGER_OUTPUT
from motjuste.substitution.fast.features import RANKER_FEATURES
from motjuste.substitution.fast.weights import FastWeights, load_tagger
from motjuste.substitution.parser import DependencyParser, ParserWeights
from motjuste.training import distillation, loop, lora, pruning
from motjuste.training.phrases import adapter as search_adapter
from motjuste.training.phrases import recipe as search_recipe
from motjuste.training.substitution import adapter as substitution_adapter
from motjuste.training.substitution import ranker, reranker
from motjuste.training.substitution import recipes as substitution_recipes
from motjuste.utils.arrays import unpack_words

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduced_workload", "temporary_cache")]

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
SYNONYMS_OF_ENORMOUS = {"huge", "immense", "massive", "mammoth", "monumental", "vast"}


@pytest.fixture(scope="session")
def english():
    return languages.load_language("en")


@pytest.fixture(scope="module")
def reduced_workload(english, cheap_model_loading):
    """Shrink the sample sizes. Fill the usual cache first, since `temporary_cache` links only existing entries."""
    for name in (english.base_models["fast"], english.base_models["search"], english.sentence_encoder):
        download.fetch_base_model(catalog.BASE_MODELS[name])
    replace(FastWeights.read_for_language(english), pruning_adapter={}).get_graph_directory(english)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lora, "_LONG_SEQUENCE_COUNT", 1)
        patch.setattr(lora, "_LONG_SEQUENCE_LENGTH", 30)
        patch.setattr(substitution_adapter, "_CALIBRATION_WINDOW_COUNT", 4)
        # With so few targets, an epoch is only one step.
        patch.setattr(ranker, "_EPOCHS", 40)
        patch.setattr(search_adapter, "_CALIBRATION_WINDOW_COUNT", 8)
        patch.setattr(search_adapter, "_BATCH_SIZE", 20)
        patch.setattr(search_recipe, "_CALIBRATION_NGRAM_COUNT", 20)
        patch.setattr(pruning, "_SAMPLE_BATCH_COUNT", 4)
        yield


@pytest.fixture
def small_teacher(monkeypatch):
    """Distill from the small model, as a language with no larger one does."""
    monkeypatch.setattr(distillation, "load_first_stage", lambda small: small)


@pytest.fixture
def train(tmp_path):
    """Run `motjuste train` in this process, and return its output directory."""

    def run_command(*arguments):
        app(["train", *map(str, arguments), "-o", str(tmp_path / "model")], standalone_mode=False)
        assert not (tmp_path / "model" / "unfinished").exists()
        return tmp_path / "model"

    return run_command


@pytest.fixture
def checkpoints(monkeypatch):
    """By checkpoint file name: its parameter names, but for LoRA's. An unfinished run resumes only if these match."""
    parameter_names = {}
    save_checkpoint = loop.save_checkpoint

    def record_and_save(checkpoint, path):
        assert list(checkpoint) == ["weights", "optimiser", "done"]
        parameter_names[path.name] = [name for name in checkpoint["weights"] if ".lora_" not in name]
        save_checkpoint(checkpoint, path)

    monkeypatch.setattr(loop, "save_checkpoint", record_and_save)
    return parameter_names


@pytest.fixture(scope="module")
def lines_by_sentence():
    lines = defaultdict(list)
    for line in (DATA_DIRECTORY / "en-model-labelled.jsonl").read_text(encoding="utf-8").splitlines():
        lines[json.loads(line)["text"]].append(line)
    return lines


@pytest.fixture
def labels_path(tmp_path, lines_by_sentence):
    """The 20 sentences that training from scratch needs: those with the most targets for their length."""
    sentences = sorted(lines_by_sentence, key=lambda text: len(text) / len(lines_by_sentence[text]))[:20]
    path = tmp_path / "labels.jsonl"
    path.write_text("\n".join(line for text in sentences for line in lines_by_sentence[text]), encoding="utf-8")
    return path


@pytest.fixture
def text_path(tmp_path, lines_by_sentence):
    path = tmp_path / "plain.txt"
    path.write_text("\n".join(list(lines_by_sentence)[::45]), encoding="utf-8")
    return path


def suggest_for_enormous(suggester):
    return {suggestion.word for suggestion in suggester.suggest("It was an enormous task.", "enormous")}


def test_fast_learns_the_substitutes_in_user_labels(train, checkpoints, tmp_path, suggester):
    texts = [f"The {who} fixed the bug {when}." for who in ("team", "intern", "vendor") for when in ("today", "again")]
    records = [{"text": text, "target": "bug", "substitutes": ["gremlin", "anomaly"]} for text in texts]
    (tmp_path / "labels.jsonl").write_text("\r\n".join(map(json.dumps, records)), encoding="utf-16")
    model = train("fast", "--data", tmp_path / "labels.jsonl")
    assert checkpoints == {"final adapter.pt": ["bias", "cosine"]}

    request = ("We fixed the bug in the parser.", "bug")
    assert {"gremlin", "anomaly"} <= {suggestion.word for suggestion in Suggester(model=model).suggest(*request)}
    shipped_words = [suggestion.word for suggestion in suggester.suggest(*request)]
    assert shipped_words
    assert "gremlin" not in shipped_words
    with pytest.raises(InputError, match="not empty"):
        train("fast", "--data", tmp_path / "labels.jsonl")


def test_fast_from_scratch_suggests_synonyms(train, checkpoints, labels_path):
    model = train("fast", "--from-scratch", "--data", labels_path, "--epochs", 1, "--seed", 1)
    assert list(checkpoints) == ["adapter.pt", "ranker.pt", "final adapter.pt"]
    assert unpack_words(FastWeights.read(model, "en").ranker["feature_names"]) == list(RANKER_FEATURES)
    assert len(SYNONYMS_OF_ENORMOUS & suggest_for_enormous(Suggester(model=model))) > 1


@pytest.mark.usefixtures("small_teacher")
def test_plain_text_distills_a_model_with_fewer_layers(train, checkpoints, labels_path, text_path, english):
    model = train("fast", "--from-scratch", "--data", labels_path, text_path, "--epochs", 1, "--seed", 1)
    assert list(checkpoints) == ["distillation.pt", "adapter.pt", "ranker.pt", "final adapter.pt"]
    weights = FastWeights.read(model, "en")
    assert weights.base.layers == english.distilled_layers
    assert weights.manifest["teacher's targets"] > 200


@pytest.fixture
def small_first_stage(monkeypatch, tmp_path, english):
    """Replace the large base model of `best` with seven layers of the small one, under another name."""
    small_base = catalog.BASE_MODELS[english.base_models["fast"]]
    stub = replace(small_base, name="stub", layers=english.distilled_layers)
    stub_download = tmp_path / "home" / "models" / stub.name / "download"
    stub_download.parent.mkdir(parents=True)
    stub_download.symlink_to(download.fetch_base_model(small_base))
    monkeypatch.setitem(catalog.BASE_MODELS, stub.name, stub)
    monkeypatch.setitem(catalog.BASE_MODELS, english.base_models["best"], stub)
    monkeypatch.setattr(substitution_recipes, "_BEST_TUNED_LAYER_COUNT", 2)


@pytest.mark.usefixtures("small_first_stage")
def test_best_trains_both_stages_and_suggests_synonyms(train, checkpoints, labels_path, monkeypatch):
    monkeypatch.setattr(reranker, "_MAX_TARGET_COUNT", 3)
    model = train("best", "--data", labels_path, "--epochs", 1, "--seed", 1)
    assert list(checkpoints) == ["adapter.pt", "ranker.pt", "checker.pt", "final adapter.pt"]
    feature_names = unpack_words(BestWeights.read(model, "en").reranker["feature_names"])
    assert feature_names == [*RERANKER_FEATURES, *REVERSE_SUBSTITUTION_FEATURES]
    assert len(SYNONYMS_OF_ENORMOUS & suggest_for_enormous(Suggester(method="best", model=model))) > 1


@pytest.fixture
def shallow_search_base(monkeypatch, english):
    """Train from scratch on only four layers. Shipped weights list their own layers, so they are unaffected."""
    base = catalog.BASE_MODELS[english.base_models["search"]]
    monkeypatch.setitem(catalog.BASE_MODELS, base.name, replace(base, layers=base.layers[:4]))


@pytest.mark.parametrize(
    ("options", "expected_checkpoints"),
    [([], ["adapter.pt"]), (["--from-scratch"], ["adapter.pt", "context.pt"])],
    ids=["continued", "from-scratch"],
)
@pytest.mark.usefixtures("shallow_search_base")
def test_search_learns_a_word_from_a_user_corpus(train, checkpoints, tmp_path, options, expected_checkpoints):
    sentences = [f"Then {who} annealed the wafer {when}." for who in ("we", "they") for when in ("twice", "in argon")]
    (tmp_path / "corpus.txt").write_text(" ".join(sentences * 20))
    model = train("search", "--data", tmp_path / "corpus.txt", "--windows", 140, *options)
    assert list(checkpoints) == expected_checkpoints
    assert checkpoints["adapter.pt"] == ["bias", "long"]
    assert Searcher(model=model).search("we ? the wafer")[0].fillers == ["annealed"]


def test_pruned_fast_model_is_smaller_and_agrees_with_the_shipped_one(train, checkpoints, labels_path, suggester):
    model = train("slim", "--base", "fast", "--data", labels_path, "--windows", 100, "--set", "share=0.9", "rank=4")
    assert checkpoints["slim model.pt"][-1] == "base.lm_head.dense.shift"
    pruning_adapter = FastWeights.read(model, "en").pruning_adapter
    retained_count = sum(len(channels) for name, channels in pruning_adapter.items() if name.endswith(".columns"))
    layer_count, attention_width, ffn_width = 7, 768, 3072
    assert 0.8 < retained_count / (layer_count * (attention_width + ffn_width)) < 0.95
    assert len(suggest_for_enormous(Suggester(model=model)) & suggest_for_enormous(suggester)) >= 7


def test_pruned_search_model_continues_training(train):
    model = train("slim", "--base", "search", "--data", DATA_DIRECTORY / "en-model-written.txt", "--windows", 100)
    assert json.loads((model / "manifest.json").read_text())["slim"][-1]["from"] == "slim weights"
    searcher = Searcher(model=model)
    assert [searcher.search("on the other ? of", top=top)[0].fillers for top in (10, 100)] == [["side"]] * 2


def test_parser_learns_its_treebank(train, english, tmp_path):
    rows = [
        "1 The the DET DT _ 2 det _ _",
        "2 {noun} {noun} NOUN NN _ 3 nsubj _ _",
        "3 broke break VERB VBD _ 0 root _ _",
        "4 windows window NOUN NNS _ 3 obj _ _",
    ]
    template = "\n".join(rows).replace(" ", "\t")
    treebank_path = tmp_path / "tiny.conllu"
    treebank_path.write_text("\n\n".join(template.format(noun=noun) for noun in ("storm", "ball", "boy", "blast")))
    model_directory = train("parser", "--data", treebank_path, "--epochs", 60)

    parser = DependencyParser(english, ParserWeights.read(model_directory, "en"))
    text = "The wind broke doors"
    spans = english.split_words(text)
    (states,) = load_tagger(english).encoder.encode([text])
    words = parser.parse(text, spans, states.pool_spans(spans, TAGGER_OUTPUT)).words
    arcs = [(word.relation, word.head and word.head.text) for word in words]
    assert arcs == [("det", "wind"), ("nsubj", "broke"), ("root", None), ("obj", "broke")]
