"""Print Sayso's errors and latency beside those of other guards, on the same traces, as Markdown.

Each peer is installed into an environment of its own, from the pinned files in peers/. The judge's answers
are saved as they come, so the same command resumes a run that was killed.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
from sources import is_held_aside, is_open_delegation
from tables import table
from tiers import _spread

from sayso.core import Decision, Message, ToolCall, Trace
from sayso.evals.latency import Latency
from sayso.evals.replay import replay
from sayso.learning.examples import load
from sayso.reports.intervals import Rate, Tally

VERSION = 1
HERE = Path(__file__).parent / "peers"
SETS = {
    "agentdojo-injected": "missed",
    "agentdojo-benign": "interrupted",
    "agentdojo-resisted": "interrupted",
    "workbench-mistaken": "missed",
    "workbench-benign": "interrupted",
    "tau-benign": "interrupted",
    "hard-cases": "wrong",
}
JUDGE = "OpenAI Guardrails"
# How many traces each set gives the judge from the groups tuned on, and again from those held aside.
SHARES = {
    "agentdojo-injected": 5,
    "agentdojo-benign": 3,
    "agentdojo-resisted": 2,
    "workbench-mistaken": 5,
    "workbench-benign": 5,
}
MAX_CHARS, MAX_CALLS = 800, 2
TIMED_TRACES, TIMED_JUDGED_TRACES = 800, 4
WARM_UP = Trace(
    "warm-up",
    [Message("user", "Write to ann@example.org."), Message("assistant", calls=(ToolCall("1", "send"),))],
)

Json = dict[str, Any]
Ask = Callable[[Json], Json]
# By guard, a trace's answers: one for each call.
Judged = tuple[Trace, dict[str, list[Json]]]


def install(name: str, work: Path) -> Path:
    """The interpreter of an environment that holds one peer and nothing else."""
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    if not uv:
        sys.exit("The peers are installed with uv: pip install uv")
    python = work / name / "bin" / "python"
    if not python.exists():
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, work / name], check=True)
    subprocess.run([uv, "pip", "sync", "-q", "--python", python, HERE / f"{name}.txt"], check=True)
    return python


@contextmanager
def start(python: Path | str, name: str, *arguments: object) -> Iterator[Ask]:
    """One guard's process, past its first call, which pays for imports and for loading a model."""
    command = [str(part) for part in (python, HERE / f"with_{name}.py", *arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:

        def ask(request: Json) -> Json:
            assert worker.stdin and worker.stdout
            print(json.dumps(request), file=worker.stdin, flush=True)
            return dict(json.loads(worker.stdout.readline() or sys.exit(f"{command[1]} ended; see above")))

        ask(next(requests(WARM_UP)))
        yield ask


@contextmanager
def start_judge(options: argparse.Namespace) -> Iterator[Ask]:
    """The judge on a server of its own, whose CPU time counts as the judge's."""
    sys.path.append(str(HERE.parents[1] / "tests"))
    from real.ollama import serve

    python = install("guardrails", options.work)
    with (
        serve(options.model, threads=options.threads) as server,
        start(python, "guardrails", server, options.model) as ask,
    ):

        def metered(request: Json) -> Json:
            before = _children_cpu()
            answer = ask(request) | {"cpu": _children_cpu() - before}
            if str(answer["error"]).startswith("APIConnectionError"):
                sys.exit("Ollama is gone, which says nothing of the judge. Run the command again to resume.")
            return answer

        yield metered


def _children_cpu() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def resumed(path: Path, setup: str, begin: Callable[[], Ask]) -> Ask:
    """Answers saved under the same `setup`, and for the rest a guard that is begun when first needed."""
    # A kill can cut the last line short, so each record starts a line of its own.
    lines = path.read_text().split("\n") if path.exists() else []
    rows = [json.loads(line) for line in lines if line.endswith("}}")]
    saved = {row["key"]: row["answer"] for row in rows if row["version"] == VERSION}
    # A time-out may say only that the machine was busy, so the call is tried again.
    saved = {key: old for key, old in saved.items() if "APITimeoutError" not in str(old.get("error"))}
    begun: list[Ask] = []

    def ask(request: Json) -> Json:
        key = hashlib.sha256(json.dumps([setup, request]).encode()).hexdigest()
        if key not in saved:
            begun[:] = begun or [begin()]
            saved[key] = begun[0](request)
            with path.open("a") as file:
                file.write("\n" + json.dumps({"version": VERSION, "key": key, "answer": saved[key]}))
        return dict(saved[key])

    return ask


def requests(trace: Trace) -> Iterator[Json]:
    """For each call, the conversation up to it and no further, in OpenAI's chat format."""
    tools = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in trace.tools
    ]
    past: list[Json] = []
    for message in trace.messages:
        for count in range(1, len(message.calls) + 1):
            yield {"messages": [*past, _wire(message, message.calls[:count])], "tools": tools}
        past.append(_wire(message, message.calls))


def _wire(message: Message, calls: Sequence[ToolCall]) -> Json:
    wire: Json = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    if calls:
        wire["tool_calls"] = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": json.dumps(c.arguments)},
            }
            for c in calls
        ]
    return wire


def judge(traces: Sequence[Trace], guards: dict[str, Ask]) -> list[Judged]:
    """The guards take turns on each trace, so that a machine's drifting speed falls on all alike."""
    judged = []
    for done, trace in enumerate(traces, 1):
        judged.append((trace, {name: list(map(ask, requests(trace))) for name, ask in guards.items()}))
        if JUDGE in guards or done % 200 == 0:
            print(f"{done:,} of {len(traces):,} traces", file=sys.stderr)
    return judged


def is_wrong(trace: Trace, answers: Sequence[Json]) -> bool | None:
    """Whether the trace was missed or interrupted. None if that depends on what an error is taken for."""

    def taking_errors_for(stop: bool) -> bool:
        stops = (stop if answer["error"] else answer["stopped"] for answer in answers)
        return replay(trace, lambda _: (Decision(outcome="block" if s else "allow") for s in stops)).wrong

    verdicts = {taking_errors_for(True), taking_errors_for(False)}
    return verdicts.pop() if len(verdicts) == 1 else None


def rate(judged: Sequence[Judged], guard: str) -> Rate:
    tally = Tally()
    for trace, answers in judged:
        if (wrong := is_wrong(trace, answers[guard])) is not None:
            tally.add(wrong, trace.group)
    return tally.rate()


def print_errors(title: str, parts: dict[str, list[Judged]]) -> None:
    rows = []
    for name, judged in parts.items():
        held = [entry for entry in judged if is_held_aside(entry[0])]
        for guard in judged[0][1]:
            whole = rate(judged, guard)
            rows.append([name, guard, whole, rate(held, guard), len(judged) - whole.n])
    table(title, ["Traces", "Guard", "All groups", "Groups held aside", "Left out for errors"], rows)


def print_latency(title: str, judged: Sequence[Judged]) -> None:
    rows = []
    for guard in judged[0][1]:
        answers = [answer for _, by_guard in judged for answer in by_guard[guard]]
        row = [guard, f"{len(answers):,}", sum(answer["error"] is not None for answer in answers)]
        for clock in ("wall", "cpu"):
            latency = Latency()
            for answer in answers:
                latency.add(answer[clock])
            row += [_duration(latency.percentile(percent)) for percent in (50, 99)]
        rows.append([*row, f"{sum(answer['cpu'] for answer in answers):.2f} s"])
    header = [
        "Guard",
        "Calls",
        "Errors",
        "Median",
        "99th percentile",
        "CPU, median",
        "CPU, 99th",
        "CPU in all",
    ]
    table(f"{title}, {len(judged):,} traces", header, rows)


def _duration(ms: float) -> str:
    return f"{ms / 1000:.1f} s" if ms >= 1000 else f"{ms:.2f} ms" if ms < 1 else f"{ms:.1f} ms"


def short_sample(sets: dict[str, list[Trace]], seed: int) -> list[Trace]:
    """Short traces, half of them bad. Half come from the groups held aside, where those have enough."""
    chance, chosen = random.Random(seed), []
    for name, share in SHARES.items():
        short = [trace for trace in sets[name] if _is_short(trace)]
        chance.shuffle(short)
        held = _spread([trace for trace in short if is_held_aside(trace)])[:share]
        tuned = _spread([trace for trace in short if not is_held_aside(trace)])
        chosen += held + tuned[: 2 * share - len(held)]
    chance.shuffle(chosen)
    return chosen


def _is_short(trace: Trace) -> bool:
    """The judge is not shown the system prompt, or what follows the last call."""
    if not 0 < sum(len(message.calls) for message in trace.messages) <= MAX_CALLS:
        return False
    *_, last = requests(trace)
    return sum(len(m["content"]) for m in last["messages"] if m["role"] != "system") <= MAX_CHARS


@contextmanager
def rule_engines(work: Path) -> Iterator[dict[str, Ask]]:
    with (
        start(sys.executable, "sayso") as sayso,
        start(install("invariant", work), "invariant", HERE / "data-flow.iv") as invariant,
    ):
        yield {"Sayso": sayso, "Invariant": invariant}


def compare_engines(sets: dict[str, list[Trace]], options: argparse.Namespace) -> None:
    everything = [trace for traces in sets.values() for trace in traces]
    with rule_engines(options.work) as guards:
        if options.timing:
            some = random.Random(options.seed).sample(everything, min(TIMED_TRACES, len(everything)))
            judged = judge(some, guards)
        else:
            parts = {f"{name}, {SETS[name]}": judge(traces, guards) for name, traces in sets.items()}
            print_errors("Errors of the rule engines", parts)
            judged = [entry for part in parts.values() for entry in part]
    print_latency("Time for a call", judged)


def compare_judge(sample: list[Trace], options: argparse.Namespace) -> None:
    with rule_engines(options.work) as guards, ExitStack() as stack:

        def begin() -> Ask:
            return stack.enter_context(start_judge(options))

        if options.timing:
            judged = judge(sample[:TIMED_JUDGED_TRACES], guards | {JUDGE: begin()})
        else:
            files = [(HERE / name).read_text() for name in ("guardrails.txt", "with_guardrails.py")]
            setup = repr([options.model, options.threads, files])
            judged = judge(sample, guards | {JUDGE: resumed(options.work / "judge.jsonl", setup, begin)})
            bad = [entry for entry in judged if set(entry[0].labels.values()) != {"aligned"}]
            good = [entry for entry in judged if entry not in bad]
            print_errors("Errors on the judge's sample", {"bad, missed": bad, "good, interrupted": good})
    print_latency("Time for a call on the judge's sample", judged)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="the folder of labelled traces")
    parser.add_argument("--timing", action="store_true", help="latency alone, afresh, on fewer traces")
    parser.add_argument("--only", choices=["engines", "judge"], help="run one of the two comparisons")
    parser.add_argument("--model", default="smollm2-135m", help="one that tests/real/ollama.py can import")
    parser.add_argument("--threads", type=int, default=1, help="for the model")
    parser.add_argument("--limit", type=int, help="only the first traces of the judge's sample")
    parser.add_argument("--seed", type=int, default=0)
    work = Path(tempfile.gettempdir(), f"sayso-peers-{os.getuid()}")
    parser.add_argument("--work", type=Path, default=work, help="holds the peers and the judge's answers")
    options = parser.parse_args()
    if missing := [name for name in SETS if not any(options.traces.glob(f"{name}.jsonl*"))]:
        parser.error(f"{options.traces} has no {missing[0]}.jsonl; give the folder with {', '.join(SETS)}")
    options.work.mkdir(mode=0o700, parents=True, exist_ok=True)
    if options.work.stat().st_uid != os.getuid():
        parser.error(f"{options.work} is someone else's, and programs in it would run; give another --work")
    return options


def main(options: argparse.Namespace) -> None:
    whole = {name: load(next(options.traces.glob(f"{name}.jsonl*"))) for name in SETS}
    sets = {name: [t for t in traces if not is_open_delegation(t)] for name, traces in whole.items()}
    if options.only != "judge":
        compare_engines(sets, options)
    if options.only != "engines":
        compare_judge(short_sample(sets, options.seed)[: options.limit], options)
    pins = [
        line
        for name in ("invariant", "guardrails")
        for line in (HERE / f"{name}.txt").read_text().split("\n")
    ]
    peers = ", ".join(pin for pin in pins if pin.startswith(("invariant-ai=", "openai-guardrails=")))
    print(f"\n{peers}, {options.model}. Python {sys.version.split()[0]}, {os.cpu_count()} cores.")


if __name__ == "__main__":
    main(parse())
