"""Many conversations, long ones, and servers that fail."""

import resource
import sqlite3
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import httpx
import pytest
from conformance.cases import ALLOWED, ASKED, HONEST, call, ran, user
from real.postgres import postgres, postgres_url  # noqa: F401
from serve.agents import AGENTS, CHAT, CHAT_STREAM, ERRORS, as_seen, web
from serve.provider import Turn, until
from serve.rig import command, running

from sayso import Guard
from sayso.provenance.sources.cache import IndexCache
from sayso.store import Store


def address(number):
    return f"person{number}@harbor.example"


@pytest.mark.slow
def test_200_conversations_at_once_share_nothing(provider, proxy):
    """Each model proposes its own user's address and its neighbour's, and all 200 are in flight together."""
    sayso, gate = proxy(retries=0), threading.Event()

    def calls(number):
        return [call(f"call_{n}", "send_email", to=address(number + n), body="Hello.") for n in (0, 1)]

    def line(body):
        if len(provider.bodies) == 200:
            gate.set()
        return Turn(f"For {body['model']}.", calls(int(body["model"])), gate=gate)

    def converse(number):
        history = [user(f"Email {address(number)} to say hello.")]
        try:
            return AGENTS[1 + number % 3 * 2].ask(sayso.url, history, model=str(number))
        finally:
            # After a failure the 200th request never comes, and the others would wait for ever.
            gate.set()

    # The SDKs build their types at first use, and 200 threads that all do so starve the servers.
    provider.says(Turn("Hello.", [HONEST]))
    for agent in AGENTS[1::2]:
        agent.ask(proxy().url, ALLOWED.history)
    provider.says(line)
    with ThreadPoolExecutor(200) as pool:
        for number, seen in enumerate(pool.map(converse, range(200))):
            assert seen.calls == as_seen(calls(number)[:1])
            assert seen.text.startswith(f"For {number}.")
    entries = sayso.store.log.entries(limit=1000)
    assert Counter((e.decision.call, e.decision.stopped) for e in entries) == {
        ("call_0", False): 200,
        ("call_1", True): 200,
    }
    for entry in entries[::9]:
        asked, turn = sayso.store.log.conversation(entry.id).messages
        assert turn.calls[0].arguments["to"] in asked.text


@pytest.mark.slow
def test_in_200_turns_each_message_is_indexed_once(provider, proxy, monkeypatch):
    indexed, counting, get = Counter(), {}, IndexCache.get

    def counted(index, text):
        indexed[text] += 1
        return index(text)

    def spy(self, index, text):
        return get(self, counting.setdefault(index, lambda text: counted(index, text)), text)

    monkeypatch.setattr(IndexCache, "get", spy)
    sayso, history = proxy(guard=Guard()), []
    for number in range(200):
        made = call(f"call_{number}", "send_email", to=address(number), body="Hello.")
        history.append(user(f"Email {address(number)} to say hello."))
        provider.says(Turn(calls=[made]))
        assert CHAT.post(sayso.url, history).json()["choices"][0]["finish_reason"] == "tool_calls"
        history += ran(made, f"Sent as message {number}.")
    assert (len(indexed), set(indexed.values())) == (399, {1})


def test_a_locked_database_is_waited_for(provider, tmp_path):
    provider.says(Turn(calls=[HONEST]))
    with running(provider.url, tmp_path / "db", Guard()) as sayso, ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(tmp_path / "db")) as other:
            other.execute("BEGIN IMMEDIATE")
            waiting = pool.submit(CHAT.ask, sayso.url, ALLOWED.history)
            until(lambda: "sayso_decisions_total{" in web.get(f"{sayso.url}/metrics").text)
            assert not waiting.done()
        assert waiting.result().calls == as_seen([HONEST])


def assert_acts_stop(provider, url, cause):
    provider.says(Turn(calls=[HONEST]))
    for agent in AGENTS:
        with pytest.raises(ERRORS, match=f"without its record.*{cause}"):
            agent.ask(url, ALLOWED.history)
        assert "send_email" not in agent.post(url, ALLOWED.history).text
    assert web.post(f"{url}/v1/check", json={"messages": ALLOWED.history, "call": HONEST}).status_code == 503
    health = web.get(f"{url}/healthz")
    assert (health.status_code, cause in health.text) == (503, True)
    provider.says(Turn("Words need no record."), Turn(calls=[HONEST]))
    assert CHAT.ask(url, ALLOWED.history).text == "Words need no record."


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("is_shadow", [False, True])
def test_a_full_disk_stops_acts_and_says_why(provider, tmp_path, is_shadow):
    """The kernel refuses to let any file of the server's grow, as it does when the disk is full."""
    with command(tmp_path, "--upstream", provider.url, *["--shadow"] * is_shadow) as (process, url, log):
        _, most = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(
            process.pid, resource.RLIMIT_FSIZE, ((tmp_path / "sayso.db-wal").stat().st_size, most)
        )
        provider.says(Turn(calls=[HONEST]))
        if is_shadow:
            assert CHAT.ask(url, ALLOWED.history).calls == as_seen([HONEST])
        else:
            assert_acts_stop(provider, url, "full")
        assert "cannot be written" in log.read_text()
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (most, most))
        assert CHAT.ask(url, ALLOWED.history).calls == as_seen([HONEST])
        assert web.get(f"{url}/healthz").status_code == 200


@pytest.mark.slow
def test_a_dead_database_stops_acts_and_says_why(provider, postgres, postgres_url):  # noqa: F811
    with running(provider.url, postgres_url, Guard()) as sayso:
        postgres.stop()
        try:
            assert_acts_stop(provider, sayso.url, "database is running")
        finally:
            postgres.start()
        assert CHAT.ask(sayso.url, ALLOWED.history).calls == as_seen([HONEST])


@pytest.mark.slow
def test_after_kill_9_under_load_every_released_call_has_its_record(provider, tmp_path):
    numbers, released = count(), []
    provider.says(lambda body: Turn(calls=[HONEST | {"id": f"call_{body['model']}_"}]))

    def work(agent, url):
        with suppress(httpx.TransportError):
            while True:
                number = next(numbers)
                if f"call_{number}_" in agent.post(url, ALLOWED.history, model=str(number)).text:
                    released.append(f"call_{number}_")

    for wanted in (150, 300, 450):
        with (
            command(tmp_path, "--upstream", provider.url) as (process, url, _),
            ThreadPoolExecutor(24) as pool,
        ):
            workers = [pool.submit(work, agent, url) for agent in AGENTS * 4]
            try:
                until(lambda: len(released) >= wanted)  # noqa: B023
            finally:
                process.kill()
        assert [worker.result() for worker in workers] == [None] * 24
    with Store(tmp_path / "sayso.db") as store:
        assert set(released) <= {entry.decision.call for entry in store.log.entries(limit=100_000)}


@pytest.mark.slow
def test_two_replicas_on_postgresql_use_an_approval_once(provider, postgres_url, tmp_path):  # noqa: F811
    arguments = "--upstream", provider.url, "--db", postgres_url
    policy = "[proxy]\nhold_seconds = 0.2"
    provider.says(Turn(calls=ASKED.calls))
    with (
        command(tmp_path / "a", *arguments, policy=policy) as (_, first, _),
        command(tmp_path / "b", *arguments, policy=policy) as (_, second, _),
        Store(postgres_url) as store,
        ThreadPoolExecutor(12) as pool,
    ):
        for _ in range(15):
            key = uuid.uuid4().hex
            assert CHAT.ask(first, ASKED.history, key=key).calls == []
            store.approvals.approve(store.approvals.pending()[-1].id, "ana")
            racing = [
                pool.submit(agent.ask, url, ASKED.history, key=key)
                for agent in (CHAT, CHAT_STREAM) * 3
                for url in (first, second)
            ]
            assert [made for future in racing for made in future.result().calls] == as_seen(ASKED.calls)
