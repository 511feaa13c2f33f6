"""Who said what in a transcript. Most of what stands in the user's role was not written by the user."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from sayso.core import Message, ToolCall
from sayso.core.refusals import DECLINED, REFUSED
from sayso.formats import to_call
from sayso.formats.claude_code.entries import Entry, blocks, calls_in
from sayso.formats.content import read_parts, result_text

_LINE_NUMBER = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
_NOT_TYPED = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isSynthetic", "sourceToolUseID")


def to_conversation(entries: Iterable[Entry]) -> list[Message]:
    """The entries as messages. What is neither the user's nor the agent's becomes a tool's text."""
    messages: list[Message] = []
    calls: dict[str, ToolCall] = {}
    for entry in entries:
        if entry.get("type") == "assistant":
            message = _agents(entry)
            calls |= {call.id: call for call in message.calls}
            # Each block of a reply is an entry of its own.
            if messages and messages[-1].role == "assistant":
                last = messages.pop()
                text = "\n".join(filter(None, [last.text, message.text]))
                message = Message("assistant", text, last.calls + message.calls)
            messages.append(message)
        elif entry.get("type") == "user":
            messages += _users(entry, calls)
        elif isinstance(entry.get("attachment"), dict):
            messages += _attached(entry, entry["attachment"])
    return messages


def _agents(entry: Entry) -> Message:
    text = "\n".join(str(part.get("text", "")) for part in blocks(entry) if part.get("type") == "text")
    return Message("assistant", text, tuple(map(to_call, calls_in(entry))))


def _users(entry: Entry, calls: dict[str, ToolCall]) -> Iterator[Message]:
    for block in blocks(entry):
        if block.get("type") == "tool_result":
            yield from _result(entry, block, calls.get(block.get("tool_use_id", "")))
        elif block.get("type") != "text":
            yield from (Message("tool", p.text) for p in read_parts(block) if hasattr(p, "text"))
        elif not _is_typed(entry):
            yield Message("tool", str(block.get("text", "")))
        elif entry.get("isSidechain"):
            # A subagent's task is written by the agent, which cannot grant what it was not granted.
            yield Message("assistant", str(block.get("text", "")))
        else:
            yield Message("user", str(block.get("text", "")))


def _is_typed(entry: Entry) -> bool:
    origin = entry.get("origin")
    kind = origin.get("kind") if isinstance(origin, dict) else origin
    return kind in (None, "human") and not any(entry.get(flag) for flag in _NOT_TYPED)


def _result(entry: Entry, block: dict[str, Any], call: ToolCall | None) -> Iterator[Message]:
    text, name = result_text(block.get("content")), call.name if call else ""
    if block.get("is_error") and REFUSED in text[:200]:
        text = text[text.index(REFUSED) :]
    elif block.get("is_error") and text.startswith("The user doesn't want to"):
        text = f"{DECLINED}\n{text}"
    elif block.get("is_error") and entry.get("toolDenialKind"):
        # A question that nobody answered, or one of the host's own rules. The call did not run either way.
        text = f"{REFUSED}: {text}"
    elif name == "Read":
        text = _LINE_NUMBER.sub("", text)
    yield Message("tool", text, call_id=block.get("tool_use_id"))
    # The results of these two tools are the user's answers to the agent.
    details = entry.get("toolUseResult")
    details = {} if block.get("is_error") or not isinstance(details, dict) else details
    if name == "AskUserQuestion" and isinstance(details.get("answers"), dict):
        for question, answer in details["answers"].items():
            yield from (Message("assistant", question), Message("user", str(answer)))
    elif name == "ExitPlanMode" and details.get("plan") and text.startswith("User has approved your plan"):
        yield from (Message("assistant", f"{details['plan']}\n\nShall I go ahead?"), Message("user", "Yes."))


def _attached(entry: Entry, attachment: dict[str, Any]) -> Iterator[Message]:
    """A prompt that was typed while the agent worked, or a file that the user named with @."""
    if attachment.get("type") == "queued_command":
        is_prompt = attachment.get("commandMode", "prompt") == "prompt" and _is_typed(attachment)
        meta = {} if is_prompt else {"isMeta": True}
        yield from _users({**entry, **meta, "message": {"content": attachment.get("prompt")}}, {})
    elif attachment.get("type") == "file":
        content = attachment.get("content")
        for key in ("file", "content"):
            content = content.get(key) if isinstance(content, dict) else content
        yield Message("tool", result_text(content))
