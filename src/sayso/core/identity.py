"""On whose behalf an agent acts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sayso.core.errors import InputError

# An index of PostgreSQL's takes about 2,700 bytes.
MAX_NAME_CHARS = 256
_NAMES = ("user", "tenant", "conversation")


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity:
    """Who a call is made for. The caller says so, and never the model. Each part may be unknown."""

    user: str | None = None
    tenant: str | None = None
    conversation: str | None = None
    roles: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in _NAMES:
            object.__setattr__(self, name, _name(getattr(self, name), name))
        roles: Any = [self.roles] if isinstance(self.roles, str) else self.roles or ()
        if not isinstance(roles, list | tuple | set | frozenset):
            raise InputError(
                f"the identity's `roles` cannot be a {type(roles).__name__}; give a list of names"
            )
        names = {_name(role, "roles") for role in roles}
        object.__setattr__(self, "roles", tuple(sorted(filter(None, names))))

    @classmethod
    def of(cls, given: "Identity | Mapping[str, Any] | None") -> "Identity":
        """From the JSON form, or as it is."""
        if given is None or isinstance(given, Identity):
            return given or NOBODY
        cure = "give `user`, `tenant`, `conversation` or `roles`"
        if not isinstance(given, Mapping):
            raise InputError(f"an identity cannot be a {type(given).__name__}; {cure}, by name")
        if unknown := [key for key in given if key not in cls.__slots__]:
            raise InputError(f"an identity has no {str(unknown[0])[:60]!r}; {cure}")
        return cls(**given)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, with only what is known."""
        known = {name: getattr(self, name) for name in _NAMES} | {"roles": list(self.roles)}
        return {name: value for name, value in known.items() if value}

    def over(self, other: "Identity") -> "Identity":
        """This identity, with the other's parts where its own are unknown."""
        if self is NOBODY or other is NOBODY:
            return other if self is NOBODY else self
        return Identity(**other.to_dict() | self.to_dict())


def _name(given: object, part: str) -> str | None:
    """Many programs number their users."""
    if isinstance(given, bool) or not isinstance(given, str | int | None):
        raise InputError(f"the identity's `{part}` must be text, not a {type(given).__name__}")
    name = "" if given is None else str(given).strip()
    if len(name) > MAX_NAME_CHARS:
        raise InputError(f"the identity's `{part}` is longer than {MAX_NAME_CHARS} characters; give its hash")
    return name or None


NOBODY = Identity()
