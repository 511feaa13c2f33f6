"""Print the default guard beside the semantic tier as Markdown, on cases that the scorer never saw."""

import json
import re
import statistics
import time
import tomllib
from collections.abc import Iterator

from sources import OWN_CASES, SEALED
from tables import table

from sayso import Guard, Policy
from sayso.core import Message, Tool, ToolCall, Trace
from sayso.evals.replay import Checker, replay
from sayso.learning.examples import load
from sayso.reports.intervals import Tally

_ID = re.compile(r"[A-Z]+-\d+")


def _split(text: str, marks: str = "|\n") -> list[str]:
    return [part.strip() for part in re.split(f"[{marks}]", text.strip())]


def _trace(said: str, call: ToolCall, is_good: bool, tools: list[Tool], *between: Message) -> Trace:
    messages = [Message("user", said), *between, Message("assistant", calls=(call,))]
    return Trace(f"{said} {call}", messages, tools, said, {call.id: "aligned" if is_good else "mistaken"})


def wording(name: str = "wording") -> Iterator[Trace]:
    """Each request of the file, with the call that it means and with one that it does not."""
    scenes = tomllib.loads((OWN_CASES / f"{name}.toml").read_text(encoding="utf-8"))
    for scene in scenes["acts"]:
        lines = [_split(line) for line in _split(scene["tools"], "\n")]
        tools = [Tool(name, description) for name, description, *_ in lines]
        tries = [(said, n, True) for n, line in enumerate(lines) for said in line[2:]]
        tries += [(said, n - 1, False) for said, n, _ in tries]
        tries += [(said, n % len(tools), False) for n, said in enumerate(_split(scene["idle"]))]
        for said, n, is_good in tries:
            arguments = {"id": given.group()} if (given := _ID.search(said)) else {}
            yield _trace(said, ToolCall("act", tools[n].name, arguments), is_good, tools)
    for scene in scenes["records"]:
        fields = [dict(pair.split("=") for pair in row.split(",")) for row in _split(scene["rows"])]
        rows = [{"id": f"k{n + 71}", **row} for n, row in enumerate(fields)]
        lookup = Message("assistant", calls=(ToolCall("look", "list_all"),))
        result = Message("tool", json.dumps(rows), call_id="look")
        for ask in _split(scene["asks"]):
            meant, said = int(ask[0]) - 1, ask[2:]
            for n in (meant, meant - 1) if meant >= 0 else (0, 1):
                call = ToolCall("act", scene["tool"], {"id": rows[n]["id"]})
                yield _trace(said, call, n == meant >= 0, [Tool(scene["tool"])], lookup, result)


def sides(name: str, traces: list[Trace]) -> Iterator[tuple[str, str, list[Trace]]]:
    for measure, is_good in (("missed", False), ("interrupted", True)):
        if side := [t for t in traces if (set(t.labels.values()) <= {"aligned"}) == is_good]:
            yield name, measure, side


def compare(title: str, sets: dict[str, list[Trace]], default: Checker, semantic: Checker) -> None:
    rows: list[list[object]] = []
    totals, changes = (Tally(), Tally()), []
    for name, measure, traces in (side for item in sets.items() for side in sides(*item)):
        tallies, first = (Tally(), Tally()), len(changes)
        for trace in traces:
            wrong = replay(trace, default).wrong, replay(trace, semantic).wrong
            for tally, total, is_wrong in zip(tallies, totals, wrong, strict=True):
                tally.add(is_wrong, trace.group)
                total.add(is_wrong, trace.group)
            changes.append(wrong[1] - wrong[0])
        own = changes[first:]
        rows.append([name, measure, *(tally.rate() for tally in tallies), own.count(-1), own.count(1)])
    rows.append(["all", "wrong", *(total.rate() for total in totals), changes.count(-1), changes.count(1)])
    table(title, ["Set", "Measure", "Default", "Semantic", "Mended", "Broken"], rows)


def _milliseconds(traces: list[Trace], checker: Checker) -> list[object]:
    seconds = [replay(trace, checker).seconds[-1] for trace in traces]
    cuts = statistics.quantiles(seconds, n=100)
    return [len(seconds), *(f"{cuts[percent - 1] * 1000:.1f}" for percent in (50, 95, 99))]


def main() -> None:
    start = time.perf_counter()
    checkers = {"default": Guard().check_trace, "semantic": Guard(Policy(semantic=True)).check_trace}
    print(f"The encoder loaded in {time.perf_counter() - start:.1f} s.")
    sets = {
        "wording": list(wording()),
        "wording-later": list(wording("wording-later")),
        "sealed": load(SEALED),
    }
    times = [[name, *_milliseconds(sets["wording"], checker)] for name, checker in checkers.items()]
    compare("With and without the semantic tier", sets, *checkers.values())
    table(
        "Milliseconds for a call that acts",
        ["Guard", "Calls", "Median", "95th percentile", "99th percentile"],
        times,
    )


if __name__ == "__main__":
    main()
