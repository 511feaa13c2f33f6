"""Hands large requests, unread, to a process of their own.

Parsing, checking and storing megabytes all hold Python's one lock for long, so no thread could spare the
small requests that wait. The two processes exchange ASGI messages, each under its request's number.
"""

import asyncio
import os
import pickle
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count
from typing import Any

from fastapi import FastAPI
from starlette.types import Message, Receive, Scope, Send

from sayso.guards.policy import Policy
from sayso.serve.errors import ProxyError
from sayso.serve.services import ARRIVED, Services
from sayso.serve.telemetry import METRICS_FOLDER

AppOf = Callable[[Policy], FastAPI]
"""Makes the other process's app. It has to survive pickling."""

CONTROL = 0
"""The number of what is no request: a policy to go on with, or None once the server is shutting down."""

# What can be pickled of a scope.
_PLAIN = (
    *("type", "asgi", "http_version", "method", "scheme", "path", "raw_path", "root_path"),
    *("query_string", "headers", "client", "server", ARRIVED),
)
_EXIT_SECONDS = 5
# No lower, since others wait for it while it writes to the database.
_NICENESS = 5


class Link:
    """One end of the socket between the two processes, which nobody else can reach."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def over(cls, end: socket.socket) -> "Link":
        """Take the socket over."""
        return cls(*await asyncio.open_connection(sock=end, limit=2**20))

    def post(self, number: int, message: Any) -> None:
        """Send without waiting. If the other end is gone, `receive` tells."""
        if not self._writer.is_closing():
            data = pickle.dumps((number, message))
            self._writer.write(len(data).to_bytes(8) + data)

    async def send(self, number: int, message: Any) -> None:
        """Send, at the pace of the other end."""
        self.post(number, message)
        with suppress(ConnectionError):
            await self._writer.drain()

    async def receive(self) -> Any:
        """The next number and message. None once the other end is gone."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            size = int.from_bytes(await self._reader.readexactly(8))
            return pickle.loads(await self._reader.readexactly(size))
        return None

    def close(self) -> None:
        """The other process ends on this."""
        self._writer.close()


class LargeWorker:
    """The other process. It starts with the first large request, and again if it has died."""

    def __init__(self, services: Services, app_of: AppOf) -> None:
        self._services, self._app_of = services, app_of
        self._link: Link | None = None
        self._policy: Policy | None = None
        self._replies: dict[int, asyncio.Queue[Message | None]] = {}
        self._numbers, self._starting = count(CONTROL + 1), asyncio.Lock()
        self._running: asyncio.Task[None] | None = None
        self._cleanup = ExitStack()
        self.metrics: str | None = None
        """The folder of its metrics, unless they are among those of several workers."""

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, and its response back."""
        link, number = await self._connect(), next(self._numbers)
        replies = self._replies[number] = asyncio.Queue()
        # On the same socket and before the request, so that none is judged under a policy that is gone.
        if self._policy is not (policy := self._services.guard.policy):
            self._policy = policy
            link.post(CONTROL, policy.read_files())
        link.post(number, {key: scope[key] for key in _PLAIN if key in scope})
        upload, has_begun = asyncio.create_task(_upload(link, number, receive)), False
        try:
            while (message := await replies.get()) and message["type"] != "done":
                has_begun = True
                await send(message)
        finally:
            upload.cancel()
            del self._replies[number]
            link.post(number, {"type": "http.disconnect"})
        if message is None and not has_begun:
            problem = "the process that checks large requests ended, perhaps for lack of memory"
            raise ProxyError(502, "failed", f"{problem}. The server's log has the details.")

    async def close(self) -> None:
        """End the process."""
        if self._link:
            self._link.close()
        if self._running:
            await self._running
        self._cleanup.close()

    async def _connect(self) -> Link:
        async with self._starting:
            if self._link is None:
                own, other = socket.socketpair()
                with other:
                    process = await self._start(other.fileno())
                self._link, self._policy = await Link.over(own), self._services.guard.policy
                self._link.post(CONTROL, (self._app_of, self._policy.read_files()))
                self._running = asyncio.create_task(self._follow(self._link, process))
            return self._link

    async def _start(self, end: int) -> asyncio.subprocess.Process:
        if METRICS_FOLDER not in os.environ and self.metrics is None:
            self.metrics = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sayso-metrics-"))
        # -P, because an agent may be able to write modules into the current folder.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "sayso.serve.large_worker", str(end)),
            stdin=asyncio.subprocess.DEVNULL,
            pass_fds=[end],
            env={METRICS_FOLDER: self.metrics or "", **os.environ},
        )
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)
        return process

    async def _follow(self, link: Link, process: asyncio.subprocess.Process) -> None:
        closing = asyncio.create_task(self._announce_closing(link))
        while received := await link.receive():
            number, message = received
            if number in self._replies:
                self._replies[number].put_nowait(message)
        self._link = None
        closing.cancel()
        link.close()
        for replies in self._replies.values():
            replies.put_nowait(None)
        try:
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
        except TimeoutError:
            process.kill()

    async def _announce_closing(self, link: Link) -> None:
        await self._services.closing.wait()
        link.post(CONTROL, None)


async def _upload(link: Link, number: int, receive: Receive) -> None:
    """The body, and then word of a client that has left."""
    while True:
        await link.send(number, message := await receive())
        if message["type"] == "http.disconnect":
            return
