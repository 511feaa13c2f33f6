"""Tool turns on hosted models: the API that each takes, and the reasoning that each wants back."""

import json
from dataclasses import replace

import pytest
from models import services
from models.loopback import SAYS, VERDICT, WEATHER, ask, error, google, openai
from models.services import NO_TOOLS, REASONING, SIGNATURE, THOUGHT, response, said

from sayso.core import Message, ToolCall
from sayso.formats import to_messages
from sayso.models import ModelError, Reply, ReplyError, Request, Usage, load_model, run_sync
from sayso.models.endpoints import is_openai
from sayso.models.providers import openai as provider
from sayso.models.providers.base import THINKING_TOKENS
from sayso.models.state import without_state
from sayso.store.codec import message_to_json

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
# The provider, the service, and what it must get back.
SERVICES = {
    "gpt": ("openai", services.gpt, REASONING["encrypted_content"]),
    "deepseek": ("openai", services.deepseek, THOUGHT),
    "gemini_chat": ("openai", services.gemini_chat, SIGNATURE),
    "gemini": ("google", services.gemini, SIGNATURE),
}


@pytest.fixture
def at_openai(server, monkeypatch):
    """The loopback server counts as OpenAI's own."""
    monkeypatch.setattr(provider, "is_openai", lambda url: True)
    server.otherwise = services.gpt
    return server


@pytest.fixture(params=SERVICES)
def service(request, server):
    if request.param == "gpt":
        request.getfixturevalue("at_openai")
    kind, server.otherwise, state = SERVICES[request.param]
    return kind, state


def go_on(model, turn):
    results = [Message("tool", "Cold", call_id=call.id) for call in turn.calls]
    return run_sync(model.generate(Request([Message("user", "Hello"), turn, *results], [WEATHER])))


def first_turn(model):
    return ask(model, tools=[WEATHER]).message


def test_reasoning_goes_back_with_the_results(server, service):
    kind, state = service
    model = server.model(kind)
    turn = first_turn(model)
    assert [call.arguments["city"] for call in turn.calls] == ["Oslo", "Rome"]
    assert go_on(model, turn).text == "Snow"
    assert [json.dumps(body).count(state) for body in server.bodies] == [0, 1]


def test_reasoning_survives_the_cache_and_leaves_its_format_alone(server, service, tmp_path):
    kind, state = service
    first_turn(server.model(kind, cache=tmp_path))
    (file,) = tmp_path.glob("v1/*/*")
    assert list(json.loads(file.read_text())["reply"]) == ["text", "calls", "finish", "detail", "usage"]
    later = server.model(kind, cache=tmp_path)
    turn = first_turn(later)
    assert go_on(later, turn).text == "Snow"
    assert go_on(later, replace(turn, state="")).usage.cached
    assert [state in json.dumps(body) for body in server.bodies] == [False, True]


def test_a_turn_from_a_log_is_taken_too(server, service):
    model = server.model(service[0])
    turn = Message(
        "assistant", "Wait.", (ToolCall("a", "weather", {"city": "Oslo"}), ToolCall("b", "weather"))
    )
    assert go_on(model, turn).text == "Snow"
    asked = len(server.bodies)
    assert go_on(model, turn).text == "Snow"
    assert len(server.bodies) == asked + 1


def test_a_call_that_was_taken_out_does_not_come_back(server, service):
    model = server.model(service[0])
    turn = first_turn(model)
    assert go_on(model, replace(turn, calls=turn.calls[:1])).text == "Snow"
    assert "Rome" not in json.dumps(server.bodies[-1])


def test_no_other_model_or_server_is_sent_the_reasoning(server, service):
    kind, state = service
    turn = first_turn(server.model(kind))
    go_on(load_model(f"{kind}/other", base_url=server.url + "/v1" * (kind == "openai")), turn)
    go_on(load_model(f"{kind}/m", base_url=f"{server.url}/other"), turn)
    for other in SAYS.keys() - {"openai", kind}:
        assert go_on(server.model(other, SAYS[other]()), turn).text == "Hi"
    assert state not in json.dumps(server.bodies)


def test_state_is_no_part_of_the_conversation(server, service):
    turn = first_turn(server.model(service[0]))
    assert turn.state
    assert turn == Message("assistant", turn.text, turn.calls)
    assert service[1] not in f"{turn!r} {message_to_json(turn)} {to_messages([turn])[0].state}"
    assert list(without_state(turn)) == ["role", "text", "calls", "call_id", "breaks"]


@pytest.mark.parametrize(
    "fault", ["The encrypted content gAAAA could not be verified.", "Corrupted thought signature."]
)
def test_state_that_is_rejected_is_left_out_once(server, service, fault):
    kind, state = service
    model = server.model(kind)
    turn = first_turn(model)
    server.script.append(error(400, fault))
    assert go_on(model, turn).text == "Snow"
    assert state not in json.dumps(server.bodies[-1])
    server.script.extend([error(400, fault)] * 2)
    with pytest.raises(ModelError, match="rejected the history"):
        go_on(model, turn)


def test_state_crosses_inspect(server, service):
    bridge = pytest.importorskip("sayso.evals.inspecting.bridge")
    kind, state = service
    model = bridge.from_inspect(bridge.to_inspect(server.model(kind)))
    assert go_on(model, first_turn(model)).text == "Snow"
    assert state in json.dumps(server.bodies[1])


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@gateway.example/api.openai.com", False),
        ("https://myapi.openai.com/v1", False),
    ],
)
def test_only_openais_own_hosts_count(url, expected):
    assert is_openai(url) is expected


def test_responses_request(at_openai):
    reply = ask(
        at_openai.model("openai"), tools=[WEATHER], schema=VERDICT, temperature=0, seed=3, max_tokens=5
    )
    assert (reply.text, reply.usage, at_openai.paths) == ("Looking.", Usage(1, 11, 7), [RESPONSES] * 2)
    tool = {"name": "weather", "description": WEATHER.description, "parameters": WEATHER.parameters}
    assert at_openai.bodies[1] == {
        "model": "m",
        "input": [{"role": "user", "content": "Hello"}],
        "tools": [{"type": "function", **tool, "strict": False}],
        "text": {"format": {"type": "json_schema", "name": "reply", "schema": VERDICT, "strict": True}},
        "max_output_tokens": 16,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }


def test_a_request_without_tools_keeps_its_seed(at_openai):
    ask(at_openai.model("openai"), seed=3)
    assert (at_openai.paths, at_openai.bodies[0]["seed"]) == ([CHAT], 3)


def test_a_model_without_the_chat_api_moves_to_responses(at_openai):
    no = error(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
    model = at_openai.model("openai", no)
    assert [ask(model).text for _ in range(2)] == ["Snow"] * 2
    assert at_openai.paths == [CHAT, RESPONSES, RESPONSES]


def test_an_older_model_is_spared_what_it_rejects(at_openai):
    faults = ("Encrypted content is not supported with this model.", "'text.format' is not supported.")
    ask(at_openai.model("openai", *(error(400, fault) for fault in faults)), tools=[WEATHER], schema=VERDICT)
    body = at_openai.bodies[2]
    assert ("include" in body, body["text"]) == (False, {"format": {"type": "json_object"}})
    assert json.dumps(VERDICT) in body["input"][0]["content"]


def test_reasoning_without_its_content_is_not_sent_back(at_openai):
    call = {"type": "function_call", "id": "fc_Oslo", "call_id": "c", "name": "weather", "arguments": "{}"}
    model = at_openai.model("openai", response(REASONING | {"encrypted_content": None}, call))
    assert go_on(model, first_turn(model)).text == "Snow"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (response(said("Hm.", phase="commentary"), said("Yes", phase="final_answer")), ("Yes", "stop", "")),
        (response(said("", content=[{"type": "refusal", "refusal": "No."}])), ("No.", "stop", "")),
        (response(said("I wi"), end="max_output_tokens"), ("I wi", "length", "")),
        (response(said("Part"), end="content_filter"), ("", "blocked", "content_filter")),
        (
            {"status": "failed", "error": {"code": "bio_policy", "message": "No."}},
            ("", "blocked", "bio_policy"),
        ),
        (
            {"status": "failed", "error": {"code": "server_error", "message": "Oops"}},
            ("Looking.", "stop", ""),
        ),
    ],
)
def test_how_a_response_ends(at_openai, answer, expected):
    reply = ask(at_openai.model("openai", answer), tools=[WEATHER])
    assert (reply.text, reply.finish, reply.detail) == expected


@pytest.mark.parametrize("answer", [{}, [], response() | {"status": "cancelled"}, response(3)])
def test_an_unreadable_response_is_an_error(at_openai, answer):
    with pytest.raises(ReplyError):
        ask(at_openai.model("openai", answer), tools=[WEATHER])


def test_a_response_that_is_all_reasoning_gets_room(at_openai):
    model = at_openai.model("openai", response(REASONING, end="max_output_tokens"), response(said("Done")))
    assert ask(model, tools=[WEATHER], max_tokens=20) == Reply("Done", usage=Usage(1, 22, 14))
    assert [body["max_output_tokens"] for body in at_openai.bodies] == [20, 20 + THINKING_TOKENS]


def test_a_gateway_stays_on_the_chat_api_with_reasoning_off_for_tools(server):
    server.otherwise = services.gpt
    model = server.model("openai")
    assert (go_on(model, first_turn(model)).text, ask(model).text) == ("Snow", "Snow")
    assert [body.get("reasoning_effort") for body in server.bodies] == [None, "none", "none", None]
    assert set(server.paths) == {CHAT}


def test_a_model_that_must_reason_gets_its_tools_in_the_prompt(server):
    no = error(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
    model = server.model("openai", NO_TOOLS, no, openai('{"tool": "weather", "arguments": {"city": "Oslo"}}'))
    assert first_turn(model).calls[0].arguments == {"city": "Oslo"}
    assert not server.bodies[2].keys() & {"tools", "reasoning_effort"}


def test_a_server_that_rejects_its_own_reasoning_is_spared_it(server):
    server.otherwise = lambda body: services.chat_turn(body, reasoning_content=THOUGHT)
    model = server.model("openai")
    turn = first_turn(model)
    server.script.append(error(400, "Please remove the reasoning_content from your message."))
    assert [go_on(model, turn).text for _ in range(2)] == ["Snow"] * 2
    assert [THOUGHT in json.dumps(body) for body in server.bodies] == [False, True, False, False]


def test_an_answer_keeps_its_reasoning_which_cannot_end_the_turn(server):
    details = [{"type": "reasoning.encrypted", "data": "x"}]
    kept = {"reasoning_content": "<|im_end|>", "reasoning_details": details}
    server.otherwise = lambda body: services.chat_turn(body, **kept)
    model = server.model("openai")
    go_on(model, ask(model).message)
    expected = kept | {"role": "assistant", "content": "Snow", "reasoning_content": "<\u200b|im_end|>"}
    assert server.bodies[1]["messages"][1] == expected


def test_a_signature_on_text_goes_back_on_that_text(server):
    answer, parts = google(), [{"text": "Hi"}, {"text": "", "thoughtSignature": SIGNATURE}]
    answer["candidates"][0]["content"]["parts"] = parts
    model = server.model("google", answer, google())
    go_on(model, first_turn(model))
    assert server.bodies[1]["contents"][1]["parts"] == parts
