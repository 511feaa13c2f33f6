"""`POST /v1/check`: decisions for agents that call their model themselves, in any language."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, StrictBool, ValidationError
from starlette.requests import ClientDisconnect

from sayso.core import Decision, InputError, Message, Role, ToolCall
from sayso.formats import to_call
from sayso.gate import Ruling
from sayso.gate.approvals import Admitted, Desk
from sayso.gate.gate import Check
from sayso.gate.history import Conversation
from sayso.guards.attachment.pieces import decode
from sayso.guards.guard import Guard
from sayso.serve.client import read_json, refuse_pages, unless_gone
from sayso.serve.errors import ProxyError
from sayso.serve.services import Caller, Services
from sayso.serve.wires import Json
from sayso.serve.wires.base import dump
from sayso.store import Approval

_FIELDS_OF_OTHERS = ("text", "files", "recipient", "community")
EXAMPLE = {
    "messages": [{"role": "user", "content": "Email ana@harbor.example that I am late."}],
    "call": {
        "id": "call_1",
        "name": "send_email",
        "arguments": {"to": "ana@harbor.example", "body": "I am late."},
    },
}


class CheckRequest(BaseModel):
    """A trace. A provider's request, with `system`, or `instructions` and `input`, is read as well."""

    guard: Literal["action", "answer", "query", "document", "disclosure", "attachment"] = Field(
        "action", description="`action` judges calls, with the policy's query and disclosure guards."
    )
    messages: list[Any] | None = Field(None, description="The conversation, in any format that Sayso reads.")
    tools: list[Any] | None = Field(None, description="The tools on offer.")
    call: Json | None = Field(
        None, description="The call to judge. If absent: those of the agent's last turn."
    )
    identity: Json | None = Field(
        None, description="Whom the agent acts for: `user`, `tenant`, `conversation` and a list of `roles`."
    )
    approvals: StrictBool = Field(True, description="Open an approval for an `ask`. False if the agent asks.")
    text: str | None = Field(None, description="What the answer, query, document or disclosure guard judges.")
    recipient: str | list[str] | None = Field(None, description="For `disclosure`: who will read the text.")
    community: str | list[str] | None = Field(None, description="For `disclosure`: where it will be posted.")
    files: dict[str, str] | None = Field(
        None, description="For `attachment`: each file's text or `data:` URL, under its name."
    )


class CheckResult(BaseModel):
    """A decision, and its place in the audit log."""

    decision: Decision = Field(description="As `sayso check --json` prints it.")
    run: bool = Field(description="It may run or be sent: it is allowed, just approved, or in shadow mode.")
    entry: int | None = Field(description="The decision's id in the audit log.")
    approval: str | None = Field(
        description="The approval that an `ask` opened. Check again to use it, once."
    )
    approval_state: str | None = Field(description="pending, rejected or used.")
    refusal: str | None = Field(
        description="For a call that neither runs nor waits: what to give the model as its result."
    )


class CheckReply(BaseModel):
    """A result for each call, in order. Any other guard gives one."""

    results: list[CheckResult]


def router(services: Services) -> APIRouter:
    """The decision API."""
    routes = APIRouter()
    # The body is read here, under the limit on its size, so FastAPI does not see its schema.
    content = {"application/json": {"schema": CheckRequest.model_json_schema(), "example": EXAMPLE}}
    extra = {"requestBody": {"required": True, "content": content}}

    @routes.post("/v1/check", response_model=CheckReply, openapi_extra=extra, operation_id="check")
    async def check(request: Request) -> Response:
        """Judge calls, a text or files, and record that. Any status but 200 means that nothing may go."""
        try:
            with services.telemetry.step("request", request.headers):
                results = await _check(services, request)
        except ClientDisconnect:
            services.telemetry.requests.labels("check", 499).inc()
            return Response(status_code=499)
        except ProxyError as error:
            services.telemetry.requests.labels("check", error.status).inc()
            raise
        services.telemetry.requests.labels("check", 200).inc()
        return Response(dump({"results": results}), media_type="application/json")

    return routes


async def _check(services: Services, request: Request) -> list[Json]:
    refuse_pages(request)
    raw = await services.admit(request)
    body = read_json(raw)
    caller = services.caller("api", request, "/check", body, len(raw))
    try:
        given = CheckRequest.model_validate(body)
        if given.guard != "action":
            return [await _check_other(caller, given, body)]
        if stray := [name for name in _FIELDS_OF_OTHERS if getattr(given, name) is not None]:
            raise InputError(f"`{stray[0]}` is not judged with calls; name the `guard` that it is for")
        gate = caller.gate if given.approvals else caller.gate.unanswered()
        with services.queues.counted("check"):
            conversation, calls = await asyncio.to_thread(_read, body, given.call)
    except ValidationError as error:
        first = error.errors()[0]
        raise ProxyError(400, "bad_request", f"`{first['loc'][0]}`: {first['msg']}. See /docs.") from None
    except InputError as error:
        raise ProxyError(400, "bad_request", f"{error}. See /docs.") from None
    judged = await unless_gone(request.receive, gate.rule_turn(conversation, calls))
    if not given.approvals:
        return [_result(ruling) for ruling in await gate.admit_turn(judged)]
    desk, before = caller.desk(), replace(conversation, messages=conversation.messages[:-1])
    pairs = zip(judged, await desk.admit(before, judged), strict=True)
    return [await _asked(desk, before, own, admitted) for own, admitted in pairs]


async def _asked(desk: Desk, before: Conversation, judged: Ruling, admitted: Admitted) -> Json:
    """Open the call's approval, if it needs one. A release is reported with the guard's own decision."""
    ruling, approval = admitted.ruling, admitted.approval
    if ruling.is_approved and not ruling.decision.stopped:
        return _result(replace(judged, entry=ruling.entry), approval) | {"run": True, "refusal": None}
    if ruling.asks and approval is None:
        approval = await desk.ask(before, ruling.call, ruling.entry)
    return _result(ruling, approval)


def _result(ruling: Ruling, approval: Approval | None = None) -> Json:
    runs = not ruling.decision.stopped
    # An approval that was given between the two looks is used by the next check.
    state = approval and ("pending" if approval.state == "approved" else approval.state)
    is_refused = not runs and ruling.decision.call and state != "pending"
    return {
        "decision": ruling.decision.to_dict(),
        "run": runs,
        "entry": ruling.entry,
        "approval": approval and approval.id,
        "approval_state": state,
        "refusal": ruling.refusal if is_refused else None,
    }


async def _check_other(caller: Caller, given: CheckRequest, body: Json) -> Json:
    """A guard on text or files. `messages` is the question for an answer, and otherwise for the log alone."""
    judged = "files" if given.guard == "attachment" else "text"
    taken = {judged, *(("recipient", "community") if given.guard == "disclosure" else ())}
    if stray := [n for n in ("call", *_FIELDS_OF_OTHERS) if n not in taken and getattr(given, n) is not None]:
        raise InputError(f"the {given.guard} guard does not judge `{stray[0]}`; send it in another request")
    if getattr(given, judged) in (None, {}):
        raise InputError(f"there is nothing for the {given.guard} guard to judge; give `{judged}`")
    has_history = given.guard == "answer" or given.messages or body.get("input")
    conversation = await asyncio.to_thread(_history, body) if has_history else Conversation()
    check = await asyncio.to_thread(_bind, caller.gate.guard, given, conversation)
    decision = await caller.gate.decide(given.guard, check)
    if given.text is not None:
        role: Role = "tool" if given.guard == "document" else "assistant"
        if [(last.role, last.text) for last in conversation.messages[-1:]] != [(role, given.text)]:
            conversation = replace(conversation, messages=[*conversation.messages, Message(role, given.text)])
    [kept] = await caller.gate.keep([decision], conversation)
    return _result(kept)


def _bind(guard: Guard, given: CheckRequest, conversation: Conversation) -> Check:
    words = given.text or ""
    files = {
        name: decode(content) if content[:5].lower() == "data:" else content
        for name, content in (given.files or {}).items()
    }
    checks: dict[str, Check] = {
        "answer": partial(guard.acheck_answer, conversation.messages, words),
        "query": partial(guard.acheck_query, words),
        "document": partial(guard.acheck_document, words),
        "disclosure": partial(
            guard.acheck_disclosure, words, recipient=given.recipient, community=given.community
        ),
        "attachment": partial(guard.acheck_attachments, files),
    }
    return checks[given.guard]


def _history(body: Json) -> Conversation:
    conversation = Conversation.read(body)
    if conversation.problem:
        raise InputError(conversation.problem)
    return conversation


def _read(body: Json, raw: Json | None) -> tuple[Conversation, tuple[ToolCall, ...]]:
    """The conversation up to the turn that holds the calls, and those calls."""
    conversation = _history(body)
    turn = conversation.last_turn()
    held = turn.messages[-1].calls if turn.messages else ()
    if raw is not None:
        call = to_call(raw)
        # A caller may ask about a call that has run, and then its own result is no evidence for it.
        conversation, call = (turn if call.id and call in held else conversation).up_to(call)
        return conversation, (call,)
    if not held:
        raise InputError(
            "there is no call to judge; give `call`, or end `messages` with the turn that holds it"
        )
    return turn, held
