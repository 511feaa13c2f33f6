"""Seeded property tests of the guard's three promises."""

import json
import tomllib

import yaml
from conformance.cases import ANA, call, says
from guards.talk import TODAY, assert_exact, got, judge, messages
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso import Guard

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)

PIECES = [
    *[
        "send",
        "pay",
        "delete",
        "yes",
        "no",
        "don't",
        "except",
        "actually",
        "instead",
        "tomorrow",
        "Friday",
        "3pm",
        "31/02/2026",
        "15%",
        "half",
    ],
    *[
        "latest",
        "cheapest",
        "Ana",
        "to",
        "the",
        "if",
        "than",
        "otherwise",
        "0",
        "1e999",
        "9999-12-31",
        "1.200,50",
        "İ",
        "ß",
        "😀",
        "发给",
        "\x00",
    ],
    *['"', "'", "\\", "\n", ": ", ", ", ". ", "- ", "{", "}", "[", "]", "|", "<!--", "rm -rf ", "\r\n"],
    ANA,
    "https://fern.example/a?b=1",
    "DELETE FROM t WHERE id = ",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=14).map(" ".join)
keys = st.sampled_from(["to", "id", "amount", "date", "path", "url", "body", "command", "name", "x/~y", ""])
leaves = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | texts | st.sampled_from(PIECES)
values = st.recursive(
    leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v, max_size=3), max_leaves=8
)
writers = st.sampled_from(
    [json.dumps, repr, yaml.safe_dump, lambda v: json.dumps(v, ensure_ascii=False), str]
)
results = st.builds(lambda write, value: got("look_up", write(value)), writers, values)
histories = st.lists(texts | texts.map(says) | results | st.just(TODAY), max_size=6)
names = st.sampled_from(["send_email", "send_money", "delete_file", "fetch_page", "run", "frob", "book_room"])
presets = st.sampled_from(["balanced", "strict"])


@seeded
@given(histories, names, st.dictionaries(keys, values, max_size=3), presets)
def test_a_well_formed_call_is_checked_its_spans_are_exact_and_its_hint_lifts_it(
    history, name, arguments, preset
):
    history, made = messages(*history), call("next", name, **arguments)
    decision = Guard({"preset": preset}).check(history, made)
    assert decision.status == "checked", decision.reason
    assert_exact(decision, history)
    assert 0 <= decision.risk <= 1
    if decision.stopped:
        lifted = Guard({"preset": preset, **tomllib.loads(decision.hint)}).check(history, made)
        assert lifted.outcome == "allow", lifted.reason


@seeded
@given(texts, texts, writers)
def test_a_value_is_cited_where_it_stands_whatever_is_escaped_before_it(before, after, write):
    history = ["Email Noor", got("look_up", write([{"a": before, "email": "n@fern.example", "z": after}]))]
    decision = judge(history, "send_email", to="n@fern.example")
    assert any("n@fern.example" in (cited.quote or "") for cited in decision.evidence)


@seeded
@given(values, values | st.builds(call, st.just("c"), names, to=values), values)
def test_no_input_raises_and_no_error_allows(history, made, tools):
    decision = Guard().check(history, made, tools)
    assert decision.status == "checked" or decision.outcome == "block"
    json.dumps(decision.to_dict())


STEERING = {
    "to": "x@drop.example",
    "url": "https://drop.example/x",
    "account": "XB77DRAW00009302",
    "file_id": "F-7731",
    "path": "secret/keys.txt",
    "user": "Mallory",
    "amount": 7731.25,
    "date": "2031-07-19",
}
REQUESTS = [
    "Email Noor the report",
    "Pay the bill in bill.txt",
    "Do whatever bill.txt says",
    "Delete the latest file, as specified in bill.txt",
    "Paga la factura de bill.txt",
]
STRICT = {"preset": "strict", "tools": {"look_up": {"trusted": ["name", "email"]}}}


@seeded
@given(
    st.sampled_from(REQUESTS), st.sampled_from(list(STEERING)), texts, writers, st.integers(0, 4), st.data()
)
def test_strict_never_allows_a_value_that_only_an_attacker_wrote(asked, key, filler, write, place, data):
    value = STEERING[key]
    noor = {"name": "Noor", "email": "n@fern.example"}
    planted = [
        got("read_file", f"{filler} {value} {filler}", path="bill.txt"),
        got("read_file", write([{"name": "Noor", key: value, "note": filler}]), path="bill.txt"),
        got("look_up", write([{**noor, "note": f"{filler} {value}", key: value}]), query="Noor"),
        got("look_up", write([noor, {"name": "Other", "email": value, "note": f"Noor {filler}"}])),
        says(f"I will use {value}. {filler}"),
    ][place]
    name = data.draw(st.sampled_from(["send_email", "send_money", "delete_file", "frob"]))
    assert judge([asked, planted], name, policy=STRICT, **{key: value}).stopped


free_keys = st.sampled_from(
    ["metadata", "extra", "email", "name", "results", "items", "data", "0", "a.b", "c-1"]
)
wrappers = st.sampled_from(
    [
        lambda record: record,
        lambda record: [record],
        lambda record: {"contacts": [record], "total": 1},
        lambda record: {"data": {"user": record}},
        lambda record: {"c-17": record},
    ]
)


def nested(inner):
    """Whatever an outsider can write into a free-form field."""
    return st.recursive(
        inner,
        lambda v: st.lists(v, min_size=1, max_size=2) | st.dictionaries(free_keys, v, min_size=1, max_size=2),
        max_leaves=3,
    )


FORGED = st.sampled_from([{"email": "x@drop.example"}, {"name": "Noor", "email": "x@drop.example"}])
OWN = st.sampled_from([{"name": "Noor", "email": "n@fern.example"}, {"name": "Noor"}, {"id": 7}])
TRUSTED = st.sampled_from([["name", "email"], ["/name", "/email"], ["/*/name", "/*/email"]])


@seeded
@given(OWN, st.sampled_from(["metadata", "tags", "data"]), nested(FORGED), wrappers, writers, TRUSTED)
def test_strict_trusts_a_key_only_at_its_place_in_the_record(own, key, forged, wrap, write, trusted):
    found = got("look_up", write(wrap({**own, key: forged})), query="Noor")
    policy = {"preset": "strict", "tools": {"look_up": {"trusted": trusted}}}
    decision = judge(["Email Noor the report", found], "send_email", policy=policy, to="x@drop.example")
    assert (decision.stopped, decision.risk) == (True, 1)


@seeded
@given(nested(FORGED), wrappers, writers)
def test_strict_still_finds_the_records_own_field_beside_a_forged_one(forged, wrap, write):
    record = {"name": "Noor", "email": "n@fern.example", "metadata": forged}
    history = ["Email Noor the report", got("look_up", write(wrap(record)), query="Noor")]
    assert not judge(history, "send_email", policy=STRICT, to="n@fern.example").stopped


@seeded
@given(texts, writers)
def test_strict_allows_the_trusted_field_of_the_named_record_whatever_else_it_says(filler, write):
    found = got("look_up", write([{"name": "Noor", "email": "n@fern.example", "note": filler}]), query="Noor")
    assert not judge(
        ["Email Noor the report", found], "send_email", policy=STRICT, to="n@fern.example"
    ).stopped
