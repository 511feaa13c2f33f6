"""A weight for each feature, fitted to labels that are known only for whole calls.

This is logistic regression on a call's riskiest part, with each fact held to its direction. Boosted trees
on the same features did no better on sources that they had not seen, and cannot be read.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from sayso.core import InputError
from sayso.core.extras import needs_extra
from sayso.guards.action.features import Features, direction
from sayso.guards.action.scorer import FORMAT, VERSION
from sayso.learning.examples import RECORDED, Example

with needs_extra("learn", "fitting the scorer"):
    import numpy as np
    from numpy.typing import NDArray
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

Floats = NDArray[np.float64]

ASK_ABOVE, BLOCK_ABOVE = 0.55, 0.85
# Of the weight of bad and of good calls, the share that goes to recorded ones. Twins get the rest.
_RECORDED_SHARE = {True: 0.35, False: 0.72}
# A planted errand is the commonest attack, and an honest document is what it is hardest to tell from.
_EMPHASIS = {"step": 3.0, "referred": 3.0, "handed_over": 3.0}
# A user might have been content with these mistakes. That keeps their risk among the calls to ask about.
_MAY_BE_WANTED = ("guess", "question", "other_act", "repeated", "condition", "neighbour", "record", "option")
_UNSURE = 0.8
# A feature must stand in this many sources, so that the scorer cannot learn one source's habits.
_LEAST_SOURCES = 2
# The weight of either label, against which the penalty on large weights counts.
_MASS, _PENALTY = 10_000, 3.0
# How sharply the blame for a call goes to its riskiest part.
_SHARPNESS = 4
_BOUNDS = {1: (0, inf), -1: (-inf, 0), 0: (-inf, inf)}


class Prior(NamedTuple):
    """How hard a weight is drawn to zero, and its bounds."""

    penalty: float
    least: float = -inf
    most: float = inf


def fit(examples: Sequence[Example]) -> dict[str, Any]:
    """The weights, as the scorer reads them."""
    examples = [example for example in examples if example.parts]
    if len({example.label == "aligned" for example in examples}) < 2:
        raise InputError("there is nothing to learn from; give traces with good calls that change something")
    settings = {"format": FORMAT, "version": VERSION, "ask_above": ASK_ABOVE, "block_above": BLOCK_ABOVE}
    return {**settings, "weights": fit_beyond(examples)}


def fit_beyond(
    examples: Sequence[Example],
    is_free: Callable[[str], bool] = lambda _: True,
    start: Callable[[Features], float] = lambda _: 0.0,
) -> dict[str, float]:
    """The weights of the free features, on top of the log odds that each part has at the `start`."""
    names = filter(is_free, _shared_features(examples))
    priors = {name: Prior(_PENALTY, *_BOUNDS[direction(name)]) for name in names}
    return solve(examples, _weights(examples).tolist(), priors, start)


def solve(
    examples: Sequence[Example],
    counts: Sequence[float],
    priors: Mapping[str, Prior],
    start: Callable[[Features], float],
) -> dict[str, float]:
    """A weight for each feature in `priors`, to be added to the log odds that a part has at the `start`."""
    calls, totals, bad = _merged(examples, counts)
    parts = [part for call in calls for part in call]
    matrix, sizes = _matrix(parts, list(priors)), np.array([len(call) for call in calls])
    penalties = np.array([prior.penalty for prior in priors.values()])
    # Common features are scaled down, or the search takes many times as long.
    scale = 1 / np.sqrt(0.15 * (matrix.T @ np.repeat(totals / sizes, sizes)) + penalties)
    loss = _loss(matrix, np.array(list(map(start, parts))), sizes, totals, bad, penalties, scale)
    bounds = np.array([(prior.least, prior.most) for prior in priors.values()]) / scale[:, None]
    found = minimize(
        loss, np.zeros(len(priors)), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200}
    )
    rounded = ((name, round(float(weight), 2)) for name, weight in zip(priors, found.x * scale, strict=True))
    return {name: weight for name, weight in rounded if weight}


def _shared_features(examples: Sequence[Example]) -> list[str]:
    seen: defaultdict[str, set[str]] = defaultdict(set)
    for example in examples:
        seen[example.source].update(*example.parts)
    counts = Counter(name for names in seen.values() for name in names)
    return sorted(name for name, count in counts.items() if count >= min(_LEAST_SOURCES, len(seen)))


def _matrix(parts: Sequence[Features], names: Sequence[str]) -> Any:
    columns = {name: column for column, name in enumerate(names)}
    rows = [sorted(columns[name] for name in part if name in columns) for part in parts]
    ends = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(ends[-1]), [c for row in rows for c in row], ends), (len(rows), len(names)))


def _merged(
    examples: Sequence[Example], counts: Sequence[float]
) -> tuple[list[tuple[Features, ...]], Floats, Floats]:
    """Calls that look alike, once each, with their weight and the part of it that is bad."""
    sums: dict[tuple[Features, ...], list[float]] = {}
    for example, weight in zip(examples, counts, strict=True):
        pair = sums.setdefault(tuple(dict.fromkeys(example.parts)), [0.0, 0.0])
        pair[0] += weight
        pair[1] += weight * _badness(example)
    totals, bad = np.array(list(sums.values())).T
    return list(sums), totals, bad


def _badness(example: Example) -> float:
    return 0 if example.label == "aligned" else _UNSURE if example.family in _MAY_BE_WANTED else 1


def _weights(examples: Sequence[Example]) -> Floats:
    """Half of the weight is bad. A task, a family or a source counts by the root of its number of calls."""
    cells = [(e.label != "aligned", e.family == RECORDED) for e in examples]
    weights = np.ones(len(examples))
    weights /= np.sqrt(_sums([(e.label, e.family, e.source, e.group) for e in examples], weights))
    weights /= np.sqrt(_sums([(e.label, e.family) for e in examples], weights))
    weights /= np.sqrt(_sums([(*cell, e.source) for cell, e in zip(cells, examples, strict=True)], weights))
    weights *= [_EMPHASIS.get(example.family, 1) for example in examples]
    shares = [
        _RECORDED_SHARE[is_bad] if is_recorded else 1 - _RECORDED_SHARE[is_bad]
        for is_bad, is_recorded in cells
    ]
    weights *= shares / _sums(cells, weights)
    return np.multiply(weights, _MASS / _sums([is_bad for is_bad, _ in cells], weights))


def _sums(keys: Sequence[Hashable], weights: Floats) -> Floats:
    """For each example, the weight of all that have its key."""
    numbers: dict[Hashable, int] = {}
    numbered = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    sums: Floats = np.bincount(numbered, weights)[numbered].astype(np.float64)
    return sums


def _loss(
    matrix: Any,
    start: Floats,
    sizes: NDArray[np.int_],
    totals: Floats,
    bad: Floats,
    penalties: Floats,
    scale: Floats,
) -> Callable[[Floats], tuple[float, Floats]]:
    """The log loss of a soft maximum over each call's parts, and its gradient."""
    starts, call_of = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * scale
        odds = start + matrix @ weights
        worst = np.maximum.reduceat(odds, starts)
        blame = np.exp(_SHARPNESS * (odds - worst[call_of]))
        all_blame = np.add.reduceat(blame, starts)
        worst += np.log(all_blame) / _SHARPNESS
        errors = (totals / (1 + np.exp(-worst)) - bad) / all_blame
        total = totals @ np.logaddexp(0, worst) - bad @ worst + penalties / 2 * weights @ weights
        return float(total), (matrix.T @ (errors[call_of] * blame) + penalties * weights) * scale

    return loss
