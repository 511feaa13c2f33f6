"""One tool call, from any format."""

import json
from typing import Any

from sayso.core import InputError, ToolCall
from sayso.formats.dialects.parts import rewrite
from sayso.formats.limits import MAX_ARGUMENT_DEPTH, MAX_RECORD_CHARS
from sayso.formats.values import (
    Fields,
    describe,
    fields_of,
    first_of,
    name_of,
    plain,
    require_fields,
    show,
    without_duplicates,
)

# Where a call that ran at the provider holds its own result.
RESULT_KEYS = ("output", "outputs", "results", "result", "error")

_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "params")
_CALL_SUFFIXES = ("_call", "-call", "tool_use", "_call_chunk")
_NAMED_CALL_SUFFIXES = ("function_call", "tool_call", "tool-call", "tool_use", "_call_chunk", "mcp_call")
_BOOKKEEPING = {"type", "id", "call_id", "status", "caller", "created_by", "execution", "fingerprint"}
_DECODER = json.JSONDecoder(object_pairs_hook=without_duplicates)


def is_call_type(kind: str) -> bool:
    """Go by the naming pattern, so that a provider's next kind of call is checked too."""
    return kind.endswith(_CALL_SUFFIXES) or kind in ("mcp_approval_request", "program")


def to_call(raw: Any) -> ToolCall:
    """Read a call. Bad arguments give a `malformed` call; a call with no id gets an empty one."""
    if isinstance(raw, ToolCall):
        return raw
    fields = require_fields(raw, "a tool call")
    call_id = name_of(fields.get("call_id") or fields.get("id"), "a call's id")
    kind = name_of(fields.get("type"), "a call's type")
    if kind == "invalid_tool_call":
        return invalid_call(fields)
    if inner := _rewritten_call(fields, kind):
        return to_call(inner)
    name, arguments = _name_and_arguments(fields, kind)
    if not name or not isinstance(name, str):
        raise InputError("a tool call has no name; give it `function.name` or `name`")
    try:
        return ToolCall(call_id, name, _read_arguments(arguments))
    except ValueError as error:
        return ToolCall(call_id, name, malformed=str(error))


def invalid_call(raw: Any) -> ToolCall:
    """A call that LangChain failed to parse. Even its name may be missing."""
    fields = require_fields(raw, "an invalid tool call")
    reason = "LangChain could not parse the arguments"
    try:
        _read_arguments(fields.get("args"))
    except ValueError as error:
        reason = str(error)
    name = name_of(fields.get("name"), "a call's name") or "unknown"
    return ToolCall(name_of(fields.get("id"), "a call's id"), name, malformed=reason)


def _rewritten_call(fields: Fields, kind: str) -> Fields | None:
    """The call in a part of Gemini's, Bedrock's or Vercel's, or in the inside of such a part."""
    if fields.get("function") is not None:
        return None
    part = {"toolUse": fields} if "toolUseId" in fields else fields
    return next((block for block in rewrite(part, kind) or () if block["type"] == "tool_use"), None)


def _name_and_arguments(fields: Fields, kind: str) -> tuple[Any, Any]:
    function = fields.get("function")
    if isinstance(function, str):  # AgentDojo
        return function, _find_arguments(fields)
    if function is not None:
        inner = require_fields(function, "a call's `function`")
        return inner.get("name"), _find_arguments(inner)
    if kind in ("custom", "custom_tool_call"):
        inner = fields_of(fields.get("custom")) or fields
        return inner.get("name"), {"input": inner.get("input")}
    if is_call_type(kind) and not kind.endswith(_NAMED_CALL_SUFFIXES) and not fields.get("name"):
        return kind.removesuffix("_call"), _built_in_arguments(fields)
    return fields.get("name"), _find_arguments(fields)


def _find_arguments(fields: Fields) -> Any:
    arguments = first_of(fields, *_ARGUMENT_KEYS)
    if arguments is None and not any(key in fields for key in _ARGUMENT_KEYS):
        # Reading this as "no arguments" would let through values that nobody checked.
        for key, value in fields.items():
            if value and key not in _BOOKKEEPING and key not in ("name", "function", "index"):
                raise InputError(f"a tool call has {show(key)} but no `arguments`; put its arguments there")
    return arguments


def _built_in_arguments(fields: Fields) -> Any:
    """Responses' own tools (shell, computer, patch, search) each spell their arguments differently."""
    if fields.get("arguments") is not None:
        return fields["arguments"]
    skipped = _BOOKKEEPING.union(RESULT_KEYS, ("pending_safety_checks", "container_id"))
    given = {key: value for key, value in fields.items() if key not in skipped and value is not None}
    for key in ("action", "operation"):
        if inner := fields_of(given.get(key)):
            rest = {name: value for name, value in given.items() if name != key}
            if not rest.keys() & inner.keys():
                given = rest | {name: value for name, value in inner.items() if value is not None}
    return given


def _read_arguments(raw: Any) -> dict[str, Any]:
    value = _parse(raw) if isinstance(raw, str) else raw
    if value is None:
        return {}
    if fields_of(value) is None:
        raise ValueError(f"the arguments are {describe(value)}, not a JSON object")
    try:
        arguments: dict[str, Any] = plain(value)
    except ValueError as error:
        raise ValueError(f"the arguments cannot be read: {error}") from None
    return arguments


def _parse(text: str) -> Any:
    if not text or text.isspace():
        return None
    if len(text) > MAX_RECORD_CHARS:
        raise ValueError(f"the arguments are longer than {MAX_RECORD_CHARS >> 20} MB")
    try:
        return _DECODER.decode(text)
    except RecursionError:
        problem = f"nested more than {MAX_ARGUMENT_DEPTH} levels deep"
        raise ValueError(f"the arguments cannot be read: {problem}") from None
    except ValueError as error:
        raise ValueError(f"the arguments are not valid JSON: {error}") from None
