"""The semantic tier: facts that a sentence encoder finds, and wording does not."""

from sayso.guards.action.semantic.tier import add_meaning

__all__ = ["add_meaning"]
