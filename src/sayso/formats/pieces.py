"""A file of traces in pieces, which other processes can parse with the same results and errors."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from sayso.core import InputError, Trace
from sayso.formats.cursor import Cursor
from sayso.formats.envelopes import EnvelopeReader
from sayso.formats.files import PathLike, display_name, read_chunks
from sayso.formats.limits import MAX_BROKEN_RUN
from sayso.formats.logs.makers import maker_of
from sayso.formats.messages import looks_like_message
from sayso.formats.records import Reader, Record, is_too_deep, until_hopeless
from sayso.formats.signs import Sign, has_calls, sign_in, unread_format
from sayso.formats.traces import to_trace

NO_TRACES = 'no traces here; write each as {"messages": [...]}'
# Too few lines, and too short, to hold a run of broken records on which the reader would give up.
_MAX_LINES = MAX_BROKEN_RUN // 4
_MAX_CHARS = 128 * 1024


@dataclass(frozen=True, slots=True)
class Lines:
    """Whole lines of JSON Lines, not yet parsed, and where they start."""

    name: str
    line: int
    column: int
    text: str


Piece = Lines | Record | Trace | Sign | InputError


def traces_in(piece: Piece, *, labels: bool) -> Iterator[Trace | InputError | Sign]:
    """The traces in a piece. One that has no call is followed by any sign that it should have."""
    for item in _parse(piece) if isinstance(piece, Lines) else [piece]:
        if isinstance(item, Sign | InputError):
            yield item
            continue
        trace = item if isinstance(item, Trace) else _trace(item, labels)
        yield trace
        if isinstance(trace, Trace) and not has_calls(trace):
            source = (item.place, item.value) if isinstance(item, Record) else (f"trace {trace.id}", None)
            yield from filter(None, [sign_in(trace, *source)])


def _trace(record: Record, labels: bool) -> Trace | InputError:
    # Lines that a worker parses cannot join the rows of a log, so none that follow a plain trace do.
    if (
        isinstance(record.value, dict)
        and "messages" not in record.value
        and (maker := maker_of(record.value))
    ):
        return InputError(
            f"{record.place}: this {maker.name} is among plain traces; give its log a file of its own"
        )
    try:
        return to_trace(record.value, record.place, labels=labels)
    except InputError as error:
        return InputError(f"{record.place}: {unread_format(record.value) or error}")


def _parse(lines: Lines) -> Iterator[Record | InputError]:
    cursor = Cursor(iter([lines.text]))
    cursor.line, cursor.column = lines.line, lines.column
    reader = Reader(lines.name, cursor, looks_like_message)
    reader._one_a_line = True
    return reader.records(goes_on=True)


class Cutter(EnvelopeReader):
    """A file's records. Once it `cuts`, it passes over the lines that stand between two sound records.

    There the reader's state is known. Arrays and indented JSON cannot be cut without parsing them.
    """

    cuts = False
    _in_array = False

    def __init__(self, file: PathLike) -> None:
        super().__init__(display_name(file), Cursor(read_chunks(file)), looks_like_message)

    def pieces(self) -> Iterator[Piece]:
        """Each record, run of lines or error, to the end of the file."""
        return until_hopeless(self.records(goes_on=True), self._name, self._cursor)

    def records(self, goes_on: bool) -> Iterator[Piece]:  # type: ignore[override]
        cursor = self._cursor
        for record in super().records(goes_on):
            yield record
            if (
                not (self.cuts and self._one_a_line)
                or self._in_array
                or self._depth
                or isinstance(record, InputError)
            ):
                continue
            while cursor.peek() and cursor.line > self._last_line and (end := self._cut()):
                yield Lines(self._name, cursor.line, cursor.column, cursor.text[cursor.position : end])
                cursor.move_to(end)

    def _array(self, line: int) -> Iterator[Record | InputError]:
        was_in_array, self._in_array = self._in_array, True
        yield from super()._array(line)
        self._in_array = was_in_array

    def _cut(self) -> int | None:
        """The end of the next lines, if the last of them is sound. It never waits for more of a pipe."""
        text, end = self._cursor.text, self._cursor.position
        limit, last = end + _MAX_CHARS, end
        for _ in range(_MAX_LINES):
            newline = text.find("\n", end)
            if newline < 0 or end > limit:
                break
            if text.find("{", end, newline) >= 0:
                last = end
            end = newline + 1
        end = text.find("\n", last) + 1
        return end if end and _is_sound(text[last:end]) else None


def _is_sound(line: str) -> bool:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and not looks_like_message(value) and not is_too_deep(value)
