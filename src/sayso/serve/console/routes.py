"""The console's routes."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from sayso.core import Label, Outcome, Status
from sayso.reports.page import asset
from sayso.serve.console.access import bearer_token, guarded_route, json_response
from sayso.serve.console.views import detail, overview
from sayso.store import Filter, Store
from sayso.store.log import MAX_ID
from sayso.store.tokens import Reviewer

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_OWN_FILES = ("index.html", "console.css", "console.js", "detail.js")
_REPORT_FILES = ("page.css", "browser.css", "evidence.js")


class _Search(BaseModel):
    outcome: Literal[Outcome, "stopped"] | None = None
    status: Status | None = None
    guard: str | None = None
    tool: str | None = None
    way_in: str | None = None
    text: str | None = None
    since: float | None = Field(None, allow_inf_nan=False)
    before: int | None = Field(None, ge=0, le=MAX_ID)
    wrong: bool = False
    user: str | None = None
    tenant: str | None = None
    conversation: str | None = None
    rule: str | None = None
    policy: str | None = None
    limit: int = Field(100, ge=1, le=500)


class _Review(BaseModel):
    label: Label | None
    note: str = Field("", max_length=2000)


def router(store: Store, *, hosts: Iterable[str] = (), prefix: str = "/console") -> APIRouter:
    """The console, for `app.include_router`. Include it before any route that catches every path.

    The page is at `prefix`. Its API needs a token from `store.tokens`, so call `store.tokens.ensure()` at
    the start and show what it returns. It answers under `localhost`, IP addresses and the names in `hosts`.
    """
    routes = APIRouter(prefix=prefix, include_in_schema=False, route_class=guarded_route(hosts))
    _add_page(routes)
    _add_api(routes, store)
    return routes


def _add_page(routes: APIRouter) -> None:
    @routes.get("")
    def enter() -> Response:
        # Relative, so that it holds behind a reverse proxy too.
        return RedirectResponse(f"{routes.prefix.rpartition('/')[2]}/")

    @routes.get("/")
    def page() -> Response:
        return static("index.html")

    @routes.get("/static/{name}")
    def static(name: str) -> Response:
        if name not in _OWN_FILES + _REPORT_FILES:
            raise HTTPException(404, "the console has no such file")
        return Response(_read(name), media_type=_TYPES[name.rpartition(".")[2]])


def _add_api(routes: APIRouter, store: Store) -> None:
    def signed_in(request: Request) -> Reviewer:
        if (holder := store.tokens.holder(bearer_token(request))) is None:
            problem = "the token is missing or not valid; `sayso serve` printed one at its first start"
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        return holder

    person = Depends(signed_in)

    @routes.get("/api/decisions")
    def decisions(search: Annotated[_Search, Query()], who: Reviewer = person) -> Response:
        wanted = Filter(**search.model_dump(exclude={"limit", "tenant"}), tenant=who.tenant or search.tenant)
        page = overview(store, wanted, search.limit, who.tenant)
        return json_response(page | {"reviewer": who.name, "tenant": who.tenant})

    @routes.get("/api/counts")
    def counts(search: Annotated[_Search, Query()], who: Reviewer = person) -> Response:
        tenant = who.tenant or search.tenant
        wanted = Filter(since=search.since, way_in=search.way_in, user=search.user, tenant=tenant)
        return json_response([asdict(count) for count in store.log.counts(wanted)])

    @routes.get("/api/decisions/{entry_id}")
    def decision(entry_id: int, who: Reviewer = person) -> Response:
        return json_response(detail(store, store.log.entry(entry_id, who.tenant)))

    @routes.post("/api/decisions/{entry_id}/review")
    def review(entry_id: int, verdict: _Review, who: Reviewer = person) -> Response:
        entry = store.log.entry(entry_id, who.tenant)
        return json_response(store.log.review(entry.id, verdict.label, who.name, verdict.note).to_dict())

    @routes.get("/api/approvals")
    def pending(who: Reviewer = person) -> Response:
        return json_response([approval.to_dict() for approval in store.approvals.pending(who.tenant)])

    @routes.post("/api/approvals/{approval_id}/{answer}")
    def answer(approval_id: str, answer: Literal["approve", "reject"], who: Reviewer = person) -> Response:
        act = store.approvals.approve if answer == "approve" else store.approvals.reject
        return json_response(act(store.approvals.find_for(approval_id, who.tenant).id, who.name).to_dict())


@cache
def _read(name: str) -> str:
    if name in _REPORT_FILES:
        return asset(name)
    return files("sayso.serve.console").joinpath("static", name).read_text(encoding="utf-8")
