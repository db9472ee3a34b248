"""Train and calibrate the reranker of `best`, on targets that were held out from the first stage's adapter."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from motjuste.models.mlp import add_feature_names
from motjuste.substitution.best.method import ACCEPTANCE_KEY, FIRST_STAGE_WEIGHT_KEY, BestMethod
from motjuste.substitution.encoding import encode_sentences
from motjuste.substitution.fast.method import FastMethod
from motjuste.substitution.method import ScoringInput
from motjuste.training.config import TrainingConfig
from motjuste.training.mlp import MIN_FEATURE_STD, TrainableMlp
from motjuste.training.substitution.adapter import MASKED_LOGIT
from motjuste.training.substitution.examples import LabeledTarget
from motjuste.training.substitution.ranker import (
    CandidateLists,
    compute_ranking_loss,
    fit_platt_scaling,
    minimize_with_lbfgs,
    train_on_lists,
)
from motjuste.utils.arrays import FloatArray, Tensors
from motjuste.utils.progress import track_progress

_MAX_TARGET_COUNT = 1400
_LAYER_SIZES = (32, 1)
_DROPOUT = 0.1
_EPOCHS = 8
_ACCEPTANCE_LOSS_WEIGHT = 0.3

# The acceptance regression.
_MIN_JUDGED_TARGET_COUNT = 100
_L2_PENALTY = 40
_CENTERING_TOP_K = 20
_SOFT_LABEL_RAMP_START = 0.3
_SOFT_LABEL_RAMP_WIDTH = 0.4
_CONSTANT_FEATURE_TOLERANCE = 1e-3


def train_reranker(
    first_stage: FastMethod, small: FastMethod, targets: Sequence[LabeledTarget], config: TrainingConfig
) -> Tensors:
    """Return the tensors of an MLP that predicts a residual on the first stage's logit.

    If enough targets have judgments, they include the acceptance regression.
    """
    # The small model was trained on these labels, so its logits are left out of the ensemble.
    method = BestMethod(first_stage, small, reranker={}, signature="", small_model_weight=0)
    lists = _collect_candidate_lists(method, targets, config.seed)
    feature_count = len(method.feature_names)
    first_stage_column = method.feature_names.index("first_stage_logit")
    sample_inputs = lists.features[..., :feature_count][lists.is_candidate]
    mlp = TrainableMlp(sample_inputs, _LAYER_SIZES, dropout=_DROPOUT, seed=config.seed)

    def compute_logits(batch: CandidateLists) -> torch.Tensor:
        residuals: torch.Tensor = mlp(batch.features[..., :feature_count])[..., 0]
        return (residuals + batch.features[..., first_stage_column]).masked_fill(~batch.is_candidate, MASKED_LOGIT)

    def compute_loss(batch: CandidateLists) -> torch.Tensor:
        logits = compute_logits(batch)
        acceptance_loss = binary_cross_entropy_with_logits(
            logits[batch.is_judged], batch.acceptance_rates[batch.is_judged], reduction="sum"
        )
        return (compute_ranking_loss(logits, batch) + _ACCEPTANCE_LOSS_WEIGHT * acceptance_loss) / len(batch)

    train_on_lists(mlp, lists, compute_loss, _EPOCHS, config.seed, config.work_directory / "checker.pt")
    with torch.no_grad():
        logits = compute_logits(lists)
    scale, shift = fit_platt_scaling(logits, lists)
    tensors = add_feature_names(mlp.export_tensors(scale, shift), method.feature_names)
    tensors[FIRST_STAGE_WEIGHT_KEY] = np.array([scale], np.float32)
    judged_lists = lists.select_rows(lists.is_judged.any(1))
    if len(judged_lists) >= _MIN_JUDGED_TARGET_COUNT:
        tensors[ACCEPTANCE_KEY] = _fit_acceptance_regression(judged_lists)
    return tensors


def _collect_candidate_lists(method: BestMethod, targets: Sequence[LabeledTarget], seed: int) -> CandidateLists:
    """Compute the reranker's features. They are slow, so `targets` is sampled, preferring those with judgments."""
    shuffled = random.Random(seed).sample(targets, len(targets))
    sampled = sorted(shuffled, key=lambda target: not target.acceptance_rates)[:_MAX_TARGET_COUNT]
    rows = []
    for target in track_progress(sorted(sampled, key=lambda target: target.sentence), "Computing reranker features"):
        (encoded,) = encode_sentences(method.encoders, [target.sentence])
        (result,) = method.extract_features(encoded, [ScoringInput(target.span, target.analysis)])
        if len(result.top_indices):
            rows.append((target, result.lemmas[result.top_indices], result.features))
    return CandidateLists.from_rows(rows)


def _fit_acceptance_regression(lists: CandidateLists) -> FloatArray:
    """Return the coefficients, and then the intercept, of a logistic regression that predicts acceptance rates.

    A first regression, on features centered within each list, ranks candidates by whether a majority accepted them.
    A second one calibrates its scores to the acceptance rates.
    """
    is_candidate, is_judged = lists.is_candidate, lists.is_judged
    feature_stds = lists.features[is_candidate].std(0).clamp(MIN_FEATURE_STD)
    features = lists.features / feature_stds
    top_mask = is_candidate[:, :_CENTERING_TOP_K, None]
    list_means = (features[:, :_CENTERING_TOP_K] * top_mask).sum(1, keepdim=True) / top_mask.sum(1, keepdim=True)
    centered_features = (features - list_means)[is_candidate]
    # A candidate that was not judged counts as rejected. One on which the annotators disagreed gets a soft label.
    labels = ((lists.acceptance_rates[is_candidate] - _SOFT_LABEL_RAMP_START) / _SOFT_LABEL_RAMP_WIDTH).clamp(0, 1)
    ranking_coefficients, _ = _fit_logistic_regression(centered_features, labels)

    # A feature that is constant within each list cannot rank candidates, but it indicates the target's difficulty.
    is_target_feature = centered_features.abs().amax(0) < _CONSTANT_FEATURE_TOLERANCE
    ranking_scores = features @ ranking_coefficients
    calibration_inputs = torch.cat([ranking_scores[..., None], features[..., is_target_feature]], dim=2)
    calibration, intercept = _fit_logistic_regression(calibration_inputs[is_judged], lists.acceptance_rates[is_judged])
    coefficients = calibration[0] * ranking_coefficients
    coefficients[is_target_feature] += calibration[1:]
    return np.array([*(coefficients / feature_stds).tolist(), intercept], np.float32)


def _fit_logistic_regression(inputs: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, float]:
    """Return the coefficients and the intercept. The L2 penalty applies to every coefficient but the first."""
    input_means = inputs.mean(0)

    def compute_loss(parameters: torch.Tensor) -> torch.Tensor:
        logits = (inputs - input_means) @ parameters[:-1] + parameters[-1]
        cross_entropy = binary_cross_entropy_with_logits(logits, labels, reduction="sum")
        return cross_entropy + _L2_PENALTY * parameters[1:-1].square().sum()

    parameters = minimize_with_lbfgs(compute_loss, parameter_count=len(input_means) + 1)
    coefficients = parameters[:-1]
    return coefficients, (parameters[-1] - input_means @ coefficients).item()
