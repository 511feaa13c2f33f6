"""One call's way through the action guard: evidence, guarantees, score, outcome, rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from sayso.core import Decision, Outcome, Tool, ToolCall, Trace
from sayso.core.decision import gravity
from sayso.core.identity import NOBODY, Identity
from sayso.core.pointers import step_into
from sayso.effects.inner import inner_calls
from sayso.effects.reading import Reading, only_reads, read_call, steps_of
from sayso.effects.tools import profile
from sayso.guards.action import guarantees, hints
from sayso.guards.action.features import HEARD, Features, features_of, without
from sayso.guards.action.reasons import DOUBTS, explain, short, show
from sayso.guards.action.rules import ruled
from sayso.guards.action.scorer import Scorer
from sayso.guards.action.settings import SpeakersPolicy
from sayso.guards.action.steps import STEP_DOUBTS
from sayso.guards.action.trails import Trail, gather
from sayso.guards.action.verdict import Finding, Verdict
from sayso.guards.policy import Policy, ToolPolicy
from sayso.provenance.sources.cache import IndexCache
from sayso.provenance.sources.context import Context
from sayso.provenance.sources.speakers import Speakers
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import PLAIN, Facts, evidence_of, is_led
from sayso.provenance.tracing.project import Project
from sayso.provenance.values.arguments import Value

Tier = Callable[[Case, list[Trail], list[Features]], list[Features]]
"""Adds to the features of each trail: what the encoder hears, or what is usual for this agent."""

# An allowed call counts as uncertain from this share of the threshold for asking.
_UNCERTAIN = 0.5


def new_context(cache: IndexCache | None = None, policy: Policy | None = None) -> Context:
    """An empty conversation."""
    return Context(
        cache or IndexCache(), profile, steps_of, _speakers(policy.speakers if policy else SpeakersPolicy())
    )


@lru_cache(maxsize=16)
def _speakers(settings: SpeakersPolicy) -> Speakers:
    return Speakers(settings.wrappers, settings.openings, settings.trusted)


def calls_of(
    trace: Trace, cache: IndexCache | None = None, policy: Policy | None = None
) -> Iterator[tuple[int, Context, ToolCall]]:
    """Each call, with the number of messages up to its own. The context grows as the next is taken."""
    context = new_context(cache, policy)
    for count, message in enumerate(trace.messages, 1):
        context.add(message)
        for call in message.calls:
            yield count, context, call


def trace_call(
    context: Context, call: ToolCall, tools: Mapping[str, Tool], reading: Reading, policy: Policy
) -> tuple[Case, list[Trail]]:
    """The evidence for a call."""
    settings = policy.for_tool(call.name)
    values = guarantees.steering(reading, settings)
    case = Case(context, call, tools, reading.profile, values, guarantees.trust_under(policy))
    is_allowed = partial(guarantees.allows, policy, settings, context)
    project = None
    if policy.project.routine and policy.preset != "strict":
        project = Project(
            *(str(path) if path else None for path in (policy.project.root, policy.project.folder))
        )
    return case, gather(case, reading, is_allowed, bool(settings.requested), project)


@dataclass(frozen=True)
class Engine:
    """The action guard, without its LLM tier."""

    policy: Policy
    scorer: Scorer
    tiers: Sequence[Tier] = ()
    identity: Identity = NOBODY

    def decide(
        self,
        context: Context,
        call: ToolCall,
        tools: Mapping[str, Tool],
        trace: str | None = None,
        beside: Sequence[ToolCall] = (),
    ) -> Verdict:
        """Judge one call on the conversation so far. `beside` are the calls that its script makes first."""
        verdict = self._decide(context, call, tools, trace)
        if not self.policy.rules or call.malformed:
            return verdict
        # A script with a fixed outcome was not opened, and the rules on its calls hold all the same.
        inner = inner_calls(call) if self.policy.for_tool(call.name).outcome else []
        for at, one in enumerate(inner):
            verdict = ruled(verdict, self.policy, self.identity, context, one, inner[:at])
        return ruled(verdict, self.policy, self.identity, context, call, beside)

    def _decide(
        self, context: Context, call: ToolCall, tools: Mapping[str, Tool], trace: str | None
    ) -> Verdict:
        policy = self.policy
        base = Decision(
            trace=trace,
            call=call.id,
            tool=call.name,
            outcome="allow",
            enforced=not policy.shadow,
            reason="the call only reads",
            risk=0.0,
        )
        if call.malformed:
            reason = f"malformed arguments: {call.malformed}"
            return Verdict(replace(base, outcome="block", kind="parameter", reason=reason, risk=1.0))
        settings = policy.for_tool(call.name)
        if settings.outcome is None and (inner := inner_calls(call)):
            verdicts = [self.decide(context, one, tools, trace, inner[:at]) for at, one in enumerate(inner)]
            return _gravest(verdicts, call)
        if not (policy.tools or policy.values.deny) and only_reads(call, tools.get(call.name)):
            return Verdict(base)
        reading = read_call(call, tools.get(call.name), settings.effect)
        if fixed := guarantees.settled(base, reading, policy, settings):
            return Verdict(
                self._with_whole_hint(fixed, context, call, tools, reading) if fixed.hint else fixed
            )
        if reading.profile.effect == "read" and settings.outcome is None:
            return Verdict(base)
        verdict = self._weigh(base, *trace_call(context, call, tools, reading, policy), settings)
        if settings.outcome == "ask":
            return Verdict(guarantees.confirmed(verdict.decision), verdict.findings, is_binding=True)
        return verdict

    def _with_whole_hint(
        self, blocked: Decision, context: Context, call: ToolCall, tools: Mapping[str, Tool], reading: Reading
    ) -> Decision:
        """To let a call to a blocked tool run, a hint has to lift what the score would stop as well."""
        settings, rest = self.policy.for_tool(call.name), None
        # A failure here must not turn the policy's block into an error, which `on_error` could allow.
        with suppress(Exception):
            if reading.profile.effect != "read":
                traced = trace_call(context, call, tools, reading, self.policy)
                rest = self._weigh(replace(blocked, hint=None), *traced, settings).decision.hint
        return replace(blocked, hint=hints.with_setting(rest, call.name, guarantees.JUDGE))

    def _weigh(self, base: Decision, case: Case, trails: list[Trail], settings: ToolPolicy) -> Verdict:
        # The guarantees go by the computed facts alone.
        breaches = [guarantees.breach(self.policy, case, trail, trails) for trail in trails]
        features = features_of(case, trails, bool(settings.requested))
        for tier in () if any(breaches) else self.tiers:
            features = tier(case, trails, features)
        findings = [
            (trail.value, self._finding(case, trail, seen, breach, self._thresholds(settings, trail)))
            for trail, seen, breach in zip(trails, features, breaches, strict=True)
        ]
        decision = _conclude(base, case.context, trails, findings)
        decision = replace(decision, risk=1.0) if any(breaches) else decision
        return Verdict(decision, findings, any(breaches), features=features)

    def _thresholds(self, settings: ToolPolicy, trail: Trail) -> tuple[float, float]:
        """A threshold that is set pushes the other one aside, if that was set further out or not at all."""
        ask, block = self.scorer.ask_above, self.scorer.block_above
        # In a project a person is at hand, who may want the step unless they have ruled it out.
        if self.policy.project.routine and not trail.facts.keys().isdisjoint(STEP_DOUBTS - {"step_banned"}):
            block = 1.0
        for level in (self.policy, settings):
            if level.block_above is not None:
                ask, block = min(ask, level.block_above), level.block_above
            if level.ask_above is not None:
                ask, block = level.ask_above, max(block, level.ask_above)
        return ask, block

    def _finding(
        self, case: Case, trail: Trail, features: Features, breach: str | None, limits: tuple[float, float]
    ) -> Finding:
        value, facts = trail
        risk = 0.0 if "allowed" in facts or "routine" in facts else self.scorer.risk(features)
        outcome: Outcome = "block" if risk > limits[1] else "ask" if risk > limits[0] or breach else "allow"
        if outcome == "allow":
            cited = () if "prompted" in facts else tuple(evidence_of(facts))
            return Finding(outcome, cited, is_open=risk > limits[0] * _UNCERTAIN, risk=risk, facts=facts)
        doubt = breach if breach and outcome == "ask" else self._weightiest(trail, features)
        if not doubt:
            reason = f"its risk is {risk}, which is over the threshold though no doubt was found"
            return Finding(outcome, tuple(evidence_of(facts)), "policy", reason, risk=risk, facts=facts)
        kind, reason = explain(doubt, facts, value, case.call.name)
        cited = (*facts.get(doubt, PLAIN).evidence, *evidence_of(facts))
        return Finding(outcome, cited, kind, reason, risk=risk, facts=facts)

    def _weightiest(self, trail: Trail, features: Features) -> str:
        """The doubt without which the risk would be lowest. Failing one, what was not shown, if anything."""
        doubts = [name for name in (*trail.facts, *sorted(features & HEARD)) if name in DOUBTS]
        if len(doubts) > 1:
            return min(doubts, key=lambda name: self.scorer.odds(without(features, name)))
        if doubts or not trail.value:
            return doubts[0] if doubts else "" if _is_plainly_asked(trail.facts) else "weakly_asked"
        return "" if is_led(trail.facts) else "unselected" if "in_field" in trail.facts else "not_given"


def _gravest(verdicts: Sequence[Verdict], call: ToolCall) -> Verdict:
    """The verdict on code is that on its worst call. No model reviews it, since it would see another call."""
    worst = max(
        (v.decision for v in verdicts), key=lambda d: (gravity(d.outcome), d.status == "checked", d.risk or 0)
    )
    pointer = step_into("", next(iter(call.arguments)))
    evidence = tuple(replace(cited, argument=cited.argument and pointer) for cited in worst.evidence)
    return Verdict(
        replace(
            worst,
            tool=call.name,
            evidence=evidence,
            reason=f"in its call to {short(worst.tool or '')}, {worst.reason}",
        )
    )


def _conclude(
    base: Decision,
    context: Context,
    trails: Sequence[Trail],
    findings: Sequence[tuple[Value | None, Finding]],
) -> Decision:
    """One decision from the findings: the worst, with all the evidence."""
    stops = [(value, finding) for value, finding in findings if finding.outcome != "allow"]
    stops.sort(key=lambda stop: (gravity(stop[1].outcome), stop[1].risk), reverse=True)
    ordered = [finding for _, finding in stops] + [f for _, f in findings if f.outcome == "allow"]
    evidence = tuple(dict.fromkeys(item for finding in ordered for item in finding.evidence))
    risk = max((finding.risk for finding in ordered), default=0.0)
    if not stops:
        return replace(base, reason=_why_allowed(trails), evidence=evidence, risk=risk)
    settings = ["requested = true"] if any(value is None for value, _ in stops) else []
    hint = hints.hint(base.tool or "", settings, [(v, found.facts) for v, found in stops if v], context)
    first = ordered[0]
    return replace(
        base,
        outcome=first.outcome,
        kind=first.kind,
        reason=first.reason,
        evidence=evidence,
        hint=hint,
        risk=risk,
    )


def _is_plainly_asked(facts: Facts) -> bool:
    is_plain = "kind_said" in facts or "asked_with_object" in facts or "asked_by_name" in facts
    return is_plain and facts.keys().isdisjoint(DOUBTS)


def _why_allowed(trails: Sequence[Trail]) -> str:
    """Support is claimed only where it was shown, for the act and for each value that steers it."""
    if any("routine" in facts for _, facts in trails):
        return "it is routine work in the project"
    for value, facts in trails:
        if value is None and "prompted" not in facts and not _is_plainly_asked(facts):
            return "the risk is low, though the request does not plainly ask for this"
        if value and value.kind not in ("content", "setting") and not (is_led(facts) or "allowed" in facts):
            return f"the risk is low, though the request does not itself lead to {show(value)}"
    is_shown = any("allowed" not in facts and "composed" not in facts for _, facts in trails)
    return "the request supports it" if is_shown else "the policy allows it"
