"""The guards on text and files: on the model's words, and on what it is about to read."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from sayso.core import Decision, Message
from sayso.gate.gate import Check, Gate
from sayso.gate.history import Conversation
from sayso.gate.memory import fingerprint

if TYPE_CHECKING:
    from sayso.guards.attachment.pieces import Piece

TextGuard = Callable[[Sequence[Message], str], Awaitable[Decision]]


def text_guards(gate: Gate) -> list[tuple[str, TextGuard]]:
    """Those that are switched on for replies, in order: each is given the text as the one before left it."""
    guard, policy = gate.guard, gate.policy
    reader = policy.disclosure.reply_to
    found: list[tuple[bool, str, TextGuard]] = [
        (policy.proxy.answers, "answer", guard.acheck_answer),
        (reader is not None, "disclosure", lambda _, text: guard.acheck_disclosure(text, recipient=reader)),
        (policy.proxy.withhold_links, "disclosure", guard.acheck_links),
    ]
    return [(name, check) for is_on, name, check in found if is_on]


async def judge_reply(
    gate: Gate, conversation: Conversation, text: str
) -> tuple[list[tuple[Decision, str]], str]:
    """Each decision with the text that it was made on, and the text to deliver: empty if it is withheld."""
    judged = []
    for name, check in text_guards(gate):
        if not text.strip():
            break
        decision = await gate.decide(name, partial(check, conversation.messages, text), conversation.problem)
        judged.append((decision, text))
        if decision.stopped:
            text = decision.replacement or ""
    return judged, text


async def judge_document(gate: Gate, text: str) -> Decision:
    """Decide on a tool's result."""
    return await _once(gate, "document", fingerprint(text), partial(gate.guard.acheck_document, text))


async def judge_pieces(gate: Gate, pieces: "Sequence[Piece]") -> list[Decision]:
    """Decide on each file and text of a request or a result."""
    from sayso.guards.attachment.check import watchlist_stamps
    from sayso.guards.attachment.inline import check_piece

    stamps = None
    with suppress(OSError):
        stamps = watchlist_stamps(gate.policy.attachment)
    keys = [
        (stamps, p.name, p.source, p.media_type, isinstance(p.content, str), fingerprint(p.content))
        for p in pieces
    ]
    distinct = dict(zip(keys, pieces, strict=True))
    checks = (
        _once(gate, "attachment", key, partial(asyncio.to_thread, check_piece, gate.policy, piece))
        for key, piece in distinct.items()
    )
    decided = dict(zip(distinct, await asyncio.gather(*checks), strict=True))
    return [decided[key] for key in keys]


async def _once(gate: Gate, guard: str, content: Hashable, check: Check) -> Decision:
    """A failure is not remembered, as it may pass. Tenants have their own policies, so share nothing."""
    key = gate.identity.tenant, content
    decision = gate.known.get(key) or await gate.decide(guard, check)
    if decision.status != "errored":
        gate.known.put(key, decision)
    return decision
