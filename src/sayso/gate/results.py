"""The attachment and document guards on one tool's result, before the model reads it."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sayso.core import Decision, Message, ToolCall
from sayso.formats import to_messages
from sayso.formats.content import result_text
from sayso.gate.gate import Gate
from sayso.gate.history import Conversation
from sayso.gate.texts import judge_document, judge_pieces
from sayso.guards.base import errored
from sayso.guards.searching.texts import WITHHELD

_Keep = Callable[[Decision, str], Awaitable[Decision]]
"""Records a decision with the result's text, and gives the decision to act on."""


def reads_documents(gate: Gate, tool: str | None) -> bool:
    """The document guard is on for this tool. A result that names none could be any tool's."""
    settings = gate.policy.document
    return bool(settings.tools) if tool is None else settings.covers(tool)


def is_screened(gate: Gate, tool: str | None) -> bool:
    """The policy has a guard for this tool's results."""
    return bool(gate.policy.attachment.watchlist) or reads_documents(gate, tool)


async def screen(gate: Gate, messages: Iterable[Any], call: ToolCall | None, content: Any) -> str | None:
    """Judge and record a result: text, or content parts. Gives the text to put in its place, if any."""
    call_id, tool = (call.id, call.name) if call else (None, None)
    if not is_screened(gate, tool):
        return None
    before = Conversation()
    # The history is only for the record, and a result is judged without it.
    with suppress(Exception):
        before = Conversation(to_messages(list(messages)))
        if call:
            before, placed = before.up_to(call)
            call_id = placed.id

    async def keep(decision: Decision, text: str) -> Decision:
        read = Conversation([*before.messages, Message("tool", text, call_id=call_id)])
        [kept] = await gate.keep([replace(decision, call=call_id, tool=tool)], read)
        return kept.decision

    try:
        return await _screen(gate, tool, content, keep)
    except Exception as error:
        guard = "document" if reads_documents(gate, tool) else "attachment"
        return WITHHELD if (await keep(errored(gate.policy, guard, error), "")).stopped else None


async def _screen(gate: Gate, tool: str | None, content: Any, keep: _Keep) -> str | None:
    is_stopped = False
    if gate.policy.attachment.watchlist:
        content, is_stopped = await _screen_attachments(gate, content, keep)
    text = result_text(content)
    if reads_documents(gate, tool):
        decision = await keep(await judge_document(gate, text), text)
        if decision.stopped:
            return decision.replacement or WITHHELD
    return text if is_stopped else None


async def _screen_attachments(gate: Gate, content: Any, keep: _Keep) -> tuple[Any, bool]:
    from sayso.guards.attachment.inline import WITHHELD
    from sayso.guards.attachment.pieces import find_pieces

    holder = {"content": copy.deepcopy(content)}
    pieces = await asyncio.to_thread(lambda: list(find_pieces(holder, "content", "tool")))
    judged = list(zip(pieces, await judge_pieces(gate, pieces), strict=True))
    # What is flagged stays out of these records, in shadow mode too.
    for piece, decision in judged:
        if decision.outcome != "allow":
            piece.put(decision.replacement or WITHHELD)
    cleared = result_text(holder["content"])
    kept = [(piece, await keep(decision, cleared)) for piece, decision in judged]
    for piece, decision in kept:
        if decision.stopped:
            piece.put(decision.replacement or WITHHELD)
    is_stopped = any(decision.stopped for _, decision in kept)
    return holder["content"] if is_stopped else content, is_stopped
