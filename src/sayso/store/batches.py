"""Group commit. SQLite has one writer, so threads that each waited for the disk would wait in a row."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sqlalchemy import Connection

Work = Callable[[Connection], list[int]]


@dataclass(slots=True, eq=False)
class _Job:
    work: Work
    finished: bool = False
    result: list[int] | None = None


class Batches:
    """Work that arrives during one commit shares the next. Work that arrives alone never waits for more."""

    def __init__(self, write: Callable[[float], AbstractContextManager[Connection]]) -> None:
        self._write = write
        self._changed = threading.Condition()
        self._queue: list[_Job] = []
        self._busy = False

    def run(self, work: Work, end: float) -> list[int]:
        """Give the work's result once it is committed. Its turn is waited for until the time `end`."""
        job = _Job(work)
        if self._wait(job, end - time.monotonic()):
            self._lead(job, end)
        if job.result is not None:
            return job.result
        # After a rollback or a timeout each tries alone, so that one's fault is not another's error.
        with self._write(end) as connection:
            return work(connection)

    def _wait(self, job: _Job, seconds: float) -> bool:
        """Gives whether this job is to lead the next batch."""
        with self._changed:
            self._queue.append(job)
            self._changed.wait_for(lambda: job.finished or not self._busy, seconds)
            if job not in self._queue:
                self._changed.wait_for(lambda: job.finished)
                return False
            self._queue.remove(job)
            is_leader, self._busy = not self._busy, True
            return is_leader

    def _lead(self, own: _Job, end: float) -> None:
        batch = [own]
        try:
            with self._write(end) as connection:
                # Only now, so that while the database is locked each job can give up in its own time.
                with self._changed:
                    batch, self._queue = [own, *self._queue], []
                results = [job.work(connection) for job in batch]
            for job, result in zip(batch, results, strict=True):
                job.result = result
        except Exception:
            if len(batch) == 1:
                raise
        finally:
            with self._changed:
                for job in batch:
                    job.finished = True
                self._busy = False
                self._changed.notify_all()
