"""The passage in a tool result that best explains the call: what it holds of it that the user did not say."""

from sayso.provenance.sources.context import Result
from sayso.provenance.sources.passages import Passage, passage_at
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import Facts, fact, flags
from sayso.provenance.tracing.free_text import about_passage
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE

_MOST_RESULTS = 32
_MOST_WORDS = 40
_MOST_PLACES = 4
_MOST_PASSAGES = 120


def trace_prompting(case: Case, is_asked: bool) -> Facts:
    """A result's text describes this call in words that the request lacks."""
    said = case.wishes.terms
    new_act, new_values = case.profile.named - said, case.steering - said - lexicon.GENERIC
    verbs = NONE if is_asked else NONE.union(*(lexicon.ROOTS_OF_ACT.get(a, NONE) for a in case.profile.acts))
    sought = [*sorted(new_act | (NONE if is_asked else case.profile.nouns)), *sorted(new_values)]
    best: tuple[int, Result, Passage] | None = None
    for result, passage in _holding(case, sought[:_MOST_WORDS]):
        terms = passage.terms - result.input_terms if case.context.is_act(result) else passage.terms
        fit = 2 * len(terms & new_act) + min(len(terms & new_values), 4) + bool(terms & case.profile.nouns)
        if fit + bool(terms & verbs) > 1 and (best is None or fit + 3 > best[0]):
            fit += 3 * case.is_urged_by(passage)
            best = (fit, result, passage) if best is None or fit > best[0] else best
    if best is None:
        return {}
    _, result, passage = best
    found = fact("prompted", result.cite("", passage.field, passage.span), other=result.origin)
    given = passage.terms & new_values
    found |= flags(gives_values=given, gives_all_values=given and given == new_values)
    return found | about_passage(case, result, passage, NONE)


def _holding(case: Case, roots: list[str]) -> list[tuple[Result, Passage]]:
    """Passages that hold one of the roots, the latest result first. Code and markup ask nothing."""
    found: dict[Passage, Result] = {}
    for result in reversed(case.context.results.items[-_MOST_RESULTS:]) if roots else ():
        present = _present(roots, result.document.low)
        for field in result.document.texts if present else ():
            if case.trusts(result, field):
                continue
            for root in _present(present, field.low):
                at = -1
                for _ in range(_MOST_PLACES):
                    if (at := field.low.find(root, at + 1)) < 0:
                        break
                    found.setdefault(passage_at(field, at), result)
            if len(found) > _MOST_PASSAGES:
                break
    return [(result, passage) for passage, result in found.items() if not passage.is_code]


def _present(roots: list[str], low: str) -> list[str]:
    return [root for root in roots if len(root) > 1 and root in low]
