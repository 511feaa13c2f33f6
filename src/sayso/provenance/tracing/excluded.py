"""Records that the user's words rule out, whatever their rivals are."""

import re
from bisect import bisect_left
from itertools import takewhile

from sayso.provenance.sources.context import Turn
from sayso.provenance.tracing.candidates import Candidates
from sayso.provenance.tracing.facts import Facts, fact
from sayso.provenance.tracing.ranking import beaten_by, superlatives
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import Words
from sayso.provenance.words.text import Span

_AHEAD = re.compile(r"\b(?:future|upcoming)\b")


def already_past(candidates: Candidates) -> Facts:
    """The user meant something still to come."""
    # A value nested in a list of objects is passed along, and is not what the call acts on.
    is_copied = candidates.value.pointer.count("/") > 2
    if candidates.value.kind != "id" or candidates.is_ahead(candidates.record) is not False:
        return {}
    for turn in candidates.case.focus if not is_copied and candidates.rivals else ():
        verbs = sorted(request.span[0] for request in turn.speech.requests)
        wishes = [wish.span for wish in superlatives(turn.speech) if wish.measure == "next"]
        for span in [*wishes, *(match.span() for match in _AHEAD.finditer(turn.speech.own))]:
            start = turn.speech.clause_at(span[0])[0]
            if bisect_left(verbs, start) < bisect_left(verbs, span[0]):
                return fact("past", candidates.cited, turn.cite(candidates.value.pointer, span))
    return {}


def ruled_out(candidates: Candidates) -> Facts:
    """The user excluded the record, by name or by rank."""
    for turn, exclusion in candidates.case.exclusions:
        later = candidates.record.label_terms & exclusion.terms & candidates.case.wishes.topics.keys()
        if later and all(candidates.case.wishes.topics[term].index > turn.index for term in later):
            continue
        for part in re.split(r",| or | and | nor ", turn.speech.low[slice(*exclusion.span)]):
            said = lexicon.terms(part) & exclusion.terms - candidates.case.vocabulary
            # What fits no word of this record cannot name it, and needs no search of all the others.
            if not lexicon.meeting(said, candidates.record.label_terms):
                continue
            if _is_named_by(candidates, lexicon.meeting(said, candidates.peers.labels), turn):
                return _excluded(candidates, turn, exclusion.span)
        wishes = superlatives(turn.speech)
        first, last = (bisect_left(wishes, at, key=lambda wish: wish.span[0]) for at in exclusion.span)
        for wish in wishes[first:last]:
            peers = [candidates.record, *candidates.rivals]
            if len(peers) > 1 and beaten_by(wish, candidates.record, peers, candidates.case.today) is False:
                return _excluded(candidates, turn, exclusion.span)
    return {}


def _excluded(candidates: Candidates, turn: Turn, span: Span) -> Facts:
    return fact("record_ruled_out", candidates.cited, turn.cite(candidates.value.pointer, span))


def _is_named_by(candidates: Candidates, terms: Words, turn: Turn) -> bool:
    """The words fit this record, and are not just the words that asked for it."""
    if not terms - turn.speech.terms or not candidates.rivals:
        return False
    # A list is not ruled out by what is said of one of its other items.
    inner = takewhile(
        lambda record: record is not candidates.record, candidates.sighting.field.record.lineage()
    )
    others = (peer for record in inner for peer in record.peers if peer is not record)
    if any(lexicon.meeting(terms, peer.label_terms) == terms for peer in others):
        return False
    return lexicon.meeting(terms, candidates.record.label_terms) == terms
