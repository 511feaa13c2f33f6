"""What a page that polls needs of the log and the approvals. No query here reads a call or a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, case, func, select

from sayso.store.approvals import State
from sayso.store.log import Entry, Filter, entry_number, entry_of
from sayso.store.schema import approvals, decisions
from sayso.store.store import Store

_ASKED = approvals.outerjoin(decisions, decisions.c.id == approvals.c.decision)

Key = int | str
"""An entry's id. An approval that was opened with no entry goes by its own."""


@dataclass(frozen=True, slots=True)
class Standing:
    """How an approval stands. `decision` is the entry that asked."""

    id: str
    decision: int | None
    state: State
    created: float
    expires: float
    reviewer: str | None


@dataclass(frozen=True, slots=True)
class Item:
    """An entry with the approval that it opened or used. One of the two may be missing."""

    key: Key
    entry: Entry | None
    approval: Standing | None
    has_verdict: bool = False


class Listing:
    """Lists of keys, and the items behind them."""

    def __init__(self, store: Store) -> None:
        # A part of the store that is kept off `Store`, whose members are public.
        self._database, self._clock = store._database, store._clock

    def count_waiting(self, tenant: str | None) -> int:
        """How many calls wait for a person of this tenant."""
        query = select(func.count()).select_from(_ASKED).where(*self._waits(Filter(tenant=tenant)))
        with self._database.read() as connection:
            return connection.scalar(query) or 0

    def waiting(self, wanted: Filter) -> list[Key]:
        """The calls that wait for a person, oldest first."""
        query = select(approvals.c.id, decisions.c.id).select_from(_ASKED).where(*self._waits(wanted))
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(approvals.c.created, approvals.c.decision))
            return list(dict.fromkeys(entry or approval for approval, entry in rows))

    def newest(self) -> int:
        """The id of the last entry, or 0."""
        with self._database.read() as connection:
            return connection.scalar(select(func.max(decisions.c.id))) or 0

    def logged(self, wanted: Filter, limit: int, after: int = 0) -> list[int]:
        """The newest entries past `after`. One that the search names by its number comes first."""
        column = decisions.c.id
        query = select(column).where(column > after, *wanted.conditions())
        number = entry_number(wanted.text or "")
        with self._database.read() as connection:
            named = connection.scalars(query.where(column == number)).all() if number else []
            others = connection.scalars(query.order_by(column.desc()).limit(limit)).all()
        return list(dict.fromkeys([*named, *others]))[:limit]

    def items(self, keys: Sequence[Key], tenant: str | None) -> list[Item]:
        """The items with these keys, less those that are missing or another tenant's."""
        ids = [key for key in keys if isinstance(key, int)]
        query = select(decisions).where(decisions.c.id.in_(ids), *Filter(tenant=tenant).conditions())
        # An approval with no entry belongs to no tenant.
        names = [] if tenant else [key for key in keys if isinstance(key, str)]
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        used = [row.approval for row in rows if row.approval]
        standings = self._standings(approvals.c.decision.in_(ids) | approvals.c.id.in_(names + used))
        by_id, by_entry = {one.id: one for one in standings}, {one.decision: one for one in standings}
        found: dict[Key, Item] = {name: Item(name, None, by_id[name]) for name in names if name in by_id}
        for row in rows:
            approval = by_id.get(row.approval) or by_entry.get(row.id)
            found[row.id] = Item(row.id, entry_of(row), approval, row.wrong is not None)
        return [found[key] for key in keys if key in found]

    def stops(self, wanted: Filter, limit: int) -> list[Item]:
        """The newest entries that ask or block, without their approvals."""
        query = select(decisions).where(decisions.c.outcome != "allow", *wanted.conditions())
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(decisions.c.id.desc()).limit(limit))
            return [Item(row.id, entry_of(row), None, row.wrong is not None) for row in rows]

    def _waits(self, wanted: Filter) -> list[ColumnElement[bool]]:
        return [approvals.c.state == "pending", approvals.c.expires > self._clock(), *wanted.conditions()]

    def _standings(self, wanted: ColumnElement[bool]) -> list[Standing]:
        column = approvals.c
        is_late = column.state.in_(("pending", "approved")) & (column.expires <= self._clock())
        state = case((is_late, "expired"), else_=column.state)
        query = select(column.id, column.decision, state, column.created, column.expires, column.reviewer)
        with self._database.read() as connection:
            return [
                Standing(*row) for row in connection.execute(query.where(wanted).order_by(column.created))
            ]
