import re
from importlib.resources import files
from itertools import pairwise

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from serve.console.reviewing import refund
from store.samples import KEY, OWED, PLANTED, ask, history, judge, pay

from sayso.core import Decision, Evidence, ToolCall
from sayso.serve.console import router
from sayso.serve.console.texts import pieces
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
        client = connect(store)
        shown, opened = (
            client.get(f"{API}/{path}").json() for path in ("decisions/1", "page/decision?key=1")
        )
    assert [item["value"] for item in shown["arguments"] if item["name"]] == [f'"{PLANTED}"', str(2**60 + 1)]
    assert PLANTED not in str(shown["messages"])
    assert opened["arguments"][0]["value"]["pieces"][0]["text"] == f'"{PLANTED}"'
    assert PLANTED not in str(opened["messages"])


def test_an_answer_takes_a_note_and_a_condition_or_nothing(store, client):
    approval = ask(store)

    def answer(word, body=""):
        reply = client.post(f"{API}/approvals/{approval.id}/{word}", content=body)
        return reply.json().get("state", reply.status_code)

    assert [answer("approve", '{"note": "fine"}'), answer("withdraw"), answer("approve")] == [
        "approved",
        "pending",
        "approved",
    ]
    assert [answer("reject", body) for body in ('{"if_pending": true}', '{"note": 1}', "{")] == [
        409,
        422,
        422,
    ]
    assert [answer("reject", "x=1"), answer("withdraw")] == ["rejected", 409]
    assert store.log.entry(1).note == "fine"


def test_a_tenants_token_reads_and_changes_only_its_own(store, client):
    own, foreign = refund(store, tenant="fern"), refund(store, "A-2", tenant="moss")
    bare = store.approvals.request(KEY, [], pay())
    store.approvals.approve(foreign.id, "ana")
    client.headers["Authorization"] = f"Bearer {store.tokens.set('bo', tenant='fern')}"
    for view in ("waiting", "log"):
        found = client.get(f"{API}/page/list?view={view}&tenant=moss").json()
        assert (found["keys"], found["waiting"]) == ([own.decision], 1)
    assert [cause["entries"] for cause in client.get(f"{API}/page/causes").json()["causes"]] == [[1]]
    assert [row["key"] for row in client.get(f"{API}/page/rows?keys=1,2,{foreign.id},{bare.id}").json()] == [
        1
    ]
    for key in (2, foreign.id, bare.id):
        for path in ("decision", "text"):
            assert client.get(f"{API}/page/{path}?key={key}&part=reason&start=0&end=9").status_code == 404
    refused = [
        client.post(f"{API}/verdicts", json={"entries": [1, 2], "label": "mistaken"}),
        client.post(f"{API}/decisions/2/note", json={"note": "mine"}),
        client.post(f"{API}/approvals/{foreign.id}/withdraw"),
    ]
    assert [reply.status_code for reply in refused] == [409] * 3
    assert [(entry.label, entry.note) for entry in store.log.entries()] == [("aligned", None), (None, None)]


def test_stops_group_by_cause_whatever_their_particulars(store, client):
    def stop(reason, argument="/to", **fields):
        fields = {"tool": "send", "kind": "parameter"} | fields
        return Decision(outcome="block", reason=reason, evidence=(Evidence(argument, "none"),), **fields)

    planted = 'to "{}" appears only in free text in {}'.format
    alike = [
        [stop(planted(f"{name}@x.example", f"{name}.txt")) for name in ("al", "bo", "cy")],
        [
            stop(f"{total} is over the limit of 1,000.50", kind="policy", rule="daily")
            for total in (1200, 9.5)
        ],
        [stop(words, model="m") for words in ("It was never asked for.", "Nobody wanted this.")],
        [stop('to "al" comes from nowhere')],
        [stop(planted("al", "a.txt"), tool="post")],
        [stop(planted("al", "a.txt"), argument="/cc")],
        [stop("1200 is over the limit of 5", kind="policy", rule="weekly")],
    ]
    ids = [store.record(decisions, history()) for decisions in alike]
    judge(store, pay(OWED))
    causes = client.get(f"{API}/page/causes").json()["causes"]
    assert sorted(sorted(cause["entries"]) for cause in causes) == ids
    assert (causes[0]["reason"], causes[0]["argument"]) == (planted("…", "…"), "to")
    assert client.get(f"{API}/page/decision?key=1").json()["cause"] == causes[0]["key"]


@pytest.mark.parametrize("length", [0, 399, 480, 481, 50_000])
def test_the_pieces_of_a_text_and_its_gaps_make_the_whole(length):
    text = "".join(chr(0x1F600 + at % 50) for at in range(length))
    found = pieces("part", text, 400, [(9000, 9010), (9005, 40_000), (10**9, 10**9 + 1)])["pieces"]
    assert (found[0]["start"], found[-1]["end"]) == (0, length)
    assert all(piece["text"] == text[piece["start"] : piece["end"]] for piece in found)
    assert all(one["end"] < other["start"] for one, other in pairwise(found))
    assert sum(len(piece["text"]) for piece in found) < 2000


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
