"""Candidate generation and the ranker's features, for one target. Training and inference share this code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA, Relation, ThesaurusLink, encode_entry
from motjuste.models.mlp import Features
from motjuste.substitution.fast.pairs import SubstitutePairs
from motjuste.substitution.fast.vocabulary import HeadVocabulary
from motjuste.types import PARTS_OF_SPEECH
from motjuste.utils.arrays import FloatArray, IntArray, get_top_k_indices, softmax

_POS_FEATURES = [f"target_is_{pos.lower()}" for pos in PARTS_OF_SPEECH]
_RELATION_WEIGHT_FEATURES = [f"{relation.name.lower()}_path_weight" for relation in Relation]
_HAS_RELATION_FEATURES = [f"has_{relation.name.lower()}_path" for relation in Relation]
RANKER_FEATURES = (
    *"""has_probability log_probability sqrt_probability log_rank log_top_probability top_10_probability
    lemma_column_log_probability form_column_log_probability form_has_column lemma_cosine form_cosine
    first_word_log_probability last_word_log_probability first_word_cosine last_word_cosine
    zipf target_zipf pos_fraction has_pos target_pos_fraction is_multiword target_is_multiword target_has_column
    common_prefix_length same_first_word same_last_word valence_product valence_difference""".split(),
    *_POS_FEATURES,
    *_RELATION_WEIGHT_FEATURES,
    *_HAS_RELATION_FEATURES,
    *"""max_path_support log_path_support log_synonym_probability log_path_count
    listed_by_target lists_target log_neighbor_count log_target_neighbor_count neighbor_cosine shared_neighbor_fraction
    log_neighbor_probability neighbor_probability normalized_neighbor_probability log_opposite_neighbor_count
    opposite_neighbor_fraction log_substitute_count
    is_forward_pair is_forward_opposite forward_pair_fraction log_forward_pair_total
    is_reverse_pair is_reverse_opposite reverse_pair_fraction log_reverse_pair_total""".split(),
)
"""The columns of a newly trained ranker. Only append: a ranker that stores no names uses this order."""

_MODEL_CANDIDATE_COUNT = 80
_LEXICON_CANDIDATE_COUNT = 50
_MIN_CANDIDATE_PROBABILITY = 1e-5
_LOG_EPSILON = 1e-7
_RELATION_PRIORS = np.array([3, 2, 1.5, 1, 0.7, 1.5, 1, 0, 0], np.float32)
"""By Relation: how strongly a path of that kind recommends a lemma."""
_MUTUAL_LINK, _FORWARD_LINK, _REVERSE_LINK = map(
    int, (ThesaurusLink.MUTUAL, ThesaurusLink.FORWARD, ThesaurusLink.REVERSE)
)


@dataclass(frozen=True, slots=True)
class Candidates:
    lemmas: IntArray
    edge_lemmas: IntArray
    """Two rows: the lemmas of each candidate's first and last word. A phrase outside the lexicon still has these."""

    @classmethod
    def from_words(cls, language: Language, words: Sequence[str], pos: int) -> Self:
        """Lemmatize the user's own candidates."""
        split_words = [word.replace("-", " ").split() or [""] for word in words]
        edge_lemmas = [[language.lemmatize_candidate(parts[edge], pos) for parts in split_words] for edge in (0, -1)]
        return cls(np.array([language.lemmatize_candidate(word, pos) for word in words]), np.array(edge_lemmas))


class RankerResources:
    """The tables that feature extraction needs for any target."""

    def __init__(self, language: Language, vocabulary: HeadVocabulary, pairs: SubstitutePairs) -> None:
        self.lexicon = lexicon = language.lexicon
        self.vocabulary = vocabulary
        self.pairs = pairs
        count, tags = lexicon.candidate_count, language.tags
        is_standard = lexicon.standard_spelling[:count] == np.arange(count)
        self.eligible_masks = [
            lexicon.pos_fractions[tags.pos[compatible], :count].any(0) & is_standard
            for compatible in tags.compatible_tags
        ]
        """By tag: a mask of the lemmas that have a compatible part of speech and the standard spelling."""


class FeatureExtractor:
    """`logits` and `cosines` are the head's output for `target`, with a value for each column of the vocabulary."""

    def __init__(self, resources: RankerResources, target: WordAnalysis, logits: FloatArray, cosines: FloatArray):
        self._lexicon = lexicon = resources.lexicon
        self._vocabulary = vocabulary = resources.vocabulary
        self._target, self._pairs = target, resources.pairs
        self._is_eligible = resources.eligible_masks[target.tag]
        self._own_lemmas = np.array([lemma for lemma in target.own_lemmas if lemma < lexicon.candidate_count], np.intp)
        logits[vocabulary.get_lemma_columns(self._own_lemmas, target.pos)[1]] = -np.inf
        # The appended zero is the value for the words that have no column.
        self._column_probs = np.append(softmax(logits), np.float32(0))
        self._column_cosines = np.append(cosines, np.float32(0))
        self._lemma_probs = vocabulary.sum_by_lemma(self._column_probs, target.pos)
        probable_lemmas = (self._lemma_probs > _MIN_CANDIDATE_PROBABILITY).nonzero()[0]
        self._probable_lemmas = probable_lemmas[self._is_eligible[probable_lemmas]]
        self._find_sense_paths()
        self._neighbors, self._neighbor_links = lexicon.thesaurus.get_row(target.lemma)
        self._forward_pairs = resources.pairs.get_substitutes(target)
        self._reverse_pairs = resources.pairs.get_replaced_lemmas(target)

    def _find_sense_paths(self) -> None:
        """Enumerate every path: target, one of its senses, a relation, the related sense, one of its lemmas."""
        lexicon = self._lexicon
        _, senses, sense_frequencies = lexicon.senses.gather_rows(np.array(self._target.entries, np.intp))
        sense_indices, related_senses, relations = lexicon.sense_relations.gather_rows(senses)
        relation_indices, self._path_lemmas, member_frequencies = lexicon.sense_members.gather_rows(related_senses)
        path_senses = sense_indices[relation_indices]
        self._path_relations = relations[relation_indices].astype(np.intp)
        member_weights = np.sqrt(member_frequencies / np.float32(255))
        self._path_weights = np.sqrt(sense_frequencies[path_senses] / np.float32(255)) * member_weights
        """The geometric mean of the relative frequencies of the path's two senses."""
        priors = _RELATION_PRIORS[self._path_relations] * member_weights
        sense_support = np.bincount(path_senses, priors * np.sqrt(self._lemma_probs[self._path_lemmas]), len(senses))
        self._path_support = (sense_support / (sense_support.max(initial=0) + 0.05))[path_senses] * priors
        """The path's prior, scaled by how much probability the model gives to the lemmas of its first sense."""

    def get_top_lemmas(self, count: int) -> dict[int, float]:
        """Return the head's `count` most probable eligible lemmas, with their renormalized probabilities."""
        lemmas = self._probable_lemmas[get_top_k_indices(self._lemma_probs[self._probable_lemmas], count)]
        probs = self._lemma_probs[lemmas]
        return dict(zip(lemmas.tolist(), (probs / probs.sum()).tolist(), strict=True))

    def generate_candidates(self) -> Candidates:
        """Return the head's most probable lemmas, then the best of the others that the lexicon or the pairs relate."""
        is_available = self._is_eligible.copy()
        is_available[self._own_lemmas] = False
        model_lemmas = self._probable_lemmas[is_available[self._probable_lemmas]]
        model_lemmas = model_lemmas[get_top_k_indices(self._lemma_probs[model_lemmas], _MODEL_CANDIDATE_COUNT)]
        is_available[model_lemmas] = False
        related_lemmas, priors = self._sum_related_priors(is_available)
        # A low probability counts against a lemma only if the head has a column for it.
        probs = self._lemma_probs[related_lemmas]
        model_scores = np.where(probs > 0, np.log(probs + _LOG_EPSILON) / 4 + 2, np.float32(0))
        scores = priors + model_scores + 0.3 * np.minimum(self._lexicon.zipf[related_lemmas], 3.5)
        lemmas = np.concatenate([model_lemmas, related_lemmas[get_top_k_indices(scores, _LEXICON_CANDIDATE_COUNT)]])
        return Candidates(lemmas, self._lexicon.edge_lemmas[:, lemmas])

    def _sum_related_priors(self, is_available: NDArray[np.bool_]) -> tuple[IntArray, FloatArray]:
        """Return the distinct available lemmas that any source relates to the target, with their summed priors."""
        sources = [
            (self._path_lemmas, self._path_support + _RELATION_PRIORS[self._path_relations] * self._path_weights),
            (self._neighbors, np.where(self._neighbor_links == _MUTUAL_LINK, 0.9, 0.5)),
            *(
                (lemmas, np.where(weights > 0, 2.0, 0))
                for lemmas, weights in (self._forward_pairs, self._reverse_pairs)
            ),
        ]
        lemmas, priors = map(np.concatenate, zip(*sources, strict=True))
        # Deduplicate without sorting: every occurrence of a lemma maps to the index of its last one.
        indices, last_index_by_lemma = np.arange(len(lemmas)), np.empty(self._lexicon.candidate_count, np.int32)
        last_index_by_lemma[lemmas] = indices
        last_indices = last_index_by_lemma[lemmas]
        selected = ((last_indices == indices) & is_available[lemmas]).nonzero()[0]
        return lemmas[selected], np.bincount(last_indices, priors, len(indices))[selected]

    def compute_features(self, candidates: Candidates) -> Features:
        """Return each of RANKER_FEATURES. A candidate's values do not depend on the other candidates."""
        lemmas = candidates.lemmas
        masked_lemmas = self._lexicon.mask_non_candidates(lemmas)
        return {
            **self._compute_model_features(masked_lemmas, self._lexicon.mask_non_candidates(candidates.edge_lemmas)),
            **self._compute_word_features(lemmas, candidates.edge_lemmas),
            **self._compute_sense_features(lemmas, masked_lemmas),
            **self._compute_thesaurus_features(lemmas, masked_lemmas),
            "log_substitute_count": self._pairs.log_substitute_counts[masked_lemmas],
            **_compute_pair_features("forward", *self._forward_pairs, masked_lemmas),
            **_compute_pair_features("reverse", *self._reverse_pairs, masked_lemmas),
        }

    def _compute_model_features(self, lemmas: IntArray, edge_lemmas: IntArray) -> Features:
        word_columns = self._vocabulary.word_columns
        probs = self._lemma_probs[lemmas]
        sorted_probs = np.sort(self._lemma_probs[self._probable_lemmas])
        lemma_columns = word_columns[lemmas]
        form_columns = word_columns[self._lexicon.forms[self._target.tag, lemmas]]
        edge_log_probs = np.log(self._lemma_probs[edge_lemmas] + _LOG_EPSILON)
        edge_cosines = self._column_cosines[word_columns[edge_lemmas]]
        return {
            "has_probability": probs > 0,
            "log_probability": np.log(probs + _LOG_EPSILON),
            "sqrt_probability": np.sqrt(probs),
            "log_rank": np.log(len(sorted_probs) + 2 - sorted_probs.searchsorted(probs, "right")),
            "log_top_probability": np.log(sorted_probs[-1:].sum() + _LOG_EPSILON),
            "top_10_probability": sorted_probs[-10:].sum(),
            "lemma_column_log_probability": np.log(self._column_probs[lemma_columns] + _LOG_EPSILON),
            "form_column_log_probability": np.log(self._column_probs[form_columns] + _LOG_EPSILON),
            "form_has_column": form_columns < self._vocabulary.column_count,
            "lemma_cosine": self._column_cosines[lemma_columns],
            "form_cosine": self._column_cosines[form_columns],
            "first_word_log_probability": edge_log_probs[0],
            "last_word_log_probability": edge_log_probs[1],
            "first_word_cosine": edge_cosines[0],
            "last_word_cosine": edge_cosines[1],
        }

    def _compute_word_features(self, lemmas: IntArray, edge_lemmas: IntArray) -> Features:
        lexicon, target = self._lexicon, self._target
        target_column = self._vocabulary.word_columns[lexicon.word_ids.get(target.word, UNKNOWN_LEMMA)]
        pos_fractions = lexicon.pos_fractions[target.pos, lemmas]
        valence, target_valence = lexicon.valence[lemmas], lexicon.valence[target.lemma]
        features: Features = {
            "zipf": lexicon.zipf[lemmas],
            "target_zipf": lexicon.zipf[target.lemma],
            "pos_fraction": pos_fractions,
            "has_pos": pos_fractions > 0,
            "target_pos_fraction": lexicon.pos_fractions[target.pos, target.lemma],
            "is_multiword": edge_lemmas[0] != lemmas,
            "target_is_multiword": " " in target.word,
            "target_has_column": target_column < self._vocabulary.column_count,
            "valence_product": valence * target_valence,
            "valence_difference": np.abs(valence - target_valence),
            **{name: target.pos == pos for pos, name in enumerate(_POS_FEATURES)},
        }
        if target.lemma == UNKNOWN_LEMMA:
            return features | {"common_prefix_length": 0, "same_first_word": False, "same_last_word": False}
        has_same_letter = (lexicon.prefixes[lemmas] == lexicon.prefixes[target.lemma]).T
        return features | {
            "common_prefix_length": np.logical_and.accumulate(has_same_letter).sum(0),
            "same_first_word": edge_lemmas[0] == lexicon.edge_lemmas[0, target.lemma],
            "same_last_word": edge_lemmas[1] == lexicon.edge_lemmas[1, target.lemma],
        }

    def _compute_sense_features(self, lemmas: IntArray, masked_lemmas: IntArray) -> Features:
        lexicon, bin_count = self._lexicon, len(lemmas) + 1
        # Each distinct candidate has a bin, and all other lemmas share the last one.
        bin_by_lemma = np.full(lexicon.candidate_count, len(lemmas), np.int16)
        bin_by_lemma[masked_lemmas] = np.arange(len(lemmas))
        path_bins, candidate_bins = bin_by_lemma[self._path_lemmas], bin_by_lemma[masked_lemmas]
        relation_weights = np.zeros((len(Relation), bin_count), np.float32)
        np.maximum.at(relation_weights.reshape(-1), self._path_relations * bin_count + path_bins, self._path_weights)
        candidate_weights = relation_weights[:, candidate_bins]
        max_support = np.zeros(bin_count)
        np.maximum.at(max_support, path_bins, self._path_support)
        # The probability of a candidate's synonyms is a proxy for a candidate that has no column.
        sense_owners, senses, frequencies = lexicon.senses.gather_rows(encode_entry(lemmas, self._target.pos))
        sense_indices, synonyms, _ = lexicon.sense_members.gather_rows(senses)
        owners = sense_owners[sense_indices]
        synonym_probs = self._lemma_probs[synonyms] * frequencies[sense_indices]
        synonym_probs[synonyms == lemmas[owners]] = 0
        return {
            **dict(zip(_RELATION_WEIGHT_FEATURES, candidate_weights, strict=True)),
            **dict(zip(_HAS_RELATION_FEATURES, candidate_weights > 0, strict=True)),
            "max_path_support": max_support[candidate_bins],
            "log_path_support": np.log1p(np.bincount(path_bins, self._path_support, bin_count)[candidate_bins]),
            "log_synonym_probability": np.log(np.bincount(owners, synonym_probs, len(lemmas)) / 255 + 1e-5),
            "log_path_count": np.log1p(len(self._path_lemmas)),
        }

    def _compute_thesaurus_features(self, lemmas: IntArray, masked_lemmas: IntArray) -> Features:
        """A lemma's neighbors are the lemmas that the thesaurus links it to."""
        thesaurus = self._lexicon.thesaurus
        cell_indices, counts = thesaurus.get_cell_indices(lemmas)
        neighbors = thesaurus.columns.take(cell_indices).astype(np.intp)
        has_neighbors = counts > 0
        row_starts = (counts.cumsum() - counts)[has_neighbors]

        def sum_over_neighbors(values_by_lemma: NDArray[Any]) -> NDArray[Any]:
            sums = np.zeros(len(lemmas), values_by_lemma.dtype)
            sums[has_neighbors] = np.add.reduceat(values_by_lemma.take(neighbors), row_starts)
            return sums

        # One pass makes two counts: the target's opposites in the high 16 bits, and its neighbors in the low 16.
        packed_indicators = np.zeros(self._lexicon.candidate_count, np.int32)
        packed_indicators[self._path_lemmas[self._path_relations >= int(Relation.CONTRARY)]] = 2**16
        packed_indicators[self._neighbors] += 1
        opposite_counts, shared_counts = np.divmod(sum_over_neighbors(packed_indicators), 2**16)
        links = _look_up_values(self._neighbors, self._neighbor_links, masked_lemmas)
        neighbor_probs = sum_over_neighbors(self._lemma_probs)
        return {
            "listed_by_target": links & _FORWARD_LINK > 0,
            "lists_target": links & _REVERSE_LINK > 0,
            "log_neighbor_count": np.log1p(counts),
            "log_target_neighbor_count": np.log1p(len(self._neighbors)),
            "neighbor_cosine": shared_counts / np.sqrt((counts + 1) * (len(self._neighbors) + 1)),
            "shared_neighbor_fraction": shared_counts / (counts + 5),
            "log_neighbor_probability": np.log(neighbor_probs + 1e-4),
            "neighbor_probability": neighbor_probs,
            "normalized_neighbor_probability": neighbor_probs / np.sqrt(counts + 10),
            "log_opposite_neighbor_count": np.log1p(opposite_counts),
            "opposite_neighbor_fraction": opposite_counts / (opposite_counts + shared_counts + 3),
        }


def _compute_pair_features(
    direction: str, pair_lemmas: IntArray, pair_weights: FloatArray, lemmas: IntArray
) -> Features:
    weights, total = _look_up_values(pair_lemmas, pair_weights, lemmas), np.maximum(pair_weights, 0).sum()
    return {
        f"is_{direction}_pair": weights > 0,
        f"is_{direction}_opposite": weights < 0,
        f"{direction}_pair_fraction": np.sqrt(np.maximum(weights, 0) / (total + 0.5)),
        f"log_{direction}_pair_total": np.log1p(total),
    }


def _look_up_values(sorted_keys: IntArray, values: NDArray[Any], queries: IntArray) -> NDArray[Any]:
    """Return the value of each query, or zero if it is not a key."""
    if not len(sorted_keys):
        return np.zeros(len(queries), values.dtype)
    indices = sorted_keys.searchsorted(queries, "right") - 1
    results: NDArray[Any] = np.where(sorted_keys[indices] == queries, values[indices], 0)
    return results
