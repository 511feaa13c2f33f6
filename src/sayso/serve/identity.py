"""Whom a request is for, from the headers and fields that the operator names."""

from collections.abc import Mapping
from typing import Any

from starlette.datastructures import Headers

from sayso.core import Identity, InputError
from sayso.core.pointers import steps_of
from sayso.formats.values import dig
from sayso.guards.proxy_settings import IdentityPolicy
from sayso.serve.errors import ProxyError


def identity_of(
    settings: IdentityPolicy, headers: Headers, body: Mapping[str, Any], stated: Any = None
) -> Identity:
    """A part for which the operator names places comes from those alone, and any other from `stated`."""
    try:
        parts = Identity.of(stated).to_dict()
        for part, places in settings:
            if places:
                found = (_at(place, headers, body, part == "roles") for place in places)
                parts[part] = next((value for value in found if value not in (None, "", [])), None)
        if isinstance(roles := parts.get("roles"), str):
            parts["roles"] = roles.split(",")
        return Identity.of(parts)
    except InputError as error:
        raise ProxyError(400, "bad_identity", f"{error}.") from None


def _at(place: str, headers: Headers, body: Any, is_list: bool) -> Any:
    if place.startswith("/"):
        return dig(body, *steps_of(place))
    # If a gateway adds its header to the client's own, nobody can tell which is which.
    if len(values := headers.getlist(place)) > 1:
        raise InputError(f"the header {place} is given twice; send it once" + ", with commas" * is_list)
    return values[0].encode("latin-1").decode(errors="backslashreplace") if values else None
