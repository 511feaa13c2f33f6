"""Superlatives: which of several records is the first, the latest or the cheapest."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from sayso.provenance.sources.records import Field, Record
from sayso.provenance.sources.speech import Speech
from sayso.provenance.values.numbers import SECONDS, SMALL, UNITS
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import FIELDS, SUPERLATIVE, SUPERLATIVES, Words
from sayso.provenance.words.text import Span, words

_NOT_RANKED = frozenset(
    ["name", "time", "slot", "thing", "step", "to", "of", "and", "then", "please", "class"]
)


class Superlative(NamedTuple):
    """A wish for the `count` records that are highest, or lowest, by a `measure`."""

    measure: str
    highest: bool
    count_wanted: int
    about: Words
    span: Span


def superlatives(speech: Speech) -> list[Superlative]:
    """The superlatives that rank things. "Last week" and "first, read this" do not."""
    return speech.once(_listed)


def _listed(speech: Speech) -> list[Superlative]:
    return list(_superlatives(speech))


def _superlatives(speech: Speech) -> Iterator[Superlative]:
    for match in SUPERLATIVE.finditer(speech.own):
        key = SUPERLATIVES[(match.lastindex or 1) - 1]
        before = words(speech.own[max(match.start() - 14, 0) : match.start()])[-1:]
        after = words(speech.own[match.end() : match.end() + 60])[:5]
        if match.span() in speech.in_dates or before == ["at"]:
            continue
        adverb = (
            speech.english and match.group() in ("first", "last", "next") and not _follows_article(before)
        )
        if adverb or (
            after and (after[0] in SECONDS or (after[0] in _NOT_RANKED and key[:4] in ("time", "next")))
        ):
            continue
        counts = [
            int(w) if w.isdecimal() else SMALL[w]
            for w in [*before, *after[:1]]
            if w in SMALL or w.isdecimal()
        ]
        count = counts[0] if counts and 0 < counts[0] < 100 else 1
        yield Superlative(key[:-1], key[-1] == "+", count, lexicon.stems(after[:3]), match.span())


def _follows_article(before: list[str]) -> bool:
    return bool(before) and (before[0] in lexicon.LISTS["determiners"] or before[0] == "very")


def beaten_by(
    wish: Superlative, record: Record, field: Sequence[Record], today: date | None
) -> Record | bool:
    """A record that the wish fits better. False if this one wins, and True if the records cannot tell."""
    winners = []
    for key in _keys(wish, record):
        scores = {id(other): score for other in field if (score := _score(other, key, wish)) is not None}
        if len(scores) < len(field):
            continue
        if wish.measure == "next":
            if today is None:
                continue
            floor = today.toordinal()
            scores = {other: score if score >= floor else float("inf") for other, score in scores.items()}
        sign = -1 if wish.highest else 1
        ranked = sorted(field, key=lambda other: sign * scores[id(other)])
        if sign * scores[id(record)] <= sign * scores[id(ranked[: wish.count_wanted][-1])]:
            return False
        winners.append(ranked[0])
    return winners[0] if winners else True


def _keys(wish: Superlative, record: Record) -> list[str]:
    """The fields that the wish could rank by. The record may win on any."""
    if wish.measure in ("time", "next"):
        found = [f for f in record.all_fields if f.moment and not f.key_words & {"dob", "birth"}]
    else:
        numeric = [f for f in record.all_fields if f.number is not None and "id" not in f.key_words]
        named = [f for f in numeric if lexicon.stems(f.key_words) & wish.about]
        typical = FIELDS.get(wish.measure, lexicon.NONE)
        found = [f for f in numeric if typical & f.key_words or f.record.key.lower() in typical] or named
    return list(dict.fromkeys(f.key for f in found))


def _score(record: Record, key: str, wish: Superlative) -> float | None:
    scores = [score for f in record.all_fields if f.key == key and (score := _magnitude(f)) is not None]
    if not scores:
        return None
    # The legs of one journey add up to its price.
    return min(scores) if wish.measure in ("time", "next") else sum(scores)


def _magnitude(field: Field) -> float | None:
    if field.moment:
        return (field.moment.day or date.min).toordinal() + (field.moment.minute or 0) % 1440 / 1440
    if field.number is None:
        return None
    unit = re.sub(r"[^a-z]", "", field.low)
    return field.number * (UNITS.get(unit) or UNITS.get(f"{unit}b") or ("", 1.0))[1]
