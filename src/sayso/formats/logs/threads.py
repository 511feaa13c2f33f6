"""The conversations being stitched, on disk, and the marks by which a row finds its place in them."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sayso.core import Message, Tool
from sayso.formats.logs.rows import Row
from sayso.formats.logs.spool import pack, unpack

_SCHEMA = """
CREATE TABLE threads (id INTEGER PRIMARY KEY, thread);
CREATE TABLE turns (id INTEGER PRIMARY KEY, thread, turn);
CREATE INDEX turns_by_thread ON turns (thread);
CREATE TABLE marks (mark PRIMARY KEY, thread, turn) WITHOUT ROWID;
CREATE TABLE ends (id INTEGER PRIMARY KEY, mark, thread);
CREATE INDEX ends_by_mark ON ends (mark);
CREATE INDEX ends_by_thread ON ends (thread);
"""


class Spot(NamedTuple):
    """A turn of a thread. With no `turn`, it is the thread's end."""

    thread: int
    turn: int | None = None


class Turn(NamedTuple):
    """A message, when it was first logged, and the tool's name if it is a result."""

    message: Message
    time: float | None
    tool: str = ""


@dataclass
class Thread:
    """One line of a conversation. A fork has only its own turns, which follow its `base`."""

    id: int
    first: Row
    """The row that began it, without its messages."""
    base: Spot | None = None
    system: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)


class Threads:
    """Each lookup is one probe of an index, so the time is linear in the log."""

    def __init__(self, database: sqlite3.Connection) -> None:
        database.executescript(_SCHEMA)
        self._run = database.execute

    def __iter__(self) -> Iterator[Thread]:
        return (unpack(packed) for (packed,) in self._run("SELECT thread FROM threads ORDER BY id"))

    def __getitem__(self, thread: int) -> Thread:
        found: Thread = unpack(self._run("SELECT thread FROM threads WHERE id = ?", (thread,)).fetchone()[0])
        return found

    def save(self, thread: Thread) -> None:
        """Keep a thread that is new or has changed."""
        self._run("INSERT OR REPLACE INTO threads VALUES (?, ?)", (thread.id, pack(thread)))

    def append(self, thread: int, turn: Turn) -> Spot:
        """Add a turn."""
        return Spot(
            thread, self._run("INSERT INTO turns VALUES (NULL, ?, ?)", (thread, pack(turn))).lastrowid
        )

    def turns(self, thread: int, last: int | None = None) -> list[Turn]:
        """A thread's own turns, up to the last one that is wanted."""
        query = "SELECT turn FROM turns WHERE thread = ? AND id <= coalesce(?, id) ORDER BY id"
        return [unpack(packed) for (packed,) in self._run(query, (thread, last))]

    def mark(self, marks: Iterable[bytes], spot: Spot) -> None:
        """Make a turn known by these marks. Of two turns with one mark, the later is found."""
        for mark in marks:
            self._run("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (mark, *spot))

    def unmark(self, mark: bytes) -> None:
        """Forget a mark."""
        self._run("DELETE FROM marks WHERE mark = ?", (mark,))

    def mark_end(self, marks: Iterable[bytes], thread: int) -> None:
        """Make a thread's end known by these marks, and by no earlier ones."""
        self._run("DELETE FROM ends WHERE thread = ?", (thread,))
        for mark in marks:
            self._run("INSERT INTO ends VALUES (NULL, ?, ?)", (mark, thread))

    def end(self, marks: Iterable[bytes]) -> Spot | None:
        """The end of the latest thread that ends so. An earlier mark wins."""
        query = "SELECT thread FROM ends WHERE mark = ? ORDER BY id DESC LIMIT 1"
        return self._first(query, marks)

    def turn(self, marks: Iterable[bytes]) -> Spot | None:
        """The turn with one of these marks. An earlier mark wins."""
        return self._first("SELECT thread, turn FROM marks WHERE mark = ?", marks)

    def _first(self, query: str, marks: Iterable[bytes]) -> Spot | None:
        for mark in marks:
            if found := self._run(query, (mark,)).fetchone():
                return Spot(*found)
        return None
