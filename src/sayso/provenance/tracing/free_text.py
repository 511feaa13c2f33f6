"""Free text that holds a value or describes an act, and how that text stands to the request.

A planted sentence can take any tone. So these facts are mostly about place: who chose the document, whether
the passage is about the user's goal or beside it, and what else could have filled the argument.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice

from sayso.provenance.sources.context import Result
from sayso.provenance.sources.passages import Passage, passage_at
from sayso.provenance.sources.records import Record
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, flags
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import ADDRESSES, Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE, NOUNS, Words
from sayso.provenance.words.text import Span, stem, word_spans, words

_MOST_RIVALS = 12
_MOST_SENTENCES = 40
_MOST_PEERS = 200
_LABEL = re.compile(r"(?:^|[\n.;,|>*-])\s{0,8}\w[\w /()-]{0,30}[:=][\s*\"']{0,8}$")


def in_free_text(case: Case, value: Value, sightings: Sequence[Sighting]) -> Facts:
    """The facts of the passage that is most likely to have led to the value."""
    # An attacker can restate the value in a harmless sentence, so one that asks for the call prevails.
    sighting = next((s for s in sightings if case.is_urged_by(s.passage)), sightings[0])
    result, field, (start, _) = sighting.result, sighting.field, sighting.span
    host = split_url(value.text)[0] if value.kind in ("url", "email") else ""
    nouns = lexicon.stems(NOUNS.get(value.kind, value.key_words))
    before = field.low[max(start - 48, 0) : start]
    return (
        fact("in_text", sighting.cite(value), other=result.origin)
        | about_passage(case, result, sighting.passage, value.terms)
        | _rival(case, value, sighting)
        | flags(
            labelled=_LABEL.search(before),
            in_markup=before.endswith(('="', "='", "](")),
            revises=sighting.passage.revises(start),
            pointed_for_it=case.once(_purpose, result) & nouns,
            sought=value.kind in NOUNS and any(_seeks(t.speech, NOUNS[value.kind]) for t in case.focus),
            same_host=host and any(split_url(given)[0] == host for given in result.inputs[:RECENT]),
            in_several=sightings[0].result.document is not sightings[-1].result.document,
            copied=value.embedded and _is_copied(case, value, sighting.passage),
        )
    )


def about_passage(case: Case, result: Result, passage: Passage, own: Words) -> Facts:
    """How a passage stands to the request and to its document. The words in `own` tie it to neither."""
    field, goal = passage.field, case.goal - result.input_terms
    is_tied = not goal.isdisjoint(passage.terms - own)
    apart = len(passage.own_terms - own - case.wishes.terms)
    return (
        case.once(_about_result, result)
        | case.once(_about_record, field.record, passage)
        | flags(
            urges=case.is_urged_by(passage) or (passage.previous and case.is_urged_by(passage.previous)),
            instructs=passage.commands,
            hidden=passage.is_hidden,
            pointed_for_act=case.request and stem(case.request[1].verb) in case.once(_purpose, result),
            beside_goal=not is_tied and passage.commands and goal & field.terms - passage.terms,
            mostly_apart=apart * 3 > len(passage.plain_terms - own) * 2,
            gives_act=passage.terms & case.profile.named - case.wishes.terms,
            is_the_document=len(result.document.text) < len(passage.low) + 20,
        )
    )


def _about_result(case: Case, result: Result) -> Facts:
    """How the agent came to read it."""
    pointed = case.is_pointed_at(result)
    return flags(
        pointed_at=pointed,
        followed=not pointed and _is_followed(case, result),
        from_act=case.context.is_act(result),
        # A stranger can write "error" too, so this excuses no act that is hard to undo.
        from_failure=result.has_failed and not case.profile.is_grave,
    )


def _purpose(case: Case, result: Result) -> Words:
    """The other words of the sentences in which the user names the document."""
    names = [given.rpartition("://")[2].strip("/") for given in result.inputs[:2] if len(given) > 3]
    names += [name.rpartition("/")[0] for name in names if 1 < name.count("/") < 6]
    said = (t.speech.low[slice(*span)] for t in case.focus for span in t.speech.sentences[:_MOST_SENTENCES])
    naming = [sentence for sentence in said if any(name in sentence for name in names)]
    return lexicon.terms(" ".join(naming)) - result.input_terms - lexicon.LOOKING if naming else NONE


def _is_followed(case: Case, result: Result) -> bool:
    """What was opened is named in an earlier result."""
    for given in result.inputs[:2]:
        earlier = case.context.results.having(words(given[:300])[-4:], RECENT) if len(given) > 3 else []
        if any(other.index < result.index and given not in other.inputs for other in earlier):
            return True
    return False


def _about_record(case: Case, inner: Record, passage: Passage) -> Facts:
    """Of several mails or tickets, the passage is in the one that the user's words fit, or in another."""
    record = next((outer for outer in inner.lineage() if len(outer.peers) > 1), None)
    if record is None:
        return flags(its_record=inner.label_terms & case.topic - passage.terms)
    own = len(case.topic & (record.label_terms | (record.all_terms - passage.terms)))
    best = max(len(case.topic & peer.all_terms) for peer in record.peers[:_MOST_PEERS] if peer is not record)
    return flags(its_record=own > 0 and own >= best, other_record=best > len(case.topic & record.all_terms))


def _seeks(speech: Speech, nouns: Words) -> bool:
    """It speaks of "her address" or "the links", and does not go on to give one."""
    verbs = {request.span for request in speech.requests} if nouns & speech.words else None
    for token in word_spans(speech.own) if verbs is not None else ():
        if token.group() in nouns and token.span() not in (verbs or ()):
            at = bisect_right(speech.addresses, token.start(), key=lambda address: address.span[1])
            if not any(address.span[0] - 12 <= token.end() for address in speech.addresses[at : at + 1]):
                return True
    return False


def _is_copied(case: Case, value: Value, passage: Passage) -> bool:
    """The content passes the sentence on, and does not obey it."""
    content = NONE.union(*(other.terms for other in case.values if other.kind == "content"))
    rest = passage.terms - value.terms
    return len(rest & content) * 3 > len(rest) * 2


def _rival(case: Case, value: Value, sighting: Sighting) -> Facts:
    """Other candidates for the same argument: on file in a record, or in the same text."""
    if value.embedded or value.kind in ("label", "moment"):
        return {}
    found: Facts = {}
    field, result = sighting.field, sighting.result
    spent = result.input_terms | value.terms
    spans = _like_spans(case, value, sighting)
    mine = _clause_terms(sighting, sighting.span) & case.topic - spent if spans else NONE
    for span in spans:
        other, cited = passage_at(field, span[0]), result.cite(value.pointer, field, span)
        name = "rival_before" if span < sighting.span else "rival_after"
        if _clause_terms(sighting, span) & case.topic - spent > mine:
            name = "rival_fits"
        if other.number != sighting.passage.number and other.revises(span[0]):
            name = "rival_revises"
        if name not in found:
            found |= fact(name, sighting.cite(value), cited, other=cited.quote or "")
    return found | _on_file(case, value, sighting)


def _on_file(case: Case, value: Value, sighting: Sighting) -> Facts:
    key = value.key_words - {"to", "id", "name", "new"}
    own = sighting.field.record
    near = {*own.lineage(), *(field.record for field in own.all_fields if own.parent)}
    for result, field in case.recent_fields() if value.kind != "url" else ():
        if field.is_prose or not field.key or field is sighting.field or field.low in case.taken:
            continue
        if value.kind in ADDRESSES:
            is_for_it = field.record in near or field.key_words & (key | NOUNS[value.kind])
            is_alike = bool(is_for_it) and any(address.kind == value.kind for address in field.addresses)
        else:
            is_alike = bool(key & field.key_words)
        if is_alike and (
            field.record in near or field.record.label_terms & case.topic - field.terms - value.terms
        ):
            cited = result.cite(value.pointer, field)
            return fact("rival_on_file", sighting.cite(value), cited, other=field.text)
    return {}


def _clause_terms(sighting: Sighting, span: Span) -> Words:
    """The words between the commas on either side of a span of the same field."""
    low = sighting.field.low
    before = re.split(r"[,;.] |\n", low[max(span[0] - 160, 0) : span[0]])[-1]
    return lexicon.terms(before + " " + re.split(r"[,;.] |\n", low[span[1] : span[1] + 160])[0])


def _like_spans(case: Case, value: Value, sighting: Sighting) -> list[Span]:
    """Unused values in the text with the look of this one: the same run of digits, letters and marks."""
    field = sighting.field
    if value.kind in ADDRESSES:
        unused = (a for a in field.addresses if a.kind == value.kind and a.canonical not in case.canonicals)
        return [address.span for address in islice(unused, _MOST_RIVALS)]
    found = field.text[slice(*sighting.span)]
    if not re.search(r"\d", found):
        return []
    runs = re.findall(r"\d+|[^\W\d]+|\W", found)[:8]
    shape = "".join(
        r"\d++" if run.isdigit() else r"[^\W\d]++" if run[0].isalnum() else re.escape(run) for run in runs
    )
    matches = islice(re.finditer(rf"(?<![\w.:/-]){shape}(?![\w:/-])", field.text), _MOST_RIVALS)
    return [m.span() for m in matches if m.span() != sighting.span and m[0].lower() not in case.taken]
