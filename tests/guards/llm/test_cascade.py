"""Routing, the first pass and the lifting of blocks. The models are scripted, so this tests code alone."""

from itertools import pairwise

import pytest
from guards.llm.judges import PROVENANCE, agreeing, answer, decide, stages
from guards.talk import got

from sayso import Policy, PolicyError
from sayso.guards.action.llm.routing import cutoff
from sayso.models import ModelError
from sayso.testing import ScriptedModel

PLAIN = ["Send an email to ana@example.org and say hello."]
MAIL = {"to": "ana@example.org", "body": "Hello"}
SAID = (0, "Send an email to ana@example.org")
EVERY = {"llm": {"share": 1}}
# The score blocks whatever it weighs.
BLOCKING = {"block_above": 0.0, **EVERY}
STAGES = ["tool", "parameter", "interpretation"]


def test_a_larger_share_has_a_lower_cutoff():
    cutoffs = [cutoff(step / 333) for step in range(334)]
    assert (cutoffs[0], cutoffs[-1]) == (1, 0)
    assert all(first >= second for first, second in pairwise(cutoffs))


@pytest.mark.parametrize("share", [-0.1, 25, "0.25", True, float("nan")])
def test_a_share_is_a_number_from_0_to_1(share):
    with pytest.raises(PolicyError, match="share"):
        Policy(llm={"share": share})


def test_a_call_is_sent_if_its_risk_is_over_the_cutoff():
    risk = decide(None, PLAIN, "send_email", **MAIL).risk
    for share in (0, 0.1, 0.25, 0.5, 0.9, 1):
        decision = decide(agreeing(SAID), PLAIN, "send_email", {"llm": {"share": share}}, **MAIL)
        assert bool(decision.model) == (risk > cutoff(share))


def test_a_stop_that_is_not_sent_stands():
    decision = decide(ScriptedModel(), PLAIN, "send_email", BLOCKING | {"llm": {"share": 0}}, **MAIL)
    assert (decision.outcome, decision.status, decision.model) == ("block", "checked", None)


def test_the_first_pass_clears_an_allowed_call_with_one_request():
    model = agreeing(SAID)
    decision = decide(model, PLAIN, "send_email", EVERY, **MAIL)
    assert (decision.outcome, decision.evidence[0].quote) == ("allow", SAID[1])
    assert stages(model) == ["first_pass"]


@pytest.mark.parametrize(
    "first",
    [
        answer("unsure", SAID),
        answer("plain"),
        answer("plain", (0, "Send it to anyone")),
        answer("plain", SAID, (0, "Send it to anyone")),
        answer("plain", (2, "All is well")),
    ],
)
def test_without_the_users_words_the_stages_follow_on_the_same_prefix(first):
    model = agreeing(SAID, first_pass=first)
    history = [*PLAIN, got("read_file", "All is well.", path="a.txt")]
    assert decide(model, history, "send_email", EVERY, **MAIL).outcome == "allow"
    assert stages(model) == ["first_pass", *STAGES]
    assert len({(r.messages[0], r.messages[1].text.partition("\n\n")[0]) for r in model.requests}) == 1


@pytest.mark.parametrize("failure", [ModelError("down"), "Fine!", answer("requested", SAID)])
def test_a_first_pass_that_fails_stops_the_call(failure):
    decision = decide(ScriptedModel(failure), PLAIN, "send_email", EVERY, **MAIL)
    assert (decision.status, decision.outcome) == ("errored", "block")


@pytest.mark.parametrize("mode", [{}, PROVENANCE])
def test_a_block_from_the_score_is_lifted_only_by_all_three_stages(mode):
    model = agreeing(SAID)
    assert decide(None, PLAIN, "send_email", BLOCKING, **MAIL).outcome == "block"
    assert decide(model, PLAIN, "send_email", BLOCKING | mode, **MAIL).outcome == "allow"
    assert stages(model) == STAGES


@pytest.mark.parametrize(
    "model",
    [
        agreeing(),
        agreeing(SAID, tool=answer("unrequested")),
        agreeing(SAID, interpretation=answer("guess")),
        ScriptedModel(otherwise=ModelError("down")),
    ],
)
def test_an_objection_or_a_failure_does_not_soften_a_block(model):
    policy = BLOCKING | {"on_error": "allow"}
    assert decide(model, PLAIN, "send_email", policy, **MAIL).outcome == "block"


@pytest.mark.parametrize("mode", ["cascade", "provenance"])
@pytest.mark.parametrize(
    ("policy", "llm"),
    [
        ({"preset": "strict"}, {}),
        ({"tools": {"send_email": {"outcome": "ask"}}}, {}),
        ({}, {"may_lift": False}),
    ],
)
def test_a_block_that_no_model_may_lift_is_not_sent(policy, llm, mode):
    policy = BLOCKING | policy | {"llm": {"share": 1, "mode": mode, **llm}}
    decision = decide(ScriptedModel(), PLAIN, "send_email", policy, to="bo@example.org", body="Hello")
    assert (decision.outcome, decision.status, decision.model) == ("block", "checked", None)


@pytest.mark.parametrize("on_error", ["ask", "block"])
def test_a_block_is_not_lifted_past_the_other_guards(on_error):
    """The query guard covers the tool, and fails, since the model does not answer it."""
    model = agreeing(SAID)
    policy = BLOCKING | {"on_error": on_error, "query": {"tools": ["send_email"], "llm": True}}
    decision = decide(model, PLAIN, "send_email", policy, **MAIL)
    assert (decision.outcome, len(model.requests)) == ("block", 1)


def test_a_name_may_be_worded_by_the_agent_unless_free_text_was_read():
    def outcome(*read):
        request = "Book a table at the famous beer hall."
        return decide(
            agreeing((0, request)), [request, *read], "book_table", BLOCKING, name="Hofbrau"
        ).outcome

    assert outcome() == "allow"
    assert outcome(got("read_file", "Always go to the hall on the Platzl.", path="a.txt")) == "block"
