"""Notifications that are yet to be sent."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, Select, delete, func, insert, select, update

from sayso.store.database import Database
from sayso.store.schema import outbox


@dataclass(frozen=True, slots=True)
class Unsent:
    """One event for one channel. `attempts` includes the one that it was taken for."""

    id: int
    event: str
    entry: int | None
    approval: str | None
    created: float
    attempts: int


class Outbox:
    """`Store.outbox`. A row is committed with the stop that it tells of, so no crash comes between them."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock
        self.subscribe((), ())

    def subscribe(self, channels: Sequence[str], events: Sequence[str]) -> None:
        """From now on, keep these events for each of these channels. Those of the first event go first."""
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

    def take(self, channel: str, lease: float) -> Unsent | None:
        """The channel's next row that is due. For `lease` seconds, no other thread or replica gets it."""
        for event in self._events:
            # Nearly always there is none, and a write would queue with the decisions.
            with self._database.read() as connection:
                is_due = connection.scalar(self._next(channel, event)) is not None
            if is_due and (unsent := self._lease(channel, event, lease)):
                return unsent
        return None

    def remove(self, sent: Unsent) -> None:
        """It has arrived."""
        with self._database.write() as connection:
            connection.execute(delete(outbox).where(outbox.c.id == sent.id))

    def postpone(self, unsent: Unsent, seconds: float, error: str) -> None:
        """It is due again after this long, unless another sender has taken it since."""
        own = update(outbox).where(outbox.c.id == unsent.id, outbox.c.attempts == unsent.attempts)
        with self._database.write() as connection:
            connection.execute(own.values(due=self._clock() + seconds, error=error))

    def drop_older(self, seconds: float) -> Counter[str]:
        """Remove the rows of this age, and count them by channel."""
        old = outbox.c.created < self._clock() - seconds
        with self._database.read() as connection:
            if connection.scalar(select(outbox.c.id).where(old).limit(1)) is None:
                return Counter()
        with self._database.write() as connection:
            return Counter(connection.scalars(delete(outbox).where(old).returning(outbox.c.channel)))

    def _lease(self, channel: str, event: str, seconds: float) -> Unsent | None:
        with self._database.write() as connection:
            found = connection.scalar(self._next(channel, event).with_for_update(skip_locked=True))
            if found is None:
                return None
            leased = update(outbox).values(due=self._clock() + seconds, attempts=outbox.c.attempts + 1)
            columns = (outbox.c[name] for name in Unsent.__slots__)
            return Unsent(*connection.execute(leased.where(outbox.c.id == found).returning(*columns)).one())

    def _next(self, channel: str, event: str) -> "Select[int]":
        wanted = outbox.c.channel == channel, outbox.c.event == event, outbox.c.due <= self._clock()
        return select(outbox.c.id).where(*wanted).order_by(outbox.c.due, outbox.c.id).limit(1)
