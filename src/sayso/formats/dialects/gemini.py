"""Gemini's parts, in the API's camel case and the Python SDK's snake case."""

from typing import Any

from sayso.formats.dialects import blocks
from sayso.formats.values import Fields, fields_of, first_of, require_fields

_MEDIA = ("inlineData", "inline_data", "fileData", "file_data")
_BESIDE_TEXT = {"text", "thought", "thoughtSignature", "thought_signature", "partMetadata", "part_metadata"}


def rewrite(part: Fields) -> list[Fields] | None:
    """None if this is no part of Gemini's."""
    if (given := first_of(part, "functionCall", "function_call")) is not None:
        call = require_fields(given, "a `functionCall`")
        return [blocks.call(call.get("id"), call.get("name"), first_of(call, "args", "arguments"))]
    if (given := first_of(part, "functionResponse", "function_response")) is not None:
        result = require_fields(given, "a `functionResponse`")
        return [blocks.result(result.get("id"), result.get("name"), _unwrapped(result.get("response")))]
    if code := fields_of(first_of(part, "executableCode", "executable_code")):
        return [blocks.call(code.get("id"), "code_execution", {"code": code.get("code")})]
    if ran := fields_of(first_of(part, "codeExecutionResult", "code_execution_result")):
        return [blocks.result(ran.get("id"), "code_execution", ran.get("output"))]
    if first_of(part, *_MEDIA) is not None:
        return []
    if part and all(key in _BESIDE_TEXT or value is None for key, value in part.items()):
        return [] if part.get("thought") or part.get("text") is None else [blocks.words(part["text"])]
    return None


def _unwrapped(response: Any) -> Any:
    """A response has to be an object, so a tool's text comes under a single key."""
    fields = fields_of(response) or {}
    inner = first_of(fields, "output", "result", "content") if len(fields) == 1 else None
    return response if inner is None else inner
