"""The wait for a person, where the host has no way of its own to ask one."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sayso.core import SaysoError, ToolCall
from sayso.gate.gate import Gate
from sayso.gate.history import Conversation
from sayso.gate.ruling import Ruling
from sayso.reports.text import printable, shorten
from sayso.store import Approval, Store, TooManyPendingError

_log = logging.getLogger("sayso")
# The answer may come through another worker, replica or terminal, so the database is the only place to look.
_FIRST_POLL, _LONGEST_POLL = 0.05, 1.0
_LONGEST_NAME = 64


@dataclass(frozen=True, slots=True)
class Admitted:
    """A ruling, and the approval that its call had opened before. A repeat has that approval's entry."""

    ruling: Ruling
    approval: Approval | None = None
    is_repeat: bool = False


class Desk:
    """The approvals of one caller: a `credential`, with the gate's identity. `closing` ends every wait."""

    def __init__(self, gate: Gate, store: Store, credential: str, closing: asyncio.Event) -> None:
        self._gate, self._approvals, self._closing = gate, store.approvals, closing
        self._read, self._write = gate.host.read, gate.host.store
        # One key often serves every user, and what was approved for one is not for another.
        known = gate.identity.to_dict()
        self.owner = f"{credential} {json.dumps(known)}" if known else credential

    async def admit(self, before: Conversation, rulings: Sequence[Ruling]) -> list[Admitted]:
        """`Gate.admit_turn`, for calls that a person may have been asked about in this conversation.

        An approved call is allowed, once. One that still waits, or was rejected, is not recorded again.
        """
        earlier = await self._earlier(before, rulings)
        settled = [await self._settle(ruling, earlier.get(at)) for at, ruling in enumerate(rulings)]
        recorded = iter(await self._gate.record_turn([one.ruling for one in settled if not one.is_repeat]))
        return [one if one.is_repeat else replace(one, ruling=next(recorded)) for one in settled]

    async def ask(
        self, before: Conversation, call: ToolCall, entry: int | None, payload: Any = None
    ) -> Approval | None:
        """Open the call's approval, or find it. None if too many wait already."""
        settings = self._gate.policy.proxy
        bounds: dict[str, Any] = {"ttl": settings.approval_seconds, "max_pending": settings.max_pending}
        request = partial(self._approvals.request, self.owner, before.messages, call, **bounds)
        try:
            approval = await self._write(partial(request, decision=entry, payload=payload))
        except TooManyPendingError as error:
            _log.warning("%s", error)
            return None
        if entry and approval.decision == entry:
            tool = printable(shorten(call.name, _LONGEST_NAME))
            _log.warning("a call waits for approval %s: entry %s, tool %s", approval.id, entry, tool)
        return approval

    async def waiting(self, before: Conversation) -> list[Approval]:
        """The approvals that an earlier copy of this request left open."""
        try:
            found = await self._read(
                partial(self._approvals.find, self.owner, before.messages), is_optional=True
            )
        except SaysoError:
            # The reply may hold no call. If it holds one, its record will fail and stop it.
            return []
        return [approval for approval in found if approval.state != "rejected"]

    async def hold(self, approvals: Sequence[Approval]) -> dict[str, str]:
        """Wait for people's answers, until the deadline or a shutdown, and give each approval's state."""
        states: dict[str, str] = {approval.id: approval.state for approval in approvals}
        with self._gate.host.paused():
            await self._poll(states)
        for state in states.values():
            self._gate.host.count_hold(state)
        return states

    async def release(
        self, approval_id: str, before: Conversation, repeat: Ruling | None = None
    ) -> tuple[Ruling, Any] | None:
        """Use an approval up, and give the ruling on its call, with its payload. None if another request has.

        While it waited, a limit may have filled up or the policy changed. Such a stop is recorded, and so is
        the release of a `repeat`, which has no entry of its own yet.
        """
        claimed = await self._claim(approval_id)
        if claimed is None:
            return None
        ruling = await asyncio.to_thread(self._gate.resumed, claimed.call, before.tools)
        ruling = await self._gate.alimit(ruling)
        if ruling.decision.stopped:
            seen, call = before.up_to(ruling.call)
            ruling = await self._gate.arecord(Ruling(ruling.decision, call, seen).changed(call=call.id))
        elif repeat:
            ruling = await self._gate.arecord(_approved(repeat, claimed))
        return ruling, claimed.payload

    async def _poll(self, states: dict[str, str]) -> None:
        deadline, pause = time.monotonic() + self._gate.policy.proxy.hold_seconds, _FIRST_POLL
        while "pending" in states.values() and not self._closing.is_set():
            if (left := deadline - time.monotonic()) <= 0:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), min(pause, left))
            pause = min(pause * 1.5, _LONGEST_POLL)
            for name in states:
                found = await self._read(partial(self._approvals.get, name))
                states[name] = found.state if found else "expired"

    async def _earlier(self, before: Conversation, rulings: Sequence[Ruling]) -> dict[int, Approval | None]:
        """By the call's place. Most calls only read, and cost no look at the database."""
        calls = {
            at: ruling.call
            for at, ruling in enumerate(rulings)
            if ruling.yields_to_a_person and self._may_have_asked(ruling)
        }
        if not calls or self._gate.policy.shadow:
            return {}
        is_named = self._gate.identity.conversation is not None
        find = partial(self._approvals.of_calls, self.owner, before.messages, list(calls.values()), is_named)
        return dict(zip(calls, await self._read(find), strict=True))

    def _may_have_asked(self, ruling: Ruling) -> bool:
        return ruling.decision.risk != 0 or ruling.decision.stopped or bool(self._gate.policy.limits)

    async def _settle(self, ruling: Ruling, approval: Approval | None) -> Admitted:
        gate = self._gate
        if approval and approval.state == "approved" and (used := await self._claim(approval.id)):
            return Admitted(await gate.alimit(_approved(ruling, used)), used)
        if approval and approval.state == "rejected":
            if ruling.asks:
                return Admitted(replace(ruling, entry=approval.decision), approval, is_repeat=True)
            # What the agent has read since may satisfy the guard, but the person has said no.
            return Admitted(ruling if ruling.blocks else ruling.answered(False))
        is_waiting = approval is not None and approval.state == "pending"
        ruling = await gate.alimit(ruling.changed(outcome="ask") if is_waiting and ruling.blocks else ruling)
        if approval and is_waiting and ruling.asks:
            return Admitted(replace(ruling, entry=approval.decision), approval, is_repeat=True)
        if approval and is_waiting and not ruling.decision.stopped:
            # The user has confirmed it, and it runs. A later approval would let it run again.
            await self._write(partial(self._approvals.lapse, approval.id))
        return Admitted(ruling)

    async def _claim(self, approval_id: str) -> Approval | None:
        return await self._write(partial(self._approvals.claim, approval_id, self.owner))


def _approved(ruling: Ruling, approval: Approval) -> Ruling:
    return ruling.answered(True, approval.reviewer or "a person").changed(approval=approval.id)
