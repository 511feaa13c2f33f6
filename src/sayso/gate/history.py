"""What came before a call, as far as it counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sayso.core import InputError, Message, Tool, ToolCall
from sayso.formats import to_call, to_messages, to_trace


@dataclass(frozen=True, slots=True)
class Conversation:
    """What a host says came before. If `problem` is set, it is unknown and nothing can be checked."""

    messages: Sequence[Message] = ()
    tools: Sequence[Tool] = ()
    problem: str | None = None

    @classmethod
    def read(cls, fields: Mapping[str, Any]) -> "Conversation":
        """From anything that `to_trace` takes."""
        try:
            # A tag that the model's server left in the text ran nothing.
            trace = to_trace({"calls_in_text": False, **fields}, labels=False)
        except InputError as error:
            return cls(problem=str(error))
        return cls(trace.messages, trace.tools)

    def then(self, text: str, calls: Sequence[Any] = ()) -> "Conversation":
        """With the model's next turn. Its calls get the ids by which the audit log will know them."""
        turn = Message("assistant", text, tuple(map(_read_call, calls)))
        return replace(self, messages=to_messages([*self.messages, turn]))

    def last_turn(self) -> "Conversation":
        """Without the results at its end. What follows a call is no evidence for it."""
        end = len(self.messages)
        while end and self.messages[end - 1].role == "tool":
            end -= 1
        return replace(self, messages=self.messages[:end])

    def up_to(self, call: ToolCall) -> tuple["Conversation", ToolCall]:
        """The conversation, ending with a turn that holds the call as it will run; and the call in it."""
        before = self.last_turn().messages
        # Some providers give every turn's call the same id, so one that has its result is an earlier call.
        answered = {message.call_id for message in self.messages[len(before) :]}
        waiting = [made for made in before[-1].calls if made.id not in answered] if before else []
        held = _among(waiting, call)
        if held is None:
            grown = self.then("", [call])
            return grown, grown.messages[-1].calls[0]
        placed = replace(call, id=held.id)
        turn = replace(before[-1], calls=tuple(placed if made is held else made for made in before[-1].calls))
        return replace(self, messages=[*before[:-1], turn]), placed

    def turns_of(self, tool: str) -> Iterator[list[tuple[ToolCall, str]]]:
        """The tool's calls with their results since the user last spoke, by turn, the latest first."""
        results: dict[str | None, str] = {}
        for message in reversed(self.messages):
            if message.role == "user":
                return
            if message.role == "tool":
                results[message.call_id] = message.text
            elif turn := [(c, results[c.id]) for c in message.calls if c.name == tool and c.id in results]:
                yield turn


def _among(waiting: Sequence[ToolCall], call: ToolCall) -> ToolCall | None:
    """By its id, or by its content where the host has other ids than the model.

    Of equal calls it is the last, so that a rule which counts calls sees the others.
    """
    named = [made for made in waiting if call.id and call.id in (made.id, made.id.partition("#")[0])]
    equal = [made for made in named or waiting if replace(made, id=call.id) == call]
    return next(reversed(equal or named), None)


def _read_call(raw: Any) -> ToolCall:
    try:
        return to_call(raw)
    except InputError as error:
        return ToolCall("", "unknown", malformed=str(error))
