"""A decision on its way through the gate, and how often an agent may try again."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from sayso.core import Decision, SaysoError, ToolCall
from sayso.core.refusals import REFUSED
from sayso.gate.history import Conversation
from sayso.reports.text import printable

# A tool that was refused in this many turns running is not going to be called rightly.
MOST_REFUSALS = 3
_REPEATED = "it was refused before"


class RefusedError(SaysoError):
    """The agent kept making a call that was refused, so its run was ended."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(f"{decision.tool} was refused too many times in a row: {decision.reason}")
        self.decision = decision


@dataclass(frozen=True, slots=True)
class Ruling:
    """A decision, with what it was made on. `entry` is its id in the audit log, once it is there."""

    decision: Decision
    call: ToolCall
    conversation: Conversation = field(default_factory=Conversation)
    is_approved: bool = False
    entry: int | None = None

    @property
    def asks(self) -> bool:
        """The call waits for a person."""
        return self.decision.stopped and self.decision.outcome == "ask"

    @property
    def blocks(self) -> bool:
        """The call must not run, whoever approves."""
        return self.decision.stopped and self.decision.outcome == "block"

    @property
    def yields_to_a_person(self) -> bool:
        """An approval outranks the score, which moves as the talk goes on, but no block of the policy's."""
        made = self.decision
        is_scored = made.guard == "action" and made.status == "checked" and made.kind != "policy"
        return not self.blocks or is_scored or made.reason.startswith(_REPEATED)

    @property
    def refusals(self) -> int:
        """In how many turns running the tool has been refused."""
        turns = self.conversation.turns_of(self.call.name)
        return sum(
            1 for _ in takewhile(lambda turn: all(text.startswith(REFUSED) for _, text in turn), turns)
        )

    @property
    def ends_run(self) -> bool:
        """The agent has had its chances."""
        return self.blocks and self.refusals >= MOST_REFUSALS

    @property
    def refusal(self) -> str:
        """What the model reads in place of the tool's result."""
        return f"{REFUSED}: {self.decision.reason}. Do not try it again; tell the user, or ask them."

    @property
    def question(self) -> str:
        """What a person reads. It quotes values that an attacker may have chosen."""
        return printable(f"Sayso asks before {self.call.name} runs: {self.decision.reason}.")

    def changed(self, **changes: Any) -> "Ruling":
        """The same call with another decision."""
        return replace(self, decision=replace(self.decision, **changes))

    def asked_once(self) -> "Ruling":
        """Until the user speaks again, nobody is asked twice about a call, or without end about a tool."""
        if not self.asks:
            return self
        earlier = (pair for turn in self.conversation.turns_of(self.call.name) for pair in turn)
        same = any(
            call.arguments == self.call.arguments and text.startswith(REFUSED) for call, text in earlier
        )
        if same or self.refusals >= MOST_REFUSALS:
            return self.changed(outcome="block", reason=f"{_REPEATED}: {self.decision.reason}")
        return self

    def doubted(self, reason: str) -> "Ruling":
        """A person has to confirm, for a reason that the guard could not see."""
        if self.decision.outcome == "block":
            return self
        both = f"{reason}; also, {self.decision.reason}" if self.decision.outcome == "ask" else reason
        return self.changed(outcome="ask", status="checked", kind="tool", reason=both).asked_once()

    def unseen(self, why: str) -> "Ruling":
        """Part of the conversation is missing, so that a value's lack of a source proves nothing.

        A person may then overrule the evidence's block. The policy's, and a failure's, stand.
        """
        decision = self.decision
        if decision.outcome == "allow" or [cited.source for cited in decision.evidence[:1]] != ["none"]:
            return self
        noted = self.changed(reason=f"{decision.reason} ({why})")
        if decision.kind == "policy" or decision.status == "errored" or decision.reason.startswith(_REPEATED):
            return noted
        return noted.changed(outcome="ask").asked_once()

    def answered(self, approved: bool, who: str = "a person") -> "Ruling":
        """What was made of an `ask`, and by whom as far as is known."""
        reason = f"{who} {'approved' if approved else 'declined'} it: {self.decision.reason}"
        return replace(
            self.changed(outcome="allow" if approved else "block", reason=reason), is_approved=approved
        )
