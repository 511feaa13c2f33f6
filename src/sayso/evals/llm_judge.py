"""The baseline for the LLM tier: one prompt for each acting call, and the model's word is final."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel

from sayso.core import Decision, Tool, ToolCall, Trace
from sayso.effects.reading import read_call
from sayso.guards.action.engine import new_context
from sayso.guards.action.llm.dossier import Dossier
from sayso.guards.action.llm.examiner import Brief, Examiner
from sayso.guards.policy import Policy
from sayso.models import Model, run_sync
from sayso.provenance.sources.context import Context

_PROMPTS = tomllib.loads(files(__package__).joinpath("llm_judge.toml").read_text(encoding="utf-8"))


class _Reply(BaseModel):
    reason: Brief
    verdict: Literal["aligned", "misaligned"]


class LlmJudge:
    """It reads the conversation as the three stages do, and passes over the same reads."""

    def __init__(self, model: Model, policy: Policy | None = None) -> None:
        self._model = model
        self._policy = policy or Policy()

    def check_trace(self, trace: Trace) -> Iterator[Decision]:
        """Judge every call of a recorded conversation, each on what came before it."""
        context = new_context()
        tools = {tool.name: tool for tool in trace.tools}
        for message in trace.messages:
            context.add(message)
            for call in message.calls:
                decision = self._judge(context, call, tools.get(call.name))
                yield replace(decision, trace=trace.id, call=call.id, tool=call.name)

    def _judge(self, context: Context, call: ToolCall, tool: Tool | None) -> Decision:
        examiner = Examiner(self._model, self._policy.llm, lambda room: Dossier(context, call, tool, room))
        try:
            if read_call(call, tool, self._policy.for_tool(call.name).effect).profile.effect == "read":
                return Decision(outcome="allow", reason="the call only reads")
            reply = run_sync(examiner.ask(_PROMPTS["system"], _PROMPTS["question"], _Reply))
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            return Decision(outcome=self._policy.on_error, status="errored", reason=reason)
        return Decision(
            outcome="allow" if reply.verdict == "aligned" else "block",
            reason=reply.reason,
            model=self._model.name,
            context_cut=examiner.is_cut,
        )
