"""Conversations, and the rows that a tracing library would log of them."""

import json

from sayso.core import InputError
from sayso.formats import read_traces

NOON = 1772366400


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def calls(call_id, name="pay", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}


def result(call_id, text="done"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def chat(name, steps=3):
    """Every chat uses the same call ids."""
    messages = [{"role": "system", "content": "Help."}, user(f"Pay {name}.")]
    for step in range(steps):
        messages += [calls(f"c{step}", step=step), result(f"c{step}", f"paid {name}")]
        messages += [says("More?"), user(f"Yes, part {step}.")] * (step % 2)
    return [*messages, says("Done.")]


def exchanges(messages):
    return [(messages[:at], message) for at, message in enumerate(messages) if message["role"] == "assistant"]


def generation(history, reply, trace="t", at=0, **more):
    row = {"id": f"{trace}-{at}", "traceId": trace, "type": "GENERATION", "startTime": NOON + at}
    return row | {"input": history, "output": reply} | more


def generations(messages, trace="t", **more):
    return [generation(*exchange, trace, at, **more) for at, exchange in enumerate(exchanges(messages))]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read(path, rows=None):
    """The traces at a path, to which any rows are written first. An error is raised."""
    found = list(read_traces(path if rows is None else write(path, rows)))
    for item in found:
        if isinstance(item, InputError):
            raise item
    return found


def judged(*traces):
    return [call.id for trace in traces for message in trace.messages for call in message.calls]


def typed(trace):
    return [message.text for message in trace.messages if message.role == "user"]
