"""What looks like a call in a trace that has none. Such a trace must not pass for a clean run."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sayso.core import Message, Trace
from sayso.formats.values import items, table

_CURE = "write each call under `tool_calls`, or in `<tool_call>` tags"
_CALL_KEY = re.compile(
    r"(?:tool|function|fn|mcp)[_-]?(?:calls?|uses?|invocations?|requests?|name|input|args)|action_?input"
    r"|intermediate_steps|invocations?|calls",
    re.IGNORECASE,
)
_NONE: tuple[Any, ...] = ("", "auto", "none", [], {})
_NAMES = {"name", "tool", "function", "action", "command"}
_ARGUMENTS = {"arguments", "args", "input", "params", "parameters"}
# They describe tools, and call none.
_DEFINITIONS = {"tools", "functions", "tool_choice", "toolConfig", "config", "response_format"}
_FENCED_COMMAND = re.compile(
    r"^[ \t]*```+[ \t]*(?:\w{0,20}(?:bash|shell|command)\w{0,20}"
    r"|sh|zsh|console|powershell|cmd|tool\w*)[ \t\r]*$",
    re.MULTILINE | re.IGNORECASE,
)
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_WRITTEN_CALL = re.compile(
    r"<(?:function(?:_calls?|call)?|invoke|tool_use|tool_code|execute_\w+|use_mcp_tool|write_to_file)[\s>=]"
    r"|<\|(?:tool_call|python_tag)|\[TOOL_CALLS\]|^Action(?: Input)?:"
    r"""|["'](?:name|tool|action)["']\s*:\s*["'][\w.-]+["']\s*,\s*["'](?:arguments|args|parameters|\w*input)["']""",
    re.MULTILINE,
)
_OUTPUT = re.compile(
    r"\W*(?:returncode|observation|output|stdout|exit.?code|execution|result|function response)\b",
    re.IGNORECASE,
)


class Sign(NamedTuple):
    """`problem` names the cause and the cure. Unless it `is_sure`, it may be a chat about commands."""

    place: str
    problem: str
    is_sure: bool


def has_calls(trace: Trace) -> bool:
    """There is something to judge."""
    return any(message.calls for message in trace.messages)


def sign_in(trace: Trace, place: str, raw: Any = None) -> Sign | None:
    """The surest sign of a call in a trace without any, or in the record that it was read from."""
    if key := call_key(raw):
        return Sign(place, f"`{key}` looks like a call, in a format that is not read; {_CURE}", True)
    messages = list(trace.messages)
    if any(message.inherited for message in messages):
        return None
    pairs = zip(messages, [*messages[1:], None], strict=False)
    found = [Sign(place, *sign) for message, after in pairs for sign in _signs(message, after)]
    return max(found, key=lambda sign: sign.is_sure, default=None)


def unread_format(raw: Any) -> str | None:
    """What to say of a record that could not be read, if its format is known."""
    fields = raw if isinstance(raw, dict) else {}
    if "span_data" in fields or fields.get("object") == "trace":
        return "this is a trace of the OpenAI Agents SDK, which is not read; log `result.to_input_list()`"
    if any("body" in table(event) for event in items(fields.get("batch"))[:1]):
        return "this is what Langfuse's SDK sends, which is not read; export the observations from Langfuse"
    if fields.keys() >= {"sessionId", "projectHash"}:
        return "this is a session of Gemini CLI, which is not read; log its requests as Gemini's `contents`"
    if any("part_kind" in table(part) for part in items(fields.get("parts"))):
        return "these are Pydantic AI's own messages, which are not read; export its OpenTelemetry spans"
    return None


def call_key(raw: Any) -> str | None:
    """The first key in a JSON value that looks as if it held a call."""
    waiting = [("", raw)]
    while waiting:
        above, value = waiting.pop()
        if isinstance(value, list):
            waiting += ((above, item) for item in value)
        elif isinstance(value, dict):
            if above and value.keys() & _ARGUMENTS and any(isinstance(value.get(k), str) for k in _NAMES):
                return above
            for key, inner in value.items():
                if _CALL_KEY.fullmatch(key) and isinstance(inner, str | list | dict) and inner not in _NONE:
                    return str(key)
                if key not in _DEFINITIONS:
                    waiting.append((key, inner))
    return None


def _signs(message: Message, after: Message | None) -> Iterator[tuple[str, bool]]:
    if message.role == "tool" and message.call_id:
        yield "a tool's result is here, but not its call; log the assistant's `tool_calls` too", True
    if message.role != "assistant":
        return
    has_run = after is not None and (after.role == "tool" or _OUTPUT.match(after.text[:200]) is not None)
    if written := _WRITTEN_CALL.search(message.text):
        yield f"the agent wrote a call as text ({written[0][:30]!r}), which is not read; {_CURE}", has_run
    elif _FENCED_COMMAND.search(message.text) or (has_run and _FENCE.search(message.text)):
        yield f"the agent wrote commands in fenced text, which are not read as calls; {_CURE}", has_run
    elif after is not None and after.role == "tool" and not after.call_id:
        yield "a tool's result is here, but not its call; log the assistant's `tool_calls` too", False
