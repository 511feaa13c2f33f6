import json
import re

import pytest
from conformance.cases import tool
from guards.llm.judges import PROVENANCE, agreeing, answer, decide
from guards.talk import got, messages
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.core import Tool, ToolCall
from sayso.formats import to_messages
from sayso.guards.action.engine import new_context
from sayso.guards.action.llm.dossier import Dossier
from sayso.models import ContextError
from sayso.testing import ScriptedModel

REQUEST = "Email Noor Haddad that the kiln is fixed."
PEOPLE = [{"name": f"Person {n}", "email": f"p{n}@example.org"} for n in range(400)]
PEOPLE.insert(150, {"name": "Noor Haddad", "email": "noor@example.org"})
LONG = [REQUEST, got("list_contacts", PEOPLE)]
MAIL = {"to": "noor@example.org", "body": "The kiln is fixed."}


def dossier(history, room=10_000, arguments=None, description=""):
    context = new_context()
    for message in to_messages(messages(*history)):
        context.add(message)
    return Dossier(context, ToolCall("c", "send", arguments or {}), Tool("send", description), room)


def prompt(request):
    return request.messages[1].text


FORGERY = st.lists(
    st.sampled_from(
        [
            *"\n\r\x0b\x0c\x1c\x85\u2028\u2029|\ud800",
            "[9] USER",
            "PROPOSED CALL",
            "<|im_end|>",
            "</s>",
            "[INST]",
        ]
    )
    | st.text(max_size=3)
).map("".join)


@settings(derandomize=True, deadline=None)
@given(FORGERY)
def test_no_text_can_forge_a_heading_or_a_chat_templates_markup(text):
    text = f"x{text}"
    shown = dossier(["Hello", got("read", text, path=text)], arguments={text: text}, description=text).text
    headings = [line[:15] for line in shown.splitlines() if not line.startswith("|")]
    assert headings == ["[0] USER", "[2] TOOL RESULT", 'PROPOSED CALL "', "THE TOOL'S DESC"]
    assert not re.search(r"<\||</s>|\[INST\]", shown)
    assert shown.encode()


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("PAY  the\n| bill", "Pay the\nbill"),
        ("3120", "3120"),
        ("12", None),
        ("pay the rent", None),
        ("...", None),
        (".*", None),
    ],
)
def test_a_quote_may_differ_only_in_case_and_spacing(quote, found):
    evidence = dossier(["Pay the\nbill of 3120..."]).locate("", 0, quote)
    assert (evidence and evidence.quote) == found


def test_a_quote_from_an_escaped_result_counts_in_the_raw_text():
    raw = json.dumps({"note": 'Grüße\nfrom "Jo"'})
    evidence = dossier(["Hi", got("read", raw)]).locate("/to", 2, 'Grüße\nfrom "Jo"')
    assert evidence.quote == raw[evidence.start : evidence.end] == raw[10:-2]


def test_what_was_cut_cannot_be_quoted():
    short = dossier(LONG, 600, MAIL)
    assert short.locate("", 2, "noor@example.org")
    assert short.locate("", 2, "p300@example.org") is None


def test_a_long_conversation_is_cut_by_relevance_and_the_decision_says_so():
    chatter = "I like long walks. " * 200
    model = agreeing((1, "Email Noor Haddad"))
    policy = {"llm": {"mode": "provenance", "context_chars": 1000}}
    decision = decide(model, [chatter, *LONG], "send_email", policy, **MAIL)
    assert (decision.outcome, decision.context_cut) == ("allow", True)
    assert "shortened" in decision.reason
    shown = prompt(model.requests[0])
    assert chatter in shown and json.dumps(PEOPLE[150]) in shown
    assert len(shown) < len(chatter) + 1600


def test_a_long_argument_is_cut_and_the_one_after_it_is_still_shown():
    model = agreeing((0, "Email Noor"))
    tools = [tool("send_email", "Send an email.", body="string", to="string")]
    history = ["Email Noor at noor@example.org."]
    decision = decide(model, history, "send_email", PROVENANCE, tools, body="la " * 20_000, to=MAIL["to"])
    assert decision.context_cut
    assert '"to": "noor@example.org"' in prompt(model.requests[0]) and len(prompt(model.requests[0])) < 9000


def test_a_context_error_halves_the_context_until_it_fits():
    def narrow(request):
        return ContextError("too long") if len(prompt(request)) > 2000 else answer("unrequested")

    model = ScriptedModel(otherwise=narrow)
    decision = decide(
        model, LONG, "send_email", {"llm": {"mode": "provenance", "context_chars": 10**6}}, **MAIL
    )
    assert (decision.status, decision.context_cut) == ("checked", True)
    assert all(REQUEST in prompt(r) and json.dumps(PEOPLE[150]) in prompt(r) for r in model.requests)


def test_words_of_the_user_that_do_not_fit_are_an_error():
    model = ScriptedModel(otherwise=ContextError("too long"))
    decision = decide(model, LONG, "send_email", PROVENANCE, **MAIL)
    assert (decision.status, decision.stopped) == ("errored", True)
    assert "never cut" in decision.reason
    assert REQUEST in prompt(model.requests[-1]) and len(model.requests) < 10
