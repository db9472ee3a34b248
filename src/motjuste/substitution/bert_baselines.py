"""The `dropout` and `layers` baselines. Both propose words for a partly masked target, then encode each in context.

`dropout` is Zhou, Ge, Xu, Wei and Zhou, "BERT-based Lexical Substitution" (ACL 2019). `layers` is Espasa, Morin and
Hamon (LREC 2022). They differ only in how they score the hidden states.
"""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import Language
from motjuste.languages.lexicon import UNKNOWN_LEMMA, Relation
from motjuste.models.bert import BertEncoder, SubstitutionStates
from motjuste.models.token_windows import TokenIds, TokenizedSentence, tokenize_word
from motjuste.substitution.encoding import EncodedSentence, SentenceEncoder
from motjuste.substitution.fast.weights import load_tagger
from motjuste.substitution.filters import get_blocked_mask
from motjuste.substitution.method import ScoredCandidates, ScoringInput
from motjuste.utils.arrays import BoolArray, FloatArray, IntArray, sigmoid

_SEED = 0
_EMBEDDING_DROPOUT_RATE = 0.3
_PROPOSAL_COUNT = 50
_VALIDATED_CANDIDATE_COUNT = 20
"""How many of the top proposals are encoded in context."""
_CONTEXT_TOKEN_COUNT = 8
"""The tokens on each side of a candidate that are encoded with it."""
_MAX_WORD_TOKENS = 32
_CANDIDATE_BATCH_SIZE = 64
_UNCALIBRATED = (1.0, 0.0)

_DROPOUT_PROPOSAL_WEIGHT = 0.01
_LAYERS_WEIGHTS = (2, 1, 10, 0.1)
"""The weights of the first layer, the last layer, the context and the proposal score, chosen on LS07's trial set.

The poster gives no weights and omits the proposal score, but XLM-R's layers rank French words badly without it.
"""


def compute_dropout_scores(states: SubstitutionStates, proposal_scores: FloatArray) -> FloatArray:
    """Score a candidate by how little it changes the tokens that attend to the target."""
    concatenated = states.top_layer_states.reshape(*states.top_layer_states.shape[:2], -1)
    # The paper has no `- 1`. It changes no ranking, and makes scores comparable across targets.
    validation_scores = (compute_cosine_similarity(concatenated) - 1) @ states.attention
    scores: FloatArray = validation_scores + _DROPOUT_PROPOSAL_WEIGHT * proposal_scores
    return scores


def compute_layers_scores(states: SubstitutionStates, proposal_scores: FloatArray) -> FloatArray:
    """Score a candidate by its similarity to the target in the first and last layers, and by its context's."""
    first_layer = compute_cosine_similarity(states.input_embeddings)
    last_layer = compute_cosine_similarity(states.top_layer_states[:, :, -1])
    context = np.delete(last_layer, states.target_index, 1)
    mean_context = context.mean(1) if context.size else np.ones(len(last_layer))
    terms = [first_layer, last_layer[:, states.target_index], mean_context, proposal_scores]
    scores: FloatArray = np.dot(_LAYERS_WEIGHTS, terms)
    return scores


def compute_cosine_similarity(states: FloatArray) -> FloatArray:
    """Return the cosine of `states[1:]` with `states[0]`, the original sentence's, along the last axis."""
    products = np.einsum("...d,...d", states[1:], states[0])
    norms = np.sqrt(np.einsum("...d,...d", states, states))
    cosines: FloatArray = products / (norms[1:] * norms[0])
    return cosines


class BertSubstitutionMethod:
    def __init__(
        self,
        name: str,
        compute_scores: Callable[[SubstitutionStates, FloatArray], FloatArray],
        language: Language,
        model: str | Path | None,
    ) -> None:
        self._compute_scores, self._language = compute_scores, language
        self._calibration = language.baseline_calibration.get(name, _UNCALIBRATED)
        self._bert = BertEncoder(model or language.base_models["fast"], name)
        self.signature = self._bert.signature
        self.tagger = load_tagger(language)
        self.encoders: Sequence[SentenceEncoder] = [self.tagger.encoder]
        self._words_by_token = self._find_single_token_words()
        self._token_ids = np.array(list(self._words_by_token), np.intp)
        self._output_embeddings, self._output_bias = self._bert.get_output_embeddings(self._token_ids)

    def score_candidates(self, sentence: EncodedSentence, inputs: Sequence[ScoringInput]) -> list[ScoredCandidates]:
        return [self._score_input(sentence.text, scoring_input) for scoring_input in inputs]

    def _score_input(self, sentence: str, scoring_input: ScoringInput) -> ScoredCandidates:
        left, target_tokens, right = self._tokenize_around_target(sentence, scoring_input)
        lemmas, words, proposal_scores = self._propose_candidates(left, target_tokens, right, scoring_input)
        left, right = (left[0], *left[1:][-_CONTEXT_TOKEN_COUNT:]), (*right[:-1][:_CONTEXT_TOKEN_COUNT], right[-1])
        scores = np.zeros(len(words))
        for start in range(0, len(words), _CANDIDATE_BATCH_SIZE):
            batch = slice(start, start + _CANDIDATE_BATCH_SIZE)
            states = self._bert.encode_substitutions(left, [target_tokens, *words[batch]], right)
            scores[batch] = self._compute_scores(states, proposal_scores[batch])
        slope, intercept = self._calibration
        return ScoredCandidates(lemmas, sigmoid(slope * scores + intercept))

    def _tokenize_around_target(
        self, sentence: str, scoring_input: ScoringInput
    ) -> tuple[TokenIds, TokenIds, TokenIds]:
        """Return the left context, the target and the right context.

        The target is tokenized as its substitutes will be: in lower case and after a space, even in `L'Erreur`.
        """
        start, end = scoring_input.span
        prefix = f"{sentence[:start].rstrip()} ".lstrip()
        through_target = prefix + scoring_input.target.word
        tokens = TokenizedSentence(self._bert.tokenizer, through_target + sentence[end:])
        window, target = tokens.get_window((len(prefix), len(through_target)))
        return window[: target.start], window[target][:_MAX_WORD_TOKENS], window[target.stop :] or window[-1:]

    def _propose_candidates(
        self, left: TokenIds, target_tokens: TokenIds, right: TokenIds, scoring_input: ScoringInput
    ) -> tuple[IntArray, list[TokenIds], FloatArray]:
        """Return the candidates' lemmas, their tokens, and their proposal scores: log(P(word) / (1 - P(target)))."""
        language, target, among = self._language, scoring_input.target, scoring_input.among
        # The tokens seed the dropout, so that a result does not depend on the other requests.
        rng = np.random.default_rng([_SEED, zlib.crc32(np.array([*left, *target_tokens, *right], "<u4").tobytes())])
        keep_mask = rng.random(self._bert.hidden_size) >= _EMBEDDING_DROPOUT_RATE
        state = self._bert.encode_with_dropout(left, target_tokens, right, keep_mask)
        is_other_token = self._token_ids != (target_tokens[0] if len(target_tokens) == 1 else -1)
        # `@` would wake the threads of numpy, which then spin beside those of torch.
        logits = (np.einsum("wd,d", self._output_embeddings, state) + self._output_bias)[is_other_token]
        if among:
            lemmas: IntArray = np.array([language.lemmatize_candidate(word, target.pos) for word in among])
            words = self._tokenize_inflected(lemmas, among, target)
        elif len(target_tokens) > 1 and language.has_lemma_head and len(lemmas := self._find_synonyms(target)):
            # The papers assume a one-token target. Where most words have several, the head cannot propose them.
            words = self._tokenize_inflected(lemmas, [language.lexicon.words[lemma] for lemma in lemmas], target)
        else:
            top_tokens = self._token_ids[is_other_token][np.argsort(-logits)[:_PROPOSAL_COUNT]]
            lemmas, words = self._lemmatize_proposals(top_tokens, target)
        # A word of several tokens gets their mean logit.
        heads = (self._bert.get_output_embeddings(np.array(word)) for word in words)
        scores = np.array([np.mean(rows @ state + bias) for rows, bias in heads]) - np.logaddexp.reduce(logits)
        if among:
            return lemmas, words, scores
        top_indices = np.argsort(-scores, kind="stable")[:_VALIDATED_CANDIDATE_COUNT]
        return lemmas[top_indices], [words[index] for index in top_indices], scores[top_indices]

    def _lemmatize_proposals(self, token_ids: IntArray, target: WordAnalysis) -> tuple[IntArray, list[TokenIds]]:
        """Return the distinct eligible lemmas of ranked tokens, each with its first token."""
        words = (self._words_by_token[token] for token in token_ids.tolist())
        token_lemmas = np.array([self._language.lemmatize_candidate(word, target.pos) for word in words], np.intp)
        lemmas, first_indices = np.unique(token_lemmas, return_index=True)
        is_eligible = self._get_eligible_mask(lemmas, target)
        return lemmas[is_eligible], [(token,) for token in token_ids[first_indices[is_eligible]].tolist()]

    def _find_synonyms(self, target: WordAnalysis) -> IntArray:
        lemmas = np.unique(self._language.lexicon.find_related_lemmas(target.entries, Relation.SYNONYM))
        return lemmas[self._get_eligible_mask(lemmas, target)]

    def _get_eligible_mask(self, lemmas: IntArray, target: WordAnalysis) -> BoolArray:
        """Mask the lemmas that the pipeline could offer, so that no forward pass is spent on the others."""
        lexicon, tags = self._language.lexicon, self._language.tags
        has_pos = lexicon.pos_fractions[tags.pos[tags.compatible_tags[target.tag]][:, None], lemmas].any(0)
        is_candidate = lexicon.mask_non_candidates(lemmas) != UNKNOWN_LEMMA
        mask: BoolArray = has_pos & is_candidate & ~get_blocked_mask(lexicon, target, lemmas)
        return mask

    def _tokenize_inflected(self, lemmas: IntArray, words: Sequence[str], target: WordAnalysis) -> list[TokenIds]:
        """Tokenize each lemma in the target's inflection or, if it has no such form, its entry of `words`."""
        tokenizer, results = self._bert.tokenizer, []
        for lemma, word in zip(lemmas.tolist(), words, strict=True):
            form = self._language.lexicon.get_form(lemma, target.tag) or word.strip()
            # Some tokenizers drop a word that holds only control characters.
            tokens = tokenize_word(tokenizer, form) or tokenize_word(tokenizer, "?")
            results.append(tuple(tokens[:_MAX_WORD_TOKENS]))
        return results

    def _find_single_token_words(self) -> dict[int, str]:
        """Return, by token id, the lexicon's words that are one token."""
        tokenizer, lexicon = self._bert.tokenizer, self._language.lexicon
        pieces = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
        words = sorted({word for word in map(str.strip, pieces) if word and word in lexicon.word_ids})
        encodings = tokenizer.encode_batch([f" {word}" for word in words], add_special_tokens=False)
        return {encoding.ids[0]: word for word, encoding in zip(words, encodings, strict=True) if len(encoding) == 1}


load_dropout_method = partial(BertSubstitutionMethod, "dropout", compute_dropout_scores)
load_layers_method = partial(BertSubstitutionMethod, "layers", compute_layers_scores)
