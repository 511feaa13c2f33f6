"""Read the tool calls that a small model wrote as text, and that its server left unparsed."""

import json
import re
from dataclasses import replace
from typing import Any

from sayso.core import ToolCall
from sayso.formats.values import without_duplicates
from sayso.models.echoes import is_echo
from sayso.models.protocol import Reply, Request
from sayso.models.providers.chat import parameters, read_call
from sayso.models.replies import without_thinking

# The tags of Hermes, Qwen and SmolLM; Granite; Llama; Mistral.
_TAG = r"(?:<tool_call>|<\|tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\])"
_FENCE = r"```(?:json|tool_call|xml)?"
_OPENING = re.compile(rf"(?:(?:{_TAG}|{_FENCE})\s*)*")
_CLOSING = re.compile(r"(?:\s*(?:</tool_call>|```(?=\s|$)))*\s*")
# Words may come first only as finished sentences. After a colon, or inside a line, a tag is being shown.
_AFTER_WORDS = re.compile(rf"(?<=[.!。！])[ \t\r]*\n\s*(?={_TAG})")
_SHAPES = ({"name", "arguments"}, {"name", "parameters"})
# Models often leave a raw newline in a string.
_DECODER = json.JSONDecoder(object_pairs_hook=without_duplicates, strict=False)


def with_written_calls(request: Request, reply: Reply) -> Reply:
    """The reply with its written calls as real ones. If any is in doubt, all of it stays text."""
    if not request.tools or reply.calls or reply.finish != "stop":
        return reply
    words, written = _split(without_thinking(reply.text).strip())
    if request.schema is not None and not re.match(_TAG, written):
        return reply  # Plain JSON is the answer that was asked for.
    try:
        calls = tuple(_call(request, value) for value in _values(written))
    except (ValueError, RecursionError):
        return reply
    return replace(reply, text=words, calls=calls) if calls else reply


def _split(text: str) -> tuple[str, str]:
    """The model's words, and what follows them."""
    gap = None if re.match(rf"{_TAG}|[\[{{]", text) else _AFTER_WORDS.search(text)
    if gap is None or "```" in text[: gap.start()]:
        return "", text
    return text[: gap.start()], text[gap.end() :]


def _values(text: str) -> list[Any]:
    """Raises ValueError unless the text is all JSON, tags and fences."""
    values: list[Any] = []
    position = 0
    while position < len(text):
        value, position = _DECODER.raw_decode(text, _past(_OPENING, text, position))
        values += value if isinstance(value, list) else [value]
        position = _past(_CLOSING, text, position)
    return values


def _past(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _call(request: Request, value: Any) -> ToolCall:
    """Raises ValueError unless this is the model's own call to a tool on offer."""
    fields = _bare(value)
    fields = _bare(fields["function"]) if fields.keys() == {"function"} else fields
    tool = next((tool for tool in request.tools if tool.name == fields.get("name")), None)
    if tool is None or set(fields) not in _SHAPES or is_echo(request, fields):
        raise ValueError("not a call")
    call = read_call(fields)
    if call.arguments == parameters(tool):
        raise ValueError("the tool's definition, recited")
    return call


def _bare(value: Any) -> dict[str, Any]:
    """A written id is not kept, since a small model writes the same one in every turn."""
    fields = value if isinstance(value, dict) else {}
    return {key: item for key, item in fields.items() if key not in ("id", "type")}
