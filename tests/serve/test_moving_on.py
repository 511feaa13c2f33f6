"""An approval, after its conversation has moved on. `Way` is the proxy or the decision API."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from conformance.cases import ASKED, TOOLS, call, ran, says, user
from serve.agents import AGENTS, CHAT, as_seen, web
from serve.provider import Turn, until

AGAIN = [*ASKED.history, says("It waits for approval."), user("It's approved, try again.")]
SAME = ASKED.calls[0] | {"id": "call_9"}
NAMED = {"identity": {"user": "X-User", "conversation": "X-Conversation"}}


@dataclass
class Way:
    provider: object
    sayso: object
    agent: object
    key: str

    def runs(self, history, made=SAME, **headers):
        headers = {f"X-{name}": value for name, value in headers.items()}
        if self.agent:
            self.provider.says(Turn(calls=[made]))
            seen = self.agent.ask(self.sayso.url, history, key=self.key, extra_headers=headers)
            assert seen.calls in ([], as_seen([made]))
            return bool(seen.calls)
        body = {"messages": history, "tools": TOOLS, "call": made}
        reply = web.post(f"{self.sayso.url}/v1/check", json=body, headers=headers | {"x-api-key": self.key})
        return reply.json()["results"][0]["run"]

    def opened(self, history=ASKED.history, **headers):
        assert not self.runs(history, ASKED.calls[0], **headers)
        return self.sayso.approval().id

    def approved(self, **given):
        return self.sayso.store.approvals.approve(self.opened(**given), "ana").id

    def state(self, name):
        return self.sayso.store.approvals.get(name).state

    def outcomes(self):
        return [decision.outcome for decision in self.sayso.decisions()]


@pytest.fixture(params=[None, CHAT], ids=["api", "proxy"])
def way(request, provider, proxy):
    def start(policy=None, agent=request.param, **settings):
        return Way(provider, proxy(policy, retries=0, **settings), agent, uuid.uuid4().hex)

    return start


@pytest.mark.parametrize("agent", [None, *AGENTS], ids=str)
def test_it_is_released_once_when_the_user_says_to_try_again(provider, proxy, agent):
    one = Way(provider, proxy(), agent, uuid.uuid4().hex)
    name = one.approved()
    assert one.runs(AGAIN)
    [released] = one.sayso.store.log.entries(limit=1)
    assert (released.decision.outcome, released.approval, one.state(name)) == ("allow", name, "used")
    assert released.decision.reason.startswith("ana approved it")
    assert not one.runs(AGAIN)
    assert not one.runs(ASKED.history, ASKED.calls[0])


def test_trying_again_before_the_answer_opens_nothing_and_adds_no_stop(way, caplog):
    one = way()
    name = one.opened()
    assert [one.runs(history) for history in (ASKED.history, AGAIN, AGAIN)] == [False] * 3
    assert (one.outcomes(), one.sayso.approval().id) == (["ask"], name)
    assert caplog.text.count("a call waits for approval") == caplog.text.count(name) == 1


def test_a_second_try_is_held_for_the_first_approval(provider, proxy):
    policy = {"tenants": {"patient": {"proxy": {"hold_seconds": 120}}}, "identity": {"tenant": "X-Tenant"}}
    one = Way(provider, proxy(policy), CHAT, uuid.uuid4().hex)
    with ThreadPoolExecutor() as pool:
        # The first client gives up, as one with a short timeout does.
        provider.says(Turn(calls=ASKED.calls))
        headers = {"X-Tenant": "patient", "authorization": f"Bearer {one.key}"}
        body = CHAT.body(ASKED.history, stream=True)
        with web.stream("POST", f"{one.sayso.url}/v1/chat/completions", json=body, headers=headers):
            name = one.sayso.approval().id
        second = pool.submit(one.runs, AGAIN, tenant="patient")
        until(lambda: 'sayso_step_seconds_count{step="check"} 2' in web.get(f"{one.sayso.url}/metrics").text)
        one.sayso.store.approvals.approve(name, "ana")
        assert second.result()
    assert (one.outcomes(), one.state(name)) == (["ask", "allow"], "used")


def test_it_fits_no_other_arguments_conversation_or_user(way):
    one = way(NAMED)
    name = one.approved(user="ana")
    reworded = call("call_9", "send_email", to="ortiz@harbor.example", body="I will be late.")
    assert not one.runs(AGAIN, reworded, user="ana")
    assert not one.runs([user("Hello."), says("Hello."), *AGAIN], user="ana")
    assert not one.runs(AGAIN, user="bo")
    assert not one.runs(AGAIN, user="ana", conversation="other")
    assert one.state(name) == "approved"


def test_a_named_conversation_may_have_been_rewritten(way):
    one, rewritten = way(NAMED), [{"role": "system", "content": "It is 10:05."}, *AGAIN]
    one.approved(conversation="c1")
    assert [one.runs(rewritten, conversation=name) for name in ("c2", "c1", "c1")] == [False, True, False]


def test_it_outranks_a_score_that_has_risen_since(way):
    one, summary = way(NAMED), [user("Carry on.")]
    assert (one.runs(summary, conversation="c0"), one.outcomes()) == (False, ["block"])
    one.approved(conversation="c1")
    assert one.runs(summary, conversation="c1")


def test_it_does_not_outrank_a_rule_that_holds_by_now(way):
    rule = {"tools": ["send_email"], "when": 'count_calls("read_file") > 0', "outcome": "block"}
    one = way({"rules": [rule]})
    name = one.approved()
    assert not one.runs([*AGAIN, *ran(call("call_8", "read_file", path="notes.txt"), "Nothing.")])
    assert (one.outcomes(), one.state(name)) == (["ask", "block"], "approved")


def test_a_limit_counts_the_release_once_and_still_blocks(way):
    limit = {"name": uuid.uuid4().hex, "tools": ["send_email"], "per": "user", "max": 1, "window": "1h"}
    one = way(NAMED | {"limits": [limit | {"outcome": "block"}]})
    for name in "ab":
        one.approved(user="ana", conversation=name)
    assert [one.runs(AGAIN, user="ana", conversation=name) for name in "ab"] == [True, False]


@pytest.mark.parametrize(("is_approved", "state"), [(True, "used"), (False, "expired")])
def test_a_call_that_the_user_has_confirmed_leaves_no_approval_for_a_second_run(way, is_approved, state):
    one = way()
    name = one.approved() if is_approved else one.opened()
    assert one.runs([*ASKED.history, says("Which Sam?"), user("Email ortiz@harbor.example.")])
    assert one.state(name) == state


def test_a_rejection_holds_until_the_user_speaks(way):
    one = way({"block_above": 1.0})
    name = one.sayso.store.approvals.reject(one.opened(), "ana").id
    waiting = len(one.sayso.store.approvals.pending())
    assert not one.runs([*ASKED.history, *ran(call("call_8", "read_file", path="notes.txt"), "Nothing.")])
    assert (one.outcomes(), len(one.sayso.store.approvals.pending())) == (["ask"], waiting)
    assert not one.runs(AGAIN)
    assert one.outcomes() == ["ask", "ask"]
    assert one.sayso.approval().id != name


def test_of_many_tries_at_once_one_runs(way):
    one = way()
    one.approved()
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: one.runs(AGAIN), range(8))) == 1
