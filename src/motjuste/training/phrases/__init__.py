"""Training for the masked language model of phrase search."""
