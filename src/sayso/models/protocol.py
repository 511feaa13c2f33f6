"""What a model is asked, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from sayso.core import Message, Tool, ToolCall

Finish = Literal["stop", "length", "blocked"]


@dataclass(frozen=True, slots=True)
class Request:
    """One turn to generate.

    `schema` is a JSON Schema that the reply's text must follow. The text ends before the first of the
    `stop` sequences. A `temperature` of None leaves the provider's own.
    """

    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    schema: Mapping[str, Any] | None = None
    stop: Sequence[str] = ()
    max_tokens: int = 1024
    temperature: float | None = None
    seed: int | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """What was spent, as the provider counts it. A reply from the cache is `cached`, and costs nothing."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, name) - getattr(other, name) for name in self.__slots__))

    def to_dict(self) -> dict[str, int]:
        """The JSON form."""
        return {name: getattr(self, name) for name in self.__slots__}


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model said.

    `finish` is `length` if the reply was cut off, and `blocked` if the provider's safety system withheld
    it. `detail` then holds the provider's own word for why. `state` goes back to the model in `message`.
    """

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    detail: str = ""
    usage: Usage = Usage(calls=1)
    state: str = field(default="", compare=False, repr=False, kw_only=True)

    @property
    def blocked(self) -> bool:
        """The provider's safety system withheld the reply. That is a result, and no error."""
        return self.finish == "blocked"

    @property
    def message(self) -> Message:
        """The reply as the next turn of the conversation."""
        return Message("assistant", self.text, self.calls, state=self.state)


class Model(Protocol):
    """Anything that answers a Request. It may be called from many tasks at once."""

    @property
    def name(self) -> str:
        """Such as `ollama/llama3.2`."""

    async def generate(self, request: Request) -> Reply:
        """Answer, or raise ModelError."""
