"""Fit a French adjective to the sentence: its agreement, its position, and its complements."""

from typing import override

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import (
    DEFINITE_ARTICLES,
    find_controller,
    find_determiner,
    find_speaker_gender,
    get_features,
    get_pronoun,
    resolve_agreement,
)
from motjuste.languages.fr.complements import Complement, Form, read_complements
from motjuste.languages.fr.context import MisfitError, Realizer, Rewrite, TargetContext
from motjuste.languages.fr.gender import inflect_adverb_tout
from motjuste.languages.fr.government import assign_slots, describe_misfit, keeps_marker, rewrite_complements
from motjuste.languages.frames import Frame, FrameEntry, FrameSlot
from motjuste.languages.syntax import Word

DEGREE_ADVERBS = frozenset({"très", "plus", "moins", "si", "trop", "assez", "fort", "aussi", "tellement"})

_IMPERSONAL_KINDS = {"il-inf": "de-inf", "il-ind": "ind", "il-subj": "subj"}
_DETERMINING_ADJECTIVES = ("divers", "différent", "certain", "maint")
"""Before a plural noun, these need no article."""
_FREE_PREPOSITIONS = frozenset({"pour", "dans", "avec", "en", "par", "envers", "sur", "pour-inf"})
_COMPARATIVES = ("meilleur", "pire", "moindre")
_RANKING_ADJECTIVES = frozenset({"premier", "dernier", "seul", "unique", "second", "rare", "ultime"})
"""These and the ordinals license an infinitive after their noun: `le premier pays à voter`."""
_MOVE_COST = 0.3
_ADJUNCT_COST = 0.3
_AWKWARD_COST = 0.7


class AdjectiveRealizer(Realizer):
    def __init__(self, context: TargetContext) -> None:
        super().__init__(context)
        head, parse = context.head, context.parse
        self._first, self._last = context.unit_words[0], context.unit_words[-1]
        self._agreement = resolve_agreement(context, head, context.slot.target.word, context.tag)
        controller = find_controller(context, head)
        is_speaker = controller is not None and get_features(context, controller).person != "3"
        self._has_open_gender = controller is not None and is_speaker and not find_speaker_gender(context, controller)
        self._noun = self._find_noun()
        self._is_prenominal = self._noun is not None and self._noun.index > head.index
        self._is_predicative = head.find_child("cop") is not None or head.relation == "xcomp"
        self._previous_text = parse.get_text(self._first.index - 1)
        self._is_impersonal = False
        self._licenses_infinitive = _is_ranking(context.lemma) and self._has_infinitive_after_noun()
        self._complements = [] if self._is_prenominal else self._read_complements(context.get_entry(context.lemma))

    @override
    def inflect_lemma(self, lemma: str) -> str:
        return self._context.morphology.get_form(lemma, f"A.{self._agreement}")

    @override
    def build_rewrite(self, lemma: str, form: str) -> Rewrite:
        context = self._context
        entry = context.get_entry(lemma)
        rewrite = context.replace_unit(form)
        rewrite.gender = self._agreement[0]
        if self._has_open_gender and context.morphology.get_form(lemma, f"A.f{self._agreement[1]}") != form:
            rewrite.caution = f"« {form} » agrees with the subject: check its gender."
        self._check_degree(rewrite, lemma, entry)
        if self._licenses_infinitive and not _is_ranking(lemma):
            raise MisfitError(f"« {lemma} » cannot introduce « à » and an infinitive.")
        if "det" in entry.flags and (not self._is_prenominal or self._has_article()):
            raise MisfitError(f"« {lemma} » is a determiner.")
        if "attr" in entry.flags and self._is_predicative and not context.head.find_child("det"):
            raise MisfitError(f"« {lemma} » cannot follow a verb.")
        if " " in form and self._noun is None and context.head.find_child("det"):
            raise MisfitError(f"« {lemma} » cannot follow an article.")
        assignment = assign_slots(self._complements, self._get_frames(entry))
        if assignment is None:
            raise MisfitError(describe_misfit(lemma, self._complements))
        rewrite_complements(context, rewrite, lemma, assignment)
        rewrite.words |= inflect_adverb_tout(context, self._first.index, form, self._agreement)
        if noun := self._noun:
            can_precede = not entry.flags.isdisjoint({"pre", "either", "det"})
            can_precede &= lemma not in ("divers", "différent") or self._agreement[1] == "p"
            if self._is_prenominal and not can_precede:
                self._move_after_noun(rewrite, noun)
            elif self._is_prenominal:
                self._adjust_prenominal_form(rewrite, lemma, noun)
            elif "pre" in entry.flags:
                self._move_before_noun(rewrite, noun)
        return rewrite

    def _find_noun(self) -> Word | None:
        """Return the noun that the target directly modifies."""
        head, parse = self._context.head, self._context.parse
        next_word = parse.get_word(self._last.index + 1)
        previous_word = parse.get_word(self._first.index - 1)
        follows_article = previous_word is not None and previous_word.upos == "DET"
        if next_word and next_word.upos == "NOUN" and (head.head is next_word or follows_article):
            return next_word
        if head.relation == "conj" and head.head and head.head.relation == "amod":
            head = head.head
        return head.head if head.relation == "amod" and head.head and head.head.upos in ("NOUN", "PROPN") else None

    def _has_infinitive_after_noun(self) -> bool:
        if not self._noun or not self._is_prenominal:
            return False
        following_words = self._context.parse.words[self._noun.index + 1 :]
        words = [word for word in following_words if word.upos not in ("ADJ", "ADV", "PRON")]
        return len(words) > 1 and words[0].text == "à" and bool(self._context.morphology.get_tags(words[1].text, "V.W"))

    def _read_complements(self, entry: FrameEntry) -> list[Complement]:
        context, head = self._context, self._context.head
        slots = [FrameSlot(_IMPERSONAL_KINDS.get(slot.kind, slot.kind)) for frame in entry.frames for slot in frame]
        complements = read_complements(context, [slot.kind for slot in slots])
        subject = head.find_child("expl:subj", "nsubj")
        has_neuter_subject = subject is not None and get_pronoun(subject) in ("il", "ce", "c'")
        for complement in complements:
            if complement.kind in _IMPERSONAL_KINDS.values() and complement.head:
                is_subject = complement.head.has_relation("csubj") or head.find_child("expl:subj") is not None
                can_be_impersonal = entry.has_slot("il-inf") or entry.has_slot("il-ind") or entry.has_slot("il-subj")
                is_personal = entry.has_slot(complement.kind) and not (is_subject and can_be_impersonal)
                self._is_impersonal |= (
                    (has_neuter_subject or subject is None) and not is_personal and (is_subject or can_be_impersonal)
                )
        # In a comparison or a superlative, `que` and `de` depend on the adverb.
        is_compared = self._previous_text in ("plus", "moins", "aussi", "si", "tellement") and not self._is_impersonal
        governed = []
        for complement in complements:
            if complement.form is Form.CLAUSE and is_compared:
                continue
            is_clausal = complement.form in (Form.INFINITIVE, Form.CLAUSE)
            if any(keeps_marker(complement, slot) for slot in slots) or (self._is_impersonal and is_clausal):
                is_free = complement.kind in _FREE_PREPOSITIONS and () in entry.frames
                complement.omission_cost = _ADJUNCT_COST if is_free else None
                governed.append(complement)
        if self._is_impersonal:
            return [item for item in governed if item.kind in _IMPERSONAL_KINDS.values()][:1]
        if not governed and entry.frames and () not in entry.frames and entry.frames[0]:
            return [Complement(entry.frames[0][0].kind, Form.FROZEN, omission_cost=_ADJUNCT_COST)]
        return governed[:1]

    def _get_frames(self, entry: FrameEntry) -> list[Frame]:
        """Return the frames of `entry` that are impersonal if the target's is, and personal if not."""
        frames = [frame for frame in entry.frames if any(slot.kind in _IMPERSONAL_KINDS for slot in frame)]
        if self._is_impersonal:
            return [tuple(FrameSlot(_IMPERSONAL_KINDS.get(slot.kind, slot.kind)) for slot in frame) for frame in frames]
        return [frame for frame in entry.frames if frame not in frames]

    def _check_degree(self, rewrite: Rewrite, lemma: str, entry: FrameEntry) -> None:
        context = self._context
        is_comparative = lemma in _COMPARATIVES or lemma.startswith(("plus ", "moins "))
        precedes_que = context.parse.get_text(self._last.index + 1) in ("que", "qu'")
        if context.lemma in _COMPARATIVES and precedes_que and not is_comparative:
            raise MisfitError(f"« {lemma} » is not a comparative.")
        if self._previous_text not in DEGREE_ADVERBS:
            return
        if is_comparative or lemma.startswith("tout ") or (lemma, self._previous_text) == ("bon", "plus"):
            raise MisfitError(f"« {lemma} » cannot follow « {self._previous_text} ».")
        if not entry.flags.isdisjoint({"nograde", "attr"}):
            rewrite.cost += 2 * _AWKWARD_COST

    def _has_article(self) -> bool:
        return find_determiner(self._context, self._first) is not None

    def _find_adjective_phrase(self) -> list[Word]:
        """Return the target with the adverbs that precede it."""
        words = self._context.parse.words
        start = self._first.index
        while start and words[start - 1].upos == "ADV" and words[start - 1].head in words[start : self._last.index + 1]:
            start -= 1
        return list(words[start : self._last.index + 1])

    def _detach_phrase(self, rewrite: Rewrite, phrase: list[Word]) -> str:
        """Delete `phrase` from its position, and return its new text."""
        texts = [rewrite.words.get(word.index, word.text) for word in phrase]
        rewrite.words |= dict.fromkeys((word.index for word in phrase), "")
        rewrite.cost += _MOVE_COST
        return " ".join(filter(None, texts))

    def _adjust_prenominal_form(self, rewrite: Rewrite, lemma: str, noun: Word) -> None:
        context = self._context
        if self._agreement == "ms":
            next_text = context.parse.get_text(self._last.index + 1)
            rewrite.form = elision.select_form(rewrite.form, next_text, is_prenominal=True)
            rewrite.words[self._first.index] = rewrite.form
        if lemma not in _DETERMINING_ADJECTIVES and self._is_determiner(noun):
            rewrite.prefixes[self._first.index] = "de"
        elif lemma in _DETERMINING_ADJECTIVES and (article := self._find_indefinite_de(self._first)):
            rewrite.words[article.index] = ""

    def _is_determiner(self, noun: Word) -> bool:
        """Return whether the target is the only determiner of `noun`: `différents pays`."""
        is_determining = self._context.lemma in _DETERMINING_ADJECTIVES and self._agreement[1] == "p"
        return is_determining and not self._has_article() and self._previous_text not in ("de", "d'")

    def _find_indefinite_de(self, first_word: Word) -> Word | None:
        """Return the `de` that stands for `des` before a plural adjective: `de vifs débats`."""
        parse = self._context.parse
        word = parse.get_word(first_word.index - 1)
        if not word or word.text not in ("de", "d'") or self._agreement[1] != "p":
            return None
        previous_word = parse.get_word(word.index - 1)
        if previous_word and previous_word.text in ("pas", "plus", "jamais", "beaucoup", "trop", "peu", "tant"):
            return None
        return word if word.upos == "DET" or previous_word is None or previous_word.upos == "ADP" else None

    def _move_after_noun(self, rewrite: Rewrite, noun: Word) -> None:
        context, phrase = self._context, self._find_adjective_phrase()
        is_coordinated = context.head.relation == "conj" or context.head.find_child("conj")
        if is_coordinated or noun.upos != "NOUN":
            raise MisfitError(f"« {rewrite.form} » cannot precede the noun.")
        text = self._detach_phrase(rewrite, phrase)
        determiner = find_determiner(context, phrase[0])
        # A superlative repeats the article after the noun.
        if phrase[0].text in ("plus", "moins") and determiner and determiner.text not in ("un", "une", "de", "d'"):
            text = f"{DEFINITE_ARTICLES[self._agreement]} {text}"
        rewrite.suffixes[noun.index] = text
        next_word = context.parse.get_word(noun.index + 1)
        if next_word and (next_word.upos in ("ADJ", "PROPN", "NOUN") or next_word.text in ("de", "d'", "à")):
            rewrite.cost += _AWKWARD_COST if next_word.upos != "ADP" else _MOVE_COST
        if phrase[-1].index + 1 == noun.index and (article := self._find_indefinite_de(phrase[0])):
            rewrite.words[article.index] = "des"
        elif self._is_determiner(noun):
            rewrite.prefixes[noun.index] = "des"

    def _move_before_noun(self, rewrite: Rewrite, noun: Word) -> None:
        context, phrase = self._context, self._find_adjective_phrase()
        # A modified or coordinated adjective can stay after the noun.
        if len(phrase) > 1 or self._complements or context.head.relation == "conj" or context.head.find_child("conj"):
            return
        previous_word = context.parse.get_word(noun.index - 1)
        is_adjacent = all(word.upos == "ADJ" for word in context.parse.words[noun.index + 1 : phrase[0].index])
        if not is_adjacent or (previous_word and previous_word.upos == "ADJ"):
            rewrite.cost += 2 * _AWKWARD_COST
            return
        text = self._detach_phrase(rewrite, phrase)
        rewrite.form = elision.select_form(text, noun.text, is_prenominal=self._agreement == "ms")
        rewrite.prefixes[noun.index] = rewrite.form
        if previous_word and previous_word.text == "des" and previous_word.relation == "det":
            rewrite.words[previous_word.index] = "de"


def _is_ranking(lemma: str) -> bool:
    return lemma in _RANKING_ADJECTIVES or lemma.endswith("ième")
