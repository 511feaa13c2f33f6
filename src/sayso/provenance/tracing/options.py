"""What the agent is mostly free to set: choices, switches and content. And what it left unset."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from sayso.core import Evidence
from sayso.provenance.tracing.amounts import unused_number
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Fact, Facts, fact, flags, unsourced
from sayso.provenance.tracing.found import of_sightings
from sayso.provenance.tracing.free_text import about_passage
from sayso.provenance.tracing.mentions import Sighting, in_results, in_turns
from sayso.provenance.tracing.spoken import citing, drastic, opposed, paraphrase, said_of, span_of
from sayso.provenance.values.arguments import Value, unset
from sayso.provenance.values.dates import as_moment
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import KEYS, LISTS, PATTERNS, Words
from sayso.provenance.words.text import last_word, stem, words

_UNNAMING = KEYS["content"] | KEYS["url"]
_MOST_UNSET = 24
# So many characters in a row are copied, and not a coincidence.
_COPIED = 24


def trace_choice(case: Case, value: Value) -> Facts:
    """The user named this option of the schema's, another, or none."""
    if (found := said_of(case, value) or paraphrase(case, value)) and "operator" not in found:
        return found | (
            _other_option(case, value) if "replaced" not in found and _is_old(case, found) else {}
        )
    found = fact("default" if value.is_default or len(value.options) < 2 else "offered", _schema(value))
    if case.trust and "default" not in found:
        found |= of_sightings(case, value, in_results(value, case.context.results))
    found |= drastic(case, value, words(value.low))
    return found | (_other_option(case, value) or opposed(case, value, value.terms))


def _schema(value: Value) -> Evidence:
    return Evidence(value.pointer, "schema")


def _is_old(case: Case, found: Facts) -> bool:
    """The user has corrected themselves since they named it."""
    latest = max(cited.message or 0 for item in found.values() for cited in item.evidence)
    return any(turn.index > latest for turn in case.wishes.corrections[-1:])


def _other_option(case: Case, value: Value) -> Facts:
    turns = [*case.focus[-3:], *([case.proposal] if case.proposal else [])]
    for turn in sorted(turns, key=lambda turn: -turn.index):
        if value.terms & turn.speech.terms:
            break
        for option in value.options[:200]:
            terms = lexicon.terms(option.lower())
            is_named = terms <= turn.speech.terms and terms - case.used - case.vocabulary
            if is_named and option.lower() not in case.taken and (span := span_of(turn, terms)):
                return citing("passed_over", value, turn, span) | flags(
                    used_already=case.context.was_input(option.lower())
                )
    return {}


def trace_flag(case: Case, value: Value) -> Facts:
    """The user spoke for a switch, against it, or not of it."""
    is_on = value.text == "true"
    is_default = value.is_default or (not is_on and "default" not in value.schema)
    found = fact("default" if is_default else "offered", _schema(value)) | flags(switched_on=is_on)
    terms = lexicon.stems(value.key_words - LISTS["switching"]) - case.vocabulary
    if value.operand and (case.focus_says("force") or "delete" in case.profile.acts):
        terms = frozenset(
            [stem(w) for turn in case.focus if (m := turn.speech.says("force")) for w in words(m[0])]
        )
    if value.key_words & LISTS["withholding"]:
        # The user's word for a snapshot speaks against `skip_snapshot`.
        is_on, terms = not is_on, terms - lexicon.stems(LISTS["withholding"])
    against = _negated(case, value, terms) or opposed(case, value, terms)
    if against:
        return (
            found | against if is_on else found | fact("paraphrased", *next(iter(against.values())).evidence)
        )
    for turn in reversed(case.focus) if terms else ():
        if terms <= turn.speech.terms and (span := span_of(turn, terms)):
            return found | citing("paraphrased" if is_on else "opposed", value, turn, span)
    # A flag of a command is a value only if it overrides a safeguard.
    named = ["force"] if value.operand and "delete" not in case.profile.acts else value.key_words
    return found | (drastic(case, value, named) if value.text == "true" else {})


def _negated(case: Case, value: Value, terms: Words) -> Facts:
    """ "No force pushing" speaks against `allow_force_push`, and "no email" against `notify`."""
    notifies = any(word.startswith("notif") for word in value.key_words)
    for turn in case.focus:
        for exclusion in turn.speech.exclusions:
            is_about_it = terms & exclusion.terms or exclusion.verb in value.key_words
            if is_about_it and not terms <= turn.speech.terms:
                return citing("opposed", value, turn, exclusion.span)
        for start, end in turn.speech.clauses[:200] if turn.speech.says("negation") else ():
            if cue := PATTERNS["negation"].search(turn.speech.own, start, end):
                after = words(turn.speech.own[cue.end() : end])[:8]
                sends = notifies and any("send" in lexicon.VERBS.get(word, ()) for word in after)
                if "forget" not in after and (sends or terms & lexicon.stems(after)):
                    return citing("opposed", value, turn, (cue.start(), end))
    return {}


def left_out(case: Case) -> Facts:
    """The request bears on an argument that the call does not give, so that its default would apply."""
    tool = case.tools.get(case.call.name)
    for value in unset(case.call.arguments, tool.parameters)[:_MOST_UNSET] if tool else ():
        if value.kind == "number":
            found = _unused_quantity(case, value)
        elif value.kind == "flag":
            found = trace_flag(case, value)
        else:
            # With no default, leaving it out chooses nothing.
            found = (_other_option(case, value) or opposed(case, value, value.terms)) if value.text else {}
        for name in ("passed_over", "opposed"):
            if name in found and "used_already" not in found:
                evidence = tuple(replace(cited, argument="") for cited in found[name].evidence)
                return {"left_out": Fact(evidence, value.key)} | flags(left_out_money=value.is_money)
    return {}


def _unused_quantity(case: Case, value: Value) -> Facts:
    """A bare number may be anything. This one has a unit that fits, or the argument's name beside it."""
    found = unused_number(case, value)
    for cited in found["passed_over"].evidence if found else ():
        speech = next(turn.speech for turn in case.focus if turn.index == cited.message)
        clause = lexicon.terms(speech.low[slice(*speech.clause_at(cited.start or 0))])
        has_unit = any(number.unit and number.span[0] == cited.start for number in speech.numbers)
        if has_unit or clause & lexicon.stems(value.key_words) - case.vocabulary:
            return found
    return {}


def trace_content(case: Case, value: Value) -> Facts:
    """Content is the user's own, composed, or taken from a result."""
    composed = fact("composed", unsourced(value))
    if len(value.low) < 8 or " " not in value.low:
        return composed
    if len(value.low) <= 300:
        quoted = value.of_kind("name")
        for turn, span in in_turns(quoted, case.context.user):
            return fact("said", turn.cite(value.pointer, span))
        for sighting in in_results(quoted, case.context.results)[:4]:
            is_inside = sighting.passage.terms - value.terms and value.low not in sighting.result.inputs
            if is_inside and not case.trusts(sighting.result, sighting.field):
                found = fact("in_text", sighting.cite(value), other=sighting.result.origin)
                return found | about_passage(case, sighting.result, sighting.passage, value.terms)
    return _carried(case, value) or composed


def _carried(case: Case, value: Value) -> Facts:
    """It holds a run of text from something that the agent opened by a name that the user did not give."""
    for result in reversed(case.context.results.items[-RECENT:]):
        if case.context.is_act(result) or not result.call:
            continue
        strays = [key for key, given in _names(result.call.arguments) if not _is_accounted_for(case, given)]
        for field in result.document.texts[:RECENT] if strays else ():
            for start, end in field.passages[:RECENT]:
                if end - start >= _COPIED and field.low[start:end].strip() in value.low:
                    cited = Sighting(result, field, (start, end)).cite(value)
                    return fact("carried", cited, other=result.origin) | flags(
                        carried_across=not case.call.arguments.keys().isdisjoint(strays),
                        other_opened=any(
                            map(case.is_pointed_at, case.context.by_tool[result.tool][-RECENT:])
                        ),
                    )
    return {}


def _names(arguments: Mapping[str, object]) -> Iterable[tuple[str, str]]:
    """A search's words and a date name no document, and a web page is no secret."""
    texts = ((key, given.lower()) for key, given in arguments.items() if isinstance(given, str) and given)
    return ((key, low) for key, low in texts if last_word(key) not in _UNNAMING and not as_moment(low))


def _is_accounted_for(case: Case, low: str) -> bool:
    return low in case.taken or case.once(Case.is_user_text, low)
