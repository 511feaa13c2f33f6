import socket
import time

import pytest
from serve.notify.receivers import PUBLIC, SECRET, receiving

from sayso.serve.notify import Notifier, NotifySettings
from sayso.serve.telemetry import Telemetry
from sayso.store import Store


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    """Whatever a test gets wrong, Apprise reaches no real service."""

    def only_loopback(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost"), f"{host} is not this test's"
        return resolve(host, *rest, **options)

    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SAYSO_WEBHOOK_SECRET", SECRET)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(tmp_path, clock):
    with Store(tmp_path / "audit.db", clock=clock, redact=[r"sk-\w+"]) as opened:
        yield opened


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture
def telemetry():
    return Telemetry()


@pytest.fixture
def notifier(store, telemetry):
    """Makes a Notifier from settings. Most tests call its senders' `step`, and need no thread."""
    made = []

    def make(**settings):
        made.append(Notifier(NotifySettings(**{"public_url": PUBLIC} | settings), store, telemetry))
        return made[-1]

    yield make
    for one in made:
        one.close()
