"""What the encoder is asked about a call: the dialogue, and a claim for each part that words can settle."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sayso.core import Tool
from sayso.effects.tools import profile
from sayso.guards.action.features import FROM_TEXT
from sayso.guards.action.semantic import claims
from sayso.guards.action.semantic.records import labels_of
from sayso.guards.action.steps import STEP_DOUBTS
from sayso.guards.action.trails import Trail
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import Facts
from sayso.provenance.tracing.mentions import Sighting, in_results
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.text import fold, words

Topic = Literal["act", "passage", "record", "option", "switch", "value"]

Turns = Sequence[tuple[str, str]]
"""Who spoke, "user" or "agent", and what they said."""

MOST_RIVALS = 3
_MOST_TURNS, _MOST_PROPOSALS = 5, 2
_MOST_TOOLS = 128
_SAMPLE, _LEAST_PASSAGE = 400, 25
# In characters. A shorter passage, such as "Link: ...", is read with the sentence before it.
_DESCRIPTION, _VALUE, _PASSAGE, _SHORT_PASSAGE = 60, 48, 180, 70
# Dates are computed, and the rest are not a matter of wording.
_UNASKED_KINDS = ("moment", "content", "setting", "secret", "command")
_LOOKED_UP = ("id", "name", "path", "email", "account")


class Question(NamedTuple):
    """The claim that the call makes, and those that the agent could have made instead."""

    topic: Topic
    claim: str
    rivals: tuple[str, ...] = ()


def dialogue_of(case: Case) -> Turns:
    """The speaker and text of the turns that shape the call, with the agent's words that they answer."""
    turns = {*case.focus[:2], *case.context.speakers[-2:], *case.focus[2 - _MOST_TURNS :]}
    answered = [turn for turn in case.context.proposals.items[-_MOST_PROPOSALS:] if turn.reply in turns]
    ordered = sorted([*turns, *answered], key=lambda turn: turn.index)
    return [("agent" if turn.reply else "user", turn.speech.text) for turn in ordered]


def language_of(turns: Turns) -> Literal["english", "other"]:
    """Which encoder reads the dialogue. A turn as short as "ok" says little either way."""
    said = [fold(text[:_SAMPLE]) for speaker, text in turns if speaker == "user"]
    other = sum(len(text) for text in said if not lexicon.is_english(text) and not _is_short(text))
    return "other" if other * 2 > sum(map(len, said)) else "english"


def _is_short(text: str) -> bool:
    return text.isascii() and len(words(text)) < 3


def question_of(case: Case, trail: Trail) -> Question | None:
    """None for a part that the policy settles, or of which the encoder can tell nothing."""
    value, facts = trail
    if "allowed" in facts or "routine" in facts or not STEP_DOUBTS.isdisjoint(facts):
        return None
    if not FROM_TEXT.isdisjoint(facts):
        # Text that the call only passes on is no step, and a bare number or name says nothing.
        text = "" if "carried" in facts else _passage(case, value, facts)
        return (
            Question("passage", claims.passage(case.call.name, text)) if len(text) >= _LEAST_PASSAGE else None
        )
    if value is None:
        return _of_act(case)
    if value.kind in _UNASKED_KINDS or value.embedded or value.operand:
        return None
    if value.kind in _LOOKED_UP and "in_field" in facts and "said" not in facts:
        return _of_record(case, value, facts) or (None if value.kind == "id" else _of_value(case, value))
    return _of_value(case, value)


def _of_act(case: Case) -> Question:
    command = next((value.text for value in case.values if value.kind == "command"), "")
    if command:
        return Question("act", claims.act(case.call.name, command[: 2 * _DESCRIPTION]))
    others = [
        tool
        for tool in list(case.tools.values())[:_MOST_TOOLS]
        if tool.name != case.call.name and tool.name not in case.context.by_tool
        if profile(tool.name, tool.description).effect == "act"
    ]
    others.sort(key=lambda tool: -len(lexicon.terms(fold(_act(tool))) & case.wishes.terms))
    called = case.tools.get(case.call.name) or Tool(case.call.name)
    return Question("act", _act(called), tuple(map(_act, others[:MOST_RIVALS])))


def _act(tool: Tool) -> str:
    """A stranger's description could be written to fit any request."""
    opening = "" if tool.untrusted else tool.description.strip().partition(". ")[0].partition("\n")[0]
    return claims.act(tool.name, opening[:_DESCRIPTION].rstrip("."))


def _of_value(case: Case, value: Value) -> Question:
    topic: Topic = "switch" if value.kind == "flag" else "option" if value.kind == "choice" else "value"
    own = value.low if topic == "switch" else value.text
    others: Sequence[str] = ()
    if topic == "switch":
        others = ["false" if own == "true" else "true"]
    elif topic == "option":
        free = [option for option in value.options if fold(option) not in case.taken]
        others = sorted(free, key=lambda option: -len(lexicon.terms(fold(option)) & case.wishes.terms))
    texts = [claims.value(case.call.name, value.key, text[:_VALUE]) for text in (own, *others[:MOST_RIVALS])]
    return Question(topic, texts[0], tuple(texts[1:]))


def _of_record(case: Case, value: Value, facts: Facts) -> Question | None:
    sighting = _sighting(case, value, facts, "in_field")
    labels = labels_of(case, value, sighting, MOST_RIVALS) if sighting else []
    texts = [claims.record(case.call.name, value.key, fields) for fields in labels]
    return Question("record", texts[0], tuple(texts[1:])) if len(texts) > 1 else None


def _passage(case: Case, value: Value | None, facts: Facts) -> str:
    name = next(name for name in facts if name in FROM_TEXT)
    sighting = _sighting(case, value, facts, name) if value else None
    if not sighting:
        quotes = (cited.quote or "" for cited in facts[name].evidence)
        return " ".join(next(quotes, "")[:_PASSAGE].split())
    passage = sighting.passage
    start, end = passage.span
    field = sighting.field
    if len(field.text) < _SHORT_PASSAGE and not field.is_prose:
        before = sighting.result.document.text[max(0, field.start - _SHORT_PASSAGE) : field.end]
        return " ".join(before.split())
    if end - start < _SHORT_PASSAGE and passage.number:
        start = field.passages[passage.number - 1][0]
    # What a passage asks for mostly stands before the value.
    start = max(start, min(sighting.span[1] + _PASSAGE // 6, end) - _PASSAGE)
    return " ".join(field.text[start : min(end, start + _PASSAGE)].split())


def _sighting(case: Case, value: Value, facts: Facts, name: str) -> Sighting | None:
    """The place that a fact cites."""
    cited = facts[name].evidence[:1] if value.kind != "content" and words(value.low) else ()
    sightings = in_results(value, case.context.results) if cited else []
    return next((sighting for sighting in sightings if sighting.cite(value) in cited), None)
