"""What the gate needs of the program around it."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from sayso.core import Decision
from sayso.reports.text import printable

T = TypeVar("T")
Annotate = Callable[[str, str | int | bool], object]

_log = logging.getLogger("sayso")


class Host:
    """This one serves an agent's own process. A server has threads for its database, and metrics."""

    is_strict = False
    """A failure of the database is raised, in place of a block for each call."""

    async def store(self, work: Callable[[], T], is_record: bool = False) -> T:
        """Run work that waits for the database."""
        import asyncio

        return await asyncio.to_thread(work)

    def step(self, name: str) -> AbstractContextManager[Annotate]:
        """Time a step, and give what notes a fact about it."""
        return nullcontext(lambda *_: None)

    def count(self, decisions: Sequence[Decision]) -> None:
        """These are about to be recorded."""
        for made in decisions:
            if made.outcome != "allow":
                mode, level = ("", logging.INFO) if made.enforced else (" (shadow mode)", logging.WARNING)
                _log.log(level, "%s", printable(f"{made.outcome}{mode} {made.tool}: {made.reason}"))

    def count_hold(self, state: str) -> None:
        """A wait for a person has ended so."""
