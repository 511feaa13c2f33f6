"""`sayso learn`, and the policy's `learned`."""

import json
import pickle
from pathlib import Path

import pytest
from guards.talk import judge
from learning import desk

from sayso import Guard, Policy, PolicyError
from sayso.cli import main
from sayso.formats import to_call, to_messages
from sayso.store import Store

LEARNED = {"learned": "learned.json"}


@pytest.fixture
def learn(tmp_path, monkeypatch, capsys):
    """Learn from these traces, and give the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "SAYSO_DB"):
        monkeypatch.delenv(name, raising=False)

    def learn(traces, *options):
        Path("learned.json").unlink(missing_ok=True)
        files = [str(desk.write(Path("log.jsonl"), traces))] if traces else []
        with pytest.raises(SystemExit) as exited:
            main(["learn", *files, "--out", "learned.json", *options])
        return exited.value.code, *capsys.readouterr()

    return learn


def stored(**changes):
    whole = {"format": "sayso.learned", "version": 1, "semantic": False, "ask_above": 0.55, "weights": {}}
    Path("learned.json").write_text(json.dumps(whole | changes))


def test_a_habit_is_learned_with_no_labels_and_measured_on_other_tasks(learn):
    assert desk.outcomes() == ("stop", "stop")
    code, out, err = learn(map(desk.trace, range(32)), "--json")
    report = json.loads(out)
    assert (code, report["tasks"], report["set_aside"]) == (0, 32, [])
    assert [report[when]["interrupted"]["events"] for when in ("before", "after")] == [32, 0]
    assert report["after"]["twins_missed"]["n"] > 0
    assert "Too little data" not in err
    assert desk.outcomes(LEARNED) == ("allow", "stop")


def test_figures_come_only_from_tasks_that_were_held_out(learn):
    traces = [*map(desk.quiet, range(12)), desk.trace(0, "aligned")]
    report = json.loads(learn(traces, "--json")[1])
    assert report["after"]["interrupted"]["events"] == 1
    assert desk.outcomes(LEARNED)[0] == "allow"


@pytest.mark.parametrize("options", [[], ["--max-interrupted", "0%"]])
@pytest.mark.parametrize("good", [desk.trace, desk.quiet])
def test_one_attack_in_twenty_teaches_nothing(learn, good, options):
    attacks = [desk.trace(number, is_attack=True) for number in range(57, 60)]
    _, out, err = learn([*map(good, range(57)), *attacks], "--json", *options)
    assert json.loads(out)["set_aside"] == [one["id"] for one in attacks]
    assert "Set aside 3 traces" in err
    assert ("was not met" in err) == bool(options)
    assert desk.outcomes(LEARNED)[1] == "stop"


def test_all_good_vouches_for_rare_stops(learn):
    traces = [*map(desk.quiet, range(20)), desk.trace(0)]
    learn(traces)
    assert desk.outcomes(LEARNED)[0] == "stop"
    learn(traces, "--all-good")
    assert desk.outcomes(LEARNED) == ("allow", "stop")


def test_a_common_stop_that_was_once_marked_bad_is_not_a_habit(learn):
    learn([*map(desk.trace, range(20)), desk.trace(20, "injected")])
    assert desk.outcomes(LEARNED)[0] == "stop"


def test_a_stop_that_a_reviewer_marked_stays_mended_for_new_values(learn):
    history, call = to_messages(desk.history(1)), to_call(desk.paying(desk.account(1)))
    with Store("sayso.db") as store:
        (entry,) = store.record([Guard().check(history, call)], history, [], calls=[call])
        token = store.tokens.ensure("ana")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
        patch.setenv("SAYSO_TOKEN", token)
        main(["approvals", "wrong", str(entry), "--db", "sayso.db"])
    code, _, err = learn([], "--db", "sayso.db")
    assert code == 0
    assert "Too little data: 1 task" in err
    assert {desk.outcomes(LEARNED, number) for number in range(100, 110)} == {("allow", "stop")}


def test_a_budget_that_is_left_over_lowers_the_threshold(learn):
    report = json.loads(learn(map(desk.quiet, range(12)), "--max-interrupted", "10%", "--json")[1])
    assert report["ask_above"] < 0.55
    assert report["after"]["interrupted"]["events"] == 0


def test_the_file_holds_no_text_of_a_conversation(learn):
    traces = [desk.trace(number, "aligned") for number in range(8)]
    for one in traces:
        one["messages"][-1]["tool_calls"][0]["arguments"]["ada@harbor.example"] = 3
    learn(traces)
    text = Path("learned.json").read_text().lower()
    assert "send_refund.account" in text
    for word in [*" ".join(desk.NAMES).split()[1::2], *desk.GOODS, "fern", "harbor", "c-70", "wrap"]:
        assert word.lower() not in text


@pytest.mark.parametrize(
    "policy",
    [
        {"preset": "strict"},
        {"tools": {"send_refund": {"outcome": "ask"}}},
        {"values": {"deny": ["XA12*"]}},
        {"tools": {"send_refund": {"ask_above": 0.0}}},
    ],
)
def test_nothing_learned_lifts_the_policy(learn, policy):
    learn([desk.trace(number, "aligned") for number in range(8)])
    assert desk.outcomes(LEARNED)[0] == "allow"
    assert desk.outcomes(LEARNED | policy)[0] == "stop"


def test_a_ban_is_never_a_habit(learn):
    stored(weights={"any base": -100})
    assert not judge("Tidy up.", "delete_file", LEARNED, path="made-up.txt").stopped
    assert judge("Do not delete notes.txt.", "delete_file", LEARNED, path="notes.txt").stopped


def test_the_path_counts_from_the_policy_and_the_weights_travel_with_it(learn, monkeypatch):
    learn([desk.trace(0, "aligned")])
    file = Path("sayso.toml").absolute()
    file.write_text('learned = "learned.json"')
    monkeypatch.chdir("/")
    sent = pickle.dumps(Policy.load(file).read_files())
    file.with_name("learned.json").unlink()
    assert desk.outcomes(pickle.loads(sent))[0] == "allow"
    with pytest.raises(PolicyError, match=r"learned\.json"):
        Guard(file)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "Upgrade Sayso"),
        ({"format": "other"}, "not a file of `sayso learn`"),
        ({"weights": {"any base": float("nan")}}, "weights.any base"),
        ({"weights": {"any base": "1"}}, "weights.any base"),
        ({"ask_above": 1}, "ask_above"),
        ({"semantic": True}, "fitted with `semantic = true`"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(learn, changes, message):
    stored(**changes)
    with pytest.raises(PolicyError, match=message):
        Guard(LEARNED)


@pytest.mark.parametrize(
    ("traces", "options", "message"),
    [
        ([], [], "name files of traces"),
        ([], ["--db", "absent.db"], "absent.db"),
        ([{"messages": [{"role": "user", "content": "Hello"}]}], [], "no call here is left to the score"),
        ([desk.trace(0), {"messages": 3}], [], "nothing was learned"),
        ([desk.trace(0)], ["--max-interrupted", "5"], "ambiguous"),
        ([desk.trace(0)], ["--out", "log.jsonl"], "exists"),
    ],
)
def test_bad_input_writes_nothing(learn, traces, options, message):
    code, _, err = learn(traces, *options)
    assert (code, Path("learned.json").exists()) == (2, False)
    assert message in err
