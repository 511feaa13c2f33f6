"""Pydantic AI: `Agent(..., capabilities=[SaysoCapability()])`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sayso.core import Message, Tool, ToolCall
from sayso.core.extras import needs_extra
from sayso.core.recorder import Recorder
from sayso.core.refusals import DECLINED
from sayso.formats import to_call
from sayso.formats.tools import with_hints
from sayso.gate import Gate, Identify, RefusedError
from sayso.gate.results import is_screened, screen
from sayso.guards.guard import Guard

with needs_extra("pydantic-ai", "The Pydantic AI capability"):
    from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ToolFailed

__all__ = ["SaysoCapability"]


class SaysoCapability(AbstractCapability[Any]):
    """Judges tool calls and results. `ask` defers a call, so add the output type `DeferredToolRequests`.

    A function as `identity` is given the RunContext.
    """

    def __init__(
        self, guard: Guard | str | None = None, recorder: Recorder | None = None, identity: Identify = None
    ) -> None:
        self._gate = Gate(guard, recorder, "pydantic-ai", identity)

    def _gate_of(self, ctx: RunContext[Any]) -> Gate:
        return self._gate.within(ctx, {"conversation": ctx.conversation_id})

    @classmethod
    def get_serialization_name(cls) -> None:
        """A guard and a recorder cannot be written in an agent's spec."""

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: m.ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        """Let the tool run, fail it, or defer it to a person."""
        gate = self._gate_of(ctx)
        ruling = await gate.alimit(await gate.ajudge(_history(ctx), _call(call), _tools(ctx)))
        if ruling.asks and ctx.tool_call_approved:
            ruling = await gate.alimit(ruling.answered(True))
        ruling = await gate.arecord(ruling)
        if ruling.asks:
            raise ApprovalRequired({"description": ruling.question, "sayso": ruling.decision.to_dict()})
        if ruling.ends_run:
            raise RefusedError(ruling.decision)
        if ruling.blocks:
            raise ToolFailed(ruling.refusal)
        return args

    async def after_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: m.ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        result: Any,
    ) -> Any:
        """Take out of the result what the model may not read."""
        if not is_screened(gate := self._gate_of(ctx), call.tool_name):
            return result
        is_wrapped = isinstance(result, m.ToolReturn)
        values = [result.return_value, result.content] if is_wrapped else [result]
        text = await screen(gate, _history(ctx), _call(call), list(_parts(values)))
        if text is None:
            return result
        return replace(result, return_value=text, content=None) if is_wrapped else text


def _parts(values: list[Any]) -> Iterator[dict[str, Any]]:
    """What the model would be sent of a result."""
    for value in values:
        part = m.ToolReturnPart("", value)
        if text := part.model_response_str():
            yield {"type": "text", "text": text}
        for file in part.files:
            link = file.data_uri if isinstance(file, m.BinaryContent) else getattr(file, "url", "elsewhere")
            yield {"type": "file", "file_url": link}


def _call(part: m.BaseToolCallPart[Any]) -> ToolCall:
    return to_call({"id": part.tool_call_id, "name": part.tool_name or "unknown", "arguments": part.args})


def _history(ctx: RunContext[Any]) -> Iterator[Message]:
    requests = [message for message in ctx.messages if isinstance(message, m.ModelRequest)]
    if instructions := next((r.instructions for r in reversed(requests) if r.instructions), None):
        yield Message("system", instructions)
    for message in ctx.messages:
        yield from _request(ctx, message) if isinstance(message, m.ModelRequest) else _response(message)


def _request(ctx: RunContext[Any], request: m.ModelRequest) -> Iterator[Message]:
    # A tool's `ToolReturn.content` arrives beside its result, as a part that looks like the user's.
    beside_result = any(
        isinstance(part, m.ToolReturnPart) and not _is_output(ctx, part.tool_name) for part in request.parts
    )
    for part in request.parts:
        if isinstance(part, m.SystemPromptPart):
            yield Message("system", part.content)
        elif isinstance(part, m.UserPromptPart):
            is_users = not beside_result or part.content == ctx.prompt
            yield Message("user" if is_users else "tool", _text(part))
        elif isinstance(part, m.SpeechPart):
            yield Message(part.speaker, part.transcript or "")
        elif isinstance(part, m.BaseToolReturnPart):
            yield _result(part)
        elif isinstance(content := getattr(part, "content", None), str):
            yield Message("tool", content, call_id=getattr(part, "tool_call_id", None))


def _response(response: m.ModelResponse) -> Iterator[Message]:
    for part in response.parts:
        if isinstance(part, m.NativeToolCallPart):
            yield Message("assistant", "", (_call(part),))
        elif isinstance(part, m.BaseToolReturnPart):
            yield _result(part)
        elif isinstance(part, m.CompactionPart) and part.content:
            yield Message("tool", part.content)
    yield Message("assistant", response.text or "", tuple(map(_call, response.tool_calls)))


def _text(part: m.UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str | m.TextContent) else part.content
    texts = (item.content if isinstance(item, m.TextContent) else item for item in items)
    return "\n".join(text for text in texts if isinstance(text, str))


def _result(part: m.BaseToolReturnPart[Any, Any]) -> Message:
    text = part.content if isinstance(part.content, str) else part.model_response_str()
    return Message("tool", DECLINED if part.outcome == "denied" else text, call_id=part.tool_call_id)


def _is_output(ctx: RunContext[Any], name: str) -> bool:
    tool = ctx.tool_manager.get_tool_def(name) if ctx.tool_manager else None
    return tool.kind == "output" if tool else name.startswith("final_result")


def _tools(ctx: RunContext[Any]) -> Iterator[Tool]:
    for tool in (ctx.tool_manager.tools or {}).values() if ctx.tool_manager else ():
        spec = tool.tool_def
        read = Tool(spec.name, spec.description or "", spec.parameters_json_schema, _is_from_mcp(tool))
        yield with_hints(read, (spec.metadata or {}).get("annotations"))


def _is_from_mcp(tool: Any) -> bool:
    """Goes by the class's name, since importing `MCPToolset` takes a package that may not be installed."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    leaves: list[Any] = []
    tool.toolset.apply(leaves.append)
    return any(kind.__name__ == "MCPToolset" for leaf in leaves for kind in type(leaf).__mro__)
