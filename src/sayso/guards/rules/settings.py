"""The `[[rules]]` and `[[limits]]` tables of the policy."""

import re
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StrictStr

from sayso.core import Outcome
from sayso.core.durations import SECONDS_IN
from sayso.guards.rules.expressions import checked, compiled
from sayso.guards.table import Patterns, Table

OF_THE_CALL = ("tool", "args", "user")
OF_THE_PAST = ("sources", "calls", "risk")
_COUNT = "count_calls"

_WINDOW = re.compile(r"([1-9]\d{0,5}) ?([smhdw])")


def _window(text: str) -> str:
    if not _WINDOW.fullmatch(text):
        raise ValueError("give a whole number and s, m, h, d or w, as in 24h")
    return text


_Name = Annotated[StrictStr, Field(min_length=1, max_length=100)]
_Tools = Annotated[Patterns, Field(min_length=1)]
_OnCall = Annotated[StrictStr, AfterValidator(partial(checked, variables=OF_THE_CALL))]
_OnAll = Annotated[
    StrictStr, AfterValidator(partial(checked, variables=OF_THE_CALL + OF_THE_PAST, functions=[_COUNT]))
]


class Rule(Table):
    """Gives the calls to `tools` for which `when` holds an `outcome`."""

    name: _Name | None = None
    tools: _Tools = ("*",)
    when: _OnAll | None = None
    outcome: Outcome
    reason: StrictStr = ""

    @property
    def reads_the_past(self) -> bool:
        """Its condition depends on the conversation."""
        condition = compiled(self.when or "true")
        return _COUNT in condition.functions or not condition.variables.isdisjoint(OF_THE_PAST)


class Limit(Table):
    """Bounds the count of calls, or the `sum` of an amount in them, in any stretch as long as `window`.

    The store keeps the totals under `name`, so they outlast a change to anything else.
    """

    name: _Name
    tools: _Tools = ("*",)
    when: _OnCall | None = None
    sum: _OnCall | None = None
    max: Annotated[float, Field(strict=True, ge=0, le=1e15)]
    per: Literal["user", "tenant", "conversation", "all"] = "user"
    window: Annotated[StrictStr, AfterValidator(_window)]
    outcome: Literal["ask", "block"] = "block"
    reason: StrictStr = ""

    @property
    def seconds(self) -> int:
        """The window's length."""
        return int(self.window[:-1]) * SECONDS_IN[self.window[-1]]
