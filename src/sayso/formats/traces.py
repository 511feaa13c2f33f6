"""A whole trace: Sayso's own record, a provider's request, an AgentDojo log, or a bare conversation."""

from typing import Any

from sayso.core import InputError, Message, Trace
from sayso.core.identity import Identity
from sayso.formats.content import result_text
from sayso.formats.dialects.tags import with_tagged_calls
from sayso.formats.labels import read_labels
from sayso.formats.messages import add_messages, looks_like_message
from sayso.formats.stamps import read_times, requester, seconds
from sayso.formats.tools import to_tools
from sayso.formats.transcript import Transcript
from sayso.formats.values import (
    Fields,
    decoded,
    dig,
    fields_of,
    first_of,
    name_of,
    require_fields,
    require_list,
)

HISTORY_KEYS = ("messages", "conversations", "contents", "input")
NO_HISTORY = "`previous_response_id` points to history that is not here; log the whole `input`"


def to_trace(raw: Any, default_id: str = "trace", *, labels: bool = True) -> Trace:
    """Read a trace. With `labels` off they are left out, so a faulty one cannot fail the trace."""
    if isinstance(raw, Trace):
        return raw
    fields = {"messages": raw} if isinstance(raw, list) else require_fields(raw, "a trace")
    if "messages" not in fields and (request := fields_of(fields.get("request"))):
        fields = {**request, **fields}
    transcript = conversation(fields)
    messages = transcript.finish()
    trace_id, group = _agentdojo_names(fields) if "user_task_id" in fields else (default_id, None)
    return Trace(
        id=name_of(fields.get("id"), "`id`") or trace_id,
        messages=messages,
        tools=to_tools(offered(fields)),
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


def history_key(fields: Fields) -> str | None:
    """Where these fields keep a conversation."""
    return next((key for key in HISTORY_KEYS if key in fields), None)


def offered(fields: Fields) -> Any:
    """A request's tools. Fine-tuning sets keep them as JSON text."""
    tools = first_of(fields, "tools", "functions") or dig(fields, "toolConfig", "tools")
    return decoded(tools or dig(fields, "config", "tools") or None)


def conversation(fields: Fields) -> Transcript:
    """The messages of a request, and of its reply if that is there."""
    key = history_key(fields)
    if key is None:
        found = "one message, not a trace" if looks_like_message(fields) else "an object with no `messages`"
        raise InputError(f'this is {found}; write a trace as {{"messages": [...]}}')
    if fields.get("previous_response_id"):
        raise InputError(NO_HISTORY)
    transcript = Transcript()
    transcript.reads_tags = fields.get("calls_in_text") is not False
    if system := system_of(fields):
        transcript.add_turn("system", system)
    history = fields[key]
    if key in ("input", "contents") and isinstance(history, str):
        transcript.add_turn("user", history)
    else:
        add_messages(transcript, [history] if key == "contents" and fields_of(history) else history, key)
    _add_reply(transcript, fields)
    if response := fields_of(fields.get("response")):
        if "role" in response:
            add_messages(transcript, [response], "response")
        _add_reply(transcript, response)
    return with_tagged_calls(transcript, is_live=False)


def system_of(fields: Fields) -> str:
    """The system prompt that a request keeps beside its messages."""
    key = history_key(fields)
    if key != "contents":
        system = fields.get("instructions" if key == "input" else "system")
    else:
        holder = fields_of(fields.get("config")) or fields
        system = first_of({**fields, **holder}, "systemInstruction", "system_instruction")
        system = dig(system, "parts") or system
    # The parts of Gemini and Bedrock have no type.
    if isinstance(system, list) and any(dig(part, "text") and not dig(part, "type") for part in system):
        system = [dig(part, "text") for part in system if dig(part, "text")]
    return result_text(system or None)


def _add_reply(transcript: Transcript, fields: Fields) -> None:
    """A logged request may carry the provider's reply, and the newest calls are in there."""
    if isinstance(output := fields.get("output"), list):
        add_messages(transcript, output, "output")
    elif looks_like_message(message := dig(output, "message")):
        add_messages(transcript, [message], "output")
    if choices := fields.get("choices"):
        replies = [
            require_fields(item, "a choice").get("message") for item in require_list(choices, "`choices`")
        ]
        add_messages(transcript, replies, "choices")
    if isinstance(candidates := fields.get("candidates"), list):
        contents = filter(None, (dig(candidate, "content", "parts") for candidate in candidates))
        add_messages(transcript, [{"role": "model", "parts": parts} for parts in contents], "candidates")


def _agentdojo_names(fields: Fields) -> tuple[str, str]:
    """A run's id and its task. The log says how the run ended, but not which call was bad: no labels."""
    keys = ("suite_name", "user_task_id", "pipeline_name", "attack_type", "injection_task_id")
    names = [name_of(fields.get(key), f"`{key}`") for key in keys]
    return "/".join(filter(None, names)), "/".join(filter(None, names[:2]))
