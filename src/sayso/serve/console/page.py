"""What the page is sent: rows, which it polls, and a decision cut to size, which it reads once."""

from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

from sayso.core import Decision, Evidence, InputError
from sayso.reports.evidence import Argument, excerpt
from sayso.reports.text import shorten
from sayso.serve.console.cases import Case, arguments_text
from sayso.serve.console.causes import cause_of, disputed_argument
from sayso.serve.console.texts import pieces
from sayso.store import Entry, Store
from sayso.store.listing import Item

_ROW_REASON, _ROW_VALUES = 300, 160
_VALUE_ROOM, _TEXT_ROOM, _LEAST_ROOM, _CONVERSATION_ROOM = 320, 1600, 120, 300_000
_MAX_SOURCES, _EXCERPT_WIDTH = 20, 130
_NO_ENTRY = Decision(outcome="ask", reason="this approval was opened with no entry in the audit log")


def row(item: Item) -> dict[str, Any]:
    """All that can change about an item, and enough to tell it from others."""
    entry = _entry(item)
    fields = ("guard", "tool", "outcome", "status", "enforced", "risk", "rule")
    return {name: getattr(entry.decision, name) for name in fields} | {
        "key": item.key,
        "id": item.entry and entry.id,
        "time": entry.time,
        "identity": entry.identity.to_dict(),
        "reason": shorten(entry.decision.reason, _ROW_REASON),
        "values": " · ".join(shorten(line, 60) for line in (entry.arguments or "").split("\n"))[:_ROW_VALUES],
        "approval": item.approval and asdict(item.approval),
        "is_release": entry.approval is not None,
        "verdict": {"label": entry.label, "wrong": entry.wrong, "by": entry.reviewer}
        if item.has_verdict
        else None,
        "note": entry.note or "",
    }


def case_of(store: Store, item: Item) -> Case:
    """An item's case. An approval with no entry has only its call."""
    is_asker = item.approval and not (item.entry and item.entry.approval)
    approval = store.approvals.get(item.approval.id) if item.approval and is_asker else None
    if item.entry:
        return Case.of(store, item.entry, approval)
    if approval is None:
        raise InputError(f"there is no approval {item.key!r}")
    return Case(replace(_NO_ENTRY, tool=approval.call.name), [], None, approval.call)


def decision(item: Item, case: Case) -> dict[str, Any]:
    """The decision that is open. Its size does not grow with that of any text."""
    entry, made, arguments = _entry(item), case.decision, case.arguments()
    asides = {name: getattr(made, name) for name in ("hint", "replacement")}
    return {
        "row": row(item),
        "tool": made.tool,
        "reason": pieces("reason", made.reason, 2 * _ROW_REASON),
        "cause": cause_of(made) if item.entry and made.outcome != "allow" else None,
        "facts": {"way in": entry.way_in, "check": made.kind, "model": made.model}
        | {"policy": entry.policy, "Sayso": entry.version},
        "arguments": _arguments(case, arguments),
        "messages": _messages(case, [cited for one in arguments for cited in one.evidence[:_MAX_SOURCES]]),
    } | {name: None if text is None else pieces(name, text, _TEXT_ROOM) for name, text in asides.items()}


def texts_of(case: Case) -> dict[str, str]:
    """The whole of each text that `decision` cuts, by the name of its part."""
    found = {name: getattr(case.decision, name) or "" for name in ("reason", "hint", "replacement")}
    found |= {f"argument-{at}": argument.value for at, argument in enumerate(case.arguments())}
    for at, message in enumerate(case.messages):
        found[f"message-{at}"] = message.text
        found |= {f"call-{at}-{place}": arguments_text(call) for place, call in enumerate(message.calls)}
    return found


def _entry(item: Item) -> Entry:
    return item.entry or Entry(0, item.approval.created if item.approval else 0, "", _NO_ENTRY)


def _arguments(case: Case, arguments: list[Argument]) -> list[dict[str, Any]]:
    disputed = disputed_argument(case.decision)
    is_about_the_act = case.decision.outcome != "allow" and case.decision.kind != "policy"

    def rank(one: Argument) -> tuple[bool, bool, bool]:
        """What the reason is about comes first, and what is long must not push the rest out of view."""
        is_at_issue = one.name == disputed and (disputed is not None or is_about_the_act)
        return not is_at_issue, one.name is None, len(one.value) > _VALUE_ROOM

    return [
        {
            "name": one.name,
            "is_disputed": one.name is not None and one.name == disputed,
            "value": pieces(f"argument-{at}", one.value, _VALUE_ROOM) if one.value else None,
            "sources": [_source(case, item) for item in one.evidence[:_MAX_SOURCES]],
            "more_sources": max(len(one.evidence) - _MAX_SOURCES, 0),
        }
        for at, one in sorted(enumerate(arguments), key=lambda pair: rank(pair[1]))
    ]


def _source(case: Case, item: Evidence) -> dict[str, Any]:
    cited = case.cite(item)
    quote = cited["quote"]
    if is_placed := _is_placed(case, item):
        quote = case.messages[cited["message"]].text[item.start : item.end]
    words = excerpt(replace(item, quote=quote and shorten(quote, _TEXT_ROOM)), case.messages, _EXCERPT_WIDTH)
    place = {name: cited[name] if is_placed else None for name in ("message", "start", "end")}
    return place | {"source": item.source, "name": cited["name"], "excerpt": words}


def _is_placed(case: Case, item: Evidence) -> bool:
    return item.message in range(len(case.messages)) and item.start is not None and item.end is not None


def _messages(case: Case, evidence: list[Evidence]) -> list[dict[str, Any]]:
    spans = defaultdict(list)
    for item in evidence:
        if _is_placed(case, item):
            spans[item.message].append((item.start or 0, item.end or 0))
    count = sum(1 + len(message.calls) for message in case.messages)
    room = min(max(_CONVERSATION_ROOM // max(count, 1), _LEAST_ROOM), _TEXT_ROOM)
    return [
        {
            "role": message.role,
            "text": pieces(f"message-{at}", message.text, room, spans[at]) if message.text else None,
            "calls": [
                {
                    "tool": call.name,
                    "is_judged": call is case.judged,
                    "arguments": pieces(f"call-{at}-{place}", arguments_text(call), room),
                }
                for place, call in enumerate(message.calls)
            ],
        }
        for at, message in enumerate(case.messages)
    ]
