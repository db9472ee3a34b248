"""Read the complements of a verb, a noun or an adjective from the parse, in the symbols of the frame tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import RELATIVE_PRONOUNS, find_relative_antecedent, iter_ancestors
from motjuste.languages.fr.context import TargetContext
from motjuste.languages.fr.tags import FINITE_TAGS, SUBJUNCTIVE_TENSES, get_tense
from motjuste.languages.syntax import Word

LOCATIVE_PREPOSITIONS = frozenset(
    {"à", "de", "dans", "en", "sur", "sous", "vers", "chez", "par", "devant", "derrière", "entre", "parmi", "contre"}
)
_FOCUS_ADVERBS = frozenset(
    "que qu' seulement surtout aussi également notamment même uniquement principalement plutôt pas encore donc "
    "toujours souvent alors ainsi enfin ensuite déjà".split()
)
"""These stay before an inserted preposition: `ne recourt qu'à`."""
_INTERROGATIVES = frozenset("comment pourquoi combien où quand quoi quel quelle quels quelles".split())
_STRESSED_PRONOUNS = frozenset({"moi", "toi", "lui", "elle", "nous", "vous", "eux", "elles", "soi"})


class Form(Enum):
    PHRASE = auto()
    CLITIC = auto()
    RELATIVE = auto()
    INFINITIVE = auto()
    CLAUSE = auto()
    FROZEN = auto()
    """It cannot be rewritten: a predicative, a fronted phrase, a passive's subject, or one that the parse missed."""


@dataclass(eq=False, slots=True)
class Complement:
    kind: str
    """A frame's symbol. Only a clitic is `dat`: a phrase with `à` has that kind, whether or not it is a person."""
    form: Form
    head: Word | None = None
    marker: Word | None = None
    """The preposition or conjunction."""
    is_person: bool = False
    is_locative: bool = False
    omission_cost: float | None = None
    """The cost of a frame with no slot for it, where it stays as an adjunct. None if it needs a slot."""

    @property
    def is_stressed_pronoun(self) -> bool:
        return self.form is Form.PHRASE and self.head is not None and self.head.text in _STRESSED_PRONOUNS


def find_first_verb(predicate: Word) -> Word:
    """Return the word that carries the tense of `predicate`: its first auxiliary or copula, or itself."""
    auxiliary = predicate.find_child("aux", "cop")
    return auxiliary if auxiliary and (auxiliary.index < predicate.index or predicate.upos != "VERB") else predicate


def is_infinitive(context: TargetContext, predicate: Word) -> bool:
    verb = find_first_verb(predicate)
    return verb.upos in ("VERB", "AUX") and bool(context.morphology.get_tags(verb.text, "V.W"))


def find_marker(head: Word) -> Word | None:
    """Return the first preposition or conjunction before `head`, other than the restrictive `que` of a phrase."""
    markers = [child for child in head.find_children("case", "mark") if child.index < head.index]
    return next((marker for marker in markers if marker.text not in ("que", "qu'")), markers[0] if markers else None)


def find_phrase_start(context: TargetContext, head: Word) -> Word:
    """Return the word before which the preposition of the phrase at `head` belongs."""
    start, _ = head.get_subtree_bounds()
    unit_end = context.unit_words[-1].index
    if start <= unit_end < head.index:
        start = unit_end + 1
    for word in context.parse.words[start : head.index]:
        if word.text not in _FOCUS_ADVERBS and word.upos not in ("CCONJ", "PUNCT") and word.text != "/":
            # The preposition stays outside quotation marks.
            previous_word = context.parse.words[word.index - 1]
            return previous_word if previous_word.text in '«"' else word
    previous_word = context.parse.words[head.index - 1]
    return previous_word if previous_word.text in '«"' else head


def read_complements(context: TargetContext, kinds: Collection[str], excluded: Sequence[Word] = ()) -> list[Complement]:
    """Return the unit's phrases and clauses that may be complements. `kinds` are the slots of the target's frames."""
    dependents = [word for word in context.find_dependents() if word not in excluded]
    # A preposition that directly follows the target is its own, wherever the parser attaches it.
    following_words = context.parse.words[context.unit_words[-1].index + 1 :]
    next_word = next((word for word in following_words if word.upos != "ADV" and word not in excluded), None)
    if next_word and next_word.has_relation("case", "mark") and (head := next_word.head) and head not in dependents:
        preposition = elision.get_preposition(next_word.text)
        is_governed = {preposition, f"{preposition}-inf", "dat" if preposition == "à" else ""} & set(kinds)
        if is_governed and head.index > next_word.index and head not in iter_ancestors(context.head):
            dependents.append(head)
    # An indirect question is recognized by its first word, since the parser often misreads it.
    question_word = context.parse.get_word(context.unit_words[-1].index + 1)
    has_question = "wh" in kinds and question_word is not None and question_word.text in _INTERROGATIVES
    if has_question:
        dependents = [word for word in dependents if word.index < context.head.index]
    complements = list(filter(None, (_read_dependent(context, word, kinds, next_word) for word in dependents)))
    if has_question:
        complements.append(Complement("wh", Form.FROZEN, question_word))
    return complements


def _read_dependent(
    context: TargetContext, word: Word, kinds: Collection[str], next_word: Word | None
) -> Complement | None:
    if word.has_relation("conj", "nsubj", "punct", "aux", "cop", "det", "amod", "case", "mark", "cc", "acl:relcl"):
        return None
    marker = find_marker(word)
    if word.text in RELATIVE_PRONOUNS and word.index < context.head.index:
        return _read_relative(context, word, marker)
    if is_infinitive(context, word):
        return _read_infinitive(context, word, marker, kinds)
    if word.has_relation("ccomp", "csubj", "advcl", "acl") and word.index > context.head.index:
        return _read_clause(context, word, marker, kinds)
    if word.has_relation("obj", "obl", "nmod", "xcomp", "iobj"):
        return _read_phrase(context, word, marker, kinds, is_adjacent=marker is next_word)
    return None


def _read_relative(context: TargetContext, pronoun: Word, marker: Word | None) -> Complement:
    if marker or pronoun.text in elision.ARTICLE_BY_CONTRACTION:
        kind = elision.get_preposition((marker or pronoun).text)
    else:
        kind = "de" if pronoun.text == "dont" else "o"
    antecedent = find_relative_antecedent(pronoun)
    if antecedent is None or (marker and marker.children):
        return Complement(kind, Form.FROZEN, pronoun, marker)
    return Complement(kind, Form.RELATIVE, pronoun, marker, context.morphology.is_person(antecedent.text))


def _read_infinitive(
    context: TargetContext, word: Word, marker: Word | None, kinds: Collection[str]
) -> Complement | None:
    # The restrictive `que` is not a marker: `ne peut qu'accepter`.
    marker = None if marker and marker.text in ("que", "qu'") else marker
    kind = f"{elision.get_preposition(marker.text)}-inf" if marker else "inf"
    if word.index < context.head.index or (marker and marker.children):
        return None
    if kind in ("inf", "de-inf", "à-inf") and (kind in kinds or word.has_relation("xcomp", "ccomp", "csubj", "obj")):
        return Complement(kind, Form.INFINITIVE, word, marker)
    return Complement(kind, Form.FROZEN, word, marker, omission_cost=0) if kind in kinds else None


def _read_clause(context: TargetContext, word: Word, marker: Word | None, kinds: Collection[str]) -> Complement | None:
    first_word = context.parse.words[word.get_subtree_bounds()[0]]
    if first_word.text not in ("que", "qu'"):
        if word.relation != "ccomp":
            return None
        is_quoted = not context.parse.get_text(first_word.index - 1).lstrip("-")[:1].isalnum()
        return Complement("quote" if is_quoted else "wh", Form.FROZEN, word)
    if not word.has_relation("ccomp", "csubj") and not {"ind", "subj"} & set(kinds):
        return None
    moods = {
        "subj" if get_tense(tag) in SUBJUNCTIVE_TENSES else "ind"
        for tag in context.morphology.get_tags(find_first_verb(word).text, FINITE_TAGS)
    }
    # A verb that takes the indicative may take the subjunctive in a question or a negation.
    governed_moods = [kind for kind in kinds if kind in ("ind", "subj")]
    kind = next((mood for mood in governed_moods if mood in moods), None) or min(governed_moods or moods or ["ind"])
    return Complement(kind, Form.CLAUSE, word, marker or first_word)


def _read_phrase(
    context: TargetContext, word: Word, marker: Word | None, kinds: Collection[str], *, is_adjacent: bool
) -> Complement | None:
    is_person = word.upos == "PROPN" or word.text in _STRESSED_PRONOUNS or context.morphology.is_person(word.text)
    form = Form.PHRASE if word.index > context.head.index else Form.FROZEN
    if marker and marker.text in ("que", "qu'"):
        marker = None
    start = find_phrase_start(context, word)
    # A phrase that follows another verb may belong to that verb.
    if any(other.upos == "VERB" for other in context.parse.words[context.unit_words[-1].index + 1 : start.index]):
        form = Form.FROZEN
    # `du`, `des` and `de` are articles or prepositions, and the target's frames know better than the parser.
    if elision.get_preposition(start.text) == "de" and form is Form.PHRASE and start.index < word.index:
        if marker is None and "de" in kinds and "o" not in kinds:
            marker = start
        elif marker is start and is_adjacent and "o" in kinds and "de" not in kinds and word.relation != "obl:mod":
            return Complement("o", form, word, is_person=is_person)
    if marker is None:
        # The object's own complement may precede it: `donne de sa conduite une explication`.
        form = Form.FROZEN if start.relation == "case" and start.head is not word else form
        if word.relation == "xcomp":
            return Complement("np" if word.upos in ("NOUN", "PROPN") else "adj", Form.FROZEN, word)
        return Complement("o", form, word, is_person=is_person) if word.has_relation("obj") else None

    kind = " ".join(elision.get_preposition(part.text) for part in (marker, *marker.find_children("fixed")))
    clause_kind = f"{kind}ce"
    if word.text == "ce" and clause_kind in kinds and (clause := word.find_child("acl", "ccomp")):
        return Complement(clause_kind, Form.CLAUSE, clause, marker)
    is_governed = kind in kinds or (kind == "à" and "dat" in kinds)
    is_argument = word.relation in ("obl:arg", "xcomp", "obj") or (is_adjacent and kind == next(iter(kinds), ""))
    is_locative = "loc" in kinds and kind in LOCATIVE_PREPOSITIONS
    is_active = not context.tag.startswith("V.K") or context.head.find_child("obj") is not None
    if word.relation == "obl:agent" and kind == "par" and not is_active:
        return None
    if not is_argument and not ((is_governed or is_locative) and (is_adjacent or word.relation != "obl:mod")):
        return None
    complement = Complement(kind, Form.FROZEN if marker.children else form, word, marker, is_person, is_locative)
    if not is_argument and word.has_relation("obl") and kind != "de":
        complement.omission_cost = 0.2
    return complement
