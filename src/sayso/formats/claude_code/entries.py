"""The entries of Claude Code's transcript files that led to a call. The format is not documented."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sayso.core import InputError

Entry = dict[str, Any]


def read_entries(path: Path, call_id: str, agent_id: str) -> list[Entry]:
    """The main conversation up to the call, followed by the subagent's own if one makes the call."""
    entries = list(_lines(path))
    own = path.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
    if re.fullmatch(r"[\w-]+", agent_id) and own.is_file():
        entries += ({**entry, "isSidechain": True} for entry in _lines(own))
    holder = next((entry for entry in reversed(entries) if holds(entry, call_id)), {})
    main = [entry for entry in entries if not entry.get("isSidechain")]
    side = []
    if agent_id or holder.get("isSidechain"):
        wanted = (None, agent_id or holder.get("agentId"))
        side = [entry for entry in entries if entry.get("isSidechain") and entry.get("agentId") in wanted]
    kept = [*without_rewound(main), *side]
    return kept[: next((i + 1 for i, entry in enumerate(kept) if entry is holder), len(kept))]


def blocks(entry: Entry) -> list[dict[str, Any]]:
    """The content blocks of the entry's message."""
    message = entry.get("message")
    content = message.get("content") if isinstance(message, dict) else message
    items = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": b} if isinstance(b, str) else b for b in items if isinstance(b, str | dict)
    ]


def calls_in(entry: Entry) -> list[dict[str, Any]]:
    """The calls of the entry, if it is the agent's message."""
    return (
        [b for b in blocks(entry) if b.get("type") == "tool_use"] if entry.get("type") == "assistant" else []
    )


def holds(entry: Entry, call_id: str) -> bool:
    """The entry is the agent's message with this call."""
    return any(call.get("id") == call_id for call in calls_in(entry))


def is_prompt(entry: Entry) -> bool:
    """The entry is in the user's role, and holds no result."""
    return entry.get("type") == "user" and all(block.get("type") != "tool_result" for block in blocks(entry))


def has_sound_ids(entry: Entry) -> bool:
    """Each id that ties it to other entries is text."""
    ids = [entry.get(key) for key in ("uuid", "parentUuid", "logicalParentUuid")]
    return all(isinstance(id_, str | None) for id_ in (*ids, *(b.get("tool_use_id") for b in blocks(entry))))


def _lines(path: Path) -> Iterator[Entry]:
    lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line.decode(errors="replace")) if line.strip() else {}
        except (ValueError, RecursionError):
            # The last line may be half written. Any other could have held a "do not".
            if line.startswith(b"{") and not line.endswith((b"\n", b"\r")):
                return
            entry = None
        if not isinstance(entry, dict):
            raise InputError(f"{path}:{number} is no JSON object; remove that line, or start a new session")
        if not has_sound_ids(entry):
            raise InputError(
                f"{path}:{number} has an id that is not text; remove that line, or start a new session"
            )
        if entry:
            yield entry


def without_rewound(entries: list[Entry]) -> list[Entry]:
    """A prompt that the user took back stays in the file, on a branch that the conversation has left."""
    parents = {e["uuid"]: e.get("parentUuid") or e.get("logicalParentUuid") for e in entries if "uuid" in e}
    leaf = next((e.get("uuid") for e in reversed(entries) if e.get("type") in ("user", "assistant")), None)
    live = set()
    while leaf in parents and leaf not in live:
        live.add(leaf)
        leaf = parents[leaf]
    left = set()
    for entry in entries:
        uuid, parent = entry.get("uuid"), entry.get("parentUuid")
        # The results of parallel calls branch too, and those count.
        if uuid and uuid not in live and (parent in left or (is_prompt(entry) and parent in live)):
            left.add(uuid)
    return [entry for entry in entries if entry.get("uuid") not in left]
