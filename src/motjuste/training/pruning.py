"""`motjuste train slim`: structured pruning of a trained `fast` or `search` model.

The attention heads and feed-forward neurons with the lowest Fisher importance are replaced by their mean activations.
A second LoRA adapter then recovers accuracy, by distillation from the unpruned model.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from peft.tuners.lora import LoraLayer
from torch.nn.functional import kl_div

from motjuste import languages
from motjuste.errors import InputError
from motjuste.languages.language import Language
from motjuste.models.merging import dequantize_adapter
from motjuste.models.pretrained import get_autocast_dtype
from motjuste.models.weights import read_manifest_field
from motjuste.phrases.masked_lm.vocabulary import SearchVocabulary
from motjuste.phrases.masked_lm.weights import (
    MULTI_TOKEN_ROWS_KEY,
    QUERY_PROJECTION_KEY,
    WORD_PROJECTION_KEY,
    SearchWeights,
)
from motjuste.substitution.fast.method import FastMethod
from motjuste.substitution.fast.weights import TAGGER_LAYER_COUNT, FastWeights
from motjuste.training import distillation
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import train_model
from motjuste.training.lora import LoraEncoder, convert_to_float16, get_lora_rank
from motjuste.training.phrases.adapter import SearchEncoder, compute_masked_word_loss
from motjuste.training.phrases.corpus import Corpus, MaskedWindow, sample_masked_windows
from motjuste.training.substitution.adapter import SubstitutionEncoder
from motjuste.training.substitution.examples import LabeledTarget, read_examples
from motjuste.training.substitution.treebank import is_treebank, read_treebank
from motjuste.utils.arrays import Tensors
from motjuste.utils.progress import track_progress

type _ActivationHook = Callable[[str, torch.Tensor], torch.Tensor]
"""Receives the name and the input of a layer whose input channels are prunable, and returns the input to use."""

_DEFAULT_SETTINGS = {
    "fast": {"share": 0.66, "rank": 32, "spare": 0, "states": 8.0},
    "search": {"share": 0.58, "rank": 64, "spare": 0, "states": 8.0},
}
"""By the kind of model. `PruningSettings` describes each key."""
_MAX_RANK = 256
_INITIAL_LEARNING_RATE = 1e-3
_CONTINUED_LEARNING_RATE = 6e-4

_GROUP_SIZE = 64
"""The width of an attention head. Neurons are also pruned in groups of this size, which suits the matmul kernels."""
_SAMPLE_BATCH_COUNT = 60
"""The batches from which importance and the head's projections are estimated."""
_STATISTICS_BATCH_STRIDE = 4
_IMPORTANCE_STATE_WEIGHT = 0.5
"""The weight of the hidden states' squared error in the loss that importance is measured on."""

_WINDOW_LENGTH_FRACTIONS = {1: 0.002, 2: 0.028, 3: 0.32, 4: 0.13, 5: 0.43, 6: 0.06, 7: 0.03}
_MASKED_WORD_LOSS_WEIGHT = 0.5
"""The weight of the loss on the corpus's own words, which a search model adds to the distillation loss."""
_PROJECTION_RANK = 128


@dataclass(frozen=True)
class PruningSettings:
    retained_fraction: float
    """The setting `share`: the fraction of the prunable layers' weights that remains."""
    rank: int
    """The setting `rank`: that of the second LoRA adapter."""
    unpruned_layer_count: int
    """The setting `spare`: how many of the lowest layers are not pruned."""
    state_loss_weight: float
    """The setting `states`: the weight of the hidden states' squared error, which is added to the KL divergence."""


def train_pruned_model(config: TrainingConfig) -> None:
    """Prune `config.base`. If it is already pruned and there are no settings, continue to train its pruning adapter."""
    weights = _read_weights_to_prune(config)
    values = config.parse_settings(**_DEFAULT_SETTINGS[weights.kind])
    settings = PruningSettings(values["share"], values["rank"], values["spare"], values["states"])
    if weights.pruning_adapter and not config.settings:
        settings = replace(settings, rank=get_lora_rank(weights.pruning_adapter))
        previous_runs = weights.manifest["slim"]
    else:
        weights = replace(weights, pruning_adapter={})
        previous_runs = []
    _validate_settings(settings, len(weights.base.layers))
    with config.open_work_directory():
        if isinstance(weights, FastWeights):
            pruning_adapter = _prune_fast_model(config, weights, settings)
        else:
            pruning_adapter = _prune_search_model(config, weights, settings)
        current_run = config.build_manifest() | {"from": "slim weights" if previous_runs else "tuned weights"}
        manifest = weights.manifest | {"slim": [*previous_runs, current_run]}
        replace(weights, pruning_adapter=pruning_adapter, manifest=manifest).write(config.output_directory)


def _read_weights_to_prune(config: TrainingConfig) -> FastWeights | SearchWeights:
    if not config.base:
        raise InputError("Name the model to prune: `base=fast`, `base=search`, or `base` with a trained directory.")
    is_shipped = config.base in _DEFAULT_SETTINGS
    directory = languages.get_data_directory(config.lang) / config.base if is_shipped else Path(config.base)
    match read_manifest_field(directory, "method"):
        case FastWeights.kind:
            return FastWeights.read(directory, config.lang)
        case SearchWeights.kind:
            return SearchWeights.read(directory, config.lang)
        case kind:
            raise InputError(
                f"The model in {directory} is from `train {kind}`; expected one from `train fast` or `train search`."
            )


def _validate_settings(settings: PruningSettings, layer_count: int) -> None:
    if not 0 < settings.retained_fraction <= 1:
        raise InputError(f"The setting `share` must be above 0 and at most 1, not {settings.retained_fraction}.")
    if not 0 < settings.rank <= _MAX_RANK:
        raise InputError(f"The setting `rank` must be from 1 to {_MAX_RANK}, not {settings.rank}.")
    if settings.unpruned_layer_count >= layer_count:
        raise InputError(
            f"The setting `spare` must be below the layer count, {layer_count}, not {settings.unpruned_layer_count}."
        )


def _prune_fast_model(config: TrainingConfig, weights: FastWeights, settings: PruningSettings) -> Tensors:
    language = languages.load_language(config.lang)
    targets = _find_unlabeled_targets(config, language, weights)
    rank = get_lora_rank(weights.adapter)
    encoder = SubstitutionEncoder(
        weights.base, language, frozen_layer_count=TAGGER_LAYER_COUNT, rank=rank, seed=config.seed
    )
    encoder.load_adapter(weights.adapter)
    batches = encoder.create_batches(targets, epochs=1, seed=config.seed)
    sample_batches = batches[:_SAMPLE_BATCH_COUNT]
    pruner = Pruner(encoder, encoder.compute_log_probs, sample_batches, settings, weights.pruning_adapter)
    pruner.train_student(batches, config)
    with pruner.use_student():
        return pruner.export_adapter() | encoder.compute_activation_stats(encoder.create_calibration_passes(targets))


def _find_unlabeled_targets(config: TrainingConfig, language: Language, weights: FastWeights) -> list[LabeledTarget]:
    """Return the content words of a sample of sentences, from any file that `train fast` accepts."""
    sentence_count = config.length["windows"]
    max_per_text_file = math.ceil(sentence_count / 2) if len(config.data) > 1 else sentence_count
    sentences = []
    for path in config.data:
        if distillation.is_plain_text(path):
            sentences += distillation.sample_sentences([path], config.seed, max_per_text_file)
        else:
            records = read_treebank(path, language) if is_treebank(path) else read_examples(path)
            sentences += dict.fromkeys(record.sentence for record in records)
    sentences = random.Random(config.seed).sample(sentences, min(sentence_count, len(sentences)))
    unpruned_method = FastMethod(language, replace(weights, pruning_adapter={}))
    targets = [
        LabeledTarget(sentence.text, scoring_input.span, scoring_input.target)
        for sentence, inputs in distillation.iter_content_words(unpruned_method, sentences)
        for scoring_input in inputs
    ]
    if not targets:
        raise InputError("`data` has no content words; expected running text.")
    return targets


def _prune_search_model(config: TrainingConfig, weights: SearchWeights, settings: PruningSettings) -> Tensors:
    corpus = Corpus(config.data)
    rng = np.random.default_rng(config.seed)
    windows = sample_masked_windows(corpus, config.length["windows"], rng, _WINDOW_LENGTH_FRACTIONS)
    # A repeated phrase adds little, since the teacher's prediction is the same.
    windows = list({window.phrase: window for window in windows}.values())
    if not windows:
        raise InputError("`data` has no phrases; expected running text.")
    vocabulary = SearchVocabulary(weights.words)
    term_columns = np.array([vocabulary.get_column(term) for term in corpus.terms])
    encoder = SearchEncoder(weights.base, vocabulary, len(weights.adapter[MULTI_TOKEN_ROWS_KEY]), config.seed)
    encoder.load_adapter(weights.adapter)
    batches = encoder.create_batches(windows, config.seed)
    sample_batches = batches[:_SAMPLE_BATCH_COUNT]
    pruner = Pruner(encoder, encoder.compute_log_probs, sample_batches, settings, weights.pruning_adapter)

    def compute_task_loss(log_probs: torch.Tensor, batch: Sequence[MaskedWindow]) -> torch.Tensor:
        return _MASKED_WORD_LOSS_WEIGHT * compute_masked_word_loss(log_probs, batch, term_columns)

    pruner.train_student(batches, config, compute_task_loss)
    with pruner.use_student(), torch.no_grad():
        queries = torch.cat([encoder.compute_queries(batch) for batch in sample_batches])
        activation_stats = encoder.compute_activation_stats(encoder.create_calibration_passes(windows))
        return pruner.export_adapter() | activation_stats | _compute_head_projections(queries, encoder.frozen_rows)


def _compute_head_projections(queries: torch.Tensor, output_embeddings: torch.Tensor) -> Tensors:
    """Return the two projections of `ApproximateTopKModel`, which preserve the most variance of the logits.

    This is reduced-rank regression: whiten the queries, then take the embeddings' principal axes in that space.
    """
    variances, query_axes = torch.linalg.eigh(queries.double().T.cov(correction=0))
    stds = (variances + 1e-3 * variances.mean() + 1e-6).sqrt()
    transformed_embeddings = output_embeddings.double() @ (query_axes * stds)
    principal_axes = torch.linalg.eigh(transformed_embeddings.T.cov()).eigenvectors[:, -_PROJECTION_RANK:]
    return convert_to_float16(
        {
            QUERY_PROJECTION_KEY: query_axes / stds @ principal_axes,
            WORD_PROJECTION_KEY: query_axes * stds @ principal_axes,
        }
    )


class _PrunedLoraLinear(torch.nn.Module):
    """A frozen linear layer with a trainable LoRA product and bias `shift`.

    `bias_correction` is the mean contribution of the pruned input channels.
    """

    def __init__(
        self, weight: torch.Tensor, bias: torch.Tensor, rank: int, bias_correction: torch.Tensor | float = 0
    ) -> None:
        super().__init__()
        self.weight = weight.to(get_autocast_dtype())
        self.bias = bias.float() + bias_correction
        self.bias_correction = bias_correction
        self.lora_A = torch.nn.Parameter(torch.randn_like(weight[:rank].float()) / weight.shape[1] ** 0.5)
        self.lora_B = torch.nn.Parameter(self.bias.new_zeros(len(weight), len(self.lora_A)))
        self.shift = torch.nn.Parameter(torch.zeros_like(self.bias))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        dtype = self.weight.dtype
        rows = inputs.flatten(0, -2).to(dtype)
        outputs = torch.addmm((self.bias + self.shift).to(dtype), rows, self.weight.T)
        outputs.addmm_(rows @ self.lora_A.to(dtype).T, self.lora_B.to(dtype).T)
        outputs = outputs.view(*inputs.shape[:-1], -1)
        return outputs if torch.is_autocast_enabled(rows.device.type) else outputs.float()

    def export_tensors(self, name: str) -> Tensors:
        """Return the adapter tensors of this layer, whose module name is `name`."""
        bias_delta = self.shift + self.bias_correction
        return convert_to_float16(
            {f"{name}.lora_A": self.lora_A, f"{name}.lora_B": self.lora_B, f"{name}.bias": bias_delta}
        )

    @torch.no_grad()
    def load_tensors(self, name: str, adapter: Tensors) -> None:
        """Load the result of `export_tensors`."""
        self.lora_A.copy_(torch.tensor(adapter[f"{name}.lora_A"]))
        self.lora_B.copy_(torch.tensor(adapter[f"{name}.lora_B"]))
        self.shift.copy_(torch.tensor(adapter[f"{name}.bias"])).sub_(self.bias_correction)


class _ForwardOutput(NamedTuple):
    log_probs: torch.Tensor
    hidden_states: torch.Tensor
    """Of shape (layers, tokens, hidden size), without the padding tokens."""


class _ChannelGroup(NamedTuple):
    """An attention head, or `_GROUP_SIZE` neurons of similar importance."""

    importance_per_cost: float
    cost: int
    """The number of weight matrices in which its channels have a row or a column."""
    consumer: str
    channels: torch.Tensor


class Pruner[Batch]:
    """Builds a pruned copy (the student) of the model in `encoder` (the teacher), and distills the teacher into it.

    A consumer is a layer whose input channels are prunable: an attention output or a feed-forward down-projection. Its
    producers are the layers that compute those channels. `compute_log_probs` runs a batch through `encoder`. If
    `previous_adapter` is not empty, the student continues from its channels and weights.
    """

    def __init__(
        self,
        encoder: LoraEncoder,
        compute_log_probs: Callable[[Batch], torch.Tensor],
        sample_batches: Sequence[Batch],
        settings: PruningSettings,
        previous_adapter: Tensors,
    ) -> None:
        self._encoder = encoder
        self._compute_log_probs = compute_log_probs
        self._settings = settings
        self._is_continued = bool(previous_adapter)
        _merge_and_freeze(encoder)
        self._producers = _map_consumers_to_producers(encoder, settings.unpruned_layer_count)
        self._channel_means, self._state_stds = self._compute_statistics(sample_batches[::_STATISTICS_BATCH_STRIDE])
        if previous_adapter:
            self._retained_channels = {
                consumer: torch.tensor(previous_adapter[f"{consumer}.columns"], device=encoder.device).long()
                for consumer in self._producers
                if f"{consumer}.columns" in previous_adapter
            }
        else:
            self._retained_channels = self._select_channels(self._compute_importance(sample_batches))
        self._student = self._build_student()
        if previous_adapter:
            tensors = dequantize_adapter(previous_adapter)
            for name, layer in self._iter_student_layers():
                layer.load_tensors(name, tensors)

    def train_student(
        self,
        batches: Sequence[Batch],
        config: TrainingConfig,
        compute_task_loss: Callable[[torch.Tensor, Batch], torch.Tensor] | None = None,
    ) -> None:
        """Minimize the distillation loss, plus `compute_task_loss` of the student's log-probabilities."""

        def compute_loss(batch: Batch) -> torch.Tensor:
            with torch.no_grad():
                teacher = self._run_forward(batch)
            with self.use_student():
                student = self._run_forward(batch)
            divergence = kl_div(student.log_probs, teacher.log_probs, reduction="batchmean", log_target=True)
            state_error = ((student.hidden_states - teacher.hidden_states) / self._state_stds).square().mean()
            loss: torch.Tensor = divergence + self._settings.state_loss_weight * state_error
            return loss + compute_task_loss(student.log_probs, batch) if compute_task_loss else loss

        train_model(
            torch.nn.ModuleDict({"base": self._student}),  # The keys of a checkpoint start with "base".
            batches,
            compute_loss,
            learning_rate=_CONTINUED_LEARNING_RATE if self._is_continued else _INITIAL_LEARNING_RATE,
            seed=config.seed,
            checkpoint_path=config.work_directory / "slim model.pt",
        )

    @contextmanager
    def use_student(self) -> Iterator[None]:
        """Make the encoder run the student instead of the teacher."""
        teacher = self._encoder.base
        self._encoder.base = self._student
        yield
        self._encoder.base = teacher

    def export_adapter(self) -> Tensors:
        """Return the retained channels and the student's LoRA, as an adapter to stack on the teacher's."""
        adapter = {}
        for consumer, channels in self._retained_channels.items():
            adapter[f"{consumer}.columns"] = indices = channels.short().cpu().numpy()
            adapter |= {f"{producer}.rows": indices for producer in self._producers[consumer]}
        for name, layer in self._iter_student_layers():
            adapter |= layer.export_tensors(name)
        return adapter

    def _run_forward(self, batch: Batch, activation_hook: _ActivationHook | None = None) -> _ForwardOutput:
        model = self._encoder.base
        input_ids: list[torch.Tensor] = []
        layer_outputs: list[torch.Tensor] = []

        def record_input_ids(_: torch.nn.Module, args: tuple[torch.Tensor]) -> None:
            input_ids.append(args[0])

        def record_output(_: torch.nn.Module, __: object, output: torch.Tensor) -> None:
            layer_outputs.append(output)

        def replace_input(consumer: str, _: torch.nn.Module, args: tuple[torch.Tensor]) -> torch.Tensor:
            return activation_hook(consumer, args[0]) if activation_hook else args[0]

        with ExitStack() as hooks:
            hooks.enter_context(model.get_input_embeddings().register_forward_pre_hook(record_input_ids))
            for layer in model.get_submodule(self._encoder.architecture.layers).children():
                hooks.enter_context(layer.register_forward_hook(record_output))
            for consumer in self._producers:
                hook = partial(replace_input, consumer)
                hooks.enter_context(model.get_submodule(consumer).register_forward_pre_hook(hook))
            log_probs = self._compute_log_probs(batch)
        attention_mask = input_ids[0] != model.config.pad_token_id
        return _ForwardOutput(log_probs, torch.stack(layer_outputs)[:, attention_mask].float())

    @torch.no_grad()
    def _compute_statistics(self, batches: Sequence[Batch]) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Return the mean of each consumer's input, and each layer's hidden-state std, floored at its median."""
        means: dict[str, torch.Tensor] = {}

        def accumulate_mean(consumer: str, inputs: torch.Tensor) -> torch.Tensor:
            means[consumer] = means.get(consumer, 0) + inputs.float().mean((0, 1)) / len(batches)
            return inputs

        batch_stds = [self._run_forward(batch, accumulate_mean).hidden_states.std(1, keepdim=True) for batch in batches]
        stds = torch.stack(batch_stds).mean(0)
        return means, stds.maximum(stds.median(2, keepdim=True).values)

    def _compute_importance(self, batches: Sequence[Batch]) -> dict[str, torch.Tensor]:
        """Return each head's or neuron's Fisher information: the expected rise in loss if it is set to its mean."""
        importance: dict[str, torch.Tensor] = {}
        gates: dict[str, torch.Tensor] = {}

        def apply_gate(consumer: str, inputs: torch.Tensor) -> torch.Tensor:
            gates[consumer] = torch.ones_like(inputs[:, :1], requires_grad=True)
            return self._channel_means[consumer].to(inputs.dtype).lerp(inputs, gates[consumer])

        for batch in track_progress(batches, "Scoring the heads and neurons"):
            log_probs, hidden_states = self._run_forward(batch, apply_gate)
            # The Fisher information is an expectation over the model's own outputs. So sample labels from the
            # predictions, and Gaussian noise for the hidden states.
            sampled_log_probs = log_probs.gather(1, log_probs.exp().multinomial(1))
            noise_std = (2 * _IMPORTANCE_STATE_WEIGHT * len(log_probs) / hidden_states.numel()) ** 0.5
            noise = torch.randn_like(hidden_states) * noise_std
            log_likelihood = sampled_log_probs.sum() + (noise * hidden_states / self._state_stds).sum()
            gradients = torch.autograd.grad(log_likelihood, list(gates.values()))
            for consumer, gradient in zip(gates, gradients, strict=True):
                unit_gradients = gradient.float().view(len(gradient), -1, self._get_unit_width(consumer)).sum(2)
                importance[consumer] = importance.get(consumer, 0) + unit_gradients.square().sum(0)
        return importance

    def _select_channels(self, importance: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Greedily retain the groups with the highest importance per cost, and at least one for each consumer."""
        groups = []
        for consumer, unit_importance in importance.items():
            cost = len(self._producers[consumer]) + 1
            unit_width = self._get_unit_width(consumer)
            grouped_units = unit_importance.argsort(descending=True, stable=True).view(-1, _GROUP_SIZE // unit_width)
            for index, units in enumerate(grouped_units):
                channels = (units[:, None] * unit_width + torch.arange(unit_width, device=units.device)).flatten()
                importance_per_cost = math.inf if index == 0 else unit_importance[units].sum().item() / cost
                groups.append(_ChannelGroup(importance_per_cost, cost, consumer, channels))
        budget = self._settings.retained_fraction * sum(group.cost for group in groups)
        retained: dict[str, list[torch.Tensor]] = {consumer: [] for consumer in importance}
        for group in sorted(groups, key=lambda group: -group.importance_per_cost):
            budget -= group.cost
            if budget >= 0 or not retained[group.consumer]:
                retained[group.consumer].append(group.channels)
        return {consumer: torch.cat(channel_groups).sort().values for consumer, channel_groups in retained.items()}

    def _get_unit_width(self, consumer: str) -> int:
        """Return the channel count of a prunable unit: an attention head or a single neuron."""
        return _GROUP_SIZE if consumer.endswith(self._encoder.architecture.attention_output) else 1

    def _build_student(self) -> torch.nn.Module:
        """Copy the teacher, sharing its embeddings, and slice each consumer and producer to the retained channels."""
        teacher, rank = self._encoder.base, self._settings.rank
        embeddings = teacher.get_input_embeddings().weight
        student: torch.nn.Module = deepcopy(teacher, memo={id(embeddings): embeddings})
        for module in student.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0
        for consumer, channels in self._retained_channels.items():
            layer = teacher.get_submodule(consumer)
            bias_correction = layer.weight.float() @ self._channel_means[consumer].index_fill(0, channels, 0)
            pruned_layer = _PrunedLoraLinear(layer.weight[:, channels], layer.bias, rank, bias_correction)
            student.set_submodule(consumer, pruned_layer)
            for producer in self._producers[consumer]:
                layer = teacher.get_submodule(producer)
                student.set_submodule(producer, _PrunedLoraLinear(layer.weight[channels], layer.bias[channels], rank))
        head_name = self._encoder.architecture.head_dense
        head = teacher.get_submodule(head_name)
        student.set_submodule(head_name, _PrunedLoraLinear(head.weight.detach(), head.bias, rank))
        return student

    def _iter_student_layers(self) -> Iterator[tuple[str, _PrunedLoraLinear]]:
        for name, module in self._student.named_modules():
            if isinstance(module, _PrunedLoraLinear):
                yield name, module


def _merge_and_freeze(encoder: LoraEncoder) -> None:
    """Merge the encoder's LoRA matrices into its base model, and freeze every parameter."""
    for name, module in list(encoder.base.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            encoder.base.set_submodule(name, module.get_base_layer())
    encoder.requires_grad_(False).eval()


def _map_consumers_to_producers(encoder: LoraEncoder, unpruned_layer_count: int) -> dict[str, list[str]]:
    architecture = encoder.architecture
    layer_names = [name for name, _ in encoder.base.get_submodule(architecture.layers).named_children()]
    prefixes = [f"{architecture.layers}.{name}." for name in layer_names[unpruned_layer_count:]]
    producers_in_layer = {
        architecture.attention_output: [architecture.query, architecture.key, architecture.value],
        architecture.ffn_down: [architecture.ffn_up],
    }
    return {
        prefix + consumer: [prefix + producer for producer in producers]
        for consumer, producers in producers_in_layer.items()
        for prefix in prefixes
    }
