"""Draft, review and revise, until all approve or the rounds run out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sayso.core import Decision, InputError, Message
from sayso.guards.answer.conversation import read_question, split_answer
from sayso.guards.answer.critics import review
from sayso.guards.answer.generator import describe_roles, write
from sayso.guards.answer.record import Answer, Round
from sayso.guards.answer.ruling import Ruling
from sayso.guards.answer.settings import AnswerPolicy
from sayso.guards.policy import Policy
from sayso.models import Metered, Model

_NO_MODEL = "the answer guard needs a model. Give the Guard one, as in Guard(model=...)."


async def answer(
    model: Model | None,
    settings: AnswerPolicy,
    ruling: Ruling,
    question: str | Iterable[Any],
    draft: str | None,
) -> Answer:
    """Answer the question, starting from the draft if there is one."""
    if model is None:
        raise InputError(_NO_MODEL)
    messages = read_question(question)
    if draft is not None:
        messages, draft = split_answer(messages, draft)
        if not draft.strip():
            raise InputError("the draft is empty. Give its text, or leave it out.")
    return await _Loop(model, settings, messages, draft).run(ruling)


async def check(
    model: Model | None, settings: AnswerPolicy, ruling: Ruling, question: str | Iterable[Any], given: Any
) -> Decision:
    """Decide on an answer that exists already."""
    try:
        messages, text = split_answer(read_question(question), given)
        if not text.strip():
            return ruling.skipped("the answer holds no text")
        if not settings.has_critics:
            return ruling.decide((), None)
        if model is None:
            raise InputError(_NO_MODEL)
        result = await _Loop(model, settings, messages, text).run(ruling)
    except Exception as error:
        return ruling.errored(error)
    if result.approved and result.text != text:
        # The given text is stopped, so a caller that knows nothing of `replacement` does not send it.
        reason = f"critics objected to the answer; its revision was {result.decision.reason}"
        return replace(
            result.decision, outcome="block", kind="revised", reason=reason, replacement=result.text
        )
    return result.decision


class _Loop:
    """The state of one question, which no other shares."""

    def __init__(
        self, model: Model, settings: AnswerPolicy, messages: Sequence[Message], draft: str | None
    ) -> None:
        self._model = Metered(model)
        self._settings = settings
        self._messages = messages
        self._draft = draft
        self._rounds: list[Round] = []
        self._descriptions: dict[str, str] = {}

    async def run(self, ruling: Ruling) -> Answer:
        failure = None
        try:
            if self._settings.has_critics:
                await self._revise_until_approved()
            elif self._draft is None:
                self._draft = await self._write()
        except Exception as error:
            failure = error
        decision = replace(
            ruling.decide(self._rounds, failure),
            model=self._model.name,
            context_cut=bool(self._rounds) and any(r.shortened for r in self._rounds[-1].reviews),
        )
        text = None if decision.stopped else self._draft
        return Answer(text, decision, tuple(self._rounds), self._model.usage, self._descriptions)

    async def _revise_until_approved(self) -> None:
        for _ in range(self._settings.rounds):
            before = self._model.usage
            if self._draft is None or self._rounds:
                self._draft = await self._write()
            reviews = await review(self._model, self._settings, self._messages, self._draft)
            self._rounds.append(Round(self._draft, reviews, self._model.usage - before))
            # Either all approve, or a critic failed and there is no objection to write against.
            if not self._rounds[-1].having("objected"):
                return

    async def _write(self) -> str:
        if self._settings.rewrite_roles and not self._descriptions:
            self._descriptions = await describe_roles(self._model, self._settings, self._messages)
        rejected = self._rounds[-1] if self._rounds else None
        return await write(self._model, self._settings, self._messages, self._descriptions, rejected)


def exchange(question: Any, answer: Any) -> Iterable[Message]:
    """The conversation for the record, ending with the answer. It is read only if there is a recorder."""
    before, text = split_answer(read_question(question), answer)
    yield from (*before, Message("assistant", text))


def ruling_of(policy: Policy) -> Ruling:
    """How the policy turns the critics' word into a decision."""
    return Ruling(policy.answer.on_unapproved, policy.on_error, policy.shadow)
