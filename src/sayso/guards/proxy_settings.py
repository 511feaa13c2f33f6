"""The `[proxy]` and `[identity]` tables of the policy."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt, StrictStr

from sayso.guards.table import Patterns, Table, as_list

KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_WRITTEN_BY_MODEL = ("", "messages", "input", "output", "call", "text", "files", "tools")
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ProxyPolicy(Table):
    """What `sayso serve` does about a decision, and how much it accepts.

    `retries` is how often the model is told of a stop and asked again; at 0 the client gets the explanation
    at once. `routes` exempts paths that the proxy cannot check. `answers` switches the answer guard on.
    `withhold_links` takes out of a reply the links and images that would carry data away.
    """

    retries: Annotated[StrictInt, Field(ge=0, le=10)] = 2
    answers: StrictBool = False
    withhold_links: StrictBool = False
    routes: Patterns = ()
    hold_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 30
    approval_seconds: _Seconds = 3600
    check_seconds: _Seconds = 300
    upstream_seconds: _Seconds = 600
    max_pending: Annotated[StrictInt, Field(ge=0)] = 1000
    max_body_bytes: Annotated[StrictInt, Field(gt=0)] = 32 * 2**20
    max_queue: Annotated[StrictInt, Field(gt=0)] = 256
    large_bytes: Annotated[StrictInt, Field(gt=0)] = 256 * 2**10
    max_queue_bytes: Annotated[StrictInt, Field(gt=0)] = 128 * 2**20


def _place(given: str) -> str:
    if not given.startswith("/") and not re.fullmatch(r"[\w-]+", given, re.ASCII):
        raise ValueError(
            "name a header, such as X-User, or a field by its JSON pointer, such as /metadata/user"
        )
    if given.lower() in (*KEY_HEADERS, "cookie"):
        raise ValueError("that header holds a key, which would be written to the log")
    if given.startswith("/") and given.split("/")[1] in _WRITTEN_BY_MODEL:
        raise ValueError("a model can write that part of a request; name a header, or a field such as /user")
    return given


_Places = Annotated[tuple[Annotated[StrictStr, AfterValidator(_place)], ...], BeforeValidator(as_list)]


class IdentityPolicy(Table):
    """Where a request to `sayso serve` says whom it is for: headers or JSON pointers, in order."""

    user: _Places = ()
    tenant: _Places = ()
    conversation: _Places = ()
    roles: _Places = ()

    @property
    def names_fields(self) -> bool:
        """Some place is in the request's body."""
        return any(place.startswith("/") for _, places in self for place in places)
