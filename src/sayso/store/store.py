"""The Store: the one object that users hold."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from sqlalchemy import Connection, insert, select

from sayso import __version__
from sayso.core import Decision, Message, Tool, ToolCall
from sayso.formats import to_call, to_messages, to_tools
from sayso.store import codec
from sayso.store.approvals import Approvals
from sayso.store.conversations import Chain, find_call
from sayso.store.database import Database
from sayso.store.export import export_traces
from sayso.store.limits import Limits
from sayso.store.log import Filter, Log
from sayso.store.migrations import upgrade
from sayso.store.outbox import Outbox
from sayso.store.redaction import Redactor
from sayso.store.schema import decisions as decisions_table
from sayso.store.tokens import Tokens
from sayso.store.upkeep import prune, redact_stored

DEFAULT_URL = "sayso.db"

# A search reads every entry's arguments, and a call may hold a whole file.
_SOUGHT_OF_A_VALUE, _SOUGHT_OF_A_CALL = 500, 4000
_ADD_DECISION = insert(decisions_table).returning(decisions_table.c.id)


class Store:
    """The audit log (`record`, `log`), `approvals`, `tokens` and `limits`. Threads and processes share it.

    `url` is a SQLite file's path, or a `sqlite:///` or `postgresql://` URL. The schema is brought up to date
    at once. What the regular expressions in `redact` match is masked before it is stored. A locked database
    is waited for, up to `timeout` seconds. Every method blocks, so async code calls it on a thread, and
    every failure of the database is a StoreError that says why.
    """

    def __init__(
        self,
        url: str | os.PathLike[str] | None = None,
        *,
        redact: Iterable[str] = (),
        create: bool = True,
        timeout: float = 30,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._redactor = Redactor(redact)
        self._clock, self.timeout = clock, timeout
        self._database = Database(DEFAULT_URL if url is None else url, create=create, timeout=timeout)
        try:
            upgrade(self._database)
        except BaseException:
            self.close()
            raise
        self.log = Log(self._database, self._redactor)
        self.outbox = Outbox(self._database, clock)
        self.approvals = Approvals(self._database, self._redactor, clock, self.outbox)
        self.tokens = Tokens(self._database, clock)
        self.limits = Limits(self._database, clock)

    @property
    def name(self) -> str:
        """The path, or the URL without its password."""
        return self._database.name

    def record(
        self,
        decisions: Sequence[Decision],
        messages: Sequence[Message] | Iterable[Any],
        tools: Sequence[Tool] | Iterable[Any] | None = (),
        *,
        calls: Sequence[ToolCall] | Iterable[Any] = (),
        way_in: str = "python",
    ) -> list[int]:
        """Keep decisions of any guard on one conversation, all or none, and return their ids in order.

        When it returns they are on the disk. `messages` are those that the guard saw, so that evidence points
        into them; for a guard on text, end them with that text. Any of `calls` that they do not hold are
        added as a last message. Core types are cheapest, but it takes whatever `Guard.check` takes.
        `way_in` names the proxy or adapter. A decision's `trace`, if set, is kept as the conversation's name.
        """
        if not decisions:
            return []
        history = _with_calls(_as_messages(messages), [to_call(call) for call in calls])
        chain = Chain(history, to_tools(tools))
        chain.pack_ahead(self._database, self._redactor)
        shared = {"time": self._clock(), "way_in": way_in, "head": chain.head, "tools": chain.tools}
        rows = [
            shared | self._columns(made, history) | {"arguments": self._arguments(made, history)}
            for made in decisions
        ]

        def save(connection: Connection) -> list[int]:
            chain.save(self._database, connection, self._redactor)
            ids = [connection.execute(_ADD_DECISION, row).scalar_one() for row in rows]
            for decision, entry in zip(decisions, ids, strict=True):
                if decision.stopped and decision.outcome == "block":
                    self.outbox.add(connection, "blocked", entry, None)
            return ids

        return self._database.append(save)

    def has_recorded(self, decision: Decision, messages: Sequence[Message]) -> bool:
        """This very decision is on record for the conversation, as it stands or at an earlier turn."""
        column = decisions_table.c
        wanted = self._columns(decision, messages)
        equal = (column[name].is_not_distinct_from(wanted[name]) for name in ("body", "tenant", "user_id"))
        same = select(column.id).where(*equal).limit(1)
        with self._database.read() as connection:
            batches = Chain(messages).earlier_heads()
            return any(connection.scalar(same.where(column.head.in_(heads))) for heads in batches)

    def export(self, wanted: Filter | None = None) -> Iterator[dict[str, Any]]:
        """The conversations of the chosen entries, as traces with people's verdicts as labels."""
        return export_traces(self._database, wanted or Filter())

    def prune(self, before: float, *, keep_labelled: bool = False) -> int:
        """Remove and count the entries older than this Unix time. Text that only they needed goes too.

        An entry whose approval is still open stays. It is safe while others record, and resumes after a kill.
        """
        self.approvals.expire()
        self.limits.expire()
        return prune(self._database, before, keep_labelled)

    def redact(self, patterns: Iterable[str]) -> int:
        """Mask what these regular expressions match in what is stored, and count the rows changed.

        An open approval keeps its call, which is yet to be released.
        """
        redactor = Redactor(patterns)
        self.approvals.expire()
        return redact_stored(self._database, redactor)

    def ping(self) -> None:
        """Raise a StoreError unless the database answers. For health checks."""
        with self._database.read() as connection:
            connection.execute(select(decisions_table.c.id).limit(1)).all()

    def close(self) -> None:
        """Close the connections."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _arguments(self, decision: Decision, history: Sequence[Message]) -> str | None:
        if not decision.call or not (place := find_call(history, decision.call)):
            return None
        call = codec.call_to_json(history[place[0]].calls[place[1]])
        # Masked before it is cut, since half of a match would stay.
        values = codec.values_of((self._redactor.call(call) if self._redactor else call)["arguments"])
        return "\n".join(value[:_SOUGHT_OF_A_VALUE] for value in values)[:_SOUGHT_OF_A_CALL]

    def _columns(self, decision: Decision, history: Sequence[Message]) -> dict[str, Any]:
        body = decision.to_dict()
        if self._redactor:
            cited = {item.message for item in decision.evidence}
            texts = {at: self._redactor.text(turn.text) for at, turn in enumerate(history) if at in cited}
            body = self._redactor.decision(body, texts)
        repeated = {name: body[name] for name in ("guard", "tool", "outcome", "status", "reason", "rule")}
        who, mask = decision.identity, self._redactor.text
        return repeated | {
            "body": codec.dump(body),
            "user_id": who.user and mask(who.user),
            # Who may read an entry goes by its tenant, so that is never masked.
            "tenant": who.tenant,
            "conversation": who.conversation and mask(who.conversation),
            "roles": codec.dump(who.roles) if who.roles else None,
            "policy": decision.policy,
            "approval": decision.approval,
            "version": __version__,
        }


def _as_messages(messages: Iterable[Any]) -> list[Message]:
    if isinstance(messages, list | tuple) and all(type(item) is Message for item in messages):
        return list(messages)
    return to_messages(messages)


def _with_calls(history: list[Message], calls: Sequence[ToolCall]) -> list[Message]:
    """Only the newest turn can hold a judged call: an equal call further back is another one."""
    holder = next((message for message in reversed(history) if message.role != "tool"), None)
    missing = tuple(call for call in calls if holder is None or call not in holder.calls)
    return [*history, Message("assistant", calls=missing)] if missing else history
