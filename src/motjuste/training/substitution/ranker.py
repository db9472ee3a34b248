"""Train and calibrate the ranker, on targets that were held out from the adapter's training."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, softplus
from torch.nn.utils.rnn import pad_sequence

from motjuste.languages.lexicon import UNKNOWN_LEMMA
from motjuste.models.mlp import add_feature_names
from motjuste.substitution.encoding import encode_sentences
from motjuste.substitution.fast.features import RANKER_FEATURES
from motjuste.substitution.fast.method import FastMethod
from motjuste.substitution.method import ScoringInput
from motjuste.training.loop import create_batches, train_model
from motjuste.training.mlp import TrainableMlp
from motjuste.training.substitution.adapter import MASKED_LOGIT
from motjuste.training.substitution.examples import LabeledTarget
from motjuste.utils.arrays import FloatArray, IntArray, Tensors
from motjuste.utils.progress import track_progress

_LAYER_SIZES = (96, 48, 1)
_EPOCHS = 12
_BATCH_SIZE = 32
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_POINTWISE_LOSS_WEIGHT = 0.1
_OPPOSITE_LOSS_WEIGHT = 0.5
_OPPOSITE_LOGIT_MARGIN = 3
_CALIBRATION_TOP_K = 20
_MAX_LBFGS_ITERATIONS = 100
_NOT_JUDGED = -1


@dataclass(frozen=True)
class CandidateLists:
    """Padded tensors with a row for each target and a column for each candidate."""

    features: torch.Tensor
    is_candidate: torch.Tensor
    """False for padding."""
    vote_fractions: torch.Tensor
    is_opposite: torch.Tensor
    acceptance_rates: torch.Tensor
    """Negative for a candidate that no annotator judged."""

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[LabeledTarget, IntArray, FloatArray]]) -> Self:
        """Pad rows of a target, its candidate lemmas and their feature matrix."""
        fields_by_row = []
        for target, lemmas, features in rows:
            vote_fractions = np.array([target.vote_fractions.get(lemma, 0) for lemma in lemmas.tolist()], np.float32)
            is_opposite = np.isin(lemmas, list(target.opposites))
            rates = np.array([target.acceptance_rates.get(lemma, _NOT_JUDGED) for lemma in lemmas.tolist()], np.float32)
            arrays = (features, lemmas > UNKNOWN_LEMMA, vote_fractions, is_opposite, rates)
            fields_by_row.append([torch.from_numpy(array) for array in arrays])
        return cls(*(pad_sequence(list(field), batch_first=True) for field in zip(*fields_by_row, strict=True)))

    def __len__(self) -> int:
        return len(self.features)

    @property
    def is_judged(self) -> torch.Tensor:
        return self.is_candidate & (self.acceptance_rates >= 0)

    def select_rows(self, rows: list[int] | torch.Tensor) -> Self:
        return type(self)(**{name: tensor[rows] for name, tensor in vars(self).items()})


def collect_candidate_lists(method: FastMethod, targets: Sequence[LabeledTarget]) -> CandidateLists:
    """Generate each target's candidates and their features, as inference does."""
    rows = []
    for target in track_progress(targets, "Generating candidates"):
        (encoded,) = encode_sentences([method.encoder], [target.sentence])
        ((candidates, features),) = method.extract_features(encoded, [ScoringInput(target.span, target.analysis)])
        rows.append((target, candidates.lemmas, features))
    return CandidateLists.from_rows(rows)


def train_ranker(lists: CandidateLists, seed: int, checkpoint_path: Path) -> Tensors:
    """Return the tensors of the calibrated ranker, with the names of its features."""
    mlp = TrainableMlp(lists.features[lists.is_candidate], _LAYER_SIZES, dropout=0, seed=seed)

    def compute_loss(batch: CandidateLists) -> torch.Tensor:
        logits = mlp(batch.features)[..., 0].masked_fill(~batch.is_candidate, MASKED_LOGIT)
        return compute_ranking_loss(logits, batch) / len(batch)

    train_on_lists(mlp, lists, compute_loss, _EPOCHS, seed, checkpoint_path)
    with torch.no_grad():
        logits = mlp(lists.features)[..., 0]
    return add_feature_names(mlp.export_tensors(*fit_platt_scaling(logits, lists)), RANKER_FEATURES)


def train_on_lists(
    mlp: TrainableMlp,
    lists: CandidateLists,
    compute_loss: Callable[[CandidateLists], torch.Tensor],
    epochs: int,
    seed: int,
    checkpoint_path: Path,
) -> None:
    """Run the training loop on batches of `lists`, with the hyperparameters that both rankers use."""
    train_model(
        mlp,
        create_batches(range(len(lists)), _BATCH_SIZE, epochs, seed),
        lambda rows: compute_loss(lists.select_rows(rows)),
        learning_rate=_LEARNING_RATE,
        seed=seed,
        checkpoint_path=checkpoint_path,
        weight_decay=_WEIGHT_DECAY,
    )


def compute_ranking_loss(logits: torch.Tensor, lists: CandidateLists) -> torch.Tensor:
    """Return the loss summed over `lists`.

    The listwise term orders each list, the pointwise term makes scores comparable between lists, and the last term
    pushes opposites down.
    """
    listwise_loss = -(lists.vote_fractions * logits.log_softmax(1)).sum()
    pointwise_loss = binary_cross_entropy_with_logits(logits, (lists.vote_fractions > 0).float(), reduction="sum")
    opposite_loss = softplus(logits[lists.is_opposite] + _OPPOSITE_LOGIT_MARGIN).sum()
    return listwise_loss + _POINTWISE_LOSS_WEIGHT * pointwise_loss + _OPPOSITE_LOSS_WEIGHT * opposite_loss


def fit_platt_scaling(logits: torch.Tensor, lists: CandidateLists) -> tuple[float, float]:
    """Return the scale and shift with which the top candidates' logits predict their acceptance rates."""
    ranks = logits.masked_fill(~lists.is_candidate, -torch.inf).argsort(1, descending=True).argsort(1)
    is_included = lists.is_candidate & (ranks < _CALIBRATION_TOP_K)
    if (is_included & lists.is_judged).any():
        is_included &= lists.is_judged
        labels = lists.acceptance_rates[is_included]
    else:
        # Without judgments, a candidate counts as accepted if it has a vote.
        labels = (lists.vote_fractions[is_included] > 0).float()
    included_logits = logits[is_included]

    def compute_loss(parameters: torch.Tensor) -> torch.Tensor:
        log_scale, shift = parameters
        return binary_cross_entropy_with_logits(log_scale.exp() * included_logits + shift, labels)

    log_scale, shift = minimize_with_lbfgs(compute_loss, parameter_count=2)
    return log_scale.exp().item(), shift.item()


def minimize_with_lbfgs(compute_loss: Callable[[torch.Tensor], torch.Tensor], parameter_count: int) -> torch.Tensor:
    """Return the vector that minimizes a smooth loss, starting from zero."""
    parameters = torch.zeros(parameter_count, requires_grad=True)
    optimizer = torch.optim.LBFGS([parameters], max_iter=_MAX_LBFGS_ITERATIONS, line_search_fn="strong_wolfe")

    def evaluate_loss() -> torch.Tensor:
        optimizer.zero_grad()
        loss = compute_loss(parameters)
        loss.backward()  # type: ignore[no-untyped-call]
        return loss

    optimizer.step(evaluate_loss)  # type: ignore[no-untyped-call]
    return parameters.detach()
