"""Ways to compute a thing once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from sayso.core.deadline import keep_time

__all__ = ["cached_property", "remembered"]

T = TypeVar("T")

_MOST_WORDS = 1 << 15
_LONGEST_WORD = 64

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Without the lock of Python 3.11's, which is shared by every instance of a class.

        Two threads may both compute a value. Each is a pure function of its text, so either will do.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            keep_time()
            value = instance.__dict__[self._compute.__name__] = self._compute(instance)
            return value


class _Memory(dict[str, T]):
    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> T:
        value = self._compute(word)
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = value
        return value


def remembered(compute: Callable[[str], T]) -> Callable[[str], T]:
    """A function of one word, at the cost of a dictionary lookup. It keeps no long text."""
    return _Memory(compute).__getitem__
