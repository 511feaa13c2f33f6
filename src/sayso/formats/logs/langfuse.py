"""Langfuse's traces and observations: from its API, its downloads and its exports to blob storage."""

from collections.abc import Iterator
from typing import Any

from sayso.core import InputError
from sayso.formats.logs import conventions
from sayso.formats.logs.exchange import model_row, outer_row, tool_row
from sayso.formats.logs.rows import Row, text
from sayso.formats.stamps import identity, identity_in, seconds
from sayso.formats.values import Fields, decoded, dig, first_of, items, table

_CURE = "export Langfuse's GENERATION observations, with their input and output (the field group `io`)"
_TYPES = frozenset(
    {"GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING"}
    | {"GUARDRAIL"}
)
_OF_TRACES = {
    "userId",
    "user_id",
    "sessionId",
    "session_id",
    "htmlPath",
    "bookmarked",
    "projectId",
    "project_id",
}


def is_record(fields: Fields) -> bool:
    """A trace, an observation or a score."""
    return _is_observation(fields) or _is_trace(fields) or _is_score(fields)


def inner(fields: Fields) -> list[Any]:
    """The observations that a trace holds. A list of traces has only their ids."""
    found = fields.get("observations") or dig(fields, "trace", "observations")
    trace_id = _trace_id(fields)
    return [{"traceId": trace_id, **item} for item in items(found) if isinstance(item, dict)]


def rows(fields: Fields) -> Iterator[Row]:
    """The rows of one record."""
    if _is_observation(fields):
        yield _observation(fields)
    elif _is_trace(fields):
        trace = table(fields.get("trace")) or fields
        row = _row(trace, _trace_id(fields))
        yield outer_row(row, trace.get("input"), trace.get("output"))
        yield Row(kind="blank", trace=row.trace, cure=_CURE)


def _trace_id(fields: Fields) -> str:
    return text(dig(fields, "trace", "id") or fields.get("id"))


def _is_observation(fields: Fields) -> bool:
    return (
        text(fields.get("type")).upper() in _TYPES
        and bool(fields.keys() & {"traceId", "trace_id", "parentObservationId", "parent_observation_id"})
        and "attributes" not in fields
    )


def _is_trace(fields: Fields) -> bool:
    if "messages" in fields:
        return False
    if isinstance(fields.get("observations"), list) and fields.keys() & {"trace", "id"}:
        return "input" not in fields or "timestamp" in fields or bool(inner(fields))
    is_dated = fields.keys() >= {"id", "timestamp", "name"} and "tags" in fields
    return (is_dated and bool(fields.keys() & _OF_TRACES)) or isinstance(
        dig(fields, "trace", "observations"), list
    )


def _is_score(fields: Fields) -> bool:
    return "value" in fields and bool(fields.keys() & {"dataType", "data_type"}) and "source" in fields


def _row(fields: Fields, trace: str) -> Row:
    metadata = table(fields.get("metadata"))
    named = identity(
        user=first_of(fields, "userId", "user_id") or metadata.get("langfuse_user_id"),
        conversation=first_of(fields, "sessionId", "session_id") or metadata.get("langfuse_session_id"),
    )
    return Row(
        kind="other",
        trace=trace,
        span=text(fields.get("id")),
        time=seconds(first_of(fields, "startTime", "start_time", "timestamp")),
        identity=named.over(identity_in(metadata, table(metadata.get("attributes")))),
        cure=_CURE,
    )


def _observation(fields: Fields) -> Row:
    row, kind = _row(fields, text(first_of(fields, "traceId", "trace_id"))), fields["type"].upper()
    given, returned, metadata = fields.get("input"), fields.get("output"), table(fields.get("metadata"))
    attributes = table(metadata.get("attributes"))
    if kind == "GENERATION":
        return _generation(row, fields, metadata)
    if kind == "TOOL" or conventions.is_tools(attributes):
        call_id = first_of(
            {**metadata, **attributes}, "tool_call_id", "gen_ai.tool.call.id", "ai.toolCall.id"
        )
        name = first_of(attributes, "gen_ai.tool.name", "ai.toolCall.name", "tool.name") or fields.get("name")
        return tool_row(row, call_id, name, given, returned)
    is_root = not first_of(fields, "parentObservationId", "parent_observation_id")
    return outer_row(row, given, returned) if is_root and kind in ("SPAN", "AGENT", "CHAIN") else row


def _generation(row: Row, fields: Fields, metadata: Fields) -> Row:
    """One that came in as a span keeps its attributes, which may say what Langfuse made nothing of."""
    tools = metadata.get("tools") or table(first_of(fields, "modelParameters", "model_parameters")).get(
        "tools"
    )
    attributes = table(metadata.get("attributes"))
    try:
        read = model_row(row, fields.get("input"), fields.get("output"), decoded(tools))
    except InputError:
        if (read := conventions.read(row, "", attributes, (), is_root=False)).kind != "model":
            raise
    if (
        read.kind == "blank"
        and (span := conventions.read(row, "", attributes, (), is_root=False)).kind == "model"
    ):
        return span
    return read
