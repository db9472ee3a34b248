"""Score an untuned masked model on the queries of `motjuste eval`, as a baseline. Needs the `train` extra.

python benchmarks/untuned_model.py cloth data/cloth --lengths 3,5,sentence
python benchmarks/untuned_model.py text held-out.txt --lang fr --model FacebookAI/xlm-roberta-base --lengths 5
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from common import create_parser
from peers import DISTILBERT
from transformers import AutoModelForMaskedLM, AutoTokenizer

from motjuste.errors import MotjusteError
from motjuste.evaluation.runner import evaluate
from motjuste.phrases.query import parse_query
from motjuste.phrases.syntax import Literal
from motjuste.text.tokenization import detokenize
from motjuste.types import Phrase

BPE_SPACE = "Ġ"


class UntunedSearcher:
    """Answers single-wildcard queries with the most probable tokens that are whole lower-case words."""

    def __init__(self, model_name: str) -> None:
        self.signature = f"untuned@{model_name}"
        self._tokenizer = AutoTokenizer.from_pretrained(model_name)
        self._model = AutoModelForMaskedLM.from_pretrained(model_name, dtype=torch.float32).eval()
        self._model.base_model.register_forward_hook(self._select_mask_states)
        # SentencePiece and byte-level BPE prefix the tokens that follow a space. WordPiece prefixes the others.
        spaced_token = self._tokenizer.tokenize("a the")[-1]
        self._space_prefix = spaced_token.removesuffix("the")
        self._is_first_word_spaced = self._tokenizer.tokenize("the")[0] == spaced_token
        self._words_by_id: dict[int, str] = {}
        spaced_ids = []
        for token, token_id in self._tokenizer.get_vocab().items():
            word = token.removeprefix(self._space_prefix)
            if self._space_prefix == BPE_SPACE:
                word = self._tokenizer.convert_tokens_to_string([word])
            if word.isalpha() and word.islower():
                self._words_by_id[token_id] = word
                if token.startswith(self._space_prefix):
                    spaced_ids.append(token_id)
        vocabulary_ids = torch.arange(self._model.config.vocab_size)
        self._is_word = torch.isin(vocabulary_ids, torch.tensor(list(self._words_by_id)))
        self._is_spaced_word = torch.isin(vocabulary_ids, torch.tensor(spaced_ids))

    def search_many(self, queries: list[str], *, top: int) -> list[list[Phrase]]:
        texts = [format_masked_text(query, self._tokenizer.mask_token) for query in queries]
        # A batch has texts of equal length, so it needs no padding.
        texts_by_length = defaultdict(list)
        for text, token_ids in zip(texts, self._tokenizer(texts)["input_ids"], strict=True):
            texts_by_length[len(token_ids)].append(text)
        results: dict[str, list[Phrase]] = {}
        for batch in texts_by_length.values():
            results.update(zip(batch, self._fill_masks(batch, top), strict=True))
        return [results[text] for text in texts]

    @torch.inference_mode()
    def _fill_masks(self, texts: list[str], top: int) -> list[list[Phrase]]:
        mask_token = self._tokenizer.mask_token
        input_ids = torch.tensor(self._tokenizer(texts)["input_ids"])
        self._is_mask_token = input_ids == self._tokenizer.mask_token_id
        is_allowed = torch.stack([self._get_allowed_tokens(text.partition(mask_token)[0]) for text in texts])
        top_logits, top_ids = self._model(input_ids).logits[:, 0].masked_fill(~is_allowed, -torch.inf).topk(top)
        return [
            [
                Phrase(text.replace(mask_token, word), [word], probability, count=None, estimate=None)
                for word, probability in zip(map(self._words_by_id.__getitem__, ids), probabilities, strict=True)
            ]
            for text, ids, probabilities in zip(texts, top_ids.tolist(), top_logits.softmax(1).tolist(), strict=True)
        ]

    def _get_allowed_tokens(self, prefix: str) -> torch.Tensor:
        """Return a vocabulary mask. A word that is attached to `prefix`, as in `l'eau`, has no space prefix."""
        is_spaced = prefix.endswith(" ") if prefix else self._is_first_word_spaced
        return self._is_spaced_word if is_spaced or not self._space_prefix else self._is_word & ~self._is_spaced_word

    def _select_mask_states(self, _module: object, _inputs: object, output: Any) -> None:
        """Pass only the mask tokens' hidden states to the LM head, which dominates the cost."""
        output.last_hidden_state = output.last_hidden_state[self._is_mask_token][:, None]


def format_masked_text(query: str, mask_token: str) -> str:
    (nodes,) = parse_query(query).sequences
    return detokenize(term for node in nodes for term in (node.terms if isinstance(node, Literal) else [mask_token]))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("benchmark", choices=("wikitext", "cloth", "text"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DISTILBERT, help="a masked model's hub name or directory")
    parser.add_argument("--json", action="store_true")
    eval_options = parser.add_argument_group("options of `motjuste eval`")
    eval_options.add_argument("--split")
    eval_options.add_argument("--lang")
    eval_options.add_argument("--lengths")
    eval_options.add_argument("--queries", type=int)
    arguments = parser.parse_args()
    try:
        report = evaluate(
            arguments.benchmark,
            arguments.data,
            systems={"untuned": UntunedSearcher(arguments.model)},
            split=arguments.split,
            lang=arguments.lang,
            lengths=arguments.lengths,
            queries=arguments.queries,
        )
    except (MotjusteError, OSError, ValueError) as error:
        parser.error(str(error).splitlines()[0])
    if arguments.json:
        print(json.dumps(report.to_json()))
    else:
        report.print_tables()


if __name__ == "__main__":
    main()
