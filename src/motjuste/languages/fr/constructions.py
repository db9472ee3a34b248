"""Recognize the French constructions in which a word has no substitute, or is not what it looks like."""

from motjuste.languages.fr.morphology import Morphology
from motjuste.languages.fr.tags import ADVERB, get_tense
from motjuste.languages.frames import FrameTable
from motjuste.languages.syntax import Parse, Word

CLAUSE_STARTS = frozenset({"", ":", ";", "-", "—", "–", "!", "?", ".", "«", '"'})
"""What can precede a main clause. The empty string is the start of the sentence."""
FORMS_OF_TOUT = ("tout", "toute", "tous", "toutes")

_OBJECT_DETERMINERS = frozenset(
    "le la l' les un une ce cet cette ces mon ma mes ton ta tes son sa ses notre nos votre vos leur leurs tous toutes "
    "tout toute".split()
)
_LIGHT_VERBS = frozenset({"mettre", "remettre", "prendre", "tenir", "entrer", "tomber", "porter", "avoir"})
_TITLES = frozenset({"monsieur", "madame", "mademoiselle", "messieurs", "mesdames", "mesdemoiselles"})
MONTHS = frozenset("janvier février mars avril mai juin juillet août septembre octobre novembre décembre".split())
_IDENTITY_ADJECTIVES = frozenset({"même", "mêmes", "tel", "telle", "tels", "telles"})
"""No synonym can stand for these unless they precede a noun: `c'est la même`, `tel est le cas`."""
_CORRELATIVE_ADVERBS = frozenset({"plus", "moins", "aussi", "autant", "si", "tant", "tellement", "davantage", "mieux"})


def is_negation(word: Word) -> bool:
    return word.text in ("ne", "n'", "pas") and word.upos == "ADV"


def is_imperative(morphology: Morphology, parse: Parse, word: Word) -> bool:
    """Return whether `word` is an imperative that may look like a noun or an adjective: `Ferme la porte`."""
    previous_text, next_text = parse.get_text(word.index - 1), parse.get_text(word.index + 1)
    if next_text[:1] == "-" and next_text[1:2].isalpha():
        return bool(morphology.get_tags(word.text, "V."))
    starts_clause = previous_text in CLAUSE_STARTS or previous_text == "puis"
    has_object = next_text in _OBJECT_DETERMINERS and parse.get_text(word.index + 2) not in ("plus", "moins")
    return starts_clause and has_object and bool(morphology.get_tags(word.text, "V.Y"))


def is_bound(morphology: Morphology, frames: FrameTable, parse: Parse, word: Word) -> bool:
    """Return whether `word` belongs to a construction in which no other word can replace it."""
    if word.has_relation("fixed", "aux") or word.find_child("fixed") or word.upos in ("CCONJ", "PRON"):
        return True
    if word.text in FORMS_OF_TOUT:
        return word.upos != "ADV" or word.head is None or word.head.upos != "ADJ"
    if any(_starts_idiom(morphology, parse, word.index - offset) for offset in (0, 2)):
        return True
    if word.text in _IDENTITY_ADJECTIVES and word.upos == "ADJ":
        return word.relation != "amod" or (word.head is not None and word.head.index < word.index)
    if word.upos == "ADV":
        return is_negation(word) or _is_bound_adverb(frames, parse, word)
    if word.upos == "VERB":
        # `avoir` before a misspelled participle is parsed as a main verb.
        next_word = parse.get_word(word.index + 1)
        if next_word and next_word.upos == "VERB" and morphology.get_auxiliary(word.text) == "avoir":
            return True
        return _is_semi_auxiliary(morphology, word) or any(_is_bare_object(parse, child) for child in word.children)
    return _is_bare_object(parse, word) or _is_designator(parse, word)


def _is_designator(parse: Parse, word: Word) -> bool:
    """Return whether `word` introduces a name or a date: `madame la ministre`, `fin mai`."""
    previous_word, next_word = parse.get_word(word.index - 1), parse.get_word(word.index + 1)
    if word.text in _TITLES:
        return previous_word is None or previous_word.upos not in ("DET", "ADJ")
    if next_word is None:
        return False
    return word.text in ("début", "fin") and (next_word.text in MONTHS or next_word.text.isdigit())


def _starts_idiom(morphology: Morphology, parse: Parse, index: int) -> bool:
    """Return whether a light verb, `à` or `en`, and a bare noun start at `index`: `mettre à exécution`."""
    preposition_index = index + (2 if parse.get_text(index + 1) in ("«", '"') else 1)
    noun = parse.get_word(preposition_index + 1)
    is_bare_noun = noun is not None and noun.upos == "NOUN" and not noun.find_child("amod")
    if not is_bare_noun or parse.get_text(preposition_index) not in ("à", "en"):
        return False
    return not _LIGHT_VERBS.isdisjoint(morphology.get_lemmas(parse.get_text(index), "V."))


def _is_semi_auxiliary(morphology: Morphology, verb: Word) -> bool:
    """Return whether `verb` only marks tense, voice or existence: `va partir`, `se laisse convaincre`, `il y a`."""
    lemmas = morphology.get_lemmas(verb.text, "V.")
    if "avoir" in lemmas and any(child.text == "y" for child in verb.find_children("expl")):
        return True
    if not (predicate := verb.find_child("xcomp")):
        return False
    if predicate.tag.startswith("V.K") and morphology.get_auxiliary(verb.text):
        return predicate.find_child("aux") is None and verb.find_child("obj") is None
    if predicate.upos != "VERB" and not predicate.find_child("cop"):
        return False
    if "faire" in lemmas or "laisser" in lemmas:
        return any(child.text in ("se", "s'") or child.has_relation("expl") for child in verb.children)
    if get_tense(verb.tag) not in ("P", "I") or verb.find_child("obl:arg"):
        return False
    return "aller" in lemmas or ("venir" in lemmas and predicate.find_child("mark") is not None)


def _is_bound_adverb(frames: FrameTable, parse: Parse, word: Word) -> bool:
    """Return whether `word` is part of a superlative, a comparison or a cleft, or has a complement: `loin de`."""
    if word.text in _CORRELATIVE_ADVERBS:
        is_superlative = parse.get_text(word.index - 1) in ("le", "la", "les", "du", "des", "au", "aux")
        return is_superlative or any(other.text in ("que", "qu'") for other in parse.words[word.index :])
    if word.text in ("pour", "contre", "avec", "sans"):
        return True
    if word.find_child("cop") and parse.get_text(word.index + 1) in ("que", "qu'"):
        return True
    complement = word.find_child("obl:arg", "nmod", "ccomp")
    entry = frames.get_entry(word.text, ADVERB)
    return complement is not None and complement.index > word.index and not (entry and entry.has_slot("de"))


def _is_bare_object(parse: Parse, word: Word) -> bool:
    """Return whether `word` is the noun of an unlisted light-verb construction: `avoir très faim`."""
    if word.upos != "NOUN" or word.head is None or word.head.upos != "VERB" or not word.has_relation("obj"):
        return False
    between = parse.words[word.head.index + 1 : word.index]
    is_adjacent = word.index > word.head.index and all(other.upos == "ADV" or other.text[0] == "-" for other in between)
    return is_adjacent and word.tag.endswith("s") and not word.find_child("conj", "nummod", "det", "flat")
