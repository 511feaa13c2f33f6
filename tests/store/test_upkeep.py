import json
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy import select
from store.samples import ALLOW, KEY, OWED, PLANTED, TOOLS, ask, count, history, judge, pay

from sayso.core import Decision, Evidence, InputError, Message
from sayso.store import Store, schema, upkeep


def everything(store):
    with store._database.read() as connection:
        return str([connection.execute(select(table)).all() for table in schema.metadata.sorted_tables])


def assert_masked(store, entry_id):
    assert PLANTED not in everything(store)
    assert OWED in everything(store)
    messages = store.log.conversation(entry_id).messages
    cited = [item for item in store.log.entry(entry_id).decision.evidence if item.quote]
    assert any("█" * len(PLANTED) in item.quote for item in cited)
    assert [item.quote for item in cited] == [
        messages[item.message].text[item.start : item.end] for item in cited
    ]


@pytest.mark.parametrize("when", ["before", "after"])
def test_redaction_keeps_spans_and_the_call_to_release(url, when):
    patterns = [r"XB\d\d\w+"]
    with Store(url, redact=patterns if when == "before" else []) as store:
        approval = ask(store, payload=PLANTED)
        store.log.review(approval.decision, "aligned", "ana", f"{PLANTED} is theirs")
        store.approvals.approve(approval.id, "ana")
        if when == "after":
            assert store.redact(patterns) > 0
        claimed = store.approvals.claim(approval.id, KEY)
        assert (claimed.call, claimed.payload) == (pay(), PLANTED)
        assert store.redact(patterns) == (1 if when == "after" else 0)
        assert_masked(store, approval.decision)
        store.record([ALLOW], [*history(), Message("user", "Thanks.")])
        assert_masked(store, approval.decision)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_long_message_is_stored_small_and_is_masked_like_any_other(url, when):
    text = "Zoë \ud800 filler. " * 30_000 + PLANTED
    with Store(url, redact=[PLANTED] if when == "before" else []) as store:
        [entry] = store.record([ALLOW], [Message("tool", text)])
        assert store.redact([PLANTED]) == (when == "after")
        [message] = store.log.conversation(entry).messages
        assert message.text == text.replace(PLANTED, "█" * len(PLANTED))
        assert len(everything(store)) < len(text) / 10


def test_a_call_is_masked_whoever_closes_its_approval(url):
    with Store(url, redact=[PLANTED]) as server, Store(url) as terminal:
        terminal.approvals.reject(ask(server, payload=PLANTED).id, "ana")
        assert PLANTED not in everything(terminal)


def test_a_quote_of_part_of_a_match_is_masked_too(url):
    cited = (Evidence("/pin", "user", 0, 4, 8, "4821"),)
    decision = Decision(outcome="ask", reason="4821 is the user's", evidence=cited)
    with Store(url, redact=[r"PIN \d+"]) as store:
        (entry_id,) = store.record([decision], [Message("user", "PIN 4821")])
        assert "4821" not in json.dumps(store.log.entry(entry_id).decision.to_dict())


def test_a_bad_pattern_is_named(store):
    with pytest.raises(InputError, match=r"'\(' is not a regular expression"):
        store.redact(["("])


@pytest.mark.parametrize("remove", [lambda store: store.redact([PLANTED]), lambda store: store.prune(1e12)])
def test_removed_text_leaves_the_file(tmp_path, remove):
    with Store(tmp_path / "audit.db") as store:
        judge(store, pay())
        remove(store)
        assert PLANTED.encode() not in b"".join(map(Path.read_bytes, tmp_path.iterdir()))


def test_pruning_keeps_what_is_new_labelled_or_open(store, clock, monkeypatch):
    monkeypatch.setattr(upkeep, "_BATCH", 2)
    for number in range(5):
        judge(store, pay(f"old-{number}"))
    labelled, waiting = judge(store, pay("labelled")), ask(store, ttl=100)
    store.log.review(labelled, "mistaken", "ana")
    clock.now += 10
    new = judge(store, pay(OWED))
    assert store.prune(clock.now, keep_labelled=True) == 5
    assert [entry.id for entry in store.log.entries()] == [new, waiting.decision, labelled]
    assert "old-" not in everything(store)
    assert store.log.conversation(new).messages[:3] == history()
    assert store.log.conversation(new).tools == TOOLS
    clock.now += 100
    assert store.prune(clock.now) == 3
    assert [count(store, table) for table in schema.metadata.sorted_tables] == [0] * 7
    assert judge(store, pay()) > new


@pytest.mark.parametrize("table", [schema.turns, schema.contents], ids=lambda table: table.name)
def test_a_conversation_that_goes_on_during_a_prune_stays_whole(store, clock, monkeypatch, table):
    judge(store, pay())
    clock.now += 10
    remove, recorded = upkeep._remove, []

    def record_first(database, key, *rest):
        if key.table is table:
            recorded.extend(store.record([replace(ALLOW, reason="late")], history(), TOOLS))
        remove(database, key, *rest)

    monkeypatch.setattr(upkeep, "_remove", record_first)
    assert store.prune(clock.now) == 1
    trace = store.log.conversation(recorded[0])
    assert (trace.messages, trace.tools) == (history(), TOOLS)
