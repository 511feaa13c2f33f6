"""Stream the records of a JSON file: one value, an array of them, or one a line."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from sayso.core import InputError
from sayso.formats.cursor import Cursor, TooLargeError
from sayso.formats.decoding import UNDECODABLE, UNDECODABLE_CURE
from sayso.formats.files import PathLike, display_name, read_chunks
from sayso.formats.limits import MAX_BROKEN_RUN, MAX_RECORD_CHARS, MAX_RECORD_DEPTH

T = TypeVar("T")

CUT_OFF = "not valid JSON: it ends in the middle of a record; complete or remove it"
_REST_LOST = " (the rest of the line was not read)"
_TOO_DEEP = f"nested more than {MAX_RECORD_DEPTH} levels deep; flatten it"
TOO_LARGE = f"this record is larger than {MAX_RECORD_CHARS >> 20} MB; split or shorten it"


@dataclass(frozen=True, slots=True)
class Record:
    """A JSON value and where it starts: `file:line`, and `:column` too if the line has several."""

    place: str
    value: Any


def read_records(
    path: PathLike, is_piece: Callable[[Any], bool] = lambda _: False
) -> Iterator[Record | InputError]:
    """Each record, or the error that took its place. Memory holds one record at a time.

    An array's items are records, unless `is_piece` says of the first that the array is one record.
    """
    return parse_records(read_chunks(path), display_name(path), is_piece)


def parse_records(
    chunks: Iterator[str],
    name: str,
    is_piece: Callable[[Any], bool] = lambda _: False,
    *,
    goes_on: bool = True,
) -> Iterator[Record | InputError]:
    """The records of a text. Unless the caller `goes_on` after an error, their layout is free."""
    cursor = Cursor(chunks)
    return until_hopeless(Reader(name, cursor, is_piece).records(goes_on), name, cursor)


def until_hopeless(records: Iterator[T], name: str, cursor: Cursor) -> Iterator[T | InputError]:
    """The records, until too many in a row are broken. If the file itself failed, that comes last."""
    broken = 0
    for record in records:
        yield record
        broken = broken + 1 if isinstance(record, InputError) else 0
        if broken == MAX_BROKEN_RUN:
            problem = f"gave up after {broken:,} broken records in a row; check that this file is JSON"
            yield InputError(f"{name}:{cursor.line}: {problem}")
            return
    if cursor.failure:
        yield cursor.failure


class Reader:
    """Reads records at a cursor, and finds the next one after a broken one."""

    def __init__(self, name: str, cursor: Cursor, is_piece: Callable[[Any], bool]) -> None:
        self._name = name
        self._cursor = cursor
        self._is_piece = is_piece
        self._last_line = 0
        # Once this is known to be JSON Lines, a line that is cut off cannot swallow the next.
        self._one_a_line = False

    def records(self, goes_on: bool) -> Iterator[Record | InputError]:
        """Each record or error, to the end of the text."""
        cursor = self._cursor
        while first := cursor.peek():
            line = cursor.line
            if first == "," and not goes_on:  # Rows that were copied out of an array.
                cursor.move_to(cursor.position + 1)
                continue
            if first == "[":
                yield from self._array(line)
            else:
                yield from self._values(line)
            self._one_a_line |= goes_on and cursor.line == line

    def _array(self, line: int) -> Iterator[Record | InputError]:
        cursor = self._cursor
        cursor.move_to(cursor.position + 1)
        if cursor.peek() != "]" and self._starts_with_piece():
            cursor.unread("[")
            yield self._record(line)
            return
        while (first := cursor.peek()) != "]":
            if not first or (self._one_a_line and cursor.line > line):
                yield self._error(line, "the array that starts here is never closed; end it with ]")
                return
            on_first_line = cursor.line == line
            for item in self._values(cursor.line, in_array=True):
                if on_first_line and isinstance(item, InputError) and cursor.line > line:
                    # An array on one line, or a stray line such as "[INFO] started": either ends here.
                    yield InputError(str(item).removesuffix(_REST_LOST) + _REST_LOST)
                    return
                yield item
            if cursor.peek() == ",":
                cursor.move_to(cursor.position + 1)
        cursor.move_to(cursor.position + 1)

    def _starts_with_piece(self) -> bool:
        try:
            return self._is_piece(self._cursor.parse(one_line=self._one_a_line)[0])
        except (ValueError, RecursionError):
            return False

    def _values(self, line: int, *, in_array: bool = False) -> Iterator[Record | InputError]:
        """The records in the value that starts here."""
        yield self._record(line, in_array=in_array)

    def _record(
        self, line: int, *, in_array: bool = False, parsed: tuple[Any, int] | None = None
    ) -> Record | InputError:
        cursor = self._cursor
        place = f"{self._name}:{line}" + (f":{cursor.column + 1}" if line == self._last_line else "")
        self._last_line = line
        try:
            value, end = parsed or cursor.parse(one_line=self._one_a_line)
        except (ValueError, RecursionError) as error:
            return self._recover(error, in_array)
        cursor.move_to(end)
        return InputError(f"{place}: {_TOO_DEEP}") if is_too_deep(value) else Record(place, value)

    def _recover(self, error: Exception, in_array: bool) -> InputError:
        """Report a broken record, and move to where the next one can start."""
        cursor = self._cursor
        line, column = cursor.line, cursor.column
        opens = cursor.peek() in ("{", "[")
        error_line, problem = self._explain(error)
        cursor.skip_line()
        if not self._one_a_line and opens and self._continues(column):
            self._skip_to_sibling(column, in_array)
            return self._error(error_line, problem)
        return self._error(line, CUT_OFF if error_line > line else problem)

    def _explain(self, error: Exception) -> tuple[int, str]:
        cursor = self._cursor
        if not isinstance(error, json.JSONDecodeError):
            known = {TooLargeError: TOO_LARGE, RecursionError: _TOO_DEEP}
            return cursor.line, known.get(type(error), "a number has too many digits; write it as text")
        line, column = cursor.locate(error.pos)
        found = cursor.text[error.pos : error.pos + 1]
        if found == UNDECODABLE:
            return line, UNDECODABLE_CURE
        if found in ("", "\n") or error.msg.startswith("Unterminated"):
            return line, CUT_OFF
        if error.pos == cursor.position:
            start = cursor.text[error.pos : error.pos + 30].partition("\n")[0]
            return line, f"{start!r} is not JSON; remove comments, fences and other text around the records"
        if found in "}]" and cursor.text[max(error.pos - 200, 0) : error.pos].rstrip().endswith(","):
            return line, f"not valid JSON at column {column + 1}: a comma before the {found}; remove it"
        what = error.msg.removesuffix(" at")
        return line, f"not valid JSON at column {column + 1}: {what[0].lower()}{what[1:]}; fix or remove it"

    def _continues(self, column: int) -> bool:
        """The next line is more of the broken record, and not a record of its own."""
        cursor = self._cursor
        first = cursor.peek()
        if first == "{":
            return cursor.column > column
        return first in ('"', "}") or cursor.column > 0

    def _skip_to_sibling(self, column: int, in_array: bool) -> None:
        cursor = self._cursor
        while first := cursor.peek():
            if (first == "{" and cursor.column <= column) or (
                in_array and first == "]" and not cursor.column
            ):
                return
            cursor.skip_line()

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self._name}:{line}: {problem}")


def is_too_deep(value: Any) -> bool:
    """Code that recurses into this value might run out of stack."""
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_RECORD_DEPTH):
        if not level:
            return False
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)
