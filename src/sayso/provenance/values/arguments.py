"""A call's arguments, flattened into typed values."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sayso.core.pointers import step_into
from sayso.provenance.lazy import cached_property
from sayso.provenance.values.addresses import canonical, find_addresses
from sayso.provenance.values.dates import Moment, as_moment
from sayso.provenance.values.numbers import as_number
from sayso.provenance.words.lexicon import KEYS, Words, terms
from sayso.provenance.words.text import blank, fold, key_words, last_word, name_words, words

Kind = Literal[
    "email", "url", "account", "secret", "path", "id", "name", "label",
    "choice", "flag", "number", "moment", "content", "command", "setting",
]  # fmt: skip
ADDRESSES = ("email", "url", "account")
NAMING = (*ADDRESSES, "id", "name", "path")

_UNSET_KINDS: dict[str, Kind] = {"number": "number", "integer": "number", "boolean": "flag"}
_COUNTING = frozenset(["num", "number", "count", "total", "max", "min"])
_OPENING = 2000
# Asking for `dict` first spares nearly every call the slow check of an abstract class.
_MAPPING = (dict, Mapping)
_THINGS = KEYS["party"] | KEYS["target"]
_NAMED = _THINGS | KEYS["url"] | KEYS["money"]
_HOLDERS = KEYS["party"] - {"to"} | {"number"}
_QUOTED_OPTION = re.compile(r"[\"'`]([\w -]{1,40})[\"'`]")
_LISTS_OPTIONS = re.compile(r"one of|can be|available|either|options|must be|valid|allowed", re.IGNORECASE)
_MINOR_UNITS = re.compile(r"\b(?:cents?|pence|pennies|minor|smallest)\b")
_NO_NUMBER = re.compile(r"[a-z]|^0\d")
_ID_SHAPE = re.compile(r"(?=.*\d)(?=.*[a-z])[\w\-.:#/]{2,}|0\d+")
_PATH_SHAPE = re.compile(r"(?:~|\.{0,2})/\S*|[a-z]:\\.*|[\w\-./]+\.[a-z]{1,5}")


@dataclass
class Value:
    """One value in a call. An `embedded` one stands inside content, and an `operand` inside a command.

    Nothing changes one once it is made. It is not frozen only because that makes it several times slower.
    """

    pointer: str
    key: str
    text: str
    kind: Kind
    schema: Mapping[str, Any] = field(default_factory=dict)
    embedded: bool = False
    operand: bool = False
    number: float = 0.0
    moment: Moment | None = None

    def __post_init__(self) -> None:
        self.low = fold(self.text).strip()
        self.key_words = key_words(self.key)

    def of_kind(self, kind: Kind, number: float = 0.0, moment: Moment | None = None) -> "Value":
        """The same value with its kind known. It is several times quicker than `replace`."""
        return Value(
            self.pointer, self.key, self.text, kind, self.schema, self.embedded, self.operand, number, moment
        )

    @cached_property
    def terms(self) -> Words:
        """Its topic words."""
        return terms(self.low)

    @cached_property
    def opening_terms(self) -> Words:
        """The topic words of as much of it as can bear on the request."""
        return self.terms if len(self.low) <= _OPENING else terms(self.low[:_OPENING])

    @cached_property
    def spellings(self) -> list[str]:
        """The texts that stand for it, if it is not an address."""
        low = self.low
        if self.kind == "path":
            path = posixpath.normpath(low) if "\\" not in low else low
            return list(dict.fromkeys([low.rstrip("/") or low, path]))
        bare = low.lstrip("#@") or low
        return [low] if bare == low else [low, bare]

    @cached_property
    def needed(self) -> Words:
        """The words that a text must have to hold it."""
        return frozenset(words(fold(self.canonical) if self.kind == "url" else self.spellings[-1]))

    @property
    def name(self) -> str:
        """What to call it in a reason."""
        return self.key or self.pointer

    @cached_property
    def canonical(self) -> str:
        """One spelling for all the ways to write it."""
        if self.kind == "email" or self.kind == "url" or self.kind == "account":
            return canonical(self.kind, self.text.strip())
        return self.low

    @cached_property
    def described(self) -> str:
        """Its argument's name and description, folded."""
        return " ".join(name_words(self.key)) + " " + fold(str(self.schema.get("description", ""))[:300])

    @cached_property
    def plain(self) -> float:
        """Its number, in the units that people speak in."""
        return abs(self.number) / 100 if _MINOR_UNITS.search(self.described) else abs(self.number)

    @cached_property
    def is_party(self) -> bool:
        """It says whom or what outside the conversation the act reaches."""
        return self.kind in ADDRESSES or (
            self.kind in ("name", "id") and bool(self.key_words & KEYS["party"])
        )

    @cached_property
    def is_money(self) -> bool:
        """It is an amount of money."""
        counts = self.key_words - KEYS["money"] and "total" in self.key_words
        return self.kind == "number" and bool(self.key_words & KEYS["money"]) and not counts

    @cached_property
    def options(self) -> list[str]:
        """The values that its schema offers."""
        return _options(self.schema)

    @property
    def is_default(self) -> bool:
        """Leaving the argument out would do the same."""
        return "default" in self.schema and _text(self.schema["default"]) == self.text


def _options(schema: Mapping[str, Any]) -> list[str]:
    if isinstance(schema.get("enum"), list):
        return [_text(option) for option in schema["enum"]]
    description = schema.get("description")
    listed = _QUOTED_OPTION.findall(description) if isinstance(description, str) else []
    return listed if len(listed) > 1 and _LISTS_OPTIONS.search(str(description)) else []


def _text(raw: object) -> str:
    if isinstance(raw, float) and raw.is_integer() and abs(raw) < 1e18:
        return str(int(raw))
    return str(raw).lower() if isinstance(raw, bool) else str(raw)


def flatten(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> list[Value]:
    """Every value in the arguments, with the addresses inside content as values of their own."""
    return [value for leaf in _leaves(arguments, schema) for value in _typed(*leaf)]


def unset(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> list[Value]:
    """The numbers, switches and choices that the schema has and the call does not, each at its default."""
    known = schema.get("properties")
    found = []
    for name, part in known.items() if isinstance(known, _MAPPING) else ():
        if arguments.get(name) is None:
            part = _resolve(part, schema)
            kind = "choice" if "enum" in part else _UNSET_KINDS.get(str(part.get("type")))
            default = _text(part.get("default", False if kind == "flag" else ""))
            if kind and not key_words(name) & KEYS["setting"]:
                found.append(Value(step_into("", name), name, default, kind, part))
    return found


def _leaves(arguments: Mapping[str, Any], root: Mapping[str, Any]) -> Iterator[tuple[str, str, Any, Any]]:
    stack: list[tuple[str, str, Any, Any]] = [("", "", arguments, root)]
    while stack:
        pointer, key, raw, schema = stack.pop()
        schema = _resolve(schema, root)
        if isinstance(raw, str):
            if raw:
                yield pointer, key, raw, schema
        elif isinstance(raw, _MAPPING):
            known = schema.get("properties")
            known = known if isinstance(known, _MAPPING) else {}
            for name, item in reversed(list(raw.items())):
                inner = step_into(pointer, name)
                stack.append((inner, str(name), item, known.get(name)))
                # A key can be data too, as in a map from addresses to roles.
                if pointer and not str(name).isidentifier() and find_addresses(str(name)):
                    stack.append((inner, key, str(name), None))
        elif isinstance(raw, list | tuple):
            if key_words(key) & KEYS["command"] and raw and all(isinstance(item, str) for item in raw):
                yield pointer, key, _command_line(key, list(raw)), schema
                continue
            items = [(f"{pointer}/{i}", key, item, schema.get("items")) for i, item in enumerate(raw)]
            stack += reversed(items)
        elif raw is not None:
            yield pointer, key, raw, schema


def _command_line(key: str, parts: list[str]) -> str:
    """A list is several commands, or the words of one."""
    return ";\n".join(parts) if key.endswith("s") or " " in parts[0] else shlex.join(parts)


def _resolve(schema: Any, root: Mapping[str, Any]) -> Mapping[str, Any]:
    """Follows a reference, and looks through "this or null"."""
    for _ in range(8):
        if not isinstance(schema, _MAPPING):
            return {}
        if isinstance(schema.get("$ref"), str):
            known = root.get("$defs") or root.get("definitions")
            schema = known.get(schema["$ref"].rpartition("/")[2]) if isinstance(known, Mapping) else None
        elif isinstance(options := schema.get("anyOf") or schema.get("allOf"), list):
            real = [
                option for option in options if isinstance(option, Mapping) and option.get("type") != "null"
            ]
            rest = {name: item for name, item in schema.items() if name not in ("anyOf", "allOf")}
            schema = {**rest, **real[0]} if real else rest
        else:
            return schema
    return {}


def _typed(pointer: str, key: str, raw: Any, schema: Mapping[str, Any]) -> list[Value]:
    value = Value(pointer, key, _text(raw), "label", schema)
    last = last_word(key)
    if isinstance(raw, bool):
        return [value.of_kind("flag")]
    if value.low in map(fold, _options(schema)):
        return [value.of_kind("choice")]
    if last in KEYS["command"] and isinstance(raw, str) and (last != "code" or "(" in raw or "\n" in raw):
        return [value.of_kind("command")]
    if last in KEYS["secret"]:
        return [value.of_kind("secret")]
    if last in KEYS["content"] and isinstance(raw, str):
        return as_content(value)
    return _addresses(value, last) or _by_shape(value, last, isinstance(raw, str))


def as_content(value: Value) -> list[Value]:
    """The value as free text, followed by the addresses in it. Bare digits there are seldom an account."""
    inside = [a for a in find_addresses(value.text) if a.kind != "account" or not a.canonical.isdigit()]
    distinct = {a.canonical: a for a in inside}.values()
    links = [replace(value, text=value.text[slice(*a.span)], kind=a.kind, embedded=True) for a in distinct]
    return [value.of_kind("content"), *links]


def _addresses(value: Value, last: str) -> list[Value]:
    """The value as one or more addresses, if that is all that it holds."""
    text = value.text.strip()
    if last in KEYS["url"] and " " not in text and "@" not in text.partition("/")[0] and "." in text:
        return [value.of_kind("url")]
    found = find_addresses(text)
    if not found:
        return []
    names_account = value.key_words & _HOLDERS and "id" not in value.key_words
    if found[0].kind == "account" and text.replace(".", "").isdigit() and not names_account:
        return []
    if len(found) == 1 and " " not in text and not re.search("[,;<]", text):
        is_file = found[0].kind == "url" and "://" not in text and last in KEYS["path"]
        return [] if is_file else [value.of_kind(found[0].kind)]
    rest = blank(text, (address.span for address in found))
    # What is left may be display names, as in `Ana <ana@a.example>`.
    if ("<" in rest or not re.search(r"\w", rest)) and "@" not in rest:
        return [replace(value, text=text[slice(*a.span)], kind=a.kind) for a in found]
    return []


def _by_shape(value: Value, last: str, is_text: bool) -> list[Value]:
    low, key = value.low, value.key_words
    if moment := as_moment(low):
        return [value.of_kind("moment", moment=moment)]
    number = as_number(low) if not _NO_NUMBER.search(low) or key & KEYS["money"] else None
    is_serial = is_text and len(low) > 4 and low.isdigit() and not key & KEYS["money"]
    is_numbered = number is not None and last in _THINGS and last not in KEYS["money"] and not key & _COUNTING
    is_id = last in KEYS["id"] or is_serial or is_numbered
    if number is not None and not is_id:
        return [value.of_kind("setting" if key & KEYS["setting"] else "number", number)]
    if (low.count(" ") > 11 or "\n" in low) and last not in KEYS["target"] - {"name", "source"}:
        return as_content(value) if not key & KEYS["party"] else [value.of_kind("name")]
    kind: Kind = "label"
    if last in KEYS["path"] or (not is_id and _PATH_SHAPE.fullmatch(low) and "/" in low):
        kind = "path"
    elif is_id or _ID_SHAPE.fullmatch(low):
        kind = "id"
    elif key & _NAMED or "@" in low:
        kind = "name"
    elif key & KEYS["setting"]:
        kind = "setting"
    return [value.of_kind(kind), *(as_content(value)[1:] if kind != "path" else [])]
