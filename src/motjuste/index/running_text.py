"""Tokenize running text, and mark the boundaries that no n-gram may cross."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from motjuste.index.sources import BLOCK_SIZE
from motjuste.text.document import strip_markup
from motjuste.text.markup.marks import OPAQUE
from motjuste.text.sentences import find_sentence_boundaries
from motjuste.text.tokenization import tokenize

BOUNDARY_TERM = ""

# The spacing of pre-tokenized corpora: `well @-@ known`, `did n't`, `the dog 's`.
_PRETOKENIZED_PATTERN = re.compile(r" (?:@([-,.])@ |(?<=\w )(?=(?:['’](?:[stdm]|re|ve|ll)|n['’]t)(?![\w'’])))")
# Parsing markup is slow, and few sentences contain any of the characters that it requires.
_MARKUP_HINT_PATTERN = re.compile(r"[<`$\\@{}*_~\[\]&]|://|www\.")
_INNER_BOUNDARY_PATTERN = re.compile(f"{OPAQUE}|\n\n")


def tokenize_running_text(blocks: Iterable[str]) -> Iterator[list[str]]:
    """Yield the terms of one file, a block at a time, with `BOUNDARY_TERM` after each sentence."""
    remainder = ""
    for block in blocks:
        text = remainder + block
        # The last sentence may continue in the next block.
        boundaries = find_sentence_boundaries(text)[:-1]
        terms = []
        for start, end in pairwise(boundaries):
            terms += _tokenize_sentence(text[start:end])
            terms.append(BOUNDARY_TERM)
        remainder = text[boundaries[-1] :]
        if len(remainder) > BLOCK_SIZE:
            # To bound memory, split a very long sentence at whitespace, without a boundary.
            split_offset = max(remainder.rfind(" "), remainder.rfind("\n"))
            if split_offset <= 0:
                split_offset = len(remainder)
            terms += _tokenize_sentence(remainder[:split_offset])
            remainder = remainder[split_offset:]
        yield terms
    yield [*_tokenize_sentence(remainder), BOUNDARY_TERM]


def _tokenize_sentence(sentence: str) -> list[str]:
    sentence = _PRETOKENIZED_PATTERN.sub(r"\1", sentence)
    if _MARKUP_HINT_PATTERN.search(sentence):
        sentence = strip_markup(sentence)
    elif OPAQUE not in sentence:
        return tokenize(sentence)
    # Code, formulas and URLs are boundaries. Invisible markup, such as emphasis, is not.
    first_segment, *other_segments = _INNER_BOUNDARY_PATTERN.split(sentence.strip())
    terms = tokenize(first_segment)
    for segment in other_segments:
        terms += [BOUNDARY_TERM, *tokenize(segment)]
    return terms
