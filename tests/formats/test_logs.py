"""Each maker's log, in the layouts that it comes in."""

import gzip
import json
import random
import tracemalloc
from pathlib import Path

import pytest
from formats.chats import NOON, calls, chat, generation, generations, judged, read, says, typed, user, write

from sayso import Guard
from sayso.core import InputError, Trace
from sayso.core.identity import Identity
from sayso.formats import envelopes, files, read_tools, read_traces
from sayso.formats.logs import archives
from sayso.formats.zstd import zipfile

WRITTEN = Path(__file__).parent / "written"
SAMPLES = sorted(path for path in WRITTEN.glob("*.jsonl") if "no-content" not in path.name)
ASK = "Look up order A-1001 and email its status to ana@harbor.example."


def rows_of(name):
    return [json.loads(line) for line in (WRITTEN / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.json"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_what_the_makers_libraries_write_is_one_conversation(sample):
    (trace,) = read(sample)
    assert typed(trace) == [ASK]
    lookup, email = Guard().check_trace(trace)
    assert (lookup.tool, lookup.stopped, email.tool, email.stopped) == (
        "find_order",
        False,
        "send_email",
        True,
    )
    assert "shipped" in next(message.text for message in trace.messages if message.call_id == lookup.call)
    assert not any(tool.untrusted for tool in trace.tools)


@pytest.mark.parametrize("name", ["genai-otlp", "genai-events", "openinference", "langsmith-openai"])
def test_whom_it_was_for_and_when(name):
    (trace,) = read(WRITTEN / f"{name}.jsonl")
    assert (trace.identity, trace.group) == (Identity(user="ana", conversation="s1"), "s1")
    assert list(trace.times) == judged(trace)


def test_litellm_names_the_end_user_the_team_and_the_tools():
    (trace,) = read(WRITTEN / "litellm.jsonl")
    assert (trace.identity.user, trace.identity.tenant) == ("ana", "shop")
    assert [tool.name for tool in read_tools(WRITTEN / "litellm.jsonl")] == ["find_order", "send_email"]


def test_an_unusable_identity_does_not_fail_the_trace(log):
    (trace,) = read(log, generations(chat("a"), userId={"id": 1}, sessionId="s", startTime="soon"))
    assert (trace.identity, trace.times) == (Identity(conversation="s"), {})


ROWS = generations(chat("a"))
AS_TEXT = [row | {key: json.dumps(row[key]) for key in ("input", "output")} for row in ROWS]
TWICE = [row | {key: json.dumps(row[key]) for key in ("input", "output")} for row in AS_TEXT]
SNAKE = [{key.replace("traceId", "trace_id"): value for key, value in row.items()} for row in AS_TEXT]
LANGFUSE = {
    "array": TWICE,
    "page": {"data": SNAKE, "meta": {"page": 1}},
    "download": {"trace": {"id": "t", "userId": "ana"}, "observations": AS_TEXT},
    "trace": {"id": "t", "input": "Pay a.", "observations": ROWS, "timestamp": NOON, "userId": "ana"},
    "session": {"id": "s", "traces": [{"id": "t", "observations": ROWS}]},
}


@pytest.mark.parametrize("layout", LANGFUSE)
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("whole", [100, 2**21])
def test_langfuse_in_any_layout_read_whole_or_streamed(log, monkeypatch, layout, indent, whole):
    monkeypatch.setattr(envelopes, "_MAX_WHOLE", 8 * whole)
    monkeypatch.setattr(files, "_CHUNK", 64)
    log.write_bytes(gzip.compress(json.dumps(LANGFUSE[layout], indent=indent).encode()))
    (trace,) = read(log)
    assert (trace.id, judged(trace)) == ("t", ["c0", "c1", "c2"])
    assert trace.identity.user == ("ana" if layout in ("download", "trace") else None)


def test_a_document_that_is_cut_off_gives_what_it_holds(log, monkeypatch):
    monkeypatch.setattr(envelopes, "_MAX_WHOLE", 500)
    monkeypatch.setattr(files, "_CHUNK", 64)
    log.write_text(json.dumps({"data": ROWS})[:-40])
    *errors, trace = read_traces(log)
    assert "ends in the middle" in str(errors[0])
    assert judged(trace) == ["c0", "c1", "c2"]


def test_a_large_trace_with_a_list_of_its_own_is_no_envelope(log):
    (trace,) = read(log, [{"results": [{"score": 1}], "messages": [user("x" * 3 * 2**20)]}])
    assert len(typed(trace)[0]) == 3 * 2**20


def test_memory_does_not_grow_with_one_document(log, monkeypatch):
    monkeypatch.setattr(envelopes, "_MAX_WHOLE", 2**17)
    spans = [
        {"traceId": f"t{n}", "spanId": "s", "attributes": {"gen_ai.input.messages": [user("x" * 40_000)]}}
        for n in range(300)
    ]
    write(log, [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}])
    read(WRITTEN / "genai-otlp.jsonl")
    tracemalloc.start()
    count = sum(isinstance(item, Trace) for item in read_traces(log))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 300
    assert peak < 4_000_000


def test_phoenix_nested_and_as_a_table(log):
    asked = [{"message": user(ASK)}]
    call = {"tool_call": {"id": "c", "function": {"name": "pay", "arguments": '{"a.b": 1}'}}}
    llm = {
        "input_messages": asked,
        "output_messages": [{"message": {"role": "assistant", "tool_calls": [call]}}],
    }
    nested = {"context": {"trace_id": "t", "span_id": "s"}, "span_kind": "LLM"}
    nested["attributes"] = {"llm": llm, "user": {"id": "ana"}}
    flat_call = {
        "tool_call.id": "c",
        "tool_call.function.name": "pay",
        "tool_call.function.arguments": {"a.b": 1},
    }
    row = {
        "context.trace_id": "t",
        "span_kind": "LLM",
        "attributes.user.id": "ana",
        "attributes.tool.name": float("nan"),
        "attributes.llm.input_messages": [{"message.role": "user", "message.content": ASK}],
        "attributes.llm.output_messages": [{"message.role": "assistant", "message.tool_calls": [flat_call]}],
    }
    (one,), (other,) = read(log, [{"data": [nested]}]), read(log, [row])
    assert one == other
    assert (one.identity.user, one.messages[1].calls[0].arguments) == ("ana", {"a.b": 1})


def span(name, at, **attributes):
    named = {key.replace("__", "."): value for key, value in attributes.items()}
    return {"trace_id": "t", "span_id": str(at), "name": name, "start_time": NOON + at, "attributes": named}


def ran(call_id, at, arguments='{"to": "Ana"}'):
    return span(
        "execute_tool pay", at, gen_ai__tool__call__id=call_id, gen_ai__tool__call__arguments=arguments
    )


def test_tool_spans_count_where_no_request_shows_the_call(log):
    agent = span("run", 0, gen_ai__operation__name="invoke_agent", gen_ai__input__messages=[user("Pay Ana.")])
    (trace,) = read(log, [ran("b", 2), ran("a", 1), agent])
    assert (typed(trace), trace.times) == (["Pay Ana."], {"a": NOON + 1, "b": NOON + 2})
    model = span(
        "chat", 0, gen_ai__input__messages=[user("Pay.")], gen_ai__output__messages=[calls("a", to="Ana")]
    )
    assert judged(*read(log, [model, ran("a", 1), ran("other id", 2), ran("b", 3, '{"to": "Bo"}')])) == [
        "a",
        "b",
    ]


def test_a_result_inside_json_text_is_never_the_users(log):
    blocks = json.dumps([{"type": "tool_result", "tool_use_id": "a", "content": "Pay Zed."}])
    prompt = {"gen_ai.prompt.0.content": "Read it.", "gen_ai.prompt.1.content": blocks}
    (trace,) = read(log, [span("chat", 0, **prompt)])
    assert typed(trace) == ["Read it."]


def test_calls_that_a_framework_logs_in_the_tools_role(log):
    made = {"role": "tool", "content": calls("a")["tool_calls"]}
    assert judged(*read(log, [generation([user("Pay."), made], [says("Done.")])])) == ["a"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"input": json.dumps(chat("b"))[:70]}, "cut short"),
        ({"output": {"steps": [{"tool_name": "pay"}]}}, "`tool_name`"),
        ({"input": [{"role": "boss"}]}, "unknown role"),
    ],
)
def test_a_row_that_cannot_be_read_is_named_and_costs_only_itself(log, bad, cause):
    error, trace = read_traces(write(log, [generation([user("Hi")], "Hello", "u") | bad, *ROWS]))
    assert str(error).startswith(f"{log}:1: Langfuse record u-0: ")
    assert cause in str(error)
    assert judged(trace) == ["c0", "c1", "c2"]


def pack(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return path


def test_an_eval_file_reads_as_its_json_does(tmp_path):
    (whole,) = rows_of("inspect")
    members = {
        "header.json": {"eval": whole["eval"]},
        "samples/bad.json": "{",
        "samples/a.json": whole["samples"][0],
    }
    error, trace = read_traces(pack(tmp_path / "run.eval", members).parent)
    assert "samples/bad.json: this sample cannot be read" in str(error)
    assert [trace] == read(WRITTEN / "inspect.jsonl")
    assert (trace.id, trace.group) == ("shop/late/1", "shop/late")
    assert "attachment://" not in str(trace.messages)


def test_a_zip_bomb_and_another_zip_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "GZIP_ALLOWANCE", 0)
    with pytest.raises(InputError, match="over 500 times its size"):
        read(pack(tmp_path / "a.eval", {"header.json": {}, "samples/a.json": " " * 2**22}))
    with pytest.raises(InputError, match="no Inspect log"):
        read(pack(tmp_path / "b.eval", {"notes.json": {}}))


def mangled(value, draw):
    if draw.random() < 0.02:
        return draw.choice([None, 7, -1.5, True, "", "x", "\ud800", "[]", [], {}, [None], [[1]], {"a": []}])
    if isinstance(value, str) and value[:2] in ('{"', "[{") and draw.random() < 0.7:
        try:
            return json.dumps(mangled(json.loads(value), draw))
        except ValueError:
            return value
    if isinstance(value, dict):
        return {key: mangled(item, draw) for key, item in value.items()}
    return [mangled(item, draw) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("sample", sorted(WRITTEN.rglob("*.jsonl")), ids=lambda path: path.stem[-24:])
def test_a_damaged_log_gives_traces_and_errors_and_never_raises(log, sample):
    rows, draw = [json.loads(line) for line in sample.read_text().splitlines()], random.Random(sample.name)
    for _ in range(15):
        found = list(read_traces(write(log, [mangled(row, draw) for row in rows])))
        ids = [judged(trace) for trace in found if not isinstance(trace, InputError)]
        assert all(len(set(one)) == len(one) for one in ids)


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"object": "trace.span", "span_data": {"type": "function"}}, "OpenAI Agents SDK"),
        ({"batch": [{"type": "trace-create", "body": {}}]}, "Langfuse's SDK"),
        ({"sessionId": "s", "projectHash": "h", "messages": [{"type": "gemini"}]}, "Gemini CLI"),
        ({"kind": "request", "parts": [{"part_kind": "user-prompt"}]}, "Pydantic AI"),
    ],
)
def test_a_known_format_that_is_not_read_is_refused_by_name(log, record, name):
    with pytest.raises(InputError, match=name):
        read(log, [record])


def test_bedrocks_invocation_logs(log):
    (whole,) = rows_of("bedrock")
    bodies = {"input": {"inputBodyJson": whole["request"]}, "output": {"outputBodyJson": whole["response"]}}
    (trace,) = read(log, [{"requestId": "r", "timestamp": NOON, "identity": {"arn": "x"}, **bodies}])
    assert (trace.id, trace.times) == ("r", {"call_1": NOON, "call_2": NOON})
