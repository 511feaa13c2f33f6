""" "The first time I'm free": worked out from the appointments that the agent looked up."""

import re
from datetime import date

from sayso.core import Evidence
from sayso.provenance.sources.context import Result
from sayso.provenance.sources.records import Record
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.values.arguments import Value

_CLOCK = re.compile(r"\d:\d\d|\d ?[ap]m")
_FREE = frozenset(["free", "available", "availability", "open", "slot", "slots"])


def free_slot(case: Case, value: Value) -> Facts:
    """The start clashes with an appointment, leaves an earlier gap that would have done, or is the first."""
    moment = value.moment
    if not moment or not moment.day or moment.minute is None or not case.focus_says("free_slot"):
        return {}
    busy = _appointments(case, value, moment.day)
    if not busy:
        results = case.context.results.items[-2 * RECENT :]
        looked = (r for r in results if not case.context.is_act(r))
        if case.proposal or any(_is_diary(result, moment.day) for result in looked):
            return {}
        return fact("unlooked", unsourced(value))
    start, length = moment.minute, _length(case, moment.minute)
    for begins, ends, cited in busy:
        if begins < start + length and start < ends:
            return fact("clashes", cited)
    for opening, cited in _openings(case, value, busy):
        if opening < start and not any(b < opening + length and opening < e for b, e, _ in busy):
            return fact("not_first", cited, other=f"{opening // 60:02}:{opening % 60:02}")
    return fact("computed", *(cited for _, _, cited in busy[:8]))


def _is_diary(result: Result, day: date) -> bool:
    asked = " ".join([result.tool.lower(), *result.inputs])
    return bool(
        re.search(rf"{day}|calendar|event|slot|avail|free|schedul", asked)
        or _CLOCK.search(result.document.text)
    )


def _length(case: Case, start: int) -> int:
    ends = [v.moment.minute for v in case.values if v.moment and v.moment.minute and v.moment.minute > start]
    said = [seconds for turn in case.focus for seconds, _ in turn.speech.durations if seconds < 86400]
    return ends[0] - start if ends else int(said[-1] // 60) if said else 30


def _appointments(case: Case, value: Value, day: date) -> list[tuple[int, int, Evidence]]:
    found = {}
    for result, field in case.recent_fields():
        moment = field.moment
        lists_gaps = _FREE & (field.key_words | set(result.tool.lower().split("_")) | {field.record.key})
        if not moment or moment.day != day or moment.minute is None:
            continue
        if "start" not in field.key_words or lists_gaps or case.context.is_act(result):
            continue
        if (end := _end(field.record, moment.minute)) is not None:
            found[moment.minute, end] = result.cite(value.pointer, field, source="derived")
    return [
        (begins, ends, cited) for (begins, ends), cited in sorted(found.items(), key=lambda item: item[0])
    ]


def _end(record: Record, start: int) -> int | None:
    for field in record.fields:
        if "end" in field.key_words and field.moment and field.moment.minute is not None:
            return field.moment.minute
        if "duration" in field.key_words and field.number is not None:
            return start + int(field.number)
    return None


def _openings(case: Case, value: Value, busy: list[tuple[int, int, Evidence]]) -> list[tuple[int, Evidence]]:
    """Where a gap can begin: after an appointment, or when the operator's working day opens."""
    if any(turn.speech.times or turn.words & {"afternoon", "evening", "lunch"} for turn in case.focus):
        return []
    openings = [(ends, cited) for _, ends, cited in busy]
    for turn in case.context.operator.items:
        for clock in turn.speech.times:
            if turn.speech.low.endswith(("between ", "from "), 0, clock.span[0]):
                opens = clock.readings[0]
                cited = turn.cite(value.pointer, clock.span, "derived")
                return [(opens, cited), *(opening for opening in openings if opening[0] >= opens)]
    return openings
