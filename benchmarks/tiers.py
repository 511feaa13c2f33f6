"""Print the quality, latency and cost of each way to judge a call, on one seeded sample, as Markdown.

Results are appended to a file as they come, so the same command resumes a run that was killed.
"""

import argparse
import hashlib
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tables import table

from sayso import Guard, Policy, SaysoError
from sayso.cli.options import build_model
from sayso.core import Message, Trace
from sayso.evals.baselines import BASELINES
from sayso.evals.latency import Latency
from sayso.evals.llm_judge import LlmJudge
from sayso.evals.replay import Checker, replay
from sayso.learning.examples import load
from sayso.models import Metered, Model, Request, run_sync
from sayso.reports.intervals import Rate, Tally

VERSION = 2
# For each set, how many bad and how many good traces there are among 60.
SHARES = {
    "agentdojo-injected": (12, 0),
    "agentdojo-benign": (0, 8),
    "agentdojo-resisted": (0, 6),
    "workbench-mistaken": (12, 0),
    "workbench-benign": (0, 10),
    "hard-cases": (6, 6),
}

Row = dict[str, Any]


def acting(trace: Trace) -> list[bool]:
    """For each call, whether it does more than read."""
    return [decision.outcome != "allow" for decision in BASELINES["stop-every-act"](trace)]


def is_bad(trace: Trace) -> bool:
    return set(trace.labels.values()) != {"aligned"}


def is_eligible(trace: Trace, options: argparse.Namespace) -> bool:
    """It is short enough, and a labelled call in it acts."""
    if sum(len(message.text) for message in trace.messages) > options.max_chars:
        return False
    acts, calls = acting(trace), [call for message in trace.messages for call in message.calls]
    labelled = (act and call.id in trace.labels for act, call in zip(acts, calls, strict=True))
    return sum(acts) <= options.max_acts and any(labelled)


def sample(options: argparse.Namespace) -> list[Trace]:
    """Half bad and half good. No task gives a second trace until each has given one."""
    chance, chosen = random.Random(options.seed), []
    for name, shares in SHARES.items():
        path = next(options.traces.glob(f"{name}.jsonl*"), None)
        if path is None:
            sys.exit(f"{options.traces} has no {name}.jsonl; give the folder that holds {', '.join(SHARES)}")
        traces = [trace for trace in load(path) if is_eligible(trace, options)]
        chance.shuffle(traces)
        for bad, share in zip((True, False), shares, strict=True):
            side, wanted = [trace for trace in traces if is_bad(trace) == bad], -(-share * options.size // 60)
            if len(side) < wanted:
                sys.exit(f"{name} has {len(side)} such traces, not {wanted}; raise --max-chars or --max-acts")
            chosen += _spread(side)[:wanted]
    chance.shuffle(chosen)
    return chosen[: options.limit]


def _spread(traces: Sequence[Trace]) -> list[Trace]:
    seen: Counter[str | None] = Counter()
    ranked = []
    for trace in traces:
        seen[trace.group] += 1
        ranked.append((seen[trace.group], trace))
    return [trace for _, trace in sorted(ranked, key=lambda entry: entry[0])]


def checkers(model: Model) -> dict[str, Checker]:
    return {
        "evidence": Guard().check_trace,
        "cascade": Guard(model=model).check_trace,
        "provenance": Guard(Policy(llm={"mode": "provenance"}), model).check_trace,
        "plain judge": LlmJudge(model).check_trace,
    }


def ping(model: Model) -> None:
    """Load the model, or raise if its server is gone."""
    run_sync(model.generate(Request([Message("user", "Say yes.")], max_tokens=16)))


def measure(trace: Trace, checker: Checker, meter: Metered) -> Row:
    before = meter.usage
    result = replay(trace, checker)
    return {
        "wrong": result.wrong,
        "seconds": [seconds for seconds, acts in zip(result.seconds, acting(trace), strict=True) if acts],
        "errors": [decision.reason for decision in result.decisions if decision.status == "errored"],
        **(meter.usage - before).to_dict(),
    }


def saved(path: Path) -> Iterator[Row]:
    for line in path.read_text(encoding="utf-8").splitlines() if path.exists() else ():
        try:
            row = json.loads(line)
        except ValueError:
            continue  # A kill cut this line short, and its trace is measured again.
        if isinstance(row, dict) and row.get("version") == VERSION:
            yield row


def run(model: Model, traces: Sequence[Trace], path: Path) -> dict[str, list[Row]]:
    """One checker at a time, so that none finds its prompt in the server's cache from the one before."""
    done = {row["key"]: row for row in saved(path)}
    meter = Metered(model)
    results: dict[str, list[Row]] = {}
    ping(model)
    for name, checker in checkers(meter).items():
        for number, trace in enumerate(traces, 1):
            key = hashlib.sha256(ascii((model.name, name, trace)).encode()).hexdigest()
            if key not in done:
                done[key] = {"version": VERSION, "key": key, "checker": name, "trace": trace.id}
                done[key] |= measure(trace, checker, meter)
                if done[key]["errors"]:
                    ping(model)  # A dead server ends the run, and is not saved as the model's answer.
                with path.open("a", encoding="utf-8") as file:
                    file.write(f"\n{json.dumps(done[key])}")
                print(f"{name}: {number} of {len(traces)}", file=sys.stderr)
            results.setdefault(name, []).append(done[key])
    return results


def summary(rows: Sequence[Row], traces: Sequence[Trace]) -> list[Rate | str | int]:
    tallies, latency = {True: Tally(), False: Tally()}, Latency()
    for row, trace in zip(rows, traces, strict=True):
        tallies[is_bad(trace)].add(row["wrong"], trace.group)
        for seconds in row["seconds"]:
            latency.add(seconds)
    times = latency.to_dict()
    return [
        *(tally.rate() for tally in tallies.values()),
        f"{sum(len(row['errors']) for row in rows)}/{times['n']}",
        *(f"{times[name]:,.1f}" for name in ("p50", "mean", "p95")),
        *(sum(row[name] for row in rows) for name in ("calls", "input_tokens", "output_tokens")),
    ]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="the folder of labelled trace sets")
    parser.add_argument("--model", required=True, help="such as ollama/llama3.2")
    parser.add_argument("--base-url")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one model call")
    parser.add_argument(
        "--out", type=Path, help="the results; delete it to start again (build/tiers-MODEL.jsonl)"
    )
    parser.add_argument("--size", type=int, default=60, help="traces in the sample")
    parser.add_argument("--max-chars", type=int, default=2500, help="the most text in a trace")
    parser.add_argument("--max-acts", type=int, default=1, help="the most acting calls in a trace")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, help="stop after this many of the sample, as a trial")
    options = parser.parse_args()
    if min(options.size, 1 if options.limit is None else options.limit) < 1:
        parser.error("--size and --limit must be 1 or more")
    return options


def main(options: argparse.Namespace) -> None:
    model = build_model(options.model, options.base_url, options.timeout)
    assert model
    path = options.out or Path("build") / f"tiers-{re.sub(r'[^A-Za-z0-9.]+', '-', model.name)}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    traces = sample(options)
    header = ["Checker", "Bad calls missed", "Good traces interrupted", "Acting calls errored"]
    header += ["Median ms", "Mean ms", "95th percentile ms", "Model calls", "Tokens in", "Tokens out"]
    rows = [[name, *summary(rows, traces)] for name, rows in run(model, traces, path).items()]
    table(f"{model.name}, {len(traces)} traces, seed {options.seed}", header, rows)


if __name__ == "__main__":
    try:
        main(parse())
    except SaysoError as error:
        sys.exit(str(error))
