"""The totals that limits are held against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

# Amounts are whole millionths, so that cents add up exactly.
UNIT = 1_000_000


@dataclass(frozen=True, slots=True)
class Charge:
    """An `amount` to add to the total under `key`, which may be `most` in any `seconds`.

    One that is not `binding` is added even past that.
    """

    key: str
    amount: int
    most: int
    seconds: float
    is_binding: bool = True


class Tally(Protocol):
    """Keeps the totals. `Store.limits` is one."""

    def spend(self, charges: Sequence[Charge], *, dry: bool = False) -> list[int]:
        """Each total before its charge. In the same step, unless `dry`, adds them all if they all `fit`."""
        ...


def fit(charges: Sequence[Charge], totals: Sequence[int]) -> bool:
    """No binding charge takes its total past the limit."""
    return all(
        total + charge.amount <= charge.most or not charge.is_binding
        for charge, total in zip(charges, totals, strict=True)
    )
