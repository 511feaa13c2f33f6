"""Conversations as chains of turns, so that a longer one stores only what is new."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import CTE, Connection, Select, Text, bindparam, literal, select

from sayso.core import Message, Tool
from sayso.store import codec
from sayso.store.database import Database
from sayso.store.redaction import Redactor
from sayso.store.schema import contents, turns

# Most requests add a few turns to a stored conversation, so the search starts with the last few.
_FIRST_LOOK, _LATER_LOOKS = 8, 500
_LAST_KNOWN = (
    select(turns.c.position)
    .where(turns.c.hash.in_(bindparam("hashes", expanding=True)))
    .order_by(turns.c.position.desc())
    .limit(1)
)
_HAS_CONTENT = select(contents.c.hash).where(contents.c.hash == bindparam("hash"))


class Chain:
    """The hashes of a conversation, worked out before any lock is taken. `head` stands for all of it."""

    def __init__(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> None:
        self._messages = messages
        self._contents = [codec.message_digest(message) for message in messages]
        self._turns: list[str] = []
        self._packed: dict[str, str] = {}
        self.head: str | None = None
        for content in self._contents:
            self.head = codec.digest(f"{self.head}{content}")
            self._turns.append(self.head)
        self._tools = codec.tools_to_json(tools)
        self.tools = codec.digest(codec.dump(self._tools)) if tools else None

    def pack_ahead(self, database: Database, redactor: Redactor) -> None:
        """Mask and compress the long messages that are new, while no lock is held."""
        long = [at for at, message in enumerate(self._messages) if len(message.text) >= codec.LONG_CHARS]
        if long:
            with database.read() as connection:
                stored = self._stored(connection)
            for at in (at for at in long if at >= stored):
                body = redactor.content(codec.message_to_json(self._messages[at]))
                self._packed[self._contents[at]] = codec.pack(body)

    def save(self, database: Database, connection: Connection, redactor: Redactor) -> None:
        """Store the turns and tools that are not there yet."""
        fresh = range(self._stored(connection), len(self._turns))
        bodies = {self._contents[index]: codec.message_to_json(self._messages[index]) for index in fresh}
        if self.tools and connection.scalar(_HAS_CONTENT, {"hash": self.tools}) is None:
            bodies[self.tools] = self._tools
        # Writers that insert in one order cannot deadlock.
        if bodies:
            rows = [
                {"hash": key, "body": self._packed.get(key) or codec.pack(redactor.content(bodies[key]))}
                for key in sorted(bodies)
            ]
            connection.execute(database.insert_missing(contents), rows)
        if fresh:
            connection.execute(database.insert_missing(turns), [self._turn(index) for index in fresh])

    @property
    def heads(self) -> list[str | None]:
        """The head of the first n messages, at index n."""
        return [None, *self._turns]

    def earlier_heads(self) -> Iterator[list[str]]:
        """The heads that the conversation has had, in batches, the latest first."""
        for end in range(len(self._turns), 0, -_LATER_LOOKS):
            yield self._turns[max(end - _LATER_LOOKS, 0) : end]

    def _stored(self, connection: Connection) -> int:
        """How many turns are stored. A stored turn implies all of those before it."""
        end, size = len(self._turns), _FIRST_LOOK
        while end > 0:
            last = connection.scalar(_LAST_KNOWN, {"hashes": self._turns[max(end - size, 0) : end]})
            if last is not None:
                return int(last) + 1
            end, size = end - size, _LATER_LOOKS
        return 0

    def _turn(self, index: int) -> dict[str, Any]:
        parent = self._turns[index - 1] if index else None
        return {
            "hash": self._turns[index],
            "parent": parent,
            "position": index,
            "content": self._contents[index],
        }


def turns_of(heads: Select[Any]) -> CTE:
    """Every turn of the conversations that end at these heads, once each."""
    chain = select(turns).where(turns.c.hash.in_(heads)).cte(recursive=True)
    return chain.union(select(turns).join(chain, turns.c.hash == chain.c.parent))


def load_turns(
    connection: Connection, head: str | None, positions: Collection[int] | None = None
) -> dict[str, Message]:
    """The messages of a conversation, or those at `positions`, in order, by their turns' hashes."""
    chain = turns_of(select(literal(head, Text)))
    query = select(chain.c.hash, contents.c.body).join(contents, contents.c.hash == chain.c.content)
    if positions is not None:
        query = query.where(chain.c.position.in_(positions))
    rows = connection.execute(query.order_by(chain.c.position))
    return {row.hash: codec.message_from_json(codec.unpack(row.body)) for row in rows}


def find_call(messages: Sequence[Message], call_id: str | None) -> tuple[int, int] | None:
    """The message that holds a judged call, and the call's place in it. Some hosts reuse ids each turn."""
    for index in reversed(range(len(messages))):
        if places := [place for place, call in enumerate(messages[index].calls) if call.id == call_id]:
            return (index, places[0]) if len(places) == 1 else None
    return None


def load_tools(connection: Connection, key: str | None) -> list[Tool]:
    """The tools that were on offer."""
    body = connection.scalar(select(contents.c.body).where(contents.c.hash == key))
    return codec.tools_from_json(codec.unpack(body)) if body else []
