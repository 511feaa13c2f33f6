"""Exports that are one JSON document, however large, with their records in a list inside it."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from sayso.core import InputError
from sayso.formats.cursor import TooLargeError
from sayso.formats.records import Reader, Record
from sayso.formats.traces import history_key
from sayso.formats.values import decoded

# An API's page of records.
_PAGES = (
    "data",
    "runs",
    "traces",
    "results",
    "items",
    "logs",
    "rows",
    "spans",
    "observations",
    "generations",
)
_LISTS = frozenset(
    {*_PAGES, "samples", "batches", "resourceSpans", "scopeSpans", "resource_spans", "scope_spans"}
    | {"instrumentationLibrarySpans", "resourceLogs", "scopeLogs", "logRecords"}
)
# Parsed, JSON takes ten times its size.
_MAX_WHOLE = 2**21
_KEY = re.compile(r'[\s,]*("(?:[^"\\]|\\.){0,200}")\s*:\s*')
_DECODER = json.JSONDecoder()


def page_of(value: Any) -> list[Any] | None:
    """The records in an API's response. None if this is something else."""
    if not isinstance(value, dict) or history_key(value):
        return None
    for key in _PAGES:
        inner = value.get(key)
        if isinstance(inner, list) and all(isinstance(item, dict) for item in inner):
            return inner
    inner = value.get("data")
    return [inner] if isinstance(inner, dict) and "type" not in value else None


class EnvelopeReader(Reader):
    """Gives a large document as many small ones, which each have one item in their list."""

    _depth = 0

    def _values(self, line: int, *, in_array: bool = False) -> Iterator[Record | InputError]:
        parsed = None
        try:
            parsed = self._cursor.parse(one_line=self._one_a_line, limit=_MAX_WHOLE)
        except TooLargeError:
            if opening := self._opening():
                yield from self._opened(line, *opening)
                return
        except (ValueError, RecursionError):
            pass  # `_record` explains it.
        yield self._record(line, in_array=in_array, parsed=parsed)

    def _starts_with_piece(self) -> bool:
        if self._depth:
            return False
        try:
            return self._is_piece(self._cursor.parse(one_line=self._one_a_line, limit=_MAX_WHOLE)[0])
        except TooLargeError:
            return not self._opening() and super()._starts_with_piece()
        except (ValueError, RecursionError):
            return False

    def _opening(self) -> tuple[dict[str, Any], str, int] | None:
        """The members before a list that runs past the text in hand, its key, and where it starts."""
        text, position = self._cursor.text, self._cursor.position
        head: dict[str, Any] = {}
        if text[position] != "{" or self._depth > len(_PAGES):
            return None
        position += 1
        while member := _KEY.match(text, position):
            key = str(decoded(member[1]))
            try:
                head[key], position = _DECODER.raw_decode(text, member.end())
            except (ValueError, RecursionError):
                is_list = key in _LISTS and text.startswith("[", member.end())
                return (head, key, member.end()) if is_list and "messages" not in head else None
        return None

    def _opened(self, line: int, head: dict[str, Any], key: str, start: int) -> Iterator[Record | InputError]:
        cursor, place = self._cursor, f"{self._name}:{line}"
        cursor.move_to(start)
        is_sound = yield from self._items(head, key)
        tail: dict[str, Any] = {}
        try:
            while cursor.peek() == ",":
                name = self._member_name()
                if name in _LISTS and cursor.peek() == "[":
                    is_sound &= yield from self._items(head, name)
                else:
                    tail[name] = self._take()
            self._expect("}")
        except (ValueError, RecursionError):
            if is_sound:
                yield self._error(
                    cursor.line, "the document that holds these records is cut off or broken; export it again"
                )
                cursor.skip_line()
        if tail:
            yield Record(place, head | tail | {key: []})

    def _items(self, head: dict[str, Any], key: str) -> Generator[Record | InputError, None, bool]:
        is_sound = True
        self._depth += 1
        for item in self._array(self._cursor.line):
            is_sound = isinstance(item, Record)
            yield Record(item.place, head | {key: [item.value]}) if isinstance(item, Record) else item
        self._depth -= 1
        return is_sound

    def _member_name(self) -> str:
        self._expect(",")
        name = self._take()
        self._expect(":")
        return str(name)

    def _take(self) -> Any:
        self._cursor.peek()
        value, end = self._cursor.parse(one_line=self._one_a_line)
        self._cursor.move_to(end)
        return value

    def _expect(self, character: str) -> None:
        if self._cursor.peek() != character:
            raise ValueError(character)
        self._cursor.move_to(self._cursor.position + 1)
