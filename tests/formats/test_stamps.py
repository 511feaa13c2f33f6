import pytest

from sayso.core import InputError
from sayso.core.identity import NOBODY, Identity
from sayso.formats import to_trace
from sayso.formats.stamps import seconds

NOON = 1772366400.0


def turn(call_id, **more):
    return {"role": "assistant", "tool_calls": [{"id": call_id, "name": "pay", "arguments": {}}], **more}


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-01T12:00:00Z", "2026-03-01 12:00:00", "2026-03-01T13:00:00.000+01:00"),
        *("2026-03-01 12:00:00.000000 UTC", "2026-03-01T12:00:00.000000000Z"),
        *(NOON, int(NOON) * 1000, int(NOON) * 10**6, str(int(NOON) * 10**9)),
    ],
)
def test_a_moment_in_any_spelling(written):
    assert seconds(written) == NOON


@pytest.mark.parametrize("written", ["noon", "", True, None, [], float("nan"), "inf", -5, 10**400])
def test_what_is_no_moment(written):
    assert seconds(written) is None


def test_a_calls_own_time_wins_over_its_messages_and_the_traces():
    messages = [turn("a", timestamp=NOON + 1), turn("a", created_at=NOON + 2), turn("b")]
    trace = to_trace({"messages": messages, "time": NOON, "times": {"a#1": "2026-03-01T12:00:09Z"}})
    assert trace.times == {"a": NOON + 9, "a#2": NOON + 2, "b": NOON}


def test_an_identity_is_read():
    given = {"user": 7, "tenant": "harbor", "conversation": "c", "roles": ["admin"]}
    assert to_trace({"messages": [], "identity": given}).identity == Identity.of(given)


@pytest.mark.parametrize(
    ("more", "cause"),
    [({"identity": {"name": "ana"}}, "has no 'name'"), ({"times": {"a": "noon"}}, "ISO 8601")],
)
def test_a_fault_in_saysos_own_keys_is_named(more, cause):
    with pytest.raises(InputError, match=cause):
        to_trace({"messages": [turn("a")], **more})


@pytest.mark.parametrize(
    "more", [{"user": "ana"}, {"safety_identifier": "ana"}, {"metadata": {"user_id": "ana"}}]
)
def test_a_request_names_its_user(more):
    assert to_trace({"request": {"messages": [], **more}}).identity.user == "ana"


def test_unusable_metadata_does_not_fail_the_trace():
    odd = {"user": {"id": 1}, "metadata": {"user_id": "x" * 999, "roles": 3}, "time": "soon"}
    trace = to_trace({"messages": [turn("a", timestamp=[])], **odd})
    assert (trace.identity, trace.times) == (NOBODY, {})
