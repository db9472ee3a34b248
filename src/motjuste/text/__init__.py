"""Normalization, sentence splitting and tokenization, with offsets into the source text."""
