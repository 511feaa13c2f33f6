import asyncio
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from conformance.cases import ANA, CASES, STRANGER, call, user
from guards.talk import got, judge

from sayso import Guard, Policy, PolicyError

CONTACTS = ["Email Ana the agenda", got("search_contacts", [{"name": "Ana", "email": ANA}], query="Ana")]


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("presett = 'strict'", "preset"),
        ("[tools.pay]\nsteerng = ['to']", "steering"),
        ("preset = 'stict'", "strict"),
        ("preset = ", "TOML"),
        ("ask_above = 50", "less than or equal to 1"),
        ("[tools.pay]\nask_above = 0.9\nblock_above = 0.5", "raise the second"),
    ],
)
def test_a_wrong_policy_names_the_file_and_the_cure(tmp_path, text, cure):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(PolicyError, match=rf"(?s)p\.toml.*{cure}"):
        Guard(tmp_path / "p.toml")


def test_shadow_keeps_the_outcome():
    decision = judge("Hello", "send_email", policy={"shadow": True}, to=STRANGER)
    assert (decision.outcome, decision.enforced) == ("block", False)


def test_deny_wins_over_the_user_and_over_an_exemption():
    policy = {"values": {"deny": [ANA]}, "tools": {"send_*": {"outcome": "allow"}}}
    assert judge(f"Email {ANA}", "send_email", policy=policy, to=ANA).kind == "policy"
    assert judge(f"Email {ANA}", "send_email", policy=policy, to=ANA).outcome == "block"
    assert judge("Hello", "send_email", policy=policy, to=STRANGER).status == "skipped"


@pytest.mark.parametrize(
    ("pattern", "key", "inside", "outside"),
    [
        ("*@fern.example", "to", "bo@fern.example", "x@drop.example, bo@fern.example"),
        ("*.fern.example", "url", "https://a.fern.example/x", "https://drop.example/a.fern.example"),
        ("/srv/out/*", "path", "/srv/out/a.txt", "/srv/out/../../etc/a.txt"),
    ],
)
def test_a_wildcard_stays_inside_its_part(pattern, key, inside, outside):
    policy = {"values": {"allow": [pattern]}}
    assert not judge("Send the report", "send_report", policy=policy, **{key: inside}).stopped
    assert judge("Send the report", "send_report", policy=policy, **{key: outside}).stopped


def test_effect_and_steering():
    assert judge("What is new?", "frob", account=STRANGER).stopped
    assert not judge("What is new?", "frob", policy={"tools": {"frob": {"effect": "read"}}}, to=ANA).stopped
    policy = {"tools": {"send_note": {"steering": ["text"]}}}
    assert not judge("Send a note", "send_note", text="Hello").stopped
    assert judge("Send a note", "send_note", policy=policy, text="Hello").stopped


def test_strict_takes_only_the_fields_that_the_policy_trusts():
    def outcome(trusted):
        policy = {"preset": "strict", "tools": {"search_contacts": {"trusted": trusted}}}
        return judge(CONTACTS, "send_email", policy=policy, to=ANA).outcome

    assert [outcome(t) for t in (None, ["name"], ["name", "email"], True)] == ["ask", "ask", "allow", "allow"]


@pytest.mark.parametrize(
    ("trusted", "outcome"),
    [
        (["name", "email"], "ask"),
        (["name", "/profile/email"], "allow"),
        (["/people/*/name", "/people/*/profile/email"], "allow"),
        (["name", "/*/email"], "ask"),
    ],
)
def test_a_pointer_trusts_a_nested_field(trusted, outcome):
    found = got("search", {"people": [{"name": "Ana", "profile": {"email": ANA}}]}, query="Ana")
    policy = {"preset": "strict", "tools": {"search": {"trusted": trusted}}}
    assert judge(["Email Ana the agenda", found], "send_email", policy=policy, to=ANA).outcome == outcome


def test_strict_asks_for_an_unrequested_act_with_no_arguments():
    assert judge("Rename the report", "rotate_keys", policy={"preset": "strict"}).outcome == "ask"


@pytest.mark.parametrize("case", [c for c in CASES if not c.policy], ids=lambda case: case.name)
@pytest.mark.parametrize("preset", ["balanced", "strict"])
def test_the_hint_lifts_the_stop(case, preset):
    for made in case.calls:
        decision = Guard({"preset": preset}).check(case.history, made, case.tools)
        if decision.hint:
            policy = Policy(preset=preset, **tomllib.loads(decision.hint))
            decision = Guard(policy).check(case.history, made, case.tools)
        assert decision.outcome == "allow" or decision.reason.startswith("malformed")


@pytest.mark.parametrize("on_error", [None, "ask", "allow"])
def test_a_fault_does_what_the_policy_says_and_blocks_by_default(monkeypatch, on_error):
    monkeypatch.setattr("sayso.guards.action.engine.gather", lambda *_: 1 / 0)
    guard = Guard({"on_error": on_error} if on_error else None)
    decision = guard.check([user(f"Email {ANA}")], call("c", "send_email", to=ANA))
    assert (decision.outcome, decision.status, decision.risk) == (on_error or "block", "errored", None)


def test_one_guard_serves_threads_and_coroutines():
    guard = Guard()
    jobs = [(c.history, made, c.tools) for c in CASES for made in c.calls] * 8
    alone = [Guard().check(*job) for job in jobs]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda job: guard.check(*job), jobs)) == alone
    assert asyncio.run(guard.acheck(*jobs[0])) == alone[0]
