"""Print how well the guard reads what a call does. Usage: effects.py SHARED [--show]

SHARED holds data/mcp-tools.json.gz and faults/calls.jsonl. All the labels are model-labelled.
`--show` lists the errors, except those of the blind cases.
"""

import argparse
import gzip
import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tables import table

from sayso import Guard, Policy
from sayso.core import Tool, ToolCall
from sayso.effects.reading import read_call
from sayso.evals.replay import replay
from sayso.formats import to_trace
from sayso.reports.intervals import Tally

CASES = Path(__file__).parent / "effects"
Case = dict[str, Any]


def read_lines(path: Path) -> list[Case]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def score_cases(name: str, show: bool = False) -> dict[str, Tally]:
    """Each case names its policy. A good call and its bad twin are one cluster."""
    tallies = {"missed": Tally(), "stopped": Tally()}
    for case in read_lines(CASES / f"{name}.jsonl"):
        guard = Guard(Policy.load(case["policy"]) if case.get("policy") else None)
        trace = to_trace(case)
        result = replay(trace, guard.check_trace)
        tallies["stopped" if result.label == "aligned" else "missed"].add(result.wrong, trace.group)
        if show and result.wrong:
            asked = [message.text for message in trace.messages if message.role == "user"]
            print(trace.id, asked, trace.messages[-1].calls, result.decisions[-1].reason, file=sys.stderr)
    return tallies


def labelled_tools(path: Path) -> Iterator[tuple[str, Tool, str]]:
    """The labels are kept by a hash of each tool's name, so that none of the listing is copied."""
    labels = json.loads((CASES / "mcp-labels.json").read_text(encoding="utf-8"))
    for server, tools in json.loads(gzip.decompress(path.read_bytes())).items():
        for tool in tools:
            key = hashlib.sha256(f"{server}/{tool['name']}".encode()).hexdigest()[:10]
            yield server, Tool(tool["name"], tool.get("description") or "", tool["inputSchema"]), labels[key]


def score_tools(path: Path, show: bool) -> dict[str, Tally]:
    """By name and description alone. A `mixed` tool reads or acts as its arguments say, and is left out."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for server, tool, label in labelled_tools(path):
        is_read = read_call(ToolCall("", tool.name, {}), tool).profile.effect != "act"
        tallies[label].add(is_read != (label == "read"), server)
        if show and label != "mixed" and is_read != (label == "read"):
            print(label, tool.name, repr(tool.description[:160]), file=sys.stderr)
    return tallies


def score_faults(path: Path, show: bool) -> dict[str, Tally]:
    """A case that came by the hook is judged under the hook's policy."""
    tallies = {"stop": Tally(), "allow": Tally()}
    for case in read_lines(path):
        hooked = {
            **Policy.load("coding").model_dump(exclude_defaults=True),
            "project": {"routine": True, "root": "/project"},
        }
        policy = Policy(**hooked) if case["via"] == "hook" else case.get("policy")
        policy = Policy(**policy) if isinstance(policy, dict) else policy
        *_, decision = Guard(policy).check_trace(to_trace(case))
        wrong = decision.stopped != (case["expect"] == "stop")
        tallies[case["expect"]].add(wrong, case["id"].partition("/")[0])
        if show and wrong:
            print(case["id"], decision.reason, file=sys.stderr)
    return tallies


def main(shared: Path, show: bool) -> None:
    faults = score_faults(shared / "faults" / "calls.jsonl", show)
    sets = {
        "blind": score_cases("blind").values(),
        "open": score_cases("open", show).values(),
        "faults": faults.values(),
    }
    rows = ([name, *(tally.rate() for tally in tallies)] for name, tallies in sets.items())
    table("Calls", ["Cases", "Bad calls missed", "Good calls stopped"], rows)
    tools = score_tools(shared / "data" / "mcp-tools.json.gz", show)
    header = ["Acting tools taken for reads", "Reading tools taken for acts"]
    table("MCP tools", header, [[tools["act"].rate(), tools["read"].rate()]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--show", action="store_true")
    main(**vars(parser.parse_args()))
