"""Which dialect a content part is in."""

from sayso.formats.dialects import bedrock, blocks, gemini, vercel
from sayso.formats.values import Fields, first_of

# OpenTelemetry's GenAI conventions. Their text and their calls need no rewriting.
_RESPONSES = ("tool_call_response", "server_tool_call_response")


def rewrite(part: Fields, kind: str) -> list[Fields] | None:
    """The part as blocks. None if it is in no dialect that needs rewriting."""
    if not kind:
        rewritten = gemini.rewrite(part)
        if rewritten is None:
            rewritten = bedrock.rewrite(part)
        return vercel.rewrite(part, kind) if rewritten is None else rewritten
    if kind in _RESPONSES:
        return [blocks.result(part.get("id"), part.get("name"), first_of(part, "response", "result", kind))]
    if kind == "server_tool_call" and kind in part:
        return [blocks.call(part.get("id"), part.get("name"), part[kind])]
    return vercel.rewrite(part, kind)
