"""The user's clauses, each with its mood: an order, a question, a hold ("leave it") or a remark."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from sayso.core import Evidence
from sayso.models.encoder import Encoder
from sayso.provenance.sources.context import Turn
from sayso.provenance.words.text import Span, fold, words

MOODS = ("order", "question", "hold", "remark")
WEIGHTS = Path(__file__).with_name("moods.json")

_MOST_CLAUSES = 16
_LONGEST = 400
_SURE_HOLD = 0.7
_CLAUSE = re.compile(r"\w(?:[^.,;!?\n。，、；！？]|[.,](?=\w))*[?？]?")


@dataclass(frozen=True)
class Clause:
    """A stretch of a turn, with the chance of each mood."""

    turn: Turn
    span: Span
    text: str
    order: float
    question: float
    hold: float
    remark: float

    @property
    def holds_back(self) -> bool:
        """It says to leave something alone."""
        return self.hold >= _SURE_HOLD

    def cite(self, argument: str = "") -> Evidence:
        """Evidence for it."""
        return self.turn.cite(argument, self.span)


def cues(text: str) -> set[str]:
    """What a vector blurs and a mood hangs on: small words, the opening, and a question mark."""
    found = words(fold(text))
    marks = {"?"} if text.endswith(("?", "？")) else set()
    return {*found, *marks, *("^" + " ".join(found[:count]) for count in (1, 2, 3))}


@cache
def _head() -> dict[str, Any]:
    import numpy as np

    stored = json.loads(WEIGHTS.read_bytes())
    return {**stored, "weights": np.array(stored["weights"])}


def read_clauses(turns: Sequence[Turn], encoder: Encoder) -> list[Clause]:
    """Every clause of the turns, or none if they are too long to weigh: a part could mislead."""
    import numpy as np

    matches = ((turn, match) for turn in turns for match in _CLAUSE.finditer(turn.speech.text))
    found = list(islice(matches, _MOST_CLAUSES + 1))
    if len(found) > _MOST_CLAUSES or any(len(match.group()) > _LONGEST for _, match in found):
        return []
    head, clauses = _head(), []
    for (turn, match), vector in zip(found, encoder.encode([m.group() for _, m in found]), strict=True):
        known = [head["cues"][cue] for cue in sorted(cues(match.group())) if cue in head["cues"]]
        odds = np.exp(vector @ head["weights"] + head["biases"] + np.sum(known, axis=0))
        clauses.append(Clause(turn, match.span(), match.group(), *map(float, odds / odds.sum())))
    return clauses
