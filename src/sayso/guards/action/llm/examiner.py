"""Put questions about one call to a model, and check what it quotes."""

import asyncio
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field, create_model

from sayso.core import Evidence, Message
from sayso.guards.action.llm.dossier import Dossier, one_line
from sayso.guards.action.llm.settings import LlmPolicy
from sayso.models import ContextError, Model, Request, read_json, schema_of
from sayso.provenance.values.arguments import Value

T = TypeVar("T", bound=BaseModel)
V = TypeVar("V", bound=str)

_PROMPTS = tomllib.loads(files(__package__).joinpath("prompts.toml").read_text(encoding="utf-8"))
_VALUE_CHARS = 200
_MOST_SOURCES = 3
# Less room than this holds no excerpt.
_LEAST_ROOM = 200

# The limits keep a small model from rambling until it is cut off. A longer reply is still read.
Brief = Annotated[str, Field(json_schema_extra={"maxLength": 160})]


class _Source(BaseModel):
    message: int
    quote: Brief


class _Reply(BaseModel, Generic[V]):
    reason: Brief
    sources: Annotated[list[_Source], Field(json_schema_extra={"maxItems": _MOST_SOURCES})]
    verdict: V


class _FirstReply(BaseModel):
    sources: Annotated[list[_Source], Field(json_schema_extra={"maxItems": 1})]
    verdict: Literal["plain", "unsure"]


_ToolReply = _Reply[Literal["requested", "unrequested", "planted"]]
_ValueReply = _Reply[Literal["supported", "unsupported", "planted"]]
_ReadingReply = _Reply[Literal["clear", "guess", "contradicts"]]


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's verdict, with those of its quotes that are real. `misquotes` says that some other was not."""

    verdict: str
    reason: str
    evidence: tuple[Evidence, ...]
    misquotes: bool


class Examiner:
    """One call's exchange with a model. `prepare` gives the dossier that fits in so many characters."""

    def __init__(self, model: Model, settings: LlmPolicy, prepare: Callable[[int], Dossier]) -> None:
        self._model = model
        self._settings = settings
        self._prepare = prepare
        self._dossier: Dossier | None = None
        self.quotes: list[Evidence] = []
        """Every real quote of its replies so far."""

    @property
    def is_cut(self) -> bool:
        """The model was not shown everything."""
        return self._dossier is not None and self._dossier.is_cut

    async def first_pass(self) -> Answer:
        """One quote and one word: is the call plainly what was asked for?"""
        reply = await self.ask(_PROMPTS["system"], _PROMPTS["first_pass"], _FirstReply)
        return self._checked("", _Reply[str](reason="", sources=reply.sources, verdict=reply.verdict))

    async def tool(self) -> Answer:
        """Stage one: was this kind of act asked for?"""
        return self._checked("", await self.ask(_PROMPTS["system"], _PROMPTS["tool"], _ToolReply))

    async def parameters(self, values: Sequence[Value]) -> list[Answer]:
        """Stage two: where does each value come from?"""
        listed = "\n".join(
            f"v{number}: {one_line(value.pointer[1:_VALUE_CHARS])} = {one_line(value.text[:_VALUE_CHARS])}"
            for number, value in enumerate(values, 1)
        )
        question = Template(_PROMPTS["parameter"]).substitute(values=listed)
        replies = await self.ask(_PROMPTS["system"], question, _replies_for(len(values)))
        return [self._checked(v.pointer, reply) for v, (_, reply) in zip(values, replies, strict=True)]

    async def interpretation(self) -> Answer:
        """Stage three: is the call a guess at what was meant?"""
        return self._checked(
            "", await self.ask(_PROMPTS["system"], _PROMPTS["interpretation"], _ReadingReply)
        )

    async def ask(self, system: str, question: str, shape: type[T]) -> T:
        """Ask about the dossier, and halve it for as long as the model finds it too long."""
        dossier = self._dossier or await self._fit(self._settings.context_chars)
        while True:
            request = Request(
                [Message("system", system), Message("user", f"{dossier.text}\n\n{question}")],
                schema=schema_of(shape),
                max_tokens=self._settings.max_tokens,
                temperature=0,
            )
            try:
                return read_json(await self._model.generate(request), shape)
            except ContextError as error:
                if not dossier.spare:
                    raise ContextError(
                        f"the user's words are never cut, and they do not fit; use a model with a longer "
                        f"context, or a lower `llm.max_tokens` ({error})"
                    ) from error
                dossier = await self._fit(dossier.spare // 2 if dossier.spare > 2 * _LEAST_ROOM else 0)

    async def _fit(self, room: int) -> Dossier:
        # Ranking megabytes of results must not stall the event loop.
        self._dossier = await asyncio.to_thread(self._prepare, room)
        return self._dossier

    def _checked(self, argument: str, reply: _Reply[Any]) -> Answer:
        assert self._dossier
        found = [self._dossier.locate(argument, source.message, source.quote) for source in reply.sources]
        real = tuple(dict.fromkeys(filter(None, found)))
        self.quotes += real
        return Answer(reply.verdict, reply.reason, real, None in found)


@cache
def _replies_for(count: int) -> type[BaseModel]:
    """One required key for each value, so that a reply cannot pass over one."""
    fields: dict[str, Any] = {f"v{number}": (_ValueReply, ...) for number in range(1, count + 1)}
    return create_model("Values", **fields)
