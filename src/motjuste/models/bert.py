"""Run any BERT-family checkpoint in torch, with access to its input embeddings, hidden states and attention."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from tokenizers import Tokenizer

from motjuste.errors import InputError
from motjuste.models import pretrained
from motjuste.models.runtime import configure_tokenizer
from motjuste.models.token_windows import TokenIds
from motjuste.utils.arrays import BoolArray, FloatArray, IntArray

_TOP_LAYER_COUNT = 4


@dataclass(frozen=True, slots=True)
class SubstitutionStates:
    """The encoder's outputs for variants of a sentence that differ in the target word. Variant 0 is the original.

    A position is one context token, or the target word with its tokens mean-pooled. Special tokens have no position.
    """

    target_index: int
    """The position of the target word."""
    input_embeddings: FloatArray
    """(variant, hidden_size): the word's mean input embedding, which does not depend on the context."""
    top_layer_states: FloatArray
    """(variant, position, layer, hidden_size): the hidden states of the top four layers."""
    attention: FloatArray
    """(position,): the attention to the target word in variant 0, averaged over heads and layers."""


class BertEncoder:
    """A masked language model for the `dropout` and `layers` baselines. `method` names the caller in errors."""

    def __init__(self, model_name: str | Path, method: str) -> None:
        checkpoint = pretrained.load_pretrained("AutoModelForMaskedLM", model_name, method)
        model = checkpoint.model
        output_layer = model.get_output_embeddings()
        if model.config.is_encoder_decoder or not checkpoint.tokenizer.is_fast or output_layer is None:
            raise InputError(
                f"The {method} method needs a BERT-family encoder with a fast tokenizer, and {model_name} is not one. "
                "Choose another model."
            )
        self.signature = checkpoint.signature
        self.tokenizer: Tokenizer = configure_tokenizer(checkpoint.tokenizer.backend_tokenizer)
        self._model = model
        self._input_embeddings = model.get_input_embeddings()
        self.hidden_size: int = self._input_embeddings.embedding_dim
        self._output_embeddings = output_layer.weight
        self._output_bias = torch.zeros(len(output_layer.weight)) if output_layer.bias is None else output_layer.bias
        # Callers need few logits, at one position, so the model stops before its output layer.
        output_layer_name = next(name for name, module in model.named_modules() if module is output_layer)
        model.set_submodule(output_layer_name, torch.nn.Identity())
        model.set_attn_implementation("eager")
        pretrained.cast_to_bfloat16(model)
        # One forward pass uses every core, so threads take turns.
        self._lock = threading.Lock()

    def get_output_embeddings(self, token_ids: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the output layer's rows and biases for `token_ids`. A token's logit is `row @ state + bias`."""
        indices = token_ids.tolist()
        return _to_numpy(self._output_embeddings[indices]), _to_numpy(self._output_bias[indices])

    def encode_with_dropout(self, left: TokenIds, word: TokenIds, right: TokenIds, keep_mask: BoolArray) -> FloatArray:
        """Return the output layer's input at `word`, which is encoded as one token with embedding dropout.

        That token's embedding is the mean of the word's, with zeros in the dimensions where `keep_mask` is False.
        """
        with self._lock, torch.inference_mode(), pretrained.enable_autocast():
            embeddings = self._input_embeddings(_to_tensor([*left, word[0], *right]))
            embeddings[len(left)] = self._input_embeddings(_to_tensor(word)).mean(0) * _to_tensor(keep_mask)
            return _to_numpy(self._model(inputs_embeds=embeddings[None]).logits[0, len(left)])

    def encode_substitutions(self, left: TokenIds, words: Sequence[TokenIds], right: TokenIds) -> SubstitutionStates:
        """Encode `left + word + right` for each of `words`, in one batch. The contexts include the special tokens."""
        word_start = len(left)
        target_index = word_start - 1
        word_lengths = _to_tensor([len(word) for word in words])[:, None]
        max_word_length = int(word_lengths.max())
        input_ids = _to_tensor([[*left, *word, *right, *right[-1:] * (max_word_length - len(word))] for word in words])
        token_indices = torch.arange(input_ids.shape[1], device=input_ids.device)
        attention_mask = token_indices < word_start + word_lengths + len(right)
        word_mask = (token_indices >= word_start) & (token_indices < word_start + word_lengths)

        # `pooling[variant, position, token]` is the weight of a token in a position's mean.
        first_token_indices = token_indices[1 : word_start + len(right)].repeat(len(words), 1)
        first_token_indices[:, target_index + 1 :] += word_lengths - 1
        pooling = (first_token_indices[..., None] == token_indices).float()
        pooling[:, target_index] = word_mask.float() / word_lengths

        with self._lock, torch.inference_mode():
            with pretrained.enable_autocast():
                output = self._model.base_model(
                    input_ids, attention_mask=attention_mask, output_hidden_states=True, output_attentions=True
                )
            input_embeddings = (pooling[:, target_index, None] @ self._input_embeddings(input_ids))[:, 0]
            top_layers = output.hidden_states[1:][-_TOP_LAYER_COUNT:]
            top_layer_states = torch.stack([pooling @ layer.float() for layer in top_layers], 2)
            mean_attention = torch.stack([layer[0] for layer in output.attentions]).float().mean((0, 1))
            target_attention = pooling[0] @ mean_attention[:, word_mask[0]].sum(1)
            return SubstitutionStates(
                target_index, _to_numpy(input_embeddings), _to_numpy(top_layer_states), _to_numpy(target_attention)
            )


def _to_tensor(values: object) -> torch.Tensor:
    return torch.tensor(values, device=pretrained.get_device())


def _to_numpy(tensor: torch.Tensor) -> FloatArray:
    return tensor.float().cpu().numpy()
