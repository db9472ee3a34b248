"""The weights that `motjuste train fast` writes, and the ONNX graphs that are built from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from motjuste import languages
from motjuste.languages.language import Language
from motjuste.models import runtime
from motjuste.models.merging import MergedWeights
from motjuste.models.weights import TrainedWeights
from motjuste.substitution.encoding import SentenceEncoder, Tagger
from motjuste.substitution.fast.vocabulary import build_output_embeddings
from motjuste.utils.arrays import Tensors

COSINE_WEIGHT_KEY = "cosine_weight"
"""In the adapter: the coefficient, in a word's logit, of its input embedding's cosine with the target's."""
TAGGER_LAYER_COUNT = 6
"""The tagger reads the output of this many layers. No adapter changes them, so one tagger suits every adapter."""
WORD_IDS_FILE = "words.npy"
LEMMA_EMBEDDINGS_FILE = "rows.npy"

_GRAPH_VERSION = 1
"""Part of the cache key. Increment it when `build_graphs` writes different files."""


@dataclass(frozen=True)
class FastWeights(TrainedWeights):
    kind = "fast"

    tagger: Tensors
    ranker: Tensors
    pairs: Tensors

    @classmethod
    def read_for_language(cls, language: Language, directory: Path | None = None) -> Self:
        """Read the model in `directory`, or the language's shipped one."""
        return cls.read(directory or languages.get_data_directory(language.code) / cls.kind, language.code)

    def get_graph_directory(self, language: Language) -> Path:
        """Return the cache entry with the graphs. The first call downloads the base model and builds them."""

        def build_entry(directory: Path, merged: MergedWeights) -> None:
            build_graphs(directory, merged.stack_adapter(self.pruning_adapter), language)

        return self.get_or_build_graphs(build_entry, _GRAPH_VERSION, language.lexicon_checksum)


def build_graphs(directory: Path, merged: MergedWeights, language: Language) -> None:
    """Write the encoder, and a head whose columns are the language's words."""
    from motjuste.models.onnx_export import export_encoder, export_head

    tokenizer, bias_name = runtime.load_tokenizer(merged.tokenizer_path), merged.architecture.head_bias
    head = build_output_embeddings(language, tokenizer, merged.get_word_embeddings(), merged.get_base_tensor(bias_name))
    np.save(directory / WORD_IDS_FILE, head.word_ids)
    if language.has_lemma_head:
        np.save(directory / LEMMA_EMBEDDINGS_FILE, head.embeddings.astype(np.float16))
    export_encoder(directory, merged, (TAGGER_LAYER_COUNT, len(merged.base.layers)))
    bias = merged.get_tensor(bias_name)[head.bias_token_ids] + head.bias_offsets
    export_head(directory, merged, head.embeddings, bias, cosines=True)


def load_tagger(language: Language) -> Tagger:
    """Load the shipped tagger and its encoder, without the head or the ranker."""
    weights = FastWeights.read_for_language(language)
    return Tagger(SentenceEncoder(weights.get_graph_directory(language)), weights.tagger)
