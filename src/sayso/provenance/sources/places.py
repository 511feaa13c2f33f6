"""Where a field stands: in the whole result, and in the record that the result is about."""

from collections.abc import Collection

from sayso.provenance.sources.records import Field, Record
from sayso.provenance.words.lexicon import FIELDS
from sayso.provenance.words.text import has_digit

Steps = tuple[str | int, ...]
"""Keys, and positions in lists."""


def top_of(root: Record) -> Record:
    """The result's one value. Several, as in a table or in JSON Lines, count as a list."""
    return root.children[0] if len(root.children) == 1 and not root.fields else root


def main_records(root: Record, keys: Collection[str]) -> frozenset[Record]:
    """The records that a result is about: its one object, or the items of its one list.

    A wrapper is looked through only if it holds nothing else but paging and status, and none of a
    record's `keys`. An object with data of its own is a record, and what is nested in it may be anyone's.
    """
    record = top_of(root)
    while record is not root and not record.is_list:
        inner = [child for child in record.children if child.is_list] or record.children
        has_data = any(field.key and not field.key_words <= FIELDS["wrapping"] for field in record.fields)
        if has_data or any(key in keys for key in (*record.keys, *(c.step for c in record.children))):
            return frozenset([record])
        if inner and all(has_digit(str(child.step)) or "@" in str(child.step) for child in inner):
            return frozenset(inner)
        if len(inner) != 1:
            return frozenset([record])
        record = inner[0]
    return frozenset(record.children)


def steps_to(field: Field, start: frozenset[Record]) -> Steps | None:
    """The way to a field from the nearest of these records. None if none of them holds it."""
    steps: list[str | int] = [field.key] if field.key and not field.record.is_bare else []
    for record in field.record.lineage():
        if record in start:
            return tuple(reversed(steps))
        steps.append(record.step)
    return None
