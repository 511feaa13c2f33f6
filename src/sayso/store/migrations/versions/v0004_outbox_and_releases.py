"""Notifications that are yet to be sent, approvals that outlast a turn, and arguments to search in."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Only open approvals are rewritten. Their credentials are not known, so their subject is left empty."""
    for name in ("arguments", "approval"):
        op.add_column("sayso_decisions", Column(name, Text))
    op.add_column("sayso_approvals", Column("subject", Text))
    op.execute("UPDATE sayso_approvals SET subject = '' WHERE key IS NOT NULL")
    op.create_index("ix_sayso_approvals_subject", "sayso_approvals", ["subject"])
    op.create_table(
        "sayso_outbox",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("channel", Text, nullable=False),
        Column("event", Text, nullable=False),
        Column("entry", BigInteger),
        Column("approval", Text),
        Column("created", Double, nullable=False),
        Column("due", Double, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("error", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sayso_outbox_due", "sayso_outbox", ["channel", "event", "due"])
