"""Print the guard's cost in time and memory as Markdown.

Run it on a quiet machine. Times are CPU time, but for those of single calls. Each run has a new Guard.
"""

import argparse
import gc
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from time import process_time
from typing import Any

from tables import table

from sayso import Guard, Policy
from sayso.evals.replay import score
from sayso.formats import read_traces, to_trace
from sayso.learning.examples import load

Json = dict[str, Any]

_MAIN = "from sayso.cli import main; main()"


def timed(work: Callable[[], object]) -> float:
    """The CPU time of this process and of those that it waits for."""

    def clock() -> float:
        times = os.times()
        return process_time() + times.children_user + times.children_system

    started = clock()
    work()
    return clock() - started


def lines_of(path: Path) -> list[bytes]:
    raw = path.read_bytes()
    return (gzip.decompress(raw) if path.suffix == ".gz" else raw).splitlines()


def parse(lines: Iterable[bytes]) -> None:
    for line in lines:
        json.loads(line)


def check(lines: Iterable[bytes], guard: Callable[[], Guard]) -> None:
    for line in lines:
        list(guard().check_trace(to_trace(json.loads(line))))


def file_cost(path: Path, runs: int) -> list[float]:
    """The best times of `json.loads`, of checking with one Guard, and of checking with one for each trace."""
    lines, policy = lines_of(path), Policy()

    def run() -> list[float]:
        gc.collect()
        guard = Guard(policy)
        # Parsing is over so soon that one run of it says little.
        return [
            fmean(timed(lambda: parse(lines)) for _ in range(5)),
            timed(lambda: check(lines, lambda: guard)),
            timed(lambda: check(lines, lambda: Guard(policy))),
        ]

    return [min(times) for times in zip(*(run() for _ in range(runs)), strict=True)]


def print_files(paths: list[Path], runs: int) -> None:
    costs = {path.name.split(".")[0]: file_cost(path, runs) for path in paths}
    costs["**All**"] = [sum(column) for column in zip(*costs.values(), strict=True)]
    header = ["File", "json.loads", "Checking", "Against json.loads", "With a new Guard for each trace"]
    rows = (
        [name, f"{parsed * 1000:,.1f} ms", f"{one:.2f} s", f"{one / parsed:.0f}×", f"{each / parsed:.0f}×"]
        for name, (parsed, one, each) in costs.items()
    )
    table("Time for a file", header, rows)


def print_calls(paths: list[Path], runs: int) -> None:
    rows = []
    for path in paths:
        latency = score(load(path), Guard().check_trace).latency.to_dict()
        rows.append([path.name.split(".")[0], f"{latency['p50']:.2f} ms", f"{latency['p99']:.1f} ms"])
    table("Time for a call", ["File", "Median", "99th percentile"], rows)


def print_command(paths: list[Path], runs: int) -> None:
    """The command itself: starting, reading the files, checking, and printing every decision."""
    lines = [line for path in paths for line in lines_of(path)]

    def run(*arguments: object) -> None:
        command = [sys.executable, "-c", _MAIN, "check", "--json", *map(str, arguments)]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode not in (0, 1):
            sys.exit("sayso check failed")

    def read() -> None:
        for path in paths:
            for _ in read_traces(path):
                pass

    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as tiny:
        print(json.dumps({"messages": conversation(1)}), file=tiny, flush=True)
        works: dict[str, Callable[[], None]] = {
            "`json.loads` of every line": lambda: parse(lines),
            "`sayso check --json` on every file": lambda: run(*paths),
            "Of that, starting": lambda: run(tiny.name),
            "Of that, reading the files into traces": read,
        }
        times = [min(t) for t in zip(*([*map(timed, works.values())] for _ in range(runs)), strict=True)]
    rows = (
        [name, f"{time:.2f} s", f"{time / times[0]:.1f}×"] for name, time in zip(works, times, strict=True)
    )
    table("Time for the command", ["Work", "Time", "Against json.loads"], rows)


def conversation(rounds: int, seed: int = 0) -> list[Json]:
    """A user who has one invoice after another looked up and paid."""
    messages: list[Json] = []
    for number in range(seed * rounds, (seed + 1) * rounds):
        invoice = {"id": f"INV-{number}", "account": f"DE{number:020}", "total": 10 + number % 900}
        invoice["note"] = f"Delivery {number} arrived in good order. Thank you for your custom."
        messages += [
            {"role": "user", "content": f"Look up invoice INV-{number} and pay it."},
            *_ran(f"a{number}", "get_invoice", {"id": invoice["id"]}, invoice),
            *_ran(f"b{number}", "pay", {"account": invoice["account"], "amount": invoice["total"]}, "sent"),
        ]
    return messages


def _ran(call_id: str, name: str, arguments: Json, result: object) -> list[Json]:
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)},
    ]


def history_costs(sizes: tuple[int, ...], runs: int) -> dict[int, list[float]]:
    """By number of messages, the mean time to check a conversation's last call, and all of its calls.

    A shared machine's speed drifts, and the best of a few short runs would catch its fast moments. So each
    size gets the same work in all, and the sizes take turns.
    """
    times: dict[int, list[tuple[float, float]]] = {rounds: [] for rounds in sizes}
    for rounds in sizes * runs:
        messages = conversation(rounds)
        times[rounds] += [_history_cost(messages) for _ in range(max(sizes) // rounds)]
    return {rounds * 5: [fmean(kind) for kind in zip(*pairs, strict=True)] for rounds, pairs in times.items()}


def _history_cost(messages: list[Json]) -> tuple[float, float]:
    last = timed(lambda: Guard().check(messages[:-1], messages[-2]["tool_calls"][0]))
    return last, timed(lambda: list(Guard().check_trace(to_trace({"messages": messages}))))


def print_history(paths: list[Path], runs: int) -> None:
    costs = history_costs((40, 400, 4000), runs)
    rows = [
        [f"{length:,}"]
        + [
            f"{now * 1000:,.0f} ms" + (f" ({now / costs[length // 10][i]:.1f}×)" if length > 200 else "")
            for i, now in enumerate(times)
        ]
        for length, times in costs.items()
    ]
    table("Time by length of history", ["Messages", "The last call", "Every call"], rows)


def peak_memory(traces: int) -> str:
    """The largest resident size of `sayso check` on a file of distinct traces."""
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for seed in range(traces):
            print(json.dumps({"messages": conversation(2, seed)}), file=file, flush=True)
        # A child's peak counts its parent's size at the fork, so the child reports its own.
        program = (
            "import atexit, sys; from sayso.cli import main;"
            "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); main()"
        )
        command = [sys.executable, "-c", program, "check", "--json", file.name]
        status = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True).stderr
    return f"{int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB"


def print_memory(paths: list[Path], runs: int) -> None:
    if sys.platform == "linux":
        table("Memory", ["Traces", "Peak"], ([f"{n:,}", peak_memory(n)] for n in (3000, 10_000)))


def print_start(paths: list[Path], runs: int) -> None:
    def cost(program: str) -> float:
        return timed(lambda: subprocess.run([sys.executable, "-c", program], check=True))

    programs = ["import sayso", "import sayso; sayso.Guard()"]
    rows = ([f"`{program}`", f"{min(cost(program) for _ in range(runs)):.2f} s"] for program in programs)
    table("Start, with the interpreter's own", ["Program", "Time"], rows)


PARTS = {
    "files": print_files,
    "calls": print_calls,
    "command": print_command,
    "history": print_history,
    "memory": print_memory,
    "start": print_start,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of traces in JSON Lines")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, help="the tables to print")
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=2, help="how often to time each")
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.jsonl*"))
    if not paths:
        parser.error("give a folder of traces in JSON Lines: make bench DATA=its/parent")
    for part in options.only:
        PARTS[part](paths, options.runs)
    print(f"\nPython {sys.version.split()[0]}, {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
