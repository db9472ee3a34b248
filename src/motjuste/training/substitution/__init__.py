"""Training for the substitution methods `fast` and `best`."""
