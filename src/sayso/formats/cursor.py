"""A position in streamed text, from which JSON values can be parsed one at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sayso.core import InputError
from sayso.formats.limits import MAX_RECORD_CHARS

# Files joined with `cat` or `copy` have BOMs and end-of-file marks between their records.
_NOT_BLANK = re.compile(r"[^\s\ufeff\x1a]")
_LONGEST_TOKEN = len(r"\ud83d\ude00")
_NUMBER_REST = re.compile(r"(?:\.|[eE][-+]?)?")
_DECODER = json.JSONDecoder()


class TooLargeError(ValueError):
    """A value runs past the size limit."""


class Cursor:
    """Holds only the text from `position` on that has been needed so far.

    If the file itself fails, that counts as its end and is kept in `failure`, so that everything
    before the failure is still read.
    """

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self.text = ""
        self.position = 0
        self.line = 1
        self.column = 0
        self.failure: InputError | None = None

    def peek(self) -> str:
        """Move to the next character that is not blank, and return it. Empty at the end."""
        while (match := _NOT_BLANK.search(self.text, self.position)) is None:
            self.move_to(len(self.text))
            if not self._read():
                return ""
        self.move_to(match.start())
        return match[0]

    def move_to(self, position: int) -> None:
        """Move forward, and keep count of the line and column."""
        self.line, self.column = self.locate(position)
        self.position = position

    def locate(self, position: int) -> tuple[int, int]:
        """The line (from 1) and column (from 0) of a position ahead."""
        newline = self.text.rfind("\n", self.position, position)
        if newline < 0:
            return self.line, self.column + position - self.position
        return self.line + self.text.count("\n", self.position, position), position - newline - 1

    def unread(self, text: str) -> None:
        """Put text that holds no newline back in front."""
        self.text, self.position = text + self.text[self.position :], 0
        self.column -= len(text)

    def skip_line(self) -> None:
        """Move to the start of the next line, however long this one is."""
        while (newline := self.text.find("\n", self.position)) < 0:
            self.move_to(len(self.text))
            if not self._read():
                return
        self.move_to(newline + 1)

    def parse(self, *, one_line: bool, limit: int | None = None) -> tuple[Any, int]:
        """The value here and where it ends, without moving. Raises what the JSON parser raises.

        With a `limit`, a value that needs more text than that to be read is too large.
        """
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.position)
            except json.JSONDecodeError as error:
                if not self._read_past(error, one_line, min(limit or MAX_RECORD_CHARS, MAX_RECORD_CHARS)):
                    raise
                continue
            if end - self.position > MAX_RECORD_CHARS:
                raise TooLargeError
            # Only a number can be whole and yet go on.
            if type(value) in (int, float) and _NUMBER_REST.fullmatch(self.text, end) and self._read():
                continue
            if one_line and (newline := self.text.find("\n", self.position, end)) >= 0:
                raise json.JSONDecodeError("Unexpected end of line", self.text, newline)
            return value, end

    def _read_past(self, error: json.JSONDecodeError, one_line: bool, limit: int) -> bool:
        """Read on if the error may only mean that the rest of the value has not been read yet."""
        at_end = error.pos > len(self.text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
        if not at_end or (one_line and self.text.find("\n", self.position) >= 0):
            return False
        held = len(self.text) - self.position
        if held > limit:
            raise TooLargeError
        # Parsing starts over each time, so growing by a factor keeps the total work linear.
        return self._read(min(3 * held, limit + 1 - held), stop_at_newline=one_line)

    def _read(self, wanted: int = 1, *, stop_at_newline: bool = False) -> bool:
        pieces: list[str] = []
        try:
            for chunk in self._chunks:
                pieces.append(chunk)
                wanted -= len(chunk)
                if wanted <= 0 or (stop_at_newline and "\n" in chunk):
                    break
        except InputError as error:
            self.failure = error
        if pieces:
            self.text, self.position = "".join([self.text[self.position :], *pieces]), 0
        return bool(pieces)
