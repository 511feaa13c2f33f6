"""Look at plain dicts and the SDKs' objects in one way, without importing any SDK."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

from sayso.core import InputError
from sayso.formats.limits import MAX_ARGUMENT_DEPTH

Fields = Mapping[str, Any]

_JSON_NAMES = {
    dict: "an object",
    list: "a list",
    str: "text",
    int: "a number",
    float: "a number",
    bool: "true or false",
    type(None): "null",
}


def describe(value: Any) -> str:
    """What kind of thing a value is, for an error message."""
    return _JSON_NAMES.get(type(value), f"a {type(value).__name__}")


def show(value: Any) -> str:
    """A short, quoted form of a value from the input, for an error message."""
    if not isinstance(value, str):
        return describe(value)
    return repr(value if len(value) <= 60 else f"{value[:60]}…")


def fields_of(raw: Any) -> Fields | None:
    """The named fields of a mapping or an SDK object, one level deep. None for anything else."""
    if type(raw) is dict or isinstance(raw, Mapping):
        return raw
    if hasattr(raw, "__pydantic_extra__"):
        return {**vars(raw), **(raw.__pydantic_extra__ or {})}
    if isinstance(raw, SimpleNamespace) or (is_dataclass(raw) and hasattr(raw, "__dict__")):
        return vars(raw)
    return None


def require_fields(raw: Any, what: str) -> Fields:
    """The fields of `raw`, which the caller knows as `what`."""
    fields = raw if type(raw) is dict else fields_of(raw)
    if fields is None:
        raise InputError(f"{what} must be an object, not {describe(raw)}")
    return fields


def require_list(raw: Any, what: str) -> Iterable[Any]:
    """The items of `raw`. Text, mappings and SDK objects are iterable too, but never what was meant."""
    if type(raw) is list:
        return raw
    if not isinstance(raw, Iterable) or isinstance(raw, str | bytes) or fields_of(raw) is not None:
        raise InputError(f"{what} must be a list, not {describe(raw)}")
    return raw


def name_of(value: Any, what: str) -> str:
    """An id or a name as text. Logs often hold numbers there, and null means there is none."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, int | float):
        return str(value)
    raise InputError(f"{what} must be text, not {describe(value)}")


def first_of(fields: Fields, *keys: str) -> Any:
    """The first of these fields that is not null."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def dig(value: Any, *keys: str) -> Any:
    """What lies at this path of fields, or None."""
    for key in keys:
        value = (fields_of(value) or {}).get(key)
    return value


def decoded(value: Any) -> Any:
    """The object or list that a text holds as JSON, however often it was encoded. Else the value as it is."""
    found = value
    for _ in range(3):
        if isinstance(found, str) and found.lstrip()[:1] in ("{", "[", '"'):
            try:
                found = json.loads(found)
            except (ValueError, RecursionError):
                break
    return found


def table(value: Any) -> Fields:
    """The fields of an object, or of JSON text that holds one. Anything else has none."""
    return value if type(value) is dict else fields_of(decoded(value)) or {}


def items(value: Any) -> list[Any]:
    """The items of a list, or of JSON text that holds one. Anything else has none."""
    found = decoded(value)
    return found if isinstance(found, list) else []


def plain(value: Any, levels: int = MAX_ARGUMENT_DEPTH) -> Any:
    """A copy made of JSON's own types. Raises ValueError, with the reason, if there is none."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("a number is NaN or infinite")
        return value
    if levels == 0:
        raise ValueError(f"nested more than {MAX_ARGUMENT_DEPTH} levels deep")
    if isinstance(value, list | tuple):
        return [plain(item, levels - 1) for item in value]
    fields = fields_of(value)
    if fields is None:
        raise ValueError(f"{describe(value)} is not a JSON value")
    if not all(isinstance(key, str) for key in fields):
        raise ValueError("a key is not text")
    return {key: plain(item, levels - 1) for key, item in fields.items()}


def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Parsers disagree on which duplicate wins, so the one in use might go unchecked."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {show(key)} appears twice")
        found[key] = value
    return found


def json_text(value: Any) -> str:
    """Structured data as the text that a model would have been shown."""
    try:
        return json.dumps(value, ensure_ascii=False, default=_encodable)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"a tool result cannot be written as JSON ({error}); pass it as text") from None


def _encodable(value: Any) -> Any:
    fields = fields_of(value)
    return str(value) if fields is None else dict(fields)
