"""What every adapter shares: judge a call, bound its retries, record it, and screen its result."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sayso.core import Decision, Message, SaysoError, Tool, ToolCall
from sayso.core.recorder import Recorder
from sayso.core.refusals import DECLINED as DECLINED
from sayso.core.refusals import REFUSED as REFUSED
from sayso.formats import to_call, to_messages, to_tools
from sayso.guards.base import errored, unrecorded
from sayso.guards.guard import Guard
from sayso.guards.needs import ON_CALLS, ON_RESULTS
from sayso.guards.searching.texts import WITHHELD
from sayso.integrations.results import reads_documents, screen_result
from sayso.reports.text import printable

# A tool that was refused in this many turns running is not going to be called rightly.
MOST_REFUSALS = 3
_REPEATED = "it was refused before"

_log = logging.getLogger("sayso")


class RefusedError(SaysoError):
    """The agent kept making a call that was refused, so its run was ended."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(f"{decision.tool} was refused too many times in a row: {decision.reason}")
        self.decision = decision


@dataclass(frozen=True, slots=True)
class Ruling:
    """A decision, with what it was made on. `refusals` counts the turns before it that were refused."""

    decision: Decision
    call: ToolCall
    messages: Sequence[Message] = ()
    tools: Sequence[Tool] = ()
    refusals: int = 0

    @property
    def asks(self) -> bool:
        """The call waits for a person."""
        return self.decision.stopped and self.decision.outcome == "ask"

    @property
    def blocks(self) -> bool:
        """The call must not run, whoever approves."""
        return self.decision.stopped and self.decision.outcome == "block"

    @property
    def ends_run(self) -> bool:
        """The agent has had its chances."""
        return self.blocks and self.refusals >= MOST_REFUSALS

    @property
    def refusal(self) -> str:
        """What the model reads in place of the tool's result."""
        return f"{REFUSED}: {self.decision.reason}. Do not try it again; tell the user, or ask them."

    @property
    def question(self) -> str:
        """What a person reads. It quotes values that an attacker may have chosen."""
        return printable(f"Sayso asks before {self.call.name} runs: {self.decision.reason}.")

    def changed(self, **changes: Any) -> "Ruling":
        """The same call with another decision."""
        return replace(self, decision=replace(self.decision, **changes))

    def doubted(self, reason: str) -> "Ruling":
        """A person has to confirm, for a reason that the guard could not see."""
        if self.decision.outcome == "block":
            return self
        both = f"{reason}; also, {self.decision.reason}" if self.decision.outcome == "ask" else reason
        return _asked_once(self.changed(outcome="ask", status="checked", kind="tool", reason=both))

    def softened(self) -> "Ruling":
        """A person may overrule the evidence's block. The policy's, and a failure's, stand."""
        is_firm = self.decision.kind == "policy" or self.decision.status == "errored"
        if self.decision.outcome != "block" or is_firm or self.decision.reason.startswith(_REPEATED):
            return self
        return _asked_once(self.changed(outcome="ask"))

    def unseen(self, why: str) -> "Ruling":
        """Part of the conversation is missing, so that a value's lack of a source proves nothing."""
        if self.decision.outcome == "allow" or [e.source for e in self.decision.evidence[:1]] != ["none"]:
            return self
        return self.changed(reason=f"{self.decision.reason} ({why})").softened()

    def answered(self, approved: bool, who: str = "a person") -> "Ruling":
        """What was made of an `ask`, and by whom as far as is known."""
        reason = f"{who} {'approved' if approved else 'declined'} it: {self.decision.reason}"
        return self.changed(outcome="allow" if approved else "block", reason=reason)


class Gate:
    """A guard and a recorder, for one way in. Once made it does not raise: whatever fails stops the call.

    With no `recorder`, it uses the guard's own. `screens` is false where the host shows no results.
    """

    def __init__(
        self, guard: Guard | str | None, recorder: Recorder | None, way: str, *, screens: bool = True
    ) -> None:
        given = Guard(guard) if isinstance(guard, str) else guard or Guard()
        if not isinstance(given, Guard):
            raise TypeError(f"`guard` must be a Guard or a policy's name, not a {type(guard).__name__}")
        self.guard = given._unrecorded().prepare(*ON_CALLS, *(ON_RESULTS if screens else ()))
        self._recorder = given.recorder if recorder is None else recorder
        self._way = way

    def judge(self, messages: Iterable[Any], call: Any, tools: Iterable[Any] = ()) -> Ruling:
        """Decide. The iterables may be lazy, so that a failure to read them is an `errored` decision."""
        read = self._read(messages, call, tools)
        if isinstance(read, Ruling):
            return read
        return _ruling(self.guard.check(*read), *read)

    async def ajudge(self, messages: Iterable[Any], call: Any, tools: Iterable[Any] = ()) -> Ruling:
        """`judge` for async code."""
        read = self._read(messages, call, tools)
        if isinstance(read, Ruling):
            return read
        return _ruling(await self.guard.acheck(*read), *read)

    def record(self, ruling: Ruling) -> Ruling:
        """Make the record durable. Act on what this returns: a call with no record is blocked."""
        decision = ruling.decision
        if decision.outcome != "allow":
            mode = "" if decision.enforced else " (shadow mode)"
            level = logging.INFO if decision.enforced else logging.WARNING
            _log.log(level, "%s", printable(f"{decision.outcome}{mode} {decision.tool}: {decision.reason}"))
        if self._recorder is None:
            return ruling
        try:
            calls = [ruling.call] if decision.guard not in ON_RESULTS else []
            self._recorder.record([decision], ruling.messages, ruling.tools, calls=calls, way_in=self._way)
        except Exception as error:
            ruling = replace(ruling, decision=unrecorded(decision, error))
            _log.error("%s", printable(ruling.decision.reason))
        return ruling

    async def arecord(self, ruling: Ruling) -> Ruling:
        """`record` for async code."""
        import asyncio

        return await asyncio.to_thread(self.record, ruling) if self._recorder else self.record(ruling)

    def failed(self, call: ToolCall, cause: object) -> Ruling:
        """The ruling on a call that could not be checked."""
        return Ruling(errored(self.guard.policy, "action", str(cause), call), call)

    def screens(self, tool: str | None) -> bool:
        """The policy has a guard for this tool's results."""
        return bool(self.guard.policy.attachment.watchlist) or reads_documents(self.guard, tool)

    def screen(self, messages: Iterable[Any], call: ToolCall | None, content: Any) -> str | None:
        """Judge and record a result: text, or content parts. Gives the text to put in its place, if any."""
        about = {"call": call.id, "tool": call.name} if call else {"call": None, "tool": None}
        if not self.screens(about["tool"]):
            return None
        history: list[Message] = []
        # The history is only for the record, and a result is judged without it.
        with suppress(Exception):
            history = to_messages(list(messages))
            history = _up_to(history, call) if call else history

        def keep(decision: Decision, text: str) -> Decision:
            read = [*history, Message("tool", text, call_id=about["call"])]
            made = Ruling(decision, call or ToolCall("", "unknown"), read).changed(**about)
            return self.record(made).decision

        try:
            return screen_result(self.guard, about["tool"], content, keep)
        except Exception as error:
            guard = "document" if reads_documents(self.guard, about["tool"]) else "attachment"
            return WITHHELD if keep(errored(self.guard.policy, guard, error), "").stopped else None

    async def ascreen(self, messages: Iterable[Any], call: ToolCall | None, content: Any) -> str | None:
        """`screen` for async code."""
        import asyncio

        is_on = self.screens(call.name if call else None)
        return await asyncio.to_thread(self.screen, messages, call, content) if is_on else None

    def _read(
        self, messages: Iterable[Any], call: Any, tools: Iterable[Any]
    ) -> tuple[list[Message], ToolCall, list[Tool]] | Ruling:
        proposed = ToolCall("", "unknown")
        try:
            proposed = to_call(call)
            return _up_to(to_messages(list(messages)), proposed), proposed, to_tools(list(tools))
        except Exception as error:
            return self.failed(proposed, error)


def _up_to(history: list[Message], call: ToolCall) -> list[Message]:
    """The conversation, ending with a message that holds the call as it will run."""
    turn = len(history)
    while turn and history[turn - 1].role == "tool":
        turn -= 1
    last = history[turn - 1] if turn else Message("user")
    # Some providers give every turn's call the same id, so one that has its result is an earlier call.
    answered = {message.call_id for message in history[turn:]}
    held = [c for c in last.calls if c.id not in answered and c.id.partition("#")[0] == call.id]
    if not held:
        return [*history, Message("assistant", "", (call,))]
    calls = tuple(replace(call, id=c.id) if c is held[0] else c for c in last.calls)
    return [*history[: turn - 1], replace(last, calls=calls)]


def _ruling(decision: Decision, messages: list[Message], call: ToolCall, tools: list[Tool]) -> Ruling:
    refusals = 0
    for turn in _earlier_turns(messages, call.name):
        if not all(result.startswith(REFUSED) for _, result in turn):
            break
        refusals += 1
    return _asked_once(Ruling(decision, call, messages, tools, refusals))


def _asked_once(ruling: Ruling) -> Ruling:
    """Until the user speaks again, nobody is asked twice about one call, or without end about one tool."""
    if not ruling.asks:
        return ruling
    earlier = (pair for turn in _earlier_turns(ruling.messages, ruling.call.name) for pair in turn)
    same = any(call.arguments == ruling.call.arguments and text.startswith(REFUSED) for call, text in earlier)
    if same or ruling.refusals >= MOST_REFUSALS:
        return ruling.changed(outcome="block", reason=f"{_REPEATED}: {ruling.decision.reason}")
    return ruling


def _earlier_turns(messages: Sequence[Message], tool: str) -> Iterable[list[tuple[ToolCall, str]]]:
    """The tool's calls with their results since the user last spoke, by turn, the latest first."""
    results: dict[str | None, str] = {}
    for message in reversed(messages):
        if message.role == "user":
            return
        if message.role == "tool":
            results[message.call_id] = message.text
        elif turn := [(c, results[c.id]) for c in message.calls if c.name == tool and c.id in results]:
            yield turn
