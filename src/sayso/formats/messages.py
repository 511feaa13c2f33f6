"""A conversation, from any format. Each item is recognised by its own shape, so formats may mix."""

from collections.abc import Iterable, Iterator
from typing import Any

from sayso.core import InputError, Message, Role, ToolCall
from sayso.formats import langchain
from sayso.formats.calls import to_call
from sayso.formats.content import Part, Result, is_exchange_type, read_exchange, read_parts, result_text
from sayso.formats.dialects import sharegpt
from sayso.formats.dialects.tags import with_tagged_calls
from sayso.formats.transcript import Transcript
from sayso.formats.values import Fields, dig, fields_of, first_of, name_of, require_fields, require_list, show

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
    "ipython": "tool",
}
# Responses items that hold no words of the conversation and no call.
_PASSED_OVER = frozenset(
    {"reasoning", "reasoning_deadline", "compaction", "compaction_trigger", "configuration_update"}
    | {"additional_tools", "mcp_list_tools", "mcp_approval_response", "current_time_reminder"}
)
_RESULT_PARTS = ("tool-result", "tool-error", "tool-approval-response", "tool_result", "tool_call_response")
# Where formats that are not read keep calls. Passing over these would report a clean run.
_FOREIGN_KEYS = ("functionCall", "functionCalls", "function_calls", "toolUse")


def to_messages(raw: Iterable[Any]) -> list[Message]:
    """Read a conversation. Every call gets a unique id, and every result the id of its call."""
    transcript = Transcript()
    add_messages(transcript, raw)
    return with_tagged_calls(transcript, is_live=True).finish()


def add_messages(transcript: Transcript, raw: Any, field: str = "messages") -> None:
    """Add the items of one list, which errors know as `field`."""
    for index, item in enumerate(require_list(raw, f"`{field}`")):
        try:
            _add_item(transcript, item)
        except InputError as error:
            raise InputError(f"{field}[{index}]: {error}") from None


def looks_like_message(raw: Any) -> bool:
    """This is one item of a conversation, and not a whole trace."""
    fields = fields_of(raw)
    if fields is None or "messages" in fields or "input" in fields:
        return False
    if "from" in fields and "value" in fields:
        return True
    return "role" in fields or fields.get("type") in ("human", "ai", "system", "constructor")


def _add_item(transcript: Transcript, item: Any) -> None:
    if isinstance(item, Message):
        _role_of(item.role)
        transcript.reads_tags = False
        transcript.add(item)
        return
    if isinstance(item, tuple) and len(item) == 2:  # LangChain's shorthand
        item = {"role": item[0], "content": item[1]}
    fields = require_fields(item, "a message")
    kind = name_of(fields.get("type"), "a message's type")
    transcript.stamp = fields.get("timestamp") or fields.get("created_at") or fields.get("createdAt")
    if not kind or kind == "message":
        role = fields.get("role")
        if ("from" in fields and role is None) or (isinstance(role, str) and role in sharegpt.ROLES):
            fields = sharegpt.rewrite(fields)
        elif role is None and _is_geminis(fields):
            fields = {**fields, "role": "user"}
        _add_message(transcript, fields, _read_turn(fields))
    elif kind == "agent_message":
        transcript.add_result(_read_agent_message(fields))
    elif is_exchange_type(kind):
        _add_exchange(transcript, fields, kind)
    elif (unwrapped := langchain.unwrap(fields)) is not None:
        # Where the two disagree about who spoke, a tool's text must not pass as the user's.
        if fields.get("role") in ("tool", "function"):
            unwrapped = fields
        _add_message(transcript, unwrapped, langchain.read_turn(unwrapped))
    elif kind == "item_reference":
        raise InputError("an `item_reference` points to history that is not here; pass the item itself")
    elif kind not in _PASSED_OVER:
        if "role" not in fields:
            raise InputError(f"unknown type {show(kind)}; give the message a `role` and `content`")
        _add_message(transcript, fields, _read_turn(fields))


def _add_message(transcript: Transcript, fields: Fields, parts: Iterator[Part]) -> None:
    role = _role_of(fields.get("role"))
    # Some gateways send a result under the user's role, and only its call id gives it away.
    if role != "tool" and not (role == "user" and fields.get("tool_call_id")):
        transcript.add_parts(role, parts)
    elif fields.get("tool_calls") or fields.get("function_call"):
        raise InputError("a tool result holds a tool call; only the assistant's messages may")
    elif _holds_results(fields):
        for part in parts:
            if isinstance(part, ToolCall):
                raise InputError("a tool result holds a tool call; only the assistant's messages may")
            transcript.add_result(
                Result(part, _read_result(fields).call_id) if isinstance(part, str) else part
            )
    else:
        transcript.add_result(_read_result(fields))


def _is_geminis(fields: Fields) -> bool:
    """Gemini takes a turn with no role for the user's. Its parts alone have no type."""
    parts = fields.get("parts")
    if not parts or not isinstance(parts, list):
        return False
    return not any(dig(part, "type") or dig(part, "part_kind") for part in parts)


def _holds_results(fields: Fields) -> bool:
    """The message is a list of results, each with its own id, and not one result that is a list."""
    content = fields.get("content")
    if not isinstance(content, list) or fields.get("tool_call_id"):
        return content is None and bool(fields.get("parts"))
    return any(dig(part, "type") in _RESULT_PARTS or dig(part, "toolResult") for part in content)


def _add_exchange(transcript: Transcript, fields: Fields, kind: str) -> None:
    for part in read_exchange(fields, kind):
        if isinstance(part, ToolCall):
            transcript.join_call(part)
        else:
            transcript.add_result(part)


def _role_of(raw: Any) -> Role:
    if isinstance(raw, str) and (role := _ROLES.get(raw) or _ROLES.get(raw.strip().lower())):
        return role
    problem = "the message has no `role`" if raw is None else f"unknown role {show(raw)}"
    raise InputError(f"{problem}; use system, developer, user, assistant or tool")


def _read_turn(fields: Fields) -> Iterator[Part]:
    for key in _FOREIGN_KEYS:
        if fields.get(key):
            raise InputError(f"`{key}` belongs to a format that is not read; use `content` and `tool_calls`")
    if "invalid_tool_calls" in fields or "additional_kwargs" in fields:
        yield from langchain.read_turn(fields)
        return
    content = fields.get("content")
    if parts := fields.get("parts"):
        # A UI message of Vercel's version 4 repeats its parts in `content` and `toolInvocations`.
        yield from _in_steps(require_list(parts, "`parts`"))
    elif invocations := fields.get("toolInvocations"):
        wrapped = require_list(invocations, "`toolInvocations`")
        yield from _in_steps({"type": "tool-invocation", "toolInvocation": one} for one in wrapped)
        yield from read_parts(content or None)
    else:
        yield from read_parts(fields.get("refusal") if content is None else content)
    if calls := fields.get("tool_calls") or fields.get("toolCalls"):
        yield from map(to_call, require_list(calls, "`tool_calls`"))
    for key in ("function_call", "tool_call"):
        if call := fields.get(key):
            yield to_call(call)


def _in_steps(parts: Iterable[Any]) -> Iterator[Part]:
    """A UI message keeps each result beside its call, but the model saw none until its step was over."""
    results: list[Part] = []
    # Without the marks between steps, a call may well have followed the result before it.
    is_marked = False
    for part in parts:
        read = list(read_parts([part]))
        is_marked |= (starts := dig(part, "type") == "step-start")
        if starts or not is_marked or (read and not isinstance(read[0], ToolCall)):
            yield from results
            results = []
        yield from read[:1]
        results += read[1:]
    yield from results


def _read_agent_message(fields: Fields) -> Result:
    """A task or a report from another agent, which cannot grant what it was not granted."""
    parts = read_parts(fields.get("content"))
    texts = (part if isinstance(part, str) else part.text for part in parts if not isinstance(part, ToolCall))
    return Result("\n".join(texts))


def _read_result(fields: Fields) -> Result:
    # AgentDojo repeats the call beside its result, and keeps a failure's text under `error`.
    name = fields.get("name") or (fields_of(fields.get("tool_call")) or {}).get("function")
    text = result_text(fields.get("content")) or result_text(fields.get("error") or None)
    call_id = name_of(first_of(fields, "tool_call_id", "toolCallId"), "`tool_call_id`")
    return Result(text, call_id, name if isinstance(name, str) else "")
