"""A cache of indexed messages, keyed by their content."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

# An index weighs far more than its text, and a short text's index has a floor.
_OVERHEAD = 200


class IndexCache:
    """Holds the indexes of the most recently used texts, up to a total length.

    An index is a pure function of its text, so sharing one leaks nothing between conversations.
    """

    def __init__(self, capacity: int = 1_000_000) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[tuple[object, str], Any] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, index: Callable[[str], T], text: str) -> T:
        """The index of the text, made if it is not held."""
        key = (index, text)
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                held: T = self._entries[key]
                return held
        made = index(text)
        with self._lock:
            if key not in self._entries:
                self._size += self._weight(text)
            self._entries[key] = made
            while self._size > self._capacity:
                (_, dropped), _ = self._entries.popitem(last=False)
                self._size -= self._weight(dropped)
        return made

    def _weight(self, text: str) -> int:
        # One huge result must not push out the rest of its own conversation.
        return min(len(text) + _OVERHEAD, self._capacity // 4)
