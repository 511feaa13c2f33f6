"""Inspect's evaluation logs. Each sample is a conversation, and its model events show any others in it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sayso.formats.logs.exchange import model_row
from sayso.formats.logs.rows import Row, text
from sayso.formats.stamps import seconds
from sayso.formats.values import Fields, dig, items, table

_CURE = "run Inspect without --no-log-samples"
_ATTACHMENT = "attachment://"


def is_record(fields: Fields) -> bool:
    """A log, or one sample of it."""
    if "messages" in fields:
        return fields.keys() >= {"epoch", "target", "events"}
    return "task" in table(fields.get("eval"))


def inner(fields: Fields) -> list[Any]:
    """A log's samples, each with the log's `eval`."""
    return [{**sample, "eval": fields.get("eval")} for sample in map(table, items(fields.get("samples")))]


def rows(fields: Fields) -> Iterator[Row]:
    """The rows of one sample."""
    if "messages" not in fields:
        if "samples" not in fields or fields["samples"] is None:
            yield Row(kind="blank", trace=text(dig(fields, "eval", "eval_id")), cure=_CURE)
        return
    group = "/".join(filter(None, [text(dig(fields, "eval", "task")), text(fields.get("id"))]))
    name = f"{group}/{text(fields.get('epoch')) or 1}"
    run = (
        text(fields.get("uuid"))
        or f"{text(dig(fields, 'eval', 'run_id'))} {text(dig(fields, 'eval', 'model'))} {name}"
    )
    row = Row(kind="other", trace=run, name=name, group=group, cure=_CURE)
    attachments, pool = table(fields.get("attachments")), items(dig(fields, "events_data", "messages"))
    latest = seconds(dig(fields, "eval", "created"))
    for event in map(table, items(fields.get("events"))):
        if event.get("event") == "model" and not event.get("error"):
            latest = seconds(event.get("timestamp")) or latest
            replies = [dig(choice, "message") for choice in items(dig(event, "output", "choices"))[:1]]
            history, reply = (_messages(part, attachments) for part in (_input(event, pool), replies))
            yield model_row(
                replace(row, time=latest), history, reply, _resolved(event.get("tools"), attachments)
            )
    # A solver may have added calls that no model made.
    last = replace(row, time=latest and latest + 0.001)
    yield model_row(last, _messages(items(fields["messages"]), attachments), None)


def _input(event: Fields, pool: list[Any]) -> list[Any]:
    """Newer logs keep each message once, and an event gives ranges of them."""
    ranges = [
        ends for ends in items(event.get("input_refs")) if [type(end) for end in items(ends)] == [int, int]
    ]
    return items(event.get("input")) or [message for start, end in ranges for message in pool[start:end]]


def _messages(messages: list[Any], attachments: Fields) -> list[Fields]:
    read = []
    for message in map(table, _resolved(messages, attachments)):
        if message.get("role") == "tool" and not message.get("content"):
            message = {**message, "content": dig(message, "error", "message")}
        elif isinstance(message.get("tool_call_id"), list) or dig(message, "metadata", "summary"):
            # Pictures from tools and summaries of the history stand in the user's role.
            message = {"role": "tool", "content": message.get("content")}
        read.append(message)
    return read


def _resolved(value: Any, attachments: Fields) -> Any:
    if isinstance(value, str):
        return attachments.get(value[len(_ATTACHMENT) :], value) if value.startswith(_ATTACHMENT) else value
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value
