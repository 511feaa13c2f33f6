"""Whether a call in a model's text is only a copy of one that the model was shown."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sayso.models.protocol import Request

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[bfnrt])?")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# Room for an id, a type, or an argument that the copy left out.
_SPARE_WORDS = 16


def is_echo(request: Request, call: Mapping[str, Any]) -> bool:
    """All of the call's keys and strings stand close together in something that the model did not write.

    Words are compared, because a copy may differ in order, spacing, quotes, escapes and the form of a number.
    """
    written = json.dumps(call)
    wanted = set(_words(" ".join(_STRING.findall(written))))
    width = len(_words(written)) + _SPARE_WORDS
    shown = [message.text for message in request.messages if message.role != "assistant"]
    shown += [f"{tool.description} {_descriptions(tool.parameters)}" for tool in request.tools]
    return any(
        wanted.issubset(words[start : start + 2 * width])
        for words in map(_words, shown)
        for start in range(0, len(words), width)
    )


def _descriptions(schema: Mapping[str, Any]) -> str:
    """Only the prose: a schema's own keys and choices are what an honest call is made of."""
    return " ".join(
        re.findall(rf'"description": ({_STRING.pattern})', json.dumps(dict(schema), default=repr))
    )


def _words(text: str) -> list[str]:
    """A result is often JSON, so a call inside it is escaped once or more."""
    plain = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    return re.findall(r"\w+", plain.casefold())
