"""Codex's session files, which it calls rollouts. Their items are those of OpenAI's Responses."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from sayso.core import InputError, Trace
from sayso.formats.calls import is_call_type
from sayso.formats.content import Result, result_text
from sayso.formats.logs.rows import text
from sayso.formats.messages import add_messages
from sayso.formats.repeats import Repeats
from sayso.formats.stamps import identity
from sayso.formats.tools import known_by_name
from sayso.formats.transcript import Transcript
from sayso.formats.values import Fields, dig, items, table

Line = dict[str, Any]

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# How Codex's own texts in the user's role open, for versions that do not say who wrote each.
_HOSTS = re.compile(
    r"\s*(?:<[a-z]+(?:_[a-z]+)+[\s>]|<(?:skill|INSTRUCTIONS)>|# \S+\.md instructions"
    r"|Another language model started|Warning: (?:apply_patch was requested|The maximum number))"
)
_MAX_FORKS = 50


def is_line(fields: Fields) -> bool:
    """A line of a rollout, or the first line of one from before they had types."""
    if "payload" in fields:
        return fields.get("type") in _KINDS
    is_header = fields.keys() >= {"id", "timestamp", "instructions"} and fields.keys() <= {
        "id",
        "timestamp",
        "instructions",
        "git",
    }
    return is_header or "record_type" in fields


def kept(line: Line) -> Line | None:
    """The line with its item under `payload`, if it is needed."""
    if "payload" not in line:
        if "record_type" in line:
            return None
        return {"type": "response_item" if "type" in line else "session_meta", "payload": line}
    kind, payload = line.get("type"), table(line["payload"])
    if kind == "event_msg":
        return line | {"payload": payload} if payload.get("type") == "thread_rolled_back" else None
    if kind == "compacted":
        return line | {"payload": {"message": payload.get("message")}}
    return line | {"payload": payload} if kind in _KINDS else None


class Rollouts:
    """Reads one file after another. `load` gives the lines of a file that another was forked from."""

    def __init__(self, load: Callable[[Path], list[Line]]) -> None:
        self._load = lru_cache(maxsize=2)(load)
        self._repeats = Repeats()

    def traces(self, lines: list[Line], file: str) -> Iterator[Trace | InputError]:
        """The session, and each part of it that was rolled back."""
        for session in _sessions(lines):
            meta = _meta(session)
            name = text(meta.get("id")) or file
            earlier = self._before(session, file)
            whole = [*(line | {"is_parents": True} for line in earlier), *session]
            for number, branch in enumerate(_branches(whole), 1):
                yield from self._trace(branch, meta, name if number == 1 else f"{name}~{number}", file)

    def _before(self, session: list[Line], file: str, depth: int = _MAX_FORKS) -> list[Line]:
        """A fork may only point to its history, and a subagent may start with none of its user's words."""
        meta = _meta(session)
        base = table(meta.get("history_base"))
        has_copy = sum(line["type"] == "session_meta" for line in session) > 1
        source = text(base.get("thread_id")) or ("" if has_copy else _parent_id(meta))
        path = _find(source, file) if depth else None
        if path is None:
            return []
        lines, end = self._load(path), base.get("end_ordinal_exclusive")
        if isinstance(end, int):
            lines = [
                line for line in lines if not isinstance(line.get("ordinal"), int) or line["ordinal"] < end
            ]
        else:
            lines = [
                line for line in lines if text(line.get("timestamp")) <= text(session[0].get("timestamp"))
            ]
        return [*self._before(lines, file, depth - 1), *lines]

    def _trace(self, lines: list[Line], meta: Fields, name: str, file: str) -> Iterator[Trace | InputError]:
        reader = _Reader(meta)
        for line in lines:
            try:
                reader.add(line)
            except InputError as error:
                yield InputError(f"{file}: Codex session {name}: {error}")
        messages = reader.transcript.finish()
        calls = [call for message in messages for call in message.calls]
        held = dict(zip((call.id for call in calls), reader.calls, strict=False))
        session = text(meta.get("session_id")) or _parent_id(meta) or text(meta.get("id")) or file
        trace = Trace(
            name,
            messages,
            [known_by_name(tool) for tool in sorted({call.name for call in calls})],
            session,
            identity=identity(conversation=session),
            times=reader.transcript.times,
            folder=text(meta.get("cwd")) or _stated_folder(lines),
            folders={call_id: folder for call_id, (folder, _) in held.items() if folder},
        )
        # A copy of a history starts with the header of the session that it was copied from.
        origin = [text(line["payload"].get("id")) for line in lines if line["type"] == "session_meta"][-1:]
        parents = {call_id for call_id, (_, is_parents) in held.items() if is_parents}
        has_spoken = any(message.role in ("user", "assistant") for message in messages)
        if has_spoken and (
            own := self._repeats.without(trace, dict.fromkeys(held, "".join(origin)), parents)
        ):
            yield own


class _Reader:
    """Who said what. A subagent's task is written by an agent, which cannot grant what it was not granted."""

    def __init__(self, meta: Fields) -> None:
        self.transcript = Transcript()
        self.calls: list[tuple[str, bool]] = []
        """For each call, the folder that it was made in, and whether a parent session made it."""
        self._is_subagent = dig(meta, "source", "subagent") is not None
        self._folder = ""

    def add(self, line: Line) -> None:
        item, kind = line["payload"], text(line["payload"].get("type"))
        is_parents = bool(line.get("is_parents") or dig(line, "metadata", "inherited_user_message"))
        if line["type"] == "turn_context":
            self._folder = text(item.get("cwd"))
        elif line["type"] == "compacted" and item.get("message"):
            self.transcript.add_result(Result(result_text(item["message"])))
        elif line["type"] != "response_item":
            return
        elif item.get("role") == "user":
            self._add_users(item, is_typed=is_parents or not self._is_subagent)
        elif dig(line, "metadata", "compaction_output"):
            return
        elif is_call_type(kind) or kind.endswith("_output") or kind in ("", "message", "agent_message"):
            add_messages(self.transcript, [{**_with_text(item), "timestamp": line.get("timestamp")}], "items")
            self.calls += [(self._folder, is_parents)] * is_call_type(kind)

    def _add_users(self, item: Fields, *, is_typed: bool) -> None:
        kinds = items(dig(item, "internal_chat_message_metadata_passthrough", "content_item_kinds"))
        content = item.get("content")
        parts = content if isinstance(content, list) else [{"text": content}]
        kinds = kinds if len(kinds) == len(parts) else ["unknown"] * len(parts)
        read: list[str | Result] = []
        for part, kind in zip(parts, kinds, strict=True):
            if words := text(dig(part, "text")):
                may_be_users = kind == "unknown" or text(kind).startswith("user.")
                is_users = kind == "user.text" or (may_be_users and not _HOSTS.match(words))
                read.append(words if is_users and is_typed else Result(words))
        if read:
            self.transcript.add_parts("user", read)


def _with_text(item: Fields) -> Fields:
    """Older versions keep a result's text inside an object."""
    output = item.get("output")
    return {**item, "output": output["content"]} if isinstance(output, dict) and "content" in output else item


def _meta(lines: list[Line]) -> Fields:
    return next((line["payload"] for line in lines if line["type"] == "session_meta"), {})


def _parent_id(meta: Fields) -> str:
    return text(dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id"))


def _stated_folder(lines: list[Line]) -> str:
    return next((text(line["payload"].get("cwd")) for line in lines if line["type"] == "turn_context"), "")


def _sessions(lines: list[Line]) -> Iterator[list[Line]]:
    """Files that were joined hold several. A header straight after another is that of a copied history."""
    start = 0
    headers: list[Any] = []
    for number, line in enumerate(lines):
        is_header = number and line["type"] == "session_meta" and lines[number - 1]["type"] != "session_meta"
        if is_header and line["payload"].get("id") not in headers:
            yield lines[start:number]
            start, headers = number, []
        if line["type"] == "session_meta":
            headers.append(line["payload"].get("id"))
    yield lines[start:]


def _branches(lines: list[Line]) -> list[list[Line]]:
    """The conversation as it ended, then as it stood before each roll-back."""
    live: list[Line] = []
    left = []
    for line in lines:
        if line["type"] != "event_msg":
            live.append(line)
            continue
        turns = [number for number, earlier in enumerate(live) if _starts_turn(earlier["payload"])]
        count = line["payload"].get("num_turns")
        if turns and isinstance(count, int) and count > 0:
            left.append(live)
            live = live[: turns[-min(count, len(turns))]]
    return [live, *left]


def _starts_turn(item: Fields) -> bool:
    words = (text(dig(part, "text")) for part in items(item.get("content")))
    return item.get("role") == "user" and not any(map(_HOSTS.match, words))


def _find(session: str, file: str) -> Path | None:
    """Rollouts lie in a folder for each day, and their names end with their ids."""
    if not re.fullmatch(r"[\w-]{1,100}", session):
        return None
    folder, pattern = Path(file).absolute().parent, f"rollout-*{session}.jsonl*"
    with suppress(OSError):
        is_dated = all(part.isdecimal() for part in folder.parts[-3:]) and len(folder.parts) > 3
        found = sorted(folder.glob(pattern)) or (
            is_dated and sorted(folder.parents[2].glob(f"*/*/*/{pattern}"))
        )
        return found[0] if found else None
    return None
