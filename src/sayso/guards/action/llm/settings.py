"""The policy's `[llm]` table."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from sayso.guards.table import Table


class LlmPolicy(Table):
    """How the action guard uses its model. With no model, it has no effect."""

    mode: Literal["cascade", "provenance"] = "cascade"
    share: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.25
    """The cascade sends every call that is as risky as this share of good acting calls."""
    may_lift: StrictBool = True
    """If false, the model can only tighten. That suits one that agrees too readily."""
    context_chars: Annotated[int, Field(strict=True, ge=0)] = 16_000
    """The most that the model is shown of the conversation, beside the user's words."""
    max_tokens: Annotated[int, Field(strict=True, gt=0)] = 2048
    """The longest reply, with any reasoning."""
