"""LangChain: `create_agent(..., middleware=[SaysoMiddleware()])`."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, NotRequired

from sayso.core import InputError, Message, Tool
from sayso.core.extras import needs_extra
from sayso.core.identity import MAX_NAME_CHARS
from sayso.core.recorder import Recorder
from sayso.core.refusals import DECLINED
from sayso.formats import to_call, to_tools
from sayso.gate import MOST_REFUSALS, Gate, Identify, RefusedError, Ruling
from sayso.gate.results import is_screened, screen
from sayso.guards.guard import Guard
from sayso.models import run_sync

with needs_extra("langchain", "The LangChain middleware"):
    from langchain.agents.middleware.human_in_the_loop import ApproveDecision, RejectDecision
    from langchain.agents.middleware.types import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        PrivateStateAttr,
    )
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.runnables import ensure_config
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt

__all__ = ["SaysoMiddleware"]

_Result = ToolMessage | Command[Any]
_Answer: Any = ApproveDecision | RejectDecision


class _State(AgentState[Any]):
    # The system prompt is no part of `messages`, and a summary takes the user's own words out of them.
    sayso_operator: NotRequired[Annotated[str, PrivateStateAttr]]
    sayso_said: NotRequired[Annotated[dict[str, str], PrivateStateAttr]]


class SaysoMiddleware(AgentMiddleware[_State, Any, Any]):
    """Judges tool calls and results. `ask` is an interrupt, like those of `HumanInTheLoopMiddleware`.

    In a graph of your own, use `sayso.integrations.langgraph.tool_node`. A function as `identity` is given
    the run's config.
    """

    state_schema = _State

    def __init__(
        self, guard: Guard | str | None = None, recorder: Recorder | None = None, identity: Identify = None
    ) -> None:
        super().__init__()
        self._gate = Gate(guard, recorder, "langchain", identity)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        """Note what the tool node will not see, and end a run that only repeats a refused call."""
        return ExtendedModelResponse(_last_word(request) or handler(request), _notes(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        """`wrap_model_call` for async runs."""
        return ExtendedModelResponse(_last_word(request) or await handler(request), _notes(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        """Run the tool, refuse it, or interrupt."""
        tools = (*request.runtime.tools, request.tool)
        refusal = _clear(self._gate, request.state, request.tool_call, tools)
        return refusal or _screened(self._gate, request, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        """`wrap_tool_call` for async runs."""
        tools = (*request.runtime.tools, request.tool)
        refusal = await _aclear(self._gate, request.state, request.tool_call, tools)
        return refusal or await _ascreened(self._gate, request, await handler(request))


def _screened(gate: Gate, request: ToolCallRequest, result: _Result) -> _Result:
    """The result, with what the model may not read taken out of each of its messages."""
    gate = _within(gate)
    return (
        run_sync(_screen(gate, request, result)) if is_screened(gate, request.tool_call["name"]) else result
    )


async def _ascreened(gate: Gate, request: ToolCallRequest, result: _Result) -> _Result:
    return await _screen(_within(gate), request, result)


async def _screen(gate: Gate, request: ToolCallRequest, result: _Result) -> _Result:
    for fields in _contents(result) if is_screened(gate, request.tool_call["name"]) else ():
        text = await screen(gate, _history(request.state), to_call(request.tool_call), fields["content"])
        if text is not None:
            fields["content"] = text
    return result


def _within(gate: Gate) -> Gate:
    config = ensure_config()
    thread = config.get("configurable", {}).get("thread_id")
    return gate.within(config, None if thread is None else {"conversation": str(thread)[:MAX_NAME_CHARS]})


def _contents(result: Any) -> Iterator[Any]:
    """The fields of each message in a result. A Command carries its messages in its update."""
    if isinstance(result, BaseMessage):
        yield vars(result)
    elif isinstance(result, Command):
        update = result.update
        yield from _contents(
            update.get("messages") if isinstance(update, Mapping) else getattr(update, "messages", update)
        )
    elif isinstance(result, list | tuple):
        for item in result:
            yield from _contents(item)
    elif isinstance(result, dict) and "content" in result:
        yield result


def _clear(gate: Gate, state: Any, call: Any, tools: Iterable[Any]) -> ToolMessage | None:
    """The refusal, or None if the call may run. It interrupts where a person has to say."""
    gate, answers = _within(gate), _answers()
    ruling = gate.limit(gate.judge(_history(state), call, _tools(tools)))
    if not (ruling.asks and answers):
        ruling = gate.record(ruling)
    if (answer := _ask(ruling, answers)) is not None:
        ruling = gate.admit(ruling.answered(answer["type"] == "approve"))
    return _refusal(ruling, answer) if ruling.decision.stopped else None


async def _aclear(gate: Gate, state: Any, call: Any, tools: Iterable[Any]) -> ToolMessage | None:
    gate, answers = _within(gate), _answers()
    ruling = await gate.alimit(await gate.ajudge(_history(state), call, _tools(tools)))
    if not (ruling.asks and answers):
        ruling = await gate.arecord(ruling)
    if (answer := _ask(ruling, answers)) is not None:
        ruling = await gate.aadmit(ruling.answered(answer["type"] == "approve"))
    return _refusal(ruling, answer) if ruling.decision.stopped else None


def _answers() -> list[Any]:
    """What the run was resumed with. LangGraph runs the task again from its start, and has no public way
    to tell that from the first time."""
    pad = ensure_config().get("configurable", {}).get("__pregel_scratchpad")
    given = [*pad.resume, pad.get_null_resume(False)] if pad else []
    return [answer for answer in given if answer is not None]


def _ask(ruling: Ruling, answers: list[Any]) -> Mapping[str, Any] | None:
    """The person's answer, if one is needed."""
    if not ruling.asks:
        # A person's no stands, even if a model's second opinion or a new policy would now allow the call.
        noes = (a for a in answers if isinstance(a, Mapping) and a.get("type") == "reject")
        return next(noes, None) if ruling.decision.enforced and not ruling.blocks else None
    question = {
        "type": "tool_approval",
        "tool_call_id": ruling.call.id,
        "name": ruling.call.name,
        "args": dict(ruling.call.arguments),
        "description": ruling.question,
        "sayso": ruling.decision.to_dict(),
    }
    answer: Mapping[str, Any] = interrupt(question, response_schema=_Answer)
    return answer


def _refusal(ruling: Ruling, answer: Mapping[str, Any] | None) -> ToolMessage:
    if ruling.refusals > MOST_REFUSALS:
        # Only a graph with no `wrap_model_call` gets this far.
        raise RefusedError(ruling.decision)
    text = ruling.refusal
    if answer and answer["type"] == "reject":
        text = f"{DECLINED} {answer.get('message') or ''}".rstrip()
    artifact = {"sayso": ruling.decision.to_dict(), "ends_run": ruling.ends_run}
    call = ruling.call
    return ToolMessage(text, tool_call_id=call.id, name=call.name, status="error", artifact=artifact)


def _last_word(request: ModelRequest[Any]) -> ModelResponse[Any] | None:
    """Ending with a reply, and not an exception, leaves the thread valid for its next turn."""
    for message in reversed(request.messages):
        if not isinstance(message, ToolMessage):
            break
        if isinstance(message.artifact, dict) and message.artifact.get("ends_run") is True:
            # The reason quotes untrusted values, which a "yes" to this reply would then confirm.
            return ModelResponse([AIMessage(f"Sayso ended this run: it refused {message.name} too often.")])
    return None


def _notes(request: ModelRequest[Any]) -> Command[Any]:
    state: Mapping[str, Any] = request.state
    said = {m.id: m.text for m in state["messages"] if isinstance(m, HumanMessage) and not _source(m)}
    if any(_source(message) == "summarization" for message in state["messages"]):
        said = {**state.get("sayso_said", {}), **said}
    operator = request.system_message.text if request.system_message else ""
    notes = {"sayso_operator": str(operator), "sayso_said": {key: str(text) for key, text in said.items()}}
    return Command(update={key: note for key, note in notes.items() if note != state.get(key)})


def _source(message: Any) -> Any:
    """The middleware that wrote a message in the user's role, if the user did not."""
    return message.additional_kwargs.get("lc_source") if isinstance(message, HumanMessage) else None


def _fields(state: Any) -> Mapping[str, Any]:
    fields = {"messages": state} if isinstance(state, list) else state
    found: Mapping[str, Any] = fields if isinstance(fields, Mapping) else vars(fields)
    if "messages" not in found:
        raise InputError("the graph's state has no `messages`; keep the conversation under that key")
    return found


def _history(state: Any) -> Iterator[Any]:
    fields = _fields(state)
    messages = convert_to_messages(fields["messages"])
    if fields.get("sayso_operator"):
        yield Message("system", fields["sayso_operator"])
    present = {message.id for message in messages}
    yield from (Message("user", t) for key, t in fields.get("sayso_said", {}).items() if key not in present)
    for message in messages:
        yield Message("tool", str(message.text)) if _source(message) else message


def _tools(tools: Iterable[Any]) -> Iterator[Tool]:
    known = {tool.name: tool for tool in tools if tool is not None}
    yield from to_tools(list(known.values()))
