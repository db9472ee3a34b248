"""CLOTH (Xie, Lai, Dai and Hovy 2018): cloze tests that teachers wrote for learners of English."""

import json
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from motjuste.evaluation.files import create_corrupt_data_error, find_data_file
from motjuste.evaluation.queries import (
    SENTENCE,
    ClozeItem,
    QueryLength,
    QuerySample,
    has_sentence_length,
    is_alphabetic_word,
    sample_without_replacement,
)
from motjuste.evaluation.search import SearchDataset
from motjuste.text.sentences import find_sentence_span
from motjuste.text.tokenization import tokenize
from motjuste.utils.text_io import read_text

_OPTION_LETTERS = ("A", "B", "C", "D")
_ANSWER_GRADE = 2
_DISTRACTOR_GRADE = 1

_BLANK = re.compile(r"_+")
_BLANK_NUMBER_PATTERNS = (re.compile(r"(?<!\d)\d{1,2}\s*(?=_)"), re.compile(r"(?<=_)\s*\d{1,2}(?!\d)"))
_EXTRA_SPACES = re.compile(r" +(?=[ .,;:!?])")
_UNSPACED_SENTENCE_BOUNDARY = re.compile(r"(?<=[a-z]{2}[.!?])(?=[A-Z])")
_PUNCTUATION_DROPPED_FROM_WINDOWS = frozenset(',;:"()[]{}')
_CONTRACTIONS = {
    "can't": "can not",
    "won't": "will not",
    "shan't": "shall not",
    "n't": " not",
    "'m": " am",
    "'re": " are",
    "'ve": " have",
    "'ll": " will",
    "'d": " would",
}


@dataclass(frozen=True, slots=True)
class _Blank:
    answer: str
    grades: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class _Passage:
    segments: list[str]
    """The text before each blank, then the text after the last."""
    blanks: list[_Blank]


def sample_items(directory: Path, split: str, lengths: Sequence[QueryLength], count: int) -> QuerySample:
    """Sample uniformly over the windows that contain exactly one blank, or over the blanks in their sentences."""
    passages = [_parse_passage(name, text) for name, text in sorted(_read_passage_files(directory, split).items())]
    return QuerySample({length: sample_without_replacement(_list_items(passages, length), count) for length in lengths})


def _list_items(passages: Sequence[_Passage], length: QueryLength) -> list[ClozeItem]:
    if length == SENTENCE:
        return [item for passage in passages for item in _iter_sentence_items(passage)]
    return [item for passage in passages for item in _iter_window_items(passage, length)]


def _read_passage_files(directory: Path, split: str) -> Mapping[str, str | bytes]:
    """Return each passage's JSON by name, from a directory tree or a tar archive."""
    pattern = f"{split}/*/[!.]*.json"
    first_path = find_data_file(directory, pattern, f"*/{pattern}", "*.tar", "*.tar.*")
    if first_path.suffix == ".json":
        return {_get_passage_name(path): read_text(path) for path in first_path.parents[2].glob(pattern)}
    try:
        with tarfile.open(first_path) as archive:
            return {
                _get_passage_name(PurePath(member.name)): file.read()
                for member in archive
                if member.isfile() and PurePath(member.name).match(pattern) and (file := archive.extractfile(member))
            }
    except (tarfile.TarError, lzma.LZMAError, zlib.error, OSError, EOFError) as error:
        raise create_corrupt_data_error(f"{first_path} is not a complete tar archive") from error


def _get_passage_name(path: PurePath) -> str:
    """Return SPLIT/LEVEL/FILE, so that an archive and its extracted copy sort in the same order."""
    return "/".join(path.parts[-3:])


def _parse_passage(name: str, text: str | bytes) -> _Passage:
    try:
        record = json.loads(text)
        blanks = [
            _parse_blank(options, letter) for options, letter in zip(record["options"], record["answers"], strict=True)
        ]
        article = record["article"]
        for pattern in _BLANK_NUMBER_PATTERNS:
            # A passage numbers its blanks if most have an adjacent number. Otherwise such a number is part of the text.
            if len(pattern.findall(article)) > max(len(blanks) / 2, 1):
                article = pattern.sub(" ", article)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise create_corrupt_data_error(f"{name} is not a CLOTH passage ({error})") from error
    segments = _BLANK.split(_UNSPACED_SENTENCE_BOUNDARY.sub(" ", article))
    if len(segments) != len(blanks) + 1:
        raise create_corrupt_data_error(f"{name} has {len(segments) - 1} blanks but {len(blanks)} answers")
    return _Passage(segments, blanks)


def _parse_blank(options: list[str], answer_letter: str) -> _Blank:
    answer = options[_OPTION_LETTERS.index(answer_letter)].strip()
    # A one-word wildcard cannot match a distractor of several words, so it must not count in the ideal ranking.
    distractors = filter(str.isalpha, (option.strip().lower() for option in options))
    return _Blank(answer, dict.fromkeys(distractors, _DISTRACTOR_GRADE) | {answer.lower(): _ANSWER_GRADE})


def _iter_window_items(passage: _Passage, length: int) -> Iterator[ClozeItem]:
    segments = [_tokenize_for_windows(segment) for segment in passage.segments]
    context_length = length - 1
    for blank, before, after in zip(passage.blanks, segments[:-1], segments[1:], strict=True):
        left_context = before[-context_length:]
        tokens = [*left_context, blank.answer.lower(), *after[:context_length]]
        for start in range(len(tokens) - length + 1):
            window = tokens[start : start + length]
            if all(map(is_alphabetic_word, window)):
                yield ClozeItem.from_window(window, len(left_context) - start, blank.grades)


def _tokenize_for_windows(text: str) -> list[str]:
    text = text.lower()
    for contraction, expansion in _CONTRACTIONS.items():
        text = text.replace(contraction, expansion)
    return [token for token in tokenize(text) if token not in _PUNCTUATION_DROPPED_FROM_WINDOWS]


def _iter_sentence_items(passage: _Passage) -> Iterator[ClozeItem]:
    """Yield each blank in its sentence, whose other blanks are filled with their answers."""
    text = ""
    answer_offsets = []
    for blank, segment in zip(passage.blanks, passage.segments[:-1], strict=True):
        text += f"{segment} "
        answer_offsets.append(len(text))
        text += f"{blank.answer} "
    text += passage.segments[-1]
    for blank, start in zip(passage.blanks, answer_offsets, strict=True):
        end = start + len(blank.answer)
        sentence_start, sentence_end = find_sentence_span(text, (start, end))
        before = _EXTRA_SPACES.sub("", text[sentence_start:start])
        after = _EXTRA_SPACES.sub("", text[end:sentence_end])
        item = ClozeItem.from_text(before, blank.answer.lower(), after, blank.grades)
        if is_alphabetic_word(item.answer) and has_sentence_length(item.words):
            yield item


DATASET = SearchDataset(sample_items)
