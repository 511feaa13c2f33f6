"""From the model's turn to the one that the client may have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sayso.core import Decision
from sayso.gate import Ruling
from sayso.gate.approvals import Admitted
from sayso.gate.history import Conversation
from sayso.gate.texts import judge_reply
from sayso.serve import notices
from sayso.serve.services import Caller
from sayso.serve.wires import Draft, Json, Wire
from sayso.store import Approval

_PAYLOAD_VERSION = 1


@dataclass(slots=True)
class Proposed:
    """One call of a reply. `state` is `allowed`, `blocked`, `crowded`, or that of its approval."""

    raw: Json
    ruling: Ruling
    state: str
    approval: Approval | None = None
    is_repeat: bool = False

    @property
    def is_refused(self) -> bool:
        """No later answer can release it."""
        return self.state in ("blocked", "rejected")


class Review:
    """The replies to one request.

    Each is judged on `seen`: the client's own history, less what the guards withheld from the model. What the
    model was told of an earlier stop quotes the stopped values, and must not become their source.
    """

    def __init__(self, caller: Caller, wire: Wire, before: Conversation) -> None:
        self._caller = caller
        self._gate = caller.gate
        self._desk = caller.desk()
        self._wire = wire
        self._before = self.seen = before
        self.entries: list[int] = []
        self.pending: list[str] = []

    async def rule(self, reply: Json, draft: Draft) -> list[Proposed]:
        """Judge and record a turn's calls, and wait for a person where one is asked."""
        if not draft.calls and not draft.ran:
            return []
        conversation = self.seen.then(draft.text, [*draft.calls, *draft.ran])
        calls = conversation.messages[-1].calls
        made, ran = calls[: len(draft.calls)], calls[len(draft.calls) :]
        admitted = await self._desk.admit(self._before, await self._gate.rule_turn(conversation, made))
        self.entries += [one.ruling.entry for one in admitted if one.ruling.entry]
        why = "the provider ran this call"
        await self._record(
            [self._caller.unchecked(call.name, True, why, call.id) for call in ran], conversation
        )
        proposed = [_proposed(raw, one) for raw, one in zip(draft.calls, admitted, strict=True)]
        await self._ask(reply, [one for one in proposed if one.ruling.asks])
        return proposed

    async def apply(self, draft: Draft, proposed: Sequence[Proposed]) -> None:
        """Judge the turn's text, and leave in the reply only what may go."""
        text, said = await self._text(draft)
        kept = []
        for one in proposed:
            if one.state == "allowed":
                kept.append(one.raw)
            elif one.approval is None:
                said.append(_notice(one.state, one.ruling))
            elif await self._release(one.approval, one.state, said, one.ruling if one.is_repeat else None):
                kept.append(one.raw)
        if text is not None or any(one.state != "allowed" for one in proposed):
            self._wire.edit(draft, kept, text, "\n".join(said))

    async def resume(self, approvals: Sequence[Approval], request: Json) -> Json:
        """The reply to a request that is sent again. The model is not asked, so it cannot change the call."""
        states = await self._desk.hold(approvals)
        said: list[str] = []
        payloads = [
            payload for one in approvals if (payload := await self._release(one, states[one.id], said))
        ]
        kept = [_stored_call(self._wire, payload) for payload in payloads]
        # The stored reply has the reasoning that a provider wants back with the call.
        reply: Json = payloads[0]["reply"] if payloads else self._wire.blank(request)
        drafts = self._wire.drafts(reply)
        holder = next((d for d in drafts if kept and any(call is kept[0] for call in d.calls)), drafts[0])
        for draft in drafts:
            self._wire.edit(draft, kept if draft is holder else [], "", "\n".join(said))
        # Its text and its cost went to the client the first time.
        return reply | {"usage": _zeroed(reply.get("usage"))}

    async def _ask(self, reply: Json, asking: Sequence[Proposed]) -> None:
        if not asking:
            return
        calls = _calls(self._wire, reply)
        for one in (one for one in asking if not one.is_repeat):
            position = next(n for n, call in enumerate(calls) if call is one.raw)
            payload = {"version": _PAYLOAD_VERSION, "reply": reply, "call": position}
            one.approval = await self._desk.ask(self._before, one.ruling.call, one.ruling.entry, payload)
        states = await self._desk.hold([one.approval for one in asking if one.approval])
        for one in asking:
            one.state = states[one.approval.id] if one.approval else "crowded"

    async def _release(
        self, approval: Approval, state: str, said: list[str], repeat: Ruling | None = None
    ) -> Json | None:
        """The stored reply, if its call may go now. Otherwise the reason is added to what is `said`."""
        if state == "pending":
            self.pending.append(approval.id)
        released = await self._desk.release(approval.id, self.seen, repeat) if state == "approved" else None
        if released is None:
            state = "used" if state == "approved" else state
            said.append(notices.for_client(state, approval.call.name, approval=approval.id))
            return None
        ruling, payload = released
        self.entries += [ruling.entry] if ruling.entry else []
        if ruling.decision.stopped:
            said.append(_notice("blocked", ruling))
        return None if ruling.decision.stopped else payload

    async def _text(self, draft: Draft) -> tuple[str | None, list[str]]:
        """The text to put in place of the model's, if any, and the notice that goes with it."""
        judged, text = await judge_reply(self._gate, self.seen, draft.text)
        entries = [await self._record([decision], self.seen.then(words)) for decision, words in judged]
        if not any(decision.stopped for decision, _ in judged):
            return None, []
        return text, [] if text else [notices.for_client("withheld", "", judged[-1][0], entries[-1][0])]

    async def _record(
        self, decisions: Sequence[Decision], conversation: Conversation
    ) -> Sequence[int | None]:
        entries = await self._caller.record(decisions, conversation)
        self.entries += filter(None, entries)
        return entries


def _proposed(raw: Json, admitted: Admitted) -> Proposed:
    state = "blocked" if admitted.ruling.decision.stopped else "allowed"
    approval = admitted.approval if admitted.is_repeat else None
    return Proposed(raw, admitted.ruling, state, approval, admitted.is_repeat)


def _notice(state: str, ruling: Ruling) -> str:
    return notices.for_client(state, ruling.call.name, ruling.decision, ruling.entry)


def _calls(wire: Wire, reply: Json) -> list[Json]:
    return [call for draft in wire.drafts(reply) for call in draft.calls]


def _stored_call(wire: Wire, payload: Json) -> Json:
    position: int = payload["call"]
    return _calls(wire, payload["reply"])[position]


def _zeroed(usage: Any) -> Any:
    if isinstance(usage, dict):
        return {key: _zeroed(value) for key, value in usage.items()}
    return 0 if type(usage) in (int, float) else usage
