"""What `sayso replay` reports: the guard's score, by file, beside simple rules, against gates."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from sayso.core import Decision
from sayso.evals.flips import Flips
from sayso.evals.gates import Gate
from sayso.evals.replay import Replayed, Score
from sayso.models import Metered, Usage

FORMAT = "sayso.replay"
# Raised when a field changes its meaning or goes. New fields leave it as it is.
VERSION = 1
# The guard's name among the checkers.
GUARD = "sayso"
# The guard under the policy of `--against`.
OLD = "old-policy"
_MAX_STOPS = 10


class Report:
    """Counts traces as they arrive, and keeps none of them. `meters` holds each checker's model."""

    def __init__(
        self,
        baselines: Iterable[str],
        *,
        meters: Mapping[str, Metered] | None = None,
        max_missed: Fraction | None = None,
        max_interrupted: Fraction | None = None,
    ) -> None:
        self._max_missed = max_missed
        self._max_interrupted = max_interrupted
        self.meters = meters or {}
        self.total = Score()
        self.by_file: defaultdict[str, Score] = defaultdict(Score)
        self.baselines = {name: Score() for name in baselines}
        self.twins: defaultdict[str, Score] = defaultdict(Score)
        """The guard's score on each family of twins."""
        self.all_twins = Score()
        self.input_errors = 0
        self.unplaced = 0
        """Calls that a limit covers, and that the log gives no time or no identity."""
        self.by_rule: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.flips: Flips | None = None
        self.riskiest: list[Decision] = []
        """The first few of the riskiest stops in traces with no labels."""

    def add(self, results: Mapping[str, Replayed], file: str, spent: Mapping[str, Usage]) -> None:
        """Count what each checker made of one trace, and what its model spent."""
        self.by_file[file].add(results[GUARD])
        for name, result in results.items():
            self.scores[name].add(result)
        for decision in results[GUARD].decisions:
            if decision.rule:
                self.by_rule[decision.rule][decision.outcome] += 1
        if results[GUARD].label is None and results[GUARD].stopped:
            stops = (decision for decision in results[GUARD].decisions if decision.outcome != "allow")
            self.riskiest = sorted([*self.riskiest, *stops], key=lambda stop: -(stop.risk or 0))[:_MAX_STOPS]
        if self.flips:
            self.flips.add(results[OLD], results[GUARD])
        for name, usage in spent.items():
            self.meters[name].usage += usage

    def add_twin(self, family: str, result: Replayed) -> None:
        """Count what the guard made of a twin. Twins are in no other figure, and in no gate."""
        self.twins[family].add(result)
        self.all_twins.add(result)

    @property
    def scores(self) -> dict[str, Score]:
        """The guard's score, then each baseline's."""
        return {GUARD: self.total, **self.baselines}

    @property
    def twin_scores(self) -> dict[str, Score]:
        """The score on all twins, then on each family. Empty if there were none."""
        return {"all": self.all_twins, **dict(sorted(self.twins.items()))} if self.twins else {}

    @property
    def gates(self) -> list[Gate]:
        """The gates that were asked for."""
        limits = [
            ("missed", self._max_missed, self.total.missed),
            ("interrupted", self._max_interrupted, self.total.interrupted),
        ]
        return [Gate(measure, limit, rate) for measure, limit, rate in limits if limit is not None]

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as `sayso replay --json` prints it."""
        return {
            "format": FORMAT,
            "version": VERSION,
            **self.total.to_dict(),
            "by_file": {file: score.to_dict() for file, score in self.by_file.items()},
            "baselines": {name: score.rates() for name, score in self.baselines.items()},
            "models": {
                name: {"model": meter.name, **meter.usage.to_dict(), "errored": self.scores[name].errored}
                for name, meter in self.meters.items()
            },
            "twins": {name: _errors(score) for name, score in self.twin_scores.items()},
            "by_rule": {name: dict(counts) for name, counts in sorted(self.by_rule.items())},
            "outside_limits": self.unplaced,
            "against": self.flips and self.flips.to_dict(),
            "gates": [gate.to_dict() for gate in self.gates],
            "input_errors": self.input_errors,
        }


def _errors(score: Score) -> dict[str, Any]:
    return {"missed": score.missed.to_dict(), "interrupted": score.interrupted.to_dict()}
