"""The candidates that are never offered, whatever their score."""

from functools import lru_cache

import numpy as np

from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.lexicon import LemmaFlag, Lexicon, Relation
from motjuste.utils.arrays import BoolArray, IntArray

_PERSON_BIT = int(LemmaFlag.PERSON)
_BLOCKED_FOR_PERSON = LemmaFlag.OFFENSIVE | LemmaFlag.INSULT


def get_blocked_mask(lexicon: Lexicon, target: WordAnalysis, lemmas: IntArray) -> BoolArray:
    """Mask the target's own lemmas, its antonyms, slurs and, if the target is a person, insults."""
    is_blocked = np.zeros(len(lexicon.flags), np.bool_)
    is_blocked[_find_antonyms(lexicon, target.entries)] = True
    is_blocked[list(target.own_lemmas)] = True
    is_person = lexicon.flags.item(target.lemma) & _PERSON_BIT
    blocked_flags = _BLOCKED_FOR_PERSON if is_person else LemmaFlag.OFFENSIVE
    mask: BoolArray = is_blocked[lemmas] | lexicon.has_flags(lemmas, blocked_flags)
    return mask


@lru_cache(maxsize=20_000)
def _find_antonyms(lexicon: Lexicon, entries: tuple[int, ...]) -> IntArray:
    antonyms = lexicon.find_related_lemmas(entries, Relation.ANTONYM)
    if not len(antonyms):
        return antonyms
    # A word can be an antonym in one sense and a synonym in another: `terrific` and `awful`, `cheap` and `mean`.
    synonyms = lexicon.find_related_lemmas(entries, Relation.SYNONYM)
    return np.array([*set(antonyms.tolist()).difference(synonyms.tolist())], np.intp)
