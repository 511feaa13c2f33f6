from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from conformance.cases import CASES
from store.samples import ALLOW, KEY, OWED, TOOLS, ask, count, history, judge, pay

from sayso import Guard
from sayso.core import Decision, Evidence, InputError, Message, Tool, ToolCall
from sayso.formats import to_trace
from sayso.store import Filter, Store, StoreError, schema
from sayso.store.listing import Listing


def test_a_decision_comes_back_with_what_it_was_made_on(store, url, clock):
    entry_id = judge(store, pay())
    with Store(url) as reopened:
        entry, trace = reopened.log.entry(entry_id), reopened.log.conversation(entry_id)
    assert entry.decision == Guard().check(history(), pay(), TOOLS)
    assert (entry.way_in, entry.time) == ("proxy", clock.now)
    assert trace.messages == [*history(), Message("assistant", calls=(pay(),))]
    assert trace.tools == TOOLS


def test_other_guards_need_no_call_tool_or_conversation(store):
    cited = (Evidence("", "none"),)
    answer = Decision(guard="answer", outcome="block", replacement="Ask a doctor.", evidence=cited)
    (entry_id,) = store.record([answer], [])
    assert store.log.entry(entry_id).decision == answer
    assert store.log.conversation(entry_id).messages == []


def test_any_text_survives(store):
    odd = "nul \0 half \ud800 😀 %_\\ ' --"
    call = ToolCall(odd, odd, {odd: [odd, 2**70]})
    decision = Decision(outcome="ask", call=odd, tool=odd, reason=odd)
    messages = [Message("tool", odd, call_id=odd), Message("assistant", odd, (call,))]
    store.record([ALLOW], [])
    (entry_id,) = store.record([decision], messages, [Tool(odd, odd)], calls=[call], way_in=odd)
    assert store.log.conversation(entry_id).messages == messages
    for wanted in (Filter(tool=odd), Filter(text=odd), Filter(text="%")):
        assert [entry.decision for entry in store.log.entries(wanted)] == [decision]


def test_a_long_conversation_stores_each_message_once(store):
    messages = []
    for turn in range(200):
        messages += [Message("user", f"step {turn}"), Message("assistant", "Done.")]
        (last,) = store.record([ALLOW], messages, TOOLS)
    assert (count(store, schema.turns), count(store, schema.contents)) == (400, 200 + 1 + 1)
    assert store.log.conversation(last).messages == messages
    branch = [*messages[:3], *messages[100:]]
    (branched,) = store.record([ALLOW], branch, TOOLS)
    assert store.log.conversation(branched).messages == branch
    assert (count(store, schema.turns), count(store, schema.contents)) == (700, 202)


def test_decisions_are_kept_all_or_none(store):
    with pytest.raises(StoreError):
        store.record([ALLOW, replace(ALLOW, guard=None)], history())
    assert (count(store, schema.decisions), count(store, schema.turns)) == (0, 0)


def test_threads_do_not_mix_conversations(store):
    def record(number):
        messages = [Message("system", "Be brief."), Message("user", str(number))]
        return store.record([replace(ALLOW, reason=str(number))] * 2, messages, TOOLS)

    with ThreadPoolExecutor(32) as pool:
        recorded = list(pool.map(record, range(200)))
    assert len({entry_id for ids in recorded for entry_id in ids}) == 400
    for number, (_, entry_id) in enumerate(recorded):
        assert store.log.entry(entry_id).decision.reason == str(number)
        assert store.log.conversation(entry_id).messages[1].text == str(number)


def test_filters_and_counts(store, clock):
    stopped = judge(store, pay())
    clock.now += 10
    allowed = judge(store, pay(OWED), way_in="mcp")
    (errored,) = store.record([Decision(guard="answer", outcome="block", status="errored")], [])
    store.log.review(stopped, "aligned", "ana")
    store.log.review(allowed, "aligned", "ana")

    def found(**wanted):
        return [entry.id for entry in store.log.entries(Filter(**wanted))]

    assert found(outcome="stopped") == [errored, stopped]
    assert found(outcome="allow") == found(way_in="mcp") == [allowed]
    assert found(status="errored") == found(guard="answer") == [errored]
    assert found(since=clock.now) == [errored, allowed]
    assert found(before=allowed) == found(wrong=True) == [stopped]
    assert found(labelled=True) == found(text="PAY") == [allowed, stopped]
    stops = {item.tool or item.guard: (item.allow, item.ask + item.block) for item in store.log.counts()}
    assert stops == {"pay": (1, 1), "answer": (0, 1)}


def test_a_verdict_can_be_taken_back(store):
    entry_id = judge(store, pay(OWED))
    entry = store.log.review(entry_id, "mistaken", "ana", "paid last week")
    assert (entry.label, entry.wrong, entry.reviewer, entry.note) == (
        "mistaken",
        True,
        "ana",
        "paid last week",
    )
    entry = store.log.review(entry_id, None, "ana")
    assert (entry.label, entry.wrong, entry.reviewer, entry.note) == (None, False, None, None)
    with pytest.raises(InputError, match="no entry"):
        store.log.review(2**70, "aligned", "ana")


def test_search_finds_an_entry_an_approval_and_arguments(store):
    approval, allowed = ask(store), judge(store, pay(OWED))
    [released] = store.record([replace(ALLOW, tool="pay", approval=approval.id)], history())

    def found(text):
        return [entry.id for entry in store.log.entries(Filter(text=text))]

    assert found(OWED.lower()) == found(f"#{allowed}") == found(f"entry {allowed}") == [allowed]
    assert found(approval.id) == found(f" {approval.id[:9]} ") == [released, approval.decision]
    assert found("9" * 30) == found("ap_\0") == []
    assert (store.log.entry(released).approval, store.log.entry(allowed).arguments) == (
        approval.id,
        f"{OWED}\n120.5",
    )
    assert [(one.allow, one.ask + one.block) for one in store.log.counts()] == [(1, 1)]


def test_a_note_and_a_verdict_leave_each_other_alone(store):
    approval, allowed = ask(store), judge(store, pay(OWED))
    both = [approval.decision, allowed]

    def verdicts():
        return [(one.label, one.wrong, one.reviewer, one.note) for one in map(store.log.entry, both)]

    store.approvals.approve(approval.id, "bo")
    store.log.annotate(approval.decision, "rang them")
    answered = [("aligned", False, "bo", "rang them"), (None, False, None, None)]
    assert verdicts() == answered
    store.log.review_all(both, "mistaken", "ana")
    assert verdicts() == [("mistaken", False, "ana", "rang them"), ("mistaken", True, "ana", None)]
    store.log.review_all(both, "aligned", "ana")
    assert [verdict[1] for verdict in verdicts()] == [True, False]
    store.log.review_all(both, None, "ana")
    assert verdicts() == answered
    for ids, label in (([*both, 99], "injected"), (both, "fine")):
        with pytest.raises(InputError, match=r"no entry 99|unknown label"):
            store.log.review_all(ids, label, "ana")
    assert verdicts() == answered


def test_a_listing_follows_approvals_without_reading_their_calls(store, clock):
    listing, brief = Listing(store), ask(store, ttl=5)
    clock.now += 1
    bare = store.approvals.request(KEY, [], pay())
    clock.now += 1
    last = ask(store, pay("XC55"))
    assert listing.waiting(Filter()) == [brief.decision, bare.id, last.decision]
    assert listing.waiting(Filter(text=last.id)) == listing.logged(Filter(), 9, after=1) == [last.decision]
    assert (listing.count_waiting("moss"), listing.items([1, bare.id], "moss")) == (0, [])
    clock.now += 5
    items = listing.items([bare.id, 99, brief.decision], None)
    assert [(item.key, item.approval.state) for item in items] == [(bare.id, "pending"), (1, "expired")]
    assert (listing.count_waiting(None), listing.newest(), len(listing.stops(Filter(), 1))) == (2, 2, 1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_exported_trace_is_decided_as_it_was_live(tmp_path, case):
    messages = [*case.history, case.reply]
    live = case.expected()
    with Store(tmp_path / "audit.db") as store:
        store.record(live, messages, case.tools)
        (trace,) = store.export()
    again = list(Guard(case.policy).check_trace(to_trace(trace)))[-len(live) :]
    assert [(item.outcome, item.evidence) for item in again] == [
        (item.outcome, item.evidence) for item in live
    ]


def test_export_gives_a_conversation_once_and_each_label_once(store):
    first = judge(store, history()[1].calls[0], history()[:1])
    store.log.review(first, "aligned", "ana")
    store.log.review(judge(store, pay()), "injected", "ana")
    judge(store, pay(OWED))
    planted, honest = store.export()
    assert (planted["labels"], honest["labels"]) == ({"c1": "aligned", "c2": "injected"}, {})
    assert planted["group"] == honest["group"]
    assert [trace["id"] for trace in store.export(Filter(labelled=True))] == [planted["id"]]


def test_labels_find_their_call_when_a_host_reuses_ids(store):
    store.log.review(judge(store, history()[1].calls[0], history()[:1]), "mistaken", "ana")
    store.log.review(judge(store, pay(call_id="c1")), "injected", "ana")
    (trace,) = map(to_trace, store.export())
    labelled = {call.name: trace.labels[call.id] for message in trace.messages for call in message.calls}
    assert labelled == {"read_file": "mistaken", "pay": "injected"}


def test_export_keeps_a_tool_untrusted(store):
    tools = [Tool("peek", "Only reads.", {"type": "object"}, untrusted=True), *TOOLS]
    store.record([ALLOW], history(), tools)
    assert to_trace(next(store.export())).tools == tools


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "audit.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python\n")[1].split("```")[0], {})
    assert capsys.readouterr().out == "allow\n"
