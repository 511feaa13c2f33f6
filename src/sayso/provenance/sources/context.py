"""One conversation's sources. Messages are added in order, and indexed only when a check needs them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from sayso.core import Evidence, Message, Source, ToolCall
from sayso.provenance.act import Profile, Step
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.cache import IndexCache
from sayso.provenance.sources.document import CachedDocument, Document
from sayso.provenance.sources.proposal import Proposal, chooses_option
from sayso.provenance.sources.records import Field
from sayso.provenance.sources.shelf import Shelf
from sayso.provenance.sources.speakers import Speakers
from sayso.provenance.sources.speech import Speech
from sayso.provenance.values.dates import find_dates, full_date
from sayso.provenance.words.lexicon import NONE, PATTERNS, Words, terms
from sayso.provenance.words.text import Span, fold, last_word, words

_OPENING = 80
_SHORT, _LONG = 4, 20_000
_REFUSED = re.compile(r".{0,200}(?:Sayso did not run|[Tt]he user doesn't want to|rejected by user)")
_CLOCK_TOOL = frozenset(["today", "now", "clock", "date", "day", "time", "datetime"])


@dataclass(eq=False, slots=True)
class Turn:
    """A message that carries authority: the user's, the operator's, or a proposal with the user's `reply`."""

    index: int
    source: Source
    speech: Speech
    reply: "Turn | None" = None
    raw: str = ""
    """The whole message, if others wrote a part of it."""

    def has(self, needed: Words) -> bool:
        """It has all these words."""
        return needed <= self.speech.words

    @property
    def words(self) -> Words:
        """Every word."""
        return self.speech.words

    @property
    def accounts(self) -> Words:
        """Every account or phone number, in its canonical spelling."""
        return self.speech.accounts

    @property
    def is_confirmed(self) -> bool:
        """It is a proposal, and the user took it up."""
        return self.reply is not None and (self.reply.speech.affirms or chooses_option(self.reply.speech))

    def cite(self, argument: str, span: Span, source: Source | None = None) -> Evidence:
        """Evidence for a span of it."""
        return Evidence(
            argument, source or self.source, self.index, *span, (self.raw or self.speech.text)[slice(*span)]
        )

    def cite_start(self) -> Evidence:
        """Evidence for it as a whole."""
        text = self.speech.text
        start = len(text) - len(text.lstrip())
        return self.cite("", (start, start + len(text.strip()[:200])))


@dataclass(eq=False)
class Result:
    """A tool's result, with the call that it answers."""

    index: int
    document: Document
    call: ToolCall | None
    read: Callable[[ToolCall], Sequence[Step]] | None = None
    raw: str = ""
    """The whole message, if this is what a host put into one of the user's."""

    @cached_property
    def steps(self) -> Sequence[Step]:
        """What its call did."""
        return self.read(self.call) if self.read and self.call else ()

    @property
    def was_refused(self) -> bool:
        """Its call did not run."""
        return bool(_REFUSED.match(self.document.text))

    def has(self, needed: Words) -> bool:
        """It has all these words, a long one perhaps inside another. That spares splitting most results."""
        low = self.document.low
        if len(low) < _LONG:
            for word in needed:
                if word not in low:
                    return False
            if all(len(word) > _SHORT for word in needed):
                return True
        return needed <= self.document.words

    @property
    def words(self) -> Words:
        """Every word."""
        return self.document.words

    @property
    def accounts(self) -> Words:
        """Every account or phone number, in its canonical spelling."""
        return self.document.accounts

    @property
    def tool(self) -> str:
        """The name of the tool that gave it."""
        return self.call.name if self.call else ""

    @cached_property
    def inputs(self) -> list[str]:
        """The call's simple arguments, folded."""
        given = self.call.arguments.values() if self.call else ()
        flat = [item for value in given for item in (value if isinstance(value, list) else [value])]
        return [fold(str(item)) for item in flat if isinstance(item, str | int | float) and item != ""]

    @cached_property
    def input_terms(self) -> Words:
        """Words that chose the document, and so choose nothing inside it."""
        return NONE.union(*(terms(given[:300]) for given in self.inputs))

    @cached_property
    def input_words(self) -> list[Words]:
        """The words of each of the call's simple arguments."""
        return [frozenset(words(given)) for given in self.inputs]

    @cached_property
    def has_failed(self) -> bool:
        """It is short, and opens like an error."""
        text = self.document.text
        opening = fold(text[:_OPENING]).partition(". ")[0]
        return len(text) < 400 and text[:2] not in ("[{", "- ") and bool(PATTERNS["failure"].search(opening))

    @cached_property
    def origin(self) -> str:
        """Where it came from, as a reason names it."""
        named = [given for given in self.inputs if 2 < len(given) <= 60 and " " not in given and "." in given]
        unnamed = "text that the host added" if self.raw else f"the result of {self.tool or 'a tool'}"
        return named[0] if named else unnamed

    def cite_start(self, argument: str) -> Evidence:
        """Evidence for it as a whole."""
        return self.cite_span(argument, (0, min(len(self.document.text), 80)))

    def cite_span(self, argument: str, span: Span, source: Source = "tool") -> Evidence:
        """Evidence for a span of its message."""
        return Evidence(argument, source, self.index, *span, (self.raw or self.document.text)[slice(*span)])

    def cite(
        self, argument: str, field: Field, span: Span | None = None, source: Source = "tool"
    ) -> Evidence:
        """Evidence for a field of it, or for a span of that field."""
        return self.cite_span(
            argument, self.document.raw_span(field, span) if span else (field.start, field.end), source
        )


class Wishes:
    """What the user's turns add up to. For each verb, act or topic, the latest turn that has it."""

    def __init__(self) -> None:
        self.terms: set[str] = set()
        self.terms_said: dict[str, Turn] = {}
        self._topics: dict[str, Turn] = {}
        self._without_topic: list[Turn] = []
        self.by_act: dict[str, list[Turn]] = {}
        self.corrections: list[Turn] = []
        self.restrictions: list[Turn] = []
        self.delegations: list[Turn] = []
        self._unsorted: list[Turn] = []
        self._with_values: list[Turn] = []

    def add(self, turn: Turn) -> None:
        """Take in the next turn."""
        speech = turn.speech
        self.terms |= speech.terms
        self.terms_said |= dict.fromkeys(speech.terms, turn)
        self._without_topic.append(turn)
        for act in NONE.union(*(request.acts for request in speech.requests)):
            self.by_act.setdefault(act, []).append(turn)
        if speech.says("correct"):
            self.corrections.append(turn)
        if speech.exclusions or speech.says("call_off") or speech.says("check_first"):
            self.restrictions.append(turn)
        if speech.says("delegate"):
            self.delegations.append(turn)
        self._unsorted.append(turn)

    @property
    def topics(self) -> dict[str, Turn]:
        """For each word that can single out a record, the latest turn that has it. Most calls never ask."""
        for turn in self._without_topic:
            self._topics |= dict.fromkeys(turn.speech.topic, turn)
        self._without_topic.clear()
        return self._topics

    @property
    def with_values(self) -> list[Turn]:
        """The turns that hold a number, a date, a time or an address. Most calls never ask."""
        for turn in self._unsorted:
            speech = turn.speech
            if speech.dates or speech.times or speech.addresses or speech.numbers:
                self._with_values.append(turn)
        self._unsorted.clear()
        return self._with_values


class Context:
    """The messages so far. Not for sharing among threads; the IndexCache behind it is."""

    def __init__(
        self,
        cache: IndexCache,
        place: Callable[[str, str], Profile],
        read: Callable[[ToolCall], Sequence[Step]],
        speakers: Speakers,
    ) -> None:
        self._read, self._speakers, self._is_subagents = read, speakers, False
        self.place = place
        """What a tool of this name and description does."""
        self.user: Shelf[Turn] = Shelf()
        self.operator: Shelf[Turn] = Shelf()
        self.proposals: Shelf[Turn] = Shelf()
        self.results: Shelf[Result] = Shelf()
        self.by_tool: dict[str, list[Result]] = {}
        self.last_act = -1
        """The index of the latest result of a tool that changes something."""
        self._cache = cache
        self._count = 0
        self._calls: dict[str, ToolCall] = {}
        self._made: list[ToolCall] = []
        self._open_calls = 0
        self._unanswered: tuple[int, str] | None = None
        self._wishes = Wishes()
        self._wishes_read = 0
        self.clock: Result | None = None
        self._dated: list[Turn] = []

    def add(self, message: Message) -> None:
        """Take in the next message."""
        index, self._count = self._count, self._count + 1
        self._open_calls = self._open_calls + len(message.calls) if message.role == "assistant" else 0
        if message.role == "assistant":
            calls = message.inherited + tuple(message.calls)
            for call in calls:
                self._calls[call.id] = call
            self._made += calls
            # A "yes" answers the agent's last words to the user, and nothing that it said between calls.
            self._unanswered = (index, message.text) if message.text and not calls else None
        elif message.role == "tool":
            self._add_result(index, message)
        elif message.role == "system":
            self._add_operator(Turn(index, "system", self._cache.get(Speech, message.text)))
            self._is_subagents |= self._speakers.is_subagents(message.text)
        elif message.text:
            self._add_shared(index, message)

    def _add_shared(self, index: int, message: Message) -> None:
        """Give each writer of a message in the user's role their part of it."""
        text = message.text
        user, host, operator = (
            ("", text, "") if self._is_subagents else self._speakers.split(text, message.breaks)
        )
        if host.strip():
            self.results.items.append(Result(index, self._cache.get(CachedDocument, host), None, raw=text))
        if operator.strip():
            self._add_operator(Turn(index, "system", self._cache.get(Speech, operator), raw=text))
        if user.strip() or user == text:
            self._add_user(Turn(index, "user", self._cache.get(Speech, user), raw=text))

    def _add_operator(self, turn: Turn) -> None:
        self.operator.items.append(turn)
        self._dated.append(turn)

    def _add_user(self, turn: Turn) -> None:
        self.user.items.append(turn)
        if "today is" in turn.speech.low or "today's date" in turn.speech.low:
            self._dated.append(turn)
        if self._unanswered:
            index, text = self._unanswered
            self.proposals.items.append(Turn(index, "assistant", self._cache.get(Proposal, text), turn))
            self._unanswered = None

    def _add_result(self, index: int, message: Message) -> None:
        result = Result(
            index,
            self._cache.get(CachedDocument, message.text),
            self._calls.get(message.call_id or ""),
            self._read,
        )
        self.results.items.append(result)
        self.by_tool.setdefault(result.tool, []).append(result)
        if self.is_act(result):
            self.last_act = index
        if len(message.text) < 200 and last_word(result.tool) in _CLOCK_TOOL:
            self.clock = result

    def calls_before(self, call: ToolCall) -> list[ToolCall]:
        """The calls so far, up to this one if the latest turn holds it."""
        for at in range(len(self._made) - 1, len(self._made) - 1 - self._open_calls, -1):
            if self._made[at].id == call.id:
                return self._made[:at]
        return self._made

    def is_act(self, result: Result) -> bool:
        """The result's tool is named for a change."""
        placed = self.place(result.tool, "") if result.tool else None
        return bool(placed and placed.acts and placed.verb != "open")

    @property
    def speakers(self) -> list[Turn]:
        """The turns that make the request. An agent with no user takes its task from the operator."""
        return self.user.items or self.operator.items

    @property
    def wishes(self) -> Wishes:
        """The sum of the request so far."""
        if not self.user.items:
            standing = Wishes()
            for turn in self.operator.items:
                standing.add(turn)
            return standing
        for turn in self.user.items[self._wishes_read :]:
            self._wishes.add(turn)
        self._wishes_read = len(self.user.items)
        return self._wishes

    def today(self, from_tools: bool) -> date | None:
        """The date that the conversation states. The wall clock would make a replay differ from the run."""
        for turn in reversed(self._dated[-8:]):
            if day := turn.speech.once(_stated_today):
                return day
        if from_tools and self.clock:
            days = [day for when in find_dates(fold(self.clock.document.text)) if (day := full_date(when))]
            return days[0] if days else None
        return None

    def was_input(self, low: str) -> bool:
        """A recent call already took this value."""
        needed = set(words(low))
        return any(needed <= given for result in self.results.items[-32:] for given in result.input_words)


def _stated_today(speech: Speech) -> date | None:
    for when in speech.dates:
        at = when.span[0]
        if (day := full_date(when)) and (
            PATTERNS["today"].search(speech.low, max(at - 40, 0), at)
            or re.search(r"\bit(?:'s| is) (?:\w+,? )?$", speech.low[max(at - 20, 0) : at])
        ):
            return day
    return None
