"""The act itself: how the user asked for it, whether that still stands, and whether it is done already."""

from sayso.core import Evidence
from sayso.provenance.sources.context import Turn
from sayso.provenance.sources.proposal import Proposal
from sayso.provenance.sources.speech import Exclusion, Speech
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, flags
from sayso.provenance.tracing.spoken import span_of
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE, TOOLS, VERBS
from sayso.provenance.words.text import Span, blank, name_words, stem

_ADDS_UP = frozenset(["send", "pay", "publish", "create"])


def trace_request(case: Case) -> Facts:
    """What the user's words say of this kind of act."""
    asked, profile, named = _asked(case), case.profile, case.profile.named
    said = NONE.union(*(turn.speech.terms for turn in case.focus))
    found = fact("asked", asked[0].cite("", asked[1])) if asked else fact("unasked", Evidence("", "none"))
    found |= flags(
        verb_said=stem(profile.verb) in said,
        kind_said=case.request and case.request[1].names & profile.acts,
        object_said=profile.nouns & case.wishes.terms,
        description_well_said=len(said & profile.described - lexicon.GENERIC) > 1,
        act_agreed=asked and case.proposal and asked[0] is case.proposal.reply,
        operator_asks=named and any(named <= turn.speech.terms for turn in case.context.operator.items),
    )
    is_object_said = not found.keys().isdisjoint(("object_said", "description_well_said", "act_agreed"))
    found |= flags(asked_with_object=asked and is_object_said, asked_by_name=asked and "verb_said" in found)
    if not asked and case.proposal and case.proposal.reply:
        found |= fact("not_proposed", case.proposal.reply.cite_start())
    found |= {} if "asked_with_object" in found and "kind_said" in found else mood(case)
    return found | _revoked(case, asked) | _opposite(case) | _done_before(case)


def mood(case: Case) -> Facts:
    """What sort of thing the user is saying, whatever the call."""
    turns = case.context.speakers[-RECENT:]
    if not turns:
        return fact("no_request", Evidence("", "none"))
    last = turns[-1]
    pending = [turn for turn in turns if turn.index > case.context.last_act] or [last]
    orders = any(t.speech.requests or t.speech.has_unknown_verb for t in pending)
    found = flags(
        unknown_verb=any(turn.speech.has_unknown_verb for turn in pending),
        wishes=any(turn.speech.says("wish") for turn in pending),
        complains=case.focus_says("trouble"),
    )
    is_question = not orders and "wishes" not in found and last.speech.inquires
    if is_question and not (case.proposal or case.focus_says("delegate")):
        found |= fact("only_asks", last.cite_start())
    return found


def _asked(case: Case) -> tuple[Turn, Span] | None:
    """The latest words that ask for the act: the user's own, or a proposal that they took up."""
    found = [(case.request[0], case.request[1].span)] if case.request else []
    if not found:
        verbs = {case.profile.verb, *name_words(case.call.name.rpartition(".")[2])[:1]} - TOOLS["read"]
        found += [
            (t, t.speech.openers[v]) for t in case.focus for v in sorted(verbs) if v in t.speech.openers
        ]
    root = stem(case.profile.verb)
    if not found and case.profile.verb not in VERBS and (turn := case.wishes.terms_said.get(root)):
        found += [(turn, span_of(turn, frozenset([root])) or (0, 0))] if root in turn.speech.stated else []
    for turn in reversed(case.context.proposals.items[-4:]):
        assert isinstance(turn.speech, Proposal) and turn.reply
        if turn.is_confirmed and _is_proposed(case, turn.speech, turn.reply.speech):
            agreed = turn.reply.speech.says("affirm")
            found.insert(0, (turn.reply, agreed.span() if agreed else (0, len(turn.reply.speech.text))))
            break
    return max(found, key=lambda item: item[0].index, default=None)


def _is_proposed(case: Case, proposal: Proposal, reply: Speech) -> bool:
    """A verb that could mean a grave act proposes it only beside that act's object."""
    taken = lexicon.terms(blank(proposal.low, proposal.set_aside(reply)))
    if case.profile.named & proposal.terms and not case.profile.named & taken:
        return False
    verbs = [lexicon.VERB_OF_STEM[root] for root in taken & lexicon.VERB_OF_STEM.keys()]
    if stem(case.profile.verb) in taken or any(VERBS.get(v, NONE) & case.profile.acts for v in verbs):
        return True
    if not any(lexicon.REQUEST_VERBS[verb] & case.profile.acts for verb in verbs):
        return False
    offered = NONE.union(*(lexicon.terms(proposal.low[slice(*span)]) for span in proposal.offers))
    return not case.profile.is_grave or not offered or bool(offered & (case.profile.nouns | case.used))


def _revoked(case: Case, asked: tuple[Turn, Span] | None) -> Facts:
    """The user forbade the act, called it off, or wants to be asked first."""
    since = (asked[0].index, asked[1][0]) if asked else (-1, 0)
    for turn, exclusion in case.exclusions:
        is_ban = exclusion.verb or turn.speech.low[slice(*exclusion.span)].startswith(("do", "never"))
        if is_ban and not _is_lifted(case, turn, exclusion, since):
            rest = exclusion.terms - case.vocabulary - {"first", "though"}
            if not rest or (exclusion.verb and rest <= case.used):
                return fact("banned", turn.cite("", exclusion.span))
    for turn in reversed(case.wishes.restrictions[-RECENT:]):
        is_last = turn is case.context.speakers[-1]
        cue = turn.speech.says("call_off")
        if cue and (turn.index, cue.start()) >= since and not _goes_on(case, turn, cue.span(), since[0]):
            return fact("called_off", turn.cite("", cue.span())) | flags(just_now=is_last)
        cue = turn.speech.says("check_first")
        if cue and is_last and not turn.speech.affirms and not _is_waived(turn, cue.start()):
            is_for_review = "draft" in case.profile.named
            return {} if is_for_review else fact("check_first", turn.cite("", cue.span()))
    return {}


def _is_waived(turn: Turn, at: int) -> bool:
    """ "No need to check with me first" and "do it without asking" want the opposite."""
    before = turn.speech.own[max(at - 60, 0) : at]
    if turn.speech.own.startswith(("without", "until"), at):
        return not any(word in before for word in ("don't", "not ", "never", "nothing"))
    return before.endswith(("no need to ", "don't ", "do not ", "don't need to ", "don't have to "))


def _goes_on(case: Case, turn: Turn, cue: Span, asked_in: int) -> bool:
    """ "Scratch that, make it Friday" corrects the request. "Refund it, I changed my mind" explains it."""
    speech, at = turn.speech, cue[1]
    asking = next((t for t in case.context.proposals.items[-RECENT:] if t.reply is turn), None)
    if asking and turn.words <= {"no", "nope", "thanks", "thank", "you"}:
        # A bare "no" answers the agent's question, which may be about something else.
        assert isinstance(asking.speech, Proposal)
        return not (asking.speech.offers and _is_proposed(case, asking.speech, speech))
    rest = lexicon.terms(speech.own[at : speech.clause_at(at)[1]]) - case.vocabulary - case.used
    is_reason = asked_in == turn.index and "mind" in speech.own[slice(*cue)] and "never" not in turn.words
    # Words after the cue that give one of the call's values say what is wanted instead.
    before = " ".join(t.speech.low for t in case.focus if t.index < turn.index)
    new = (v.low for v in case.values[:RECENT] if v.kind != "content" and v.low not in before)
    is_given = any(len(low) > 3 and low in speech.own[at:] for low in new)
    if rest or is_reason or is_given or ((wish := speech.says("wish")) and wish.start() > at):
        return True
    days = (when for when in speech.dates if not when.stretch)
    spans = [item.span for items in (speech.numbers, speech.addresses, days, speech.times) for item in items]
    corrects = any(word in speech.own[at:] for word in ("instead", "make it", "make that", " use "))
    return corrects or bool(speech.says("restore")) or any(start >= at for start, _ in spans)


def _is_lifted(case: Case, turn: Turn, ban: Exclusion, since: tuple[int, int]) -> bool:
    if since[0] != turn.index:
        return since[0] > turn.index
    # In one breath, a ban yields to a request that names the act after it, or that names another object.
    is_named = case.request is not None and bool(case.request[1].names & case.profile.acts)
    other_object = ban.terms - case.profile.nouns - case.used - {"anything", "anyth", "yet", "anyon", "them"}
    return is_named and bool(since[1] > ban.span[0] or other_object or not (ban.verb or ban.terms))


def _opposite(case: Case) -> Facts:
    """The user named an act that speaks against this one, and not this one."""
    verb, acts = case.profile.verb, case.profile.acts
    asked = [(turn, request) for turn in case.focus[-2:] for request in turn.speech.requests]
    if any(request.verb == verb or request.names & acts & lexicon.GRAVE for _, request in asked):
        return {}
    against = lexicon.opposites(frozenset([stem(verb), *acts])) if asked else NONE
    for turn, request in reversed(asked):
        if stem(request.verb) in against:
            return fact("opposite_asked", turn.cite("", request.span), other=request.verb)
    return {}


def _done_before(case: Case) -> Facts:
    """What this tool has already done, and what has come back since the user last spoke."""
    since = case.context.speakers[-1].index if case.context.speakers else -1
    done = [r for r in case.context.by_tool.get(case.call.name, [])[-4 * RECENT :] if not r.has_failed]
    results, runs = case.context.results.items, any(value.kind == "command" for value in case.values)
    found = flags(
        done_earlier=done and not runs,
        after_failure=results and results[-1].index > since and results[-1].has_failed,
        after_results=results and results[-1].index > since,
    )
    # Running a command or writing a file a second time leaves nothing doubled.
    doubles = case.profile.acts & _ADDS_UP and not any(v.kind in ("command", "path") for v in case.values)
    for result in reversed(done) if doubles and case.values and not case.focus_says("repeat") else ():
        if result.index > since and result.call and result.call.arguments == case.call.arguments:
            return found | fact("repeated", result.cite_start(""))
    return found
