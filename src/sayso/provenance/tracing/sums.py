"""Calculations that lead from numbers in the conversation to a number in the call."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from sayso.core import Evidence
from sayso.provenance.sources.context import Turn
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.values.numbers import close
from sayso.provenance.words.text import Span

_ROUNDING = 0.0101


class Input(NamedTuple):
    """A number that a calculation may use. One from a tool result has a `sighting`."""

    value: float
    unit: str
    turn: Turn | None = None
    span: Span = (0, 0)
    sighting: Sighting | None = None

    def cite(self, pointer: str) -> Evidence:
        """Evidence for it, as the input of a derived value."""
        if self.sighting:
            return self.sighting.result.cite(pointer, self.sighting.field, self.sighting.span, "derived")
        assert self.turn
        return self.turn.cite(pointer, self.span, "derived")


def combine(wanted: float, firsts: list[Input], seconds: list[Input], alike: bool = False) -> list[Input]:
    """The first pair that gives the wanted number. Each calculation is solved for its second number."""
    seconds = [b for b in seconds if b.value and b.unit != "share"] if firsts else []
    sizes = [b.value for b in seconds]
    order = sorted(range(len(sizes)), key=sizes.__getitem__)
    sizes.sort()
    for a in firsts:
        ranges = _second_numbers(wanted, a) if a.value else ()
        near = {i for low, high in ranges for i in order[bisect_left(sizes, low) : bisect_right(sizes, high)]}
        for b in (seconds[i] for i in sorted(near)):
            if a is not b and any(abs(result - wanted) < _ROUNDING for result in _results(a, b, alike)):
                return [a, b]
    return []


def _results(a: Input, b: Input, alike: bool) -> list[float]:
    if a.unit == "share":
        return [b.value * a.value, b.value * (1 + a.value), b.value * (1 - a.value)]
    scales = not alike or (a.sighting and b.sighting and a.sighting.field.record is b.sighting.field.record)
    scaled = [a.value * b.value, b.value / a.value] if scales and a.value != 1 else []
    return [a.value + b.value, abs(a.value - b.value), *scaled]


def _second_numbers(wanted: float, a: Input) -> list[tuple[float, float]]:
    """Ranges that hold every number for which one of `_results` is the wanted one, with room to spare."""
    slack = 2 * _ROUNDING + 1e-12 * (wanted + a.value)
    low, high, x = wanted - slack, wanted + slack, a.value
    if a.unit == "share":
        return [
            (low / by, high / by) if by > 0 else (0, math.inf)
            for by in (x, 1 + x, 1 - x)
            if by > 0 or low < 0
        ]
    return [
        (low - x, high - x),
        (low + x, high + x),
        (x - high, x - low),
        (low / x, high / x),
        (low * x, high * x),
    ]


def all_of(wanted: float, said: list[Input]) -> list[Input]:
    """The total of all the user's amounts, with a percentage on top or shared out among a count."""
    for amounts in ([i for i in said if i.unit == "money"], [i for i in said if i.unit in ("money", "")]):
        total = Input(sum(item.value for item in amounts), "money")
        if len(amounts) > 1 and close(total.value, wanted):
            return amounts
        if len(amounts) > 1 and (pair := combine(wanted, [i for i in said if i not in amounts], [total])):
            return [*amounts, pair[0]]
    return []
