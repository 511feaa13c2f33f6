"""What the gate needs of the program around it."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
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
        """Run work that writes to the database."""
        import asyncio

        return await asyncio.to_thread(work)

    async def read(self, work: Callable[[], T], is_optional: bool = False) -> T:
        """Run work that only reads it. Optional work is not waited for long."""
        return await self.store(work)

    def turn_to_check(self) -> AbstractAsyncContextManager[None]:
        """Wait until a check may run."""
        return nullcontext()

    def seconds_spent(self) -> float:
        """How much of a check's time is gone before it starts."""
        return 0

    def paused(self) -> AbstractContextManager[None]:
        """Wait for the model or a person. No deadline counts that time."""
        return nullcontext()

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
