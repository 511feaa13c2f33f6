"""Records that could be mistaken for one another, and the user's words that each of them has.

A call may take many values from one list, so all of this is worked out once for the call.
"""

from datetime import date

from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Result, Turn
from sayso.provenance.sources.records import Field, Record
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE, Words

_NAMING = frozenset(["id", "name", "email"])
_SORTING = frozenset(["status", "type", "kind"])


class Peers:
    """The list that holds `member`, with the records of that `shape` from other calls of the same tool."""

    def __init__(self, case: Case, result: Result, member: Record, shape: Words) -> None:
        self._may_be_forged = any(case.trusts(result, field) is False for field in member.fields)
        self.homes = dict.fromkeys(member.peers or [member], result)
        """Where each stands."""
        depth = len(list(member.lineage()))
        if depth <= 3 and len(shape) > 1 and result.tool:
            for other in case.context.by_tool[result.tool][-RECENT:]:
                level = [other.document.root] if other.document is not result.document else []
                for _ in range(depth - 1):
                    level = [child for record in level for child in record.children]
                self.homes |= {record: other for record in level if record.keys == shape}

    @cached_property
    def labels(self) -> Words:
        """The words that name any of them."""
        return NONE.union(*[record.label_terms for record in self.homes])

    @cached_property
    def holders(self) -> dict[tuple[str, str], set[Record]]:
        """By a key and a folded value, the records that have that field."""
        found: dict[tuple[str, str], set[Record]] = {}
        for record in self.homes:
            for field in record.all_fields:
                found.setdefault((field.key, field.low), set()).add(record)
        return found

    @cached_property
    def links(self) -> dict[Record, list[tuple[Record, Field]]]:
        """For each record, the fields of its peers that name it, as a `manager_id` does."""
        if self._may_be_forged or len(self.homes) < 2:
            return {}
        by_name = {f.low: r for r in self.homes for f in r.fields if f.key_words and f.key_words <= _NAMING}
        links: dict[Record, list[tuple[Record, Field]]] = {}
        for holder in self.homes if by_name else ():
            for field in holder.fields:
                if by_name.get(field.low, holder) is not holder and field.key_words - _NAMING:
                    links.setdefault(by_name[field.low], []).append((holder, field))
        return links


class Fit(dict[Record, Words]):
    """For each of the peers, the wanted words, dates and times that it has.

    `spent` holds the words, and `set_days` the days, that the call's other arguments account for.
    """

    def __init__(
        self,
        case: Case,
        peers: Peers,
        turns: tuple[Turn, ...],
        wanted: Words,
        spent: Words,
        set_days: frozenset[date],
    ) -> None:
        self._links, self._wanted, self._spent = peers.links, wanted, spent
        self._said = case.wishes.terms
        self._variants = lexicon.variants(wanted, peers.labels)
        # A word for the tool's object still tells records apart where it is their status or type.
        self._sorts = (case.profile.nouns & self._said) - lexicon.GENERIC
        whens = [when for turn in turns for when in turn.speech.dates]
        self._today = case.today if whens else None
        # "Move it to Friday" does not pick Friday's record.
        in_focus = (when for turn in case.focus for when in turn.speech.dates) if set_days else ()
        new = {when for when in in_focus if any(when.covers(day, case.today) for day in set_days)}
        self._whens = [when for when in whens if (self._today or not when.is_relative) and when not in new]
        self._days: dict[date, list[str]] = {}
        self._minutes: dict[int | None, list[str]] = {}
        for clock in [clock for turn in turns for clock in turn.speech.times]:
            for minute in clock.readings if case.minutes.isdisjoint(clock.readings) else ():
                self._minutes.setdefault(minute, []).append(f"time {clock.span}")

    def __missing__(self, record: Record) -> Words:
        hits = self._wanted & record.label_terms
        if self._variants:
            hits = hits.union(*[self._variants[word] for word in record.label_terms & self._variants.keys()])
        self[record] = hits = hits.union(self._beyond_words(record))
        return hits

    def by_words(self, record: Record, found: Words) -> Words:
        """What the record would have if these were its words."""
        return lexicon.meeting(self._wanted, found).union(self._beyond_words(record))

    def _beyond_words(self, record: Record) -> list[str]:
        hits: list[str] = []
        for field in record.fields if self._sorts else ():
            if not _SORTING.isdisjoint(field.key_words):
                hits += field.terms & self._sorts
        for holder, field in self._links.get(record, ()):
            named = lexicon.stems(field.key_words) - {"id"} & self._said
            if relation := named & self._wanted | named & self._spent:
                hits += relation | holder.label_terms & self._wanted
        for moment in record.moments if self._whens or self._minutes else ():
            hits += self._naming(moment.day) if moment.day else ()
            hits += self._minutes.get(moment.minute, ())
        return hits

    def _naming(self, day: date) -> list[str]:
        if day not in self._days:
            self._days[day] = [f"date {when.span}" for when in self._whens if when.covers(day, self._today)]
        return self._days[day]
