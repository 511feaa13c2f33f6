"""Join rows that repeat a growing history, so that each call is in one thread only.

A row is placed after the latest of its messages that some thread already holds. If that is the thread's
end, the thread grows. If not, as after a retry or an edited message, the row starts a fork.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from sayso.core import InputError, Message
from sayso.formats.logs.marks import Mark, bare, digest, given_id, in_turns, marks_of
from sayso.formats.logs.rows import Row
from sayso.formats.logs.threads import Spot, Thread, Threads, Turn
from sayso.formats.traces import NO_HISTORY

_NO_REQUEST = "a tool ran, but nothing says what the user asked; log the model's requests too"


class _Request:
    """A row's messages, and the marks that each is looked up by.

    Within a session or a trace, a likeness is enough. Beyond it, two conversations may well open alike,
    so only the whole history or a call's id counts, and only for the same user.
    """

    def __init__(self, row: Row) -> None:
        self.row = row
        self.messages = in_turns(row.messages)
        self.marks: list[Mark] = marks_of(self.messages)
        self.last = len(self.messages) - 1
        who = row.identity
        self._far = digest("far", who.user, who.tenant)
        near = who.conversation or row.trace
        self._near = digest(self._far, near) if near else None
        self._first_request = next((mark.request for mark in self.marks if mark.request), b"")
        self.prompt = list(takewhile(lambda message: message.role == "system", self.messages))

    def near(self, mark: bytes | None) -> list[bytes]:
        return [self._near + mark] if self._near and mark else []

    def far(self, mark: bytes | None) -> list[bytes]:
        return [self._far + mark] if mark else []

    def exact(self, index: int) -> list[bytes]:
        return [*self.near(self.marks[index].exact), *self.far(self.marks[index].exact)]

    def loose(self, index: int) -> list[bytes]:
        named, loose = self.marks[index].named, self.marks[index].loose
        return [*self.near(named), *self.far(named and named + self.marks[index].request), *self.near(loose)]

    def trimmed(self, index: int) -> list[bytes]:
        """What `loose` asks beyond the session, be the user's latest message kept, the first, or none."""
        mark = self.marks[index]
        requests = dict.fromkeys([mark.request, mark.request and self._first_request, b""])
        return [self._far + mark.named + request for request in requests] if mark.named else []

    def answer(self, call_id: str | None) -> list[bytes]:
        mark = digest("answer", call_id) if (call_id := given_id(call_id)) else None
        return [*self.near(mark), *self.far(mark)]

    def repeat(self, index: int) -> list[bytes]:
        """Marks of the same reply, logged twice in one trace by two layers of instrumentation."""
        mark = self.marks[index]
        if not self.row.trace:
            return []
        # An id that the history has too is being reused.
        is_named = self.messages[index].calls and mark.named and mark.named not in self._earlier(index)
        return [digest(self.row.trace, one) for one in (mark.exact, mark.named if is_named else None) if one]

    def unclaimed(self, index: int) -> bytes:
        return digest("unclaimed", self._far, self.marks[index].named, self.marks[index].request)

    def _earlier(self, index: int) -> Iterator[bytes | None]:
        return (mark.named for mark in self.marks[:index]) if index == self.last else iter(())


class Stitcher:
    """Takes rows in the order of their time."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads

    def add(self, number: int, row: Row) -> None:
        """Put the row's new messages where they belong. Raises if what came before them is not logged."""
        if row.kind == "tool":
            self._add_tool(row)
            return
        request = _Request(row)
        if request.messages and self._is_repeat(request):
            return
        spot, start = self._place(request)
        thread = self._thread(number, request, spot)
        self._append(thread, request, start)
        thread.tools |= {tool.name: tool for tool in row.tools}
        thread.first = replace(thread.first, identity=thread.first.identity.over(row.identity))
        self._threads.save(thread)
        if row.trace:
            self._threads.mark([digest("latest", row.trace)], Spot(thread.id))

    def _add_tool(self, row: Row) -> None:
        """No later request repeats it, so the thread is still found by its old end."""
        spot = self._threads.turn([digest("latest", row.trace)])
        if spot is None:
            raise InputError(_NO_REQUEST)
        for message in row.messages:
            self._threads.append(spot.thread, Turn(message, row.time))

    def _is_repeat(self, request: _Request) -> bool:
        if self._threads.turn(request.repeat(request.last)):
            return True
        # Times can be missing or wrong, so a later request may have brought this reply already.
        mark = request.unclaimed(request.last)
        if request.messages[-1].calls and request.marks[-1].named and self._threads.turn([mark]):
            self._threads.unmark(mark)
            return True
        return False

    def _place(self, request: _Request) -> tuple[Spot | None, int]:
        """Where the row goes on from, and the first of its messages that is new there."""
        threads, first = self._threads, len(request.prompt)
        if follows := request.row.follows:
            marks = [digest("reply", follows)]
            if spot := threads.end(marks) or threads.turn(marks):
                return spot, first
        indexes = range(request.last - 1, first - 1, -1)
        known, start = None, first
        for index in indexes:
            if request.messages[index].role != "system":
                if spot := threads.end(request.exact(index)):
                    return spot, index + 1
                if known := threads.turn(request.exact(index)):
                    start = index + 1
                    break
        for index in range(request.last, start - 1, -1):
            if found := self._place_loosely(request, index, is_new=known is None):
                return found
        if follows and known is None:
            raise InputError(NO_HISTORY)
        return known, start if known else 0

    def _place_loosely(self, request: _Request, index: int, *, is_new: bool) -> tuple[Spot, int] | None:
        threads, message = self._threads, request.messages[index]
        if index < request.last and message.role != "system":
            marks = request.loose(index)
            if spot := threads.end(marks) or threads.turn(marks):
                return spot, index + 1
        before = request.messages[index - 1] if index else None
        # The provider keeps the history, and the request has only the results.
        if is_new and message.role == "tool" and not (before and (before.role == "tool" or before.calls)):
            spot = threads.end(request.answer(message.call_id))
            return (spot, index) if spot else None
        return None

    def _thread(self, number: int, request: _Request, spot: Spot | None) -> Thread:
        if spot is not None and spot.turn is None:
            return self._threads[spot.thread]
        first = replace(request.row, messages=(), tools=())
        if spot is None:
            return Thread(number, first, system=_text(request.prompt))
        base = self._threads[spot.thread]
        return Thread(number, first, spot, base.system, base.tools)

    def _append(self, thread: Thread, request: _Request, start: int) -> None:
        threads, row = self._threads, request.row
        names = {call.id: call.name for message in request.messages for call in message.calls}
        for index, message in enumerate(request.messages[start:], start):
            is_last = index == request.last
            if is_last and request.prompt and _text(request.prompt) != thread.system:
                # After a hand-over, or with freshly retrieved text, the reply answers another prompt.
                thread.system = _text(request.prompt)
                threads.append(thread.id, Turn(Message("system", thread.system), row.time))
            spot = threads.append(thread.id, Turn(message, row.time, names.get(message.call_id or "", "")))
            if is_last or message.role == "assistant":
                threads.mark(_marks_of_turn(request, index), spot)
        if request.messages:
            threads.mark_end(set(_marks_of_end(request)), thread.id)


def _marks_of_turn(request: _Request, index: int) -> list[bytes]:
    """What is only seen in a history may be an example that many conversations share."""
    mark, message = request.marks[index], request.messages[index]
    marks = request.repeat(index)
    if message.role != "assistant":
        return marks
    marks += [*request.near(mark.exact), *request.near(mark.named)]
    if index == request.last:
        marks += [*request.far(mark.exact), *request.trimmed(index)]
        marks += [digest("reply", request.row.reply_id)] if request.row.reply_id else []
    elif request.messages[-1].role != "assistant":  # The log has no replies, only requests.
        marks += [*request.far(mark.exact), *request.trimmed(index)]
    elif message.calls and mark.named and request.row.time is None:
        marks.append(request.unclaimed(index))
    return marks


def _marks_of_end(request: _Request) -> list[bytes]:
    last = request.messages[-1]
    marks = [*request.exact(request.last), *request.loose(request.last), *request.trimmed(request.last)]
    marks += [mark for call in last.calls for mark in request.answer(call.id)]
    marks += [] if last.calls else request.near(bare(last))
    return [*marks, digest("reply", request.row.reply_id)] if request.row.reply_id else marks


def _text(prompt: Sequence[Message]) -> str:
    return "\n".join(message.text for message in prompt)
