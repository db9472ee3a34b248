"""Validate and answer request records: the dictionaries that `batch` reads and that the HTTP API receives."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from motjuste.api import validation
from motjuste.api.registry import DEFAULT_METHODS, METHODS, Task, get_method_spec
from motjuste.api.searcher import Searcher
from motjuste.api.suggester import Suggester
from motjuste.errors import InputError
from motjuste.text.document import Document
from motjuste.text.normalization import normalize_word
from motjuste.text.targets import locate_target, validate_text
from motjuste.types import Record, Request
from motjuste.utils.cancellation import iter_cancelable

type ResultField = Literal["suggestions", "targets", "phrases"]

RESPONSE_FIELDS = ("suggestions", "targets", "phrases", "error")


class RequestHandler:
    """A suggester and a searcher, for the interfaces that serve both tasks.

    `method` and `model` apply to the task that they belong to, and the other task keeps its defaults.
    """

    def __init__(
        self,
        index: Path | None = None,
        lang: str | None = None,
        method: str | None = None,
        model: str | None = None,
        top: int | None = None,
        prefer: str | None = None,
    ) -> None:
        method_spec = get_method_spec(method or DEFAULT_METHODS["suggest"])
        methods = DEFAULT_METHODS | {method_spec.task: method_spec.name}
        models = {_get_trained_model_task(model) or method_spec.task: model}
        self.suggester = Suggester(lang, methods["suggest"], models.get("suggest"), top, prefer)
        self.searcher = Searcher(index, lang, methods["search"], models.get("search"), top, suggester=self.suggester)

    def answer_records(self, records: Sequence[Record]) -> list[Record]:
        """Return a response for each record, with exactly one of RESPONSE_FIELDS."""
        responses: dict[int, Record] = {}
        # Records with the same field and options share a call. An option may be any JSON value, which has no hash.
        groups: defaultdict[tuple[ResultField, str], dict[int, tuple[Any, Record]]] = defaultdict(dict)
        for index, record in enumerate(records):
            try:
                field, argument, options = self._parse_record(record)
                groups[field, repr(options)][index] = argument, options
            except InputError as error:
                responses[index] = {"error": str(error)}
        for (field, _), group in groups.items():
            arguments, (options, *_) = zip(*group.values(), strict=True)
            results = map_isolating_errors(partial(self._answer_group, field, options), arguments)
            for index, result in zip(group, results, strict=True):
                if isinstance(result, InputError):
                    responses[index] = {"error": str(result)}
                else:
                    responses[index] = {field: [item.to_json() for item in iter_cancelable(result)]}
        return [responses[index] for index in range(len(records))]

    def _parse_record(self, record: Record) -> tuple[ResultField, Any, Record]:
        """Return the record's result field, its item in the batched call, and that call's options."""
        field = get_result_field(record)
        if field == "phrases":
            if record.get("text") is not None:
                raise InputError("The record has both `text` and `query`. Give one of them.")
            return field, record["query"], {key: record.get(key) for key in ("top", "lang")}
        if record.get("text") is None:
            raise InputError("The record has no `text` or `query`.")
        if field == "suggestions":
            self.suggester.validate_request(request := _parse_request(record))
            return field, request, {}
        if record.get("occurrence") is not None or record.get("among") is not None:
            raise InputError("`occurrence` and `among` need a `target`.")
        validate_text(record["text"])
        return field, get_record_text(record), {key: record.get(key) for key in ("top", "pos", "lang", "prefer")}

    def _answer_group(self, field: ResultField, options: Record, arguments: Sequence[Any]) -> list[Any]:
        if field == "suggestions":
            return self.suggester.suggest_many(arguments)
        if field == "targets":
            return self.suggester.suggest_all_many(arguments, **options)
        if self.searcher.method_spec.is_batch_invariant:
            return self.searcher.search_many(arguments, **options)
        return [self.searcher.search(query, **options) for query in arguments]


def get_result_field(record: Record) -> ResultField:
    """Return the field that a successful response to `record` has."""
    if record.get("query") is not None:
        return "phrases"
    return "targets" if record.get("target") is None and record.get("span") is None else "suggestions"


def get_record_text(record: Record) -> Any:
    """Return the record's `text`, as a Document if it has a `markup`."""
    return record["text"] if record.get("markup") is None else Document(record["text"], record["markup"])


def map_isolating_errors[Result](
    process_batch: Callable[[Sequence[Any]], list[Result]], items: Sequence[Any]
) -> list[Result | InputError]:
    """Return each item's result or error. A batch that raises is bisected, so the valid items still run in batches."""
    try:
        return [*process_batch(items)]
    except InputError as error:
        if len(items) == 1:
            return [error]
    middle = len(items) // 2
    return map_isolating_errors(process_batch, items[:middle]) + map_isolating_errors(process_batch, items[middle:])


def _parse_request(record: Record) -> Request:
    fields = {key: value for key, value in record.items() if value is not None}
    options = {key: fields[key] for key in ("occurrence", "among", "top", "pos", "lang", "prefer") if key in fields}
    target, span = fields.get("target", ""), fields.get("span", [])
    if not isinstance(target, str) or not isinstance(span, list):
        raise InputError("`target` must be a word or phrase, and `span` a list: [start, end].")
    if "span" not in fields:
        return Request(get_record_text(record), target, **options)
    start, end = locate_target(fields["text"], span)
    if target and normalize_word(fields["text"][start:end]) != normalize_word(target):
        raise InputError("`target` and `span` point at different words. Give one of them.")
    return Request(get_record_text(record), (start, end), **options)


def _get_trained_model_task(model: str | None) -> Task | None:
    trainer_name = validation.read_trained_model_field(validation.resolve_model_name(model), "method")
    return next((spec.task for spec in METHODS.values() if spec.trainer and spec.trainer.name == trainer_name), None)
