"""The public interface to text augmentation."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, product, zip_longest
from numbers import Integral
from random import Random
from typing import TYPE_CHECKING, Any

from motjuste.api import validation
from motjuste.api.suggester import Suggester, get_shared_suggester
from motjuste.errors import InputError
from motjuste.languages.detection import create_unsupported_language_error, detect_sentence_language
from motjuste.text.normalization import NormalizedSentence
from motjuste.text.targets import validate_text
from motjuste.text.tokenization import iter_sentences_with_words
from motjuste.types import Augmented, Change, Span

if TYPE_CHECKING:
    from motjuste.substitution.augmentation import Changes
    from motjuste.substitution.encoding import EncodedSentence
    from motjuste.substitution.pipeline import SubstitutionPipeline

DEFAULT_RATE = 0.2
DEFAULT_MIN_SCORE = 0.5
MAX_COPIES = 1000


@dataclass(frozen=True, slots=True)
class _SampledSentence:
    samples: list[Changes]
    """The changes for each copy, sampled independently."""
    variants: list[Changes]
    """Distinct, non-empty alternatives to `samples`: at most one per copy, and none if no copy can need one."""


class Augmenter:
    """Replaces the fraction `rate` of a text's content words with substitutes that score at least `min_score`.

    A result depends only on these options and the text. `keep` lists words and phrases that must not change; names,
    numbers and negations never do. It may be shared between threads.
    """

    def __init__(
        self,
        *,
        rate: float = DEFAULT_RATE,
        copies: int = 1,
        seed: int = 0,
        min_score: float = DEFAULT_MIN_SCORE,
        keep: Iterable[str] = (),
        prefer: str | None = None,
        lang: str | None = None,
        method: str = "fast",
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        from motjuste.substitution.augmentation import AugmentationConfig, compile_keep_pattern

        keep = validation.validate_string_list("keep", keep)
        if not all(isinstance(word, str) for word in keep):
            raise InputError("`keep` must list words or phrases.")
        if isinstance(seed, bool) or not isinstance(seed, Integral):
            raise InputError(f"`seed` must be a whole number, not {seed!r:.40}.")
        self._seed: int = int(seed)
        self._copy_count: int = validation.validate_positive_int("copies", copies, MAX_COPIES)
        self._config: AugmentationConfig = AugmentationConfig(
            validation.validate_fraction("rate", rate),
            validation.validate_fraction("min_score", min_score),
            compile_keep_pattern(keep),
            validation.validate_prefer(prefer),
        )
        self._suggester: Suggester = get_shared_suggester(method, model and os.fspath(model))
        self._lang: str | None = validation.resolve_language(lang)

    def augment(self, text: str, *, lang: str | None = None) -> list[Augmented]:
        """Return the augmented copies of `text`. They differ from it and from each other, as far as it allows.

        A text in an unsupported language gives one unchanged copy, whose `error` says so.
        """
        return self.augment_many([text], lang=lang)[0]

    def augment_many(self, texts: Iterable[str], *, lang: str | None = None) -> list[list[Augmented]]:
        """Return the result of `augment` for each text. Their sentences share forward passes."""
        from motjuste.substitution.batching import SentenceJob, run_jobs

        texts = validation.validate_string_list("texts", texts)
        for text in texts:
            if not isinstance(text, str) or text.strip():
                validate_text(text)
        lang = validation.resolve_language(lang) or self._lang or self._suggester.lang
        text_indices: list[int] = []
        unsupported_indices: set[int] = set()

        def iter_jobs() -> Iterator[SentenceJob[list[Span]]]:
            for text_index, text in enumerate(texts):
                for sentence, spans in iter_sentences_with_words(text):
                    if not spans:
                        continue
                    if sentence_lang := lang or detect_sentence_language(sentence, strict=True):
                        text_indices.append(text_index)
                        yield SentenceJob(self._suggester.get_pipeline(sentence_lang), sentence, spans)
                    else:
                        unsupported_indices.add(text_index)

        sentences_by_text: list[list[_SampledSentence]] = [[] for _ in texts]
        for sampled, text_index in zip(run_jobs(self._sample_sentence, iter_jobs()), text_indices, strict=True):
            sentences_by_text[text_index].append(sampled)
        return [
            [Augmented(str(text), [], str(create_unsupported_language_error()))]
            if text_index in unsupported_indices and not sentences
            else self._build_copies(text, sentences)
            for text_index, (text, sentences) in enumerate(zip(texts, sentences_by_text, strict=True))
        ]

    def _sample_sentence(
        self, pipeline: SubstitutionPipeline, sentence: NormalizedSentence, encoded: EncodedSentence, spans: list[Span]
    ) -> _SampledSentence:
        from motjuste.substitution.augmentation import SentenceAugmenter

        augmenter = SentenceAugmenter(pipeline, sentence, encoded, spans, self._config)
        # Rounding must not leave a one-sentence text unchanged.
        is_only_sentence = sentence.span == (0, len(sentence.source))
        min_count = 1 if is_only_sentence and self._config.rate > 0 else 0
        seed = f"{self._seed} {_hash_text(sentence.source)} {spans[0]} {sentence.span}"
        samples = [augmenter.sample_changes(Random(f"{seed} {index}"), min_count) for index in range(self._copy_count)]
        # A copy can equal the input or another copy only if each of its sentences does.
        has_duplicate = len(set(samples) - {()}) < self._copy_count
        if not has_duplicate or self._config.rate == 0:
            return _SampledSentence(samples, [])
        variants = augmenter.iter_variants(Random(f"{seed} variants"))
        return _SampledSentence(samples, list(islice(variants, self._copy_count)))

    def _build_copies(self, text: str, sentences: list[_SampledSentence]) -> list[Augmented]:
        """Join the sentences' samples. A copy that equals `text` or an earlier copy is rebuilt from their variants."""
        # Copies share these iterators, so that the work is linear in their number.
        variants = _interleave_variants(sentences, Random(f"{self._seed} {_hash_text(text)}"))
        combinations = product(*([(), *sentence.variants] for sentence in sentences))
        copies: list[Augmented] = []
        used_texts = {text}
        for copy_index in range(self._copy_count):
            samples = [sentence.samples[copy_index] for sentence in sentences]
            swaps = ([*samples[:index], variant, *samples[index + 1 :]] for index, variant in variants)
            candidates = (_apply_changes(text, changes) for changes in chain([samples], swaps, combinations))
            copy = next((candidate for candidate in candidates if candidate.text not in used_texts), None)
            if copy is None:
                # Every variant is in use, so repeat them in order.
                repeated_edits = copies[copy_index - len(used_texts) + 1].edits if len(used_texts) > 1 else []
                copy = Augmented.from_edits(text, repeated_edits)
            used_texts.add(copy.text)
            copies.append(copy)
        return copies


def augment(text: str, **options: Any) -> list[Augmented]:
    """Call `Augmenter(**options).augment` with a model that is kept between calls."""
    return Augmenter(**options).augment(text)


def _interleave_variants(sentences: list[_SampledSentence], rng: Random) -> Iterator[tuple[int, Changes]]:
    """Yield (sentence index, variant): each sentence's first variant, in random order, then each one's second..."""
    indices = rng.sample(range(len(sentences)), len(sentences))
    for variants in zip_longest(*(sentences[index].variants for index in indices)):
        yield from ((index, variant) for index, variant in zip(indices, variants, strict=True) if variant)


def _apply_changes(text: str, changes_by_sentence: Iterable[Changes]) -> Augmented:
    """Apply the changes. A very long sentence has overlapping windows, so a window whose changes overlap is dropped."""
    merged: list[Change] = []
    for changes in changes_by_sentence:
        if not (merged and changes and changes[0].start < merged[-1].end):
            merged += changes
    return Augmented.from_edits(text, merged)


@lru_cache(maxsize=4)
def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
