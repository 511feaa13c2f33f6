"""The older GenAI conventions, in which each message of a request is an event."""

import re
from collections.abc import Iterable
from typing import Any

from sayso.formats.logs.exchange import model_row
from sayso.formats.logs.rows import Row
from sayso.formats.values import Fields, decoded, first_of, items, table

_NAME = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")

Event = tuple[bool, Fields]
"""Whether it is the reply, and the message."""


def is_message(name: str) -> bool:
    """An event of this name holds a message."""
    return _NAME.fullmatch(name) is not None


def message(name: str, body: Any) -> Event:
    """The message in an event's body."""
    fields = table(body)
    fields = table(fields.get("gen_ai.event.content")) or fields
    is_reply = name == "gen_ai.choice"
    if is_reply:
        inner = decoded(fields.get("message", fields))
        fields = inner if isinstance(inner, dict) else {"content": inner}
    role = "assistant" if is_reply else name.split(".")[1]
    content = fields.get("content")
    if role != "tool" and (parts := items(content)) and all(map(_is_part, parts)):
        content = parts
    read = {"role": role, "content": content, "tool_calls": items(fields.get("tool_calls"))}
    if role == "tool":
        read["tool_call_id"] = first_of(fields, "id", "tool_call_id")
    return is_reply, read


def joined(row: Row, events: Iterable[Event], tools: Any = None) -> Row:
    """The row of the request that these events describe."""
    events = list(events)
    history = [fields for is_reply, fields in events if not is_reply]
    return model_row(row, history, [fields for is_reply, fields in events if is_reply], tools)


def _is_part(part: Any) -> bool:
    return bool(table(part).keys() & {"text", "toolUse", "toolResult", "tool_use_id", "input"})
