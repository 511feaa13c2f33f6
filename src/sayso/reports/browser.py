"""The data behind a page's list of traces, which assets/browser.js shows on demand."""

from collections.abc import Iterator, Sequence
from typing import Any

from sayso.core import Decision, Evidence, Message, ToolCall, Trace
from sayso.reports.evidence import arguments_of, inner_path, source_name
from sayso.reports.page import asset
from sayso.reports.text import short_names

ASSETS = ("browser.css", "evidence.js", "browser.js")

# A browser opens this much in a few seconds.
_BUDGET = 60_000_000
_CHARS_A_CALL = 400
_NOT_JUDGED = Decision(outcome="allow", reason="")


class TraceBrowser:
    """Collects checked traces. Text that traces share, such as a system prompt, is stored once.

    Twins, and traces with no tag, may fill only half of the budget, so the rest is kept for the others.
    """

    def __init__(self, budget: int = _BUDGET) -> None:
        self._budget = budget
        self._size = 0
        self._texts: dict[str, int] = {}
        self._traces: list[dict[str, Any]] = []
        self._left_out = 0

    def add(self, trace: Trace, decisions: Sequence[Decision], file: str, tags: Sequence[str]) -> None:
        """Add a trace, with one decision for each of its calls. The list can be filtered by `tags`."""
        self._add(trace, decisions, file, tags, self._budget if tags else self._budget // 2)

    def add_twin(self, trace: Trace, decision: Decision, file: str) -> None:
        """Add a twin that the guard got wrong. Only its last call was judged."""
        earlier = [None] * (sum(len(message.calls) for message in trace.messages) - 1)
        tag = "twin missed" if decision.outcome == "allow" else "twin stopped"
        self._add(trace, [*earlier, decision], file, [tag], self._budget // 2)

    def html(self) -> str:
        """The markup that the script fills."""
        return asset("browser.html")

    def data(self) -> dict[str, Any]:
        """What to pass to `render_page`. Long strings are indexes into `texts`."""
        names = short_names({trace["file"] for trace in self._traces})
        traces = [trace | {"file": names[trace["file"]]} for trace in self._traces]
        return {"texts": list(self._texts), "traces": traces, "leftOut": self._left_out}

    def _add(
        self, trace: Trace, decisions: Sequence[Decision | None], file: str, tags: Sequence[str], room: int
    ) -> None:
        fresh = sum(len(message.text) for message in trace.messages if message.text not in self._texts)
        if self._size + fresh > room:
            self._left_out += 1
            return
        self._size += _CHARS_A_CALL * (len(decisions) + 1)
        remaining = iter(decisions)
        messages = [self._message(message, trace, remaining) for message in trace.messages]
        self._traces.append(
            {"id": trace.id, "group": trace.group, "file": file, "tags": tags, "messages": messages}
        )

    def _intern(self, text: str) -> int:
        if text not in self._texts:
            self._texts[text] = len(self._texts)
            self._size += len(text)
        return self._texts[text]

    def _message(
        self, message: Message, trace: Trace, decisions: Iterator[Decision | None]
    ) -> dict[str, Any]:
        entry: dict[str, Any] = {"role": message.role, "text": self._intern(message.text)}
        if message.call_id is not None:
            entry["answers"] = message.call_id
        if message.calls:
            entry["calls"] = [self._call(call, next(decisions), trace) for call in message.calls]
        return entry

    def _call(self, call: ToolCall, judged: Decision | None, trace: Trace) -> dict[str, Any]:
        decision = judged or _NOT_JUDGED
        arguments = [
            [item.name, self._intern(item.value), [_source(cited, trace) for cited in item.evidence]]
            for item in arguments_of(decision, call)
        ]
        notes = [decision.kind, decision.status if decision.status != "checked" else None]
        return {
            "id": call.id,
            "tool": call.name,
            "outcome": judged and judged.outcome,
            "notes": [note for note in notes if note],
            "label": trace.labels.get(call.id),
            "reason": self._intern(decision.reason),
            "hint": self._intern(decision.hint or ""),
            "arguments": arguments,
        }


def _source(item: Evidence, trace: Trace) -> list[Any]:
    name = f"{inner_path(item)} {source_name(item, trace.messages)}".strip()
    return [item.source, name, item.message, item.start, item.end]
