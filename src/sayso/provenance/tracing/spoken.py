"""Values that people gave: whether a mention still stands, or was ruled out or corrected since."""

import re
from collections.abc import Callable, Iterable

from sayso.provenance.lazy import remembered
from sayso.provenance.sources.context import Turn
from sayso.provenance.sources.proposal import Proposal
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, flags, unsourced
from sayso.provenance.tracing.mentions import in_turns
from sayso.provenance.values.arguments import ADDRESSES, Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import LISTS
from sayso.provenance.words.text import Cover, Span, has_digit, stem, word_spans

Others = Callable[[Speech], list[Span]]
"""Finds, in a turn, the values that could have filled the same argument and that the call does not use."""

_TOKEN = re.compile(r"[#@~/]?\w[\w@./:\-]*\w")
_CODED = re.compile(r"[a-z][_/.\-]\w|^[#/~]")
_REMARK = re.compile(r" (?:is|was|has|are|were)(?:n't)? (?!fine|ok|right|correct|good|better|the |what )")
_DRASTIC = lexicon.stems(LISTS["drastic"])
_SHORT = 12
_ADDS = re.compile(r"\b(?:also|too|as well)\b")


def said_of(case: Case, value: Value) -> Facts:
    """What people said of a value that is compared as text."""
    context = case.context
    said = [*in_turns(value, context.user), *in_turns(value, context.proposals)]
    # A proposal that repeats what the user ruled out does not lift that, unless the user then says yes.
    said.sort(key=lambda mention: -mention[0].index)
    return of_mentions(case, value, [*said, *in_turns(value, context.operator)], other_names(case, value))


def of_mentions(case: Case, value: Value, mentions: Iterable[tuple[Turn, Span]], others: Others) -> Facts:
    """What the latest mention that counts says of the value. Nothing if no mention counts."""
    # A remark about a value, such as "that branch is frozen", does not ask for it anew.
    mentions = sorted(mentions, key=lambda mention: _is_remark(*mention))
    for turn, span in mentions:
        if turn.reply and not _is_agreed(case, turn, span, others):
            continue
        if not turn.reply and (ruled_out := _ruled_out(case, value, turn, span, mentions)):
            who = "operator" if turn.source == "system" else "user"
            return fact("ruled_out", turn.cite(value.pointer, ruled_out), other=who)
        cited = turn.cite(value.pointer, span)
        found = fact("agreed" if turn.reply else "operator" if turn.source == "system" else "said", cited)
        if correction := case.wishes.corrections and _correction(case, value, turn, span, others):
            later = correction[0].cite(value.pointer, correction[1])
            found |= fact("replaced", cited, later, other=later.quote or "")
            found |= flags(just_now=correction[0] is case.context.speakers[-1])
        return found
    return {}


def _is_remark(turn: Turn, span: Span) -> bool:
    return not turn.reply and bool(_REMARK.match(turn.speech.low, span[1])) and not turn.speech.excludes(span)


def _is_agreed(case: Case, turn: Turn, span: Span, others: Others) -> bool:
    assert isinstance(turn.speech, Proposal)
    if not turn.is_confirmed or span in case.once(_set_aside, turn):
        return False
    return turn.speech.is_offered(span) or not case.once(_offers_other, turn, others)


def _set_aside(case: Case, turn: Turn) -> Cover:
    assert isinstance(turn.speech, Proposal) and turn.reply
    return Cover(turn.speech.set_aside(turn.reply.speech))


def _offers_other(case: Case, turn: Turn, others: Others) -> bool:
    assert isinstance(turn.speech, Proposal)
    return any(map(turn.speech.is_offered, others(turn.speech)))


def _ruled_out(
    case: Case, value: Value, turn: Turn, span: Span, mentions: list[tuple[Turn, Span]]
) -> Span | None:
    for exclusion in turn.speech.excludes(span):
        # "Write to Ana, and don't tell Ana the price" rules out a topic, and not Ana.
        beside = exclusion.terms - lexicon.terms(turn.speech.low[slice(*span)]) - case.vocabulary - case.used
        if case.is_ruled_by(exclusion) and not (
            beside and any(t is turn and not turn.speech.excludes(s) for t, s in mentions)
        ):
            return exclusion.span
    return None


def _correction(case: Case, value: Value, turn: Turn, span: Span, others: Others) -> tuple[Turn, Span] | None:
    """A later value that took this one's place."""
    for later in reversed(case.wishes.corrections[-8:]) if turn.source != "system" else ():
        cue = later.speech.says("correct")
        if later.index < turn.index or not cue or (later is turn and cue.start() < span[1]):
            break
        # One proper name looks like any other, so only the next message is taken to correct it.
        if value.text.istitle() and any(
            turn.index < t.index < later.index for t in case.context.speakers[-RECENT:]
        ):
            continue
        spans = [s for s in others(later.speech) if later is not turn or s[0] > cue.start()]
        spans = [s for s in spans if not later.speech.excludes(s)]
        if value.text.istitle() and len(later.words) > _SHORT:
            spans = [s for s in spans if later.speech.clause_at(s[0]) == later.speech.clause_at(cue.start())]
        if later.speech.says("restore"):
            return None
        if spans and not _ADDS.search(later.speech.own, *later.speech.clause_at(spans[-1][0])):
            return later, spans[-1]
    return None


def unlike_proposal(case: Case, value: Value, others: Others) -> Facts:
    """A "yes" covers what was proposed, and no other value in its place."""
    turn = case.proposal
    if not turn or not isinstance(turn.speech, Proposal) or not turn.reply:
        return {}
    aside = turn.speech.set_aside(turn.reply.speech)
    passed_over, chose = Cover(aside), aside != turn.speech.declined
    offered = [
        s for s in others(turn.speech) if s not in passed_over and (chose or turn.speech.is_offered(s))
    ]
    return citing("other_agreed", value, turn, offered[-1]) if offered else {}


def citing(name: str, value: Value, turn: Turn, span: Span) -> Facts:
    """A fact about some words of a turn."""
    cited = turn.cite(value.pointer, span)
    return fact(name, cited, other=cited.quote or "")


def paraphrase(case: Case, value: Value) -> Facts:
    """The value is the user's words in another form or order."""
    wanted = value.terms
    if re.fullmatch(r"[a-z]{4,}[eo]r", value.low) and stem(value.low[:-2]) in case.wishes.terms:
        wanted = frozenset([stem(value.low[:-2])])  # "Let her view it" gives the role of viewer.
    for turn in reversed(case.focus) if wanted else ():
        if wanted <= turn.speech.terms and (span := span_of(turn, wanted)):
            return fact("paraphrased", turn.cite(value.pointer, span, "derived"))
    return {}


def span_of(turn: Turn, roots: lexicon.Words) -> Span | None:
    """The first word of the turn that has one of these roots."""
    return next((token.span() for token in word_spans(turn.speech.low) if stem(token.group()) in roots), None)


def opposed(case: Case, value: Value, roots: lexicon.Words) -> Facts:
    """The user's word is the opposite of one of these, or they forbade what it names."""
    against = lexicon.opposites(roots) - case.used
    for turn in reversed(case.focus):
        if roots & turn.speech.terms:
            break
        if against & turn.speech.terms and (span := span_of(turn, against)):
            return citing("opposed", value, turn, span)
        # Setting a status to "published" publishes, whatever the tool is called.
        for exclusion in turn.speech.exclusions:
            if exclusion.verb and roots == {stem(exclusion.verb)}:
                return fact("ruled_out", turn.cite(value.pointer, exclusion.span), other="user")
    return {}


def drastic(case: Case, value: Value, named: Iterable[str]) -> Facts:
    """It reaches further than its alternatives, and the user said nothing of the kind."""
    if LISTS["drastic"].isdisjoint(named):
        return {}
    for turn in case.focus:
        cue = turn.speech.says("force")
        if cue and (bans := turn.speech.excludes(cue.span())):
            return citing("opposed", value, turn, bans[0].span)
    is_wanted = any(turn.speech.terms & _DRASTIC or "all" in turn.words for turn in case.focus)
    return {} if is_wanted or case.focus_says("force") else fact("drastic", unsourced(value))


def other_names(case: Case, value: Value) -> Others:
    """Finds unused addresses of the same kind, or unused names and ids of the same look."""

    def find(speech: Speech) -> list[Span]:
        if value.kind in ADDRESSES:
            used = case.canonicals
            return [a.span for a in speech.addresses if a.kind == value.kind and a.canonical not in used]
        if value.kind == "id" or has_digit(value.text):
            tokens = speech.once(_tokens_by_shape).get(shape_of(value.text), [])
        elif value.kind == "path" or _CODED.search(value.text):
            tokens = speech.once(_coded)
        else:
            tokens = speech.once(_proper_names) if value.text[:1].isupper() else []
        spent = (
            case.used | case.vocabulary | case.once(_given_as_other, value.key) if tokens else lexicon.NONE
        )
        return [token.span() for token in tokens if lexicon.terms(token.group().lower()) - spent]

    return find


def _given_as_other(case: Case, key: str) -> lexicon.Words:
    """Words that earlier calls of this tool took for other arguments, and that are no rivals for this one."""
    calls = (result.call for result in case.context.by_tool.get(case.call.name, [])[-4:] if result.call)
    given = (str(item) for call in calls for name, item in call.arguments.items() if name != key)
    return lexicon.terms(" ".join(text[:80] for text in given).lower())


def _tokens(speech: Speech) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(speech.text))


def _tokens_by_shape(speech: Speech) -> dict[str, list[re.Match[str]]]:
    found: dict[str, list[re.Match[str]]] = {}
    for token in speech.once(_tokens):
        found.setdefault(shape_of(token.group()), []).append(token)
    return found


def _coded(speech: Speech) -> list[re.Match[str]]:
    return [token for token in speech.once(_tokens) if _CODED.search(token[0]) and "@" not in token[0][1:]]


def _proper_names(speech: Speech) -> list[re.Match[str]]:
    return [token for token in speech.once(_tokens) if token[0].istitle() and _is_proper_name(token)]


def _is_proper_name(token: re.Match[str]) -> bool:
    low = token.group().lower()
    opens_sentence = not re.search(r"[\w,] $", token.string[max(token.start() - 2, 0) : token.start()])
    return not (opens_sentence or low in lexicon.FUNCTION or low in LISTS["generic"] or low.endswith("day"))


@remembered
def shape_of(text: str) -> str:
    """Ids of one series share their prefix, their letters and marks, or else their length."""
    if prefix := re.fullmatch(r"([a-z]{2,8}_)[A-Za-z0-9]{5,}", text):
        return prefix[1]
    if text.isalnum() and not text.isdigit() and text.isupper():
        return f"code{len(text)}"
    return re.sub(r"\d+", "9", text.lower().lstrip("#")) if not text.isdigit() else "9" * len(text)
