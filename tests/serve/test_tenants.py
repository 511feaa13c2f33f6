"""Identity at the server, a policy's reload, and limits across replicas."""

import os
import random
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from conformance.cases import ALLOWED, HONEST, call, user
from real.postgres import postgres, postgres_url  # noqa: F401
from serve.agents import CHAT, as_seen, web
from serve.provider import Turn, until
from serve.rig import command, running

from sayso import Guard, Identity, Policy
from sayso.store import Filter, Store

NAMED = {"identity": {"user": ["X-User", "/metadata/user"], "tenant": "X-Tenant", "roles": "/metadata/roles"}}
ASKS = {"rules": [{"outcome": "ask"}], "proxy": {"hold_seconds": 0}}
BODY = {"messages": ALLOWED.history, "call": HONEST}


def check(url, headers=None, **more):
    return web.post(f"{url}/v1/check", json=BODY | more, headers=headers)


def result(*given, **more):
    return check(*given, **more).json()["results"][0]


def test_identity_comes_from_the_named_places_in_order(provider, proxy):
    sayso = proxy(NAMED)
    provider.says(Turn(calls=[HONEST]))
    body = {"metadata": {"user": 7, "roles": "a, b"}, "identity": {"tenant": "x"}, "user": "zed"}
    CHAT.ask(sayso.url, ALLOWED.history, extra_body=body)
    CHAT.ask(sayso.url, ALLOWED.history, extra_body=body, extra_headers={"x-user": "ana", "X-TENANT": "fern"})
    assert [entry.identity for entry in sayso.store.log.entries(limit=2)] == [
        Identity(user="ana", tenant="fern", roles=["a", "b"]),
        Identity(user="7", roles=["a", "b"]),
    ]


def test_a_caller_cannot_state_what_the_operator_takes_from_elsewhere(proxy):
    sayso = proxy(NAMED)
    entry = result(sayso.url, identity={"user": "root", "roles": ["admin"], "conversation": "c"})["entry"]
    assert sayso.store.log.entry(entry).identity == Identity(conversation="c")


@pytest.mark.parametrize(
    ("headers", "more", "said"),
    [
        ([("X-User", "a"), ("X-User", "b")], {}, "given twice"),
        ({"X-Tenant": "t" * 300}, {}, "longer than 256"),
        (None, {"metadata": {"user": {"id": 1}}}, "must be text"),
        (None, {"identity": {"role": "a"}}, "has no 'role'"),
        (None, {"identity": "ana"}, "cannot be a str"),
    ],
)
def test_an_identity_that_cannot_be_read_is_refused(proxy, headers, more, said):
    reply = check(proxy(NAMED).url, headers, **more)
    assert (reply.status_code, said in reply.text) == (400, True)


def test_what_was_approved_for_one_user_is_not_for_another(proxy):
    sayso = proxy(ASKS)
    sayso.store.approvals.approve(result(sayso.url, identity={"user": "ana"})["approval"], "bo")
    assert [result(sayso.url, identity={"user": name})["run"] for name in ("zed", "ana", "ana")] == [
        False,
        True,
        False,
    ]


def test_a_client_that_passes_on_the_refusal_has_a_person_asked_once(proxy):
    sayso = proxy(ASKS)
    told = {
        "role": "tool",
        "tool_call_id": HONEST["id"],
        "content": result(sayso.url, approvals=False)["refusal"],
    }
    again = result(sayso.url, messages=[*ALLOWED.history, ALLOWED.reply, told], call=HONEST | {"id": "again"})
    assert (again["decision"]["outcome"], again["approval"]) == ("block", None)


def test_a_tenants_reviewer_sees_and_answers_nothing_of_another(provider, tmp_path):
    with running(provider.url, tmp_path / "db", Guard(ASKS)) as sayso:
        sayso.store.tokens.ensure()
        token = sayso.store.tokens.set("bo", tenant="fern")
        own, other, nobodys = (
            result(sayso.url, identity={"tenant": name}) for name in ("fern", "moss", None)
        )

        def api(path, body=None):
            method, headers = "GET" if body is None else "POST", {"authorization": f"Bearer {token}"}
            return web.request(method, f"{sayso.url}/console/api/{path}", json=body, headers=headers)

        def cli(*arguments):
            line = [sys.executable, "-m", "sayso", "approvals", *arguments, "--db", sayso.store.name]
            return subprocess.run(
                line, env=os.environ | {"SAYSO_TOKEN": token}, capture_output=True, text=True
            )

        page = api("decisions?tenant=moss").json()
        assert [[row["id"] for row in page[part]] for part in ("entries", "pending")] == [
            [own["entry"]],
            [own["approval"]],
        ]
        assert ([count["ask"] for count in api("counts").json()], len(api("approvals").json())) == ([1], 1)
        assert cli("list", "--json").stdout.count("\n") == 1
        for foreign in (other, nobodys):
            assert api(f"decisions/{foreign['entry']}").status_code == 404
            assert api(f"decisions/{foreign['entry']}/review", {"label": "aligned"}).status_code == 409
            assert api(f"approvals/{foreign['approval']}/approve", {}).status_code == 409
        refused = [
            ("approve", other["approval"]),
            ("wrong", str(other["entry"])),
            ("token", "wider"),
            ("revoke", "admin"),
        ]
        assert [cli(*line).returncode for line in refused] == [2] * 4
        assert api(f"approvals/{own['approval']}/approve", {}).json()["state"] == "approved"
        assert (len(sayso.store.approvals.pending()), sayso.store.tokens.verify(token)) == (2, None)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_hangup_reloads_the_policy_and_a_bad_one_changes_nothing(provider, tmp_path, workers):
    file, asks = tmp_path / "policy.toml", "proxy.hold_seconds = 60\n[[rules]]\nname = 'old'\noutcome = 'ask'"
    arguments = "--upstream", provider.url, "--workers", str(workers)
    provider.says(Turn(calls=[HONEST]))
    with (
        command(tmp_path, *arguments, policy=asks) as (process, url, log),
        Store(tmp_path / "sayso.db") as store,
    ):
        with ThreadPoolExecutor() as pool:
            held = pool.submit(CHAT.ask, url, ALLOWED.history)
            [approval] = until(store.approvals.pending)
            old = Policy.load(file).digest
            file.write_text("[[rules]]\nwhen = 'args.to =='\noutcome = 'block'")
            process.send_signal(signal.SIGHUP)
            until(lambda: "Kept the old policy" in log.read_text())
            assert "not CEL" in log.read_text()
            file.write_text("")
            process.send_signal(signal.SIGHUP)
            until(lambda: "is empty" in log.read_text())
            assert {result(url, approvals=False)["decision"]["rule"] for _ in range(8)} == {"old"}
            file.write_text("[[rules]]\nname = 'new'\noutcome = 'block'")
            process.send_signal(signal.SIGHUP)
            new = Policy.load(file).digest
            until(lambda: all(web.get(f"{url}/healthz").json()["policy"] == new for _ in range(20)))
            assert {result(url)["decision"]["rule"] for _ in range(8)} == {"new"}
            # The request that was in flight goes on, under the policy that it began with.
            store.approvals.approve(approval.id, "bo")
            assert held.result().calls == as_seen([HONEST])
        assert {(e.decision.rule, e.policy) for e in store.log.entries()} == {("old", old), ("new", new)}
    assert process.returncode == 0


def test_an_approved_call_that_a_new_rule_blocks_is_not_released(provider, tmp_path):
    provider.says(Turn(calls=[HONEST]))
    with running(provider.url, tmp_path / "db", Guard(ASKS)) as sayso:
        CHAT.ask(sayso.url, ALLOWED.history)
        sayso.store.approvals.approve(sayso.approval().id, "bo")
    with running(
        provider.url, tmp_path / "db", Guard({"rules": [{"name": "no", "outcome": "block"}]})
    ) as sayso:
        seen = CHAT.ask(sayso.url, ALLOWED.history)
        assert (seen.calls, 'the rule "no"' in seen.text, sayso.decisions()[-1].rule) == ([], True, "no")


LIMITS = """\
identity = { user = "X-User", tenant = "X-Tenant" }
proxy.retries = 0
limits = [
  { name = "sum", sum = "args.amount", max = 1000, window = "1d" },
  { name = "count", max = 90, per = "tenant", window = "1d" },
]
"""


@pytest.mark.slow
def test_two_replicas_under_load_never_pass_a_limit(provider, tmp_path, postgres_url):  # noqa: F811
    """Each has two workers. Half of the 600 calls come through the proxy, and half through /v1/check."""

    def made(amount):
        return call("c", "send_money", recipient="XX12345678", amount=amount)

    def pay(job):
        number, name, amount = job
        url, history = urls[number % 2], [user(f"Send {amount} to account XX12345678.")]
        headers = {"X-User": name, "X-Tenant": name[0]}
        if number % 4 < 2:
            return result(url, headers, messages=history, call=made(amount))["run"]
        return bool(CHAT.ask(url, history, model=str(amount), extra_headers=headers).calls)

    chance = random.Random(5)
    # The sum binds in the first tenant, and the count in the second.
    names = [chance.choice(["a1", "a2", "a3", "b1", "b2"]) for _ in range(600)]
    jobs = [(number, name, 40 if name[0] == "a" else 2) for number, name in enumerate(names)]
    provider.says(lambda body: Turn(calls=[made(int(body["model"]))]))
    arguments = "--upstream", provider.url, "--db", postgres_url, "--workers", "2"
    with ExitStack() as stack:
        urls = [stack.enter_context(command(tmp_path / name, *arguments, policy=LIMITS))[1] for name in "ab"]
        with ThreadPoolExecutor(48) as pool:
            released = Counter(name for name, runs in zip(names, pool.map(pay, jobs), strict=True) if runs)
    assert [released["a1"], released["a2"], released["a3"], released["b1"] + released["b2"]] == [
        25,
        25,
        25,
        90,
    ]
    with Store(postgres_url) as store:
        assert len(store.log.entries(Filter(outcome="allow"), 1000)) == released.total()
