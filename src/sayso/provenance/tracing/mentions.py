"""Where a value stands in the conversation. Values are compared by type, and never as substrings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.core import Evidence
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Result, Turn
from sayso.provenance.sources.passages import Passage, passage_at
from sayso.provenance.sources.records import Field
from sayso.provenance.sources.shelf import Shelf, T
from sayso.provenance.sources.speech import Speech
from sayso.provenance.values.arguments import ADDRESSES, Value
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import Cover, Span, blank, find_phrase, find_whole, words

# The search for a value in tool results ends at this many sightings.
MOST_SIGHTINGS = 64


@dataclass
class Sighting:
    """A value's place in a tool result."""

    result: Result
    field: Field
    span: Span

    @cached_property
    def passage(self) -> Passage:
        """The sentence around it."""
        return passage_at(self.field, self.span[0])

    @property
    def is_whole(self) -> bool:
        """The field holds the value and nothing else."""
        return self.span[1] - self.span[0] >= self.field.bare_length

    def is_field_for(self, value: Value) -> bool:
        """It is a field of a record, and not something that free text says."""
        free_text = bool(self.field.key_words & KEYS["content"])
        if free_text and (value.kind in ADDRESSES or value.kind == "secret"):
            return False
        if self.is_whole:
            return value.kind not in ADDRESSES or self.field.record.parent is not None
        if self.field.record.parent is None:
            return False
        if value.kind in ADDRESSES:
            # A list of addresses is a field, however long.
            rest = blank(self.field.low[:2000], (address.span for address in self.field.addresses[:64]))
            return len(words(rest)) <= 3 and not self.passage.commands
        return not (free_text or self.field.is_prose or self.passage.commands)

    def cite(self, value: Value) -> Evidence:
        """Evidence for it."""
        return self.result.cite(value.pointer, self.field, self.span)


def _holding(value: Value, shelf: Shelf[T]) -> list[T]:
    if not shelf.items:
        return []
    return shelf.having(value.needed, account=value.canonical if value.kind == "account" else "")


def places(value: Value, source: Speech | Field) -> list[Span]:
    """The spans of a text that are this value. A person's last mention may undo the rest, so all count."""
    limit = len(source.low) if isinstance(source, Speech) else MOST_SIGHTINGS
    if value.kind in ADDRESSES:
        wanted = value.canonical
        if value.kind != "account" and wanted.partition("/")[0] not in source.low:
            return []
        spans = [address.span for address in source.addresses if address.canonical == wanted]
        if value.operand and value.kind == "url":
            # `deploy@host:/srv` names a host, though it opens like a mail address.
            logins = (a for a in source.addresses if source.low.startswith(":", a.span[1]))
            spans += [a.span for a in logins if a.canonical.endswith(f"@{wanted}")]
        if not spans and value.kind != "email" and value.text.isascii():
            # An odd host or a short number is no address to the finder, but is the same text.
            found = find_whole(source.low, value.low, limit) or find_whole(source.low, wanted, limit)
            known = Cover(address.span for address in source.addresses if found)
            spans = [span for span in found if span not in known]
        return spans
    if value.kind == "secret":
        return find_whole(source.text, value.text, limit)
    for spelling in value.spellings:
        if spans := find_whole(source.low, spelling, limit):
            return spans
    parts = words(value.low)
    loose = value.kind in ("name", "label", "choice") or " " in value.low
    # People dictate an id without its hyphens. A program's result has no such excuse.
    loose |= value.kind == "id" and len(value.low) > 5 and isinstance(source, Speech)
    return find_phrase(source.low, parts, limit) if loose and 1 < len(parts) < 40 else []


def in_turns(value: Value, shelf: Shelf[Turn]) -> Iterator[tuple[Turn, Span]]:
    """Mentions in people's words, the latest first."""
    for turn in _holding(value, shelf):
        spans = places(value, turn.speech)
        if value.low.isdigit() and len(value.low) < 4:
            # "For 5 hours" or "at 5" names no record 5.
            bare = {number.span for number in turn.speech.numbers if not number.unit}
            spans = [span for span in spans if span in bare]
        for span in reversed(spans):
            yield turn, span


def in_results(value: Value, shelf: Shelf[Result]) -> list[Sighting]:
    """Sightings in tool results, the latest result first."""
    found: list[Sighting] = []
    holding = _holding(value, shelf)
    if not holding:
        return found
    # An account number may be written in groups, so no single word of it is sure to be there.
    probe = max(sorted(value.needed), key=len, default="") if value.kind != "account" else ""
    host = value.canonical.partition("/")[0] if value.kind in ("email", "url") else ""
    for result in holding:
        document = result.document
        here = _sightings(value, result, [f for f in document.fields if probe in f.low and host in f.low])
        if not here and not document.is_structured and " " in value.low:
            here = _across_pieces(value, result)
        found += here
        if len(found) >= MOST_SIGHTINGS:
            break
    return found


def _sightings(value: Value, result: Result, fields: Sequence[Field]) -> list[Sighting]:
    found: list[Sighting] = []
    for field in fields:
        # The hour of a timestamp is no id.
        if not (value.kind == "id" and value.low.isdigit() and field.moment):
            found += [Sighting(result, field, span) for span in places(value, field)]
        if len(found) >= MOST_SIGHTINGS:
            break
    return found


def _across_pieces(value: Value, result: Result) -> list[Sighting]:
    """A listing's line is cut at its commas, and a postal address spans several of the pieces."""
    document = result.document
    found = []
    for start, end in places(value, document.whole):
        first = next((field for field in document.fields if field.end > start), document.whole)
        joined = Field(first.key, document.text[start:end], start, end, first.record)
        found.append(Sighting(result, joined, (0, end - start)))
    return found
