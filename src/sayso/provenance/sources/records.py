"""Fields and records: what a tool result is made of."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sayso.core.deadline import keep_time
from sayso.provenance.lazy import cached_property
from sayso.provenance.values.addresses import Address, find_addresses
from sayso.provenance.values.dates import Clock, Moment, When, as_moment, find_dates, find_times
from sayso.provenance.values.numbers import Number, as_number, find_numbers
from sayso.provenance.words.lexicon import NONE, Words, terms
from sayso.provenance.words.text import Span, blank, fold, has_digit, key_words, sentences

if TYPE_CHECKING:
    from sayso.provenance.sources.passages import Passage

# A field of more words than this is prose: it describes its record, and does not name it.
LABEL_WORDS = 10


class Field:
    """One value of a result. `text` is unescaped; `start` and `end` count in the raw message."""

    def __init__(self, key: str, text: str, start: int, end: int, record: "Record") -> None:
        self.key = key
        self.text = text
        self.low = fold(text)
        self.start = start
        self.end = end
        self.record = record
        self.key_words = key_words(key)
        self.is_prose = text.count(" ") >= LABEL_WORDS or ("\n" in text and "\n" in text.strip())
        """It is too long to be a name."""

    @cached_property
    def bare_length(self) -> int:
        """Its length without the spaces and slashes at either end."""
        return len(self.low.strip(" \n/"))

    @cached_property
    def terms(self) -> Words:
        """The topic words of its value. The last four digits count, as in "the card ending 7334"."""
        if self.moment:
            return frozenset([str(self.moment.day.year)]) if self.moment.day else NONE
        found = terms(self.low)
        endings = [term[-4:] for term in found if len(term) > 4 and term[-4:].isdigit()]
        return found.union(endings) if endings else found

    @cached_property
    def moment(self) -> Moment | None:
        """Its value, if that is a date or time."""
        return as_moment(self.low) if len(self.low) <= 40 and has_digit(self.low) else None

    @cached_property
    def number(self) -> float | None:
        """Its value, if that is a number."""
        return as_number(self.low) if len(self.low) <= 40 else None

    @cached_property
    def numbers(self) -> list[Number]:
        """The numbers in its text, but for those in dates and addresses."""
        if not has_digit(self.low):
            return []
        spans = [item.span for item in self.addresses] + [w.span for w in self.dates if not w.is_relative]
        return find_numbers(blank(self.low, spans), english=False)

    @cached_property
    def dates(self) -> list[When]:
        """The days that its text names."""
        return [] if self.low.isdigit() else find_dates(self.low)

    @cached_property
    def times(self) -> list[Clock]:
        """The times of day that its text names."""
        return find_times(self.low)

    @cached_property
    def addresses(self) -> list[Address]:
        """The addresses in it."""
        return find_addresses(self.text)

    @cached_property
    def passages(self) -> list[Span]:
        """Its sentences and lines."""
        return sentences(self.text) or [(0, len(self.text))]

    @cached_property
    def read(self) -> "dict[int, Passage]":
        """The passages that have been looked at, by their number."""
        return {}

    def passage_number(self, position: int) -> int:
        """Which passage holds a position."""
        return max(bisect_right(self.passages, position, key=lambda span: span[0]) - 1, 0)


class Record:
    """A row, object or list item. Its `peers` are the records that could be mistaken for it."""

    is_list = False
    is_bare = False
    """It stands for one plain value: an item of a list, or an entry of a map."""

    def __init__(self, parent: "Record | None" = None, key: str = "", step: str | None = None) -> None:
        self.parent = parent
        self.key = key
        self.step = step if step is not None else len(parent.children) if parent else 0
        """Its key in the object that holds it, or its position in a list."""
        self.fields: list[Field] = []
        self.children: list[Record] = []
        self.peers: list[Record] = []
        if parent:
            parent.children.append(self)

    def add(self, key: str, text: str, start: int, end: int) -> Field:
        """Give the record a field."""
        keep_time()
        self.fields.append(Field(key, text, start, end, self))
        return self.fields[-1]

    def join(self, peers: "list[Record]") -> "Record":
        """Make the record one of a list."""
        self.peers = peers
        peers.append(self)
        return self

    def dissolve(self) -> None:
        """Empty it and all inside it. They point at each other, so only a full collection could free them."""
        stack = [self]
        while stack:
            record = stack.pop()
            stack += record.children
            for part in (*record.fields, record):
                vars(part).clear()

    def lineage(self) -> "Iterator[Record]":
        """The record, and then each that holds it."""
        record: Record | None = self
        while record:
            yield record
            record = record.parent

    @cached_property
    def all_fields(self) -> list[Field]:
        """Its fields, and those of the records inside it."""
        if not self.children:
            return self.fields
        found: list[Field] = []
        stack = [self]
        while stack:
            record = stack.pop()
            found += record.fields
            stack += reversed(record.children)
        return found

    @cached_property
    def keys(self) -> Words:
        """The keys of its own fields."""
        return frozenset([field.key for field in self.fields])

    @cached_property
    def moments(self) -> list[Moment]:
        """The values that are dates or times, in it and in the records inside it."""
        return [field.moment for field in self.all_fields if field.moment]

    @cached_property
    def label_terms(self) -> Words:
        """The words that name it. A flag that is set lends it the flag's name."""
        labels = [field for field in self.all_fields if not field.is_prose]
        return NONE.union(*[terms(" ".join(f.key_words)) if f.low == "true" else f.terms for f in labels])

    @cached_property
    def all_terms(self) -> Words:
        """The words that name or describe it."""
        return self.label_terms.union(*(field.terms for field in self.all_fields if field.is_prose))
