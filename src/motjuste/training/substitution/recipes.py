"""`motjuste train fast` and `motjuste train best`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from motjuste import languages
from motjuste.errors import InputError
from motjuste.languages.language import Language
from motjuste.models.catalog import BASE_MODELS
from motjuste.models.merging import MergedWeights
from motjuste.models.onnx_export import export_encoder
from motjuste.substitution.best.method import BestWeights
from motjuste.substitution.encoding import SentenceEncoder, Tagger
from motjuste.substitution.fast.method import FastMethod, load_unpruned_fast_method
from motjuste.substitution.fast.pairs import pack_pair_counts, unpack_pair_counts
from motjuste.substitution.fast.weights import COSINE_WEIGHT_KEY, TAGGER_LAYER_COUNT, FastWeights, build_graphs
from motjuste.training import distillation
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import train_model
from motjuste.training.lora import get_lora_rank, widen_activation_ranges
from motjuste.training.substitution.adapter import SubstitutionEncoder
from motjuste.training.substitution.examples import (
    Example,
    LabeledTarget,
    count_pairs,
    label_examples,
    read_examples,
    split_by_sentence,
)
from motjuste.training.substitution.ranker import collect_candidate_lists, train_ranker
from motjuste.training.substitution.reranker import train_reranker
from motjuste.training.substitution.tagger import train_tagger
from motjuste.training.substitution.treebank import is_treebank, read_treebank
from motjuste.utils.arrays import Tensors

_INITIAL_LEARNING_RATE = 1e-3
_INITIAL_DISTILLATION_LEARNING_RATE = 2e-3
_CONTINUED_LEARNING_RATE = 4e-4
"""For an adapter that has already been trained."""
_DISTILLATION_EPOCHS = 1
_HELD_OUT_FRACTION = 0.2
_MIN_SENTENCES_FROM_SCRATCH = 20
_FAST_TOTAL_RANK = 144
"""Divided among the tuned layers, so that the adapter's size does not depend on their number."""
_BEST_TUNED_LAYER_COUNT = 10
_BEST_RANK = 12


def train_fast(config: TrainingConfig) -> None:
    """Train the tagger on any treebanks, the adapter on any plain text and the labels, and from scratch the ranker."""
    language = languages.load_language(config.lang)
    treebank_paths = [path for path in config.data if is_treebank(path)]
    text_paths = [path for path in config.data if distillation.is_plain_text(path)]
    label_paths = [path for path in config.data if path not in treebank_paths + text_paths]
    tagged_sentences = [sentence for path in treebank_paths for sentence in read_treebank(path, language)]
    unlabeled_sentences = distillation.sample_sentences(text_paths, config.seed)
    examples = _read_sorted_examples(label_paths, _MIN_SENTENCES_FROM_SCRATCH if config.from_scratch else 1)
    initial_weights = _create_initial_fast_weights(
        config, language, has_treebank=bool(tagged_sentences), has_teacher=bool(unlabeled_sentences)
    )
    manifest = config.build_manifest() | {"targets": len(examples)}
    with config.open_work_directory():
        rank = _FAST_TOTAL_RANK // (len(initial_weights.base.layers) - TAGGER_LAYER_COUNT)
        trainer = SubstitutionTrainer(config, language, initial_weights, examples, TAGGER_LAYER_COUNT, rank)
        tagger_encoder = trainer.build_tagger_encoder()
        if tagged_sentences:
            checkpoint_path = config.work_directory / "tagger.pt"
            tensors, accuracy = train_tagger(tagger_encoder, tagged_sentences, language, config.seed, checkpoint_path)
            trainer.weights = replace(trainer.weights, tagger=tensors)
            manifest["held-out tagging accuracy"] = round(accuracy, 4)
        tagger = Tagger(tagger_encoder, trainer.weights.tagger)
        targets = label_examples(language, tagger, examples)

        if unlabeled_sentences:
            teacher_targets = distillation.label_with_teacher(language, unlabeled_sentences)
            manifest["teacher's targets"] = len(teacher_targets)
            learning_rate = _INITIAL_DISTILLATION_LEARNING_RATE if config.from_scratch else _CONTINUED_LEARNING_RATE
            trainer.train_adapter(teacher_targets, _DISTILLATION_EPOCHS, learning_rate, "distillation")
        if config.from_scratch:
            learning_rate = _CONTINUED_LEARNING_RATE if unlabeled_sentences else _INITIAL_LEARNING_RATE
            trainer.train_adapter_and_ranker(targets, tagger, learning_rate)
        trainer.train_final_adapter(targets, epochs=1 if config.from_scratch else config.length["epochs"])
        replace(trainer.weights, manifest=manifest).write(config.output_directory)


def train_best(config: TrainingConfig) -> None:
    """Train the larger model's adapter and ranker, if the language has such a model, and the reranker."""
    language = languages.load_language(config.lang)
    base = BASE_MODELS[language.base_models["best"]]
    examples = _read_sorted_examples(config.data, _MIN_SENTENCES_FROM_SCRATCH)
    weights = replace(BestWeights.create_empty(base), manifest=config.build_manifest() | {"targets": len(examples)})
    with config.open_work_directory():
        small = load_unpruned_fast_method(language)
        targets = label_examples(language, small.tagger, examples)
        if base.name == small.weights.base.name:
            # With no larger model to fine-tune, the reranker gets all the data.
            weights = replace(weights, reranker=train_reranker(small, small, targets, config))
        else:
            frozen_layer_count = len(base.layers) - _BEST_TUNED_LAYER_COUNT
            trainer = SubstitutionTrainer(config, language, weights, examples, frozen_layer_count, _BEST_RANK)
            trainer.calibrate_masked_pairs()
            held_out, graph_directory = trainer.train_adapter_and_ranker(targets, small.tagger, _INITIAL_LEARNING_RATE)
            first_stage = FastMethod(language, trainer.weights, small.tagger, graph_directory)
            reranker = train_reranker(first_stage, small, held_out, config)
            trainer.train_final_adapter(targets, epochs=1)
            weights = replace(trainer.weights, reranker=reranker)
        weights.write(config.output_directory)


class SubstitutionTrainer[Weights: FastWeights]:
    """The stages that `train_fast` and `train_best` share. `weights` holds the result of the stages so far.

    `initial_weights` is empty, or has an adapter to continue from, whose rank then overrides `default_rank`.
    """

    def __init__(
        self,
        config: TrainingConfig,
        language: Language,
        initial_weights: Weights,
        calibration_examples: Sequence[Example],
        frozen_layer_count: int,
        default_rank: int,
    ) -> None:
        self.weights = initial_weights
        self._config = config
        self._language = language
        self._calibration_examples = calibration_examples
        self._initial_pair_counts = unpack_pair_counts(initial_weights.pairs) if initial_weights.pairs else {}
        # Every exported adapter's activation ranges also cover these.
        self._previous_activation_stats = initial_weights.adapter
        rank = get_lora_rank(initial_weights.adapter, default_rank)
        self._encoder = SubstitutionEncoder(
            initial_weights.base, language, frozen_layer_count=frozen_layer_count, rank=rank, seed=config.seed
        )
        if COSINE_WEIGHT_KEY in initial_weights.adapter:
            self._encoder.load_adapter(initial_weights.adapter)

    def calibrate_masked_pairs(self) -> None:
        """Extend the activation ranges to the untuned model's masked inputs, which the reranker's features use."""
        self._previous_activation_stats = self._encoder.compute_masked_pair_stats(self._calibration_examples)

    def build_tagger_encoder(self) -> SentenceEncoder:
        """Export an int8 graph of the frozen layers that the tagger reads, and load it."""
        graph_directory = self._create_graph_directory("tagging")
        export_encoder(graph_directory, self._merge_adapter(self._export_adapter()), (TAGGER_LAYER_COUNT,))
        return SentenceEncoder(graph_directory)

    def train_adapter(self, targets: Sequence[LabeledTarget], epochs: int, learning_rate: float, stage: str) -> None:
        """Fine-tune the encoder, without updating `weights`. `stage` is the stem of the checkpoint file."""
        train_model(
            self._encoder,
            self._encoder.create_batches(targets, epochs, self._config.seed),
            self._encoder.compute_loss,
            learning_rate=learning_rate,
            seed=self._config.seed,
            checkpoint_path=self._config.work_directory / f"{stage}.pt",
        )

    def train_adapter_and_ranker(
        self, targets: Sequence[LabeledTarget], tagger: Tagger, learning_rate: float
    ) -> tuple[list[LabeledTarget], Path]:
        """Train the adapter for all epochs but the last, then the ranker on held-out targets through int8 graphs.

        Return the held-out targets, and the directory of those graphs.
        """
        config = self._config
        training_targets, held_out_targets = split_by_sentence(targets, _HELD_OUT_FRACTION, config.seed)
        self.train_adapter(training_targets, max(1, config.length["epochs"] - 1), learning_rate, "adapter")
        self._update_weights(training_targets)
        graph_directory = self._create_graph_directory("ranking")
        build_graphs(graph_directory, self._merge_adapter(self.weights.adapter), self._language)
        method = FastMethod(self._language, self.weights, tagger, graph_directory)
        lists = collect_candidate_lists(method, held_out_targets)
        ranker = train_ranker(lists, config.seed, config.work_directory / "ranker.pt")
        self.weights = replace(self.weights, ranker=ranker)
        return held_out_targets, graph_directory

    def train_final_adapter(self, targets: Sequence[LabeledTarget], epochs: int) -> None:
        """Train the adapter on all the targets: it learns any that were held out, and rehearses the others."""
        self.train_adapter(targets, epochs, _CONTINUED_LEARNING_RATE, "final adapter")
        self._update_weights(targets)

    def _update_weights(self, targets: Sequence[LabeledTarget]) -> None:
        """Store the current adapter in `weights`, with the (target, substitute) pairs that it was trained on."""
        pair_counts = count_pairs(self._language.lexicon, targets, self._initial_pair_counts)
        self.weights = replace(self.weights, adapter=self._export_adapter(), pairs=pack_pair_counts(pair_counts))

    def _export_adapter(self) -> Tensors:
        adapter = self._encoder.export_adapter(self._encoder.create_calibration_passes(self._calibration_examples))
        return widen_activation_ranges(adapter, self._previous_activation_stats)

    def _merge_adapter(self, adapter: Tensors) -> MergedWeights:
        return MergedWeights(self.weights.base, self._encoder.base_directory, adapter)

    def _create_graph_directory(self, name: str) -> Path:
        directory = self._config.work_directory / name
        directory.mkdir(exist_ok=True)
        return directory


def _read_sorted_examples(paths: Sequence[Path], min_sentence_count: int) -> list[Example]:
    """Read the examples in sentence order, so that those of one sentence reuse its cached hidden states."""
    examples = [example for path in paths for example in read_examples(path)]
    sentence_count = len({example.sentence for example in examples})
    if sentence_count < min_sentence_count:
        raise InputError(
            f"`data` has too few sentences with substitutes: {sentence_count}; expected at least {min_sentence_count}."
        )
    return sorted(examples, key=lambda example: example.sentence)


def _create_initial_fast_weights(
    config: TrainingConfig, language: Language, *, has_treebank: bool, has_teacher: bool
) -> FastWeights:
    if not config.from_scratch:
        return replace(FastWeights.read_for_language(language), pruning_adapter={})
    base = BASE_MODELS[language.base_models["fast"]]
    # A model with layers removed is accurate only after distillation.
    if has_teacher and language.distilled_layers:
        base = replace(base, layers=language.distilled_layers)
    weights = FastWeights.create_empty(base)
    return weights if has_treebank else replace(weights, tagger=FastWeights.read_for_language(language).tagger)
