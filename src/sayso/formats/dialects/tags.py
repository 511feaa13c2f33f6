"""Calls that a model wrote in `<tool_call>` tags, and results that came back in `<tool_response>` tags."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sayso.core import InputError, Message, ToolCall
from sayso.formats.calls import to_call
from sayso.formats.content import Result
from sayso.formats.transcript import Transcript
from sayso.formats.values import decoded, dig, without_duplicates

_OPEN, _CLOSE, _RESPONSE = "<tool_call>", "</tool_call>", "<tool_response>"
# In code or in its thoughts, a model only shows a tag.
_MARK = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|<think>.*?(?:</think>|\Z)|<tool_call>", re.DOTALL)
_BODY = re.compile(r"\s*(?:[{\[]|<function=)")
_END = re.compile(r"</tool_call>|(?=<tool_call>)|\Z")
_LINE_END = re.compile(r"[ \t\r]*(?:\n|\Z|<)")
_BETWEEN_RESPONSES = re.compile(r"</tool_response>\s*<tool_response>")
_NAME = re.compile(r"""["']name["']\s*:\s*["']([\w.-]{1,100})["']""")
# Qwen's coding models write a call as further tags.
_FUNCTION = re.compile(r"<function=([^<>\s]+)>(.*)</function>", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([^<>\s]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)
# Models often leave a raw newline in a string.
_DECODER = json.JSONDecoder(object_pairs_hook=without_duplicates, strict=False)


def with_tagged_calls(transcript: Transcript, *, is_live: bool) -> Transcript:
    """The conversation with its tags read.

    Where calls come parsed, a tag that is still in the text ran nothing. Nor did one in a live
    conversation that the user answered, and not a tool.
    """
    messages = transcript.finish()
    if not transcript.reads_tags or not any("<tool_" in message.text for message in messages):
        return transcript
    has_calls, read = any(message.calls for message in messages), Transcript()
    if has_calls and not any(message.role == "user" and _is_response(message) for message in messages):
        return transcript
    for number, message in enumerate(messages):
        read.stamp = transcript.stamps.get(number)
        following = messages[number + 1 : number + 2]
        is_answered = any(after.role == "tool" or _is_response(after) for after in following)
        may_call = is_answered or not (has_calls or (is_live and following))
        if message.role == "assistant" and not message.calls and may_call:
            read.add_turn("assistant", *_split(message.text))
        elif _is_response(message):
            for result in _results(message):
                read.add_result(result)
        else:
            # With no call before it, a result that had no id was taken for a document.
            is_loose = message.role == "tool" and message.call_id is None and not has_calls
            read.add(replace(message, call_id="") if is_loose else message)
    read.times |= transcript.times
    return read


def written_calls(text: str) -> list[ToolCall]:
    """The calls in the body of a tag. What cannot be read is a malformed call."""
    text = text.strip()
    try:
        if function := _FUNCTION.fullmatch(text):
            pairs = [(name, decoded(value)) for name, value in _PARAMETER.findall(function[2])]
            return [to_call({"name": function[1], "arguments": without_duplicates(pairs)})]
        value = _DECODER.decode(text)
        return [to_call(item) for item in (value if value and isinstance(value, list) else [value])]
    except (ValueError, RecursionError) as error:
        problem = str(error) if isinstance(error, InputError) else f"the call is not valid JSON: {error}"
        name = _NAME.search(text)
        return [ToolCall("", name[1] if name else "unknown", malformed=problem)]


def _split(text: str) -> tuple[str, list[ToolCall]]:
    """The model's words, and its calls."""
    words, calls, kept, position = [], [], 0, 0
    while mark := _MARK.search(text, position):
        position = mark.end()
        if mark[0] != _OPEN:
            continue
        starts_line = not text[max(kept, mark.start() - 80) : mark.start()].rpartition("\n")[2].strip()
        has_body = _BODY.match(text, position)
        body_end, end = _ends(text, position)
        is_closed, ends_line = end > body_end, _LINE_END.match(text, end)
        stands_alone = starts_line and (is_closed or _LINE_END.match(text, position))
        if (has_body and (starts_line or ends_line)) or (stands_alone and ends_line):
            words.append(text[kept : mark.start()])
            calls += written_calls(text[position:body_end])
            kept = position = end
    return ("".join([*words, text[kept:]]).strip(), calls) if calls else (text, [])


def _ends(text: str, start: int) -> tuple[int, int]:
    """Where a tag's body ends, and where the tag does. An argument may itself hold a closing tag."""
    end = _END.search(text, start)
    assert end is not None
    if end[0] and not _is_json(text[start : end.start()]):
        later = text.find(_CLOSE, end.end(), end.end() + 100_000)
        if later > 0 and _is_json(text[start:later]):
            return later, later + len(_CLOSE)
    return end.span()


def _is_json(text: str) -> bool:
    try:
        _DECODER.decode(text.strip())
    except (ValueError, RecursionError):
        return False
    return True


def _is_response(message: Message) -> bool:
    return message.role in ("user", "tool") and message.text.lstrip().startswith(_RESPONSE)


def _results(message: Message) -> Iterator[Result]:
    """What follows the last closing tag is the tool's too, since its text could hold such a tag."""
    inner = message.text.strip().removeprefix(_RESPONSE).removesuffix("</tool_response>")
    for text in _BETWEEN_RESPONSES.split(inner):
        name: Any = dig(decoded(text), "name")
        yield Result(text.strip(), message.call_id or "", name if isinstance(name, str) else "")
