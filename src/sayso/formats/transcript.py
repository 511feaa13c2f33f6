"""Collects messages, gives every call an id of its own, and ties each result to its call."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import Any

from sayso.core import InputError, Message, Role, ToolCall
from sayso.formats.content import Part, Result
from sayso.formats.stamps import seconds


class Transcript:
    """A conversation being read. An id depends only on what came before it, so it never changes.

    The third call, if it has no id, is `#3`. The second call with the id `a` is `a#2`.
    """

    def __init__(self) -> None:
        self.stamp: Any = None
        """When the calls that are added next were made, as the log wrote it."""
        self.times: dict[str, float] = {}
        self.stamps: dict[int, Any] = {}
        """The `stamp` of each message that had one, by its number."""
        self.reads_tags = True
        """The text came straight from a model, and may hold calls that nobody has parsed."""
        self._messages: list[Message] = []
        self._joined: list[ToolCall] = []
        self._ids: set[str] = set()
        self._uses: dict[str, int] = {}
        self._latest: dict[str, str] = {}
        # The calls of the last turn that still await a result, and three orders to find them in.
        self._open: set[str] = set()
        self._in_order: deque[str] = deque()
        self._by_id: dict[str, deque[str]] = {}
        self._by_name: dict[str, deque[str]] = {}

    def finish(self) -> list[Message]:
        """The messages so far."""
        self._close_turn()
        return self._messages

    def add(self, message: Message) -> None:
        """Add a message that is already in the core type."""
        if message.role == "tool":
            self.add_result(Result(message.text, message.call_id))
        if message.role != "tool" or message.calls:
            self.add_turn(message.role, message.text, message.calls, message.breaks)
        if message.inherited:
            self._messages[-1] = replace(self._messages[-1], inherited=message.inherited)

    def add_turn(
        self, role: Role, text: str, calls: Iterable[ToolCall] = (), breaks: tuple[int, ...] = ()
    ) -> None:
        """Add what the system, the user or the agent said."""
        named: tuple[ToolCall, ...] = ()
        if calls:
            if role != "assistant":
                raise InputError(f"a {role} message holds a tool call; only the assistant's may")
            self._start_calls()
            named = tuple(map(self._register, calls))
        self._append(Message(role, text, named, None, breaks))

    def join_call(self, call: ToolCall) -> None:
        """Add a call to the agent's current turn. Responses lists parallel calls as separate items."""
        if not self._messages or self._messages[-1].role != "assistant":
            self._append(Message("assistant"))
        if not self._joined and not self._messages[-1].calls:
            self._start_calls()
        self._joined.append(self._register(call))

    def add_result(self, result: Result) -> None:
        """Add a tool's result or a document."""
        self._append(Message("tool", result.text, (), self._answered_by(result)))

    def add_parts(self, role: Role, parts: Iterable[Part]) -> None:
        """Add one message of the input. Each result in it becomes a message of its own, in order."""
        count = len(self._messages)
        texts: list[str] = []
        calls: list[ToolCall] = []
        for part in parts:
            if isinstance(part, str):
                texts.append(part)
            elif isinstance(part, ToolCall):
                calls.append(part)
            else:
                if texts or calls:
                    self._add_texts(role, texts, calls)
                    texts, calls = [], []
                self.add_result(part)
        if texts or calls or len(self._messages) == count:
            self._add_texts(role, texts, calls)

    def _add_texts(self, role: Role, texts: list[str], calls: list[ToolCall]) -> None:
        breaks = tuple(accumulate(len(text) + 1 for text in texts[:-1])) if len(texts) > 1 else ()
        self.add_turn(role, "\n".join(texts), calls, breaks)

    def _append(self, message: Message) -> None:
        if self._joined:
            self._close_turn()
        if self.stamp is not None:
            self.stamps[len(self._messages)] = self.stamp
        self._messages.append(message)

    def _close_turn(self) -> None:
        if self._joined:
            last = self._messages[-1]
            self._messages[-1] = replace(last, calls=(*last.calls, *self._joined))
            self._joined = []

    def _start_calls(self) -> None:
        # A call that never got its result (it was refused, say) must not take a later call's.
        # Some logs spread parallel calls over several messages, and those are still one turn.
        if not (self._messages and self._messages[-1].calls):
            self._open, self._in_order, self._by_id, self._by_name = set(), deque(), {}, {}

    def _register(self, call: ToolCall) -> ToolCall:
        given = call.id
        unique = given or f"#{len(self._ids) + 1}"
        stem = unique
        while unique in self._ids:
            self._uses[stem] = self._uses.get(stem, 1) + 1
            unique = f"{stem}#{self._uses[stem]}"
        self._ids.add(unique)
        if self.stamp is not None and (moment := seconds(self.stamp)) is not None:
            self.times[unique] = moment
        self._latest[given] = unique
        self._open.add(unique)
        self._in_order.append(unique)
        self._by_id.setdefault(given, deque()).append(unique)
        self._by_name.setdefault(call.name, deque()).append(unique)
        return call if unique == given else replace(call, id=unique)

    def _answered_by(self, result: Result) -> str | None:
        given = result.call_id
        if given is None:
            return None
        if given:
            return self._take(self._by_id.get(given)) or self._latest.get(given, given)
        return self._take(self._by_name.get(result.name)) or self._take(self._in_order)

    def _take(self, waiting: deque[str] | None) -> str | None:
        while waiting:
            call_id = waiting.popleft()
            if call_id in self._open:
                self._open.remove(call_id)
                return call_id
        return None
