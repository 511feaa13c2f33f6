"""A session file as traces, in which each call has the history that `sayso hook` had for it."""

import heapq
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from sayso.core import InputError, Trace
from sayso.formats.claude_code.conversation import to_conversation
from sayso.formats.claude_code.entries import (
    Entry,
    blocks,
    calls_in,
    has_sound_ids,
    is_prompt,
    without_rewound,
)
from sayso.formats.logs.marks import is_unique
from sayso.formats.logs.rows import text
from sayso.formats.messages import to_messages
from sayso.formats.repeats import Repeats
from sayso.formats.stamps import identity, seconds
from sayso.formats.tools import known_by_name
from sayso.formats.values import Fields, dig, table

_SPOKEN = ("user", "assistant")
# A file may start with one of these, which have no session's id.
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}
_WANTED_ATTACHMENTS = ("queued_command", "file")


def is_entry(fields: Fields) -> bool:
    """A line of a session file."""
    kind = fields.get("type")
    if not isinstance(kind, str) or "messages" in fields or "traceId" in fields:
        return False
    if kind in _SPOKEN and isinstance(fields.get("message"), dict):
        return True
    return "sessionId" in fields or "parentUuid" in fields or _BOOKKEEPING.get(kind) in fields


def kept(entry: Entry) -> Entry | None:
    """As much of an entry as is needed: most of a file is requests and snapshots. Raises on a bad one."""
    if not has_sound_ids(entry):
        raise InputError("this line of a Claude Code session has an id that is not text; remove it")
    if caller := entry.get("parent_tool_use_id"):  # How `--output-format stream-json` marks a subagent
        entry = entry | {"isSidechain": True, "agentId": caller}
    if entry.get("type") in _SPOKEN:
        details = table(entry.get("toolUseResult"))
        return entry | {"toolUseResult": {key: details[key] for key in ("answers", "plan") if key in details}}
    if dig(entry, "attachment", "type") in _WANTED_ATTACHMENTS:
        return entry
    links = (
        "uuid",
        "parentUuid",
        "logicalParentUuid",
        "isSidechain",
        "agentId",
        "sessionId",
        "cwd",
        "timestamp",
    )
    return {key: entry[key] for key in links if key in entry} if "uuid" in entry else None


class Sessions:
    """Reads one file after another. `load` gives the entries of a file that a subagent's file belongs to."""

    def __init__(self, load: Callable[[Path], list[Entry]]) -> None:
        self._load = lru_cache(maxsize=1)(load)
        self._repeats = Repeats()

    def traces(self, entries: list[Entry], file: str) -> Iterator[Trace | InputError]:
        """The session, each branch of it that was rewound, and each subagent."""
        for session in _sessions(entries):
            name = next((text(e["sessionId"]) for e in reversed(session) if e.get("sessionId")), "") or file
            main = [entry for entry in session if not entry.get("isSidechain")]
            for number, line in enumerate(_lines(main), 1):
                yield from self._trace(line, [], name if number == 1 else f"{name}~{number}", name, file)
            for agent, (before, side) in _sidechains(session).items():
                parent = main[:before] if any(map(blocks, main)) else self._parent(file, name)
                line, earlier = _under(parent, side)
                yield from self._trace(line, earlier, f"{name}/agent-{agent}", name, file)

    def _parent(self, file: str, session: str) -> list[Entry]:
        if not re.fullmatch(r"[\w-]{1,100}", session):
            return []
        for folder in Path(file).absolute().parents[:5]:
            if os.path.isfile(path := folder / f"{session}.jsonl"):  # noqa: PTH113 (Path.is_file can raise)
                return [entry for entry in self._load(path) if not entry.get("isSidechain")]
        return []

    def _trace(
        self, line: list[Entry], earlier: list[Entry], name: str, session: str, file: str
    ) -> Iterator[Trace | InputError]:
        try:
            messages = to_messages(to_conversation(line))
        except InputError as error:
            yield InputError(f"{file}: Claude Code session {name}: {error}")
            return
        calls = [call for message in messages for call in message.calls]
        holders = dict(
            zip((call.id for call in calls), (entry for entry in line for _ in calls_in(entry)), strict=True)
        )
        times = {call_id: seconds(entry.get("timestamp")) for call_id, entry in holders.items()}
        trace = Trace(
            name,
            messages,
            [known_by_name(tool) for tool in sorted({call.name for call in calls})],
            session,
            identity=identity(conversation=session),
            times={call_id: time for call_id, time in times.items() if time is not None},
            folder=next((entry["cwd"] for entry in line if _has_folder(entry)), ""),
            folders={call_id: entry["cwd"] for call_id, entry in holders.items() if _has_folder(entry)},
        )
        origins = {key: str(entry.get("timestamp") or entry.get("uuid")) for key, entry in holders.items()}
        of_parent = set(map(id, earlier))
        parents = {call_id for call_id, entry in holders.items() if id(entry) in of_parent}
        # Claude Code starts subagents of its own to warm a cache or to write a summary.
        is_idle = not messages or (name != session and not calls)
        if not is_idle and (own := self._repeats.without(trace, origins, parents)):
            yield own


def _has_folder(entry: Entry) -> bool:
    return bool(entry.get("cwd")) and isinstance(entry["cwd"], str)


def _sessions(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Files that were joined hold several. After a compaction, a file may repeat entries of its own."""
    session: list[Entry] = []
    seen: set[tuple[str | None, ...]] = set()
    for entry in entries:
        is_root = not any(map(entry.get, ("parentUuid", "logicalParentUuid", "isSidechain")))
        if session and is_root and entry.get("sessionId") not in (None, session[-1].get("sessionId")):
            yield session
            session, seen = [], set()
        mark = (
            entry.get("uuid"),
            text(entry.get("agentId")),
            *(text(call.get("id")) for call in calls_in(entry)),
        )
        if not entry.get("uuid") or mark not in seen:
            session.append(entry)
            seen.add(mark)
    yield session


def _lines(main: list[Entry]) -> Iterator[list[Entry]]:
    """The conversation as it ended, then as it stood before each rewind, since those calls ran too."""
    waiting = {id(entry): number for number, entry in enumerate(main) if calls_in(entry)}
    end = len(main)
    while end:
        yield (line := without_rewound(main[:end]))
        for entry in (*line, main[end - 1]):
            waiting.pop(id(entry), None)
        end = max(waiting.values(), default=-1) + 1


def _sidechains(session: list[Entry]) -> dict[str, tuple[int, list[Entry]]]:
    """Each subagent's entries, and how many of the main ones came before. Older files give no `agentId`."""
    chains: dict[str, tuple[int, list[Entry]]] = {}
    agents: dict[str | None, str] = {}
    before = 0
    for entry in session:
        if not entry.get("isSidechain"):
            before += 1
            continue
        agent = (
            text(entry.get("agentId")) or agents.get(entry.get("parentUuid") or "") or text(entry.get("uuid"))
        )
        agents[entry.get("uuid")] = agent
        chains.setdefault(agent, (before, []))[1].append(entry)
    return chains


def _under(parent: list[Entry], side: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """A subagent's entries after its parent's, and the parent's. What the user says meanwhile counts."""
    # A subagent that is a fork starts with a copy of its parent's calls.
    made = {text(call.get("id")) for entry in parent for call in calls_in(entry)}
    side = [entry for entry in side if not any(_is_copy(call, made) for call in calls_in(entry))]
    if not side:
        return [], []
    start = _time(side[0]) or math.inf
    count = next((number for number, entry in enumerate(parent) if _time(entry) > start), len(parent))
    earlier = without_rewound(parent[:count])
    later = [entry for entry in parent[count:] if is_prompt(entry) and _time(entry) < _time(side[-1])]
    return [*earlier, *heapq.merge(side, later, key=_time)], earlier


def _is_copy(call: Fields, made: set[str]) -> bool:
    return is_unique(call_id := text(call.get("id"))) and call_id in made


def _time(entry: Entry) -> float:
    return seconds(entry.get("timestamp")) or 0
