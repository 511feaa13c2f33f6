"""The wait for a person, where the host has no way of its own to ask one."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sayso.core import SaysoError, ToolCall
from sayso.gate.gate import Gate
from sayso.gate.history import Conversation
from sayso.gate.ruling import Ruling
from sayso.store import Approval, Store, TooManyPendingError

_log = logging.getLogger("sayso")
# The answer may come through another worker, replica or terminal, so the database is the only place to look.
_FIRST_POLL, _LONGEST_POLL = 0.05, 1.0


class Desk:
    """The approvals of one caller: a `credential`, with the gate's identity. `closing` ends every wait."""

    def __init__(self, gate: Gate, store: Store, credential: str, closing: asyncio.Event) -> None:
        self._gate, self._approvals, self._closing = gate, store.approvals, closing
        self._run = gate.host.store
        # One key often serves every user, and what was approved for one is not for another.
        known = gate.identity.to_dict()
        self.owner = f"{credential} {json.dumps(known)}" if known else credential

    async def ask(
        self, before: Conversation, call: ToolCall, entry: int | None, payload: Any = None
    ) -> Approval | None:
        """Open the call's approval, or find it. None if too many wait already."""
        settings = self._gate.policy.proxy
        bounds: dict[str, Any] = {"ttl": settings.approval_seconds, "max_pending": settings.max_pending}
        request = partial(self._approvals.request, self.owner, before.messages, call, **bounds)
        try:
            return await self._run(partial(request, decision=entry, payload=payload))
        except TooManyPendingError as error:
            _log.warning("%s", error)
            return None

    async def waiting(self, before: Conversation) -> list[Approval]:
        """The approvals that an earlier copy of this request left open."""
        try:
            found = await self._run(partial(self._approvals.find, self.owner, before.messages))
        except SaysoError:
            # The reply may hold no call. If it holds one, its record will fail and stop it.
            return []
        return [approval for approval in found if approval.state != "rejected"]

    async def hold(self, approvals: Sequence[Approval]) -> dict[str, str]:
        """Wait for people's answers, until the deadline or a shutdown, and give each approval's state."""
        states: dict[str, str] = {approval.id: approval.state for approval in approvals}
        deadline, pause = time.monotonic() + self._gate.policy.proxy.hold_seconds, _FIRST_POLL
        while "pending" in states.values() and not self._closing.is_set():
            if (left := deadline - time.monotonic()) <= 0:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), min(pause, left))
            pause = min(pause * 1.5, _LONGEST_POLL)
            for name in states:
                found = await self._run(partial(self._approvals.get, name))
                states[name] = found.state if found else "expired"
        for state in states.values():
            self._gate.host.count_hold(state)
        return states

    async def release(self, approval_id: str, before: Conversation) -> tuple[Ruling, Any] | None:
        """Use an approval up, and give the ruling on its call, with its payload. None if another request has.

        While it waited, a limit may have filled up or the policy changed. Such a stop is recorded.
        """
        claimed = await self._run(partial(self._approvals.claim, approval_id, self.owner))
        if claimed is None:
            return None
        ruling = await asyncio.to_thread(self._gate.resumed, claimed.call, before.tools)
        ruling = await self._gate.alimit(ruling)
        if ruling.decision.stopped:
            seen, call = before.up_to(ruling.call)
            ruling = await self._gate.arecord(Ruling(ruling.decision, call, seen).changed(call=call.id))
        return ruling, claimed.payload
