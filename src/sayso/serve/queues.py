"""Where a worker's requests wait for its core and its database, and for how long."""

import asyncio
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext
from typing import TypeVar

from sayso.core import Decision
from sayso.core.deadline import deadline
from sayso.gate.host import Annotate, Host
from sayso.serve.errors import ProxyError, busy
from sayso.serve.telemetry import Telemetry
from sayso.store import Store, StoreError, TooManyPendingError

T = TypeVar("T")

_log = logging.getLogger("sayso")
_UNHEALTHY_SECONDS = 30
# For what a request can do without, and for a probe that has a short timeout of its own.
_BRIEF_SECONDS = 1.5
# The database's own error says more, so it gets this long to arrive.
_GRACE_SECONDS = 0.1
# Checks of such requests would share one core, finish late together, and each hold an index meanwhile.
_HUGE_BYTES = 2 * 2**20


class Queues:
    """Writes, reads and probes each have their own threads, so that a locked database holds up only writes.

    A failure of the database comes out as a ProxyError.
    """

    def __init__(self, database: Store, telemetry: Telemetry) -> None:
        self.database, self.telemetry = database, telemetry
        # Together they stay under the 20 connections to PostgreSQL.
        self._threads = {
            kind: ThreadPoolExecutor(count, f"sayso-{kind}")
            for kind, count in {"write": 12, "read": 4, "probe": 2}.items()
        }
        self._waiting = {"check": 0, "write": 0, "read": 0, "probe": 0}
        self._failed_write: tuple[float, ProxyError] | None = None
        self.huge = asyncio.Lock()

    def refuse_past(self, kind: str, most: int) -> None:
        """Raise if that queue is full."""
        if self._waiting[kind] >= most:
            raise busy(f"{most} {kind}s are waiting, which is `proxy.max_queue`")

    @contextmanager
    def counted(self, kind: str) -> Iterator[None]:
        """Have a place in that queue."""
        self._waiting[kind] += 1
        try:
            yield
        finally:
            self._waiting[kind] -= 1

    async def run(self, kind: str, work: Callable[[], T], end: float, is_record: bool = False) -> T:
        """Run work on the database. The wait for a thread counts, and nothing is committed after `end`."""
        try:
            with self.counted(kind):
                done = await self._until(end, kind, work)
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

    async def probe(self, work: Callable[[], T]) -> T:
        """Read for a health check or a scrape."""
        return await self.run("probe", work, time.monotonic() + _BRIEF_SECONDS)

    async def check_health(self) -> None:
        """Raise if the database does not answer, or has just refused a record, as a full disk does."""
        await self.probe(self.database.ping)
        # It is forgotten in time, because a server that a balancer has dropped gets no write to succeed at.
        if self._failed_write and time.monotonic() - self._failed_write[0] < _UNHEALTHY_SECONDS:
            raise self._failed_write[1].with_traceback(None)

    def close(self) -> None:
        """Finish the work that has begun."""
        for threads in self._threads.values():
            threads.shutdown(cancel_futures=True)

    async def _until(self, end: float, kind: str, work: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        try:
            with deadline(end):
                async with asyncio.timeout(end + _GRACE_SECONDS - time.monotonic()):
                    return await loop.run_in_executor(
                        self._threads[kind], contextvars.copy_context().run, work
                    )
        except TimeoutError:
            raise StoreError(
                f"the audit log {self.database.name} did not answer in time. "
                "Check that the database is running, and that no other program has it locked."
            ) from None


class Visit(Host):
    """One request's place in the queues. Its deadlines count from the time when it `arrived`."""

    is_strict = True

    def __init__(self, queues: Queues, arrived: float, size: int, max_queue: int) -> None:
        self._queues, self._size, self._max_queue = queues, size, max_queue
        self._telemetry = queues.telemetry
        self._arrived = self._paused_at = arrived
        self._pauses, self._checked_after = 0, 0.0

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Meanwhile the clock stands still, and afterwards it goes on from there."""
        if not self._pauses:
            self._paused_at = time.monotonic()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self._arrived += 0 if self._pauses else time.monotonic() - self._paused_at

    def seconds_spent(self) -> float:
        """Since it arrived, less the pauses."""
        return (self._paused_at if self._pauses else time.monotonic()) - self._arrived

    @asynccontextmanager
    async def turn_to_check(self) -> AsyncIterator[None]:
        """Huge requests take turns, in the order of their arrival."""
        try:
            with self._queues.counted("check"):
                async with self._queues.huge if self._size > _HUGE_BYTES else nullcontext():
                    yield
        finally:
            self._checked_after = self.seconds_spent()

    async def store(self, work: Callable[[], T], is_record: bool = False) -> T:
        """Run work that writes."""
        self._queues.refuse_past("write", self._max_queue)
        return await self._queues.run("write", work, self._end(), is_record)

    async def read(self, work: Callable[[], T], is_optional: bool = False) -> T:
        """Run work that only reads."""
        end = time.monotonic() + _BRIEF_SECONDS if is_optional else self._end()
        return await self._queues.run("read", work, end)

    def step(self, name: str) -> AbstractContextManager[Annotate]:
        """Time a step."""
        return self._telemetry.step(name)

    def count(self, decisions: Sequence[Decision]) -> None:
        """Count decisions."""
        for made in decisions:
            enforced = str(made.enforced).lower()
            self._telemetry.decisions.labels(made.guard, made.outcome, made.status, enforced).inc()

    def count_hold(self, state: str) -> None:
        """Count a wait for a person."""
        self._telemetry.approvals.labels(state).inc()

    def _end(self) -> float:
        """A check may take longer than the database is waited for, and must still be recorded."""
        timeout = self._queues.database.timeout
        return time.monotonic() - self.seconds_spent() + max(timeout, self._checked_after + timeout / 6)
