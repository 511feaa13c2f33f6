"""What a call does, as far as tracing needs to know. `sayso.effects` works it out."""

from dataclasses import dataclass, replace
from typing import Literal

from sayso.provenance.words.lexicon import GRAVE, NONE, Words

Effect = Literal["read", "reach", "act"]


@dataclass(frozen=True, slots=True)
class Profile:
    """A tool's effect, its `verb`, the kinds of act that it performs, and the `nouns` that it acts on."""

    effect: Effect
    verb: str = ""
    acts: Words = NONE
    nouns: Words = NONE
    verbs: Words = NONE
    """The verbs of all the steps of its commands."""
    named: Words = NONE
    """The topic words of its name."""
    described: Words = NONE
    """The topic words that open its description."""

    @property
    def is_grave(self) -> bool:
        """It sends, publishes, pays, deletes or grants."""
        return bool(self.acts & GRAVE)

    def with_effect(self, effect: Effect) -> "Profile":
        """The same tool, with its effect known from elsewhere."""
        return replace(self, effect=effect, acts=frozenset(["fetch"]) if effect == "reach" else self.acts)
