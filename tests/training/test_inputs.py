"""Reading training data, and refusing bad data or options."""

import json
import sys

import pytest
import torch
from typer.testing import CliRunner

from motjuste import InputError, languages
from motjuste.cli import app
from motjuste.errors import MotjusteError
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import save_checkpoint
from motjuste.training.pruning import train_pruned_model
from motjuste.training.substitution.examples import read_examples
from motjuste.training.substitution.treebank import read_treebank

TREEBANK = """# text = Dogs don't bark.
1\tDogs\tdog\tNOUN\tNNS\tNumber=Plur\t4\tnsubj\t_\t_
2-3\tdon't\t_\t_\t_\t_\t_\t_\t_\t_
2\tdo\tdo\tAUX\tVBP\t_\t4\taux\t_\t_
3\tn't\tnot\tPART\tRB\t_\t4\tadvmod\t_\t_
4\tbark\tbark\tVERB\tVB\t_\t0\troot\t_\tSpaceAfter=No
5\t.\t.\tPUNCT\t.\t_\t4\tpunct\t_\t_
"""


def test_treebank_words_are_aligned_with_running_text(tmp_path):
    (tmp_path / "small.conllu").write_text(TREEBANK)
    english = languages.load_language("en")
    (tagged,) = read_treebank(tmp_path / "small.conllu", english)
    assert tagged.sentence == "Dogs don't bark."
    tags_by_word = {
        tagged.sentence[slice(*word.span)]: [english.tags.names[tag] for tag in word.tags] for word in tagged.words
    }
    assert tags_by_word == {"Dogs": ["NNS"], "do": ["AUX"], "n't": ["OTHER"], "bark": ["VB"]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("text,target", "not JSON"),
        ('{"text": "A dog.", "target": "dog"}', "substitutes"),
        ('{"text": "A dog.", "target": "cat", "substitutes": ["pet"]}', "not in the text"),
        ('{"text": "A dog.", "target": "dog", "substitutes": {"pet": -1}}', "above zero"),
    ],
)
def test_invalid_example_is_reported_with_its_line_number(tmp_path, line, message):
    (tmp_path / "labels.jsonl").write_text(f"\n{line}")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_examples(tmp_path / "labels.jsonl")


@pytest.mark.parametrize(
    ("base", "settings", "message"),
    [
        (None, {}, "model to prune"),
        (str(languages.get_data_directory("en") / "best"), {}, "train best"),
        ("fast", {"share": "2"}, "`share` must be above 0 and at most 1"),
        ("fast", {"rank": "0"}, "`rank` must be from 1"),
        ("fast", {"rank": "1.5"}, "`rank` must be a non-negative integer"),
        ("search", {"spare": "6"}, "`spare` must be below"),
    ],
    ids=["no-base", "best", "share", "rank-range", "rank-type", "spare"],
)
def test_pruning_refuses_an_invalid_base_or_setting(tmp_path, base, settings, message):
    config = TrainingConfig(data=[], output_directory=tmp_path, length={"windows": 100}, base=base, settings=settings)
    with pytest.raises(InputError, match=message):
        train_pruned_model(config)


def test_encoding_applies_to_the_data_and_is_recorded(tmp_path, monkeypatch):
    record = {"text": "A big café.", "target": "café", "substitutes": ["bar"]}
    (tmp_path / "labels.jsonl").write_text(json.dumps(record, ensure_ascii=False), encoding="cp850")
    results = []

    def read_data(config):
        results.append((len(read_examples(config.data[0])), config.build_manifest()["encoding"]))

    monkeypatch.setattr("motjuste.cli.train.resolve_name", lambda _: read_data)
    arguments = ["train", "fast", "--data", str(tmp_path / "labels.jsonl"), "-o", str(tmp_path / "model")]
    assert "is not UTF-8: line 1" in str(CliRunner().invoke(app, arguments).exception)
    CliRunner().invoke(app, [*arguments, "--encoding", "IBM850"], catch_exceptions=False)
    assert results == [(1, "cp850")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a file size limit")
def test_full_disk_names_the_output_and_keeps_the_last_checkpoint(tmp_path):
    import resource

    config = TrainingConfig(data=[], output_directory=tmp_path / "model", length={"epochs": 1})
    checkpoint_path = config.work_directory / "checkpoint.pt"

    def save_until_the_disk_is_full():
        save_checkpoint({"step": 1}, checkpoint_path)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        try:
            save_checkpoint({"step": 2, "weights": torch.zeros(100_000)}, checkpoint_path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.raises(MotjusteError, match=r"Cannot write \S*model.* resume"), config.open_work_directory():
        save_until_the_disk_is_full()
    assert torch.load(checkpoint_path) == {"step": 1}
