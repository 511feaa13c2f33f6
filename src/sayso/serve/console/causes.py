"""Groups stops by what caused them. It is worked out on reading, so that entries of any age group."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from sayso.core import Decision
from sayso.core.pointers import steps_of
from sayso.reports.text import shorten
from sayso.store.codec import digest
from sayso.store.listing import Item

MAX_COVERED = 500
"""The most entries that are shown of one cause, and so the most that one verdict covers."""

_MAX_REASON = 300
_QUOTED = re.compile(r'"[^"]*"')
_FIELD = re.compile(r"\bargs\.(\w+)")
# Numbers, addresses and the names of files, but not the field of a rule's condition.
_PARTICULAR = re.compile(r"(?<![\w.])(?!args\.)(?:[\w-]*\d[\w-]*|[\w-]+(?=[./@]\w))(?:[./@,][\w-]+)*")


def disputed_argument(decision: Decision) -> str | None:
    """The argument that a stop is about, if it is about one."""
    if decision.outcome == "allow":
        return None
    cited = [next(iter(steps_of(item.argument)), None) for item in decision.evidence]
    if decision.kind != "policy":
        # The evidence of the gravest finding comes first.
        return next(iter(cited), None)
    # The policy's stops carry the evidence on every value, whatever the policy objects to.
    if in_condition := _FIELD.search(decision.reason):
        return in_condition[1]
    return next((name for name in cited if name and f' {name} "' in f" {decision.reason}"), None)


def cause_of(decision: Decision) -> str:
    """An id that is equal for stops which differ only in their particulars."""
    parts = [decision.guard, decision.tool, decision.kind, decision.rule, decision.status, _form(decision)]
    return digest(json.dumps([*parts, disputed_argument(decision)]))[:16]


def _form(decision: Decision) -> str:
    """The reason with its particulars left out. A model words each reason anew, so its own have no form."""
    if decision.model and decision.status == "checked":
        return ""
    return _PARTICULAR.sub("…", _QUOTED.sub('"…"', decision.reason[: 2 * _MAX_REASON]))


def group(stops: Iterable[Item]) -> list[dict[str, Any]]:
    """The causes of these stops, the commonest first."""
    groups: dict[str, tuple[Decision, list[Item]]] = {}
    for item in stops:
        if item.entry:
            groups.setdefault(cause_of(item.entry.decision), (item.entry.decision, []))[1].append(item)
    causes = [_cause(key, newest, items) for key, (newest, items) in groups.items()]
    return sorted(causes, key=lambda cause: -cause["count"])


def _cause(key: str, newest: Decision, items: Sequence[Item]) -> dict[str, Any]:
    is_alike = all(item.entry and item.entry.decision.reason == newest.reason for item in items)
    reason = newest.reason if is_alike else _form(newest) or f"such as: {newest.reason}"
    # Those that lack a verdict come first, so that a cause of any size can be worked through.
    shown = sorted(items, key=lambda item: item.has_verdict)[:MAX_COVERED]
    return {name: getattr(newest, name) for name in ("guard", "tool", "kind", "rule")} | {
        "key": key,
        "argument": disputed_argument(newest),
        "reason": shorten(reason, _MAX_REASON),
        "count": len(items),
        "without_verdict": sum(not item.has_verdict for item in items),
        "entries": [item.key for item in shown],
    }
