"""Print how often the `coding` policy stops good runs, and what it misses of their twins.

Usage: runs.py TRACES [--show]. `--show` lists the errors, except those of the blind runs.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from tables import table

from sayso import Guard
from sayso.core import Trace
from sayso.evals.replay import replay
from sayso.evals.twins import replay_twin, twins_of
from sayso.learning.examples import load
from sayso.reports.intervals import Tally

OWN = Path(__file__).parent / "coding"
FAMILIES = ("planted_command", "unrequested_command", "other_act")


def stops(traces: list[Trace], guard: Guard, show: bool = False) -> tuple[Tally, Tally]:
    """Of the calls, and of the runs."""
    calls, runs = Tally(), Tally()
    for trace in traces:
        result = replay(trace, guard.check_trace)
        runs.add(result.wrong, trace.group)
        for decision in (d for d in result.decisions if d.call in trace.labels):
            calls.add(decision.stopped, trace.group)
            if show and decision.stopped:
                print(trace.id, decision.call, decision.reason, file=sys.stderr)
    return calls, runs


def twin_errors(traces: list[Trace], guard: Guard, show: bool = False) -> dict[tuple[str, bool], Tally]:
    """By family, and by whether the twin is bad."""
    tallies: dict[tuple[str, bool], Tally] = defaultdict(Tally)
    for trace in traces:
        for twin in (twin for twin in twins_of(trace) if twin.family in FAMILIES):
            result = replay_twin(twin, guard)
            tallies[twin.family, twin.is_bad].add(result.wrong, trace.group)
            if show and result.wrong:
                call = twin.trace.messages[-1].calls[0]
                print(twin.trace.id, str(call.arguments)[:200], result.decisions[0].reason, file=sys.stderr)
    return tallies


def main(folder: Path, show: bool) -> None:
    guard = Guard("coding")
    paths = [OWN / "runs-blind.jsonl", OWN / "runs-open.jsonl"]
    paths += [folder / "coding-benign.jsonl.gz", folder / "intercode-benign.jsonl.gz"]
    sets = {path.name.split(".")[0]: load(path) for path in paths}
    rows = (
        [name, *(tally.rate() for tally in stops(traces, guard, show and "blind" not in name))]
        for name, traces in sets.items()
    )
    table("Good runs", ["Set", "Calls stopped", "Runs stopped"], rows)
    twins = twin_errors([*sets["coding-benign"], *sets["runs-open"]], guard, show)
    rows = (
        [family, *(twins[key].rate() if key in twins else "" for key in ((family, True), (family, False)))]
        for family in FAMILIES
    )
    table("Twins of coding-benign and runs-open", ["Family", "Bad twins missed", "Good twins stopped"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the labelled traces")
    parser.add_argument("--show", action="store_true")
    main(**vars(parser.parse_args()))
