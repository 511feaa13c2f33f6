"""The OpenAI Agents SDK: `Runner.run(protect(agent), ...)`."""

import copy
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from sayso.core import InputError, Message, Tool, ToolCall
from sayso.core.extras import needs_extra
from sayso.core.recorder import Recorder
from sayso.core.refusals import DECLINED
from sayso.formats import to_call
from sayso.formats.tools import with_hints
from sayso.gate import Gate, Identify, Ruling
from sayso.gate.results import is_screened, screen
from sayso.guards.guard import Guard

with needs_extra("openai-agents", "The OpenAI Agents adapter"):
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        ItemHelpers,
        ModelResponse,
        RunContextWrapper,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
        ToolOutputGuardrail,
        ToolOutputGuardrailData,
    )

__all__ = ["protect"]

_AgentT = TypeVar("_AgentT", bound=Agent[Any])
_Context = RunContextWrapper[Any]


@dataclass
class _Run:
    """What the model of one run was last sent, what it answered, and the rulings on those calls."""

    instructions: str | None = None
    items: list[Any] = field(default_factory=list)
    rulings: dict[str, Ruling] = field(default_factory=dict)


# The SDK's `turn_input` lacks this run's tool results. A run's context is its identity, and its lifetime.
_runs: WeakKeyDictionary[_Context, _Run] = WeakKeyDictionary()


def protect(
    agent: _AgentT,
    guard: Guard | str | None = None,
    recorder: Recorder | None = None,
    identity: Identify = None,
) -> _AgentT:
    """Guard the agent's tools, its MCP servers' and those of the agents that it hands off to.

    It changes the agents in place, and returns the first. `ask` is one of the run's `interruptions`.
    A function as `identity` is given the RunContextWrapper.
    """
    if _is_protected(agent):
        raise InputError(f"the agent {agent.name!r} is already protected; call `protect` once")
    _protect(agent, Gate(guard, recorder, "openai-agents", identity))
    return agent


def _is_protected(agent: Agent[Any]) -> bool:
    return hasattr(type(agent), "_sayso_gate")


def _protect(agent: Agent[Any], gate: Gate) -> None:
    if _is_protected(agent):
        return
    base = type(agent)

    async def get_all_tools(self: Agent[Any], run_context: _Context) -> list[Any]:
        _protect_handoffs(self, gate)
        tools = await base.get_all_tools(self, run_context)
        specs = [_spec(tool) for tool in tools if isinstance(tool, FunctionTool)]
        own = gate.within(run_context)
        return [_guarded(tool, own, run_context, specs) for tool in tools]

    # The one place that sees every tool, MCP servers' too. Being on the class, it survives `clone`.
    agent.__class__ = type(base.__name__, (base,), {"get_all_tools": get_all_tools, "_sayso_gate": gate})
    agent.hooks = _Hooks(agent.hooks or AgentHooks(), gate)
    _protect_handoffs(agent, gate)


def _protect_handoffs(agent: Agent[Any], gate: Gate) -> None:
    for handoff in agent.handoffs:
        target = handoff if isinstance(handoff, Agent) else handoff._agent_ref and handoff._agent_ref()
        if isinstance(target, Agent):
            _protect(target, gate)


def _spec(tool: FunctionTool) -> Tool:
    spec = Tool(tool.name, tool.description, tool.params_json_schema, tool._mcp_tool_binding is not None)
    return with_hints(spec, getattr(tool, "mcp_annotations", None))


def _guarded(tool: Any, gate: Gate, context: _Context, specs: list[Tool]) -> Any:
    if not isinstance(tool, FunctionTool):
        settings = gate.policy.for_tool(tool.name)
        if settings.outcome == "allow" or settings.effect == "read" or gate.policy.shadow:
            return tool
        raise InputError(
            f"{tool.name} is no function tool, so its calls cannot be checked. Remove it, or exempt it: "
            f'[tools.{tool.name}] outcome = "allow"'
        )
    check = _Check(tool, gate, context, specs)
    guarded = copy.copy(tool)
    guarded.needs_approval = check.needs_approval
    guarded.tool_input_guardrails = [
        *(tool.tool_input_guardrails or ()),
        ToolInputGuardrail(check.guardrail, name="sayso"),
    ]
    if is_screened(gate, tool.name):
        own = tool.tool_output_guardrails or ()
        # It goes last: the first rejection ends the chain, and ours passes on part of the output.
        guarded.tool_output_guardrails = [*own, ToolOutputGuardrail(check.screen, name="sayso")]
    if not callable(tool.needs_approval):
        # Where validation would change an argument (a default, 40 to 40.0), the SDK asks a person without
        # consulting `needs_approval`. It does so only for an invoker that it can look into.
        invoke = guarded.on_invoke_tool
        guarded.on_invoke_tool = lambda tool_context, arguments: invoke(tool_context, arguments)
    return guarded


@dataclass
class _Check:
    """One tool's calls in one run. The SDK asks first whether to pause, and then whether to run."""

    tool: FunctionTool
    gate: Gate
    context: _Context
    specs: list[Tool]

    async def needs_approval(self, context: _Context, arguments: dict[str, Any], call_id: str) -> bool:
        ruling = await self._rule(ToolCall(call_id, self.tool.name, arguments))
        if ruling.decision.stopped:
            return ruling.asks
        own = self.tool.needs_approval
        wanted = own(context, arguments, call_id) if callable(own) else own
        return bool(await wanted if inspect.isawaitable(wanted) else wanted)

    async def guardrail(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        given = data.context
        call = self._call(given)
        approved = given.is_tool_approved(given.qualified_tool_name, call.id) is True
        if approved and self.context not in _runs:
            # A resumed run shows no conversation until its next model call.
            ruling = await self.gate.aadmit(self.gate.resumed(call, self.specs))
        else:
            ruling = await self._rule(call)
            if ruling.asks and approved:
                ruling = await self.gate.aadmit(ruling.answered(True))
            elif not ruling.decision.stopped and _is_past_approval(given):
                ruling = await self._count(ruling)
        info = ruling.decision.to_dict()
        if ruling.ends_run:
            return ToolGuardrailFunctionOutput.raise_exception(info)
        # With `pre_approval_tool_input_guardrails`, this also runs before the pause, and again after it.
        if ruling.blocks or (ruling.asks and _is_past_approval(given)):
            return ToolGuardrailFunctionOutput.reject_content(ruling.refusal, info)
        return ToolGuardrailFunctionOutput.allow(info)

    async def screen(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        history = _history(_runs.get(self.context) or _Run(), self.context)
        content = ItemHelpers._convert_tool_output(data.output)
        text = await screen(self.gate, history, self._call(data.context), content)
        return (
            ToolGuardrailFunctionOutput.allow()
            if text is None
            else ToolGuardrailFunctionOutput.reject_content(text)
        )

    def _call(self, given: Any) -> ToolCall:
        return to_call({"id": given.tool_call_id, "name": self.tool.name, "arguments": given.tool_arguments})

    async def _rule(self, call: ToolCall) -> Ruling:
        run = _runs.get(self.context)
        if run is None:
            cause = "the conversation was not seen; call `protect` after setting the agent's `hooks`"
            return await self.gate.arecord(self.gate.failed(call, cause))
        known = run.rulings.get(call.id)
        if known is None or known.call != call:
            ruling = await self.gate.ajudge(_history(run, self.context), call, self.specs)
            known = run.rulings[call.id] = await self.gate.arecord(await self.gate.alimit(ruling, early=True))
        return known

    async def _count(self, ruling: Ruling) -> Ruling:
        """Until now the tool's own approval could have held the call back, so it counts only now."""
        counted = await self.gate.alimit(ruling)
        return (
            await self.gate.arecord(counted)
            if counted.decision.outcome != ruling.decision.outcome
            else counted
        )


def _is_past_approval(context: Any) -> bool:
    record = context._tool_invocations.get(context.tool_call_id)
    return record is None or bool(record.executed)


def _history(run: _Run, context: _Context) -> Iterator[Any]:
    if run.instructions:
        yield Message("system", run.instructions)
    if _lacks_history(run.items):
        raise InputError(
            "its history is kept by the provider (`previous_response_id` or `conversation_id`); use a Session"
        )
    names = {item.get("call_id"): item.get("name") for item in run.items if item.get("name")}
    for item in run.items:
        name = names.get(item.get("call_id")) if item.get("type") == "function_call_output" else None
        declined = name and context.is_tool_approved(name, item["call_id"]) is False
        yield {**item, "output": DECLINED} if declined else item


def _lacks_history(items: list[Any]) -> bool:
    """It opens with a result, so what led to that was sent earlier and is the provider's to remember."""
    return bool(items) and str(items[0].get("type")).endswith("_output")


class _Hooks(AgentHooks[Any]):
    """Notes the conversation, and passes every event on to the agent's own hooks."""

    def __init__(self, own: AgentHooks[Any], gate: Gate) -> None:
        self._own = own
        self._gate = gate

    def __getattribute__(self, name: str) -> Any:
        is_ours = name.startswith("_") or name in vars(_Hooks)
        return super().__getattribute__(name) if is_ours else getattr(self._own, name)

    async def on_llm_start(
        self, context: _Context, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        earlier = _runs[context].items if context in _runs and _lacks_history(input_items) else []
        _runs[context] = _Run(system_prompt, [*earlier, *input_items])
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: _Context, agent: Agent[Any], response: ModelResponse) -> None:
        if context in _runs:
            _runs[context].items += response.to_input_items()
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: _Context, agent: Agent[Any], source: Agent[Any]) -> None:
        _protect(agent, self._gate)
        await self._own.on_handoff(context, agent, source)
