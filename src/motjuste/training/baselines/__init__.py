"""Training for the published baselines `mlm`, `cdlm` and `promptsub`."""
