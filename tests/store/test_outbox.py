"""A stop and its notification are committed together, and senders share the rows."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event
from store.samples import ALLOW, KEY, history, pay

from sayso.core import Decision
from sayso.store import Store

BLOCK = Decision(outcome="block")
LEASE = 20


@pytest.fixture
def outbox(store):
    store.outbox.subscribe(["slack"], ["waiting", "blocked"])
    return store.outbox


def block(store, times=1):
    return store.record([BLOCK] * times, history())


def test_nothing_is_kept_for_nobody(store):
    block(store)
    assert store.outbox.count() == 0


def test_each_channel_gets_each_enforced_block_and_each_new_approval(store):
    store.outbox.subscribe(["slack", "email"], ["waiting", "blocked"])
    others = [ALLOW, Decision(outcome="ask"), Decision(outcome="block", enforced=False)]
    blocked, _, asked, _ = store.record([BLOCK, *others], history())
    approval, _ = (store.approvals.request(KEY, history(), pay(), decision=asked) for _ in range(2))
    for channel in ("slack", "email"):
        taken = iter(lambda: store.outbox.take(channel, LEASE), None)  # noqa: B023
        assert [(row.event, row.entry, row.approval) for row in taken] == [
            ("waiting", asked, approval.id),
            ("blocked", blocked, None),
        ]


def test_a_stop_is_not_committed_without_its_row(store, outbox, monkeypatch):
    monkeypatch.setattr(outbox, "add", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        block(store)
    with pytest.raises(ZeroDivisionError):
        store.approvals.request(KEY, history(), pay())
    assert (store.log.entries(), store.approvals.pending()) == ([], [])


def test_a_waiting_call_goes_before_older_blocks(store, outbox, clock):
    first, *_ = block(store, 100)
    clock.now += 1
    store.approvals.request(KEY, history(), pay())
    assert outbox.take("slack", LEASE).event == "waiting"
    assert outbox.take("slack", LEASE).entry == first


def test_an_event_that_is_no_longer_wanted_is_not_taken(store, outbox):
    block(store)
    outbox.subscribe(["slack"], ["waiting"])
    assert outbox.take("slack", LEASE) is None


def test_a_row_comes_back_when_its_lease_runs_out(store, outbox, clock):
    block(store)
    first = outbox.take("slack", LEASE)
    clock.now += LEASE - 1
    assert outbox.take("slack", LEASE) is None
    clock.now += 1
    second = outbox.take("slack", LEASE)
    assert (second.id, second.attempts) == (first.id, 2)
    outbox.postpone(first, 0, "too late to end the other's lease")
    assert outbox.take("slack", LEASE) is None
    outbox.postpone(second, 0, "it answered 500")
    outbox.remove(outbox.take("slack", LEASE))
    assert outbox.count() == 0


def test_old_rows_are_dropped_whatever_their_channel(store, outbox, clock):
    outbox.subscribe(["slack", "gone"], ["blocked"])
    block(store, 2)
    clock.now += 100
    block(store)
    assert (outbox.drop_older(99), outbox.count()) == ({"slack": 2, "gone": 2}, 2)


def test_with_nothing_due_it_only_reads(store, outbox):
    block(store)
    outbox.take("slack", LEASE)
    statements = []
    event.listen(store._database._engine, "before_cursor_execute", lambda *seen: statements.append(seen[2]))
    assert (outbox.take("slack", LEASE), outbox.drop_older(99)) == (None, {})
    assert {statement.split()[0] for statement in statements} == {"SELECT"}
    assert not any("FOR UPDATE" in statement for statement in statements)


def test_replicas_never_take_the_same_row(store, outbox, url, clock):
    def drain(_):
        with Store(url, clock=clock) as replica:
            replica.outbox.subscribe(["slack"], ["blocked"])
            return [row.entry for row in iter(lambda: replica.outbox.take("slack", LEASE), None)]

    entries = block(store, 60)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(entry for taken in pool.map(drain, range(4)) for entry in taken) == entries
