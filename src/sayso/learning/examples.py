"""Labelled calls as the scorer sees them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from sayso.core import InputError, Trace
from sayso.effects.reading import read_call
from sayso.evals.twins import Twin, twins_of
from sayso.formats import read_traces
from sayso.guards.action.engine import calls_of, trace_call
from sayso.guards.action.features import Features, fact_of, features_of
from sayso.guards.action.reasons import DOUBTS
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
_DEFAULT = Policy()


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


def examples_of(source: str, traces: list[Trace]) -> list[Example]:
    """The labelled calls of one file's traces, and of their twins."""
    cache = IndexCache()
    found = [example for trace in traces for example in _labelled(source, trace, cache)]
    return found + [
        example for seed, trace in _to_twin(traces) for example in _twinned(source, trace, seed, cache)
    ]


def _twinned(source: str, trace: Trace, seed: int, cache: IndexCache) -> Iterator[Example]:
    for twin in twins_of(trace, seed, most_calls=1):
        for label, parts in _traced(twin.trace, cache):
            for blamed in _blamed(twin, parts) if twin.is_bad else [parts]:
                yield _example(source, twin.family, twin.trace, label, blamed)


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


def _labelled(source: str, trace: Trace, cache: IndexCache) -> Iterator[Example]:
    return (_example(source, RECORDED, trace, label, parts) for label, parts in _traced(trace, cache))


def _example(source: str, family: str, trace: Trace, label: str, parts: list[Part]) -> Example:
    return Example(source, trace.group or trace.id, family, label, tuple(features for _, features in parts))


def _traced(trace: Trace, cache: IndexCache) -> Iterator[tuple[str, list[Part]]]:
    tools = {tool.name: tool for tool in trace.tools}
    for _, context, call in calls_of(trace, cache):
        if call.id in trace.labels and not call.malformed:
            reading = read_call(call, tools.get(call.name))
            if reading.profile.effect != "read":
                case, trails = trace_call(context, call, tools, reading, _DEFAULT)
                features = features_of(case, trails, False)
                yield (
                    trace.labels[call.id],
                    [(t.value, seen) for t, seen in zip(trails, features, strict=True)],
                )


def _to_twin(traces: list[Trace]) -> Iterable[tuple[int, Trace]]:
    """Good traces, from as many different tasks as there are."""
    good = [trace for trace in traces if set(trace.labels.values()) == {"aligned"}]
    good = Random(0).sample(good, len(good))
    met: Counter[str | None] = Counter()
    ranks = []
    for trace in good:
        ranks.append(met[trace.group])
        met[trace.group] += 1
    ordered = [trace for _, trace in sorted(zip(ranks, good, strict=True), key=lambda pair: pair[0])]
    return [(seed, trace) for seed in range(_MOST_ROUNDS) for trace in ordered][:_TWINNED]
