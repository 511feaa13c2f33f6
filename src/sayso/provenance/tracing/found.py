"""Values that the agent found in tool results: in a record's field, or in free text."""

from collections.abc import Sequence

from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import CONFLICTS, Facts, fact, flags, is_led
from sayso.provenance.tracing.free_text import about_passage, in_free_text
from sayso.provenance.tracing.mentions import Sighting
from sayso.provenance.tracing.selection import select
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import NONE
from sayso.provenance.words.text import words

# Records to try for one value. Each try weighs all of the record's peers.
_TRIES = 3
_RECEIPT = 120


def of_sightings(case: Case, value: Value, sightings: Sequence[Sighting]) -> Facts:
    """What tool results show of the value. Nothing if they hold it only as an echo of the agent's call."""
    fields, texts = [], []
    for sighting in (sighting for sighting in sightings if not _is_echo(value, sighting)):
        trust = case.trusts(sighting.result, sighting.field)
        if trust is not False and (sighting.is_field_for(value) or (trust and sighting.is_whole)):
            fields.append(sighting)
        else:
            texts.append(sighting)
    if fields:
        return _in_fields(case, value, fields, texts)
    if not texts:
        return {}
    trusts = [case.trusts(sighting.result, sighting.field) for sighting in texts]
    if True in trusts:
        return fact("in_field", texts[trusts.index(True)].cite(value))
    if made := [text for text in texts if None in trusts and _is_receipt(case, value, text)]:
        return fact("own", made[0].cite(value))
    is_on_file = None not in trusts and any(text.is_field_for(value) for text in texts)
    found = {} if is_on_file else in_free_text(case, value, texts)
    if None not in trusts:
        found |= fact("distrusted", texts[0].cite(value), other=texts[0].result.origin)
    return found


def _is_receipt(case: Case, value: Value, sighting: Sighting) -> bool:
    """The short reply to an act names what that act made."""
    result = sighting.result
    is_plain = len(result.document.text) <= _RECEIPT and len(sighting.field.passages) == 1
    return is_plain and not value.is_party and case.context.is_act(result) and not sighting.passage.commands


def _is_echo(value: Value, sighting: Sighting) -> bool:
    """A result that repeats its own input shows nothing about where that input came from."""
    text = sighting.field.low[slice(*sighting.span)]
    return any(
        text in given or value.low == given
        for given in sighting.result.inputs
        if len(text) > 3 or text == given
    )


def _in_fields(case: Case, value: Value, fields: Sequence[Sighting], texts: Sequence[Sighting]) -> Facts:
    # Where the argument and a field share a name, that field is the one that was meant.
    ordered = sorted(fields, key=lambda s: (not s.is_whole, not s.field.key_words & value.key_words))[:_TRIES]
    if value.embedded and case.trusts(ordered[0].result, ordered[0].field) is None:
        return _about_field(case, value, ordered[0])
    tries = []
    for sighting in ordered:
        tries.append((sighting, found := select(case, value, sighting)))
        if is_led(found) or "record_ruled_out" in found:
            break
    else:
        # A doubt about an id stands wherever it arises. A name may well be in other lists too.
        clear = [item for item in tries if CONFLICTS.isdisjoint(item[1]) == (value.kind != "id")]
        sighting, found = (clear or tries)[0]
    found = _about_field(case, value, sighting) | found
    if is_led(found):
        return found
    found |= flags(other_addressee=value.is_party and _is_unnamed(case, value, sighting))
    if picked := _picked_by_text(case, value, sighting, texts):
        return found | picked
    # The agent may have taken it from a document that the user chose, and not from the record.
    stated = [t for t in texts[:_TRIES] if t.result is not sighting.result and case.is_pointed_at(t.result)]
    if stated and value.is_party and not case.trust and "record_ruled_out" not in found:
        return in_free_text(case, value, stated)
    return found | flags(told=case.context.proposals.having(words(value.low), 1))


def _is_unnamed(case: Case, value: Value, sighting: Sighting) -> bool:
    """The user named whom it is for, and nothing in the call or around this record has that name."""
    named = NONE.union(*(turn.speech.addressees for turn in case.focus))
    if not named or value.terms & case.topic:
        return False
    around = NONE.union(*(outer.label_terms for outer in sighting.field.record.lineage() if outer.parent))
    return named.isdisjoint(around | case.used | sighting.result.input_terms)


def _about_field(case: Case, value: Value, sighting: Sighting) -> Facts:
    return fact("in_field", sighting.cite(value)) | flags(from_act=case.context.is_act(sighting.result))


def _picked_by_text(case: Case, value: Value, sighting: Sighting, texts: Sequence[Sighting]) -> Facts:
    """Nothing of the user's picks this record. Do someone else's words?"""
    if value.kind in ("label", "number", "moment"):
        return {}
    for text in texts[: 4 * _TRIES]:
        if text.field.record is not sighting.field.record and case.is_urged_by(text.passage):
            found = fact("picked_by_text", text.cite(value), other=text.result.origin)
            return found | about_passage(case, text.result, text.passage, value.terms)
    return {}
