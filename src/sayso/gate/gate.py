"""Judges a call, holds it against the limits and records it, for every way in."""

import copy
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from sayso.core import Decision, Identity, Tool, ToolCall
from sayso.core.deadline import Overdue, deadline
from sayso.core.errors import cause_of
from sayso.core.identity import NOBODY
from sayso.core.recorder import Recorder
from sayso.formats import to_call, to_messages, to_tools
from sayso.gate.history import Conversation
from sayso.gate.host import Host
from sayso.gate.memory import Memory
from sayso.gate.ruling import Ruling
from sayso.guards.base import errored, unrecorded
from sayso.guards.guard import Guard
from sayso.guards.needs import ON_CALLS, ON_RESULTS
from sayso.guards.policy import Policy
from sayso.guards.rules.limits import Moment, costs_of, limited, tally_of
from sayso.reports.text import printable

Check = Callable[[], Awaitable[Decision]]
_Given = Identity | Mapping[str, Any] | None
Identify = _Given | Callable[[Any], _Given]
"""An identity, or what finds one in the host's own context."""

_NO_CALL = ToolCall("", "unknown")
_log = logging.getLogger("sayso")


class Gate:
    """A guard and a recorder, for one way in. Once made it does not raise: whatever fails stops the call.

    With no `recorder`, it uses the guard's own. `guards` are those to prepare. Its `policy` is that of the
    identity's tenant.
    """

    def __init__(
        self,
        guard: Guard | str | None,
        recorder: Recorder | None,
        way: str,
        identity: Identify = None,
        *,
        guards: Sequence[str] = (*ON_CALLS, *ON_RESULTS),
        host: Host | None = None,
    ) -> None:
        given = Guard(guard) if isinstance(guard, str) else guard or Guard()
        if not isinstance(given, Guard):
            raise TypeError(f"`guard` must be a Guard or a policy's name, not a {type(guard).__name__}")
        given.prepare(*guards)
        self._recorder = given.recorder if recorder is None else recorder
        self._tally = tally_of(self._recorder, given.policy)
        self._way = way
        self._moment: Moment = "first"
        self._identify = identity if callable(identity) else None
        self._problem: str | None = None
        self.host = host or Host()
        self.known = Memory[Decision]()
        """Decisions on results and files, which come back with every later request."""
        self._bind(given.acting_for(None if callable(identity) else identity))

    def _bind(self, guard: Guard) -> None:
        self._given, self.policy, self.identity = guard, guard.policy, guard.identity
        # The gate counts and records, once it knows what has become of the decision.
        self.guard = copy.copy(guard)
        self.guard.recorder, self.guard.policy = None, guard.policy.without_limits

    def within(self, context: Any = None, otherwise: _Given = None) -> Self:
        """The gate for the caller of one request or run. What the host knows by itself is `otherwise`."""
        if self._identify is None and otherwise in (None, NOBODY):
            return self
        gate = copy.copy(self)
        try:
            found = Identity.of(self._identify(context) if self._identify else None)
            gate._bind(self._given.acting_for(found.over(self.identity).over(Identity.of(otherwise))))
        except Exception as error:
            gate._problem = f"the caller's identity is not known: {cause_of(error)}"
        return gate

    def hosted(self, host: Host) -> Self:
        """The gate for one request of a server's."""
        gate = copy.copy(self)
        gate.host = host
        return gate

    def unanswered(self) -> Self:
        """The gate for a host that asks a person itself, and never tells of the answer."""
        gate = copy.copy(self)
        gate._moment = "last"
        return gate

    def judge(self, messages: Iterable[Any], call: Any, tools: Iterable[Any] = ()) -> Ruling:
        """Decide. The iterables may be lazy, so that a failure to read them is an `errored` decision."""
        conversation, proposed, placed = _read(messages, call, tools)
        if problem := conversation.problem or self._problem:
            return self.failed(proposed, problem)
        decision = self.guard.check(conversation.messages, placed, conversation.tools)
        return Ruling(decision, proposed, conversation).asked_once()

    async def ajudge(self, messages: Iterable[Any], call: Any, tools: Iterable[Any] = ()) -> Ruling:
        """`judge` for async code."""
        conversation, proposed, placed = _read(messages, call, tools)
        return replace(await self.rule(conversation, placed), call=proposed)

    async def rule(self, conversation: Conversation, call: ToolCall) -> Ruling:
        """Decide on a call that the conversation's last turn holds."""
        check = partial(self.guard.acheck, conversation.messages, call, conversation.tools)
        decision = await self.decide("action", check, conversation.problem, call)
        return Ruling(decision, call, conversation).asked_once()

    async def rule_turn(self, conversation: Conversation, calls: Sequence[ToolCall]) -> list[Ruling]:
        """`rule` for several calls at once."""
        import asyncio

        return await asyncio.gather(*(self.rule(conversation, call) for call in calls))

    async def decide(
        self, guard: str, check: Check, problem: str | None = None, call: ToolCall | None = None
    ) -> Decision:
        """Run any guard's check within the deadline. A `problem` is why it cannot be run at all."""
        seconds, problem = self.policy.proxy.check_seconds, problem or self._problem
        with self.host.step("check") as annotate:
            try:
                decision = (
                    errored(self.policy, guard, problem, call) if problem else await self._in_time(check)
                )
            except (TimeoutError, Overdue):
                problem = f"the check took more than {seconds:g} s; raise `proxy.check_seconds`"
                decision = errored(self.policy, guard, problem, call)
            for name in ("guard", "outcome", "status", "enforced"):
                annotate(name, getattr(decision, name))
            return decision

    def failed(self, call: ToolCall, cause: object) -> Ruling:
        """The ruling on a call that could not be checked."""
        return Ruling(errored(self.policy, "action", str(cause), call), call)

    def resumed(self, call: ToolCall, tools: Sequence[Tool] = ()) -> Ruling:
        """The ruling on a call that was judged earlier, and approved. The policy may have changed since."""
        conversation, _ = Conversation().up_to(call)
        if self._problem:
            return replace(self.failed(call, self._problem), is_approved=True)
        if not self.policy.shadow:
            now = Guard(_without_history(self.policy)).acting_for(self.identity).check([], call, tools)
            if now.outcome == "block" and (
                now.rule or call.malformed or (now.kind, now.risk) == ("policy", 1)
            ):
                return Ruling(now, call, conversation)
        about: dict[str, Any] = {"call": call.id, "tool": call.name, "enforced": not self.policy.shadow}
        decision = Decision(outcome="allow", status="skipped", reason="a person approved it", **about)
        return Ruling(decision, call, conversation, is_approved=True)

    def admit(self, ruling: Ruling) -> Ruling:
        """`limit`, then `record`. Act on what this returns."""
        return self.record(self.limit(ruling))

    async def aadmit(self, ruling: Ruling) -> Ruling:
        """`admit` for async code."""
        return (await self.admit_turn([ruling]))[0]

    async def admit_turn(self, rulings: Sequence[Ruling]) -> list[Ruling]:
        """`admit` for the calls of one turn, in order. They are recorded together."""
        return await self.record_turn([await self.alimit(ruling) for ruling in rulings])

    def limit(self, ruling: Ruling) -> Ruling:
        """Hold the call against the limits, and count it if it is to run."""
        try:
            return self._limited(ruling, early=False)
        except Exception as error:
            return _unrecorded(ruling, error)

    async def alimit(self, ruling: Ruling, *, early: bool = False) -> Ruling:
        """`limit` for async code. An `early` call is not counted yet, as it will come back."""
        if not self.policy.limits:
            return ruling
        try:
            return await self.host.store(partial(self._limited, ruling, early), is_record=True)
        except Exception as error:
            return self._after_failure([ruling], error)[0]

    def record(self, ruling: Ruling) -> Ruling:
        """Make the record durable. Act on what this returns: a call with no record is blocked."""
        self.host.count([ruling.decision])
        try:
            return self._recorded([ruling])[0]
        except Exception as error:
            return _unrecorded(ruling, error)

    async def arecord(self, ruling: Ruling) -> Ruling:
        """`record` for async code."""
        return (await self.record_turn([ruling]))[0]

    async def record_turn(self, rulings: Sequence[Ruling]) -> list[Ruling]:
        """`arecord` for rulings on one conversation: all of them, or none."""
        self.host.count([ruling.decision for ruling in rulings])
        if self._recorder is None or not rulings:
            return list(rulings)
        try:
            with self.host.step("record"):
                return await self.host.store(partial(self._recorded, rulings), is_record=True)
        except Exception as error:
            return self._after_failure(rulings, error)

    async def keep(self, decisions: Sequence[Decision], conversation: Conversation) -> list[Ruling]:
        """`record_turn` for decisions on anything but a call: a text, a result, a file or a route."""
        return await self.record_turn([Ruling(decision, _NO_CALL, conversation) for decision in decisions])

    async def _in_time(self, check: Check) -> Decision:
        import asyncio

        left = self.policy.proxy.check_seconds - self.host.seconds_spent()
        with deadline(time.monotonic() + left):
            async with asyncio.timeout(left), self.host.turn_to_check():
                return await check()

    def _limited(self, ruling: Ruling, early: bool) -> Ruling:
        moment = "early" if early else "approved" if ruling.is_approved else self._moment
        costs = costs_of(self.policy, ruling.call, self.identity)
        decision = limited(ruling.decision, costs, self.policy, self._tally, moment)
        return ruling if decision is ruling.decision else replace(ruling, decision=decision).asked_once()

    def _recorded(self, rulings: Sequence[Ruling]) -> list[Ruling]:
        if self._recorder is None:
            return list(rulings)
        stamped = [replace(r.decision, identity=self.identity, policy=self.policy.digest) for r in rulings]
        seen = rulings[0].conversation
        # A call goes by the id that it has in the conversation.
        calls = [replace(r.call, id=r.decision.call or "") for r in rulings if r.call is not _NO_CALL]
        entries = self._recorder.record(stamped, seen.messages, seen.tools, calls=calls, way_in=self._way)
        ids = [*(entries or ()), *[None] * len(rulings)]
        return [replace(ruling, entry=entry) for ruling, entry in zip(rulings, ids, strict=False)]

    def _after_failure(self, rulings: Sequence[Ruling], error: Exception) -> list[Ruling]:
        if self.host.is_strict and not self.policy.shadow:
            raise error
        return [_unrecorded(ruling, error) for ruling in rulings]


def _read(
    messages: Iterable[Any], call: Any, tools: Iterable[Any]
) -> tuple[Conversation, ToolCall, ToolCall]:
    """The conversation up to a call, and the call: as the host names it, and as the conversation does."""
    proposed = ToolCall("", "unknown")
    try:
        proposed = to_call(call)
        conversation, placed = Conversation(to_messages(list(messages)), to_tools(list(tools))).up_to(
            proposed
        )
    except Exception as error:
        return Conversation(problem=str(error)), proposed, proposed
    return conversation, proposed, placed


def _unrecorded(ruling: Ruling, error: Exception) -> Ruling:
    ruling = replace(ruling, decision=unrecorded(ruling.decision, error))
    _log.error("%s", printable(ruling.decision.reason))
    return ruling


def _without_history(policy: Policy) -> Policy:
    """What can block a call by itself."""
    rules = [
        rule.replace(name=name)
        for name, rule in policy.rules_for().items()
        if rule.outcome == "block" and not rule.reads_the_past
    ]
    return policy.replace(rules=rules, limits=(), tenants={}, semantic=False, learned=None)
