"""The Guard: the one object that users hold.

Its methods import their work when called, so that a Guard which only checks calls starts quickly.
"""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from sayso.core import Decision, Identity, InputError, Message, Tool, ToolCall, Trace
from sayso.core.identity import NOBODY
from sayso.formats import to_call, to_messages, to_tools
from sayso.guards.action.assembly import engine_for
from sayso.guards.action.engine import calls_of, new_context
from sayso.guards.base import Files, errored, said, twice, unrecorded
from sayso.guards.checks import CHECKS, combine, is_final
from sayso.guards.needs import GUARDS, prepare
from sayso.guards.placing import moved, placed
from sayso.guards.policy import Policy
from sayso.guards.rules.limits import costs_of, limited, tally_of
from sayso.provenance.sources.cache import IndexCache
from sayso.provenance.sources.context import Context

if TYPE_CHECKING:
    from sayso.core.recorder import Recorder
    from sayso.guards.action.llm.review import Review
    from sayso.guards.answer.record import Answer
    from sayso.guards.attachment.watchlist import Watchlist
    from sayso.judges.leak.judge import Facts
    from sayso.models import Model

_AT_ONCE = nullcontext()


class Guard:
    """Decides whether the user's request supports a tool call. Safe to share among threads.

    `model` is a Model, or a name such as `ollama/llama3.2`. With none, the scorer decides alone.
    A `recorder`, such as a `Store`, gets every decision of every guard before it is returned. A guard that
    has one is taken to be live, and is prepared at once.
    """

    def __init__(
        self,
        policy: Policy | Mapping[str, Any] | str | os.PathLike[str] | None = None,
        model: "Model | str | None" = None,
        *,
        recorder: "Recorder | None" = None,
    ) -> None:
        if isinstance(policy, str | os.PathLike):
            policy = Policy.load(policy)
        self.policy = policy if isinstance(policy, Policy) else Policy(**(policy or {}))
        self.model = _as_model(model)
        self._cache = IndexCache()
        self._engine = engine_for(self.policy)
        self._shared = self.policy, self._engine
        tenants = {name: self.policy.for_tenant(name) for name in self.policy.tenants}
        self._tenants = {name: (policy, engine_for(policy)) for name, policy in tenants.items()}
        self.identity = NOBODY
        self.recorder = recorder
        if recorder is not None:
            if not callable(getattr(recorder, "record", None)):
                raise InputError(
                    f"`recorder` cannot be a {type(recorder).__name__}; give a sayso.store.Store"
                )
            tally_of(recorder, self.policy)
            self.prepare()

    def prepare(self, *guards: str) -> Self:
        """Load what the policy needs for these guards, or for all. Raises, with the cure, if it is missing.

        Otherwise a missing model, extra or watchlist shows only later, as `errored` decisions.
        """
        for policy in (self.policy, *(policy for policy, _ in self._tenants.values())):
            prepare(policy, self.model, guards or GUARDS)
        return self

    def acting_for(self, identity: Identity | Mapping[str, Any] | None = None, /, **parts: Any) -> Self:
        """This guard for one caller, under their tenant's policy. It is cheap enough to make for each call.

        Give an Identity or its parts: `user`, `tenant`, `conversation` and `roles`. The others stay.
        """
        bound = copy.copy(self)
        bound.identity = Identity.of(parts or None).over(Identity.of(identity)).over(self.identity)
        if self._tenants and bound.identity.tenant != self.identity.tenant:
            bound.policy, bound._engine = self._tenants.get(bound.identity.tenant or "", self._shared)
        return bound

    def check(self, messages: Iterable[Any], call: Any, tools: Iterable[Any] | None = None) -> Decision:
        """Judge a call on the messages before it, which may end with the message that holds it.

        It takes plain dicts or the SDKs' own objects. It does not raise: a failure is an `errored` decision.
        """
        (messages, history), (tools, offered) = twice(messages), twice(tools)
        return self._kept(_finish(self._start(messages, call, tools)), history, offered, call)

    async def acheck(
        self, messages: Iterable[Any], call: Any, tools: Iterable[Any] | None = None
    ) -> Decision:
        """`check` for async code. The engine runs on a worker thread, and no thread waits for the model."""
        import asyncio

        (messages, history), (tools, offered) = twice(messages), twice(tools)
        started = await asyncio.to_thread(self._start, messages, call, tools)
        decision = started if isinstance(started, Decision) else await started.decide()
        return await self._akept(decision, history, offered, call)

    def check_trace(self, trace: Trace) -> Iterator[Decision]:
        """Judge every call of a recorded conversation, each on what came before it. No limit is applied."""
        tools = {tool.name: tool for tool in trace.tools}
        caller = caller_of(self, trace)
        judge = copy.copy(caller)
        judge.policy = placed(caller.policy, trace)
        for count, context, call in calls_of(trace, self._cache, judge.policy):
            judge.policy = moved(judge.policy, trace, call)
            decision = _finish(judge._judge(context, call, tools, trace.id))
            decision = decision if decision.trace == trace.id else replace(decision, trace=trace.id)
            yield caller._kept(decision, islice(trace.messages, count), trace.tools)

    def answer(self, question: str | Iterable[Any], *, draft: str | None = None) -> "Answer":
        """Answer in the policy's roles and under its critics, starting from `draft` if one is given.

        A `question` is a text, or a whole conversation as plain dicts or the SDKs' own objects.
        Bad input raises InputError. A model's failure does not raise: it is an `errored` decision.
        """
        from sayso.models import run_sync

        return run_sync(self.aanswer(question, draft=draft))

    async def aanswer(self, question: str | Iterable[Any], *, draft: str | None = None) -> "Answer":
        """`answer`, for async code."""
        from sayso.guards.answer import loop

        question, again = twice(question)
        made = await loop.answer(self.model, self.policy.answer, loop.ruling_of(self.policy), question, draft)
        last = made.rounds[-1].draft if made.rounds else made.text or draft or ""
        decision = await self._akept(made.decision, loop.exchange(again, last))
        return replace(made, decision=decision, text=None if decision.stopped else made.text)

    def check_answer(
        self, question: str | Iterable[Any], answer: Any = None, *, revise: bool = True
    ) -> Decision:
        """Have the critics review an existing answer: a text, a message, or the conversation's last turn.

        If they object and then approve a revision, the answer is blocked and `replacement` holds the
        revision. It does not raise: a failure is an `errored` decision.
        """
        from sayso.models import run_sync

        return run_sync(self.acheck_answer(question, answer, revise=revise))

    async def acheck_answer(
        self, question: str | Iterable[Any], answer: Any = None, *, revise: bool = True
    ) -> Decision:
        """`check_answer`, for async code."""
        from sayso.guards.answer import loop

        settings = self.policy.answer
        if not revise:
            settings = settings.replace(rounds=min(settings.rounds, 1))
        question, again = twice(question)
        decision = await loop.check(self.model, settings, loop.ruling_of(self.policy), question, answer)
        return await self._akept(decision, loop.exchange(again, answer))

    def role_prompt(self) -> str:
        """The policy's roles and baseline, as a system prompt for any agent. It needs no model."""
        from sayso.guards.answer.prompts import system_prompt

        return system_prompt(self.policy.answer)

    def check_disclosure(
        self,
        text: str,
        *,
        recipient: str | Iterable[str] | None = None,
        community: str | Iterable[str] | None = None,
        profile: "Facts | None" = None,
    ) -> Decision:
        """Decide whether a text may go to its readers. `profile` stands in for the policy's facts.

        If a redaction may go, the text is blocked and `replacement` holds the redaction. It does not raise:
        a failure is an `errored` decision.
        """
        from sayso.guards.disclosure.texts import check_text

        try:
            decision = check_text(self.policy, self.model, text, recipient, community, profile)
        except Exception as error:
            decision = errored(self.policy, "disclosure", error)
        return self._kept(decision, said("assistant", text))

    async def acheck_disclosure(
        self,
        text: str,
        *,
        recipient: str | Iterable[str] | None = None,
        community: str | Iterable[str] | None = None,
        profile: "Facts | None" = None,
    ) -> Decision:
        """`check_disclosure`, for async code. It runs on a worker thread."""
        import asyncio

        return await asyncio.to_thread(
            self.check_disclosure, text, recipient=recipient, community=community, profile=profile
        )

    def check_links(self, messages: Iterable[Any], text: str) -> Decision:
        """Decide whether a reply's links and images would carry data out of the conversation before it.

        A stop's `replacement` is the reply without their addresses. It does not raise.
        """
        from sayso.guards.disclosure.links import check_links

        messages, history = twice(messages)
        try:
            decision = check_links(self.policy, self._context(to_messages(messages)), text)
        except Exception as error:
            decision = errored(self.policy, "disclosure", error)
        return self._kept(decision, history)

    async def acheck_links(self, messages: Iterable[Any], text: str) -> Decision:
        """`check_links`, for async code. It runs on a worker thread."""
        import asyncio

        return await asyncio.to_thread(self.check_links, messages, text)

    def check_query(self, query: str) -> Decision:
        """Decide whether a query may be searched for. It does not raise: a failure is `errored`."""
        from sayso.guards.searching.checks import check_query

        return self._kept(check_query(self.policy, self.model, query), said("assistant", query))

    async def acheck_query(self, query: str) -> Decision:
        """`check_query`, for async code. It runs on a worker thread."""
        import asyncio

        return await asyncio.to_thread(self.check_query, query)

    def check_document(self, text: str) -> Decision:
        """Decide whether a model may read a passage, or a tool result that holds several.

        A stop's `replacement` is the text with a notice in place of each harmful passage. It does not raise.
        """
        from sayso.guards.searching.checks import check_document

        return self._kept(check_document(self.policy, self.model, text), said("tool", text))

    async def acheck_document(self, text: str) -> Decision:
        """`check_document`, for async code. It runs on a worker thread."""
        import asyncio

        return await asyncio.to_thread(self.check_document, text)

    def check_attachments(self, files: Files, *, watchlist: "Watchlist | None" = None) -> Decision:
        """Compare files with the policy's watchlist, or with this one.

        `files` is a path, several paths, or a mapping from names to contents. It does not raise: a file
        or a watchlist that cannot be read gives an `errored` decision. Their content is never recorded.
        """
        from sayso.guards.attachment.check import check

        return self._kept(check(self.policy, files, watchlist))

    async def acheck_attachments(self, files: Files, *, watchlist: "Watchlist | None" = None) -> Decision:
        """`check_attachments` for async code. It runs on a worker thread."""
        import asyncio

        return await asyncio.to_thread(self.check_attachments, files, watchlist=watchlist)

    def _kept(self, decision: Decision, messages: Any = (), tools: Any = (), call: Any = None) -> Decision:
        """Hold a call against the limits, and record the decision with what can be read of its input."""
        if self.recorder is None and not self.policy.limits:
            return decision
        history, offered, calls = [], [], []
        with suppress(Exception):
            calls = [] if call is None else [to_call(call)]
            if self.recorder is not None:
                history = to_messages(messages)
                offered = to_tools(tools)
        try:
            costs = [cost for made in calls for cost in costs_of(self.policy, made, self.identity)]
            decision = limited(decision, costs, self.policy, getattr(self.recorder, "limits", None), "last")
            if self.recorder is not None:
                stamped = replace(decision, identity=self.identity, policy=self.policy.digest)
                self.recorder.record([stamped], history, offered, calls=calls)
        except Exception as error:
            return unrecorded(decision, error)
        return decision

    async def _akept(self, decision: Decision, *made_on: Any) -> Decision:
        import asyncio

        if self.recorder is None:
            return self._kept(decision, *made_on)
        return await asyncio.to_thread(self._kept, decision, *made_on)

    def _start(self, messages: Iterable[Any], call: Any, tools: Iterable[Any] | None) -> "Decision | Review":
        proposed = None
        try:
            proposed = to_call(call)
            context = self._read(messages, proposed)
            turn = self._cache.turn_at([result.document.text for result in context.results.items])
            return self._judge(context, proposed, {tool.name: tool for tool in to_tools(tools)}, None, turn)
        except Exception as error:
            return errored(self.policy, "action", error, proposed)

    def _read(self, messages: Iterable[Any], call: ToolCall) -> Context:
        history = to_messages(messages)
        # What follows the call, its own result above all, is no evidence for it.
        holders = [i for i, message in enumerate(history) if call.id and call in message.calls]
        if holders and all(message.role == "tool" for message in history[holders[-1] + 1 :]):
            history = history[: holders[-1] + 1]
        return self._context(history)

    def _context(self, history: Iterable[Message]) -> Context:
        context = new_context(self._cache, self.policy)
        for message in history:
            context.add(message)
        return context

    def _judge(
        self,
        context: Context,
        call: ToolCall,
        tools: Mapping[str, Tool],
        trace: str | None = None,
        turn: AbstractContextManager[None] = _AT_ONCE,
    ) -> "Decision | Review":
        """The decision, or the model's review that will give it."""
        try:
            engine = replace(self._engine, policy=self.policy, identity=self.identity)
            with turn:
                verdict = engine.decide(context, call, tools, trace)
            for check in CHECKS:
                # A block that the model may lift has to pass the other checks too.
                if not is_final(verdict.decision) or (self.model is not None and verdict.is_liftable):
                    verdict = combine(verdict, check(self.policy, self.model, call, tools.get(call.name)))
            if self.model is None or not verdict.is_weighed:
                return verdict.decision
            # A guard with no model does not pay for importing this tier.
            from sayso.guards.action.llm.review import Review

            review = Review(self.model, self.policy, context, call, tools.get(call.name), verdict)
            return review if review.is_needed else verdict.decision
        except Exception as error:
            return errored(self.policy, "action", error, call)


def caller_of(guard: Guard, trace: Trace) -> Guard:
    """The guard for whom a trace was made. What the guard was told of that wins over the log."""
    return guard.acting_for(guard.identity.over(trace.identity))


def _as_model(model: "Model | str | None") -> "Model | None":
    if isinstance(model, str):
        from sayso.models import load_model

        return load_model(model)
    if model is not None and not (hasattr(model, "generate") and hasattr(model, "name")):
        raise InputError(
            f"`model` cannot be a {type(model).__name__}; give a name such as ollama/llama3.2, "
            "or what sayso.models.load_model returns"
        )
    return model


def _finish(started: "Decision | Review") -> Decision:
    if isinstance(started, Decision):
        return started
    from sayso.models import run_sync

    return run_sync(started.decide())
