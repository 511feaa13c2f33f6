"""What all requests share, and the part of it that one caller's request gets."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from starlette.requests import Request

from sayso.core import Decision, Identity
from sayso.gate import Gate
from sayso.gate.approvals import Desk
from sayso.gate.history import Conversation
from sayso.gate.host import Annotate, Host
from sayso.gate.memory import Memory
from sayso.guards.guard import Guard
from sayso.guards.needs import GUARDS
from sayso.guards.policy import Policy
from sayso.serve.client import credential
from sayso.serve.errors import ProxyError
from sayso.serve.identity import identity_of
from sayso.serve.telemetry import Telemetry
from sayso.serve.upstream import Upstream
from sayso.serve.wires import Json
from sayso.store import Store, StoreError, TooManyPendingError

T = TypeVar("T")

_log = logging.getLogger("sayso")
_UNHEALTHY_SECONDS = 30


class Services(Host):
    """None of it remembers a conversation. A failure of the database comes out as a ProxyError."""

    is_strict = True

    def __init__(self, guard: Guard, store: Store, upstream: Upstream, telemetry: Telemetry) -> None:
        self.database, self.upstream, self.telemetry = store, upstream, telemetry
        self.closing = asyncio.Event()
        self.recorded = Memory[bool](16_384)
        # Its own threads, so that a locked database holds up no check.
        self._threads = ThreadPoolExecutor(16, "sayso-store")
        self._failed_write: tuple[float, ProxyError] | None = None
        self.use(guard)

    def use(self, guard: Guard) -> None:
        """Judge later requests with this guard. If it cannot be prepared, this raises and changes nothing."""
        ways = ("proxy", "api")
        self.gates = {way: Gate(guard, self.database, way, guards=GUARDS, host=self) for way in ways}
        self.upstream.timeout = guard.policy.proxy.upstream_seconds

    def caller(self, way: str, request: Request, route: str, body: Json) -> "Caller":
        """Who sent a request. Only the decision API has a field of its own for that."""
        gate = self.gates[way]
        stated = body.get("identity") if way == "api" else None
        identity = identity_of(gate.policy.identity, request.headers, body, stated)
        return Caller(self, gate.within(otherwise=identity), credential(request, route))

    @property
    def policy(self) -> Policy:
        """The one that all tenants share, for what is needed before a request's tenant is known."""
        return self.gates["proxy"].policy

    async def store(self, work: Callable[[], T], is_record: bool = False) -> T:
        """Run work that waits for the database."""
        try:
            done = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except TooManyPendingError:
            raise
        except StoreError as error:
            self.telemetry.store_errors.inc()
            _log.error("%s", error)
            failure = ProxyError(503, "store", f"no call is released without its record, and {error}")
            self._failed_write = (time.monotonic(), failure) if is_record else self._failed_write
            raise failure from None
        self._failed_write = None if is_record else self._failed_write
        return done

    def step(self, name: str) -> AbstractContextManager[Annotate]:
        """Time a step."""
        return self.telemetry.step(name)

    def count(self, decisions: Sequence[Decision]) -> None:
        """Count decisions."""
        for made in decisions:
            self.telemetry.decisions.labels(
                made.guard, made.outcome, made.status, str(made.enforced).lower()
            ).inc()

    def count_hold(self, state: str) -> None:
        """Count a wait for a person."""
        self.telemetry.approvals.labels(state).inc()

    async def check_health(self) -> None:
        """Raise if the database does not answer, or has just refused a record, as a full disk does."""
        await self.store(self.database.ping)
        # It is forgotten in time, because a server that a balancer has dropped gets no write to succeed at.
        if self._failed_write and time.monotonic() - self._failed_write[0] < _UNHEALTHY_SECONDS:
            raise self._failed_write[1].with_traceback(None)

    async def close(self) -> None:
        """Finish the writes that have begun."""
        await self.upstream.close()
        self._threads.shutdown(cancel_futures=True)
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
                services.recorded.put(key, await services.store(ask))
        return bool(services.recorded.get(key))
