"""The `best` method: `fast`'s ranking on a larger model, then a reranker that encodes each candidate in context."""
