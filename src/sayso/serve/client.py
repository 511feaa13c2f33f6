"""The agent's side: its request, and the response that goes back."""

import asyncio
import json
from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Send

from sayso.guards.proxy_settings import KEY_HEADERS
from sayso.serve.errors import ProxyError
from sayso.serve.upstream import Headers
from sayso.serve.wires import Json, Relay
from sayso.serve.wires.base import dump
from sayso.serve.wires.sse import KEEP_ALIVE

T = TypeVar("T")

_KEEP_ALIVE_SECONDS = 10


async def read_body(request: Request, limit: int) -> bytes:
    """The body, refused as soon as it is known to pass the limit."""
    declared = request.headers.get("content-length", "")
    too_large = ProxyError(
        413, "too_large", f"the request is over {limit:,} bytes; raise `proxy.max_body_bytes`."
    )
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def read_json(body: bytes) -> Json:
    """The object in a request's body."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, json.JSONDecodeError) else type(error).__name__
        raise ProxyError(400, "bad_json", f"the body is not JSON ({cause}); send it uncompressed.") from None
    if not isinstance(value, dict):
        raise ProxyError(400, "bad_json", "the body must be a JSON object.")
    return value


def credential(request: Request, route: str) -> str:
    """What an approval is bound to. A stored call fits only the protocol that it came in."""
    return json.dumps([route, *(request.headers.getlist(name) for name in KEY_HEADERS)])


def refuse_pages(request: Request) -> None:
    """Any page in a browser on this machine can post to loopback. Agents send neither of these headers."""
    if "origin" in request.headers or "sec-fetch-site" in request.headers:
        raise ProxyError(
            403, "browser", "this route is for agents, not web pages. The console is at /console/."
        )


def error_headers(error: ProxyError) -> dict[str, str]:
    """The SDKs repeat a 5xx, which would pay for a reply that cannot be recorded either."""
    retry = {"sayso_store": {"x-should-retry": "false"}, "sayso_busy": {"retry-after": "5"}}
    return {"content-type": "application/json"} | retry.get(error.code, {})


async def unless_gone(receive: Receive, work: Coroutine[Any, Any, T]) -> T:
    """Do the work of a request whose body is read. If the client leaves, end it with ClientDisconnect."""
    task, watcher = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait((task, watcher), return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        watcher.cancel()


class Client:
    """One response. It is sent whole, or opened as a stream and written to."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._pinger: asyncio.Task[None] | None = None
        self.status: int | None = None
        self.relay: Relay | None = None

    async def while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Do the work, unless the client leaves: then the upstream stops, and no approval is spent."""
        try:
            await unless_gone(self._receive, work)
        finally:
            if self._pinger:
                self._pinger.cancel()

    async def start(self, status: int, headers: Headers) -> None:
        """Send the status and the headers."""
        self.status = status
        raw = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def write(self, data: bytes) -> None:
        """Send part of the body."""
        if data:
            await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        """Send the last of the body."""
        if self._pinger:
            self._pinger.cancel()
        await self._send({"type": "http.response.body", "body": data})

    async def whole(self, status: int, headers: Headers, body: bytes) -> None:
        """Send a response in one piece."""
        await self.start(status, [*headers, ("content-length", str(len(body)))])
        await self.end(body)

    async def open(self, relay: Relay, headers: Headers) -> None:
        """Begin a stream of events, which stays alive while a call is held."""
        self.relay = relay
        others = [pair for pair in headers if pair[0] != "content-type"]
        await self.start(200, [*others, ("content-type", "text/event-stream; charset=utf-8")])
        self._pinger = asyncio.create_task(self._ping())

    async def fail(self, error: ProxyError) -> None:
        """Tell the client, in whichever way is still open. If none is, the connection breaks off."""
        if self.relay:
            await self.end(self.relay.fail(error))
        elif self.status is None:
            await self.whole(error.status, list(error_headers(error).items()), dump(error.body()))

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            await self.write(KEEP_ALIVE)
