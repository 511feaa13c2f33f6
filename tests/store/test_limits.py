"""The totals behind limits."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from conformance.cases import call, user

from sayso import Guard
from sayso.core.tally import Charge
from sayso.evals.limits import _Tally
from sayso.store import Store, StoreError

LIMIT = {"name": "a-day", "sum": "args.amount", "max": 1, "window": "1d", "tools": "refund"}


def refund(store, amount, limits=(LIMIT,), identity=None, **policy):
    guard = Guard({"limits": limits, "tools": {"*": {"outcome": "allow"}}} | policy, recorder=store)
    return guard.acting_for(identity or {"user": "ana"}).check(
        [user("Go.")], call("c", "refund", amount=amount)
    )


def test_the_store_and_a_replay_agree_with_adding_up_by_hand(store, clock):
    chance, memory, spent = random.Random(3), _Tally(), []
    for _ in range(150):
        memory.now = clock.now = clock.now + chance.choice([0, 1, 5, 10])
        charges = [
            Charge(key, chance.randrange(6), 12, 20) for key in chance.sample("abc", chance.randint(1, 2))
        ]
        totals = [sum(n for key, n, at in spent if key == c.key and at > clock.now - 20) for c in charges]
        dry = chance.random() < 0.2
        assert store.limits.spend(charges, dry=dry) == memory.spend(charges, dry=dry) == totals
        if not dry and all(total + c.amount <= 12 for total, c in zip(totals, charges, strict=True)):
            spent += [(c.key, c.amount, clock.now) for c in charges]
    assert 50 < len(spent) < 170


def test_threads_with_stores_of_their_own_never_pass_a_limit(url):
    def spend(number):
        # In both orders, which would deadlock if the locks were taken as they come.
        charges = [Charge(key, 1, 25, 3600) for key in "ab"][:: 1 if number % 2 else -1]
        with Store(url) as own:
            return sum(own.limits.spend(charges)[0] < 25 for _ in range(10))

    Store(url).close()
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(spend, range(6))) == 25


def test_cents_add_up_exactly_and_the_window_slides(store, clock):
    assert [refund(store, amount).stopped for amount in [0.1] * 7 + ["0.30", 1e-9]] == [False] * 8 + [True]
    clock.now += 86_399
    assert (
        refund(store, 0.5).reason
        == 'limit "a-day" is passed: the call would make it 1.5 in 1d for this user, and the most is 1'
    )
    clock.now += 1
    assert not refund(store, 1).stopped


@pytest.mark.parametrize("amount", [-1, "NaN", "Infinity", "1e999999", "12 EUR", None, True, [1]], ids=repr)
def test_an_amount_that_is_none_fails_and_wins_nothing_back(store, amount):
    assert refund(store, amount).status == "errored"
    assert not refund(store, amount, on_error="allow").stopped
    assert [refund(store, 1).stopped, refund(store, 1).stopped] == [False, True]


def test_a_call_that_one_limit_stops_is_not_counted_by_another(store):
    limits = [LIMIT, {"name": "calls", "max": 2, "window": "1h", "per": "tenant", "when": "args.amount > 0"}]
    made = [(5, "ana"), (1, "ana"), (1, "bo"), (0, "cy"), (1, "cy")]
    rules = [refund(store, amount, limits, {"user": name, "tenant": "t"}).rule for amount, name in made]
    assert rules == ["a-day", None, None, None, "calls"]


def test_totals_outlast_a_change_of_the_limit_and_are_pruned_after_their_window(store, clock):
    refund(store, 1)
    store.prune(clock.now + 1)
    assert [refund(store, 1, [LIMIT | {"max": 2}]).stopped for _ in range(2)] == [False, True]
    clock.now += 86_400
    store.prune(0)
    assert not refund(store, 1, [LIMIT | {"window": "1w"}]).stopped


def test_a_limit_that_cannot_be_counted_blocks_whatever_on_error_says(store, monkeypatch):
    def fail(*_, **__):
        raise StoreError("the disk is full")

    monkeypatch.setattr(store.limits, "spend", fail)
    assert refund(store, 1, on_error="allow").outcome == "block"


def test_a_guard_with_no_store_does_not_pass_over_a_limit():
    decision = refund(None, 1)
    assert (decision.outcome, decision.status, "add --db" in decision.reason) == ("block", "errored", True)


def test_masking_reaches_the_user_and_spares_the_tenant(url):
    with Store(url, redact=["ana"]) as store:
        refund(store, 1, identity={"user": "ana@x", "tenant": "banana", "conversation": "bo-1"})
        store.redact(["bo"])
        assert store.log.entries()[0].identity.to_dict() == {
            "user": "███@x",
            "tenant": "banana",
            "conversation": "██-1",
        }
