"""SemEval-2007 task 10 (McCarthy and Navigli 2007), and parsers for its file formats, which SemDis also uses."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from motjuste.errors import InputError
from motjuste.evaluation.benchmarks import get_benchmark_spec
from motjuste.evaluation.detokenization import detokenize_english
from motjuste.evaluation.files import create_corrupt_data_error, find_data_file
from motjuste.evaluation.items import POS_BY_SEMEVAL_TAG, Item, Rankings, merge_votes
from motjuste.evaluation.metrics import pool_semeval_candidates, score_semeval_item
from motjuste.evaluation.substitution import SubstitutionDataset
from motjuste.utils.text_io import read_text

type GoldVotes = dict[str, dict[str, float]]
"""Each substitute's votes, by item id."""

_COMBINED_SENTENCES_NAME = "lst_all.xml"
_COMBINED_GOLD_NAME = "lst_all.gold"
_MAX_TRIAL_ID = 300
_PROPER_NAME_MARKER = "pn"

# The distributed file is not well-formed XML (it has two roots and broken entities), so no XML parser accepts it.
_LEXELT = re.compile(r"""<lexelt\s+item=["']([^".]+)[^">]*\.([nvar])["']\s*>(.*?)</lexelt>""", re.DOTALL)
_INSTANCE = re.compile(r"""<instance\s+id=["'](\d+)["']\s*>(.*?)</instance>""", re.DOTALL)
_CONTEXT = re.compile(r"<context>(.*?)<head>(.+?)</head>(.*?)</context>", re.DOTALL)
_SPLIT_ENTITY = re.compile(r"(&#\d+) ;")
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]+")

_VOTE_COUNT = r"\d{1,9}(?:[.,]\d+)?"
_GOLD_ENTRY = re.compile(rf"([^;\s][^;]*)\s({_VOTE_COUNT})\s*(?:;|$)")
_GOLD_LINE = re.compile(rf"\S.*?\s(\d+)\s+::((?:[^;]+\s{_VOTE_COUNT}\s*(?:;|$))*)")


class Instance(NamedTuple):
    """An `<instance>` of a sentence file, with its entities still escaped."""

    id: str
    lemma: str
    tag: str
    context: tuple[str, ...]
    """The markup before the `<head>`, inside it and after it."""


def read(folder: Path, split: str) -> list[Item]:
    """Return the items of `split` (trial, test or all) that have gold substitutes, in file order."""
    get_benchmark_spec("ls07").validate_split(split)
    if split == "all":
        return read(folder, "trial") + read(folder, "test")
    sentences_path = find_data_file(folder, f"lexsub_{split}.xml", _COMBINED_SENTENCES_NAME)
    gold = {
        item_id: {word: count for word, count in votes.items() if word != _PROPER_NAME_MARKER}
        for item_id, votes in read_gold_votes(find_data_file(folder, f"gold.{split}", _COMBINED_GOLD_NAME)).items()
        if _get_split(item_id) == split
    }
    items = []
    for instance in read_instances(sentences_path, gold):
        text, span = detokenize_english(*map(_decode_markup, instance.context))
        raw_votes = gold[instance.id]
        # In `garden 2;garden  1`, the official scorer sees two words, of which the second ends in a space.
        votes = merge_votes(raw_votes, lambda word: " ".join(word.split()))
        pos = POS_BY_SEMEVAL_TAG[instance.tag]
        items.append(Item(instance.id, text, span, instance.lemma, pos, votes, raw_votes=raw_votes))
    if not items:
        raise create_corrupt_data_error(f"{sentences_path} has no {split} item with gold substitutes")
    return items


def read_candidates(directory: Path, _split: str) -> Rankings:
    """Pool the candidates over every split whose gold file is in `directory`, which may be only one."""
    has_combined_gold = (directory / _COMBINED_GOLD_NAME).exists()
    splits = [split for split in ("trial", "test") if has_combined_gold or (directory / f"gold.{split}").exists()]
    return pool_semeval_candidates([item for split in splits for item in read(directory, split)])


def read_instances(path: Path, gold: GoldVotes) -> Iterator[Instance]:
    """Yield the instances of a sentence file that have votes in `gold`."""
    for lemma, tag, lexelt_markup in _LEXELT.findall(read_text(path)):
        for item_id, instance_markup in _INSTANCE.findall(lexelt_markup):
            if gold.get(item_id):
                context = _CONTEXT.search(instance_markup)
                if context is None:
                    raise create_corrupt_data_error(f"{path}: instance {item_id} has no <head>")
                yield Instance(item_id, lemma, tag, context.groups())


def read_gold_votes(path: Path) -> GoldVotes:
    """Parse a gold file. Words keep the file's spelling, and those with zero votes are dropped."""
    gold: GoldVotes = {}
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        match = _GOLD_LINE.fullmatch(line.strip())
        if match is None:
            raise InputError(f"{path}, line {line_number}: expected 'lemma.pos id :: word count;word count;'.")
        item_id, entries = match.groups()
        votes = ((word, float(count.replace(",", "."))) for word, count in _GOLD_ENTRY.findall(entries))
        gold[item_id] = {word: count for word, count in votes if count}
    return gold


def _get_split(item_id: str) -> str:
    return "trial" if int(item_id) <= _MAX_TRIAL_ID else "test"


def _decode_markup(markup: str) -> str:
    # Entities are unescaped twice, because the source web pages were already escaped (`&amp;gt;`).
    text = html.unescape(html.unescape(_SPLIT_ENTITY.sub(r"\1;", markup)))
    return _NON_ASCII_RUN.sub(lambda match: _repair_mojibake(match[0]), text)


def _repair_mojibake(text: str) -> str:
    """Undo repeated UTF-8 encoding. Some sentences were encoded three times: `ÃƒÂ¢Ã‚Â€Ã‚Â™` is an apostrophe."""
    try:
        encoded = b"".join(char.encode("latin-1" if char <= "\xff" else "cp1252") for char in text)
    except UnicodeEncodeError:
        return text
    try:
        return _repair_mojibake(encoded.decode("utf-8"))
    except UnicodeDecodeError:
        return encoded.decode("cp1252", errors="ignore")


DATASET = SubstitutionDataset(
    read,
    score_semeval_item,
    read_candidates,
    file_patterns=("lexsub_test.xml", "lexsub_trial.xml", _COMBINED_SENTENCES_NAME),
)
