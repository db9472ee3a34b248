"""Morphological analysis: combine a tagger's probabilities with the lexicon to choose a word's tag and lemma."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from motjuste.languages.lexicon import UNKNOWN_LEMMA, Lexicon, encode_entry
from motjuste.types import PARTS_OF_SPEECH
from motjuste.utils.arrays import FloatArray

_UNLISTED_TAG_WEIGHT = 0.003
"""The weight of a tag that the lexicon does not list for a word. A listed tag has weight 1."""
_UNLISTED_PHRASE_TAG_WEIGHT = _UNLISTED_TAG_WEIGHT**3
_POS_SMOOTHING = 0.004
_SELF_LEMMA_PENALTY = 0.5
"""In Zipf units: `better` is primarily the comparative of `good`, and `glasses` the plural of `glass`."""


class Tagset:
    """A language's tags. The ids are the content tags, grouped by part of speech, followed by `other_tags`.

    `inflections` lists the tags of each part of speech, with that of the dictionary form first. `cross_pos_tags` maps a
    tag to the tags of another part of speech whose words can take the same position.
    """

    def __init__(
        self,
        inflections: Mapping[str, Sequence[str]],
        other_tags: Sequence[str],
        cross_pos_tags: Mapping[str, Sequence[str]],
    ) -> None:
        self.inflections = inflections
        pos_by_tag = {tag: pos for pos, pos_name in enumerate(PARTS_OF_SPEECH) for tag in inflections[pos_name]}
        self.names = [*pos_by_tag, *other_tags]
        self.ids = {name: tag_id for tag_id, name in enumerate(self.names)}
        self.content_tag_count = len(pos_by_tag)
        self.pos = np.array(list(pos_by_tag.values()))
        """The part of speech of each content tag, as an index into PARTS_OF_SPEECH."""
        self.smoothing = _POS_SMOOTHING / np.bincount(self.pos)[self.pos]
        """Additive smoothing for each content tag. Every part of speech has the same total, whatever its tag count."""
        self.lemma_tags = [self.ids[inflections[pos_name][0]] for pos_name in PARTS_OF_SPEECH]
        """The tag of the dictionary form of each part of speech."""
        self.compatible_tags = [[self.ids[name] for name in (tag, *cross_pos_tags.get(tag, ()))] for tag in pos_by_tag]
        """For each content tag, the tags that a substitute may have, starting with the tag itself."""

    def encode_one_hot(self, name: str) -> FloatArray:
        """Return one row of tag probabilities, in which the tag `name` is certain."""
        return np.eye(len(self.names))[[self.ids[name]]]


@dataclass(frozen=True, slots=True)
class WordAnalysis:
    word: str
    """The word or phrase, in lower case."""
    tag: int
    pos: int
    lemma: int
    entries: tuple[int, ...]
    """The entries (see `encode_entry`) that apply: `arms` is the plural of `arm`, and also a lemma itself."""
    own_lemmas: frozenset[int]
    """The lemmas that would only repeat the target, and so are not substitutes for it."""


def compute_tag_weights(lexicon: Lexicon, tags: Tagset, word: str) -> FloatArray:
    """Return the lexicon's weight for each content tag of `word`: 1 if the tag is listed, and close to 0 if not."""
    unlisted_weight = _UNLISTED_PHRASE_TAG_WEIGHT if " " in word else _UNLISTED_TAG_WEIGHT
    weights = np.full(tags.content_tag_count, unlisted_weight, np.float32)
    weights[[tag for _, tag in lexicon.get_analyses(word)]] = 1
    return weights


def analyze_word(
    lexicon: Lexicon, tags: Tagset, word: str, tag_probs: FloatArray, pos: int | None = None
) -> WordAnalysis:
    """Choose the tag and lemma of `word`, given a tagger's `tag_probs`. `pos` overrides the part of speech."""
    analyses = lexicon.get_analyses(word)
    tag_scores = compute_tag_weights(lexicon, tags, word) * (tag_probs[: tags.content_tag_count] + tags.smoothing)
    if pos is None:
        pos = int(np.bincount(tags.pos, tag_scores).argmax())
    tag = int(np.where(tags.pos == pos, tag_scores, 0).argmax())

    matching_lemmas = [lemma for lemma, listed_tag in analyses if listed_tag == tag]
    if not matching_lemmas:
        matching_lemmas = [lemma for lemma, listed_tag in analyses if tags.pos[listed_tag] == pos]
    word_as_lemma = lexicon.get_lemma_id(word)
    if len(matching_lemmas) > 1:
        lemma = max(matching_lemmas, key=partial(_score_lemma, lexicon, word, pos))
    elif matching_lemmas:
        lemma = matching_lemmas[0]
    else:
        # An adjective can be used as a noun, and the reverse, without being listed as one.
        stems = (lemma for lemma, _ in analyses if word.startswith(lexicon.words[lemma]))
        lemma = word_as_lemma or next(stems, UNKNOWN_LEMMA)
    lemma = lexicon.get_standard_lemma(lemma)

    if matching_lemmas:
        lemma_pos_pairs = [(matching_lemma, pos) for matching_lemma in matching_lemmas]
    else:
        lemma_pos_pairs = [(listed_lemma, int(tags.pos[listed_tag])) for listed_lemma, listed_tag in analyses]
    entries = {
        encode_entry(lexicon.get_standard_lemma(entry_lemma), entry_pos) for entry_lemma, entry_pos in lemma_pos_pairs
    }
    if word_as_lemma:
        entries |= {encode_entry(word_as_lemma, int(tags.pos[tag_id])) for tag_id in tags.compatible_tags[tag]}
    own_lemmas = _find_own_lemmas(lexicon, word, lemma, analyses)
    return WordAnalysis(word, tag, pos, lemma, tuple(sorted(entries)), own_lemmas)


def _score_lemma(lexicon: Lexicon, word: str, pos: int, lemma: int) -> float:
    """Return the Zipf frequency of `lemma` with part of speech `pos`, less a penalty if it is `word` itself."""
    penalty = _SELF_LEMMA_PENALTY if lexicon.words[lemma] == word else 0.0
    return float(lexicon.zipf[lemma] + np.log10(lexicon.pos_fractions[pos, lemma]) - penalty)


def _find_own_lemmas(lexicon: Lexicon, word: str, lemma: int, analyses: list[tuple[int, int]]) -> frozenset[int]:
    """Return the lemmas of every analysis of `word`, and those that are a subphrase or a form of `lemma`."""
    own_lemmas = {lexicon.get_standard_lemma(listed_lemma) for listed_lemma, _ in analyses}
    # `known` is not a substitute for `well-known`.
    parts = (lexicon.words[lemma] or word).replace("-", " ").split()
    subphrases = (" ".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end))
    own_lemmas.update(map(lexicon.get_lemma_id, subphrases))
    if lemma < lexicon.candidate_count:
        own_lemmas.update(lexicon.get_lemma_id(lexicon.words[form]) for form in set(lexicon.forms[:, lemma].tolist()))
    return frozenset(own_lemmas - {UNKNOWN_LEMMA})
