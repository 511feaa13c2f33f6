"""The learned scorer: the weights of a part's features add up to its log odds. Scoring needs no library."""

import json
import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from itertools import repeat
from typing import Any

from sayso.guards.action.features import Features

FORMAT, VERSION = "sayso.scorer", 1
# A call that was weighed is never quite certain, so that 0 and 1 stay with reads and guarantees.
_LEAST = 0.0001


class Scorer:
    """The weights, and the thresholds that go with them."""

    def __init__(self, fitted: Mapping[str, Any]) -> None:
        self.ask_above: float = fitted["ask_above"]
        self.block_above: float = fitted["block_above"]
        self._weights: dict[str, float] = fitted["weights"]

    def adapted(self, weights: Mapping[str, float], ask_above: float | None = None) -> "Scorer":
        """The scorer with further weights, and perhaps another threshold for asking."""
        ask = self.ask_above if ask_above is None else ask_above
        limits = {"ask_above": ask, "block_above": max(ask, self.block_above)}
        return Scorer({**limits, "weights": {**self._weights, **weights}})

    def odds(self, features: Features) -> float:
        """The log odds. The sum is exact, so that it does not depend on the order of a set."""
        return math.fsum(map(self._weights.get, features, repeat(0.0)))

    def risk(self, features: Features) -> float:
        """The chance that this part makes the call unwanted, if half of all calls were."""
        chance = 1 / (1 + math.exp(-self.odds(features)))
        return round(min(max(chance, _LEAST), 1 - _LEAST), 4)


@cache
def packaged_scorer() -> Scorer:
    """The weights that ship with Sayso."""
    return Scorer(json.loads(files(__package__).joinpath("weights.json").read_bytes()))
