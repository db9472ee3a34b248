"""`motjuste train promptsub`, on tiny models with random weights."""

import json
import subprocess
import sys
import time
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
import torch

from motjuste import InputError, Suggester
from motjuste.substitution.promptsub.tree import compute_tree_log_probs
from motjuste.training.baselines import promptsub, promptsub_examples
from motjuste.training.baselines.promptsub import train_promptsub
from motjuste.training.baselines.promptsub_examples import TokenizedExample, compute_validation_metrics
from motjuste.training.config import TrainingConfig

pytestmark = pytest.mark.slow
LABELS = {"bug": ("NOUN", {"glitch": 3, "defect": 1}), "fixed": ("VERB", {"repair": 3, "mend": 1})}
SETTINGS = {"rate": "0.02", "batch": "4", "rank": "8", "held_out": "0.2"}


@pytest.fixture
def create_config(tmp_path, tiny_bases):
    texts = [f"The {who} fixed the bug {when}." for who in ("team", "intern", "vendor") for when in ("today", "again")]
    records = [
        {"text": text, "target": word, "pos": pos, "substitutes": votes}
        for text in texts
        for word, (pos, votes) in LABELS.items()
    ]
    labels_path = tmp_path / "labels.jsonl"
    labels_path.write_text("\n".join(map(json.dumps, records)))

    def create_with_options(name="model", base="gpt2", epochs=12, full=False, **settings):
        return TrainingConfig(
            data=[labels_path],
            output_directory=tmp_path / name,
            length={"epochs": epochs},
            from_scratch=True,
            base=str(tiny_bases.get(base, base)),
            full=full,
            settings=SETTINGS | settings,
        )

    return create_with_options


def read_manifest(config):
    return json.loads((config.output_directory / "manifest.json").read_text())


def create_suggester(config):
    return Suggester(method="promptsub", model=config.output_directory)


@pytest.mark.parametrize(
    ("base", "full", "template"), [("gpt2", False, "aug"), ("llama", True, "ex"), ("bloom", False, "base")]
)
def test_tiny_model_learns_its_substitutes(create_config, base, full, template):
    config = create_config(base=base, full=full, template=template)
    train_promptsub(config)
    curve = read_manifest(config)["curve"]
    assert curve[-1]["loss"] < 0.75 * curve[0]["loss"]
    suggester = create_suggester(config)
    assert "glitch" in [suggestion.word for suggestion in suggester.suggest("The team fixed the bug today.", "bug")]
    assert suggester.suggest("The team fixed the bug today.", "bug", among=["zebra", "glitch"])[0].word == "glitch"


def test_killed_command_resumes_to_the_same_weights(create_config, monkeypatch, capfd):
    uninterrupted = create_config("uninterrupted", dropout="0.1")
    killed = create_config("killed", dropout="0.1")
    program = (
        "from motjuste.cli import main; from motjuste.training import loop;"
        "loop._CHECKPOINT_INTERVAL_SECONDS = 0; main()"
    )
    options = ["--data", *killed.data, "-o", killed.output_directory, "--base", killed.base, "--epochs", "12", "--set"]
    options += [f"{key}={value}" for key, value in killed.settings.items()]
    with subprocess.Popen([sys.executable, "-c", program, "train", "promptsub", *options]) as process:
        while process.poll() is None and not (killed.work_directory / "best.pt").exists():
            time.sleep(0.005)
        process.kill()
    assert "Training on 10 targets" in capfd.readouterr().err
    assert (killed.work_directory / "model.pt").exists()
    assert not (killed.output_directory / "manifest.json").exists()

    compute_loss_spy = Mock(wraps=promptsub.compute_answer_loss)
    monkeypatch.setattr(promptsub, "compute_answer_loss", compute_loss_spy)
    train_promptsub(killed)
    assert 0 < compute_loss_spy.call_count < read_manifest(killed)["curve"][-1]["step"]
    train_promptsub(uninterrupted)
    assert read_manifest(killed) == read_manifest(uninterrupted)


def test_early_stopping_saves_the_weights_with_the_best_precision(create_config, monkeypatch):
    def train_with_precisions(name, precisions):
        metrics = [{"loss": 1, "P@1": precision} for precision in precisions]
        monkeypatch.setattr(promptsub, "compute_validation_metrics", Mock(side_effect=metrics))
        config = create_config(name, patience="2", steady="true")
        train_promptsub(config)
        return read_manifest(config)

    best_at_second = train_with_precisions("a", [1, 5, 4, 3])
    also_best_at_second = train_with_precisions("b", [0, 9, 0, 0])
    best_at_third = train_with_precisions("c", [1, 5, 6, 3, 2])
    assert (len(best_at_second["curve"]), len(best_at_third["curve"])) == (4, 5)
    assert best_at_second["sha256"] == also_best_at_second["sha256"] != best_at_third["sha256"]


def test_finetuning_continues_from_a_trained_directory(create_config):
    first = create_config("first", epochs=6)
    train_promptsub(first)
    second = create_config("second", base=first.output_directory, epochs=1, rate="1e-9")
    train_promptsub(second)
    first_score, second_score = (
        create_suggester(config).suggest("We fixed the bug.", "bug", among=["glitch"])[0].score
        for config in (first, second)
    )
    assert second_score == pytest.approx(first_score, abs=2e-3)


def test_manifest_with_an_invalid_style_is_refused(create_config):
    config = create_config(epochs=1)
    train_promptsub(config)
    (config.output_directory / "manifest.json").write_text(json.dumps(read_manifest(config) | {"style": {"color": 1}}))
    with pytest.raises(InputError, match="damaged"):
        create_suggester(config).load()


def test_validation_precision_matches_greedy_decoding(random_model, monkeypatch):
    monkeypatch.setattr(promptsub_examples, "enable_autocast", nullcontext)
    prompt = (7, 8, 9)

    def decode_greedily(banned_tokens):
        output = random_model.generate(torch.tensor([prompt]), max_new_tokens=3, bad_words_ids=[list(banned_tokens)])
        return tuple(output[0, len(prompt) :].tolist())

    unconstrained_answer = decode_greedily([23, 23, 23])
    banned_tokens = unconstrained_answer[:1]
    constrained_answer = decode_greedily(banned_tokens)

    def validate_answers(*answers):
        example = TokenizedExample(prompt, list(answers), [1] * len(answers), None, banned_tokens)
        return compute_validation_metrics(random_model, [example])

    assert validate_answers(unconstrained_answer, constrained_answer)["P@1"] == 100
    log_probs, (rows,) = compute_tree_log_probs(random_model, [[(prompt, unconstrained_answer)]])
    expected_loss = -log_probs[rows, list(unconstrained_answer)].sum().item()
    assert validate_answers(unconstrained_answer) == {"P@1": 0, "loss": pytest.approx(expected_loss, abs=1e-3)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"template": "best"}, "Unknown template"),
        ({"sampling": "all"}, "Unknown sampling"),
        ({"batch": "0"}, "above 0"),
        ({"frozen": "4"}, "below 1"),
        ({"beams": "5"}, "Unknown setting"),
        ({"held_out": "0.99"}, "too few sentences"),
    ],
)
def test_invalid_setting_is_refused_before_any_file_is_written(create_config, settings, message):
    config = create_config(**settings)
    with pytest.raises(InputError, match=message):
        train_promptsub(config)
    assert not config.output_directory.exists()
