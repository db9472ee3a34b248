"""The third-party systems that motjuste is compared with. They need the `bench` extra."""

import os
import sys
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForMaskedLM

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
# OpenVINO's model converter reports usage when it is imported, unless its telemetry package is absent.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

ROBERTA_BASE = "FacebookAI/roberta-base"
DISTILBERT = "distilbert/distilbert-base-uncased"
PEER_BATCH_SIZE = 32

_PADDING_BIAS = -1e4

type MaskedBatch = list[np.ndarray]
"""The token ids, the attention mask, and the index of each sequence's mask token."""


class _MaskPositionModel(torch.nn.Module):
    """Runs the LM head only at the mask token, which is the fastest way to query a masked model."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, mask_indices: torch.Tensor) -> Any:
        model = self.model
        attention_bias = (1.0 - attention_mask[:, None, None, :].float()) * _PADDING_BIAS
        hidden_states = model.base_model(input_ids, attention_mask=attention_bias).last_hidden_state
        mask_states = hidden_states[torch.arange(input_ids.shape[0]), mask_indices]
        if hasattr(model, "lm_head"):
            return model.lm_head(mask_states)
        return model.vocab_projector(model.vocab_layer_norm(model.activation(model.vocab_transform(mask_states))))


class OpenVinoModel:
    """The forward pass of RoBERTa or DistilBERT in OpenVINO, in bfloat16 if the processor supports it."""

    def __init__(self, model_name: str) -> None:
        import openvino

        model = _MaskPositionModel(AutoModelForMaskedLM.from_pretrained(model_name, attn_implementation="eager"))
        example_input = (torch.full((2, 9), 5), torch.ones(2, 9, dtype=torch.long), torch.tensor([1, 2]))
        with torch.no_grad():
            converted = openvino.convert_model(model.eval(), example_input=example_input)
        compiled = openvino.Core().compile_model(converted, "CPU", {"INFERENCE_PRECISION_HINT": "bf16"})
        self.precision: str = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self._request = compiled.create_infer_request()

    def run_forward_pass(self, batch: MaskedBatch) -> None:
        self._request.infer(batch)


def tokenize_masked_texts(tokenizer: Any, texts: list[str]) -> MaskedBatch:
    """Tokenize `texts`, each of which has one mask token."""
    batch = tokenizer(texts, padding=True, return_tensors="np")
    return [batch["input_ids"], batch["attention_mask"], (batch["input_ids"] == tokenizer.mask_token_id).argmax(1)]


def load_nlpaug_augmenter() -> Any:
    """Return nlpaug's contextual augmenter, patched for transformers 5, which lacks two private tokenizer methods."""
    from nlpaug.augmenter.word import ContextualWordEmbsAug
    from nlpaug.model.lang_models import Roberta

    Roberta.token2id = lambda self, token: self.tokenizer.convert_tokens_to_ids(token)
    Roberta.id2token = lambda self, token_id: self.tokenizer.convert_ids_to_tokens(int(token_id))
    return ContextualWordEmbsAug(ROBERTA_BASE, aug_p=1, batch_size=PEER_BATCH_SIZE, device="cpu")
