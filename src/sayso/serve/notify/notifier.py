"""One process's notifications."""

import logging
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from sayso.serve.notify.channel import Channel
from sayso.serve.notify.message import compose
from sayso.serve.notify.sender import THREAD_NAME, Sender
from sayso.serve.notify.settings import EVENTS, NotifySettings
from sayso.serve.notify.webhook import Webhook
from sayso.serve.telemetry import Telemetry
from sayso.store import Store, StoreError

_log = logging.getLogger("sayso")
_KEPT_DAYS = 3
_SWEEP_SECONDS = 600
_CLOSE_SECONDS = 1


class Notifier:
    """Has the store keep a notification for each stop, and once started, sends them.

    Settings that cannot be used raise an InputError.
    """

    def __init__(self, settings: NotifySettings, store: Store, telemetry: Telemetry) -> None:
        settings.check()
        self._outbox, self._telemetry = store.outbox, telemetry
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        composing = partial(compose, store=store, settings=settings)
        self.senders = [
            Sender(name, channel, store.outbox, composing, telemetry, self._closing)
            for name, channel in _channels(settings).items()
        ]
        events = [event for event in EVENTS if event in settings.events]
        store.outbox.subscribe([sender.name for sender in self.senders], events)

    def start(self) -> None:
        """Send in the background. Each channel has a thread, so that none waits for another."""
        for work in (self._sweep, *(sender.run for sender in self.senders)):
            self._threads.append(threading.Thread(target=work, name=THREAD_NAME, daemon=True))
            self._threads[-1].start()

    def close(self) -> None:
        """Stop. A send that outlasts a second is left behind, and is repeated once its lease has run out."""
        self._closing.set()
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def give_up(self) -> None:
        """Drop what is too old to send, for any channel: one that no server has any more leaves rows too."""
        for channel, count in self._outbox.drop_older(_KEPT_DAYS * 86_400).items():
            self._telemetry.notifications.labels("dropped").inc(count)
            _log.error("Gave up on %d notifications to %s, unsent after %d days.", count, channel, _KEPT_DAYS)

    def _sweep(self) -> None:
        # Not at the start: after a long time down, what is left gets its chance first.
        while not self._closing.wait(_SWEEP_SECONDS):
            with suppress(StoreError):
                self.give_up()


def _channels(settings: NotifySettings) -> dict[str, Channel]:
    """Named `slack`, `slack-2` and so on. A name tells nothing of a URL, and outlasts its correction."""
    channels: list[Channel] = [Webhook(settings.webhook)] if settings.webhook else []
    if settings.urls:
        from sayso.serve.notify.apprise_channel import AppriseChannel

        channels += [
            AppriseChannel(url, settings.urls.index(url) + 1) for url in dict.fromkeys(settings.urls)
        ]
    seen, named = Counter[str](), {}
    for channel in channels:
        seen[channel.kind] += 1
        named[f"{channel.kind}-{seen[channel.kind]}".removesuffix("-1")] = channel
    return named
