"""The three protocols that the proxy speaks, each behind the same small interface."""

from sayso.serve.wires.base import Draft, Json, Relay, Wire
from sayso.serve.wires.chat import Chat
from sayso.serve.wires.messages import Messages
from sayso.serve.wires.responses import Compaction, Responses

WIRES: dict[str, Wire] = {wire.route: wire for wire in (Chat(), Responses(), Messages(), Compaction())}

__all__ = ["WIRES", "Draft", "Json", "Relay", "Wire"]
