"""Label plain text with the predictions of a teacher, the larger model of `best`, for a smaller model to learn."""

import random
from collections.abc import Iterator, Sequence
from itertools import batched, pairwise
from pathlib import Path

from motjuste.errors import InputError
from motjuste.languages.language import Language
from motjuste.substitution.best.method import load_first_stage
from motjuste.substitution.encoding import EncodedSentence
from motjuste.substitution.fast.method import FastMethod, load_unpruned_fast_method
from motjuste.substitution.method import ScoringInput
from motjuste.substitution.pipeline import SubstitutionPipeline
from motjuste.text.sentences import find_sentence_boundaries
from motjuste.text.tokenization import iter_sentences_with_words
from motjuste.training.substitution.examples import LabeledTarget
from motjuste.utils.progress import track_progress
from motjuste.utils.text_io import read_text

_MAX_SENTENCES_PER_FILE = 9000
_SENTENCE_LENGTHS = range(40, 170)
"""In characters."""
_SENTENCE_BATCH_SIZE = 100
_TEACHER_TOP_K = 24


def is_plain_text(path: Path) -> bool:
    return path.is_file() and ".txt" in (suffix.lower() for suffix in path.suffixes)


def sample_sentences(paths: Sequence[Path], seed: int, max_per_file: int = _MAX_SENTENCES_PER_FILE) -> list[str]:
    """Sample distinct sentences of medium length from each file."""
    rng = random.Random(seed)
    sampled = []
    for path in paths:
        lines = read_text(path).splitlines()
        lines = rng.sample(lines, min(len(lines), 2 * max_per_file))
        sentences = (
            line[start:end].strip() for line in lines for start, end in pairwise(find_sentence_boundaries(line))
        )
        eligible = list(dict.fromkeys(sentence for sentence in sentences if len(sentence) in _SENTENCE_LENGTHS))
        if not eligible:
            raise InputError(
                f"The `data` path {path} has no sentences of {_SENTENCE_LENGTHS[0]} to {_SENTENCE_LENGTHS[-1]} "
                "characters; expected running text, or labels in a .jsonl file."
            )
        sampled += rng.sample(eligible, min(len(eligible), max_per_file))
    return sampled


def iter_content_words(
    method: FastMethod, texts: Sequence[str]
) -> Iterator[tuple[EncodedSentence, list[ScoringInput]]]:
    """Yield each encoded sentence of `texts` with its content words. Scoring them needs no further encoder pass."""
    pipeline = SubstitutionPipeline(method.language, method)
    sentences = [(sentence, spans) for text in texts for sentence, spans in iter_sentences_with_words(text) if spans]
    sentences.sort(key=lambda pair: len(pair[0].text))
    for batch in track_progress(list(batched(sentences, _SENTENCE_BATCH_SIZE, strict=False)), "Encoding the text"):
        encoded_batch = pipeline.encode([sentence.text for sentence, _ in batch])
        for (sentence, spans), encoded in zip(batch, encoded_batch, strict=True):
            slots = pipeline.find_content_slots(sentence, encoded, spans)
            yield encoded, [ScoringInput(slot.unit.span, slot.target) for slot in slots if not slot.unit.substitutes]


def label_with_teacher(language: Language, texts: Sequence[str]) -> list[LabeledTarget]:
    """Label each content word of `texts` with the teacher's probabilities for its top lemmas."""
    teacher = load_first_stage(load_unpruned_fast_method(language))
    targets = []
    for sentence, inputs in iter_content_words(teacher, texts):
        for scoring_input, extractor in zip(inputs, teacher.create_extractors(sentence, inputs), strict=True):
            if probabilities := extractor.get_top_lemmas(_TEACHER_TOP_K):
                targets.append(LabeledTarget(sentence.text, scoring_input.span, scoring_input.target, probabilities))
    return targets
