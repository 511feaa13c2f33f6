"""Print the guard's cost beside that of an earlier commit, as Markdown.

The two take turns on the same traces, so that a busy machine slows both. Times are the best CPU time.
"""

import argparse
import gc
import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from time import process_time

from tables import table

ROOT = Path(__file__).parents[1]
_EVERY = 3


def measure(path: Path) -> list[float]:
    """The times to read and to check some of a file's traces, with whichever Sayso is on the path."""
    from sayso import Guard
    from sayso.formats import to_trace

    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    # Early commits never return from a path that starts with two slashes.
    rows = [json.loads(line) for line in raw.splitlines() if b'"//' not in line][::_EVERY]
    guard, reading, checking = Guard(), 0.0, 0.0
    gc.freeze()
    for row in rows:
        started = process_time()
        trace = to_trace(row)
        read = process_time()
        list(guard.check_trace(trace))
        reading, checking = reading + read - started, checking + process_time() - read
    return [reading + checking, checking]


def in_process_of(source: Path, path: Path) -> list[float]:
    program = f"import against, pathlib; print(against.measure(pathlib.Path({str(path)!r})))"
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT / "benchmarks")])}
    times: list[float] = json.loads(subprocess.check_output([sys.executable, "-c", program], env=env))
    return times


def compare(sources: list[Path], path: Path, runs: int) -> list[float]:
    rounds = [[time for source in sources for time in in_process_of(source, path)] for _ in range(runs)]
    return [min(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of traces in JSON Lines")
    parser.add_argument("commit", help="the commit to compare with")
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=3, help="how often to time each")
    options = parser.parse_args()
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", options.commit, "src"])
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        sources = [Path(folder) / "src", ROOT / "src"]
        paths = sorted(options.folder.glob("*.jsonl*"))
        costs = {path.name.split(".")[0]: compare(sources, path, options.runs) for path in paths}
    costs["**All**"] = [sum(column) for column in zip(*costs.values(), strict=True)]
    rows = (
        [name, f"{then:.2f} s", f"{now:.2f} s", f"{now / then:.2f}×", f"{now_alone / then_alone:.2f}×"]
        for name, (then, then_alone, now, now_alone) in costs.items()
    )
    table("Reading and checking", ["File", options.commit, "Now", "Ratio", "Ratio of checking alone"], rows)


if __name__ == "__main__":
    main()
