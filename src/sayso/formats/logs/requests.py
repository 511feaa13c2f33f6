"""Requests to a provider, logged one a line by an application or a gateway."""

from collections.abc import Iterator

from sayso.formats.logs.rows import Row, text
from sayso.formats.stamps import identity_in, seconds
from sayso.formats.traces import history_key, to_trace
from sayso.formats.values import Fields, dig, fields_of, first_of

# With any of these, somebody has made a trace of it, which stands by itself.
_OF_TRACES = {"labels", "group", "identity", "times", "calls_in_text", "user_task_id"}


def is_record(fields: Fields) -> bool:
    """It names its model, as every request must, or it is kept beside its response."""
    if dig(fields, "input", "inputBodyJson"):
        return True
    if fields.keys() & _OF_TRACES:
        return False
    if history_key(fields):
        has_reply = fields.keys() & {"response", "choices", "output", "candidates"}
        return bool(fields.keys() & {"model", "modelId"}) and bool(has_reply or "id" not in fields)
    return history_key(fields_of(fields.get("request")) or {}) is not None


def rows(fields: Fields) -> Iterator[Row]:
    """The row of one request."""
    fields = unwrapped(fields)
    trace = to_trace({**fields, "previous_response_id": None}, "", labels=False)
    reply = fields_of(fields.get("response")) or fields
    moment = first_of(fields, "time", "timestamp", "created_at") or first_of(reply, "created", "created_at")
    yield Row(
        kind="model",
        name=trace.id,
        time=seconds(moment),
        identity=trace.identity.over(identity_in(fields)),
        messages=trace.messages,
        tools=trace.tools,
        reply_id=text(dig(reply, "id")),
        follows=text(fields.get("previous_response_id")),
    )


def unwrapped(fields: Fields) -> Fields:
    """The request's own fields, beside the log's. Bedrock's invocation logs keep them further down."""
    if body := fields_of(dig(fields, "input", "inputBodyJson")):
        reply = dig(fields, "output", "outputBodyJson")
        return {**body, "response": reply, "id": fields.get("requestId"), "time": fields.get("timestamp")}
    return fields if history_key(fields) else {**fields["request"], **fields}
