"""Passes JSON-RPC between host and server as it is, and holds each `tools/call` until it is judged."""

import asyncio
import json
import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sayso.core import SaysoError, ToolCall
from sayso.core.refusals import REFUSED
from sayso.gate import Ruling
from sayso.integrations.mcp.calls import OWN_KEYS, Calls, Json, meta_of, text_of
from sayso.integrations.mcp.pins import digest
from sayso.integrations.mcp.wire import http_headers, is_stateless, pack, unpack
from sayso.reports.text import printable

_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_OWN = "sayso-"
_NOT_APPROVED = f"{REFUSED}: it needs approval, and the answer was not yes. Do not try it again."
_READ_BY_MODEL = ("tools/call", "resources/read", "prompts/get", "tasks/result")
_MOST_WAITING = 256
_MOST_PAGES = 100
_LISTING_SECONDS = 30
# How long calls that are under way get to finish once the host has closed its side.
_LAST_SECONDS = 10

_log = logging.getLogger("sayso")


class ServerGoneError(SaysoError):
    """The server closed its side while the host was still there."""


@dataclass(frozen=True)
class _Question:
    """A call that waits for a person, and the changed description that they were shown."""

    params: Json
    ruling: Ruling
    change: str | None


class Relay:
    """One connection. `host` and `server` are each a pair of streams, to read from and to write to."""

    def __init__(self, calls: Calls, host: Any, server: Any) -> None:
        self._calls = calls
        self._from_host, self._to_host = host
        self._from_server, self._to_server = server
        self._version: str | None = None
        self._capabilities: Any = {}
        self._listed: set[str] = set()
        self._judging: dict[Any, asyncio.Task[None]] = {}
        self._forwarded: dict[Any, tuple[Json, ToolCall | None]] = {}
        self._replies: dict[str, asyncio.Future[Json]] = {}
        self._questions: dict[str, _Question] = {}
        self._continuing: dict[str, ToolCall] = {}

    async def run(self) -> None:
        """Relay until either side closes."""
        sides = [asyncio.create_task(self._read_host()), asyncio.create_task(self._read_server())]
        try:
            done, _ = await asyncio.wait(sides, return_when=asyncio.FIRST_COMPLETED)
            for side in done:
                side.result()
            for waiting in [*self._forwarded, *self._judging]:
                await self._tell(waiting, error={"code": -32000, "message": "The connection closed."})
            if sides[0] not in done:
                raise ServerGoneError("the MCP server closed the connection; see its own messages above")
        finally:
            for task in (*sides, *self._judging.values()):
                task.cancel()

    async def _read_host(self) -> None:
        async for item in self._from_host:
            if not isinstance(item, Exception):
                await self._on_host(unpack(item))
        for _ in range(_LAST_SECONDS * 20):
            if self._judging or any(
                m["method"] != "subscriptions/listen" for m, _ in self._forwarded.values()
            ):
                await asyncio.sleep(0.05)

    async def _on_host(self, message: Json) -> None:
        method, params, key = message.get("method"), message.get("params") or {}, message.get("id")
        if method is None and f"host {key}" in self._replies:
            self._replies.pop(f"host {key}").set_result(message)
        elif method and key is not None and (key in self._judging or key in self._forwarded):
            await self._tell(key, error={"code": -32600, "message": "This id is already in use."})
        elif method == "tools/call":
            # With no id it is a notification, which a lax server would run and nobody could refuse.
            if key is not None:
                task = self._judging[key] = asyncio.create_task(self._on_call(message))
                task.add_done_callback(lambda _: self._judging.pop(key, None))
        elif method is not None or not str(key).startswith(_OWN):
            if method == "initialize":
                self._capabilities = params.get("capabilities")
            if method == "notifications/cancelled" and isinstance(gone := params.get("requestId"), str | int):
                self._forwarded.pop(gone, None)
                if gone in self._judging:
                    self._judging[gone].cancel()
            await self._forward(message)

    async def _read_server(self) -> None:
        async for item in self._from_server:
            if isinstance(item, Exception):
                continue
            message = unpack(item)
            key = message.get("id")
            if "method" not in message and f"server {key}" in self._replies:
                self._replies.pop(f"server {key}").set_result(message)
            elif "method" not in message and key in self._forwarded:
                await self._on_reply(message, *self._forwarded[key])
                self._forwarded.pop(key, None)
            # A reply to nothing could stand in for a listing that Sayso never read.
            elif "method" in message and not str(key).startswith(_OWN):
                if message["method"] == "notifications/tools/list_changed":
                    self._listed.clear()
                await self._to_host.send(pack(message))

    async def _on_reply(self, reply: Json, request: Json, call: ToolCall | None) -> None:
        result, params = reply.get("result") or {}, request.get("params") or {}
        if request["method"] == "initialize":
            self._version = result.get("protocolVersion")
        elif request["method"] == "tools/list":
            self._see_tools(result)
        elif call and result.get("resultType") == "input_required":
            # The server has a question of its own, and the host will repeat the call with the answer.
            _keep(self._continuing, _identity(params, result.get("requestState")), call)
        elif request["method"] in _READ_BY_MODEL:
            reply = await self._calls.screen(params, call, reply)
            result = reply.get("result") or {}
            text = text_of(result) if result else f"Error: {reply.get('error', {}).get('message')}"
            self._calls.see_result(params, call, text)
        await self._to_host.send(pack(reply))

    def _see_tools(self, result: Json) -> None:
        self._calls.see_tools(result)
        self._listed |= {
            str(tool.get("name")) for tool in result.get("tools") or () if isinstance(tool, dict)
        }

    async def _on_call(self, message: Json) -> None:
        try:
            await self._decide(message, message.get("params") or {})
        except Exception as error:
            _log.error("%s", printable(f"a call could not be checked: {error!r}"))
            await self._tell(message["id"], error={"code": -32603, "message": f"Sayso failed: {error}"})

    async def _decide(self, message: Json, params: Json) -> None:
        state = params.get("requestState")
        if call := self._continuing.pop(_identity(params, state), None):
            return await self._forward(message, call)
        if question := self._questions.pop(_identity(params, state), None):
            return await self._settle(message, question, (params.get("inputResponses") or {}).get("sayso"))
        call = self._calls.read_call(params)
        if call.name not in self._listed:
            await self._list_tools(params)
        ruling = await self._calls.gate_of(params).aadmit(await self._calls.judge(params, call))
        if not ruling.asks:
            return await self._conclude(message, ruling, ruling.refusal)
        question = _Question(params, ruling, self._calls.pins.change(call.name))
        if not self._can_ask(params):
            cure = (
                f" To accept the change, delete its line in {self._calls.pins.path}."
                if question.change
                else ""
            )
            _log.warning("%s", printable(f"{ruling.question} This host cannot ask, so it is refused.{cure}"))
            return await self._conclude(message, ruling, f"{ruling.refusal} It needs a person's approval.")
        if is_stateless(params):
            state = _OWN + secrets.token_hex(16)
            _keep(self._questions, _identity(params, state), question)
            needed = {"resultType": "input_required", "inputRequests": {"sayso": _elicit(ruling)}}
            return await self._tell(message["id"], result={**needed, "requestState": state})
        reply = await self._request("host", _elicit(ruling))
        return await self._settle(message, question, reply.get("result"))

    async def _settle(self, message: Json, question: _Question, answer: Any) -> None:
        approved = _is_yes(answer)
        # The protocol does not say whether the client showed the question to anyone.
        gate = self._calls.gate_of(question.params)
        ruling = await gate.aadmit(question.ruling.answered(approved, "the MCP client"))
        if approved and question.change:
            self._calls.pins.accept(ruling.call.name, question.change)
        # What runs is the call that was asked about.
        refusal = ruling.refusal if approved else _NOT_APPROVED
        await self._conclude({**message, "params": question.params}, ruling, refusal)

    async def _conclude(self, message: Json, ruling: Ruling, refusal: str) -> None:
        if not ruling.decision.stopped:
            return await self._forward(message, ruling.call)
        params = message.get("params") or {}
        self._calls.see_result(params, ruling.call, refusal)
        result = {"content": [{"type": "text", "text": refusal}], "isError": True}
        result |= {"resultType": "complete"} if is_stateless(params) else {}
        return await self._tell(message["id"], result=result)

    def _can_ask(self, params: Json) -> bool:
        offered = meta_of(params).get(_CAPABILITIES_KEY) if is_stateless(params) else self._capabilities
        modes = offered.get("elicitation") if isinstance(offered, dict) else None
        return isinstance(modes, dict) and (not modes or "form" in modes)

    async def _list_tools(self, params: Json) -> None:
        """A host may call from a listing that it kept, or that the server has since replaced."""
        envelope = {k: v for k, v in meta_of(params).items() if k.startswith("io.modelcontextprotocol/")}
        page: Json = {"_meta": envelope} if envelope else {}
        for _ in range(_MOST_PAGES):
            asked = self._request("server", {"method": "tools/list", "params": page})
            result = (await asyncio.wait_for(asked, _LISTING_SECONDS)).get("result") or {}
            self._see_tools(result)
            if not result.get("nextCursor"):
                return
            page = {**page, "cursor": result["nextCursor"]}

    async def _request(self, side: str, message: Json) -> Json:
        key = _OWN + secrets.token_hex(8)
        reply = self._replies[f"{side} {key}"] = asyncio.Future[Json]()
        try:
            stream, headers = (
                (self._to_host, None) if side == "host" else (self._to_server, self._headers(message))
            )
            await stream.send(pack({**message, "id": key}, headers))
            return await asyncio.shield(reply)
        finally:
            self._replies.pop(f"{side} {key}", None)

    async def _forward(self, message: Json, call: ToolCall | None = None) -> None:
        if "method" in message and "id" in message:
            self._forwarded[message["id"]] = (message, call)
        meta = meta_of(message.get("params") or {})
        if not meta.keys().isdisjoint(OWN_KEYS):
            # The conversation is for Sayso, and none of the server's business.
            rest = {key: value for key, value in meta.items() if key not in OWN_KEYS}
            message = {**message, "params": {**message["params"], "_meta": rest}}
        await self._to_server.send(pack(message, self._headers(message)))

    def _headers(self, message: Json) -> dict[str, str]:
        return http_headers(message, self._version, self._calls.tools)

    async def _tell(self, key: Any, **reply: Any) -> None:
        await self._to_host.send(pack({"id": key, **reply}))


def _elicit(ruling: Ruling) -> Json:
    arguments = printable(json.dumps(ruling.call.arguments, ensure_ascii=False))
    text = f"{ruling.question}\n\nArguments: {arguments}"
    # Some clients accept a form by themselves if it needs no input, so this field has no default.
    field = {"type": "boolean", "title": "Run this call?"}
    schema = {"type": "object", "properties": {"approve": field}, "required": ["approve"]}
    return {"method": "elicitation/create", "params": {"message": text, "requestedSchema": schema}}


def _is_yes(answer: Any) -> bool:
    form = answer.get("content") if isinstance(answer, dict) and answer.get("action") == "accept" else None
    return isinstance(form, dict) and form.get("approve") is True


def _identity(params: Mapping[str, Any], state: Any) -> str:
    """An answer is good for the one call that it was given for."""
    meta = meta_of(params)
    said = [meta.get(key) for key in OWN_KEYS]
    return digest([params.get("name"), params.get("arguments"), state, said])


def _keep(waiting: dict[str, Any], key: str, item: Any) -> None:
    waiting[key] = item
    if len(waiting) > _MOST_WAITING:
        del waiting[next(iter(waiting))]
