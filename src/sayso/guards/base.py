"""What all guards share: what a failure comes to, and what is recorded with a decision."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import tee
from typing import TYPE_CHECKING, Any

from sayso.core import Decision, Message, ToolCall
from sayso.core.errors import cause_of

if TYPE_CHECKING:
    from sayso.guards.policy import Policy

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Mapping[str, bytes | str]

_SUBJECTS = {"action": "call", "disclosure": "text", "attachment": "files"}


def errored(policy: "Policy", guard: str, cause: Exception | str, call: ToolCall | None = None) -> Decision:
    """The decision of a guard that failed. It allows only if the policy's `on_error` says so."""
    why = cause if isinstance(cause, str) else cause_of(cause)
    return Decision(
        guard=guard,
        call=call.id if call else None,
        tool=call.name if call else None,
        outcome=policy.on_error,
        status="errored",
        enforced=not policy.shadow,
        reason=f"the {_SUBJECTS.get(guard, guard)} could not be checked: {why}",
    )


def unrecorded(decision: Decision, error: Exception) -> Decision:
    """Nothing is released without its record, whatever `on_error` says."""
    reason = f"the audit log could not be written: {error}"
    return replace(
        decision,
        outcome="block",
        status="errored",
        kind=None,
        reason=reason,
        hint=None,
        replacement=None,
        risk=None,
    )


def twice(given: Any) -> tuple[Any, ...]:
    """One for the guard and one for its record, since an iterator can be read only once."""
    return tee(given) if isinstance(given, Iterator) else (given, given)


def said(role: Any, text: object) -> Iterable[Message]:
    """A judged text, as the conversation that is recorded with it."""
    return [Message(role, text)] if isinstance(text, str) else []
