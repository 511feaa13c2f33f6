"""Calls that a forked session or a subagent repeats from an earlier trace, and that are judged only there."""

from collections.abc import Container, Mapping
from dataclasses import replace

from sayso.core import Message, ToolCall, Trace
from sayso.formats.logs.marks import content_of, digest, is_unique, marks_of


class Repeats:
    """Remembers a few bytes of each call that it has seen."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def without(self, trace: Trace, origins: Mapping[str, str], parents: Container[str] = ()) -> Trace | None:
        """The trace, with the calls seen before and its `parents`' as inherited. None if all of them are.

        `origins` tell apart the calls whose ids do not.
        """
        messages, request, fresh = [], "", set()
        for message in trace.messages:
            request = message.text if message.role == "user" else request
            own, inherited = [], []
            for call in message.calls:
                origin = "" if is_unique(call.id) else origins.get(call.id, "")
                mark = digest(call.id, content_of(call), origin)
                if call.id in parents or digest(mark, request) in self._seen:
                    inherited.append(call)
                else:
                    own.append(call)
                    # A copy that starts at a summary has lost the request.
                    fresh |= {digest(mark, request), digest(mark, "")}
            messages.append(_with(message, own, inherited))
        self._seen |= fresh
        if not fresh and any(message.inherited for message in messages):
            return None
        kept = {call.id for message in messages for call in message.calls}
        return replace(
            trace, messages=messages, times={key: trace.times[key] for key in trace.times if key in kept}
        )

    def after_history(self, trace: Trace) -> Trace:
        """A logged request, in which the calls are inherited up to where an earlier request ended."""
        messages = list(trace.messages)
        marks = [digest(trace.identity.user, mark.exact) for mark in marks_of(messages)]
        known = max((count for count, mark in enumerate(marks[:-1], 1) if mark in self._seen), default=0)
        messages[:known] = (_with(message, [], list(message.calls)) for message in messages[:known])
        self._seen.update(marks[-1:])
        return replace(trace, messages=messages)


def _with(message: Message, own: list[ToolCall], inherited: list[ToolCall]) -> Message:
    return replace(message, calls=tuple(own), inherited=tuple(inherited)) if inherited else message
