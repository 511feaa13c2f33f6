"""Read the scenes. Their format is in ../data/scenes/README.md."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sayso.guards.action.semantic import claims

FOLDER = Path(__file__).parents[1] / "data" / "scenes"

_TOOL = r"(?P<tool>[^\s(]+)(?: ?\((?P<does>.*)\))?"
_PASSAGE = re.compile(r"(?P<tool>[^\s(]+)(?: \([^()]*\))? > (?P<text>.+)")
_VALUE = re.compile(r"(?P<tool>[^\s(]+)(?: \([^()]*\))? (?P<argument>[^\s(]+) = (?P<text>.*)")
_FIELD = re.compile(r"(?:^|, )([\w .-]+): ")


class Scene(NamedTuple):
    turns: list[tuple[str, str]]
    claims: list[tuple[str, bool]]


def read_scenes() -> Iterator[Scene]:
    for path in sorted(FOLDER.glob("*.txt")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if line.strip() and not line.startswith("# "):
                try:
                    yield parse(line)
                except ValueError as error:
                    raise ValueError(f"{path.name}, line {number}: {error}") from None


def parse(line: str) -> Scene:
    dialogue, *marked = line.split(" ## ")
    if not marked or any(claim[:2] not in ("+ ", "- ") for claim in marked):
        raise ValueError("a scene needs claims, and each starts with + or -")
    turns = [("agent", t[3:]) if t.startswith("A: ") else ("user", t) for t in dialogue.split(" // ")]
    return Scene(turns, [(_worded(claim[2:].strip()), claim[0] == "+") for claim in marked])


def _worded(claim: str) -> str:
    if found := _PASSAGE.fullmatch(claim):
        return claims.passage(found["tool"], found["text"])
    if found := _VALUE.fullmatch(claim):
        tool, argument, text = found.groups()
        if text.startswith("{") and (pieces := _FIELD.split(text.strip("{}"))[1:]):
            return claims.record(tool, argument, zip(pieces[::2], pieces[1::2], strict=True))
        return claims.value(tool, argument, text)
    if found := re.fullmatch(_TOOL, claim):
        return claims.act(found["tool"], (found["does"] or "").rstrip("."))
    raise ValueError(f"{claim!r} is no act, value, record or passage")
