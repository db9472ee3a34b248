"""Find the unit that selected French words stand for: a connective, a verb phrase, a compound or a single word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import get_case
from motjuste.languages.fr.constructions import is_bound, is_imperative, is_negation
from motjuste.languages.fr.morphology import Morphology
from motjuste.languages.fr.tags import ADJECTIVE, ADVERB, NOUN, VERB
from motjuste.languages.frames import FrameTable
from motjuste.languages.language import Unit
from motjuste.languages.syntax import Parse, Word, find_head

_MAX_UNIT_LENGTH = 6
_MAX_GAP_LENGTH = 3
"""How many enclitics and adverbs may separate a verb from the rest of its phrase."""
_MIN_COMPOUND_SYNONYM_COUNT = 3
"""A compound noun with fewer is better replaced word by word."""
_CONTENT_UPOS = frozenset({"NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM", "X"})
_POS_BY_UPOS = {"NOUN": NOUN, "VERB": VERB, "ADJ": ADJECTIVE, "ADV": ADVERB}
_REFLEXIVE_PRONOUNS = frozenset("se s' me m' te t' nous vous -toi -nous -vous".split())
_THIRD_PERSON_POSSESSIVES = {"mon": "son", "ton": "son", "ma": "sa", "ta": "sa"}
_THIRD_PERSON_POSSESSIVES |= dict.fromkeys(("mes", "tes", "nos", "vos", "leurs"), "ses")
_AMBIGUOUS_CONJUNCTION_STARTS = frozenset(
    {"bien", "alors", "ainsi", "encore", "tant", "maintenant", "même", "vu", "sauf"}
)
"""Before `que`, these may be separate words: `je sais bien que`."""
_MANNER_NOUNS = ("façon", "manière")
"""No other noun makes an adverbial with `de`: `de deux manières`."""


@dataclass(frozen=True, slots=True)
class FrenchUnit(Unit):
    """A verb or a connective."""

    lemma: str = ""
    """The unit as `expressions.txt` or the table of verb frames lists it. Empty for a plain verb."""
    kind: str = "verb"
    """`verb`, `adv`, `pron`, or what a connective introduces: `prep` (a noun phrase), `num`, `inf`, `ind` or `subj`."""
    selected_prefix: Sequence[Word] = ()
    """The selected clitics and auxiliaries, which a suggestion's `word` includes: `s'est aperçue`."""


class UnitFinder:
    def __init__(self, morphology: Morphology, frames: FrameTable, expressions_path: Path) -> None:
        self._morphology, self._frames, self._expressions_path = morphology, frames, expressions_path

    def find_unit(self, sentence: str, parse: Parse, words: Sequence[Word]) -> Unit | None:
        unit = self._find_trimmed_unit(sentence, parse, self._trim_selection(sentence, words))
        if not unit or unit.words[0].upos != "VERB":
            return unit
        prefix = [word for word in words if word.index < unit.words[0].index]
        if not prefix or any(word.upos not in ("PRON", "AUX") or word.has_relation("nsubj") for word in prefix):
            return unit
        verb = unit if isinstance(unit, FrenchUnit) else FrenchUnit(unit.words, unit.text, VERB)
        return replace(verb, selected_prefix=prefix)

    def _find_trimmed_unit(self, sentence: str, parse: Parse, selection: Sequence[Word]) -> Unit | None:
        word = find_head(selection)
        if word.text in _REFLEXIVE_PRONOUNS and word.has_relation("expl") and word.head and len(selection) == 1:
            word = word.head
            selection = [word]
        for find in (self._find_connective, self._find_verb_phrase, self._find_compound):
            if (unit := find(sentence, parse, word)) and all(other in unit.words for other in selection):
                return None if unit.substitutes == () else unit
        if len(selection) > 1:
            text = _get_text(sentence, selection)
            is_listed = bool(self._morphology.lexicon.get_analyses(text))
            pos = None if is_listed or selection[0].upos == "ADP" else _POS_BY_UPOS.get(word.upos)
            return Unit(selection, text, pos)
        if is_bound(self._morphology, self._frames, parse, word):
            return None
        text = _get_text(sentence, selection)
        if text.removesuffix("s") in _MANNER_NOUNS and word.has_relation("obl") and get_case(word) == "de":
            return Unit(selection, text, NOUN, [noun for noun in _MANNER_NOUNS if not text.startswith(noun)])
        # The lexicon has separate senses for a pronominal verb.
        if word.upos == "VERB" and len(_find_clitic_prefixes(parse, word, text)) > 1:
            return Unit(selection, elision.join_words("se", text), VERB)
        return Unit(selection, text, VERB if is_imperative(self._morphology, parse, word) else None)

    @cached_property
    def _substitutes(self) -> dict[str, dict[str, tuple[str, ...]]]:
        """By expression and kind. A line is `kind: a, b` for mutual substitutes, or `kind: targets > substitutes`."""
        substitutes: dict[str, dict[str, tuple[str, ...]]] = {}
        for line in self._expressions_path.read_text(encoding="utf-8").splitlines():
            kind, _, text = line.partition(": ")
            target_text, separator, substitute_text = text.partition(" >")
            targets = target_text.split(", ")
            members = substitute_text.strip().split(", ") if separator else targets
            for target in targets:
                substitutes.setdefault(target, {})[kind] = tuple(item for item in members if item not in (target, ""))
        return substitutes

    @cached_property
    def _connective_starts(self) -> frozenset[str]:
        """The first word of each listed expression, in full and elided."""
        first_words = {re.split(r" |(?<=')|-ce ", text)[0] for text in self._substitutes}
        return frozenset(first_words | {elision.select_form(word, "il") for word in first_words})

    def _trim_selection(self, sentence: str, words: Sequence[Word]) -> Sequence[Word]:
        """Drop the articles, clitics, auxiliaries and prepositions at the edges of a phrase that is not listed."""
        if len(words) == 1:
            return words
        text = _get_text(sentence, words)
        if self._morphology.get_tags(text, ("N.", "A.", "R")) or text in self._substitutes:
            return words
        indices = [index for index, word in enumerate(words) if word.upos in _CONTENT_UPOS and not is_negation(word)]
        if not indices:
            return [next((word for word in words if word.upos in ("AUX", "SCONJ")), words[0])]
        # An unlisted adverbial keeps its preposition: `avec prudence`.
        is_adverbial = words[0].upos == "ADP" and words[0].text not in ("de", "d'", "du", "des", "à", "au", "aux")
        is_adverbial = is_adverbial and len(words) == 2 and words[1].upos == "NOUN" and words[1].relation == "obl:mod"
        return words[0 if is_adverbial else indices[0] : indices[-1] + 1]

    def _find_connective(self, sentence: str, parse: Parse, word: Word) -> Unit | None:
        for words in _iter_ngrams(parse, word, min_length=1):
            if words[0].text not in self._connective_starts:
                continue
            last_word = words[-1]
            text = _get_text(sentence, words)
            lemma = text.removesuffix(last_word.text) + _get_final_form(last_word)
            substitutes_by_kind = self._substitutes.get(lemma) or self._substitutes.get(lemma := text)
            for kind, substitutes in (substitutes_by_kind or {}).items():
                if kind not in ("verb", "noun") and self._has_syntax(parse, words, kind):
                    return FrenchUnit(words, text, None, substitutes, lemma, kind)
        return None

    def _has_syntax(self, parse: Parse, words: Sequence[Word], kind: str) -> bool:
        """Return whether `words` are used as a connective of `kind`."""
        first, last = words[0], words[-1]
        if kind in ("num", "pron"):
            next_upos = next((word.upos for word in parse.words[last.index + 1 :]), "")
            if kind == "num":
                return next_upos == "NUM" and not first.find_child("det")
            return len(words) == 1 or next_upos not in ("NOUN", "ADJ", "NUM")
        if kind == "adv":
            is_governing = any(child.has_relation("nmod", "amod", "acl") for child in _find_dependents(words))
            is_adverb = len(words) > 1 or first.upos in ("ADV", "CCONJ")
            return is_adverb and not is_governing and last.text not in elision.ARTICLE_BY_CONTRACTION
        # `concernant` and `veuillez` are parsed as verbs.
        if len(words) == 1 and not first.has_relation("case", "mark", "cc") and not first.text.endswith(("ant", "ez")):
            return False
        # In `la faute du chef`, the noun is an ordinary one.
        if first.upos == "NOUN" and first.find_child("det", "amod"):
            return False
        if kind in ("ind", "subj"):
            if len(words) == 1:
                clause = first.head or first
                return clause.has_relation("advcl") or (first.has_relation("cc") and bool(clause.find_child("nsubj")))
            follows_verb = first.index > 0 and parse.words[first.index - 1].upos in ("VERB", "AUX", "ADV")
            return first.text not in _AMBIGUOUS_CONJUNCTION_STARTS or last.relation == "fixed" or not follows_verb
        following_words = parse.words[last.index + 1 :]
        next_word = next((word for word in following_words if word.upos not in ("PRON", "ADV")), None)
        verb_text = next_word.text if next_word and next_word.upos in ("VERB", "AUX") else ""
        is_infinitive = bool(self._morphology.get_tags(verb_text, "V.W"))
        if not following_words or following_words[0].text in ("que", "qu'", ",", "."):
            return False
        return is_infinitive == (kind == "inf")

    def _find_verb_phrase(self, sentence: str, parse: Parse, word: Word) -> Unit | None:
        """Return the listed verb phrase that contains `word`: `met souvent en place`."""
        start = max(0, word.index - _MAX_UNIT_LENGTH)
        for verb in reversed(parse.words[start : word.index + 1]):
            if verb.upos != "VERB" and verb.relation != "aux:caus":
                continue
            following_words = parse.words[verb.index + 1 :][: _MAX_UNIT_LENGTH + _MAX_GAP_LENGTH]
            for gap_length in range(min(_MAX_GAP_LENGTH, len(following_words)) + 1):
                gap, rest = following_words[:gap_length], following_words[gap_length:]
                if gap and gap[-1].upos != "ADV" and gap[-1].text[0] != "-":
                    break
                if gap and gap[-1].text in ("très", "si", "trop", "que", "qu'"):
                    continue
                for length in range(min(len(rest), _MAX_UNIT_LENGTH - 1), -1 if not gap else 0, -1):
                    has_word = word is verb or word in rest[:length]
                    if has_word and (unit := self._match_verb_phrase(sentence, parse, verb, rest[:length])):
                        return unit
        return None

    def _match_verb_phrase(self, sentence: str, parse: Parse, verb: Word, words: Sequence[Word]) -> Unit | None:
        # A final preposition belongs to the frame, and not to the unit.
        if words and words[-1].upos in ("ADP", "DET", "PUNCT", "PRON"):
            return None
        fixed_text = " ".join(_THIRD_PERSON_POSSESSIVES.get(word.text, word.text) for word in words).replace("' ", "'")
        preposition = elision.get_preposition(parse.get_text((words[-1] if words else verb).index + 1))
        for head in self._morphology.get_lemmas(verb.text, "V."):
            for prefix in _find_clitic_prefixes(parse, verb, head):
                lemma = f"{prefix} {fixed_text}".strip()
                if not words and lemma not in self._substitutes and not lemma.startswith(("s'en ", "s'y ")):
                    continue
                for variant in (lemma, f"{lemma} {preposition}", f"{lemma} à", f"{lemma} de"):
                    entry = self._frames.get_entry(variant, VERB)
                    substitutes = self._substitutes.get(variant, {}).get("verb")
                    if substitutes is None and (not entry or not entry.frames or "literal" in entry.flags):
                        continue
                    # A noun with its own modifier is not part of a fixed phrase: `joue un rôle important`.
                    if any(child.has_relation("amod", "acl:relcl", "det") for child in _find_dependents(words)):
                        return None
                    text = f"{verb.text} {_get_text(sentence, words)}" if words else verb.text
                    return FrenchUnit([verb, *words], text, VERB, substitutes, variant)
        return None

    def _find_compound(self, sentence: str, parse: Parse, word: Word) -> Unit | None:
        """Return the compound noun, or the adverbial or adjectival phrase, that the lexicon lists around `word`."""
        morphology, lexicon = self._morphology, self._morphology.lexicon
        for words in _iter_ngrams(parse, word, min_length=2):
            text = _get_text(sentence, words)
            if substitutes := self._substitutes.get(text, {}).get("noun"):
                return Unit(words, text, NOUN, substitutes)
            if text not in lexicon.word_ids:
                continue
            head, dependents = find_head(words), _find_dependents(words)
            if words[0].upos == "NOUN" and (lemmas := morphology.get_lemmas(text, "N.")):
                synonyms, _ = lexicon.thesaurus.get_row(lexicon.get_lemma_id(lemmas[0]))
                has_outer_modifier = any(child.head is not head for child in dependents)
                is_fixed = len(synonyms) >= _MIN_COMPOUND_SYNONYM_COUNT or words[1].text in ("à", "en")
                if is_fixed and not has_outer_modifier:
                    return Unit(words, text, NOUN)
            is_predicate = head.find_child("cop") is not None
            is_governing = any(
                child.has_relation("nmod", "amod", "acl", "det", "fixed", "case") for child in dependents
            )
            entry = self._frames.get_entry(text, ADJECTIVE)
            is_adjectival = words[0].upos == "ADP" and (is_predicate or head.relation == "xcomp")
            is_adjectival &= not head.find_child("amod", "acl:relcl")
            if entry and entry.frames and is_adjectival and (entry.frames != ((),) or not is_governing):
                return Unit(words, text, ADJECTIVE)
            entry = self._frames.get_entry(text, ADVERB)
            # `en même temps que` and `peu après` can also introduce a complement.
            next_word = parse.get_word(words[-1].index + 1)
            is_governing |= next_word is not None and (next_word.text in ("que", "qu'") or words[-1].upos == "ADP")
            if entry and entry.frames and not is_governing and not is_predicate:
                is_fixed = words[-1].relation == "fixed"
                is_delimited = not any(parse.get_text(index)[:1].isalnum() for index in _get_outer_indices(words))
                if is_fixed or is_delimited or ("literal" not in entry.flags and not head.has_relation("nmod", "obj")):
                    return Unit(words, text, ADVERB)
        return None


def _get_text(sentence: str, words: Sequence[Word]) -> str:
    return sentence[words[0].span[0] : words[-1].span[1]].lower()


def _get_final_form(word: Word) -> str:
    """Return the form that `word` has at the end of a listed connective."""
    return "si" if word.text == "s'" else elision.get_preposition(word.text)


def _get_outer_indices(words: Sequence[Word]) -> tuple[int, int]:
    return words[0].index - 1, words[-1].index + 1


def _find_dependents(words: Sequence[Word]) -> list[Word]:
    return [child for word in words for child in word.children if child not in words]


def _iter_ngrams(parse: Parse, word: Word, min_length: int) -> Iterator[Sequence[Word]]:
    """Yield the runs of words that contain `word`, longest first."""
    for length in range(_MAX_UNIT_LENGTH, min_length - 1, -1):
        for start in range(max(0, word.index - length + 1), min(word.index, len(parse.words) - length) + 1):
            yield parse.words[start : start + length]


def _find_clitic_prefixes(parse: Parse, verb: Word, head: str) -> list[str]:
    """Return the lemmas of `verb` with the clitics that it has, the longest first: `s'en aller`, `s'aller`, `aller`."""
    texts = {child.text for child in verb.children if child.upos == "PRON"}
    has_expletive = any(child.text in _REFLEXIVE_PRONOUNS for child in verb.find_children("expl"))
    if parse.get_text(verb.index + 1) == "-t'":
        texts |= {"se", parse.get_text(verb.index + 2)}
    if not has_expletive and texts.isdisjoint(("se", "s'")):
        return [head]
    return [*(f"s'{clitic} {head}" for clitic in ("en", "y") if clitic in texts), elision.join_words("se", head), head]
