"""Values that belong together: "Ana 20 and Bo 30" does not send Ana 30."""

import re
from collections.abc import Sequence

from sayso.provenance.sources.context import Turn
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import Facts, evidence_of, fact
from sayso.provenance.tracing.mentions import in_results
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE, Words
from sayso.provenance.words.text import Span, find_phrase, find_whole, within, words

_TARGETS = ("email", "account", "id", "name", "path")
_MOST_CLAUSES = 40


def for_another(case: Case, value: Value, found: Facts) -> Facts:
    """The user gave the value, but for another target, and gave this call's target a value of its own."""
    turn = case.context.speakers[-1] if case.context.speakers else None
    if turn is None or case.proposal or turn.speech.says("correct") or value.operand:
        return {}
    speech, evidence = turn.speech, evidence_of(found)
    if not 1 < len(speech.clauses) <= _MOST_CLAUSES:
        return {}
    if value.kind in ("number", "moment"):
        candidates = _candidates(value, speech)
        said = [(e.start or 0, e.end or 0) for e in evidence if e.message == turn.index]
    elif not value.is_party:
        options = {*value.options[:40], *(v.low for v in case.values[:200] if v.key == value.key)}
        candidates = [span for option in sorted(options) for span in _naming(option.lower(), speech)]
        said = _naming(value.low, speech)
    else:
        return {}
    texts = {speech.low[slice(*span)] for span in said}
    mine = {speech.clause_at(span[0]) for span in [*said, *candidates] if speech.low[slice(*span)] in texts}
    offering = {speech.clause_at(span[0]) for span in candidates}
    if not mine or not offering - mine or any(e.source == "derived" for e in evidence[1:]):
        return {}
    homes = [home for target in _targets(case, value) if (home := _home(case, target, turn, offering))]
    if not homes or any(home in mine for home in homes):
        return {}
    theirs = next(span for span in candidates if within(span, homes[0]))
    if any(_is_used(case, value, speech.low[slice(*span)]) for span in candidates if within(span, homes[0])):
        return {}
    return fact("for_another", turn.cite(value.pointer, theirs), other=speech.text[slice(*homes[0])])


def _candidates(value: Value, speech: Speech) -> list[Span]:
    """The turn's numbers, days or times."""
    if value.kind == "number":
        return [number.span for number in speech.numbers if speech.low[slice(*number.span)] != "one"]
    has_day = value.moment and value.moment.day and len(speech.dates) > 1
    return [when.span for when in speech.dates] if has_day else [clock.span for clock in speech.times]


def _naming(option: str, speech: Speech) -> list[Span]:
    """Where the turn names an option, as "edit" does `editor`."""
    parts = words(option)[:8]
    spans = find_phrase(speech.own, parts) if parts else []
    return spans or (find_whole(speech.own, option[:-2]) if option.endswith(("er", "or")) else [])


def _is_used(case: Case, value: Value, text: str) -> bool:
    """Another argument beside this one takes that text, as a start does beside an end."""
    beside = [v for v in _beside(case, value) if v is not value]
    return any(v.kind == value.kind == "moment" or text in v.low.split() for v in beside)


def _beside(case: Case, value: Value) -> list[Value]:
    parent = value.pointer.rpartition("/")[0] + "/"
    return [other for other in case.values if other.pointer.startswith(parent) and not other.embedded]


def _targets(case: Case, value: Value) -> list[Value]:
    """Whom or what the value is for: a name in the same list item, or failing that in the call."""
    item = re.match(r".*/\d+/", value.pointer)
    near = [v for v in case.values if v.pointer.startswith(item.group() if item else "/") and not v.embedded]
    return [other for other in near if other.kind in _TARGETS and other.key != value.key][:4]


def _home(case: Case, target: Value, turn: Turn, clauses: set[Span]) -> Span | None:
    """The one clause that names the target best, by itself or by its record."""
    names = lexicon.terms(target.low) | _labels(case, target)
    scored = [(len(lexicon.terms(turn.speech.low[slice(*c)]) & names - case.vocabulary), c) for c in clauses]
    best: Sequence[tuple[int, Span]] = sorted(scored, reverse=True)[:2]
    return best[0][1] if len(best) == 2 and best[0][0] > best[1][0] else None


def _labels(case: Case, target: Value) -> Words:
    records = (s.field.record for s in in_results(target, case.context.results)[:2] if s.is_whole)
    fields = (f for record in records for f in record.fields if not f.is_prose and f.number is None)
    return NONE.union(*(field.terms for field in fields))
