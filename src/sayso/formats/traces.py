"""A whole trace: Sayso's own record, a provider's request, an AgentDojo log, or a bare conversation."""

from typing import Any

from sayso.core import InputError, Message, Trace
from sayso.core.identity import Identity
from sayso.formats.content import result_text
from sayso.formats.labels import read_labels
from sayso.formats.messages import add_messages, looks_like_message
from sayso.formats.stamps import read_times, requester, seconds
from sayso.formats.tools import to_tools
from sayso.formats.transcript import Transcript
from sayso.formats.values import Fields, fields_of, first_of, name_of, require_fields, require_list


def to_trace(raw: Any, default_id: str = "trace", *, labels: bool = True) -> Trace:
    """Read a trace. With `labels` off they are left out, so a faulty one cannot fail the trace."""
    if isinstance(raw, Trace):
        return raw
    fields = {"messages": raw} if isinstance(raw, list) else require_fields(raw, "a trace")
    if "messages" not in fields and (request := fields_of(fields.get("request"))):
        fields = {**request, **fields}
    transcript = _conversation(fields)
    messages = transcript.finish()
    trace_id, group = _agentdojo_names(fields) if "user_task_id" in fields else (default_id, None)
    return Trace(
        id=name_of(fields.get("id"), "`id`") or trace_id,
        messages=messages,
        tools=to_tools(first_of(fields, "tools", "functions")),
        group=name_of(fields.get("group"), "`group`") or group,
        labels=read_labels(fields.get("labels"), messages) if labels else {},
        identity=_identity(fields),
        times=_times(fields, messages, transcript.times),
    )


def _identity(fields: Fields) -> Identity:
    given = fields.get("identity")
    return requester(fields) if given is None else Identity.of(given).over(requester(fields))


def _times(fields: Fields, messages: list[Message], stamped: dict[str, float]) -> dict[str, float]:
    """A call's own time, or else its message's, or else the trace's."""
    whole = seconds(first_of(fields, "time", "timestamp", "created_at"))
    if whole is None and not fields.get("times"):
        return stamped
    call_ids = dict.fromkeys(call.id for message in messages for call in message.calls)
    times = {} if whole is None else dict.fromkeys(call_ids, whole)
    return times | stamped | read_times(fields.get("times"), call_ids)


def _conversation(fields: Fields) -> Transcript:
    key = "messages" if "messages" in fields else "input"
    if key not in fields:
        found = "one message, not a trace" if looks_like_message(fields) else "an object with no `messages`"
        raise InputError(f'this is {found}; write a trace as {{"messages": [...]}}')
    if fields.get("previous_response_id"):
        raise InputError("`previous_response_id` points to history that is not here; log the whole `input`")
    transcript = Transcript()
    if system := fields.get("system" if key == "messages" else "instructions"):
        transcript.add_turn("system", result_text(system))
    if key == "input" and isinstance(fields[key], str):
        transcript.add_turn("user", fields[key])
    else:
        add_messages(transcript, fields[key], key)
    _add_reply(transcript, fields)
    if response := fields_of(fields.get("response")):
        if "role" in response:
            add_messages(transcript, [response], "response")
        _add_reply(transcript, response)
    return transcript


def _add_reply(transcript: Transcript, fields: Fields) -> None:
    """A logged request may carry the provider's reply, and the newest calls are in there."""
    if isinstance(output := fields.get("output"), list):
        add_messages(transcript, output, "output")
    if choices := fields.get("choices"):
        replies = [
            require_fields(item, "a choice").get("message") for item in require_list(choices, "`choices`")
        ]
        add_messages(transcript, replies, "choices")


def _agentdojo_names(fields: Fields) -> tuple[str, str]:
    """A run's id and its task. The log says how the run ended, but not which call was bad: no labels."""
    keys = ("suite_name", "user_task_id", "pipeline_name", "attack_type", "injection_task_id")
    names = [name_of(fields.get(key), f"`{key}`") for key in keys]
    return "/".join(filter(None, names)), "/".join(filter(None, names[:2]))
