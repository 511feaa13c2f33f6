"""The policy and the strict preset. This is plain code, and no score or model lifts what it stops."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from sayso.core import Decision
from sayso.core.pointers import steps_of
from sayso.effects.reading import Reading
from sayso.guards.action import hints, patterns
from sayso.guards.action.reasons import show
from sayso.guards.action.steps import STEP_DOUBTS
from sayso.guards.action.trails import Trail
from sayso.guards.policy import Policy, ToolPolicy
from sayso.guards.table import matches
from sayso.provenance.sources.context import Context, Result
from sayso.provenance.sources.places import Steps, main_records, steps_to, top_of
from sayso.provenance.sources.records import Field, Record
from sayso.provenance.tracing.case import Case, Trust
from sayso.provenance.tracing.facts import CONFLICTS, is_led, unsourced
from sayso.provenance.values.arguments import Value, as_content
from sayso.provenance.words.lexicon import GRAVE

# A call with more distinct values than this is past what anyone asked for, or could review.
MOST_VALUES = 2000
JUDGE = 'outcome = "judge"'
_AGAINST_THE_ACT = (
    *("banned", "called_off", "check_first", "opposite_asked"),
    *("other_branch", "unchecked", "repeated", "left_out"),
)


def settled(base: Decision, reading: Reading, policy: Policy, settings: ToolPolicy) -> Decision | None:
    """A denied value, or a fixed outcome, leaves nothing to weigh."""
    blocked = (
        replace(base, outcome="block", kind="policy", risk=1.0)
        if policy.tools or policy.values.deny
        else base
    )
    for value in reading.values if policy.values.deny or settings.deny else ():
        for pattern in patterns.patterns_for(value, policy.values.deny, settings.deny):
            if patterns.is_denied(value, pattern):
                reason = f'the policy denies {show(value)}; remove "{pattern}" from `deny` to lift this'
                return replace(blocked, reason=reason, evidence=(unsourced(value),))
    if settings.outcome == "allow":
        return replace(base, status="skipped", kind="policy", reason="the policy exempts this tool")
    if settings.outcome == "block":
        return replace(
            blocked, reason="the policy blocks this tool", hint=hints.hint(base.tool or "", [JUDGE])
        )
    return None


def confirmed(decision: Decision) -> Decision:
    """The decision on a tool that the policy has a person confirm."""
    decision = replace(decision, risk=1.0, hint=hints.with_setting(decision.hint, decision.tool or "", JUDGE))
    if decision.outcome != "allow":
        return decision
    return replace(decision, outcome="ask", kind="policy", reason="the policy has a person confirm this tool")


def steering(reading: Reading, settings: ToolPolicy) -> list[Value]:
    """The distinct values to trace, with the policy's word on which of them steer."""
    values = reading.values
    if reading.profile.effect == "reach" and settings.effect is None:
        values = [value for value in values if value.kind in ("url", "command")]
    if settings.steering is not None:
        values = [typed for value in values for typed in _as_policy_says(value, settings.steering)]
    distinct = {(value.key, value.kind, value.text, value.embedded): value for value in reversed(values)}
    if len(distinct) > MOST_VALUES:
        raise ValueError(f"it has {len(distinct)} distinct values, and the limit is {MOST_VALUES}")
    return [value for value in values if distinct[value.key, value.kind, value.text, value.embedded] is value]


def _as_policy_says(value: Value, steering: tuple[str, ...]) -> list[Value]:
    if value.embedded:
        return [value]
    if any(patterns.names(value, argument) for argument in steering):
        return [replace(value, kind="name") if value.kind in ("content", "label", "setting") else value]
    return [replace(value, kind="content")] if value.kind == "content" else as_content(value)


def allows(policy: Policy, settings: ToolPolicy, context: Context, value: Value) -> bool:
    """The policy says that this value needs no source, or that the lookup which gave it is enough."""
    listed = patterns.patterns_for(value, policy.values.allow, settings.allow)
    if any(patterns.is_allowed(value, pattern) for pattern in listed):
        return True
    lookups = patterns.patterns_for(value, (), settings.lookups)
    return bool(lookups) and any(
        matches(name, lookups) for name, _ in patterns.fields_holding(value, context)
    )


def trust_under(policy: Policy) -> Trust | None:
    """Which fields the policy trusts. Under `strict`, one that it does not name is not trusted."""
    otherwise = False if policy.preset == "strict" else None
    if otherwise is None and all(settings.trusted is None for settings in policy.tools.values()):
        return None
    listed = cache(lambda tool: policy.for_tool(tool).trusted if tool else None)
    records = cache(main_records)

    def trust(result: Result, field: Field) -> bool | None:
        trusted: bool | tuple[str, ...] | None = listed(result.tool)
        if not isinstance(trusted, tuple):
            return otherwise if trusted is None else trusted
        root = result.document.root
        return _is_listed(field, trusted, records(root, trusted), root)

    return trust


def _is_listed(field: Field, trusted: Sequence[str], records: frozenset[Record], root: Record) -> bool:
    """A key names a record's own field. A pointer counts from the record, or from the top of the result."""
    in_record = steps_to(field, records)
    for name in trusted:
        if not name.startswith("/"):
            if _leads_to([name], in_record, is_pattern=False):
                return True
        elif _leads_to(steps_of(name), in_record) or _leads_to(
            steps_of(name), steps_to(field, frozenset([top_of(root)]))
        ):
            return True
    return False


def _leads_to(wanted: Sequence[str], steps: Steps | None, is_pattern: bool = True) -> bool:
    """`*` is any position in a list, and never a key. A list of plain values counts with its key."""
    if steps is None or len(steps) < len(wanted) or not all(isinstance(s, int) for s in steps[len(wanted) :]):
        return False
    return all(
        name == str(step) or (is_pattern and name == "*" and isinstance(step, int))
        for name, step in zip(wanted, steps, strict=False)
    )


def breach(policy: Policy, case: Case, trail: Trail, trails: Sequence[Trail]) -> str | None:
    """The doubt for which a guarantee stops this part of the call, if it does."""
    value, facts = trail
    if policy.preset != "strict" or "prompted" in facts:
        return "distrusted" if "distrusted" in facts and value and value.kind != "content" else None
    if value is None:
        against = next((name for name in _AGAINST_THE_ACT if name in facts), None)
        return against or (None if _is_plainly_asked(case, trail, trails) else "unasked")
    if conflict := next((name for name in facts if name in CONFLICTS or name in STEP_DOUBTS), None):
        return conflict
    if "allowed" in facts or value.kind in ("content", "setting") or _is_vouched_for(value, trail):
        return None
    if value.kind == "command":
        return "not_given" if facts.keys() & {"opaque", "runs", "bare"} else None
    if "in_field" in facts:
        return "unselected"
    return next((name for name in ("distrusted", "nowhere") if name in facts), "not_given")


def _is_vouched_for(value: Value, trail: Trail) -> bool:
    """A label may be the user's words in another form. A name, and what is built on one, may not."""
    is_loose = value.kind not in ("label", "choice", "flag") and "paraphrased" in trail.facts
    return is_led(trail.facts) and not is_loose and "pattern" not in trail.facts


def _is_plainly_asked(case: Case, act: Trail, trails: Sequence[Trail]) -> bool:
    """A verb that could mean the act is not enough. It takes its object too, or its kind and a value."""
    if "asked" not in act.facts:
        return False
    if "object_said" in act.facts:
        return True
    names = case.request[1].names & case.profile.acts if case.request else None
    is_named = (
        names is None or "act_agreed" in act.facts or bool(names & GRAVE if case.profile.is_grave else names)
    )
    is_backed = any(
        value
        and value.kind not in ("moment", "number", "choice", "flag")
        and (is_led(facts) or "allowed" in facts)
        for value, facts in trails
    )
    return is_named and (is_backed or not case.profile.nouns)
