"""The weights that `motjuste train search` writes, and their export to ONNX graphs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from motjuste.models import runtime
from motjuste.models.merging import MergedWeights
from motjuste.models.weights import TrainedWeights
from motjuste.phrases.masked_lm.vocabulary import RARE_COLUMN, PhraseTokenizer, SearchVocabulary
from motjuste.utils.arrays import Tensors

GRAPH_VERSION = 6
"""Part of the cache key. Increment it when the output of `build_graphs` changes."""

COLUMN_BIAS_KEY = "columns.bias"
"""The adapter's offset to the bias of each column of the head."""
MULTI_TOKEN_ROWS_KEY = "columns.long"
"""The adapter's offsets to the output embeddings of the last columns, whose words have several tokens."""
QUERY_PROJECTION_KEY = "screen.queries"
WORD_PROJECTION_KEY = "screen.words"
"""A pruned model's low-rank projections of hidden states and output embeddings, which approximate their product."""

# A variant is the prefix of its graphs' file names.
DEFAULT_VARIANT = ""
HALF_SCALE_VARIANT = "gentle-"
PRUNED_VARIANT = "slim-"

_HALF_SCALE = 0.5


@dataclass(frozen=True)
class SearchWeights(TrainedWeights):
    kind = "search"

    words: Tensors
    """The tensors of a `SearchVocabulary`."""
    context: Tensors
    """An MLP that predicts, from a visible term's hidden state, how much its context adds to its log-frequency."""
    calibration: Tensors
    """`shift` is added to a phrase's log-probability to give the log of its occurrences per word."""


def build_graphs(directory: Path, merged_weights: MergedWeights, weights: SearchWeights) -> None:
    """Export the encoder and the whole-word head of each variant to `directory`."""
    from motjuste.models.onnx_export import export_approximate_top_k, export_encoder, export_encoder_graph, export_head

    vocabulary = SearchVocabulary(weights.words)
    column_words = vocabulary.words[: vocabulary.column_count]
    architecture = merged_weights.architecture
    tokenizer = PhraseTokenizer(runtime.load_tokenizer(merged_weights.tokenizer_path), architecture.mask_token)

    base_embeddings = tokenizer.average_token_rows(column_words, merged_weights.get_word_embeddings())
    multi_token_offsets = weights.adapter[MULTI_TOKEN_ROWS_KEY]
    first_multi_token_column = len(column_words) - len(multi_token_offsets)
    embedding_offsets = np.pad(multi_token_offsets, ((first_multi_token_column, 0), (0, 0)))
    embeddings = base_embeddings + embedding_offsets

    base_bias = tokenizer.average_token_rows(column_words, merged_weights.get_tensor(architecture.head_bias))
    bias = base_bias + weights.adapter[COLUMN_BIAS_KEY]
    # An uncased tokenizer gives `för` and `for` the same token, so only their frequencies can distinguish them.
    # The first column with a token is its most frequent word.
    first_columns_by_tokens: dict[tuple[int, ...], int] = {}
    for column in range(RARE_COLUMN + 1, first_multi_token_column):
        first_column = first_columns_by_tokens.setdefault(tuple(tokenizer.tokenize_term(column_words[column])), column)
        bias[column] = (
            bias[first_column] + vocabulary.log_frequencies[column] - vocabulary.log_frequencies[first_column]
        )

    output_depths = (len(merged_weights.base.layers),)
    export_encoder(directory, merged_weights, output_depths)
    export_head(directory, merged_weights, embeddings, bias)

    half_scale_weights = merged_weights.scale_adapter(_HALF_SCALE)
    half_scale_embeddings = base_embeddings + _HALF_SCALE * embedding_offsets
    export_encoder_graph(directory, half_scale_weights, output_depths, HALF_SCALE_VARIANT)
    export_head(directory, half_scale_weights, half_scale_embeddings, bias, variant=HALF_SCALE_VARIANT)

    if weights.pruning_adapter:
        pruned_weights = merged_weights.stack_adapter(weights.pruning_adapter)
        export_encoder_graph(directory, pruned_weights, output_depths, PRUNED_VARIANT)
        export_head(directory, pruned_weights, embeddings, bias, variant=PRUNED_VARIANT)
        projections = (
            weights.pruning_adapter[QUERY_PROJECTION_KEY].astype(np.float32),
            weights.pruning_adapter[WORD_PROJECTION_KEY].astype(np.float32),
        )
        export_approximate_top_k(directory, pruned_weights, embeddings, bias, projections)
