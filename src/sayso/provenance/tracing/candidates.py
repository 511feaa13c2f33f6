"""A record and its rivals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sayso.core import Evidence
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Result, Turn
from sayso.provenance.sources.proposal import Proposal
from sayso.provenance.sources.records import Record
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.tracing.peers import Fit, Peers
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import ADDRESSES, Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE, Words
from sayso.provenance.words.text import blank, has_digit

_MOST_OTHERS = 40
_MESSAGE = re.compile(r"\b(?:that|saying|about|titled|called|named)\b|: ")


@dataclass
class Candidates:
    """One record, the others that the agent could have taken, and the words that fit each."""

    case: Case
    value: Value
    sighting: Sighting
    record: Record
    cited: Evidence

    @cached_property
    def peers(self) -> Peers:
        """The record and those like it."""
        record = self.record
        return self.case.once(Peers, self.sighting.result, (record.peers or [record])[0], record.keys)

    @property
    def homes(self) -> dict[Record, Result]:
        """Where each of its peers stands."""
        return self.peers.homes

    @cached_property
    def rivals(self) -> list[Record]:
        """The other records that would have given another value."""
        mine = self.sighting.field
        others = [other for other in self.homes if other is not self.record]
        agreeing = self.peers.holders.get((mine.key, mine.low), ()) if others else ()
        others = [other for other in others if other not in agreeing and other not in self.taken_otherwise]
        return self._suppliers(others)

    @cached_property
    def taken_otherwise(self) -> set[Record]:
        """Peers that another argument takes, as an exchange takes the new item beside the old."""
        key = self.sighting.field.key
        given = [v.low for v in self.case.values[:_MOST_OTHERS] if v.key != self.value.key and v.kind == "id"]
        if not given or len(self.homes) < 2:
            return set()
        return {record for low in given for record in self.peers.holders.get((key, low), ())} - {self.record}

    def _suppliers(self, others: list[Record]) -> list[Record]:
        """A listing's lines may be about different things, and only one with a like value is a rival."""
        value = self.value
        if others and value.kind == "url":
            own = split_url(value.text)[0]
            if any(address.canonical == own for turn in self.case.focus for address in turn.speech.addresses):
                return [r for r in others if any(split_url(url)[0] == own for url in _addresses(r, "url"))]
        if self.sighting.field.key:
            return others
        if value.kind in ADDRESSES:
            return [record for record in others if _addresses(record, value.kind)]
        if not has_digit(value.text):
            return others
        return [record for record in others if any(has_digit(field.text) for field in record.all_fields)]

    @cached_property
    def spent(self) -> Words:
        """Words that the call's other arguments account for: a new name does not pick the old record."""
        case, value = self.case, self.value
        spenders = case.once(_spenders, value.kind == "id")
        spent = NONE.union(*[other.terms for other in spenders if other.pointer != value.pointer])
        if spent and value.is_party:
            spent -= case.once(_greeted)
        taken = NONE.union(*(record.label_terms for record in self.taken_otherwise)) - self.record.label_terms
        return case.once(_keys) | spent | taken

    def wanted(self, turn: Turn) -> Words:
        """The turn's words that can pick a record."""
        speech = turn.speech
        if isinstance(speech, Proposal) and turn.reply:
            taken = blank(speech.low, speech.set_aside(turn.reply.speech))
            offered = lexicon.terms(" ".join(taken[slice(*span)] for span in speech.offers))
            # What it lists beside its offer picks no record, if the offer itself does.
            topic = offered if offered & self.peers.labels - self.case.vocabulary else lexicon.terms(taken)
        else:
            topic = speech.once(_meant)
        return topic - self.case.vocabulary - self.spent

    def fit(self, turns: Sequence[Turn]) -> Fit:
        """What each of its peers has of these turns' words."""
        wanted = NONE.union(*[self.wanted(turn) for turn in turns])
        days = [v.moment.day for v in self.case.moments if v.moment and v is not self.value]
        return self.case.once(
            Fit, self.peers, tuple(turns), wanted, self.spent, frozenset(filter(None, days))
        )

    def own_hits(self, fit: Fit) -> tuple[Words, Words]:
        """What the record has in its labels, and what it has in all that can speak for it."""
        record = self.record
        result = self.sighting.result
        if self.case.trust and any(self.case.trust(result, f) is False for f in record.all_fields):
            # A field that an attacker may have written cannot speak for its own record.
            trusted = (f for f in record.all_fields if self.case.trusts(result, f) is not False)
            named = fit.by_words(record, NONE.union(*(f.terms for f in trusted if not f.is_prose)))
            return named, named
        named = fit[record] if record in self.homes else fit.by_words(record, record.label_terms)
        has_prose = len(record.all_terms) > len(record.label_terms)
        return named, fit.by_words(record, record.all_terms) if has_prose else named

    def is_ahead(self, record: Record) -> bool | None:
        """The record's date is today or later. None if it has no date, or the conversation has none."""
        days = [field.moment.day for field in record.fields if field.moment and field.moment.day]
        return max(days) >= self.case.today if days and self.case.today else None


def _addresses(record: Record, kind: str) -> list[str]:
    return [a.canonical for field in record.all_fields for a in field.addresses if a.kind == kind]


def _keys(case: Case) -> Words:
    return lexicon.stems(NONE.union(*[value.key_words for value in case.values]))


def _spenders(case: Case, for_id: bool) -> list[Value]:
    """Long content quotes much of the request, and says nothing about which words are spent."""
    return [
        value
        for value in case.values
        if value.kind == "content" or (for_id and value.kind != "id")
        if len(value.low) < 80 or any(value.low in turn.speech.low for turn in case.focus)
    ]


def _greeted(case: Case) -> Words:
    """A greeting repeats the name of whom it is for, and that name still picks the record."""
    heads = NONE.union(*[turn.speech.once(_head) for turn in case.focus])
    return heads & NONE.union(*[turn.speech.once(_capitalised) for turn in case.focus])


def _head(speech: Speech) -> Words:
    return lexicon.terms(_MESSAGE.split(speech.own, maxsplit=1)[0])


def _capitalised(speech: Speech) -> Words:
    return lexicon.stems(name.lower() for name in re.findall(r"(?<=\w )[A-Z]\w+", speech.text))


def _meant(speech: Speech) -> Words:
    """Its topic, or that of the clause in which it says what it meant."""
    meant = re.search(r"\bi meant? ", speech.own)
    clause = lexicon.terms(speech.low[slice(*speech.clause_at(meant.start()))]) if meant else NONE
    return speech.topic & clause or speech.topic
