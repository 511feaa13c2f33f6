"""Messages, tools and calls in the chat format that OpenAI and Ollama share."""

import json
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sayso.core import Message, Tool, ToolCall
from sayso.formats import to_call

# What Google says to send with a call that its own model did not sign.
UNSIGNED = "skip_thought_signature_validator"
# The turn markers of the open model families: ChatML, Llama and Harmony; DeepSeek; Gemma; Mistral.
_MARKERS = re.compile(
    r"<\|\w{1,40}\|?>|<\w{1,40}\|>|<｜[^<>\s]{1,40}｜>|<(?:start|end)_of_turn>|<[be]os>|</?s>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS|TOOL_CALLS|AVAILABLE_TOOLS)\]"
)


def as_plain_text(text: str, markers: re.Pattern[str] = _MARKERS) -> str:
    """Break turn markers with a zero-width space.

    An open model's prompt is one string, so a tool result that spelt out a marker could end its own
    turn and start one as the user.
    """
    return markers.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)


def chat_messages(
    messages: Sequence[Message], *, arguments: Callable[[dict[str, Any]], Any] = json.dumps, plain: bool
) -> list[dict[str, Any]]:
    """The messages to send. `plain` is for servers that read turn markers in text."""
    sent = []
    for message in messages:
        item: dict[str, Any] = {
            "role": message.role,
            "content": as_plain_text(message.text) if plain else message.text,
        }
        if message.calls:
            item["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": arguments(dict(call.arguments))},
                }
                for call in message.calls
            ]
        if message.role == "tool":
            item["tool_call_id"] = message.call_id or ""
        sent.append(item)
    return sent


def chat_tools(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    """The tools to send."""
    return [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": parameters(tool)},
        }
        for tool in tools
    ]


def parameters(tool: Tool) -> dict[str, Any]:
    """Providers want an object's schema even of a tool that takes nothing."""
    return {"type": "object", "properties": {}, **tool.parameters}


def read_call(raw: Mapping[str, Any]) -> ToolCall:
    """A call, with an id of its own if the provider gave it none."""
    call = to_call(raw)
    return call if call.id else replace(call, id=f"call_{uuid.uuid4().hex[:24]}")


def system_text(messages: Sequence[Message]) -> str:
    """Every system message, for providers that take them apart from the turns."""
    return "\n\n".join(message.text for message in messages if message.role == "system" and message.text)


def tool_names(messages: Sequence[Message]) -> dict[str | None, str]:
    """The tool that each call id belongs to."""
    return {call.id: call.name for message in messages for call in message.calls}
