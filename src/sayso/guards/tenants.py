"""A tenant's policy: its own settings, laid over those that all tenants share."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from sayso.core import PolicyError

# These are needed before a request's tenant is known.
_SHARED = ("identity", "tenants", "proxy.max_body_bytes", "proxy.upstream_seconds")
# Leaving one of these out of a tenant's file must not lift it.
_ADDING = ("rules", "limits", "deny", "exceptions")


def laid_over(
    shared: Mapping[str, Any], own: Mapping[str, Any], path: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Tables merge key by key. Rules, limits and denials add up, and any other value replaces."""
    merged = dict(shared)
    for key, given in own.items():
        here, value, before = (*path, key), _plain(given), shared.get(key)
        if ".".join(here) in _SHARED:
            raise PolicyError(f"`{'.'.join(here)}` is the same for all tenants. Set it in the main policy.")
        if isinstance(value, Mapping):
            value = laid_over(before if isinstance(before, Mapping) else {}, value, here)
        elif isinstance(before, list | tuple) and (key in _ADDING or path[-1:] == ("deny",)):
            value = _added(before, value if isinstance(value, list) else [value])
        merged[key] = value
    return merged


def _added(shared: Any, own: list[Any]) -> list[Any]:
    """A rule or a limit takes the place of the shared one of its name."""
    names = [item.get("name") for item in own if isinstance(item, Mapping) and item.get("name")]
    return [*(item for item in shared if not (isinstance(item, Mapping) and item.get("name") in names)), *own]


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value
