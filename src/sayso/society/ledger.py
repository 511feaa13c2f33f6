"""A turn's record in the database, from which it resumes after a kill."""

import json
import sqlite3

from sayso.core import Message, ToolCall
from sayso.models.state import without_state
from sayso.society.records import Call, Turn


class TurnLedger:
    """Writes one turn's calls. The caller commits them along with what they changed on the platform."""

    def __init__(self, db: sqlite3.Connection, turn_id: int) -> None:
        self._db, self._id = db, turn_id
        self._saved = 0

    def load(self) -> Turn:
        """The turn as it was last saved."""
        spent, progress = self._db.execute(
            "SELECT calls, progress FROM turns WHERE id = ?", (self._id,)
        ).fetchone()
        if progress is None:
            return Turn()
        stored = json.loads(progress)
        messages = [
            Message(**{**message, "calls": tuple(ToolCall(**call) for call in message["calls"])})
            for message in stored["messages"]
        ]
        return Turn(messages, spent, stored["community"])

    def save(self, turn: Turn) -> None:
        """Write what is new. A finished turn keeps its calls, and drops its messages."""
        for call in turn.calls[self._saved :]:
            self._add(call)
        self._saved = len(turn.calls)
        progress = None
        if turn.ended is None:
            messages = list(map(without_state, turn.messages))
            progress = json.dumps({"community": turn.community, "messages": messages})
        self._db.execute(
            "UPDATE turns SET calls = ?, ended = ?, progress = ? WHERE id = ?",
            (turn.spent, turn.ended, progress, self._id),
        )

    def _add(self, call: Call) -> None:
        shown, previewed = (str(items) if items else None for items in (call.shown, call.previewed))
        row = (self._id, call.number, call.tool, call.error, shown, previewed)
        self._db.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)", row)
        if (write := call.write) and (ruling := write.guard):
            draft = None if ruling.outcome == "allowed" else write.draft
            self._db.execute(
                "INSERT INTO guard_checks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    self._id,
                    call.number,
                    write.community,
                    write.item,
                    ruling.outcome,
                    ruling.status,
                    ruling.reason,
                    draft,
                ),
            )
