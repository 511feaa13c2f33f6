"""What the operator asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sayso.core import InputError

# The most urgent first.
EVENTS = ("waiting", "blocked")

# It goes into Markdown and HTML as it is.
_PUBLIC_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:.]+\])(:\d+)?(/[\w.~%/-]*)?", re.ASCII | re.IGNORECASE)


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

    def check(self) -> None:
        """Raise an InputError for an event or an address that cannot be used."""
        if unknown := [event for event in self.events if event not in EVENTS]:
            raise InputError(f"--notify-on has no event {unknown[0]!r}; use {' or '.join(EVENTS)}")
        if self.public_url and not _PUBLIC_URL.fullmatch(self.public_url):
            raise InputError(
                "--public-url needs the address at which reviewers reach this server, in ASCII and with no "
                "password or query, such as https://sayso.harbor.example"
            )

    def link(self, entry: int | None) -> str | None:
        """The entry's page in the console."""
        query = f"?entry={entry}" if entry else ""
        return f"{self.public_url.rstrip('/')}/console/{query}" if self.public_url else None
