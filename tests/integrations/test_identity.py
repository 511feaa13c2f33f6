"""What is particular to one host's identity, rules or limits. The conformance suite has the rest."""

import asyncio
import json
import subprocess
import sys

from conformance.cases import ALLOWED, HONEST, call, user
from conformance.ways import Play, mcp_client, mcp_server, transcript_entries

from sayso import Guard, Identity
from sayso.gate import Gate
from sayso.integrations.mcp.calls import Calls
from sayso.integrations.mcp.pins import Pins
from sayso.store import Store

ONE_A_DAY = '[[limits]]\nname = "one"\nmax = 1\nwindow = "1d"\n'


def test_an_identity_that_cannot_be_found_stops_the_call():
    gate = Gate(None, None, "test", lambda context: context["who"])
    for context, said in (({}, "KeyError"), ({"who": "ana"}, "cannot be a str")):
        ruling = gate.within(context).judge(ALLOWED.history, HONEST)
        assert (ruling.blocks, ruling.decision.status, said in ruling.decision.reason) == (
            True,
            "errored",
            True,
        )
    assert not gate.within({"who": {"user": "ana"}}).judge(ALLOWED.history, HONEST).decision.stopped


def test_calls_that_an_mcp_host_sends_at_once_count_each_other(tmp_path):
    rules = [{"when": 'count_calls("delete_*") >= 3', "outcome": "block"}]
    play, paths = Play([], [], Guard({"rules": rules})), [f"old{n}.txt" for n in range(5)]

    async def send():
        request = f"Delete {', '.join(paths)}."
        async with mcp_client(play, mcp_server(play), tmp_path / "pins.json", request=request) as client:
            await asyncio.gather(*(client.call_tool("delete_file", {"path": path}) for path in paths))

    asyncio.run(send())
    assert len(play.ran) == 3


def test_an_mcp_connection_remembers_what_was_read_for_each_user(tmp_path):
    rules = [{"when": 'sources.exists(s, s.tool == "read_mail")', "outcome": "block"}]
    calls = Calls(Gate(Guard({"rules": rules}), None, "mcp"), Pins(tmp_path / "pins.json"), "Sort the mail.")
    ana, bo = ({"_meta": {"sayso/identity": {"user": name}}} for name in ("ana", "bo"))
    for name in ["read_mail", *["get_time"] * 300]:
        calls.see_result(ana, calls.read_call({"name": name}), "Done.")
    rulings = [asyncio.run(calls.judge(who, calls.read_call({"name": "get_time"}))) for who in (ana, bo)]
    assert [ruling.decision.rule for ruling in rulings] == ["#1", None]


def test_what_the_operator_says_of_an_mcp_caller_stands(tmp_path):
    calls = Calls(Gate(Guard().acting_for(tenant="fern"), None, "mcp"), Pins(tmp_path / "pins.json"), "")
    gate = calls.gate_of({"_meta": {"sayso/identity": {"tenant": "moss", "user": "ana"}}})
    assert gate.identity == Identity(tenant="fern", user="ana")


def test_the_hook_counts_across_its_processes(tmp_path):
    made = call("t1", "Read", file_path="notes.txt")
    talk = [user("Read notes.txt."), {"role": "assistant", "content": None, "tool_calls": [made]}]
    (tmp_path / "session.jsonl").write_text("".join(json.dumps(e) + "\n" for e in transcript_entries(talk)))
    (tmp_path / "policy.toml").write_text(ONE_A_DAY)
    event = {"transcript_path": "session.jsonl", "session_id": "s", "tool_use_id": "t1"}
    event |= {"tool_name": "Read", "tool_input": {"file_path": "notes.txt"}}

    def hook(*options):
        line = [sys.executable, "-m", "sayso", "hook", "--policy", "policy.toml", "--user", "ana", *options]
        return subprocess.run(line, input=json.dumps(event), cwd=tmp_path, capture_output=True, text=True)

    assert ((bare := hook()).returncode, "add --db" in bare.stderr) == (2, True)
    assert ['"deny"' in hook("--db", "log.db", "--role", "dev").stdout for _ in range(2)] == [False, True]
    with Store(tmp_path / "log.db") as store:
        assert {e.identity for e in store.log.entries()} == {
            Identity(user="ana", conversation="s", roles=["dev"])
        }
