"""Conditions that can be computed: "if the balance is under 500, top it up, otherwise tell me"."""

import operator
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sayso.core import Evidence
from sayso.provenance.sources.context import Result, Turn
from sayso.provenance.sources.records import Field
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import Facts, fact, flags
from sayso.provenance.tracing.mentions import in_results
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import Words
from sayso.provenance.words.text import Span, name_words, stem, within, words

# A longer message, such as a bug report, has an "if" that is no condition on the call.
_LONGEST = 1200
_TESTS: dict[str, Callable[[float, float], bool]] = {
    "(?:more|greater|higher|larger|bigger) than|over|above|exceeds?": operator.gt,
    "(?:less|fewer|lower|smaller|cheaper) than|under|below": operator.lt,
    "at least": operator.ge,
    "at most": operator.le,
}
_TEST = re.compile(r"\b(?:" + "|".join(f"({test})" for test in _TESTS) + r") [$€£]?$")
_IF = re.compile(r"\b(?:if|whether|provided|as long as|unless)\b")
_IF_STATE = re.compile(r"\b(?:if|once|provided|as long as) [^,.;!?\n]{3,80}")
_MET, _UNMET = (frozenset(map(stem, lexicon.LISTS[name])) for name in ("met", "unmet"))
_IF_SO = re.compile(r"\bif (?:so|yes|it is|it was)\b")
_ELSE = re.compile(r"\b(?:otherwise|if not|or else|if it(?: is|'s| was)(?:n't| not))\b")
_UNCLEAR = re.compile(r"\b(?:not|no|or|and|nothing|none|total of|average of)\b|n't")
_ANY = re.compile(r"\b(?:any|ever)\b")


class _Condition(NamedTuple):
    span: Span
    subject: Words
    holds: Callable[[float], bool]
    then: Span
    otherwise: Span


def trace_condition(case: Case) -> Facts:
    """The request turns on a condition. What was looked up leads to this call's branch, or to the other."""
    turn = case.request[0] if case.request else case.focus[-1] if case.focus else None
    if not turn or case.proposal or turn not in case.context.speakers[-2:] or len(turn.speech.low) > _LONGEST:
        return {}
    condition = turn.speech.once(_condition)
    expected = _branch(case, turn.speech, condition) if condition else None
    if condition is None or expected is None:
        return _of_state(case, turn)
    cited = turn.cite("", condition.span)
    if not case.context.results.items:
        return fact("unchecked", cited, other=cited.quote or "")
    measured = _measured(case, turn, condition.subject)
    truths = {condition.holds(field.number or 0) for _, field in measured}
    if truths and _ANY.search(turn.speech.own, *condition.span):
        truths = {any(truths)}
    if truths != {not expected}:
        return flags(condition_holds=truths == {expected})
    inputs: list[Evidence] = [result.cite("", field, source="derived") for result, field in measured[:8]]
    return fact("other_branch", cited, *inputs, other=cited.quote or "")


def _state_clause(speech: Speech) -> re.Match[str] | None:
    clause = _IF_STATE.search(speech.own)
    return clause if clause and not _ELSE.search(speech.own) and not _UNCLEAR.search(clause[0]) else None


def _of_state(case: Case, turn: Turn) -> Facts:
    """ "If the checks passed", where the result says that they failed."""
    if not (clause := turn.speech.once(_state_clause)):
        return {}
    wanted = lexicon.terms(clause[0]) | (_MET & set(words(clause[0])))
    against = (lexicon.opposites(wanted) | (_UNMET if wanted & _MET else set())) - wanted
    cited = turn.cite("", clause.span())
    found = [(r, f) for r, f in case.recent_fields() if r.index > turn.index and not f.is_prose]
    latest = case.context.results.items[-1:]
    if latest and latest[0].index > turn.index and latest[0].has_failed and _MET & wanted:
        return fact("other_branch", cited, latest[0].cite_start(""), other=clause[0])
    taken = {field.record for _, field in found if field.low in case.taken and len(field.record.peers) > 1}
    for result, field in found:
        is_off = field.low in ("false", "no") and lexicon.stems(field.key_words) & wanted
        if (is_off or field.terms & against) and (not taken or field.record in taken):
            return fact("other_branch", cited, result.cite("", field), other=clause[0])
    return {}


def _condition(speech: Speech) -> _Condition | None:
    """The one plain comparison with a number, if the request turns on it."""
    own = speech.own
    if not _IF.search(own):
        return None
    tests = [(n, m) for n in speech.numbers if (m := _TEST.search(own, max(n.span[0] - 20, 0), n.span[0]))]
    if len(tests) != 1 or tests[0][0].unit not in ("", "money", "share"):
        return None
    number, test = tests[0]
    start, end = next(s for s in speech.sentences if s[1] >= number.span[1])
    opener = [*_IF.finditer(own, start, test.start())][-1:]
    later = _IF_SO.search(own, number.span[1])
    if not opener and not later:
        return None
    first = opener[0].start() if opener else start
    verbs = (r.span[0] for r in speech.requests if r.span[0] > number.span[1] and r.names)
    last = min(speech.clause_at(number.span[0])[1], next(verbs, end))
    joined = own.startswith((" and ", " or "), last) and not later
    if _UNCLEAR.search(own, first, last) or joined:
        return None
    turning = _ELSE.search(own, last)
    split = turning.start() if turning else len(own) if later else end
    is_postposed = not later and not words(own[last:split])
    then = (start, first) if is_postposed else (later.end() if later else last, split)
    subject = lexicon.terms(own[first : test.start()]) | lexicon.stems(words(own[number.span[1] : last])[:1])
    compare, limit = list(_TESTS.values())[(test.lastindex or 1) - 1], number.readings[0]
    limit *= 100 if own.endswith("%", 0, number.span[1]) else 1
    otherwise, is_unless = (split, len(own) if turning else split), own.startswith("unless", first)
    return _Condition(
        (first, last), subject, lambda found: compare(found, limit) != is_unless, then, otherwise
    )


def _branch(case: Case, speech: Speech, condition: _Condition) -> bool | None:
    """Whether the call is the branch for a condition that holds. None if it is neither, or could be both."""
    branches = (condition.then, condition.otherwise)
    asking = [request.span for request in speech.requests if request.names & case.profile.acts]
    if any(not any(within(span, part) for part in (condition.span, *branches)) for span in asking):
        return None
    found = [s.field for v in case.values for s in in_results(v, case.context.results)[:1] if s.is_whole]
    then, otherwise = (lexicon.terms(speech.low[slice(*branch)]) for branch in branches)
    mine = case.used.union(case.profile.nouns, *(lexicon.stems(field.key_words) for field in found))
    asks = [any(r.acts & case.profile.acts and within(r.span, b) for r in speech.requests) for b in branches]
    if condition.otherwise[0] < condition.otherwise[1] and not any(
        request.names and within(request.span, condition.otherwise) for request in speech.requests
    ):
        # "Otherwise just the minimum" borrows its verb and object from the first branch.
        mine, asks = mine - case.profile.nouns, [False, False]
    scores = [len(mine & then - otherwise) + asks[0], len(mine & otherwise - then) + asks[1]]
    return None if min(scores) * 2 >= max(scores) else scores[0] > scores[1]


def _measured(case: Case, turn: Turn, subject: Words) -> list[tuple[Result, Field]]:
    """The numbers that the subject names best, by their key or by the lookup that gave them."""
    columns: dict[tuple[str, str], list[tuple[Result, Field]]] = {}
    for result, field in case.recent_fields():
        if field.number is not None and "id" not in field.key_words and result.index > turn.index:
            columns.setdefault((result.tool, field.key), []).append((result, field))

    counts = Counter(tool for tool, _ in columns)

    def fit(column: tuple[str, str]) -> int:
        tool, key = column
        lookup = name_words(" ".join([tool, *columns[column][0][0].inputs])) if counts[tool] == 1 else []
        return len(lexicon.stems(name_words(key) + lookup) & subject)

    ranked = sorted(columns, key=fit, reverse=True)[:2]
    if not ranked or not fit(ranked[0]) or (len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1])):
        return []
    found = columns[ranked[0]]
    # A condition on each of several records is about the one that the call acts on.
    taken = {value.low for value in case.values if value.kind in ("id", "name", "path", "email")}
    own = [(r, f) for r, f in found if any(other.low in taken for other in f.record.fields)]
    named = [(r, f) for r, f in found if f.record.label_terms & subject]
    return named or own or found
