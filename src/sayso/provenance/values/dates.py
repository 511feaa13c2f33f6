"""Dates and times of day, absolute or relative to the conversation's own "today".

General date libraries resolve a phrase to one guess against the wall clock, in milliseconds. The guard
needs every fair reading, with its span, in microseconds, and the same answer whenever a log is replayed.
"""

import calendar
import re
from datetime import date, datetime
from typing import NamedTuple

from sayso.provenance.lazy import remembered
from sayso.provenance.values.numbers import QUANTITIES, SECONDS, SMALL, any_of, by_word, numbered
from sayso.provenance.words.text import Span, has_digit, words

_MONTHS = numbered(QUANTITIES["months"], 1)
_WEEKDAYS = numbered(QUANTITIES["weekdays"], 0)
_DAYS = by_word(QUANTITIES["days"])
_MONTH, _TH = any_of(_MONTHS), r"(?:st|nd|rd|th|er|º|\.)?"
_COUNT = rf"\d{{1,3}}|an?|{any_of(SMALL)}"
_PERIOD = r"day|week|fortnight|month|year"
_DATE = re.compile(
    rf"""(?<![a-zà-ÿа-я0-9])(?=\w)(?:
      (?P<y1>\d{{4}})[-/.年](?P<m1>\d\d?)[-/.月](?P<d1>\d\d?)(?!\d)
     |(?P<m2>\d\d?)月(?P<d2>\d\d?)
     |(?P<a>\d\d?)(?:/|[.\-](?=\d\d?[.\-]\d{{4}})|\.(?=\d\d?\.[ ]))
        (?P<b>\d\d?)(?:[/.\-](?P<y3>\d{{4}}|\d\d))?(?![\d/])
     |(?:(?P<from4>\d\d?){_TH}[ ]?(?:-|to|and|until|through|al|bis|au)[ ]?(?:the[ ])?)?
        (?P<d4>\d\d?){_TH}[ \-](?:of[ ]|de[ ])?(?P<m4>{_MONTH})(?![a-z])
        (?:\.?,?[ \-](?:de[ ])?(?P<y4>\d{{4}}))?
     |(?P<m5>{_MONTH})\.?[ ](?:the[ ])?(?P<d5>\d\d?)(?![\d:])(?:st|nd|rd|th)?
        (?:[ ]?(?:-|to|and|until|through)[ ]?(?:the[ ])?(?P<to5>\d\d?)(?![\d:]|[ ]?[ap]m)(?:st|nd|rd|th)?)?
        (?:,?[ ](?P<y5>\d{{4}}))?
     |(?P<d6>\d\d?)(?:st|nd|rd|th)(?![a-z]|[ ](?:floor|time|one|item|option|street|st|ave))
     |(?P<relative>{any_of(_DAYS)})(?![a-z])
     |(?:(?P<side>next|last|this|coming|previous)[ ])?(?P<weekday>{any_of(_WEEKDAYS)})s?(?![a-z])
        (?P<week>[ ](?:of[ ])?(?:next|last)[ ]week|[ ]after[ ]next|[ ]week)?
     |in[ ](?P<ahead>{_COUNT})[ ](?P<ahead_unit>{_PERIOD})s?\b
     |(?P<count>{_COUNT})[ ](?P<unit>{_PERIOD})s?[ ](?P<way>ago|from[ ](?:now|today))
     |(?P<reach>last|past|previous|next|coming)[ ](?P<reach_count>{_COUNT})[ ](?P<reach_unit>{_PERIOD})s\b
     |(?P<edge>(?:end|last[ ]day|start|beginning|first|first[ ]day)[ ]of[ ])?
        (?:(?P<which>next|last|past|this|the)[ ](?P<period>weekend|week|month|quarter|year)
          |(?P<m7>{_MONTH}))(?![a-z])
    )""",
    re.VERBOSE,
)
_TIME = re.compile(
    r"""(?:\b|(?=\d))(?=\w)(?<![\d:.,+$€£])(?:
      (?P<h>\d\d?)(?:[:.](?P<m>\d\d))?(?:[ ]?(?:-|to)[ ]?(?P<h2>\d\d?)(?:[:.](?P<m2>\d\d))?)?
        [ ]?(?P<half>[ap])\.?m\b
     |(?P<h3>\d\d?)(?::(?P<m3>\d\d)(?::\d\d)?|h(?P<m4>\d\d)?\b|[ ]?(?:uhr|o'clock)|[点時](?P<han>半)?)(?!\d)
     |\b(?P<part>half[ ]past|quarter[ ]past|quarter[ ]to|half|at|a[ ]las|um|às|в|from|until|till)[ ]
        (?P<h5>\d\d?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)
        (?![\w:%/]|[.,\-]\d|[ ]?[ap]\.?m\b|[ ](?:thirty|fifteen|forty|uhr))
     |\b(?P<word>noon|midday|midnight)\b
    )""",
    re.VERBOSE,
)
# Every date without digits has one of these, and looking for them is many times quicker.
_DATE_WORDS = frozenset(
    word + ending
    for phrase in (*_MONTHS, *_WEEKDAYS, *_DAYS, *_PERIOD.split("|"), "weekend", "quarter")
    for word in words(phrase)
    for ending in ("", "s")
) - {"this", "last", "de"}
_STAMP = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)(?:[t ](\d\d):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(z|utc|[+-]\d\d:?\d\d)?)?"
)
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::\d\d)?")
_YEAR_OR_HOUR = re.compile(r"\d(?:\d{3}| ?[ap]m)")
_MINUTES_PAST = {"half past": 30, "half": 30, "quarter past": 15, "quarter to": -15}


class When(NamedTuple):
    """A phrase that names days. The fields that are set must all hold of a date."""

    span: Span
    year: int | None = None
    month: int | None = None
    day: int | None = None
    """A day of the month, or -1 for its last."""
    weekday: int | None = None
    days: tuple[int, int] | None = None
    """The least and the most days from today."""
    weeks: int | None = None
    months: int | None = None
    stretch: bool = False
    """The phrase covers a run of days, and does not pick one."""

    def covers(self, day: date, today: date | None) -> bool:
        """The phrase can mean this day. Without a today, what is relative cannot be ruled out."""
        if self.month not in (None, day.month) or self.year not in (None, day.year):
            return False
        wanted = calendar.monthrange(day.year, day.month)[1] if self.day == -1 else self.day
        if wanted not in (None, day.day) or self.weekday not in (None, day.weekday()):
            return False
        if today is None:
            return True
        ahead = (day - today).days
        if self.weeks is not None and (ahead + today.weekday()) // 7 != self.weeks:
            return False
        if self.months is not None and (day.year - today.year) * 12 + day.month - today.month != self.months:
            return False
        return self.days is None or self.days[0] <= ahead <= self.days[1]

    @property
    def is_relative(self) -> bool:
        """It says nothing without a today."""
        return self.month is None and self.day is None and self.weekday is None


class Clock(NamedTuple):
    """A time of day in a text, as minutes after midnight. "At 2:30" has two readings."""

    readings: tuple[int, ...]
    span: Span


class Moment(NamedTuple):
    """A value that is a date, a time of day, or both."""

    day: date | None
    minute: int | None
    zoned: bool = False


def find_dates(low: str) -> list[When]:
    """Every phrase in folded text that names a day or a run of days."""
    if low.isascii() and not has_digit(low) and _DATE_WORDS.isdisjoint(words(low)):
        return []
    return [when for match in _DATE.finditer(low) for when in _absolute(match) or _relative(match)]


def _absolute(match: re.Match[str]) -> list[When]:
    def on(year: str | None, month: str | None, *days: str | None) -> list[When]:
        number = None if month is None else _MONTHS.get(month) or int(month)
        full_year = None if year is None else int(year) + (2000 if len(year) == 2 else 0)
        near = None if year else (-366, 366) if month else (-31, 62)
        if number is not None and not 1 <= number <= 12:
            return []
        return [
            When(match.span(), full_year, number, int(d), days=near) for d in days if d and 1 <= int(d) <= 31
        ]

    if match["a"]:
        day_first = on(match["y3"], match["b"], match["a"])
        return day_first + (on(match["y3"], match["a"], match["b"]) if "/" in match.group() else [])
    if match["d1"]:
        return on(match["y1"], match["m1"], match["d1"])
    if match["d2"]:
        return on(None, match["m2"], match["d2"])
    if match["d4"]:
        return on(match["y4"], match["m4"], match["from4"], match["d4"])
    if match["d5"]:
        return on(match["y5"], match["m5"], match["d5"], match["to5"])
    return on(None, None, match["d6"]) if match["d6"] else []


def _relative(match: re.Match[str]) -> list[When]:
    span = match.span()
    if match["relative"]:
        offset = int(_DAYS[match["relative"]])
        return [When(span, days=(offset, offset))]
    if match["weekday"]:
        return [_weekday(match)]
    if count := match["ahead"] or match["count"] or match["reach_count"]:
        unit = match["ahead_unit"] or match["unit"] or match["reach_unit"]
        number = int(count) if count.isdigit() else SMALL.get(count, 1)
        size = int(number * SECONDS[unit] / 86400)
        slack = number + 1 if unit in ("month", "year") else 0
        sign = -1 if match["way"] == "ago" or match["reach"] in ("last", "past", "previous") else 1
        if match["reach"]:
            far = sign * (size + slack)
            return [When(span, days=(min(far, 0), max(far, 0)), stretch=True)]
        return [When(span, days=(sign * size - slack, sign * size + slack))]
    return _period(match) if match["period"] or match["m7"] else []


def _weekday(match: re.Match[str]) -> When:
    span, weekday, week = match.span(), _WEEKDAYS[match["weekday"]], match["week"] or ""
    if "next week" in week or "last week" in week:
        return When(span, weekday=weekday, weeks=1 if "next" in week else -1)
    # People disagree on whether "next Friday" is the first or the second from now.
    reach = {"next": (1, 13), "last": (-13, -1), "previous": (-14, -1), "coming": (1, 7), "this": (-6, 7)}
    days = (7, 21) if week else reach.get(match["side"], (-7, 7))
    return When(span, weekday=weekday, days=days)


def _period(match: re.Match[str]) -> list[When]:
    span, period, edge = match.span(), match["period"], match["edge"]
    day = None if not edge else -1 if edge.startswith(("end", "last")) else 1
    if match["m7"]:
        # Alone, a short name such as "may" or "mar" is more often another word.
        return (
            [When(span, month=_MONTHS[match["m7"]], day=day, stretch=not edge)]
            if len(match["m7"]) > 3
            else []
        )
    if match["which"] == "the" and not edge and period != "weekend":
        return []
    step = {"next": 1, "last": -1, "past": -1}.get(match["which"], 0)
    if period == "month" and edge:
        return [When(span, months=step, day=day), When(span, months=step + (day == 1 and not step), day=day)]
    size = {"month": 31, "quarter": 92, "year": 366}.get(period, 7)
    exact = (
        When(span, months=step, stretch=True) if period == "month" else When(span, weeks=step, stretch=True)
    )
    if size > 31:
        return [When(span, days=((step - 1) * size, (step + 1) * size), stretch=True)]
    return [exact, When(span, days=(-size, 0), stretch=True)] if step < 0 else [exact]


def find_times(low: str) -> list[Clock]:
    """Every time of day in folded text."""
    return [Clock(readings, match.span()) for match in _TIME.finditer(low) if (readings := _minutes(match))]


def _minutes(match: re.Match[str]) -> tuple[int, ...]:
    if match["word"]:
        return (0,) if match["word"] == "midnight" else (720,)
    if match["half"]:
        shift = 720 if match["half"] == "p" else 0
        first = int(match["h"]) % 12 * 60 + int(match["m"] or 0)
        if not match["h2"]:
            return (first + shift,)
        last = int(match["h2"]) % 12 * 60 + int(match["m2"] or 0) + shift
        return (first + shift if first + shift <= last else first, last)
    raw = match["h3"] or match["h5"]
    hour = int(raw) if raw.isdigit() else SMALL[raw]
    past = int(match["m3"] or match["m4"] or (30 if match["han"] else _MINUTES_PAST.get(match["part"], 0)))
    if hour > 24 or past > 59:
        return ()
    minute = (hour * 60 + past) % 1440
    return (minute, minute + 720) if hour < 12 and not raw.startswith("0") else (minute,)


@remembered
def as_moment(low: str) -> Moment | None:
    """The value of a text that is nothing but a date or a time."""
    if stamp := _STAMP.fullmatch(low):
        try:
            day = date(int(stamp[1]), int(stamp[2]), int(stamp[3]))
        except ValueError:
            return None
        return Moment(day, int(stamp[4]) * 60 + int(stamp[5]) if stamp[4] else None, bool(stamp[7]))
    if clock := _CLOCK.fullmatch(low):
        return Moment(None, int(clock[1]) * 60 + int(clock[2]))
    if 3 <= len(low) <= 32 and _YEAR_OR_HOUR.search(low) and not low.isdigit():
        return _written_moment(low)
    return None


def _written_moment(low: str) -> Moment | None:
    dates = [when for when in find_dates(low) if when.year]
    times = find_times(low)
    spans = {when.span for when in dates[:1]} | {time.span for time in times[:1]}
    covered = sum(end - start for start, end in spans)
    if covered < len(low) - 6 or not covered or len(dates) > 1:
        return None
    day = full_date(dates[0]) if dates else None
    return Moment(day, times[0].readings[0] if times else None) if day or times else None


def full_date(when: When) -> date | None:
    """The one date that the phrase spells out in full."""
    try:
        return date(when.year or 0, when.month or 0, when.day or 0)
    except ValueError:
        return None


def as_datetime(moment: Moment) -> datetime:
    """A value to sort moments by."""
    hour, minute = divmod((moment.minute or 0) % 1440, 60)
    day = moment.day or date.min
    return datetime(day.year, day.month, day.day, hour, minute)
