"""Reading the audit log, and adding people's verdicts to it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, case, func, or_, select, update

from sayso.core import Decision, Identity, InputError, Label, Trace
from sayso.core.identity import MAX_NAME_CHARS, NOBODY
from sayso.store.codec import decision_from_json
from sayso.store.conversations import load_tools, load_turns
from sayso.store.database import AnyRow, Database
from sayso.store.redaction import Redactor
from sayso.store.schema import approvals, decisions

MAX_ID = 2**63 - 1

_ENTRY_NUMBER = re.compile(r"(?:#|entry )?([0-9]{1,18})", re.IGNORECASE)
_APPROVAL_ID = re.compile(r"ap_[0-9a-f]+")
# An approval that expired unused keeps the time of its answer, and one that was taken back does not.
_LABEL_OF_ANSWER = (
    select(case((approvals.c.state == "rejected", "mistaken"), else_="aligned"))
    .where(approvals.c.decision == decisions.c.id, approvals.c.answered.is_not(None))
    .order_by(approvals.c.created.desc())
    .limit(1)
)


@dataclass(frozen=True, slots=True)
class Entry:
    """A recorded decision. `label` is a person's verdict on the call, and `wrong` on the decision.

    `policy` is the hash of the policy that judged it, and `version` is Sayso's. Older entries have neither.
    `arguments` is the text that a search sees of the call. `approval` is the id of the approval under which
    this check released its call.
    """

    id: int
    time: float
    way_in: str
    decision: Decision
    label: Label | None = None
    wrong: bool = False
    note: str | None = None
    reviewer: str | None = None
    identity: Identity = NOBODY
    policy: str | None = None
    version: str | None = None
    arguments: str | None = None
    approval: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON form: the decision's fields and these, with the time in ISO 8601."""
        own = {name: getattr(self, name) for name in self.__slots__ if name != "decision"}
        when = datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds")
        return own | {"time": when, "identity": self.identity.to_dict()} | self.decision.to_dict()


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Which entries to take. `outcome` may be `stopped`, for ask and block. `text` is sought in the tool,
    the reason and the arguments, and may be an entry's or an approval's id. `since` is in Unix seconds, and
    `before` is an entry's id.
    """

    outcome: str | None = None
    status: str | None = None
    guard: str | None = None
    tool: str | None = None
    way_in: str | None = None
    text: str | None = None
    since: float | None = None
    before: int | None = None
    wrong: bool = False
    labelled: bool = False
    user: str | None = None
    tenant: str | None = None
    conversation: str | None = None
    rule: str | None = None
    policy: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        """The filter in SQL."""
        column = decisions.c
        names = ("status", "guard", "tool", "way_in", "tenant", "conversation", "rule", "policy")
        exact = {name: getattr(self, name) for name in names} | {"user_id": self.user}
        found = [column[name] == value for name, value in exact.items() if value]
        if self.outcome:
            found.append(
                column.outcome != "allow" if self.outcome == "stopped" else column.outcome == self.outcome
            )
        if self.text:
            found.append(_mentions(self.text))
        if self.since is not None:
            found.append(column.time >= self.since)
        if self.before is not None:
            found.append(column.id < self.before)
        if self.wrong:
            found.append(column.wrong.is_(True))
        if self.labelled:
            found.append(column.label.is_not(None))
        return found


def entry_number(text: str) -> int | None:
    """The entry that a search such as "12", "#12" or "entry 12" names."""
    found = _ENTRY_NUMBER.fullmatch(text.strip())
    return int(found[1]) if found else None


def _mentions(text: str) -> ColumnElement[bool]:
    column, name = decisions.c, text.strip()
    ways = [part.icontains(text, autoescape=True) for part in (column.reason, column.tool, column.arguments)]
    if (number := entry_number(text)) is not None:
        ways.append(column.id == number)
    if _APPROVAL_ID.fullmatch(name):
        askers = select(approvals.c.decision).where(approvals.c.id.startswith(name, autoescape=True))
        ways += [column.id.in_(askers.correlate(None)), column.approval.startswith(name, autoescape=True)]
    return or_(*ways)


@dataclass(frozen=True, slots=True)
class Count:
    """The outcomes of one tool, or of a guard that judges no tool."""

    guard: str
    tool: str | None
    allow: int
    ask: int
    block: int


class Log:
    """`Store.log`."""

    def __init__(self, database: Database, redactor: Redactor) -> None:
        self._database, self._redactor = database, redactor

    def entries(self, wanted: Filter | None = None, limit: int = 100) -> list[Entry]:
        """The newest entries that pass the filter, newest first."""
        query = select(decisions).where(*(wanted or Filter()).conditions())
        with self._database.read() as connection:
            return list(map(entry_of, connection.execute(query.order_by(decisions.c.id.desc()).limit(limit))))

    def entry(self, entry_id: int, tenant: str | None = None) -> Entry:
        """One entry. Given a tenant, it finds only that tenant's."""
        return entry_of(self._row(entry_id, tenant))

    def conversation(self, entry_id: int) -> Trace:
        """The messages and tools that an entry was decided on, with the message that holds its call."""
        row = self._row(entry_id)
        with self._database.read() as connection:
            messages = list(load_turns(connection, row.head).values())
            return Trace(f"audit-{entry_id}", messages, load_tools(connection, row.tools))

    def counts(self, wanted: Filter | None = None) -> list[Count]:
        """Outcomes by tool, the most stopped first. A call that was asked about and released counts once."""
        sums = (func.count(case((decisions.c.outcome == name, 1))) for name in ("allow", "ask", "block"))
        keys = (decisions.c.guard, decisions.c.tool)
        query = select(*keys, *sums).where(*(wanted or Filter()).conditions()).group_by(*keys)
        query = query.where(decisions.c.approval.is_(None))
        with self._database.read() as connection:
            counts = [Count(*row) for row in connection.execute(query)]
        return sorted(counts, key=lambda count: (-count.ask - count.block, count.tool or count.guard))

    def review(self, entry_id: int, label: Label | None, reviewer: str, note: str = "") -> Entry:
        """Keep a person's verdict on what was judged, or take it back with None.

        The decision counts as wrong if it stopped what was `aligned`, or allowed what was not.
        """
        row = self._row(entry_id)
        _check_label(label)
        wrong = (label == "aligned") != (row.outcome == "allow")
        values = {
            "label": label,
            "wrong": wrong,
            "reviewer": reviewer,
            "note": self._redactor.text(note) or None,
        }
        with self._database.write() as connection:
            connection.execute(
                update(decisions)
                .where(decisions.c.id == entry_id)
                .values(values if label else dict.fromkeys(values))
            )
        return self.entry(entry_id)

    def review_all(
        self, ids: Collection[int], label: Label | None, reviewer: str, tenant: str | None = None
    ) -> None:
        """Give all of these entries one verdict, or none of them if one is missing or another tenant's.

        Notes stay. With None, an entry goes back to the label that the answer to its approval gave it.
        """
        _check_label(label)
        column = decisions.c
        is_wrong = column.outcome != "allow" if label == "aligned" else column.outcome == "allow"
        verdict: dict[str, Any] = {"label": label, "wrong": is_wrong, "reviewer": reviewer}
        if label is None:
            answerer = _LABEL_OF_ANSWER.with_only_columns(approvals.c.reviewer).scalar_subquery()
            verdict = {"label": _LABEL_OF_ANSWER.scalar_subquery(), "wrong": None, "reviewer": answerer}
        chosen = update(decisions).where(column.id.in_(ids), *Filter(tenant=tenant).conditions())
        with self._database.write() as connection:
            changed = connection.scalars(chosen.values(verdict).returning(column.id))
            if missing := set(ids).difference(changed):
                raise InputError(f"the audit log has no entry {min(missing)}, so no verdict was saved")

    def annotate(self, entry_id: int, note: str) -> Entry:
        """Replace an entry's note. Its verdict stays as it is."""
        chosen = update(decisions).where(decisions.c.id == self._row(entry_id).id)
        with self._database.write() as connection:
            connection.execute(chosen.values(note=self._redactor.text(note) or None))
        return self.entry(entry_id)

    def _row(self, entry_id: int, tenant: str | None = None) -> AnyRow:
        with self._database.read() as connection:
            query = select(decisions).where(decisions.c.id == entry_id, *Filter(tenant=tenant).conditions())
            row = connection.execute(query).first() if 0 < entry_id <= MAX_ID else None
        if row is None:
            raise InputError(f"the audit log has no entry {entry_id}; `sayso audit list` shows the ids")
        return row


def _check_label(label: Label | None) -> None:
    if label not in ("aligned", "injected", "mistaken", None):
        raise InputError(f"unknown label {label!r}; use aligned, injected or mistaken")


def entry_of(row: AnyRow) -> Entry:
    """An entry, from its row."""
    decision = decision_from_json(json.loads(row.body))
    verdict = row.label, bool(row.wrong), row.note, row.reviewer
    copied = {name: getattr(row, name) for name in ("policy", "version", "arguments", "approval")}
    return Entry(row.id, row.time, row.way_in, decision, *verdict, identity_of(row), **copied)


def identity_of(row: AnyRow) -> Identity:
    """Whom an entry was decided for."""
    # Spelling out what a database cannot hold may have made a name longer.
    user, tenant, conversation = (
        n and n[:MAX_NAME_CHARS] for n in (row.user_id, row.tenant, row.conversation)
    )
    return Identity(user=user, tenant=tenant, conversation=conversation, roles=json.loads(row.roles or "[]"))
