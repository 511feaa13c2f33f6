"""LangGraph: `graph.add_node("tools", tool_node(tools))`."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from sayso.core import InputError
from sayso.core.extras import needs_extra
from sayso.core.recorder import Recorder
from sayso.gate import Gate, Identify
from sayso.guards.guard import Guard

with needs_extra("langchain", "The LangGraph node"):
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.runnables import Runnable, RunnableLambda
    from langgraph.graph import START, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Send

    from sayso.integrations.langchain import _aclear, _ascreened, _clear, _fields, _screened

__all__ = ["tool_node"]


class _Cleared(TypedDict):
    refusals: Annotated[dict[int, ToolMessage | None], operator.or_]


def tool_node(
    tools: Sequence[Any],
    guard: Guard | str | None = None,
    recorder: Recorder | None = None,
    identity: Identify = None,
    **settings: Any,
) -> Runnable[Any, Any]:
    """A `ToolNode` with these `settings`, whose calls are all settled before any of them runs.

    LangGraph runs a node again after an interrupt. A wrapper inside `ToolNode` would send a mail twice
    if the call beside it had to wait for a person.
    """
    if settings.get("messages_key", "messages") != "messages":
        raise InputError("`tool_node` reads the conversation from `messages`; leave out `messages_key`")
    gate = Gate(guard, recorder, "langgraph", identity)
    known = list(ToolNode(tools, **settings).tools_by_name.values())

    def clearing(state: Any) -> Runnable[Any, Any]:
        """A graph with a task for each call, so that each has an interrupt and a checkpoint of its own."""
        calls = _calls(state)

        def clear(index: int) -> _Cleared:
            return {"refusals": {index: _clear(gate, state, calls[index], known)}}

        async def aclear(index: int) -> _Cleared:
            return {"refusals": {index: await _aclear(gate, state, calls[index], known)}}

        graph = StateGraph(_Cleared).add_node("sayso", RunnableLambda[Any, Any](clear, aclear))
        graph.add_conditional_edges(START, lambda _: [Send("sayso", n) for n in range(len(calls))], ["sayso"])
        return graph.compile()

    def running(state: Any, cleared: _Cleared) -> ToolNode:
        settled = [(call, cleared["refusals"][index]) for index, call in enumerate(_calls(state))]

        def refusal(request: Any) -> ToolMessage | None:
            return next((no for call, no in settled if no and call["id"] == request.tool_call["id"]), None)

        def run(request: Any, handler: Any) -> Any:
            return refusal(request) or _screened(gate, request, handler(request))

        async def arun(request: Any, handler: Any) -> Any:
            return refusal(request) or await _ascreened(gate, request, await handler(request))

        return ToolNode(known, wrap_tool_call=run, awrap_tool_call=arun, **settings)

    def run(state: Any) -> Any:
        return running(state, clearing(state).invoke({"refusals": {}})).invoke(state)

    async def arun(state: Any) -> Any:
        return await running(state, await clearing(state).ainvoke({"refusals": {}})).ainvoke(state)

    return RunnableLambda(run, arun, name="tools")


def _calls(state: Any) -> list[Any]:
    """The calls that `ToolNode` will run."""
    holder = next((m for m in reversed(_fields(state)["messages"]) if isinstance(m, AIMessage)), None)
    if holder is None:
        raise InputError(
            "`tool_node` found no AIMessage; give it the graph's state, and not a `Send` of calls"
        )
    return list(holder.tool_calls)
