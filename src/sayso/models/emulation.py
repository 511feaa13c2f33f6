"""Tool calling for a model that has none, as schema-bound JSON; and a schema for a server that takes none."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import from_json

from sayso.core import Message
from sayso.models.echoes import is_echo
from sayso.models.errors import ReplyError
from sayso.models.protocol import Reply, Request
from sayso.models.providers.chat import parameters, read_call, system_text, tool_names
from sayso.models.replies import read_json, without_thinking
from sayso.models.schemas import Schema, inlined
from sayso.models.written_calls import with_written_calls


class _Step(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str | None = None
    arguments: dict[str, Any] | None = None
    answer: Any = None

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> "_Step":
        if bool(self.tool) == ("answer" in self.model_fields_set):
            raise ValueError("give either `tool` or `answer`")
        return self


def without_tools(request: Request) -> Request:
    """The same request with its tools, calls and results as text, and a schema of the steps on offer."""
    names = tool_names(request.messages)
    messages = [turn for message in request.messages for turn in _as_text(message, names, request)]
    if not request.tools:
        return replace(request, messages=messages)
    listing = "\n".join(
        _json({"name": tool.name, "description": tool.description, "parameters": parameters(tool)})
        for tool in request.tools
    )
    steps = [
        _object(tool={"enum": [tool.name]}, arguments=_arguments(parameters(tool))) for tool in request.tools
    ]
    steps.append(_object(answer=inlined(request.schema or {"type": "string"})))
    messages = _instructed(messages, _prompt("tools").substitute(tools=listing))
    # A stop sequence would cut the JSON. It is applied to the answer afterwards.
    return replace(request, messages=messages, tools=(), schema={"anyOf": steps}, stop=())


def with_calls(request: Request, reply: Reply) -> Reply:
    """The reply to `without_tools(request)`, as a model with tools would have given it."""
    if not request.tools or reply.blocked:
        return reply
    # The state belongs to the turn as the server saw it, which is not the turn that the caller gets.
    reply = replace(reply, state="")
    if reply.finish == "length":
        return replace(reply, text=_answer_so_far(reply.text))
    # Where no schema binds it, a model may fall back on the form that it was trained to write.
    if (written := with_written_calls(request, reply)).calls:
        return written
    step = read_json(reply, _Step)
    if not step.tool:
        is_text = isinstance(step.answer, str) and not request.schema
        return replace(reply, text=step.answer if is_text else _json(step.answer))
    if all(tool.name != step.tool for tool in request.tools):
        raise ReplyError(f"the model called {step.tool[:80]!r}, which is not among its tools")
    text = without_thinking(reply.text).strip()
    is_among_words = not (text.startswith(("{", "```")) and text.endswith(("}", "```")))
    if is_among_words and is_echo(request, step.model_dump(exclude_unset=True)):
        raise ReplyError("the model quoted a call from its input, and gave no step of its own")
    return replace(reply, text="", calls=(read_call({"name": step.tool, "arguments": step.arguments}),))


def with_schema_in_prompt(request: Request) -> Sequence[Message]:
    """The request's messages, asking in words for what the server cannot enforce."""
    return _instructed(request.messages, _prompt("schema").substitute(schema=_json(request.schema)))


def _answer_so_far(text: str) -> str:
    try:
        step = from_json(text.encode(errors="replace"), allow_partial="trailing-strings")
    except ValueError:
        return ""
    answer = step.get("answer") if isinstance(step, dict) else None
    return answer if isinstance(answer, str) else ""


def _as_text(message: Message, names: dict[str | None, str], request: Request) -> Iterator[Message]:
    if message.role == "tool":
        yield Message("user", _json({"result_of": names.get(message.call_id, ""), "result": message.text}))
    elif message.calls:
        steps = [_json({"tool": call.name, "arguments": dict(call.arguments)}) for call in message.calls]
        yield Message("assistant", "\n".join(filter(None, [message.text, *steps])))
    elif message.role == "assistant" and request.tools:
        yield Message("assistant", _json({"answer": message.text}))
    else:
        yield message


def _instructed(messages: Sequence[Message], instruction: str) -> list[Message]:
    system = Message("system", f"{system_text(messages)}\n\n{instruction}".strip())
    return [system, *(message for message in messages if message.role != "system")]


def _arguments(schema: Schema) -> Schema:
    """Left open, a small model invents arguments until its tokens run out."""
    schema = inlined(schema)
    is_composed = schema.keys() & {"anyOf", "oneOf", "allOf"}
    return schema if is_composed else {"additionalProperties": False} | schema


def _object(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@cache
def _prompt(name: str) -> Template:
    return Template((files("sayso.models") / "prompts" / f"{name}.txt").read_text("utf-8"))
