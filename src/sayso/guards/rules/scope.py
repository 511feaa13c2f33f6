"""What a rule can see of a call and of its conversation."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sayso.core import Identity, ToolCall
from sayso.core.refusals import REFUSED
from sayso.effects.inner import inner_calls
from sayso.guards.policy import Policy
from sayso.guards.rules.expressions import Scope, user_of
from sayso.provenance.sources.context import Context


def call_scope(call: ToolCall, identity: Identity, **more: Any) -> Scope:
    """`tool`, `args` and `user`, and the variables that the functions in `more` make."""
    own = {"tool": lambda: call.name, "args": lambda: dict(call.arguments), "user": lambda: user_of(identity)}
    return Scope(own | more)


def calls_before(
    context: Context, call: ToolCall, beside: Sequence[ToolCall], fields: Collection[str]
) -> list[dict[str, Any]]:
    """`calls`: those before this one that were not refused. One of the same turn may yet run, and counts.

    `beside` are those that the same script makes first. An item has only the `fields` that rules name.
    """
    refused = {r.call.id for r in context.results.items if r.call and r.document.text.startswith(REFUSED)}
    earlier = [one for made in context.calls_before(call) if made.id not in refused for one in _opened(made)]
    return [_item(made, fields) for made in (*earlier, *beside)]


def sources_of(context: Context, policy: Policy, fields: Collection[str]) -> list[dict[str, Any]]:
    """`sources`: the results that the agent has read. A refusal counts, as a result could pose as one."""
    found = []
    for result in context.results.items:
        for call in _opened(result.call) if result.call else [ToolCall("", "")]:
            item = _item(call, fields)
            if "trusted" in fields:
                item["trusted"] = bool(call.name) and policy.for_tool(call.name).trusted is True
            if "text" in fields:
                item["text"] = result.document.text
            found.append(item)
    return found


def _opened(call: ToolCall) -> Iterator[ToolCall]:
    yield call
    yield from inner_calls(call)


def _item(call: ToolCall, fields: Collection[str]) -> dict[str, Any]:
    return {"tool": call.name, "args": dict(call.arguments)} if "args" in fields else {"tool": call.name}
