"""Every check ends. The bound counts function calls, so it does not depend on the machine's speed."""

import sys
from contextlib import contextmanager

import pytest
from conformance.cases import call
from guards.talk import got, messages
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sayso import Guard

MOST_STEPS = 200_000

PIECES = [
    *("/", "//", "\\", "\\\\", ".", "..", "~", "a", "b.txt", "C:", "*", " ", "%2e", "\x00", "é"),
    *("://", "http", "https://", "www.", "fern.example", "@", ":", ":80", "?", "#", "=", "[", "]"),
    *("0", "1", "9" * 30, "-", "+", ",", "e", "1e999", "nan", "inf", "$", "%", "٣", "²", "2026-02-30"),
]
odd = st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join)
numbers = st.integers(-(10**40), 10**40) | st.floats(allow_nan=False, allow_infinity=False)
keys = st.sampled_from(["path", "url", "amount", "id", "date", "to", "name", "body", "command"])
names = st.sampled_from(["create_file", "delete_file", "fetch_page", "send_money", "run"])


class TooLong(BaseException):
    """The guard turns an Exception into a decision."""


@contextmanager
def at_most(steps):
    def count(*_):
        nonlocal steps
        steps -= 1
        if steps < 0:
            raise TooLong

    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(None)


def test_the_bound_ends_a_loop():
    with pytest.raises(TooLong), at_most(100):
        while True:
            len("")


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(names, keys, odd | numbers, odd, odd)
@example("create_file", "path", "//a/b.txt", "my notes", "a")
def test_odd_paths_urls_and_numbers_are_judged_within_a_bound(name, key, value, said, found):
    guard, made = Guard(), call("next", name, **{key: value})
    history = messages(f"Save {said}.", got("look_up", [{key: found, "note": f"See {found} for the rest"}]))
    # The first check loads word lists and weights.
    guard.check(history, call("first", "send_email", to="a@fern.example"))
    with at_most(MOST_STEPS):
        decision = guard.check(history, made)
    assert decision.status == "checked", decision.reason
