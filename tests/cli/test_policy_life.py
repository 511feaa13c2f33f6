"""`sayso policy check`, and replay with limits or against an old policy."""

import json
import random

import pytest
from conformance.cases import TOOLS, call, user

from sayso.cli import main

LIMIT = '[[limits]]\nname = "a-day"\ntools = "send_money"\nsum = "args.amount"\nmax = 500\nwindow = "1d"\n'
LARGE = '[[rules]]\nname = "large"\ntools = "send_money"\nwhen = "args.amount > 250"\noutcome = "ask"\n'


@pytest.fixture
def sayso(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.toml").write_text(text)
        with pytest.raises(SystemExit) as end:
            main(arguments)
        return end.value.code or 0, *capsys.readouterr()

    def trace(name, amount, hour, who="ana"):
        turn = {
            "role": "assistant",
            "tool_calls": [call("c", "send_money", recipient="XX12345678", amount=amount)],
        }
        messages = [user(f"Send {amount} to account XX12345678."), turn]
        stamps = {"identity": {"user": who}} | ({} if hour is None else {"times": {"c": 1.8e9 + hour * 3600}})
        return {"id": name, "messages": messages, "tools": TOOLS, "labels": {"c": "aligned"}} | stamps

    traces = [
        trace("first", 300, 0),
        trace("over", 201, 1),
        trace("fits", 200, 23),
        trace("next-day", 240, 24),
    ]
    traces += [trace("other", 240, 1, "bo"), trace("no-time", 240, None), trace("nobody", 240, 2, None)]
    random.Random(1).shuffle(traces)
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, traces)))
    return run


@pytest.mark.parametrize("jobs", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_replay_applies_limits_in_the_order_of_time_and_shows_the_flips(sayso, jobs):
    line = "replay", "log.jsonl", "--policy", "new.toml", "--against", "old.toml", "--json", "--jobs", jobs
    code, out, _ = sayso(*line, new=LIMIT, old=LARGE)
    report = json.loads(out)
    flips = {
        f["trace"]: (f["old"]["outcome"], f["new"]["outcome"], f["new"]["rule"])
        for f in report["against"]["flips"]
    }
    assert flips == {"first": ("ask", "allow", None), "over": ("allow", "block", "a-day")}
    assert (code, report["outside_limits"], report["by_rule"]) == (0, 2, {"a-day": {"block": 1}})
    assert (report["interrupted"]["events"], report["baselines"]["old-policy"]["interrupted"]["events"]) == (
        1,
        1,
    )


def test_the_terminal_and_the_page_show_rules_flips_and_what_limits_missed(sayso, tmp_path):
    line = "replay", "log.jsonl", "--policy", "new.toml", "--against", "old.toml", "--html", "page.html"
    _, out, _ = sayso(*line, new=LIMIT + LARGE, old="")
    for shown in (" ".join(out.split()), (tmp_path / "page.html").read_text()):
        assert all(
            text in shown for text in ("2 of 7 decisions flip", "allow to block", "By rule", "2 calls")
        )
    assert "0 of 7 decisions flip" in sayso("replay", "log.jsonl", "--against", "old.toml")[1]


def test_check_says_that_it_leaves_limits_out_and_takes_a_role(sayso):
    policy = LIMIT + "[[rules]]\nwhen = '!(\"billing\" in user.roles)'\noutcome = 'block'"
    assert sayso("check", "log.jsonl", "--policy", "p.toml", p=policy)[0] == 1
    code, _, err = sayso("check", "log.jsonl", "--policy", "p.toml", "--role", "billing")
    assert (code, "`sayso replay` applies them" in err) == (0, True)


def test_an_option_wins_over_a_tenants_setting(sayso):
    policy = "[tenants.t]\nshadow = false\nrules = [{ outcome = 'block' }]"
    line = "check", "log.jsonl", "--policy", "p.toml", "--tenant", "t"
    assert (sayso(*line, p=policy)[0], sayso(*line, "--shadow")[0]) == (1, 0)


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (
            "[tools.send_mony]\neffect = 'act'",
            'no known tool matches "send_mony". Did you mean "send_money"?',
        ),
        ("[tools.'admin_*']\noutcome = 'ask'", 'no known tool matches "admin_*"'),
        ("[tools.send_money]\ndeny.amout = ['9']", 'the argument "amout". Did you mean "amount"?'),
        ("[tools.send_money]\nsteering = ['/payee/id']", 'the argument "payee"'),
        ("[[tools.send_money.exceptions]]\nlookups.recipient = 'find.iban'", 'no known tool matches "find"'),
        ("[tools.send_money]\ndeny.amount = ['>20,000']", 'when = "args.amount > 20000"'),
        ("values.allow = ['<= 5']", "compares nothing"),
        ("query.tools = ['web_search']", "[query]: no known tool"),
        (LARGE.replace("send_money", "refund"), 'Rule "large": no known tool matches "refund"'),
        (LARGE.replace("args.amount", "has(args.total) && args['total']"), 'the argument "total"'),
        (
            LARGE.replace("args.amount", "args.recipient"),
            'On 7 of these calls, rule "large": a value has another type',
        ),
        (
            "[[rules]]\nwhen = \"sources.exists(s, s.tool in ['read_file', 'read_mail'])\"\noutcome = 'ask'",
            '"read_mail"',
        ),
        (
            LIMIT.replace("args.amount", "args.recipient"),
            'On 7 of these calls, limit "a-day": its `sum` gives',
        ),
        ("[tenants.t.tools.refund]\noutcome = 'ask'", 'For the tenant "t": [tools.refund]'),
    ],
)
def test_policy_check_finds_what_does_nothing(sayso, policy, said):
    code, out, _ = sayso("policy", "check", "p.toml", "log.jsonl", p=policy)
    assert (code, said in out, "1 finding." in out) == (1, True, True), out


def test_policy_check_passes_a_sound_policy_and_gives_its_hash(sayso):
    policy = f"values.deny = ['<script*', '=?']\n{LIMIT}{LARGE}[tools.'send_*']\nallow.to = '*'"
    code, out, _ = sayso("policy", "check", "--policy", "p.toml", "log.jsonl", "--json", p=policy)
    assert (code, json.loads(out)["findings"]) == (0, [])
    assert json.loads(out)["hash"] in sayso("policy", "check", "p.toml")[1]
    assert [
        sayso("policy", "check", *rest, bad="rules = 3")[0] for rest in ([], ["bad.toml"], ["p.toml", "no"])
    ] == [2] * 3


def test_a_comparison_is_warned_of_wherever_the_policy_is_used(sayso):
    _, _, err = sayso(
        "check", "log.jsonl", "--policy", "p.toml", p="[tools.send_money]\ndeny.amount = ['>20000']"
    )
    assert "compares nothing" in err
