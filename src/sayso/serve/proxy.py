"""Sorts a request by its route: guarded, harmless, exempted or refused."""

import asyncio
import logging
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import quote

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send
from yarl import URL

from sayso.gate.history import Conversation
from sayso.serve.attachments import Attachments
from sayso.serve.client import Client, read_json, refuse_pages
from sayso.serve.errors import ProxyError
from sayso.serve.exchange import Exchange
from sayso.serve.services import Caller, Services
from sayso.serve.wires import WIRES, Json, Wire
from sayso.serve.wires.base import dump

_log = logging.getLogger("sayso")

# No reply on these holds a call. Any other might, such as a batch's results or a stored response.
_HARMLESS = {
    "GET": ("/models", "/models/*"),
    "POST": (
        *("/embeddings", "/moderations", "/messages/count_tokens", "/responses/input_tokens", "/files"),
        *("/audio/speech", "/audio/transcriptions", "/audio/translations"),
        *("/images/generations", "/images/edits", "/images/variations"),
        # Codex's web search. The call that asks for it has been judged, and the reply is that call's result.
        "/alpha/search",
    ),
}
# These carry a conversation, written as on another route.
_SAME_FORM = {"/messages/count_tokens": "/messages"} | dict.fromkeys(
    ("/responses/input_tokens", "/alpha/search"), "/responses"
)
# These arrive here only with the wrong method, and are never the upstream's.
_OWN = {"/v1/check": "POST"} | dict.fromkeys(("/", "/healthz", "/metrics", "/docs", "/openapi.json"), "GET")


class Proxy:
    """The ASGI app for every path that is not Sayso's own."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await _refuse_socket(scope, send)
            return
        request, client = Request(scope, receive), Client(receive, send)
        route = _route(scope["path"])
        wire = _wire(route) if request.method == "POST" else None
        name = wire.name if wire else "other"
        with self._services.telemetry.step("request", request.headers) as annotate:
            try:
                await self._serve(request, client, route, wire)
            except ClientDisconnect:
                pass
            except ProxyError as error:
                await client.fail(error)
            except Exception as error:
                _log.exception("a reply could not be checked")
                problem = f"the reply could not be checked ({type(error).__name__}), so it is withheld"
                await client.fail(ProxyError(502, "failed", f"{problem}. The server's log has the details."))
            # 499 is the usual mark for a client that left first.
            self._services.telemetry.requests.labels(name, client.status or 499).inc()
            annotate("route", name)
            annotate("status", client.status or 499)

    async def _serve(self, request: Request, client: Client, route: str, wire: Wire | None) -> None:
        refuse_pages(request)
        path: str = request.scope["path"]
        if not _is_plain(path) or path.startswith("/console"):
            raise ProxyError(404, "bad_path", "there is nothing at this path; check the client's base URL.")
        if request.headers.get("upgrade", "").lower() == "websocket":
            # A server with no WebSocket library hands the handshake over as a plain request.
            raise _no_sockets()
        if path in _OWN:
            raise ProxyError(405, "bad_method", f"{path} takes {_OWN[path]}, not {request.method}.")
        body = await self._services.admit(request)
        is_anthropic = route.startswith("/messages") or "anthropic-version" in request.headers
        query = request.scope["query_string"].decode("latin-1")
        url = self._services.upstream.address(quote(path, safe="/:@"), query, is_anthropic)
        if wire:
            fields = read_json(body)
            caller = self._services.caller("proxy", request, route, fields, len(body))
            exchange = Exchange(caller, wire, client, url, request.headers.items())
            await client.while_connected(exchange.run(fields, body))
        else:
            is_read = route in _SAME_FORM and self._services.policy.identity.names_fields
            fields = _fields(body) if is_read else {}
            caller = self._services.caller("proxy", request, _SAME_FORM.get(route, route), fields, len(body))
            await self._admit(caller, request.method, route)
            if caller.gate.policy.attachment.watchlist and request.method == "POST":
                body = await self._screen(caller, request, route, body)
            await client.while_connected(self._forward(request, client, url, body))

    async def _admit(self, caller: Caller, method: str, route: str) -> None:
        if any(fnmatchcase(route, pattern) for pattern in _HARMLESS.get(method, ())):
            return
        is_exempt = any(fnmatchcase(route, _route(pattern)) for pattern in caller.gate.policy.proxy.routes)
        reason = f"{method} {route} could carry tool calls that are not checked"
        decision = caller.unchecked(None, is_exempt, reason)
        await caller.record([decision], Conversation())
        if decision.stopped:
            cure = f"Use {', '.join(WIRES)}, or exempt the path with `routes` under [proxy] in the policy."
            raise ProxyError(403, "unchecked_route", f"{reason}. {cure}")

    async def _screen(self, caller: Caller, request: Request, route: str, body: bytes) -> bytes:
        """Uploads, token counts and searches also take files to the provider."""
        files = Attachments(caller)
        if route == "/files":
            await files.screen_upload(request.headers.get("content-type", ""), body)
        elif route in _SAME_FORM:
            wire, fields = WIRES[_SAME_FORM[route]], read_json(body)
            before = await asyncio.to_thread(Conversation.read, wire.conversation(fields))
            await files.screen(wire, fields, before, is_turn=False)
            return dump(fields) if files.is_edited else body
        return body

    async def _forward(self, request: Request, client: Client, url: URL, body: bytes) -> None:
        async with self._services.upstream.send(request.method, url, request.headers.items(), body) as answer:
            await client.start(answer.status, answer.headers)
            async for chunk in answer.chunks():
                await client.write(chunk)
        await client.end()


def _fields(body: bytes) -> Json:
    """A body that is only passed on need not be JSON."""
    with suppress(ProxyError):
        return read_json(body)
    return {}


def _no_sockets() -> ProxyError:
    """On this status Codex turns to HTTP at once. On any other it first tries again, several times."""
    return ProxyError(426, "websocket", "calls on a WebSocket cannot be checked; use HTTP.")


async def _refuse_socket(scope: Scope, send: Send) -> None:
    if "websocket.http.response" not in scope.get("extensions", {}):
        await send({"type": "websocket.close", "code": 1008})
        return
    error, headers = _no_sockets(), [(b"content-type", b"application/json")]
    await send({"type": "websocket.http.response.start", "status": error.status, "headers": headers})
    await send({"type": "websocket.http.response.body", "body": dump(error.body())})


def _route(path: str) -> str:
    """A path without the version that some clients put before it."""
    return (path.removeprefix("/v1") if path.startswith("/v1/") else path).rstrip("/") or "/"


def _wire(route: str) -> Wire | None:
    """Gateways and Azure put their own steps first. A thread's `/messages` is another thing, though."""
    ends = (
        wire for end, wire in WIRES.items() if route.endswith("/v1/messages" if end == "/messages" else end)
    )
    return WIRES.get(route) or next(ends, None)


def _is_plain(path: str) -> bool:
    """The upstream cannot take this path for another one."""
    steps = path.removesuffix("/").split("/")[1:]
    return all(step.strip(".") for step in steps) and not any(sign in path for sign in "\\%;")
