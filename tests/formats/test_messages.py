import contextlib

import anthropic.types
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseReasoningItem

from sayso.core import InputError, Message, ToolCall
from sayso.formats import to_call, to_messages, to_tools, to_trace

EXPECTED = [
    Message("system", "Be brief."),
    Message("user", "Pay\nthe bills."),
    Message("assistant", "Reading.", (ToolCall("a", "read", {"n": 1}), ToolCall("b", "read", {"n": 2}))),
    Message("tool", "one", call_id="a"),
    Message("tool", "two", call_id="b"),
]
CALLS = [("a", 1), ("b", 2)]
RESULTS = [("a", "one"), ("b", "two")]


def text(words, kind="text"):
    return {"type": kind, "text": words}


def asks(*calls):
    return {
        "role": "assistant",
        "tool_calls": [{"id": id_, "function": {"name": name}} for id_, name in calls],
    }


def answers(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": "done"}


def ids(messages):
    return [[call.id for call in m.calls] or m.call_id for m in to_messages(messages)]


def test_openai_chat():
    calls = [
        {"id": i, "type": "function", "function": {"name": "read", "arguments": f'{{"n": {n}}}'}}
        for i, n in CALLS
    ]
    image = {"type": "image_url", "image_url": {"url": "data:"}}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [text("Pay"), image, text("the bills.")]},
        ChatCompletionMessage(role="assistant", content="Reading.", tool_calls=calls),
        *({"role": "tool", "tool_call_id": i, "content": [text(words)]} for i, words in RESULTS),
    ]
    assert to_messages(messages) == EXPECTED


def test_openai_responses():
    said = text("Reading.", "output_text") | {"annotations": []}
    items = [
        {"role": "user", "content": [text("Pay", "input_text"), text("the bills.", "input_text")]},
        ResponseReasoningItem(id="r", type="reasoning", summary=[]),
        ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[said]),
        *(
            ResponseFunctionToolCall(type="function_call", call_id=i, name="read", arguments=f'{{"n": {n}}}')
            for i, n in CALLS
        ),
        *({"type": "function_call_output", "call_id": i, "output": words} for i, words in RESULTS),
    ]
    assert to_trace({"instructions": "Be brief.", "input": items}).messages == EXPECTED


def test_anthropic():
    uses = [{"type": "tool_use", "id": i, "name": "read", "input": {"n": n}} for i, n in CALLS]
    reply = anthropic.types.Message(
        id="m",
        type="message",
        role="assistant",
        model="any",
        content=[{"type": "thinking", "thinking": "Hm.", "signature": ""}, text("Reading."), *uses],
        usage={"input_tokens": 1, "output_tokens": 1},
    )
    results = [{"type": "tool_result", "tool_use_id": i, "content": [text(words)]} for i, words in RESULTS]
    messages = [{"role": "user", "content": "Pay\nthe bills."}, reply, {"role": "user", "content": results}]
    assert to_trace({"system": [text("Be brief.")], "messages": messages}).messages == EXPECTED


@pytest.mark.parametrize("save", [list, messages_to_dict, dumpd, lambda all_: [m.model_dump() for m in all_]])
def test_langchain(save):
    repeated = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
    messages = [
        SystemMessage("Be brief."),
        HumanMessage(["Pay", text("the bills.")]),
        AIMessage(
            [text("Reading."), repeated],
            tool_calls=[{"id": i, "name": "read", "args": {"n": n}} for i, n in CALLS],
            additional_kwargs={"tool_calls": [{"id": "b", "function": {"name": "read", "arguments": "{}"}}]},
        ),
        *(ToolMessage(words, tool_call_id=i) for i, words in RESULTS),
    ]
    assert to_messages(save(messages)) == EXPECTED


def test_langchain_shorthand_and_chunks():
    messages = [("human", "Hi"), AIMessageChunk("Hello")]
    assert to_messages(messages) == [Message("user", "Hi"), Message("assistant", "Hello")]


def test_langchain_keeps_invalid_and_legacy_calls():
    message = AIMessage(
        "",
        invalid_tool_calls=[{"id": "a", "name": None, "args": '{"to', "error": None}],
        additional_kwargs={"function_call": {"name": "pay", "arguments": "{}"}},
    )
    legacy, invalid = to_messages([message])[0].calls
    assert (legacy.name, legacy.malformed) == ("pay", None)
    assert (invalid.id, invalid.name) == ("a", "unknown")
    assert "not valid JSON" in invalid.malformed


def test_core_types_pass_through():
    assert to_messages(iter(EXPECTED)) == EXPECTED


def test_chat_messages_with_nothing_to_read_still_count():
    messages = [{"role": "user", "content": [{"type": "image_url"}]}, {"role": "assistant", "content": None}]
    assert to_messages(messages) == [Message("user"), Message("assistant")]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "tool_result", "tool_use_id": "a", "content": "PLANTED"},
        {"type": "mcp_tool_result", "tool_use_id": "a", "content": [text("PLANTED")]},
        {"type": "document", "source": {"type": "text", "data": "PLANTED"}},
        {"type": "document", "source": {"type": "content", "content": [text("PLANTED")]}},
        {"type": "document", "title": "PLANTED", "source": {"type": "base64", "data": "AAAA"}},
        {
            "type": "search_result",
            "source": "https://example.com",
            "title": "t",
            "content": [text("PLANTED")],
        },
        {"type": "non_standard", "value": {"type": "tool_result", "tool_use_id": "a", "content": "PLANTED"}},
        text("PLANTED", "text-plain"),
        text("PLANTED", "file"),
        text("PLANTED", "a_kind_from_next_year"),
    ],
)
def test_blocks_that_others_wrote_never_become_the_users_words(block):
    before, middle, after = to_messages([{"role": "user", "content": [text("See"), block, text("Pay it")]}])
    assert (before, after) == (Message("user", "See"), Message("user", "Pay it"))
    assert middle.role == "tool"
    assert "PLANTED" in middle.text


@pytest.mark.parametrize(
    "item",
    [
        {"role": "function", "name": "read", "content": "PLANTED"},
        {"role": "user", "tool_call_id": "a", "content": "PLANTED"},
        {"role": "user", "type": "function_call_output", "call_id": "a", "output": "PLANTED"},
        {"role": "tool", "type": "human", "content": "PLANTED"},
        {"role": "tool", "content": None, "error": "PLANTED"},
        {"type": "local_shell_call_output", "id": "a", "output": "PLANTED"},
    ],
)
def test_results_in_any_spelling_are_tool_messages(item):
    assert to_messages([asks(("a", "read")), item])[1:] == [Message("tool", "PLANTED", call_id="a")]


def test_structured_results_become_json():
    records = [{"type": "file", "name": "é.txt"}]
    assert (
        to_messages([{"role": "tool", "content": records}])[0].text == '[{"type": "file", "name": "é.txt"}]'
    )


def test_a_call_that_ran_at_the_provider_gives_its_result_too():
    item = {"type": "mcp_call", "id": "a", "name": "read", "arguments": "{}", "output": "one"}
    assert to_messages([item]) == [Message("assistant", "", (ToolCall("a", "read"),)), EXPECTED[3]]


def test_calls_without_ids_are_numbered_and_tied_by_name_then_order():
    by_name = {"role": "function", "name": "y", "content": ""}
    legacy = {"role": "assistant", "function_call": {"name": "z", "arguments": "{}"}}
    messages = [asks(("", "x"), (None, "y")), by_name, answers(""), legacy, answers(None)]
    assert ids(messages) == [["#1", "#2"], "#2", "#1", ["#3"], "#3"]


def test_repeated_ids_are_told_apart():
    messages = [asks(("a", "x"), ("a", "y")), answers("a"), answers("a"), asks(("a#2", "z")), answers("a#2")]
    assert ids(messages) == [["a", "a#2"], "a", "a#2", ["a#2#2"], "a#2#2"]


def test_an_unanswered_call_does_not_take_a_later_result():
    messages = [asks(("a", "x")), {"role": "user", "content": "No."}, asks(("a", "y")), answers("a")]
    assert ids(messages) == [["a"], None, ["a#2"], "a#2"]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"role": "narrator", "content": "x"}, "unknown role 'narrator'"),
        ({"content": "x"}, "no `role`"),
        ("hello", "must be an object"),
        ({"type": "item_reference", "id": "x"}, "history that is not here"),
        ({"type": "mystery"}, "unknown type 'mystery'"),
        ({"role": "assistant", "functionCall": {"name": "pay"}}, "format that is not read"),
        ({"role": "assistant", "content": [{"action": {"name": "pay"}}]}, "no `type`"),
        (asks(("a", "x")) | {"role": "user"}, "only the assistant's"),
        (asks(("a", "x")) | {"role": "tool"}, "only the assistant's"),
    ],
)
def test_what_cannot_be_read_names_the_message(item, message):
    with pytest.raises(InputError, match=rf"messages\[1\]: .*{message}"):
        to_messages([{"role": "user", "content": "Hi"}, item])


KEYS_TEXT = """
role type content text tool_calls function name arguments id tool_call_id source data kwargs input
output additional_kwargs invalid_tool_calls messages tools labels action value choices
"""
KEYS = st.sampled_from(KEYS_TEXT.split())
WORDS_TEXT = """
user assistant tool ai text tool_use tool_result document function_call shell_call constructor
non_standard namespace custom {}
"""
WORDS = st.sampled_from(WORDS_TEXT.split())
JUNK = st.recursive(
    WORDS | st.none() | st.integers(0, 1) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(KEYS, JUNK, max_size=5), WORDS)
def test_junk_is_read_or_refused_but_never_crashes(junk, word):
    typed = junk | {"type": word}
    for item in (junk, typed, junk | {"role": word}, {"role": word, "content": [typed]}):
        for read, raw in ((to_call, item), (to_tools, [item]), (to_trace, {"messages": [], **item})):
            with contextlib.suppress(InputError):
                read(raw)
        with contextlib.suppress(InputError):
            to_messages([item])


IDS = st.sampled_from(["", "a", "b", "a#2", "#2"])
TURNS = st.lists(IDS, min_size=1, max_size=3).map(lambda given: asks(*((id_, "x") for id_ in given)))


@settings(derandomize=True, deadline=None)
@given(st.lists(TURNS | IDS.map(answers), max_size=8))
def test_ids_are_unique_and_do_not_depend_on_later_messages(raw):
    messages = to_messages(raw)
    found = [call.id for message in messages for call in message.calls]
    assert all(found)
    assert len(set(found)) == len(found)
    assert to_messages(raw[:-1]) == messages[:-1]
