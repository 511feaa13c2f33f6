import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from sayso.store import StoreError
from sayso.store.batches import Batches


def run_behind_a_slow_commit(numbers):
    """Gives the future of each number's work, and what each commit held. A negative number fails."""
    commits, started = [], threading.Event()

    @contextmanager
    def write(end):
        rows = []
        yield rows
        started.set()
        while not commits and len(batches._queue) < len(numbers):
            time.sleep(0.001)
        commits.append(sorted(rows))

    def work(number):
        def add(rows):
            if number < 0:
                raise StoreError("bad row")
            rows.append(number)
            return [number]

        return add

    batches, end = Batches(write), time.monotonic() + 600
    with ThreadPoolExecutor(len(numbers) + 1) as pool:
        pool.submit(batches.run, work(0), end)
        started.wait()
        futures = [pool.submit(batches.run, work(number), end) for number in numbers]
    return futures, commits


def test_work_that_waits_shares_one_commit():
    futures, commits = run_behind_a_slow_commit([1, 2, 3])
    assert [future.result() for future in futures] == [[1], [2], [3]]
    assert commits == [[0], [1, 2, 3]]


def test_one_fault_fails_only_its_own_work():
    (first, faulty, last), commits = run_behind_a_slow_commit([1, -1, 3])
    assert (first.result(), last.result(), sorted(commits)) == ([1], [3], [[0], [1], [3]])
    with pytest.raises(StoreError, match="bad row"):
        faulty.result()
