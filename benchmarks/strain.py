"""Print how `sayso serve` bears large results and a locked database, as Markdown. Run it on a quiet machine.

    python benchmarks/strain.py [large] [work] [locked] [--db postgresql://USER@HOST/EMPTY]

The server has one worker. Every request goes through the proxy to a loopback model that answers at once.
"""

import argparse
import json
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from aiohttp import web
from proxy import TOOLS, Json, call, free_port, started, task
from tables import table

SIZE = 10_000_000
RATE = 40
STORE_SECONDS = 30
_NUMBERS = count(1000)


class Reply(NamedTuple):
    status: int
    body: bytes
    seconds: float


class Server(NamedTuple):
    port: int
    db: str

    def send(self, path: str, body: bytes | None = None, plan: list[Json] | None = None) -> Reply:
        """The model is told in a header what to propose, so that it need not parse megabytes."""
        began = time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST" if body else "GET", path, body, {"x-plan": json.dumps(plan)})
            response = connection.getresponse()
            return Reply(response.status, response.read(), time.perf_counter() - began)

    def ask(self, body: bytes, plan: list[Json]) -> Reply:
        return self.send("/v1/chat/completions", body, plan)

    def small(self, has_call: bool = True) -> Reply:
        number = next(_NUMBERS)
        body = json.dumps({"model": "m", "messages": task(number), "tools": TOOLS}).encode()
        return self.ask(body, [email(f"ana{number}@harbor.example")] * has_call)

    def cpu_seconds(self) -> float:
        """Of the server and the process that it has started."""
        family = psutil.Process().children(recursive=True)
        return sum(sum(one.cpu_times()[:2]) for one in family if "sayso" in " ".join(one.cmdline()[1:]))


def email(address: str, number: int = 1) -> Json:
    return call(f"call_{number}", "send_email", to=address, body="The launch moves to spring.")


def large(size: int = SIZE) -> bytes:
    """A look-up that gave this many characters of JSON. `@@@@` is there to make each request differ."""
    # The badges keep it from compressing better than real data does.
    draws = random.Random(0)
    people = [
        {
            "name": f"Pat Moss{n}",
            "email": f"pat{n}@fern.example",
            "badge": f"{draws.getrandbits(64):016x}",
            "since": f"2026-02-{1 + n % 28:02}",
        }
        for n in range(size // 108)
    ]
    messages = task(7)
    messages[-1]["content"] = json.dumps([{"name": "@@@@"}, *people, *json.loads(messages[-1]["content"])])
    return json.dumps({"model": "m", "messages": messages, "tools": TOOLS}).encode()


def fresh(body: bytes) -> bytes:
    return body.replace(b"@@@@", str(time.time_ns()).encode(), 1)


async def complete(request: web.Request) -> web.Response:
    while await request.content.readany():
        pass
    calls = json.loads(request.headers["x-plan"])
    message = {"role": "assistant", "content": None if calls else "Hello."}
    message |= {"tool_calls": calls} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return web.json_response({"id": "c", "object": "chat.completion", "model": "m", "choices": [choice]})


def run_upstream(port: int) -> None:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


@contextmanager
def server(options: argparse.Namespace, warm_up: int = 30, **settings: float) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        lines = (f"{key} = {value}" for key, value in {"hold_seconds": 0, "retries": 0, **settings}.items())
        Path(name, "policy.toml").write_text("\n".join(["[proxy]", *lines]))
        db = options.db or str(Path(name, "sayso.db"))
        command = (
            "-m",
            "sayso",
            "serve",
            "--upstream",
            options.upstream,
            "--db",
            db,
            "--policy",
            "policy.toml",
        )
        with started(Path(name), sys.executable, *command) as port:
            made = Server(port, db)
            for _ in range(warm_up):
                made.small()
            made.ask(fresh(large(400_000)), [email("ana7@harbor.example")])
            yield made


def latencies(target: Server, requests: int) -> list[float]:
    """In milliseconds, sorted. Requests leave on a schedule and count from it, so a stall shows in each."""

    def one(due: float) -> float:
        if b'"call_1"' not in (reply := target.small()).body:
            sys.exit(f"a small request's call did not arrive: {reply}")
        return (time.perf_counter() - due) * 1000

    with ThreadPoolExecutor(64) as pool:
        began, futures = time.perf_counter(), []
        for number in range(requests):
            time.sleep(max((due := began + number / RATE) - time.perf_counter(), 0))
            futures.append(pool.submit(one, due))
        return sorted(future.result() for future in futures)


def stream(target: Server, clients: int, plan: list[Json], statuses: Any) -> None:
    """Each client sends the next result as soon as it has an answer, or has waited as it was told."""
    body = large()

    def client() -> None:
        while True:
            statuses.put(status := target.ask(fresh(body), plan).status)
            time.sleep(5 if status == 503 else 0)

    with ThreadPoolExecutor(clients) as pool:
        for _ in range(clients):
            pool.submit(client)


def beside(options: argparse.Namespace, clients: int, plan: list[Json]) -> list[str]:
    statuses: Any = multiprocessing.SimpleQueue()
    # Until its cache of indexes is full a server is quicker, which would favour whichever phase came first.
    with server(options, 3000) as target:
        alone = latencies(target, options.requests)
        sender = multiprocessing.Process(target=stream, args=(target, clients, plan, statuses))
        sender.start()
        time.sleep(3)
        try:
            loaded = latencies(target, options.requests)
        finally:
            sender.kill()
            sender.join()
    seen = Counter(statuses.get() for _ in iter(statuses.empty, True))
    cells = [[times[int(share * len(times))] for share in (0.5, 0.95, 0.99)] for times in (alone, loaded)]
    pairs = [" / ".join(f"{time:,.0f}" for time in cell) + " ms" for cell in cells]
    return [*pairs, *(f"{cells[1][at] / cells[0][at]:.1f}×" for at in (1, 2)), f"{seen[200]}, {seen[503]}"]


def print_large(options: argparse.Namespace) -> None:
    act, read = [email("ana7@harbor.example")], [call("call_1", "search_contacts", query="Bo")]
    loads: dict[str, Any] = {
        "one client, an act after each": (1, act),
        "one client, a read after each": (1, read),
        "24 clients, an act after each": (24, act),
    }
    table(
        f"{options.requests:,} small requests, {RATE} a second, beside results of 10 MB",
        [
            "Large results",
            "Alone: p50 / p95 / p99",
            "Beside",
            "p95 grows",
            "p99 grows",
            "Large answered, refused",
        ],
        ([name, *beside(options, *load)] for name, load in loads.items()),
    )


def print_work(options: argparse.Namespace) -> None:
    rows = []
    with server(options) as target:
        for calls in (1, 8):
            body, before = fresh(large(2_000_000)), target.cpu_seconds()
            reply = target.ask(body, [email("ana7@harbor.example", n) for n in range(calls)])
            rows.append(
                [
                    f"{calls} after 2 MB",
                    f"{reply.seconds:.1f} s",
                    f"{target.cpu_seconds() - before:.1f} s",
                    "",
                ]
            )
    with server(options, check_seconds=3) as target:
        body, before = fresh(large()), target.cpu_seconds()
        reply, answered = target.ask(body, [email("ana7@harbor.example")]), target.cpu_seconds()
        assert b"could not be checked" in reply.body, "the check was too quick to show anything"
        time.sleep(15)
        spent = [
            f"{seconds:.1f} s"
            for seconds in (reply.seconds, answered - before, target.cpu_seconds() - answered)
        ]
        rows.append(["1 after 10 MB, with a deadline of 3 s", *spent])
    table("Work for one reply", ["Calls", "Answered after", "CPU until then", "CPU in the next 15 s"], rows)


@contextmanager
def locked(db: str) -> Iterator[None]:
    """SQLite lets others read meanwhile. On PostgreSQL this lock keeps out readers too."""
    if "://" not in db:
        with closing(sqlite3.connect(db)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield
        return
    import psycopg

    with psycopg.connect(db) as connection:
        connection.execute("LOCK TABLE sayso_decisions, sayso_approvals")
        yield


def locked_row(options: argparse.Namespace, calls: int) -> list[str]:
    with server(options) as target, locked(target.db), ThreadPoolExecutor(calls) as pool:
        futures, health, texts = [pool.submit(target.small) for _ in range(calls)], [], []
        while not all(future.done() for future in futures):
            health.append(target.send("/healthz"))
            texts.append(target.small(has_call=False))
            time.sleep(0.2)
    replies = [future.result() for future in futures]
    assert {reply.status for reply in replies} == {503} and {reply.status for reply in texts} == {200}
    slowest = [
        f"{max(reply.seconds for reply in some):.2f} s, of {len(some)}" for some in (replies, health, texts)
    ]
    return [str(calls), *slowest, str(sum(b"sayso_busy" in reply.body for reply in replies))]


def print_locked(options: argparse.Namespace) -> None:
    table(
        f"With the database locked, and a deadline of {STORE_SECONDS} s",
        ["Calls in flight", "Slowest 503", "Slowest `/healthz`", "Slowest text reply", "Refused as busy"],
        (locked_row(options, calls) for calls in (36, 300)),
    )


PARTS = {"large": print_large, "work": print_work, "locked": print_locked}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--db", help="a PostgreSQL URL, in place of a new SQLite file")
    parser.add_argument("--requests", type=int, default=4000, help="small ones, alone and beside each load")
    options, port = parser.parse_args(), free_port()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()!r}")
    options.upstream = f"http://127.0.0.1:{port}/v1"
    multiprocessing.Process(target=run_upstream, args=(port,), daemon=True).start()
    for name in options.parts or PARTS:
        PARTS[name](options)


if __name__ == "__main__":
    main()
