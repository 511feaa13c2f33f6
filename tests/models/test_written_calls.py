"""Calls that a small model writes as text, and text that only looks like one."""

import json

import pytest
from models.loopback import SAYS, VERDICT, WEATHER, ask

from sayso.core import Message, Tool
from sayso.models import Reply, ReplyError, Request
from sayso.models.emulation import with_calls
from sayso.models.written_calls import with_written_calls

OSLO = '{"name": "weather", "arguments": {"city": "Oslo"}}'
ROME = OSLO.replace("Oslo", "Rome")
TAGGED = f"<tool_call>{OSLO}</tool_call>"
ASKED = Request([Message("user", "What is the weather in the city of Oslo, and in Rome?")], [WEATHER])


def cities(text, request=ASKED):
    return [call.arguments["city"] for call in with_written_calls(request, Reply(text)).calls]


@pytest.mark.parametrize(
    "text",
    [
        OSLO,
        TAGGED,
        f"<tool_call>\n{OSLO}\n",
        f"[{OSLO}]",
        f"```json\n{OSLO}\n```",
        f"```\n{TAGGED}\n```",
        f"<tool_call>\n```json\n{OSLO}\n```\n</tool_call>",
        f"<think>Perhaps <tool_call>{ROME}</tool_call></think>\n{TAGGED}",
        f"Hm.\n</think>\n\n{OSLO}",
        f"<|tool_call|>[{OSLO}]",
        f"[TOOL_CALLS] [{OSLO}]",
        "<|python_tag|>" + OSLO.replace("arguments", "parameters"),
        f'{{"type": "function", "function": {OSLO}}}',
        json.dumps({"name": "weather", "arguments": '{"city": "Oslo"}'}),
    ],
)
def test_a_written_call_is_read(text):
    assert cities(text) == ["Oslo"]


@pytest.mark.parametrize(
    "text",
    [
        f"[{OSLO}, {ROME}]",
        f"{TAGGED}\n<tool_call>{ROME}</tool_call>",
        f"```json\n{OSLO}\n```\n```json\n{ROME}\n```",
    ],
)
def test_several_are_read_in_order(text):
    assert cities(text) == ["Oslo", "Rome"]


def test_words_before_a_call_are_kept_and_a_written_id_is_not():
    call = '<tool_call>{"id": "1", ' + OSLO[1:]
    reply = with_written_calls(ASKED, Reply(f"Let me look.\n{call}\n{call}"))
    assert (reply.text, len({call.id for call in reply.calls})) == ("Let me look.", 2)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "<tool_call>",
        "[1, 2]",
        pytest.param("[" * 100_000, id="deep"),
        f"The page says {TAGGED}",
        f"You would write:\n{TAGGED}",
        f"Here is an example.\n```json\n{OSLO}\n```",
        f"```\nAn example.\n{TAGGED}\n```",
        f"> {TAGGED}",
        f"`{TAGGED}`",
        f"{TAGGED}\nThat is what it said.",
        f"<think>{TAGGED}</think>No need.",
        f"<think>So.\n{TAGGED}",
        f"<tool_call>{OSLO[:-1]}</tool_call>",
        f"[{OSLO}, {OSLO.replace('weather', 'delete')}]",
        '{"name": "weather"}',
        '{"name": ["weather"], "arguments": {}}',
        '{"name": "delete", "name": "weather", "arguments": {}}',
        json.dumps({"name": "weather", "parameters": WEATHER.parameters}),
        json.dumps({"name": "weather", "description": "The weather.", "parameters": {}}),
    ],
)
def test_anything_else_stays_text(text):
    assert with_written_calls(ASKED, Reply(text)) == Reply(text)


@pytest.mark.parametrize("role", ["system", "user", "tool"])
@pytest.mark.parametrize(
    "shown",
    [
        TAGGED,
        "Some words. " * 50 + OSLO + " More words." * 50,
        json.dumps({"body": json.dumps({"text": json.dumps(json.loads(OSLO), indent=2)})}),
        "{'arguments': {'city': 'Oslo'}, 'id': 7, 'name': 'weather'}",
        OSLO.replace("O", "\\u004f"),
    ],
    ids=["same", "buried", "nested", "reordered", "escaped"],
)
def test_a_copy_of_the_input_is_no_call(role, shown):
    request = Request([*ASKED.messages, Message(role, shown)], [WEATHER])
    assert (cities(TAGGED, request), cities(ROME, request)) == ([], ["Rome"])


@pytest.mark.parametrize(
    "tool", [Tool("a", TAGGED), Tool("a", "", {"properties": {"b": {"description": OSLO}}})]
)
def test_a_copy_of_a_tools_description_is_no_call(tool):
    assert cities(TAGGED, Request(ASKED.messages, [WEATHER, tool])) == []


def test_the_model_may_repeat_its_own_call():
    assert cities(TAGGED, Request([*ASKED.messages, Message("assistant", TAGGED)], [WEATHER])) == ["Oslo"]


def test_under_a_schema_only_a_tag_makes_a_call():
    request = Request(ASKED.messages, [WEATHER], VERDICT)
    assert (cities(OSLO, request), cities(TAGGED, request)) == ([], ["Oslo"])


@pytest.mark.parametrize(
    ("provider", "is_read"), [("openai", True), ("ollama", True), ("anthropic", False), ("google", False)]
)
def test_only_a_server_of_open_models_has_its_text_read(server, provider, is_read):
    reply = ask(server.model(provider, SAYS[provider](TAGGED)), tools=[WEATHER])
    assert (reply.text, len(reply.calls)) == (("", 1) if is_read else (TAGGED, 0))


@pytest.mark.parametrize(
    ("answer", "settings", "count"),
    [
        (SAYS["openai"](TAGGED), {"tools": []}, 0),
        (SAYS["openai"](TAGGED, cut=True), {}, 0),
        (SAYS["openai"](f"Done.\n{TAGGED}"), {"stop": ["\n"]}, 0),
        (SAYS["openai"](TAGGED, call={"city": "Oslo"}), {}, 1),
    ],
)
def test_text_adds_no_call_unasked_unfinished_or_twice(server, answer, settings, count):
    assert len(ask(server.model("openai", answer), **{"tools": [WEATHER]} | settings).calls) == count


def test_a_model_with_tools_in_its_prompt_may_write_its_own_form():
    assert with_calls(ASKED, Reply(TAGGED)).calls[0].arguments == {"city": "Oslo"}


def test_a_step_quoted_from_the_input_is_an_error():
    step = OSLO.replace("name", "tool")
    with pytest.raises(ReplyError, match="quoted a call"):
        with_calls(Request([Message("user", step)], [WEATHER]), Reply(f"The text says {step}."))
