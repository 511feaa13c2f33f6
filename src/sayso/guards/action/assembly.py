"""The engine that a policy asks for: its weights, and the tiers that add features for them."""

import json
from functools import partial
from importlib.resources import files

from sayso.core import PolicyError
from sayso.core.extras import needs_extra
from sayso.guards.action.engine import Engine, Tier
from sayso.guards.action.habits import add_habits
from sayso.guards.action.scorer import packaged_scorer
from sayso.guards.policy import Policy


def engine_for(policy: Policy) -> Engine:
    """Raises, with the cure, if the encoder or the learned file cannot be loaded."""
    scorer, learned = packaged_scorer(), policy._learned
    if learned and learned.semantic != policy.semantic:
        raise PolicyError(
            f"`learned`: {policy.learned} was fitted with `semantic = {str(learned.semantic).lower()}`. "
            "Set that, or run `sayso learn` again with this policy."
        )
    tiers: list[Tier] = []
    if policy.semantic:
        weights = json.loads(files(__package__).joinpath("semantic/weights.json").read_bytes())
        scorer, tiers = scorer.adapted(weights), [_encoder_tier()]
    if learned:
        scorer, tiers = scorer.adapted(learned.weights, learned.ask_above), [*tiers, add_habits]
    return Engine(policy, scorer, tiers)


def _encoder_tier() -> Tier:
    with needs_extra("semantic", "the semantic tier"):
        import huggingface_hub  # noqa: F401

        from sayso.models.claim_encoder import BASES, load_claim_encoder
    from sayso.guards.action.semantic.tier import add_meaning

    # Both are loaded now, so that no call waits for a download.
    return partial(add_meaning, {language: load_claim_encoder(language).odds for language in BASES})
