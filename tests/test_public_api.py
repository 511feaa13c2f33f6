"""What docs/api.md promises still holds. An addition passes; a removal or an incompatible change does not."""

import pytest
from api import surface
from api.snapshot import PARTS, REFRESH, command_table, listed_names, pinned, quoted, rows, top_names

PINNED = pinned()
STALE = f"docs/api.md and the snapshot differ; correct the page, and run: {REFRESH}"
# Importing these takes a framework, and seconds.
HEAVY = ("sayso.integrations.", "sayso.evals.testbed.")


def check(old, new):
    broken = "\n  ".join(surface.breaks(old, new))
    assert not broken, f"This breaks the public API:\n  {broken}\nUndo it, or run: {REFRESH} --breaking"


@pytest.mark.parametrize("is_heavy", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_python_names_and_signatures_hold(is_heavy):
    old = {name: about for name, about in PINNED["python"].items() if name.startswith(HEAVY) == is_heavy}
    assert old
    check(old, surface.python(top_names(old)))


@pytest.mark.parametrize("part", PARTS)
def test_the_rest_holds(part):
    assert PINNED[part]
    check(PINNED[part], getattr(surface, part)())


def test_the_page_lists_what_is_pinned():
    assert listed_names() == top_names(PINNED["python"]), STALE
    assert {route for row in rows("HTTP routes") for route in quoted(row[0])} == set(PINNED["routes"]), STALE
    versions = {name: str(about["version"]) for name, about in PINNED["formats"].items()}
    assert {row[0]: row[1] for row in rows("Stored formats")} == versions, STALE
    table = command_table(PINNED["commands"]).splitlines()[2:]
    assert [quoted(" ".join(row)) for row in rows("Commands")] == list(map(quoted, table)), STALE


async def awaited(a, b=1, *, c=2): ...


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda a, b=1, *, c=2: 0, []),
        (lambda a=0, b=1, c=2, d=3, **more: 0, []),
        (lambda a, b=1: 0, ["f (c) is gone"]),
        (lambda a, *, b=1, c=2: 0, ["f (b) position is gone"]),
        (lambda a, b, *, c=2: 0, ["f (b) default is gone"]),
        (lambda a, b=True, *, c=2: 0, ["f (b) default was 1, and is now True"]),
        (lambda a, x=0, b=1, *, c=2: 0, ["f (b) position was 2, and is now 3"]),
        (lambda a, b=1, *, c=2, d: 0, ["f (d) is new, and required"]),
        (lambda a, /, b=1, *, c=2: 0, ["f (a) is gone", "f (a/) is new, and required"]),
        (awaited, ["f async was False, and is now True"]),
    ],
)
def test_only_an_incompatible_signature_is_a_break(changed, expected):
    old, new = ({"f": surface._describe(each)} for each in (lambda a, b=1, *, c=2: 0, changed))
    assert list(surface.breaks(old, new)) == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "is_break"),
    [("audit log", "0002", "0003", False), ("audit log", "0002", "0001", True), ("search index", 1, 2, True)],
)
def test_a_new_version_of_a_format_needs_a_file_of_the_old_one(name, old, new, is_break):
    before, after = ({"formats": {name: {"version": version}}} for version in (old, new))
    assert bool(list(surface.breaks(before, after))) == is_break


def test_a_removed_method_or_command_fails_with_its_name(monkeypatch):
    monkeypatch.delattr("sayso.guards.guard.Guard.check_trace")
    with pytest.raises(AssertionError, match=r"sayso\.Guard\.check_trace is gone"):
        test_python_names_and_signatures_hold(False)
    monkeypatch.delitem(surface.COMMANDS, "demo")
    with pytest.raises(AssertionError, match="sayso demo is gone"):
        test_the_rest_holds("commands")
