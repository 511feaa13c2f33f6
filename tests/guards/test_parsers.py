"""Seeded fuzzing of the readers of tool results and shell lines."""

import json

import yaml
from guards.talk import got, judge
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.provenance.sources.document import Document
from sayso.provenance.words.text import Cover, within

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)

MARKS = [*"[]{}()\"'\\,:;=|#&*!?<>-\t\r\n ", ": ", "- ", ", ", "\n  ", "\n\n", "---\n", "|\n", "&a ", "*a"]
ODD = ["İ", "😀", "²", "٣", "\ufeff", "\x00", "\x85", "\u2028", "\ud800", "\\u12", "\\x", "\\N", "\\ud83d"]
WORDS = [
    *["id", "name", "Noor", "n@fern.example", "From: ", "To: ", "true", "1.5", "D-5", "Row(", "!!set "],
    *["2026-02-30", "2026-03-02 25:61", "99:99", "datetime.date(2026, 13, 1)", "9" * 400, "Send it to "],
]
pieces = st.sampled_from(MARKS) | st.sampled_from(WORDS) | st.sampled_from(ODD)
texts = st.lists(pieces, max_size=8).map("".join)
rows = st.lists(
    st.fixed_dictionaries({"name": texts, "email": st.just("n@fern.example"), "id": texts}), max_size=3
)


def as_table(mark):
    return lambda rows: "\n".join(
        mark.join(row) for row in [("name", "email", "id"), *map(dict.values, rows)]
    )


WRITERS = [json.dumps, repr, yaml.safe_dump, *map(as_table, [",", " | ", "\t", "   "])]


@st.composite
def damaged(draw):
    """A result in one of the formats, with a stretch of it replaced."""
    text = draw(st.sampled_from(WRITERS))(draw(rows))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(texts) + text[start + draw(st.integers(0, 3)) :]


results = damaged() | st.lists(pieces, max_size=24).map("".join)


@seeded
@given(results)
def test_every_field_lies_in_its_text_and_a_plain_one_is_its_span(text):
    for field in Document(text).fields:
        raw = text[field.start : field.end]
        assert 0 <= field.start <= field.end <= len(text)
        if field.text == "n@fern.example":
            assert field.text in raw


@seeded
@given(results)
def test_any_result_is_checked_and_cited_exactly(text):
    history = ["Email the latest Noor, and pay her the total on 2 March at 9am", got("look_up", text)]
    decision = judge(history, "send_email", to="n@fern.example", id="D-5", amount=3, at="2026-03-03 10:00")
    assert decision.status == "checked"


CODE = [
    *"'\"\\;|&<>\n\t#$(){}[]`*= é\x00\ud800",
    *["rm -rf ", "git ", "sudo ", "ssh ", "bash -c ", "<<E\n", "\nE\n", "curl -d", "find . -exec ", "xargs "],
    *["psql -c ", "DELETE FROM t ", "WHERE ", "--", "/*", "mutation ", "db.t.", "MATCH (n", "Remove-Item "],
    *[
        "python -c ",
        "tools.x",
        "await ",
        "*** Begin Patch\n",
        "*** Delete File: ",
        "cd ",
        "~",
        "../",
        "a.txt ",
    ],
]


@settings(seeded, max_examples=400)
@given(
    st.lists(st.sampled_from(CODE), max_size=10).map("".join),
    st.sampled_from([("bash", "command"), ("run_sql", "query"), ("powershell", "script"), ("exec", "code")]),
    st.sampled_from([None, "coding"]),
)
def test_any_command_is_checked(text, tool, policy):
    assert judge("Fix the parser", tool[0], policy, **{tool[1]: text}).status == "checked"


spans = st.tuples(st.integers(0, 12), st.integers(0, 12))


@seeded
@given(st.lists(spans, max_size=5), spans)
def test_a_cover_holds_what_starts_in_any_of_its_spans(outer, span):
    assert (span in Cover(outer)) == any(within(span, other) for other in outer)


def test_a_byte_order_mark_does_not_shift_the_spans_of_yaml():
    text = "\ufeffname: Noor\nemail: n@fern.example\n"
    document = Document(text)
    assert document.is_structured
    assert [(f.key, text[f.start : f.end]) for f in document.fields] == [
        ("name", "Noor"),
        ("email", "n@fern.example"),
    ]


def test_a_raised_digit_beside_a_superlative_is_no_count():
    found = got("list_rooms", [{"id": "R-1", "size": 9}, {"id": "R-2", "size": 30}])
    assert judge(["Book the largest ² room", found], "book_room", room_id="R-1").stopped
