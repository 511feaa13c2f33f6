"""OpenTelemetry's spans and log records: OTLP's JSON, the SDK's console form, and rows of a table."""

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sayso.core.identity import Identity
from sayso.formats.logs import conventions, events
from sayso.formats.logs.attributes import any_value, flat, under
from sayso.formats.logs.rows import Row, text
from sayso.formats.stamps import identity, identity_in, seconds
from sayso.formats.traces import history_key
from sayso.formats.values import Fields, dig, first_of, items, table

_BATCHES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_SPANS = ("spans", "logRecords", "log_records")
_METRICS = {"resourceMetrics", "resource_metrics"}
_TRACE_IDS = ("traceId", "trace_id", "context.trace_id", "TraceId", "traceID")
_SPAN_IDS = ("spanId", "span_id", "context.span_id", "SpanId", "spanID", "id")
_PARENTS = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "ParentSpanId", "parentSpanContext")
_ATTRIBUTES = ("attributes", "span_attributes", "SpanAttributes", "Attributes", "tags")
_STARTS = (
    *("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "start_timestamp"),
    *(
        "timeUnixNano",
        "time_unix_nano",
        "timestamp",
        "Timestamp",
        "observedTimeUnixNano",
        "observed_timestamp",
    ),
)
_COLUMNS = ("attributes.", "gen_ai.", "llm.", "openinference.")
# Where libraries put what the application says of a call.
_TAGS = ("langfuse.", "traceloop.association.properties.", "ai.telemetry.metadata.", "langsmith.metadata.")
_BASE64_ID = re.compile(r"[\w+/]{11}=|[\w+/]{22}==", re.ASCII)


def is_record(fields: Fields) -> bool:
    """A batch, a span or a log record."""
    if history_key(fields) and ("messages" in fields or "attributes" not in fields):
        return False
    if not fields.keys().isdisjoint((*_BATCHES, *_METRICS)) or ("traceID" in fields and "spans" in fields):
        return True
    has_trace = first_of(fields, *_TRACE_IDS) or first_of(_context(fields), *_TRACE_IDS)
    if has_trace and not fields.keys().isdisjoint((*_ATTRIBUTES, *_SPAN_IDS[:-1], "context")):
        return True
    return any(key.startswith(_COLUMNS) for key in (*fields, *table(fields.get("attributes"))))


def inner(fields: Fields) -> list[Any]:
    """The spans of a batch, each with its resource."""
    found = [span for span in items(fields.get("spans")) if isinstance(span, dict)]
    for batch in map(table, items(first_of(fields, *_BATCHES))):
        resource = {"attributes": flat(dig(batch, "resource", "attributes"))}
        for scope in map(table, items(first_of(batch, *_SCOPES))):
            spans = map(table, items(first_of(scope, *_SPANS)))
            found += (
                {"attributes": [], "spanId": "", "traceId": None, **span, "resource": resource}
                for span in spans
            )
    return found


def rows(fields: Fields) -> Iterator[Row]:
    """The rows of one span or log record."""
    if not fields.keys().isdisjoint((*_BATCHES, *_METRICS, "spans")):
        return
    attributes = _attributes(fields)
    context = _context(fields)
    row = Row(
        kind="other",
        trace=_id(first_of(fields, *_TRACE_IDS) or first_of(context, *_TRACE_IDS)),
        span=_id(first_of(context, *_SPAN_IDS) or next(filter(None, map(fields.get, _SPAN_IDS)), "")),
        time=_start(fields),
        identity=_identity(attributes, flat(dig(fields, "resource", "attributes"))),
        cure=conventions.CURE,
    )
    name = text(first_of(fields, "eventName", "event_name") or attributes.get("event.name"))
    if events.is_message(name):
        yield replace(
            row, kind="event", body=events.message(name, any_value(fields.get("body")) or attributes)
        )
        return
    found = []
    for event in map(table, items(first_of(fields, "events", "Events")) or items(attributes.get("events"))):
        inside = flat(first_of(event, "attributes", "Attributes")) or dict(event)
        name = text(first_of(event, "name", "Name", "event.name"))
        if events.is_message(name):
            found.append(events.message(name, inside))
        else:
            attributes |= {key: value for key, value in inside.items() if key.startswith("gen_ai.")}
    if "span_kind" in fields:
        attributes.setdefault("openinference.span.kind", fields["span_kind"])
    is_root = not any(map(fields.get, _PARENTS))
    yield conventions.read(
        row, text(first_of(fields, "name", "SpanName")), attributes, found, is_root=is_root
    )


def _context(fields: Fields) -> Fields:
    return table(first_of(fields, "context", "spanContext", "_spanContext"))


def _attributes(fields: Fields) -> dict[str, Any]:
    """A table may give each attribute a column."""
    given = first_of(fields, *_ATTRIBUTES)
    columns = {key.removeprefix("attributes."): value for key, value in fields.items() if "." in key}
    # A data frame fills its gaps with NaN, which alone differs from itself.
    return {key: value for key, value in columns.items() if value is not None and value == value} | flat(
        given
    )


def _id(raw: Any) -> str:
    """In hexadecimal, as a tracing UI shows it. Protobuf's own JSON has base64."""
    written = text(raw)
    if _BASE64_ID.fullmatch(written) and "_" not in written:
        return base64.b64decode(written).hex()
    written = written.removeprefix("0x")
    return written if written.strip("0") or len(written) < 16 else ""


def _start(fields: Fields) -> float | None:
    given = next((value for value in map(fields.get, _STARTS) if value and value != "0"), None)
    if isinstance(given, list) and len(given) == 2:  # JavaScript's seconds and nanoseconds
        whole, part = seconds(given[0]), given[1]
        return whole + part / 1e9 if whole is not None and isinstance(part, int) and 0 <= part < 1e9 else None
    return seconds(given)


def _identity(attributes: Fields, resource: Fields) -> Identity:
    named = identity_in(attributes)
    if "user" in attributes or "session" in attributes:
        named = named.over(
            identity(user=under(attributes, "user.id"), conversation=under(attributes, "session.id"))
        )
    prefixed = {
        key.removeprefix(start): value
        for key, value in attributes.items()
        if key.startswith(_TAGS)
        for start in _TAGS
    }
    return named.over(identity_in(prefixed, table(attributes.get("metadata")), resource))
