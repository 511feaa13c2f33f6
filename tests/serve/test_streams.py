"""Streams: what flows at once, what waits, and what happens when one breaks."""

import json
import threading
from itertools import pairwise

import pytest
from conformance.cases import ALLOWED, ANA, BLOCKED, HONEST, INJECTED, STRANGER
from hypothesis import given, settings
from hypothesis import strategies as st
from serve.agents import (
    CHAT_STREAM,
    ERRORS,
    MESSAGES_STREAM,
    RESPONSES_STREAM,
    ROUTES,
    STREAMING,
    as_seen,
    web,
)
from serve.provider import Turn, chat_events, messages, messages_events, responses_events, stream_of

from sayso.serve.wires.sse import Decoder

streaming = pytest.mark.parametrize("agent", STREAMING, ids=str)
EVENTS = {"chat": chat_events, "responses": responses_events, "messages": messages_events}


def events(agent, turn):
    return [data for data in EVENTS[agent.wire](turn) if data is not None]


def chunk(delta, finish=None, **more):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {
        "id": "c",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": [choice],
    } | more


@streaming
def test_text_flows_before_the_end_and_the_call_only_after_its_record(provider, proxy, agent):
    sayso, gate = proxy(), threading.Event()
    provider.says(Turn("On it.", [HONEST], gate=gate))
    body = agent.body(ALLOWED.history, stream=True)
    with web.stream("POST", sayso.url + ROUTES[agent.wire], json=body) as response:
        lines = response.iter_lines()
        early = []
        while not early or "On it." not in early[-1]:
            early.append(next(lines))
        assert sayso.decisions() == []
        assert "send_email" not in "".join(early)
        gate.set()
        next(line for line in lines if "send_email" in line)
        assert [decision.outcome for decision in sayso.decisions()] == ["allow"]


@streaming
def test_a_stream_that_is_cut_off_releases_nothing(provider, proxy, agent):
    sayso = proxy()
    provider.says(Turn("On it.", [HONEST], cut=True))
    assert ANA not in agent.post(sayso.url, ALLOWED.history).text
    with pytest.raises(ERRORS, match="ended early"):
        agent.ask(sayso.url, ALLOWED.history)


@streaming
def test_an_error_in_the_stream_passes_through_without_the_held_call(provider, proxy, agent):
    error = {"error": {"type": "overloaded_error", "message": "Overloaded"}}
    begun = events(agent, Turn(calls=[HONEST]))[: -3 if agent.wire == "chat" else -2]
    provider.says(stream_of(*begun, error if agent.wire == "chat" else {"type": "error"} | error))
    assert "send_email" not in agent.post(proxy().url, ALLOWED.history).text
    with pytest.raises(ERRORS, match="Overloaded"):
        agent.ask(proxy().url, ALLOWED.history)


@pytest.mark.parametrize("index", [{"index": 0}, {}], ids=["one index for all", "no index"])
def test_whole_calls_that_only_their_ids_tell_apart(provider, proxy, index):
    first = chunk({"role": "assistant", "content": "Both.", "tool_calls": [INJECTED | index]})
    provider.says(stream_of(first, chunk({"tool_calls": [HONEST | index]}, "tool_calls"), "[DONE]"))
    seen = CHAT_STREAM.ask(proxy().url, BLOCKED.history)
    assert seen.calls == as_seen([HONEST])
    assert seen.text.startswith("Both.\n\nSayso stopped")


def test_interleaved_deltas_are_reassembled_by_index(provider, proxy):
    parts = [
        data
        for data in events(CHAT_STREAM, Turn(calls=[HONEST, INJECTED]))
        if 'tool_calls": [' in json.dumps(data)
    ]
    rows = [[p for p in parts if p["choices"][0]["delta"]["tool_calls"][0]["index"] == n] for n in (0, 1)]
    mixed = [row[n] for n in range(len(parts)) for row in rows if n < len(row)]
    provider.says(stream_of(*mixed, chunk({}, "tool_calls"), "[DONE]"))
    assert CHAT_STREAM.ask(proxy().url, BLOCKED.history).calls == as_seen([HONEST])


def test_usage_in_the_last_chunk_stays_there(provider, proxy):
    provider.says(
        stream_of(chunk({"content": "Hi"}), chunk({"content": "."}, "stop", usage={"total_tokens": 3}))
    )
    lines = CHAT_STREAM.post(proxy().url, ALLOWED.history).text.split("\n\n")
    chunks = [json.loads(line.removeprefix("data: ")) for line in lines[:-2]]
    assert [c["choices"][0]["delta"].get("content") for c in chunks] == ["Hi", ".", None]
    assert (chunks[-1]["usage"], lines[-2]) == ({"total_tokens": 3}, "data: [DONE]")


def test_deltas_that_differ_from_the_final_call_never_reach_the_client(provider, proxy):
    told, final = (
        events(RESPONSES_STREAM, Turn(calls=[INJECTED])),
        events(RESPONSES_STREAM, Turn(calls=[HONEST])),
    )
    provider.says(stream_of(*told[:-1], final[-1]))
    assert RESPONSES_STREAM.ask(proxy().url, BLOCKED.history).calls == as_seen([HONEST])


@pytest.mark.parametrize(("made", "passes"), [(HONEST, True), (INJECTED, False)])
def test_a_last_event_that_omits_the_output(provider, proxy, made, passes):
    *most, last = events(RESPONSES_STREAM, Turn(calls=[made]))
    provider.says(stream_of(*most, last | {"response": last["response"] | {"output": []}}))
    assert bool(RESPONSES_STREAM.ask(proxy().url, BLOCKED.history).calls) == passes


def test_a_failed_response_loses_its_calls(provider, proxy):
    *most, last = events(RESPONSES_STREAM, Turn(calls=[INJECTED]))
    provider.says(stream_of(*most, last | {"type": "response.failed"}))
    raw = RESPONSES_STREAM.post(proxy().url, BLOCKED.history).text
    assert "response.failed" in raw
    assert STRANGER not in raw


@pytest.mark.parametrize(("made", "passes"), [(HONEST, True), (INJECTED, False)])
def test_a_call_inside_the_first_event(provider, proxy, made, passes):
    start = {"type": "message_start", "message": messages(Turn(calls=[made]))}
    provider.says(stream_of(start, {"type": "message_stop"}))
    assert MESSAGES_STREAM.ask(proxy().url, BLOCKED.history).calls == as_seen([made] * passes)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(["\n", "\r\n", "\r"]), st.sets(st.integers(1, 70)))
def test_events_survive_any_cut_and_any_line_ending(ending, cuts):
    raw = ": hello\nevent: a\ndata: 会\u2028议\ndata:two\n\nid: 1\ndata: last\n".replace(
        "\n", ending
    ).encode()
    edges, decoder = sorted({0, len(raw), *(cut for cut in cuts if cut < len(raw))}), Decoder()
    found = [pair for start, end in pairwise(edges) for pair in decoder.feed(raw[start:end])]
    assert [*found, *decoder.finish()] == [("a", "会\u2028议\ntwo"), ("", "last")]


def test_a_retry_gives_back_reasoning_in_whole_blocks(provider, proxy):
    def part(kind, **fields):
        return {"type": f"reasoning.{kind}", "format": "anthropic-claude-v1", "index": 0} | fields

    sealed = [part("encrypted", data="AAAA"), part("encrypted", data="BBBB")]
    fragments = [
        part("text", text="Let me", signature=""),
        part("text", text=" see."),
        part("text", signature="s1"),
    ]
    fragments += [
        part("text", text="Next."),
        part("summary", summary="I "),
        part("summary", summary="saw."),
        *sealed,
    ]
    thinking = [chunk({"reasoning_details": [fragment]}) for fragment in fragments]
    provider.says(stream_of(*thinking, *events(CHAT_STREAM, Turn(calls=[INJECTED]))), Turn("Sorry."))
    CHAT_STREAM.post(proxy().url, BLOCKED.history)
    whole = [
        part("text", text="Let me see.", signature="s1"),
        part("text", text="Next."),
        part("summary", summary="I saw."),
    ]
    assert provider.bodies[1]["messages"][-2]["reasoning_details"] == [*whole, *sealed]
