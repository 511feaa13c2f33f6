"""The totals behind the policy's limits."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection, delete, func, insert, select

from sayso.core.tally import Charge, fit
from sayso.store.database import Database
from sayso.store.schema import charges as table


class Limits:
    """`Store.limits`. Reading a total and adding to it are one step for all threads and replicas."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock

    def spend(self, charges: Sequence[Charge], *, dry: bool = False) -> list[int]:
        """Each total before its charge. Unless `dry`, adds them all if none that binds passes its limit."""
        if dry:
            with self._database.read() as connection:
                return [_total(connection, charge, self._clock()) for charge in charges]
        keys = [charge.key for charge in charges]
        with self._database.write(keys=keys) as connection:
            now = self._clock()
            totals = [_total(connection, charge, now) for charge in charges]
            if fit(charges, totals):
                connection.execute(delete(table).where(table.c.key.in_(keys), table.c.expires <= now))
                rows = [
                    {"key": c.key, "amount": float(c.amount), "expires": now + c.seconds} for c in charges
                ]
                connection.execute(insert(table).values(time=now), rows)
        return totals

    def expire(self) -> None:
        """Drop the charges that have left their windows."""
        with self._database.write() as connection:
            connection.execute(delete(table).where(table.c.expires <= self._clock()))


def _total(connection: Connection, charge: Charge, now: float) -> int:
    # There is no upper bound, so what a replica with a fast clock has added counts too.
    recent = (table.c.key == charge.key) & (table.c.time > now - charge.seconds)
    return round(connection.scalar(select(func.sum(table.c.amount)).where(recent)) or 0)
