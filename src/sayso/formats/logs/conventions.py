"""What a span's attributes mean: under OpenTelemetry's GenAI conventions, OpenInference, and their kin."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sayso.formats.logs import events
from sayso.formats.logs.attributes import nested, under
from sayso.formats.logs.exchange import model_row, outer_row, tool_row
from sayso.formats.logs.rows import Row, text
from sayso.formats.values import Fields, decoded, dig, first_of, items, table

CURE = (
    "switch on your instrumentation's capture of content, as with "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, and export its log records too if it makes any"
)

_KINDS = (
    *("openinference.span.kind", "gen_ai.operation.name", "langfuse.observation.type"),
    *("traceloop.span.kind", "llm.request.type", "ai.operationId"),
)
_MODELS = ("llm", "chat", "text_completion", "generate_content", "generation", "completion")
_TOOLS = ("tool", "execute_tool", "ai.toolcall")
_AGENTS = ("agent", "invoke_agent", "workflow", "invoke_workflow")
_INPUTS = (
    *("input.value", "langfuse.observation.input", "traceloop.entity.input"),
    *("gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.llm_request"),
)
_OUTPUTS = (
    *("output.value", "langfuse.observation.output", "traceloop.entity.output"),
    *("gcp.vertex.agent.tool_response", "gcp.vertex.agent.llm_response"),
)
_TOOL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_TOOL_INPUTS = ("gen_ai.tool.call.arguments", "tool_arguments", "ai.toolCall.args", "ai.toolCall.input")
_TOOL_OUTPUTS = ("gen_ai.tool.call.result", "tool_response", "ai.toolCall.result", "ai.toolCall.output")


def read(row: Row, name: str, attributes: Fields, found: Sequence[events.Event], *, is_root: bool) -> Row:
    """The row of a span with these attributes, and these messages among its events."""
    kinds = [text(under(attributes, key)).lower() for key in _KINDS]
    if any(kind in _TOOLS for kind in kinds) or name.startswith("execute_tool ") or is_tools(attributes):
        return tool_row(
            row,
            _first(attributes, *_TOOL_IDS),
            _first(attributes, *_TOOL_NAMES) or name.removeprefix("execute_tool "),
            _first(attributes, *_TOOL_INPUTS, *_INPUTS),
            _first(attributes, *_TOOL_OUTPUTS, *_OUTPUTS),
        )
    if any(kind in _AGENTS for kind in kinds):
        return outer_row(row, *_exchange(attributes))
    if not _is_models(attributes, kinds, bool(found)):
        return outer_row(row, *_exchange(attributes)) if is_root else row
    reasons = _first(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason")
    row = replace(row, hides_calls="tool" in str(reasons))
    if found:
        return events.joined(row, found, _tools(attributes))
    return model_row(row, *_exchange(attributes), _tools(attributes))


def is_tools(attributes: Fields) -> bool:
    """These attributes name a tool and its call, whatever the span's kind."""
    return "ai.toolCall.name" in attributes or attributes.keys() >= {
        "gen_ai.tool.name",
        "gen_ai.tool.call.id",
    }


def _is_models(attributes: Fields, kinds: list[str], has_events: bool) -> bool:
    if any(kind in _MODELS or kind.endswith((".dogenerate", ".dostream")) for kind in kinds):
        return True
    if any(kind not in ("", "unknown", "internal", "client") for kind in kinds):
        return False
    marks = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "gen_ai.request.model")
    return has_events or _first(attributes, *marks) is not None


def _first(attributes: Fields, *names: str) -> Any:
    return next((value for name in names if (value := under(attributes, name)) is not None), None)


def _exchange(attributes: Fields) -> tuple[Any, Any]:
    """The request and the reply, each from the most exact attribute that the span has."""
    request = _first(attributes, "gen_ai.input.messages", "ai.prompt.messages")
    if request is None:
        request = _numbered(attributes, "llm.input_messages", "gen_ai.prompt") or _first(attributes, *_INPUTS)
    if system := decoded(under(attributes, "gen_ai.system_instructions")):
        request = {"system": system, "messages": request}
    reply = under(attributes, "gen_ai.output.messages")
    if reply is None:
        reply = _numbered(attributes, "llm.output_messages", "gen_ai.completion") or _first(
            attributes, *_OUTPUTS
        )
    if reply is None and (response := table(under(attributes, "ai.response"))):
        reply = {"text": response.get("text"), "toolCalls": items(response.get("toolCalls"))}
    return request, reply


def _numbered(attributes: Fields, *names: str) -> Any:
    given = _first(attributes, *names)
    found = decoded(given)
    if not isinstance(found, list):
        return None if isinstance(given, dict) and "name" in given else given
    role = "user" if "gen_ai.prompt" in names else "assistant"
    return [_message(_inside(item, "message"), role) for item in found]


def _inside(item: Any, wrapper: str) -> Fields:
    """OpenInference puts each item under a word for its kind."""
    fields = table(nested(table(item)))
    return table(fields.get(wrapper)) or fields


def _message(fields: Fields, role: str) -> Fields:
    if fields.keys() & {"type", "parts"}:
        return fields
    content = fields.get("content")
    if parts := [_inside(part, "message_content") for part in items(fields.get("contents"))]:
        content = content or [
            part["text"] for part in parts if part.get("type", "text") == "text" and "text" in part
        ]
    elif fields.get("role") != "tool" and _are_blocks(blocks := items(content)):
        content = blocks
    calls = [_inside(call, "tool_call") for call in items(fields.get("tool_calls"))]
    if name := fields.get("function_call_name"):
        calls.append({"name": name, "arguments": fields.get("function_call_arguments_json")})
    if any(dig(block, "type") == "tool_use" for block in items(content)):
        calls = []
    return {"role": role, **fields, "content": content, "tool_calls": calls}


def _are_blocks(parts: list[Any]) -> bool:
    """Blocks come as JSON text here. Left as text, a result among them would speak for the user."""
    known = ("text", "input_text", "tool_use", "tool_result", "image", "image_url", "document", "thinking")
    marks = {
        "toolUse",
        "toolResult",
        "functionCall",
        "functionResponse",
        "function_call",
        "function_response",
    }
    return any(
        dig(part, "type") in known or table(part).keys() & marks or table(part).keys() == {"text"}
        for part in parts
    )


def _tools(attributes: Fields) -> list[Any]:
    names = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools")
    listed = items(_first(attributes, *names)) or items(
        table(under(attributes, "llm.invocation_parameters")).get("tools")
    )
    return [
        first_of(table(tool), "tool.json_schema") or dig(tool, "tool", "json_schema") or tool
        for tool in listed
    ]
