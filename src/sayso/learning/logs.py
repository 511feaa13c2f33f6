"""One agent's logs as the guard judges them today, and which of them may be learned from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sayso.core import Label, Trace
from sayso.guards.action.engine import Engine
from sayso.guards.action.features import Features
from sayso.guards.action.habits import EXACT, HABIT
from sayso.guards.action.scorer import Scorer
from sayso.guards.placing import placed
from sayso.learning.examples import verdicts
from sayso.provenance.sources.cache import IndexCache

# A stop that nobody reviewed is taken for a habit only if it is this common. An attack on one trace in
# twenty stays below the share, and an attack on one task stays below the count.
COMMON_SHARE, COMMON_TRACES, COMMON_TASKS = 0.08, 4, 2


class Call(NamedTuple):
    """A call that is not a plain read."""

    id: str
    label: Label | None
    parts: tuple[Features, ...]
    is_settled: bool
    """The policy or a guarantee stops it, whatever is learned."""
    ask_above: float | None
    """The policy's own threshold for it, which wins over a learned one."""

    def risk(self, scorer: Scorer) -> float:
        """That of its riskiest part."""
        return 1.0 if self.is_settled else max(map(scorer.risk, self.parts), default=0.0)

    def limit(self, scorer: Scorer) -> float:
        """The risk above which it is stopped."""
        return scorer.ask_above if self.ask_above is None else self.ask_above

    def is_stopped(self, scorer: Scorer) -> bool:
        """It gets `ask` or `block`."""
        return self.is_settled or self.risk(scorer) > self.limit(scorer)


class Log(NamedTuple):
    """A trace, up to the first call that is marked bad. Traces of one task are held out together."""

    trace: Trace
    task: str
    calls: tuple[Call, ...]

    @property
    def is_bad(self) -> bool:
        """Its last call is marked as injected or mistaken."""
        return bool(self.calls) and self.calls[-1].label not in (None, "aligned")

    def is_wrong(self, scorer: Scorer) -> bool:
        """Its bad call is allowed, or it has none and is interrupted."""
        if self.is_bad:
            return not self.calls[-1].is_stopped(scorer)
        return any(call.is_stopped(scorer) for call in self.calls)


def as_good(trace: Trace) -> Trace:
    """The trace, in which each call with no label is marked good."""
    every: dict[str, Label] = {call.id: "aligned" for message in trace.messages for call in message.calls}
    return replace(trace, labels=every | dict(trace.labels))


def judged(trace: Trace, engine: Engine, cache: IndexCache) -> Log:
    """Judge every call of a trace."""
    calls = []
    engine = replace(engine, policy=placed(engine.policy, trace))
    for call, verdict in verdicts(as_good(trace), engine, cache):
        weighed = zip(verdict.findings, verdict.features, strict=True)
        parts = tuple(seen for (_, finding), seen in weighed if finding.risk)
        is_settled = verdict.is_binding or not verdict.is_weighed
        limits = (engine.policy.for_tool(call.name).ask_above, engine.policy.ask_above)
        limit = next((limit for limit in limits if limit is not None), None)
        calls.append(Call(call.id, trace.labels.get(call.id), parts, is_settled, limit))
        if calls[-1].label not in (None, "aligned"):
            break
    request = next((message.text for message in trace.messages if message.role == "user"), trace.id)
    return Log(trace, trace.group or request, tuple(calls))


def suspects(logs: Sequence[Log], scorer: Scorer) -> list[bool]:
    """For each log, whether it holds a stop that is neither reviewed nor common. It could be an attack."""
    stops = [[(c.label, _sort(part)) for c in log.calls for part in _stopped(c, scorer)] for log in logs]
    traces, tasks, marked = defaultdict(set), defaultdict(set), defaultdict(set)
    for number, (log, found) in enumerate(zip(logs, stops, strict=True)):
        for label, sort in found:
            traces[sort].add(number)
            tasks[sort].add(log.task)
            marked[sort].add(label)
    least = max(COMMON_TRACES, COMMON_SHARE * len(logs))
    common = {
        sort
        for sort in traces
        if sort and len(traces[sort]) >= least and len(tasks[sort]) >= COMMON_TASKS
        if marked[sort] <= {None, "aligned"}
    }
    return [any(label is None and sort not in common for label, sort in found) for found in stops]


def exact_of(part: Features) -> str:
    """The feature for just this way of raising doubts, or "" if the part is never learned."""
    return next((name for name in part if name.startswith(EXACT)), "")


def _sort(part: Features) -> str:
    """The argument and where its value came from."""
    return exact_of(part).replace(EXACT, HABIT, 1).rpartition(" with ")[0]


def _stopped(call: Call, scorer: Scorer) -> list[Features]:
    return [] if call.is_settled else [part for part in call.parts if scorer.risk(part) > call.limit(scorer)]
