"""Pruning and redacting what is stored. Both work in short transactions, so that a live proxy goes on."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sqlalchemy import Column, Connection, Table, delete, except_, exists, func, select, update

from sayso.store.codec import Json, dump, pack, unpack
from sayso.store.conversations import load_turns, turns_of
from sayso.store.database import AnyRow, Database, Lock
from sayso.store.redaction import Redactor
from sayso.store.schema import approvals, contents, decisions, turns

_BATCH = 500
# SQLite keeps no queue of writers, so another process gets its turn only if it finds the file free.
_PAUSE = 0.02


def prune(database: Database, before: float, keep_labelled: bool) -> int:
    """Remove old entries and closed approvals, then the text that nothing points to."""
    is_open = approvals.c.key.is_not(None)
    old = [decisions.c.time < before, ~exists().where(approvals.c.decision == decisions.c.id, is_open)]
    if keep_labelled:
        old.append(decisions.c.label.is_(None))
    some = select(decisions.c.id).where(*old).limit(_BATCH).correlate(None)
    removed, last = 0, _BATCH
    while last == _BATCH:
        with database.write() as connection:
            last = connection.execute(delete(decisions).where(decisions.c.id.in_(some))).rowcount
        removed += last
        time.sleep(_PAUSE)
    with database.write() as connection:
        connection.execute(delete(approvals).where(approvals.c.created < before, ~is_open))
    _sweep(database)
    database.forget_old_pages()
    return removed


def redact_stored(database: Database, redactor: Redactor) -> int:
    """Mask messages first, because a decision's quotes are cut from them."""
    changed = sum(
        _rewrite(database, table, partial(mask, redactor))
        for table, mask in (
            (contents, _mask_content),
            (decisions, _mask_decision),
            (approvals, _mask_approval),
        )
    )
    database.forget_old_pages()
    return changed


def _sweep(database: Database) -> None:
    """Look for unused text with no lock held, and spare whatever has been recorded on since."""
    with database.write(Lock.REMOVE_TEXT) as connection:
        # With no writer at work, every entry that comes later has a higher id.
        newest = connection.scalar(select(func.max(decisions.c.id))) or 0
    with database.read() as connection:
        unused = except_(select(turns.c.hash), select(turns_of(select(decisions.c.head)).c.hash))
        # Last turns first: if this is killed, every turn that is left still has those before it.
        query = select(turns.c.hash).where(turns.c.hash.in_(unused)).order_by(turns.c.position.desc())
        keys = connection.scalars(query).all()
    _remove(database, turns.c.hash, keys, newest)
    with database.read() as connection:
        unused = except_(select(contents.c.hash), select(turns.c.content), select(decisions.c.tools))
        keys = connection.scalars(unused).all()
    _remove(database, contents.c.hash, keys, newest)


def _remove(database: Database, key: Column[str], keys: Sequence[str], newest: int) -> None:
    later = decisions.c.id > newest
    chain = turns_of(select(decisions.c.head).where(later))
    for start in range(0, len(keys), _BATCH):
        with database.write(Lock.REMOVE_TEXT) as connection:
            spared = {
                name for row in connection.execute(select(chain.c.hash, chain.c.content)) for name in row
            }
            spared.update(connection.scalars(select(decisions.c.tools).where(later).distinct()))
            connection.execute(delete(key.table).where(key.in_(set(keys[start : start + _BATCH]) - spared)))
        time.sleep(_PAUSE)


def _rewrite(database: Database, table: Table, mask: Callable[[Connection, AnyRow], Json]) -> int:
    (key,) = table.primary_key
    changed = 0
    for rows in _batches(database, table):
        with database.read() as connection:
            edits = {row._mapping[key]: _differing(mask(connection, row), row) for row in rows}
        if edits := {name: values for name, values in edits.items() if values}:
            with database.write() as connection:
                for name, values in edits.items():
                    connection.execute(update(table).where(key == name).values(values))
            changed += len(edits)
    return changed


def _batches(database: Database, table: Table) -> Iterator[Sequence[AnyRow]]:
    (key,) = table.primary_key
    first = query = select(table).order_by(key).limit(_BATCH)
    while True:
        with database.read() as connection:
            rows = connection.execute(query).all()
        if not rows:
            return
        yield rows
        query = first.where(key > rows[-1]._mapping[key])


def _differing(values: Json, row: AnyRow) -> Json:
    return {name: value for name, value in values.items() if value != row._mapping[name]}


def _mask_content(redactor: Redactor, _: Connection, row: AnyRow) -> Json:
    # The hash stays, so a conversation that goes on finds the masked message and does not store it anew.
    body = unpack(row.body)
    masked = redactor.content(body)
    return {} if masked == body else {"body": pack(masked)}


def _mask_decision(redactor: Redactor, connection: Connection, row: AnyRow) -> Json:
    body = json.loads(row.body)
    cited = sorted({item["message"] for item in body["evidence"] if (item["message"] or 0) >= 0} - {None})
    messages = load_turns(connection, row.head, cited).values() if cited else ()
    masked = redactor.decision(body, {at: turn.text for at, turn in zip(cited, messages, strict=False)})
    texts = {name: row._mapping[name] for name in ("note", "user_id", "conversation")}
    own = {name: text and redactor.text(text) for name, text in texts.items()}
    # Each value by itself too, for a pattern that is anchored.
    own["arguments"] = row.arguments and "\n".join(
        map(redactor.text, redactor.text(row.arguments).split("\n"))
    )
    return own | ({} if masked == body else {"body": dump(masked), "reason": masked["reason"]})


def _mask_approval(redactor: Redactor, _: Connection, row: AnyRow) -> Json:
    return {} if row.payload is not None else {"call": dump(redactor.call(json.loads(row.call)))}
