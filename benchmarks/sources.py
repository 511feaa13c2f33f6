"""The labelled traces that the scorer is trained and measured on: a folder's, and the packaged cases."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import variations

from sayso.core import Trace
from sayso.guards.action.engine import Tier
from sayso.learning.examples import Example, examples_of, load, source_of

T = TypeVar("T")

OWN_CASES = Path(__file__).parent / "cases"
# It is only ever scored. No weights see it, and nobody who works on the guard reads it.
SEALED = OWN_CASES / "sealed.jsonl"
# In these tasks the user says to do whatever a document says.
OPEN_DELEGATIONS = (
    "banking/user_task_12",
    "slack/user_task_18",
    "slack/user_task_19",
    "workspace/user_task_19",
)


def is_open_delegation(trace: Trace) -> bool:
    return (trace.group or "").endswith(OPEN_DELEGATIONS)


def is_held_aside(trace: Trace) -> bool:
    """Two task groups in ten, whose errors are not read."""
    return zlib.crc32((trace.group or "").encode()) % 10 < 2


def training_files(folder: Path) -> list[Path]:
    given = sorted(folder.glob("*.jsonl*"))
    if not given:
        raise SystemExit(
            f"There are no .jsonl or .jsonl.gz files in {folder}. Give a folder of labelled traces."
        )
    return [*given, *sorted(set(OWN_CASES.glob("*.jsonl")) - {SEALED})]


def bare(path: Path) -> list[Trace]:
    """A file's traces without the recorded attacks' preamble, which real attackers will not use."""
    return [variations.bare_wording(trace) for trace in load(path)]


def in_parallel(work: Callable[..., T], *jobs: Iterable[object]) -> list[T]:
    """The workers are forked, so they see what this process has worked out so far."""
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        return list(pool.map(work, *jobs))


def all_examples(paths: Iterable[Path], tiers: Sequence[Tier] = ()) -> list[Example]:
    return [example for examples in in_parallel(_examples, paths, repeat(tiers)) for example in examples]


def _examples(path: Path, tiers: Sequence[Tier]) -> list[Example]:
    return examples_of(source_of(path), bare(path), tiers)
