"""Match a target's complements with a candidate's frames, and rewrite their prepositions, relatives and mood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import (
    RELATIVE_PRONOUNS,
    find_relative_antecedent,
    get_features,
    get_phrase_features,
)
from motjuste.languages.fr.complements import (
    LOCATIVE_PREPOSITIONS,
    Complement,
    Form,
    find_first_verb,
    find_marker,
    find_phrase_start,
    is_infinitive,
)
from motjuste.languages.fr.context import MisfitError, Rewrite, TargetContext
from motjuste.languages.fr.tags import FINITE_TAGS, NOUN, SUBJUNCTIVE_TENSES, get_person, get_tense
from motjuste.languages.frames import Frame, FrameSlot, match_frame
from motjuste.languages.syntax import Word

NEGATIONS = frozenset({"pas", "plus", "jamais", "guère", "point", "rien", "aucun", "aucune", "personne", "nullement"})

_ABSTRACT_KINDS = frozenset({"o", "à", "dat", "de", "sur"})
_CONCRETE_KINDS = frozenset({"avec", "contre", "pour", "dans", "vers", "envers"})
"""These prepositions have a meaning of their own, so exchanging one is more likely to change the sense."""
_CLITIC_KINDS = frozenset({"o", "à", "dat", "de"})
_INFINITIVE_KINDS = frozenset({"inf", "à-inf", "de-inf"})
_CLAUSE_PREFIXES = {"ind": "", "subj": "", "àce": "à ce", "dece": "de ce"}
_LEQUEL_FORMS = {"ms": "lequel", "mp": "lesquels", "fs": "laquelle", "fp": "lesquelles"}
_EXPLETIVE_NE_LEMMAS = ("craindre", "redouter", "avoir peur", "appréhender", "empêcher", "éviter", "crainte", "peur")
_FUTURE_CLAUSE_LEMMAS = ("espérer", "compter", "escompter")

_SMALL_COST, _MEDIUM_COST, _LARGE_COST = 0.15, 0.3, 0.6
_CONVERTED_RANK_COST = 0.08
"""A rare frame usually has another sense, so it is a poor reason to rewrite a complement."""


@dataclass(frozen=True, slots=True)
class Assignment:
    slots: dict[Complement, FrameSlot]
    """The candidate's slot for each complement that is not left as an adjunct."""
    cost: float

    def has_kind(self, kind: str) -> bool:
        return any(slot.kind == kind for slot in self.slots.values())


def keeps_marker(complement: Complement, slot: FrameSlot) -> bool:
    """Return whether `complement` fills `slot` as it is written."""
    if slot.kind == "loc":
        return complement.kind in LOCATIVE_PREPOSITIONS or complement.kind == "loc"
    is_dative_phrase = complement.kind == "à" and slot.kind == "dat" and complement.form is not Form.CLITIC
    return complement.kind == slot.kind or is_dative_phrase


def get_conversion_cost(complement: Complement, slot: FrameSlot) -> float | None:
    """Return the cost of writing `complement` in `slot`, or None if that is impossible."""
    old_kind, new_kind = complement.kind, slot.kind
    needs_person = slot.is_person or new_kind == "dat"
    if keeps_marker(complement, slot):
        if new_kind == "loc":
            return 0 if complement.is_locative else None if old_kind in ("à", "de") else _MEDIUM_COST
        return _SMALL_COST if needs_person and not complement.is_person else 0
    match complement.form:
        case Form.FROZEN:
            return _MEDIUM_COST if {old_kind, new_kind} == {"adj", "np"} else None
        case Form.INFINITIVE:
            return _SMALL_COST if new_kind in _INFINITIVE_KINDS else None
        case Form.CLAUSE:
            is_same_mood = "ind" not in (old_kind, new_kind)
            return None if new_kind not in _CLAUSE_PREFIXES else _SMALL_COST if is_same_mood else _LARGE_COST
        case Form.CLITIC:
            # `y` and `en` stand for things, and `lui` for a person.
            if new_kind not in _CLITIC_KINDS or (new_kind != "o" and complement.is_person != needs_person):
                return None
            if new_kind in ("à", "de") and needs_person:
                return None
            if new_kind == "o" and old_kind != "dat":
                return _LARGE_COST
    kinds = {old_kind, new_kind}
    if not kinds <= _ABSTRACT_KINDS | _CONCRETE_KINDS or (complement.is_stressed_pronoun and new_kind in ("o", "dat")):
        return None
    # A companion is never a source or a destination, nor a destination a source: `aller avec`, `partir de`.
    if (new_kind == "de" and old_kind in ("avec", "vers", "dans")) or (
        old_kind == "avec" and new_kind in ("pour", "dans", "vers", "sur")
    ):
        return None
    cost = _SMALL_COST if kinds <= _ABSTRACT_KINDS else _LARGE_COST
    if needs_person and not complement.is_person:
        # The lexicon does not mark groups as persons, but a pronoun such as `cela` is never one.
        if complement.head and complement.head.upos != "NOUN":
            return None
        cost += _LARGE_COST
    if complement.is_locative or (old_kind in ("à", "dat") and complement.is_person and new_kind in ("de", "sur")):
        cost += _LARGE_COST
    return cost


def iter_subsets(complements: Sequence[Complement]) -> Iterator[tuple[list[Complement], float]]:
    """Yield the complements less each subset of the optional ones, with the cost of omitting that subset."""
    optional = [complement for complement in complements if complement.omission_cost is not None]
    for count in range(len(optional) + 1):
        for omitted in combinations(optional, count):
            remaining = [complement for complement in complements if complement not in omitted]
            yield remaining, sum(complement.omission_cost or 0 for complement in omitted)


def assign_slots(complements: Sequence[Complement], frames: Sequence[Frame]) -> Assignment | None:
    """Return the cheapest way to write `complements` in one of `frames`, or None if there is none."""
    best = None
    for remaining, omission_cost in iter_subsets(complements):
        if (best and best.cost <= omission_cost) or not (match := match_frame(remaining, frames, get_conversion_cost)):
            continue
        slots = dict(zip(remaining, match.slots, strict=True))
        cost = match.cost + omission_cost
        converted_count = sum(not keeps_marker(*pair) for pair in slots.items())
        if converted_count:
            cost += _CONVERTED_RANK_COST * frames.index(match.frame) + _LARGE_COST * (converted_count - 1)
            # With two complements, a new preposition often means a new role: `ôter X à Y`, `priver Y de X`.
            is_nominal = all(complement.form not in (Form.INFINITIVE, Form.CLAUSE) for complement in remaining)
            if len(remaining) > 1 and is_nominal:
                is_recipient = any(item.is_person and not keeps_marker(item, slot) for item, slot in slots.items())
                cost += _MEDIUM_COST if is_recipient else 2 * _LARGE_COST
        if best is None or cost < best.cost:
            best = Assignment(slots, cost)
    return best


def describe_misfit(lemma: str, complements: Sequence[Complement]) -> str:
    """Return the caution for a candidate with no frame for `complements`."""
    names = {"o": "a direct object", "dat": "an indirect object", "adj": "a predicative", "np": "a predicative"}
    names |= {"wh": "an indirect question", "quote": "direct speech", "loc": "a place"}
    names |= dict.fromkeys(_INFINITIVE_KINDS, "an infinitive") | dict.fromkeys(_CLAUSE_PREFIXES, "a clause")
    kinds = [complement.kind for complement in complements if complement.omission_cost is None]
    if not kinds:
        return f"« {lemma} » needs a complement that the sentence lacks."
    descriptions = (names.get(kind, f"a complement with « {kind.removesuffix('-inf')} »") for kind in kinds)
    return f"« {lemma} » cannot take {' and '.join(descriptions)} here."


def rewrite_complements(
    context: TargetContext, rewrite: Rewrite, lemma: str, assignment: Assignment, *, is_negated: bool = False
) -> None:
    """Write each complement other than a clitic in its assigned slot."""
    rewrite.cost += assignment.cost
    for complement, slot in assignment.slots.items():
        head, marker = complement.head, complement.marker
        if head and complement.form is Form.CLAUSE:
            _rewrite_clause(context, rewrite, lemma, complement, head, slot.kind)
        elif head is None or keeps_marker(complement, slot):
            continue
        elif complement.form is Form.RELATIVE:
            _rewrite_relative(context, rewrite, complement, head, slot.kind)
        elif complement.form in (Form.PHRASE, Form.INFINITIVE):
            preposition = {"o": "", "inf": "", "dat": "à"}.get(slot.kind, slot.kind.removesuffix("-inf"))
            replace_preposition(context, rewrite, head, marker, preposition, is_negated=is_negated)
            rewrite_conjuncts(context, rewrite, head, marker, preposition)


def rewrite_conjuncts(context: TargetContext, rewrite: Rewrite, head: Word, marker: Word | None, new: str) -> None:
    """Repeat the preposition `new` before each phrase that is coordinated with `head`."""
    old = elision.get_preposition(marker.text) if marker else ""
    for conjunct in head.find_children("conj"):
        if is_infinitive(context, conjunct) != is_infinitive(context, head) or conjunct.find_child(
            "nsubj", "aux:tense"
        ):
            continue
        if conjunct.upos == "VERB" and not is_infinitive(context, conjunct):
            continue
        if _is_subject(context, conjunct):
            continue
        conjunct_marker = find_marker(conjunct)
        if conjunct_marker:
            needs_change = elision.get_preposition(conjunct_marker.text) == old
        else:
            # Nouns that share a determiner also share the preposition.
            needs_change = new in ("à", "de") and (conjunct.upos != "NOUN" or conjunct.find_child("det") is not None)
        if needs_change:
            replace_preposition(context, rewrite, conjunct, conjunct_marker, new)
            rewrite.cost += _LARGE_COST if conjunct.find_child("acl") else _SMALL_COST


def _is_subject(context: TargetContext, conjunct: Word) -> bool:
    """Return whether a finite verb with no subordinator follows `conjunct`, after the target's own clause."""
    open_clause_count = 0
    for word in context.parse.words[conjunct.index + 1 :]:
        if word.upos in ("PUNCT", "CCONJ") or open_clause_count < 0:
            break
        if word.upos == "SCONJ" or word.text in RELATIVE_PRONOUNS or word.text == "où":
            open_clause_count += 1
        elif word.upos in ("VERB", "AUX") and not context.morphology.get_tags(word.text, ("V.W", "V.G", "V.K")):
            open_clause_count -= 1
    return open_clause_count < 0 and context.tag in FINITE_TAGS and not context.head.has_relation("acl")


def replace_preposition(
    context: TargetContext, rewrite: Rewrite, head: Word, marker: Word | None, new: str, *, is_negated: bool = False
) -> None:
    """Write `new`, which may be empty, in place of the preposition `marker` of the phrase at `head`."""
    if marker and (article := elision.ARTICLE_BY_CONTRACTION.get(marker.text)):
        rewrite.words[marker.index] = f"{new} {article}".strip()
        return
    start = context.parse.get_word(marker.index + 1) if marker else find_phrase_start(context, head)
    if start is None:
        raise MisfitError("The preposition has no complement.")
    # The phrase already starts with a preposition that the parse does not attach to it: `à savoir`, `de 20 %`.
    is_article = elision.get_preposition(start.text) == "de" and not context.parse.get_text(start.index + 1).isdigit()
    if marker is None and new and (start.upos == "ADP" or start.text in ("à", "de")) and not is_article:
        raise MisfitError(f"« {new} » cannot precede « {start.text} ».")
    if not is_infinitive(context, head):
        new = _adapt_article(context, rewrite, head, marker, start, new, is_negated=is_negated)
    if marker:
        rewrite.words[marker.index] = new
    elif new:
        rewrite.prefixes[start.index] = new


def _adapt_article(
    context: TargetContext,
    rewrite: Rewrite,
    noun: Word,
    marker: Word | None,
    start: Word,
    new: str,
    *,
    is_negated: bool,
) -> str:
    """Delete the indefinite article that `de` absorbs, or restore it. Return the text for the preposition."""
    ends_with_de = new.split()[-1:] == ["de"]
    is_plural = get_features(context, noun).number == "p"
    if elision.get_preposition(start.text) == "de" and start is not noun:
        has_second_word = start.text == "de" and context.parse.get_text(start.index + 1) in ("la", "l'")
        if ends_with_de or (is_negated and not new):
            rewrite.words |= dict.fromkeys(range(start.index, start.index + 1 + has_second_word), "")
            return new or "de"
        # `pas de` becomes `pas à des`.
        if start.text in ("de", "d'") and start.index + 1 == noun.index:
            if not is_plural:
                raise MisfitError(f"« {noun.text} » would need an article.")
            rewrite.words[start.index] = "des"
        return new
    has_determiner = start.upos in ("DET", "NUM", "ADV", "PRON") or noun.find_child("det", "nummod")
    if noun.upos != "NOUN" or has_determiner or ends_with_de:
        return new
    if marker is None or elision.get_preposition(marker.text) != "de":
        raise MisfitError(f"« {noun.text} » would need an article.")
    if (is_negated and not new) or (is_plural and start.upos == "ADJ"):
        return f"{new} de".strip()
    if not is_plural:
        entry = context.frames.get_entry(noun.text, NOUN)
        if not entry or "mass" not in entry.flags:
            raise MisfitError(f"« {noun.text} » would need an article.")
    article = "des" if is_plural else "de la" if get_features(context, noun).gender == "f" else "du"
    return f"{new} {article}".strip()


def _rewrite_relative(context: TargetContext, rewrite: Rewrite, relative: Complement, pronoun: Word, kind: str) -> None:
    antecedent = find_relative_antecedent(pronoun) or pronoun
    preposition = "à" if kind == "dat" else kind
    if kind in ("o", "de"):
        text = "que" if kind == "o" else "dont"
    elif antecedent.text in ("ce", "rien", "chose"):
        text = f"{preposition} quoi"
    elif relative.is_person:
        text = f"{preposition} qui"
    else:
        text = f"{preposition} {_LEQUEL_FORMS[get_phrase_features(context, antecedent).agreement]}"
    rewrite.words[pronoun.index] = text
    if relative.marker:
        rewrite.words[relative.marker.index] = ""


def _rewrite_clause(
    context: TargetContext, rewrite: Rewrite, lemma: str, clause: Complement, predicate: Word, kind: str
) -> None:
    negation = next((child for child in predicate.children if child.text in ("ne", "n'")), None)
    if negation and clause.kind == "subj" and lemma not in _EXPLETIVE_NE_LEMMAS:
        following_texts = {word.text for word in context.parse.words[negation.index : predicate.index + 4]}
        if context.lemma in _EXPLETIVE_NE_LEMMAS and not following_texts & {*NEGATIONS, "que", "qu'"}:
            rewrite.words[negation.index] = ""
    if clause.marker and _CLAUSE_PREFIXES[kind] != _CLAUSE_PREFIXES[clause.kind]:
        index = clause.marker.index
        if _CLAUSE_PREFIXES[clause.kind]:
            rewrite.words |= {index: _CLAUSE_PREFIXES[kind], index + 1: ""}
        else:
            rewrite.prefixes[index] = _CLAUSE_PREFIXES[kind]
    if (kind == "ind") != (clause.kind == "ind"):
        tense = "S" if kind != "ind" else "F" if lemma in _FUTURE_CLAUSE_LEMMAS else "P"
        for conjunct in (predicate, *predicate.find_children("conj")):
            verb = find_first_verb(conjunct)
            if conjunct is predicate or verb.tag in FINITE_TAGS or verb.upos == "AUX":
                is_compound = verb.relation == "aux:tense"
                rewrite.words[verb.index] = _change_mood(context, verb, "P" if is_compound and tense == "F" else tense)


def _change_mood(context: TargetContext, verb: Word, tense: str) -> str:
    """Return `verb` in `tense`. Only the present and the future have a counterpart in the other mood."""
    analyses = context.morphology.get_analyses(verb.text, FINITE_TAGS)
    source_tenses = ("P", "F", "S") if tense in SUBJUNCTIVE_TENSES else ("S",)
    lemmas_by_tag = {tag: lemma for tag, lemma in reversed(analyses) if get_tense(tag) in source_tenses}
    is_past = get_tense(context.tag) in ("I", "J", "C", "K") and tense != "S"
    is_future_auxiliary = "aller" in lemmas_by_tag.values() and verb.find_child("xcomp")
    if lemmas_by_tag and not is_past and not is_future_auxiliary:
        subject = (verb.head if verb.has_relation("aux", "cop") and verb.head else verb).find_child("nsubj")
        person = get_features(context, subject).person if subject else "3"
        tag = max(lemmas_by_tag, key=lambda tag: get_person(tag)[0] == person)
        if form := context.morphology.get_form(lemmas_by_tag[tag], f"V.{tense}.{get_person(tag)}"):
            return form
    raise MisfitError(f"The candidate needs another mood, in which « {verb.text} » cannot keep its tense.")
