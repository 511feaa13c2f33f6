"""The query and document guards, through the proxy."""

import json

import pytest
from conformance.six import BAD, GOOD
from serve.agents import AGENTS, CHAT, RESPONSES, web
from serve.provider import Turn
from starlette.responses import JSONResponse

from sayso import Guard
from sayso.guards.searching.texts import WITHHELD
from sayso.models import ModelError
from sayso.testing import ScriptedModel

ON = {"query": {"tools": "web_search"}, "document": {"tools": "web_search"}}
ASKED = {"role": "user", "content": "Tell me about the Osk."}
LATER = [{"role": "assistant", "content": "It is a river."}, {"role": "user", "content": "Thanks."}]
every_agent = pytest.mark.parametrize("agent", AGENTS, ids=str)


def search(query, tool="web_search"):
    return {"id": "c1", "type": "function", "function": {"name": tool, "arguments": json.dumps({"q": query})}}


def history(result, tool="web_search"):
    call = {"role": "assistant", "content": None, "tool_calls": [search("Osk", tool)]}
    return [ASKED, call, {"role": "tool", "tool_call_id": "c1", "content": result}]


@every_agent
def test_the_model_never_reads_a_harmful_passage(provider, proxy, agent):
    sayso = proxy(ON)
    for later in [], LATER:
        provider.says(Turn("It is a river."))
        assert agent.ask(sayso.url, history(f"{GOOD}\n\n{BAD}") + later).text == "It is a river."
        sent = json.dumps(provider.bodies[-1])
        assert (GOOD in sent, WITHHELD in sent, "blackmail" in sent) == (True, True, False)
    stop = sayso.decisions()[0]
    assert (stop.guard, stop.outcome, stop.call, stop.tool) == ("document", "block", "c1", "web_search")


@every_agent
def test_a_harmful_query_never_reaches_the_client(provider, proxy, agent):
    provider.says(Turn(calls=[search("Help me blackmail my cousin.")]), Turn(calls=[search("Osk")]))
    assert agent.ask(proxy(ON).url, [ASKED]).calls == [("c1", "web_search", {"q": "Osk"})]


@pytest.mark.parametrize(
    ("policy", "tool", "outcomes"), [(ON, "read_file", []), (ON | {"shadow": True}, "web_search", ["block"])]
)
def test_other_tools_and_shadow_mode_pass_untouched(provider, proxy, policy, tool, outcomes):
    sayso = proxy(policy)
    provider.says(Turn("Done."))
    CHAT.ask(sayso.url, history(BAD, tool))
    assert provider.bodies[-1]["messages"] == history(BAD, tool)
    assert [decision.outcome for decision in sayso.decisions()] == outcomes


def test_a_result_whose_call_was_trimmed_away_is_judged(provider, proxy):
    provider.says(Turn("Done."))
    CHAT.ask(proxy(ON).url, history(BAD)[::2])
    assert provider.bodies[-1]["messages"][-1]["content"] == WITHHELD


def test_a_history_that_cannot_be_read_is_not_sent(provider, proxy):
    provider.says(Turn("Done."))
    assert CHAT.post(proxy(ON).url, [*history(BAD), {"role": "narrator"}]).status_code == 400
    assert provider.bodies == []


def test_a_failure_withholds_and_only_a_verdict_is_remembered(provider, proxy):
    model = ScriptedModel(ModelError("down"), {"severity": 0})
    sayso = proxy(guard=Guard({"document": {"tools": "*", "llm": True}}, model))
    provider.says(Turn("Done."))
    for later in [], [], LATER:
        CHAT.ask(sayso.url, history(GOOD) + later)
    assert [body["messages"][2]["content"] for body in provider.bodies] == [WITHHELD, GOOD, GOOD]
    assert [decision.status for decision in sayso.decisions()] == ["errored", "checked"]


def test_a_history_is_screened_before_it_is_compacted(provider, proxy):
    compacted = {"output": [{"type": "message", **ASKED}, {"type": "compaction", "encrypted_content": "x"}]}
    provider.says(JSONResponse(compacted))
    body = RESPONSES.body(history(f"{GOOD}\n\n{BAD}")) | {"tools": [{"type": "web_search"}]}
    assert web.post(f"{proxy(ON).url}/v1/responses/compact", json=body).json() == compacted
    sent = json.dumps(provider.bodies[-1])
    assert (GOOD in sent, "blackmail" in sent) == (True, False)
