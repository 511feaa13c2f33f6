"""Print how `sayso check` scales, as Markdown. Usage: scale.py [--traces N] [--no-ray]

Run it on a quiet Linux machine. The Ray cluster has two nodes of one CPU each, on loopback.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import psutil
from speed import conversation
from tables import table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from real.ray_nodes import cluster

HEADER = [
    "Workers",
    "Traces",
    "Time",
    "Traces a second",
    "Command's share of CPU",
    "Its peak",
    "Workers' peak",
]


class Run(NamedTuple):
    row: list[str]
    digest: str


def write(path: Path, traces: int) -> Path:
    """Distinct traces of ten messages and four calls, so that no cache helps."""
    with path.open("w") as file:
        file.writelines(f"{json.dumps({'messages': conversation(2, seed)})}\n" for seed in range(traces))
    return path


def run(
    name: str,
    flags: list[str],
    log: Path,
    traces: int,
    nodes: int | None = None,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Time the whole command. Its workers are its children, or those of the process `nodes`."""
    peaks: dict[int, int] = {}
    spent: dict[int, float] = {}
    with tempfile.TemporaryFile() as out:
        started = perf_counter()
        command = psutil.Popen(
            [sys.executable, "-m", "sayso", "check", log, "--json", *flags], stdout=out, env=env
        )
        while command.returncode is None:
            with suppress(psutil.Error, OSError, IndexError):
                for process in (command, *psutil.Process(nodes or command.pid).children(recursive=True)):
                    peaks[process.pid] = peak(process.pid)
                    spent[process.pid] = sum(process.cpu_times()[:2])
            with suppress(psutil.TimeoutExpired):
                command.wait(0.25)
        seconds = perf_counter() - started
        if command.returncode not in (0, 1):
            raise subprocess.CalledProcessError(command.returncode, command.args)
        out.seek(0)
        digest = hashlib.file_digest(out, "sha256").hexdigest()
    share, own = spent[command.pid] / sum(spent.values()), peaks.pop(command.pid)
    others = f"{sum(peaks.values()) >> 10:,} MB" if peaks else ""
    row = [
        name,
        f"{traces:,}",
        f"{seconds:.1f} s",
        f"{traces / seconds:,.0f}",
        f"{share:.0%}",
        f"{own >> 10} MB",
    ]
    return Run([*row, others], digest)


def peak(pid: int) -> int:
    """The largest resident size so far, in kB."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def main(traces: int, with_ray: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, log = write(Path(folder, "small.jsonl"), traces // 4), write(Path(folder, "log.jsonl"), traces)
        fewer = run("`--jobs 2`", ["--jobs", "2"], small, traces // 4)
        runs = [run(f"`--jobs {jobs}`", ["--jobs", str(jobs)], log, traces) for jobs in (1, 2)]
        if with_ray:
            with cluster() as nodes:
                nodes.add()
                nodes.add()
                runs.append(
                    run("`--ray`", ["--ray", nodes.address], log, traces, nodes.pid, nodes.environment)
                )
    if len({each.digest for each in runs}) > 1:
        sys.exit("The runs wrote different decisions.")
    table("Traces a second", HEADER, [each.row for each in (runs[0], fewer, *runs[1:])])
    print(f"\nThe full runs wrote the same bytes. Python {sys.version.split()[0]}, {os.cpu_count()} cores.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=12_000)
    parser.add_argument("--no-ray", action="store_true")
    options = parser.parse_args()
    main(options.traces, not options.no_ray)
