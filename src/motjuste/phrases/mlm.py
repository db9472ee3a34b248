"""The `mlm` baseline: word search by masked language modeling."""

from functools import partial
from pathlib import Path

import torch

from motjuste.errors import InputError
from motjuste.phrases.fill_mask import FillMaskMethod, FillMaskModel


class MlmModel(FillMaskModel):
    """An encoder-only masked language model."""

    method = "mlm"
    auto_class = "AutoModelForMaskedLM"

    def __init__(self, model: str | Path) -> None:
        super().__init__(model)
        if self.model.config.is_encoder_decoder:
            raise InputError(f"{self.pretrained.base['name']} has a decoder, so `mlm` cannot use it. Use `cdlm`.")
        # Each architecture has its own layers before the head. With the head removed, `logits` is their output.
        head_name = next(name for name, module in self.model.named_modules() if module is self.head)
        self.model.set_submodule(head_name, torch.nn.Identity())

    def compute_hidden_states(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return the input of `head` at every position."""
        hidden_states: torch.Tensor = self.model(input_ids, attention_mask=attention_mask).logits
        return hidden_states

    def compute_mask_states(self, input_ids: torch.Tensor, mask_positions: torch.Tensor) -> torch.Tensor:
        return self.compute_hidden_states(input_ids)[range(len(input_ids)), mask_positions]


load_mlm_method = partial(FillMaskMethod, MlmModel)
