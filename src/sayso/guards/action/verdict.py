"""The action guard's decision, with what a later tier needs to know of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sayso.core import Decision, Evidence, Outcome
from sayso.core.decision import gravity
from sayso.provenance.tracing.facts import Facts
from sayso.provenance.values.arguments import Value


@dataclass(slots=True)
class Finding:
    """What was made of one value, or of the act itself."""

    outcome: Outcome
    evidence: tuple[Evidence, ...] = ()
    kind: str | None = None
    reason: str = ""
    is_open: bool = False
    """It is allowed, but its risk is not far below the threshold."""
    risk: float = 0.0
    facts: Facts = field(default_factory=dict)


@dataclass(slots=True)
class Verdict:
    """A decision and the findings behind it: one for each value, and one with no value for the act itself."""

    decision: Decision
    findings: Sequence[tuple[Value | None, Finding]] = ()
    is_binding: bool = False
    """A guarantee stands behind a stop, so that no model may lift it."""
    features: Sequence[frozenset[str]] = ()
    """What the scorer saw of each finding."""

    @property
    def is_weighed(self) -> bool:
        """The evidence decided. A read, and a call that the policy settles, are not weighed."""
        return bool(self.findings)

    @property
    def is_liftable(self) -> bool:
        """It is a stop that came from the score alone, whether `ask` or `block`."""
        return self.decision.outcome != "allow" and self.is_weighed and not self.is_binding

    @property
    def risk(self) -> float:
        """The score. The decision has none once a further guard has failed on the call."""
        return max((finding.risk for _, finding in self.findings), default=0.0)

    def after_failure(self, failure: Decision) -> "Verdict":
        """The verdict once a further check has failed on the call.

        The failure lifts no stop. If the policy lets it through, the decision still says what went unchecked.
        """
        before = self.decision
        if failure.outcome != "allow" and gravity(failure.outcome) >= gravity(before.outcome):
            # With no findings, no model can lift the stop.
            return Verdict(failure)
        if before.outcome == "allow" and not self.is_weighed:
            return Verdict(failure)
        decision = replace(before, status="errored", reason=f"{before.reason}; {failure.reason}", risk=None)
        return Verdict(decision, self.findings, self.is_binding or failure.outcome != "allow")
