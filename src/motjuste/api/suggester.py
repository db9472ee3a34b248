"""The public interface to lexical substitution. numpy and the models are imported on first use."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from motjuste import languages
from motjuste.api import validation
from motjuste.api.registry import get_method_spec
from motjuste.errors import InputError
from motjuste.languages.detection import create_unsupported_language_error, detect_sentence_language
from motjuste.text.document import Document
from motjuste.text.normalization import NormalizedSentence
from motjuste.text.sentences import find_sentence_span
from motjuste.text.targets import locate_target, validate_text
from motjuste.text.tokenization import iter_sentences_with_words
from motjuste.types import Request, Span, Suggestion, Target, ValidatedRequest

if TYPE_CHECKING:
    from motjuste.substitution.batching import JobHandler
    from motjuste.substitution.encoding import EncodedSentence
    from motjuste.substitution.pipeline import SubstitutionPipeline


class Suggester:
    """Suggests substitutes. It loads its model on first use, and may be shared between threads.

    Without `lang`, the language of each sentence is detected. `model` is a directory that `motjuste train` wrote;
    without it, the shipped weights are used. A baseline method also accepts a hub name or a transformers directory.
    """

    def __init__(
        self,
        lang: str | None = None,
        method: str = "fast",
        model: str | os.PathLike[str] | None = None,
        top: int | None = None,
        prefer: str | None = None,
    ) -> None:
        self._method = get_method_spec(method, "suggest")
        self._model = validation.resolve_model(model, self._method)
        self.lang = validation.resolve_language(lang, self._model)
        """The language of requests that name none, or None if it is detected."""
        self._top = None if top is None else validation.validate_positive_int("top", top)
        self._prefer_simpler = validation.validate_prefer(prefer)
        self._pipelines: dict[str, SubstitutionPipeline] = {}
        self._load_locks = {code: threading.Lock() for code in languages.list_language_codes()}

    @property
    def signature(self) -> str:
        """Identifies the method and its weights, to quote beside a score."""
        return self.get_pipeline(self.lang or languages.DEFAULT_LANG).method.signature

    def load(self) -> None:
        """Load the model now, downloading it if necessary."""
        self.get_pipeline(self.lang or languages.DEFAULT_LANG)

    def suggest(
        self,
        text: str,
        target: str | Span,
        *,
        occurrence: int = 1,
        among: Sequence[str] | None = None,
        top: int | None = None,
        pos: str | None = None,
        lang: str | None = None,
        prefer: str | None = None,
    ) -> list[Suggestion]:
        """Return substitutes for a word or phrase of `text`, or for a span (start, end), best first.

        `occurrence` selects among repeats of the word, from 1. `among` ranks your own candidates instead.
        `pos` (NOUN, VERB, ADJ or ADV) overrides the tagger. `prefer="simpler"` ranks more frequent words higher.
        """
        return self.suggest_many([Request(text, target, occurrence, among, top, pos, lang, prefer)])[0]

    def suggest_many(self, requests: Iterable[Request | tuple[str, str | Span]]) -> list[list[Suggestion]]:
        """Return the suggestions for each request or (text, target) pair. Their sentences share forward passes."""
        sentences: dict[tuple[str, str, Span], NormalizedSentence] = {}
        requests_by_sentence: dict[tuple[str, str, Span], dict[int, ValidatedRequest]] = {}
        for index, request in enumerate(requests):
            lang, sentence, validated = self.validate_request(request)
            key = (lang, sentence.source, sentence.span)
            sentences.setdefault(key, sentence)
            requests_by_sentence.setdefault(key, {})[index] = validated

        from motjuste.substitution.batching import SentenceJob, run_jobs
        from motjuste.substitution.pipeline import SubstitutionPipeline

        jobs = (
            SentenceJob(self.get_pipeline(key[0]), sentences[key], list(group.values()))
            for key, group in requests_by_sentence.items()
        )
        results: dict[int, list[Suggestion]] = {}
        for group, lists in zip(
            requests_by_sentence.values(), run_jobs(SubstitutionPipeline.suggest, jobs), strict=True
        ):
            results.update(zip(group, lists, strict=True))
        return [results[index] for index in range(len(results))]

    def suggest_all(self, text: str, **options: Any) -> list[Target]:
        """Return every content word of `text`, each with its suggestions. It takes `suggest_all_many`'s options."""
        return self.suggest_all_many([text], **options)[0]

    def suggest_all_many(
        self,
        texts: Iterable[str],
        *,
        top: int | None = None,
        pos: str | None = None,
        lang: str | None = None,
        prefer: str | None = None,
    ) -> list[list[Target]]:
        """Return the content words of each text, or only those with the part of speech `pos`, with suggestions."""
        template = self._validate_options((0, 0), None, top, pos, prefer)
        texts = validation.validate_string_list("texts", texts)
        for text in texts:
            validate_text(text)

        def suggest_in_sentence(
            pipeline: SubstitutionPipeline, sentence: NormalizedSentence, encoded: EncodedSentence, spans: list[Span]
        ) -> list[Target]:
            return pipeline.suggest_all(sentence, encoded, spans, template)

        results = self.map_sentences(suggest_in_sentence, texts, lang)
        return [[target for targets in sentence_results for target in targets] for sentence_results in results]

    # The methods below serve other modules of this package, and are not stable.

    def map_sentences[Result](
        self, handler: JobHandler[list[Span], Result], texts: Sequence[str], lang: str | None = None
    ) -> list[list[Result]]:
        """Call `handler` on each sentence of each text, with the spans of its replaceable words."""
        from motjuste.substitution.batching import SentenceJob, run_jobs

        lang = validation.resolve_language(lang) or self.lang
        text_indices: list[int] = []

        def iter_jobs() -> Iterator[SentenceJob[list[Span]]]:
            for text_index, text in enumerate(texts):
                sentence_langs = set()
                for sentence, spans in iter_sentences_with_words(text):
                    if not spans:
                        continue
                    sentence_langs.add(sentence_lang := lang or detect_sentence_language(sentence))
                    if sentence_lang:
                        text_indices.append(text_index)
                        yield SentenceJob(self.get_pipeline(sentence_lang), sentence, spans)
                if sentence_langs == {None}:
                    raise create_unsupported_language_error()

        results: list[list[Result]] = [[] for _ in texts]
        for result, text_index in zip(run_jobs(handler, iter_jobs()), text_indices, strict=True):
            results[text_index].append(result)
        return results

    def validate_request(self, request: Any) -> tuple[str, NormalizedSentence, ValidatedRequest]:
        """Return a request's language, its normalized sentence and its validated options, without running a model."""
        match request:
            case (text, target):
                request = Request(text, target)
        if not isinstance(request, Request):
            raise InputError("Each request must be a motjuste.Request or a (text, target) pair.")
        occurrence = validation.validate_positive_int("occurrence", request.occurrence)
        span = locate_target(request.text, request.target, occurrence)
        document = Document.from_text(request.text)
        span = document.trim_to_prose(span) or span
        validated = self._validate_options(span, request.among, request.top, request.pos, request.prefer)
        sentence = NormalizedSentence(document, find_sentence_span(document, span))
        lang = validation.resolve_language(request.lang) or self.lang or detect_sentence_language(sentence)
        if not lang:
            raise create_unsupported_language_error()
        return lang, sentence, validated

    def get_pipeline(self, lang: str) -> SubstitutionPipeline:
        """Return the pipeline for `lang`, loading its model on the first call."""
        with self._load_locks[lang]:
            if lang not in self._pipelines:
                from motjuste.substitution.pipeline import SubstitutionPipeline

                language = languages.load_language(lang)
                self._pipelines[lang] = SubstitutionPipeline(language, self._method.load(language, self._model))
            return self._pipelines[lang]

    def _validate_options(
        self, span: Span, among: object, top: object, pos: object, prefer: object
    ) -> ValidatedRequest:
        candidates = None if among is None else validation.validate_among(among)
        default_top = self._top or (len(candidates) if candidates else validation.DEFAULT_TOP)
        return ValidatedRequest(
            span,
            default_top if top is None else validation.validate_positive_int("top", top),
            validation.validate_pos(pos),
            candidates,
            validation.validate_prefer(prefer) or self._prefer_simpler,
        )


def suggest(
    text: str, target: str | Span, *, method: str = "fast", model: str | None = None, **options: Any
) -> list[Suggestion]:
    """Call `Suggester.suggest` on a suggester that is kept between calls."""
    return get_shared_suggester(method, model).suggest(text, target, **options)


def suggest_all(text: str, *, method: str = "fast", model: str | None = None, **options: Any) -> list[Target]:
    """Call `Suggester.suggest_all` on a suggester that is kept between calls."""
    return get_shared_suggester(method, model).suggest_all(text, **options)


@cache
def get_shared_suggester(method: str, model: str | None) -> Suggester:
    return Suggester(method=method, model=model)
