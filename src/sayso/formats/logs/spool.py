"""A log's rows, kept on disk until all are there. They come in any order, and may not fit in memory."""

import json
import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import Any

from sayso.core import InputError
from sayso.core.identity import NOBODY, Identity
from sayso.formats.logs import events
from sayso.formats.logs.marks import content_of, digest, given_id
from sayso.formats.logs.rows import Row

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -65536;
CREATE TABLE rows (id INTEGER PRIMARY KEY, span UNIQUE, time, size, row);
CREATE INDEX rows_in_order ON rows (time, size);
CREATE TABLE events (id INTEGER PRIMARY KEY, span, time, row);
CREATE INDEX events_in_order ON events (span, time);
CREATE TABLE blanks (trace PRIMARY KEY, weight, row);
CREATE TABLE identities (trace, identity, PRIMARY KEY (trace, identity)) WITHOUT ROWID;
CREATE TABLE facts (fact PRIMARY KEY) WITHOUT ROWID;
"""
_KEEP_WEIGHTIEST = """
INSERT INTO blanks VALUES (?, ?, ?)
ON CONFLICT (trace) DO UPDATE SET weight = excluded.weight, row = excluded.row WHERE excluded.weight > weight
"""
# Enough to fill every part of an identity, however many spans disagree.
_MAX_IDENTITIES = 16


class Spool:
    """Only this process can open the file: SQLite makes it private and removes it, even after a crash."""

    def __init__(self) -> None:
        # With workers, the rows are read on another thread than the one that closes this.
        self.database = sqlite3.connect("", check_same_thread=False)
        self.database.executescript(_SCHEMA)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Wrap any use of the spool, so that a full disk gets its cure."""
        try:
            yield
        except sqlite3.OperationalError as error:
            cure = "set TMPDIR to a folder with as much room as the log takes"
            raise InputError(f"the log's rows cannot be kept in a temporary file ({error}); {cure}") from None

    def add(self, row: Row) -> None:
        """Keep a row. One that is there already, as where two exports overlap, is kept once."""
        trace, run = digest(row.trace), self.database.execute
        if row.trace and row.identity != NOBODY:
            run("INSERT OR IGNORE INTO identities VALUES (?, ?)", (trace, json.dumps(row.identity.to_dict())))
        if row.kind == "event":
            run(
                "INSERT INTO events VALUES (NULL, ?, ?, ?)",
                (digest(row.trace, row.span), row.time, pack(row)),
            )
        elif row.kind == "blank":
            run(_KEEP_WEIGHTIEST, (trace, (2 * row.hides_calls) + bool(row.span), pack(row)))
        elif row.kind != "other":
            self._add_messages(row)

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each row that counts, after its number in the log: the oldest first, and then the shortest."""
        for number, packed in self.database.execute("SELECT id, row FROM rows ORDER BY time, size, id"):
            row: Row = unpack(packed)
            if self._counts(row):
                yield number, replace(row, identity=row.identity.over(self._identity(row.trace)))

    def blanks(self) -> Iterator[Row]:
        """A blank row for each trace that lost something by it."""
        for (packed,) in self.database.execute("SELECT row FROM blanks ORDER BY rowid"):
            row: Row = unpack(packed)
            if not row.trace or not (
                self.has_calls(row.trace) or (self._knows("model", row.trace) and not row.hides_calls)
            ):
                yield row

    def has_calls(self, trace: str) -> bool:
        """Some row of the logger's trace shows a call."""
        return any(self._knows(f"{kind} calls", trace) for kind in ("model", "outer", "tool"))

    def _add_messages(self, row: Row) -> None:
        calls = [call for message in row.messages for call in message.calls]
        size = len(row.messages)
        # Some writers give many rows one id.
        span = (
            digest(row.kind, row.trace, row.span, f"{row.time} {size} {row.messages[-1]}")
            if row.span
            else None
        )
        # The user's request comes first, even if its row was stamped late.
        time = None if row.kind == "outer" and not calls else row.time
        self.database.execute(
            "INSERT OR IGNORE INTO rows VALUES (NULL, ?, ?, ?, ?)", (span, time, size, pack(row))
        )
        facts = [digest(row.kind, row.trace), *([digest(f"{row.kind} calls", row.trace)] if calls else [])]
        if row.kind != "tool":
            facts += (digest("call", given_id(call.id) or row.trace) for call in calls)
            facts += (digest("does", row.trace, content_of(call)) for call in calls)
        self.database.executemany("INSERT OR IGNORE INTO facts VALUES (?)", ((fact,) for fact in facts))

    def join_events(self) -> Iterator[tuple[str, InputError]]:
        """Make a row of each request's events. Yields what cannot be read, with its file."""
        found = self.database.execute("SELECT span, row FROM events ORDER BY span, time, id")
        for _, of_span in groupby(found, lambda event: event[0]):
            for request in _requests(unpack(packed) for _, packed in of_span):
                first = replace(request[0], body=None)
                try:
                    self.add(events.joined(first, (row.body for row in request)))
                except InputError as error:
                    yield first.file, InputError(f"{first.place}: OpenTelemetry events: {error}")

    def _counts(self, row: Row) -> bool:
        """The rows of tools and of whole runs repeat what the model's rows say, if those are there."""
        if row.kind == "model":
            return True
        if row.kind == "outer":
            return not row.trace or not self._knows("model", row.trace)
        call = row.messages[0].calls[0]
        if not (self._knows("model calls", row.trace) or self._knows("outer calls", row.trace)):
            return True
        # Where the model gives its calls no ids, the framework makes some up, and those prove nothing.
        repeats = (("call", call.id), ("call", row.trace), ("does", row.trace, content_of(call)))
        return bool(call.id) and not any(self._knows(*fact) for fact in repeats)

    def _knows(self, *fact: str | bytes) -> bool:
        return (
            self.database.execute("SELECT 1 FROM facts WHERE fact = ?", (digest(*fact),)).fetchone()
            is not None
        )

    def _identity(self, trace: str) -> Identity:
        query = "SELECT identity FROM identities WHERE trace = ? LIMIT ?"
        merged: dict[str, Any] = {}
        for (written,) in self.database.execute(query, (digest(trace), _MAX_IDENTITIES)):
            merged = json.loads(written) | merged
        return Identity(**merged) if merged else NOBODY


def _requests(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """The events of each request. Several requests may have been made under one span."""
    request: list[Row] = []
    for row in rows:
        if request and request[-1].body[0] and not row.body[0]:
            yield request
            request = []
        request.append(row)
    yield request


def pack(value: Any) -> bytes:
    """For the spool alone, which nobody else writes to."""
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def unpack(packed: bytes) -> Any:
    """What was packed."""
    return pickle.loads(packed)
