"""Digests by which a message is known again when a later request repeats it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from sayso.core import Message, ToolCall

# What `Transcript` adds to make an id unique. It depends on where the history starts.
_NUMBERING = re.compile(r"#\d+$")
_UNIQUE_ID = 20


class Mark(NamedTuple):
    """`exact` covers the whole conversation so far, but for the system prompt, which often holds the time.

    The others survive a history that is trimmed or has its results cleared. They cover the message and
    the latest call: `loose` its name and arguments, and `named` its id too, if it has one.
    Where that id is too short to be unique, `request` is the user's latest message.
    """

    exact: bytes
    loose: bytes
    named: bytes | None
    request: bytes


def digest(*parts: str | bytes | None) -> bytes:
    """A short stand-in for the parts."""
    encoded = (
        part if isinstance(part, bytes) else (part or "").encode(errors="surrogatepass") for part in parts
    )
    return blake2b(b"\0".join(encoded), digest_size=12).digest()


def given_id(call_id: str | None) -> str:
    """The id as the log has it."""
    return _NUMBERING.sub("", call_id or "")


def is_unique(call_id: str) -> bool:
    """A provider's ids are long. Scripted models and some local ones count from 1 in every conversation."""
    return len(call_id) >= _UNIQUE_ID


def content_of(call: ToolCall) -> bytes:
    """What the call does, however its arguments were spelt."""
    return digest(call.name, json.dumps(call.arguments, sort_keys=True))


def in_turns(messages: Sequence[Message]) -> list[Message]:
    """A reply is often one message where the next request has several: its words, and each call."""
    turns: list[Message] = []
    for message in messages:
        if message.role == "assistant" and turns and turns[-1].role == "assistant":
            last = turns[-1]
            words = "\n".join(filter(None, [last.text, message.text]))
            turns[-1] = replace(last, text=words, calls=last.calls + message.calls)
        else:
            turns.append(message)
    return turns


def marks_of(messages: Sequence[Message]) -> list[Mark]:
    """One for each message."""
    marks, exact, latest, latest_id, request = [], b"", b"", "", b""
    for message in messages:
        if message.calls:
            contents = [content_of(call) for call in message.calls]
            latest, latest_id = contents[-1], given_id(message.calls[-1].id)
            own, whole = b"", digest(*contents, *(given_id(call.id) for call in message.calls))
        else:
            whole = digest(message.role, message.text.strip())
            own = digest(given_id(message.call_id)) if message.role == "tool" else whole
        if message.role != "system":
            exact = digest(exact, whole)
        loose = digest(latest, own)
        request = whole if message.role == "user" else request
        named = digest(loose, latest_id) if latest_id else None
        marks.append(Mark(exact, loose, named, b"" if is_unique(latest_id) else request))
    return marks


def bare(message: Message) -> bytes:
    """The `loose` mark that a message without calls has once every call before it is trimmed away."""
    return marks_of([message])[0].loose
