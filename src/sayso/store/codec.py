"""Core types as they are stored, and their hashes. The JSON is ASCII, so any text survives any database."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sayso.core import Decision, Evidence, Message, Tool, ToolCall

Json = dict[str, Any]

LONG_CHARS = 2**18
_HINTS = ("destructive", "read_only")


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


dump = json.JSONEncoder(separators=(",", ":"), default=_plain).encode
# The order of keys does not make two calls differ.
dump_sorted = json.JSONEncoder(separators=(",", ":"), default=_plain, sort_keys=True).encode


def pack(body: Json) -> str:
    """A message or tools, as stored. A long one is compressed, so that it holds the write lock for less."""
    text = dump(body)
    if len(text) < LONG_CHARS:
        return text
    return dump({"zlib": base64.b64encode(zlib.compress(text.encode(), 1)).decode()})


def unpack(stored: str) -> Json:
    """What was packed."""
    body: Json = json.loads(stored)
    return json.loads(zlib.decompress(base64.b64decode(body["zlib"]))) if "zlib" in body else body


def digest(text: str) -> str:
    """The SHA-256 of any text."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def message_digest(message: Message) -> str:
    """Equal for equal messages. It runs on the whole history of every request, so it builds little JSON."""
    calls = ""
    if message.calls:
        calls = dump([(call.id, call.name, call.arguments, call.malformed) for call in message.calls])
    # Neither JSON nor a repr holds a raw line break, so the parts cannot run into each other.
    return digest(f"{message.role}\n{message.call_id!a}\n{calls}\n{message.text}")


def values_of(value: Any) -> Iterator[str]:
    """Each text and number in JSON, as it reads."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from values_of(item)
    elif value is not None:
        yield str(value)


def call_to_json(call: ToolCall) -> Json:
    """A call."""
    return {"id": call.id, "name": call.name, "arguments": call.arguments, "malformed": call.malformed}


def message_to_json(message: Message) -> Json:
    """A message."""
    calls = [call_to_json(call) for call in message.calls]
    return {"role": message.role, "text": message.text, "calls": calls, "call_id": message.call_id}


def tools_to_json(tools: Sequence[Tool]) -> Json:
    """A list of tools."""
    return {"tools": [_tool_to_json(tool) for tool in tools]}


def _tool_to_json(tool: Tool) -> Json:
    """Hints are written only where set, so that other tools keep the hashes under which they are stored."""
    return {name: getattr(tool, name) for name in Tool.__slots__ if name not in _HINTS or getattr(tool, name)}


def message_from_json(body: Json) -> Message:
    """A message, read back."""
    calls = tuple(ToolCall(**call) for call in body["calls"])
    return Message(body["role"], body["text"], calls, body["call_id"])


def tools_from_json(body: Json) -> list[Tool]:
    """A list of tools, read back."""
    return [Tool(**_known(tool, Tool.__slots__)) for tool in body["tools"]]


def decision_from_json(body: Json) -> Decision:
    """A decision, read back. Fields that a later release added are passed over."""
    evidence = tuple(Evidence(**_known(item, Evidence.__slots__)) for item in body["evidence"])
    return Decision(**_known(body | {"evidence": evidence}, Decision.__slots__))


def _known(body: Json, names: Sequence[str]) -> Json:
    return {name: body[name] for name in names if name in body}
