"""Other makers' content parts, rewritten as Anthropic's blocks, which `content` reads."""
