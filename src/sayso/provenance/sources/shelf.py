"""Sources in order, searchable in a time that does not grow with the conversation."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

from sayso.provenance.words.lexicon import Words


class _Source(Protocol):
    @property
    def index(self) -> int: ...

    def has(self, needed: Words) -> bool: ...

    @property
    def words(self) -> Words: ...

    @property
    def accounts(self) -> Words: ...


T = TypeVar("T", bound=_Source)

# A check makes a few searches, for which a scan is cheaper than an index. A whole trace makes many.
_SCANS = 32


class _Index(Generic[T]):
    def __init__(self, items: list[T], keys: Callable[[T], Words], has: Callable[[T, Words], bool]) -> None:
        self._items = items
        self._keys = keys
        self._has = has
        self._postings: dict[str, list[T]] = {}
        self._indexed = 0
        self._searches = 0

    def search(self, needed: Words, limit: int) -> list[T]:
        self._searches += 1
        candidates = self._items
        if needed and self._searches > _SCANS and len(candidates) > _SCANS:
            self._catch_up()
            candidates = min((self._postings.get(key, []) for key in needed), key=len)
        found = []
        for item in reversed(candidates):
            if self._has(item, needed):
                found.append(item)
                if len(found) == limit:
                    break
        return found

    def _catch_up(self) -> None:
        for item in self._items[self._indexed :]:
            for key in self._keys(item):
                self._postings.setdefault(key, []).append(item)
        self._indexed = len(self._items)


class Shelf(Generic[T]):
    """The sources of one sort. Append to `items`."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self._by_word = _Index(self.items, attrgetter("words"), lambda item, needed: item.has(needed))
        self._by_account = _Index(
            self.items, attrgetter("accounts"), lambda item, needed: needed <= item.accounts
        )

    def having(self, wanted: Iterable[str], limit: int = 48, account: str = "") -> list[T]:
        """The latest sources that hold all the words, or the account however it is grouped. Newest first."""
        found = self._by_word.search(frozenset(wanted), limit) if self.items else []
        if not account:
            return found
        both = {*found, *self._by_account.search(frozenset([account]), limit)}
        return sorted(both, key=lambda item: -item.index)
