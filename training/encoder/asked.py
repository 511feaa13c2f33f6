"""Examples that carry the encoder's questions, so that traces are read once and answered many times."""

import json
from functools import cache, partial
from pathlib import Path

from sayso.guards.action.engine import Tier
from sayso.guards.action.features import Features
from sayso.guards.action.semantic.questions import Question, dialogue_of
from sayso.guards.action.semantic.tier import Odds, add_meaning, questions_of
from sayso.guards.action.trails import Trail
from sayso.models.claim_encoder import BASES, ClaimEncoder
from sayso.provenance.tracing.case import Case

# A source is answered by an encoder that saw no source of its fold. Any other source goes with the last.
FOLDS = (("agentdyn", "tuning", "star", "hard"), ("agentdojo", "workday", "apibank", "coding"), ())
# It marks a part as one that can be blamed for a bad twin.
_DOUBT = "act_unmeant"


def fold_of(source: str) -> int:
    return next((number for number, fold in enumerate(FOLDS) if source in fold), len(FOLDS) - 1)


@cache
def encoders_without(folder: Path, fold: int) -> dict[str, Odds]:
    return {language: ClaimEncoder(language, folder / language / f"{fold}.npz").odds for language in BASES}


def tier_without(folder: Path, source: str) -> Tier:
    """The tier on encoders that never saw the source. It keeps every answer, since benchmarks ask again."""

    def remembering(odds: Odds) -> Odds:
        kept = cache(odds)
        return lambda turns, claims: kept(tuple(turns), tuple(claims))

    encoders = encoders_without(folder, fold_of(source))
    return partial(add_meaning, {language: remembering(odds) for language, odds in encoders.items()})


def note_questions(case: Case, trails: list[Trail], features: list[Features]) -> list[Features]:
    """A tier that writes each question down as a feature, and answers none."""
    dialogue, questions = dialogue_of(case), questions_of(case, trails)
    return [
        seen | {_DOUBT, "?" + json.dumps([dialogue, question])} if question else seen
        for seen, question in zip(features, questions, strict=True)
    ]


def asked_in(part: Features) -> tuple[tuple, Question] | None:
    return next((_read(name) for name in part if name[0] == "?"), None)


def unasked(part: Features) -> Features:
    """The part as the default guard sees it."""
    return frozenset(name for name in part if name[0] != "?" and name != _DOUBT)


@cache
def _read(note: str) -> tuple[tuple, Question]:
    turns, (topic, claim, rivals) = json.loads(note[1:])
    return tuple(map(tuple, turns)), Question(topic, claim, tuple(rivals))
