"""The checks that a call passes after the action guard's, in order, and how their decisions combine.

Each imports its work when called, so that a Guard with no private facts or search tools starts without it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from sayso.core import Decision, Tool, ToolCall
from sayso.guards.action.verdict import Verdict
from sayso.guards.base import errored
from sayso.guards.policy import Policy
from sayso.guards.table import matches

if TYPE_CHECKING:
    from sayso.models import Model

Check = Callable[[Policy, "Model | None", ToolCall, Tool | None], Decision | None]
"""It gives no decision on a call that is not its business."""


def _disclosure(policy: Policy, model: "Model | None", call: ToolCall, tool: Tool | None) -> Decision | None:
    """Would the call carry private facts out?"""
    settings = policy.disclosure
    if settings.profile is None:
        return None
    if policy.for_tool(call.name).outcome == "allow" and not matches(call.name, settings.tools):
        return None
    from sayso.guards.disclosure.calls import check_call

    try:
        return check_call(policy, settings.profile, model, call, tool)
    except Exception as error:
        return errored(policy, "disclosure", error, call)


def _query(policy: Policy, model: "Model | None", call: ToolCall, tool: Tool | None) -> Decision | None:
    """Does it search for something harmful? Even a tool that the action guard exempts may."""
    if not policy.query.covers(call.name):
        return None
    from sayso.guards.searching.checks import check_query
    from sayso.guards.searching.texts import query_of

    return replace(check_query(policy, model, query_of(call.arguments)), call=call.id, tool=call.name)


CHECKS: tuple[Check, ...] = (_disclosure, _query)


def is_final(decision: Decision) -> bool:
    """The call is blocked, with no redaction to try, so that no further check could matter."""
    return decision.outcome == "block" and decision.replacement is None


def combine(verdict: Verdict, found: Decision | None) -> Verdict:
    """The verdict so far, with one more check's decision. A stop has no findings, so no model lifts it."""
    if found is None:
        return verdict
    if is_final(verdict.decision) and found.outcome != "allow":
        return Verdict(verdict.decision)
    if found.status == "errored":
        return verdict.after_failure(found)
    is_all_that_was_checked = verdict.decision.status == "skipped" and found.status == "checked"
    if found.outcome == "ask" and verdict.decision.rule and verdict.decision.outcome == "ask":
        # The person is to know of both.
        found = replace(
            found, reason=f"{found.reason}; also, {verdict.decision.reason}", rule=verdict.decision.rule
        )
    return Verdict(found) if found.outcome != "allow" or is_all_that_was_checked else verdict
