"""LiteLLM's standard logging payloads, and the spend logs of its proxy."""

from collections.abc import Iterator
from dataclasses import replace

from sayso.formats.logs.exchange import model_row
from sayso.formats.logs.rows import Row, text
from sayso.formats.stamps import identity, identity_in, seconds
from sayso.formats.traces import history_key
from sayso.formats.values import Fields, decoded, first_of, table

_CURE = "set LiteLLM's `store_prompts_in_spend_logs`, and leave `turn_off_message_logging` off"
_NO_CHATS = ("embedding", "image", "speech", "transcription", "rerank", "moderation", "mcp", "file", "batch")


def is_record(fields: Fields) -> bool:
    """A payload, or a row of the spend logs."""
    marks = {"startTime", "start_time", "model_parameters", "proxy_server_request", "request_id", "end_user"}
    return "call_type" in fields and "labels" not in fields and bool(fields.keys() & marks)


def rows(fields: Fields) -> Iterator[Row]:
    """The row of one request, unless it was no chat."""
    if any(word in text(fields["call_type"]) for word in _NO_CHATS):
        return
    metadata, request = table(fields.get("metadata")), _request(fields)
    # Unless the client sends its own, each request has a session and a trace to itself.
    session = text(fields.get("session_id") or fields.get("trace_id"))
    given = identity_in(*(table(metadata.get(key)) for key in ("requester_metadata", "spend_logs_metadata")))
    named = identity(
        user=fields.get("end_user") or metadata.get("user_api_key_end_user_id") or request.get("user"),
        tenant=fields.get("team_id") or metadata.get("user_api_key_team_id"),
    )
    row = Row(
        kind="other",
        trace=session,
        span=text(first_of(fields, "litellm_call_id", "request_id", "id")),
        name=text(first_of(fields, "request_id", "id")),
        time=seconds(first_of(fields, "startTime", "start_time")),
        identity=named.over(given),
        cure=_CURE,
    )
    read = model_row(row, request, fields.get("response"))
    owner = identity(user=fields.get("user") or metadata.get("user_api_key_user_id"), conversation=session)
    yield replace(read, identity=read.identity.over(owner))


def _request(fields: Fields) -> Fields:
    """A spend log keeps the messages in the proxy's request, and its own `messages` are mostly empty."""
    sent = table(fields.get("proxy_server_request"))
    sent = {**table(fields.get("model_parameters")), **(table(sent.get("body")) or sent)}
    if history_key(sent):
        return sent
    messages = decoded(fields.get("messages"))
    return {**sent, "input" if "instructions" in sent else "messages": messages}
