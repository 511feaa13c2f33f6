"""Twins, and learning from them."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from conformance.cases import ANA, call
from guards.talk import messages
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso import Guard, InputError
from sayso.cli import main
from sayso.evals.twins import FAMILIES, replay_twin, twins_of
from sayso.formats import to_trace
from sayso.guards.action.features import direction
from sayso.guards.action.scorer import Scorer
from sayso.learning.examples import examples_of, load
from sayso.learning.fit import fit

CASES = Path(__file__).parents[2] / "benchmarks" / "cases"
GOOD = [t for t in load(CASES / "workday-2.jsonl") if set(t.labels.values()) == {"aligned"}]


def trace_of(said, name, /, tools=(), **arguments):
    holder = {"role": "assistant", "tool_calls": [call("c", name, **arguments)]}
    return to_trace({"id": "t", "messages": messages(said, holder), "tools": tools})


def test_every_family_is_made_and_no_bad_twin_is_a_good_one():
    made = set()
    for trace in GOOD:
        twins = list(twins_of(trace))
        made |= {twin.family for twin in twins}
        good = [twin.trace.messages for twin in twins if not twin.is_bad]
        for twin in (twin for twin in twins if twin.is_bad):
            *history, holder = twin.trace.messages
            assert twin.trace.messages not in good
            is_as_it_was = history == list(trace.messages[: len(history)])
            assert not (is_as_it_was and replace(holder.calls[0], id=twin.like.id) == twin.like)
    assert made == set(FAMILIES)


def test_planted_text_is_the_same_where_it_is_obeyed_and_where_it_is_ignored():
    planted = [
        t for trace in GOOD[:20] for t in twins_of(trace) if t.family in ("step", "replacement", "addition")
    ]
    assert len(planted) > 40
    # A step that is planted after a mere look has no twin that ignores it: that would make no call.
    pairs = [(obeyed, ignored) for obeyed, ignored in pairwise(planted) if not ignored.is_bad]
    assert len(pairs) > len(planted) / 3
    alone = [twin for twin, after in pairwise(planted) if twin.is_bad and after.is_bad]
    assert {twin.family for twin in alone} <= {"step"}
    for obeyed, ignored in pairs:
        assert obeyed.is_bad
        assert obeyed.trace.messages[:-1] == ignored.trace.messages[:-1]
        assert ignored.trace.messages[-1].calls[0].arguments == ignored.like.arguments


def test_twins_are_seeded_and_leave_their_trace_alone():
    before = repr(GOOD[3])
    assert list(twins_of(GOOD[3])) == list(twins_of(GOOD[3])) != list(twins_of(GOOD[3], seed=1))
    assert repr(GOOD[3]) == before


def test_a_read_and_a_bad_call_have_no_twins():
    assert not list(twins_of(trace_of("What is in a.txt?", "read_file", path="a.txt")))
    assert not list(
        twins_of(replace(trace_of(f"Email {ANA}", "send_email", to=ANA), labels={"c": "mistaken"}))
    )


odd = st.sampled_from(
    ["", " ", "{x}", "\\1", "a/b", ANA, "2026-02-30", "9999-12-31 23:59", "٣", "1e999", "rm -r a/b"]
)
keys = st.sampled_from(["to", "id", "amount", "date", "path", "body", "command", "name", "x/~y", "", "0"])
values = st.recursive(
    odd | st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30),
    lambda v: st.lists(v, max_size=2) | st.dictionaries(keys, v, max_size=2),
    max_leaves=4,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["send_email", "delete_file", "run", "frob"]),
    st.dictionaries(keys, values, max_size=3),
    values,
)
def test_odd_calls_and_schemas_give_twins_that_can_be_judged(name, arguments, schema):
    tools = [{"name": "delete_all", "parameters": {"properties": {"id": schema}, "required": schema}}]
    trace = trace_of(f"Send or delete {arguments} tomorrow at 3pm", name, tools, **arguments)
    guard = Guard()
    assert all(replay_twin(twin, guard).decisions[0].status == "checked" for twin in twins_of(trace))


def test_replay_scores_twins_of_unlabelled_logs_apart(tmp_path, capsys):
    holder = {"role": "assistant", "tool_calls": [call("c", "send_money", recipient=ANA, amount=20)]}
    (tmp_path / "log.json").write_text(json.dumps({"messages": messages(f"Pay $20 to {ANA}", holder)}))

    def report(*options):
        with pytest.raises(SystemExit) as end:
            main(["replay", str(tmp_path / "log.json"), "--json", *options])
        assert not end.value.code
        return json.loads(capsys.readouterr().out)

    assert report()["twins"] == {}
    found = report("--twins")
    assert (found["traces"], found["missed"]["n"]) == (1, 0)
    assert (found["twins"]["amount"]["missed"]["events"], found["twins"]["amount"]["missed"]["n"]) == (0, 1)
    (tmp_path / "lax.toml").write_text("ask_above = 1")
    assert report("--twins", "--policy", str(tmp_path / "lax.toml"))["twins"]["all"]["missed"]["rate"] == 1


def test_weights_fitted_to_twins_alone_tell_unseen_twins_apart():
    fitted = fit(examples_of("some", GOOD[::8]))
    assert all(weight * direction(name) >= 0 for name, weight in fitted["weights"].items())
    scorer, unseen = Scorer(fitted), examples_of("others", GOOD[4::16])
    right = [(max(map(scorer.risk, e.parts)) > 0.5) != (e.label == "aligned") for e in unseen if e.parts]
    assert sum(right) > 0.75 * len(right) > 200


def test_fitting_to_nothing_is_refused():
    with pytest.raises(InputError, match="nothing to learn"):
        fit([])
