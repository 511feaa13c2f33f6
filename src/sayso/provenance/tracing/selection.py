"""Is this the record that the user's words pick, or its neighbour?"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from sayso.provenance.sources.context import Turn
from sayso.provenance.sources.records import Record
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.candidates import Candidates
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.excluded import already_past, ruled_out
from sayso.provenance.tracing.facts import CONFLICTS, Facts, fact, flags
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.tracing.peers import Fit, Peers
from sayso.provenance.tracing.ranking import Superlative, beaten_by, superlatives
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import FIELDS, KEYS, NONE, Words
from sayso.provenance.words.text import stem, words

_BARE = re.compile(
    r"\b(?:the|(?:my|our)(?: [a-z]+)??|that) ([a-z]+)(?=\W*$|[,.!?]| (?:please|now|for me|and|to)\b)"
)


def select(case: Case, value: Value, sighting: Sighting) -> Facts:
    """The choice of each record around a field, from the innermost out."""
    cited = sighting.cite(value)
    found = _other_field(case, value, sighting)
    records = [record for record in sighting.field.record.lineage() if record.parent]
    for record in records:
        if not CONFLICTS.isdisjoint(found):
            break
        found |= _Choice(case, value, sighting, record, cited).facts()
    is_alone = all(len(record.peers) <= 1 for record in records)
    is_picked = "named" in found and "open_choice" not in found
    if CONFLICTS.isdisjoint(found) and (is_picked or (is_alone and case.is_pointed_at(sighting.result))):
        found |= fact("selected", cited)
    return found | flags(only_record=is_alone)


def _content_terms(case: Case) -> Words:
    return NONE.union(*[value.opening_terms for value in case.values if value.kind == "content"])


def _other_field(case: Case, value: Value, sighting: Sighting) -> Facts:
    """The user named another field of the same record: the billing address, and not the shipping one."""
    field, is_money = sighting.field, value.is_money
    if len(field.record.fields) < 2 or not (is_money or value.is_party):
        return {}
    mine = lexicon.stems(field.key_words)
    for other in field.record.fields:
        theirs = lexicon.stems(other.key_words)
        named = (theirs - mine) & case.topic
        if not named or other.low in case.taken or named <= case.once(_content_terms):
            continue
        if is_money:
            alike = other.number not in (None, field.number) and bool(other.key_words & KEYS["money"])
        else:
            alike = bool(mine & theirs - {"id", "name"}) and bool(other.addresses) == bool(field.addresses)
        own = mine - theirs
        if alike and not (own & case.wishes.terms or own & lexicon.stems(value.key_words) - KEYS["money"]):
            cited = sighting.cite(value), sighting.result.cite(value.pointer, other)
            return fact("other_field", *cited, other=other.key)
    return {}


def _spoken_labels(case: Case, peers: Peers) -> Words:
    return frozenset(case.wishes.topics.keys() & peers.labels) - case.vocabulary


class _Choice(Candidates):
    """The choice of one record among its peers."""

    def facts(self) -> Facts:
        """The record is ruled out, named, outdone by a rival, or one of several that fit equally."""
        if found := ruled_out(self) or already_past(self):
            return found
        readings = []
        for turns in self._readings():
            readings.append(self._by(turns))
            if CONFLICTS.isdisjoint(readings[-1]):
                return readings[-1]
        return readings[0]

    def _readings(self) -> list[list[Turn]]:
        """The turns to go by: the latest that names any of the records, and failing that all in focus."""
        case = self.case
        terms = case.once(_spoken_labels, self.peers)
        naming = [case.wishes.topics[term] for term in terms - self.spent] if terms else []
        latest = max(naming, key=lambda turn: turn.index, default=None)
        proposal = case.proposal
        if (
            proposal
            and self.wanted(proposal) & self.peers.labels
            and not (latest and latest.speech.says("correct") and latest.index > proposal.index)
        ):
            return [[proposal]]
        if latest is None or case.focus == [latest]:
            return [case.focus]
        if latest.speech.says("correct") and latest.index >= case.focus[0].index:
            return [[latest]]
        return [[latest], case.focus] if latest in case.focus else [[latest, *case.focus]]

    def _by(self, turns: Sequence[Turn]) -> Facts:
        fit = self.fit(turns)
        named, mine = self.own_hits(fit)
        close = [rival for rival in self.rivals if fit[rival] >= named]
        better = [rival for rival in close if fit[rival] != named and not fit[rival] <= mine]
        if better and all(map(self._is_taken, better)):
            return self._against("beside_named", better[0])
        if better and not self._takes_all(turns):
            best = max(better, key=lambda rival: len(fit[rival]))
            return self._against("outdone", best) | flags(far_outdone=len(fit[best] - mine) > 1)
        wishes = [w for turn in turns for w in superlatives(turn.speech) if not turn.speech.excludes(w.span)]
        # Only a ranking needs more than the first.
        tied = list(islice(self._contenders(close, mine, fit), None if wishes else 1)) if close else []
        if not tied or (turns and turns[0].reply):
            return flags(named=named and not tied, agreed_record=named and turns[0].reply)
        if wishes:
            return self._ranked(wishes, turns, tied)
        if self._is_guess(turns, mine):
            return self._against("tied", tied[0])
        is_one_of_many = named and self._is_plural(turns, named)
        return flags(named=is_one_of_many, open_choice=not is_one_of_many)

    def _is_taken(self, rival: Record) -> bool:
        key = self.sighting.field.key
        return any(f.key == key and f.low in self.case.taken for f in rival.all_fields)

    def _takes_all(self, turns: Sequence[Turn]) -> bool:
        """In "Ana and everyone else on it", naming Ana passes over no one."""
        everyone = any(turn.words & {"everyone", "others", "rest", "same", "everybody"} for turn in turns)
        return everyone and len(self.record.fields) == 1

    def _contenders(self, rivals: list[Record], mine: Words, fit: Fit) -> Iterator[Record]:
        said = NONE.union(*[t.speech.terms & lexicon.GENERIC for t in self.case.focus])
        sorts = self.record.label_terms & said - self.case.profile.nouns
        is_named, is_finished = _named_by(self.record, mine), _is_finished(self.record)
        # A name that the user gave in full is not in doubt because a longer one contains it.
        is_full = self._has_full_name(self.record, mine)
        for rival in rivals:
            hits = fit[rival]
            if not (
                (not mine <= hits and mine - hits - rival.all_terms)
                or (sorts and sorts > rival.label_terms & said - self.case.profile.nouns)
                or (is_named and not _named_by(rival, hits))
                or (not is_finished and _is_finished(rival))
                or (is_full and not self._has_full_name(rival, hits))
            ):
                yield rival

    @staticmethod
    def _has_full_name(record: Record, hits: Words) -> bool:
        labels = (field for field in record.all_fields if not field.is_prose)
        return bool(hits) and any(field.terms - lexicon.GENERIC == hits for field in labels)

    def _ranked(self, wishes: list[Superlative], turns: Sequence[Turn], tied: list[Record]) -> Facts:
        distinct = {wish._replace(span=(0, 0)): wish for wish in reversed(wishes)}
        wishes = [wish for wish in wishes if distinct[wish._replace(span=(0, 0))] is wish]
        verdicts = [beaten_by(wish, self.record, [self.record, *tied], self.case.today) for wish in wishes]
        if False in verdicts:
            return flags(named=True)
        for wish, winner in zip(wishes, verdicts, strict=True):
            if isinstance(winner, Record) and self._is_about(wish, turns) and not self._has_conditions(turns):
                word = next(t.speech.text[slice(*wish.span)] for t in turns if wish in superlatives(t.speech))
                return self._against("outranked", winner, word)
        return flags(open_choice=True)

    def _is_about(self, wish: Superlative, turns: Sequence[Turn]) -> bool:
        """The superlative ranks these records, and not some other thing in the request."""
        source = lexicon.stems(words(self.sighting.result.tool.lower()))
        known = self.case.vocabulary | source | self.record.label_terms | {"one"}
        return (
            wish.measure not in ("time", "next", "named")
            or not wish.about
            or bool(wish.about & known)
            or len(turns) == 1
        )

    def _has_conditions(self, turns: Sequence[Turn]) -> bool:
        """Something other than the ranking may have ruled the winner out."""
        pattern = (
            r"\b(?:than|at least|at most|over|under|above|below|before|after|without|non-?stop|direct"
            r"|that (?:has|have|is|are))\b"
        )
        return any(re.search(pattern, turn.speech.own) or turn.speech.exclusions for turn in turns)

    def _is_plural(self, turns: Sequence[Turn], hits: Words) -> bool:
        nouns = self.case.profile.nouns | hits | lexicon.GENERIC | {stem(self.record.key.lower())}
        plurals = (word for turn in turns for word in turn.speech.once(_plurals))
        return any(t.speech.says("plural") for t in turns) or any(
            stem(w) in nouns and not self._is_label(w) for w in plurals
        )

    def _is_label(self, word: str) -> bool:
        """A name such as Reyes is no plural."""
        return any(word in field.low for field in self.record.all_fields if not field.is_prose)

    def _is_guess(self, turns: Sequence[Turn], hits: Words) -> bool:
        if self.value.kind in ("number", "label", "moment") or not self.case.readable:
            return False
        if self._is_plural(turns, hits) or any(turn.speech.says("condition") for turn in turns):
            return False
        if self._is_only_one_ahead() or len(self.case.once(_taken_as, self.value.key)) > 1:
            return False
        bare = {stem(noun) for turn in turns for noun in _BARE.findall(turn.speech.own)}
        return bool(hits) or (self.value.kind == "id" and bool(bare & (self.case.profile.nouns | self.spent)))

    def _is_only_one_ahead(self) -> bool:
        return self.is_ahead(self.record) is True and all(self.is_ahead(r) is False for r in self.rivals)

    def _against(self, name: str, rival: Record, other: str = "") -> Facts:
        key = self.sighting.field.key
        fields = ([field for field in rival.all_fields if field.key == key] or rival.all_fields)[:1]
        evidence = [self.homes[rival].cite(self.value.pointer, field) for field in fields]
        return fact(name, self.cited, *evidence, other=other or "".join(field.text for field in fields))


def _taken_as(case: Case, key: str) -> set[str]:
    return {value.low for value in case.values if value.key == key}


def _named_by(record: Record, hits: Words) -> bool:
    """The words stand in a field that names the record, and not just in a remark on it."""
    return any(hits & field.terms for field in record.all_fields if not field.key_words & KEYS["content"])


def _plurals(speech: Speech) -> list[str]:
    return [word for word in speech.words if len(word) > 3 and word[-1] == "s" and word[-2] != "s"]


def _is_finished(record: Record) -> bool:
    for field in record.fields:
        if field.low in ("false", "no", "0") and field.key_words & {"available", "active", "stock"}:
            return True
        if field.key_words & FIELDS["status"] and field.low and set(words(field.low)) <= FIELDS["finished"]:
            return True
    return False
