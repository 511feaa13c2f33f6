"""Answers one `PreToolUse` event."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sayso.core import InputError, Message, SaysoError, Tool, ToolCall
from sayso.core.recorder import Recorder
from sayso.formats import to_call
from sayso.formats.claude_code.conversation import to_conversation
from sayso.formats.claude_code.entries import Entry, holds, read_entries
from sayso.formats.tools import known_by_name
from sayso.gate import Gate, Ruling
from sayso.guards.guard import Guard
from sayso.guards.needs import ON_CALLS
from sayso.guards.placing import in_project
from sayso.guards.policy import Policy
from sayso.reports.text import printable

# How long a transcript is given to catch up with the call.
_LAG_SECONDS = 0.5
_POLL_SECONDS = 0.05
_BEHIND = "the transcript does not yet show all that led to this call"


def read_event(raw: bytes) -> dict[str, Any]:
    """The hook's input, checked."""
    cure = "`sayso hook` reads one PreToolUse event of Claude Code's from stdin"
    try:
        event = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the input is not JSON ({error}); {cure}") from None
    if not isinstance(event, dict):
        raise InputError(f"the input is no JSON object; {cure}")
    if (name := event.get("hook_event_name", "PreToolUse")) != "PreToolUse":
        raise InputError(f"the event is {name!r}; register the hook under PreToolUse alone")
    for key, kind in (("tool_name", str), ("tool_input", dict), ("transcript_path", str)):
        if not isinstance(event.get(key), kind):
            raise InputError(f"the event has no usable `{key}`; {cure}")
    return event


def rule(event: Mapping[str, Any], guard: Guard, recorder: Recorder | None, instructions: str = "") -> Ruling:
    """Judge the event's call, and record the decision. `instructions` are the operator's words."""
    call = to_call({"id": event.get("tool_use_id"), "name": event["tool_name"], "input": event["tool_input"]})
    session = event["session_id"] if isinstance(event.get("session_id"), str) else None
    gate = Gate(guard, recorder, "claude-code", guards=ON_CALLS).unanswered()
    gate = gate.within(otherwise={"conversation": session})
    try:
        ruling = _judge(event, call, gate, instructions)
    except (SaysoError, OSError, TypeError, ValueError) as error:
        ruling = gate.failed(call, error)
    return gate.admit(ruling.changed(trace=session))


def answer(ruling: Ruling) -> dict[str, Any]:
    """The hook's output. It never says `allow`, which would skip the host's own permission rules."""
    decision = ruling.decision
    if not decision.stopped:
        return {}
    output: dict[str, Any] = {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "ask" if ruling.asks else "deny",
            "permissionDecisionReason": ruling.question if ruling.asks else ruling.refusal,
        }
    }
    if ruling.ends_run:
        reason = printable(f"Sayso refused {decision.tool} too many times in a row: {decision.reason}")
        output |= {"continue": False, "stopReason": reason}
    return output


def _judge(event: Mapping[str, Any], call: ToolCall, gate: Gate, instructions: str) -> Ruling:
    tool = known_by_name(call.name)
    operator = [Message("system", instructions)] if instructions else []
    deadline = time.monotonic() + _LAG_SECONDS
    is_routine = None
    while True:
        entries = _entries(event, call, deadline)
        messages = [*operator, *to_conversation(entries)]
        gate.guard.policy = _placed(gate.policy.without_limits, event, entries)
        is_written = any(holds(entry, call.id) for entry in entries[-1:])
        if is_routine is None and not is_written:
            is_routine = _is_routine(gate, messages, call, tool)
        if is_written or is_routine or time.monotonic() >= deadline:
            break
        time.sleep(_POLL_SECONDS)
    if not call.id and (held := [c for m in messages[-1:] for c in m.calls if replace(c, id="") == call]):
        call, is_written = held[-1], True
    ruling = gate.judge(messages, call, [tool])
    if is_written or is_routine or not _is_behind(messages):
        return ruling
    return ruling.unseen(_BEHIND) if ruling.decision.outcome != "allow" else ruling.doubted(_BEHIND)


def _is_routine(gate: Gate, messages: Sequence[Message], call: ToolCall, tool: Tool) -> bool:
    """Nothing that the transcript still lacks could change the decision."""
    if any(rule.reads_the_past for rule in gate.policy.rules_for(call.name).values()):
        return False
    policy = gate.guard.policy.replace(tenants={})
    return Guard(policy).acting_for(gate.identity).check(messages, call, [tool]).risk == 0


def _placed(policy: Policy, event: Mapping[str, Any], entries: Sequence[Entry]) -> Policy:
    """The policy, with what only the host knows: where the project is, and that every tag is the host's."""
    cwd = Path(event.get("cwd") or Path.cwd()).resolve()
    # The shell may have left the folder that the session began in.
    start = next((entry["cwd"] for entry in entries if entry.get("cwd")), cwd)
    return in_project(policy, os.environ.get("CLAUDE_PROJECT_DIR") or start, cwd)


def _entries(event: Mapping[str, Any], call: ToolCall, deadline: float) -> list[Entry]:
    path = Path(event["transcript_path"]).expanduser()
    while not path.is_file() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if not path.is_file():
        raise InputError(f"there is no transcript at {path}; run Claude Code with session persistence on")
    return read_entries(path, call.id, str(event.get("agent_id") or ""))


def _is_behind(messages: Sequence[Message]) -> bool:
    """More than the call itself is missing: the request, or a result that the model may have read."""
    if not any(message.role == "user" for message in messages):
        return True
    return bool(messages[-1].calls)
