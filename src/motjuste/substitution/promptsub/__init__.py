"""PromptSub (Shi, Hauer and Kondrak 2024): a causal language model continues a prompt with a substitute."""
