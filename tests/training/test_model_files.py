"""What a trained model's directory stores, and what is refused when it loads."""

import shutil
from dataclasses import replace

import pytest
import torch

from motjuste import InputError, Suggester, languages
from motjuste.models.mlp import add_feature_names
from motjuste.substitution.fast.features import RANKER_FEATURES
from motjuste.substitution.fast.weights import FastWeights
from motjuste.training.substitution.ranker import CandidateLists, train_ranker
from motjuste.utils.arrays import unpack_words

SHIPPED_DIRECTORY = languages.get_data_directory("en") / "fast"


def test_trained_ranker_stores_its_feature_names(tmp_path):
    torch.manual_seed(0)
    shape = (8, 5)
    features = torch.randn(*shape, len(RANKER_FEATURES))
    lists = CandidateLists(
        features=features,
        is_candidate=torch.ones(shape, dtype=torch.bool),
        vote_fractions=torch.eye(*shape),
        is_opposite=torch.zeros(shape, dtype=torch.bool),
        acceptance_rates=torch.rand(shape),
    )
    ranker = train_ranker(lists, seed=0, checkpoint_path=tmp_path / "ranker.pt")
    replace(FastWeights.read(SHIPPED_DIRECTORY, "en"), ranker=ranker).write(tmp_path / "model")
    stored_ranker = FastWeights.read(tmp_path / "model", "en").ranker
    assert unpack_words(stored_ranker["feature_names"]) == list(RANKER_FEATURES)


def test_model_with_an_unknown_feature_name_is_refused(tmp_path):
    weights = FastWeights.read(SHIPPED_DIRECTORY, "en")
    ranker = add_feature_names(weights.ranker, [*RANKER_FEATURES[:-1], "future_feature"])
    replace(weights, ranker=ranker).write(tmp_path / "model")
    with pytest.raises(InputError, match="unknown feature 'future_feature'"):
        Suggester(model=tmp_path / "model").load()


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [("ranker.safetensors", "junk", "damaged"), ("manifest.json", '{"format": 99}', "newer")],
)
def test_damaged_or_newer_model_is_refused(tmp_path, file_name, content, message):
    shutil.copytree(SHIPPED_DIRECTORY, tmp_path / "model")
    (tmp_path / "model" / file_name).write_text(content)
    with pytest.raises(InputError, match=message):
        Suggester(model=tmp_path / "model").load()
