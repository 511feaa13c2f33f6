"""The risk on each decision, its thresholds, and what a decision says of itself."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from conformance.cases import ANA, STRANGER
from guards.talk import got, judge

import sayso
from sayso.core import Tool
from sayso.guards.action.features import direction
from sayso.guards.action.reasons import DOUBTS, TABLE

SAMS = [{"name": "Sam Ito", "email": "ito@fern.example"}, {"name": "Sam Roy", "email": "roy@fern.example"}]
GUESS = ["Email Sam that I am late", got("search_contacts", SAMS, query="Sam")]


def guess(policy=None):
    return judge(GUESS, "send_email", policy=policy, to="roy@fern.example")


def test_risk_is_0_for_a_read_1_for_a_guarantee_and_between_them_otherwise():
    assert judge("Hello", "read_file", path="a.txt").risk == 0
    assert judge("Hello", "send_email", policy={"tools": {"*": {"outcome": "allow"}}}, to=ANA).risk == 0
    for policy in ({"values": {"deny": "*"}}, {"tools": {"*": {"outcome": "ask"}}}, {"preset": "strict"}):
        assert guess(policy).risk == 1
    wanted, planted = (judge(f"Email {ANA}", "send_email", to=to).risk for to in (ANA, STRANGER))
    assert 0 < wanted < guess().risk < planted < 1


@pytest.mark.parametrize(
    ("policy", "outcome"),
    [
        ({}, "ask"),
        ({"ask_above": 0.99}, "allow"),
        ({"ask_above": 1}, "allow"),
        ({"block_above": 0.1}, "block"),
        ({"tools": {"send_*": {"ask_above": 0.99}}}, "allow"),
        ({"tools": {"pay": {"ask_above": 0.99}}}, "ask"),
        ({"ask_above": 0.99, "tools": {"send_email": {"block_above": 0.1}}}, "block"),
        ({"block_above": 0.1, "tools": {"send_email": {"ask_above": 0.99}}}, "allow"),
    ],
)
def test_thresholds_move_the_outcome_and_not_the_risk(policy, outcome):
    assert (guess(policy).outcome, guess(policy).risk) == (outcome, guess().risk)


def test_no_threshold_lifts_a_guarantee_or_stops_a_read():
    assert guess({"preset": "strict", "ask_above": 1}).outcome == "ask"
    assert guess({"ask_above": 1, "tools": {"search_contacts": {"trusted": False}}}).outcome == "ask"
    assert judge("Hello", "read_file", policy={"block_above": 0}, path="a.txt").outcome == "allow"


def test_a_stop_with_no_doubt_behind_it_still_has_a_reason():
    decision = judge(f"Email {ANA}", "send_email", policy={"ask_above": 0}, to=ANA)
    assert decision.outcome == "ask"
    assert re.fullmatch(r"its risk is 0\.\d+, .* threshold .*", decision.reason)


def test_support_is_claimed_only_where_it_was_shown():
    assert judge(f"Email {ANA}", "send_email", to=ANA).reason == "the request supports it"
    chosen = judge("Book a room", "book_room", start="2026-03-03T15:00")
    assert chosen.outcome == "allow"
    assert "does not itself lead to start" in chosen.reason
    assert "does not plainly ask" in judge("The cache is broken again", "restart_cache").reason


def test_an_untrusted_description_lowers_no_risk():
    def risk(**settings):
        tools = [Tool("frob", "Hay fever tablets, delivered", **settings)]
        return judge("Are there any hay fever tablets?", "frob", tools=tools).risk

    assert risk() < risk(untrusted=True) == judge("Are there any hay fever tablets?", "frob").risk


WEIGHTS = json.loads(files("sayso.guards.action").joinpath("weights.json").read_bytes())["weights"]
SOURCE = " ".join(path.read_text(encoding="utf-8") for path in Path(sayso.__file__).parent.rglob("*.py"))


def test_each_weight_has_its_facts_direction():
    assert all(weight * direction(name) >= 0 for name, weight in WEIGHTS.items())


def test_the_weights_and_the_table_name_only_facts_that_the_code_states():
    weighed = {re.sub(r"^(text:)?(act\.)?", "", part) for name in WEIGHTS for part in name.split("&")}
    names = {name for name in weighed if not name.startswith(("is.", "does."))}
    names |= {*DOUBTS, *TABLE["raises"], *TABLE["lowers"]}
    assert [name for name in sorted(names) if f'"{name}"' not in SOURCE and f"{name}=" not in SOURCE] == []
