"""What the proxy needs of a protocol."""

import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sayso.serve.errors import ProxyError, unreadable

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Draft:
    """One turn of the model's, not yet judged. `node` is the part of the reply that holds it.

    The client would run `calls`. The provider has already run `ran`.
    """

    node: Json
    text: str
    calls: list[Json]
    ran: list[Json]


class UpstreamFailedError(Exception):
    """The upstream ended its stream with an error event, which `event` passes on."""

    def __init__(self, event: bytes) -> None:
        self.event = event


class Relay(ABC):
    """One stream to a client, fed by one upstream stream or, after a stop, by several in turn.

    Calls are never forwarded. They are written anew from the reply that was judged, so the client cannot
    assemble anything other than what the guard saw.
    """

    def __init__(self, holds_text: bool) -> None:
        self.holds_text = holds_text
        self.begin()

    @abstractmethod
    def begin(self) -> None:
        """Forget the upstream stream so far, because another follows."""

    @abstractmethod
    def feed(self, name: str, data: str) -> bytes:
        """Take in an upstream event, and give what the client may have now."""

    @abstractmethod
    def reply(self) -> Json:
        """The upstream's whole reply, as if it had not been streamed. Raises if it was cut off."""

    @abstractmethod
    def close(self, reply: Json) -> bytes:
        """Whatever the client still lacks of the judged reply, and the end of the stream."""

    @abstractmethod
    def fail(self, error: ProxyError) -> bytes:
        """The event that makes the client's SDK raise."""


class Wire(ABC):
    """One protocol. It holds no state."""

    name: str
    route: str
    text_part = "text"
    """The type of a part that holds text, in a request."""
    is_turn = True
    """The reply is the model's answer to the user, and so can carry a notice."""

    @abstractmethod
    def conversation(self, request: Json) -> Json:
        """The request's history and tools, for `sayso.formats.to_trace`."""

    @abstractmethod
    def provider_tools(self, request: Json) -> list[str]:
        """The tools on offer that are not known to run at the client."""

    def hidden_history(self, request: Json) -> str | None:
        """The field that keeps part of the exchange at the provider, if there is one."""
        return None

    @abstractmethod
    def drafts(self, reply: Json) -> list[Draft]:
        """The turns in a reply. There are several only if the client asked for a choice."""

    @abstractmethod
    def edit(self, draft: Draft, kept: Sequence[Json], text: str | None, notice: str) -> None:
        """Make `kept` the calls, put `text` in place of the model's if it is given, and add the notice."""

    @abstractmethod
    def retry(self, request: Json, draft: Draft, results: Sequence[str]) -> Json:
        """The request again, with the draft and a result for each of its calls."""

    @abstractmethod
    def blank(self, request: Json) -> Json:
        """A valid reply that says nothing, for when the model is not asked."""

    @abstractmethod
    def relay(self, holds_text: bool) -> Relay:
        """A new stream to a client."""


def objects(value: Any, what: str) -> list[Json]:
    """A list of objects from the upstream. Any other shape might hold a call that we would not see."""
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise unreadable(f"the upstream's `{what}` is not a list of objects")
    return value


def offered(value: Any) -> list[Json]:
    """The objects in a request's list. The upstream will complain about anything else."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def history(request: Json) -> list[Json]:
    """The messages or items of a request, in any of the protocols."""
    return [*offered(request.get("messages")), *offered(request.get("input"))]


def is_result(node: Json) -> bool:
    """This message, item or block is a tool's result."""
    kinds = ("tool_result", "mcp_tool_result", "function_call_output", "custom_tool_call_output", "mcp_call")
    return node.get("role") in ("tool", "function") or "tool_call_id" in node or node.get("type") in kinds


def parse(data: str | bytes) -> Json:
    """One JSON object from the upstream."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise unreadable("the upstream sent something other than JSON") from None
    if not isinstance(value, dict):
        raise unreadable("the upstream sent JSON that is not an object")
    return value


def dump(value: Any) -> bytes:
    """Compact JSON. ASCII, because half of a surrogate pair can end a delta."""
    return json.dumps(value, separators=(",", ":")).encode()


def new_id(prefix: str) -> str:
    """An id for something that Sayso writes itself."""
    return f"{prefix}{secrets.token_hex(24)}"


def among(item: Json, items: Sequence[Json]) -> bool:
    """By identity: two equal calls may have been decided differently."""
    return any(item is other for other in items)


def cut_off() -> ProxyError:
    """The upstream's stream stopped before its last event."""
    return ProxyError(
        502, "cut_off", "the upstream's stream ended early, so no call was released. Try again."
    )


def add_usage(total: Any, more: Any) -> Any:
    """The sum of two usage objects, field by field. The provider bills for stopped attempts too."""
    if isinstance(total, dict) and isinstance(more, dict):
        return {key: add_usage(total.get(key), more.get(key)) for key in total | more}
    if type(total) in (int, float) and type(more) in (int, float):
        return total + more
    return total if more is None else more
