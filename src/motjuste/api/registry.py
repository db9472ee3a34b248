"""The table of methods. To add one, write its module and add its row here."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from motjuste.errors import InputError, require_extra

type Task = Literal["suggest", "search"]


@dataclass(frozen=True)
class TrainerSpec:
    """What `motjuste train NAME` runs."""

    name: str
    """Also the `method` in a trained model's manifest, and the directory of a language's shipped weights."""
    entry_point: str
    length_unit: Literal["epochs", "windows"]
    default_length: int
    options: frozenset[str] = frozenset()
    """Those of `base`, `full`, `index` and `settings` that it accepts."""
    always_from_scratch: bool = False


@dataclass(frozen=True)
class MethodSpec:
    name: str
    task: Task
    entry_point: str
    """Imported on first use. To suggest: `(language, model)`. To search: `(lang, model, index)`."""
    trainer: TrainerSpec | None = None
    is_baseline: bool = False
    """A paper's method. It runs on torch, uses every core, and accepts a hub name or a transformers directory."""
    is_index_only: bool = False
    """It requires an index and has no model."""
    has_estimates: bool = False
    """Its phrases have an `estimate`."""
    single_wildcard_only: bool = False
    """It accepts only queries with exactly one `?`."""
    is_batch_invariant: bool = True
    """A result is the same, to the last digit, whatever else is in its batch."""

    def load(self, *arguments: Any) -> Any:
        if self.is_baseline:
            require_extra("train", f"The {self.name} method")
        return resolve_name(self.entry_point)(*arguments)


_BASELINE_OPTIONS = frozenset({"base", "full", "index", "settings"})

METHODS = {
    spec.name: spec
    for spec in [
        MethodSpec(
            "fast",
            "suggest",
            "motjuste.substitution.fast.method:load_fast_method",
            TrainerSpec("fast", "motjuste.training.substitution.recipes:train_fast", "epochs", 3),
        ),
        MethodSpec(
            "best",
            "suggest",
            "motjuste.substitution.best.method:load_best_method",
            TrainerSpec(
                "best", "motjuste.training.substitution.recipes:train_best", "epochs", 3, always_from_scratch=True
            ),
        ),
        MethodSpec(
            "promptsub",
            "suggest",
            "motjuste.substitution.promptsub.method:load_promptsub_method",
            TrainerSpec(
                "promptsub",
                "motjuste.training.baselines.promptsub:train_promptsub",
                "epochs",
                1,
                _BASELINE_OPTIONS,
                True,
            ),
            is_baseline=True,
        ),
        MethodSpec(
            "promptsub-rerank",
            "suggest",
            "motjuste.substitution.promptsub.rerank:load_reranked_method",
            is_baseline=True,
        ),
        MethodSpec("dropout", "suggest", "motjuste.substitution.bert_baselines:load_dropout_method", is_baseline=True),
        MethodSpec("layers", "suggest", "motjuste.substitution.bert_baselines:load_layers_method", is_baseline=True),
        MethodSpec(
            "hybrid",
            "search",
            "motjuste.phrases.pipeline:load_hybrid_method",
            TrainerSpec("search", "motjuste.training.phrases.recipe:train_search", "windows", 20_000),
            has_estimates=True,
        ),
        MethodSpec("counts", "search", "motjuste.phrases.pipeline:load_counts_method", is_index_only=True),
        MethodSpec(
            "mlm",
            "search",
            "motjuste.phrases.mlm:load_mlm_method",
            TrainerSpec(
                "mlm", "motjuste.training.baselines.fill_mask:train_mlm", "windows", 20_000, _BASELINE_OPTIONS, True
            ),
            is_baseline=True,
            single_wildcard_only=True,
            is_batch_invariant=False,
        ),
        MethodSpec(
            "cdlm",
            "search",
            "motjuste.phrases.cdlm:load_cdlm_method",
            TrainerSpec(
                "cdlm", "motjuste.training.baselines.fill_mask:train_cdlm", "windows", 20_000, _BASELINE_OPTIONS, True
            ),
            is_baseline=True,
            single_wildcard_only=True,
            is_batch_invariant=False,
        ),
    ]
}
DEFAULT_METHODS: dict[Task, str] = {"suggest": "fast", "search": "hybrid"}
TRAINERS = {spec.trainer.name: spec.trainer for spec in METHODS.values() if spec.trainer} | {
    "slim": TrainerSpec(
        "slim", "motjuste.training.pruning:train_pruned_model", "windows", 20_000, frozenset({"base", "settings"})
    ),
    "parser": TrainerSpec(
        "parser", "motjuste.training.substitution.parser:train_parser", "epochs", 14, always_from_scratch=True
    ),
}


def list_method_names(task: Task | None = None) -> list[str]:
    return [name for name, spec in METHODS.items() if task in (None, spec.task)]


def get_method_spec(name: str, task: Task | None = None) -> MethodSpec:
    """Return the method called `name`. With `task`, a method for the other task is unknown."""
    if name not in (names := list_method_names(task)):
        raise InputError(f"Unknown method {name!r:.40}. Choose from: {', '.join(names)}.")
    return METHODS[name]
