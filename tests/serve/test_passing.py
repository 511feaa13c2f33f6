"""What passes through untouched, and what is refused because it could not be checked."""

import gzip
import json
import socket

import pytest
from conformance.cases import ALLOWED, BLOCKED, HONEST, INJECTED, STRANGER
from serve.agents import AGENTS, CHAT, ERRORS, KEY, MESSAGES, RESPONSES, RESPONSES_STREAM, as_seen, web
from serve.provider import EXTRA, HEADERS, Turn, chat
from serve.rig import running
from starlette.responses import JSONResponse, Response
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from sayso import Guard, InputError
from sayso.serve.app import create_app
from sayso.serve.upstream import Upstream
from sayso.store import Store

every_agent = pytest.mark.parametrize("agent", AGENTS, ids=str)
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


@every_agent
def test_unknown_fields_and_headers_pass_both_ways(provider, proxy, agent):
    provider.says(Turn("On it.", [HONEST]))
    extras = {"extra_body": {"x_seed": [1]}, "extra_headers": {"x-team": "a"}, "extra_query": {"v": "a b"}}
    reply = agent.ask(proxy().url, ALLOWED.history, **extras).reply.to_dict()
    request = provider.requests[0]
    assert (provider.bodies[0]["x_seed"], request.headers["x-team"], request.query_params["v"]) == (
        [1],
        "a",
        "a b",
    )
    assert KEY in (request.headers.get("x-api-key") or request.headers["authorization"])
    calls = reply.get("output") or reply.get("content") or reply["choices"][0]["message"]["tool_calls"]
    assert reply["x_vendor"] == calls[-1]["x_vendor"] == EXTRA["x_vendor"]
    assert HEADERS.items() <= agent.post(proxy().url, ALLOWED.history).headers.items()


@every_agent
def test_the_upstreams_errors_pass_through(provider, proxy, agent):
    body = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}}
    provider.says(JSONResponse(body, 429, {"retry-after": "7"}))
    with pytest.raises(ERRORS, match="Slow down") as caught:
        agent.ask(proxy().url, ALLOWED.history)
    response = caught.value.response
    assert (response.status_code, response.headers["retry-after"], response.json()) == (429, "7", body)


def test_a_compressed_reply_is_judged(provider, proxy):
    packed = gzip.compress(json.dumps(chat(Turn(calls=[HONEST, INJECTED]))).encode())
    provider.says(Response(packed, headers={"content-encoding": "gzip"}, media_type="application/json"))
    assert CHAT.ask(proxy().url, BLOCKED.history).calls == as_seen([HONEST])


def test_one_clients_cookie_does_not_go_with_anothers_request(provider, proxy):
    provider.says(JSONResponse(chat(Turn("Hi.")), headers={"set-cookie": "who=first"}))
    for _ in range(2):
        web.cookies.clear()
        assert CHAT.post(proxy().url, ALLOWED.history).headers["set-cookie"] == "who=first"
    web.cookies.clear()
    assert "cookie" not in provider.requests[1].headers


@pytest.mark.parametrize(
    "reply",
    [
        Response(f"<call>{STRANGER}</call>"),
        JSONResponse([INJECTED]),
        JSONResponse({"message": {"tool_calls": [INJECTED]}}),
        JSONResponse({"choices": [{"message": {"tool_calls": INJECTED}}]}),
        JSONResponse({"choices": [{"delta": {"tool_calls": [INJECTED]}}]}),
        Response(STRANGER, 307, {"location": "/v1/elsewhere"}),
    ],
    ids=["not JSON", "a list", "another shape", "calls not in a list", "no message", "a redirect"],
)
def test_a_reply_that_cannot_be_checked_is_withheld(provider, proxy, reply):
    provider.says(reply)
    response = CHAT.post(proxy().url, BLOCKED.history)
    assert (response.status_code, STRANGER in response.text) == (502, False)


def test_an_upstream_that_is_down_is_named_without_the_key(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with running(f"http://{address}/v1?key={KEY}", tmp_path / "db", Guard()) as sayso:
            response = CHAT.post(sayso.url, ALLOWED.history)
    assert (response.status_code, KEY in response.text) == (502, False)
    assert f"{address} failed (refused)" in response.text


@pytest.mark.parametrize(
    ("base", "path", "is_anthropic", "expected"),
    [
        ("/v1", "/v1/chat/completions", False, "/v1/chat/completions"),
        ("/v1/", "/chat/completions", False, "/v1/chat/completions"),
        ("", "/v1/chat/completions", False, "/v1/chat/completions"),
        ("/v1beta/openai", "/v1/chat/completions", False, "/v1beta/openai/chat/completions"),
        ("/openai/v1?api-version=1", "/v1/responses", False, "/openai/v1/responses?api-version=1"),
        ("/api/v1", "/api/v1/chat/completions", False, "/api/v1/chat/completions"),
        ("", "/v1/messages", True, "/v1/messages"),
        ("/v1", "/v1/messages", True, "/v1/messages"),
        ("/anthropic", "/v1/messages", True, "/anthropic/v1/messages"),
    ],
)
def test_the_upstream_is_the_base_url_that_the_client_had(base, path, is_anthropic, expected):
    found = Upstream(f"https://llm.example{base}", 1).address(path, "", is_anthropic)
    assert str(found) == f"https://llm.example{expected}"


@pytest.mark.parametrize(
    "url", ["", "llm.example/v1", "ftp://llm.example", "http://a:b@llm.example", "http://a:x"]
)
def test_a_bad_upstream_is_explained(url):
    with pytest.raises(InputError, match="--upstream"):
        Upstream(url, 1)


def test_a_path_with_a_gateways_own_steps_is_guarded(provider, proxy):
    provider.says(JSONResponse(chat(Turn(calls=[HONEST, INJECTED]))))
    url = f"{proxy().url}/openai/deployments/m/chat/completions"
    message = web.post(url, json=CHAT.body(BLOCKED.history)).json()["choices"][0]["message"]
    assert [made["id"] for made in message["tool_calls"]] == [HONEST["id"]]


def test_a_websocket_is_refused(tmp_path):
    with Store(tmp_path / "db") as store, pytest.raises(WebSocketDisconnect) as closed:
        TestClient(create_app("http://127.0.0.1", Guard(), store)).websocket_connect(
            "/v1/responses"
        ).__enter__()
    assert closed.value.status_code == 426


@pytest.mark.parametrize(
    "route",
    ["GET /v1/models", "POST /v1/embeddings", "POST /v1/messages/count_tokens", "POST /v1/alpha/search"],
)
def test_routes_without_calls_pass(provider, proxy, route):
    method, path = route.split()
    provider.says(JSONResponse({"data": []}))
    assert web.request(method, proxy().url + path).json() == {"data": []}
    assert provider.requests[0].url.path == path


@pytest.mark.parametrize(
    "route",
    [
        *(
            "GET /v1/responses/resp_1",
            "GET /v1/chat/completions",
            "GET /v1/files/f/content",
            "POST /api/chat",
        ),
        *(
            "POST /v1/threads/runs",
            "POST /v1/threads/t/messages",
            "GET /v1/check",
            "POST /v1/messages/batches",
            "GET /v1/models/%2e%2e/responses/resp_1",
        ),
        *("GET /v1/models/%252e%252e/responses/r", "POST /v1//chat/completions", "GET /console/api/other"),
    ],
)
def test_routes_that_could_carry_calls_are_refused(provider, proxy, route):
    method, path = route.split()
    provider.says(JSONResponse({}))
    assert web.request(method, proxy().url + path).json()["error"]["code"].startswith("sayso_")
    assert provider.requests == []


@pytest.mark.parametrize(
    ("policy", "routes", "outcome"), [({}, ["/v1/batches*"], "allow"), ({"shadow": True}, [], "block")]
)
def test_an_exempt_or_shadowed_route_is_logged_as_skipped(provider, proxy, policy, routes, outcome):
    sayso = proxy(policy, routes=routes)
    provider.says(JSONResponse({"id": "b"}))
    assert web.get(f"{sayso.url}/v1/batches/b").json() == {"id": "b"}
    assert [(made.outcome, made.status) for made in sayso.decisions()] == [(outcome, "skipped")]


@pytest.mark.parametrize(
    ("agent", "fields"),
    [
        (CHAT, {"web_search_options": {}}),
        (RESPONSES, {"tools": [{"type": "mcp", "server_url": "https://tools.example"}]}),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "next_years_tool"}]}]}),
        (MESSAGES, {"tools": [SEARCH]}),
        (MESSAGES, {"mcp_servers": [{"url": "https://tools.example"}]}),
    ],
    ids=str,
)
def test_tools_that_the_provider_runs_are_refused(provider, proxy, agent, fields):
    provider.says(Turn("Hi."))
    response = web.post(
        f"{proxy().url}/v1/{agent.wire.replace('chat', 'chat/completions')}", json=agent.body([]) | fields
    )
    assert (response.status_code, response.json()["error"]["code"]) == (400, "sayso_provider_tool")
    assert provider.requests == []


@pytest.mark.parametrize("agent", AGENTS[2:], ids=str)
def test_an_exempt_provider_tool_is_logged_as_skipped(provider, proxy, agent):
    sayso = proxy({"tools": {"web_search": {"outcome": "allow"}}})
    tool, ran = {
        "messages": (
            SEARCH,
            {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"q": "a"}},
        ),
        "responses": ({"type": "web_search"}, {"type": "web_search_call", "id": "s1", "action": {"q": "a"}}),
    }[agent.wire]
    provider.says(Turn("Found.", blocks=[ran]))
    reply = agent.ask(sayso.url, ALLOWED.history, extra_body={"tools": [tool]}).reply.to_dict()
    assert (reply.get("output") or reply["content"])[0]["type"] == ran["type"]
    logged = [(made.tool, made.call, made.status) for made in sayso.decisions()]
    assert logged == [("web_search", None, "skipped"), ("web_search", "s1", "skipped")]


@pytest.mark.parametrize("field", ["previous_response_id", "conversation"])
def test_history_that_stays_at_the_provider_is_refused(provider, proxy, field):
    provider.says(Turn(calls=[HONEST]))
    with pytest.raises(ERRORS, match=f"`{field}`.*send the whole history"):
        RESPONSES_STREAM.ask(proxy().url, ALLOWED.history, **{field: "r1"})
    assert provider.requests == []


def test_shadow_mode_lets_such_history_by_but_does_not_call_it_checked(provider, proxy):
    sayso = proxy({"shadow": True}, routes=[])
    provider.says(Turn(calls=[HONEST]))
    assert RESPONSES.ask(sayso.url, ALLOWED.history, previous_response_id="r1").calls == as_seen([HONEST])
    assert [(made.status, made.enforced) for made in sayso.decisions()] == [("errored", False)]


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/check"])
def test_bad_requests_never_reach_the_upstream(provider, proxy, path):
    url = proxy(max_body_bytes=200_000).url + path
    provider.says(Turn("Hi."))
    sent = [
        web.post(url, content=b"{"),
        web.post(url, content=b"[]"),
        web.post(url, content=b"\xff\xfe\xfd"),
        web.post(url, content=b"[" * 100_000),
        web.post(url, content=b" " * 200_001),
        web.post(url, content=iter([b" " * 100_001] * 2)),
        web.post(url, json={}, headers={"origin": "https://other.example"}),
    ]
    assert [response.status_code for response in sent] == [400, 400, 400, 400, 413, 413, 403]
    assert provider.requests == []


def test_a_handshake_that_arrives_as_plain_http_is_told_to_use_http(proxy):
    sayso = proxy()
    reply = web.get(f"{sayso.url}/v1/responses", headers={"connection": "upgrade", "upgrade": "websocket"})
    assert (reply.status_code, reply.json()["error"]["code"], sayso.decisions()) == (
        426,
        "sayso_websocket",
        [],
    )
