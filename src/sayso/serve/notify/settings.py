"""What the operator asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

EVENTS = ("waiting", "blocked")


@dataclass(frozen=True, slots=True)
class NotifySettings:
    """Where to send, and what. `urls` are Apprise's, and `public_url` is the address that links begin with.

    `with_text` adds a decision's reason and arguments, which quote the conversation.
    """

    # A URL is often a secret itself.
    webhook: str | None = field(default=None, repr=False)
    urls: Sequence[str] = field(default=(), repr=False)
    public_url: str | None = None
    events: Sequence[str] = EVENTS
    with_text: bool = False
