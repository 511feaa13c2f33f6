"""A deadline that follows work onto its threads. Python cannot stop a thread, so the work has to look."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Overdue(BaseException):
    """Nobody waits for this work any more. It is no Exception, so that no fallback takes it for bad input."""


_END: ContextVar[list[float] | None] = ContextVar("deadline", default=None)


@contextmanager
def deadline(moment: float) -> Iterator[None]:
    """Work that starts in this block ends at this `time.monotonic()`, or when the block is left."""
    token = _END.set(end := [moment])
    try:
        yield
    finally:
        # The threads have copies of the context, which share this list.
        end[0] = -math.inf
        _END.reset(token)


def keep_time() -> None:
    """Raise Overdue if the deadline has passed. Call it wherever work grows with the input."""
    if (end := _END.get()) and time.monotonic() > end[0]:
        raise Overdue


def seconds_left(most: float) -> float:
    """How long a wait may last."""
    return max(min(most, end[0] - time.monotonic()), 0) if (end := _END.get()) else most
