"""Tree attention: pack token sequences with common prefixes into one row, so that each prefix is encoded once.

A node's position id is its depth, and it attends only to its ancestors and itself. It therefore gets the same hidden
state as it would in a sequence of its own.
"""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
import torch

type Pair = tuple[Sequence[int], Sequence[int]]
"""The token ids of a prompt and of an answer."""

_ROOT = -1
_ATTENTION_LAYER_TYPES = {"full_attention", "sliding_attention"}


class PrefixTree:
    """A trie of token ids. A node is an index into `token_ids`, and nodes are numbered in order of insertion."""

    def __init__(self) -> None:
        self.token_ids: list[int] = []
        self.paths: dict[int, list[int]] = {_ROOT: []}
        """For each node: its ancestors from the top, and then itself."""
        self._children: dict[tuple[int, int], int] = {}
        """Maps a parent node and a token id to the child node."""

    def add_sequence(self, token_ids: Sequence[int], parent: int = _ROOT) -> int:
        """Insert `token_ids` below `parent`, reusing existing nodes, and return the node of the last token."""
        for token_id in token_ids:
            new_node = len(self.token_ids)
            node = self._children.setdefault((parent, token_id), new_node)
            if node == new_node:
                self.token_ids.append(token_id)
                self.paths[node] = [*self.paths[parent], node]
            parent = node
        return parent


def supports_tree_attention(model: Any) -> bool:
    """Return whether `model` honors any attention mask and position ids. ALiBi, recurrence and convolutions do not."""
    layer_types = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    accepts_position_ids = "position_ids" in signature(model.forward).parameters
    return model.is_backend_compatible() and accepts_position_ids and layer_types <= _ATTENTION_LAYER_TYPES


def build_tree_inputs(model: Any, trees: Sequence[PrefixTree], cached_node_count: int = 0) -> dict[str, torch.Tensor]:
    """Return the keyword arguments for a forward pass, with a right-padded row for each tree.

    The first `cached_node_count` nodes are omitted, because the model's key-value cache already holds them.
    """
    node_count = max(len(tree.token_ids) for tree in trees)
    new_node_count = node_count - cached_node_count
    input_ids = np.zeros((len(trees), new_node_count), np.int64)
    position_ids = np.zeros_like(input_ids)
    attention_mask = np.full((len(trees), 1, new_node_count, node_count), -np.inf, np.float32)
    for row, tree in enumerate(trees):
        new_token_ids = tree.token_ids[cached_node_count:]
        input_ids[row, : len(new_token_ids)] = new_token_ids
        for column, node in enumerate(range(cached_node_count, node_count)):
            path = tree.paths.get(node, [node])  # A padding token attends only to itself.
            position_ids[row, column] = len(path) - 1
            attention_mask[row, 0, column, path] = 0
    arrays = {"input_ids": input_ids, "position_ids": position_ids, "attention_mask": attention_mask}
    return {name: torch.from_numpy(array).to(model.device) for name, array in arrays.items()}


def compute_tree_log_probs(model: Any, groups: Sequence[Sequence[Pair]]) -> tuple[torch.Tensor, list[list[int]]]:
    """Return next-token log-probabilities and, for each pair, the rows of them that predict its answer's tokens.

    The pairs of one group share a tree, if the model supports that. The output layer runs only on the returned rows.
    """
    uses_tree_attention = supports_tree_attention(model)
    if not uses_tree_attention:
        groups = [[pair] for group in groups for pair in group]
    trees = [PrefixTree() for _ in groups]
    rows_by_node: dict[tuple[int, int], int] = {}
    rows_by_pair = []
    for tree_index, (tree, pairs) in enumerate(zip(trees, groups, strict=True)):
        for prompt, answer in pairs:
            last_node = tree.add_sequence([*prompt, *answer[:-1]])
            nodes = tree.paths[last_node][-len(answer) :]
            rows_by_pair.append([rows_by_node.setdefault((tree_index, node), len(rows_by_node)) for node in nodes])
    tree_indices = [tree_index for tree_index, _ in rows_by_node]
    node_indices = [node for _, node in rows_by_node]

    def select_answer_states(_module: torch.nn.Module, arguments: tuple[torch.Tensor]) -> torch.Tensor:
        (hidden_states,) = arguments
        return hidden_states[tree_indices, node_indices][None]

    inputs = build_tree_inputs(model, trees)
    if not uses_tree_attention:
        inputs = {"input_ids": inputs["input_ids"]}
    with model.get_output_embeddings().register_forward_pre_hook(select_answer_states):
        logits = model(**inputs, use_cache=False).logits
    return logits.squeeze(0).log_softmax(-1, dtype=torch.float32), rows_by_pair
