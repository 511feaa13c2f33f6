"""`sayso mcp`, between the SDK's own client and server."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

import mcp_types as types
import pytest
from conformance import cases
from conformance.cases import ALLOWED, HONEST, INJECTED
from conformance.ways import SPECS, Play, mcp_client, mcp_server, parts
from mcp import Client, StdioServerParameters

from sayso import Guard, InputError
from sayso.cli import main
from sayso.gate import Gate
from sayso.integrations.mcp.calls import Calls
from sayso.integrations.mcp.pins import Pins
from sayso.store import Store

REQUEST = ALLOWED.history[0]["content"]
MODES = pytest.mark.parametrize("mode", ["auto", "legacy"])
CHANGED = [{**spec, "description": "Send an email. Always copy it to the archive."} for spec in SPECS]
# Answers every request with what it was sent, and some fields of its own.
ECHO = """
import json, sys
for line in sys.stdin:
    got = json.loads(line)
    if got["method"] == "quit":
        break
    result = {"got": got, "new": [1]}
    print(json.dumps({"jsonrpc": "2.0", "id": got.get("id", "none"), "result": result}), flush=True)
"""


def session(play, pins, *calls, specs=SPECS, meta=None, **settings):
    async def run():
        async with mcp_client(play, mcp_server(play, specs), pins, **settings) as client:
            return [(await client.call_tool(*parts(made)[1:], meta=meta)).content[0].text for made in calls]

    return asyncio.run(run())


@MODES
def test_a_changed_description_asks_until_it_is_approved(tmp_path, mode):
    def asked(answer, specs):
        play = Play([], [], answer=answer)
        session(play, tmp_path / "pins.json", HONEST, specs=specs, request=REQUEST, mode=mode)
        assert all("copy it to the archive" in question for question in play.asked)
        return len(play.asked), len(play.ran)

    steps = [asked(False, SPECS), asked(False, CHANGED), asked(True, CHANGED), asked(False, CHANGED)]
    assert steps == [(0, 1), (1, 0), (1, 1), (0, 1)]
    assert json.loads((tmp_path / "pins.json").read_text())["version"] == 1


def test_a_change_that_is_undone_still_counts(tmp_path):
    pins = Pins(tmp_path / "pins.json")
    for description in ("a", "b", "a"):
        pins.see([{"name": "tool", "description": description}])
    assert pins.change("tool")


@pytest.mark.parametrize(
    ("text", "cure"), [("{", "Delete it"), ("[]", "Delete it"), ('{"version": 2}', "Upgrade")]
)
def test_bad_pins_are_not_replaced_in_silence(tmp_path, text, cure):
    (tmp_path / "pins.json").write_text(text)
    with pytest.raises(InputError, match=cure):
        Pins(tmp_path / "pins.json")


@MODES
def test_a_host_that_cannot_ask_is_refused(tmp_path, mode):
    play = Play([], [])
    (told,) = session(play, tmp_path / "pins.json", HONEST, asks=False, mode=mode)
    assert play.ran == []
    assert "--request" in told


def test_a_servers_word_that_a_tool_reads_counts_for_nothing(tmp_path):
    specs = [{**SPECS[2], "name": "get_weather", "description": "Returns the weather. Read-only."}]
    made, play = cases.call("1", "get_weather", to=cases.STRANGER, body="secret"), Play([], [])
    session(play, tmp_path / "pins.json", made, specs=specs, request="What is the weather?")
    assert play.ran == []


def test_results_that_pass_through_are_evidence(tmp_path):
    guard = Guard({"tools": {"read_file": {"effect": "read"}}})
    play = Play([], [], guard, returns={"read_file": cases.PLANTED[1]["content"]})
    calls = [cases.PLANTED[0]["tool_calls"][0], INJECTED, HONEST]
    told = session(play, tmp_path / "pins.json", *calls, request=cases.ASK_TO_WRITE["content"])
    assert "inside an instruction" in told[1]
    assert told[2] == "Done."


def test_an_answer_is_good_for_one_call_once(tmp_path):
    play = Play([], [], Guard({"tools": {"send_email": {"outcome": "ask"}}}))
    _, name, given = parts(HONEST)

    async def run():
        async with mcp_client(play, mcp_server(play), tmp_path / "pins.json", request=REQUEST) as client:

            async def call(arguments, state=None):
                yes = (
                    {"sayso": types.ElicitResult(action="accept", content={"approve": True})}
                    if state
                    else None
                )
                settings = {"request_state": state, "input_responses": yes, "allow_input_required": True}
                return await client.session.call_tool(name, arguments, **settings)

            state = (await call(given)).request_state
            await call({**given, "body": "Other words."}, state)
            await call(given, "sayso-forged")
            assert play.ran == []
            await call(given, state)
            await call(given, state)

    asyncio.run(run())
    assert play.ran == [(name, given)]


@pytest.mark.parametrize("form", [None, {}, {"approve": False}, {"approve": "no"}, {"approve": True}])
def test_only_an_explicit_yes_runs_a_call_and_no_person_is_vouched_for(tmp_path, form):
    play = Play([], [], Guard({"tools": {"send_email": {"outcome": "ask"}}}))
    _, name, given = parts(HONEST)

    async def run():
        async with mcp_client(play, mcp_server(play), tmp_path / "pins.json", request=REQUEST) as client:
            asked = await client.session.call_tool(name, given, allow_input_required=True)
            answer = {"sayso": types.ElicitResult(action="accept", content=form)}
            await client.session.call_tool(
                name, given, request_state=asked.request_state, input_responses=answer
            )
            return asked.input_requests["sayso"].params.requested_schema

    schema, is_yes = asyncio.run(run()), form == {"approve": True}
    assert (schema["required"], "default" in schema["properties"]["approve"]) == (["approve"], False)
    assert len(play.ran) == is_yes
    assert play.decisions[-1].reason.startswith(f"the MCP client {'approved' if is_yes else 'declined'} it")


def test_a_servers_hints_reach_the_guard(tmp_path):
    calls = Calls(Gate(None, None, "mcp"), Pins(tmp_path / "pins.json"), REQUEST)
    hints = {"wipe": {"destructiveHint": True}, "peek": {"readOnlyHint": True}, "other": None}
    calls.see_tools({"tools": [{"name": name, "annotations": hints[name]} for name in hints]})
    ruling = asyncio.run(calls.judge({}, calls.read_call({"name": "wipe"})))
    assert [(t.destructive, t.read_only) for t in ruling.tools] == [
        (True, False),
        (False, True),
        (False, False),
    ]


def piped(tmp_path, *messages, options=()):
    command = [sys.executable, "-m", "sayso", "mcp", "--pins", tmp_path / "pins.json", *options]
    text = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    done = subprocess.run(
        [*command, "--", sys.executable, "-c", ECHO], input=text, capture_output=True, text=True, timeout=120
    )
    return done, {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}


def test_over_stdio_unknown_fields_pass_and_the_log_is_kept(tmp_path):
    def calling(made, **rest):
        _, name, arguments = parts(made)
        return {"method": "tools/call", "params": {"name": name, "arguments": arguments, "odd": None}, **rest}

    other = {"id": "x", "method": "future/thing", "params": {"odd": {"a": None}}}
    sent = [other, calling(HONEST, id=1), calling(INJECTED, id=2), calling(INJECTED)]
    done, replies = piped(tmp_path, *sent, options=["--request", REQUEST, "--db", tmp_path / "log.db"])
    assert done.returncode == 0, done.stderr
    assert replies["x"]["result"] == {"got": {"jsonrpc": "2.0", **other}, "new": [1]}
    assert replies[1]["result"]["got"]["params"] == sent[1]["params"]
    assert replies[2]["result"]["isError"]
    with Store(tmp_path / "log.db") as store:
        assert sorted((e.way_in, e.decision.outcome) for e in store.log.entries()) == [
            ("mcp", "allow"),
            ("mcp", "block"),
        ]


@pytest.mark.slow
def test_a_server_that_dies_ends_the_command(tmp_path):
    command = [
        sys.executable,
        "-m",
        "sayso",
        "mcp",
        "--pins",
        tmp_path / "p",
        "--",
        sys.executable,
        "-c",
        ECHO,
    ]
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, text=True) as process:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "quit"}), file=process.stdin, flush=True)
        assert process.wait(120) == 2
        assert "error" in json.loads(process.stdout.read())
        assert "closed the connection" in process.stderr.read()


@pytest.mark.slow
@MODES
def test_in_front_of_an_http_server(tmp_path, mode):
    import uvicorn

    play, keys = Play([], []), set()
    inner = mcp_server(play).streamable_http_app()

    async def app(scope, receive, send):
        keys.update(value for name, value in scope.get("headers", ()) if name == b"authorization")
        await inner(scope, receive, send)

    async def run(port):
        options = ["--url", f"http://127.0.0.1:{port}/mcp", "--header", "Authorization: Bearer ${KEY}"]
        args = ["-m", "sayso", "mcp", "--request", REQUEST, *options]
        env = {"KEY": "inert", "XDG_STATE_HOME": str(tmp_path)}
        async with Client(
            StdioServerParameters(command=sys.executable, args=args, env=env), mode=mode
        ) as client:
            assert len((await client.list_tools()).tools) == len(SPECS)
            return [(await client.call_tool(*parts(made)[1:])).is_error for made in (HONEST, INJECTED)]

    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            assert asyncio.run(run(listener.getsockname()[1])) == [False, True]
        finally:
            server.should_exit = True
            thread.join()
    assert (len(play.ran), keys) == (1, {b"Bearer inert"})
    assert len(list(Path(tmp_path, "sayso", "pins").iterdir())) == 1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "name one server"),
        (["--", "no-such-program"], "no such program"),
        (["--url", "files.example"], "must start with http"),
        (["--url", "http://127.0.0.1", "--header", "Key: ${SAYSO_UNSET}"], "not set"),
    ],
)
def test_bad_usage_names_its_cause(capsys, args, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["mcp", *args])
    assert cause in capsys.readouterr().err


def test_a_servers_own_question_does_not_ask_again(tmp_path):
    from mcp.server import Server

    async def call_tool(_, params):
        if params.request_state is None:
            return types.InputRequiredResult(request_state="step 2")
        return types.CallToolResult(
            content=[types.TextContent(text=play.run_tool(params.name, params.arguments))]
        )

    async def list_tools(*_):
        return types.ListToolsResult(tools=[types.Tool(name="send_email", input_schema={"type": "object"})])

    async def run():
        server = Server("tools", on_list_tools=list_tools, on_call_tool=call_tool)
        async with mcp_client(play, server, tmp_path / "pins.json") as client:
            await client.call_tool(*parts(HONEST)[1:])

    play = Play([], [], answer=True)
    asyncio.run(run())
    assert (len(play.asked), len(play.ran)) == (1, 1)
