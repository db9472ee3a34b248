"""Parse WordNet's database files (see the wndb(5) and senseidx(5) manual pages), and derive relations from them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from motjuste.languages.lexicon import Relation
from tools.lexicons import ADJ, ADV, NOUN, VERB

_FILE_NAME_BY_POS = {NOUN: "noun", VERB: "verb", ADJ: "adj", ADV: "adv"}
# Data files give the synset type as a letter, and sense keys as a digit. `s` and `5` are adjective satellites.
_POS_BY_SYNSET_TYPE = dict(zip("nvars12345", (NOUN, VERB, ADJ, ADV, ADJ) * 2, strict=True))
_PERSON_LEXICOGRAPHER_FILE = 18
_POINTER_FIELD_COUNT = 4
_OFFENSIVE_DOMAINS = {"ethnic slur", "disparagement", "obscenity"}
_MAX_SIBLING_COUNT = 40

# WordNet's pointer symbols.
_ANTONYM = "!"
_HYPERNYM = "@"
_HYPONYM = "~"
_SIMILAR_TO = "&"
_ALSO_SEE = "^"
_VERB_GROUP = "$"
_DERIVATION = "+"
_PERTAINYM = "\\"
"""From an adverb, this points to the adjective that it is derived from."""
_USAGE_DOMAIN = ";u"
_DERIVED_ADVERB = "adverb"
"""Not in WordNet: the inverse of an adverb's _PERTAINYM."""


@dataclass(eq=False)
class Synset:
    pos: int
    words: list[str]
    definition: str
    is_person: bool
    is_satellite: bool
    pointers: dict[str, list[Synset]] = field(default_factory=lambda: defaultdict(list))
    word_counts: dict[str, float] = field(default_factory=dict)
    """How often each word has this sense: its count in sense-tagged text, smoothed by the sense's rank."""

    def follow_pointers(self, *symbols: str) -> list[Synset]:
        return [synset for symbol in symbols for synset in self.pointers.get(symbol, ())]

    @property
    def is_offensive(self) -> bool:
        if any(_OFFENSIVE_DOMAINS.intersection(domain.words) for domain in self.follow_pointers(_USAGE_DOMAIN)):
            return True
        return re.search(r"(offensive|derogatory|disparaging) (term|name)", self.definition) is not None


def read_synsets(directory: Path) -> list[Synset]:
    synsets = {}
    pointers = []
    for pos, file_name in _FILE_NAME_BY_POS.items():
        for line in (directory / f"data.{file_name}").read_text().splitlines():
            # The license text is indented.
            if line.startswith(" "):
                continue
            header, gloss = line.split(" | ", 1)
            offset, lexicographer_file, synset_type, word_count, *fields = header.split()
            # Each word is followed by its lexical id.
            words_end = 2 * int(word_count, 16)
            synset = synsets[pos, offset] = Synset(
                pos,
                words=[re.sub(r"\(\w+\)$", "", word).replace("_", " ") for word in fields[:words_end:2]],
                definition=gloss.split('"')[0],
                is_person=int(lexicographer_file) == _PERSON_LEXICOGRAPHER_FILE,
                is_satellite=synset_type == "s",
            )
            pointer_count, *fields = fields[words_end:]
            pointer_fields = fields[: _POINTER_FIELD_COUNT * int(pointer_count)]
            pointers += [(synset, *pointer) for pointer in batched(pointer_fields, _POINTER_FIELD_COUNT, strict=True)]
    for synset, symbol, offset, synset_type, _ in pointers:
        target = synsets[_POS_BY_SYNSET_TYPE[synset_type], offset]
        synset.pointers[symbol].append(target)
        if synset.pos == ADV and symbol == _PERTAINYM:
            target.pointers[_DERIVED_ADVERB].append(synset)
    for line in (directory / "index.sense").read_text().splitlines():
        sense_key, offset, rank, count = line.split()
        word, lexical_sense = sense_key.split("%")
        synset = synsets[_POS_BY_SYNSET_TYPE[lexical_sense[0]], offset]
        synset.word_counts[word.replace("_", " ")] = int(count) + 1 / int(rank) ** 0.5
    return list(synsets.values())


def read_irregular_forms(directory: Path) -> dict[tuple[str, int], list[str]]:
    """Return the forms in WordNet's exception lists, by lemma and part of speech."""
    forms = defaultdict(list)
    for pos, file_name in _FILE_NAME_BY_POS.items():
        for line in (directory / f"{file_name}.exc").read_text().splitlines():
            form, *lemmas = line.split()
            for lemma in lemmas:
                forms[lemma, pos].append(form)
    return forms


def find_relations(synset: Synset) -> dict[Synset, Relation]:
    """Return the related synsets that have the same part of speech, each with its closest relation."""
    parents = synset.follow_pointers(_SIMILAR_TO if synset.is_satellite else _HYPERNYM)
    sibling_groups = [parent.follow_pointers(_SIMILAR_TO, _HYPONYM) for parent in parents]
    roots = synset.follow_pointers(_PERTAINYM, _DERIVATION)
    antonyms = _find_antonyms(synset)
    indirect_antonyms = []
    for neighbor in synset.follow_pointers(_HYPERNYM, _ALSO_SEE, _SIMILAR_TO, _VERB_GROUP):
        indirect_antonyms += _find_antonyms(neighbor)
    for antonym in antonyms:
        indirect_antonyms += antonym.follow_pointers(_HYPONYM, _VERB_GROUP)
    derived_synonyms = []
    for root in roots:
        for root_antonym in _find_antonyms(root):
            indirect_antonyms += root_antonym.follow_pointers(_DERIVATION, _DERIVED_ADVERB)
        for root_synonym in (root, *root.follow_pointers(_SIMILAR_TO, _HYPERNYM)):
            derived_synonyms += root_synonym.follow_pointers(_DERIVATION, _DERIVED_ADVERB)
    # In order of precedence.
    synsets_by_relation = {
        Relation.SYNONYM: [synset],
        Relation.ANTONYM: antonyms,
        Relation.SIMILAR: synset.follow_pointers(_SIMILAR_TO, _ALSO_SEE, _VERB_GROUP),
        Relation.BROADER: synset.follow_pointers(_HYPERNYM),
        Relation.NARROWER: synset.follow_pointers(_HYPONYM),
        Relation.CONTRARY: indirect_antonyms,
        Relation.SIBLING: [
            sibling for group in sibling_groups if len(group) <= _MAX_SIBLING_COUNT for sibling in group
        ],
        Relation.DERIVED: derived_synonyms,
    }
    relations: dict[Synset, Relation] = {}
    for relation, related_synsets in synsets_by_relation.items():
        for related_synset in related_synsets:
            if related_synset.pos == synset.pos:
                relations.setdefault(related_synset, relation)
    return relations


def _find_antonyms(synset: Synset) -> list[Synset]:
    """Return the antonyms of `synset`. Adjectives form clusters, and only a cluster's head has an antonym pointer."""
    if synset.pos == ADV:
        adjectives = [root for root in synset.follow_pointers(_PERTAINYM) if root.pos == ADJ]
        adjective_antonyms = [antonym for adjective in adjectives for antonym in _find_antonyms(adjective)]
        derived_adverbs = [
            adverb for antonym in adjective_antonyms for adverb in antonym.follow_pointers(_DERIVED_ADVERB)
        ]
        return synset.follow_pointers(_ANTONYM) + derived_adverbs
    heads = synset.follow_pointers(_SIMILAR_TO) if synset.is_satellite else [synset]
    antonyms = [antonym for head in heads for antonym in head.follow_pointers(_ANTONYM)]
    return antonyms + [satellite for antonym in antonyms for satellite in antonym.follow_pointers(_SIMILAR_TO)]
