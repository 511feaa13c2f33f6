"""What a rule can see of a call and of its conversation.

Handing items to the library is most of a rule's cost, so each has only the fields that the rules ask for.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sayso.core import Identity, ToolCall
from sayso.core.refusals import REFUSED
from sayso.effects.inner import inner_calls, runs_scripts
from sayso.guards.policy import Policy
from sayso.guards.rules.expressions import Expression, Scope, user_of
from sayso.guards.table import matches
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Context

_NO_CALL = ToolCall("", "")


def call_scope(call: ToolCall, identity: Identity, **more: Callable[[], Any]) -> Scope:
    """`tool`, `args` and `user`, and what the functions in `more` make."""
    own = {"tool": lambda: call.name, "args": lambda: dict(call.arguments), "user": lambda: user_of(identity)}
    return Scope(own | more)


@dataclass
class Past:
    """What came before a call. `beside` are the calls that its script makes first."""

    policy: Policy
    context: Context
    call: ToolCall
    beside: Sequence[ToolCall]
    asked: Expression

    def calls(self) -> list[dict[str, Any]]:
        """The earlier calls."""
        return [self._item(call) for call in self._needed("calls", self._earlier)]

    def count_calls(self, pattern: str) -> int:
        """How many of the earlier calls were to tools that match."""
        return sum(count for name, count in self._counts.items() if matches(name, [pattern]))

    def sources(self) -> list[dict[str, Any]]:
        """The results that the agent has read. A refusal counts, as a result could pose as one."""
        results = self.context.results.items
        if "text" in self.asked.selected:
            return [
                self._source(call) | {"text": result.document.text}
                for result in results
                for call in _opened([result.call or _NO_CALL])
            ]
        calls = _opened([result.call or _NO_CALL for result in results])
        return [self._source(call) for call in self._needed("sources", calls)]

    @cached_property
    def _earlier(self) -> list[ToolCall]:
        """Those that were not refused. One of the same turn may yet run, and counts."""
        results = self.context.results.items
        refused = {
            result.call.id for result in results if result.call and result.document.text.startswith(REFUSED)
        }
        made = self.context.calls_before(self.call)
        return [*_opened([call for call in made if call.id not in refused]), *self.beside]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter([call.name for call in self._earlier])

    def _needed(self, name: str, calls: list[ToolCall]) -> list[ToolCall]:
        """Repeats tell `exists` and `all` nothing."""
        if name in self.asked.counted or "args" in self.asked.selected:
            return calls
        return list({call.name: call for call in calls}.values())

    def _source(self, call: ToolCall) -> dict[str, Any]:
        is_trusted = "trusted" in self.asked.selected and self.policy.for_tool(call.name).trusted is True
        return self._item(call) | {"trusted": is_trusted and bool(call.name)}

    def _item(self, call: ToolCall) -> dict[str, Any]:
        return {"tool": call.name} | ({"args": dict(call.arguments)} if "args" in self.asked.selected else {})


def _opened(calls: list[ToolCall]) -> list[ToolCall]:
    """Each call, followed by those that its script makes."""
    if not any(map(runs_scripts, {call.name for call in calls})):
        return calls
    return [one for call in calls for one in (call, *inner_calls(call))]
