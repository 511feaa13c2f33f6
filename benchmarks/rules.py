"""Print what twenty rules add to the time of a check, as Markdown.

Run it on a quiet machine. No rule holds, so each one that covers a call is evaluated and no decision changes.
"""

import argparse
import gc
import random
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median

from speed import timed
from tables import table

from sayso import Guard
from sayso.core import Trace
from sayso.formats import read_traces

# The five rules of the docs, with values that no trace has. Each is used four times.
CONDITIONS = [
    "has(args.amount) && double(args.amount) > 1e1{n}",
    '["to", "cc", "recipients"].exists(k, k in args && domains(args[k]).exists(d, d == "none{n}.example"))',
    'sources.exists(s, s.tool == "none_{n}" && !s.trusted)',
    'count_calls("delete_*") >= 100{n}',
    '!("billing" in user.roles) || user.id == "none-{n}"',
]


def rules_for(tools: list[str]) -> list[dict]:
    conditions = [condition.format(n=n) for n in range(4) for condition in CONDITIONS]
    return [
        {"tools": tools[at % len(tools)], "when": when, "outcome": "block"}
        for at, when in enumerate(conditions)
    ]


def acting_tools(traces: list[Trace]) -> list[str]:
    """The four that act most often, so that each has all five sorts of rule."""
    guard = Guard()
    acts = Counter(d.tool for trace in traces for d in guard.check_trace(trace) if d.risk)
    return [name for name, _ in acts.most_common(4)]


def each_call(guard: Guard, traces: list[Trace]) -> list[str]:
    """As a live agent's calls are checked: each with its whole history."""
    return [
        guard.check(trace.messages[:count], call, trace.tools).outcome
        for trace in traces
        for count, message in enumerate(trace.messages, 1)
        for call in message.calls
    ]


def measure(traces: list[Trace], runs: int) -> list[float]:
    """The number of calls, and their time: with no rule, with rules on four tools, and on every tool."""
    policies = [{}, {"rules": rules_for(acting_tools(traces) or ["*"])}, {"rules": rules_for(["*"])}]
    guards = [Guard(policy).acting_for(user="ana", roles=["billing"]) for policy in policies]
    outcomes = [each_call(guard, traces) for guard in guards]
    assert outcomes[0] == outcomes[1] == outcomes[2], "a rule held, or failed"

    def once() -> list[list[float]]:
        """The guards take turns at each trace, so that a drift in the machine's speed hits all alike."""
        fresh = [Guard(policy).acting_for(user="ana", roles=["billing"]) for policy in policies]
        gc.collect()
        times = [[0.0] * len(traces) for _ in fresh]
        for at, trace in enumerate(traces):
            for which in chance.sample(range(len(fresh)), len(fresh)):
                times[which][at] = timed(partial(each_call, fresh[which], [trace]))
        return times

    chance = random.Random(0)
    by_policy = zip(*(once() for _ in range(runs)), strict=True)
    return [len(outcomes[0]), *(sum(map(median, zip(*rounds, strict=True))) for rounds in by_policy)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--traces", type=int, default=100, help="how many of each source")
    options = parser.parse_args()
    sources: dict[str, list[Trace]] = {}
    for path in sorted(options.folder.glob("*.jsonl*")):
        sources.setdefault(path.name.partition("-")[0], []).extend(read_traces(path))
    costs = {
        name: measure(random.Random(0).sample(traces, min(len(traces), options.traces)), options.runs)
        for name, traces in sources.items()
    }
    costs["**All**"] = [sum(column) for column in zip(*costs.values(), strict=True)]
    header = ["Source", "Calls", "A check with no rule", "Twenty rules on four tools", "Twenty on every tool"]
    rows = (
        [
            name,
            f"{calls:,}",
            f"{plain / calls * 1000:.2f} ms",
            f"{some / plain - 1:+.0%}",
            f"{every / plain - 1:+.0%}",
        ]
        for name, (calls, plain, some, every) in costs.items()
    )
    table("Twenty rules", header, rows)


if __name__ == "__main__":
    main()
