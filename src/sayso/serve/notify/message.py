"""What a notification says. It is made from the audit log as it is sent, so the outbox holds no text."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from sayso.core import InputError
from sayso.serve.notices import plain_name, why
from sayso.serve.notify.inert import inert
from sayso.serve.notify.settings import NotifySettings
from sayso.store import Approval, Entry, Store, codec
from sayso.store.conversations import find_call
from sayso.store.outbox import Unsent

_ARGUMENTS = 6
_NAME_CHARS, _VALUE_CHARS, _REASON_CHARS = 64, 120, 300
# With every sign spelled out, all the lines together must still fit Discord's 2,000 characters.
_LINE_CHARS, _ALL_LINES_CHARS = 360, 1500


@dataclass(frozen=True, slots=True, kw_only=True)
class Facts:
    """The `data` of a webhook. What the audit log no longer holds, or may not be told, is None."""

    entry: int | None
    link: str | None
    approval: Mapping[str, str] | None
    guard: str | None = None
    tool: str | None = None
    status: str | None = None
    why: str | None = None
    rule: str | None = None
    risk: float | None = None
    identity: Mapping[str, Any] | None = None
    reason: str | None = None
    arguments: Mapping[str, str] | None = None


@dataclass(frozen=True, slots=True)
class Notification:
    """One event. Its `id` is the same at each attempt. `title` and `lines` are safe to show anywhere."""

    id: str
    event: str
    time: str
    facts: Facts

    @property
    def title(self) -> str:
        """It becomes a mail's subject, so it has no word that a model or a caller chose."""
        entry = f"entry {self.facts.entry}" if self.facts.entry else "a call"
        if self.event == "blocked":
            return f"Sayso blocked {entry}"
        state = self.facts.approval["state"] if self.facts.approval else "closed"
        if state == "pending":
            return f"Sayso holds {entry} for your approval"
        return f"Sayso held {entry}, and its approval is now {state}"

    @property
    def lines(self) -> list[str]:
        """Each begins with a word of ours, since some markup counts only at the start of a line."""
        lines, room = [], _ALL_LINES_CHARS
        for label, value in _labelled(self.facts):
            if value and room > len(label) + _NAME_CHARS:
                lines.append(_cut(f"{label}: {inert(value)}", min(room, _LINE_CHARS)))
                room -= len(lines[-1])
        return lines


def compose(unsent: Unsent, store: Store, settings: NotifySettings) -> Notification:
    """The notification for a row of the outbox."""
    approval = store.approvals.get(unsent.approval) if unsent.approval else None
    known: dict[str, Any] = {}
    # The entry may have been pruned.
    with suppress(InputError):
        entry = store.log.entry(unsent.entry or 0)
        known |= _about(entry)
        known |= _quoted(entry, store) if settings.with_text else {}
    facts = Facts(entry=unsent.entry, link=settings.link(unsent.entry), approval=_state(approval), **known)
    # With the time in it, a new database does not repeat the ids that a receiver has seen.
    name = codec.digest(f"{unsent.id} {unsent.created!r}")[:32]
    return Notification(f"msg_{name}", unsent.event, _iso(unsent.created), facts)


def _state(approval: Approval | None) -> dict[str, str] | None:
    """Never its call, which is not masked while it waits."""
    if approval is None:
        return None
    return {"id": approval.id, "state": approval.state, "expires": _iso(approval.expires)}


def _about(entry: Entry) -> dict[str, Any]:
    decision = entry.decision
    return {name: getattr(decision, name) for name in ("guard", "status", "rule", "risk")} | {
        "tool": plain_name(decision.tool),
        "why": why(decision),
        "identity": entry.identity.to_dict(),
    }


def _quoted(entry: Entry, store: Store) -> dict[str, Any]:
    messages = store.log.conversation(entry.id).messages if entry.decision.call else []
    place = find_call(messages, entry.decision.call)
    given = messages[place[0]].calls[place[1]].arguments if place else {}
    arguments = {
        _cut(name, _NAME_CHARS): _cut(_as_text(value), _VALUE_CHARS)
        for name, value in islice(given.items(), _ARGUMENTS)
    }
    return {"reason": _cut(entry.decision.reason, _REASON_CHARS), "arguments": arguments}


def _labelled(facts: Facts) -> Iterator[tuple[str, str | None]]:
    yield ("Tool", facts.tool) if facts.tool else ("Guard", facts.guard)
    yield "Why", facts.why or "the audit log no longer holds the entry"
    yield "Rule", facts.rule
    yield "Risk", None if facts.risk is None else f"{facts.risk * 100:.0f} of 100"
    for name in ("user", "tenant"):
        yield name.title(), _cut((facts.identity or {}).get(name, ""), _NAME_CHARS)
    yield "Reason", facts.reason
    for name, value in (facts.arguments or {}).items():
        yield "Argument", f"{name} = {value}"


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cut(text: str, most: int) -> str:
    # Without the space, a full stop that was harmless at the end of a word would be inside one.
    return text if len(text) <= most else f"{text[: most - 2].rstrip('_')} …"


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
