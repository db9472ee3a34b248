"""The `fast` method: one unmasked forward pass scores every word of a sentence, and a small MLP ranks them."""
