"""Sorts requests by their size, before any is read."""

import asyncio
import time
from functools import partial

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso.serve.client import Client, error_headers
from sayso.serve.errors import ProxyError, busy
from sayso.serve.large import LargeWorker
from sayso.serve.services import ARRIVED, Services
from sayso.serve.wires.base import dump


class BySize:
    """Middleware that sorts requests, and bounds the bytes of the large ones."""

    def __init__(self, app: ASGIApp, services: Services, worker: LargeWorker) -> None:
        self._app, self._services, self._worker = app, services, worker
        self._held, self._reading = 0, asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith("/console"):
            return await self._app(scope, receive, send)
        scope[ARRIVED], settings = time.monotonic(), self._services.policy.proxy
        headers = Headers(scope=scope)
        if "transfer-encoding" in headers:
            size, receive = await _measured(receive, settings.max_body_bytes)
        else:
            size = int(length) if (length := headers.get("content-length", "")).isdecimal() else 0
        if not settings.large_bytes < size <= settings.max_body_bytes:
            return await self._app(scope, receive, send)
        paced = partial(self._paced, receive)
        if self._held and self._held + size > settings.max_queue_bytes:
            cause = f"large requests would pass `proxy.max_queue_bytes`, {settings.max_queue_bytes:,}"
            return await self._refuse(busy(cause), paced, send)
        self._held += size
        try:
            await self._worker.serve(scope, paced, send)
        except ProxyError as error:
            self._services.telemetry.requests.labels("large", error.status).inc()
            await Client(receive, send).fail(error)
        finally:
            self._held -= size

    async def _paced(self, receive: Receive) -> Message:
        """Of all large bodies, one piece is read in each turn of the event loop, so that turns stay short."""
        message = await receive()
        async with self._reading:
            await asyncio.sleep(0)
        return message

    async def _refuse(self, error: ProxyError, receive: Receive, send: Send) -> None:
        """Answer at once, and then drop the body. Many clients read nothing until they have sent it all."""
        self._services.telemetry.requests.labels("large", error.status).inc()
        client, body = Client(receive, send), dump(error.body())
        await client.start(error.status, [*error_headers(error).items(), ("content-length", str(len(body)))])
        await client.write(body)
        while (await receive()).get("more_body"):
            pass
        await client.end()


async def _measured(receive: Receive, most: int) -> tuple[int, Receive]:
    """The size of a body that declares none, as far as the limit, and what reads it again."""
    read: list[Message] = []
    size = 0
    while size <= most and (not read or read[-1].get("more_body")):
        read.append(await receive())
        size += len(read[-1].get("body", b""))

    async def again() -> Message:
        return read.pop(0) if read else await receive()

    return size, again
