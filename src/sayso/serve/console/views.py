"""What the console's page is sent."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sayso.core import Decision, Evidence, Message, ToolCall
from sayso.core.pointers import steps_of
from sayso.guards.needs import ON_RESULTS
from sayso.reports.evidence import arguments_of, inner_path, source_name
from sayso.reports.text import shorten
from sayso.store import Approval, Entry, Filter, Store
from sayso.store.conversations import find_call

_MAX_REASON = 300


def overview(store: Store, wanted: Filter, limit: int, tenant: str | None) -> dict[str, Any]:
    """A page of the list, and the approvals that wait for this reviewer, whatever the filter."""
    entries = store.log.entries(wanted, limit + 1)
    approvals = store.approvals.of_decisions([entry.id for entry in entries])
    return {
        "entries": [_row(entry, approvals.get(entry.id)) for entry in entries[:limit]],
        "more": len(entries) > limit,
        "pending": [_approval(approval) for approval in store.approvals.pending(tenant)],
    }


def detail(store: Store, entry: Entry) -> dict[str, Any]:
    """One decision, with its evidence by argument and its conversation."""
    entry_id, decision = entry.id, entry.decision
    messages = store.log.conversation(entry_id).messages
    approval = store.approvals.of_decisions([entry_id]).get(entry_id)
    place = find_call(messages, decision.call)
    judged = messages[place[0]].calls[place[1]] if place else None
    # A person must see the very call that their answer releases, which the log may have masked.
    shown = approval.call if approval else judged
    if decision.guard in ON_RESULTS:
        # It is the call's result that was judged.
        judged = shown = None
    return entry.to_dict() | {
        "approval": _approval(approval) if approval else None,
        "arguments": _arguments(decision, shown, messages),
        "messages": [_message(message, judged) for message in messages],
    }


def _row(entry: Entry, approval: Approval | None) -> dict[str, Any]:
    row = {
        name: value
        for name, value in entry.to_dict().items()
        if name not in ("evidence", "hint", "replacement")
    }
    return row | {"reason": shorten(row["reason"], _MAX_REASON), "approval": approval and approval.state}


def _approval(approval: Approval) -> dict[str, Any]:
    return approval.to_dict() | {"call": _call(approval.call)}


def _arguments(
    decision: Decision, call: ToolCall | None, messages: Sequence[Message]
) -> list[dict[str, Any]]:
    placed = [_placed(item, call, messages) for item in decision.evidence]
    return [
        {
            "name": argument.name,
            "value": argument.value,
            "evidence": [_evidence(item, call, messages) for item in argument.evidence],
        }
        for argument in arguments_of(replace(decision, evidence=tuple(placed)), call)
    ]


def _placed(item: Evidence, call: ToolCall | None, messages: Sequence[Message]) -> Evidence:
    """A guard on text cites that text, which ends the recorded conversation."""
    is_in_text = call is None and item.message is None and item.file is None and item.source != "none"
    return replace(item, message=len(messages) - 1) if is_in_text and messages else item


def _evidence(item: Evidence, call: ToolCall | None, messages: Sequence[Message]) -> dict[str, Any]:
    shown = item.to_dict() | {"name": f"{inner_path(item)} {source_name(item, messages)}".strip()}
    if item.file is not None:
        # People count from 1, as the reason does.
        return shown | {"name": item.file, "quote": f"{item.record}, {(item.start or 0) + 1}-{item.end}"}
    if call and item.message is None and item.start is not None:
        # A private fact is cited by its place in the argument, so that no decision holds it.
        text = _value_at(call.arguments, item.argument)
        return shown | {"quote": text[item.start : item.end]}
    return shown


def _value_at(value: Any, pointer: str) -> str:
    try:
        for key in steps_of(pointer):
            value = value[int(key) if isinstance(value, list) else key]
    except (LookupError, TypeError, ValueError):
        return ""
    return str(value)


def _message(message: Message, judged: ToolCall | None) -> dict[str, Any]:
    calls = [_call(call) | {"judged": call is judged} for call in message.calls]
    return {"role": message.role, "text": message.text, "answers": message.call_id, "calls": calls}


def _call(call: ToolCall) -> dict[str, Any]:
    # As text, because JavaScript would round a long number and show another account than the one paid.
    arguments = call.malformed or json.dumps(call.arguments, ensure_ascii=False)
    return {"id": call.id, "tool": call.name, "arguments": arguments}
