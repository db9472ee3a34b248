"""The changes that one candidate makes to an English sentence, and their conversion to an Edit in the right case."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from motjuste.languages.edits import build_edit
from motjuste.languages.en.articles import choose_article
from motjuste.languages.en.tags import TAGS
from motjuste.languages.language import Slot
from motjuste.languages.lexicon import Lexicon
from motjuste.languages.syntax import Word
from motjuste.types import Edit

_TITLE_CASE_EXCEPTIONS = frozenset({"a", "an", "and", "at", "by", "for", "in", "of", "on", "or", "the", "to", "with"})
_OPENING_PUNCTUATION = ('"', "'", "(", "[")
_FINITE_OR_BARE_TAGS = ("VB", "VBZ", "VBP", "VBD", "VBD.PL")


class MismatchError(Exception):
    """The candidate cannot be made to fit. The message completes a sentence whose subject is the candidate."""


@dataclass(slots=True)
class Rewrite:
    """New text is in lower case, and indices are those of the parse's words."""

    form: str
    """The inflected candidate."""
    replacements: dict[int, str] = field(default_factory=dict)
    """The new text of other words. An empty string deletes a word."""
    insertions: dict[int, str] = field(default_factory=dict)
    """The text to insert after a word."""
    prefix: str = ""
    """The text to insert before the candidate."""
    moved_word_count: int = 0
    """How many of the last words of `form` are written elsewhere, as the `off` of `put it off` is."""
    weight: float = 1
    """See `InflectedCandidate.weight`."""

    def insert_after(self, index: int, text: str) -> None:
        self.insertions[index] = f"{self.insertions.get(index, '')} {text}"


class EditBuilder:
    """Builds the edits of one slot."""

    def __init__(self, lexicon: Lexicon, slot: Slot) -> None:
        self._lexicon = lexicon
        self._slot = slot
        self._words = slot.parse.words
        self._anchor = slot.parse.find_words(slot.unit.span)[0]
        self._is_lower_case = slot.sentence.cased_text[slice(*slot.unit.span)].islower()
        self._is_independent = len(slot.unit.words) == 1 and self._find_article_before(self._anchor.index) is None
        """Whether a candidate that changes no other word needs only the target's span."""

    def match_case(self, form: str) -> str:
        """Give `form` the case of the target."""
        if self._is_lower_case:
            return form
        if self._is_all_caps:
            return form.upper()
        sentence, span = self._slot.sentence, self._slot.unit.span
        original = sentence.cased_text[slice(*span)]
        if not original[0].isupper():
            return form
        # A colon or a quotation mark also starts a sentence.
        is_sentence_initial = re.search(r"[^\W\d_][^:\"]*\Z", sentence.text[: span[0]]) is None
        if original.isupper() and not is_sentence_initial:
            return form
        if not is_sentence_initial or _is_title_case(sentence.text):
            form = re.sub(r"(?<=[ -])[a-z]+", lambda match: _capitalize_title_word(match[0]), form)
        return _capitalize_initial(form)

    def build_source_edit(self, rewrite: Rewrite) -> Edit:
        """Return the edit for `rewrite`, with `a` or `an` and the sentence's initial capital adjusted."""
        head_text = self.match_case(rewrite.form.rsplit(" ", rewrite.moved_word_count)[0])
        if self._is_independent and not (rewrite.replacements or rewrite.insertions or rewrite.prefix):
            return Edit(*self._slot.span, head_text)
        set_case = str.upper if self._slot.sentence.is_all_caps else str
        texts = dict.fromkeys((word.index for word in self._slot.unit.words), "")
        texts[self._anchor.index] = f"{set_case(rewrite.prefix)} {head_text}".strip()
        texts |= {index: set_case(text) for index, text in rewrite.replacements.items()}
        for index, text in rewrite.insertions.items():
            texts[index] = (self._get_text(texts, index) + set_case(text)).strip()
        self._adjust_article(texts)
        self._restore_capital(texts)
        if len(texts) == 1:
            return Edit(*self._slot.span, texts[self._anchor.index])
        texts = {index: text for index, text in texts.items() if text != self._get_text({}, index)} or texts
        if edit := build_edit(self._slot.sentence, self._words, texts):
            return edit
        raise MismatchError("needs a change that would damage the markup")

    def _get_text(self, texts: dict[int, str], index: int) -> str:
        """Return the new text of the word at `index`, or else its text in the source."""
        if index in texts:
            return texts[index]
        sentence = self._slot.sentence
        return sentence.source[slice(*sentence.to_source_span(self._words[index].span))]

    def _adjust_article(self, texts: dict[int, str]) -> None:
        """Choose `a` or `an` before each changed word."""
        for index in [index for index in texts if index - 1 not in texts]:
            article = self._find_article_before(index)
            following = next(
                filter(None, (self._get_text(texts, later) for later in range(index, len(self._words)))), ""
            )
            if article and article.index not in texts and following:
                text = choose_article(following if not self._is_all_caps else following.lower())
                if text != article.text:
                    is_upper = self._get_text({}, article.index)[0].isupper()
                    texts[article.index] = text.upper() if is_upper and self._is_all_caps else text

    def _find_article_before(self, index: int) -> Word | None:
        """Return the `an` or `a` before the word at `index`, unless `a` is a letter: `plan A`, `let a denote`."""
        parse = self._slot.parse
        index -= 1
        while parse.get_text(index) in _OPENING_PUNCTUATION:
            index -= 1
        word = parse.get_word(index)
        if word is None or word.text != "a":
            return word if word and word.text == "an" else None
        precedes_verb = TAGS.names[self._slot.target.tag] in _FINITE_OR_BARE_TAGS
        return None if precedes_verb or word.upos != "DET" else word

    def _restore_capital(self, texts: dict[int, str]) -> None:
        """If the first changed word had a capital, give it to the first word that takes its position."""
        first = min(texts)
        if first == self._anchor.index or not self._get_text({}, first)[0].isupper():
            return
        for index in range(first, len(self._words)):
            if text := self._get_text(texts, index):
                texts[index] = _capitalize_initial(text)
                return

    @cached_property
    def _is_all_caps(self) -> bool:
        """Whether the target is in upper case and is not an acronym: `CEO` gives `boss`."""
        sentence = self._slot.sentence
        if not sentence.cased_text[slice(*self._slot.unit.span)].isupper():
            return False
        return self._lexicon.is_candidate(self._slot.target.lemma) or sentence.is_all_caps


def _capitalize_initial(text: str) -> str:
    return text[:1].upper() + text[1:]


def _is_title_case(text: str) -> bool:
    return all(word.istitle() for word in re.findall(r"\b[^\W\d_]{4,}", text))


def _capitalize_title_word(word: str) -> str:
    return word if word in _TITLE_CASE_EXCEPTIONS else word.title()
