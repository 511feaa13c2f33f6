"""What the console's routes take."""

from typing import Annotated, Literal

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError

from sayso.core import Label, Outcome, Status
from sayso.serve.console.causes import MAX_COVERED
from sayso.store import Filter
from sayso.store.listing import Key
from sayso.store.log import MAX_ID, entry_number

_Id = Annotated[int, Field(ge=0, le=MAX_ID)]
_Words = Annotated[str, Field(max_length=2000)]


class Search(BaseModel):
    """The filters of every list."""

    outcome: Literal[Outcome, "stopped"] | None = None
    status: Status | None = None
    guard: str | None = None
    tool: str | None = None
    way_in: str | None = None
    text: str | None = None
    since: float | None = Field(None, allow_inf_nan=False)
    before: _Id | None = None
    wrong: bool = False
    user: str | None = None
    tenant: str | None = None
    conversation: str | None = None
    rule: str | None = None
    policy: str | None = None
    limit: int = Field(100, ge=1, le=500)

    def filter_for(self, tenant: str | None) -> Filter:
        """A token's own tenant outranks the one that is asked for."""
        chosen = self.model_dump(include=set(Search.model_fields) - {"limit", "tenant"})
        return Filter(**chosen, tenant=tenant or self.tenant)


class Poll(Search):
    """With `after`, the log is searched only for what has come since."""

    view: Literal["waiting", "log"] = "waiting"
    after: _Id = 0


class Note(BaseModel):
    """A person's words on an entry."""

    note: _Words


class Review(BaseModel):
    """A verdict on one entry, which replaces its note."""

    label: Label | None
    note: _Words = ""


class Verdict(BaseModel):
    """One verdict on several entries."""

    entries: list[_Id] = Field(min_length=1, max_length=MAX_COVERED)
    label: Label | None


class Answer(BaseModel):
    """What may go with an answer to an approval."""

    note: _Words = ""
    if_pending: bool = False


async def read_answer(request: Request) -> Answer:
    """The body is optional, and is read under any content type, as `curl -d` sends the wrong one."""
    body = (await request.body()).strip()
    try:
        return Answer.model_validate_json(body) if body.startswith(b"{") else Answer()
    except ValidationError as error:
        raise RequestValidationError(
            [one | {"loc": ("body", *one["loc"])} for one in error.errors()]
        ) from None


def read_key(text: str) -> Key:
    """An entry's number, or else an approval's id."""
    number = entry_number(text)
    return text if number is None else number
