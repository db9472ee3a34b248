"""`motjuste train parser`: train the dependency parser on treebanks, from the int8 hidden states of `fast`."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, dropout, relu

from motjuste import languages
from motjuste.errors import InputError
from motjuste.languages.language import Language
from motjuste.substitution.encoding import TAGGER_OUTPUT, SentenceEncoder
from motjuste.substitution.fast.weights import FastWeights
from motjuste.substitution.parser import LSTM_LAYER_COUNT, ParserWeights
from motjuste.training.config import TrainingConfig
from motjuste.training.loop import train_model
from motjuste.training.substitution.treebank import TaggedSentence, is_treebank, read_treebank
from motjuste.utils.arrays import Tensors, pack_words
from motjuste.utils.progress import track_progress

_HIDDEN_SIZE = 256
_ARC_SIZE = 128
_RELATION_SIZE = 128
_INPUT_DROPOUT = 0.1
_HIDDEN_DROPOUT = 0.25
_BATCH_WORDS = 500
_LEARNING_RATE = 2.5e-3
_ENCODING_BATCH_SIZE = 100
_MAX_SENTENCE_WORDS = 120


@dataclass(frozen=True, slots=True)
class _Example:
    """One sentence. Each tensor has a row for each word."""

    states: torch.Tensor
    heads: torch.Tensor
    relations: torch.Tensor
    upos: torch.Tensor
    is_gold_tag: torch.Tensor


class ParserNetwork(nn.Module):
    """A projection, a BiLSTM with a residual connection, a biaffine arc scorer, and three classifiers."""

    def __init__(self, sample_states: torch.Tensor, relation_count: int, upos_count: int, tag_count: int) -> None:
        super().__init__()
        self._mean, self._scale = sample_states.mean(0), 1 / sample_states.std(0).clamp(0.05)
        self.projection = nn.Linear(len(self._mean), _HIDDEN_SIZE)
        self.lstm = nn.LSTM(_HIDDEN_SIZE, _HIDDEN_SIZE // 2, LSTM_LAYER_COUNT, bidirectional=True, batch_first=True)
        self.arc_dependent = nn.Linear(_HIDDEN_SIZE, _ARC_SIZE)
        self.arc_head = nn.Linear(_HIDDEN_SIZE, _ARC_SIZE)
        self.arc_bilinear = nn.Linear(_ARC_SIZE, _ARC_SIZE)
        self.relation_dependent = nn.Linear(_HIDDEN_SIZE, _RELATION_SIZE)
        self.relation_head = nn.Linear(_HIDDEN_SIZE, _RELATION_SIZE)
        self.relation_output = nn.Linear(_RELATION_SIZE, relation_count)
        self.upos = nn.Linear(_HIDDEN_SIZE, upos_count)
        self.tag = nn.Linear(_HIDDEN_SIZE, tag_count)

    def compute_loss(self, batch: Sequence[_Example]) -> torch.Tensor:
        """Return the sum of the mean losses for heads, relations, parts of speech and tags. All lengths are equal."""
        states = (torch.stack([example.states for example in batch]).float() - self._mean) * self._scale
        projected = relu(self.projection(dropout(states, _INPUT_DROPOUT, self.training)))
        projected = dropout(projected, _HIDDEN_DROPOUT, self.training)
        hidden = dropout(self.lstm(projected)[0] + projected, _HIDDEN_DROPOUT / 2, self.training)
        heads = torch.stack([example.heads for example in batch])
        arc_logits = self.arc_bilinear(relu(self.arc_dependent(hidden))) @ relu(self.arc_head(hidden)).mT
        head_vectors = self.relation_head(hidden).take_along_dim(heads[..., None], 1)
        relation_logits = self.relation_output(relu(self.relation_dependent(hidden) + head_vectors))
        is_gold_tag = torch.stack([example.is_gold_tag for example in batch])
        tag_log_probs = self.tag(hidden).log_softmax(2).masked_fill(~is_gold_tag, -torch.inf)
        losses = [
            cross_entropy(arc_logits.flatten(0, 1), heads.flatten()),
            cross_entropy(relation_logits.flatten(0, 1), torch.cat([example.relations for example in batch])),
            cross_entropy(self.upos(hidden).flatten(0, 1), torch.cat([example.upos for example in batch])),
            -tag_log_probs.logsumexp(2).mean(),
        ]
        return torch.stack(losses).sum()

    def export_tensors(self) -> Tensors:
        """Return the parameters in float16, with the standardization of the input folded into the projection."""
        parameters = {name: tensor.clone() for name, tensor in self.state_dict().items()}
        parameters["projection.weight"] *= self._scale
        parameters["projection.bias"] -= parameters["projection.weight"].half().float() @ self._mean
        return {name: tensor.half().numpy() for name, tensor in parameters.items()}


def train_parser(config: TrainingConfig) -> None:
    language = languages.load_language(config.lang)
    if others := [path for path in config.data if not is_treebank(path)]:
        raise InputError(f"`data` path {others[0]} is not a treebank; the parser needs .conllu files.")
    sentences = [sentence for path in config.data for sentence in read_treebank(path, language)]
    sentences = [sentence for sentence in sentences if len(sentence.tokens) <= _MAX_SENTENCE_WORDS]
    relation_names = sorted({token.relation for sentence in sentences for token in sentence.tokens})
    upos_names = sorted({token.upos for sentence in sentences for token in sentence.tokens})
    fast_weights = FastWeights.read_for_language(language)
    with config.open_work_directory():
        examples = _create_examples(sentences, language, fast_weights, relation_names, upos_names)
        torch.manual_seed(config.seed)
        sample_states = torch.cat([example.states for example in examples[:: len(examples) // 1000 + 1]]).float()
        network = ParserNetwork(sample_states, len(relation_names), len(upos_names), len(language.tags.names))
        train_model(
            network,
            _batch_equal_lengths(examples, config.length["epochs"], config.seed),
            network.compute_loss,
            learning_rate=_LEARNING_RATE,
            weight_decay=0.05,
            seed=config.seed,
            checkpoint_path=config.work_directory / "parser.pt",
        )
        names = {"relation_names": pack_words(relation_names), "upos_names": pack_words(upos_names)}
        weights = ParserWeights(fast_weights.base, config.build_manifest(), {}, {}, network.export_tensors() | names)
        weights.write(config.output_directory)


def _create_examples(
    sentences: Sequence[TaggedSentence],
    language: Language,
    weights: FastWeights,
    relation_names: Sequence[str],
    upos_names: Sequence[str],
) -> list[_Example]:
    """Encode `sentences`. Batches alternate between the pruned and the unpruned encoder, as requests do."""
    variants = (weights, replace(weights, pruning_adapter={}))
    encoders = [SentenceEncoder(variant.get_graph_directory(language)) for variant in variants]
    by_length = sorted(sentences, key=lambda sentence: len(sentence.sentence))
    batches = list(batched(by_length, _ENCODING_BATCH_SIZE, strict=False))
    examples = []
    for index, batch in enumerate(track_progress(batches, "Encoding the treebanks")):
        encoded = encoders[index % len(encoders)].encode([sentence.sentence for sentence in batch])
        for sentence, hidden_states in zip(batch, encoded, strict=True):
            tokens = sentence.tokens
            is_gold_tag = np.zeros((len(tokens), len(language.tags.names)), np.bool_)
            for row, token in zip(is_gold_tag, tokens, strict=True):
                row[token.tags] = True
            examples.append(
                _Example(
                    torch.from_numpy(hidden_states.pool_spans([token.span for token in tokens], TAGGER_OUTPUT)).half(),
                    torch.tensor([token.head for token in tokens]),
                    torch.tensor([relation_names.index(token.relation) for token in tokens]),
                    torch.tensor([upos_names.index(token.upos) for token in tokens]),
                    torch.from_numpy(is_gold_tag),
                )
            )
    return examples


def _batch_equal_lengths(examples: Sequence[_Example], epochs: int, seed: int) -> list[list[_Example]]:
    """Return shuffled batches of about _BATCH_WORDS words, in which all sentences have the same length."""
    examples_by_length = defaultdict(list)
    for example in examples:
        examples_by_length[len(example.heads)].append(example)
    rng, batches = random.Random(seed), []
    for _ in range(epochs):
        epoch_batches = [
            list(batch)
            for length, group in examples_by_length.items()
            for batch in batched(rng.sample(group, len(group)), _BATCH_WORDS // length, strict=False)
        ]
        batches += rng.sample(epoch_batches, len(epoch_batches))
    return batches
