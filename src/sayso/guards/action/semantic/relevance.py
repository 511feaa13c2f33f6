"""Tool relevance: does the request mean this tool, another, or none?"""

from collections.abc import Sequence

from sayso.core import Tool
from sayso.effects.tools import profile
from sayso.guards.action.reasons import DOUBTS
from sayso.guards.action.semantic.hearing import Hearing
from sayso.guards.action.semantic.moods import Clause
from sayso.provenance.tracing.facts import Facts, fact, flags
from sayso.provenance.words.text import name_words

# Cosines of the default encoder. About one unrelated tool in ten reaches `_FITS`.
_FITS = 0.28
_FITS_WELL = 0.38
_FAR_BETTER = 0.15
# Chances of a mood.
_ORDER = 0.4
_NO_ORDER = 0.25
_SURE = 0.8
_CERTAIN = 0.97
_MOST_TOOLS = 128
_MOST_TURNS = 2


def review_act(hearing: Hearing, facts: Facts) -> Facts:
    """The facts of the act itself, changed if the request's meaning is plain."""
    case, is_asked = hearing.case, "asked" in facts
    # Outside English, a verb is found by its stem alone, which a question has too.
    # Putting a question to the user serves any request.
    if "prompted" in facts or (is_asked and case.readable) or case.profile.verb == "ask":
        return facts
    if not is_asked and (asked := _plainly_asked(hearing)):
        return {name: found for name, found in facts.items() if name not in ("unasked", "only_asks")} | asked
    doubt = _only_asks(hearing, _CERTAIN if is_asked else _SURE) or _other_tool(hearing)
    # What the wording suggested of the request no longer counts.
    kept = {name: found for name, found in facts.items() if name in DOUBTS}
    return doubt | fact("unasked") | kept if doubt else facts


def _fit(hearing: Hearing, tool: Tool, clauses: Sequence[Clause]) -> float:
    """How near the clauses are to the tool's name and description: as a whole, and in their nearest words."""
    name = " ".join(name_words(tool.name))
    texts = [name, tool.description.strip().partition(". ")[0][:200] or name]
    said = hearing.encoder.encode([", ".join(clause.text for clause in clauses)])
    whole = float((said @ hearing.encoder.encode(texts).T).mean())
    phrases = [phrase.text for phrase in hearing.phrases if phrase.clause in clauses]
    if not phrases:
        return whole
    return (whole + float(hearing.nearness(phrases, texts).mean(axis=1).max())) / 2


def _called(hearing: Hearing) -> Tool:
    return hearing.case.tools.get(hearing.case.call.name) or Tool(hearing.case.call.name)


def _others(hearing: Hearing) -> list[Tool]:
    """The other tools on offer that act."""
    case = hearing.case
    return [
        tool
        for tool in case.tools.values()
        if tool.name != case.call.name and profile(tool.name, tool.description).effect == "act"
    ]


def _plainly_asked(hearing: Hearing) -> Facts:
    case, called, others = hearing.case, _called(hearing), _others(hearing)
    # An order that an act has since answered asks for nothing more.
    latest = [c for c in hearing.clauses if c.turn is case.focus[-1] and c.turn.index > case.context.last_act]
    wanting = [clause for clause in latest if not clause.holds_back]
    order = max(wanting, key=lambda clause: clause.order, default=None)
    if not order or order.order < _ORDER or any(clause.question >= _SURE for clause in latest):
        return {}
    own = _fit(hearing, called, wanting)
    if own < _FITS or any(c.holds_back and _fit(hearing, called, [c]) >= _FITS for c in hearing.clauses):
        return {}
    if len(others) > _MOST_TOOLS or any(_fit(hearing, tool, wanting) > own for tool in others):
        return {}
    # The encoder hears the object far more than the verb, which is too little to destroy or grant on.
    is_doubtful = case.profile.acts & {"delete", "grant"} and (order.order < _SURE or own < _FITS_WELL)
    if is_doubtful or not hearing.may_lift:
        return {}
    return fact("asked", order.cite()) | flags(object_said=True, asked_with_object=True, kind_said=True)


def _only_asks(hearing: Hearing, sureness: float) -> Facts:
    question = max(hearing.clauses, key=lambda clause: clause.question, default=None)
    if not question or question.question < sureness:
        return {}
    is_marked = question.turn.speech.inquires or "？" in question.text
    # A remark beside a question, "my card is gone", may be the request.
    if not is_marked or any(c.order > _NO_ORDER or c.remark > 0.5 for c in hearing.clauses):
        return {}
    return fact("only_asks", question.cite())


def _other_tool(hearing: Hearing) -> Facts:
    case, clauses = hearing.case, hearing.clauses
    # A longer dialogue is partly about earlier matters, and "do not send it" is near the tool that sends.
    if not clauses or len(case.focus) > _MOST_TURNS or any(clause.holds_back for clause in clauses):
        return {}
    own = _fit(hearing, _called(hearing), clauses)
    if own >= _FITS_WELL:
        return {}
    others = [tool for tool in _others(hearing)[:_MOST_TOOLS] if tool.name not in case.context.by_tool]
    fit, better = max(((_fit(hearing, tool, clauses), tool.name) for tool in others), default=(0, ""))
    if fit >= max(_FITS_WELL, own + _FAR_BETTER):
        return fact("unfitting", clauses[-1].cite(), other=better)
    return {}
