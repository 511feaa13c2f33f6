"""What one message from a person says: the acts that it asks for, what it rules out, and its values."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from sayso.provenance.lazy import cached_property
from sayso.provenance.values.addresses import Address, find_addresses
from sayso.provenance.values.dates import Clock, When, find_dates, find_times
from sayso.provenance.values.numbers import SECONDS, Number, find_numbers
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import LISTS, NONE, PATTERNS, REQUEST_VERBS, VERBS, Words
from sayso.provenance.words.text import (
    Cover,
    Span,
    blank,
    fold,
    is_unspaced,
    is_whole,
    sentences,
    stem,
    within,
    word_spans,
    words,
)

T = TypeVar("T")

_QUOTED = re.compile(r"(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){1,600}+'|\"[^\"\n]{1,600}+\"|「[^」]{1,600}+」")
_LEAD_IN = re.compile(
    r"\W{0,9}(?:(?:\d+[.)]|please|hey|hi|ok|okay|now|also|and|then|just|first|(?:can|could|would|will) you"
    r"|i(?: need|'d like| want| would like)(?: you)? to|let's)\W{1,4}){0,4}"
)
_WISHES = frozenset(
    ["want", "need", "like", "get", "request", "issue", "do", "make", "process", "arrange", "have", "start"]
)
_BEFORE_PARTICIPLE = frozenset(["be", "get", "it", "them", "needs", "need", "want", "everything"])
_TO_ME = frozenset(["give", "tell", "let", "get", "show"])
_OBJECTS = frozenset(["it", "them", "one", "him", "her", "me", "a", "an", "the", "my"])
_PREPOSITIONS = frozenset(["about", "for", "from", "with", "on", "in"])
_SUBJECTS = frozenset(["i", "we", "you", "they", "he", "she", "there", "any"])
_CLAUSE_END = re.compile(r"[.,;!?](?: and | then |\s|$)| (?:and|but|und|y|et) |[\n，。；]")
_SCOPE = 160


class Request(NamedTuple):
    """A verb that asks for an act. It `names` some kinds of act, and could mean any of `acts`."""

    verb: str
    names: Words
    acts: Words
    span: Span


class Exclusion(NamedTuple):
    """A stretch that rules something out: for the `acts` of its `verb`, or with no verb for every act."""

    span: Span
    terms: Words
    verb: str = ""
    acts: Words = NONE


class Speech:
    """The index of a message from the user or operator. It depends on the text alone."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.low = fold(text)
        self._found: dict[str, re.Match[str] | None] = {}
        self._read: dict[object, Any] = {}

    def says(self, pattern: str) -> re.Match[str] | None:
        """The first match of one of the lexicon's patterns, outside quotation marks."""
        if pattern not in self._found:
            self._found[pattern] = PATTERNS[pattern].search(self.own)
        return self._found[pattern]

    @cached_property
    def own(self) -> str:
        """The text with quotations blanked: words to be passed on ask nothing of the agent."""
        return blank(self.low, (m.span() for m in _QUOTED.finditer(self.low) if " " in m.group()))

    @cached_property
    def words(self) -> Words:
        """Every word."""
        return frozenset(words(self.low))

    @cached_property
    def english(self) -> bool:
        """The grammar rules of this class apply. In another language, finding nothing means nothing."""
        return lexicon.is_english(self.own)

    @cached_property
    def terms(self) -> Words:
        """The topic words, without those that it rules out."""
        return lexicon.terms(blank(self.low, (e.span for e in self.exclusions)))

    @cached_property
    def topic(self) -> Words:
        """The words that can single out a record: no verb of the request, and no part of a date."""
        spans = [e.span for e in self.exclusions] + [
            r.span for r in self.requests if r.names and not is_unspaced(r.verb)
        ]
        spans += [item.span for item in self.dates] + [item.span for item in self.times]
        return lexicon.terms(blank(self.low, spans)) - lexicon.GENERIC

    @cached_property
    def subject(self) -> Words:
        """Its topic words, without the verbs that ask for an act or only send the agent to look."""
        return (
            self.terms - lexicon.LOOKING - {stem(request.verb) for request in self.requests if request.names}
        )

    @cached_property
    def affirms(self) -> bool:
        """It says yes to what the agent proposed."""
        return bool(self.says("affirm")) and not self.says("refuse") and not self.says("call_off")

    @cached_property
    def addresses(self) -> list[Address]:
        """The addresses in it."""
        return find_addresses(self.text)

    @cached_property
    def accounts(self) -> Words:
        """Its account and phone numbers, in their canonical spelling."""
        return frozenset(a.canonical for a in self.addresses if a.kind == "account")

    @cached_property
    def dates(self) -> list[When]:
        """The days that it names."""
        return find_dates(blank(self.low, (a.span for a in self.addresses)))

    @cached_property
    def in_dates(self) -> Cover:
        """The stretches that name days."""
        return Cover(when.span for when in self.dates)

    @cached_property
    def times(self) -> list[Clock]:
        """The times of day that it names."""
        return find_times(self.low)

    @cached_property
    def numbers(self) -> list[Number]:
        """The numbers that are no part of an address, a date or a clock time, and number no list."""
        spans = [a.span for a in self.addresses if a.kind != "account"]
        spans += [when.span for when in self.dates if not when.is_relative]
        spans += [t.span for t in self.times if re.search(r":|[ap]\.?m", self.low[slice(*t.span)])]
        spans += [m.span() for m in re.finditer(r"(?:^|(?<=[:.?!] )|(?<=\n))\d[.)] ", self.low)]
        return find_numbers(blank(self.low, spans), self.english)

    @cached_property
    def durations(self) -> list[tuple[float, Span]]:
        """Lengths of time, in seconds."""
        return [(n.readings[0] * SECONDS[n.unit], n.span) for n in self.numbers if n.unit in SECONDS]

    @cached_property
    def addressees(self) -> Words:
        """The names that follow "to", "with" and the like."""
        unquoted = "".join([c if o != " " else " " for c, o in zip(self.text, self.own, strict=True)])
        spans = [e.span for e in self.exclusions] + [when.span for when in self.dates]
        found = PATTERNS["addressee"].findall(blank(unquoted, spans))
        return lexicon.stems(name.lower() for name in found) - lexicon.GENERIC

    @cached_property
    def exclusions(self) -> list[Exclusion]:
        """What it forbids, leaves out or puts off."""
        found = [self._forbidden(m) for m in PATTERNS["forbid"].finditer(self.own)]
        found += [self._excluding(self._scope(m.end())) for m in PATTERNS["exclude"].finditer(self.own)]
        found += [self._excluding(m.span(m.lastindex or 0)) for m in PATTERNS["leave"].finditer(self.own)]
        for match in PATTERNS["keep"].finditer(self.own):
            kept = self._excluding(self._scope(match.end()))
            found.append(kept._replace(verb="delete", acts=frozenset(["delete"])))
        for match in PATTERNS["deferred"].finditer(self.own):
            before = words(self.own[max(match.start() - 20, 0) : match.start()])
            if before and before[-1] in VERBS:
                span = (match.start() - len(before[-1]), match.end())
                found.append(Exclusion(span, NONE, before[-1], VERBS[before[-1]]))
        return found

    def _scope(self, start: int) -> Span:
        """From a negation to the end of its clause. A comma ends it only where a new verb follows."""
        limit = min(start + _SCOPE, len(self.own))
        stop = PATTERNS["scope_end"].search(self.own, start, limit)
        end = stop.start() if stop else limit
        for comma in re.finditer(r", (?:and )?(\w+) ", self.own[start:end]):
            if comma[1] in VERBS or comma[1] in ("use", "go", "do", "to"):
                return start, start + comma.start()
        return start, end

    def _excluding(self, span: Span) -> Exclusion:
        return Exclusion(span, lexicon.terms(self.low[slice(*span)]))

    def _forbidden(self, match: re.Match[str]) -> Exclusion:
        start, end = self._scope(match.end())
        found = [w for w in words(self.low[start:end]) if w not in ("ever", "actually", "to", "you")]
        if len(found) > 1 and found[0] in ("want", "need") and found[1] in VERBS:
            found = found[1:]
        verb = lexicon.VERB_OF_STEM.get(stem(found[0]), found[0]) if found else ""
        rest = lexicon.stems(found[1:]) | ({"else"} if "other" in found else NONE)
        if not verb or verb in LISTS["any_act"] or (match.group() == "avoid " and verb not in VERBS):
            rest = rest if verb in LISTS["any_act"] else lexicon.stems(found)
            return Exclusion((match.start(), end), rest)
        return Exclusion((match.start(), end), rest, verb, VERBS.get(verb) or REQUEST_VERBS.get(verb, NONE))

    @cached_property
    def sentences(self) -> list[Span]:
        """Its sentences, of which many start in lower case."""
        return sentences(self.text.replace(". ", ".\n"))

    @cached_property
    def _sentences(self) -> list[tuple[Span, list[re.Match[str]]]]:
        """Each sentence, with its words from the first that is not a courtesy."""
        # What follows "keep" may go on to ask for something, where what follows "don't" does not.
        spans = [
            e.span
            for e in self.exclusions
            if e.verb != "delete" or not e.terms or PATTERNS["forbid"].match(self.own, e.span[0])
        ]
        spans += [(m.start(), self._scope(m.end())[1]) for m in PATTERNS["muse"].finditer(self.own)]
        spans += [m.span() for m in PATTERNS["inquiry"].finditer(self.own)]
        positive = blank(self.own, spans)
        found = []
        for start, end in self.sentences:
            lead = _LEAD_IN.match(positive, start, end)
            found.append(((start, end), list(word_spans(positive, lead.end() if lead else start, end))))
        return [(span, tokens) for span, tokens in found if tokens]

    @cached_property
    def requests(self) -> list[Request]:
        """The acts that it asks for."""
        found = [request for _, tokens in self._sentences for request in self._requests_in(tokens)]
        if not self.english:
            for _, tokens in self._sentences:
                named = ((token, lexicon.foreign_acts(token.group())) for token in tokens)
                found += [Request(token.group(), acts, acts, token.span()) for token, acts in named if acts]
        return found

    def _requests_in(self, tokens: list[re.Match[str]]) -> Iterator[Request]:
        found = [token.group() for token in tokens]
        inquires = _inquires(found)
        first_if = found.index("if", 1) if "if" in found[1:] else len(found)
        for i, token in enumerate(tokens):
            verb = found[i] if found[i] in REQUEST_VERBS else lexicon.VERB_OF_STEM.get(stem(found[i]))
            if not verb or not is_whole(self.low, *token.span()) or _inquires(found[i : i + 2], _TO_ME):
                continue
            before = found[i - 1] if i else ""
            after_pause = bool(i) and self.own[tokens[i - 1].end()] in ",;:"
            follows = after_pause or before in LISTS["imperative_after"] or before in ("or", "i")
            # In "look, and if it is there put one aside", only its object shows that the verb commands.
            follows |= first_if < i and found[i] == verb and not _OBJECTS.isdisjoint(found[i + 1 : i + 2])
            if inquires and not (follows or (before == "to" and not found[0].startswith(("wh", "how")))):
                continue
            if before == "i" and inquires and found[0] not in ("can", "could", "may"):
                continue
            if before in _PREPOSITIONS and not after_pause and not found[i].endswith("ing"):
                continue
            if before in LISTS["determiners"] and not after_pause:
                if _WISHES.isdisjoint(found[max(i - 3, 0) : i]):
                    continue
            elif found[i] != verb and found[i].endswith("ed") and before not in _BEFORE_PARTICIPLE:
                yield Request(verb, NONE, REQUEST_VERBS[verb] - lexicon.GRAVE, token.span())
                continue
            yield Request(verb, VERBS.get(verb, NONE), REQUEST_VERBS[verb], token.span())

    @cached_property
    def has_unknown_verb(self) -> bool:
        """A sentence opens like a command, with a verb that the lexicon lacks."""
        for _, tokens in self._sentences:
            first, second = tokens[0].group(), tokens[1].group() if len(tokens) > 1 else "is"
            known = first in lexicon.FUNCTION or first in REQUEST_VERBS or first in LISTS["asking"]
            known |= first.endswith(("ing", "ous", "ly")) and len(first) > 6
            spaced = self.own[tokens[0].end() : tokens[0].end() + 1] == " "
            is_object = second in LISTS["determiners"] or not second.endswith(("ed", "s"))
            if (
                spaced
                and not known
                and first.isalpha()
                and second not in LISTS["after_subject"]
                and is_object
            ):
                return True
        return False

    @cached_property
    def inquires(self) -> bool:
        """It asks a question, or asks to be shown something."""
        if "?" in self.own or self.says("inquiry"):
            return True
        return any(_inquires([t.group() for t in ts[:2]]) for _, ts in self._sentences)

    @cached_property
    def openers(self) -> dict[str, Span]:
        """The words that open its clauses as a command would, alone and joined to a particle."""
        found = {}
        for _, tokens in self._sentences:
            for i, token in enumerate(tokens):
                before = tokens[i - 1] if i else None
                if (
                    not before
                    or before.group() in LISTS["imperative_after"]
                    or self.own[before.end()] in ",;:"
                ):
                    found[token.group()] = token.span()
                    for particle in tokens[i + 1 : i + 2]:
                        found[token.group() + particle.group()] = (token.start(), particle.end())
        return found

    @cached_property
    def stated(self) -> Words:
        """The topic words of the sentences that ask nothing."""
        telling = (
            [token.group() for token in tokens]
            for (_, end), tokens in self._sentences
            if self.own[end - 1] != "?"
            or "you" in self.own[max(tokens[0].start() - 12, 0) : tokens[0].start()]
        )
        return NONE.union(*(lexicon.stems(found) for found in telling if _may_ask_for_act(found)))

    @cached_property
    def clauses(self) -> list[Span]:
        """Its stretches between full stops, commas and "and"."""
        cuts = [0, *(at for cut in _CLAUSE_END.finditer(self.own) for at in cut.span()), len(self.own)]
        return list(zip(cuts[::2], cuts[1::2], strict=True))

    def clause_at(self, position: int) -> Span:
        """The clause that holds a position."""
        return self.clauses[bisect_right(self.clauses, position, key=lambda span: span[0]) - 1]

    def excludes(self, span: Span) -> list[Exclusion]:
        """The exclusions that cover a span."""
        nearby = self._exclusions_by_stretch.get(span[0] // _SCOPE, ())
        return [exclusion for exclusion in nearby if within(span, exclusion.span)]

    @cached_property
    def _exclusions_by_stretch(self) -> dict[int, list[Exclusion]]:
        found: dict[int, list[Exclusion]] = {}
        for exclusion in self.exclusions:
            for stretch in range(exclusion.span[0] // _SCOPE, exclusion.span[1] // _SCOPE + 1):
                found.setdefault(stretch, []).append(exclusion)
        return found

    def once(self, read: "Callable[[Speech], T]") -> T:
        """What a check reads in this text alone, worked out once."""
        if read not in self._read:
            self._read[read] = read(self)
        known: T = self._read[read]
        return known


def _may_ask_for_act(found: list[str]) -> bool:
    """ "Get me a table" and "get it to Ana" may, where "get the total" does not."""
    is_errand = found[0] == "get" and (found[1:2] == ["me"] or "to" in found)
    return is_errand or not _inquires(found)


def _inquires(found: list[str], openers: Words = LISTS["asking"]) -> bool:
    """The words open a question or a request to read. "Tell me" does, and "tell Ana" does not."""
    if found[:2] in (["get", "rid"], ["open", "a"], ["open", "an"]):
        return False
    if found[0] in ("have", "get") and _SUBJECTS.isdisjoint(found[1:2]) and "look" not in found[:4]:
        # "Have the parcel collected" asks for an act.
        return found[0] in openers and not any(word.endswith("ed") for word in found[2:5])
    if found[0] in _TO_ME - {"get", "show"}:
        return found[1:2] in (["me"], ["us"])
    return found[0] in openers or (found[0] == "do" and found[1:2] in (["i"], ["we"], ["you"]))
