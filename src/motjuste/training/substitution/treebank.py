"""Read a Universal Dependencies treebank as running text, with its words aligned to the normalized sentence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from motjuste.errors import InputError
from motjuste.languages.language import Language
from motjuste.text.normalization import NormalizedSentence
from motjuste.text.tokenization import find_word_spans
from motjuste.types import Span
from motjuste.utils.text_io import read_text

_CONLLU_COLUMN_COUNT = 10


class TaggedWord(NamedTuple):
    span: Span
    tags: list[int]
    """Every tag that is consistent with the treebank's annotation."""
    lemma: str
    upos: str
    head: int
    """An index into `TaggedSentence.tokens`. A root is its own head."""
    relation: str


@dataclass(frozen=True, slots=True)
class TaggedSentence:
    sentence: str
    tokens: list[TaggedWord]
    """The words and the punctuation marks."""

    @property
    def words(self) -> list[TaggedWord]:
        return [token for token in self.tokens if find_word_spans(self.sentence, token.span)]


def is_treebank(path: Path) -> bool:
    return ".conllu" in (suffix.lower() for suffix in path.suffixes)


def read_treebank(path: Path, language: Language) -> list[TaggedSentence]:
    """Read a CoNLL-U file."""
    sentences = []
    rows: list[list[str]] = []
    for line_number, line in enumerate([*read_text(path, newline=None).split("\n"), ""], 1):
        if line.strip() and not line.startswith("#"):
            columns = line.split("\t")
            if len(columns) != _CONLLU_COLUMN_COUNT:
                raise InputError(
                    f"{path}, line {line_number}: expected {_CONLLU_COLUMN_COUNT} tab-separated CoNLL-U columns, "
                    f"not {len(columns)}."
                )
            rows.append(columns)
        elif rows:
            sentences.append(_parse_sentence(rows, language))
            rows = []
    sentences = [sentence for sentence in sentences if sentence.words]
    if not sentences:
        raise InputError(f"The treebank {path} has no tagged words.")
    return sentences


def _parse_sentence(rows: Sequence[Sequence[str]], language: Language) -> TaggedSentence:
    """Rebuild a sentence's text, and align its words with it.

    A multiword token, such as `3-4 don't` or `3-4 du`, gives the surface form of the rows after it. Each of those words
    takes a prefix of that form if it matches one, and the last word takes the remainder.
    """
    text = ""
    spans: dict[str, Span] = {}
    merged_ids: dict[str, list[str]] = {}
    """By the id of each aligned word: the ids of the words that share its span, as `de` shares `du` with `le`."""
    unaligned_ids: list[str] = []
    last_word_id = 0
    offset = 0
    unaligned_text = ""
    for row_id, form, *_, misc in rows:
        if not (id_match := re.fullmatch(r"(\d+)(?:-(\d+))?", row_id)):
            continue
        word_id, range_end = int(id_match[1]), id_match[2]
        if word_id > last_word_id:
            last_word_id = int(range_end or word_id)
            offset = len(text)
            unaligned_text = form
            text += form if "SpaceAfter=No" in misc else f"{form} "
        if range_end:
            continue
        unaligned_ids.append(row_id)
        is_last_word = word_id == last_word_id
        # The `de` of `des` is a prefix of it only by accident.
        if is_last_word or (unaligned_text.startswith(form) and unaligned_text[len(form) :] != "s"):
            length = len(unaligned_text) if is_last_word else len(form)
            spans[row_id], merged_ids[row_id], unaligned_ids = (offset, offset + length), unaligned_ids, []
            offset += length
            unaligned_text = unaligned_text[length:]
    sentence = NormalizedSentence(text, (0, len(text)))
    spans = {row_id: sentence.to_normalized_span(span) for row_id, span in spans.items()}
    # Normalization removes some symbols.
    spans = {row_id: (start, end) for row_id, (start, end) in spans.items() if sentence.text[start:end].strip()}
    rows_by_id = {row[0]: row for row in rows}
    indices = {merged_id: index for index, row_id in enumerate(spans) for merged_id in merged_ids[row_id]}
    tokens = []
    for index, (row_id, span) in enumerate(spans.items()):
        _, _, lemma, upos, xpos, features, _, relation, *_ = rows_by_id[row_id]
        feature_values = dict(feature.partition("=")[::2] for feature in features.split("|"))
        tags = [
            language.tags.ids[name] for name in language.convert_treebank_tags(upos, xpos, feature_values, relation)
        ]
        # A contraction takes the arc of its first word whose head is outside it.
        members = (rows_by_id[merged_id] for merged_id in merged_ids[row_id])
        _, _, _, upos, _, _, head_id, relation, *_ = next(
            (row for row in members if row[6] not in merged_ids[row_id]), rows_by_id[row_id]
        )
        tokens.append(TaggedWord(span, tags, lemma, upos, indices.get(head_id, index), relation))
    return TaggedSentence(sentence.text, tokens)
