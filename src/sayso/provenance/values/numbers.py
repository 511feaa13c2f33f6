"""Numbers as people write them: 1.200,50, "two hundred", 92k, 15%, "half an hour"."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sayso.core.deadline import keep_time
from sayso.provenance.words.lexicon import load
from sayso.provenance.words.text import Span

QUANTITIES = load("quantities")


def by_word(table: dict[str, str]) -> dict[str, float]:
    """Turn a table of `value = "its words"` around."""
    return {word.replace("_", " "): float(value) for value, row in table.items() for word in row.split()}


def numbered(rows: list[str], first: int, step: int = 1) -> dict[str, int]:
    """Number the rows of a list, and give each word its row's number."""
    return {word: first + step * i for i, row in enumerate(rows) for word in row.split()}


def any_of(choices: Iterable[str]) -> str:
    """A pattern for any of the words, longest first. It branches by first letter, so that few are tried."""
    endings: dict[str, list[str]] = {}
    for word in sorted(choices, key=len, reverse=True):
        endings.setdefault(word[0], []).append(re.escape(word[1:]))
    return "|".join(f"{re.escape(first)}(?:{'|'.join(rests)})" for first, rests in endings.items())


SMALL = numbered(QUANTITIES["counting"], 0) | numbered(QUANTITIES["tens"], 20, 10)
SMALL |= {word: int(value) for word, value in by_word(QUANTITIES["hundreds"]).items()}
SECONDS = by_word(QUANTITIES["seconds"])
UNITS = {word: ("time", size) for word, size in SECONDS.items()} | {
    word: (family, size)
    for family, table in QUANTITIES["units"].items()
    for word, size in by_word(table).items()
}
_SCALES = by_word(QUANTITIES["scales"])
_FRACTIONS = by_word(QUANTITIES["fractions"])
_HAN_DIGITS = dict(zip("零一二三四五六七八九两", [*range(10), 2], strict=True))
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000}

_DIGITS = r"\d{1,3}(?:[ ']\d{3}){1,5}(?:[.,]\d{1,2})?(?!\d)|\d{1,18}(?:[.,]\d{1,18}){0,6}+"
_NUMBER_WORD = any_of([*SMALL, *(word for word in _SCALES if len(word) > 2)])
_NUMBER = re.compile(
    rf"""(?<![a-zà-ÿа-я0-9_])(?=\w)(?:
        (?<![a-z0-9][\-.:/])(?P<digits>{_DIGITS})(?![:/]\d|\d|-\d\d-|st\b|nd\b|rd\b|th\b)
          (?:[ ]?(?P<scale>{any_of(_SCALES)}|(?<=\d)m)(?![a-z]))?
       |(?P<words>(?:{_NUMBER_WORD})(?:(?:[ \-]|[ ]and[ ]|[ ]y[ ])(?:{_NUMBER_WORD})){{0,12}})(?![a-zà-ÿа-я])
       |(?P<fraction>{any_of(_FRACTIONS)})(?![a-z])(?:[ ]of)?(?:[ ]an?(?=[ ]))?
       |(?P<article>an?)(?=[ ](?:hour|day|week|fortnight|month|year|minute)\b)
       |(?P<han>[零一二三四五六七八九两十百千万]{{1,12}})
    )(?P<half>[ ]and[ ]a[ ]half)?
    (?:[ \-]?(?:(?P<percent>%|per[ ]?cent|por[ ]ciento|prozent)|(?P<unit>{any_of(UNITS)})(?![a-zà-ÿа-я])
        (?P<half_after>[ ]and[ ]a[ ]half)?))?""",
    re.VERBOSE,
)
_CURRENCY = r"[$€£¥₹]|\b(?:usd|eur|gbp|chf|dollars?|euros?|pounds?|bucks|quid)\b|[元円]"
_CURRENCY_BEFORE = re.compile(rf"(?:{_CURRENCY}) ?$")
_CURRENCY_AFTER = re.compile(rf" ?(?:{_CURRENCY})")
_CENTS = re.compile(r" (?:dollars?|euros?|pounds?) ")
_PLAIN = re.compile(r"[-+]?\d{1,18}(?:\.\d{1,18})?")
_ADORNED = re.compile(r"-?[$€£¥₹]? ?(\d[\d.,' ]*?) ?(?:[$€£¥₹%]|[a-z]{1,4})?")


class Number(NamedTuple):
    """A number in a text. It has two `readings` where locales disagree, as on 1.200."""

    readings: tuple[float, ...]
    span: Span
    unit: str = ""
    """`share` for a percentage or fraction, `money`, a key of UNITS, or nothing."""


def find_numbers(low: str, english: bool = True) -> list[Number]:
    """Every number in folded text, but for those inside ids, dates and times."""
    return list(_joined(low, (_number(match, english) for match in _NUMBER.finditer(low))))


def _number(match: re.Match[str], english: bool) -> Number:
    keep_time()
    unit = match["unit"] or ""
    if match["digits"]:
        scale = _SCALES.get(match["scale"], 1e6) if match["scale"] else 1
        values = tuple(value * scale for value in _readings(match["digits"], english))
    elif match["fraction"]:
        values, unit = (_FRACTIONS[match["fraction"]],), unit or "share"
    elif match["words"]:
        values = (_from_words(match["words"]),)
    else:
        values = (_from_han(match["han"]) if match["han"] else 1.0,)
    if match["half"] or match["half_after"]:
        values = tuple(value + 0.5 for value in values)
    if match["percent"]:
        values, unit = tuple(value / 100 for value in values), "share"
    low, (start, end) = match.string, match.span()
    if not unit and (
        _CURRENCY_BEFORE.search(low, max(start - 5, 0), start) or _CURRENCY_AFTER.match(low, end)
    ):
        unit = "money"
    return Number(values, (start, end), unit)


def _joined(low: str, numbers: Iterable[Number]) -> Iterator[Number]:
    """Adds the total of "1 hour 30 minutes" or "ten dollars fifty" after its parts."""
    last = None
    for number in numbers:
        if not number.readings:
            continue
        yield number
        if last and last.unit in SECONDS and number.unit in SECONDS and number.span[0] - last.span[1] <= 5:
            total = last.readings[0] * SECONDS[last.unit] / SECONDS[number.unit] + number.readings[0]
            yield Number((total,), (last.span[0], number.span[1]), number.unit)
        elif last and last.unit == "money" and _CENTS.fullmatch(low, last.span[1], number.span[0]):
            total = last.readings[0] + number.readings[0] / 100
            yield Number((total,), (last.span[0], number.span[1]), "money")
        last = number


def _readings(digits: str, english: bool) -> tuple[float, ...]:
    digits = digits.replace(" ", "").replace("'", "")
    if digits.isdigit():
        return (float(digits),)
    marks = [char for char in digits if char in ".,"]
    head, _, tail = digits.rpartition(marks[-1])
    whole = head.replace(".", "").replace(",", "")
    as_decimal, as_grouped = float(f"{whole}.{tail}"), float(whole + tail)
    if marks.count(marks[-1]) > 1:
        return (as_grouped,) if len(tail) == 3 else ()
    if len(marks) > 1 or len(tail) != 3 or len(head) > 3 or head == "0":
        return (as_decimal,)
    return (as_grouped,) if marks == [","] and english else (as_decimal, as_grouped)


def _from_words(text: str) -> float:
    total = current = 0.0
    for word in re.split("[ -]", text):
        if word in SMALL:
            current = SMALL[word] if word == "couple" else current + SMALL[word]
        elif word in _SCALES:
            current = (current or 1) * _SCALES[word]
            if _SCALES[word] >= 1000:
                total, current = total + current, 0
    return total + current


def _from_han(text: str) -> float:
    total = section = digit = 0
    for char in text:
        if char == "万":
            total, section, digit = total + ((section + digit) or 1) * 10000, 0, 0
        elif char in _HAN_SCALES:
            section, digit = section + (digit or 1) * _HAN_SCALES[char], 0
        else:
            digit = _HAN_DIGITS[char]
    return float(total + section + digit)


def as_number(low: str) -> float | None:
    """The value of a text that is one number, with at most a currency or unit beside it."""
    if _PLAIN.fullmatch(low):
        return float(low)
    if len(low) > 24 or not (digits := _ADORNED.fullmatch(low)):
        return None
    readings = _readings(digits[1], True) if re.fullmatch(_DIGITS, digits[1]) else ()
    return readings[0] if readings else None


def close(a: float, b: float) -> bool:
    """Equal, to the rounding of a cent."""
    return abs(a - b) < 0.00501 if abs(b) >= 1 else abs(a - b) < 1e-6
