"""Training and searching with the `mlm` and `cdlm` baselines, mostly on tiny models with random weights."""

import json
from dataclasses import replace
from pkgutil import resolve_name

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from motjuste import InputError, Searcher
from motjuste.api.registry import TRAINERS
from motjuste.cli import app
from motjuste.index import Index
from motjuste.index.build import build_index
from motjuste.phrases import cdlm
from motjuste.training import loop
from motjuste.training.baselines.fill_mask import find_ranked_fillers
from motjuste.training.config import TrainingConfig

pytestmark = pytest.mark.slow
TEXT = "We annealed it. " * 120 + "We etched it. " * 20 + "We dropped it. " * 5 + "They polished one lens. " * 100
METHODS = ("mlm", "cdlm")


@pytest.fixture(scope="module")
def corpus_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text(TEXT)
    return path


@pytest.fixture(scope="module")
def index_path(corpus_path):
    path = corpus_path.with_suffix(".idx")
    build_index([corpus_path], path)
    return path


@pytest.fixture(scope="module")
def tiny_tokenizer():
    special_tokens = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "mask_token": "<mask>"}
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(special_tokens=list(special_tokens.values()), show_progress=False)
    tokenizer.train_from_iterator([f" {TEXT.lower()} 1 2 3"], trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens)


@pytest.fixture(scope="module")
def tiny_models(tmp_path_factory, tiny_tokenizer):
    """By method: a transformers directory with a tiny model that has random weights."""
    token_options = {"vocab_size": len(tiny_tokenizer), "pad_token_id": tiny_tokenizer.pad_token_id}
    stack_options = {
        f"{stack}_{name}": value
        for stack in ("encoder", "decoder")
        for name, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 64}.items()
    }
    mlm_config = transformers.DistilBertConfig(
        dim=64, hidden_dim=64, n_layers=2, n_heads=4, initializer_range=0.05, **token_options
    )
    cdlm_config = transformers.BartConfig(
        d_model=64, init_std=0.1, tie_word_embeddings=False, **stack_options, **token_options
    )
    torch.manual_seed(0)
    models_by_method = {
        "mlm": transformers.DistilBertForMaskedLM(mlm_config),
        "cdlm": transformers.BartForConditionalGeneration(cdlm_config),
    }
    directories = {method: tmp_path_factory.mktemp(method) for method in METHODS}
    for method, model in models_by_method.items():
        # LoRA does not train the output embeddings, so their norms must be large enough for confident predictions.
        torch.nn.init.normal_(model.get_output_embeddings().weight, std=0.3)
        model.save_pretrained(directories[method])
        tiny_tokenizer.save_pretrained(directories[method])
    return directories


@pytest.fixture
def train(corpus_path, index_path, tiny_models, tmp_path):
    """Fine-tune a tiny model, and return its output directory. `options` override fields of TrainingConfig."""

    def run_trainer(method, settings=None, *, name="model", windows=3000, **options):
        config = TrainingConfig(
            data=[corpus_path],
            output_directory=tmp_path / name,
            length={"windows": windows},
            from_scratch=True,
            base=str(tiny_models[method]),
            index=index_path if method == "cdlm" else None,
            settings={"batch": "32", "rank": "16", "rate": "0.005"} | (settings or {}),
        )
        resolve_name(TRAINERS[method].entry_point)(replace(config, **options))
        return config.output_directory

    return run_trainer


def get_fillers(phrases):
    return [phrase.fillers[0] for phrase in phrases]


@pytest.mark.parametrize(("method", "full"), [("mlm", False), ("mlm", True), ("cdlm", False)])
def test_tiny_model_learns_its_corpus(train, method, full):
    model = train(method, {"rate": "0.005" if full else "0.01"}, full=full, windows=6000)
    loss = json.loads((model / "manifest.json").read_text())["loss"]
    assert loss["after"] < loss["before"] / 3
    results = Searcher(method=method, model=model).search_many(["we ? it", "They ? one lens", "polished one ?"])
    assert [phrases[0].text for phrases in results] == ["we annealed it", "They polished one lens", "polished one lens"]
    assert not (model / "unfinished").exists()


@pytest.mark.parametrize("lead", ["true", "false"])
def test_cdlm_learns_to_generate_the_graded_result_list(train, lead):
    reader = cdlm.Reader(train("cdlm", {"lead": lead}, full=True))
    assert reader.write("we ? it") == [("annealed", 3), ("etched", 2), ("dropped", 1)]
    assert reader.write("they ? one") == [("polished", 3)]


def test_mlm_with_an_index_learns_its_top_filler_instead_of_the_corpus_word(train, tmp_path):
    (tmp_path / "counts.txt").write_text("we dropped it\t900\n")
    build_index([tmp_path / "counts.txt"], tmp_path / "counts.idx", counts=True, max_words=3)
    model = train("mlm", index=tmp_path / "counts.idx")
    assert get_fillers(Searcher(method="mlm", model=model).search("we ? it"))[0] == "dropped"


def test_ranked_fillers_have_the_index_counts(index_path):
    vocabulary = {"annealed", "etched", "dropped"}
    ngrams = [("we", "etched", "it"), ("they", "etched", "it"), ("polished", "one", "lens")]
    assert find_ranked_fillers(Index(index_path), ngrams, vocabulary, max_fillers=2, seed=0) == [
        (("we", None, "it"), [("annealed", 120), ("etched", 20)])
    ]


@pytest.mark.parametrize("method", METHODS)
def test_interrupted_run_resumes_to_the_same_model(train, monkeypatch, tmp_path, method):
    def interrupt_after_four_steps(steps, _):
        yield from steps[:4]
        raise KeyboardInterrupt

    expected_manifest = (train(method, name="uninterrupted", windows=300) / "manifest.json").read_text()
    with monkeypatch.context() as patch:
        patch.setattr(loop, "_CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(loop, "track_progress", interrupt_after_four_steps)
        with pytest.raises(KeyboardInterrupt):
            train(method, windows=300)
    assert (tmp_path / "model" / "unfinished" / "adapter.pt").exists()
    assert (train(method, windows=300) / "manifest.json").read_text() == expected_manifest


@pytest.mark.parametrize(
    ("method", "settings", "options", "message"),
    [
        ("cdlm", {}, {"index": None}, "Give `index`"),
        ("cdlm", {}, {"lang": "fr", "base": None}, "`base`"),
        ("cdlm", {"results": "0"}, {}, "above 0"),
        ("mlm", {"masked": "30"}, {}, "above 1"),
        ("mlm", {"lead": "true"}, {}, "Unknown setting"),
    ],
)
def test_invalid_option_is_refused_before_any_file_is_written(train, tmp_path, method, settings, options, message):
    with pytest.raises(InputError, match=message):
        train(method, settings, **options)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("method", METHODS)
def test_untuned_probabilities_match_transformers_at_the_mask(tiny_models, method):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_models[method])
    reference = transformers.AutoModelForMaskedLM.from_pretrained(tiny_models[method])
    texts = [" we<mask> it", "<mask> polished one lens", " polished one<mask>", " we etched<mask>"]
    searcher = Searcher(method=method, model=tiny_models[method], lang="en")
    for text, phrases in zip(texts, searcher.search_many(text.replace("<mask>", " ?") for text in texts), strict=True):
        input_ids = tokenizer(text, return_tensors="pt").input_ids
        (logits,) = reference(input_ids).logits[input_ids == tokenizer.mask_token_id]
        filler_ids = tokenizer.convert_tokens_to_ids([f"Ġ{word}" for word in get_fillers(phrases)])
        assert phrases
        assert [phrase.share for phrase in phrases] == pytest.approx(logits[filler_ids].softmax(0).tolist(), rel=0.1)
    assert searcher.signature.endswith(":untuned")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        *[(query, "exactly one") for query in ("", "the dog", "? ? dog", "the * dog", "[ a the ] ? dog", "a d?g")],
        ("the ? dog | a dog", "exactly one"),
        ("#big ?", "exactly one"),
        ("the lazy dog?", "touches a word"),
        ("a " * 100 + "?", "100 words"),
    ],
)
def test_unsupported_query_is_refused(tiny_models, query, message):
    with pytest.raises(InputError, match=message):
        Searcher(method="mlm", model=tiny_models["mlm"], lang="en").search(query)


@pytest.mark.parametrize(
    ("method", "other_method", "message"), [("mlm", "cdlm", "Use `cdlm`"), ("cdlm", "mlm", "cannot load")]
)
def test_model_of_the_other_architecture_is_refused(tiny_models, method, other_method, message):
    with pytest.raises(InputError, match=message):
        Searcher(method=method, model=tiny_models[other_method]).load()


def test_french_requires_an_explicit_model():
    with pytest.raises(InputError, match=r"no tuned weights for `lang=fr`.*train mlm"):
        Searcher(method="mlm").search("je ne sais pas ? dire")


def test_index_adds_counts_without_changing_the_results(tiny_models, index_path):
    without_index, with_index = (
        Searcher(index, "en", "mlm", tiny_models["mlm"], 100).search("we ? it") for index in (None, index_path)
    )
    assert [replace(phrase, count=None) for phrase in with_index] == without_index
    counts = {phrase.fillers[0]: phrase.count for phrase in with_index if phrase.count}
    assert counts == {"annealed": 120, "etched": 20, "dropped": 5}


@pytest.mark.parametrize(("method", "model"), [("mlm", "distilbert-base-uncased"), ("cdlm", "bart-base")])
def test_untuned_base_model_fills_a_wildcard(method, model):
    searcher = Searcher(method=method, model=model)
    for query in ("She played an important ? in the war.", r"The \[MASK\] <mask> played an important ? in the war."):
        assert "role" in get_fillers(searcher.search(query, top=3))


def test_cli_trains_a_model_and_searches_with_it(caplog, capsys, corpus_path, index_path, tiny_models, tmp_path):
    caplog.set_level("INFO", "motjuste")
    model = str(tmp_path / "model")
    inputs = ["--data", str(corpus_path), "--index", str(index_path), "--base", str(tiny_models["cdlm"])]
    options = ["-o", model, "--windows", "3000", "--full", "--set", "rate=0.005"]
    app(["train", "cdlm", *inputs, *options], standalone_mode=False)
    assert "The loss" in caplog.text
    assert f"--method cdlm --model {model}" in capsys.readouterr().err
    app(["search", "they ? one", "--method", "cdlm", "--model", model, "--top", "1"], standalone_mode=False)
    table = capsys.readouterr().out
    assert "they [polished] one" in table
    assert "Estimate" not in table


@pytest.mark.parametrize("method", METHODS)
def test_shipped_adapter_fills_a_fragment(method):
    assert Searcher(method=method).search("one ? the")[0].fillers == ["of"]
