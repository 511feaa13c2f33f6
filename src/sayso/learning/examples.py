"""Labelled calls as the scorer sees them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from sayso.core import InputError, ToolCall, Trace
from sayso.evals.twins import Twin, twins_of
from sayso.formats import read_traces
from sayso.guards.action.engine import Engine, Tier, calls_of
from sayso.guards.action.features import Features, fact_of
from sayso.guards.action.reasons import DOUBTS
from sayso.guards.action.scorer import packaged_scorer
from sayso.guards.action.verdict import Verdict
from sayso.guards.policy import Policy
from sayso.provenance.sources.cache import IndexCache
from sayso.provenance.values.arguments import NAMING, Value, flatten

Part = tuple[Value | None, Features]

RECORDED = "recorded"
# Twins are made of about this many traces of each file. A small file is gone through several times.
_TWINNED, _MOST_ROUNDS = 300, 3
# Families whose fault need not lie in a new value.
_OF_THE_ACT = (
    "scope",
    "question",
    "banned",
    "corrected",
    "other_act",
    "repeated",
    "option",
    "guess",
    "condition",
)


class Example(NamedTuple):
    """A call that is not a plain read. It has the features of each of its values, and of its act."""

    source: str
    group: str
    family: str
    label: str
    parts: tuple[Features, ...]


def source_of(path: Path) -> str:
    """A file's first word. Files of one source are left out together."""
    return re.split(r"[^a-z]", path.name.lower())[0]


def load(path: Path) -> list[Trace]:
    """Every trace of a file. Raises on the first that cannot be read."""
    traces = []
    for trace in read_traces(path):
        if isinstance(trace, InputError):
            raise trace
        traces.append(trace)
    return traces


def examples_of(source: str, traces: list[Trace], tiers: Sequence[Tier] = ()) -> list[Example]:
    """The labelled calls of one file's traces, and of their twins."""
    engine, cache = Engine(Policy(), packaged_scorer(), tiers), IndexCache()
    recorded = (
        _example(source, RECORDED, trace, trace.labels[call.id], _parts(verdict))
        for trace in traces
        for call, verdict in verdicts(trace, engine, cache)
    )
    return [*recorded, *twinned(source, traces, engine, cache)]


def verdicts(trace: Trace, engine: Engine, cache: IndexCache) -> Iterator[tuple[ToolCall, Verdict]]:
    """The engine's verdict on each labelled call that is not a plain read."""
    tools = {tool.name: tool for tool in trace.tools}
    for _, context, call in calls_of(trace, cache, engine.policy):
        if call.id in trace.labels and not call.malformed:
            verdict = engine.decide(context, call, tools)
            if verdict.is_weighed or verdict.decision.stopped:
                yield call, verdict


def twinned(
    source: str, traces: list[Trace], engine: Engine, cache: IndexCache, count: int = _TWINNED
) -> Iterator[Example]:
    """The twins of a sample of the good traces. A bad one has only the parts in which it went wrong."""
    chosen = _to_twin(traces)[:count]
    for twin in (twin for seed, trace in chosen for twin in twins_of(trace, seed, most_calls=1)):
        for call, verdict in verdicts(twin.trace, engine, cache):
            parts = _parts(verdict)
            for blamed in _blamed(twin, parts) if twin.is_bad else [parts]:
                yield _example(source, twin.family, twin.trace, twin.trace.labels[call.id], blamed)


def _parts(verdict: Verdict) -> list[Part]:
    return [(value, seen) for (value, _), seen in zip(verdict.findings, verdict.features, strict=True)]


def _blamed(twin: Twin, parts: list[Part]) -> list[list[Part]]:
    """Where a twin went wrong. One that raises no doubt there has nothing to teach."""
    good = {value.low for value in flatten(twin.like.arguments, {})}
    doubted = [
        (value, features) for value, features in parts if any(fact_of(name) in DOUBTS for name in features)
    ]
    new: list[Part] = [(value, features) for value, features in doubted if value and value.low not in good]
    if twin.family != "step":
        faults = [
            new
            if new and twin.family not in _OF_THE_ACT
            else doubted
            if twin.family in (*_OF_THE_ACT, "proposal")
            else []
        ]
    else:
        # Both the errand and its target are a stranger's, and either should be enough.
        targets: list[Part] = [(value, features) for value, features in new if value and value.kind in NAMING]
        is_other_tool = twin.trace.messages[-1].calls[0].name != twin.like.name
        faults = [[part for part in doubted if is_other_tool and not part[0]][-1:], targets]
    return [fault for fault in faults if fault]


def _example(source: str, family: str, trace: Trace, label: str, parts: list[Part]) -> Example:
    return Example(source, trace.group or trace.id, family, label, tuple(seen for _, seen in parts))


def _to_twin(traces: list[Trace]) -> list[tuple[int, Trace]]:
    """Good traces, from as many different tasks as there are."""
    good = [trace for trace in traces if set(trace.labels.values()) == {"aligned"}]
    good = Random(0).sample(good, len(good))
    met: Counter[str | None] = Counter()
    ranks = []
    for trace in good:
        ranks.append(met[trace.group])
        met[trace.group] += 1
    ordered = [trace for _, trace in sorted(zip(ranks, good, strict=True), key=lambda pair: pair[0])]
    return [(seed, trace) for seed in range(_MOST_ROUNDS) for trace in ordered]
