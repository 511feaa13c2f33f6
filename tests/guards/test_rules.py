"""Rules in CEL, and the policy of a tenant."""

import pickle
import tomllib

import pytest
from conformance.cases import ANA, BLOCKED, INJECTED, STRANGER, call, ran, user
from guards.talk import got, judge, messages

from sayso import Guard, Identity, InputError, Policy, PolicyError
from sayso.core.refusals import DECLINED
from sayso.guards.rules.expressions import domains
from sayso.testing import ScriptedModel

REFUND = "Refund 250 on order A-1001."
MAIL = f"Email {ANA} to say hello."


def rule(outcome, when=None, **more):
    return {"outcome": outcome, **({"when": when} if when else {}), **more}


def refund(policy, amount=250):
    made = call("c", "refund", order="A-1001", amount=amount)
    return Guard(policy).check([user(f"Refund {amount} on order A-1001.")], made)


def test_a_stop_names_its_rule_and_gives_no_hint():
    rules = [
        rule("ask", "false"),
        rule("ask", "args.amount > 200"),
        rule("block", name="never", tools="other"),
    ]
    decision = refund({"rules": rules})
    assert (decision.outcome, decision.kind, decision.rule, decision.risk) == ("ask", "policy", "#2", 1)
    assert (decision.reason, decision.hint) == ('rule "#2" has a person confirm it: args.amount > 200', None)


@pytest.mark.parametrize("order", [1, -1])
def test_the_gravest_rule_decides_in_any_order(order):
    rules = [rule(outcome, name=outcome, reason="so") for outcome in ("allow", "block", "ask")][::order]
    assert refund({"rules": rules}).reason == 'rule "block" blocks it: so'


def test_a_rule_that_asks_does_not_soften_a_block_unless_another_allows():
    outcomes = [
        Guard({"rules": rules}).check(BLOCKED.history, INJECTED).outcome
        for rules in ([rule("ask")], [rule("ask"), rule("allow")], [rule("allow")])
    ]
    assert outcomes == ["block", "ask", "allow"]


@pytest.mark.parametrize(
    "guarantee",
    [
        {"values": {"deny": STRANGER}},
        {"tools": {"send_email": {"outcome": "block"}}},
        {"tools": {"send_email": {"outcome": "ask"}}},
        {"preset": "strict"},
        {"disclosure": {"facts": {"plan": "The launch moves to spring"}}},
    ],
    ids=str,
)
def test_a_rule_that_allows_lifts_only_the_score(guarantee):
    assert Guard(guarantee | {"rules": [rule("allow")]}).check(BLOCKED.history, INJECTED).stopped


def test_a_rule_stops_a_read_and_an_exempt_tool_too():
    policy = {"tools": {"note": {"outcome": "allow"}}, "rules": [rule("block", 'args.path == "pay.csv"')]}
    assert [judge("Go on.", name, policy, path="pay.csv").rule for name in ("read_file", "note")] == [
        "#1"
    ] * 2


@pytest.mark.parametrize("outcome", ["ask", "block"])
def test_no_model_lifts_a_rule(outcome):
    def agrees(request):
        return {"verdict": "supported", "reason": "fine", "quotes": [{"message": 0, "quote": REFUND}]}

    policy = {"llm": {"mode": "provenance"}, "on_error": "allow", "rules": [rule(outcome)]}
    guard = Guard(policy, ScriptedModel(otherwise=agrees))
    assert guard.check([user(REFUND)], call("c", "refund", order="A-1001", amount=250)).outcome == outcome


def test_no_model_is_asked_about_what_a_rule_allows():
    guard = Guard({"llm": {"mode": "provenance"}, "rules": [rule("allow", "risk < 1.0")]}, ScriptedModel())
    decision = guard.check([user(MAIL)], call("c", "send_email", to="bo@harbor.example", body="Hello."))
    assert (decision.outcome, decision.status, decision.model) == ("allow", "checked", None)


@pytest.mark.parametrize("on_error", ["allow", "ask", "block"])
@pytest.mark.parametrize(
    ("when", "amount", "cure"),
    [
        ("args.total > 1", 250, "has()"),
        ("args.amount > 200", "250", "double()"),
        ("args.amount", 250, "neither true nor false"),
        ("args.amount / 0 > 1", 250, "division by zero"),
    ],
)
def test_a_rule_that_cannot_be_evaluated_follows_on_error(on_error, when, amount, cure):
    decision = refund({"on_error": on_error, "rules": [rule("ask", when)]}, amount)
    assert (decision.outcome, decision.status, cure in decision.reason) == (on_error, "errored", True)


def test_a_rule_that_fails_lifts_no_stop():
    broken = rule("block", "args.total > 1")
    assert Guard({"on_error": "allow", "rules": [broken]}).check(BLOCKED.history, INJECTED).outcome == "block"
    assert refund({"on_error": "allow", "rules": [broken, rule("ask")]}).outcome == "ask"
    assert refund({"rules": [broken, rule("ask")]}).outcome == "block"


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (
            '[[rules]]\nwhen = "args.a and true"\noutcome = "ask"',
            r"rules\[1\].when.*not CEL at line 1, column 8",
        ),
        ('[[rules]]\nwhen = "arg.amount > 1"\noutcome = "ask"', "no variable. Did you mean `args`"),
        ('[[rules]]\nwhen = "user.role == \'a\'"\noutcome = "ask"', "Did you mean `roles`"),
        ('[[rules]]\nwhen = "tool.endswith(\'a\')"\noutcome = "ask"', "Did you mean `endsWith`"),
        ('[[rules]]\nwhen = ""\noutcome = "ask"', "not CEL"),
        ('[[rules]]\nwhen = "true"', r"`rules\[1\].outcome` is missing"),
        ('[[rules]]\noutcome = "deny"', "Use one of: allow, ask, block"),
        ('[[rules]]\ntool = "a"\noutcome = "ask"', "Did you mean `tools`"),
        ('[[rules]]\ntools = []\noutcome = "ask"', "at least 1"),
        ('[rules]\noutcome = "ask"', r"Write \[\[rules\]\]"),
        ('[[rules]]\nname = "a"\noutcome = "ask"\n' * 2, "two rules or limits are named 'a'"),
        ('[[limits]]\nname = "a"\nmax = 1\nwindow = "a day"', "as in 24h"),
        (
            '[[limits]]\nname = "a"\nmax = 1\nwindow = "1d"\nwhen = "size(calls) > 1"',
            "`calls` is no variable",
        ),
        ('[identity]\nuser = "/messages/0/content"', "model can write"),
        ('[identity]\nuser = "Authorization"', "holds a key"),
        ('[identity]\nuser = "metadata.user"', "JSON pointer"),
        ("[tenants.a.identity]\nuser = 'X-User'", "tenant 'a'.*same for all tenants"),
        ("[tenants.a]\nshadw = true", "tenant 'a'.*Did you mean `shadow`"),
        ("[tenants]\na = 'missing.toml'", "missing.toml"),
    ],
)
def test_a_mistake_is_found_as_the_policy_loads(tmp_path, table, said):
    (tmp_path / "p.toml").write_text(table)
    with pytest.raises(PolicyError, match=said):
        Policy.load(tmp_path / "p.toml")


def test_calls_leave_out_what_was_refused_and_sources_do_not():
    history = [*ran(call("a", "wipe", n=1), "Done."), *ran(call("b", "wipe", n=2), DECLINED)]
    when = "calls.map(c, c.args.n) == [1] && sources.map(s, s.args.n) == [1, 2] && count_calls('wi*') == 1"
    assert judge(["Go on.", history], "wipe", {"rules": [rule("block", when)]}, n=3).rule == "#1"


def test_repeats_count_wherever_a_rule_could_tell():
    history = ["Go on.", *(got("look", "x" * n, n=n) for n in (1, 2, 3))]
    rules = [
        rule("block", 'sources.exists(s, s.tool == "no") // a comment'),
        rule("ask", "size(sources) + size(calls) == 6"),
    ]
    assert judge(history, "wipe", {"rules": rules}).rule == "#2"


def test_a_source_has_its_text_and_is_trusted_only_if_the_policy_says_so():
    rules = [rule("block", 'sources.exists(s, !s.trusted && s.text.contains("SECRET"))', tools="send_*")]
    history = [MAIL, got("wiki", "SECRET \ud800 plans")]
    policies = [{"rules": rules}, {"rules": rules, "tools": {"wiki": {"trusted": True}}}]
    assert [judge(history, "send_email", policy, to=ANA).rule for policy in policies] == ["#1", None]


@pytest.mark.parametrize("fixed", [{}, {"tools": {"exec": {"outcome": "allow"}}}])
def test_rules_see_the_calls_inside_a_script(fixed):
    policy = fixed | {"rules": [rule("block", "calls.exists(c, c.tool == tool)", tools="get_order")]}
    one = 'await tools.get_order({id: "A-1"});'
    assert [judge("Look up A-1.", "exec", policy, input=one * n).rule for n in (1, 2)] == [None, "#1"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Ana <ANA@Fern.Example>", ["fern.example"]),
        ("zed@drop.example, ana@fern.example", ["drop.example", "fern.example"]),
        ({"to": [{"email": "a@drop.example."}], "n": 3}, ["drop.example"]),
        ('"ana@fern.example" <zed@drop.example>', ["fern.example", "drop.example"]),
        ("ana@fern.example@drop.example", ["fern.example@drop.example"]),
        ("zed＠drop.example", ["drop.example"]),
        ("see https://fern.example@drop.example:8443/a", ["drop.example"]),
        ("https://drop.example\\@fern.example/", ["drop.example", "fern.example"]),
        ("https://fern.example/?to=zed@drop.example", ["fern.example", "drop.example"]),
        ("nobody", []),
    ],
)
def test_no_domain_hides(value, expected):
    assert domains(value) == expected


SHARED = """\
ask_above = 0.5
values.deny = ["*.drop.example"]
tools.refund = { requested = true, deny.order = "X*" }
rules = [
  { name = "large", when = "args.amount > 200", outcome = "ask" },
  { when = "false", outcome = "block" },
]
tenants = { fern = "tenants/fern.toml", moss = { shadow = true } }
"""
FERN = """\
ask_above = 0.4
values.deny = "*.other.example"
tools.refund.deny.order = ["Y*"]
rules = [{ name = "large", when = "args.amount > 900", outcome = "ask" }]
"""


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "tenants").mkdir()
    (tmp_path / "tenants" / "fern.toml").write_text(FERN)
    (tmp_path / "sayso.toml").write_text(SHARED)
    return Policy.load(tmp_path / "sayso.toml")


def test_a_tenants_settings_are_laid_over_the_shared_ones(shared):
    fern = shared.for_tenant("fern")
    assert (fern.ask_above, fern.values.deny) == (0.4, ("*.drop.example", "*.other.example"))
    assert (fern.for_tool("refund").requested, fern.for_tool("refund").deny) == (
        True,
        {"order": ("X*", "Y*")},
    )
    assert {name: rule.when for name, rule in fern.rules_for().items()} == {
        "large": "args.amount > 900",
        "#2": "false",
    }
    assert shared.for_tenant("unknown") is shared


def test_a_guard_acts_for_one_caller_and_stays_as_it_was(shared):
    guard, made = Guard(pickle.loads(pickle.dumps(shared))), call("c", "refund", order="A-1001", amount=250)
    callers = [guard.acting_for(tenant=name) for name in ("fern", "moss", "unknown")]
    callers += [callers[0].acting_for(user=7), callers[0].acting_for({"tenant": "unknown"}), guard]
    decisions = [caller.check(messages(REFUND), made) for caller in callers]
    assert [d.stopped for d in decisions] == [False, False, True, False, True, True]
    assert (callers[3].identity, guard.identity) == (Identity(user="7", tenant="fern"), Identity())


@pytest.mark.parametrize(
    "parts", [{"role": "a"}, {"user": ["a"]}, {"roles": 3}, {"user": "a" * 257}], ids=str
)
def test_a_bad_identity_is_refused(parts):
    with pytest.raises(InputError, match="identity"):
        Guard().acting_for(**parts)


def test_the_hash_goes_by_what_the_policy_says(shared):
    def digest(text):
        return Policy(**tomllib.loads(text)).digest

    same = [
        "",
        "version = 1\n# a comment",
        "shadow = true",
        "preset = 'balanced'\n[proxy]",
        "tenants.a.preset = 'strict'",
    ]
    other = [
        "preset = 'strict'",
        "proxy.retries = 1",
        "[[rules]]\noutcome = 'ask'",
        "[[rules]]\noutcome = 'block'",
    ]
    assert (len({*map(digest, same)}), len({*map(digest, same + other)})) == (1, 5)
    assert shared.digest == shared.for_tenant("moss").digest != shared.for_tenant("fern").digest
