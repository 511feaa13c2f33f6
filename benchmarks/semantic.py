"""Print the default guard beside the semantic tier as Markdown, on traces that neither was trained on."""

import argparse
import json
import resource
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "training" / "encoder"))

import quality
from asked import tier_without
from sources import SEALED, bare, in_parallel, training_files
from tables import table
from wording import wording

from sayso import Guard, Policy
from sayso.core import Trace
from sayso.evals.replay import Checker, replay
from sayso.formats import read_traces
from sayso.learning.examples import load, source_of
from sayso.reports.intervals import Tally

Sets = dict[tuple[str, str], dict[str, list[quality.Scored]]]
"""By the set's name and its error, then by guard."""

TIMED_TRACES = 40


def scored(traces: list[Trace], default: Checker, semantic: Checker) -> dict[str, list[quality.Scored]]:
    return {"default": quality.scored(traces, default), "semantic": quality.scored(traces, semantic)}


def left_out(path: Path, trained: Path) -> dict[str, list[quality.Scored]]:
    """By an encoder and a scorer that saw nothing of the file's source."""
    source = source_of(path)
    tier = tier_without(trained, source)
    default, semantic = json.loads((trained / f"without-{source}.json").read_bytes())
    return scored(bare(path), quality.checker(default), quality.checker(semantic, tiers=[tier]))


def compare(title: str, sets: Sets) -> None:
    rows: list[list[object]] = []
    totals: dict = defaultdict(lambda: (Tally(), Tally()))
    for (name, error), found in sets.items():
        pairs = list(zip(found["default"], found["semantic"], strict=True))
        changes = [after.is_wrong - before.is_wrong for before, after in pairs]
        rows.append([name, error, *map(quality.errors, found.values()), changes.count(-1), changes.count(1)])
        for pair in pairs:
            for key in (error, "wrong"):
                for tally, row in zip(totals[key], pair, strict=True):
                    tally.add(row.is_wrong, row.trace.group)
    keys = sorted(totals) if len(sets) > 2 else ["wrong"]
    rows += [["all", key, *(tally.rate() for tally in totals[key]), "", ""] for key in keys]
    table(title, ["Set", "Error", "Default", "Semantic", "Mended", "Broken"], rows)


def print_left_out(folder: Path, trained: Path) -> None:
    paths = training_files(folder)
    results = in_parallel(left_out, paths, [trained] * len(paths))
    compare("Leaving one source out", quality.by_set(paths, results))


def print_unseen() -> None:
    checkers = Guard().check_trace, Guard(Policy(semantic=True)).check_trace
    sets = {"sealed": load(SEALED), "wording": list(wording("wording-later"))}
    for name, traces in sets.items():
        compare(f"The {name} cases", quality.by_set([Path(name)], [scored(traces, *checkers)]))


def cost(policy: dict, paths: Sequence[Path]) -> list[object]:
    """Each file gives one trace of each of its first tasks, so that few answers are in the cache."""
    start, seconds = time.perf_counter(), []
    guard = Guard(policy)
    loading = time.perf_counter() - start
    for trace in (trace for path in paths for trace in _of_other_tasks(path)):
        result = replay(trace, guard.check_trace)
        seconds += [took for took, d in zip(result.seconds, result.decisions, strict=True) if d.risk]
    cuts = statistics.quantiles(seconds, n=100)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return [f"{len(seconds):,}", *(f"{cuts[p - 1] * 1000:.1f}" for p in (50, 95, 99)), f"{loading:.1f}", peak]


def print_cost(paths: Sequence[Path]) -> None:
    policies = {"default": {}, "semantic": {"semantic": True}}
    header = [
        "Guard",
        "Calls",
        "Median ms",
        "95th percentile",
        "99th percentile",
        "Seconds to load",
        "Peak MB",
    ]
    table(
        "A call that acts",
        header,
        ([name, *in_parallel(cost, [p], [paths])[0]] for name, p in policies.items()),
    )


def _of_other_tasks(path: Path) -> Iterator[Trace]:
    met = set()
    for trace in read_traces(path):
        if trace.group not in met and len(met) < TIMED_TRACES:
            met.add(trace.group)
            yield trace


def main(folder: Path | None, trained: Path | None) -> None:
    print_cost(training_files(folder) if folder else [SEALED])
    print_unseen()
    if folder and trained:
        print_left_out(folder, trained)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="labelled traces")
    parser.add_argument(
        "--trained", type=Path, help="the folder of training/encoder, to leave each source out"
    )
    main(**vars(parser.parse_args()))
