"""The (target, substitute) pairs of the training data. They supply phrases that the head has no column for."""

from collections.abc import Mapping

import numpy as np

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.lexicon import UNKNOWN_LEMMA, Lexicon, decode_entry, encode_entry
from motjuste.utils.arrays import FloatArray, IntArray, Tensors, pack_words, unpack_words
from motjuste.utils.sparse import CsrMatrix

type PairCounts = Mapping[tuple[str, int, str], float]
"""By (target, part of speech, substitute): the sum of its vote fractions, less 1 each time it was an opposite."""


def get_target_key(lexicon: Lexicon, target: WordAnalysis) -> str:
    """Return the string that stands for `target` in PairCounts."""
    return lexicon.words[target.lemma] or target.word


def pack_pair_counts(counts: PairCounts) -> Tensors:
    """Convert `counts` to tensors. Words are stored as text, so that they survive a renumbering of the lexicon."""
    pairs = sorted(counts)
    words = sorted({word for target, _, substitute in pairs for word in (target, substitute)})
    word_ids = {word: index for index, word in enumerate(words)}
    return {
        "words": pack_words(words),
        "targets": np.array([encode_entry(word_ids[target], pos) for target, pos, _ in pairs], np.int32),
        "substitutes": np.array([word_ids[substitute] for _, _, substitute in pairs], np.int32),
        "weights": np.array([counts[pair] for pair in pairs], np.float16),
    }


def unpack_pair_counts(tensors: Tensors) -> PairCounts:
    words = unpack_words(tensors["words"])
    columns = (*decode_entry(tensors["targets"]), tensors["substitutes"], tensors["weights"])
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return {(words[target], pos, words[substitute]): weight for target, pos, substitute, weight in rows}


class SubstitutePairs:
    """The output of `pack_pair_counts`, indexed in both directions."""

    def __init__(self, tensors: Tensors, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        words = unpack_words(tensors["words"])
        self._word_ids = {word: index for index, word in enumerate(words)}
        lemmas = lexicon.mask_non_candidates(np.array([lexicon.get_lemma_id(word) for word in words]))
        targets, pos = decode_entry(tensors["targets"])
        substitutes, weights = tensors["substitutes"], tensors["weights"].astype(np.float32)
        row_count = encode_entry(len(words), 0)
        self._forward = CsrMatrix.from_coordinates(row_count, tensors["targets"], lemmas[substitutes], weights)
        self._reverse = CsrMatrix.from_coordinates(row_count, encode_entry(substitutes, pos), lemmas[targets], weights)
        self.log_substitute_counts = np.log1p(np.bincount(lemmas[substitutes], weights.clip(0), len(lexicon.zipf)))
        """By lemma: the log of its total weight as a substitute for any target."""

    def get_substitutes(self, target: WordAnalysis) -> tuple[IntArray, FloatArray]:
        """Return the lemmas that replaced `target` in the training data, with their weights."""
        return self._get_row(self._forward, target)

    def get_replaced_lemmas(self, target: WordAnalysis) -> tuple[IntArray, FloatArray]:
        """Return the lemmas that `target` replaced in the training data, with their weights."""
        return self._get_row(self._reverse, target)

    def _get_row(self, matrix: CsrMatrix, target: WordAnalysis) -> tuple[IntArray, FloatArray]:
        word_id = self._word_ids.get(get_target_key(self._lexicon, target))
        if word_id is None:
            return matrix.columns[:0], matrix.values[:0]
        lemmas, weights = matrix.get_row(encode_entry(word_id, target.pos))
        is_known = lemmas != UNKNOWN_LEMMA
        return lemmas[is_known], weights[is_known]
