"""Limits across conversations: what a call costs, and what becomes of one that costs too much."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Decimal, InvalidOperation
from typing import Any, Literal

from sayso.core import Decision, Identity, PolicyError, ToolCall
from sayso.core.decision import gravity
from sayso.core.tally import UNIT, Charge, Tally
from sayso.effects.inner import inner_calls
from sayso.guards.action.verdict import Verdict
from sayso.guards.base import errored
from sayso.guards.policy import Policy
from sayso.guards.rules.expressions import EvaluationError
from sayso.guards.rules.scope import call_scope
from sayso.guards.rules.settings import Limit
from sayso.guards.table import matches

Moment = Literal["first", "last", "approved", "early"]
"""When a call is held against the limits, which decides whether it is counted now.

first: it is counted if it is allowed. An `ask` comes back as `approved`, if it is.
last: nobody will tell us a person's answer, so an `ask` is counted at once.
approved: a person has agreed, so only the limits that block can stop it.
early: it will come back in any case.
"""

NEEDS_STORE = "`[[limits]]` are counted in the audit log; add --db, or `recorder=Store(...)`"
_LARGEST = Decimal(10**18)


@dataclass(frozen=True, slots=True)
class Cost:
    """What a call would add to one limit's total. If that cannot be told, `problem` says why."""

    limit: Limit
    charge: Charge | None = None
    problem: str = ""


def tally_of(recorder: object, policy: Policy) -> Tally | None:
    """The recorder's totals. Raises if a policy needs some and it has none."""
    tally: Tally | None = getattr(recorder, "limits", None)
    if tally is None and any(one.limits for one in policy.family):
        raise PolicyError(NEEDS_STORE)
    return tally


def costs_of(policy: Policy, call: ToolCall, identity: Identity) -> list[Cost]:
    """One for each limit that covers the call, or a call that its script makes."""
    if not policy.limits or call.malformed:
        return []
    made, costs = [call, *inner_calls(call)], []
    for limit in policy.limits:
        try:
            amounts = [_amount(limit, one, identity) for one in made if matches(one.name, limit.tools)]
            if counted := [amount for amount in amounts if amount is not None]:
                charge = Charge(_key(limit, identity), sum(counted), _units(limit.max), limit.seconds)
                costs.append(Cost(limit, charge))
        except EvaluationError as error:
            costs.append(Cost(limit, problem=str(error)))
    return costs


def limited(
    decision: Decision, costs: Sequence[Cost], policy: Policy, tally: Tally | None, moment: Moment
) -> Decision:
    """The decision once the limits have had their say. A failure of the tally itself is raised."""
    if not costs or decision.outcome == "block":
        return decision
    for cost in costs:
        # A person who was asked because of this failure has had the last word on it.
        if (cost.problem or tally is None) and (moment != "approved" or policy.on_error == "block"):
            decision = _failed(decision, cost, policy)
    charged = [(cost.limit, cost.charge) for cost in costs if cost.charge]
    if tally is None or not charged or decision.outcome == "block":
        return decision
    # In shadow mode the call runs, and nobody is asked.
    moment = "last" if moment == "first" and not decision.enforced else moment
    charges = [replace(c, is_binding=limit.outcome == "block" or moment == "first") for limit, c in charged]
    totals = tally.spend(charges, dry=moment == "early" or (moment == "first" and decision.outcome == "ask"))
    for (limit, charge), total in zip(charged, totals, strict=True):
        is_waived = moment == "approved" and limit.outcome == "ask"
        if total + charge.amount > charge.most and not is_waived:
            decision = _exceeded(decision, limit, charge, total)
    return decision


def _amount(limit: Limit, call: ToolCall, identity: Identity) -> int | None:
    scope = call_scope(call, identity)
    if limit.when is not None and not scope.holds(limit.when):
        return None
    return _units(1 if limit.sum is None else scope.value_of(limit.sum))


def _units(given: Any) -> int:
    """Rounded up, so that many tiny amounts are not free. A negative one would win back what was spent."""
    try:
        amount = Decimal(str(given))
        if 0 <= amount <= _LARGEST:
            return int((amount * UNIT).to_integral_value(ROUND_CEILING))
    except InvalidOperation:
        pass
    raise EvaluationError(f"its `sum` gives {str(given)[:40]!r}; it needs a number from 0 to 10^18")


def _key(limit: Limit, identity: Identity) -> str:
    """Two tenants may each have a user of one name. The hash keeps names out of the totals."""
    if limit.per != "all" and getattr(identity, limit.per) is None:
        raise EvaluationError(
            f"it counts for each {limit.per}, and none was given; pass the caller's identity"
        )
    whose = [] if limit.per == "all" else [identity.tenant, getattr(identity, limit.per)]
    return hashlib.sha256(json.dumps([limit.name, limit.per, *whose]).encode()).hexdigest()


def _failed(decision: Decision, cost: Cost, policy: Policy) -> Decision:
    failure = errored(policy, "action", f'limit "{cost.limit.name}": {cost.problem or NEEDS_STORE}')
    failure = replace(
        failure, trace=decision.trace, call=decision.call, tool=decision.tool, rule=cost.limit.name
    )
    return Verdict(decision).after_failure(failure).decision


def _exceeded(decision: Decision, limit: Limit, charge: Charge, total: int) -> Decision:
    if gravity(limit.outcome) < gravity(decision.outcome):
        return decision
    whose = "" if limit.per == "all" else f" for this {limit.per}"
    sums = f"{_shown(total + charge.amount)} in {limit.window}{whose}, and the most is {_shown(charge.most)}"
    reason = f'limit "{limit.name}" is passed: the call would make it {sums}'
    reason += f"; {limit.reason}" if limit.reason else ""
    reason += f"; also, {decision.reason}" if decision.outcome != "allow" else ""
    changes: dict[str, Any] = {"kind": "policy", "hint": None, "replacement": None, "risk": 1.0}
    return replace(
        decision, outcome=limit.outcome, status="checked", reason=reason, rule=limit.name, **changes
    )


def _shown(units: int) -> str:
    return f"{(Decimal(units) / UNIT).normalize():,f}"
