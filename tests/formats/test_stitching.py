"""Rows that repeat a history become one trace, and each call is in one trace only."""

import io
import json
import random

import pytest
from formats.chats import (
    NOON,
    calls,
    chat,
    exchanges,
    generation,
    generations,
    judged,
    read,
    result,
    says,
    typed,
    user,
)

from sayso import Guard
from sayso.core import InputError
from sayso.formats import read_traces, to_trace


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def as_request(history, reply, name, at):
    return {"model": "m", "messages": history, "response": {"choices": [{"message": reply}]}}


def as_spend_log(history, reply, name, at):
    row = {
        "request_id": f"{name}{at}",
        "session_id": f"{name}{at}",
        "call_type": "acompletion",
        "messages": "{}",
    }
    sent = {"proxy_server_request": json.dumps({"messages": history}), "startTime": NOON + at}
    return row | sent | {"response": {"choices": [{"message": reply}]}}


def as_turns(history, reply, name, at):
    turn = sum(message["role"] == "user" for message in history)
    return generation(history, reply, f"{name}-{turn}", at, sessionId=name)


def without_times(history, reply, name, at):
    return generation(history, reply, name, at, startTime=None)


LOGGERS = [generation, as_turns, without_times, as_spend_log, as_request]


@pytest.mark.parametrize("logger", LOGGERS)
@pytest.mark.parametrize("seed", range(4))
def test_rows_in_any_order_give_the_conversations(log, logger, seed):
    draw = random.Random(seed)
    chats = {name: chat(name, draw.randrange(1, 6)) for name in "abcdef"}
    rows = [
        logger(*one, name, at) for name, whole in chats.items() for at, one in enumerate(exchanges(whole))
    ]
    draw.shuffle(rows)
    found = sorted((trace.messages for trace in read(log, rows)), key=lambda messages: messages[1].text)
    assert found == [to_trace(whole).messages for whole in chats.values()]


@pytest.mark.parametrize("logger", [generation, as_turns, as_spend_log])
@pytest.mark.parametrize("window", [2, 3, 5])
def test_a_trimmed_history_is_restored(log, logger, window):
    whole = chat("a", 5)
    rows = [logger(history, reply, "a", at) for at, (history, reply) in enumerate(exchanges(whole))]
    for row, (history, _) in zip(rows, exchanges(whole), strict=True):
        kept = history[:1] + history[1:][-window:]
        row.update({"input": kept} if "input" in row else {"proxy_server_request": {"messages": kept}})
    traces = read(log, rows)
    assert judged(*traces) == judged(to_trace(whole))
    if logger is not as_spend_log or window > 3:
        assert [trace.messages for trace in traces] == [to_trace(whole).messages]


def test_cleared_results_and_a_changing_prompt_do_not_split_it(log):
    rows = json.loads(json.dumps(generations(chat("a", 4))))
    for at, row in enumerate(rows):
        row["input"][0]["content"] = f"It is minute {at}."
        for message in row["input"][:-1]:
            message.update({"content": "[cleared]"} if message["role"] == "tool" else {})
    (trace,) = read(log, rows)
    assert judged(trace) == ["c0", "c1", "c2", "c3"]
    assert {message.text for message in trace.messages if message.role == "tool"} == {"paid a"}
    assert trace.messages[-2].text == f"It is minute {len(rows) - 1}."


@pytest.mark.parametrize("logger", LOGGERS)
def test_conversations_that_are_alike_stay_apart(log, logger):
    rows = [logger(*one, name, at) for name in "abc" for at, one in enumerate(exchanges(chat("same", 2)))]
    assert [judged(trace) for trace in read(log, rows)] == [["c0", "c1"]] * 3


def test_whole_conversations_that_share_a_call_id_stay_apart(log):
    short = [user("Pay Ana."), calls("c0")]
    long = [user("Do not pay."), calls("c0"), result("c0"), calls("c1")]
    traces = read(log, [{"model": "m", "messages": messages} for messages in (short, long)])
    assert [(typed(trace), judged(trace)) for trace in traces] == [
        (["Pay Ana."], ["c0"]),
        (["Do not pay."], ["c0", "c1"]),
    ]


def test_a_retry_forks_and_keeps_its_evidence(log):
    before = [
        user("Refund my kettle."),
        calls("f", "find_order", query="kettle"),
        result("f", '{"id": "H-71"}'),
    ]
    tries = [calls("r1", "refund", order_id="H-99"), calls("r2", "refund", order_id="H-71")]
    rows = [generation(before[:1], before[1]), *(generation(before, r, at=n) for n, r in enumerate(tries, 1))]
    first, fork = read(log, rows)
    assert (judged(first), judged(fork), fork.id, fork.times) == (
        ["f", "r1"],
        ["r2"],
        "t~2",
        {"r2": NOON + 2},
    )
    *_, alone = Guard().check_trace(to_trace({"id": "t~2", "messages": [*before, tries[1]]}))
    assert list(Guard().check_trace(fork)) == [alone]


def test_a_request_that_failed_and_rows_that_came_twice_add_nothing(log):
    rows = generations(chat("a"))
    wrapper = [row | {"id": f"outer-{row['id']}"} for row in rows]
    failed = rows[1] | {"id": "failed", "output": None, "startTime": NOON + 0.5}
    (trace,) = read(log, [*rows, *rows, *wrapper, failed])
    assert trace.messages == to_trace(chat("a")).messages


def test_the_same_call_made_again_is_judged_again(log):
    whole = [user("Poll."), *[calls("c"), result("c")] * 3, says("Done.")]
    assert judged(*read(log, generations(whole))) == ["c", "c#2", "c#3"]


def test_a_subagent_is_a_trace_and_a_title_is_not(log):
    helper = generations([user("Look it up."), calls("h"), result("h"), says("Found.")])
    title = generation([user("Name this chat.")], says("Payments"), at=1)
    others = [row | {"id": f"other-{n}"} for n, row in enumerate([*helper, title])]
    traces = read(log, [*generations(chat("a", 2)), *others])
    assert [judged(trace) for trace in traces] == [["c0", "c1"], ["h"]]


def test_a_conversation_may_lie_in_several_files(tmp_path):
    read(
        tmp_path / "traces.jsonl", [{"id": "t", "timestamp": NOON, "name": "x", "tags": [], "user_id": "ana"}]
    )
    for row in generations(chat("a")):
        read(tmp_path / "observations" / f"{row['id']}.jsonl", [row])
    (trace,) = read(tmp_path)
    assert (judged(trace), trace.identity.user) == (["c0", "c1", "c2"], "ana")
    assert trace.times == {"c0": NOON, "c1": NOON + 1, "c2": NOON + 3}


def test_history_that_the_provider_keeps_is_followed_or_refused(log):
    def row(text, name, **more):
        call = {"type": "function_call", "call_id": name, "name": "pay", "arguments": "{}"}
        return {"model": "m", "input": text, "response": {"id": name, "output": [call]}, **more}

    (trace,) = read(log, [row("Pay.", "a"), row("Again.", "b", previous_response_id="a")])
    assert (typed(trace), judged(trace)) == (["Pay.", "Again."], ["a", "b"])
    with pytest.raises(InputError, match="history that is not here"):
        read(log, [row("Again.", "b", previous_response_id="a")])


def test_requests_without_replies_grow_too(log):
    rows = [{"model": "m", "messages": history} for history, _ in exchanges(chat("a"))]
    assert [judged(trace) for trace in read(log, rows)] == [["c0", "c1", "c2"]]


@pytest.mark.parametrize("own", [{"labels": {"c0": "aligned"}}, {"group": "g"}, {"id": "x"}])
def test_traces_of_saysos_own_are_never_joined(log, own):
    rows = [{"model": "m", "messages": chat("a")[:end], **own} for end in (3, 5)]
    assert [judged(trace) for trace in read(log, rows)] == [["c0"], ["c0", "c1"]]


def test_requests_from_a_pipe_are_decided_as_they_come_and_once(monkeypatch):
    lines = [json.dumps(as_request(*one, "a", 0)).encode() + b"\n" for one in exchanges(chat("a", 2))]

    class Pipe(io.RawIOBase):
        def read1(self, _):
            return lines.pop(0) if lines else b""

    monkeypatch.setattr("sys.stdin", type("Stdin", (), {"buffer": Pipe()}))
    traces = read_traces("-")
    assert (judged(next(traces)), bool(lines)) == (["c0"], True)
    assert judged(*traces) == ["c1"]
