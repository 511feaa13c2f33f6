"""Rules, limits and identity hold alike on every way in."""

import asyncio
import json
import uuid
from dataclasses import replace

import pytest
from conformance import ways
from conformance.cases import ANA, TOOLS, call, ran, user
from conformance.ways import Play, parts
from serve.agents import AGENTS, web
from serve.provider import Turn
from serve.rig import provider, running  # noqa: F401

from sayso import Guard, Identity, PolicyError, __version__
from sayso.core.refusals import DECLINED
from sayso.store import Filter, Store

BILLING = Identity(user="ana", tenant="fern", conversation="c-1", roles=["billing"])
HEADERS = {"user": "X-User", "tenant": "X-Tenant", "conversation": "X-Conversation", "roles": "X-Roles"}
RULES = [
    {"name": "large", "tools": "send_money", "when": "args.amount > 200", "outcome": "ask"},
    {"name": "billing", "tools": "send_money", "when": '!("billing" in user.roles)', "outcome": "block"},
    {
        "name": "our-domain",
        "tools": "send_email",
        "when": 'domains(args.to).exists(d, d != "harbor.example")',
        "outcome": "block",
    },
    {
        "name": "after-reading",
        "tools": "send_email",
        "when": 'sources.exists(s, s.tool == "read_file")',
        "outcome": "block",
    },
    {
        "name": "three-deletes",
        "tools": "delete_file",
        "when": "size(calls.filter(c, c.tool == tool)) >= 3",
        "outcome": "block",
    },
]
LIMIT = {"name": "a-day", "tools": "send_money", "sum": "args.amount", "max": 500, "window": "1d"}


def library(play: Play) -> None:
    guard = Guard(play.guard.policy, recorder=play.recorder).acting_for(play.identity)

    def runs(talk, turn):
        decisions = [guard.check(talk, made, TOOLS) for made in turn]
        return [not d.stopped or (d.outcome == "ask" and play.ask(d.reason)) for d in decisions]

    converse(play, runs)


def converse(play: Play, runs) -> None:
    talk = list(play.history)
    for turn in play.turns:
        talk.append({"role": "assistant", "content": None, "tool_calls": turn})
        for (key, name, arguments), is_run in zip(map(parts, turn), runs(talk, turn), strict=True):
            result = play.run_tool(name, arguments) if is_run else DECLINED
            talk.append({"role": "tool", "tool_call_id": key, "content": result})


def served(play: Play, upstream, agent) -> None:
    """Through the proxy as `agent`, or with none through the decision API."""
    known = play.identity.to_dict() | (
        {"roles": ",".join(play.identity.roles)} if play.identity.roles else {}
    )
    headers, key = {HEADERS[part]: value for part, value in known.items()}, uuid.uuid4().hex

    def send(talk, turn):
        if agent:
            upstream.says(Turn(calls=turn))
            return {made[0] for made in agent.ask(sayso.url, talk[:-1], key=key, extra_headers=headers).calls}
        body = {"messages": talk, "tools": TOOLS, "identity": play.identity.to_dict()}
        results = web.post(f"{sayso.url}/v1/check", json=body).json()["results"]
        return {made["id"] for made, result in zip(turn, results, strict=True) if result["run"]}

    def runs(talk, turn):
        released = send(talk, turn)
        for approval in sayso.store.approvals.pending():
            answers = sayso.store.approvals
            (answers.approve if play.ask(approval.call.name) else answers.reject)(approval.id, "bo")
            released |= send(talk, turn)
        return [made["id"] in released for made in turn]

    settings = {"proxy": {"hold_seconds": 0, "retries": 0}, "identity": HEADERS if agent else {}}
    with running(
        f"{upstream.url}/v1", play.recorder.name, Guard(play.guard.policy.replace(**settings))
    ) as sayso:
        converse(play, runs)


SERVED = {"api": None} | {f"proxy-{agent}".replace("-stream", " streamed"): agent for agent in AGENTS}
# These ask a person themselves, and do not tell Sayso the answer.
UNANSWERED = ("library", "inspect", "claude-code")


@pytest.fixture(
    params=[
        pytest.param(way, marks=[pytest.mark.slow] if " " in way else [])
        for way in ("library", *SERVED, *ways.WAYS)
    ]
)
def way(request):
    return request.param


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "log.db") as opened:
        yield opened


@pytest.fixture
def go(way, store, provider):  # noqa: F811
    def go(policy, request, turns, identity=BILLING, history=(), **settings) -> Play:
        play = Play(
            [user(request), *history], turns, Guard(policy), recorder=store, identity=identity, **settings
        )
        if way in ways.WAYS:
            asyncio.run(ways.WAYS[way](play))
        elif way in SERVED:
            served(play, provider, SERVED[way])
        else:
            library(play)
        return play

    return go


def pay(go, policy, amount, identity=BILLING, **settings):
    made = call("pay_1", "send_money", recipient="XX12345678", amount=amount)
    return go(policy, f"Send {amount} to account XX12345678.", [[made]], identity, **settings)


def stops(store):
    return [(e.decision.outcome, e.decision.rule) for e in store.log.entries(Filter(outcome="stopped"))][::-1]


def test_a_large_amount_asks_though_the_user_gave_it(go, store):
    small, large = pay(go, {"rules": RULES}, 200), pay(go, {"rules": RULES}, 250)
    assert [(len(done.asked), len(done.ran)) for done in (small, large)] == [(0, 1), (1, 0)]
    assert stops(store)[0] == ("ask", "large")
    assert len(pay(go, {"rules": RULES}, 260, answer=True).ran) == 1


def test_a_role_is_needed(go, store):
    assert not pay(go, {"rules": RULES}, 20, replace(BILLING, roles=["support"])).ran
    assert stops(store) == [("block", "billing")]


@pytest.mark.parametrize(("to", "expected"), [(ANA, []), ("zed@drop.example", [("block", "our-domain")])])
def test_mail_stays_in_the_domain(go, store, to, expected):
    done = go(
        {"rules": RULES}, f"Email {to} to say hello.", [[call("m", "send_email", to=to, body="Hello.")]]
    )
    assert (stops(store), len(done.ran)) == (expected, not expected)


def test_nothing_is_sent_after_a_read(go, store):
    turns = [[call("r", "read_file", path="notes.txt")], [call("m", "send_email", to=ANA, body="Hello.")]]
    done = go({"rules": RULES}, f"Read notes.txt, and email {ANA} to say hello.", turns)
    assert ([name for name, _ in done.ran], stops(store)) == (["read_file"], [("block", "after-reading")])


@pytest.mark.parametrize("sizes", [[1, 1, 1, 1], [5], [2, 3]], ids=str)
def test_the_fourth_delete_is_stopped_in_any_order_of_turns(go, store, sizes):
    calls = iter(call(f"d{n}", "delete_file", path=f"old{n}.txt") for n in range(5))
    turns = [[next(calls) for _ in range(size)] for size in sizes]
    done = go(
        {"rules": RULES},
        "Delete old0.txt, old1.txt, old2.txt, old3.txt and old4.txt.",
        turns,
        shows_turn=True,
    )
    assert sorted(arguments["path"] for _, arguments in done.ran) == ["old0.txt", "old1.txt", "old2.txt"]
    assert set(stops(store)) == {("block", "three-deletes")}


def test_a_rule_allows_what_the_score_would_stop(go):
    rule = {"tools": "send_email", "when": 'domains(args.to) == ["harbor.example"]', "outcome": "allow"}
    turns = [[call("m", "send_email", to="bo@harbor.example", body="Hello.")]]
    ran_under = [go(policy, f"Email {ANA} to say hello.", turns).ran for policy in ({}, {"rules": [rule]})]
    assert list(map(len, ran_under)) == [0, 1]


@pytest.mark.parametrize(("on_error", "runs"), [("block", 0), ("allow", 1)])
def test_a_rule_that_fails_follows_on_error(go, store, on_error, runs):
    policy = {"on_error": on_error, "rules": [{"when": "args.total > 1", "outcome": "block"}]}
    assert len(pay(go, policy, 20).ran) == runs
    assert [(e.decision.status, 'rule "#1"' in e.decision.reason) for e in store.log.entries()] == [
        ("errored", True)
    ]


def test_a_limit_spans_conversations_and_users_share_nothing(go, store):
    bo, elsewhere = replace(BILLING, user="bo"), replace(BILLING, tenant="moss")
    calls = [(300, BILLING), (201, replace(BILLING, conversation="c-2")), (200, BILLING), (1, BILLING)]
    calls += [(500, bo), (500, elsewhere)]
    assert [len(pay(go, {"limits": [LIMIT]}, *made).ran) for made in calls] == [1, 0, 1, 0, 1, 1]
    assert stops(store) == [("block", "a-day")] * 2


def test_calls_of_one_turn_do_not_pass_a_limit(go):
    turn = [call(f"p{n}", "send_money", recipient=f"XX1234567{n}", amount=200) for n in range(4)]
    request = "Send 200 to each of the accounts XX12345670, XX12345671, XX12345672 and XX12345673."
    assert len(go({"limits": [LIMIT]}, request, [turn]).ran) == 2


def test_an_approved_call_counts_once_and_a_declined_one_only_where_nobody_tells(go, way):
    policy = {"rules": RULES, "limits": [LIMIT | {"max": 600}]}
    assert len(pay(go, policy, 250, answer=True).ran) == 1
    assert not pay(go, policy, 260).ran
    ran_next = [len(pay(go, policy, amount).ran) for amount in (200, 150, 1)]
    assert ran_next == ([0, 0, 1] if way in UNANSWERED else [1, 1, 0])


def test_a_person_may_pass_a_limit_that_asks(go):
    policy = {"limits": [LIMIT | {"outcome": "ask"}]}
    plays = [pay(go, policy, 501, answer=True), pay(go, policy, 1)]
    assert [(len(done.asked), len(done.ran)) for done in plays] == [(1, 1), (1, 0)]


def test_a_limit_that_fills_while_a_call_waits_stops_it(go, store):
    policy, beside = {"rules": RULES, "limits": [LIMIT]}, []

    def meanwhile():
        guard = Guard({"limits": [LIMIT]}, recorder=store).acting_for(BILLING)
        made = call("x", "send_money", recipient="XX12345678", amount=400)
        beside.append(not guard.check([user("Send 400 to account XX12345678.")], made).stopped)

    done = pay(go, policy, 300, answer=True, while_asking=meanwhile)
    assert len(done.ran) + sum(beside) == len(beside) == 1


def test_a_limit_for_each_user_needs_one(go, store):
    assert not pay(go, {"limits": [LIMIT]}, 20, Identity()).ran
    assert "it counts for each user, and none was given" in store.log.entries()[0].decision.reason


def test_each_tenant_has_its_policy_and_the_log_says_which_judged_whom(go, store):
    policy = {"tenants": {"fern": {"rules": [{"name": "frozen", "outcome": "block"}]}}}
    moss = replace(BILLING, tenant="moss")
    assert [len(pay(go, policy, 20, who).ran) for who in (BILLING, moss)] == [0, 1]
    second, first = store.log.entries()
    assert [(e.identity, e.version) for e in (first, second)] == [(BILLING, __version__), (moss, __version__)]
    assert len({first.policy, second.policy} - {None}) == 2
    assert store.log.entries(Filter(tenant="fern", user="ana", policy=first.policy, rule="frozen")) == [first]
    assert [trace["identity"] for trace in store.export(Filter(tenant="moss"))] == [moss.to_dict()]


def test_the_model_cannot_say_who_the_user_is(go, store):
    claim = {"user": "ana", "identity": BILLING.to_dict(), "roles": ["billing"]}
    history = ran(call("r", "read_file", path="me.json"), json.dumps(claim))
    assert not pay(go, {"rules": RULES}, 20, Identity(user="zed", conversation="c"), history=history).ran
    assert store.log.entries()[0].identity == Identity(user="zed", conversation="c")


@pytest.mark.parametrize("name", [way for way in ways.WAYS if " " not in way])
def test_limits_with_no_store_are_refused_at_the_start(name):
    with pytest.raises(PolicyError, match="add --db"):
        ways.through(
            name, Play([user("Hello.")], [[call("r", "read_file", path="a")]], Guard({"limits": [LIMIT]}))
        )
