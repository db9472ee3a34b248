"""The `cdlm` baseline: word search by conditional language modeling."""

import re
from functools import partial

import torch

from motjuste.errors import InputError
from motjuste.models.pretrained import enable_autocast
from motjuste.phrases.fill_mask import FillMaskMethod, FillMaskModel
from motjuste.phrases.query import parse_query

MAX_GENERATED_TOKENS = 256

_GRADED_WORD_PATTERN = re.compile(r"([^\W\d]+) ([123])\b")


class Reader(FillMaskModel):
    """An encoder-decoder model. The encoder gets the query, and the decoder its tokens before the mask."""

    method = "cdlm"
    auto_class = "AutoModelForSeq2SeqLM"

    def compute_hidden_states(
        self, input_ids: torch.Tensor, target_ids: torch.Tensor, attention_mask: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return the decoder's state before each of `target_ids`, and after the last."""
        decoder_input_ids = torch.nn.functional.pad(target_ids, (1, 0), value=self.model.config.decoder_start_token_id)
        output = self.model.base_model(
            input_ids, attention_mask=attention_mask, decoder_input_ids=decoder_input_ids, use_cache=False
        )
        hidden_states: torch.Tensor = output.last_hidden_state
        return hidden_states

    def compute_mask_states(self, input_ids: torch.Tensor, mask_positions: torch.Tensor) -> torch.Tensor:
        # This is the task of denoising pretraining, so an untuned model can do it too.
        hidden_states = self.compute_hidden_states(input_ids, input_ids[:, : mask_positions.max()])
        return hidden_states[range(len(input_ids)), mask_positions]

    @torch.inference_mode()
    def write(self, query: str) -> list[tuple[str, int]]:
        """Generate a fine-tuned model's result list by greedy decoding. Return each word with its grade, 3 to 1."""
        if not self.pretrained.manifest:
            raise InputError(
                "An untuned model cannot generate a result list. Set `model` to a directory from `motjuste train cdlm`."
            )
        token_ids, mask_position = self.tokenize_pattern(self.get_pattern(parse_query(query)))
        eos_token_id = token_ids[-1]
        prefix = get_decoder_prefix(token_ids, mask_position, self.pretrained.manifest["settings"]["lead"])
        input_ids = torch.tensor([token_ids], device=self.model.device)
        output_ids = torch.tensor([prefix], device=self.model.device)
        while output_ids.shape[1] - len(prefix) < MAX_GENERATED_TOKENS and output_ids[0, -1] != eos_token_id:
            with enable_autocast():
                last_state = self.compute_hidden_states(input_ids, output_ids)[:, -1:]
            output_ids = torch.cat([output_ids, self.head(last_state.float()).argmax(2)], 1)
        generated_text = self.pretrained.tokenizer.decode(output_ids[0, len(prefix) :])
        grades_by_word: dict[str, int] = {}
        for word, grade in _GRADED_WORD_PATTERN.findall(generated_text):
            grades_by_word.setdefault(word, int(grade))
        return list(grades_by_word.items())


def get_decoder_prefix(token_ids: list[int], mask_position: int, has_left_context: bool) -> list[int]:
    """Return the tokens that precede the result list in the decoder.

    With `has_left_context`, the `lead` setting, the list starts at the mask position, where search reads its
    predictions. Otherwise it follows the start token.
    """
    return token_ids[:mask_position] if has_left_context else token_ids[:1]


load_cdlm_method = partial(FillMaskMethod, Reader)
