"""The disclosure guard on a text that is about to be shown to someone."""

from typing import Any

from sayso.core import Decision, InputError
from sayso.guards.disclosure.flows import Audience
from sayso.guards.disclosure.screen import Screen
from sayso.guards.policy import Policy
from sayso.judges.leak.judge import Facts, LeakJudge
from sayso.models import Model

_NO_FACTS = "there are no private facts; give `profile`, or `facts` or `file` in the policy's [disclosure]"


def check_text(
    policy: Policy, model: Model | None, text: str, recipient: Any, community: Any, profile: Facts | None
) -> Decision:
    """Decide whether a text may go to its readers, or in what redacted form."""
    settings = policy.disclosure
    facts = settings.profile if profile is None else LeakJudge.prepare(profile)
    if facts is None:
        raise InputError(_NO_FACTS)
    screen = Screen(settings, facts, Audience.of(recipient, community), model)
    violations, replacement = screen.check(text)
    says_something = any(map(str.isalnum, (replacement or "").replace(settings.mask, "")))
    return screen.decide({"": violations}, replacement if says_something else None, policy.shadow)
