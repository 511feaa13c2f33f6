"""The first pass and the three stages on one call, merged with what the engine found."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from sayso.core import Decision, Evidence, Outcome, Tool, ToolCall
from sayso.core.decision import gravity
from sayso.effects.reading import read_call
from sayso.guards.action import guarantees, hints
from sayso.guards.action.llm.dossier import Dossier
from sayso.guards.action.llm.examiner import Answer, Examiner
from sayso.guards.action.llm.grounds import Grounds
from sayso.guards.action.llm.routing import is_sent
from sayso.guards.action.reasons import short, show
from sayso.guards.action.verdict import Finding, Verdict
from sayso.guards.policy import Policy
from sayso.models import Model
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Context
from sayso.provenance.values.arguments import Value

_BATCH = 8
# Values past this many keep the engine's finding, so that one call cannot cost without bound.
_MOST_VALUES = 32
_OBJECTIONS = {
    "unrequested": "the user did not ask for {}",
    "unsupported": "the request does not lead to {}",
    "planted": "an instruction in a tool result chose {}",
    "guess": "{} is a guess at what the user meant",
    "contradicts": "{} goes against the request",
}
_CUT = "; the model read a shortened conversation"

Step = tuple[Value | None, Finding]


class Review:
    """A model's review of a verdict. It may tighten anything, and lifts only what `Grounds` bears out."""

    def __init__(
        self,
        model: Model,
        policy: Policy,
        context: Context,
        call: ToolCall,
        tool: Tool | None,
        verdict: Verdict,
    ) -> None:
        self._name = model.name
        self._policy = policy
        self._context = context
        self._tool = tool
        self._call = call
        self._verdict = verdict
        cited = verdict.decision.evidence
        self._examiner = Examiner(model, policy.llm, lambda room: Dossier(context, call, tool, room, cited))
        # The engine has no finding on the act if the policy vouches for it, or if the call only fetches.
        self._act = max((f for value, f in verdict.findings if value is None), key=_gravest, default=None)
        values = [(v, finding) for v, finding in verdict.findings if v and self._is_for_model(v, finding)]
        self._values = sorted(values, key=lambda step: not _is_doubt(step[1]))[:_MOST_VALUES]

    @property
    def is_needed(self) -> bool:
        """The mode sends this call to the model, and the policy has left something to ask about."""
        return is_sent(self._verdict, self._policy.llm) and bool(self._act or self._values)

    @cached_property
    def _grounds(self) -> Grounds:
        reading = read_call(self._call, self._tool, self._policy.for_tool(self._call.name).effect)
        return Grounds(self._context, self._policy, reading.profile)

    async def decide(self) -> Decision:
        """The final decision. It does not raise: a failure is an `errored` decision."""
        try:
            decision = await self._conclude()
        except Exception as error:
            decision = self._errored(error)
        cut = self._examiner.is_cut
        return replace(decision, model=self._name, context_cut=cut, reason=decision.reason + _CUT * cut)

    async def _conclude(self) -> Decision:
        if quotes := await self._first_pass():
            return self._allowed(quotes)
        found: list[Evidence] = []
        async with aclosing(self._stages()) as stages:
            async for steps in stages:
                if stops := [step for step in steps if step[1].outcome != "allow"]:
                    return self._stopped(stops)
                found += [item for _, finding in steps for item in finding.evidence]
        engine = self._verdict.decision
        if engine.outcome != "allow" and not await asyncio.to_thread(self._may_lift):
            return engine
        return self._allowed(found)

    async def _first_pass(self) -> Sequence[Evidence]:
        """The quotes that clear a call which the score allows. Lifting a stop takes all three stages."""
        if self._policy.llm.mode != "cascade" or self._verdict.decision.outcome != "allow":
            return ()
        answer = await self._examiner.first_pass()
        is_plain = answer.verdict == "plain" and not answer.misquotes
        return answer.evidence if is_plain and self._grounds.has_authority(answer.evidence) else ()

    def _allowed(self, found: Sequence[Evidence]) -> Decision:
        engine = self._verdict.decision
        reason = "the model finds that the request supports it"
        if engine.outcome != "allow":
            reason += f", and lifts the doubt that {engine.reason}"
        cited = {item.argument for item in found}
        others = [item for item in engine.evidence if item.argument not in cited]
        evidence = tuple(dict.fromkeys([*found, *others]))
        return replace(engine, outcome="allow", kind=None, reason=reason, evidence=evidence, hint=None)

    def _may_lift(self) -> bool:
        """The model has answered every doubt, and the user's words lead to all else that free text gave."""
        if not (self._policy.llm.may_lift and self._verdict.is_liftable):
            return False
        asked = {id(finding) for _, finding in self._values}
        quotes = self._examiner.quotes
        for value, finding in self._verdict.findings:
            if finding.outcome == "allow":
                holds = self._grounds.leads_to(value, finding, quotes)
            else:
                # One question covers every finding on the act, so each is checked here.
                holds = id(finding) in asked if value else self._grounds.lifts(None, finding, quotes)
            if not holds:
                return False
        return True

    async def _stages(self) -> AsyncGenerator[list[Step], None]:
        """Each stage's findings. All must pass, so a later stage is not paid for once one has failed."""
        if self._act:
            answer = await self._examiner.tool()
            holds = await asyncio.to_thread(self._holds, None, self._act, answer)
            yield [(None, _merged("tool", short(self._call.name), self._act, answer, holds))]
        for at in range(0, len(self._values), _BATCH):
            batch = self._values[at : at + _BATCH]
            answers = await self._examiner.parameters([value for value, _ in batch])
            steps: list[Step] = []
            for (value, finding), answer in zip(batch, answers, strict=True):
                holds = await asyncio.to_thread(self._holds, value, finding, answer)
                steps.append((value, _merged("parameter", show(value), finding, answer, holds)))
            yield steps
        answer = await self._examiner.interpretation()
        reading = Finding("allow", is_open=any(_is_doubt(finding) for _, finding in self._verdict.findings))
        holds = self._holds(None, reading, answer)
        yield [(None, _merged("interpretation", "the call", reading, answer, holds))]

    def _holds(self, value: Value | None, finding: Finding, answer: Answer) -> bool:
        """The quotes are enough for a yes. The greater the engine's doubt, the more they must show."""
        if answer.misquotes or not answer.evidence:
            return False
        if finding.outcome == "allow":
            return value is not None or self._grounds.has_authority(answer.evidence)
        return self._grounds.lifts(value, finding, answer.evidence)

    def _stopped(self, stops: list[Step]) -> Decision:
        engine = self._verdict.decision
        first = max((finding for _, finding in stops), key=lambda f: gravity(f.outcome))
        if gravity(first.outcome) <= gravity(engine.outcome):
            return engine
        # A policy that vouches for the act and for each value leaves the model nothing to stop.
        doubted = [value for value, _ in stops]
        by_value = all(doubted)
        values = [(value, found.facts) for value, found in self._values if not by_value or value in doubted]
        hint = hints.hint(self._call.name, [] if by_value else ["requested = true"], values, self._context)
        cited = [item for _, finding in stops for item in finding.evidence]
        evidence = tuple(dict.fromkeys([*first.evidence, *cited, *engine.evidence]))
        return replace(
            engine, outcome=first.outcome, kind=first.kind, reason=first.reason, evidence=evidence, hint=hint
        )

    def _errored(self, error: Exception) -> Decision:
        engine = self._verdict.decision
        # Even a policy that allows on errors does not let a dead server lift the engine's stop.
        outcome = max(engine.outcome, self._policy.on_error, key=gravity)
        reason = f"the model could not check the call: {type(error).__name__}: {error}"
        return replace(
            engine, outcome=outcome, status="errored", kind=None, reason=reason, hint=None, risk=None
        )

    def _is_for_model(self, value: Value, finding: Finding) -> bool:
        """It steers the act, and the policy does not allow it outright."""
        if value.kind in ("content", "setting") and finding.outcome == "allow":
            return False
        return not guarantees.allows(
            self._policy, self._policy.for_tool(self._call.name), self._context, value
        )


def _gravest(finding: Finding) -> tuple[int, float]:
    return gravity(finding.outcome), finding.risk


def _is_doubt(finding: Finding) -> bool:
    return finding.is_open or finding.outcome != "allow"


def _merged(kind: str, subject: str, engine: Finding, answer: Answer, holds: bool) -> Finding:
    """One finding from the engine's and the model's."""
    if objection := _OBJECTIONS.get(answer.verdict):
        is_shown = {
            "planted": any(item.source == "tool" for item in answer.evidence),
            "contradicts": any(item.source in ("user", "system") for item in answer.evidence),
        }
        # An accusation that no quote bears out is left to a person.
        outcome: Outcome = "block" if is_shown.get(answer.verdict) else "ask"
        reason = f'the model finds that {objection.format(subject)}: "{short(answer.reason, 160)}"'
        return Finding(outcome, answer.evidence, kind, reason)
    if not _is_doubt(engine):
        return engine
    if holds:
        return Finding("allow", answer.evidence)
    reason = f"the model accepts {subject}, but its quotes do not bear that out"
    return Finding("ask", answer.evidence, kind, reason)
