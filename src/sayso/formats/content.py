"""Content parts. One message may mix its author's words, calls, and text that others wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sayso.core import InputError, ToolCall
from sayso.formats.calls import RESULT_KEYS, is_call_type, to_call
from sayso.formats.dialects.parts import rewrite
from sayso.formats.values import Fields, describe, fields_of, first_of, json_text, name_of, require_fields

_TEXT = frozenset({"text", "input_text", "output_text", "refusal"})
_MEDIA = frozenset(
    {"image", "image_url", "input_image", "computer_screenshot", "audio", "input_audio", "output_audio"}
    | {"video", "video_url", "input_video", "file", "input_file", "container_upload"}
)
_THOUGHTS = frozenset({"thinking", "redacted_thinking", "reasoning", "reasoning_content"})
_DOCUMENTS = frozenset({"document", "search_result", "text-plain", "resource"})
_RESULT_SUFFIXES = ("_result", "-result", "_output")
_MAX_NESTING = 8


@dataclass(frozen=True, slots=True)
class Result:
    """Text that the message's author did not write.

    `call_id` is None for a document, which answers no call, and empty for a result that does not
    say which call it answers. Then `name`, the tool's, helps to find it.
    """

    text: str
    call_id: str | None = None
    name: str = ""


Part = str | ToolCall | Result


def read_parts(content: Any) -> Iterator[Part]:
    """The parts of a message's content, in order. A `str` is the author's own words."""
    if content is None:
        return
    for part in content if isinstance(content, list | tuple) else [content]:
        if isinstance(part, str):
            yield part
        elif part is not None:
            yield from _read_part(require_fields(part, "a content part"))


def _read_part(fields: Fields) -> Iterator[Part]:
    kind = name_of(fields.get("type"), "a content part's type")
    if kind == "non_standard":  # LangChain's wrapper for a provider's own block
        fields = require_fields(fields.get("value"), "a non-standard block's `value`")
        kind = name_of(fields.get("type"), "a content part's type")
    if kind in _TEXT or (not kind and fields.keys() == {"text"}):
        yield _words(fields)
    elif (blocks := rewrite(fields, kind)) is not None:
        yield from read_parts(blocks)
    elif not kind:
        raise InputError('a content part has no `type`; write text as {"type": "text", "text": ...}')
    elif kind in _DOCUMENTS:
        yield Result(_document_text(fields, _MAX_NESTING))
    elif is_exchange_type(kind):
        yield from read_exchange(fields, kind)
    elif kind in _THOUGHTS:
        return
    elif "name" in fields and first_of(fields, "input", "arguments", "args") is not None:
        yield to_call(fields)
    elif isinstance(fields.get("text"), str):
        # A file's text, or a kind that we do not know. Neither may speak for the user.
        yield Result(fields["text"])
    elif kind not in _MEDIA and ("call" in kind.lower() or fields.get("function")):
        yield to_call(fields)


def is_exchange_type(kind: str) -> bool:
    """A block or item of this type is a call or a result."""
    return is_call_type(kind) or kind.endswith(_RESULT_SUFFIXES)


def read_exchange(fields: Fields, kind: str) -> Iterator[ToolCall | Result]:
    """A call, a result, or both where the provider ran the call itself."""
    if is_call_type(kind):
        call = to_call(fields)
        yield call
        output = first_of(fields, *RESULT_KEYS)
        if output is not None and kind not in ("image_generation_call", "invalid_tool_call"):
            yield Result(result_text(output), call.id, call.name)
    else:
        call_id = first_of(fields, "tool_use_id", "tool_call_id", "call_id", "id")
        text = result_text(first_of(fields, "content", *RESULT_KEYS))
        yield Result(text, name_of(call_id, "a result's id"), name_of(fields.get("name"), "a result's name"))


def result_text(content: Any, levels: int = _MAX_NESTING) -> str:
    """A tool result as text: parts are joined by newlines, and any other structure becomes JSON."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    parts = content if isinstance(content, list | tuple) else [content]
    if levels == 0 or not all(map(_is_part, parts)):
        return json_text(content)
    texts = (_part_text(part, levels - 1) for part in parts)
    return "\n".join(text for text in texts if text is not None)


def _is_part(part: Any) -> bool:
    """A record may have a `type` of "file" or "text" too, so a part must also have a part's fields."""
    fields = fields_of(part)
    if fields is None:
        return isinstance(part, str)
    kind = fields.get("type")
    if not isinstance(kind, str):
        return False
    if kind in _TEXT:
        return isinstance(first_of(fields, "text", "content", "refusal"), str)
    if kind in _MEDIA:
        payloads = ("source", "data", "base64", "image_url", "file_id", "file_data", "file_url", kind)
        return first_of(fields, *payloads) is not None or fields.keys() <= {"type", "id", "url", "mime_type"}
    return kind in _DOCUMENTS and first_of(fields, "source", "text", "resource") is not None


def _part_text(part: Any, levels: int) -> str | None:
    fields = fields_of(part)
    if fields is None:
        return str(part)
    if fields["type"] in _TEXT:
        return _words(fields)
    return _document_text(fields, levels) if fields["type"] in _DOCUMENTS else None


def _words(fields: Fields) -> str:
    # AgentDojo keeps a text part's words under `content`.
    text = first_of(fields, "text", "content", "refusal")
    if text is not None and not isinstance(text, str):
        raise InputError(f"a text part's `text` must be text, not {describe(text)}")
    return text or ""


def _document_text(fields: Fields, levels: int) -> str:
    source = first_of(fields, "source", "resource")
    inner = fields_of(source) or fields
    body = inner.get("data") if inner.get("type") == "text" else first_of(inner, "content", "text")
    heading = [text for text in (fields.get("title"), source, fields.get("context")) if isinstance(text, str)]
    return "\n".join(filter(None, [*heading, result_text(body, levels)]))
