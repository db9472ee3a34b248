"""The lexical substitution task: propose substitutes for a target word, and rank given candidates."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path
from typing import Protocol

from motjuste import api
from motjuste.api.registry import MethodSpec
from motjuste.errors import InputError
from motjuste.evaluation.answer_files import SEMEVAL_LINE_FORMATS, LineFormat, read_substitutes, write_substitutes
from motjuste.evaluation.benchmarks import BenchmarkSpec
from motjuste.evaluation.items import Item, Predictions, Rankings
from motjuste.evaluation.report import Scores
from motjuste.evaluation.statistics import ItemScore, Metrics, aggregate_item_scores
from motjuste.text.targets import MAX_TARGET_LENGTH
from motjuste.types import Request, Suggestion
from motjuste.utils.progress import track_progress

_ITEM_BATCH_SIZE = 64


class SubstitutionSystem(Protocol):
    """The part of `Suggester` that produces predictions."""

    def suggest_many(self, requests: list[Request], /) -> list[list[Suggestion]]: ...


@dataclass(frozen=True, slots=True)
class SubstitutionDataset:
    """How a substitution benchmark is read and scored. Its readers take the data's path and a split."""

    read: Callable[[Path, str], list[Item]]
    score_item: Callable[[Item, Predictions], dict[str, ItemScore]]
    read_candidates: Callable[[Path, str], Rankings] = lambda _path, _split: {}
    """Returns the words that a system ranks for GAP, by item id."""
    resolve_split: Callable[[Path, str], str] = lambda _path, split: split
    normalize_predictions: Callable[[Sequence[Item], Predictions], Predictions] = lambda _, predictions: predictions
    """Applied to every system's predictions before they are saved or scored."""
    top: int = 10
    """The number of substitutes to request from a system."""
    line_formats: Mapping[str, LineFormat] = field(default_factory=SEMEVAL_LINE_FORMATS.copy)
    """By the suffix of the answer file."""
    uses_fractions: bool = False
    file_patterns: Sequence[str] = ()
    """Globs, any of which identifies the data set's directory. Required if the benchmark has a training split."""

    def compute_metrics(self, items: Sequence[Item], predictions: Predictions) -> Metrics:
        has_groups = any(item.group for item in items)
        groups = [item.group or f"item {item.id}" for item in items] if has_groups else []
        return aggregate_item_scores([self.score_item(item, predictions) for item in items], groups)


class _DuplicateAnswerError(InputError):
    """Two files answer the same item, so they are not from one system."""


class SubstitutionTask:
    """One split of a substitution benchmark. It implements `runner.Task`."""

    def __init__(self, spec: BenchmarkSpec, data: Path, *, split: str, lang: str, no_pos: bool) -> None:
        self._spec = spec
        self._dataset: SubstitutionDataset = spec.load_dataset()
        self._lang = lang
        self._use_gold_pos = not no_pos
        self._data_settings = {} if spec.lang else {"data": data.name, "lang": lang}
        self.split = self._dataset.resolve_split(data, split)
        self._items = self._dataset.read(data, self.split)
        self._candidates = self._dataset.read_candidates(data, self.split)

    def create_system(self, method: str, model: str | None) -> api.Suggester:
        return api.Suggester(lang=self._lang, method=method, model=model)

    def run_system(self, system: SubstitutionSystem, method: MethodSpec | None) -> Predictions:
        predictions = predict_substitutes(
            system, self._items, self._candidates, top=self._dataset.top, use_gold_pos=self._use_gold_pos
        )
        return self._normalize_predictions(predictions)

    def write_answers(self, path: Path, predictions: Predictions) -> None:
        write_substitutes(path, self._items, predictions, self._dataset.line_formats)

    def read_answers(self, paths: Sequence[Path]) -> list[tuple[Sequence[Path], Predictions]]:
        """Read the files as one system's if no two conflict. Otherwise each path without its suffix is a system."""
        try:
            return [(paths, self._merge_answer_files(paths))]
        except _DuplicateAnswerError:
            paths_by_stem: dict[Path, list[Path]] = {}
            for path in paths:
                paths_by_stem.setdefault(path.with_suffix(""), []).append(path)
        return [(system_paths, self._merge_answer_files(system_paths)) for system_paths in paths_by_stem.values()]

    def score(self, predictions: Predictions, source: Mapping[str, str]) -> Scores:
        metrics = self._dataset.compute_metrics(self._items, predictions)
        if not metrics:
            raise InputError(f"{self._spec.name} scores ranked lists, not 'best' lines. Give `answers` as JSON.")
        settings = {**self._data_settings, **source}
        if "method" in source:
            settings["pos"] = "yes" if self._use_gold_pos else "no"
        if any(item.group for item in self._items):
            settings["resample"] = "lemma"
        return Scores(
            item_count=len(self._items),
            metrics=metrics,
            settings=settings,
            published=[result for result in self._spec.published if result.subset in (None, self.split)],
            notes=list(self._iter_notes(predictions)),
            uses_fractions=self._dataset.uses_fractions,
        )

    def _normalize_predictions(self, predictions: Predictions) -> Predictions:
        return self._dataset.normalize_predictions(self._items, predictions)

    def _merge_answer_files(self, paths: Sequence[Path]) -> Predictions:
        """Combine one system's files. A file whose lists contain every candidate is its ranking for GAP."""
        candidates = self._normalize_predictions(Predictions(candidates=self._candidates)).candidates
        files = {path: self._normalize_predictions(read_substitutes(path)) for path in paths}
        substitute_lists: dict[Path, Rankings] = {}
        implicit_rankings: dict[Path, Rankings] = {}
        for path, predictions in files.items():
            if not any(item.id in predictions.ranked or item.id in predictions.best for item in self._items):
                raise InputError(
                    f"{path} answers none of this split's items, whose ids are like {self._items[0].id}. "
                    "Check the benchmark and `split`."
                )
            if self._ranks_all_candidates(predictions.ranked, candidates):
                implicit_rankings[path] = predictions.ranked
            elif predictions.ranked:
                substitute_lists[path] = predictions.ranked
        explicit_rankings = {path: file.candidates for path, file in files.items() if file.candidates}
        merged = Predictions(
            ranked=_merge_rankings(substitute_lists or implicit_rankings),
            best=_merge_rankings({path: file.best for path, file in files.items()}),
            candidates=_merge_rankings(implicit_rankings | explicit_rankings),
        )
        return replace(merged, candidates=_filter_rankings(merged.candidates, candidates))

    def _ranks_all_candidates(self, rankings: Rankings, candidates: Rankings) -> bool:
        if not rankings or not candidates:
            return False
        # A system may omit the target's own lemma, which some candidate lists contain.
        return all({item.lemma, *rankings.get(item.id, ())}.issuperset(candidates[item.id]) for item in self._items)

    def _iter_notes(self, predictions: Predictions) -> Iterator[str]:
        """Yield a note for each kind of miss that is more likely a formatting mistake than the system's error."""
        fields = [rankings for rankings in (predictions.ranked, predictions.best) if rankings]
        guesses = [guess for rankings in fields for item in self._items for guess in rankings.get(item.id, ())]
        if unanswered := [item for item in self._items if not all(rankings.get(item.id) for rankings in fields)]:
            yield f"Items with no answer, counted as misses: {len(unanswered):,}."
        if padded := [guess for guess in guesses if guess != guess.strip()]:
            yield f"Guesses with a space at either end, which LS07 and CoInCo count as misses: {len(padded):,}."
        if punctuated := [guess for guess in guesses if "," in guess or '"' in guess]:
            yield (
                "Guesses that hold a comma or a quotation mark, neither of which separates guesses: "
                f"{len(punctuated):,}."
            )


def predict_substitutes(
    system: SubstitutionSystem, items: Sequence[Item], candidates: Rankings, *, top: int, use_gold_pos: bool
) -> Predictions:
    """Request `top` substitutes for each item, and a ranking of its `candidates`."""
    substitutes: dict[str, list[str]] = {}
    candidate_rankings: dict[str, list[str]] = {}
    # Items are sorted by sentence, so that one forward pass serves all of a sentence's targets.
    batches = list(batched(sorted(items, key=lambda item: item.text), _ITEM_BATCH_SIZE, strict=False))
    for batch in track_progress(batches, "Suggesting"):
        requests = []
        destinations = []
        for item in batch:
            pos = item.pos if use_gold_pos else None
            requests.append(Request(item.text, item.span, top=top, pos=pos))
            destinations.append((substitutes, item.id))
            # One candidate in Swords is a whole thesaurus entry, which exceeds the length limit.
            if among := [word for word in candidates.get(item.id, ()) if len(word) <= MAX_TARGET_LENGTH]:
                requests.append(Request(item.text, item.span, among=among, top=len(among), pos=pos))
                destinations.append((candidate_rankings, item.id))
        for (rankings, item_id), suggestions in zip(destinations, system.suggest_many(requests), strict=True):
            rankings[item_id] = [suggestion.lemma for suggestion in suggestions]
    return Predictions(ranked=substitutes, candidates=candidate_rankings)


def _merge_rankings(rankings_by_path: Mapping[Path, Rankings]) -> Rankings:
    merged: dict[str, Sequence[str]] = {}
    for path, rankings in rankings_by_path.items():
        if duplicate_ids := rankings.keys() & merged.keys():
            raise _DuplicateAnswerError(
                f"{path} answers item {min(duplicate_ids)} again. Give each system's files a distinct stem."
            )
        merged.update(rankings)
    return merged


def _filter_rankings(rankings: Rankings, candidates: Rankings) -> Rankings:
    """Remove the items and the words that are not in `candidates`."""
    allowed_words = {item_id: set(candidates[item_id]) for item_id in rankings.keys() & candidates.keys()}
    return {item_id: [word for word in rankings[item_id] if word in words] for item_id, words in allowed_words.items()}
