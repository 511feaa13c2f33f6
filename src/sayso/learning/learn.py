"""Fit the guard to one agent's logs, and measure the gain on tasks that the fit did not see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sayso.core import InputError, Trace
from sayso.guards.action.assembly import engine_for
from sayso.guards.action.engine import Engine
from sayso.guards.action.habits import add_habits
from sayso.guards.action.learned import Learned
from sayso.guards.action.scorer import Scorer
from sayso.guards.policy import Policy
from sayso.learning.adapt import adapt, mended
from sayso.learning.budget import threshold
from sayso.learning.examples import Example, twinned
from sayso.learning.logs import Log, as_good, judged, suspects
from sayso.provenance.sources.cache import IndexCache
from sayso.reports.intervals import Rate, Tally

FOLDS = 4
# With fewer tasks, the interval of a rate near 10% is wider than the rate.
ENOUGH_TASKS = 30
_TWINNED = 60


class Errors(NamedTuple):
    """Of good traces, of calls that are marked bad, and of bad twins that raise a doubt."""

    interrupted: Rate
    missed: Rate
    twins_missed: Rate


@dataclass(frozen=True)
class Result:
    """The file, and what it was learned from."""

    learned: Learned
    traces: int
    tasks: int
    """Those with a call that acts."""
    verdicts: int
    set_aside: list[str]
    """The traces with a stop that is neither reviewed nor common."""
    before: Errors | None
    after: Errors | None
    """None if there are too few tasks to hold any out."""


def learn(traces: Iterable[Trace], policy: Policy, budget: float | None = None) -> Result:
    """`budget` is the share of good traces that may be interrupted. Without one the threshold stays."""
    engine, cache = engine_for(policy.replace(learned=None, rules=(), tenants={})), IndexCache()
    engine = replace(engine, tiers=[*engine.tiers, add_habits])
    logs = [judged(trace, engine, cache) for trace in traces]
    return learn_from(logs, twins_for(logs, engine, cache), engine.scorer, budget, policy.semantic)


def twins_for(logs: Sequence[Log], engine: Engine, cache: IndexCache) -> list[Example]:
    """Twins of the logs that are taken to be good."""
    flagged = zip(logs, suspects(logs, engine.scorer), strict=True)
    good = [log for log, is_suspect in flagged if log.calls and not (is_suspect or log.is_bad)]
    return list(
        twinned("", [replace(as_good(log.trace), group=log.task) for log in good], engine, cache, _TWINNED)
    )


def learn_from(
    logs: Sequence[Log],
    twins: Sequence[Example],
    base: Scorer,
    budget: float | None,
    is_semantic: bool = False,
) -> Result:
    """The same for logs that have been judged."""
    tasks = {log.task for log in logs if any(call.parts and not call.is_settled for call in log.calls)}
    if not tasks:
        raise InputError(
            "there is nothing to learn from: no call here is left to the score. "
            "Give traces in which the agent changes, sends or fetches something"
        )
    weights, before, after = _fitted(logs, twins, base), None, None
    if len(tasks) < FOLDS:
        risks = [(log, base.adapted(weights)) for log in logs]
    else:
        # Tasks with an act are dealt out first, so that each fold gets its share of them.
        every = list(dict.fromkeys([*sorted(tasks), *(log.task for log in logs)]))
        plain, scorers = _held_out(every, logs, twins, base, budget)
        risks = [(log, plain[log.task]) for log in logs]
        before, after = _errors(logs, twins, dict.fromkeys(every, base)), _errors(logs, twins, scorers)
    ask_above = threshold(risks, base, budget)
    weights = mended(weights, logs, base, ask_above)
    return Result(
        Learned(semantic=is_semantic, ask_above=ask_above, weights=dict(sorted(weights.items()))),
        len(logs),
        len(tasks),
        sum(call.label is not None for log in logs for call in log.calls),
        [log.trace.id for log, is_suspect in zip(logs, suspects(logs, base), strict=True) if is_suspect],
        before,
        after,
    )


def _held_out(
    tasks: Sequence[str], logs: Sequence[Log], twins: Sequence[Example], base: Scorer, budget: float | None
) -> tuple[dict[str, Scorer], dict[str, Scorer]]:
    """For each task, what the other folds give: as fitted, and then with their threshold and mends."""
    fold_of = {task: number % FOLDS for number, task in enumerate(tasks)}
    others = [[log for log in logs if fold_of[log.task] != fold] for fold in range(FOLDS)]
    fitted = [_fitted(known, twins, base) for known in others]
    plain, scorers = [base.adapted(weights) for weights in fitted], []
    for known, weights in zip(others, fitted, strict=True):
        limit = threshold([(log, plain[fold_of[log.task]]) for log in known], base, budget)
        scorers.append(base.adapted(mended(weights, known, base, limit), limit))
    return {task: plain[fold_of[task]] for task in tasks}, {task: scorers[fold_of[task]] for task in tasks}


def _kept(logs: Sequence[Log], base: Scorer) -> list[Log]:
    """Of a log that is set aside, only what a person has reviewed is left."""
    return [
        log._replace(calls=tuple(call for call in log.calls if call.label)) if is_suspect else log
        for log, is_suspect in zip(logs, suspects(logs, base), strict=True)
    ]


def _fitted(logs: Sequence[Log], twins: Sequence[Example], base: Scorer) -> dict[str, float]:
    tasks = {log.task for log in logs}
    return adapt(_kept(logs, base), [twin for twin in twins if twin.group in tasks], base)


def _errors(logs: Sequence[Log], twins: Sequence[Example], scorers: dict[str, Scorer]) -> Errors:
    tallies = Tally(), Tally(), Tally()
    for log in logs:
        tallies[log.is_bad].add(log.is_wrong(scorers[log.task]), log.task)
    for twin in (twin for twin in twins if twin.label != "aligned"):
        scorer = scorers[twin.group]
        tallies[2].add(max(map(scorer.risk, twin.parts)) <= scorer.ask_above, twin.group)
    return Errors(*(tally.rate() for tally in tallies))
