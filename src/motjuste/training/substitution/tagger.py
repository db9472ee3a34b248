"""Train the tagger on a Universal Dependencies treebank, from the int8 hidden states that it receives at inference."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from motjuste.errors import InputError
from motjuste.languages.analysis import compute_tag_weights
from motjuste.languages.language import Language
from motjuste.substitution.encoding import TAGGER_OUTPUT, SentenceEncoder
from motjuste.text.normalization import NormalizedSentence, normalize_word
from motjuste.text.tokenization import find_word_spans
from motjuste.training.loop import create_batches, train_model
from motjuste.training.mlp import TrainableMlp
from motjuste.types import Span
from motjuste.utils.arrays import Tensors
from motjuste.utils.progress import track_progress
from motjuste.utils.text_io import read_text

_CONLLU_COLUMN_COUNT = 10

_HIDDEN_SIZE = 192
_DROPOUT = 0.25
_BATCH_SIZE = 256
_EPOCHS = 7
_LEARNING_RATE = 2e-3
_HELD_OUT_FRACTION = 0.05
_LEXICON_LOSS_WEIGHT = 0.8
"""The fraction of the loss that is computed after the lexicon's tag prior is applied, as it is at inference."""


class TaggedWord(NamedTuple):
    span: Span
    tags: list[int]
    """Every tag that is consistent with the treebank's annotation."""
    lemma: str


@dataclass(frozen=True, slots=True)
class TaggedSentence:
    sentence: str
    words: list[TaggedWord]


def is_treebank(path: Path) -> bool:
    return ".conllu" in (suffix.lower() for suffix in path.suffixes)


def read_treebank(path: Path, language: Language) -> list[TaggedSentence]:
    """Read a CoNLL-U file as normalized running text."""
    sentences = []
    rows: list[list[str]] = []
    for line_number, line in enumerate([*read_text(path, newline=None).split("\n"), ""], 1):
        if line.strip() and not line.startswith("#"):
            columns = line.split("\t")
            if len(columns) != _CONLLU_COLUMN_COUNT:
                raise InputError(
                    f"{path}, line {line_number}: expected {_CONLLU_COLUMN_COUNT} tab-separated CoNLL-U columns, "
                    f"not {len(columns)}."
                )
            rows.append(columns)
        elif rows:
            sentences.append(_parse_sentence(rows, language))
            rows = []
    sentences = [sentence for sentence in sentences if sentence.words]
    if not sentences:
        raise InputError(f"The treebank {path} has no tagged words.")
    return sentences


def _parse_sentence(rows: Sequence[Sequence[str]], language: Language) -> TaggedSentence:
    """Rebuild a sentence's text, and align its words with it.

    A multiword token, such as `3-4 don't` or `3-4 du`, gives the surface form of the rows after it. Each of those words
    takes a prefix of that form if it matches one, and the last word takes the remainder.
    """
    text = ""
    words = []
    last_word_id = 0
    offset = 0
    unaligned_text = ""
    for row_id, form, lemma, upos, xpos, features, _, relation, _, misc in rows:
        if not (id_match := re.fullmatch(r"(\d+)(?:-(\d+))?", row_id)):
            continue
        word_id, range_end = int(id_match[1]), id_match[2]
        if word_id > last_word_id:
            last_word_id = int(range_end or word_id)
            offset = len(text)
            unaligned_text = form
            text += form if "SpaceAfter=No" in misc else f"{form} "
        is_last_word = word_id == last_word_id
        if not range_end and (is_last_word or unaligned_text.startswith(form)):
            length = len(unaligned_text) if is_last_word else len(form)
            feature_values = dict(feature.partition("=")[::2] for feature in features.split("|"))
            tag_names = language.convert_treebank_tags(upos, xpos, feature_values, relation)
            words.append(TaggedWord((offset, offset + length), [language.tags.ids[name] for name in tag_names], lemma))
            offset += length
            unaligned_text = unaligned_text[length:]
    sentence = NormalizedSentence(text, (0, len(text)))
    words = [word._replace(span=sentence.to_normalized_span(word.span)) for word in words]
    return TaggedSentence(sentence.text, [word for word in words if find_word_spans(sentence.text, word.span)])


def train_tagger(
    encoder: SentenceEncoder, sentences: Sequence[TaggedSentence], language: Language, seed: int, checkpoint_path: Path
) -> tuple[Tensors, float]:
    """Return the tagger's tensors, and its accuracy on the held-out content words at the end of `sentences`."""
    hidden_states = _encode_words(encoder, sentences)
    is_gold = torch.zeros(len(hidden_states), len(language.tags.names), dtype=torch.bool)
    for index, word in enumerate(word for tagged in sentences for word in tagged.words):
        is_gold[index, word.tags] = True
    log_priors = _compute_log_priors(sentences, language)
    training_count = max(1, int(len(hidden_states) * (1 - _HELD_OUT_FRACTION)))
    layer_sizes = [_HIDDEN_SIZE, len(language.tags.names)]
    mlp = TrainableMlp(hidden_states[:training_count], layer_sizes, dropout=_DROPOUT, seed=seed)

    def compute_loss(batch: list[int]) -> torch.Tensor:
        logits = mlp(hidden_states[batch])
        logits_with_prior = logits + log_priors[batch]
        plain_loss = _compute_marginal_nll(logits, is_gold[batch])
        return plain_loss.lerp(_compute_marginal_nll(logits_with_prior, is_gold[batch]), _LEXICON_LOSS_WEIGHT)

    batches = create_batches(range(training_count), _BATCH_SIZE, _EPOCHS, seed)
    train_model(mlp, batches, compute_loss, learning_rate=_LEARNING_RATE, seed=seed, checkpoint_path=checkpoint_path)

    held_out = slice(training_count, None)
    predicted_tags = (mlp(hidden_states[held_out]) + log_priors[held_out]).argmax(1, keepdim=True)
    is_content_word = is_gold[held_out, : language.tags.content_tag_count].any(1)
    is_correct = is_gold[held_out].gather(1, predicted_tags)[is_content_word]
    return mlp.export_tensors(), is_correct.sum().item() / max(len(is_correct), 1)


def _encode_words(encoder: SentenceEncoder, sentences: Sequence[TaggedSentence]) -> torch.Tensor:
    """Return the pooled hidden state of every word."""
    word_states = []
    for tagged in track_progress(sentences, "Encoding the treebank"):
        (hidden_states,) = encoder.encode([tagged.sentence])
        word_states.append(hidden_states.pool_spans([word.span for word in tagged.words], TAGGER_OUTPUT))
    return torch.from_numpy(np.concatenate(word_states))


def _compute_log_priors(sentences: Sequence[TaggedSentence], language: Language) -> torch.Tensor:
    """Return, for every word, the log of the lexicon's weight for each content tag, and zero for the other tags."""
    tags = language.tags
    forms = [normalize_word(tagged.sentence[slice(*word.span)]) for tagged in sentences for word in tagged.words]
    tag_weights = [compute_tag_weights(language.lexicon, tags, form) for form in forms]
    log_priors = torch.zeros(len(forms), len(tags.names))
    log_priors[:, : tags.content_tag_count] = torch.from_numpy(np.log(tag_weights))
    return log_priors


def _compute_marginal_nll(logits: torch.Tensor, is_gold: torch.Tensor) -> torch.Tensor:
    """Return the mean negative log of the total probability of each row's gold tags."""
    return -logits.log_softmax(1).masked_fill(~is_gold, -torch.inf).logsumexp(1).mean()
