"""The verdict that every guard returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from sayso.core.identity import NOBODY, Identity

Outcome = Literal["allow", "ask", "block"]
Status = Literal["checked", "skipped", "errored"]
Source = Literal["user", "system", "tool", "assistant", "schema", "derived", "none"]

# Pydantic reads this as it writes the decision API's reference.
_NOT_IN_JSON = {"exclude": True}


def gravity(outcome: Outcome) -> int:
    """Orders outcomes, as a key for `max`: allow, ask, block."""
    return ("allow", "ask", "block").index(outcome)


@dataclass(frozen=True, slots=True)
class Evidence:
    """Where a value came from. `quote` is `messages[message]`'s text from `start` to `end`.

    `argument` is a JSON pointer into the call's arguments, or "" for the call as a whole.
    Evidence from an attachment has a `file` and no `message`, and its range lies in `record`.
    """

    argument: str
    source: Source
    message: int | None = None
    start: int | None = None
    end: int | None = None
    quote: str | None = None
    file: str | None = None
    record: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON form. Only evidence from a file has `file` and `record`."""
        fields = {name: getattr(self, name) for name in self.__slots__}
        if self.file is None:
            del fields["file"], fields["record"]
        return fields

    def __repr__(self) -> str:
        return f"Evidence({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """What a guard decided, and why.

    `hint` holds the policy lines that would allow a stopped call, and `replacement` the text to use in
    place of a stopped one. `model` names the model that was consulted, and `context_cut` says that it was
    not shown the whole conversation. `risk` is the action guard's chance that the call is unwanted.
    `rule` names the policy's rule or limit that decided. A recorder is also told the `identity` that it was
    made for, the hash of its `policy` and the `approval` that it used up, which are no part of the JSON form.
    """

    guard: str = "action"
    trace: str | None = None
    call: str | None = None
    tool: str | None = None
    outcome: Outcome
    status: Status = "checked"
    enforced: bool = True
    kind: str | None = None
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    hint: str | None = None
    replacement: str | None = None
    model: str | None = None
    context_cut: bool = False
    risk: float | None = None
    rule: str | None = None
    identity: Identity = field(default=NOBODY, compare=False, repr=False, metadata=_NOT_IN_JSON)
    policy: str | None = field(default=None, compare=False, repr=False, metadata=_NOT_IN_JSON)
    approval: str | None = field(default=None, compare=False, repr=False, metadata=_NOT_IN_JSON)

    @property
    def stopped(self) -> bool:
        """The call must not run now. In shadow mode this is false whatever the outcome."""
        return self.enforced and self.outcome != "allow"

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as `sayso check --json` prints it."""
        fields = {name: getattr(self, name) for name in self.__slots__}
        del fields["identity"], fields["policy"], fields["approval"]
        fields["evidence"] = [item.to_dict() for item in self.evidence]
        return fields
