"""Elision, prevocalic forms and contraction: `l'`, `cet`, `son` for `sa`, `bel`, `du`."""

import re

# The prefixes of words with an aspirate h, and of a few others that behave like them (`onze`, `oui`).
_BLOCKS_ELISION = r"""
    hâ | ha(?!bi[lt]|bil|da[mn]|gio|lein|lie|llu|lo[gïp]|ltér|meç|pl|rmon|ruspi|ï?ti[e ]) | hea | hé(?:l[ea]r?\b|raut
    |riss|ron|ros\b) | hê | he(?:nn|p\b|rni|rs|rtz|urt) | hi(?:b[o]|c\b|de|ér[a]r|gh|jab|p-|pp[iy]e?s?\b|ss|t\b|t-)
    | ho(?:b|c|l[dàl]|mard|me\b|ng|nn[i]|nt|oli|qu|rd|rion|rs|t\b|t-|tt|u(?!ill$)) | hu(?:ard|b|ch|e|é|gu|is\b|it\b
    |itai|itièm|lo|lu|m[e]r?\b|m[aé](?!in|n)|ne\b|pp|r[lo]|re\b|ss|tt) | onz | oui\b | ouï-dire | ouisti | uhlan | ulul
"""
_VOWEL_SOUND = re.compile(rf"(?!{_BLOCKS_ELISION})(?:[aeiouàâäéèêëîïôöùûœæh]|y\b|yeu)", re.VERBOSE)

_ELIDABLE_WORDS = ("je", "me", "te", "se", "le", "la", "de", "ne", "que", "jusque", "lorsque", "puisque", "quoique")
_ELIDED_FORMS = {word: f"{word[:-1]}'" for word in _ELIDABLE_WORDS}
_PREVOCALIC_DETERMINERS = {"ce": "cet", "ma": "mon", "ta": "ton", "sa": "son"}
_PREVOCALIC_ADJECTIVES = {"beau": "bel", "nouveau": "nouvel", "vieux": "vieil", "fou": "fol", "mou": "mol"}
_PRENOMINAL_FORMS = _PREVOCALIC_DETERMINERS | _PREVOCALIC_ADJECTIVES
_FULL_FORMS = {form: word for word, form in (_ELIDED_FORMS | _PREVOCALIC_ADJECTIVES).items() if word != "la"}
_FULL_FORMS |= {"c'": "ce", "cet": "ce"}
_UNCONTRACTED_FORMS = {"du": "de l'", "au": "à l'"}
_ARTICLE_CONTRACTIONS = {("de", "le"): "du", ("de", "les"): "des", ("à", "le"): "au", ("à", "les"): "aux"}
CONTRACTIONS = _ARTICLE_CONTRACTIONS | {
    (preposition, article + suffix): contraction + suffix
    for (preposition, article), contraction in _ARTICLE_CONTRACTIONS.items()
    for suffix in (("quel",) if article == "le" else ("quels", "quelles"))
}
ARTICLE_BY_CONTRACTION = {contraction: article for (_, article), contraction in CONTRACTIONS.items()}
_PREPOSITION_BY_CONTRACTION = {contraction: preposition for (preposition, _), contraction in CONTRACTIONS.items()}


def starts_with_vowel_sound(phrase: str) -> bool:
    return _VOWEL_SOUND.match(phrase.lower()) is not None


def is_elided(word: str) -> bool:
    return word.endswith("'")


def get_full_form(word: str) -> str:
    """Invert `select_form`, as far as is possible without context: `l'` gives `le`."""
    return _FULL_FORMS.get(word, word)


def get_preposition(word: str) -> str:
    """Undo elision and contraction, and drop the article: `d'` and `du` give `de`."""
    return _PREPOSITION_BY_CONTRACTION.get(word) or get_full_form(word)


def select_form(word: str, next_word: str, *, is_prenominal: bool = False) -> str:
    """Return the form of `word` before `next_word`.

    `is_prenominal` means that `word` is a determiner, or a masculine singular adjective before its noun.
    """
    if not starts_with_vowel_sound(next_word):
        return word
    if is_prenominal and word in _PRENOMINAL_FORMS:
        return _PRENOMINAL_FORMS[word]
    if word == "ce" and next_word[0] in "eé":
        return "c'"
    if word == "si" and next_word in ("il", "ils"):
        return "s'"
    if word in _UNCONTRACTED_FORMS:
        return _UNCONTRACTED_FORMS[word]
    return _ELIDED_FORMS.get(word, word)


def join_words(word: str, next_word: str) -> str:
    """Join two words with a space, or with elision: `se` and `enfuir` give `s'enfuir`."""
    form = select_form(word, next_word)
    return form + next_word if is_elided(form) else f"{form} {next_word}"
