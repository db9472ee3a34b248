"""Inflect English candidates, and realize each in its own frame."""

import re
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from motjuste.languages.en.collocations import find_collocation
from motjuste.languages.en.modifiers import AdjectiveRealizer, AdverbRealizer
from motjuste.languages.en.nouns import SINGULAR_DETERMINERS, NounRealizer
from motjuste.languages.en.rewrite import EditBuilder, MismatchError, Rewrite
from motjuste.languages.en.tags import ADJ, ADV, DEGREE_SUFFIXES, GRADABLE_TAGS, NOUN, TAGS, VERB
from motjuste.languages.en.verbs import VerbRealizer
from motjuste.languages.frames import FrameEntry
from motjuste.languages.language import InflectedCandidate, Language, Slot
from motjuste.languages.lexicon import LemmaFlag, Lexicon
from motjuste.languages.syntax import Word
from motjuste.text.normalization import normalize_word
from motjuste.types import Edit

_GRADED_TAGS = {tag + suffix: (tag, adverb) for tag in GRADABLE_TAGS for adverb, suffix in DEGREE_SUFFIXES.items()}
"""For each comparative or superlative tag: the tag of the positive degree, and `more` or `most`."""
# These words already have that degree: `better` gives `superior`, never `more superior`.
_INHERENTLY_GRADED = {
    "more": frozenset(
        "additional added decreased enhanced extra improved increased inferior junior other preferable "
        "preceding previous prior reduced senior subsequent superior supplementary previously subsequently before "
        "beforehand afterward afterwards".split()
    ),
    "most": frozenset(
        "chief favorite final foremost ideal last leading main maximal maximum minimal minimum optimal optimum "
        "paramount premier primary prime principal supreme top ultimate utmost".split()
    ),
}
# Only `be` marks number in the past tense, so the tagger predicts it poorly.
_PAST_TAG_BY_SUBJECT = dict.fromkeys(("i", "he", "she"), "VBD") | dict.fromkeys(("we", "you", "they"), "VBD.PL")
_PLURAL_MARKERS = frozenset({"are", "were", "have", "these", "those", "many", "several"})
# These take a plural verb without a plural ending.
_COLLECTIVE_NOUNS = frozenset({"cattle", "clergy", "crew", "livestock", "personnel", "police", "staff"})
_ARTICLES = ("a", "an", "the")
# A candidate takes a compatible tag of another part of speech if that one dominates its occurrences.
_MIN_CROSS_POS_FRACTION = 0.3
_MIN_CROSS_POS_RATIO = 4
_AMBIGUOUS_SPELLINGS = frozenset({"check", "curb", "disk", "draft", "story", "tire"})
"""Their British variants, such as `storey`, have only one of their senses."""
_SPELLING_CONTEXT_LENGTH = 2000
_REMOVABLE_SEPARATOR = re.compile(r"[\s~]+[^\s>]*")
"""If the source between a word and the next matches this, the word can be deleted without damaging markup."""
_PLAIN_ENTRY = FrameEntry(((),))
"""The entry of a noun or adjective that the frame table does not list."""
_UNLISTED_WEIGHT = 0.3
"""The weight of a verb or adverb that the frame table does not list."""


class EnglishInflector:
    """Realizes candidates for one slot. The analysis of the slot is shared between them."""

    def __init__(self, language: Language, slot: Slot) -> None:
        self._lexicon = language.lexicon
        self._get_entry = partial(_get_entry, language)
        self._slot = slot
        self._source = slot.sentence.source
        self._builder = EditBuilder(self._lexicon, slot)
        self._previous = slot.parse.get_word(slot.unit.words[0].index - 1)
        self._following = slot.parse.get_word(slot.unit.words[-1].index + 1)
        self._tag = self._resolve_tag()
        self._collocation = find_collocation(self._lexicon, slot)
        self._has_context = any(word.upos != "PUNCT" and word not in slot.unit.words for word in slot.parse.words)

    def inflect_lemma(self, lemma: int) -> InflectedCandidate | None:
        """Return None if `lemma` lacks the required form, or cannot be made to fit."""
        regional_lemma = int(self._lexicon.regional_spelling.item(lemma))
        if (
            regional_lemma != lemma
            and self._lexicon.words[lemma] not in _AMBIGUOUS_SPELLINGS
            and self._uses_british_spelling
        ):
            lemma = regional_lemma
        rewrite, pos = self._select_form(lemma)
        entry = self._get_entry(lemma, pos)
        if entry is None:
            rewrite.weight = _UNLISTED_WEIGHT
        elif not entry.frames:
            return None
        try:
            self._realize_candidate(rewrite, lemma, pos, entry)
            if rewrite.form == self._slot.target.word or self._repeats_neighbor(rewrite):
                return None
            return self._build_candidate(rewrite, self._lexicon.words[lemma])
        except MismatchError:
            return None

    def inflect_user_candidate(self, word: str, lemma: int) -> InflectedCandidate:
        """Inflect the caller's `word`, whose standard lemma is `lemma`, and keep its regional spelling."""
        text = word.strip()
        rewrite, pos, entry = Rewrite(text), self._slot.target.pos, None
        if self._lexicon.is_candidate(lemma) and text.islower() and self._slot.unit.substitutes is None:
            word_lemmas = [word_lemma for word_lemma, _ in self._lexicon.get_analyses(normalize_word(text))]
            spellings = (int(self._lexicon.regional_spelling[lemma]), lemma)
            if lemma := next((spelling for spelling in spellings if spelling in word_lemmas), 0):
                rewrite, pos = self._select_form(lemma)
                entry = self._get_entry(lemma, pos)
        form = rewrite.form = rewrite.form or text
        try:
            self._realize_candidate(rewrite, lemma, pos, entry if entry and entry.frames else None)
            return replace(self._build_candidate(rewrite, word), lemma=word)
        except MismatchError as error:
            form = self._builder.match_case(form)
            return InflectedCandidate(form, word, Edit(*self._slot.span, form), f"`{text}` {error}.", weight=0)

    def _realize_candidate(self, rewrite: Rewrite, lemma: int, pos: int, entry: FrameEntry | None) -> None:
        """Add to `rewrite` the changes that the candidate needs, or raise MismatchError."""
        target_pos, lemma_text = self._slot.target.pos, self._lexicon.words[self._lexicon.get_standard_lemma(lemma)]
        if not rewrite.form and target_pos != NOUN:
            raise MismatchError("lacks this form")
        if entry is None or not self._has_context:
            if self._slot.unit.substitutes is None and target_pos == NOUN:
                self._noun_realizer.realize_possessive(rewrite)
        elif pos == ADJ and target_pos == VERB:
            complements = [complement for complement in self._verb_realizer.complements if complement.start >= 0]
            self._adjective_realizer.realize_candidate(rewrite, lemma_text, entry, complements)
        elif pos == ADJ:
            self._adjective_realizer.realize_candidate(rewrite, lemma_text, entry)
        elif pos == VERB:
            self._verb_realizer.realize_candidate(rewrite, lemma_text, entry)
        elif pos == ADV:
            self._adverb_realizer.realize_candidate(rewrite, entry)
        elif target_pos == NOUN:
            self._noun_realizer.realize_candidate(rewrite, entry, partial(self._get_form, lemma))
        elif " " in rewrite.form or "plural" in entry.flags:
            raise MismatchError("cannot replace an adjective")
        if not rewrite.form:
            raise MismatchError("lacks this form")
        if self._collocation and self._has_context:
            self._collocation.apply(rewrite, lemma_text)

    @cached_property
    def _verb_realizer(self) -> VerbRealizer:
        return VerbRealizer(self._lexicon, self._slot, self._get_entry(self._slot.target.lemma, VERB))

    @cached_property
    def _noun_realizer(self) -> NounRealizer:
        entry = self._get_entry(self._slot.target.lemma, NOUN) or _PLAIN_ENTRY
        return NounRealizer(self._lexicon, self._slot, entry, is_plural=self._tag == "NNS")

    @cached_property
    def _adjective_realizer(self) -> AdjectiveRealizer:
        return AdjectiveRealizer(
            self._lexicon, self._slot, self._get_entry(self._slot.target.lemma, ADJ) or _PLAIN_ENTRY
        )

    @cached_property
    def _adverb_realizer(self) -> AdverbRealizer:
        return AdverbRealizer(self._slot, self._get_entry(self._slot.target.lemma, ADV))

    def _resolve_tag(self) -> str:
        """Return the target's tag, with its grammatical number corrected from the context."""
        target, head = self._slot.target, self._slot.unit.head
        tag = TAGS.names[target.tag]
        if tag == "NNS" and any(word.text in SINGULAR_DETERMINERS for word in head.find_children("det")):
            return "NN" if self._get_form(target.lemma, "NN") == target.word else tag
        if tag == "NN":
            verbs = (
                [head.head, *head.head.find_children("aux", "cop")] if head.head and head.has_relation("nsubj") else []
            )
            if any(word.text in _PLURAL_MARKERS for word in (*verbs, *head.children)) and not head.find_child("conj"):
                listed_tags = (TAGS.names[tag_id] for _, tag_id in self._lexicon.get_analyses(target.word))
                return "NNS" if target.word in _COLLECTIVE_NOUNS or "NNS" in listed_tags else tag
        if tag.startswith("VBD") and head.find_child("aux"):
            return "VBN"
        if tag.startswith("VBD") and (subject := head.find_child("nsubj")):
            is_plural = subject.tag == "NNS" or subject.find_child("conj")
            return (
                "VBD.PL" if is_plural else _PAST_TAG_BY_SUBJECT.get(subject.text, "VBD" if subject.tag == "NN" else tag)
            )
        return tag

    def _get_form(self, lemma: int, tag: str) -> str:
        return self._lexicon.get_form(lemma, TAGS.ids[tag])

    def _select_form(self, lemma: int) -> tuple[Rewrite, int]:
        """Return a rewrite with the form of `lemma` (empty if it has none), and that form's part of speech."""
        tag, pos = self._tag, self._slot.target.pos
        form = self._get_form(lemma, tag)
        if tag in _GRADED_TAGS:
            form = form or self._build_periphrastic_form(lemma, *_GRADED_TAGS[tag])
        elif tag in GRADABLE_TAGS and (adverb := self._degree_adverb):
            graded_form = self._get_form(lemma, tag + DEGREE_SUFFIXES[adverb.text])
            if graded_form:
                return Rewrite(graded_form, {adverb.index: ""}), pos
        fractions = self._lexicon.pos_fractions
        for cross_pos_tag in TAGS.compatible_tags[TAGS.ids[tag]][1:]:
            cross_pos = TAGS.pos.item(cross_pos_tag)
            cross_pos_form = self._lexicon.get_form(lemma, cross_pos_tag)
            threshold = max(_MIN_CROSS_POS_RATIO * fractions.item(pos, lemma), _MIN_CROSS_POS_FRACTION)
            if cross_pos_form and fractions.item(cross_pos, lemma) > threshold and self._allows_cross_pos:
                return Rewrite(cross_pos_form), cross_pos
        return Rewrite(form), pos

    def _build_periphrastic_form(self, lemma: int, positive_tag: str, adverb: str) -> str:
        """Return a form such as `more useful`, for a lemma with no inflected degree, or "" if it cannot be graded."""
        positive_form = self._get_form(lemma, positive_tag)
        if positive_form in _INHERENTLY_GRADED[adverb]:
            # These take `to`, never `than`.
            later_words = self._slot.parse.words[self._slot.unit.head.index :]
            return "" if any(word.text == "than" for word in later_words) else positive_form
        if not positive_form or positive_form in _INHERENTLY_GRADED["more"]:
            return ""
        return f"{adverb} {positive_form}"

    @cached_property
    def _degree_adverb(self) -> Word | None:
        """The `more` of `more useful`, if it can be deleted. Not the `more` of `more useful tools than I can count`."""
        adverb = self._previous
        if adverb is None or adverb.text not in DEGREE_SUFFIXES or not adverb.tag.startswith("RB"):
            return None
        _, adverb_end = self._slot.sentence.to_source_span(adverb.span)
        return adverb if _REMOVABLE_SEPARATOR.fullmatch(self._source, adverb_end, self._slot.span[0]) else None

    @cached_property
    def _allows_cross_pos(self) -> bool:
        if self._tag.startswith("VB"):
            return self._verb_realizer.allows_adjective
        head = self._slot.unit.head
        following = self._following
        # The `cell` of `stem cell niche` has a modifier of its own, and so must stay a noun.
        is_simple_modifier = head.has_relation("amod", "compound") and not head.find_child("compound", "amod")
        return is_simple_modifier and following is not None and following.tag.startswith("NN")

    def _repeats_neighbor(self, rewrite: Rewrite) -> bool:
        """Return whether the candidate duplicates an adjacent word, or adds a second article."""
        words = rewrite.form.split()
        following = self._following
        if (
            following
            and following.text == words[-1]
            and not rewrite.moved_word_count
            and following.index not in rewrite.replacements
        ):
            return True
        previous = self._previous
        return previous is not None and (previous.text == words[0] or (words[0] in _ARTICLES and previous.tag == "DET"))

    def _build_candidate(self, rewrite: Rewrite, lemma: str) -> InflectedCandidate:
        edit = self._builder.build_source_edit(rewrite)
        # A preposition that stays in the sentence is not part of the substitute: `depends on` gives `relies`.
        is_unchanged = not rewrite.replacements and not rewrite.insertions
        form, lemma = (
            text.rsplit(" ", rewrite.moved_word_count if is_unchanged else 0)[0] for text in (rewrite.form, lemma)
        )
        return InflectedCandidate(self._builder.match_case(form), lemma, edit, weight=rewrite.weight)

    @cached_property
    def _uses_british_spelling(self) -> bool:
        """Whether the surrounding text has more British spellings than American ones."""
        start, end = self._slot.span
        text = self._source[max(0, start - _SPELLING_CONTEXT_LENGTH) : end + _SPELLING_CONTEXT_LENGTH].lower()
        return sum(_score_british_spelling(self._lexicon, word) for word in set(re.findall("[a-z]{4,}", text))) > 0


@lru_cache(maxsize=50_000)
def _get_entry(language: Language, lemma: int, pos: int) -> FrameEntry | None:
    entry = language.frames.get_entry(language.lexicon.words[language.lexicon.get_standard_lemma(lemma)], pos)
    return entry or (_PLAIN_ENTRY if pos in (NOUN, ADJ) else None)


@lru_cache(maxsize=50_000)
def _score_british_spelling(lexicon: Lexicon, word: str) -> int:
    """Return 1 for a British spelling, -1 for an American one, and 0 for a word that has no variant."""
    lemmas = np.array([lemma for lemma, _ in lexicon.get_analyses(word) if lemma < lexicon.candidate_count], np.intp)
    is_british = lexicon.has_flags(lemmas, LemmaFlag.REGIONAL).all()
    is_american = (lexicon.regional_spelling[lemmas] != lemmas).all()
    if is_british == is_american:
        return 0
    return 1 if is_british else -1
