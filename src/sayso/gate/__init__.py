"""The one path of a live call: history, deadline, guard, limits, approval, record, retries."""

from sayso.gate.gate import Gate, Identify
from sayso.gate.ruling import MOST_REFUSALS, RefusedError, Ruling

__all__ = ["MOST_REFUSALS", "Gate", "Identify", "RefusedError", "Ruling"]
