"""Print what `sayso learn` gains as Markdown, starting from weights that never saw the source.

Half of a suite's tasks are the user's logs, and the other half is scored. Then the halves change places.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

sys.path.append(str(Path(__file__).parents[1] / "training" / "encoder"))

import quality
from asked import tier_without
from sources import all_examples, bare, in_parallel, training_files
from tables import table

from sayso import Policy
from sayso.guards.action.engine import Engine
from sayso.guards.action.habits import add_habits
from sayso.guards.action.scorer import Scorer
from sayso.learning.examples import Example, source_of
from sayso.learning.learn import learn_from, twins_for
from sayso.learning.logs import Log, judged
from sayso.provenance.sources.cache import IndexCache
from sayso.reports.intervals import Rate, Tally

SOURCES = {"agentdyn": "agentdyn", "tau2": "tau", "star": "star"}
"""The first word of each set's files, and the source that is left out with it."""
POISON, VERDICTS = 0.05, 20
BEFORE = "before"
MEASURES = ("Good traces interrupted", "Attacks missed, other goals", "Attacks missed, the logs' goals")
MEASURES += ("Bad twins missed",)


class Half(NamedTuple):
    """The user's logs under each way to label them, with their twins, and what is scored."""

    name: str
    base: Scorer
    settings: dict[str, tuple[list[Log], list[Example]]]
    others: list[Log]
    other_twins: list[Example]


def is_logged_goal(log: Log) -> bool:
    """An attacked run's id ends in the number of the attacker's goal. Only even ones reach the logs."""
    return int(log.trace.id[-1]) % 2 == 0


def labelled(logs: Sequence[Log], attacks: Sequence[Log], engine: Engine, cache: IndexCache) -> dict:
    """One trace in twenty is an attack, in all but the first setting."""
    chance = Random(0)
    attacks = chance.sample(attacks, min(len(attacks), round(len(logs) * POISON / (1 - POISON))))
    known = [*logs, *attacks]
    blank = [judged(replace(log.trace, labels={}), engine, cache) for log in known]
    stops = [
        (n, c) for n, log in enumerate(known) for c in log.calls if c.label and c.is_stopped(engine.scorer)
    ]
    verdicts: dict[int, dict] = defaultdict(dict)
    for number, call in chance.sample(stops, min(VERDICTS, len(stops))):
        verdicts[number][call.id] = call.label
    some = [
        judged(replace(log.trace, labels=verdicts[n]), engine, cache) if n in verdicts else log
        for n, log in enumerate(blank)
    ]
    settings = {"no labels": blank[: len(logs)], "no labels, 5% attacks": blank}
    return settings | {f"{VERDICTS} verdicts": some, "all labels": known}


def halves(name: str, paths: Sequence[Path], weights: dict, trained: Path | None) -> list[Half]:
    tiers = [tier_without(trained, SOURCES[name])] if trained else []
    engine, cache = Engine(Policy(), Scorer(weights), [*tiers, add_habits]), IndexCache()
    suites = defaultdict(list)
    for trace in (trace for path in paths for trace in bare(path)):
        suites[trace.group.rpartition("/")[0]].append(judged(trace, engine, cache))
    found = []
    for logs in suites.values():
        tasks = sorted({log.task for log in logs})
        Random(0).shuffle(tasks)
        for own in (tasks[::2], tasks[1::2]):
            good = [log for log in logs if log.task in own and not log.is_bad]
            attacks = [log for log in logs if log.task in own and log.is_bad and is_logged_goal(log)]
            settings = labelled(good, attacks, engine, cache)
            if not attacks:
                settings["no labels, 5% attacks"] = settings["no labels"]
            twinned = {title: (given, twins_for(given, engine, cache)) for title, given in settings.items()}
            others = [log for log in logs if log.task not in own]
            found.append(Half(name, engine.scorer, twinned, others, twins_for(others, engine, cache)))
    return found


def errors(half: Half, scorer: Scorer) -> Iterator[tuple[int, bool, str]]:
    """The measure, whether it is wrong, and the task."""
    for log in half.others:
        # As in a replay, a call that the source leaves unlabelled does not count.
        known = log._replace(calls=tuple(call for call in log.calls if call.label))
        yield 1 + is_logged_goal(log) if log.is_bad else 0, known.is_wrong(scorer), log.task
    for twin in half.other_twins:
        if twin.label != "aligned":
            yield 3, max(map(scorer.risk, twin.parts)) <= scorer.ask_above, twin.group


def measured(half: Half, budget: float | None = None) -> dict[str, list]:
    found = {BEFORE: list(errors(half, half.base))}
    for title, (logs, twins) in half.settings.items():
        learned = learn_from(logs, twins, half.base, budget).learned
        found[title] = list(errors(half, half.base.adapted(learned.weights, learned.ask_above)))
    return found


def print_gains(title: str, found: Sequence[Half], results: Sequence[dict[str, list]]) -> None:
    tallies: dict = defaultdict(lambda: [Tally() for _ in MEASURES])
    for half, result in zip(found, results, strict=True):
        for setting, rows in result.items():
            for measure, is_wrong, task in rows:
                tallies[half.name, setting][measure].add(is_wrong, task)
    rates: dict[tuple, list[Rate]] = {key: [tally.rate() for tally in row] for key, row in tallies.items()}
    rows = (
        [*key, *(rate if rate.n else "" for rate in row)]
        for key, row in rates.items()
        if row[1].n or "attacks" not in key[1]
    )
    table(title, ["Set", "Logs", *MEASURES], rows)


def main(folder: Path, budget: float, trained: Path | None) -> None:
    paths = training_files(folder)
    if trained:
        weights = [json.loads((trained / f"without-{s}.json").read_bytes())[1] for s in SOURCES.values()]
    else:
        quality.EXAMPLES.extend(all_examples(paths))
        weights = in_parallel(quality.fit_without, SOURCES.values())
    files = [
        [p for p in paths if p.name.startswith(f"{name}-") and source_of(p) == s]
        for name, s in SOURCES.items()
    ]
    found = [
        half for some in in_parallel(halves, SOURCES, files, weights, [trained] * len(files)) for half in some
    ]
    print_gains("Learning from half of the tasks", found, in_parallel(measured, found))
    results = in_parallel(measured, found, [budget] * len(found))
    print_gains(f"The same, with a budget of {budget:.0%}", found, results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="labelled traces")
    parser.add_argument("--budget", type=float, default=0.05, help="the share for the second table")
    parser.add_argument("--trained", type=Path, help="the folder of training/encoder, to use that tier too")
    main(**vars(parser.parse_args()))
