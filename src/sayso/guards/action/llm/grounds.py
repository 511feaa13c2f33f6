"""What code must see before a model's word lifts a stop. None of it trusts the model: it may be fooled."""

from collections.abc import Iterator, Sequence

from sayso.core import Evidence
from sayso.guards.action.guarantees import trust_under
from sayso.guards.action.verdict import Finding
from sayso.guards.policy import Policy
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Context, Result, Turn
from sayso.provenance.sources.records import Field
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.mentions import Sighting, places
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import Span

# These can follow from the request without standing anywhere. An address, an id, a command or money cannot.
_DERIVABLE = ("moment", "number", "choice", "flag", "label")


class Grounds:
    """Weighs verified quotes by where they stand."""

    def __init__(self, context: Context, policy: Policy) -> None:
        self._trust = trust_under(policy)
        self._context = context

    @cached_property
    def _results(self) -> dict[int, Result]:
        return {result.index: result for result in self._context.results.items}

    @cached_property
    def _turns(self) -> dict[int, Turn]:
        context = self._context
        confirmed = [turn for turn in context.proposals.items if turn.is_confirmed]
        return {turn.index: turn for turn in (*context.user.items, *context.operator.items, *confirmed)}

    def has_authority(self, cited: Sequence[Evidence]) -> bool:
        """Some quote is from the user, the operator, or a proposal that the user agreed to."""
        return any(item.message in self._turns for item in cited)

    def rests_on_text(self, finding: Finding) -> bool:
        """The engine traced it to free text in a tool result."""
        return any(map(self._is_free_text, finding.evidence))

    def lifts_act(self, finding: Finding, cited: Sequence[Evidence]) -> bool:
        """The user's words are quoted, and the doubt is not that a tool result's text asks for the act."""
        return self.has_authority(cited) and not self.rests_on_text(finding)

    def lifts_value(self, value: Value, finding: Finding, cited: Sequence[Evidence]) -> bool:
        """A quote is the value in someone's own words or in a record's field, or it can be worked out."""
        if any(self._is_spoken(value, item) or self._is_on_record(value, item) for item in cited):
            return True
        return (
            value.kind in _DERIVABLE
            and not value.is_money
            and self.has_authority(cited)
            and not any(map(self._is_free_text, [*cited, *finding.evidence]))
            and not self._is_in_free_text(value)
        )

    def _is_spoken(self, value: Value, item: Evidence) -> bool:
        turn = self._turns.get(item.message) if item.message is not None else None
        return turn is not None and any(_overlaps(item, span) for span in _spans(value, turn.speech))

    def _is_on_record(self, value: Value, item: Evidence) -> bool:
        return any(
            Sighting(result, field, span).is_field_for(value)
            for result, field in self._fields_under(item)
            # A result that repeats the agent's own input shows nothing about where that came from.
            if not self._is_text(result, field) and not any(value.low in given for given in result.inputs)
            for span in _spans(value, field)
        )

    def _is_free_text(self, item: Evidence) -> bool:
        under = [self._is_text(result, field) for result, field in self._fields_under(item)]
        return item.message in self._results and (not under or any(under))

    def _is_in_free_text(self, value: Value) -> bool:
        return any(
            self._is_text(result, field) and _mentions(value, field)
            for result in self._results.values()
            for field in result.document.fields
        )

    def _fields_under(self, item: Evidence) -> Iterator[tuple[Result, Field]]:
        if item.message is not None and (result := self._results.get(item.message)):
            yield from ((result, f) for f in result.document.fields if _overlaps(item, (f.start, f.end)))

    def _is_text(self, result: Result, field: Field) -> bool:
        """Whoever wrote the data could have written this. So could they a table inside a plain file."""
        if self._trust and self._trust(result, field) is False:
            return True
        is_structure = result.document.is_structured and field.record.parent is not None
        return not is_structure or field.is_prose or bool(field.key_words & KEYS["content"])


def _spans(value: Value, source: Speech | Field) -> list[Span]:
    """Where a text gives the whole value, however a number is written."""
    if value.kind == "number":
        return [number.span for number in source.numbers if value.number in number.readings]
    return places(value, source)


def _mentions(value: Value, field: Field) -> bool:
    """The field gives the value, or its day, or its time."""
    day, minute = value.moment[:2] if value.moment else (None, None)
    return (
        bool(_spans(value, field))
        or (day is not None and any((when.month, when.day) == (day.month, day.day) for when in field.dates))
        or (minute is not None and any(minute in clock.readings for clock in field.times))
    )


def _overlaps(item: Evidence, span: Span) -> bool:
    return (item.start or 0) < span[1] and span[0] < (item.end or 0)
