"""SemDis 2014 (Fabre, Tanguy, Van de Cruys and others): lexical substitution in French."""

import html
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from motjuste.errors import InputError
from motjuste.evaluation.answer_files import SEMEVAL_LINE_FORMATS, LineFormat
from motjuste.evaluation.detokenization import detokenize_french
from motjuste.evaluation.files import create_corrupt_data_error, find_data_file
from motjuste.evaluation.items import POS_BY_SEMEVAL_TAG, Item, Predictions, Rankings, merge_votes
from motjuste.evaluation.ls07 import GoldVotes, read_gold_votes, read_instances
from motjuste.evaluation.metrics import count_best_and_oot_votes, score_normalized_votes
from motjuste.evaluation.statistics import ItemScore
from motjuste.evaluation.substitution import SubstitutionDataset
from motjuste.text.normalization import normalize_characters
from motjuste.utils.text_io import read_text

_GOLD_FILE_PATTERN = "*gold*"
_REWRITE_RULE = re.compile(r"([^()]+)\(([^()]+)\)\s*-->(.+)")


def resolve_gold_version(directory: Path, split: str) -> str:
    """Return v1 or v2. The one test split has two gold versions, and `test` means the earliest in `directory`."""
    return min(_read_gold_versions(directory)) if split == "test" else split


def read(directory: Path, split: str) -> list[Item]:
    """Return the items that have gold substitutes, in file order."""
    version = resolve_gold_version(directory, split)
    sentences_path = find_data_file(directory, "*semdis*test*.xml", "*.xml")
    gold = _read_gold_versions(directory).get(version)
    if gold is None:
        raise InputError(f"{directory} has no gold {version}. Gold v1 has integer votes, and v2 has decimal scores.")
    rewrites = _read_rewrite_rules(find_data_file(directory, "mapping.txt"))
    items = []
    for instance in read_instances(sentences_path, gold):
        lemma = _normalize_spelling(html.unescape(instance.lemma))
        text, span = detokenize_french(*map(html.unescape, instance.context))
        pos = POS_BY_SEMEVAL_TAG[instance.tag]
        votes = merge_votes(gold[instance.id], lambda word: _canonicalize_word(word, {}))
        target = f"{lemma}.{instance.tag}"
        items.append(Item(instance.id, text, span, lemma, pos, votes, group=target, rewrites=rewrites.get(target, {})))
    if missing_ids := {item_id for item_id, votes in gold.items() if votes} - {item.id for item in items}:
        raise create_corrupt_data_error(f"{sentences_path} lacks item {min(missing_ids, key=int)}, which has gold")
    return items


def normalize_predictions(items: Sequence[Item], predictions: Predictions) -> Predictions:
    """Rewrite guesses in the forms that the gold file uses, and drop duplicates."""

    def normalize_rankings(rankings: Rankings) -> Rankings:
        return {
            item.id: list(dict.fromkeys(_canonicalize_word(word, item.rewrites) for word in rankings[item.id]))
            for item in items
            if item.id in rankings
        }

    return Predictions(ranked=normalize_rankings(predictions.ranked), best=normalize_rankings(predictions.best))


def score_item(item: Item, predictions: Predictions) -> dict[str, ItemScore]:
    best_votes, oot_votes = count_best_and_oot_votes(item, predictions)
    total_votes = sum(item.votes.values())
    return {
        "BEST": (best_votes / total_votes, 1),
        "OOT": (oot_votes / total_votes, 1),
        **score_normalized_votes(item, best_votes, oot_votes),
    }


def _canonicalize_word(word: str, rewrites: Mapping[str, str]) -> str:
    """Apply `rewrites`, and drop a reflexive `se`.

    The header of mapping.txt drops `se` from every verb, but its rules list only the verbs that participants submitted.
    """
    word = _normalize_spelling(word)
    non_reflexive = word.removeprefix("se ")
    return rewrites.get(word) or rewrites.get(non_reflexive, non_reflexive)


def _normalize_spelling(word: str) -> str:
    """Spell `word` as the data set's files do, with `oe` for `œ` and `se appuyer` for `s'appuyer`."""
    return re.sub(r"^s' ?", "se ", " ".join(normalize_characters(word).split())).replace("œ", "oe")


def _read_gold_versions(directory: Path) -> dict[str, GoldVotes]:
    """Return the gold files in `directory` by version, of which there must be at least one."""
    find_data_file(directory, _GOLD_FILE_PATTERN)
    versions: dict[str, GoldVotes] = {}
    for path in sorted(directory.glob(_GOLD_FILE_PATTERN)):
        gold = read_gold_votes(path)
        counts = [count for votes in gold.values() for count in votes.values()]
        if not counts:
            raise create_corrupt_data_error(f"{path} contains no gold substitutes")
        version = "v1" if all(count.is_integer() for count in counts) else "v2"
        if versions.setdefault(version, gold) != gold:
            raise InputError(f"{path} is a second gold {version}. Keep one file of each version in the directory.")
    return versions


def _read_rewrite_rules(path: Path) -> dict[str, dict[str, str]]:
    """Parse mapping.txt. Return the replacement for each guess, by target (`lemma.pos`)."""
    rules: dict[str, dict[str, str]] = {}
    for line_number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        match = _REWRITE_RULE.fullmatch(line)
        if match is None:
            raise InputError(f"{path}, line {line_number}: expected 'answer(lemma.pos)-->form'.")
        guess, target, replacement = map(_normalize_spelling, match.groups())
        rules.setdefault(target, {})[guess] = replacement
    if not rules:
        raise create_corrupt_data_error(f"{path} contains no rules")
    return rules


DATASET = SubstitutionDataset(
    read,
    score_item,
    resolve_split=resolve_gold_version,
    normalize_predictions=normalize_predictions,
    # Ten guesses must remain after pairs such as `se lever` and `lever` are merged.
    top=20,
    line_formats=SEMEVAL_LINE_FORMATS | {".txt": LineFormat("::", " ; ", 10)},
    uses_fractions=True,
)
