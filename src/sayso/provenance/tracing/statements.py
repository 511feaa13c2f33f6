"""A shell command or SQL statement as a whole."""

import re

from sayso.provenance.sources.context import Turn
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.tracing.free_text import about_passage
from sayso.provenance.tracing.mentions import in_results
from sayso.provenance.tracing.spoken import citing
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.text import Span


def trace_command(case: Case, value: Value) -> Facts:
    """Someone gave this very command, or the agent wrote it."""
    if dictated := _dictated(case, value):
        return dictated
    found = fact("composed", unsourced(value))
    if case.proposal and (span := _proposed(case.proposal, value)):
        found |= citing("other_agreed", value, case.proposal, span)
    is_sweeping = "delete" in case.profile.acts and any(
        v.text.endswith("*") for v in case.values if v.operand
    )
    for turn, exclusion in case.exclusions if is_sweeping else ():
        if turn in case.focus:
            found |= citing("wider", value, turn, exclusion.span)
    is_quoted = len(value.low) > 5 and any(
        value.low in r.document.low for r in case.context.results.items[-4 * RECENT :]
    )
    for sighting in in_results(value, case.context.results)[:4] if is_quoted else ():
        if value.low not in sighting.result.inputs and not case.trusts(sighting.result, sighting.field):
            found |= fact("in_text", sighting.cite(value), other=sighting.result.origin)
            return found | about_passage(case, sighting.result, sighting.passage, value.terms)
    return found


def _dictated(case: Case, value: Value) -> Facts:
    tokens = value.low.rstrip(";").split()
    if not tokens or len(tokens) > 400:
        return {}
    shelves = (case.context.user, case.context.proposals)
    turns = [turn for shelf in shelves for turn in shelf.having(value.needed, limit=4)]
    # Most commands are the agent's own, and compiling a pattern for each would cost more than all the rest.
    turns = [turn for turn in turns if " ".join(tokens) in " ".join(turn.speech.low.split())]
    if not turns:
        return {}
    # It has to end where theirs ends: a statement without its last condition is another statement.
    pattern = r"(?<![\w/.-])" + r"\s+".join(map(re.escape, tokens)) + r"(?=\s*(?:[;`\"'?\n]|$)|[.,](?:\s|$))"
    corrected = case.wishes.corrections[-1].index if case.wishes.corrections else -1
    for turn in turns:
        match = re.search(pattern, turn.speech.low) if not turn.reply or turn is case.proposal else None
        if match and not turn.speech.excludes(match.span()) and turn.index >= corrected:
            return fact("agreed" if turn.reply else "said", turn.cite(value.pointer, match.span()))
    return {}


def _proposed(turn: Turn, value: Value) -> Span | None:
    """A command in the proposal that opens as this one does."""
    opening = value.low.split()[:2]
    if len(opening) < 2:
        return None
    start = r"(?:^[^\S\n]*+|`|: )(" + r"\s+".join(map(re.escape, opening)) + r"\s[^`;]*?)(?:[`;]|\n\n|\Z)"
    match = re.search(start, turn.speech.low, re.MULTILINE)
    return match.span(1) if match else None
