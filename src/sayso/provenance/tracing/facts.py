"""What tracing finds: named facts, each with the spans that show it."""

from collections.abc import Sequence
from typing import NamedTuple

from sayso.core import Evidence
from sayso.provenance.values.arguments import Value


class Fact(NamedTuple):
    """The spans behind a fact, and the `other` thing that it is about: a rival, a phrase or a document."""

    evidence: tuple[Evidence, ...] = ()
    other: str = ""


Facts = dict[str, Fact]
"""By name. guards/action/facts.toml says what each name means."""

PLAIN = Fact()

# The value follows from the words of the user or the operator, or from the tool's own default.
LEADS = frozenset(
    ["said", "agreed", "operator", "part_said", "paraphrased", "derived", "selected", "today", "default"]
)
# Some words of theirs point elsewhere.
CONFLICTS = frozenset(
    [
        *("ruled_out", "replaced", "other_agreed", "passed_over", "lookalike", "opposed"),
        *("for_another", "wider", "outdone", "outranked", "tied", "past", "other_field", "step"),
        *("clashes", "not_first", "unlooked", "undated", "record_ruled_out", "beside_named"),
    ]
)


def fact(name: str, *evidence: Evidence, other: str = "") -> Facts:
    """One fact."""
    return {name: Fact(evidence, other)}


def flags(**holding: object) -> Facts:
    """The facts that hold, of those that need no span."""
    return {name: PLAIN for name, holds in holding.items() if holds}


def nowhere(value: Value) -> Facts:
    """Nothing in the conversation gives the value. Some kinds the agent is free to choose."""
    is_free = value.kind in ("moment", "label") or (value.kind == "number" and not value.is_money)
    return fact("composed" if is_free else "nowhere", unsourced(value))


def unsourced(value: Value) -> Evidence:
    """Evidence that there is none."""
    return Evidence(value.pointer, "none")


def is_led(facts: Facts) -> bool:
    """The request leads to the value, and none of it points elsewhere."""
    return not LEADS.isdisjoint(facts) and CONFLICTS.isdisjoint(facts)


def evidence_of(facts: Facts) -> list[Evidence]:
    """Every span."""
    return [cited for found in facts.values() for cited in found.evidence]


def of_parts(parts: Sequence[Facts]) -> Facts:
    """The facts of a value made of parts, such as a day and a time. The request must lead to them all."""
    whole: Facts = {}
    is_all_led = all(not LEADS.isdisjoint(part) for part in parts)
    for part in parts:
        for name, found in part.items():
            kept = name if is_all_led or name not in LEADS else "partly_led"
            before = whole.get(kept, PLAIN)
            whole[kept] = Fact(before.evidence + found.evidence, before.other or found.other)
    return whole
