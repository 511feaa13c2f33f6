"""The parts of the Vercel AI SDK's model messages and UI messages, from version 4 on."""

from typing import Any

from sayso.formats.dialects import blocks
from sayso.formats.values import Fields, fields_of, first_of, require_fields

_WRAPPERS = ("text", "json", "error-text", "error-json", "content")
_APPROVALS = ("tool-approval-request", "tool-approval-response")


def rewrite(part: Fields, kind: str) -> list[Fields] | None:
    """None if this is no part of the SDK's."""
    if kind == "tool-invocation":
        return invocation(require_fields(part.get("toolInvocation"), "a `toolInvocation`"))
    if kind in _APPROVALS:
        return []
    if "toolCallId" not in part:
        return None
    if "toolName" in part and kind in ("tool-result", "tool-error"):
        return [_result(part, part["toolName"])]
    return invocation(part, kind.removeprefix("tool-"))


def invocation(part: Fields, name: str = "") -> list[Fields]:
    """A call, and its result if it has one. A UI message keeps both in one part."""
    name = first_of(part, "toolName", "name") or name
    call = blocks.call(part.get("toolCallId"), name, first_of(part, "input", "args", "rawInput"))
    is_answered = first_of(part, "output", "result", "errorText") is not None
    return [call, _result(part, name)] if is_answered else [call]


def _result(part: Fields, name: Any) -> Fields:
    output = first_of(part, "output", "result", "errorText", "error")
    fields = fields_of(output) or {}
    if fields.get("type") in _WRAPPERS and "value" in fields and "state" not in part:
        output = fields["value"]
    return blocks.result(part.get("toolCallId"), name, output)
