"""The `[proxy]` table of the policy."""

from typing import Annotated

from pydantic import Field, StrictBool, StrictInt

from sayso.guards.table import Patterns, Table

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
