"""One request to a model, from the client's body to the judged reply."""

import asyncio
from collections.abc import Sequence
from typing import Any

from yarl import URL

from sayso.gate.history import Conversation
from sayso.gate.texts import text_guards
from sayso.guards.base import errored
from sayso.serve import notices
from sayso.serve.attachments import Attachments
from sayso.serve.client import Client
from sayso.serve.documents import screen_results
from sayso.serve.errors import ProxyError
from sayso.serve.review import Review
from sayso.serve.services import Caller
from sayso.serve.upstream import Answer, Headers
from sayso.serve.wires import Json, Relay, Wire
from sayso.serve.wires.base import UpstreamFailedError, add_usage, dump, parse
from sayso.serve.wires.sse import Decoder

# Below this, reading the history takes less than handing it to a thread.
_SMALL_BODY = 20_000
# Clients limit the size of headers.
_MOST_IDS = 100
_TOTAL = "sayso_total"


class Exchange:
    """Asks the model, has the reply reviewed, and asks again while everything that it proposes is refused."""

    def __init__(self, caller: Caller, wire: Wire, client: Client, url: URL, headers: Headers) -> None:
        self._caller = caller
        self._services = caller.services
        self._policy = caller.gate.policy
        self._wire = wire
        self._client = client
        self._url = url
        self._headers = headers
        self._reply_headers: Headers = [("content-type", "application/json")]

    async def run(self, request: Json, body: bytes) -> None:
        """Answer the client, or raise a ProxyError."""
        before = await self._admit(request, len(body))
        review = Review(self._caller, self._wire, before)
        if (
            not self._policy.shadow
            and not before.problem
            and (waiting := await self._caller.desk().waiting(before))
        ):
            await self._open_alone(request)
            await self._deliver(await review.resume(waiting, request), review)
            return
        is_edited, notice = await self._screen(request, review)
        if notice:
            await self._open_alone(request)
            blank = self._wire.blank(request)
            self._wire.edit(self._wire.drafts(blank)[0], [], "", notice)
            await self._deliver(blank, review)
            return
        try:
            if (reply := await self._fetch(request, dump(request) if is_edited else body)) is not None:
                await self._deliver(await self._settle(request, reply, review), review)
        except UpstreamFailedError as failure:
            await self._client.end(failure.event)

    async def _open_alone(self, request: Json) -> None:
        """Begin a reply for which the model is not asked."""
        if request.get("stream"):
            await self._client.open(self._wire.relay(True), [])

    async def _screen(self, request: Json, review: Review) -> tuple[bool, str]:
        """Take out of the request what the model may not read.

        Gives whether anything was, and the notice for a user who has just sent it.
        """
        is_on = {"attachment": self._policy.attachment.watchlist, "document": self._policy.document.tools}
        if problem := review.seen.problem:
            unknown = [errored(self._policy, guard, problem) for guard in is_on if is_on[guard]]
            await self._caller.record(unknown, review.seen)
            if any(decision.stopped for decision in unknown):
                raise ProxyError(400, "unchecked_results", f"the history cannot be read: {problem}")
        files, notice, is_cut = Attachments(self._caller), "", False
        if is_on["attachment"]:
            review.seen, notice = await files.screen(
                self._wire, request, review.seen, is_turn=self._wire.is_turn
            )
            review.entries += files.entries
            review.pending += files.pending
        if is_on["document"] and not problem:
            entries, is_cut = await screen_results(self._caller, request, review.seen)
            review.entries += entries
        if is_cut:
            review.seen = await asyncio.to_thread(Conversation.read, self._wire.conversation(request))
        return files.is_edited or is_cut, notice

    async def _admit(self, request: Json, size: int) -> Conversation:
        """Read the history, and refuse a request whose calls could not be checked."""
        if field := self._wire.hidden_history(request):
            problem = f"`{field}` keeps part of the exchange at the provider, where it cannot be checked"
            if not self._policy.shadow:
                raise ProxyError(
                    400, "hidden_history", f"{problem}. Leave it out, and send the whole history."
                )
            before = Conversation(problem=problem)
        elif size < _SMALL_BODY:
            before = Conversation.read(self._wire.conversation(request))
        else:
            before = await asyncio.to_thread(Conversation.read, self._wire.conversation(request))
        await self._admit_provider_tools(request, before)
        return before

    async def _admit_provider_tools(self, request: Json, before: Conversation) -> None:
        reason = "the provider runs this tool, so its calls cannot be checked"
        decisions = [
            self._caller.unchecked(name, self._policy.for_tool(name).outcome == "allow", reason)
            for name in dict.fromkeys(self._wire.provider_tools(request))
        ]
        refused = [decision for decision in decisions if decision.stopped]
        await self._caller.record(refused or decisions, before)
        if refused:
            name = dump(refused[0].tool).decode()
            cure = f'Remove it, or exempt it in the policy with `outcome = "allow"` under [tools.{name}].'
            raise ProxyError(400, "provider_tool", f"the provider runs {name} itself, unchecked. {cure}")

    async def _settle(self, request: Json, reply: Json, review: Review) -> Json:
        """The reply, or a later one, with only what may go."""
        retries = self._policy.proxy.retries
        while True:
            drafts = self._wire.drafts(reply)
            ruled = await asyncio.gather(*(review.rule(reply, draft) for draft in drafts))
            rulings = ruled[0] if len(drafts) == 1 else []
            # A call that could not be checked says nothing about the model, so asking again would not help.
            is_refused = all(r.is_refused and r.ruling.decision.status != "errored" for r in rulings)
            if not (retries and rulings and is_refused):
                break
            retries -= 1
            request = self._wire.retry(
                request, drafts[0], [notices.for_model(r.state, r.ruling.decision) for r in rulings]
            )
            if (again := await self._fetch_again(request)) is None:
                break
            reply = _with_usage(again, reply.get("usage"))
        for draft, rulings in zip(drafts, ruled, strict=True):
            await review.apply(draft, rulings)
        return reply

    async def _fetch(self, request: Json, body: bytes) -> Json | None:
        """The first reply. None if the upstream's error was passed on instead."""
        with self._services.telemetry.step("upstream"), self._caller.gate.host.paused():
            async with self._services.upstream.send("POST", self._url, self._headers, body) as answer:
                self._reply_headers = answer.headers
                if answer.status >= 300:
                    await self._client.whole(answer.status, answer.headers, await answer.read())
                    return None
                if not _is_stream(answer, request):
                    return parse(await answer.read())
                holds_text = bool(text_guards(self._caller.gate)) and not self._policy.shadow
                await self._client.open(relay := self._wire.relay(holds_text), answer.headers)
                return await self._follow(answer, relay)

    async def _fetch_again(self, request: Json) -> Json | None:
        """A later reply. None if there is none to be had, and then the client is told of the stop."""
        self._services.telemetry.retries.inc()
        # The same key would bring back the same reply.
        headers = [pair for pair in self._headers if "idempotency" not in pair[0]]
        relay, has_begun = self._client.relay, False
        try:
            with self._services.telemetry.step("upstream"), self._caller.gate.host.paused():
                async with self._services.upstream.send("POST", self._url, headers, dump(request)) as answer:
                    if answer.status >= 300 or _is_stream(answer, request) != bool(relay):
                        return None
                    self._reply_headers = answer.headers
                    if relay is None:
                        return parse(await answer.read())
                    has_begun = True
                    relay.begin()
                    return await self._follow(answer, relay)
        except ProxyError:
            if has_begun:
                raise
            return None

    async def _follow(self, answer: Answer, relay: Relay) -> Json:
        decoder = Decoder()
        async for chunk in answer.chunks():
            passing = bytearray()
            try:
                for name, data in decoder.feed(chunk):
                    passing += relay.feed(name, data)
            finally:
                await self._client.write(bytes(passing))
        for name, data in decoder.finish():
            await self._client.write(relay.feed(name, data))
        return relay.reply()

    async def _deliver(self, reply: Json, review: Review) -> None:
        if self._client.relay:
            await self._client.end(self._client.relay.close(reply))
            return
        own: dict[str, Sequence[object]] = {
            "x-sayso-entries": review.entries,
            "x-sayso-approvals": review.pending,
        }
        headers = [(name, ",".join(map(str, ids[:_MOST_IDS]))) for name, ids in own.items() if ids]
        await self._client.whole(200, self._reply_headers + headers, dump(reply))


def _is_stream(answer: Answer, request: Json) -> bool:
    kind = answer.content_type
    return kind == "text/event-stream" or (bool(request.get("stream")) and kind != "application/json")


def _with_usage(reply: Json, earlier: Any) -> Json:
    """Agents read `usage` as the size of their context, so the sum that is billed has a key of its own."""
    if not earlier or not isinstance(earlier, dict):
        return reply
    before = {key: value for key, value in earlier.items() if key != _TOTAL}
    last = reply.get("usage") if isinstance(reply.get("usage"), dict) else None
    return reply | {"usage": (last or before) | {_TOTAL: add_usage(earlier.get(_TOTAL, before), last)}}
