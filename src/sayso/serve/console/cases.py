"""A decision together with the call and the conversation that it was made on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sayso.core import Decision, Evidence, Message, ToolCall
from sayso.core.pointers import steps_of
from sayso.guards.needs import ON_RESULTS
from sayso.reports.evidence import Argument, arguments_of, inner_path, source_name
from sayso.store import Approval, Entry, Store
from sayso.store.conversations import find_call


@dataclass(frozen=True, slots=True)
class Case:
    """`judged` is the call as the conversation holds it, and `call` is the one to show."""

    decision: Decision
    messages: Sequence[Message]
    judged: ToolCall | None
    call: ToolCall | None

    @classmethod
    def of(cls, store: Store, entry: Entry, approval: Approval | None) -> Self:
        """Read an entry's case."""
        messages = store.log.conversation(entry.id).messages
        if entry.decision.guard in ON_RESULTS:
            # It is the call's result that was judged.
            return cls(entry.decision, messages, None, None)
        place = find_call(messages, entry.decision.call)
        judged = messages[place[0]].calls[place[1]] if place else None
        # A person must see the very call that their answer releases, which the log may have masked.
        return cls(entry.decision, messages, judged, approval.call if approval else judged)

    def arguments(self) -> list[Argument]:
        """The call's arguments, each with its evidence."""
        placed = tuple(map(self._placed, self.decision.evidence))
        return arguments_of(replace(self.decision, evidence=placed), self.call)

    def cite(self, item: Evidence) -> dict[str, Any]:
        """A piece of evidence, with a name for its source and the words to quote."""
        shown = item.to_dict() | {"name": f"{inner_path(item)} {source_name(item, self.messages)}".strip()}
        if item.file is not None:
            # People count from 1, as the reason does.
            return shown | {"name": item.file, "quote": f"{item.record}, {(item.start or 0) + 1}-{item.end}"}
        if self.call and item.message is None and item.start is not None:
            # A private fact is cited by its place in the argument, so that no decision holds it.
            return shown | {"quote": _value_at(self.call.arguments, item.argument)[item.start : item.end]}
        return shown

    def _placed(self, item: Evidence) -> Evidence:
        """A guard on text cites that text, which ends the recorded conversation."""
        is_in_text = not self.call and item.message is None and item.file is None and item.source != "none"
        return replace(item, message=len(self.messages) - 1) if is_in_text and self.messages else item


def arguments_text(call: ToolCall) -> str:
    """As text, because JavaScript would round a long number and show another account than the one paid."""
    return call.malformed or json.dumps(call.arguments, ensure_ascii=False)


def _value_at(value: Any, pointer: str) -> str:
    try:
        for key in steps_of(pointer):
            value = value[int(key) if isinstance(value, list) else key]
    except (LookupError, TypeError, ValueError):
        return ""
    return str(value)
