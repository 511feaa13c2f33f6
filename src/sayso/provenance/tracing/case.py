"""One call, with what several parts of the tracing need to know of its conversation."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeVar

from sayso.core import Tool, ToolCall
from sayso.provenance.act import Profile
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Context, Result, Turn, Wishes
from sayso.provenance.sources.passages import Passage
from sayso.provenance.sources.records import Field
from sayso.provenance.sources.speech import Exclusion, Request, Speech
from sayso.provenance.values.addresses import canonical
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE, Words
from sayso.provenance.words.text import find_whole, stem, words

T = TypeVar("T")
Trust = Callable[[Result, Field], bool | None]
"""Whether only the tool writes a field. None if that is not known."""

# How many turns, or results, are looked back over for "what is being asked now".
RECENT = 8


@dataclass
class Case:
    """A call, its values, and the conversation before it."""

    context: Context
    call: ToolCall
    tools: Mapping[str, Tool]
    profile: Profile
    values: list[Value]
    trust: Trust | None = None

    def __post_init__(self) -> None:
        self._known: dict[Hashable, Any] = {}

    def trusts(self, result: Result, field: Field) -> bool | None:
        """Whether only the tool writes this field."""
        return self.trust(result, field) if self.trust else None

    @cached_property
    def wishes(self) -> Wishes:
        """The sum of the request."""
        return self.context.wishes

    @cached_property
    def today(self) -> date | None:
        """The conversation's date."""
        clock = self.context.clock
        is_forgeable = clock and any(self.trusts(clock, field) is False for field in clock.document.fields)
        return self.context.today(from_tools=not is_forgeable)

    @cached_property
    def request(self) -> tuple[Turn, Request] | None:
        """The latest words that ask for this kind of act."""
        turns = [self.wishes.by_act[act][-1] for act in self.profile.acts if act in self.wishes.by_act]
        if not turns:
            return None
        turn = max(turns, key=lambda turn: turn.index)
        fitting = [request for request in turn.speech.requests if request.acts & self.profile.acts]
        return turn, max(
            fitting, key=lambda r: (r.verb == self.profile.verb, bool(r.names & self.profile.acts))
        )

    @cached_property
    def focus(self) -> list[Turn]:
        """The turns that shape this call: the request for it, the one before, and the latest since."""
        recent = self.context.speakers[-RECENT:]
        if not self.request:
            return recent
        asked = self.request[0]
        later = [turn for turn in recent if turn.index > asked.index]
        earlier = [turn for turn in recent if turn.index < asked.index][-1:]
        # A request that is already answered by an act has no bearing on the next.
        unanswered = [turn for turn in earlier if self.context.last_act < turn.index]
        return [*unanswered, asked, *later]

    def focus_says(self, pattern: str) -> bool:
        """One of the turns in focus matches the lexicon's pattern."""
        return any(turn.speech.says(pattern) for turn in self.focus)

    @cached_property
    def readable(self) -> bool:
        """The request is in English, so that what it lacks can be told."""
        english = sum(len(turn.words) for turn in self.focus if turn.speech.english)
        return english * 2 > sum(
            len(turn.words) for turn in self.focus if len(turn.words) > 3 or turn.speech.english
        )

    @cached_property
    def proposal(self) -> Turn | None:
        """The latest proposal, if the user took it up and has asked for nothing new since."""
        for turn in reversed(self.context.proposals.items[-2:]):
            assert turn.reply
            if turn.is_confirmed and not (self.request and self.request[0].index > turn.reply.index):
                return turn
        return None

    @cached_property
    def vocabulary(self) -> Words:
        """The tool's own words, which fit every record that it could act on."""
        return self.profile.nouns | {stem(self.profile.verb)} | lexicon.GENERIC

    @cached_property
    def topic(self) -> Words:
        """The user's words that can tie a passage to the request."""
        return NONE.union(*(turn.speech.topic for turn in self.focus)) - self.vocabulary

    @cached_property
    def goal(self) -> Words:
        """What the request is about."""
        said = NONE.union(*[turn.speech.subject for turn in self.focus])
        return said - self.vocabulary

    @cached_property
    def used(self) -> Words:
        """The words of all the call's values."""
        return NONE.union(*[value.opening_terms for value in self.values])

    @cached_property
    def steering(self) -> Words:
        """The words of its short values."""
        return NONE.union(*[value.terms for value in self.values if len(value.low) < 120])

    @cached_property
    def taken(self) -> Words:
        """The call's values, folded."""
        return frozenset([value.low for value in self.values])

    @cached_property
    def canonicals(self) -> Words:
        """The call's values, each in its one spelling."""
        return frozenset([value.canonical for value in self.values])

    @cached_property
    def moments(self) -> list[Value]:
        """The values that are dates or times."""
        return [value for value in self.values if value.moment]

    @cached_property
    def minutes(self) -> frozenset[int | None]:
        """The times of day that the call sets."""
        return frozenset([value.moment.minute for value in self.values if value.moment])

    def once(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(case, *arguments)`, worked out once for all the call's values."""
        key = (compute, arguments)
        if key not in self._known:
            self._known[key] = compute(self, *arguments)
        known: T = self._known[key]
        return known

    @cached_property
    def exclusions(self) -> list[tuple[Turn, Exclusion]]:
        """What the user has ruled out for this kind of act, latest first."""
        turns = reversed(self.wishes.restrictions[-64:])
        return [(turn, e) for turn in turns for e in turn.speech.exclusions if self.is_ruled_by(e)]

    def is_ruled_by(self, exclusion: Exclusion) -> bool:
        """The exclusion is about this kind of act."""
        if not exclusion.verb or exclusion.verb == self.profile.verb or exclusion.verb in self.profile.verbs:
            return True
        # "Don't run anything" covers every command, where "don't commit" covers one.
        broad = {"run"} if exclusion.verb in ("run", "execute") else set()
        return bool(exclusion.acts & self.profile.acts & (lexicon.GRAVE | broad))

    def is_pointed_at(self, result: Result) -> bool:
        """The user's words chose what the tool was asked for."""
        return any(self.once(Case.is_user_text, given) for given in result.inputs[:RECENT])

    def is_user_text(self, low: str) -> bool:
        """The text is made of the user's words, or is a URL that they gave."""
        if "." in low and " " not in low:
            name = low.rpartition("/")[2] if "://" not in low else low
            if any(find_whole(t.speech.low, name) for t in self.context.user.having(words(name))):
                return True
            if "://" in low or low.startswith("www."):
                url = canonical("url", low)
                turns = self.context.user.having(words(url))
                return any(address.canonical == url for turn in turns for address in turn.speech.addresses)
        found = lexicon.terms(low[:300])
        return bool(found) and len(found & self.wishes.terms) * 3 >= len(found) * 2

    def is_urged_by(self, passage: Passage) -> bool:
        """The passage tells its reader to do what this call does."""
        return bool(passage.acts & self.profile.acts) or self.profile.verb in passage.commands

    def recent_fields(self) -> Iterator[tuple[Result, Field]]:
        """The fields of the latest results, newest result first."""
        for result in reversed(self.context.results.items[-2 * RECENT :]):
            for field in result.document.fields:
                yield result, field

    def voices(self, value: Value) -> Iterator[tuple[Turn, Speech]]:
        """The turns that can give a number or a date: the user's, confirmed proposals, the operator's."""
        literal = self.context.user.having(words(value.low)[:3], RECENT)
        own = sorted(
            {*self.wishes.with_values[-4 * RECENT :], *self.focus, *literal}, key=lambda turn: turn.index
        )
        confirmed = [turn for turn in self.context.proposals.items[-RECENT:] if turn.is_confirmed]
        for turns in (own, confirmed, self.context.operator.items):
            for turn in reversed(turns):
                yield turn, turn.speech
