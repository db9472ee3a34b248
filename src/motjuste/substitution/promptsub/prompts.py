"""Format and tokenize the paper's four prompt templates, and the answers that continue them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from motjuste.errors import InputError
from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.lexicon import UNKNOWN_LEMMA, Lexicon
from motjuste.types import Span

TEMPLATES = ("base", "info", "aug", "ex")
"""Each adds to the one before: the target's position, part of speech and lemma; list answers; retrieved synonyms."""
MAX_NEW_TOKENS = 12

_POS_NAMES = ("noun", "verb", "adjective", "adverb")
_WORD_OR_PUNCTUATION = re.compile(r"\w+(?:-\w+)*|'\w+|\S")
_MAX_SEQUENCE_TOKENS = 1024
_MAX_ANSWER_TOKENS = 64


@dataclass(frozen=True)
class PromptStyle:
    """The prompt settings that a model was trained with. The field names are keys of its manifest's `style`."""

    template: str = "aug"
    context: int = 40
    """The number of words and punctuation marks that a prompt quotes on each side of the target."""
    spaced: bool = False
    """Whether each quoted word starts with a space, so that it has the same tokens as in running text."""
    length_penalty: float = 1.0
    """An answer's log-probability is divided by its token count to this power."""

    def __post_init__(self) -> None:
        if self.template not in TEMPLATES:
            raise InputError(f"Unknown template {self.template!r:.40}. Choose from: {', '.join(TEMPLATES)}.")
        if not isinstance(self.context, int) or self.context < 1:
            raise InputError(f"`context` must be a positive integer, not {self.context!r:.40}.")

    @property
    def has_lists(self) -> bool:
        """Whether the template has a second form, used in training, whose answer lists several substitutes."""
        return self.template in ("aug", "ex")


class PromptBuilder:
    """Builds prompts and answers in one `style`, for a transformers `tokenizer` and model `config`."""

    def __init__(self, lexicon: Lexicon, style: PromptStyle, tokenizer: Any, config: Any) -> None:
        if tokenizer.eos_token_id is None:
            raise InputError(
                "The model's tokenizer has no end-of-text token. "
                "The promptsub method needs a causal language model that has one, such as gpt2."
            )
        self.lexicon = lexicon
        self.style = style
        self.tokenizer = tokenizer
        self.eos_token_id: int = tokenizer.eos_token_id
        self._word_prefix = " " if style.spaced else ""
        max_positions = getattr(config.get_text_config(), "max_position_embeddings", None) or _MAX_SEQUENCE_TOKENS
        self._max_answer_tokens = min(_MAX_ANSWER_TOKENS, max_positions // 2)
        self._max_prompt_tokens = min(max_positions, _MAX_SEQUENCE_TOKENS) - self._max_answer_tokens

    def format_prompt(self, sentence: str, span: Span, target: WordAnalysis, *, as_list: bool = False) -> str:
        """Return the prompt, which ends with the answer's opening quote. `as_list` selects the list form."""
        context, target_position = self._extract_context(sentence, span)
        quoted_word = self._quote_words([sentence[slice(*span)]])
        if self.style.template == "base":
            return f'the {quoted_word} in the sentence "{context}" can be substituted with "'
        quoted_lemma = self._quote_words([self._get_lemma_text(target)])
        synonyms_clause = ""
        if self.style.template == "ex":
            synonyms = self._find_synonyms(target)
            synonyms_clause = f" with synonyms {self._quote_words(synonyms)}" if synonyms else " with none synonyms"
        predicate = "best substituted" if self.style.has_lists and not as_list else "substituted"
        return (
            f'at position {target_position} in the sentence, "{context}", the {_POS_NAMES[target.pos]} {quoted_word}, '
            f'derived from the lemma {quoted_lemma}{synonyms_clause}, can be {predicate} with "'
        )

    def encode_prompt(self, sentence: str, span: Span, target: WordAnalysis, *, as_list: bool = False) -> list[int]:
        """Tokenize `format_prompt`'s text. A prompt that is too long for the model is truncated on the left."""
        prompt = self.format_prompt(sentence, span, target, as_list=as_list)
        return self._tokenize(prompt, add_special_tokens=True)[-self._max_prompt_tokens :]

    def encode_answer(self, substitutes: Sequence[str]) -> list[int]:
        """Tokenize the continuation of a prompt: `substitutes`, a closing quote, a period and the end-of-text token."""
        answer = self._quote_words(substitutes).removeprefix('"') + "."
        return [*self._tokenize(answer), self.eos_token_id][: self._max_answer_tokens]

    def get_banned_tokens(self, target: WordAnalysis) -> list[int]:
        """Return the token sequence that an answer may not contain: the target's lemma."""
        return self._tokenize(self._word_prefix + self._get_lemma_text(target))

    def decode_substitute(self, answer: Sequence[int]) -> str:
        """Return an answer's text before its closing quote, or an empty string if it has no closing quote."""
        word, closing_quote, _ = str(self.tokenizer.decode(answer)).partition('"')
        return word.strip(" ,.") if closing_quote else ""

    def _extract_context(self, sentence: str, span: Span) -> tuple[str, int]:
        """Return the part of `sentence` that a prompt quotes, and the count of its words and marks before `span`."""
        start, end = span
        left_starts = [match.start() for match in _WORD_OR_PUNCTUATION.finditer(sentence, 0, start)]
        right_ends = [match.end() for match in _WORD_OR_PUNCTUATION.finditer(sentence, end)]
        left_starts = left_starts[-self.style.context :]
        right_ends = right_ends[: self.style.context]
        return sentence[min(left_starts, default=start) : max(right_ends, default=end)], len(left_starts)

    def _tokenize(self, text: str, *, add_special_tokens: bool = False) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=add_special_tokens, split_special_tokens=True))

    def _quote_words(self, words: Sequence[str]) -> str:
        return ", ".join(f'"{self._word_prefix}{word}"' for word in words)

    def _get_lemma_text(self, target: WordAnalysis) -> str:
        return target.word if target.lemma == UNKNOWN_LEMMA else self.lexicon.words[target.lemma]

    def _find_synonyms(self, target: WordAnalysis) -> list[str]:
        """Return the synonyms from every sense with the target's part of speech. There is no sense disambiguation."""
        senses = self.lexicon.get_senses(target.lemma, target.pos)
        _, member_lemmas, _ = self.lexicon.sense_members.gather_rows(senses)
        synonym_lemmas = set(member_lemmas.tolist()) - {target.lemma, UNKNOWN_LEMMA}
        return sorted({self.lexicon.words[lemma].replace(" ", "-") for lemma in synonym_lemmas})
