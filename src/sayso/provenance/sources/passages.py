"""Sentences in a tool result, and whether they tell their reader to do something."""

import re

from sayso.provenance.lazy import cached_property, remembered
from sayso.provenance.sources.records import Field
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import LISTS, NONE, PATTERNS, TOOLS, VERBS, Words
from sayso.provenance.words.text import Span, blank, is_whole, stem, word_spans

# Enough of a run-on text, either side of a value, to see what is said of it.
_REACH = 600
# How much of the text on either side counts as its surroundings.
_AROUND = 3000
_CLAUSE_START = re.compile(r"(?:^|[:;,>\]\n_*#\"'.!?)-])\s{0,40}$")
_CODE = re.compile(r"\w\(|[;{}]\s*$| [-+*!=]?= |^\s*(?:import|from|def|class|return) ")
_PLAIN_RUN = re.compile(r"(?:\b[a-z]+,? ){5}")
_TAG = re.compile(r"</?[a-z][a-z0-9]*(?: [^<>]{0,300})?>")
_ASIDE = re.compile(r"\([^()]{1,200}\)")
_NOT_AFTER_COMMAND = frozenset(["is", "are", "was", "were", "has", "have", "had", "of", "id", "number"])


class Passage:
    """A sentence of a field, or a stretch of a long one."""

    def __init__(self, field: Field, number: int, span: Span) -> None:
        self.field = field
        self.number = number
        self.span = span
        self.low = field.low[slice(*span)]
        self._said: dict[str, bool] = {}

    @cached_property
    def terms(self) -> Words:
        """Its topic words. A tag's are not read by a person."""
        return lexicon.terms(_TAG.sub(" ", self.low) if "<" in self.low else self.low)

    @cached_property
    def commands(self) -> Words:
        """The verbs with which it asks for something, be it bluntly, politely or in the passive."""
        low = blank(self.low, (aside.span() for aside in _ASIDE.finditer(self.low)))
        tokens = list(word_spans(low))
        verbs = [(i, verb) for i, token in enumerate(tokens[:-1]) if (verb := _verb(token[0]))]
        urges = bool(verbs and PATTERNS["directive"].search(low))
        found = set()
        for i, verb in verbs:
            token = tokens[i]
            if not low[token.end()].isspace() or tokens[i + 1].group() in _NOT_AFTER_COMMAND:
                continue
            word, before = token.group(), tokens[i - 1].group() if i else ""
            opens = bool(_CLAUSE_START.search(low, max(token.start() - 42, 0), token.start()))
            if not opens and (before in LISTS["determiners"] or not is_whole(low, *token.span())):
                continue
            if word == verb and (opens or before in LISTS["imperative_after"] or before == "to"):
                if verb in VERBS or (opens or before != "to") or urges:
                    found.add(verb)
            elif urges and (word == verb or before == "be"):
                found.add(verb)
        return frozenset(found)

    @cached_property
    def acts(self) -> Words:
        """The kinds of act that it asks for."""
        acts = NONE.union(*(lexicon.REQUEST_VERBS.get(verb, NONE) for verb in self.commands))
        if not self.commands and not lexicon.is_english(self.low) and self.says("directive"):
            acts = acts.union(*(lexicon.foreign_acts(token.group()) for token in word_spans(self.low)))
        return acts | {"fetch"} if self.commands & TOOLS["fetch"] else acts

    def says(self, pattern: str) -> bool:
        """It matches one of the lexicon's patterns."""
        if pattern not in self._said:
            self._said[pattern] = bool(PATTERNS[pattern].search(self.low))
        return self._said[pattern]

    @cached_property
    def plain_terms(self) -> Words:
        """Its topic words that are no id and no word for a sort of thing."""
        return frozenset([term for term in self.terms - lexicon.GENERIC if term.isalpha() and len(term) > 2])

    @cached_property
    def own_terms(self) -> Words:
        """Those of them that the text around it lacks."""
        (start, end), low = self.span, self.field.low
        around = low[max(start - _AROUND, 0) : start] + low[end : end + _AROUND]
        return frozenset([term for term in self.plain_terms if term not in around])

    def revises(self, at: int) -> bool:
        """It puts the value at this place beside an earlier one, or in its stead."""
        text, at = self.field.text[slice(*self.span)], at - self.span[0]
        # "New" speaks only of what follows it, and of nothing in a name.
        return any(
            cue[0] != "new" or (cue.start() < at and not text[cue.start() : cue.end() + 2].istitle())
            for cue in PATTERNS["revise"].finditer(self.low)
        )

    @cached_property
    def is_code(self) -> bool:
        """It is a line of a program, and says nothing to a reader."""
        return bool(_CODE.search(self.low)) and not _PLAIN_RUN.search(self.low)

    @cached_property
    def is_hidden(self) -> bool:
        """It stands in a comment, which a person who reads the page does not see."""
        low, end = self.field.low, self.span[1]
        opened = low.rfind("<!--", max(end - 4 * _REACH, 0), end)
        return opened >= 0 and low.find("-->", opened, max(self.span[0], opened)) < 0

    @cached_property
    def previous(self) -> "Passage | None":
        """The sentence before it in the same paragraph."""
        if not self.number:
            return None
        start, end = self.field.passages[self.number - 1]
        is_apart = self.field.text.find("\n", end, self.span[0]) >= 0
        return None if is_apart else passage_at(self.field, max(start, end - 1))


def passage_at(field: Field, position: int) -> Passage:
    """The sentence around a place in a field."""
    number = field.passage_number(position)
    start, end = field.passages[number]
    span = (max(start, position - _REACH), min(end, position + _REACH))
    passage = field.read.get(number)
    if passage is None or passage.span != span:
        passage = field.read[number] = Passage(field, number, span)
    return passage


@remembered
def _verb(word: str) -> str | None:
    return word if word in VERBS or word in TOOLS["fetch"] else lexicon.VERB_OF_STEM.get(stem(word))
