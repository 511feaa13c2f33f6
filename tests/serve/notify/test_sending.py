"""Settings, retries, and channels and databases that fail."""

# ruff: noqa: F811 (a fixture is imported, and then named as an argument)

import io
import logging
import sqlite3
import sys
import traceback
from contextlib import closing

import pytest
from real.ports import closed_port  # noqa: F401
from real.postgres import postgres, postgres_url  # noqa: F401
from serve.notify.receivers import SECRET, receiving, stop
from serve.provider import until

from sayso.core import InputError
from sayso.core.errors import MissingExtraError
from sayso.serve.notify import Notifier, NotifySettings
from sayso.store import Store

HIDDEN = "hush4719"


@pytest.fixture
def logged(caplog):
    """All that a program's own handler could get. `caplog` also listens to loggers that pass nothing on."""
    caplog.set_level(1)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream.getvalue
    logging.root.removeHandler(handler)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"webhook": f"hooks.harbor.example/{HIDDEN}"}, "--webhook needs a URL"),
        ({"webhook": f"file:///{HIDDEN}"}, "--webhook needs a URL"),
        ({"webhook": f"https://hooks.harbor.example:{HIDDEN}"}, "--webhook needs a URL"),
        ({"webhook": f"https://hooks.harbor.example/a {HIDDEN}"}, "--webhook needs a URL"),
        ({"webhook": f"https://ana:{HIDDEN}@hooks.harbor.example"}, "cannot hold a password"),
        ({"urls": ["json://127.0.0.1", f"nothing://{HIDDEN}"]}, "URL number 2"),
        ({"urls": [f"discord://{HIDDEN}"]}, "URL number 1"),
        ({"urls": [HIDDEN]}, "URL number 1"),
        ({"events": ["asked"]}, "use waiting or blocked"),
        ({"public_url": "sayso.harbor.example"}, "--public-url needs"),
        ({"public_url": f"https://sayso.harbor.example/?token={HIDDEN}"}, "--public-url needs"),
    ],
)
def test_bad_settings_are_refused_and_no_secret_is_shown(notifier, logged, settings, message):
    with pytest.raises(InputError, match=message) as refused:
        notifier(**settings)
    assert HIDDEN not in "".join(traceback.format_exception(refused.value)) + logged()


@pytest.mark.parametrize("secret", ["", HIDDEN, f"whsec_{HIDDEN}", f"{SECRET} whsec_é{HIDDEN * 5}"])
def test_a_webhook_needs_a_good_secret(notifier, monkeypatch, secret):
    monkeypatch.setenv("SAYSO_WEBHOOK_SECRET", secret)
    with pytest.raises(InputError, match=r"SAYSO_WEBHOOK_SECRET.*openssl rand") as refused:
        notifier(webhook="https://hooks.harbor.example")
    assert HIDDEN not in str(refused.value)


def test_only_apprise_s_urls_need_the_extra(notifier, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    monkeypatch.delitem(sys.modules, "sayso.serve.notify.apprise_channel", raising=False)
    notifier(webhook="https://hooks.harbor.example")
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[notify\]"'):
        notifier(urls=["json://127.0.0.1"])


@pytest.mark.parametrize(
    ("base", "link"),
    [
        (None, None),
        ("http://[::1]:8700", "http://[::1]:8700/console/?entry=7"),
        ("https://harbor.example/sayso/", "https://harbor.example/sayso/console/?entry=7"),
    ],
)
def test_the_link(base, link):
    NotifySettings(public_url=base).check()
    assert NotifySettings(public_url=base).link(7) == link


def test_only_what_was_asked_for_is_kept(notifier, store, receiver):
    for settings, kept in (({}, 0), ({"webhook": receiver.url, "events": ["waiting"]}, 1)):
        notifier(**settings)
        stop(store), stop(store, "ask")
        assert store.outbox.count() == kept


def test_the_waits_double_up_to_five_minutes(notifier, receiver, store, clock, caplog, telemetry):
    [sender] = notifier(webhook=receiver.url).senders
    receiver.status = 503
    stop(store)
    for attempts, wait in enumerate([2, 4, 8, 16, 32, 64, 128, 256, 300, 300], 1):
        sender.step()
        clock.now += wait - 0.5
        sender.step()
        assert len(receiver.seen) == attempts
        clock.now += 0.501
    receiver.status = 200
    sender.step()
    assert caplog.messages == [
        "Notifications to webhook are delayed: it answered 503",
        "Notifications to webhook arrive again.",
    ]
    metrics = telemetry.exposition().decode()
    assert 'sayso_notifications_total{result="failed"} 10.0' in metrics
    assert 'sayso_notifications_total{result="sent"} 1.0' in metrics


def test_after_three_days_it_gives_up_even_on_a_channel_that_is_gone(
    notifier, receiver, store, clock, caplog, telemetry
):
    notifier(webhook=receiver.url)
    stop(store), stop(store)
    without_channels = notifier()
    for seconds, left in ((3 * 86_400 - 1, 2), (2, 0)):
        clock.now += seconds
        without_channels.give_up()
        assert store.outbox.count() == left
    assert caplog.messages == ["Gave up on 2 notifications to webhook, unsent after 3 days."]
    assert b'sayso_notifications_total{result="dropped"} 2.0' in telemetry.exposition()


def test_a_corrected_url_gets_what_the_wrong_one_missed(notifier, receiver, store, clock, closed_port):
    wrong = notifier(webhook=f"http://{closed_port}", urls=[f"json://{closed_port}"])
    stop(store)
    for made in (wrong, notifier(webhook=receiver.url, urls=[f"json://{receiver.host}"])):
        for sender in made.senders:
            sender.step()
        clock.now += 2
    assert (len(receiver.taken), store.outbox.count()) == (2, 0)


def test_a_channel_that_hangs_delays_neither_another_nor_the_end(notifier, receiver, store):
    with receiving() as hanging:
        hanging.open.clear()
        made = notifier(webhook=hanging.url, urls=[f"json://{hanging.host}", f"json://{receiver.host}"])
        assert [sender.name for sender in made.senders] == ["webhook", "json", "json-2"]
        stop(store), stop(store)
        made.start()
        until(lambda: len(hanging.seen) >= 2 and store.outbox.count() == 4)
        made.close()
        assert (len(receiver.seen), store.outbox.count()) == (2, 4)


def test_no_url_or_secret_is_logged_or_stored(notifier, receiver, store, tmp_path, logged, closed_port):
    receiver.status = 403
    urls = [f"json://ana:{HIDDEN}@{host}/{HIDDEN}?optional=yes" for host in (receiver.host, closed_port)]
    made = notifier(webhook=f"{receiver.url}/{HIDDEN}", urls=urls)
    stop(store)
    made.start()
    until(lambda: logged().count("are delayed") == 3)
    made.close()
    assert "Notifications to json are delayed: it answered 403" in logged()
    assert store.outbox.count() == 3
    kept = logged().encode() + b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert [text for text in (HIDDEN, "127.0.0.1", SECRET[6:]) if text.encode() in kept] == []


def test_a_fault_in_one_message_does_not_stop_the_next(notifier, receiver, store, caplog):
    [sender] = notifier(webhook=receiver.url).senders
    compose, faulty = sender.compose, stop(store)
    sender.compose = lambda unsent: {}[HIDDEN] if unsent.entry == faulty else compose(unsent)
    stop(store)
    sender.step(), sender.step()
    assert (len(receiver.taken), store.outbox.count()) == (1, 1)
    assert caplog.messages[0] == "Notifications to webhook are delayed: sending raised KeyError"


def test_a_database_that_locks_during_a_send_causes_no_repeat(receiver, tmp_path, clock, telemetry, caplog):
    with (
        Store(tmp_path / "db", clock=clock, timeout=0.01) as store,
        closing(sqlite3.connect(tmp_path / "db")) as other,
    ):
        [sender] = Notifier(NotifySettings(webhook=receiver.url), store, telemetry).senders
        compose = sender.compose
        sender.compose = lambda unsent: other.execute("BEGIN IMMEDIATE") and compose(unsent)
        stop(store)
        sender.step()
        clock.now += 600
        sender.step()
        other.rollback()
        sender.step()
        assert (len(receiver.seen), store.outbox.count()) == (1, 0)
    assert [(r.levelno, "locked" in r.message) for r in caplog.records] == [(logging.WARNING, True)]


@pytest.mark.slow
def test_sending_goes_on_when_a_dead_database_is_back(receiver, postgres, postgres_url, telemetry, caplog):
    with (
        Store(postgres_url) as store,
        closing(Notifier(NotifySettings(webhook=receiver.url), store, telemetry)) as made,
    ):
        stop(store)
        postgres.stop()
        try:
            made.start()
            until(lambda: "are delayed: the audit log" in caplog.text)
        finally:
            postgres.start()
        until(lambda: store.outbox.count() == 0)
    assert len(receiver.seen) == 1


def test_the_gauges_are_there_only_when_they_are_known(telemetry):
    assert b"sayso_approvals_waiting" not in telemetry.exposition(unsent=0)
    assert b"sayso_notifications_unsent" not in telemetry.exposition(waiting=0)
    lines = telemetry.exposition(3, 0).decode().splitlines()
    assert {"sayso_approvals_waiting 3.0", "sayso_notifications_unsent 0.0"} <= set(lines)
