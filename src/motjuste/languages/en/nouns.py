"""Fit a candidate noun to an English slot: its countability, determiner, possessive marker and complements."""

from collections.abc import Callable
from functools import cached_property

from motjuste.languages.en.complements import ADJUNCT_PREPOSITIONS, Complement, read_nominal_complements
from motjuste.languages.en.conversion import ComplementConverter
from motjuste.languages.en.rewrite import MismatchError, Rewrite
from motjuste.languages.frames import FrameEntry, FrameSlot
from motjuste.languages.language import Slot
from motjuste.languages.lexicon import Lexicon
from motjuste.languages.syntax import Word

SINGULAR_DETERMINERS = frozenset({"a", "an", "another", "each", "either", "every", "neither", "one", "single"})
_PLURAL_DETERMINERS = frozenset("both different few fewer many multiple numerous several these those various".split())
_MASS_DETERMINERS = {"much": "many", "less": "fewer", "little": "few"}
"""Each with its plural counterpart."""
_MASS_OR_PLURAL_DETERMINERS = frozenset({"all", "any", "enough", "more", "most", "some", "such", "other", "sufficient"})
_COUNTING_NOUNS = frozenset("couple dozens each hundreds majority millions number one pair series thousands".split())
"""The words after which `of` needs a plural."""
_MEASURING_NOUNS = frozenset({"amount", "bit", "deal", "item", "piece"})
"""The words after which `of` needs a mass noun."""
_CLASSIFYING_NOUNS = frozenset({"form", "kind", "sort", "type", "forms", "kinds", "sorts", "types"})
"""The words after which `of` takes any singular."""
_CONVERSION_WEIGHT = 0.6
_ADJUNCT_WEIGHT = 0.5


class NounRealizer:
    def __init__(self, lexicon: Lexicon, slot: Slot, entry: FrameEntry, *, is_plural: bool) -> None:
        """`entry` has the target's own frames."""
        self._slot = slot
        self._noun = slot.unit.head
        self._entry = entry
        self._is_plural = is_plural
        self._converter = ComplementConverter(lexicon, slot)
        self._modifiers = {
            word.text: word for word in self._noun.find_children("det", "amod", "nummod") if word not in slot.unit.words
        }

    def realize_candidate(self, rewrite: Rewrite, entry: FrameEntry, get_form: Callable[[str], str]) -> None:
        """`get_form` returns the candidate's form for a tag. `rewrite.form` may be empty if it lacks the target's."""
        if not self._noun.has_relation("compound"):
            if self._is_plural:
                self._realize_for_plural(rewrite, entry, get_form)
            else:
                self._realize_for_singular(rewrite, entry, get_form)
        elif "plural" in entry.flags or " of " in rewrite.form:
            raise MismatchError("cannot modify a noun")
        if not rewrite.form:
            raise MismatchError(f"has no {'plural' if self._is_plural else 'singular'}")
        self.realize_possessive(rewrite)
        self._realize_manner_clause(rewrite)
        for complement in self._complements:
            self._realize_complement(rewrite, entry, complement)

    def _realize_for_plural(self, rewrite: Rewrite, entry: FrameEntry, get_form: Callable[[str], str]) -> None:
        if "mass" not in entry.flags:
            return
        is_counted = self._modifiers.keys() & _PLURAL_DETERMINERS or self._noun.find_child("nummod")
        if is_counted or self._partitive_head in _COUNTING_NOUNS | _PLURAL_DETERMINERS:
            raise MismatchError("is uncountable")
        self._change_number(rewrite, get_form("NN"))

    def _realize_for_singular(self, rewrite: Rewrite, entry: FrameEntry, get_form: Callable[[str], str]) -> None:
        flags = entry.flags
        singular_determiners = self._modifiers.keys() & SINGULAR_DETERMINERS
        needs_singular = singular_determiners or self._modifiers.keys() & {"this", "that"}
        if "mass" in flags:
            if singular_determiners - {"a", "an"} or self._noun.find_child("det:predet"):
                raise MismatchError("is uncountable")
            for article in singular_determiners:
                rewrite.replacements[self._modifiers[article].index] = ""
                rewrite.weight *= _CONVERSION_WEIGHT
        elif "plural" in flags or (self._is_mass_use and "both" not in flags):
            if needs_singular or self._partitive_head in _MEASURING_NOUNS:
                raise MismatchError("is only used in the plural" if "plural" in flags else "is countable")
            self._change_number(rewrite, get_form("NNS"))
            for text in self._modifiers.keys() & _MASS_DETERMINERS:
                rewrite.replacements[self._modifiers[text].index] = _MASS_DETERMINERS[text]
        elif "mass" in self._entry.flags and "both" not in flags:
            # `the equipment` gives `the tools`.
            if self._has_determiner and not needs_singular and not self._has_agreeing_word:
                rewrite.form = get_form("NNS") or rewrite.form
        elif "bare" in self._entry.flags and not flags & {"bare", "both"}:
            # `in town` gives `in the city`.
            preposition = self._noun.find_child("case")
            if preposition and not self._has_determiner:
                rewrite.insert_after(preposition.index, "the")

    def _change_number(self, rewrite: Rewrite, form: str) -> None:
        if self._has_agreeing_word:
            raise MismatchError("differs in number from a word that agrees with it")
        rewrite.form = form
        rewrite.weight *= _CONVERSION_WEIGHT

    def realize_possessive(self, rewrite: Rewrite) -> None:
        marker = self._slot.parse.get_word(self._slot.unit.words[-1].index + 1)
        if marker is None or marker.text not in ("'", "'s") or not marker.has_relation("case"):
            return
        sentence = self._slot.sentence
        apostrophe = sentence.source[sentence.to_source_span(marker.span)[0]]
        is_regular_plural = rewrite.form.endswith("s") and self._is_plural
        if is_regular_plural != (marker.text == "'"):
            rewrite.replacements[marker.index] = apostrophe if is_regular_plural else f"{apostrophe}s"

    def _realize_manner_clause(self, rewrite: Rewrite) -> None:
        """Only `way` takes a clause with no preposition: `the way they work` gives `the manner in which they work`."""
        clause = self._noun.find_child("acl:relcl") if self._noun.text in ("way", "ways") else None
        subject = clause and clause.find_child("nsubj")
        following = self._slot.parse.get_word(self._noun.index + 1)
        if subject and following and subject.text not in ("that", "which"):
            if following.text == "that":
                rewrite.replacements[following.index] = "in which"
            elif following.index == subject.get_subtree_bounds()[0]:
                rewrite.insert_after(self._noun.index, "in which")

    def _realize_complement(self, rewrite: Rewrite, entry: FrameEntry, complement: Complement) -> None:
        """A noun's complements are optional and independent, so each is converted alone."""
        other_kinds = {other.kind for other in self._complements if other is not complement}
        frames = [(slot,) for frame in entry.frames for slot in frame if slot.kind not in other_kinds]
        if complement.kind not in ("of", "inf") and (complement.kind not in ("for", "about") or complement.is_gerund):
            frames = [frame for frame in frames if frame[0].kind != "of"]
        if complement.kind == "of" and (other_kinds or not frames or self._entry.frames[0] != (FrameSlot("of"),)):
            return
        try:
            self._converter.convert_complements(rewrite, [complement], frames)
        except MismatchError:
            if complement.kind not in (*ADJUNCT_PREPOSITIONS, "of") or set(complement.markers) & set(
                self._slot.unit.words
            ):
                raise
            is_adjacent = complement.start == self._converter.end + 1
            rewrite.weight *= _ADJUNCT_WEIGHT if is_adjacent and complement.kind not in ("of", "for") else 1

    @cached_property
    def _complements(self) -> list[Complement]:
        words = self._slot.unit.words
        complements = read_nominal_complements(self._slot.parse, words, self._noun)
        return [
            complement
            for complement in complements
            if self._entry.has_slot(complement.kind)
            or complement.kind == "that"
            or set(complement.markers) & set(words)
        ]

    @cached_property
    def _partitive_head(self) -> str:
        """The `piece` of `a piece of advice`, or an empty string."""
        case = self._noun.find_child("case")
        return self._noun.head.text if self._noun.head and case and case.text == "of" else ""

    @cached_property
    def _has_determiner(self) -> bool:
        """Whether the noun, or the first noun that it is coordinated with, has an article or a possessive."""
        noun = self._noun
        nouns = [noun, noun.head] if noun.head and noun.has_relation("conj") else [noun]
        determiners = (word for noun in nouns for word in noun.find_children("det", "nmod:poss", "nummod"))
        return any(word.text not in _MASS_OR_PLURAL_DETERMINERS for word in determiners)

    @cached_property
    def _is_mass_use(self) -> bool:
        """Whether the target is singular with no article, so that a countable noun must be plural."""
        noun, flags = self._noun, self._entry.flags
        if self._has_determiner or self._partitive_head in _CLASSIFYING_NOUNS or "bare" in flags:
            return False
        # A fragment such as `Good film.` needs no article.
        is_fragment = noun.head is None and not noun.find_child("cop")
        if "mass" in flags or ("both" in flags and not is_fragment):
            return True
        # A countable noun has no article in a headline, or in `as president` and `by train`.
        is_headline = (
            not any(word.tag == "DET" for word in self._slot.parse.words) and self._slot.parse.words[-1].text != "."
        )
        has_bare_preposition = any(word.text in ("as", "by", "per") for word in noun.find_children("case"))
        is_argument = noun.has_relation("obj", "obl", "nmod") or noun.find_child("cop") is not None
        return is_argument and not (is_headline or has_bare_preposition)

    @cached_property
    def _has_agreeing_word(self) -> bool:
        """Whether a verb or a later pronoun may agree with the noun."""
        noun = self._noun
        is_subject = noun.has_relation("nsubj", "conj", "root", "appos", "nmod:poss") or noun.find_child(
            "cop", "acl:relcl"
        )
        pronouns = ("they", "them", "their") if self._is_plural else ("it", "its")
        later_words: list[Word] = list(self._slot.parse.words[noun.index :])
        return bool(is_subject) or any(word.text in pronouns and not word.has_relation("expl") for word in later_words)
