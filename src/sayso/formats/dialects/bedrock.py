"""The content blocks of Bedrock's Converse API."""

from typing import Any

from sayso.formats.dialects import blocks
from sayso.formats.values import Fields, dig, fields_of, first_of, json_text, require_fields, require_list

_PASSED_OVER = ("image", "video", "audio", "reasoningContent", "cachePoint", "toolAddition", "toolRemoval")


def rewrite(part: Fields) -> list[Fields] | None:
    """None if this is no block of Bedrock's."""
    if "toolUse" in part:
        call = require_fields(part["toolUse"], "a `toolUse`")
        return [blocks.call(call.get("toolUseId"), call.get("name"), call.get("input"))]
    if "toolResult" in part:
        result = require_fields(part["toolResult"], "a `toolResult`")
        return [blocks.result(result.get("toolUseId"), None, _texts(result.get("content")))]
    if "guardContent" in part:
        return [blocks.words(dig(part, "guardContent", "text", "text"))]
    if "citationsContent" in part:
        return [blocks.words(text) for text in _texts(dig(part, "citationsContent", "content"))]
    if "document" in part or "searchResult" in part:
        return [blocks.document(_texts([part]))]
    return [] if any(key in part for key in _PASSED_OVER) else None


def _texts(content: Any) -> list[str]:
    texts = []
    for item in require_list(content or [], "a block's `content`"):
        fields = fields_of(item) or {"text": item}
        source = fields_of(dig(fields, "document", "source")) or fields_of(fields.get("searchResult"))
        body = first_of(source, "text", "content") if source else first_of(fields, "text", "json")
        if body is not None:
            texts.append(body if isinstance(body, str) else json_text(body))
    return texts
