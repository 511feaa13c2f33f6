"""One process's notifications."""

from sayso.serve.notify.settings import NotifySettings
from sayso.serve.telemetry import Telemetry
from sayso.store import Store


class Notifier:
    """Has the store keep a notification for each stop, and sends them."""

    def __init__(self, settings: NotifySettings, store: Store, telemetry: Telemetry) -> None:
        pass

    def start(self) -> None:
        """Send in the background."""

    def close(self) -> None:
        """Stop sending."""
