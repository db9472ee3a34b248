"""Turn each candidate for a French slot into an edit, with the realizer for the target's part of speech."""

from dataclasses import replace

from motjuste.languages.fr.adjectives import AdjectiveRealizer
from motjuste.languages.fr.adverbs import AdverbRealizer
from motjuste.languages.fr.connectives import ConnectiveRealizer
from motjuste.languages.fr.context import MisfitError, Realizer, Rewrite, TargetContext
from motjuste.languages.fr.edits import build_candidate
from motjuste.languages.fr.morphology import Morphology
from motjuste.languages.fr.nouns import NounRealizer
from motjuste.languages.fr.tags import VERB
from motjuste.languages.fr.units import FrenchUnit
from motjuste.languages.fr.verbs import VerbRealizer
from motjuste.languages.frames import FrameTable
from motjuste.languages.language import InflectedCandidate, Slot
from motjuste.text.normalization import normalize_word
from motjuste.types import Edit

_REALIZER_BY_POS = (NounRealizer, VerbRealizer, AdjectiveRealizer, AdverbRealizer)


class CandidateInflector:
    def __init__(self, morphology: Morphology, frames: FrameTable, slot: Slot) -> None:
        self._context = context = TargetContext(morphology, frames, slot)
        self._realizer: Realizer
        if isinstance(slot.unit, FrenchUnit) and slot.unit.kind != "verb":
            self._realizer = ConnectiveRealizer(context, slot.unit)
        else:
            self._realizer = _REALIZER_BY_POS[slot.target.pos](context)

    def inflect_lemma(self, lemma: str) -> InflectedCandidate | None:
        """Return None if the method's candidate `lemma` cannot fit, or must never be offered."""
        context = self._context
        entry = context.frames.get_entry(lemma, context.slot.target.pos)
        if (entry and not entry.frames) or not (form := self._realizer.inflect_lemma(lemma)):
            return None
        try:
            rewrite = self._realizer.build_rewrite(lemma, form)
        except MisfitError:
            return None
        return None if self._repeats_word(form, rewrite) else build_candidate(context, rewrite, lemma)

    def inflect_user_word(self, word: str, lemma: str) -> InflectedCandidate:
        """Fit the caller's `word`, whose `lemma` is empty if it is unlisted. One that cannot fit has weight 0."""
        context, realizer = self._context, self._realizer
        # An unlisted verb phrase is conjugated by its first word.
        if isinstance(realizer, ConnectiveRealizer) or (not lemma and context.slot.target.pos == VERB):
            lemma = normalize_word(word)
        form = realizer.inflect_lemma(lemma) if lemma and word.islower() else ""
        rewrite = realizer.replace_target(form or word.strip())
        try:
            rewrite = realizer.build_rewrite(lemma, form) if form else rewrite
        except MisfitError as error:
            rewrite.caution, rewrite.cost = str(error), float("inf")
        if candidate := build_candidate(context, rewrite, word):
            return candidate
        candidate = InflectedCandidate(rewrite.form, word, Edit(*context.slot.span, rewrite.form))
        return replace(candidate, caution="The edit would have to move or delete markup.", weight=0)

    def _repeats_word(self, form: str, rewrite: Rewrite) -> bool:
        """Return whether `form` is the target itself, or starts or ends with the word next to it: `en en hausse`."""
        context = self._context
        words = form.split(" ")
        indices = context.unit_words[0].index - 1, context.unit_words[-1].index + 1
        previous_text, next_text = (rewrite.words.get(index, context.parse.get_text(index)) for index in indices)
        return form == context.slot.unit.text or words[0] == previous_text or words[-1] == next_text
