"""What all requests share, and the part of it that one caller's request gets."""

import asyncio
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from starlette.requests import Request

from sayso.core import Decision, Identity
from sayso.gate import Gate
from sayso.gate.approvals import Desk
from sayso.gate.history import Conversation
from sayso.gate.memory import Memory
from sayso.guards.guard import Guard
from sayso.guards.needs import GUARDS
from sayso.guards.policy import Policy
from sayso.serve.client import credential, read_body
from sayso.serve.errors import ProxyError
from sayso.serve.identity import identity_of
from sayso.serve.queues import Queues, Visit
from sayso.serve.telemetry import Telemetry
from sayso.serve.upstream import Upstream
from sayso.serve.wires import Json
from sayso.store import Store

ARRIVED = "sayso.arrived"
"""The key in an ASGI scope for the `time.monotonic()` at which its request came."""


class Services:
    """None of it remembers a conversation."""

    def __init__(self, guard: Guard, store: Store, upstream: Upstream, telemetry: Telemetry) -> None:
        self.database, self.upstream, self.telemetry = store, upstream, telemetry
        self.closing = asyncio.Event()
        self.recorded = Memory[bool](16_384)
        self.queues = Queues(store, telemetry)
        self.use(guard)

    def use(self, guard: Guard) -> None:
        """Judge later requests with this guard. If it cannot be prepared, this raises and changes nothing."""
        ways = ("proxy", "api")
        self.gates = {way: Gate(guard, self.database, way, guards=GUARDS) for way in ways}
        self.guard = guard
        self.upstream.timeout = guard.policy.proxy.upstream_seconds

    async def admit(self, request: Request) -> bytes:
        """A request's body. If too many checks wait, it is refused before the model is paid for."""
        request.scope.setdefault(ARRIVED, time.monotonic())
        self.queues.refuse_past("check", self.policy.proxy.max_queue)
        body = await read_body(request, self.policy.proxy.max_body_bytes)
        self.queues.refuse_past("check", self.policy.proxy.max_queue)
        return body

    def caller(self, way: str, request: Request, route: str, body: Json, size: int) -> "Caller":
        """Who sent a request of this size. Only the decision API has a field of its own for that."""
        gate = self.gates[way]
        stated = body.get("identity") if way == "api" else None
        identity = identity_of(gate.policy.identity, request.headers, body, stated)
        visit = Visit(self.queues, request.scope[ARRIVED], size, gate.policy.proxy.max_queue)
        return Caller(self, gate.within(otherwise=identity).hosted(visit), credential(request, route))

    @property
    def policy(self) -> Policy:
        """The one that all tenants share, for what is needed before a request's tenant is known."""
        return self.gates["proxy"].policy

    async def close(self) -> None:
        """Finish the writes that have begun."""
        await self.upstream.close()
        self.queues.close()
        self.telemetry.close()


@dataclass(frozen=True, slots=True)
class Caller:
    """One request's gate, which keeps its policy through a reload, and what its approvals are bound to."""

    services: Services
    gate: Gate
    credential: str

    def desk(self, kind: str = "") -> Desk:
        """The caller's approvals of calls, or of another `kind` of thing."""
        credential = f"{self.credential} {kind}".rstrip()
        return Desk(self.gate, self.services.database, credential, self.services.closing)

    def unchecked(self, tool: str | None, is_exempt: bool, reason: str, call: str | None = None) -> Decision:
        """The record of something that Sayso cannot check, which passes only if the policy exempts it."""
        return Decision(
            guard="proxy",
            call=call,
            tool=tool,
            outcome="allow" if is_exempt else "block",
            status="skipped",
            enforced=not self.gate.policy.shadow,
            kind="policy",
            reason=reason,
        )

    async def record(self, decisions: Sequence[Decision], conversation: Conversation) -> list[int | None]:
        """Make decisions on anything but a call durable, and give their ids."""
        return [ruling.entry for ruling in await self.gate.keep(decisions, conversation)]

    async def record_news(
        self, found: Sequence[tuple[Decision, bool, str]], conversation: Conversation
    ) -> list[int | None]:
        """Record decisions on parts of a history, which each later request repeats.

        Each comes with whether its part is new, and that part's fingerprint. An old part is recorded only if
        it is stopped and no earlier turn says so. Memory covers a history that the client has since trimmed.
        """
        whose: tuple[str, Identity] = self.credential, self.gate.identity
        keys = [(whose, part, d.guard, d.call, d.outcome, d.status) for d, _, part in found]
        news = {}
        for at, (decision, is_new, _) in enumerate(found):
            is_doubt = decision.outcome != "allow" or decision.status == "errored"
            if is_new or (is_doubt and not await self._is_on_record(keys[at], decision, conversation)):
                news[at] = decision
        entries = dict(zip(news, await self.record(list(news.values()), conversation), strict=True))
        for at in (at for at, entry in entries.items() if entry):
            self.services.recorded.put(keys[at], True)
        return [entries.get(at) for at in range(len(found))]

    async def _is_on_record(self, key: Hashable, decision: Decision, conversation: Conversation) -> bool:
        services = self.services
        if not services.recorded.get(key):
            with suppress(ProxyError):
                whose = replace(decision, identity=self.gate.identity)
                ask = partial(services.database.has_recorded, whose, conversation.messages)
                services.recorded.put(key, await self.gate.host.read(ask, is_optional=True))
        return bool(services.recorded.get(key))
