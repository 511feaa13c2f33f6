"""Dates and times of day: said, found, or counted from those."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from itertools import islice
from operator import attrgetter

from sayso.core import Evidence
from sayso.provenance.sources.context import Turn
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import Facts, fact, flags, nowhere, of_parts
from sayso.provenance.tracing.found import of_sightings
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.tracing.slots import free_slot
from sayso.provenance.tracing.spoken import citing, of_mentions, unlike_proposal
from sayso.provenance.values.arguments import Value
from sayso.provenance.values.dates import Moment, When, as_datetime
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import Span, words

_ZONE = re.compile(r"\b(?:utc|gmt|[ecmp][sd]?t|ces?t|bst|ist|jst|time ?zone|\w+ time)\b")
_NEXT_DAY = re.compile(r"\b(?:day (?:after|before)|(?:next|following|previous) day)\b")


def trace_moment(case: Case, value: Value) -> Facts:
    """Trace the day and the time of day, each by itself."""
    assert value.moment
    day, minute = value.moment.day, value.moment.minute
    parts = [_trace_day(case, value, day)] if day else []
    # Midnight and a minute before it mark a whole day.
    if minute is not None and not (day and minute in (0, 1439) and not _said_times(case)):
        parts.append(_trace_time(case, value, minute))
    return of_parts(parts)


def _is_end(value: Value) -> bool:
    return bool(value.key_words & KEYS["end"]) or value.key.lower().endswith("out")


def _fits(case: Case, when: When, day: date, value: Value) -> bool:
    today = case.today
    is_start = value.key_words & {"min", "start", "from", "since"}
    if when.stretch and when.days and today and 0 in when.days and is_start:
        # "The last six weeks" starts six weeks ago, give or take the first day.
        first = when.days[0]
        return first - 1 <= (day - today).days <= first + (1 if first > -28 or first % 7 == 0 else 8)
    if when.weekday is not None and today and when.days and _is_end(value) and 0 < (day - today).days <= 14:
        return day.weekday() == when.weekday
    return when.covers(day, today)


def _unused_dates(case: Case, speech: Speech) -> list[Span]:
    days = {value.moment.day for value in case.moments if value.moment and value.moment.day}
    used = {when.span for when in speech.dates if any(when.covers(day, case.today) for day in days)}
    return [when.span for when in speech.dates if when.span not in used]


def _trace_day(case: Case, value: Value, day: date) -> Facts:
    others = partial(case.once, _unused_dates)
    said = [
        (turn, when)
        for turn, speech in case.voices(value)
        if turn.source != "system" or turn in case.focus
        for when in reversed(speech.dates)
        if _fits(case, when, day, value)
    ]
    said.sort(key=lambda mention: -mention[0].index)
    if found := of_mentions(case, value, [(turn, when.span) for turn, when in said[:16]], others):
        return found | flags(undated=not case.today and all(when.is_relative for _, when in said))
    if found := _shifted(case, value) or unlike_proposal(case, value, others):
        return found
    unused = [
        (turn, span) for turn in case.focus for span in others(turn.speech) if not turn.speech.excludes(span)
    ]
    ends_now = case.today and _is_end(value) and day in (case.today, case.today - timedelta(1))
    if ends_now or (day == case.today and not unused):
        return fact("today", _today(case, value))
    found = of_sightings(case, value, list(islice(_day_sightings(case, day), 16)))
    unused = [(turn, span) for turn, span in unused if not _picks_record(case, turn, span)]
    spoken = [(turn, when.span) for turn in case.focus for when in turn.speech.dates]
    missed = unused or ([] if found else spoken)
    return (found or nowhere(value)) | (citing("passed_over", value, *missed[-1]) if missed else {})


def _today(case: Case, value: Value) -> Evidence:
    for turn in case.context.operator.items:
        for when in turn.speech.dates:
            if when.year and case.today and when.covers(case.today, case.today):
                return turn.cite(value.pointer, when.span, "derived")
    return Evidence(value.pointer, "derived")


def _day_sightings(case: Case, day: date) -> Iterator[Sighting]:
    for result, field in case.recent_fields():
        if field.moment:
            spans = [(0, len(field.text))] if field.moment.day == day else []
        elif str(day.day) not in field.low and "day" not in field.low and field.low.isascii():
            spans = []
        else:
            fixed = (when for when in field.dates if not when.is_relative and not when.stretch)
            spans = [when.span for when in fixed if when.covers(day, case.today)]
        yield from (Sighting(result, field, span) for span in spans[:2])


def _picks_record(case: Case, turn: Turn, span: Span) -> bool:
    """The user's date says which record is meant, and not when to act."""
    dates, place = turn.speech.dates, attrgetter("span")
    whens = dates[bisect_left(dates, span, key=place) : bisect_right(dates, span, key=place)]
    if re.search(
        r"\b(?:to|for|until|by|due) (?:the |next |this )?$", turn.speech.low[max(span[0] - 12, 0) : span[0]]
    ):
        return False
    if any(when.stretch for when in whens):
        return True
    return any(when.covers(day, case.today) for day in case.once(_recent_days) for when in whens)


def _recent_days(case: Case) -> set[date]:
    return {field.moment.day for _, field in case.recent_fields() if field.moment and field.moment.day}


def _starts(case: Case, value: Value) -> Iterator[tuple[Moment, Evidence | None]]:
    """Moments that this one may be counted from: the call's others, and those of records."""
    for other in case.values:
        if other.moment and other is not value and not _is_end(other):
            yield other.moment, None
    for result, field in case.recent_fields():
        if field.moment and case.trusts(result, field) is not False:
            yield field.moment, result.cite(value.pointer, field, source="derived")


def _next_days(speech: Speech) -> list[Span]:
    return [match.span() for match in _NEXT_DAY.finditer(speech.own)]


def _lengths(case: Case) -> list[tuple[timedelta, Turn, Span]]:
    found = [(s, turn, span) for turn in case.focus for s, span in turn.speech.durations if s < 1e9]
    found += [(86400, turn, span) for turn in case.focus for span in turn.speech.once(_next_days)]
    own = [(seconds, turn, span) for seconds, turn, span in found if span not in turn.speech.in_dates]
    return [(timedelta(seconds=seconds), turn, span) for seconds, turn, span in own[-8:]]


def _shifted(case: Case, value: Value) -> Facts:
    """The moment lies one of the user's durations from another: "for two hours", "a week later"."""
    assert value.moment
    lengths = _lengths(case)
    ways = [_direction(turn, span) for _, turn, span in lengths]
    skips_records = bool(lengths) and _is_end(value) and _has_start(case)
    for start, cited in _starts(case, value) if lengths else ():
        if (start.day is None) != (value.moment.day is None) or (cited and skips_records):
            continue
        gap = abs(as_datetime(value.moment) - as_datetime(start))
        for (length, turn, span), way in zip(lengths, ways, strict=True):
            # Three days from Monday end on Wednesday or on Thursday, as people count.
            is_inclusive = cited is None and "night" not in turn.speech.low[slice(*span)]
            by_days = length.days > 0 and gap.days in (length.days, length.days - is_inclusive)
            by_months = (
                length.days % 30 == 0 < length.days and abs(gap.days - length.days) <= length.days // 30 + 1
            )
            if cited and way is not None and way != (as_datetime(value.moment) > as_datetime(start)):
                continue
            if gap == length or by_days or by_months:
                return fact("derived", turn.cite(value.pointer, span, "derived"), *([cited] if cited else []))
    return {}


def _direction(turn: Turn, span: Span) -> bool | None:
    """Whether the shift is to a later moment. "Back" and "forward" can mean either."""
    said = set(words(turn.speech.own[slice(*turn.speech.clause_at(span[0]))]))
    later, earlier = said & {"later", "postpone", "delay", "extend"}, said & {"earlier", "sooner"}
    return bool(later) if bool(later) != bool(earlier) else None


def _has_start(case: Case) -> bool:
    return any(value.moment and not _is_end(value) for value in case.values) and not re.search(
        r"\b(?:by|later|earlier|back|forward)\b", case.focus[-1].speech.own
    )


def _said_times(case: Case) -> list[tuple[Turn, Span]]:
    return [(turn, clock.span) for turn in case.focus for clock in turn.speech.times]


def _trace_time(case: Case, value: Value, minute: int) -> Facts:
    minutes = case.minutes

    def others(speech: Speech) -> list[Span]:
        return [clock.span for clock in speech.times if minutes.isdisjoint(clock.readings)]

    voices = (turn for turn, _ in case.voices(value) if turn.source != "system" or turn in case.focus)
    said = [
        (t, c.span) for t in voices for c in reversed(t.speech.times) if _means(c.readings, minute, t.speech)
    ]
    said.sort(key=lambda mention: -mention[0].index)
    is_end = _is_end(value) and len(minutes) > 1
    found = of_mentions(case, value, said[:16], others) or ({} if is_end else free_slot(case, value))
    if found := found or _shifted(case, value) or unlike_proposal(case, value, others):
        return found
    found = of_sightings(case, value, list(_time_sightings(case, minute)))
    spoken = [
        (turn, span)
        for turn, span in _said_times(case)
        if not _is_bound(turn, span) and not turn.speech.excludes(span)
    ]
    lengths = [item for item in _lengths(case) if item[0] < timedelta(days=1)]
    if is_end:
        missed = [(turn, span) for _, turn, span in lengths if _has_start(case)]
    elif spoken and not _in_other_zone(case, value) and not (found and not _sets_time(*spoken[-1])):
        missed = spoken
    else:
        missed = [(turn, span) for _, turn, span in _lengths(case) if _is_shift(turn, span)]
    return (found or nowhere(value)) | (citing("passed_over", value, *missed[-1]) if missed else {})


def _is_shift(turn: Turn, span: Span) -> bool:
    return turn.speech.low.endswith(" by ", 0, span[0]) or _direction(turn, span) is not None


def _means(readings: tuple[int, ...], minute: int, speech: Speech) -> bool:
    """Nobody who says "at 3" means three at night, unless they speak of the night."""
    is_evening = len(speech.times) == 1 and speech.words & {"tonight", "evening", "afternoon"}
    if is_evening and len(readings) == 2 and 360 <= minute == readings[0] < 720:
        return False
    if len(readings) == 2 and readings[1] - readings[0] == 720 and minute == readings[0] < 360:
        return not speech.english or bool(speech.words & {"night", "morning", "nightly", "utc", "cron"})
    return minute in readings


def _sets_time(turn: Turn, span: Span) -> bool:
    return not re.search(r"\b(?:my|the|our) $", turn.speech.low[max(span[0] - 4, 0) : span[0]])


def _is_bound(turn: Turn, span: Span) -> bool:
    before = turn.speech.low[max(span[0] - 24, 0) : span[0]]
    return bool(re.search(r"\b(?:after|before|than|between|between \S+ and|around) $", before))


def _in_other_zone(case: Case, value: Value) -> bool:
    turns = [*case.focus, *case.context.operator.items]
    is_utc = value.low.endswith(("z", "+00:00")) or "utc" in str(value.schema.get("description", "")).lower()
    return is_utc and any(_ZONE.search(turn.speech.low) or "/" in turn.speech.low for turn in turns)


def _time_sightings(case: Case, minute: int) -> Iterator[Sighting]:
    for result, field in case.recent_fields():
        if field.moment:
            spans = [(0, len(field.text))] if field.moment.minute == minute else []
        else:
            spans = [clock.span for clock in field.times if minute in clock.readings]
        yield from (Sighting(result, field, span) for span in spans[:2])
