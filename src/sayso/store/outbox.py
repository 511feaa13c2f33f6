"""Notifications that are yet to be sent."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection, func, insert, select

from sayso.store.database import Database
from sayso.store.schema import outbox


class Outbox:
    """`Store.outbox`. A row is committed with the stop that it tells of, so no crash comes between them."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock
        self.subscribe((), ())

    def subscribe(self, channels: Sequence[str], events: Sequence[str]) -> None:
        """From now on, keep these events for each of these channels."""
        self._channels, self._events = channels, events

    def add(self, connection: Connection, event: str, entry: int | None, approval: str | None = None) -> None:
        """Keep an event, in the caller's transaction."""
        if self._channels and event in self._events:
            now = self._clock()
            row = {"event": event, "entry": entry, "approval": approval, "created": now, "due": now}
            connection.execute(insert(outbox), [row | {"channel": c, "attempts": 0} for c in self._channels])

    def count(self) -> int:
        """How many are yet to be sent."""
        with self._database.read() as connection:
            return connection.scalar(select(func.count()).select_from(outbox)) or 0
