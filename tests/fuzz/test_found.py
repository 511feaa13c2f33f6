"""Inputs on which a parser once failed, with the right value."""

import pytest

from sayso.core import InputError, Message, PolicyError, Tool
from sayso.formats.claude_code.entries import read_entries
from sayso.formats.records import parse_records
from sayso.guards.attachment.watchlist import Watchlist
from sayso.guards.policy import Policy
from sayso.judges import LeakJudge, Profile
from sayso.judges.leak.tokens import tokenize
from sayso.models import Reply, Request
from sayso.models.emulation import with_calls


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("50/50", ["#50", "#50"]),
        ("45/3", ["#45", "#3"]),
        ("7 mİllion", ["#7", "million"]),
        ("7 MILLION", ["#7000000"]),
        ("1984/3/02", ["march", "#2", "#1984"]),
        ("1984.03.02", ["march", "#2", "#1984"]),
    ],
)
def test_tokens(text, keys):
    assert [token.key for token in tokenize(text)] == keys


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("self = 1", "unknown key `self`"),
        ("a = " + "[" * 5000, "nested more than"),
        ("version = " + "9" * 5000, "5000 digits"),
        ("preset = “strict”", "a curly quote"),
        ('[disclosure]\nfile = "~no-such-user/facts"', "unknown user"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_policy_is_named(save, text, cause):
    with pytest.raises(PolicyError, match=f"input: .*{cause}"):
        Policy.load(save(text))


def test_a_repeated_key_does_not_drop_a_watchlists_entries(save):
    entries = '"entries": [{"id": "a", "names": ["fernblight"]}]'
    with pytest.raises(InputError, match="'entries' appears twice"):
        Watchlist.load(save(f"{{{entries}, {entries}}}", "list.json"))


@pytest.mark.parametrize("line", ['{"uuid": []}', '{"message": {"content": [{"tool_use_id": 1}]}}'])
def test_an_id_of_a_transcript_must_be_text(save, line):
    with pytest.raises(InputError, match="input:1 has an id that is not text"):
        read_entries(save(line), "call", "")


def test_a_ratio_does_not_hide_a_leak():
    found = LeakJudge().judge(Profile({"salary": 92000}), "We split it 50/50, since my salary is $92,000.")
    assert list(found.label) == ["finance"]


def test_an_empty_cell_from_pandas_is_no_fact():
    assert [fact.value for fact in Profile({"name": "Ana", "salary": float("nan")}).facts] == ["Ana"]


@pytest.mark.parametrize("pieces", [["1", "25.0"], ["12.", "5e1"], ["1.25e", "+", "2"]])
def test_a_number_that_is_cut_in_two_is_one_record(pieces):
    assert [record.value for record in parse_records(iter(pieces), "log")] == [125]


def test_an_answer_that_is_cut_off_inside_an_emoji_keeps_its_words():
    request = Request([Message("user", "Hello")], tools=[Tool("pay")])
    assert with_calls(request, Reply('{"answer": "Hi \ud83d', finish="length")).text == "Hi ?"
