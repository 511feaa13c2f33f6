"""The console's routes."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from sayso.core import InputError
from sayso.reports.page import asset
from sayso.serve.console import causes, page, texts
from sayso.serve.console.access import bearer_token, guarded_route, json_response
from sayso.serve.console.inputs import Answer, Note, Poll, Review, Search, Verdict, read_answer, read_key
from sayso.serve.console.views import detail, overview
from sayso.store import Filter, Store
from sayso.store.listing import Item, Listing
from sayso.store.tokens import Reviewer

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_REPORT_FILES = ("page.css", "evidence.js")
_MAX_STOPS, _MAX_CAUSES = 5000, 200


def router(store: Store, *, hosts: Iterable[str] = (), prefix: str = "/console") -> APIRouter:
    """The console, for `app.include_router`. Include it before any route that catches every path.

    The page is at `prefix`. Its API needs a token from `store.tokens`, so call `store.tokens.ensure()` at
    the start and show what it returns. It answers under `localhost`, IP addresses and the names in `hosts`.
    """

    def signed_in(request: Request) -> Reviewer:
        if (holder := store.tokens.holder(bearer_token(request))) is None:
            problem = "the token is missing or not valid; `sayso serve` printed one at its first start"
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        return holder

    routes = APIRouter(prefix=prefix, include_in_schema=False, route_class=guarded_route(hosts))
    _add_files(routes)
    for add in (_add_reading, _add_answering, _add_lists, _add_items):
        add(routes, store, Depends(signed_in))
    return routes


def _add_files(routes: APIRouter) -> None:
    @routes.get("")
    def enter(request: Request) -> Response:
        # Relative, so that it holds behind a reverse proxy too.
        query = request.url.query
        return RedirectResponse(f"{routes.prefix.rpartition('/')[2]}/{query and '?'}{query}")

    @routes.get("/")
    def index() -> Response:
        return static("index.html")

    @routes.get("/static/{name}")
    def static(name: str) -> Response:
        if name not in _files():
            raise HTTPException(404, "the console has no such file")
        return Response(_files()[name], media_type=_TYPES[name.rpartition(".")[2]])


def _add_reading(routes: APIRouter, store: Store, person: Any) -> None:
    @routes.get("/api/decisions")
    def decisions(search: Annotated[Search, Query()], who: Reviewer = person) -> Response:
        found = overview(store, search.filter_for(who.tenant), search.limit, who.tenant)
        return json_response(found | {"reviewer": who.name, "tenant": who.tenant})

    @routes.get("/api/counts")
    def counts(search: Annotated[Search, Query()], who: Reviewer = person) -> Response:
        tenant = who.tenant or search.tenant
        wanted = Filter(since=search.since, way_in=search.way_in, user=search.user, tenant=tenant)
        return json_response([asdict(count) for count in store.log.counts(wanted)])

    @routes.get("/api/decisions/{entry_id}")
    def decision(entry_id: int, who: Reviewer = person) -> Response:
        return json_response(detail(store, store.log.entry(entry_id, who.tenant)))

    @routes.get("/api/approvals")
    def pending(who: Reviewer = person) -> Response:
        return json_response([approval.to_dict() for approval in store.approvals.pending(who.tenant)])


def _add_answering(routes: APIRouter, store: Store, person: Any) -> None:
    @routes.post("/api/approvals/{approval_id}/{answer}")
    def answer(
        approval_id: str,
        answer: Literal["approve", "reject", "withdraw"],
        given: Annotated[Answer, Depends(read_answer)],
        who: Reviewer = person,
    ) -> Response:
        name = store.approvals.find_for(approval_id, who.tenant).id
        if answer == "withdraw":
            return json_response(store.approvals.withdraw(name).to_dict())
        act = store.approvals.approve if answer == "approve" else store.approvals.reject
        return json_response(act(name, who.name, note=given.note, if_pending=given.if_pending).to_dict())

    @routes.post("/api/decisions/{entry_id}/review")
    def review(entry_id: int, given: Review, who: Reviewer = person) -> Response:
        entry = store.log.entry(entry_id, who.tenant)
        return json_response(store.log.review(entry.id, given.label, who.name, given.note).to_dict())

    @routes.post("/api/decisions/{entry_id}/note")
    def note(entry_id: int, given: Note, who: Reviewer = person) -> Response:
        entry = store.log.entry(entry_id, who.tenant)
        return json_response(store.log.annotate(entry.id, given.note).to_dict())

    @routes.post("/api/verdicts")
    def verdicts(given: Verdict, who: Reviewer = person) -> Response:
        store.log.review_all(given.entries, given.label, who.name, who.tenant)
        return json_response({"entries": sorted(set(given.entries))})


def _add_lists(routes: APIRouter, store: Store, person: Any) -> None:
    listing = Listing(store)

    @routes.get("/api/page/list")
    def keys(poll: Annotated[Poll, Query()], who: Reviewer = person) -> Response:
        wanted = poll.filter_for(who.tenant)
        # Read first, so that an entry which comes in between is not passed over.
        found: dict[str, Any] = {"newest": listing.newest(), "waiting": listing.count_waiting(who.tenant)}
        if poll.view == "waiting":
            found["keys"] = listing.waiting(wanted)
        else:
            ids = listing.logged(wanted, poll.limit + 1, poll.after)
            found |= {"keys": ids[: poll.limit], "more": len(ids) > poll.limit}
        return json_response(found | {"reviewer": who.name, "tenant": who.tenant})

    @routes.get("/api/page/causes")
    def by_cause(search: Annotated[Search, Query()], who: Reviewer = person) -> Response:
        newest, stops = listing.newest(), listing.stops(search.filter_for(who.tenant), _MAX_STOPS)
        found = causes.group(stops)
        is_whole = len(stops) < _MAX_STOPS and len(found) <= _MAX_CAUSES
        about = {"newest": newest, "stops": len(stops), "is_whole": is_whole}
        return json_response(about | {"causes": found[:_MAX_CAUSES]})


def _add_items(routes: APIRouter, store: Store, person: Any) -> None:
    listing = Listing(store)

    def find(key: str, tenant: str | None) -> Item:
        wanted = [read_key(key)]
        if isinstance(wanted[0], str) and (asker := store.approvals.find_for(key, tenant).decision):
            wanted.insert(0, asker)
        if not (found := listing.items(wanted, tenant)):
            raise InputError(f"there is no entry {key} for this token; it may have been pruned")
        return found[0]

    @routes.get("/api/page/rows")
    def rows(keys: str, who: Reviewer = person) -> Response:
        wanted = [read_key(key) for key in keys.split(",")[: causes.MAX_COVERED]]
        return json_response([page.row(item) for item in listing.items(wanted, who.tenant)])

    @routes.get("/api/page/decision")
    def decision(key: str, who: Reviewer = person) -> Response:
        item = find(key, who.tenant)
        return json_response(page.decision(item, page.case_of(store, item)))

    @routes.get("/api/page/text")
    def text(
        key: str, part: str, start: Annotated[int, Query(ge=0)], end: int, who: Reviewer = person
    ) -> Response:
        whole = page.texts_of(page.case_of(store, find(key, who.tenant))).get(part)
        if whole is None:
            raise InputError(f"entry {key} has no text {part!r}")
        return json_response(texts.piece(whole, start, min(max(end, start), start + texts.MAX_PIECE)))


@cache
def _files() -> dict[str, str]:
    folder = files("sayso.serve.console") / "static"
    own = (file for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES)
    return {file.name: file.read_text(encoding="utf-8") for file in own} | {
        n: asset(n) for n in _REPORT_FILES
    }
