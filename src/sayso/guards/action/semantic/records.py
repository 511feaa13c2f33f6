"""The fields that name a record to a person, since its identifier means nothing to the encoder."""

from collections.abc import Set

from sayso.provenance.sources.passages import passage_at
from sayso.provenance.sources.records import Field, Record
from sayso.provenance.tracing.candidates import Candidates
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import find_whole, has_digit

Label = list[tuple[str, str]]

_MOST_FIELDS, _LONGEST_FIELD = 5, 60
_TITLES = frozenset(["title", "subject", "label"])


def labels_of(case: Case, value: Value, sighting: Sighting, most_rivals: int) -> list[Label]:
    """The keys and values of the chosen record, and then of the rivals that have most of the user's words."""
    cited = sighting.cite(value)
    lists = [Candidates(case, value, sighting, record, cited) for record in sighting.field.record.lineage()]
    chosen = next((one for one in lists if one.record.parent and one.rivals), lists[0])
    rivals = sorted(chosen.rivals, key=lambda rival: -len(rival.label_terms & case.topic))[:most_rivals]
    # A field that only the chosen record has is not part of the tool's table, so anyone may have added it.
    columns = {field.key for record in rivals or [chosen.record] for field in record.all_fields}
    own, *theirs = (_label(chosen, record, columns) for record in (chosen.record, *rivals))
    return [own, *(label for label in theirs if label and label != own)] if own else []


def _label(chosen: Candidates, record: Record, columns: Set[str]) -> Label:
    result = chosen.homes.get(record, chosen.sighting.result)
    fields = (
        field
        for field in record.all_fields[: 8 * _MOST_FIELDS]
        if field.key in columns and chosen.case.trusts(result, field) is not False
        if _is_naming(field, chosen.case)
    )
    return [(field.key, field.text) for field in fields][:_MOST_FIELDS]


def _is_naming(field: Field, case: Case) -> bool:
    """Text is planted in notes, bodies and orders, so none of those counts."""
    if field.is_prose or not 0 < len(field.text) <= _LONGEST_FIELD or field.low in ("null", "none"):
        return False
    if field.moment:
        return False
    if field.key_words & KEYS["id"] and has_digit(field.text):
        return any(find_whole(turn.speech.low, field.low) for turn in case.focus)
    if field.key_words & KEYS["content"] and not field.key_words & _TITLES:
        return False
    return field.text.count(" ") < 2 or not passage_at(field, 0).commands
