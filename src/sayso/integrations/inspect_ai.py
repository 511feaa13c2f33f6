"""Inspect AI: `Task(..., approval=[ApprovalPolicy(sayso_approver(), "*")])`."""

from collections.abc import Iterator
from typing import Any

from sayso.core import Message, Tool, ToolCall
from sayso.core.extras import needs_extra
from sayso.core.recorder import Recorder
from sayso.core.refusals import DECLINED, REFUSED
from sayso.gate import Gate, Identify
from sayso.gate.results import screen
from sayso.guards.guard import Guard
from sayso.guards.needs import ON_CALLS

with needs_extra("bench", "The Inspect approver"):
    from inspect_ai.approval import Approval, ApprovalDecision, Approver, approver
    from inspect_ai.event import ModelEvent
    from inspect_ai.log import transcript
    from inspect_ai.model import ChatMessage, ChatMessageTool
    from inspect_ai.review import Review, Reviewer, reviewer
    from inspect_ai.tool import ToolCall as InspectCall
    from inspect_ai.tool import ToolCallView, ToolResult
    from inspect_ai.util import store

__all__ = ["sayso_approver", "sayso_reviewer"]


@approver(name="guard")
def sayso_approver(
    guard: Guard | str | None = None, recorder: Recorder | None = None, identity: Identify = None
) -> Approver:
    """Judges each tool call. `ask` escalates to the next approver, and with none the call is rejected.

    A function as `identity` is given the sample's store.
    """
    shared = Gate(guard, recorder, "inspect", identity, guards=ON_CALLS).unanswered()

    async def approve(
        message: str, call: InspectCall, view: ToolCallView, history: list[ChatMessage]
    ) -> Approval:
        gate = shared.within(store())
        ruling = await gate.aadmit(await gate.ajudge(map(_message, history), _call(call), _tools(call)))
        decision: ApprovalDecision = "approve"
        explanation = ruling.decision.reason
        if ruling.asks:
            decision, explanation = "escalate", ruling.question
        elif ruling.blocks:
            decision, explanation = "terminate" if ruling.ends_run else "reject", ruling.refusal
        return Approval(
            decision=decision, explanation=explanation, metadata={"sayso": ruling.decision.to_dict()}
        )

    return approve


@reviewer(name="results")
def sayso_reviewer(
    guard: Guard | str | None = None, recorder: Recorder | None = None, identity: Identify = None
) -> Reviewer:
    """Judges each tool result. A reviewer cannot edit one, so a stop ends the sample."""
    gate = Gate(guard, recorder, "inspect", identity)

    async def review(
        message: str,
        call: InspectCall,
        result: ChatMessageTool,
        output: ToolResult,
        view: ToolCallView,
        history: list[ChatMessage],
    ) -> Review:
        if await screen(gate.within(store()), map(_message, history), _call(call), _parts(result)) is None:
            return Review(decision="continue")
        return Review(decision="terminate", explanation=f"Sayso stopped the result of {call.function}.")

    return review


def _parts(result: ChatMessageTool) -> Any:
    if result.error or isinstance(result.content, str):
        return _message(result).text
    # Inspect keeps a medium's URL under the name of its type.
    return [
        {"type": "text", "text": part.text}
        if part.type == "text"
        else {"type": "file", "file_url": getattr(part, part.type, None)}
        for part in result.content
    ]


def _call(call: InspectCall) -> ToolCall:
    return ToolCall(call.id, call.function, call.arguments, call.parse_error)


def _message(message: ChatMessage) -> Message:
    if message.role == "assistant":
        return Message("assistant", message.text, tuple(map(_call, message.tool_calls or ())))
    if message.role == "tool":
        text = message.error.message if message.error else message.text
        if message.error and message.error.type == "approval" and not text.startswith(REFUSED):
            text = DECLINED
        return Message("tool", text, call_id=message.tool_call_id)
    # Inspect puts a tool's media, and the summary of a compaction, in the user's role.
    if message.role == "user" and (message.tool_call_id or "summary" in (message.metadata or {})):
        return Message("tool", message.text)
    return Message(message.role, message.text)


def _tools(call: InspectCall) -> Iterator[Tool]:
    """An approver is not given the tools, but the sample's transcript shows what the model was offered."""
    for event in reversed(transcript().events):
        if isinstance(event, ModelEvent) and any(tool.name == call.function for tool in event.tools):
            for tool in event.tools:
                yield Tool(tool.name, tool.description, tool.parameters.model_dump(exclude_none=True))
            return
