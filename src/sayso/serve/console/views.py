"""The log and the approvals as the API gives them to scripts: whole, however long."""

from typing import Any

from sayso.core import Message, ToolCall
from sayso.reports.text import shorten
from sayso.serve.console.cases import Case, arguments_text
from sayso.store import Approval, Entry, Filter, Store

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
    approval = store.approvals.of_decisions([entry.id]).get(entry.id)
    case = Case.of(store, entry, approval)
    return entry.to_dict() | {
        "approval": _approval(approval) if approval else None,
        "released_by": entry.approval,
        "arguments": [
            {"name": one.name, "value": one.value, "evidence": list(map(case.cite, one.evidence))}
            for one in case.arguments()
        ],
        "messages": [_message(message, case.judged) for message in case.messages],
    }


def _row(entry: Entry, approval: Approval | None) -> dict[str, Any]:
    long = ("evidence", "hint", "replacement", "arguments")
    return {name: value for name, value in entry.to_dict().items() if name not in long} | {
        "reason": shorten(entry.decision.reason, _MAX_REASON),
        "approval": approval and approval.state,
        "released_by": entry.approval,
    }


def _approval(approval: Approval) -> dict[str, Any]:
    return approval.to_dict() | {"call": _call(approval.call)}


def _message(message: Message, judged: ToolCall | None) -> dict[str, Any]:
    calls = [_call(call) | {"judged": call is judged} for call in message.calls]
    return {"role": message.role, "text": message.text, "answers": message.call_id, "calls": calls}


def _call(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "tool": call.name, "arguments": arguments_text(call)}
