"""Results in the forms that one host or another gives them."""

import asyncio
import base64
import json

import pytest
from conformance.six import BAD, FASTA, GOOD, guard_of

from sayso.core import ToolCall
from sayso.gate import Gate
from sayso.guards.attachment.inline import WITHHELD as NO_FILE
from sayso.guards.searching.texts import WITHHELD
from sayso.integrations.mcp.calls import Calls
from sayso.integrations.mcp.pins import Pins
from sayso.store import Store

READ = ToolCall("c1", "read_file", {"path": "a.txt"})
BLOB = base64.b64encode(FASTA.encode()).decode()


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("call", "reply", "notice"),
    [
        (READ, {"result": {"content": [text(GOOD)], "structuredContent": {"a": [BAD]}}}, WITHHELD),
        (
            READ,
            {"result": {"content": [{"type": "resource", "resource": {"uri": "a", "blob": BLOB}}]}},
            NO_FILE,
        ),
        (READ, {"error": {"code": 1, "message": BAD}}, WITHHELD),
        (None, {"result": {"contents": [{"uri": "a", "text": BAD}]}}, WITHHELD),
        (None, {"result": {"messages": [{"role": "user", "content": text(BAD)}]}}, WITHHELD),
    ],
    ids=["structured", "blob", "error", "resource", "prompt"],
)
def test_every_kind_of_mcp_reply_is_screened(tmp_path, call, reply, notice):
    calls = Calls(Gate(guard_of(tmp_path), None, "mcp"), Pins(tmp_path / "pins.json"), "")
    given = json.dumps(asyncio.run(calls.screen({"uri": "a"}, call, reply)))
    assert (notice in given, "blackmail" in given, BLOB in given) == (True, False, False)


def test_an_adapter_records_once_with_the_guards_own_recorder(tmp_path):
    with Store(tmp_path / "db") as store:
        gate = Gate(guard_of(tmp_path, recorder=store), None, "mine")
        gate.record(gate.judge([], READ))
        assert gate.screen([], READ, GOOD) is None
        entries = [(entry.decision.guard, entry.way_in) for entry in store.log.entries()]
    assert entries == [("document", "mine"), ("attachment", "mine"), ("action", "mine")]


def test_a_result_whose_record_fails_is_withheld(tmp_path):
    class Full:
        def record(self, *_, **__):
            raise OSError("the disk is full")

    assert Gate(guard_of(tmp_path), Full(), "mine").screen([], READ, GOOD) == WITHHELD


def test_a_verdict_on_a_result_does_not_label_its_call(tmp_path):
    with Store(tmp_path / "db") as store:
        Gate(guard_of(tmp_path), store, "mine").screen([], READ, BAD)
        store.log.review(store.log.entries(limit=1)[0].id, "mistaken", "ana")
        assert [trace["labels"] for trace in store.export()] == [{}]
