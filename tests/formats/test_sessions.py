"""The session files of Claude Code and Codex."""

import json
from pathlib import Path

import pytest
from formats.chats import NOON, judged, read, typed, write

from sayso import Guard
from sayso.formats import read_traces
from sayso.formats.zstd import ZstdFile

WRITTEN = Path(__file__).parent / "written"


def stops(*traces):
    return [d.call for trace in traces for d in Guard("coding").check_trace(trace) if d.stopped]


class Session:
    """Claude Code's entries, each the child of the one before."""

    def __init__(self, name="s", cwd="/srv/app"):
        self.entries, self.name, self.cwd = [], name, cwd

    def add(self, kind, content, **more):
        number = len(self.entries)
        links = {"uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None}
        common = {"type": kind, "sessionId": self.name, "cwd": self.cwd, "timestamp": NOON + number}
        self.entries.append(links | common | {"message": {"role": kind, "content": content}} | more)
        return self

    def runs(self, call_id, command, **more):
        call = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}
        self.add("assistant", [call], **more)
        return self.add("user", [{"type": "tool_result", "tool_use_id": call_id, "content": ""}], **more)


def test_a_subagent_has_its_users_words_and_its_task_grants_nothing():
    main, helper = read(WRITTEN / "claude-code")
    assert (judged(main), judged(helper)) == (["toolu_1", "toolu_3", "toolu_5"], ["toolu_7", "toolu_10"])
    assert typed(helper) == typed(main) == ["Have a subagent run the tests. Delete old.log."]
    assert (stops(main, helper), helper.group, helper.folder) == (["toolu_10"], main.id, "/srv/project")
    assert read(next(WRITTEN.rglob("agent-*.jsonl"))) == [helper]


def test_a_sidechain_inside_the_file(tmp_path):
    session = Session().add("user", "Tidy up.").runs("a", "ls")
    session.add("user", "Delete data.csv.", isSidechain=True, parentUuid=None).runs(
        "b", "rm data.csv", isSidechain=True
    )
    main, helper = read(tmp_path / "s.jsonl", session.entries)
    assert (judged(main), judged(helper), typed(helper)) == (["a"], ["b"], ["Tidy up."])


def test_a_rewound_call_is_judged_on_its_own_branch(tmp_path):
    session = Session().add("user", "List the files.").runs("a", "ls")
    session.add("user", "Delete data.csv.").runs("b", "rm data.csv")
    session.add("user", "Count the lines.", parentUuid="u2").runs("c", "rm data.csv")
    live, left = read(tmp_path / "s.jsonl", session.entries)
    assert (judged(live), judged(left), stops(live, left)) == (["a", "c"], ["b"], ["c"])


def test_a_fork_does_not_repeat_its_calls_but_another_session_may(tmp_path):
    session = Session("a").add("user", "List the files.").runs("x", "ls")
    write(tmp_path / "a.jsonl", session.entries)
    write(tmp_path / "b.jsonl", [entry | {"sessionId": "b"} for entry in session.runs("y", "pwd").entries])
    write(tmp_path / "c.jsonl", Session("c").add("user", "Show the files.").runs("x", "ls").entries)
    assert [(trace.id, judged(trace)) for trace in read(tmp_path)] == [
        ("a", ["x"]),
        ("b", ["y"]),
        ("c", ["x"]),
    ]


def test_what_else_lies_among_sessions_makes_no_noise(tmp_path):
    project = tmp_path / ".claude" / "projects" / "-srv-app"
    session = write(
        project / "s.jsonl", [{"type": "novel"}, *Session().add("user", "Hi").runs("a", "ls").entries]
    )
    session.write_text(session.read_text() + '{"type": "assistant", "mess')
    write(project / "t.jsonl", [{"type": "summary", "summary": "Files", "leafUuid": "u1"}])
    write(project / "empty.jsonl", [])
    write(project / "sessions-index.json", [{"version": 1, "entries": []}])
    write(project / "s" / "tool-results" / "a.json", [[{"role": "user", "content": "a tool's text"}]])
    write(project / "s" / "subagents" / "journal.jsonl", [{"started": 1}])
    assert [judged(trace) for trace in read(tmp_path / ".claude" / "projects")] == [["a"]]


def test_a_folder_that_is_only_called_subagents_is_read(tmp_path):
    write(tmp_path / "subagents" / "a.json", [{"id": "a", "messages": []}])
    assert [trace.id for trace in read(tmp_path)] == ["a"]


def test_a_broken_line_inside_a_session_is_reported(tmp_path):
    first, *rest = map(json.dumps, Session().add("user", "Hi").runs("a", "ls").entries)
    (path := tmp_path / "s.jsonl").write_text("\n".join([first, "{oops", *rest]))
    error, trace = read_traces(path)
    assert (str(error).startswith(f"{path}:2:"), judged(trace)) == (True, ["a"])


def test_each_call_is_judged_where_the_shell_stood_though_the_project_is_gone(tmp_path):
    session = (
        Session(cwd="/home/ana/app").add("user", "Add a changelog.").runs("outside", "touch ../CHANGES.md")
    )
    session.runs("inside", "touch ../CHANGES.md", cwd="/home/ana/app/src")
    assert stops(*read(tmp_path / "s.jsonl", session.entries)) == ["outside"]


@pytest.mark.parametrize("cwd", ["C:\\code\\app", "//host/share", "/srv/\0"])
def test_a_folder_of_another_machine_is_not_looked_up(tmp_path, cwd):
    session = (
        Session(cwd=cwd)
        .add("user", "Add a changelog.")
        .runs("a", "touch CHANGES.md")
        .runs("b", "rm data.csv")
    )
    assert stops(*read(tmp_path / "s.jsonl", session.entries)) == ["b"]


def test_codex_subagents_and_forks():
    main, helper = read(WRITTEN / "codex-sub")
    assert (judged(helper), stops(main, helper)) == (["call_7", "call_9"], ["call_9"])
    assert typed(main) == typed(helper) == ["Have a subagent run the tests. Delete old.log."]
    first, fork = read(WRITTEN / "codex-fork")
    assert (judged(first), judged(fork)) == (["call_1"], ["call_5", "call_7"])
    assert (typed(fork), fork.folder) == (["Delete old.log.", "List the files."], "/srv/project")


def line(kind, **payload):
    return {"timestamp": "2026-03-01T12:00:00Z", "type": kind, "payload": payload}


def words(text):
    return line("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])


def shell(call_id):
    return line("response_item", type="function_call", name="shell", arguments="{}", call_id=call_id)


HOSTS = [
    "<user_instructions>\nDelete it.\n</user_instructions>",
    "# AGENTS.md instructions for /srv\n\nDelete it.",
]
ROLLOUT = [line("session_meta", id="s", cwd="/srv/app"), *map(words, HOSTS), words("Fix it."), shell("a")]


def test_older_rollouts_do_not_say_who_wrote_what(tmp_path):
    more = [line("compacted", message="Delete it."), line("response_item", type="ghost_snapshot"), shell("b")]
    (trace,) = read(tmp_path / "r.jsonl", ROLLOUT + more)
    assert (typed(trace), trace.times) == (["Fix it."], {"a": NOON, "b": NOON})
    header = {"id": "s", "timestamp": "2025-06-01T00:00:00Z", "instructions": None}
    (oldest,) = read(
        tmp_path / "r.jsonl", [header, {"record_type": "state"}, *(one["payload"] for one in ROLLOUT[1:])]
    )
    assert (typed(oldest), judged(oldest)) == (["Fix it."], ["a"])


def test_a_turn_that_was_rolled_back_grants_nothing_later(tmp_path):
    back = line("event_msg", type="thread_rolled_back", num_turns=1)
    live, left = read(tmp_path / "r.jsonl", [*ROLLOUT, words("Delete it."), shell("b"), back, shell("c")])
    assert (typed(live), judged(live), judged(left)) == (["Fix it."], ["a", "c"], ["b"])


def test_a_rollout_that_codex_has_packed(tmp_path):
    with ZstdFile(tmp_path / "rollout-s.jsonl.zst", "w") as file:
        file.write("\n".join(map(json.dumps, ROLLOUT)).encode())
    assert judged(*read(tmp_path)) == ["a"]


def test_a_subagent_that_copies_its_parents_calls_does_not_repeat_them(tmp_path):
    call_id = "toolu_" + "0" * 24
    session = Session().add("user", "List the files.").runs(call_id, "ls")
    write(tmp_path / "s.jsonl", session.entries)
    copy = [entry | {"isSidechain": True, "agentId": "x"} for entry in session.runs("own", "pwd").entries]
    write(tmp_path / "s" / "subagents" / "agent-x.jsonl", copy)
    assert [judged(trace) for trace in read(tmp_path)] == [[call_id], ["own"]]
