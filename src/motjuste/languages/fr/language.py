"""The French implementation of `Language`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import override

import numpy as np

from motjuste.languages import get_data_directory
from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.fr import elision
from motjuste.languages.fr.morphology import Morphology
from motjuste.languages.fr.realization import CandidateInflector
from motjuste.languages.fr.tags import FINITE_TAGS, TAGS, VERB, convert_treebank_tags
from motjuste.languages.fr.units import UnitFinder
from motjuste.languages.fr.verb_lemmas import ETRE_VERBS
from motjuste.languages.language import InflectedCandidate, Language, Slot, Unit
from motjuste.languages.lexicon import encode_entry
from motjuste.languages.syntax import Parse, Word
from motjuste.types import Span
from motjuste.utils.arrays import FloatArray

_REFLEXIVE_PREFIX = re.compile(r"(?:[mts](?:e |')|[nv]ous )(?:en |y )?(?=\w)")
_ENCLITICS = re.compile(r"(?:-(?:t|je|tu|ils?|elles?|on|[nv]ous|ce|[mt]oi|les?|la|lui|leur|en|y|ci|là))+\Z")
_INVERTED_SUBJECT = re.compile(r"-(?:t-)?(?:je|tu|ils?|elles?|on|[nv]ous)\b(?!-)")
_ACCENTED_INITIALS = {"e": "éêè", "a": "àâ", "i": "î", "o": "ô", "c": "ç"}


@dataclass(frozen=True, slots=True)
class _TagConstraint:
    """After `left_context`, a word has one of the tags that start with `tag_prefixes`, if the lexicon lists any."""

    left_context: re.Pattern[str]
    tag_prefixes: tuple[str, ...]
    lemmas: Collection[str] = ()
    """The lemmas that the constraint applies to. If empty, it applies to all."""


_AFTER_AUXILIARY = r"(?:-[\w-]+)? (?:(?:pas|jamais|déjà|beaucoup|longtemps) )?\Z"
"""An optional inverted subject, then an optional adverb."""
_TAG_CONSTRAINTS = (
    # A subject pronoun and its clitics precede a finite verb.
    _TagConstraint(
        re.compile(
            r"(?<![\w-])(?:(?:je|tu|ils?|on) |j')(?:(?:ne|[mts]e|les?|la|lui|leur|[nv]ous|y|en) |[nmtsl]')*\Z",
            re.IGNORECASE,
        ),
        FINITE_TAGS,
    ),
    # `avoir`, except in `il y a`, precedes a past participle.
    _TagConstraint(
        re.compile(rf"(?<![\w-])(?<!\by )(?:ai|as|a|avons|avez|ont|avai[st]|avaient|aura|aurait){_AFTER_AUXILIARY}"),
        ("V.K.ms",),
    ),
    # `être` precedes the past participle of a verb that takes it. `mort` is often an adjective.
    _TagConstraint(
        re.compile(rf"(?<![\w-])(?:suis|es|est|sommes|êtes|sont|étai[st]|étaient|sera|serait){_AFTER_AUXILIARY}"),
        ("V.K.",),
        ETRE_VERBS - {"mourir"},
    ),
)
_LOOKBEHIND_LENGTH = 40
_ALLOWED_TAG_SMOOTHING = 0.01
_ENCLITIC_WORD = r"-(?:t-)?(?:je|tu|ils?|elles?|on|[nv]ous|ce|[mt]oi|[mt](?=')|les?|la|lui|leur|en|y)\b'?"


class French(Language):
    base_models = MappingProxyType(
        {"fast": "xlm-roberta-base", "search": "xlm-roberta-base", "best": "xlm-roberta-base"}
    )
    sentence_encoder = "paraphrase-multilingual-MiniLM-L12-v2"
    tags = TAGS
    word_pattern = re.compile(
        rf"rendez-vous|(?:aujourd|quelqu|presqu)'\w+|\w+'|{_ENCLITIC_WORD}|\d+(?:[.,:/]\d+)+"
        rf"|\w+(?:(?!{_ENCLITIC_WORD})-\w+)*|\.{{2,}}|\S",
        re.IGNORECASE,
    )
    has_lemma_head = True
    stop_words = frozenset(
        "ne pas plus jamais non ni rien guère aucun aucune oui où quand comment pourquoi combien que là ici en être "
        "suis es est sommes êtes sont étais était étions étiez étaient fut furent sera seront serait seraient soit "
        "soient été étant serai seras serons serez serais serions seriez sois soyons soyez fût".split()
    )
    protected_words = frozenset(
        "ne pas point plus jamais non ni rien guère personne aucun aucunement nul nullement sans peu peine moins "
        "rarement zéro deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize vingt "
        "trente quarante cinquante soixante cent mille million milliard dizaine douzaine quinzaine vingtaine "
        "trentaine centaine millier demi moitié tiers quart double triple premier second deuxième troisième "
        "quatrième cinquième sixième septième huitième neuvième dixième vingtième centième "
        "onzième douzième treizième quatorzième quinzième seizième millième midi minuit "
        "seconde minute heure jour semaine mois an décennie siècle mètre kilomètre gramme kilo tonne litre hectare "
        "euro dollar centime".split()
    )
    has_elision = True
    has_spaced_question_mark = True
    baseline_calibration = MappingProxyType({"dropout": (36.81, -0.55), "layers": (3.61, -44.0)})

    @override
    def find_unit(self, sentence: str, parse: Parse, words: Sequence[Word]) -> Unit | None:
        return self._unit_finder.find_unit(sentence, parse, words)

    @override
    def strip_enclitics(self, word: str) -> str:
        return word if self.lexicon.get_analyses(word) else _ENCLITICS.sub("", word)

    @override
    def constrain_tags(self, sentence: str, span: Span, tag_probs: FloatArray) -> FloatArray:
        start, end = span
        analyses = self.lexicon.get_analyses(sentence[start:end].lower())
        has_inverted_subject = _INVERTED_SUBJECT.match(sentence, end)
        context_start = max(0, start - _LOOKBEHIND_LENGTH)
        for constraint in _TAG_CONSTRAINTS:
            allowed_tags = [
                tag
                for lemma, tag in analyses
                if TAGS.names[tag].startswith(constraint.tag_prefixes)
                and (not constraint.lemmas or self.lexicon.words[lemma] in constraint.lemmas)
            ]
            if not allowed_tags:
                continue
            if has_inverted_subject or constraint.left_context.search(sentence, context_start, start):
                # An auxiliary is also a verb.
                verb_tags = [*allowed_tags, TAGS.ids["AUX"]]
                constrained_probs = np.zeros_like(tag_probs)
                constrained_probs[verb_tags] = tag_probs[verb_tags]
                constrained_probs[allowed_tags] += _ALLOWED_TAG_SMOOTHING
                constrained_probs /= constrained_probs.sum()
                return constrained_probs
        return tag_probs

    @override
    def analyze_target(self, word: str, tag_probs: FloatArray, pos: int | None = None) -> WordAnalysis:
        word = self._restore_initial_accent(word)
        if (prefix := _REFLEXIVE_PREFIX.match(word)) and not self.lexicon.get_analyses(word):
            remainder = word[prefix.end() :]
            target = self.analyze_target(remainder, tag_probs[-len(self.split_words(remainder)) :], pos)
            pronominal_lemma = self._get_pronominal_lemma(self.lexicon.words[target.lemma])
            if pronominal_lemma:
                target = replace(target, entries=(*target.entries, encode_entry(pronominal_lemma, VERB)))
            return replace(target, word=word)
        head, _, remainder = word.partition(" ")
        if remainder and (verb_phrase := self._analyze_verb_phrase(head, remainder, tag_probs, pos)):
            return replace(verb_phrase, word=word)
        if remainder and not self.lexicon.get_analyses(word):
            # An unlisted phrase takes the tag of its first word, or is adverbial if that is a function word.
            starts_with_content_word = tag_probs[0].argmax() < TAGS.content_tag_count
            if pos is not None:
                tag_probs = tag_probs[[tag_probs[:, : TAGS.content_tag_count][:, TAGS.pos == pos].sum(1).argmax()]]
            else:
                tag_probs = tag_probs[:1] if starts_with_content_word else TAGS.encode_one_hot("R")
        return self._block_pronominal_lemma(super().analyze_target(word, tag_probs, pos))

    @override
    def convert_treebank_tags(self, upos: str, xpos: str, features: Mapping[str, str], relation: str) -> list[str]:
        return convert_treebank_tags(upos, features, relation)

    @override
    def inflect_candidates(self, slot: Slot, lemmas: Iterable[int]) -> Iterator[InflectedCandidate | None]:
        inflector = CandidateInflector(self._morphology, self.frames, slot)
        return (inflector.inflect_lemma(self.lexicon.words[lemma]) for lemma in lemmas)

    @override
    def inflect_user_candidates(self, slot: Slot, words: Iterable[str]) -> Iterator[InflectedCandidate]:
        inflector = CandidateInflector(self._morphology, self.frames, slot)
        for word in words:
            lemma = self.lemmatize_candidate(word, slot.target.pos)
            yield inflector.inflect_user_word(word, self.lexicon.words[lemma])

    @cached_property
    def _morphology(self) -> Morphology:
        return Morphology(self.lexicon)

    @cached_property
    def _unit_finder(self) -> UnitFinder:
        return UnitFinder(self._morphology, self.frames, get_data_directory(self.code) / "expressions.txt")

    def _get_pronominal_lemma(self, infinitive: str) -> int:
        """Return the lemma id of `se` followed by `infinitive`, or UNKNOWN_LEMMA."""
        return self.lexicon.get_lemma_id(elision.join_words("se", infinitive))

    def _restore_initial_accent(self, word: str) -> str:
        """Return the listed spelling of `word`, since a capital is often typed without its accent: `Evidemment`."""
        spellings = (word, *(initial + word[1:] for initial in _ACCENTED_INITIALS.get(word[:1], "")))
        return next(filter(self.lexicon.get_analyses, spellings), word)

    def _analyze_verb_phrase(
        self, head: str, remainder: str, tag_probs: FloatArray, pos: int | None
    ) -> WordAnalysis | None:
        """Analyze a phrase whose first word is a verb, or return None if it is not one.

        The lexicon lists `mettre en place` only in the infinitive, and only its first word is conjugated.
        """
        lexicon = self.lexicon
        target = super().analyze_target(head, tag_probs[:1], VERB)
        if not target.lemma:
            return None
        infinitive = f"{lexicon.words[target.lemma]} {remainder}"
        phrase_lemma = lexicon.get_lemma_id(infinitive) or self._get_pronominal_lemma(infinitive)
        if pos is None:
            is_only_verbal = phrase_lemma and not lexicon.get_analyses(f"{head} {remainder}")
            if not is_only_verbal and super().analyze_target(head, tag_probs[:1]).pos != VERB:
                return None
        elif pos != VERB:
            return None
        if phrase_lemma:
            target = replace(
                target,
                lemma=phrase_lemma,
                entries=(encode_entry(phrase_lemma, VERB),),
                own_lemmas=target.own_lemmas | {phrase_lemma},
            )
        return self._block_pronominal_lemma(target)

    def _block_pronominal_lemma(self, target: WordAnalysis) -> WordAnalysis:
        """Add a verb's pronominal lemma to `own_lemmas`: `se lever` is not a substitute for `lever`."""
        if target.pos != VERB or not target.lemma:
            return target
        pronominal_lemma = self._get_pronominal_lemma(self.lexicon.words[target.lemma])
        return replace(target, own_lemmas=target.own_lemmas | {pronominal_lemma}) if pronominal_lemma else target


LANGUAGE = French
