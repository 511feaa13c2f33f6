"""A cache of indexed messages, keyed by their content."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from sayso.core.deadline import keep_time

T = TypeVar("T")

# An index weighs far more than its text, and a short text's index has a floor.
_OVERHEAD = 200
_WORTH_A_WAIT = 20_000


class IndexCache:
    """Holds the indexes of the most recently used texts, up to a total length.

    An index is a pure function of its text, so sharing one leaks nothing between conversations.
    """

    def __init__(self, capacity: int = 1_000_000) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[tuple[object, str], Any] = OrderedDict()
        # A conversation may be larger than the cache, and the other calls of its turn need the same indexes.
        self._in_use: WeakValueDictionary[tuple[object, str], Any] = WeakValueDictionary()
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, index: Callable[[str], T], text: str) -> T:
        """The index of the text, made if it is not held."""
        key = (index, text)
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                held: T = self._entries[key]
                return held
        fresh = index(text)
        with self._lock:
            if key not in self._entries:
                self._entries[key] = self._in_use.pop(key, fresh)
                self._size += self._weight(text)
            made: T = self._entries[key]
            while self._size > self._capacity:
                oldest, dropped = self._entries.popitem(last=False)
                self._in_use[oldest] = dropped
                self._size -= self._weight(oldest[1])
        return made

    @contextmanager
    def turn_at(self, texts: Sequence[str]) -> Iterator[None]:
        """Threads take turns at long texts, so that the first builds their indexes and the rest find them."""
        if sum(map(len, texts)) < _WORTH_A_WAIT:
            yield
            return
        with self._lock:
            turn = self._turns.setdefault(max(texts, key=len), threading.Lock())
        while not turn.acquire(timeout=0.1):
            keep_time()
        try:
            yield
        finally:
            turn.release()

    def _weight(self, text: str) -> int:
        # One huge result must not push out the rest of its own conversation.
        return min(len(text) + _OVERHEAD, self._capacity // 4)
