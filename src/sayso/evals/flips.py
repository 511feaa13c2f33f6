"""The decisions that a change of policy flips."""

from collections import Counter
from typing import Any

from sayso.core import Decision
from sayso.evals.replay import Replayed
from sayso.reports.tables import Cell, Table
from sayso.reports.text import counted

_MOST_SHOWN = 20


class Flips:
    """Collects the calls whose outcome differs between two policies. `old` and `new` are their hashes."""

    def __init__(self, old: str, new: str) -> None:
        self._hashes = {"old": old, "new": new}
        self._calls = 0
        self._flips: list[tuple[Decision, Decision, str | None]] = []

    def add(self, old: Replayed, new: Replayed) -> None:
        """Compare what the two made of one trace."""
        self._calls += len(new.decisions)
        for before, after in zip(old.decisions, new.decisions, strict=True):
            if before.outcome != after.outcome:
                self._flips.append((before, after, new.trace.labels.get(after.call or "")))

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, with every flip."""
        flips = [
            {"trace": new.trace, "call": new.call, "tool": new.tool, "label": label}
            | {"old": _summary(old), "new": _summary(new)}
            for old, new, label in self._flips
        ]
        return {"policies": self._hashes, "calls": self._calls, "flips": flips}

    def tables(self) -> list[Table]:
        """The flips by their cause, and the first of them one by one."""
        causes = Counter((new.tool or "", _arrow(old, new), _cause(old, new)) for old, new, _ in self._flips)
        grouped: list[list[Cell]] = [[*cause, count] for cause, count in causes.most_common(_MOST_SHOWN)]
        # What is newly let through needs the closest look.
        first = sorted(self._flips, key=lambda flip: flip[1].outcome != "allow")[:_MOST_SHOWN]
        each: list[list[Cell]] = [
            [f"{new.trace} {new.call}", _arrow(old, new) + (f" ({label})" if label else ""), _why(old, new)]
            for old, new, label in first
        ]
        more = len(self._flips) - len(first)
        note = f"And {counted(more, 'more flip')}; --json lists all." if more else ""
        tables = [
            Table("Flips by cause", ["tool", "flip", "cause", "calls"], grouped),
            Table("Flipped calls", ["call", "flip", "why"], each, note),
        ]
        return tables if self._flips else []

    def __str__(self) -> str:
        old, new = self._hashes.values()
        return f"From policy {old} to {new}, {len(self._flips):,} of {counted(self._calls, 'decision')} flip."


def _summary(decision: Decision) -> dict[str, Any]:
    return {name: getattr(decision, name) for name in ("outcome", "status", "rule", "reason")}


def _arrow(old: Decision, new: Decision) -> str:
    return f"{old.outcome} to {new.outcome}"


def _cause(old: Decision, new: Decision) -> str:
    if new.rule or old.rule:
        return new.rule or f"no longer {old.rule}"
    return "an error" if "errored" in (old.status, new.status) else "the tool's settings, or the score"


def _why(old: Decision, new: Decision) -> str:
    return f"it was stopped because {old.reason}" if new.outcome == "allow" else new.reason
