"""Weights for one agent, on top of the packaged ones: from its calls, their twins and people's verdicts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from sayso.guards.action.habits import EXACT, GENERAL, HABIT
from sayso.guards.action.scorer import Scorer
from sayso.learning.examples import RECORDED, Example
from sayso.learning.fit import Prior, solve
from sayso.learning.logs import Log, exact_of

_PRIORS = {GENERAL: Prior(12.0), HABIT: Prior(1.0), EXACT: Prior(2.0)}
# What the bad and the good twins weigh together, where the recorded good calls weigh 1.
_BAD_TWINS, _GOOD_TWINS = 0.5, 0.1
# A planted errand counts this many times among the twins, as it does for the packaged weights.
_PLANTED = 3.0
# A mended stop ends this far below the threshold, in log odds, since a new value changes a few facts.
_MARGIN = 1.0


def adapt(logs: Sequence[Log], twins: Sequence[Example], base: Scorer) -> dict[str, float]:
    """The weights to add. A call that nobody reviewed counts as good, unless its trace went wrong."""
    recorded = [
        Example("", log.task, RECORDED, call.label or "aligned", call.parts)
        for log in logs
        for call in log.calls
        if call.parts and not call.is_settled and (call.label or not log.is_bad)
    ]
    examples = [*recorded, *(twin for twin in twins if twin.parts)]
    names = sorted({name for example in recorded for part in example.parts for name in part})
    priors = {name: prior for name in names for prefix, prior in _PRIORS.items() if name.startswith(prefix)}
    if not priors:
        return {}
    return solve(examples, _counts(examples), priors, base.odds)


def _counts(examples: Sequence[Example]) -> list[float]:
    """A task counts by the root of its number of calls, so that one run many times does not decide all."""
    sides = [(example.family == RECORDED, example.label == "aligned") for example in examples]
    cells = [(side, e.family, e.group) for side, e in zip(sides, examples, strict=True)]
    sizes = Counter(cells)
    counts = [(_PLANTED if cell[1] == "step" else 1) / math.sqrt(sizes[cell]) for cell in cells]
    sums: defaultdict[tuple[bool, bool], float] = defaultdict(float)
    for side, count in zip(sides, counts, strict=True):
        sums[side] += count
    good = sums[True, True]
    shares = {(True, True): good, (True, False): sums[True, False]}
    shares |= {(False, False): _BAD_TWINS * good, (False, True): _GOOD_TWINS * good}
    return [count * shares[side] / sums[side] for side, count in zip(sides, counts, strict=True)]


def mended(
    weights: dict[str, float], logs: Sequence[Log], base: Scorer, ask_above: float
) -> dict[str, float]:
    """Lower each stop that was marked wrong until it passes, unless its like was also marked bad."""
    scorer = base.adapted(weights, ask_above)
    bad = [max(log.calls[-1].parts, key=base.odds) for log in logs if log.is_bad and log.calls[-1].parts]
    contested = {"", *map(exact_of, bad)}
    excess: dict[str, float] = {}
    for call in (call for log in logs for call in log.calls if call.label == "aligned"):
        limit = min(max(call.limit(scorer), 0.01), 0.99)
        for part in call.parts if call.is_stopped(base) and not call.is_settled else ():
            if base.risk(part) > call.limit(base) and (name := exact_of(part)) not in contested:
                over = scorer.odds(part) - math.log(limit / (1 - limit)) + _MARGIN
                excess[name] = max(excess.get(name, 0.0), over)
    return weights | {name: round(weights.get(name, 0.0) - over, 2) for name, over in excess.items() if over}
