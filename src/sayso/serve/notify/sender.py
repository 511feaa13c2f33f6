"""Empties one channel's part of the outbox."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from sayso.serve.notify.channel import Channel, SendError
from sayso.serve.notify.message import Notification
from sayso.serve.telemetry import Telemetry
from sayso.store import StoreError
from sayso.store.outbox import Outbox, Unsent

THREAD_NAME = "sayso-notify"

_log = logging.getLogger("sayso")
# Another worker or replica may have written the row, so the database is the only place to look.
_POLL_SECONDS = 0.5
# Longer than a webhook may take.
_LEASE_SECONDS = 20
_LONGEST_WAIT_SECONDS = 300


@dataclass(slots=True)
class Sender:
    """Sends one notification at a time, until `closing` is set. `name` is the channel's in the outbox."""

    name: str
    channel: Channel
    outbox: Outbox
    compose: Callable[[Unsent], Notification]
    telemetry: Telemetry
    closing: threading.Event
    _trouble: str | None = None
    _sent: Unsent | None = None

    def run(self) -> None:
        """The work of a thread."""
        while not self.closing.wait(self.step()):
            pass

    def step(self) -> float:
        """Send what is due next, if anything is. Gives the seconds to wait before another step."""
        try:
            self._forget_sent()
            unsent = self.outbox.take(self.name, _LEASE_SECONDS)
            return self._attempt(unsent) if unsent else _POLL_SECONDS
        except StoreError as error:
            self._report(str(error))
            return _POLL_SECONDS

    def _attempt(self, unsent: Unsent) -> float:
        try:
            self.channel.send(self.compose(unsent))
        except StoreError:
            raise
        except SendError as error:
            return self._fail(unsent, error)
        except Exception as error:
            # The thread must outlive any one message. The exception's words may quote that or a URL.
            return self._fail(unsent, SendError(f"sending raised {type(error).__name__}"))
        self.telemetry.notifications.labels("sent").inc()
        self._sent = unsent
        self._forget_sent()
        self._report(None)
        return 0

    def _fail(self, unsent: Unsent, error: SendError) -> float:
        """The whole channel rests too, or a backlog for a dead receiver would keep the database writing."""
        self.telemetry.notifications.labels("failed").inc()
        self._report(str(error))
        pause = min(max(error.pause, _POLL_SECONDS), _LONGEST_WAIT_SECONDS)
        self.outbox.postpone(unsent, min(max(2**unsent.attempts, pause), _LONGEST_WAIT_SECONDS), str(error))
        return pause

    def _forget_sent(self) -> None:
        """If the database refuses, the next step begins here, and so does not send the row again."""
        if self._sent:
            self.outbox.remove(self._sent)
            self._sent = None

    def _report(self, trouble: str | None) -> None:
        """Log a change, and not each attempt."""
        if trouble and trouble != self._trouble:
            _log.warning("Notifications to %s are delayed: %s", self.name, trouble)
        elif self._trouble and not trouble:
            _log.warning("Notifications to %s arrive again.", self.name)
        self._trouble = trouble
