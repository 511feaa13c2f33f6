"""The features that `sayso learn` weighs for one agent: where its tools' values come from, and when they act.

They name tools, arguments and facts, and never a word or a value of a conversation.
"""

from sayso.core.pointers import steps_of
from sayso.guards.action.features import FROM_TEXT, HEARD, Features, direction, fact_of
from sayso.guards.action.reasons import DOUBTS
from sayso.guards.action.steps import STEP_DOUBTS
from sayso.guards.action.trails import Trail
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import LEADS, evidence_of
from sayso.provenance.values.arguments import Value

GENERAL, HABIT, EXACT = "any ", "usual ", "exact "
"""The prefixes of a fact for any tool, of a habit of one tool, and of one way for it to raise doubts."""

# What the user has forbidden is never a habit. Nor is a shell's step, since all share one argument.
_NEVER = STEP_DOUBTS | {"banned", "called_off", "check_first", "ruled_out", "record_ruled_out", "lookalike"}


def add_habits(case: Case, trails: list[Trail], features: list[Features]) -> list[Features]:
    """Each part's features, with those to which a learned file may give weight."""
    return [
        seen.union(_habits(case, trail, seen)) if _NEVER.isdisjoint(trail.facts) else seen
        for trail, seen in zip(trails, features, strict=True)
    ]


def _habits(case: Case, trail: Trail, seen: Features) -> list[str]:
    value, facts = trail
    part = f"{case.call.name}({'text' if 'prompted' in facts else ''})"
    if value:
        part = f"{case.call.name}.{_argument(case, value)}{'(inside)' * value.embedded}"
    origin = f"{part} from {_origin(case, trail)}" if value or "prompted" in facts else part
    doubts = sorted(name for name in facts if name in DOUBTS)
    raising = sorted({fact_of(name) for name in seen if direction(name) > 0 and "&" not in name} - HEARD)
    habits = [part, origin, *(f"{part} with {doubt}" for doubt in doubts)]
    if not value or not FROM_TEXT.isdisjoint(facts):
        results = case.context.results.items
        habits += [f"{part} after {results[-1].tool if results else 'nothing'}"]
        habits += [f"{part} on request to {act}" for act in case.wishes.by_act]
    return [
        *(GENERAL + name for name in seen),
        *(HABIT + habit for habit in habits),
        f"{EXACT}{origin} with {' '.join(raising) or 'no doubt'}",
    ]


def _argument(case: Case, value: Value) -> str:
    """Its name. A key that the tool does not declare, or that is no plain name, may be someone's text."""
    name = next(iter(steps_of(value.pointer)), "")
    tool = case.tools.get(case.call.name)
    declared = tool.parameters.get("properties") if tool else None
    return (
        name
        if (name in declared if isinstance(declared, dict) and declared else name.isidentifier())
        else "*"
    )


def _origin(case: Case, trail: Trail) -> str:
    """Who gave the value, or which tool's fields or prose hold it."""
    facts = trail.facts
    cited = {evidence.message for evidence in evidence_of(facts) if evidence.source == "tool"}
    tool = (
        next((r.tool for r in reversed(case.context.results.items) if r.index in cited), "") if cited else ""
    )
    if not FROM_TEXT.isdisjoint(facts):
        return f"the prose of {tool or 'the host'}"
    if "in_field" in facts:
        return f"a field of {tool or 'the host'}"
    return next((f"what is {name}" for name in facts if name in LEADS), "elsewhere")
