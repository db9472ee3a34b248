"""Find the unit that an English selection stands for: a connective, a quantifier, a particle verb or an idiom.

`data/units.txt` lists the closed classes, in lines such as `clause: because, since ; due to the fact that`. The phrases
before the semicolon can replace each other and those after it. The first line whose class fits the context applies.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from motjuste.languages.en.complements import is_passive
from motjuste.languages.en.tags import ADJ, ADV, TAGS, VERB
from motjuste.languages.en.words import DEGREE_WORDS, PARTICLES, PREPOSITIONS
from motjuste.languages.frames import FrameEntry
from motjuste.languages.language import Language, Unit
from motjuste.languages.syntax import Parse, Word

_MAX_PHRASE_LENGTH = 4
_EDGE_UPOS = ("DET", "PRON", "AUX", "PART", "CCONJ", "PUNCT")
"""A selection that is not a listed phrase loses these words at its edges."""
_FUNCTION_RELATIONS = ("case", "mark", "det", "cc", "aux", "fixed")
_CONTRACTIONS = ("n't", "'s", "'m", "'d", "'re", "'ve", "'ll")


class _ClosedClassEntry(NamedTuple):
    words: tuple[str, ...]
    word_class: str
    substitutes: tuple[str, ...]


def find_unit(language: Language, sentence: str, parse: Parse, words: Sequence[Word]) -> Unit | None:
    """See `Language.find_unit`."""
    if unit := _find_closed_class_unit(sentence, parse, words):
        return unit
    if len(words) > 1:
        selection = Unit.from_words(sentence, words)
        if language.lexicon.get_analyses(selection.text):
            return selection
        words = _trim_selection(words)
        if len(words) > 1:
            return Unit.from_words(sentence, words)
    (word,) = words
    unit = _find_particle_verb(language, word) or _find_listed_phrase(language, sentence, parse, word)
    if unit or not _has_substitutes(language, parse, word):
        return unit
    return replace(
        Unit.from_words(sentence, words), pos=ADJ if _is_participial_adjective(language, parse, word) else None
    )


def _find_closed_class_unit(sentence: str, parse: Parse, selection: Sequence[Word]) -> Unit | None:
    """Return the longest phrase of `data/units.txt` that contains `selection` and whose class fits the context."""
    first, last = selection[0], selection[-1]
    for offset, entry in _load_closed_classes().get(first.text, ()):
        start = first.index - offset
        if parse.get_text(start) != entry.words[0] or parse.get_text(start + len(entry.words) - 1) != entry.words[-1]:
            continue
        words = parse.words[start : start + len(entry.words)]
        is_match = tuple(word.text for word in words) == entry.words and last in words
        if is_match and _CLASS_PREDICATES[entry.word_class](parse, words):
            return replace(Unit.from_words(sentence, words), substitutes=entry.substitutes)
    return None


@cache
def _load_closed_classes() -> dict[str, list[tuple[int, _ClosedClassEntry]]]:
    """Map each word to the entries that contain it, longest first, each with the word's offset in it."""
    entries = defaultdict(list)
    for line in (Path(__file__).parent / "data" / "units.txt").read_text(encoding="utf-8").splitlines():
        word_class, _, phrases = line.partition(":")
        substitutes = [phrase.strip() for phrase in phrases.partition(";")[0].split(",") if phrase.strip()]
        for phrase in filter(None, map(str.strip, phrases.replace(";", ",").split(","))):
            others = tuple(substitute for substitute in substitutes if substitute != phrase)
            entry = _ClosedClassEntry(tuple(phrase.split()), word_class, others)
            for offset, word in enumerate(entry.words):
                entries[word].append((offset, entry))
    return {word: sorted(group, key=lambda pair: -len(pair[1].words)) for word, group in entries.items()}


def _is_preposition(parse: Parse, words: Sequence[Word]) -> bool:
    following = parse.get_word(words[-1].index + 1)
    if following is None or following.tag == "VB":
        return False
    if len(words) > 1:
        is_coordinator = words[0].has_relation("cc") or (words[-1].text == "as" and words[-1].has_relation("mark"))
        return not is_coordinator
    (word,) = words
    if word.text in ("like", "including"):
        return word.has_relation("case") and word.head is not None and word.head.has_relation("nmod")
    # A common preposition has many senses, and is often governed. It is listed only as a substitute.
    return word.has_relation("case") and word.text not in (*PREPOSITIONS, "during")


def _is_subordinator(parse: Parse, words: Sequence[Word]) -> bool:
    if len(words) > 1:
        return words[-1].text == "case" or any(word.has_relation("mark") for word in words)
    # `as` and `since` also express time, `while` time or contrast, and `if` an indirect question.
    (word,) = words
    clause = word.head
    has_subject = clause is not None and clause.find_child("nsubj", "expl") is not None
    return word.text not in ("as", "since", "while", "if") and word.has_relation("mark") and has_subject


def _is_conjunction(parse: Parse, words: Sequence[Word]) -> bool:
    first = words[0]
    if first.text != "but":
        return len(words) > 1 and first.has_relation("cc", "advmod")
    # After a negation, `but` means `rather`.
    is_correction = any(word.text in ("not", "n't", "no") for word in parse.words[: first.index])
    return first.index > 0 and first.has_relation("cc") and not is_correction


def _is_adverbial(parse: Parse, words: Sequence[Word]) -> bool:
    """Single words are left to the model. A phrase must not govern the next word: `as a result of`."""
    if len(words) == 1:
        return False
    last = words[-1]
    following_text = parse.get_text(last.index + 1)
    governs_next = following_text in ("of", "to", "with", "as", "that")
    has_dependents = any(child not in words for word in words for child in word.find_children("det", "amod", "obj"))
    is_modifier = last.head is not None and last.head.index == last.index + 1 and last.has_relation("amod", "compound")
    is_clause = words[0].has_relation("nsubj") and following_text != ","
    return not (governs_next or has_dependents or is_modifier or is_clause)


def _create_quantifier_predicate(
    noun_tag: str, *, is_partitive: bool = False
) -> Callable[[Parse, Sequence[Word]], bool]:
    """Return a predicate for a quantifier that starts a noun phrase whose head has `noun_tag`."""

    def is_quantifier(parse: Parse, words: Sequence[Word]) -> bool:
        previous, following = parse.get_word(words[0].index - 1), parse.get_word(words[-1].index + 1)
        if previous and (previous.text in DEGREE_WORDS or previous.tag in ("DET", "JJ") or previous.text == "'s"):
            return False
        if (
            following is None
            or words[-1].has_relation("advmod")
            or following.upos == "NUM"
            or following.text in DEGREE_WORDS
        ):
            return False
        has_determiner = following.tag == "DET" or following.upos == "PRON"
        return has_determiner == is_partitive and _find_head_noun_tag(parse, following) == noun_tag

    return is_quantifier


def _find_head_noun_tag(parse: Parse, first: Word) -> str | None:
    """Return the tag of the last noun in the noun phrase that starts with `first`."""
    if first.text in ("them", "us", "you"):
        return "NNS"
    word = first
    while (
        word.head
        and word.head.index > word.index
        and word.has_relation("det", "amod", "compound", "advmod", "nmod:poss")
    ):
        word = word.head
    return word.tag


_CLASS_PREDICATES: dict[str, Callable[[Parse, Sequence[Word]], bool]] = {
    "preposition": _is_preposition,
    "clause": _is_subordinator,
    "infinitive": lambda parse, words: len(words) > 1,
    "fixed": lambda parse, words: True,
    "conjunction": _is_conjunction,
    "adverb": _is_adverbial,
    "singular": _create_quantifier_predicate("NN"),
    "plural": _create_quantifier_predicate("NNS"),
    "mass": _create_quantifier_predicate("NN"),
    "plural partitive": _create_quantifier_predicate("NNS", is_partitive=True),
    "mass partitive": _create_quantifier_predicate("NN", is_partitive=True),
}


def _trim_selection(words: Sequence[Word]) -> Sequence[Word]:
    """Drop the articles, pronouns, auxiliaries and final preposition at the edges, and a particle verb's object."""
    if words[0].upos == "ADP" and words[-1].upos != "ADP":
        return words
    content_indices = [index for index, word in enumerate(words) if word.upos not in (*_EDGE_UPOS, "ADP")]
    if not content_indices:
        return words[:1]
    first = words[content_indices[0]]
    if first.find_child("compound:prt") in words:
        return [first]
    return words[content_indices[0] : content_indices[-1] + 1]


def _find_particle_verb(language: Language, word: Word) -> Unit | None:
    """Return the particle verb of which `word` is the verb or the particle, even if an object separates them."""
    verb = word.head if word.head and word.text in PARTICLES and word.has_relation("compound:prt") else word
    if verb.upos != "VERB":
        return None
    for particle in verb.children:
        if particle.index < verb.index or particle.text not in PARTICLES or word not in (verb, particle):
            continue
        phrase = f"{verb.text} {particle.text}"
        entry = _get_phrase_entry(language, phrase, VERB)
        if particle.has_relation("compound:prt"):
            return Unit([verb, particle], phrase if entry else verb.text, VERB)
        if entry and particle.has_relation("advmod") and "literal" not in entry.flags:
            return Unit([verb, particle], phrase, VERB)
    return None


def _find_listed_phrase(language: Language, sentence: str, parse: Parse, word: Word) -> Unit | None:
    """Return the longest idiom of the lexicon that contains `word`, such as `take place` or `at once`."""
    for words in _iter_phrases(parse, word):
        phrase = " ".join(member.text for member in words)
        if phrase not in language.lexicon.word_ids:
            continue
        pos = VERB if words[0].upos == "VERB" else ADV
        entry = _get_phrase_entry(language, phrase, pos)
        if entry and "literal" not in entry.flags and _is_idiom(language, words, word, pos):
            return Unit(words, phrase, pos)
    return None


def _iter_phrases(parse: Parse, word: Word) -> Iterator[Sequence[Word]]:
    """Yield the runs of words that contain `word`, longest first, and then any verb phrase that an object splits."""
    for length in range(_MAX_PHRASE_LENGTH, 1, -1):
        for start in range(max(0, word.index - length + 1), min(word.index, len(parse.words) - length) + 1):
            yield parse.words[start : start + length]
    verb = word.head if word.head and word.has_relation("obl") else word
    for noun in verb.find_children("obl"):
        # `take the cost into account`
        if word in (verb, noun) and [child.index for child in noun.children] == [noun.index - 1]:
            yield [verb, noun.children[0], noun]


def _is_idiom(language: Language, words: Sequence[Word], selected: Word, pos: int) -> bool:
    """Return whether the parse makes `words` one phrase, whose meaning the `selected` word does not have alone."""
    inner = [word for word in words if word.head in words]
    if pos == ADV:
        has_dependents = any(
            child not in words
            for word in words
            for child in word.children
            if not child.has_relation("punct", "advmod", "cc", "conj")
        )
        # In `very well` or `next morning`, each word keeps its own meaning.
        is_free_phrase = len(words) == 2 and (
            words[0].text in DEGREE_WORDS - {"so", "as"} or words[0].has_relation("amod")
        )
        is_modifier = words[-1].has_relation("amod", "compound") and words[-1].head not in words
        return len(inner) == len(words) - 1 and not (has_dependents or is_free_phrase or is_modifier)
    verb, last = words[0], words[-1]
    if (
        selected.has_relation("advmod")
        or any(word.tag == "DET" for word in words)
        or last.has_relation("amod", "compound")
    ):
        return False
    if len(words) == 2 and last.text in PREPOSITIONS:
        # The verb's own frames cover `depend on`, but not `look after`.
        entry = _get_phrase_entry(language, verb.text, VERB)
        return selected is verb and not (entry and entry.has_slot(last.text))
    return len(inner) >= len(words) - 1 - int(last.text in PREPOSITIONS)


def _get_phrase_entry(language: Language, form: str, pos: int) -> FrameEntry | None:
    """Return the frames of the lemma of an inflected word or phrase, if it may be offered as `pos`."""
    lexicon = language.lexicon
    lemmas = (lemma for lemma, tag in lexicon.get_analyses(form) if TAGS.pos[tag] == pos)
    entries = (language.frames.get_entry(lexicon.words[lexicon.get_standard_lemma(lemma)], pos) for lemma in lemmas)
    return next((entry for entry in entries if entry and entry.frames), None)


def _is_participial_adjective(language: Language, parse: Parse, word: Word) -> bool:
    """Return whether `word` is a participle whose preposition only its adjective governs: `scared of`."""
    preposition = parse.get_text(word.index + 1)
    if word.tag != "VBN" or preposition == "by" or preposition not in PREPOSITIONS or not is_passive(word):
        return False
    entries = (_get_phrase_entry(language, word.text, pos) for pos in (ADJ, VERB))
    return [bool(entry and entry.has_slot(preposition)) for entry in entries] == [True, False]


def _has_substitutes(language: Language, parse: Parse, word: Word) -> bool:
    """Return False for a function word, and for a word that its construction fixes."""
    following = parse.get_text(word.index + 1)
    if word.has_relation(*_FUNCTION_RELATIONS) and word.upos not in ("NOUN", "ADJ", "VERB") and following != ",":
        return False
    if word.text in _CONTRACTIONS or (following in _CONTRACTIONS and word.upos in ("VERB", "AUX")):
        return False
    if word.has_relation("cop"):
        subject = word.head.find_child("nsubj", "expl") if word.head else None
        return following != "not" and (subject is None or subject.index < word.index)
    if (
        word.text in ("next", "last")
        and word.head
        and word.has_relation("amod")
        and not word.head.find_child("det", "nmod:poss")
    ):
        return False
    if word.has_relation("amod") and word.head and word.head.upos == "NUM":
        # `in early 1900`
        return False
    # `day after day`, `from year to year`
    is_reduplicated = any(
        parse.get_text(word.index + 2 * step) == word.text and parse.get_text(word.index + step) in PREPOSITIONS
        for step in (-1, 1)
    )
    if is_reduplicated:
        return False
    if word.text == "going" and following == "to" and word.find_child("xcomp"):
        return False
    if (word.text in ("own", "same") and word.upos == "ADJ") or (word.text == "got" and word.find_child("aux")):
        return False
    if word.text in ("more", "most", "less", "least", "as", "how"):
        return word.has_relation("amod") and word.text == "more"
    if word.text in ("so", "too") and word.head and word.head.upos in ("ADJ", "ADV"):
        # `so good that we stayed`, `too good to miss`, `so much`
        return not word.head.find_child("ccomp", "advcl", "xcomp", "parataxis") and following not in ("much", "many")
    entry = language.frames.get_entry(word.text, ADJ)
    return not (entry and "det" in entry.flags and not word.has_relation("advmod") and word.upos != "NOUN")
