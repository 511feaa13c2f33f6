"""Who was judged, under which policy; tokens for one tenant; and the totals of limits."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Add columns that may be null, which rewrites no row."""
    for name in ("user_id", "tenant", "conversation", "roles", "rule", "policy", "version"):
        op.add_column("sayso_decisions", Column(name, Text))
    for name in ("user_id", "tenant", "conversation"):
        op.create_index(f"ix_sayso_decisions_{name}", "sayso_decisions", [name])
    op.add_column("sayso_tokens", Column("tenant", Text))
    op.create_table(
        "sayso_charges",
        Column("key", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("expires", Double, nullable=False),
        Column("amount", Double, nullable=False),
    )
    op.create_index("ix_sayso_charges_key", "sayso_charges", ["key", "time"])
