"""Messages, tools and replies in OpenAI's Responses format."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from sayso.core import Message, Tool
from sayso.formats.content import result_text
from sayso.models.errors import ReplyError
from sayso.models.protocol import Reply, Usage
from sayso.models.providers.chat import parameters, read_call
from sayso.models.state import from_state, to_state

# The API rejects a lower limit.
_LEAST_TOKENS = 16
_CUT_OFF = ("max_output_tokens", "max_messages", "reasoning_deadline_exceeded")


def body(
    messages: Sequence[Message], tools: Sequence[Tool], shape: dict[str, Any] | None, budget: int
) -> dict[str, Any]:
    """A request that leaves no conversation at OpenAI. `shape` is a `response_format` of the chat API."""
    return {
        "input": [item for message in messages for item in _items(message)],
        "tools": [_tool(tool) for tool in tools] or None,
        "text": shape and {"format": {"type": shape["type"], **shape.get("json_schema", {})}},
        "max_output_tokens": max(budget, _LEAST_TOKENS),
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }


def reply(answer: dict[str, Any]) -> Reply:
    """What the model said, with its output as the state."""
    spent = answer.get("usage") or {}
    usage = Usage(1, int(spent.get("input_tokens") or 0), int(spent.get("output_tokens") or 0))
    reason = (answer.get("incomplete_details") or {}).get("reason") or answer["status"]
    if reason == "content_filter":
        return Reply(finish="blocked", detail=reason, usage=usage)
    if reason not in ("completed", *_CUT_OFF):
        raise ReplyError(f"the model did not finish its reply ({str(reason)[:80]})")
    output = answer["output"]
    # Nothing is stored, so the API cannot look up reasoning that came without its content.
    is_whole = all(item.get("encrypted_content") for item in output if item["type"] == "reasoning")
    return Reply(
        _text(output),
        tuple(read_call(item) for item in output if item["type"] == "function_call"),
        "length" if reason in _CUT_OFF else "stop",
        usage=usage,
        state=to_state(output=is_whole and output),
    )


def thought(answer: dict[str, Any]) -> bool:
    """Whether the model spent tokens on reasoning."""
    return any(item["type"] == "reasoning" for item in answer.get("output") or ())


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if output := from_state(message, "output"):
        # The API wants reasoning beside the very items that followed it, and each message with its phase.
        yield from output
    elif message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id or "", "output": message.text}
    else:
        if message.text or not message.calls:
            yield {"role": message.role, "content": message.text}
        for call in message.calls:
            arguments = json.dumps(dict(call.arguments))
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _tool(tool: Tool) -> dict[str, Any]:
    """Tools are strict here by default, which would make every optional argument required."""
    about = {"name": tool.name, "description": tool.description, "parameters": parameters(tool)}
    return {"type": "function", **about, "strict": False}


def _text(output: list[dict[str, Any]]) -> str:
    """Remarks on the way are left out once there is an answer."""
    messages = [item for item in output if item["type"] == "message"]
    answers = [item for item in messages if item.get("phase") != "commentary"]
    return "\n".join(result_text(item["content"]) for item in answers or messages)
