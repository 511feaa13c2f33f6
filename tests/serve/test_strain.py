"""Large requests, full queues and a locked database. benchmarks/strain.py has the times."""

import asyncio
import gc
import json
import signal
import sqlite3
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import psutil
import pytest
from conformance.cases import ALLOWED, ANA, ASKED, BLOCKED, HONEST, INJECTED, TOOLS, call, ran, user
from real.postgres import postgres, postgres_url  # noqa: F401
from serve.agents import AGENTS, CHAT, CHAT_STREAM, as_seen, web
from serve.provider import Turn, served, until
from serve.rig import command
from serve.test_operations import metric

from sayso import Guard
from sayso.core.deadline import Overdue, deadline, keep_time
from sayso.gate import Gate
from sayso.provenance.sources import document, records
from sayso.serve import queues
from sayso.serve.app import create_app
from sayso.store import Store, StoreError

CHECK = {"messages": ALLOWED.history, "call": HONEST}


def listing(rows, tag=""):
    people = [{"name": f"Pat Moss{n}{tag}", "email": f"pat{n}@fern.example"} for n in range(rows)]
    return ran(call(f"call_0{tag}", "search_contacts", query="Pat"), json.dumps(people))


@contextmanager
def serving(provider, url, timeout=600, **settings):
    with Store(url, timeout=timeout) as store:
        app = create_app(provider.url, Guard({"proxy": settings}), store)
        with served(app) as address:
            yield address, store, app.state.services.queues._waiting


@contextmanager
def locked(url):
    if "://" not in str(url):
        with closing(sqlite3.connect(url)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield
        return
    import psycopg

    with psycopg.connect(url) as other:
        other.execute("LOCK TABLE sayso_decisions IN EXCLUSIVE MODE")
        yield


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request, tmp_path):
    return tmp_path / "db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def test_what_needs_no_write_passes_the_writers_and_a_full_queue_refuses(provider, url):
    with serving(provider, url, max_queue=36) as (address, store, waiting), ThreadPoolExecutor(36) as pool:
        with locked(url):
            calls = [pool.submit(web.post, f"{address}/v1/check", json=CHECK) for _ in range(36)]
            until(lambda: waiting["write"] == 36)
            provider.says(Turn("Words need no record."))
            assert CHAT.ask(address, ALLOWED.history).text == "Words need no record."
            assert [web.get(f"{address}/{path}").status_code for path in ("healthz", "metrics")] == [200] * 2
            refused = web.post(f"{address}/v1/check", json=CHECK)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
            assert "proxy.max_queue" in refused.text
            assert not any(one.done() for one in calls)
        assert [one.result().status_code for one in calls] == [200] * 36
        assert len(store.log.entries()) == 36


def test_a_call_that_was_refused_for_a_lock_is_not_recorded_later(provider, url):
    with serving(provider, url, timeout=1) as (address, _, _), ThreadPoolExecutor(36) as pool, locked(url):
        replies = list(pool.map(lambda _: web.post(f"{address}/v1/check", json=CHECK), range(36)))
    assert {(reply.status_code, reply.json()["error"]["code"]) for reply in replies} == {(503, "sayso_store")}
    with Store(url) as store:
        assert store.log.entries() == []


def test_the_wait_for_the_model_or_a_person_counts_against_no_deadline(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(queues, "time", SimpleNamespace(monotonic=lambda: now[0]))
    shared = SimpleNamespace(telemetry=None, database=SimpleNamespace(timeout=30))
    visit = queues.Visit(shared, arrived=98, size=0, max_queue=1)
    with visit.paused():
        with visit.paused():
            now[0] += 600
        now[0] += 600
        assert (visit.seconds_spent(), visit._end()) == (2, now[0] + 28)
    now[0] += 1
    assert (visit.seconds_spent(), visit._end()) == (3, now[0] + 27)


def test_an_index_that_leaves_the_cache_needs_no_full_collection():
    index = document.CachedDocument(listing(3)[1]["content"])
    field = weakref.ref(index.fields[0])
    gc.disable()
    try:
        del index
        assert field() is None
    finally:
        gc.enable()


def test_nothing_is_committed_past_the_callers_deadline(url):
    decision = Guard().check(ALLOWED.history, HONEST)
    with Store(url) as store:
        with deadline(0), pytest.raises(StoreError, match="deadline"):
            store.record([decision], ALLOWED.history)
        assert store.log.entries() == []


@pytest.fixture
def endless(monkeypatch):
    """Each field of a result takes until the check is told to stop. Gives how many have begun and ended."""
    counts, pause = {"begun": 0, "ended": 0}, threading.Event()

    def wait():
        counts["begun"] += 1
        try:
            while not pause.wait(0.005):
                keep_time()
        except Overdue:
            counts["ended"] += 1
            raise

    monkeypatch.setattr(records, "keep_time", wait)
    yield counts
    pause.set()


def test_a_deadline_ends_the_work_and_leaves_no_half_made_index(endless, monkeypatch):
    gate = Gate(Guard({"proxy": {"check_seconds": 1}}), None, "test")
    decision = asyncio.run(gate.ajudge(ASKED.history, ASKED.calls[0], TOOLS)).decision
    assert (decision.status, "check_seconds" in decision.reason) == ("errored", True)
    assert endless["begun"] == endless["ended"]
    monkeypatch.undo()
    assert gate.guard.check(ASKED.history, ASKED.calls[0], TOOLS).outcome == "ask"


def test_a_client_that_leaves_ends_its_check_and_frees_its_place(provider, tmp_path, endless):
    body = json.dumps({"messages": ASKED.history, "call": ASKED.calls[0]})
    with serving(provider, tmp_path / "db", max_queue=1) as (address, store, waiting):
        with closing(HTTPConnection(address.removeprefix("http://"))) as connection:
            connection.request("POST", "/v1/check", body)
            until(lambda: endless["begun"])
            provider.says(Turn("Hello."))
            refused = CHAT.post(address, ALLOWED.history)
            assert (refused.status_code, refused.headers["retry-after"], provider.bodies) == (503, "5", [])
        until(lambda: endless["ended"] and not waiting["check"])
        assert CHAT.ask(address, ALLOWED.history).text == "Hello."
        assert store.log.entries() == []


@pytest.mark.parametrize("is_cached", [True, False])
def test_the_calls_of_one_reply_parse_a_result_once(provider, proxy, monkeypatch, is_cached):
    parsed, read, guard = [], document.read_literal, Guard()
    monkeypatch.setattr(document, "read_literal", lambda text: parsed.append(text) or read(text))
    # A conversation that the cache cannot hold.
    guard._cache._capacity = 1_000_000 if is_cached else 1000
    history = [user("Email every Pat."), *(turn for tag in "abcde" for turn in listing(300, tag))]
    provider.says(Turn(calls=[call(f"c{n}", "send_email", to=f"pat{n}@fern.example") for n in range(8)]))
    CHAT.ask(proxy(guard=guard, retries=0).url, history)
    long = [text for text in parsed if len(text) > 1000]
    assert len(long) == len(set(long)) == 5


LARGE_POLICY = '[identity]\nuser = "X-User"\n[proxy]\nlarge_bytes = 100\nretries = 0\nhold_seconds = 600\n'


def helpers_of(process):
    family = psutil.Process(process.pid).children(recursive=True)
    return [one for one in family if one.status() != "zombie" and "sayso.serve.large_worker" in one.cmdline()]


@pytest.mark.parametrize("workers", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_large_requests_get_the_same_from_their_own_process(provider, tmp_path, workers):
    arguments = "--upstream", f"{provider.url}/v1", "--workers", workers
    with (
        command(tmp_path, *arguments, policy=LARGE_POLICY) as (process, url, log),
        Store(tmp_path / "sayso.db") as store,
        ThreadPoolExecutor() as pool,
    ):
        assert helpers_of(process) == []
        provider.says(Turn("Sending.", [HONEST, INJECTED]))
        for agent in AGENTS:
            assert agent.ask(url, BLOCKED.history).calls == as_seen([HONEST])
        helpers = helpers_of(process)
        assert helpers and all(one.nice() > psutil.Process(process.pid).nice() for one in helpers)
        assert metric(url, "sayso_decisions_total", outcome="block") == len(AGENTS)

        chunks = iter(json.dumps(CHECK).encode().partition(b","))
        assert (
            web.post(f"{url}/v1/check", content=chunks, headers={"X-User": "Zoë".encode()}).status_code == 200
        )
        assert store.log.entries(limit=1)[0].identity.user == "Zoë"

        (tmp_path / "policy.toml").write_text(f'{LARGE_POLICY}[values]\ndeny = ["{ANA}"]')
        process.send_signal(signal.SIGHUP)
        until(lambda: log.read_text().count("Reloaded") >= int(workers) * 2 - 1)
        assert not web.post(f"{url}/v1/check", json=CHECK).json()["results"][0]["run"]

        provider.says(Turn(calls=ASKED.calls))
        held = pool.submit(CHAT_STREAM.ask, url, ASKED.history)
        [approval] = until(store.approvals.pending)
        process.terminate()
        assert approval.id in held.result().text
        assert (process.wait(120), psutil.wait_procs(helpers, 60)[1]) == (0, [])
    assert "Traceback" not in log.read_text()


@pytest.mark.slow
def test_their_queue_is_bounded_and_their_process_is_replaced_and_ends_with_its_parent(provider, tmp_path):
    policy = f"{LARGE_POLICY}max_queue_bytes = 200"
    with (
        command(tmp_path, "--upstream", provider.url, policy=policy) as (process, url, _),
        ThreadPoolExecutor() as pool,
    ):
        provider.says(Turn(calls=ASKED.calls))
        first = pool.submit(CHAT.post, url, ASKED.history)
        until(lambda: metric(url, "sayso_approvals_waiting") == 1)
        for body in (b" " * 5_000_000, iter([b" " * 100_000] * 20)):
            refused = web.post(f"{url}/v1/check", content=body)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
            assert "max_queue_bytes" in refused.text
        assert web.post(f"{url}/v1/check", json={"messages": [], "call": {"name": "ls"}}).status_code == 200
        helpers_of(process)[0].kill()
        assert (first.result().status_code, "lack of memory" in first.result().text) == (502, True)
        assert web.post(f"{url}/v1/check", json=CHECK).json()["results"][0]["run"]
        [helper] = helpers_of(process)
        process.kill()
        until(lambda: not helper.is_running() or helper.status() == "zombie")
