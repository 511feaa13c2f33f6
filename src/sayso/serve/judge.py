"""Where the server meets the guards."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from sayso.core import Decision, InputError, Message, Tool, ToolCall
from sayso.formats import to_call, to_messages, to_trace
from sayso.guards.attachment.check import watchlist_stamps
from sayso.guards.attachment.inline import check_piece
from sayso.guards.attachment.pieces import Piece
from sayso.guards.base import errored
from sayso.guards.guard import Guard
from sayso.serve.memory import Memory, fingerprint
from sayso.serve.telemetry import Telemetry
from sayso.serve.wires import Json

Check = Callable[[], Awaitable[Decision]]
TextGuard = Callable[[Sequence[Message], str], Awaitable[Decision]]


@dataclass(frozen=True, slots=True)
class Conversation:
    """What a request says came before. If `problem` is set, it is unknown and nothing can be checked."""

    messages: Sequence[Message] = ()
    tools: Sequence[Tool] = ()
    problem: str | None = None

    @classmethod
    def read(cls, fields: Json) -> "Conversation":
        """From anything that `to_trace` takes."""
        try:
            trace = to_trace(fields, labels=False)
        except InputError as error:
            return cls(problem=str(error))
        return cls(trace.messages, trace.tools)

    def then(self, text: str, calls: Sequence[Json] = ()) -> "Conversation":
        """With the model's next turn. Its calls get the ids by which the audit log will know them."""
        turn = Message("assistant", text, tuple(map(_read_call, calls)))
        return replace(self, messages=to_messages([*self.messages, turn]))


def _read_call(raw: Json) -> ToolCall:
    try:
        return to_call(raw)
    except InputError as error:
        return ToolCall("", "unknown", malformed=str(error))


class Judge:
    """Runs the guards that the policy switches on, each within the policy's deadline."""

    def __init__(self, guard: Guard, telemetry: Telemetry) -> None:
        self.policy = guard.policy
        # The ledger records each decision, with its way in.
        self.guard = guard = guard._unrecorded().prepare()
        self._telemetry = telemetry
        self._known = Memory[Decision]()
        # In order: each is given the text as the one before it left it.
        self.text_guards: dict[str, TextGuard] = {}
        if self.policy.proxy.answers:
            self.text_guards["answer"] = guard.acheck_answer
        if (reader := self.policy.disclosure.reply_to) is not None:
            self.text_guards["disclosure"] = lambda _, text: guard.acheck_disclosure(text, recipient=reader)
        if self.policy.proxy.withhold_links:
            self.text_guards["links"] = guard.acheck_links

    async def call(self, conversation: Conversation, call: ToolCall) -> Decision:
        """Decide on a call that the conversation's last message holds."""
        check = partial(self.guard.acheck, conversation.messages, call, conversation.tools)
        return await self.decide("action", check, conversation.problem, call)

    async def text(self, conversation: Conversation, text: str) -> tuple[list[tuple[Decision, str]], str]:
        """Decide on the model's next words.

        Gives each decision with the text that it was made on, and the text to deliver: empty if withheld.
        """
        judged = []
        for name, check in self.text_guards.items():
            if not text.strip():
                break
            guard = "disclosure" if name == "links" else name
            decision = await self.decide(
                guard, partial(check, conversation.messages, text), conversation.problem
            )
            judged.append((decision, text))
            if decision.stopped:
                text = decision.replacement or ""
        return judged, text

    async def document(self, text: str) -> Decision:
        """Decide on a tool's result."""
        return await self._once("document", fingerprint(text), partial(self.guard.acheck_document, text))

    async def attachments(self, pieces: Sequence[Piece]) -> list[Decision]:
        """Decide on each file and text of a request."""
        stamps = None
        with suppress(OSError):
            stamps = watchlist_stamps(self.policy.attachment)
        keys = [
            (stamps, p.name, p.source, p.media_type, isinstance(p.content, str), fingerprint(p.content))
            for p in pieces
        ]
        distinct = dict(zip(keys, pieces, strict=True))
        checks = (
            self._once("attachment", key, partial(asyncio.to_thread, check_piece, self.policy, piece))
            for key, piece in distinct.items()
        )
        decided = dict(zip(distinct, await asyncio.gather(*checks), strict=True))
        return [decided[key] for key in keys]

    def unchecked(self, tool: str | None, is_exempt: bool, reason: str, call: str | None = None) -> Decision:
        """The record of something that Sayso cannot check, which passes only if the policy exempts it."""
        return Decision(
            guard="proxy",
            call=call,
            tool=tool,
            outcome="allow" if is_exempt else "block",
            status="skipped",
            enforced=not self.policy.shadow,
            kind="policy",
            reason=reason,
        )

    async def decide(
        self, guard: str, check: Check, problem: str | None = None, call: ToolCall | None = None
    ) -> Decision:
        """Run a check within the deadline. A `problem` is why it cannot be run at all."""
        with self._telemetry.step("check") as annotate:
            seconds = self.policy.proxy.check_seconds
            try:
                async with asyncio.timeout(seconds):
                    decision = errored(self.policy, guard, problem, call) if problem else await check()
            except TimeoutError:
                problem = f"the check took more than {seconds:g} s; raise `proxy.check_seconds`"
                decision = errored(self.policy, guard, problem, call)
            for name in ("guard", "outcome", "status", "enforced"):
                annotate(name, getattr(decision, name))
            return decision

    async def _once(self, guard: str, key: Hashable, check: Check) -> Decision:
        """A message comes back with every later request. A failure is not remembered, as it may pass."""
        decision = self._known.get(key) or await self.decide(guard, check)
        if decision.status != "errored":
            self._known.put(key, decision)
        return decision
