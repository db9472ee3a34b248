"""Lexical substitution: `pipeline` runs a request, and each method generates and scores its candidates."""
