"""Numbers: said, found, or worked out from those."""

import re
from itertools import islice

from sayso.core import Evidence
from sayso.provenance.sources.context import Turn
from sayso.provenance.sources.records import Record
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import Facts, fact, flags, is_led, nowhere
from sayso.provenance.tracing.found import of_sightings
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.tracing.spoken import Others, citing, of_mentions, unlike_proposal
from sayso.provenance.tracing.sums import Input, all_of, combine
from sayso.provenance.values.arguments import Value
from sayso.provenance.values.numbers import UNITS, Number, close
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import KEYS, PATTERNS
from sayso.provenance.words.text import Cover, Span, words

# Each of this many inputs is tried against every other number.
_MOST_INPUTS = 24
_IDS = KEYS["id"] - {"number"}


def trace_number(case: Case, value: Value) -> Facts:
    """Where a number comes from, and whether the user gave another."""
    others = _other_numbers(case, value)
    said = [(t, n.span) for t, speech in case.voices(value) for n in speech.numbers if _means(n, value)]
    said.sort(key=lambda mention: (-mention[0].index, -mention[1][0]))
    own = [mention for mention in said if mention[0].source != "system"]
    if found := of_mentions(case, value, own, others):
        return found | _step(case, value, *own[0])
    sightings = _sightings(case, value)
    found = _derived(case, value, is_found=bool(sightings))
    if not is_led(found):
        found |= of_sightings(case, value, sightings) or of_mentions(case, value, said, others)
        found |= fact("default", Evidence(value.pointer, "schema")) if value.is_default else {}
        found = (found or nowhere(value)) | flags(zero_or_one=value.number in (0, 1))
        around = lexicon.NONE.union(*(s.field.record.label_terms for s in sightings[:8]))
        found |= unlike_proposal(case, value, others) or unused_number(case, value, around)
    return found


def _step(case: Case, value: Value, turn: Turn, span: Span) -> Facts:
    """ "Raise it by 200" does not set it to 200."""
    sets = case.profile.verb not in ("add", "increase", "decrease", "adjust", "extend") and not case.proposal
    before = turn.speech.low[max(span[0] - 9, 0) : span[0]]
    if sets and (
        re.search(r"\b(?:by|another) [$€£]?$", before) or turn.speech.low.startswith(" more", span[1])
    ):
        for result, field in case.recent_fields():
            if field.key == value.key and field.number:
                cited = turn.cite(value.pointer, span), result.cite(value.pointer, field)
                return fact("step", *cited, other=field.text)
    return {}


def _means(number: Number, value: Value) -> bool:
    """The number is the value, once units are allowed for."""
    return any(_is_reading(reading, number.unit, value) for reading in number.readings)


def _is_reading(reading: float, unit: str, value: Value) -> bool:
    if unit == "share":
        return not value.is_money and (close(reading * 100, value.plain) or close(reading, value.plain))
    if unit in UNITS:
        return any(close(converted, value.plain) for converted in _converted(reading, unit, value))
    if unit != "money" and close(reading, abs(value.number)):
        return True
    # Money that has to be a whole number is often counted in cents, with no word of that in the schema.
    is_whole = value.is_money and value.schema.get("type") == "integer"
    return close(reading, value.plain) or (is_whole and close(reading * 100, abs(value.number)))


def _converted(reading: float, unit: str, value: Value) -> list[float]:
    family, size = UNITS[unit]
    named = [UNITS[word][1] for word in words(value.described) if UNITS.get(word, ("",))[0] == family]
    sizes = named[:1] or ([size, 1, 60, 3600, 86400] if family == "time" else [size])
    ratios = [size / target for target in sizes]
    if family == "data":
        ratios += [
            1000.0 ** round((int(size).bit_length() - int(target).bit_length()) / 10) for target in sizes
        ]
    return [] if value.is_money and not named else [reading * ratio for ratio in ratios]


def _other_numbers(case: Case, value: Value) -> Others:
    def find(speech: Speech) -> list[Span]:
        unused = case.once(_unused_numbers, speech)
        spent = case.used - value.terms if unused else lexicon.NONE
        return [
            number.span
            for number in unused
            if _could_fill(number, value, speech)
            and not lexicon.terms(speech.low[slice(*number.span)]) <= spent
        ]

    return find


def _unused_numbers(case: Case, speech: Speech) -> list[Number]:
    numeric = [value for value in case.values if value.kind == "number"]
    return [n for n in speech.once(_free_numbers) if not any(_means(n, value) for value in numeric)]


def _free_numbers(speech: Speech) -> list[Number]:
    """Those that set no limit, are no part of a date or time, and are not ruled out."""
    timed = Cover([*(when.span for when in speech.dates), *(clock.span for clock in speech.times)])
    return [
        number
        for number in speech.numbers
        if not PATTERNS["threshold"].search(speech.low, max(number.span[0] - 16, 0), number.span[0])
        and speech.low[slice(*number.span)] not in ("one", "twice", "double")
        and number.span not in timed
        and not speech.excludes(number.span)
    ]


def _could_fill(number: Number, value: Value, speech: Speech) -> bool:
    described = words(value.described)
    if number.unit in UNITS:
        family = UNITS[number.unit][0]
        timed = family == "time" and bool(value.key_words & {"duration", "length", "ttl", "interval"})
        return timed or any(UNITS.get(word, ("",))[0] == family for word in described)
    if number.unit == "money" or (not number.unit and speech.low[number.span[0]].isalpha()):
        return value.is_money == (number.unit == "money")
    return number.unit == "share" or not any(word in UNITS for word in described) or not speech.durations


def unused_number(case: Case, value: Value, labels: lexicon.Words = lexicon.NONE) -> Facts:
    """The user gave a number that could fill this argument, and that names no record with these `labels`."""
    for turn in reversed(case.focus[-2:]):
        for span in _other_numbers(case, value)(turn.speech):
            text = turn.speech.low[slice(*span)]
            if not (text.isdigit() and (text in labels or case.context.was_input(text))):
                return citing("passed_over", value, turn, span) | flags(just_now=turn is case.focus[-1])
    return {}


def _found_numbers(case: Case) -> list[Input]:
    found = []
    for result, field in case.recent_fields():
        if not _IDS.isdisjoint(field.key_words) or field.moment:
            continue
        if field.number is not None:
            unit = "share" if field.low.endswith("%") else ""
            scale = 100 if unit or field.key_words & {"cents", "minor", "pence"} else 1
            whole = Sighting(result, field, (0, len(field.text)))
            found.append(Input(abs(field.number) / scale, unit, sighting=whole))
        else:
            found += [
                Input(reading, number.unit, sighting=Sighting(result, field, number.span))
                for number in field.numbers
                for reading in number.readings
            ]
    return found


def _sightings(case: Case, value: Value) -> list[Sighting]:
    matching = (
        found.sighting
        for found in case.once(_found_numbers)
        if found.sighting and _is_reading(found.value, found.unit, value)
    )
    return list(islice(matching, 32))


def _derived(case: Case, value: Value, is_found: bool) -> Facts:
    """A share, sum, difference or product: of numbers that the request brings together, or of others."""
    turns = [*case.focus, *([case.proposal] if case.proposal else [])]
    said = [
        Input(reading, number.unit, turn, number.span)
        for turn in turns
        for number in turn.speech.numbers
        if not turn.speech.excludes(number.span)
        for reading in number.readings
    ][-_MOST_INPUTS:]
    found = case.once(_found_numbers)
    if case.trust:
        found = [
            i for i in found if i.sighting and case.trust(i.sighting.result, i.sighting.field) is not False
        ]
    wanted = value.plain
    inputs = combine(wanted, said, said + found) or all_of(wanted, said)
    if not inputs and wanted != abs(value.number):
        # Results count in cents too, without saying so.
        inputs = combine(abs(value.number), [item for item in said if item.unit == "share"], found)
    is_derived = inputs and all(item.turn or _is_picked(case, item) for item in inputs)
    if not inputs and not is_found and (case.focus_says("arithmetic") or not case.readable or value.is_money):
        leading = list(islice((item for item in found if _is_picked(case, item)), _MOST_INPUTS))
        inputs = _column_total(case, wanted, found) or combine(wanted, leading, found, alike=True)
    cited = [item.cite(value.pointer) for item in inputs[:12]]
    name = "derived" if is_derived else "computed"
    return fact(name, *cited) if cited else {}


def _is_picked(case: Case, item: Input) -> bool:
    """The user's words lead to the document or the record that holds the number."""
    assert item.sighting
    field = item.sighting.field
    if field.is_prose:
        return case.is_pointed_at(item.sighting.result)
    return len(field.record.peers) < 2 or bool(field.record.label_terms & case.topic)


def _column_total(case: Case, wanted: float, found: list[Input]) -> list[Input]:
    """The total of a field over a list, or over the records in it that one of the user's words fits."""
    columns: dict[tuple[int, str, str], list[Input]] = {}
    fitting: dict[Record, list[str]] = {}
    for item in found:
        assert item.sighting
        field = item.sighting.field
        if field.record not in fitting:
            fitting[field.record] = ["", *sorted(field.record.label_terms & case.topic)]
        for word in fitting[field.record]:
            columns.setdefault((item.sighting.result.index, field.key, word), []).append(item)
    return next((c for c in columns.values() if len(c) > 1 and close(sum(i.value for i in c), wanted)), [])
