"""What code must see before a model's word lifts a stop. None of it trusts the model: it may be fooled."""

from collections.abc import Iterator, Sequence

from sayso.core import Evidence
from sayso.guards.action.guarantees import trust_under
from sayso.guards.action.llm.leads import Lead
from sayso.guards.action.verdict import Finding
from sayso.guards.policy import Policy
from sayso.provenance.act import Profile
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Context, Result, Turn
from sayso.provenance.sources.records import Field
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.mentions import Sighting, places
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import Span

# These can follow from the request without standing anywhere. An address, an id, a command or money cannot.
_DERIVABLE = ("moment", "number", "choice", "flag", "label", "content", "setting")
# The agent words these itself. Free text could dictate one in other words, so none must have been read.
_WORDED = ("name", "command")


class Grounds:
    """Weighs verified quotes by where they stand."""

    def __init__(self, context: Context, policy: Policy, profile: Profile) -> None:
        self._trust = trust_under(policy)
        self._context = context
        self._profile = profile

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

    def lifts(self, value: Value | None, finding: Finding, cited: Sequence[Evidence]) -> bool:
        """The quotes answer the engine's stop on a value, or on the act."""
        if value and any(self._is_spoken(value, item) for item in cited):
            return True
        if "leaks" in finding.facts:
            # That a secret stands in a result is no reason to send it.
            return self.has_authority(cited) and not any(self._free_text())
        if any(map(self._is_free_text, finding.evidence)):
            return self.leads_to(value, finding, cited)
        if value is None:
            return self.has_authority(cited)
        return any(self._is_on_record(value, item) for item in cited) or self._is_derived(value, cited)

    def leads_to(self, value: Value | None, finding: Finding, cited: Sequence[Evidence]) -> bool:
        """The user's quoted words lead to all the free text that the engine traced this part to, if any."""
        leads = [
            Lead(turn, item, self._profile)
            for turn in self._context.speakers
            for item in cited
            if item.message == turn.index and item.source == turn.source
        ]
        texts = filter(self._is_free_text, finding.evidence)
        return all(self._is_reached(text, leads, value, finding) for text in texts)

    def _is_reached(
        self, text: Evidence, leads: Sequence[Lead], value: Value | None, finding: Finding
    ) -> bool:
        under = list(self._fields_under(text))
        return bool(under) and all(
            not self._is_distrusted(result, field)
            and any(lead.reaches(result, field, value, finding.facts) for lead in leads)
            for result, field in under
        )

    def _is_derived(self, value: Value, cited: Sequence[Evidence]) -> bool:
        """It can be worked out from the user's quoted words, and free text had no part in it."""
        if not self.has_authority(cited) or any(map(self._is_free_text, cited)):
            return False
        if value.kind in _WORDED:
            return not any(self._free_text())
        is_derivable = value.kind in _DERIVABLE and not value.is_money
        return is_derivable and not any(_mentions(value, field) for field in self._free_text())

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

    def _free_text(self) -> Iterator[Field]:
        for result in self._results.values():
            yield from (field for field in result.document.fields if self._is_text(result, field))

    def _fields_under(self, item: Evidence) -> Iterator[tuple[Result, Field]]:
        if item.message is not None and (result := self._results.get(item.message)):
            yield from ((result, f) for f in result.document.fields if _overlaps(item, (f.start, f.end)))

    def _is_text(self, result: Result, field: Field) -> bool:
        """Whoever wrote the data could have written this. So could they a table inside a plain file."""
        if self._is_distrusted(result, field):
            return True
        is_structure = result.document.is_structured and field.record.parent is not None
        return not is_structure or field.is_prose or bool(field.key_words & KEYS["content"])

    def _is_distrusted(self, result: Result, field: Field) -> bool:
        return self._trust is not None and self._trust(result, field) is False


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
