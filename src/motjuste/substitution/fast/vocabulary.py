"""The columns of the output head: one for each single-token word or, if `has_lemma_head`, one for each lemma."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from tokenizers import Tokenizer

from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA, Lexicon, Relation, ThesaurusLink, decode_entry, encode_entry
from motjuste.models.token_windows import tokenize_words
from motjuste.types import PARTS_OF_SPEECH
from motjuste.utils.arrays import FloatArray, IntArray, l2_normalize
from motjuste.utils.sparse import CsrMatrix

_SUBWORD_WEIGHT, _SENSE_WEIGHT, _THESAURUS_WEIGHT = 1.0, 1.0, 0.5
_RETROFITTING_ITERATIONS = 2
_LEMMA_BATCH_SIZE = 256


class HeadVocabulary:
    """Maps the head's columns to the lexicon's words and lemmas. `word_ids` has the word of each column."""

    def __init__(self, word_ids: IntArray, language: Language) -> None:
        self._lexicon = lexicon = language.lexicon
        self.column_count = len(word_ids)
        self.word_columns = np.full(len(lexicon.words), self.column_count)
        """By word id: its column, or `column_count` if it has none."""
        self.word_columns[word_ids] = np.arange(self.column_count)
        pair_lemmas = _pair_lemma_columns if language.has_lemma_head else _pair_form_columns
        self._pairs_by_pos = [pair_lemmas(word_ids, language, pos) for pos in range(len(PARTS_OF_SPEECH))]
        self._matrices_by_pos = [
            CsrMatrix.from_coordinates(lexicon.candidate_count, lemmas, columns, columns)
            for lemmas, columns in self._pairs_by_pos
        ]

    def get_lemma_columns(self, lemmas: IntArray, pos: int) -> tuple[IntArray, IntArray]:
        """Return two arrays with an item for each column of each lemma: the index into `lemmas`, and the column."""
        indices, columns, _ = self._matrices_by_pos[pos].gather_rows(self._lexicon.mask_non_candidates(lemmas))
        return indices, columns

    def sum_by_lemma(self, column_values: FloatArray, pos: int) -> FloatArray:
        """Return, for each candidate lemma, the sum of `column_values` over its columns."""
        lemmas, columns = self._pairs_by_pos[pos]
        return np.bincount(lemmas, column_values.take(columns), self._lexicon.candidate_count).astype(np.float32)


def _pair_lemma_columns(word_ids: IntArray, language: Language, pos: int) -> tuple[IntArray, IntArray]:
    """Return the (lemma, column) pairs of a lemma head."""
    columns = np.flatnonzero(language.lexicon.pos_fractions[pos, word_ids])
    return word_ids[columns], columns


def _pair_form_columns(word_ids: IntArray, language: Language, pos: int) -> tuple[IntArray, IntArray]:
    """Return the (lemma, column) pairs of a word-form head. A lemma that lacks `pos` has only its dictionary form."""
    lexicon, tags = language.lexicon, language.tags
    columns, lemmas, form_tags = lexicon.analyses.gather_rows(word_ids)
    lemmas = lexicon.standard_spelling[lemmas].astype(np.intp)
    has_pos = lexicon.pos_fractions[pos, lemmas] > 0
    is_pair = np.where(has_pos, tags.pos[form_tags] == pos, np.isin(form_tags, tags.lemma_tags))
    is_pair &= lexicon.mask_non_candidates(lemmas) != UNKNOWN_LEMMA
    return np.divmod(np.unique(lemmas[is_pair] * len(word_ids) + columns[is_pair]), len(word_ids))


@dataclass(frozen=True)
class OutputEmbeddings:
    """The parameters of the head, with a row for each column."""

    word_ids: IntArray
    embeddings: FloatArray
    bias_token_ids: IntArray
    """The token whose output bias the column takes."""
    bias_offsets: FloatArray
    """What is added to that bias."""


def build_output_embeddings(
    language: Language, tokenizer: Tokenizer, token_embeddings: FloatArray, token_bias: FloatArray
) -> OutputEmbeddings:
    """Derive the head from the base model's input embeddings and output bias."""
    lexicon = language.lexicon
    if language.has_lemma_head:
        return _build_lemma_embeddings(lexicon, tokenizer, token_embeddings, token_bias)
    word_ids, lemmas, _ = lexicon.analyses.gather_rows(np.arange(len(lexicon.words)))
    forms = np.unique(word_ids[lexicon.standard_spelling[lemmas] < lexicon.candidate_count])
    form_tokens = tokenize_words(tokenizer, [lexicon.words[form] for form in forms])
    is_single_token = np.array([len(tokens) == 1 for tokens in form_tokens])
    token_ids = np.array([tokens[0] for tokens in form_tokens])[is_single_token]
    bias_offsets = np.zeros(len(token_ids), np.float32)
    return OutputEmbeddings(forms[is_single_token], token_embeddings[token_ids], token_ids, bias_offsets)


def _build_lemma_embeddings(
    lexicon: Lexicon, tokenizer: Tokenizer, token_embeddings: FloatArray, token_bias: FloatArray
) -> OutputEmbeddings:
    """Average each lemma's subword embeddings, weighted by inverse frequency, and retrofit them to the lexicon."""
    lemmas = np.arange(lexicon.candidate_count)
    lemma_tokens = tokenize_words(tokenizer, [word or "." for word in lexicon.words[: len(lemmas)]])
    token_counts = np.array(list(map(len, lemma_tokens)))
    token_ids = np.array(list(chain.from_iterable(lemma_tokens)))
    token_lemmas = lemmas.repeat(token_counts)
    unique_ids, unique_indices, frequencies = np.unique(token_ids, return_inverse=True, return_counts=True)
    token_weights = (1 / np.sqrt(frequencies[unique_indices] + 10)).astype(np.float32)
    centered = token_embeddings[unique_ids] - token_embeddings[unique_ids].mean(0)
    subword_sums = _multiply_sparse(len(lemmas), token_lemmas, unique_indices, token_weights, centered)
    subword_embeddings = l2_normalize(subword_sums) / np.sqrt(token_counts, dtype=np.float32)[:, None]
    embeddings = _retrofit_embeddings(lexicon, subword_embeddings) * np.linalg.norm(centered, axis=1).mean()
    rarest_tokens = token_ids[np.lexsort((-token_weights, token_lemmas))][token_counts.cumsum() - token_counts]
    bias_offsets = lexicon.zipf[lemmas].clip(0, 4.5) - token_bias[rarest_tokens]
    return OutputEmbeddings(lemmas, embeddings, rarest_tokens, bias_offsets)


def _retrofit_embeddings(lexicon: Lexicon, initial: FloatArray) -> FloatArray:
    """Move each lemma's embedding toward those of related lemmas, since subwords say little of a word's meaning."""
    count = len(initial)
    entries, senses, sense_frequencies = lexicon.senses.gather_rows(np.arange(encode_entry(count, 0)))
    sense_indices, related_senses, relations = lexicon.sense_relations.gather_rows(senses)
    relation_indices, related_lemmas, member_frequencies = lexicon.sense_members.gather_rows(related_senses)
    path_senses = sense_indices[relation_indices]
    path_lemmas, _ = decode_entry(entries[path_senses])
    path_weights = np.sqrt(sense_frequencies[path_senses] * member_frequencies.astype(np.float32))
    path_weights[relations[relation_indices] >= Relation.CONTRARY] = 0
    headwords, neighbors, links = lexicon.thesaurus.gather_rows(np.arange(count))
    link_weights = np.where(links == ThesaurusLink.MUTUAL, 2, 1).astype(np.float32)
    embeddings = initial
    for _ in range(_RETROFITTING_ITERATIONS):
        by_sense = l2_normalize(_multiply_sparse(count, path_lemmas, related_lemmas, path_weights, embeddings))
        by_thesaurus = l2_normalize(_multiply_sparse(count, headwords, neighbors, link_weights, embeddings))
        embeddings = l2_normalize(
            _SUBWORD_WEIGHT * initial + _SENSE_WEIGHT * by_sense + _THESAURUS_WEIGHT * by_thesaurus
        )
    return embeddings


def _multiply_sparse(
    row_count: int, sorted_rows: IntArray, columns: IntArray, values: FloatArray, dense: FloatArray
) -> FloatArray:
    """Multiply a sparse matrix in coordinate format by `dense`, in dense blocks of rows."""
    product = np.zeros((row_count, dense.shape[1]), np.float32)
    for start in range(0, row_count, _LEMMA_BATCH_SIZE):
        end = min(start + _LEMMA_BATCH_SIZE, row_count)
        cells = slice(*sorted_rows.searchsorted([start, end]))
        used_columns, block_columns = np.unique(columns[cells], return_inverse=True)
        block = np.zeros((end - start, len(used_columns)), np.float32)
        np.add.at(block, (sorted_rows[cells] - start, block_columns), values[cells])
        product[start:end] = block @ dense[used_columns]
    return product
