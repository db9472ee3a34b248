"""A sentence's dependency parse, with Universal Dependencies relations and parts of speech."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from motjuste.types import Span
from motjuste.utils.arrays import FloatArray


@dataclass(eq=False, slots=True)
class Word:
    """A word or punctuation mark. A contraction that cannot be split, such as French `du`, is one word."""

    index: int
    text: str
    """In lower case."""
    span: Span
    """In the normalized sentence."""
    upos: str
    tag: str
    """The most probable tag of the language's Tagset."""
    relation: str
    """The relation to `head`, with its subtype: `nsubj:pass`."""
    head: Word | None = field(default=None, repr=False)
    children: list[Word] = field(default_factory=list, repr=False)

    def has_relation(self, *relations: str) -> bool:
        """Return whether `relation` is one of `relations` or a subtype of one."""
        return self.relation in relations or self.relation.partition(":")[0] in relations

    def find_children(self, *relations: str) -> list[Word]:
        return [child for child in self.children if child.has_relation(*relations)]

    def find_child(self, *relations: str) -> Word | None:
        return next((child for child in self.children if child.has_relation(*relations)), None)

    def iter_subtree(self) -> Iterator[Word]:
        """Yield this word and its descendants, in no particular order."""
        pending = [self]
        while pending:
            yield (word := pending.pop())
            pending += word.children

    def get_subtree_bounds(self) -> tuple[int, int]:
        """Return the indices of the first and the last word of the subtree, ignoring punctuation at its edges."""
        indices = [word.index for word in self.iter_subtree() if word.upos != "PUNCT" or word is self]
        return min(indices), max(indices)


@dataclass(frozen=True, slots=True)
class Parse:
    words: Sequence[Word]
    tag_probs: FloatArray
    """A row for each word, with the probability of each tag of the language's Tagset."""

    def get_word(self, index: int) -> Word | None:
        return self.words[index] if 0 <= index < len(self.words) else None

    def get_text(self, index: int) -> str:
        """Return the word at `index` in lower case, or "" if `index` is out of range."""
        return self.words[index].text if 0 <= index < len(self.words) else ""

    def find_words(self, span: Span) -> Sequence[Word]:
        """Return the words that overlap a span of the normalized sentence."""
        start = bisect_right(self.words, span[0], key=lambda word: word.span[1])
        return self.words[start : bisect_right(self.words, span[1] - 1, key=lambda word: word.span[0])]


def find_head(words: Sequence[Word]) -> Word:
    """Return the first of `words` whose head is not among them."""
    return next(word for word in words if word.head not in words)
