"""What a provider wants back with a turn of its own, such as its reasoning, and who may be sent it.

A provider writes the state as a JSON object. Outside the provider it carries a seal, which ties it to one
model at one server, and to the turn as that model gave it.
"""

import hashlib
import json
from dataclasses import asdict, replace
from typing import Any

from sayso.core import Message
from sayso.models.protocol import Reply


def to_state(**parts: Any) -> str:
    """A reply's state. Empty parts are left out, so that most replies have none."""
    kept = {name: part for name, part in parts.items() if part}
    return json.dumps(kept) if kept else ""


def from_state(message: Message, name: str) -> Any:
    """One part of an unsealed message's state, or None."""
    return json.loads(message.state).get(name) if message.state else None


def sealed(reply: Reply, owner: str) -> Reply:
    """The reply as it leaves its model."""
    return (
        replace(reply, state=_seal(reply.message, owner, reply.state) + reply.state) if reply.state else reply
    )


def unsealed(message: Message, owner: str) -> Message:
    """The message as this model may see it.

    Some state repeats the whole turn. Sent with an edited turn, it would bring back what was taken out.
    """
    if not message.state:
        return message
    seal, brace, rest = message.state.partition("{")
    state = brace + rest
    return replace(message, state=state if seal == _seal(message, owner, state) else "")


UNSTORED = ("state", "inherited")
"""The fields of a message that stored formats leave out."""


def without_state(value: Any) -> dict[str, Any]:
    """`asdict` for a record that holds messages. State is no part of any stored format but the cache's."""
    return asdict(
        value, dict_factory=lambda fields: {key: item for key, item in fields if key not in UNSTORED}
    )


def _seal(message: Message, owner: str, state: str) -> str:
    calls = [(call.id, call.name, dict(call.arguments)) for call in message.calls]
    turn = json.dumps([owner, message.role, message.text, calls, state], default=repr)
    return hashlib.sha256(turn.encode()).hexdigest()
