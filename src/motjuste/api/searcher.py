"""The public interface to phrase search. numpy and the models are imported on first use."""

import os
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motjuste import languages
from motjuste.api import validation
from motjuste.api.registry import DEFAULT_METHODS, get_method_spec
from motjuste.api.suggester import Suggester, get_shared_suggester
from motjuste.errors import InputError
from motjuste.languages.detection import create_unsupported_language_error, detect_language
from motjuste.text.tokenization import detokenize
from motjuste.types import Phrase
from motjuste.utils.cancellation import check_cancellation

if TYPE_CHECKING:
    from motjuste.phrases.pipeline import SearchMethod

MAX_SEARCH_TOP = 1000

_MAX_SYNONYM_COUNT = 10


class Searcher:
    """Finds phrases that match a wildcard query. It loads its model on first use, and may be shared between threads.

    `index` is a directory from `motjuste index build`, and `model` one from `motjuste train`. A baseline method also
    accepts a hub name or a transformers directory, which it runs untuned. `suggester` supplies the substitutes for
    `#word`; the default is the one that `motjuste.suggest` uses.
    """

    def __init__(
        self,
        index: str | os.PathLike[str] | None = None,
        lang: str | None = None,
        method: str = "hybrid",
        model: str | os.PathLike[str] | None = None,
        top: int | None = None,
        *,
        suggester: Suggester | None = None,
    ) -> None:
        self.method_spec = get_method_spec(method, "search")
        if self.method_spec.is_index_only and (index is None or model is not None):
            raise InputError(f"`method={method}` needs an index and takes no model. See `motjuste index build`.")
        self._model = validation.resolve_model(model, self.method_spec)
        self.lang = validation.resolve_language(lang, self._model)
        """The language of queries that name none, or None if it is detected."""
        self._top = validation.DEFAULT_TOP if top is None else _validate_top(top)
        self._suggester = suggester
        self._index = None
        if index is not None:
            from motjuste.index import Index

            self._index = Index(index)
        self._methods: dict[str, SearchMethod] = {}
        self._load_locks = {code: threading.Lock() for code in languages.list_language_codes()}

    @property
    def signature(self) -> str:
        """Identifies the method and its weights, to quote beside a score."""
        return self.get_method(self.lang or languages.DEFAULT_LANG).signature

    def load(self) -> None:
        """Load the model now, downloading it if necessary."""
        self.get_method(self.lang or languages.DEFAULT_LANG)

    def search(self, query: str, *, top: int | None = None, lang: str | None = None) -> list[Phrase]:
        """Return the phrases that match `query`, best first."""
        return self.search_many([query], top=top, lang=lang)[0]

    def search_many(
        self, queries: Iterable[str], *, top: int | None = None, lang: str | None = None
    ) -> list[list[Phrase]]:
        """Return the phrases for each query. The queries share forward passes."""
        from motjuste.phrases.pipeline import search_queries
        from motjuste.phrases.query import parse_query

        queries = validation.validate_string_list("queries", queries)
        top = self._top if top is None else _validate_top(top)
        lang = validation.resolve_language(lang)
        results: list[list[Phrase]] = []
        parsed_queries = map(parse_query, queries)
        for code, group in groupby(parsed_queries, lambda query: lang or self.get_query_language(query.text)):
            results += search_queries(self.get_method(code), group, partial(self._find_synonyms, code), top)
        return results

    # The methods below serve other modules of this package, and are not stable.

    def get_query_language(self, query: str) -> str:
        """Return the language of a query that names none."""
        if lang := self.lang or detect_language(query):
            return lang
        # An index, or a model that the caller chose, may be in a language that motjuste does not support.
        if self.method_spec.is_index_only or self._model is not None:
            return languages.DEFAULT_LANG
        raise create_unsupported_language_error()

    def get_method(self, lang: str) -> SearchMethod:
        """Return the method for `lang`, loading its model on the first call."""
        with self._load_locks[lang]:
            if lang not in self._methods:
                self._methods[lang] = self.method_spec.load(lang, self._model, self._index)
            return self._methods[lang]

    def _find_synonyms(self, lang: str, words: Sequence[str], position: int) -> list[str]:
        """Return substitutes for `words[position]`, with the rest of the query as its sentence."""
        check_cancellation()
        suggester = self._suggester
        # A suggester that is fixed to another language may have a model for only that one.
        if suggester is None or suggester.lang not in (None, lang):
            suggester = get_shared_suggester(DEFAULT_METHODS["suggest"], None)
        words = ["<mask>" if word == "?" else word for word in words]
        end = len(detokenize(words[: position + 1]))
        span = (end - len(words[position]), end)
        suggestions = suggester.suggest(detokenize(words), span, top=2 * _MAX_SYNONYM_COUNT, lang=lang)
        # The query's other words must not change, so `a #big dog` cannot give `enormous`.
        return [item.word for item in suggestions if (item.edit.start, item.edit.end) == span][:_MAX_SYNONYM_COUNT]


def search(
    query: str, *, index: str | Path | None = None, method: str = "hybrid", model: str | None = None, **options: Any
) -> list[Phrase]:
    """Call `Searcher.search` with a model that is kept between calls."""
    return Searcher(index, method=method, model=model).search(query, **options)


def _validate_top(top: object) -> int:
    return validation.validate_positive_int("top", top, MAX_SEARCH_TOP)
