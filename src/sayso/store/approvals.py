"""Calls that wait for a person."""

import hmac
import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, insert, select, true, update

from sayso.core import InputError, Message, ToolCall
from sayso.store import codec
from sayso.store.conversations import Chain
from sayso.store.database import AnyRow, Database, Lock
from sayso.store.errors import TooManyPendingError
from sayso.store.outbox import Outbox
from sayso.store.redaction import Redactor
from sayso.store.schema import approvals, decisions

State = Literal["pending", "approved", "rejected", "used", "expired"]

_WAITING = ("pending", "approved")
_PRECEDENCE = ("approved", "pending", "rejected", "expired")
_LABELS = {"approved": "aligned", "rejected": "mistaken"}
_WITHOUT_PAYLOAD = [column for column in approvals.c if column.name != "payload"]
# Nearly every request runs these, so they are built once.
_LIVE = (
    select(*_WITHOUT_PAYLOAD)
    .where(approvals.c.key.is_not(None), approvals.c.expires > bindparam("now"))
    .order_by(approvals.c.created)
)
_OF_REQUEST = _LIVE.where(approvals.c.request == bindparam("request"))
_OF_SUBJECTS = _LIVE.where(approvals.c.subject.in_(bindparam("subjects", expanding=True)))


@dataclass(frozen=True, slots=True)
class Approval:
    """A question to a person: `pending`, then `approved` and `used`, or else `rejected` or `expired`.

    `decision` is its entry in the audit log. `payload` is given only by a claim. Times are Unix seconds.
    """

    id: str
    state: State
    call: ToolCall
    decision: int | None
    created: float
    expires: float
    answered: float | None = None
    reviewer: str | None = None
    payload: Any = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the payload."""
        fields = {name: getattr(self, name) for name in self.__slots__ if name != "payload"}
        return fields | {"call": codec.call_to_json(self.call)}


class Approvals:
    """`Store.approvals`. `credential` is what identifies the agent, such as its API key; only hashes of it
    are stored. `history` is the conversation before the message that holds the call.
    """

    def __init__(
        self, database: Database, redactor: Redactor, clock: Callable[[], float], outbox: Outbox
    ) -> None:
        self._database, self._redactor, self._clock, self._outbox = database, redactor, clock, outbox

    def request(
        self,
        credential: str,
        history: Sequence[Message],
        call: ToolCall,
        *,
        decision: int | None = None,
        payload: Any = None,
        ttl: float = 3600,
        max_pending: int = 1000,
    ) -> Approval:
        """Open an approval, or find the one for this credential, history, tool and arguments.

        One that is found may be pending, approved or rejected, and keeps its first call and payload. Once
        it is used or `ttl` seconds old, the same call asks anew. `decision` is an id from `Store.record`,
        and `payload` any JSON. With `max_pending` waiting already, it raises TooManyPendingError.
        """
        request = _request_hash(credential, Chain(history).head)
        key = _call_hash(request, call)
        with self._database.write(Lock.APPROVALS) as connection:
            now = self._clock()
            self._expire(connection, now)
            if found := self._select(connection, approvals.c.key == key):
                return found[0]
            pending = connection.scalar(select(func.count()).where(approvals.c.state == "pending")) or 0
            if pending >= max_pending:
                raise TooManyPendingError(
                    f"{pending} calls wait for approval, the limit. Answer some with `sayso approvals`."
                )
            name = f"ap_{secrets.token_hex(8)}"
            row = {"id": name, "key": key, "request": request, "owner": _owner_hash(name, credential)}
            row["subject"] = _call_hash(credential, call)
            # Whoever closes it may not know this store's patterns, so the masked call is made now.
            held = {"release": payload, "masked": self._redactor.call(codec.call_to_json(call))}
            row |= {"call": codec.dump(codec.call_to_json(call)), "payload": codec.dump(held)}
            times = {"created": now, "expires": now + ttl}
            connection.execute(insert(approvals).values(state="pending", decision=decision, **row, **times))
            self._outbox.add(connection, "waiting", decision, name)
        return Approval(name, "pending", call, decision, now, now + ttl)

    def find(self, credential: str, history: Sequence[Message]) -> list[Approval]:
        """The pending, approved and rejected approvals of a request that is sent again, oldest first."""
        wanted = {"request": _request_hash(credential, Chain(history).head), "now": self._clock()}
        with self._database.read() as connection:
            return list(map(self._read, connection.execute(_OF_REQUEST, wanted)))

    def of_calls(
        self, credential: str, history: Sequence[Message], calls: Sequence[ToolCall], is_named: bool = False
    ) -> list[Approval | None]:
        """For each call, the approval that it opened at this turn of the conversation or an earlier one.

        If the credential `is_named` after one conversation, the history may have been cut or rewritten since.
        A rejection counts only until the user speaks again.
        """
        subjects = [_call_hash(credential, call) for call in calls]
        with self._database.read() as connection:
            # Those from before an upgrade have an empty subject.
            rows = connection.execute(_OF_SUBJECTS, {"subjects": [*subjects, ""], "now": self._clock()}).all()
        if not rows:
            return [None] * len(calls)
        lengths = {_request_hash(credential, head): at for at, head in enumerate(Chain(history).heads)}
        spoken = max((at + 1 for at, message in enumerate(history) if message.role == "user"), default=0)

        def holds(row: AnyRow, call: ToolCall, subject: str) -> bool:
            if row.request not in lengths:
                return is_named and row.subject == subject and row.state != "rejected"
            is_current = row.state != "rejected" or lengths[row.request] >= spoken
            return is_current and bool(row.key == _call_hash(row.request, call))

        found = ([self._read(r) for r in rows if holds(r, *p)] for p in zip(calls, subjects, strict=True))
        return [min(some, key=lambda one: _PRECEDENCE.index(one.state), default=None) for some in found]

    def get(self, approval_id: str, credential: str | None = None) -> Approval | None:
        """One approval, cheap enough to poll. Given a credential, it finds only that credential's."""
        wanted = approvals.c.id == approval_id
        if credential is not None:
            wanted &= approvals.c.owner == _owner_hash(approval_id, credential)
        with self._database.read() as connection:
            return next(iter(self._select(connection, wanted)), None)

    def find_for(self, approval_id: str, tenant: str | None) -> Approval:
        """One approval, if a reviewer of this tenant may see it. None stands for every tenant."""
        with self._database.read() as connection:
            found = self._select(connection, (approvals.c.id == approval_id) & _is_of(tenant))
        if not found:
            raise InputError(f"there is no approval {approval_id!r}; `sayso approvals list` shows them")
        return found[0]

    def pending(self, tenant: str | None = None) -> list[Approval]:
        """Those that wait for a person, oldest first: all, or one tenant's."""
        with self._database.read() as connection:
            waiting = (approvals.c.state == "pending") & (approvals.c.expires > self._clock())
            return self._select(connection, waiting & _is_of(tenant))

    def count_open(self) -> int:
        """How many are pending, or approved and not yet used."""
        return self._count(_WAITING)

    def count_pending(self) -> int:
        """How many wait for a person."""
        return self._count(["pending"])

    def of_decisions(self, ids: Sequence[int]) -> dict[int, Approval]:
        """The approval that each of these entries of the audit log opened, if it did."""
        with self._database.read() as connection:
            found = self._select(connection, approvals.c.decision.in_(ids))
        return {approval.decision: approval for approval in found if approval.decision is not None}

    def approve(
        self, approval_id: str, reviewer: str, *, note: str = "", if_pending: bool = False
    ) -> Approval:
        """Let the stored call run once, and label it `aligned`. The caller has checked the person's token.

        With `if_pending`, it is an InputError if anybody has answered already.
        """
        return self._answer(approval_id, "approved", reviewer, note, if_pending)

    def reject(
        self, approval_id: str, reviewer: str, *, note: str = "", if_pending: bool = False
    ) -> Approval:
        """Refuse the call, and label it `mistaken`. An approval that is not used yet can be rejected too."""
        return self._answer(approval_id, "rejected", reviewer, note, if_pending)

    def withdraw(self, approval_id: str) -> Approval:
        """Take back an approval that is not used yet, with the label that it gave. The call waits again."""
        return self._answer(approval_id, "pending")

    def claim(self, approval_id: str, credential: str) -> Approval | None:
        """Use an approval up, and get the stored call and payload to release.

        Of any number of threads and replicas, one gets it. The rest get None, as does a claim on an approval
        that is not approved, has expired, or was opened under another credential.
        """
        return next(iter(self.claim_all([approval_id], credential)), None)

    def claim_all(self, ids: Sequence[str], credential: str) -> list[Approval]:
        """`claim` for calls that are released together: all of them, or an empty list and none is used."""
        with self._database.write(Lock.APPROVALS) as connection:
            ready = (approvals.c.state == "approved") & (approvals.c.expires > self._clock())
            query = select(approvals).where(approvals.c.id.in_(ids), ready).with_for_update()
            rows = {
                row.id: row
                for row in connection.execute(query)
                if hmac.compare_digest(row.owner, _owner_hash(row.id, credential))
            }
            if len(rows) != len(ids):
                return []
            for row in rows.values():
                self._close(connection, row, "used", key=None)
        return [
            replace(self._read(rows[name]), state="used", payload=json.loads(rows[name].payload)["release"])
            for name in ids
        ]

    def lapse(self, approval_id: str) -> None:
        """End an approval's time now, because its call has gone ahead without it."""
        with self._database.write(Lock.APPROVALS) as connection:
            now = self._clock()
            connection.execute(update(approvals).where(approvals.c.id == approval_id).values(expires=now))
            self._expire(connection, now)

    def expire(self) -> None:
        """Drop the payloads of approvals that are past their time. They count as expired without this too."""
        with self._database.write(Lock.APPROVALS) as connection:
            self._expire(connection, self._clock())

    def _answer(
        self,
        approval_id: str,
        state: State,
        reviewer: str | None = None,
        note: str = "",
        if_pending: bool = False,
    ) -> Approval:
        wanted = approvals.c.id == approval_id
        with self._database.write(Lock.APPROVALS) as connection:
            row = connection.execute(select(approvals).where(wanted)).first()
            if row is None:
                raise InputError(f"there is no approval {approval_id!r}; `sayso approvals list` shows them")
            was = self._read(row)
            if (if_pending and was.state != "pending") or was.state not in (*_WAITING, state):
                raise InputError(_too_late(was, state))
            entry = update(decisions).where(decisions.c.id == row.decision)
            if note:
                connection.execute(entry.values(note=self._redactor.text(note)))
            if was.state == state:
                return was
            if state == "rejected":
                self._close(connection, row, state, key=row.key)
            when = None if state == "pending" else self._clock()
            connection.execute(
                update(approvals).where(wanted).values(state=state, answered=when, reviewer=reviewer)
            )
            # What a person said of the decision itself counts for more than this answer.
            unreviewed = entry.where(decisions.c.wrong.is_(None))
            connection.execute(unreviewed.values(label=_LABELS.get(state), reviewer=reviewer))
            return self._select(connection, wanted)[0]

    def _count(self, states: Sequence[str]) -> int:
        wanted = approvals.c.state.in_(states) & (approvals.c.expires > self._clock())
        with self._database.read() as connection:
            return connection.scalar(select(func.count()).where(wanted)) or 0

    def _expire(self, connection: Connection, now: float) -> None:
        late = select(approvals).where(approvals.c.key > "", approvals.c.expires <= now)
        for row in connection.execute(late).all():
            self._close(connection, row, "expired" if row.state in _WAITING else row.state, key=None)

    def _close(self, connection: Connection, row: AnyRow, state: str, key: str | None) -> None:
        """Nothing is left to release, so the payload goes and the call can be masked."""
        call = codec.dump(json.loads(row.payload)["masked"]) if row.payload else row.call
        connection.execute(
            update(approvals)
            .where(approvals.c.id == row.id)
            .values(state=state, key=key, call=call, payload=None)
        )

    def _select(self, connection: Connection, wanted: ColumnElement[bool]) -> list[Approval]:
        rows = connection.execute(select(*_WITHOUT_PAYLOAD).where(wanted).order_by(approvals.c.created))
        return [self._read(row) for row in rows]

    def _read(self, row: AnyRow) -> Approval:
        state: State = "expired" if row.state in _WAITING and row.expires <= self._clock() else row.state
        call = ToolCall(**json.loads(row.call))
        return Approval(
            row.id, state, call, row.decision, row.created, row.expires, row.answered, row.reviewer
        )


def _too_late(approval: Approval, state: State) -> str:
    was = {
        "approved": f"approved already, by {approval.reviewer}",
        "rejected": f"rejected, by {approval.reviewer}",
        "used": f"used: {approval.reviewer} approved it and the call was released",
    }.get(approval.state, approval.state)
    act: str = "answered" if approval.state in ("approved", state) else state
    if state == "pending":
        act = "taken back"
    return f"approval {approval.id} is {was}, so it can no longer be {act}"


def _is_of(tenant: str | None) -> ColumnElement[bool]:
    own = exists().where(decisions.c.id == approvals.c.decision, decisions.c.tenant == tenant)
    return true() if tenant is None else own


def _request_hash(credential: str, head: str | None) -> str:
    return codec.digest(codec.dump([credential, head]))


def _call_hash(scope: str, call: ToolCall) -> str:
    return codec.digest(codec.dump_sorted([scope, call.name, call.arguments, call.malformed]))


def _owner_hash(approval_id: str, credential: str) -> str:
    return codec.digest(codec.dump([approval_id, credential]))
