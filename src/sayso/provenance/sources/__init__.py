"""The conversation, indexed: the user's words, the operator's, and tool results."""
