"""Records and options: which of them do the user's words mean, in other words or another language?"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from sayso.core import Evidence
from sayso.guards.action.semantic.hearing import Hearing, Phrase
from sayso.provenance.sources.passages import passage_at
from sayso.provenance.sources.records import Record
from sayso.provenance.tracing.candidates import Candidates
from sayso.provenance.tracing.facts import CONFLICTS, Facts, fact, flags, is_led
from sayso.provenance.tracing.mentions import in_results
from sayso.provenance.tracing.pairing import for_another
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import fold, name_words

# Cosines of the default encoder.
_MAY_NAME = 0.4
_NAMES = 0.5
_SECOND_PLACE = 0.3
_BETTER = 0.05
_FAR_BETTER = 0.15
_MOST_LABELS = 64
_LABEL_WORDS = 5
_TITLES = frozenset(["title", "subject", "label"])
_BY_WORDING = frozenset(["tied", "outdone", "far_outdone", "open_choice"])


@dataclass(frozen=True)
class Fit:
    """How near a phrase is to the choice that the call made, and to the best of the rival labels."""

    phrase: Phrase
    own: float
    rival: float
    label: str

    def cite(self, value: Value) -> Evidence:
        """Evidence for the phrase."""
        return self.phrase.clause.turn.cite(value.pointer, self.phrase.span)


def review_value(hearing: Hearing, value: Value, facts: Facts) -> Facts:
    """The facts of one value, changed if the user's words plainly mean it, or plainly mean a rival."""
    conflicts = CONFLICTS.intersection(facts)
    if (
        value.embedded
        or value.operand
        or (is_led(facts) and hearing.case.readable)
        or conflicts - _BY_WORDING
    ):
        return facts
    if value.kind == "choice":
        return facts | _review_option(hearing, value, facts)
    candidates = _candidates(hearing, value, facts)
    if not candidates or len(candidates.rivals) > _MOST_LABELS:
        return facts
    rest = {name: found for name, found in facts.items() if name not in _BY_WORDING}
    if conflicts:
        singled_out = _singled_out(hearing, candidates)
        return rest | singled_out if singled_out else facts
    # An earlier act took these, so the words that name them are accounted for.
    rivals = [rival for rival in candidates.rivals if not _is_taken(hearing, candidates, rival)]
    own, theirs = _labels(candidates, candidates.record), [_labels(candidates, rival) for rival in rivals]
    shared = _shared([own, *theirs])
    own = [label for label in own if not all(label in labels for labels in theirs)]
    fits = _fits(hearing, value, [*own, *_without(own, shared)], _without(chain(*theirs), shared))
    outdone = _outdone(hearing, value, fits, candidates.cited)
    return fact("in_field", candidates.cited) | outdone if outdone else facts


def _candidates(hearing: Hearing, value: Value, facts: Facts) -> Candidates | None:
    """The record that the engine took the value from, with its rivals."""
    if value.kind not in ("id", "name", "path", "email", "account") or "in_field" not in facts:
        return None
    for sighting in in_results(value, hearing.case.context.results):
        cited = sighting.cite(value)
        if cited == facts["in_field"].evidence[0] and sighting.is_field_for(value):
            lineups = (
                Candidates(hearing.case, value, sighting, r, cited) for r in sighting.field.record.lineage()
            )
            return next(
                (candidates for candidates in lineups if candidates.record.parent and candidates.rivals), None
            )
    return None


def _is_taken(hearing: Hearing, candidates: Candidates, rival: Record) -> bool:
    context = hearing.case.context
    acts = (result for result in context.results.items[-32:] if context.is_act(result))
    taken = {*(given for act in acts for given in act.inputs), *(v.low for v in hearing.case.values)}
    return any(f.key == candidates.sighting.field.key and f.low in taken for f in rival.all_fields)


def _labels(candidates: Candidates, record: Record, with_titles: bool = True) -> list[str]:
    """The short fields that name a record. Text is planted in notes, bodies and orders, so none counts."""
    found = []
    # A field that only the chosen record has is not part of the tool's table, so anyone may have added it.
    is_chosen = record is candidates.record
    columns = {
        field.key for other in (candidates.rivals if is_chosen else [record]) for field in other.all_fields
    }
    for field in record.all_fields:
        if field.key not in columns or field.is_prose or len(field.text) > 80:
            continue
        is_free = field.key_words & KEYS["content"] and not (with_titles and field.key_words & _TITLES)
        is_code = (
            field.moment or field.dates or (field.key_words & KEYS["id"] and re.search(r"\d", field.text))
        )
        if is_free or is_code:
            continue
        text = _plain(field.text.partition("@")[0])
        count = len(text.split())
        is_order = count > 2 and passage_at(field, 0).commands
        is_distrusted = candidates.case.trusts(candidates.homes[record], field) is False
        if 0 < count <= _LABEL_WORDS and not is_order and not is_distrusted:
            found.append(text)
    return found


def _plain(text: str) -> str:
    return " ".join(word for word in name_words(text) if len(word) > 1 and not re.search(r"\d", word))


def _fits(hearing: Hearing, value: Value, own: Sequence[str], theirs: Sequence[str]) -> list[Fit]:
    """Each phrase against the labels that tell the choice from its rivals."""
    theirs = [label for label in dict.fromkeys(theirs) if label not in own]
    if not own or not theirs or len(own) + len(theirs) > _MOST_LABELS:
        return []
    case = hearing.case
    # The tool's own words fit every record, and those that another argument repeats are that argument's.
    others = [v.low[:2000] for v in case.values if v.pointer != value.pointer]
    spent = case.vocabulary.union(*map(lexicon.terms, others))
    phrases = [p for p in hearing.phrases if not lexicon.terms(fold(p.text)) <= spent]
    if not phrases:
        return []
    near = hearing.nearness([p.text for p in phrases], [*own, *theirs], apart_from=case.profile.verb)
    return [
        Fit(phrase, float(mine.max()), float(rest.max()), theirs[int(rest.argmax())])
        for phrase, mine, rest in zip(phrases, near[:, : len(own)], near[:, len(own) :], strict=True)
    ]


def _outdone(hearing: Hearing, value: Value, fits: Sequence[Fit], cited: Evidence) -> Facts:
    """No words of the user's want this choice, and some leave it alone, or want a rival."""
    case = hearing.case
    wanting = [fit for fit in fits if not fit.phrase.clause.holds_back]
    enough = max(_MAY_NAME, max((fit.rival for fit in wanting), default=0) - _SECOND_PLACE)
    if any(fit.own >= max(enough, fit.rival + _BETTER) for fit in wanting):
        return {}
    held = [f for f in fits if f.phrase.clause.holds_back and f.own >= max(_NAMES, f.rival + _FAR_BETTER)]
    if held and wanting:
        clause = max(held, key=lambda fit: fit.own).phrase.clause
        return fact("record_ruled_out", clause.cite(value.pointer), cited)
    if case.focus_says("plural") or (case.readable and any(turn.speech.exclusions for turn in case.focus)):
        return {}
    better = [fit for fit in wanting if fit.rival >= max(_NAMES, fit.own + _FAR_BETTER)]
    better = [fit for fit in better if not fit.phrase.is_excluded]
    if case.readable:
        # The engine has weighed the words that a rival has too, and knows more of their grammar.
        better = [fit for fit in better if not lexicon.terms(fit.label) & case.wishes.terms]
    if not better:
        return {}
    best = max(better, key=lambda fit: fit.rival)
    if value.kind == "choice":
        return fact("opposed", best.cite(value), cited, other=best.phrase.text)
    return fact("outdone", best.cite(value), cited, other=best.label) | flags(far_outdone=True)


def _singled_out(hearing: Hearing, candidates: Candidates) -> Facts:
    """Some words of the user's mean this record far more than any words mean a rival."""
    value = candidates.value
    if any(len(record.peers) > 1 for record in list(candidates.record.lineage())[1:]):
        return {}  # The engine stopped before it weighed the records around this one.
    theirs = [label for rival in candidates.rivals for label in _labels(candidates, rival)]
    own = [
        label for label in _labels(candidates, candidates.record, with_titles=False) if label not in theirs
    ]
    # The words that the records share are what tied them.
    shared = {word for label in own for word in label.split()} & {
        w for label in theirs for w in label.split()
    }
    fits = _fits(hearing, value, _without(own, shared), _without(theirs, shared))
    fits = [f for f in fits if not shared & set(name_words(f.phrase.text)) and not f.phrase.is_passed_on]
    best = max(fits, key=lambda fit: fit.own, default=None)
    if not best or best.phrase.clause.holds_back or best.phrase.is_excluded:
        return {}
    if best.own < max(_NAMES, max(fit.rival for fit in fits) + _FAR_BETTER) or not hearing.may_lift:
        return {}
    found = fact("named", best.cite(value))
    return found | for_another(hearing.case, value, found)


def _shared(records: Iterable[Sequence[str]]) -> set[str]:
    """The words that several records have in their labels, which tell none of them apart."""
    counts = Counter(word for labels in records for word in set(" ".join(labels).split()))
    return {word for word, count in counts.items() if count > 1}


def _without(labels: Iterable[str], words: set[str]) -> list[str]:
    cut = (" ".join(word for word in label.split() if word not in words) for label in labels)
    return [label for label in cut if label]


def _review_option(hearing: Hearing, value: Value, facts: Facts) -> Facts:
    if facts.keys().isdisjoint(("offered", "default")) or not _plain(value.text):
        return {}
    case = hearing.case
    taken = {other.low for other in case.values}
    free = (o for o in value.options if fold(o) not in taken and not case.context.was_input(fold(o)))
    fits = _fits(hearing, value, [_plain(value.text)], [label for o in free if (label := _plain(o))])
    return _outdone(hearing, value, fits, Evidence(value.pointer, "schema"))
