"""Plain words for what was found."""

import tomllib
from importlib.resources import files

from sayso.provenance.tracing.facts import PLAIN, Facts
from sayso.provenance.values.arguments import Value

TABLE = tomllib.loads(files(__package__).joinpath("facts.toml").read_text(encoding="utf-8"))
DOUBTS: dict[str, tuple[str, str]] = {
    name: (kind, wording) for kind, table in TABLE["doubts"].items() for name, wording in table.items()
}
"""For each fact that can be the reason for a stop, the decision's `kind` and its wording."""


def short(text: str, limit: int = 60) -> str:
    """Text for a reason: on one line, and cut."""
    flat = " ".join(text[: limit * 2].split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def show(value: Value) -> str:
    """A value as a reason names it."""
    if value.operand and value.kind == "flag":
        return f"--{value.key}"
    if value.embedded or value.operand:
        return f'"{short(value.text)}" in {short(value.pointer.rpartition("/")[2])}'
    return f'{short(value.name)} "{short(value.text)}"'


def explain(doubt: str, facts: Facts, value: Value | None, tool: str) -> tuple[str, str]:
    """The `kind` and the reason for a stop."""
    kind, wording = DOUBTS[doubt]
    if "urges" in facts:
        wording = TABLE["urged"].get(doubt, wording)
    other = short(facts.get(doubt, PLAIN).other)
    return kind, wording.format(value=show(value) if value else "the call", tool=short(tool), other=other)
