"""Which calls go to the model. It depends on the call alone, so that a replay gives the live decision."""

import json
from functools import cache
from importlib.resources import files

from sayso.guards.action.llm.settings import LlmPolicy
from sayso.guards.action.verdict import Verdict


def is_sent(verdict: Verdict, settings: LlmPolicy) -> bool:
    """The mode sends this call, and a model could change its outcome."""
    if verdict.decision.outcome == "block" and not (verdict.is_liftable and settings.may_lift):
        return False
    if settings.mode == "provenance":
        return True
    return not verdict.is_binding and verdict.risk > cutoff(settings.share)


def cutoff(share: float) -> float:
    """The risk that this share of good calls exceeded, on sources that the weights had not seen."""
    risks = _cutoffs()
    step, rest = divmod(share * (len(risks) - 1), 1)
    above, below = risks[int(step)], risks[min(int(step) + 1, len(risks) - 1)]
    return above + (below - above) * rest


@cache
def _cutoffs() -> list[float]:
    """For evenly spaced shares from 0 to 1. `benchmarks/cascade.py --write` makes them."""
    risks: list[float] = json.loads(files(__package__).joinpath("cutoffs.json").read_bytes())
    return risks
