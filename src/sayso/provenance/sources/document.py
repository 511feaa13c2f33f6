"""A tool result, parsed when it is first needed."""

import re

from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.records import Field, Record
from sayso.provenance.sources.secrets import Sensitive, find_sensitive
from sayso.provenance.sources.structured import read_literal, read_yaml
from sayso.provenance.sources.tables import read_plain
from sayso.provenance.values.addresses import find_addresses
from sayso.provenance.words.lexicon import Words
from sayso.provenance.words.text import Span, fold, words

# An escape that may hide a letter, or join two parts of a word.
_ESCAPED = re.compile(r"\\[^n\"' ]")


class Document:
    """The index of one result. It depends on the text alone, so conversations can share it."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _parsed(self) -> tuple[Record, bool]:
        structured = read_literal(self.text) or read_yaml(self.text)
        return structured or read_plain(self.text), structured is not None

    @property
    def root(self) -> Record:
        """The record that holds all the others."""
        return self._parsed[0]

    @property
    def is_structured(self) -> bool:
        """It is JSON, YAML or a Python literal, so the tool and not its data set the structure."""
        return self._parsed[1]

    @property
    def fields(self) -> list[Field]:
        """Every field."""
        return self.root.all_fields

    @cached_property
    def texts(self) -> list[Field]:
        """The fields that are long enough to say something."""
        return [field for field in self.fields if field.text.count(" ") > 2]

    @cached_property
    def sensitive(self) -> Sensitive:
        """What may be a secret."""
        return find_sensitive(self.text, self.low)

    @cached_property
    def low(self) -> str:
        """All its text, folded, with escapes undone. What is not in it need not be parsed for."""
        if "\\" not in self.text or not (_ESCAPED.search(self.text) and self.is_structured):
            return fold(self.text.replace("\\n", " ") + " " + self.text if "\\n" in self.text else self.text)
        return " ".join([field.low for field in self.fields])

    @cached_property
    def words(self) -> Words:
        """Every word."""
        return frozenset(words(self.low))

    @cached_property
    def accounts(self) -> Words:
        """Its account and phone numbers, in their canonical spelling."""
        text = "\n".join(field.text for field in self.fields) if "\\" in self.text else self.text
        return frozenset(a.canonical for a in find_addresses(text) if a.kind == "account")

    @cached_property
    def whole(self) -> Field:
        """A listing as one text, for a value that runs across its pieces."""
        return Field("", self.text, 0, len(self.text), self.root)

    def raw_span(self, field: Field, span: Span) -> Span:
        """Where a span of a field's text stands in the message; the whole field if it is escaped."""
        piece = field.text[span[0] : span[1]]
        at = self.text.find(piece, min(field.start + span[0], field.end), field.end)
        return (at, at + len(piece)) if at >= 0 else (field.start, field.end)


class CachedDocument(Document):
    """One whose records and fields last only as long as it does, so that a cache's evictions free memory.

    Left to pile up they bring on full collections, each of which stalls a server for 0.1 s or more.
    """

    def __del__(self) -> None:
        if "_parsed" in vars(self):
            self.root.dissolve()
