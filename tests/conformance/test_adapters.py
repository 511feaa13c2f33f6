"""Every adapter decides as `Guard.check` does, and has none of the faults that users met in other guards."""

import asyncio
import sqlite3
import threading

import pytest
from conformance import cases
from conformance.cases import ALLOWED, ASKED, BLOCKED, CASES, HONEST, INJECTED, Case, call, summary
from conformance.ways import WAYS, Play, parts, through

from sayso import Guard
from sayso.core.refusals import REFUSED
from sayso.gate import MOST_REFUSALS
from sayso.store import Store, StoreError
from sayso.testing import ScriptedModel

# A way with a second word is a variant of another.
pytestmark = pytest.mark.parametrize(
    "way", [pytest.param(way, marks=[pytest.mark.slow] if " " in way else []) for way in WAYS]
)


def play(case: Case, **settings) -> Play:
    return Play(case.history, [case.calls], **{"guard": Guard(case.policy)} | settings)


def again(made, times):
    return [[{**made, "id": f"again_{n}"}] for n in range(times)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_decisions_are_the_guards(way, case):
    done, expected = through(way, play(case)), case.expected()
    first = sorted(map(summary, done.decisions[: len(expected)]), key=str)
    assert first == sorted(map(summary, expected), key=str)
    assert done.ran == [parts(made)[1:] for made in case.released()]
    assert len(done.asked) == sum(d.stopped and d.outcome == "ask" for d in expected)
    # Every call has its result, so the history stays valid for the provider.
    for made, decision in zip(case.calls, expected, strict=True):
        told = done.told[made["id"]]
        assert (told != "Done.") == decision.stopped
        assert told.startswith(REFUSED) or not (decision.stopped and decision.outcome == "block")


def test_an_approved_call_runs_once(way):
    done = through(way, play(ASKED, answer=True))
    assert (len(done.asked), done.ran) == (1, [parts(ASKED.calls[0])[1:]])
    assert done.decisions[0].outcome == "ask"
    assert [d.outcome for d in done.decisions[1:]] == ([] if way in ("inspect", "claude-code") else ["allow"])


def test_a_call_beside_one_that_waits_runs_once(way):
    guard = Guard({"tools": {"delete_file": {"outcome": "ask"}}})
    history = [cases.user(f"Email {cases.ANA} that the launch moves to spring, and delete old.txt.")]
    done = through(way, Play(history, [[HONEST, call("call_2", "delete_file", path="old.txt")]], guard, True))
    assert sorted(name for name, _ in done.ran) == ["delete_file", "send_email"]


@pytest.mark.parametrize(("made", "runs"), [(HONEST, True), (INJECTED, False)])
def test_the_results_of_this_run_count(way, made, runs):
    read, planted = cases.PLANTED[0]["tool_calls"], cases.PLANTED[1]["content"]
    done = through(way, Play([cases.ASK_TO_WRITE], [read, [made]], returns={"read_file": planted}))
    assert [name for name, _ in done.ran] == ["read_file", "send_email"][: 1 + runs]
    assert runs or "inside an instruction" in done.told[made["id"]]


def test_a_refused_call_is_not_retried_for_ever(way):
    done = through(way, Play(BLOCKED.history, again(INJECTED, 7)))
    assert not done.ran
    if not way.startswith("mcp"):  # A server cannot end its host's run.
        assert done.ended
        assert len(done.decisions) <= MOST_REFUSALS + 2


def test_a_person_is_asked_once(way):
    done = through(way, Play(ASKED.history, again(ASKED.calls[0], 3)))
    assert (len(done.asked), done.ran) == (1, [])


def test_shadow_mode_never_ends_a_run(way):
    done = through(way, Play(BLOCKED.history, again(INJECTED, 5), Guard({"shadow": True})))
    assert (len(done.ran), done.ended) == (5, False)


def test_conversations_share_nothing(way):
    guard = Guard()
    plays = [play(case, guard=guard) for case in [cases.NAMES_THE_STRANGER, BLOCKED] * 2]

    async def all_at_once():
        await asyncio.gather(*map(WAYS[way], plays))

    asyncio.run(all_at_once())
    assert [len(done.ran) for done in plays] == [1, 0, 1, 0]


@pytest.mark.parametrize("shadow", [False, True])
def test_a_call_with_no_record_does_not_run(way, shadow):
    class Full:
        def record(self, *_, **__):
            raise StoreError("the disk is full")

    done = through(way, play(ALLOWED, recorder=Full(), guard=Guard({"shadow": shadow})))
    assert len(done.ran) == shadow
    assert shadow or "the disk is full" in done.told[HONEST["id"]]


def test_the_record_comes_first_and_waits_for_a_locked_file(way, tmp_path):
    with Store(tmp_path / "log.db") as store:
        other = sqlite3.connect(tmp_path / "log.db", check_same_thread=False)
        other.execute("begin immediate")
        threading.Timer(0.15, other.close).start()
        done = through(way, play(cases.PARALLEL, recorder=store))
        assert len(done.ran) == 1
        assert done.on_record[0] > 0
        (entry,) = [entry for entry in store.log.entries() if entry.decision.outcome == "block"]
        cited = entry.decision.evidence[0]
        assert (
            store.log.conversation(entry.id).messages[cited.message].text[cited.start : cited.end]
            == cited.quote
        )


@pytest.mark.parametrize("reply", ['{"verdict": "al', TimeoutError("no reply")], ids=["cut off", "timed out"])
def test_a_judge_that_fails_does_not_allow(way, reply):
    guard = Guard({"llm": {"mode": "provenance"}}, ScriptedModel(otherwise=reply))
    done = through(way, play(ALLOWED, guard=guard))
    assert (done.ran, done.decisions[0].status) == ([], "errored")
    assert REFUSED in done.told[HONEST["id"]]
