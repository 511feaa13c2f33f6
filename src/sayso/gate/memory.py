"""A client sends its whole history with every request, so what was learnt of a message is worth keeping."""

import hashlib
import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memory(Generic[T]):
    """The most recently used values."""

    def __init__(self, size: int = 4096) -> None:
        self._size = size
        self._values: dict[Hashable, T] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        """The value, if it is still kept."""
        with self._lock:
            if (value := self._values.pop(key, None)) is not None:
                self._values[key] = value
        return value

    def put(self, key: Hashable, value: T) -> None:
        """Keep a value, and forget the oldest if there are too many."""
        with self._lock:
            self._values[key] = value
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]


def fingerprint(content: str | bytes | None) -> str:
    """What stands for a text or a file in a key."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content or b""
    return hashlib.sha256(data).hexdigest()
