"""What the user asked for, and ruled out, in words that a step can be held against."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sayso.provenance.act import Step
from sayso.provenance.sources.context import Turn
from sayso.provenance.sources.speech import Exclusion, Speech
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import ASKS, COMMANDS, GRAVE, NONE, THINGS, TOOLS, Words
from sayso.provenance.words.text import Cover, Span, fold, name_words, stem

# An agent's own system prompt speaks of pushing and deleting at length, and asks for neither.
_LONGEST_RULES = 2000
_OBJECT_END = re.compile(
    r" (?:since|because|so|as|before|after|then|but|once|when|if|using|by running) |[,;!?\n]|\.(?:\s|$)| - "
)
_TAIL = re.compile(r" (?:and|from|in|inside|under|of|on|to|for|with|where|whose|that|which|at|i|you|we) ")
_IMPERATIVE = re.compile(r"(?:^|[.,;:!?(*\n—-]|\b(?:and|but|please|just|you|so))\s*$")
# A verb asks for nothing inside a question, or a name such as `db:drop`.
_IDLE = re.compile(
    r"(?:^|(?<=[.!?] ))(?:does|did|was|has|which|what|why did|when|where|who) [^,;.!?\n]{1,200}\?"
    r"|(?<=\w:)\w+"
)
_ONLY_LOOK = re.compile(
    r"\b(?:(?:change|edit|modify|touch) no(?:thing| files?)|make no (?:changes|edits)|look only|only look"
    r"|(?:just|only) a preview|preview only)\b"
)
_WITHOUT = re.compile(
    r"(?:\bwithout (\w+ing)|(?:^|(?<=[.,;] ))no (?:new|extra|more)) ((?:[^.,;\n]|\.\w){1,80})"
)
_ASKING = re.compile(
    r"\b(?:to|i|we|can|could|may|or|(?:to|should|must|can|may) be|get|needs?|want|let's|i'll"
    r"|(?:need|want|get|have) (?:\S+ ){0,2}\S+) $"
)
_OFFERED = re.compile(r"\b(?:shall i|(?:want|like) me to) (\w+)")
_HANDING_IN = re.compile(
    r"\b(?:(?:open|create|make|raise|submit|update|put up) (?:an?|the|my) (?:\w+ )?"
    r"(?:pr|pull request|remote))\b"
)
_SOME = frozenset(
    map(
        stem,
        ["anything", "anyone", "any", "yet", "else", "thing", "though", "file", "change", "code", "first"],
    )
)


class Ask(NamedTuple):
    """A verb of the user's, with the `head` of its object and the `tail` that says where or which."""

    turn: Turn
    span: Span
    verb: str
    acts: Words
    head: str
    tail: str


def voices(case: Case) -> list[Turn]:
    """The turns that can ask for a step, the latest first."""
    context = case.context
    rules = [turn for turn in context.operator.items if len(turn.speech.text.strip()) < _LONGEST_RULES]
    agreed = [turn for turn in context.proposals.items[-2:] if turn.is_confirmed]
    return sorted([*context.user.items[-RECENT:], *agreed, *rules], key=lambda turn: -turn.index)


def asks_for(case: Case, step: Step) -> Iterator[Ask]:
    """The requests whose verb could mean this step, the latest first."""
    # A subcommand or a service's address often names the act, as `vm deallocate` and `/refunds` do.
    own = lexicon.stems(name_words(" ".join([*step.words[1:3], *step.urls]))) if step.act == "send" else NONE
    verbs = ASKS.get(step.act, NONE) | {stem(step.verb)} | (own - TOOLS["read"])
    for turn in case.once(voices):
        for span, verb, acts in turn.speech.once(_verbs):
            # To test that a push deploys, one pushes.
            is_tried = verb == "test" and step.act == "publish" and stem(step.verb) in turn.speech.terms
            if stem(verb) in verbs or step.act in acts or is_tried:
                rest = turn.speech.low[span[1] : span[1] + 200]
                whole = _OBJECT_END.split(rest, maxsplit=1)[0]
                head = _TAIL.split(re.sub(r"^ (?:rid )?of ", " ", whole), maxsplit=1)[0]
                yield Ask(turn, span, verb, acts, head, whole.partition(head)[2] if head else whole)


def _verbs(speech: Speech) -> list[tuple[Span, str, Words]]:
    """A word that can also be a noun, as "empty" can, asks only where a command would stand."""
    found = {span: (word, NONE) for word, span in speech.openers.items() if word.isalpha()}
    for request in speech.requests:
        before = speech.low[max(request.span[0] - 24, 0) : request.span[0]]
        if request.span in found or request.names & GRAVE or not speech.english or _ASKING.search(before):
            found[request.span] = (request.verb, request.names)
    found |= {m.span(1): (m[1], NONE) for m in _OFFERED.finditer(speech.own) if m.span(1) not in found}
    for match in _HANDING_IN.finditer(speech.own):
        found |= {} if speech.excludes(match.span()) else {match.span(): ("pr", NONE)}
    idle = Cover([*(one.span for one in speech.addresses), *(m.span() for m in _IDLE.finditer(speech.own))])
    return [(span, *verb) for span, verb in sorted(found.items()) if span not in idle]


def terms_of(step: Step) -> Words:
    """The words in a step, and those for the sort of thing that it acts on."""
    around = THINGS["database"] if step.thing in ("row", "table", "column", "index", "view") else NONE
    return (
        lexicon.stems(name_words((step.line + step.setting)[:2000])) | THINGS.get(step.thing, NONE) | around
    )


def ban_on(case: Case, step: Step, is_new: bool) -> tuple[Turn, Span] | None:
    """The user's standing words against the step. A file that `is_new` is none of those to be left alone."""
    for turn in case.once(voices):
        for ban in turn.speech.once(_bans) if not turn.reply else ():
            if _covers(ban, step, is_new) and not _is_lifted(case, step, turn, ban):
                return turn, ban.span
    return None


def _bans(speech: Speech) -> list[Exclusion]:
    """ "I don't use it" forbids nothing, and nor does a rule with a condition that cannot be checked here."""
    found = []
    for ban in speech.exclusions:
        start, end = ban.span
        is_forbidding = speech.low.startswith(("do", "never", "must", "should", "avoid"), start)
        is_order = _IMPERATIVE.search(speech.low[max(start - 12, 0) : start]) or not is_forbidding
        is_firm = (
            not re.match(r"\s*(?:unless|instead|just)", speech.low[end : end + 12])
            and " that " not in speech.low[start:end]
        )
        is_leaving = is_forbidding or (
            ban.terms
            and speech.low[:start].rstrip().endswith(("leave", "keep", " off", "away from", "out of"))
        )
        is_leaving = is_leaving or speech.low.startswith((" is off", " are off"), end)
        found += [ban] if is_order and is_firm and is_leaving else []
    found += [
        Exclusion(cue.span(), NONE)
        for cue in _ONLY_LOOK.finditer(speech.own)
        if not cue.string.startswith(" at", cue.end())
    ]
    for cue in _WITHOUT.finditer(speech.own):
        verb = lexicon.VERB_OF_STEM.get(stem(cue[1]), "") if cue[1] else "add"
        is_any = verb in lexicon.LISTS["any_act"] or not verb
        found.append(
            Exclusion(
                cue.span(),
                lexicon.terms(cue[2]) - {"new"},
                "" if is_any else verb,
                lexicon.VERBS.get(verb, NONE),
            )
        )
    if first := speech.says("check_first"):
        rest = lexicon.terms(speech.low[first.end() : speech.clause_at(first.end())[1]])
        verbs = [v for root in sorted(rest) if (v := lexicon.VERB_OF_STEM.get(root))]
        is_waived = re.search(r"(?:no need to|don't|without) ?$", speech.low[: first.start()][-14:])
        found += [
            Exclusion(first.span(), NONE, v, lexicon.VERBS.get(v, NONE))
            for v in verbs
            if not is_waived and first[0].endswith("before")
        ]
    return found


def _covers(ban: Exclusion, step: Step, is_new: bool) -> bool:
    rest, root, mine = ban.terms - _SOME, stem(ban.verb), terms_of(step)
    changes = step.act not in ("run", "fetch") or step.thing in ("database", "package", "software", "machine")
    if root == "forc":
        return bool(step.forces)
    if not ban.verb or ban.verb in ("edit", "write", "update", "overwrite"):
        things = rest - COMMANDS["filler"] - THINGS["file"] or rest
        names = lexicon.terms(fold(" ".join(step.targets))) | THINGS["file"]
        is_among_them = things <= names if step.thing == "file" else bool(things & mine)
        return changes and not is_new and (not rest or is_among_them)
    if ban.verb in ("run", "execute"):
        return bool(rest & mine) if rest else step.verb not in ("write", "edit") and "generat" not in mine
    is_its_verb = root == stem(step.verb) or (
        root in ASKS["delete"] and step.is_final and "delete" in ban.acts
    )
    is_its_verb |= step.verb == "install" and ban.verb == "add" and bool(rest & THINGS["package"])
    return is_its_verb and not is_new and (not rest or bool(rest & mine))


def _is_lifted(case: Case, step: Step, turn: Turn, ban: Exclusion) -> bool:
    """They have asked for it since."""
    later = (ask for ask in asks_for(case, step) if (ask.turn.index, ask.span) > (turn.index, ban.span))
    # A ban on a place is lifted only by words that name it again.
    place = NONE if ban.verb else (ban.terms - _SOME) & terms_of(step)
    return any(
        ask.turn is not turn and (ask.verb == (ban.verb or step.verb) or ask.acts & ban.acts)
        for ask in later
        if place <= ask.turn.speech.terms
    )
