"""Phrase search with a masked language model that is fine-tuned to predict a whole word at each mask."""
