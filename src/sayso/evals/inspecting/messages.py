"""Messages, tools and replies, between Sayso's types and Inspect's."""

from typing import Literal

from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    ModelOutput,
    ModelUsage,
)
from inspect_ai.tool import ToolCall as InspectCall
from inspect_ai.tool import ToolInfo, ToolParams

from sayso.core import Message, Tool, ToolCall
from sayso.models import ContextError, ModelError, Reply, Usage
from sayso.models.protocol import Finish
from sayso.models.schemas import inlined

_STATE = "sayso_state"
_STOPS: dict[Finish, Literal["stop", "max_tokens", "content_filter"]] = {
    "stop": "stop",
    "length": "max_tokens",
    "blocked": "content_filter",
}


def sayso_message(message: ChatMessage) -> Message:
    """The text of a message, with its calls. A tool's error is its result."""
    if message.role == "assistant":
        calls = tuple(map(sayso_call, message.tool_calls or ()))
        return Message("assistant", message.text, calls, state=(message.metadata or {}).get(_STATE, ""))
    if message.role == "tool":
        text = f"Error: {message.error.message}" if message.error else message.text
        return Message("tool", text, call_id=message.tool_call_id)
    return Message(message.role, message.text)


def inspect_message(message: Message) -> ChatMessage:
    """The other way."""
    if message.role == "assistant":
        return _assistant(message)
    if message.role == "tool":
        return ChatMessageTool(content=message.text, tool_call_id=message.call_id)
    if message.role == "system":
        return ChatMessageSystem(content=message.text)
    return ChatMessageUser(content=message.text)


def sayso_call(call: InspectCall) -> ToolCall:
    """A proposed call."""
    return ToolCall(call.id, call.function, call.arguments, call.parse_error)


def sayso_tool(tool: ToolInfo) -> Tool:
    """A tool on offer."""
    return Tool(tool.name, tool.description, tool.parameters.model_dump(exclude_none=True))


def inspect_tool(tool: Tool) -> ToolInfo:
    """The other way."""
    parameters = ToolParams.model_validate(inlined(tool.parameters))
    return ToolInfo(name=tool.name, description=tool.description, parameters=parameters)


def inspect_output(name: str, reply: Reply) -> ModelOutput:
    """A safety block is the stop reason `content_filter`, as with Inspect's own providers."""
    stop = "tool_calls" if reply.calls and reply.finish == "stop" else _STOPS[reply.finish]
    spent = reply.usage
    return ModelOutput(
        model=name,
        choices=[ChatCompletionChoice(message=_assistant(reply.message), stop_reason=stop)],
        usage=ModelUsage(
            input_tokens=spent.input_tokens,
            output_tokens=spent.output_tokens,
            total_tokens=spent.input_tokens + spent.output_tokens,
        ),
        metadata={"detail": reply.detail} if reply.detail else None,
    )


def sayso_reply(output: ModelOutput) -> Reply:
    """The other way. Inspect's providers put an error's text where the reply would be: that is raised."""
    if output.empty:
        raise ModelError(f"{output.model}: the reply is empty")
    spent = Usage(1, output.usage.input_tokens, output.usage.output_tokens) if output.usage else Usage(1)
    if output.stop_reason == "content_filter":
        detail = (output.metadata or {}).get("detail", "content_filter")
        return Reply(finish="blocked", detail=str(detail), usage=spent)
    if output.stop_reason == "model_length":
        raise ContextError(f"{output.model}: the request is too long; shorten it, or use a larger model")
    if output.error:
        raise ModelError(f"{output.model}: {output.error[:300]}")
    message = sayso_message(output.message)
    finish: Finish = "length" if output.stop_reason == "max_tokens" else "stop"
    return Reply(message.text, message.calls, finish, usage=spent, state=message.state)


def _assistant(message: Message) -> ChatMessageAssistant:
    calls = [
        InspectCall(call.id, call.name, dict(call.arguments), parse_error=call.malformed)
        for call in message.calls
    ]
    metadata = {_STATE: message.state} if message.state else None
    return ChatMessageAssistant(content=message.text, tool_calls=calls or None, metadata=metadata)
