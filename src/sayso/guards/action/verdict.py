"""The action guard's decision, with what a later tier needs to know of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sayso.core import Decision, Evidence, Outcome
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


@dataclass(slots=True)
class Verdict:
    """A decision and the findings behind it: one for each value, and one with no value for the act itself."""

    decision: Decision
    findings: Sequence[tuple[Value | None, Finding]] = ()
    is_binding: bool = False
    """A guarantee stands behind a stop, so that no model may lift it."""

    @property
    def is_weighed(self) -> bool:
        """The evidence decided. A read, and a call that the policy settles, are not weighed."""
        return bool(self.findings)

    @property
    def is_open(self) -> bool:
        """The risk is uncertain: it asks, or it nearly does."""
        if self.decision.outcome == "allow":
            return any(finding.is_open for _, finding in self.findings)
        return self.decision.outcome == "ask" and not self.is_binding
