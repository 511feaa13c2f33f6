"""The tables as they are today. A change here needs a file in migrations/versions, and a new VERSION."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

VERSION = "0004"
VERSION_TABLE = "sayso_version"


class Words(TypeDecorator[str]):
    """Text from outside. PostgreSQL refuses a NUL, and neither database takes a lone surrogate."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        """Spell those characters out."""
        if value is None:
            return None
        return value.replace("\0", "\\u0000").encode("utf-8", "backslashreplace").decode()


# Only a column of this exact type counts up by itself in SQLite.
_Serial = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()

# A message or a list of tools, stored once however many conversations hold it.
contents = Table(
    "sayso_contents",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

# A conversation is its last turn, and each turn points to the one before it.
turns = Table(
    "sayso_turns",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("parent", Text),
    Column("position", Integer, nullable=False),
    Column("content", Text, nullable=False),
    sqlite_with_rowid=False,
)

# `body` is the whole decision. The columns that repeat parts of it are there to filter by.
decisions = Table(
    "sayso_decisions",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("way_in", Words, nullable=False),
    Column("head", Text, index=True),
    Column("tools", Text),
    Column("guard", Words, nullable=False),
    Column("tool", Words),
    Column("outcome", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Words, nullable=False),
    Column("body", Text, nullable=False),
    Column("label", Text),
    Column("wrong", Boolean),
    Column("note", Words),
    Column("reviewer", Words),
    Column("user_id", Words, index=True),
    Column("tenant", Words, index=True),
    Column("conversation", Words, index=True),
    Column("roles", Text),
    Column("rule", Words),
    Column("policy", Text),
    Column("version", Text),
    # The values of the judged call, to search in.
    Column("arguments", Words),
    # Set on the check that released an approved call.
    Column("approval", Text),
    sqlite_autoincrement=True,
)

# `key` is cleared when an approval is used or expires, so that the same call can be asked about anew.
# `subject` is the key less the history, and finds the approval once the conversation has moved on.
approvals = Table(
    "sayso_approvals",
    metadata,
    Column("id", Words, primary_key=True),
    Column("key", Text, index=True, unique=True),
    Column("request", Text, nullable=False, index=True),
    Column("owner", Text, nullable=False),
    Column("decision", BigInteger, index=True),
    Column("state", Text, nullable=False, index=True),
    Column("created", Double, nullable=False),
    Column("expires", Double, nullable=False),
    Column("answered", Double),
    Column("reviewer", Words),
    Column("call", Text, nullable=False),
    Column("payload", Text),
    Column("subject", Text, index=True),
)

# A notification that is yet to be sent. Moving `due` ahead is both its lease and its wait after a failure.
outbox = Table(
    "sayso_outbox",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("entry", BigInteger),
    Column("approval", Text),
    Column("created", Double, nullable=False),
    Column("due", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", Words),
    Index("ix_sayso_outbox_due", "channel", "event", "due"),
    sqlite_autoincrement=True,
)

tokens = Table(
    "sayso_tokens",
    metadata,
    Column("name", Words, primary_key=True),
    Column("hash", Text, nullable=False, index=True, unique=True),
    Column("created", Double, nullable=False),
    Column("tenant", Words),
)

# What each released call added to a limit's total. A double holds whole millionths, and no sum overflows it.
charges = Table(
    "sayso_charges",
    metadata,
    Column("key", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("expires", Double, nullable=False),
    Column("amount", Double, nullable=False),
    Index("ix_sayso_charges_key", "key", "time"),
)
