"""The LLM tier: which calls a model is asked about, and what its answers are worth."""
