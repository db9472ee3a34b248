"""Replace a random sample of a sentence's content words, with edits that do not conflict."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, islice
from random import Random

import numpy as np

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import InflectedCandidate, Slot, Unit
from motjuste.substitution.encoding import EncodedSentence
from motjuste.substitution.method import ScoredCandidates
from motjuste.substitution.pipeline import SubstitutionPipeline, compute_simplicity
from motjuste.text.normalization import NormalizedSentence, normalize_word
from motjuste.text.tokenization import find_word_spans
from motjuste.types import PARTS_OF_SPEECH, Change, Span, ValidatedRequest

_MAX_REPLACEMENTS_PER_WORD = 8
_MAX_TARGET_ZIPF = 5.9
"""The most frequent words, such as `do`, `so` and `way`, mostly belong to constructions that a synonym would break."""
_MIN_CANDIDATE_WEIGHT = 0.75
"""Below this weight, a candidate's frame is rare or far from the target's, and the edit needs a reader's review."""
_MAX_REPEATED_SAMPLES = 10
"""After this many consecutive repeats, variants are enumerated instead of sampled."""
_MIN_NAME_PROBABILITY = 0.15
"""In title case, a word is a name if the tagger gives the NAME tag at least this probability."""
_MIN_NAME_HEAD_PROBABILITY = 0.4
"""The same for the next word. The first word of `Central Park` is tagged as an adjective."""
_DIFF_TOKEN = re.compile(r"[^\W_]+['’]?|.", re.DOTALL)
_DIGIT_AND_SPACE = re.compile(r"\d ")
"""The word after a number may be its unit: `5 pounds`."""
_CLAUSE_START = re.compile(r"(?:\A|[:\"«(])\W*\Z")

type Changes = tuple[Change, ...]
"""The changes to one sentence, sorted by offset."""


@dataclass(frozen=True)
class AugmentationConfig:
    rate: float
    min_score: float
    keep_pattern: re.Pattern[str] | None
    """Matches the words and phrases that must not change."""
    prefer_simpler: bool


@dataclass(frozen=True, slots=True)
class Replacement:
    span: Span
    """The replaced word, in the source text."""
    candidate: InflectedCandidate
    score: float
    sampling_weight: float


class SentenceAugmenter:
    """Samples edits for one sentence. A word's candidates are scored only when a sample first needs them."""

    def __init__(
        self,
        pipeline: SubstitutionPipeline,
        sentence: NormalizedSentence,
        encoded: EncodedSentence,
        spans: Sequence[Span],
        config: AugmentationConfig,
    ) -> None:
        self._pipeline, self._sentence, self._encoded, self._config = pipeline, sentence, encoded, config
        self._language = pipeline.language
        keep_matches = config.keep_pattern.finditer(sentence.text) if config.keep_pattern else ()
        self._kept_spans = [sentence.to_source_span(match.span()) for match in keep_matches]
        self._multiword_spans = list(self._find_multiword_expressions())
        self._slots = {slot.unit.span: slot for slot in pipeline.find_content_slots(sentence, encoded, spans)}
        self.targets = {span: slot.target for span, slot in self._slots.items()}
        """The content words, by their spans in the normalized sentence."""
        self._sentence_lemmas = {self._language.lexicon.words[target.lemma] for target in self.targets.values()}
        self._is_title_case = self._detect_title_case()
        self._replacements: dict[Span, list[Replacement]] = {
            span: [] for span, target in self.targets.items() if self._is_protected(span, target)
        }

    def sample_changes(self, rng: Random, min_count: int) -> Changes:
        """Replace the fraction `rate` of the content words, and at least `min_count`, if enough have a substitute."""
        requested_count = max(min_count, int(self._config.rate * len(self.targets) + rng.random()))
        remaining_spans = iter(rng.sample(list(self.targets), len(self.targets)))
        selected: list[Replacement] = []
        while spans := list(islice(remaining_spans, requested_count - len(selected))):
            for replacements in self.get_replacements(spans):
                compatible = [new for new in replacements if not any(self._has_conflict(new, old) for old in selected)]
                if compatible:
                    selected += rng.choices(compatible, [replacement.sampling_weight for replacement in compatible])
        return self._build_changes(selected)

    def iter_variants(self, rng: Random) -> Iterator[Changes]:
        """Yield every non-empty set of changes once: random samples at `rate` first, then the rest."""
        variants: set[Changes] = {()}
        repeat_count = 0
        while repeat_count < _MAX_REPEATED_SAMPLES:
            changes = self.sample_changes(rng, min_count=1)
            if changes in variants:
                repeat_count += 1
            else:
                repeat_count = 0
                variants.add(changes)
                yield changes
        yield from (changes for changes in self._enumerate_changes() if changes not in variants)

    def get_replacements(self, spans: Sequence[Span]) -> list[list[Replacement]]:
        """Return the replacements that can be sampled for each of `spans`, which are keys of `targets`."""
        slots = [self._slots[span] for span in spans if span not in self._replacements]
        for slot, scored in zip(
            slots, self._pipeline.score_slots(self._encoded, slots, [None] * len(slots)), strict=True
        ):
            self._replacements[slot.unit.span] = list(self._select_replacements(slot, scored))
        return [self._replacements[span] for span in spans]

    def _select_replacements(self, slot: Slot, scored: ScoredCandidates) -> Iterator[Replacement]:
        target, min_score = slot.target, self._config.min_score
        if scored.scores.max(initial=0) < min_score:
            return
        request = ValidatedRequest(slot.span, _MAX_REPLACEMENTS_PER_WORD)
        edits = self._pipeline.realize_edits(slot, request, scored)
        for candidate, score in islice(edits, request.top):
            if score < min_score:
                return
            weight = score * self._compute_simplicity_weight(target, candidate)
            replacement = Replacement(request.span, candidate, score, weight)
            if weight and self._is_safe(replacement):
                yield replacement

    def _enumerate_changes(self) -> Iterator[Changes]:
        """Yield the changes of every conflict-free combination of replacements, breadth first: the smallest first."""
        replacements = [item for items in self.get_replacements(list(self.targets)) for item in items]
        # Each entry is a combination, and the index of the first replacement that may extend it.
        queue: deque[tuple[list[Replacement], int]] = deque([([], 0)])
        while queue:
            selected, first_index = queue.popleft()
            for next_index, new in enumerate(replacements[first_index:], first_index + 1):
                if not any(self._has_conflict(new, old) for old in selected):
                    queue.append(([*selected, new], next_index))
                    yield self._build_changes([*selected, new])

    def _build_changes(self, replacements: list[Replacement]) -> Changes:
        ordered = sorted(replacements, key=lambda replacement: replacement.span)
        return tuple(change for replacement in ordered for change in _split_edit(self._sentence, replacement))

    def _find_multiword_expressions(self) -> Iterator[Span]:
        """Yield the phrases that the lexicon lists. A word of `give up` or `hot dog` cannot be replaced alone."""
        text = self._sentence.text
        spans = find_word_spans(text, (0, len(text)))
        for word_count in (2, 3):
            for (start, _), (_, end) in zip(spans, spans[word_count - 1 :], strict=False):
                if text[start:end].lower() in self._language.lexicon.word_ids:
                    yield start, end

    def _is_protected(self, span: Span, target: WordAnalysis) -> bool:
        sentence, keep_pattern = self._sentence, self._config.keep_pattern
        lemma = self._language.lexicon.words[target.lemma]
        return bool(
            self._is_name(span)
            or not lemma
            or _is_in_construction(self._slots[span].unit)
            or (self._language.lexicon.zipf[target.lemma] > _MAX_TARGET_ZIPF and PARTS_OF_SPEECH[target.pos] != "ADJ")
            or _DIGIT_AND_SPACE.fullmatch(sentence.text, max(0, span[0] - 2), span[0])
            or self._has_protected_word(f"{target.word} {lemma}")
            or (keep_pattern and keep_pattern.fullmatch(lemma))
            or any(_has_overlap(span, other) for other in self._multiword_spans)
            or any(_has_overlap(sentence.to_source_span(span), other) for other in self._kept_spans)
        )

    def _is_name(self, span: Span) -> bool:
        """Return whether the word is capitalized in mid-sentence, or before another capitalized word.

        In title case, capitalization is uninformative, so the tagger decides.
        """
        sentence, (start, end) = self._sentence, span
        if sentence.is_all_caps or not sentence.cased_text[start].isupper():
            return False
        if self._is_title_case and sentence.cased_text[start:end].istitle():
            return self._is_tagged_as_name(span)
        return not _CLAUSE_START.search(sentence.text, 0, start) or sentence.cased_text[end + 1 :][:1].isupper()

    def _detect_title_case(self) -> bool:
        """Return whether every content word is capitalized, as are most words and at least two."""
        text = self._sentence.cased_text
        if any(text[start].islower() for start, _ in self.targets):
            return False
        initials = [text[start] for start, _ in find_word_spans(text, (0, len(text)))]
        return sum(map(str.isupper, initials)) > max(1, sum(map(str.islower, initials)))

    def _is_tagged_as_name(self, span: Span) -> bool:
        """Return whether the word is probably a name, or is followed by a space and a name."""
        text, end = self._sentence.text, span[1]
        next_spans = [other for other in find_word_spans(text, (end, len(text))) if text[end : other[0]] == " "]
        tag_probs = self._pipeline.method.tagger.predict_tags(self._encoded, [span, *next_spans])
        name_probs = tag_probs[:, self._language.tags.ids["NAME"]]
        return bool(name_probs[0] >= _MIN_NAME_PROBABILITY or (name_probs[1:] >= _MIN_NAME_HEAD_PROBABILITY).any())

    def _has_protected_word(self, phrase: str) -> bool:
        return not self._language.protected_words.isdisjoint(re.split("[ -]", phrase))

    def _compute_simplicity_weight(self, target: WordAnalysis, candidate: InflectedCandidate) -> float:
        """With `prefer_simpler`, return 0 for a candidate rarer than the target, and more for a commoner one."""
        if not self._config.prefer_simpler:
            return 1
        lexicon = self._language.lexicon
        lemmas = np.array([target.lemma, lexicon.get_lemma_id(candidate.lemma)])
        target_simplicity, candidate_simplicity = compute_simplicity(lexicon.zipf[lemmas]).tolist()
        ratio: float = candidate_simplicity / target_simplicity
        return ratio**3 if ratio >= 1 else 0

    def _is_safe(self, replacement: Replacement) -> bool:
        candidate = replacement.candidate
        if candidate.caution or candidate.changes_gender or candidate.weight < _MIN_CANDIDATE_WEIGHT:
            return False
        if candidate.lemma in self._sentence_lemmas or self._has_protected_word(candidate.lemma):
            return False
        changes = _split_edit(self._sentence, replacement) if self._kept_spans else ()
        return not any(_has_overlap((item.start, item.end), kept) for item in changes for kept in self._kept_spans)

    def _has_conflict(self, new: Replacement, old: Replacement) -> bool:
        """Each edit assumes the original sentence, so two conflict if one changes what the other depends on."""
        first, second = sorted((new.candidate.edit, old.candidate.edit), key=lambda edit: edit.start)
        if first.end > second.start or new.candidate.lemma == old.candidate.lemma:
            return True
        is_adjacent = not any(map(str.isalnum, self._sentence.source[first.end : second.start]))
        return is_adjacent and (self._language.has_elision or " " in new.candidate.word + old.candidate.word)


def compile_keep_pattern(phrases: Sequence[str]) -> re.Pattern[str] | None:
    """Return a case-insensitive pattern for any of `phrases` as whole words, or None if there are none."""
    escaped = {re.escape(normalize_word(phrase)) for phrase in phrases} - {""}
    alternatives = "|".join(sorted(escaped, key=lambda phrase: (-len(phrase), phrase)))
    return re.compile(rf"(?<![^\W_])(?:{alternatives})(?![^\W_])", re.IGNORECASE) if escaped else None


def _is_in_construction(unit: Unit) -> bool:
    """Return whether `unit` is a connective, governs a clause, or is a noun used as an adverb, as in `last night`.

    The frame tables describe these least completely, and nobody reviews an augmented text.
    """
    head = unit.head
    is_adverbial_noun = head.upos == "NOUN" and head.has_relation("obl") and not head.find_child("case")
    governs_clause = any(child.find_child("mark") for child in head.find_children("ccomp", "acl"))
    return unit.substitutes is not None or is_adverbial_noun or governs_clause


def _has_overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _split_edit(sentence: NormalizedSentence, replacement: Replacement) -> Iterator[Change]:
    """Split an edit into the substitute and each neighbor that changes, so that `map_span` is precise."""
    source, edit, (start, end) = sentence.source, replacement.candidate.edit, replacement.span
    escaped_word = re.escape(source.encode_accents(replacement.candidate.word, start))
    match = re.search(rf"(?<![^\W_]){escaped_word}(?![^\W_])", edit.text)
    if match is None:
        yield Change(edit.start, edit.end, edit.text, source[edit.start : edit.end], replacement.score)
        return
    yield from _diff_words(edit.start, source[edit.start : start], edit.text[: match.start()])
    yield Change(start, end, match[0], source[start:end], replacement.score)
    yield from _diff_words(end, source[end : edit.end], edit.text[match.end() :])


def _diff_words(offset: int, old_text: str, new_text: str) -> Iterator[Change]:
    """Yield the word-level changes from `old_text`, which starts at `offset` in the source, to `new_text`."""
    if old_text == new_text:
        return
    old_tokens, new_tokens = _DIFF_TOKEN.findall(old_text), _DIFF_TOKEN.findall(new_text)
    offsets = list(accumulate(map(len, old_tokens), initial=offset))
    for opcode, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_tokens, new_tokens).get_opcodes():
        if opcode != "equal":
            text, original = "".join(new_tokens[new_start:new_end]), "".join(old_tokens[old_start:old_end])
            yield Change(offsets[old_start], offsets[old_end], text, original)
