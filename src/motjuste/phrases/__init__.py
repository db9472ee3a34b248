"""Phrase search: parse a wildcard query, expand it into patterns, and match them with a model or an index."""
