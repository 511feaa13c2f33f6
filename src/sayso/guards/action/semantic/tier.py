"""The tier's one entry: the computed facts in, and the same with those that take meaning to find."""

from sayso.guards.action.semantic.hearing import Hearing
from sayso.guards.action.semantic.matching import review_value
from sayso.guards.action.semantic.relevance import review_act
from sayso.guards.action.trails import Trail
from sayso.models.encoder import Encoder
from sayso.provenance.tracing.case import Case

_MOST_TRAILS = 40


def add_meaning(case: Case, trails: list[Trail], encoder: Encoder) -> list[Trail]:
    """Find by meaning what wording could not settle. The scorer weighs such a fact like a computed one.

    The thresholds are fitted to the default encoder. If it fails, its error is raised.
    """
    has_command = any(value.kind == "command" for value in case.values)
    if case.profile.effect != "act" or has_command or len(trails) > _MOST_TRAILS:
        return trails
    hearing = Hearing(case, encoder)
    return [
        Trail(value, review_value(hearing, value, facts) if value else review_act(hearing, facts))
        for value, facts in trails
    ]
