"""What the sender needs of a place to send to."""

from typing import Protocol

from sayso.core import SaysoError
from sayso.serve.notify.message import Notification


class SendError(SaysoError):
    """A notification did not arrive. The message is logged and stored, so it holds no part of a URL.

    `pause` is how many seconds the receiver asked to be left alone.
    """

    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause


class Channel(Protocol):
    """`kind` names the service, such as `slack`."""

    kind: str

    def send(self, notification: Notification) -> None:
        """Return once the service has taken it, or raise a SendError."""
