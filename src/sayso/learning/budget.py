"""The threshold that spends a budget of interruptions, and no more."""

import math
from collections.abc import Sequence

from sayso.guards.action.scorer import Scorer
from sayso.learning.logs import Log, suspects

# Below this, the least change in an agent's habits would overrun the budget.
_LOWEST = 0.2
_STEP = 0.0001


def threshold(scored: Sequence[tuple[Log, Scorer]], base: Scorer, budget: float | None) -> float:
    """The lowest `ask_above` at which the budget holds. Each log comes with weights that did not see it.

    It is never raised to let through a stop that is marked bad or could be an attack, nor past `block_above`.
    """
    if budget is None:
        return base.ask_above
    highest, risks = base.block_above, []
    for (log, scorer), is_suspect in zip(scored, suspects([log for log, _ in scored], base), strict=True):
        if log.is_bad or is_suspect:
            doubtful = (call for call in log.calls if call.label != "aligned" and call.is_stopped(base))
            highest = min([highest, *(call.risk(scorer) - _STEP for call in doubtful)])
        if not log.is_bad:
            # The policy's own threshold settles a call, whichever is learned.
            own = (c.risk(scorer) if c.ask_above is None else float(c.is_stopped(scorer)) for c in log.calls)
            risks.append(max(own, default=0.0))
    if not risks:
        return base.ask_above
    needed = [*sorted(risks, reverse=True), 0.0][math.floor(budget * len(risks))]
    return round(min(max(needed, _LOWEST), max(highest, base.ask_above)), 4)
