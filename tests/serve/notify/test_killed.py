"""The real command is killed again and again, and no notification is lost."""

import os
import re
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count

import httpx
import pytest
from conformance.cases import ASKED, BLOCKED, TOOLS
from real.postgres import postgres, postgres_url  # noqa: F401
from real.tls import free_port
from serve.agents import web
from serve.notify.receivers import SECRET, receiving
from serve.provider import until
from serve.rig import command
from standardwebhooks import Webhook

from sayso.store import Filter, Store

pytestmark = pytest.mark.slow

STOPS_A_ROUND = 60
CALLERS = 8
_keys = count()


def kill_mid_traffic(server, is_time):
    """Gives the entries that callers were told of."""
    told = []

    def call(case):
        body = {"messages": case.history, "tools": TOOLS, "call": case.calls[0]}
        with suppress(httpx.TransportError):
            while True:
                # Under a new key, the same call opens another approval.
                reply = web.post(f"{url}/v1/check", json=body, headers={"authorization": f"k{next(_keys)}"})
                if reply.status_code == 200:
                    [result] = reply.json()["results"]
                    told.extend([result["entry"]] * (case is BLOCKED or bool(result["approval"])))

    with server() as (process, url, _), ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call, case) for case in (ASKED, BLOCKED) * (CALLERS // 2)]
        try:
            until(lambda: len(told) >= STOPS_A_ROUND and is_time())
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert [caller.result() for caller in callers] == [None] * CALLERS
    return told


def tally(posts, path):
    links = (post.body for post in posts if post.path == path)
    return Counter(int(re.search(rb"\?entry=(\d+)", body)[1]) for body in links)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_after_kill_9_every_committed_stop_is_told_of(database, provider, tmp_path, request):
    db = request.getfixturevalue("postgres_url") if database == "postgres" else str(tmp_path / "sayso.db")
    port = free_port()
    channels = "--webhook", f"http://127.0.0.1:{port}/hook", "--notify", f"json://127.0.0.1:{port}/apprise"
    arguments = "--upstream", provider.url, "--db", db, *channels
    server = partial(command, tmp_path, *arguments, start_new_session=True)

    told = kill_mid_traffic(server, lambda: True)
    with receiving(port) as receiver, Store(db) as store:
        receiver.open.clear()
        told += kill_mid_traffic(server, lambda: len({post.path for post in receiver.seen}) == 2)
        receiver.open.set()
        told += kill_mid_traffic(server, lambda: len(receiver.taken) >= 20)
        left = store.outbox.count()
        with server("--workers", "2"):
            until(lambda: store.outbox.count() == 0, 300)
        blocked = {entry.id for entry in store.log.entries(Filter(outcome="block"), 100_000)}
        waiting = {approval.decision for approval in store.approvals.pending()}

    assert blocked and waiting and left
    assert set(told) <= blocked | waiting
    for path in ("/hook", "/apprise"):
        taken, seen = tally(receiver.taken, path), tally(receiver.seen, path)
        assert set(taken) == blocked | waiting
        print(
            f"\n{database} {path}: {len(blocked)} blocked, {len(waiting)} waiting, {len(taken)} arrived, "
            f"{taken.total() - len(taken)} twice, {seen.total() - taken.total()} cut off"
        )
    hooks = [post for post in receiver.seen if post.path == "/hook"]
    ids = {(post.headers["webhook-id"], post.json["data"]["entry"]) for post in hooks}
    assert len(ids) == len(dict(ids)) == len(blocked | waiting)
    Webhook(SECRET).verify(hooks[-1].body, hooks[-1].headers)
