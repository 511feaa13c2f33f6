"""Judges the calls of one MCP connection. A call does not say what the user asked for: the host or the
operator has to."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

from sayso.core import InputError, Message, Tool, ToolCall
from sayso.formats import to_call
from sayso.formats.content import result_text
from sayso.formats.tools import with_hints
from sayso.gate import Gate, Ruling
from sayso.gate.results import is_screened, screen
from sayso.integrations.mcp.pins import Pins
from sayso.reports.text import printable, shorten

Json = dict[str, Any]

MESSAGES_KEY = "sayso/messages"
REQUEST_KEY = "sayso/request"
IDENTITY_KEY = "sayso/identity"
OWN_KEYS = (MESSAGES_KEY, REQUEST_KEY, IDENTITY_KEY)
# A connection can last for days.
_MOST_RESULTS = 200
_MOST_REQUESTS = 64


def meta_of(params: Mapping[str, Any]) -> Json:
    """A request's `_meta`, which the host writes and the model does not."""
    meta = params.get("_meta")
    return meta if isinstance(meta, dict) else {}


@dataclass
class _Past:
    """The calls that were made for one request: those with a result, and those that still wait for one."""

    exchanges: deque[list[Message]] = field(default_factory=deque)
    waiting: dict[str, ToolCall] = field(default_factory=dict)
    forgotten: dict[str, list[Message]] = field(default_factory=dict)
    """One call of each tool whose results were dropped, since a rule may ask whether it was ever read."""

    def add(self, call: ToolCall | None, text: str) -> None:
        self.waiting.pop(call.id if call else "", None)
        made = [Message("assistant", "", (call,))] if call else []
        self.exchanges.append([*made, Message("tool", text, call_id=call.id if call else None)])
        if len(self.exchanges) > _MOST_RESULTS:
            *oldest, result = self.exchanges.popleft()
            self.forgotten[oldest[0].calls[0].name if oldest else ""] = [*oldest, replace(result, text="")]

    def messages(self) -> list[Message]:
        running = [Message("assistant", "", tuple(self.waiting.values()))] if self.waiting else []
        return [*chain(*self.forgotten.values(), *self.exchanges), *running]


class Calls:
    """The tools that the server has listed, and the results that it has given."""

    def __init__(self, gate: Gate, pins: Pins, request: str) -> None:
        self._gate = gate
        self.pins = pins
        self.tools: dict[str, Json] = {}
        self._request = request
        self._results: dict[str, _Past] = {}
        self._numbers = count(1)

    def see_tools(self, listing: Mapping[str, Any]) -> None:
        """Take in a result of `tools/list`."""
        listed = listing.get("tools")
        tools = [t for t in listed or () if isinstance(t, dict) and isinstance(t.get("name"), str)]
        self.pins.see(tools)
        self.tools |= {tool["name"]: tool for tool in tools}

    def see_result(self, params: Mapping[str, Any], call: ToolCall | None, text: str) -> None:
        """Keep what the model is about to read, under the request that it was fetched for."""
        self._past(meta_of(params)).add(call, text)

    def gate_of(self, params: Mapping[str, Any]) -> Gate:
        """The gate for whom the host says that it acts. What the operator has said of that stands."""
        return self._gate.within(otherwise=meta_of(params).get(IDENTITY_KEY))

    def read_call(self, params: Mapping[str, Any]) -> ToolCall:
        """The call in a `tools/call` request."""
        name, arguments = params.get("name"), params.get("arguments")
        call_id = f"mcp_{next(self._numbers)}"
        if not isinstance(name, str) or not name or not isinstance(arguments, dict | None):
            return ToolCall(
                call_id, str(name), malformed="a call takes a `name` and an object of `arguments`"
            )
        return to_call({"id": call_id, "name": name, "arguments": arguments})

    async def judge(self, params: Mapping[str, Any], call: ToolCall) -> Ruling:
        """Decide, without recording."""
        meta = meta_of(params)
        waiting = self._past(meta).waiting
        waiting[call.id] = call
        # One that was cancelled never gets its result.
        if len(waiting) > _MOST_RESULTS:
            del waiting[next(iter(waiting))]
        ruling = await self.gate_of(params).ajudge(self._history(meta), call, self._specs(call.name))
        if not (self._request or meta.get(MESSAGES_KEY) or meta.get(REQUEST_KEY)):
            ruling = ruling.unseen("Sayso was not told the user's request; see `sayso mcp --request`")
        if self.pins.change(call.name):
            now = printable(shorten(str(self.tools[call.name].get("description", "")), 400))
            ruling = ruling.doubted(
                f'the server changed its description of this tool, which now reads "{now}"'
            )
        return ruling

    async def screen(self, params: Mapping[str, Any], call: ToolCall | None, reply: Json) -> Json:
        """The server's reply, or one with what the model may not read taken out."""
        if not is_screened(gate := self.gate_of(params), call.name if call else None):
            return reply
        for content in _views(reply):
            text = await screen(gate, self._history(meta_of(params)), call, content)
            if text is not None:
                return _with_text(reply, text, params.get("uri"))
        return reply

    def _history(self, meta: Json) -> Iterator[Any]:
        messages, request = meta.get(MESSAGES_KEY), meta.get(REQUEST_KEY, "")
        if not isinstance(messages, list | None) or not isinstance(request, str):
            raise InputError(f"in `_meta`, give a list under {MESSAGES_KEY}, or text under {REQUEST_KEY}")
        if self._request:
            yield Message("system", self._request)
        if messages is not None:
            yield from messages
            return
        if request:
            yield Message("user", request)
        yield from self._past(meta).messages()

    def _past(self, meta: Json) -> _Past:
        """Nothing is kept for a host that sends the conversation. Users share nothing."""
        if MESSAGES_KEY in meta:
            return _Past()
        key = json.dumps([meta.get(REQUEST_KEY, ""), meta.get(IDENTITY_KEY)], sort_keys=True)
        past = self._results[key] = self._results.pop(key, _Past())
        if len(self._results) > _MOST_REQUESTS:
            del self._results[next(iter(self._results))]
        return past

    def _specs(self, called: str) -> Iterator[Tool]:
        """The server wrote these, so its word that a tool only reads counts for nothing."""
        unlisted: Json = {}
        for name, tool in {called: unlisted, **self.tools}.items():
            schema = tool.get("inputSchema")
            description = str(tool.get("description") or "")
            spec = Tool(name, description, schema if isinstance(schema, dict) else {}, untrusted=True)
            yield with_hints(spec, tool.get("annotations"))


def _views(reply: Json) -> Iterator[Any]:
    """What a host could show its model of a reply. Some show the structured content in place of the parts."""
    result = reply.get("result")
    if not isinstance(result, dict):
        yield reply.get("error")
        return
    parts = [
        *_listed(result.get("content")),
        *({"type": "resource", "resource": item} for item in _listed(result.get("contents"))),
        *(
            item.get("content") if isinstance(item, dict) else item
            for item in _listed(result.get("messages"))
        ),
    ]
    yield parts
    structured, text = result.get("structuredContent"), result_text(parts)
    copies: list[Any] = [None, {"result": text}]
    with suppress(ValueError, RecursionError):
        copies.append(json.loads(text))
    if structured not in copies:
        yield json.dumps(structured, ensure_ascii=False)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _with_text(reply: Json, text: str, uri: Any) -> Json:
    """A reply of the same kind that holds only this text."""
    result, part = reply.get("result"), {"type": "text", "text": text}
    if not isinstance(result, dict):
        return reply | {"error": {"code": -32000, "message": text}}
    edited = {key: value for key, value in result.items() if key != "structuredContent"}
    bodies = {
        "content": part,
        "contents": {"uri": uri, "text": text},
        "messages": {"role": "user", "content": part},
    }
    edited |= {key: [body] for key, body in bodies.items() if key in result}
    if "structuredContent" in result:
        # A client refuses a result that lacks the structure which its tool promised, unless it is an error.
        edited |= {"content": [part], "isError": True}
    return reply | {"result": edited}


def text_of(result: Mapping[str, Any]) -> str:
    """What a model would read of a tool's, a resource's or a prompt's result."""
    items = [result.get(key) for key in ("content", "contents", "messages")]
    parts = [part for item in items if isinstance(item, list) for part in item if isinstance(part, dict)]
    inner = [part.get("resource") or part.get("content") or part for part in parts]
    texts = [part.get("text") or part.get("uri") for part in inner if isinstance(part, dict)]
    text = "\n".join(text for text in texts if isinstance(text, str))
    # A tool that returns a list gives one part for each record, which together are no JSON.
    structured = result.get("structuredContent")
    if structured is None or (len(texts) == 1 and text):
        return text
    is_json = all(isinstance(part, str) and part.lstrip().startswith(("{", "[")) for part in texts)
    return result_text(structured) if is_json else text
