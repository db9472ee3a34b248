"""Turn a Rewrite into one source edit, with elision, contraction, case and typography."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import exp

from motjuste.languages.edits import build_edit
from motjuste.languages.fr import elision
from motjuste.languages.fr.agreement import get_features
from motjuste.languages.fr.context import Rewrite, TargetContext
from motjuste.languages.fr.units import FrenchUnit
from motjuste.languages.language import InflectedCandidate
from motjuste.languages.syntax import Word

_LOOKBEHIND = 3
"""How many words before the first replaced one may also change, as `de l'«` does to `du «`."""
_FEMININE_FULL_FORMS = {"l'": "la", "mon": "ma", "ton": "ta", "son": "sa"}
_OPENING_MARKS = frozenset('«"([')
"""These do not separate an article from its noun."""
_PROCLITIC = re.compile(r"(?<![^\W_])(?:[cdjlmnst]|\w*qu)['’ʼ]\Z", re.IGNORECASE)


@dataclass(slots=True)
class _Token:
    word: Word
    """The word that this token replaces, or is inserted beside."""
    text: str
    is_new: bool


def build_candidate(context: TargetContext, rewrite: Rewrite, lemma: str) -> InflectedCandidate | None:
    """Return None if the rewrite would delete all the text inside some markup."""
    indices = {*rewrite.words, *rewrite.prefixes, *rewrite.suffixes}
    words = context.parse.words[max(0, min(indices) - _LOOKBEHIND) : max(indices) + 2]
    tokens = []
    for word in words:
        index = word.index
        if index not in indices:
            tokens.append(_Token(word, word.text, is_new=False))
            continue
        tokens += [_Token(word, text, is_new=True) for text in rewrite.prefixes.get(index, "").split()]
        is_replaced = index in rewrite.words
        tokens += [_Token(word, text, is_replaced) for text in rewrite.words.get(index, word.text).split()]
        tokens += [_Token(word, text, is_new=True) for text in rewrite.suffixes.get(index, "").split()]
    _apply_elision(context, rewrite, tokens, indices)
    _apply_contraction(tokens, indices)
    replacements = _render_words(context, words, tokens)
    edit = build_edit(context.slot.sentence, context.parse.words, replacements, _is_proclitic)
    if edit is None:
        return None
    unit, form = context.slot.unit, rewrite.form
    prefix = unit.selected_prefix if isinstance(unit, FrenchUnit) else ()
    for token in reversed([token for token in tokens if token.word in prefix]):
        form = token.text + ("" if elision.is_elided(token.text) else " ") + form
    form = _match_case(context, form, _get_cased_text(context, (prefix or unit.words)[0]))
    form = form.translate(context.typography_table)
    return InflectedCandidate(form, lemma, edit, rewrite.caution, rewrite.changes_gender, exp(-rewrite.cost))


def _is_proclitic(text: str) -> bool:
    return text[-1] in "'’ʼ" and _PROCLITIC.search(text) is not None


def _is_determiner(word: Word) -> bool:
    return word.upos == "DET" or word.relation == "det" or word.text in elision.ARTICLE_BY_CONTRACTION


def _apply_elision(context: TargetContext, rewrite: Rewrite, tokens: Sequence[_Token], indices: set[int]) -> None:
    """Select, from right to left, the form of each token that is new or that precedes a change."""
    next_text, is_next_new = "", False
    for token in reversed(tokens):
        word = token.word
        if token.text in _OPENING_MARKS:
            continue
        if token.is_new or is_next_new or word.index + 1 in indices:
            full_form = token.text if token.is_new else _get_full_form(context, word, rewrite.gender)
            is_prenominal = _is_determiner(word) or (word.head is not None and _precedes_noun(word, word.head))
            text = elision.select_form(full_form, next_text, is_prenominal=is_prenominal)
            token.is_new |= text != token.text
            token.text = text
        next_text, is_next_new = token.text, token.is_new


def _precedes_noun(word: Word, head: Word) -> bool:
    return word.relation == "amod" and word.index < head.index and not head.tag.endswith("p")


def _get_full_form(context: TargetContext, word: Word, gender: str) -> str:
    if word.text in _FEMININE_FULL_FORMS and _is_determiner(word):
        gender = gender or (get_features(context, word.head).gender if word.head else "")
        if gender == "f":
            return _FEMININE_FULL_FORMS[word.text]
    if word.text == "s'" and word.upos != "PRON" and context.parse.get_text(word.index + 1) in ("il", "ils"):
        return "si"
    return elision.get_full_form(word.text)


def _apply_contraction(tokens: Sequence[_Token], indices: set[int]) -> None:
    for token, next_token in pairwise(tokens):
        contraction = elision.CONTRACTIONS.get((token.text, next_token.text))
        if not contraction or not (token.is_new or next_token.is_new or token.word.index + 1 in indices):
            continue
        # An object pronoun does not contract: `de le faire`.
        if _is_determiner(next_token.word) or "quel" in next_token.text:
            token.text, next_token.text = contraction, ""
            token.is_new = next_token.is_new = True


def _render_words(context: TargetContext, words: Sequence[Word], tokens: Sequence[_Token]) -> dict[int, str]:
    """Return the source text of each word that changes, and always that of the unit's words."""
    sentence = context.slot.sentence
    tokens_by_word: dict[Word, list[_Token]] = {word: [] for word in words}
    for token in tokens:
        if token.text:
            tokens_by_word[token.word].append(token)
    replacements = {}
    # If a capitalized word is deleted, the next word takes its case.
    deleted_text = ""
    for word, word_tokens in tokens_by_word.items():
        is_unchanged = len(word_tokens) == 1 and word_tokens[0].text == word.text and word not in context.unit_words
        if is_unchanged and not deleted_text:
            continue
        cased_text = _get_cased_text(context, word)
        previous_words = context.parse.words[max(0, word.index - 2) : word.index]
        is_initial = not any(other.text[0].isalnum() for other in previous_words)
        keeps_case = word.upos == "PROPN" or not is_initial or cased_text[1:] != cased_text[1:].lower()
        text = ""
        for token in word_tokens:
            if token.is_new:
                token_text = token.text.upper() if sentence.is_all_caps else token.text
                token_text = token_text.translate(context.typography_table)
            else:
                token_text = sentence.source[slice(*sentence.to_source_span(word.span))]
                token_text = token_text if keeps_case else token_text.lower()
            is_attached = not text or _is_proclitic(text) or token_text.startswith("-")
            text += token_text if is_attached else f" {token_text}"
        if deleted_text or not keeps_case or all(token.is_new for token in word_tokens):
            text = _match_case(context, text, deleted_text or cased_text)
        replacements[word.index] = text
        deleted_text = "" if text else deleted_text or (cased_text if is_initial and cased_text[0].isupper() else "")
    return replacements


def _get_cased_text(context: TargetContext, word: Word) -> str:
    return context.slot.sentence.cased_text[slice(*word.span)]


def _match_case(context: TargetContext, text: str, template: str) -> str:
    """Give `text` the case of `template`, unless that is an acronym: `PDG` gives `patron`."""
    if not template[0].isupper():
        return text
    if template.isupper() and context.slot.sentence.is_all_caps:
        return text.upper()
    if template.isupper() and len(template.rstrip("'’")) > 1:
        is_acronym = not context.morphology.lexicon.get_analyses(template.lower())
        return text if is_acronym else text.upper()
    return text[:1].upper() + text[1:]
