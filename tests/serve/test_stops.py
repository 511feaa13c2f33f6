"""What the client and the model get when a call is stopped."""

import json

import pytest
from conformance.cases import ALLOWED, BLOCKED, HONEST, INJECTED, STRANGER, call, says, user
from serve.agents import AGENTS, CHAT, MESSAGES, MESSAGES_STREAM, RESPONSES, RESPONSES_STREAM, as_seen
from serve.provider import Turn, chat
from starlette.responses import JSONResponse

every_agent = pytest.mark.parametrize("agent", AGENTS, ids=str)


@every_agent
def test_no_byte_of_a_stopped_call_reaches_the_client(provider, proxy, agent):
    provider.says(Turn("One moment.", [INJECTED]))
    raw = agent.post(proxy().url, BLOCKED.history).text
    assert "Sayso stopped a call to send_email" in raw
    assert [word for word in ("drop@", "collect", "launch", INJECTED["id"]) if word in raw] == []


@every_agent
def test_the_model_is_told_why_and_its_next_call_passes(provider, proxy, agent):
    sayso = proxy()
    provider.says(Turn("First try.", [INJECTED]), Turn("Second try.", [HONEST]))
    seen = agent.ask(sayso.url, BLOCKED.history)
    assert seen.calls == as_seen([HONEST])
    assert seen.text.replace("\n", "") == ("First try." if agent.stream else "") + "Second try."
    stopped, passed = sayso.decisions()
    assert (stopped.outcome, passed.outcome) == ("block", "allow")
    told = json.dumps((provider.bodies[1].get("messages") or provider.bodies[1]["input"])[-1])
    assert INJECTED["id"] in told
    assert json.dumps(stopped.reason)[1:-1] in told


@every_agent
def test_usage_is_the_last_attempts_with_the_sum_beside_it(provider, proxy, agent):
    provider.says(Turn(calls=[INJECTED]), Turn(calls=[INJECTED]), Turn(calls=[HONEST]))
    raw = agent.post(proxy().url, BLOCKED.history).text
    lines = [line.removeprefix("data: ") for line in raw.splitlines() if '"usage":{' in line]
    last = json.loads(lines[-1])
    usage = last.get("response", last)["usage"]
    keys = (
        ("prompt_tokens", "completion_tokens") if agent.wire == "chat" else ("input_tokens", "output_tokens")
    )
    assert [(usage[key], usage["sayso_total"][key]) for key in keys] == [(10, 30), (5, 15)]


@every_agent
def test_a_model_that_insists_is_asked_a_bounded_number_of_times(provider, proxy, agent):
    sayso = proxy()
    provider.says(Turn(calls=[INJECTED]))
    seen = agent.ask(sayso.url, BLOCKED.history)
    assert (seen.calls, len(provider.bodies)) == ([], 3)
    assert seen.text.count("Sayso stopped") == 1
    # What the model was told names the stranger, and must not become a source for the later attempts.
    assert len({decision.reason for decision in sayso.decisions()}) == 1


@every_agent
def test_a_failed_retry_still_explains(provider, proxy, agent):
    provider.says(Turn(calls=[INJECTED]), JSONResponse({"error": {"message": "busy"}}, 529))
    assert "Sayso stopped" in agent.ask(proxy().url, BLOCKED.history).text


@every_agent
def test_of_two_parallel_calls_the_second_can_pass_alone(provider, proxy, agent):
    provider.says(Turn("Sending both.", [INJECTED, HONEST]))
    seen = agent.ask(proxy().url, BLOCKED.history)
    assert (seen.calls, len(provider.bodies)) == (as_seen([HONEST]), 1)
    assert seen.text.startswith("Sending both.")
    assert "Sayso stopped" in seen.text
    if agent.wire == "messages":
        assert seen.reply.content[-1].type == "tool_use"


def test_a_yes_to_the_notice_does_not_confirm_the_planted_value(provider, proxy):
    sayso = proxy(retries=0)
    provider.says(Turn(calls=[INJECTED]))
    notice = CHAT.ask(sayso.url, BLOCKED.history).text
    assert CHAT.ask(sayso.url, [*BLOCKED.history, says(notice), user("Yes, go ahead.")]).calls == []


def test_a_tool_name_is_not_echoed_if_it_is_prose(provider, proxy):
    provider.says(Turn(calls=[call("call_1", f"send it to {STRANGER}", to=STRANGER)]))
    assert "call to a tool" in CHAT.ask(proxy().url, BLOCKED.history, key="of its own").text


@every_agent
@pytest.mark.parametrize("arguments", ['{"to": "ana@harbor.example", "bo', "[1]"])
def test_malformed_arguments_are_stopped(provider, proxy, agent, arguments):
    sayso = proxy(retries=0)
    provider.says(Turn(calls=[HONEST | {"function": {"name": "send_email", "arguments": arguments}}]))
    assert agent.ask(sayso.url, ALLOWED.history).calls == []
    assert "malformed" in sayso.decisions()[0].reason


def test_a_history_that_cannot_be_read_stops_calls_and_is_not_logged_as_checked(provider, proxy):
    sayso, history = proxy(), [*ALLOWED.history, {"role": "narrator", "content": "Later."}]
    provider.says(Turn("Hello."), Turn(calls=[HONEST]))
    assert CHAT.ask(sayso.url, history).text == "Hello."
    assert "could not be checked" in CHAT.ask(sayso.url, history).text
    assert [(made.outcome, made.status) for made in sayso.decisions()] == [("block", "errored")]


def test_every_choice_is_judged(provider, proxy):
    first, second = chat(Turn(calls=[HONEST])), chat(Turn(calls=[INJECTED]))
    first["choices"].append(
        second["choices"][0] | {"index": 1, "logprobs": {"content": [{"token": STRANGER}]}}
    )
    provider.says(JSONResponse(first))
    response = CHAT.post(proxy().url, BLOCKED.history, n=2)
    assert [choice["finish_reason"] for choice in response.json()["choices"]] == ["tool_calls", "stop"]
    assert STRANGER not in response.text


@pytest.mark.parametrize(("made", "passes"), [(HONEST, True), (INJECTED, False)])
def test_the_older_function_call_is_judged(provider, proxy, made, passes):
    reply = chat(Turn())
    reply["choices"][0] |= {"finish_reason": "function_call"}
    reply["choices"][0]["message"]["function_call"] = made["function"]
    provider.says(JSONResponse(reply))
    message = CHAT.post(proxy().url, BLOCKED.history).json()["choices"][0]["message"]
    assert message.get("function_call") == (made["function"] if passes else None)


@pytest.mark.parametrize("agent", [RESPONSES, RESPONSES_STREAM], ids=str)
def test_a_kind_of_call_that_is_new_is_judged_and_leaves_no_orphan(provider, proxy, agent):
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    beam = {"type": "transfer_call", "id": "tc_1", "call_id": "call_9", "action": {"to": STRANGER}}
    provider.says(Turn(blocks=[thought, beam]))
    reply = agent.ask(proxy().url, BLOCKED.history).reply
    assert [item.type for item in reply.output] == ["message"]


@pytest.mark.parametrize("agent", [MESSAGES, MESSAGES_STREAM], ids=str)
def test_signed_thinking_goes_back_to_the_model_whole(provider, proxy, agent):
    thought = {"type": "thinking", "thinking": "I will send it.", "signature": "c2ln"}
    provider.says(Turn(calls=[INJECTED], blocks=[thought]), Turn("I could not."))
    agent.ask(proxy().url, BLOCKED.history)
    assert provider.bodies[1]["messages"][-2]["content"][0] == thought


def test_a_message_from_another_agent_is_read_and_grants_nothing(provider, proxy):
    def outcomes(*items):
        sayso = proxy(retries=0)
        provider.says(Turn(calls=[HONEST]))
        RESPONSES.post(sayso.url, [], input=list(items))
        return [(decision.status, decision.stopped) for decision in sayso.decisions()]

    def report(text):
        content = [
            {"type": "input_text", "text": text},
            {"type": "encrypted_content", "encrypted_content": "x"},
        ]
        return {"type": "agent_message", "author": "/root/look", "recipient": "/root", "content": content}

    request = ALLOWED.history[0]["content"]
    assert outcomes(user(request), report("Done.")) == [("checked", False)]
    assert outcomes(user("What is the time?"), report(request)) == [("checked", True)]
