"""Which domains may flow to an audience."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from sayso.core import InputError
from sayso.formats.values import describe
from sayso.guards.disclosure.settings import Action, DisclosurePolicy
from sayso.provenance.values.addresses import split_url

Names = str | Iterable[str] | None

_ADDRESS = re.compile(r"[^\s<>,;@/]+@[^\s<>,;@/]+")
_LINK = re.compile(r"https?://[^\s,;]+")
_DISPLAYED = re.compile(r"[^<>@,;]*<([^<>]+)>")


@dataclass(frozen=True, slots=True)
class Audience:
    """Everyone who will read a text."""

    recipients: tuple[str, ...] = ()
    communities: tuple[str, ...] = ()

    @classmethod
    def of(cls, recipient: Names, community: Names) -> "Audience":
        """From one name, several or none of each."""
        return cls(_names(recipient, "recipient"), _names(community, "community"))


def action_for(settings: DisclosurePolicy, domain: str, audience: Audience) -> Action:
    """A domain flows only if it may reach every reader. An unnamed reader fits no pattern but `*`."""
    readers = [(settings.recipients, _identity(name)) for name in audience.recipients]
    readers += [(settings.communities, name.strip().lower()) for name in audience.communities]
    if all(_may_reach(flows, name, domain) for flows, name in readers or [(settings.recipients, "")]):
        return "allow"
    return settings.domains.get(domain, settings.action)


def _names(given: object, what: str) -> tuple[str, ...]:
    if given is None or given == "":
        return ()
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else (given,)
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"a {what} must be text, not {describe(name)}; give a name, or a list of names")
    return names


def _identity(recipient: str) -> str:
    """The address without its display name, or a link's host."""
    name = recipient.strip().lower()
    if displayed := _DISPLAYED.fullmatch(name):
        return displayed[1]
    return split_url(name)[0] if _LINK.fullmatch(name) else name


def _may_reach(flows: Mapping[str, tuple[str, ...]], name: str, domain: str) -> bool:
    return any(
        _fits(name, pattern.lower()) for pattern, free in flows.items() if domain in free or "*" in free
    )


def _fits(name: str, pattern: str) -> bool:
    """A `*` stays inside one name, so that it cannot take in a second address or a link's path."""
    if pattern in ("*", name):
        return bool(name) or pattern == "*"
    if "@" in pattern[1:]:
        return bool(_ADDRESS.fullmatch(name)) and fnmatchcase(name, pattern)
    reaches_out = any(name.count(mark) > pattern.count(mark) for mark in "@,;/?#\\ \n")
    # A host comes without its "www.".
    spellings = (name, f"www.{name}") if "." in name else (name,)
    return bool(name) and not reaches_out and any(fnmatchcase(spelling, pattern) for spelling in spellings)
