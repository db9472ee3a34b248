"""The steps that every substitution method shares: encode, parse, analyze, score candidates, and realize edits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import islice
from math import inf

import numpy as np

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import InflectedCandidate, Language, Slot, Unit
from motjuste.languages.syntax import Parse
from motjuste.substitution.encoding import EncodedSentence, Tagger, encode_sentences
from motjuste.substitution.filters import get_blocked_mask
from motjuste.substitution.method import ScoredCandidates, ScoringInput, SubstitutionMethod
from motjuste.substitution.parser import load_parser
from motjuste.text.normalization import NormalizedSentence, normalize_word
from motjuste.text.tokenization import find_word_spans
from motjuste.types import PARTS_OF_SPEECH, Span, Suggestion, Target, ValidatedRequest
from motjuste.utils.arrays import FloatArray
from motjuste.utils.cancellation import iter_cancelable

_MIN_CONTENT_PROBABILITY = 0.5
_MIN_FUNCTION_WORD_PROBABILITY = 0.9
_CLOSED_CLASS_SCORE, _RANK_DECAY = 0.7, 0.9
"""A closed-class substitute's score depends only on its rank in the language's list."""
_MISMATCH_WEIGHT = 0.01
"""The weight of a caller's candidate that cannot fit. It is not 0, so that such candidates keep their order."""
_SIMPLICITY_BASE = 1.5
"""The factor by which `prefer_simpler` favors a word that is ten times as frequent."""
_MAX_SIMPLICITY_ZIPF = 5
"""Words that are more frequent than this are equally simple."""


class SubstitutionPipeline:
    def __init__(self, language: Language, method: SubstitutionMethod) -> None:
        self.language, self.method = language, method
        self._parser = load_parser(language)

    def encode(self, sentences: Sequence[str], *, single_threaded: bool = False) -> list[EncodedSentence]:
        """Run the forward passes that the tagger, the parser and the method need, on normalized sentences."""
        return encode_sentences(self.method.encoders, sentences, single_threaded=single_threaded)

    def suggest(
        self, sentence: NormalizedSentence, encoded: EncodedSentence, requests: Sequence[ValidatedRequest]
    ) -> list[list[Suggestion]]:
        """Return the suggestions for each of `requests`, whose spans lie in `sentence`."""
        slots = {
            index: slot
            for index, request in enumerate(requests)
            if (slot := self._analyze_request(sentence, encoded, request))
        }
        lists = self._suggest_for_slots(encoded, list(slots.values()), [requests[index] for index in slots])
        results = dict(zip(slots, lists, strict=True))
        return [results.get(index, []) for index in range(len(requests))]

    def suggest_all(
        self, sentence: NormalizedSentence, encoded: EncodedSentence, spans: Sequence[Span], template: ValidatedRequest
    ) -> list[Target]:
        """Return suggestions for the content words among `spans`, with the options of `template`."""
        slots = self.find_content_slots(sentence, encoded, spans)
        slots = [slot for slot in slots if template.pos in (None, PARTS_OF_SPEECH[slot.target.pos])]
        results = self._suggest_for_slots(encoded, slots, [template] * len(slots))
        return [
            Target(sentence.source[slice(*slot.span)], slot.span, suggestions)
            for slot, suggestions in zip(slots, results, strict=True)
        ]

    def find_content_slots(
        self, sentence: NormalizedSentence, encoded: EncodedSentence, spans: Sequence[Span]
    ) -> list[Slot]:
        """Analyze the words at `spans` of the normalized sentence, and return each unit with a content word once."""
        language, slots = self.language, {}
        for start, end in iter_cancelable(spans):
            span = start, end - _count_enclitic_characters(language, sentence.text[start:end])
            parse = self.parse(encoded, span)
            words = parse.find_words(span)
            if not words or not (unit := language.find_unit(sentence.text, parse, words)) or unit.span in slots:
                continue
            if unit.text in language.stop_words or unit.substitutes == ():
                continue
            tag_probs = self._get_tag_probs(encoded, parse, unit)
            content_probability = tag_probs[:, : language.tags.content_tag_count].sum(1).max()
            if content_probability < _MIN_CONTENT_PROBABILITY and unit.pos is None and not unit.substitutes:
                continue
            slot = Slot(sentence, parse, unit, language.analyze_target(unit.text, tag_probs, unit.pos))
            # A capitalized word that the lexicon lacks is a name.
            is_name = (
                not slot.target.lemma and not unit.substitutes and not sentence.source[slice(*slot.span)].islower()
            )
            if not is_name and sentence.source.trim_to_prose(slot.span) == slot.span:
                slots[unit.span] = slot
        return list(slots.values())

    def parse(self, encoded: EncodedSentence, span: Span) -> Parse:
        """Return the parse of the sentence or, if that is very long, of a segment around `span`."""
        return self._parser.parse_around(encoded, self.method.tagger.encoder, span)

    def score_slots(
        self, encoded: EncodedSentence, slots: Sequence[Slot], among_lists: Sequence[Sequence[str] | None]
    ) -> list[ScoredCandidates]:
        """Score each slot's `among` list or else its closed-class substitutes, or else the method's own candidates."""
        results: dict[int, ScoredCandidates] = {}
        inputs: dict[int, ScoringInput] = {}
        for index, (slot, among) in enumerate(zip(slots, among_lists, strict=True)):
            if among or slot.unit.substitutes is None:
                inputs[index] = ScoringInput(slot.unit.span, slot.target, among)
            else:
                lemmas = np.array([self.language.lexicon.get_lemma_id(word) for word in slot.unit.substitutes], np.intp)
                results[index] = ScoredCandidates(lemmas, _CLOSED_CLASS_SCORE * _RANK_DECAY ** np.arange(len(lemmas)))
        results.update(zip(inputs, self.method.score_candidates(encoded, list(inputs.values())), strict=True))
        return [results[index] for index in range(len(slots))]

    def realize_edits(
        self, slot: Slot, request: ValidatedRequest, scored: ScoredCandidates
    ) -> Iterator[tuple[InflectedCandidate, float]]:
        """Yield, best first and with its score, each candidate that can be made to fit the sentence."""
        language, sort_keys = self.language, scored.scores
        if request.prefer_simpler:
            sort_keys = sort_keys * compute_simplicity(language.lexicon.zipf[scored.lemmas])
        order = np.argsort(-sort_keys, kind="stable")
        candidates: Iterable[InflectedCandidate | None]
        if words := request.among or slot.unit.substitutes:
            candidates = language.inflect_user_candidates(slot, [words[index] for index in order])
        else:
            order = order[~get_blocked_mask(language.lexicon, slot.target, scored.lemmas[order])]
            candidates = language.inflect_candidates(slot, scored.lemmas[order].tolist())
        if request.among:
            candidates = (
                candidate and replace(candidate, weight=candidate.weight or _MISMATCH_WEIGHT)
                for candidate in candidates
            )
        source, (start, end) = slot.sentence.source, slot.sentence.span
        seen_sentences = {source[start:end]}
        for candidate, score in _reorder_by_weight(
            candidates, sort_keys[order].tolist(), scored.scores[order].tolist()
        ):
            # Two lemmas can give one result, as `rely` and `rely on` do.
            result = source[start : candidate.edit.start] + candidate.edit.text + source[candidate.edit.end : end]
            if not request.among and (not candidate.weight or result in seen_sentences):
                continue
            seen_sentences.add(result)
            edit_text = source.encode_accents(candidate.edit.text, candidate.edit.start)
            if edit_text != candidate.edit.text:
                candidate = replace(candidate, edit=replace(candidate.edit, text=edit_text))
            yield candidate, round(score, 4)

    def _analyze_request(
        self, sentence: NormalizedSentence, encoded: EncodedSentence, request: ValidatedRequest
    ) -> Slot | None:
        """Return None for a target with no substitutes: a number, a symbol, markup, or a function word."""
        language = self.language
        span = _snap_to_words(sentence.text, sentence.to_normalized_span(request.span))
        if not span or sentence.source.trim_to_prose(request.span) != request.span:
            return None
        parse = self.parse(encoded, span)
        words = parse.find_words(span)
        unit = language.find_unit(sentence.text, parse, words)
        if unit is None and (request.among or request.pos):
            unit = Unit.from_words(sentence.text, words)
        if unit is None:
            return None
        tag_probs = self._get_tag_probs(encoded, parse, unit)
        # The caller's part of speech describes the selected word, and not a larger unit that contains it.
        pos = PARTS_OF_SPEECH.index(request.pos) if request.pos and len(unit.words) <= len(words) else unit.pos
        slot = Slot(sentence, parse, unit, language.analyze_target(unit.text, tag_probs, pos))
        if request.among or unit.substitutes:
            return slot
        if unit.substitutes is not None or not any(map(str.isalpha, unit.text)):
            return None
        if pos is not None or len(tag_probs) > 1:
            return slot
        tags, (word_probs,) = language.tags, tag_probs
        if word_probs[tags.ids["AUX"]] > _MIN_FUNCTION_WORD_PROBABILITY:
            return None
        function_word_probability = word_probs[tags.content_tag_count :].sum() - word_probs[tags.ids["NAME"]]
        return None if function_word_probability > _MIN_FUNCTION_WORD_PROBABILITY and not slot.target.lemma else slot

    def _get_tag_probs(self, encoded: EncodedSentence, parse: Parse, unit: Unit) -> FloatArray:
        """Return the mean of the tagger's and the parser's tag probabilities, for each word of `unit`."""
        words = [word for word in unit.words if word.text[-1].isalnum() or word.text[0].isalnum()] or unit.words
        spans = [word.span for word in words]
        mean = (self.method.tagger.predict_tags(encoded, spans) + parse.tag_probs[[word.index for word in words]]) / 2
        rows = zip(spans, mean, strict=True)
        return np.array([self.language.constrain_tags(encoded.text, span, tag_probs) for span, tag_probs in rows])

    def _suggest_for_slots(
        self, encoded: EncodedSentence, slots: Sequence[Slot], requests: Sequence[ValidatedRequest]
    ) -> list[list[Suggestion]]:
        scored_lists = self.score_slots(encoded, slots, [request.among for request in requests])
        return [
            [
                Suggestion(candidate.word, candidate.lemma, score, candidate.edit, candidate.caution)
                for candidate, score in islice(self.realize_edits(slot, request, scored), request.top)
            ]
            for slot, request, scored in zip(slots, requests, scored_lists, strict=True)
        ]


def analyze_span(
    language: Language, tagger: Tagger, sentence: EncodedSentence, span: Span, pos: int | None
) -> tuple[WordAnalysis, FloatArray]:
    """Return the analysis of a word or phrase, and the tag probabilities of each of its words."""
    tag_probs = _tag_words(language, tagger, sentence, find_word_spans(sentence.text, span) or [span])
    return language.analyze_target(normalize_word(sentence.text[slice(*span)]), tag_probs, pos), tag_probs


def analyze_untagged_span(language: Language, sentence: str, span: Span, pos: int | None) -> WordAnalysis:
    """Analyze a word or phrase without a forward pass, as if the tagger gave every tag the same probability."""
    uniform = np.full(len(language.tags.names), 1 / len(language.tags.names), np.float32)
    spans = find_word_spans(sentence, span) or [span]
    tag_probs = np.array([language.constrain_tags(sentence, word_span, uniform) for word_span in spans])
    return language.analyze_target(normalize_word(sentence[slice(*span)]), tag_probs, pos)


def compute_simplicity(zipf: FloatArray) -> FloatArray:
    """Return the factor by which `prefer_simpler` multiplies the score of a word with each Zipf frequency."""
    factors: FloatArray = _SIMPLICITY_BASE ** np.minimum(zipf, _MAX_SIMPLICITY_ZIPF)
    return factors


def _tag_words(language: Language, tagger: Tagger, sentence: EncodedSentence, spans: Sequence[Span]) -> FloatArray:
    rows = zip(spans, tagger.predict_tags(sentence, spans), strict=True)
    return np.array([language.constrain_tags(sentence.text, span, tag_probs) for span, tag_probs in rows])


def _count_enclitic_characters(language: Language, word: str) -> int:
    return len(word.lower()) - len(language.strip_enclitics(word.lower()))


def _snap_to_words(text: str, span: Span) -> Span | None:
    """Return the span from the first to the last word that `span` touches, or None if it touches none."""
    if not (word_spans := find_word_spans(text, span)):
        return None
    (start, _), (_, end) = word_spans[0], word_spans[-1]
    while start and text[start - 1].isalnum():
        start -= 1
    while end < len(text) and text[end].isalnum():
        end += 1
    return start, end


def _reorder_by_weight(
    candidates: Iterable[InflectedCandidate | None], sort_keys: Sequence[float], scores: Sequence[float]
) -> Iterator[tuple[InflectedCandidate, float]]:
    """Yield the candidates and their weighted scores, by weighted sort key. `sort_keys` must be in descending order.

    No weight exceeds 1, so a candidate is final once it beats the next key, and later ones need not be realized.
    """
    heap: list[tuple[float, int, InflectedCandidate]] = []
    for index, candidate in enumerate(candidates):
        if candidate:
            heappush(heap, (-sort_keys[index] * candidate.weight, index, candidate))
        next_key = sort_keys[index + 1] if index + 1 < len(sort_keys) else -inf
        while heap and -heap[0][0] >= next_key:
            _, best_index, best = heappop(heap)
            yield best, scores[best_index] * best.weight
