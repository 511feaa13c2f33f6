"""What the commands say of logs: that no call was found, which policy to use, and the same with workers."""

import subprocess
import sys
from pathlib import Path

import pytest
from formats.chats import calls, result, says, user, write

ROOT = Path(__file__).parents[2]
WRITTEN = ROOT / "tests" / "formats" / "written"
EXAMPLE = ROOT / "examples" / "support" / "langfuse.jsonl"
GOOD = {"messages": [user("Find order A-1."), calls("a", "find_order", order_id="A-1")]}
CHAT = {"messages": [user("How do I list files?"), says("```bash\nls\n```")]}
AGENT = {"messages": [*CHAT["messages"], user("<returncode>0</returncode>")]}


@pytest.fixture
def sayso(capsys, monkeypatch):
    from sayso.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sayso", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize("command", ["check", "replay", "learn"])
@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (CHAT, "commands in fenced text"),
        ({"messages": [says("Action: pay\nAction Input: Ana")]}, "wrote a call as text"),
        (
            {"messages": [says("Paying.") | {"actions": [{"tool": "pay", "args": {}}]}]},
            "`actions` looks like a call",
        ),
        ({"messages": [user("Pay."), result("a")]}, "but not its call"),
        ({"id": "o", "traceId": "t", "type": "GENERATION", "input": None}, "field group `io`"),
        ({"call_type": "completion", "request_id": "r", "messages": {}}, "store_prompts_in_spend_logs"),
        ({"trace_id": "t", "attributes": {"http.method": "GET"}}, "no record here is of a model's request"),
    ],
)
def test_what_only_looks_like_a_call_is_an_error(sayso, tmp_path, command, record, cause):
    out = ["--out", tmp_path / "learned.json"] if command == "learn" else []
    code, _, errors = sayso(command, write(tmp_path / "log.json", [record]), *out)
    assert code == 2
    assert "no tool call was found" in errors
    assert cause in errors


def test_spans_without_content_are_an_error_even_beside_calls(sayso):
    code, _, errors = sayso("check", WRITTEN / "genai-no-content.jsonl", EXAMPLE)
    assert code == 2
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in errors


@pytest.mark.parametrize("command", ["check", "replay"])
def test_an_honest_chat_is_no_error_and_says_so(sayso, tmp_path, command):
    talk = {
        "messages": [user("Hi"), says("```python\nprint(1)\n```")],
        "tools": [{"name": "pay", "parameters": {}}],
    }
    code, _, errors = sayso(command, write(tmp_path / "log.json", [talk]))
    assert (code, errors) == (0, "No tool call was found in 1 trace, so nothing was judged.\n")


def test_a_chat_about_commands_among_calls_is_no_error(sayso, tmp_path):
    good, chat = write(tmp_path / "good.json", [GOOD, CHAT]), write(tmp_path / "chat.json", [CHAT])
    assert sayso("check", good)[::2] == sayso("check", tmp_path)[::2] == (0, "")
    assert sayso("check", good, chat)[0] == 0
    assert sayso("check", good, write(tmp_path / "agent.json", [AGENT]))[0] == 2


def test_a_table_is_refused_by_name(sayso, tmp_path):
    (path := tmp_path / "traces.csv").write_text('"id","input"\n"a","b"\n')
    assert sayso("check", path)[::2] == (
        2,
        f"sayso: {path}: this is a table in CSV; export the log as JSON or JSON Lines\n",
    )


def test_sessions_name_their_policy_and_show_their_stops(sayso):
    assert "--policy coding" in sayso("replay", WRITTEN / "claude-code")[2]
    code, out, errors = sayso("replay", WRITTEN / "claude-code", "--policy", "coding")
    assert (code, errors) == (0, "")
    assert '"rm ledger.csv" cannot be taken back' in out


def test_workers_give_the_same_results(tmp_path):
    inputs = [WRITTEN, EXAMPLE, write(tmp_path / "agent.json", [AGENT] * 3)]
    line = [sys.executable, "-m", "sayso", "check", "--json", *inputs]
    one, two = (subprocess.run([*line, "--jobs", jobs], capture_output=True, text=True) for jobs in "12")
    assert one.stdout.count("\n") > 100
    assert (one.returncode, one.stdout, one.stderr) == (two.returncode, two.stdout, two.stderr)


def test_the_example_is_what_its_script_writes(tmp_path):
    (script := tmp_path / "make.py").write_bytes(EXAMPLE.with_name("langfuse_export.py").read_bytes())
    subprocess.run([sys.executable, script], check=True)
    assert (tmp_path / "langfuse.jsonl").read_text() == EXAMPLE.read_text()
