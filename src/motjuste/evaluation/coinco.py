"""CoInCo, Concepts in Context (Kremer, Erk, Padó and Thater 2014)."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from motjuste.evaluation.files import create_corrupt_data_error, find_data_file
from motjuste.evaluation.items import Item, Rankings
from motjuste.evaluation.metrics import pool_semeval_candidates, score_semeval_item
from motjuste.evaluation.substitution import SubstitutionDataset
from motjuste.utils.text_io import read_text

_FILE_PATTERNS = ("coinco*.xml", "coinco*.xml.gz")
_POS_BY_PENN_INITIAL = {"N": "NOUN", "V": "VERB", "J": "ADJ", "R": "ADV"}


def read(directory: Path, split: str) -> list[Item]:
    """Return the items of an official split. As in papers, targets that are marked as problematic are skipped."""
    path = find_data_file(directory, *_FILE_PATTERNS)
    split_ids = None
    if split != "all":
        split_ids = set(read_text(find_data_file(directory, f"{split}set-tokenIDs.txt")).split())
    markup = read_text(path)
    try:
        items = [
            item
            for sentence in ElementTree.fromstring(markup).iter("sent")
            for item in _iter_sentence_items(sentence)
            if split_ids is None or item.id in split_ids
        ]
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise create_corrupt_data_error(f"{path} is not CoInCo's XML ({error})") from error
    if not items:
        raise create_corrupt_data_error(f"{path} has no {split} target")
    return items


def read_candidates(directory: Path, _split: str) -> Rankings:
    return pool_semeval_candidates(read(directory, "all"))


def _iter_sentence_items(sentence: ElementTree.Element) -> Iterator[Item]:
    text = sentence.findtext("targetsentence", "").strip()
    end = 0
    for token in sentence.iter("token"):
        attributes = token.attrib
        start = text.index(attributes["wordform"], end)
        end = start + len(attributes["wordform"])
        counts: Counter[str] = Counter()
        for substitute in token.iter("subst"):
            counts[substitute.attrib["lemma"]] += int(substitute.attrib["freq"])
        votes = {lemma: count for lemma, count in counts.items() if count > 0}
        if votes and attributes.get("problematic") != "yes":
            pos = _POS_BY_PENN_INITIAL.get(attributes["posMASC"][:1])
            yield Item(attributes["id"], text, (start, end), attributes["lemma"], pos, votes)


DATASET = SubstitutionDataset(read, score_semeval_item, read_candidates, file_patterns=_FILE_PATTERNS)
