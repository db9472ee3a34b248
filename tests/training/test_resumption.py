"""Checkpoints, and the work directory that holds them."""

import json
from dataclasses import replace

import pytest
import torch

from motjuste import InputError
from motjuste.training import loop
from motjuste.training.config import TrainingConfig


@pytest.fixture
def config(tmp_path):
    (tmp_path / "empty.jsonl").touch()
    return TrainingConfig(
        data=[tmp_path / "empty.jsonl"], output_directory=tmp_path / "model", length={"epochs": 1}, seed=1
    )


def interrupt_after_checkpoint(config):
    def write_checkpoint_and_interrupt():
        with config.open_work_directory():
            (config.work_directory / "adapter.pt").touch()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_checkpoint_and_interrupt()


def test_interrupted_loop_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_INTERVAL_SECONDS", 0)

    def train_linear_model(checkpoint_name, interrupted_step=None):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(4, 1))
        executed_steps = []

        def compute_loss(step):
            if step == interrupted_step:
                raise KeyboardInterrupt
            executed_steps.append(step)
            return (model(torch.eye(4)) - 3).square().mean()

        checkpoint_path = tmp_path / checkpoint_name
        loop.train_model(model, range(40), compute_loss, learning_rate=0.2, seed=5, checkpoint_path=checkpoint_path)
        return model(torch.eye(4)), executed_steps

    expected_outputs, _ = train_linear_model("uninterrupted.pt")
    with pytest.raises(KeyboardInterrupt):
        train_linear_model("interrupted.pt", interrupted_step=17)
    resumed_outputs, resumed_steps = train_linear_model("interrupted.pt")
    assert resumed_steps[0] == 17
    assert torch.equal(resumed_outputs, expected_outputs)
    assert (expected_outputs - 3).abs().max() < 0.7


def test_unfinished_run_resumes_only_with_the_same_options(config):
    interrupt_after_checkpoint(config)
    with pytest.raises(InputError, match="different data or options"), replace(config, seed=2).open_work_directory():
        pass
    with config.open_work_directory():
        assert (config.work_directory / "adapter.pt").exists()
    assert not config.work_directory.exists()


def test_options_file_keeps_its_format(config):
    """The file is compared as text, so any change stops an earlier release's run from resuming."""
    interrupt_after_checkpoint(replace(config, base="gpt2", full=True, settings={"rank": "2"}))
    expected_options = {
        "lang": "en",
        "from": "shipped weights",
        "seed": 1,
        "epochs": 1,
        "start": "gpt2",
        "full": True,
        "settings": {"rank": "2"},
        "data": [{"name": "empty.jsonl", "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}],
    }
    assert (config.output_directory / "unfinished" / "options.json").read_text() == json.dumps(expected_options)


def test_concurrent_run_in_the_same_directory_is_refused(config):
    with config.open_work_directory(), pytest.raises(InputError, match="Another process"), config.open_work_directory():
        pass
