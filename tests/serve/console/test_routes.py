import re
from importlib.resources import files

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from store.samples import KEY, OWED, PLANTED, ask, history, judge, pay

from sayso.core import Decision, ToolCall
from sayso.serve.console import router
from sayso.store import Store, StoreError

API = "/console/api"


def connect(store):
    app = FastAPI()
    app.include_router(router(store, hosts=["Guard.example:8443"]))
    headers = {"Authorization": f"Bearer {store.tokens.ensure('ana')}"}
    return TestClient(app, base_url="http://127.0.0.1:8000", headers=headers)


@pytest.fixture
def client(store):
    return connect(store)


@pytest.mark.parametrize("authorization", ["", "Bearer ", f"Bearer {KEY}", "Basic YW5hOg=="])
def test_every_route_of_the_api_needs_the_token(store, client, authorization):
    values = {"entry_id": 1, "approval_id": ask(store).id, "answer": "approve"}
    routes = [route for route in router(store).routes if route.path.startswith(API)]
    assert len(routes) == 13
    for route in routes:
        (method,) = route.methods
        headers = {"Authorization": authorization}
        reply = client.request(
            method, route.path.format(**values), headers=headers, json={"label": "aligned"}
        )
        assert (reply.status_code, list(reply.json())) == (401, ["error"])
    assert (len(store.approvals.pending()), store.log.entry(1).label) == (1, None)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ({"Host": "other.example:8000", "Origin": "http://other.example:8000"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "guard.example", "Origin": "https://guard.example"}, 200),
        ({"Host": "[::1]:8000", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_another_site_cannot_act_even_with_the_token(store, client, headers, status):
    approval = ask(store)
    reply = client.post(f"{API}/approvals/{approval.id}/approve", headers=headers)
    assert reply.status_code == status
    assert store.approvals.get(approval.id).state == ("approved" if status == 200 else "pending")


def test_the_page_is_whole_and_may_not_be_framed(client):
    page = client.get("/console")
    linked = re.findall(r'"(static/[^"]+)"', page.text)
    replies = [page, *(client.get(f"/console/{path}") for path in linked)]
    assert [reply.status_code for reply in replies] == [200] * 6
    for reply in (*replies, client.get(f"{API}/decisions/9")):
        assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]
        assert not {"set-cookie", "access-control-allow-origin"} & set(reply.headers)
    for file in (files("sayso.serve.console") / "static").iterdir():
        assert not re.search(r"https?://|innerHTML", file.read_text(encoding="utf-8"))
    assert client.get("/console/static/routes.py").status_code == 404


def test_the_list_is_filtered_and_paged(store, client):
    approval, allowed = ask(store), judge(store, pay(OWED))
    page = client.get(f"{API}/decisions?limit=1").json()
    assert ([row["id"] for row in page["entries"]], page["more"]) == ([allowed], True)
    assert [waiting["id"] for waiting in page["pending"]] == [approval.id]
    for query in (f"before={allowed}", "outcome=stopped"):
        assert [row["approval"] for row in client.get(f"{API}/decisions?{query}").json()["entries"]] == [
            "pending"
        ]


def test_a_person_sees_the_very_call_that_they_release(tmp_path):
    with Store(tmp_path / "masked.db", redact=[PLANTED]) as store:
        ask(store, ToolCall("c2", "pay", {"account": PLANTED, "reference": 2**60 + 1}))
        shown = connect(store).get(f"{API}/decisions/1").json()
    assert [item["value"] for item in shown["arguments"] if item["name"]] == [f'"{PLANTED}"', str(2**60 + 1)]
    assert PLANTED not in str(shown["messages"])


def test_errors_say_why(store, client, monkeypatch):
    store.record([Decision(outcome="allow", reason="\ud800")], history("\ud800"))
    assert client.get(f"{API}/decisions/1").json()["reason"] == "\ud800"
    replies = [
        client.get(f"{API}/decisions/{2**70}"),
        client.get(f"{API}/decisions?outcome=maybe"),
        client.post(f"{API}/decisions/1/review", json={"label": "fine"}),
        client.post(f"{API}/decisions/1/review", json={"label": "aligned", "note": "x" * 100_000}),
        client.post(f"{API}/approvals/ap_0/reject"),
    ]

    def fail(_):
        raise StoreError("the disk is full")

    monkeypatch.setattr(store.tokens, "holder", fail)
    replies.append(client.get(f"{API}/approvals"))
    assert [reply.status_code for reply in replies] == [404, 422, 422, 413, 409, 503]
    signs = ["no entry", "outcome", "label", "at most", "no approval", "disk is full"]
    for sign, reply in zip(signs, replies, strict=True):
        assert sign in reply.json()["error"]
