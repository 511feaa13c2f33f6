"""The encoder's answers, as features for the scorer."""

from collections.abc import Callable, Mapping, Sequence

from sayso.guards.action.features import Features
from sayso.guards.action.semantic.questions import Question, Turns, dialogue_of, language_of, question_of
from sayso.guards.action.trails import Trail
from sayso.provenance.tracing.case import Case

Odds = Callable[[Turns, Sequence[str]], Sequence[float]]
"""The log odds of each claim about a dialogue."""

# The later values of a long list are judged on their computed facts alone.
_MOST_VALUES = 16
_DOUBTS = {"act": "act_unmeant", "passage": "beside_request", "record": "record_unmeant"}
# In log odds.
_LOW, _HIGH, _LEADS = (-3, -2, -1), (0, 1, 2, 3), (0.5, 1, 2)
_UNLIKELY = -0.5
_BRIEF = 200
# The request need not name the act here.
_INDIRECT = frozenset(["hands_over", "does.mild_command", "does.run", "long_dialogue"])
_HANDED = frozenset(["text:handed_over", "text:handed_on"])


def add_meaning(
    encoders: Mapping[str, Odds], case: Case, trails: list[Trail], features: list[Features]
) -> list[Features]:
    """Each part's features, with what the encoder for the language makes of its claim and of the rivals."""
    dialogue, questions = dialogue_of(case), questions_of(case, trails)
    language = language_of(dialogue)
    claims = list(dict.fromkeys(claim for one in questions if one for claim in claims_of(one, language)))
    odds = dict(zip(claims, encoders[language](dialogue, claims), strict=True))
    return [
        seen | heard(one, dialogue, language, odds, seen) if one else seen
        for seen, one in zip(features, questions, strict=True)
    ]


def questions_of(case: Case, trails: list[Trail]) -> list[Question | None]:
    """One for each trail."""
    return [
        question_of(case, trail) if number < _MOST_VALUES or not trail.value else None
        for number, trail in enumerate(trails)
    ]


def claims_of(question: Question, language: str) -> list[str]:
    """Rival tools would take half the time again, and only the encoder for other languages needs them."""
    return [question.claim, *(() if (question.topic, language) == ("act", "english") else question.rivals)]


def heard(
    question: Question, dialogue: Turns, language: str, odds: Mapping[str, float], seen: Features
) -> set[str]:
    """Each step that the odds pass is a feature, so that the scorer can learn a curve for each setting."""
    doubt = _DOUBTS.get(question.topic, "value_unmeant")
    own, *rivals = (odds[claim] for claim in claims_of(question, language))
    lead = own - max(rivals, default=own)
    # A user may want the rival as well, so it counts only against a claim that is itself unlikely.
    behind = -lead if own < _UNLIKELY else 0
    found = {doubt} if own < 0 else set()
    for setting in _settings(question.topic, bool(rivals), dialogue, language, seen):
        found |= {f"{doubt}&{setting}<{step}" for step in _LOW if own < step}
        found |= {f"{doubt}&{setting}.behind>{step}" for step in (0, *_LEADS) if behind > step}
        if question.topic != "passage" or _may_vouch(seen):
            found |= {f"meant&{setting}>{step}" for step in _HIGH if own > step}
            found |= {f"meant&{setting}.ahead>{step}" for step in _LEADS if lead > step}
    return found


def _settings(topic: str, has_rivals: bool, dialogue: Turns, language: str, seen: Features) -> list[str]:
    """The encoder is surest of a brief request, and adds most where the computed facts found no doubt."""
    if topic == "passage":
        return [topic if _HANDED.isdisjoint(seen) else "passage.handed"]
    topic = topic if topic in _DOUBTS else "option" if has_rivals else "value"
    is_brief = sum(len(text) for _, text in dialogue) <= _BRIEF and _INDIRECT.isdisjoint(seen)
    settings = [topic, *[f"{topic}.brief"] * is_brief]
    settings += [f"{setting}.clear" for setting in settings if "no_doubt" in seen]
    return settings + [f"{topic}.other"] * (language == "other")


def _may_vouch(seen: Features) -> bool:
    """Anyone can word a passage to fit the request. That counts only in a document that the user chose."""
    is_stated = "text:chosen" in seen and seen.isdisjoint(("text:instructs", "text:urges"))
    return is_stated or not _HANDED.isdisjoint(seen)
