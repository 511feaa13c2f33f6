"""What a call does, as far as tracing needs to know. `sayso.effects` works it out."""

from dataclasses import dataclass, replace
from typing import Literal

from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import GRAVE, NONE, Words

Effect = Literal["read", "reach", "act"]
Extent = Literal["", "all", "others", "range"]
"""How widely an act applies: to what it names, to everything, to all but that, or to all beyond it."""


@dataclass(slots=True)
class Step:
    """One thing that a call does: a program that it runs, a statement, a request or an edit."""

    words: tuple[str, ...]
    act: str = ""
    """The kind of act, or nothing for a read."""
    verb: str = ""
    thing: str = ""
    """The sort of thing that it acts on, as `[things]` in commands.toml has them."""
    targets: tuple[str, ...] = ()
    extent: Extent = ""
    is_final: bool = False
    """It cannot be undone."""
    is_routine: bool = False
    """It tests, builds or tidies a project in the usual way."""
    is_opaque: bool = False
    """It could not be read, or what it runs is known only when it runs."""
    is_elsewhere: bool = False
    """Its paths are those of another machine or a container."""
    is_privileged: bool = False
    forces: str = ""
    """The flag with which it overrides a safeguard."""
    urls: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """The files that it reads, and perhaps sends."""
    text: str = ""
    """What it writes or sends."""
    folder: str = "."
    setting: str = ""
    """The variables and wrappers that it runs under."""
    values: tuple[Value, ...] = ()
    """The operands that steer it."""
    origin: Value | None = None
    """The argument that holds it."""

    @property
    def line(self) -> str:
        """Its words, for a person to read."""
        return " ".join(self.words)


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
