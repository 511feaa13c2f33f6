"""The attachment guard on a request's files and texts, before the provider gets them."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from email import policy
from email.parser import BytesParser

from sayso.core import Decision, ToolCall
from sayso.formats.calls import is_call_type
from sayso.formats.values import first_of
from sayso.gate.history import Conversation
from sayso.gate.memory import fingerprint
from sayso.gate.texts import judge_pieces
from sayso.guards.attachment.inline import WITHHELD
from sayso.guards.attachment.pieces import Piece, find_pieces, media_type_of
from sayso.serve import notices
from sayso.serve.errors import ProxyError
from sayso.serve.services import Caller
from sayso.serve.wires import Json, Wire
from sayso.serve.wires.base import history, is_result, offered


@dataclass(slots=True)
class _Item:
    """A piece of a request. It is new if the model has not replied to it, and last if nothing follows it."""

    piece: Piece
    is_new: bool
    is_last: bool = False
    call: str | None = None


@dataclass(slots=True)
class _Judged:
    item: _Item
    decision: Decision
    entry: int | None = None
    approval: str | None = None
    state: str = "blocked"

    @property
    def is_stopped(self) -> bool:
        return self.decision.stopped and self.state != "approved"

    @property
    def question(self) -> ToolCall:
        """What a person approves: this content, in any request with the same key, until it expires."""
        piece = self.item.piece
        return ToolCall("", "attachment", {"file": piece.name, "sha256": fingerprint(piece.content)})

    @property
    def notice(self) -> str:
        state = "attachment_pending" if self.state == "pending" else "attachment"
        return notices.for_client(state, "", self.decision, self.entry, self.approval)


class Attachments:
    """One request's. `entries` and `pending` are what it added to the audit log and to the approvals."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._desk = caller.desk("attachment")
        self.entries: list[int] = []
        self.pending: list[str] = []
        self.is_edited = False

    async def screen(
        self, wire: Wire, request: Json, before: Conversation, *, is_turn: bool = True
    ) -> tuple[Conversation, str]:
        """Put a notice in place of each piece that is stopped, and give the history as the model will see it.

        If the user has just sent such a piece, it also gives what they are told in place of an answer.
        Later turns go on without the piece, since the client keeps it and sends it again.
        """
        items = list(_items(request))
        judged = await self._decide(items if is_turn else [_Item(item.piece, False) for item in items])
        tools = {call.id: call.name for message in before.messages for call in message.calls}
        for one in judged:
            one.decision = replace(one.decision, call=one.item.call, tool=tools.get(one.item.call or ""))
        flagged = [one for one in judged if one.decision.outcome != "allow"]
        if not flagged:
            await self._settle(judged, before)
            return before, ""
        # What was flagged stays out of these records, in shadow mode too.
        undo = _withhold(flagged, wire)
        cleared = await _read(wire, request, before)
        await self._settle(judged, cleared)
        stopped = [one for one in flagged if one.is_stopped]
        self.is_edited = bool(stopped)
        if len(stopped) < len(flagged):
            undo()
            _withhold(stopped, wire)
            cleared = await _read(wire, request, before) if stopped else before
        just_sent = (one for one in stopped if one.item.is_last and one.item.piece.source == "user")
        return cleared, "\n".join(one.notice for one in just_sent)

    async def screen_upload(self, content_type: str, body: bytes) -> None:
        """Refuse a form that holds a file which is stopped."""
        judged = await self._decide(await asyncio.to_thread(_form, content_type, body))
        await self._settle(judged, Conversation())
        if stopped := [one.notice for one in judged if one.is_stopped]:
            raise ProxyError(400, "stopped_attachment", " ".join(stopped).removeprefix("Sayso "))

    async def _decide(self, items: Sequence[_Item]) -> list[_Judged]:
        decisions = await judge_pieces(self._caller.gate, [item.piece for item in items])
        return [_Judged(item, decision) for item, decision in zip(items, decisions, strict=True)]

    async def _settle(self, judged: Sequence[_Judged], conversation: Conversation) -> None:
        """Record what is news, and wait for a person where a new piece asks for one."""
        found = [(one.decision, one.item.is_new, one.question.arguments["sha256"]) for one in judged]
        entries = await self._caller.record_news(found, conversation)
        self.entries += filter(None, entries)
        for one, entry in zip(judged, entries, strict=True):
            one.entry = entry
        asking = [one for one in judged if one.decision.stopped and one.decision.outcome == "ask"]
        if not asking:
            return
        nothing = Conversation()
        opened = [await self._desk.ask(nothing, one.question, one.entry) for one in asking if one.item.is_new]
        await self._desk.hold([approval for approval in opened if approval])
        for approval in await self._desk.waiting(nothing):
            for one in (one for one in asking if one.question.arguments == approval.call.arguments):
                one.approval, one.state = approval.id, approval.state
                self.pending += [approval.id] if approval.state == "pending" else []


def _items(request: Json) -> Iterator[_Item]:
    turns = history(request)
    replies = (
        at
        for at, turn in enumerate(turns)
        if turn.get("role") == "assistant" or is_call_type(str(turn.get("type")))
    )
    last_reply = max(replies, default=-1)
    for key, role in (("system", "system"), ("instructions", "system"), ("input", "user")):
        if request.get(key) and (key != "input" or isinstance(request[key], str)):
            yield from (_Item(piece, last_reply < 0, True) for piece in find_pieces(request, key, role))
    for at, turn in enumerate(turns):
        role = "tool" if is_result(turn) else str(turn.get("role") or "tool")
        for key in (key for key in ("content", "output") if turn.get(key)):
            for piece, holder in _by_holder(turn, key, role):
                call = first_of(holder, "tool_use_id", "tool_call_id", "call_id")
                yield _Item(piece, at > last_reply, at == len(turns) - 1, call and str(call))


def _by_holder(turn: Json, key: str, role: str) -> Iterator[tuple[Piece, Json]]:
    """Anthropic's results are blocks of the user's turn, and each names its own call."""
    parts = turn[key]
    if not any(map(is_result, offered(parts))):
        yield from ((piece, turn) for piece in find_pieces(turn, key, role))
        return
    for at, part in enumerate(parts):
        yield from (
            (piece, part if isinstance(part, dict) else turn) for piece in find_pieces(parts, at, role)
        )


def _withhold(judged: Sequence[_Judged], wire: Wire) -> Callable[[], None]:
    """Edit the request, and give what undoes that."""
    pieces = [one.item.piece for one in judged]
    originals = [piece.holder[piece.key] for piece in pieces]
    for piece, one in zip(pieces, judged, strict=True):
        piece.put(one.decision.replacement or WITHHELD, wire.text_part)

    def undo() -> None:
        for piece, original in zip(pieces, originals, strict=True):
            piece.holder[piece.key] = original

    return undo


async def _read(wire: Wire, request: Json, before: Conversation) -> Conversation:
    return (
        before if before.problem else await asyncio.to_thread(Conversation.read, wire.conversation(request))
    )


def _form(content_type: str, body: bytes) -> list[_Item]:
    """The parts of a form. A body that is no form is one file. A plain field is recorded only if stopped."""
    head = f"Content-Type: {content_type}\r\n\r\n".encode("latin-1")
    form = BytesParser(policy=policy.HTTP).parsebytes(head + body)
    if not form.is_multipart() or form.defects:
        return [_Item(Piece("upload", "user", body, "application/octet-stream"), True)]
    items = []
    for part in (part for part in form.walk() if not part.is_multipart()):
        content, name = part.get_payload(decode=True), part.get_filename()
        data = content if isinstance(content, bytes) else b""
        if name is not None:
            stated = part.get_content_type()
            media_type = media_type_of(name) if stated == "application/octet-stream" else stated
            items.append(_Item(Piece(name, "user", data, media_type), True))
        elif data.strip():
            items.append(_Item(Piece("a field of the form", "user", data.decode(errors="replace")), False))
    return items
