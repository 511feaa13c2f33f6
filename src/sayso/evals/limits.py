"""A policy's limits, applied to recorded calls in the order of their times."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from sayso.core import Trace
from sayso.core.tally import Charge, fit
from sayso.evals.replay import Replayed, scored
from sayso.guards.guard import Guard, caller_of
from sayso.guards.policy import Policy
from sayso.guards.rules.limits import Cost, costs_of, limited


class Bill(NamedTuple):
    """What a trace's calls cost: for each its time, its place among them, and its costs.

    `unplaced` counts the calls that a limit covers, and of which the log does not say when or for whom.
    """

    tenant: str | None = None
    calls: Sequence[tuple[float, int, Sequence[Cost]]] = ()
    unplaced: int = 0


def bill_of(trace: Trace, guard: Guard) -> Bill:
    """It needs the trace's text, and what it gives does not."""
    caller = caller_of(guard, trace)
    calls, unplaced = [], 0
    for place, call in enumerate(call for message in trace.messages for call in message.calls):
        costs = costs_of(caller.policy, call, caller.identity)
        known = [c for c in costs if c.limit.per == "all" or getattr(caller.identity, c.limit.per)]
        if known and call.id in trace.times:
            calls.append((trace.times[call.id], place, known))
        unplaced += bool(costs) and (known != costs or call.id not in trace.times)
    return Bill(caller.identity.tenant, calls, unplaced)


def within_limits(billed: Iterable[tuple[Replayed, Bill]], policy: Policy) -> list[Replayed]:
    """The results, with the stops that the limits add. A call that asks is taken to have been approved."""
    pairs, tally = list(billed), _Tally()
    decisions = [list(result.decisions) for result, _ in pairs]
    calls = [
        (time, at, place, costs) for at, (_, bill) in enumerate(pairs) for time, place, costs in bill.calls
    ]
    for tally.now, at, place, costs in sorted(calls, key=itemgetter(0)):
        own = policy.for_tenant(pairs[at][1].tenant)
        decisions[at][place] = limited(decisions[at][place], costs, own, tally, "last")
    return [
        scored(result.trace, tuple(made), result.seconds)
        for (result, _), made in zip(pairs, decisions, strict=True)
    ]


class _Tally:
    """Totals in memory, on a clock that only goes forward."""

    def __init__(self) -> None:
        self.now = 0.0
        self._charges: defaultdict[tuple[str, float], deque[tuple[float, int]]] = defaultdict(deque)
        self._totals: defaultdict[tuple[str, float], int] = defaultdict(int)

    def spend(self, charges: Sequence[Charge], *, dry: bool = False) -> list[int]:
        keys = [(charge.key, charge.seconds) for charge in charges]
        for key in keys:
            recent = self._charges[key]
            while recent and recent[0][0] <= self.now - key[1]:
                self._totals[key] -= recent.popleft()[1]
        totals = [self._totals[key] for key in keys]
        for key, charge in zip(keys, charges, strict=True) if not dry and fit(charges, totals) else ():
            self._charges[key].append((self.now, charge.amount))
            self._totals[key] += charge.amount
        return totals
