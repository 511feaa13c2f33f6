"""A request and its reply as tracing libraries keep them: in any provider's form, and often as JSON text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sayso.core import InputError, Message, Tool
from sayso.formats.calls import is_call_type, to_call
from sayso.formats.content import result_text
from sayso.formats.logs.rows import Row, text
from sayso.formats.messages import looks_like_message
from sayso.formats.signs import call_key
from sayso.formats.stamps import requester
from sayso.formats.tools import to_tools
from sayso.formats.traces import conversation, history_key, offered, system_of
from sayso.formats.values import Fields, decoded, dig, first_of, items, json_text, table

_REDACTED = {"", "redacted", "redacted-by-litellm", "__redacted__", "<redacted>", "[redacted]"}
_CUT_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"')
_SPEAKS = re.compile(r'"(?:role|messages|tool_calls|parts|choices)"\s*:')
_REQUESTS = (
    *("query", "question", "message", "prompt", "task", "text"),
    *("user_input", "user_message", "new_message"),
)
_AGENT = ("assistant", "model", "ai")


def model_row(row: Row, request: Any, reply: Any, tools: Any = None) -> Row:
    """The row with this exchange in it. It is blank if the log holds no words of the request."""
    fields, answer = _request(request), _whole(reply, "reply")
    history = fields[history_key(fields) or "messages"]
    definitions, history = _apart(history)
    system = [{"role": "system", "content": prompt}] if (prompt := system_of(fields)) else []
    messages = conversation({"messages": [*system, *history, *_reply(answer, reply)]}).finish()
    if all(message.role == "assistant" or _is_redacted(message.text) for message in messages):
        return replace(row, kind="blank", hides_calls=row.hides_calls or any(m.calls for m in messages))
    return replace(
        row,
        kind="model",
        identity=row.identity.over(requester(fields)),
        messages=messages,
        tools=_tools([*_listed(fields), *definitions] or tools),
        reply_id=text(dig(answer, "id")),
        follows=text(fields.get("previous_response_id")),
    )


def outer_row(row: Row, given: Any, returned: Any) -> Row:
    """A run as a whole. Its input and output are the application's own, and may be anything."""
    with suppress(InputError):
        read = model_row(row, _users_words(decoded(given)), returned)
        if read.kind == "model":
            messages = list(read.messages)
            # The final answer came after the tools, which have rows of their own.
            while messages[-1].role == "assistant" and not messages[-1].calls:
                messages.pop()
            return replace(read, kind="outer", messages=messages, identity=row.identity)
    return row


def tool_row(row: Row, call_id: Any, name: Any, given: Any, returned: Any) -> Row:
    """A tool that ran. It is blank if its arguments were not logged."""
    if given is None or not text(name) or _is_redacted(given):
        return replace(row, kind="blank", hides_calls=True)
    arguments, output = _keywords(decoded(given)), decoded(returned)
    if dig(arguments, "type") == "tool_call":  # LangChain hands a tool the whole call.
        call_id, arguments = arguments.get("id"), arguments.get("args")
    if dig(output, "tool_call_id"):
        call_id, returned = output["tool_call_id"], output.get("content")
    arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
    call = to_call({"id": text(call_id), "name": text(name), "arguments": arguments})
    turn = [Message("assistant", "", (call,)), Message("tool", result_text(returned), call_id=call.id)]
    return replace(row, kind="tool", messages=turn)


def _is_redacted(value: Any) -> bool:
    return isinstance(value, str) and len(value) < 40 and value.strip().lower() in _REDACTED


def _whole(value: Any, what: str) -> Any:
    found = decoded(value)
    if isinstance(found, str) and _CUT_JSON.match(found) and _SPEAKS.search(found):
        raise InputError(
            f"the {what} is JSON that was cut short; raise the logger's limit on a value's length"
        )
    return found


def _request(raw: Any) -> Fields:
    value = _keywords(_whole(raw, "request"))
    if not isinstance(value, dict) or looks_like_message(value):
        return {"messages": value}
    if history_key(value):
        return value
    if key := call_key(value):
        raise InputError(f"the request has `{key}`, but in a form that is not read; log it as `messages`")
    return {**value, "messages": first_of(value, "prompts", *_REQUESTS)}


def _keywords(value: Any) -> Any:
    """A decorator logs a function's `args` and `kwargs`."""
    if not isinstance(value, dict) or value.keys() != {"args", "kwargs"}:
        return value
    positional, keywords = items(value["args"]), table(value["kwargs"])
    if not positional or history_key(keywords):
        return keywords
    return {"input": positional[0] if len(positional) == 1 else positional, **keywords}


def _users_words(given: Any) -> Any:
    fields = _keywords(given)
    if not isinstance(fields, dict) or history_key(fields) or looks_like_message(fields):
        return fields
    return first_of(fields, *_REQUESTS)


def _apart(history: Any) -> tuple[list[Any], list[Any]]:
    """The tools, which Langfuse's handler for LangChain lists as messages, and the real messages."""
    history = _whole(history, "request")
    history = history if isinstance(history, list) else [history] if history else []
    if history and all(isinstance(item, list) for item in history):  # LangChain's batch, or its pairs
        is_pair = all(len(item) == 2 and isinstance(item[0], str) for item in history)
        history = [tuple(item) for item in history] if is_pair else history[0]
    tools, messages = [], []
    for item in history:
        if dig(item, "role") == "tool" and not item.get("tool_call_id") and _is_tool(item.get("content")):
            tools.append(item["content"])
        else:
            messages.append(_mended(item))
    return tools, messages


def _mended(item: Any) -> Any:
    """A message as the tracing libraries bend it."""
    if isinstance(item, str):
        return {"role": "user", "content": item}
    if dig(item, "role") not in ("tool", "assistant") or item.get("tool_call_id") or item.get("tool_calls"):
        return item
    calls = items(item.get("content"))
    if calls and all(dig(call, "id") and dig(call, "function", "arguments") is not None for call in calls):
        return {"role": "assistant", "tool_calls": calls}
    return (
        {**item, "tool_call_id": item.get("id")} if item["role"] == "tool" and "event.name" in item else item
    )


def _is_tool(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    return bool(dig(content, "function", "name")) or "input_schema" in content or "parameters" in content


def _reply(value: Any, raw: Any = None) -> list[Any]:
    """The reply as messages. What is in no known form is the model's answer, unless it looks like a call."""
    if not value:
        return []
    if (messages := _known_reply(value)) is not None:
        return messages
    if key := call_key(value):
        raise InputError(f"the reply has `{key}`, but in a form that is not read; log the provider's reply")
    written = raw if isinstance(raw, str) and not isinstance(value, str) else value
    return [{"role": "assistant", "content": written if isinstance(written, str) else json_text(written)}]


def _known_reply(value: Any) -> list[Any] | None:
    if isinstance(value, list):
        known = [_known_reply(item) for item in value]
        if all(messages is None for messages in known):
            return None
        unknown = [item for item, messages in zip(value, known, strict=True) if messages is None]
        return None if call_key(unknown) else [message for messages in known for message in messages or ()]
    if not isinstance(value, dict):
        return None
    kind = text(value.get("type"))
    if value.get("role") in (*_AGENT, "tool") or kind in ("ai", "AIMessageChunk", "constructor", "reasoning"):
        return [_mended(value)]
    if (is_call_type(kind) and value.keys() & {"id", "call_id", "name"}) or kind.endswith("_call_output"):
        return [value]
    if dig(value, "function", "name") or _is_bare_call(value):
        return [{"role": "assistant", "tool_calls": [value]}]
    if kind in ("text", "tool-call") or value.keys() & {"toolCallId", "functionCall", "toolUse"}:
        return [{"role": "assistant", "content": [value]}]
    if isinstance(value.get("messages"), list):  # A graph's whole state
        return _after_last_user(value["messages"])
    if inner := first_of(value, "choices", "candidates", "generations", "message", "output", "outputs"):
        return _reply(decoded(inner), inner) if isinstance(inner, str) else _known_reply(inner)
    if dig(value, "content", "parts"):
        return [{**value["content"], "role": "model"}]
    if value.keys() & {"tool_calls", "toolCalls", "function_call", "parts"} or _is_blocks(
        value.get("content")
    ):
        return [{"content": value.get("text"), **value, "role": "assistant"}]
    words = first_of(value, "text", "completion", "content")
    return (
        [{"role": "assistant", "content": words}] if isinstance(words, str) and not call_key(value) else None
    )


def _is_bare_call(value: Fields) -> bool:
    return "name" in value and value.keys() - {"id", "name", "index"} in ({"arguments"}, {"args"})


def _is_blocks(content: Any) -> bool:
    return isinstance(content, list) and all(dig(block, "type") for block in content)


def _after_last_user(messages: list[Any]) -> list[Any]:
    speakers = [first_of(table(dig(item, "kwargs") or item), "role", "type") for item in messages]
    asked = [number for number, speaker in enumerate(speakers, 1) if speaker in ("user", "human")]
    return messages[max(asked, default=0) :]


def _listed(fields: Fields) -> list[Any]:
    tools = offered(fields)
    return tools if isinstance(tools, list) else []


def _tools(raw: Any) -> list[Tool]:
    return list(_readable(items(raw)))


def _readable(listed: list[Any]) -> Iterator[Tool]:
    """A call can be judged without its tool's definition, so one that cannot be read is left out."""
    for item in listed:
        tool = dict(table(item))
        if tool.get("type") == "function" and "inputSchema" in tool:  # Vercel's name, and not MCP's
            tool["parameters"] = tool.pop("inputSchema")
        if isinstance(tool.get("parameters"), str):
            tool["parameters"] = table(tool["parameters"])
        with suppress(InputError):
            yield from to_tools([tool])
