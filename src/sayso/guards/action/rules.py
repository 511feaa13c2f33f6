"""The policy's rules, on the score's verdict. Their order does not matter: the gravest that holds decides."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sayso.core import Identity, ToolCall
from sayso.core.decision import gravity
from sayso.guards.action.verdict import Verdict
from sayso.guards.base import errored
from sayso.guards.policy import Policy
from sayso.guards.rules.expressions import EvaluationError, compiled, together
from sayso.guards.rules.scope import Past, call_scope
from sayso.guards.rules.settings import Rule
from sayso.provenance.sources.context import Context


def ruled(
    verdict: Verdict,
    policy: Policy,
    identity: Identity,
    context: Context,
    call: ToolCall,
    beside: Sequence[ToolCall] = (),
) -> Verdict:
    """The verdict once the rules have had their say. `beside` are the calls that its script makes first."""
    if not (rules := policy.rules_for(call.name)):
        return verdict

    conditions = together(tuple(rule.when or "true" for rule in rules.values()))
    risk, past = verdict.decision.risk, Past(policy, context, call, beside, compiled(conditions))
    scope = call_scope(
        call,
        identity,
        risk=lambda: risk,
        calls=past.calls,
        sources=past.sources,
        count_calls=lambda: past.count_calls,
    )
    # Nearly always none holds. Otherwise they are taken one by one, to tell which holds and which fails.
    with suppress(EvaluationError):
        if all(value is False for value in scope.value_of(conditions)):
            return verdict
    holding, failure = [], None
    for name, rule in rules.items():
        try:
            if scope.holds(rule.when or "true"):
                holding.append((name, rule))
        except EvaluationError as error:
            failure = failure or replace(
                errored(policy, "action", f'rule "{name}": {error}', call), rule=name
            )
    for name, rule in holding:
        verdict = _lifted(verdict, name, rule) if rule.outcome == "allow" else verdict
    if stops := [(name, rule) for name, rule in holding if rule.outcome != "allow"]:
        name, rule = max(stops, key=lambda stop: gravity(stop[1].outcome))
        verdict = _stopped(verdict, name, rule)
        if failure and gravity(failure.outcome) <= gravity(rule.outcome):
            return verdict
    return verdict.after_failure(failure) if failure else verdict


def _lifted(verdict: Verdict, name: str, rule: Rule) -> Verdict:
    """It settles what the score weighed, so no model is asked. It lifts no guarantee."""
    if not verdict.is_weighed or verdict.is_binding:
        return verdict
    reason = _reason(name, rule, "allows it")
    return Verdict(
        replace(verdict.decision, outcome="allow", kind="policy", reason=reason, hint=None, rule=name)
    )


def _stopped(verdict: Verdict, name: str, rule: Rule) -> Verdict:
    before = verdict.decision
    own = _reason(name, rule, "blocks it" if rule.outcome == "block" else "has a person confirm it")
    decision = replace(before, status="checked", hint=None, risk=1.0, rule=name)
    if gravity(before.outcome) > gravity(rule.outcome):
        decision = replace(decision, reason=f"{before.reason}; also, {own}")
    else:
        reason = own if before.outcome == "allow" else f"{own}; also, {before.reason}"
        decision = replace(decision, outcome=rule.outcome, kind="policy", reason=reason)
    # With the findings, a model can still make an `ask` a `block`.
    return Verdict(decision, verdict.findings, is_binding=True)


def _reason(name: str, rule: Rule, effect: str) -> str:
    why = rule.reason or " ".join((rule.when or "").split())
    return f'rule "{name}" {effect}' + (f": {why}" if why else "")
