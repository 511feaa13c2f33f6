"""Calls that wait for a person."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from conformance.cases import ASKED, call
from serve.agents import AGENTS, CHAT, CHAT_STREAM, MESSAGES_STREAM, ROUTES, as_seen, web
from serve.provider import Turn, until
from serve.rig import running

from sayso import Guard
from sayso.serve import client
from sayso.store import Store

every_agent = pytest.mark.parametrize("agent", AGENTS, ids=str)
REWORDED = call("call_7", "send_email", to="ortiz@harbor.example", body="I will be late.")


@pytest.fixture
def key():
    return uuid.uuid4().hex


def approval_in(seen):
    assert seen.calls == []
    return re.search(r"ap_\w+", seen.text)[0]


@every_agent
def test_the_response_is_held_until_a_person_approves(provider, proxy, agent, key):
    sayso = proxy(hold_seconds=120)
    provider.says(Turn("Writing.", ASKED.calls))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.ask, sayso.url, ASKED.history, key=key)
        approval = sayso.approval()
        assert not waiting.done()
        sayso.store.approvals.approve(approval.id, "ana")
        assert (waiting.result().text, waiting.result().calls) == ("Writing.", as_seen(ASKED.calls))
    assert sayso.store.approvals.get(approval.id).state == "used"


@every_agent
def test_after_the_deadline_the_stored_call_is_released_once(provider, proxy, agent, key):
    sayso = proxy()
    provider.says(Turn("Writing.", ASKED.calls), Turn(calls=[REWORDED]))
    name = approval_in(agent.ask(sayso.url, ASKED.history, key=key))
    assert approval_in(agent.ask(sayso.url, ASKED.history, key=key)) == name
    sayso.store.approvals.approve(name, "ana")
    released = agent.ask(sayso.url, ASKED.history, key=key)
    assert (released.text, released.calls, len(provider.bodies)) == ("", as_seen(ASKED.calls), 1)
    assert approval_in(agent.ask(sayso.url, ASKED.history, key=key)) != name


def test_a_stored_call_comes_with_its_thinking_and_without_the_calls_already_released(provider, proxy, key):
    sayso, read = proxy(), call("call_5", "read_file", path="notes.txt")
    thought = {"type": "thinking", "thinking": "Which Sam?", "signature": "c2ln"}
    provider.says(Turn(calls=[read, *ASKED.calls], blocks=[thought]))
    first = MESSAGES_STREAM.ask(sayso.url, ASKED.history, key=key)
    assert first.calls == as_seen([read])
    sayso.store.approvals.approve(re.search(r"ap_\w+", first.text)[0], "ana")
    second = MESSAGES_STREAM.ask(sayso.url, ASKED.history, key=key)
    assert (second.calls, second.reply.content[0].to_dict()) == (as_seen(ASKED.calls), thought)


def test_an_approval_fits_only_its_credential_and_history(provider, proxy, key):
    sayso = proxy()
    provider.says(Turn(calls=ASKED.calls))
    name = approval_in(CHAT.ask(sayso.url, ASKED.history, key=key))
    sayso.store.approvals.approve(name, "ana")
    assert approval_in(CHAT.ask(sayso.url, ASKED.history, key="another")) != name
    other = [{"role": "system", "content": "Be brief."}, *ASKED.history]
    assert approval_in(CHAT.ask(sayso.url, other, key=key)) != name
    assert sayso.store.approvals.get(name).state == "approved"


def test_a_person_is_asked_once_however_often_the_model_insists(provider, proxy, key):
    sayso = proxy(hold_seconds=120)
    provider.says(Turn(calls=ASKED.calls))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(CHAT.ask, sayso.url, ASKED.history, key=key)
        name = sayso.store.approvals.reject(sayso.approval().id, "ana").id
        assert approval_in(waiting.result()) == name
    assert "A person rejected" in provider.bodies[1]["messages"][-1]["content"]
    assert "A person rejected" in CHAT.ask(sayso.url, ASKED.history, key=key).text
    assert sayso.store.approvals.pending() == []


def test_an_approval_survives_a_restart_and_then_expires(provider, tmp_path):
    def started():
        return running(provider.url, tmp_path / "db", Guard({"proxy": {"hold_seconds": 0}}))

    provider.says(Turn(calls=ASKED.calls))
    with started() as sayso:
        names = [approval_in(CHAT.ask(sayso.url, ASKED.history, key=key)) for key in ("a", "b")]
        for name in names:
            expires = sayso.store.approvals.approve(name, "ana").expires
    with started() as sayso:
        assert CHAT.ask(sayso.url, ASKED.history, key="a").calls == as_seen(ASKED.calls)
        with Store(tmp_path / "db", clock=lambda: expires + 1) as later:
            later.approvals.expire()
        assert approval_in(CHAT.ask(sayso.url, ASKED.history, key="b")) not in names


def test_past_the_limit_no_approval_opens_and_the_call_stays_stopped(provider, proxy):
    sayso = proxy(max_pending=1)
    provider.says(Turn(calls=ASKED.calls))
    approval_in(CHAT.ask(sayso.url, ASKED.history, key="a"))
    seen = CHAT.ask(sayso.url, ASKED.history, key="b")
    assert (seen.calls, "too many approvals" in seen.text) == ([], True)


def test_a_held_stream_stays_alive_and_a_client_that_leaves_spends_no_approval(provider, proxy, monkeypatch):
    monkeypatch.setattr(client, "_KEEP_ALIVE_SECONDS", 0.01)
    sayso = proxy(hold_seconds=121)
    provider.says(Turn(calls=ASKED.calls))
    url, body = sayso.url + ROUTES["chat"], CHAT_STREAM.body(ASKED.history, stream=True)
    with web.stream("POST", url, json=body) as response:
        approval = sayso.approval()
        lines = response.iter_lines()
        next(line for line in lines if line.startswith(":"))
    until(lambda: 'sayso_requests_total{route="chat"' in web.get(f"{sayso.url}/metrics").text)
    sayso.store.approvals.approve(approval.id, "ana")
    assert "ortiz@harbor.example" in web.post(url, json=body).text
    assert len(provider.bodies) == 1


def test_the_agents_key_does_not_approve(provider, proxy, key):
    sayso = proxy()
    provider.says(Turn(calls=ASKED.calls))
    name = approval_in(CHAT.ask(sayso.url, ASKED.history, key=key))
    url = f"{sayso.url}/console/api/approvals/{name}/approve"
    assert web.post(url, headers={"authorization": f"Bearer {key}"}).status_code == 401
    assert web.post(url, headers={"authorization": f"Bearer {sayso.store.tokens.set()}"}).status_code == 200
    assert CHAT.ask(sayso.url, ASKED.history, key=key).calls == as_seen(ASKED.calls)
