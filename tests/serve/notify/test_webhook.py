"""What a webhook's receiver gets."""

import base64
import ssl

import pytest
from real.tls import certificate
from serve.notify.receivers import PUBLIC, SECRET, receiving, stop
from standardwebhooks import Webhook, WebhookVerificationError

OTHER_SECRET = "whsec_" + base64.b64encode(b"the key that replaces the first").decode()


@pytest.fixture
def sent(notifier, receiver, store):
    """Gives the body that a stop is sent with. `meanwhile` runs before it goes."""

    def send(*arguments, with_text=False, meanwhile=lambda: None, **fields):
        [sender] = notifier(webhook=receiver.url, with_text=with_text).senders
        stop(store, *arguments, **fields)
        meanwhile()
        sender.step()
        assert store.outbox.count() == 0
        return receiver.taken[-1].json

    return send


def test_the_makers_library_verifies_it_under_each_secret(sent, receiver, monkeypatch):
    monkeypatch.setenv("SAYSO_WEBHOOK_SECRET", f"{OTHER_SECRET} {SECRET}")
    body = sent(who={"user": "Zoë"})
    [post] = receiver.taken
    for secret in (SECRET, OTHER_SECRET):
        assert Webhook(secret).verify(post.body, post.headers) == body
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(post.body.replace(b"blocked", b"allowed"), post.headers)


def test_the_body_of_a_waiting_call(sent, store, clock):
    clock.now = 1_800_000_000
    body = sent("ask", who={"user": "ana", "tenant": "harbor"}, risk=0.42)
    why = "the user's request does not support one of its arguments"
    [approval] = store.approvals.pending()
    assert body == {
        "type": "approval.waiting",
        "version": 1,
        "timestamp": "2027-01-15T08:00:00.000+00:00",
        "data": {
            "entry": 1,
            "link": f"{PUBLIC}/console/?entry=1",
            "approval": {"id": approval.id, "state": "pending", "expires": "2027-01-15T09:00:00.000+00:00"},
            "guard": "action",
            "tool": "send_email",
            "status": "checked",
            "why": why,
            "rule": None,
            "risk": 0.42,
            "identity": {"user": "ana", "tenant": "harbor"},
            "reason": None,
            "arguments": None,
            "text": "Sayso holds entry 1 for your approval\nTool: send_email\n"
            "Why: the user’s request does not support one of its arguments\n"
            "Risk: 42 of 100\nUser: ana\nTenant: harbor",
        },
    }


def test_by_default_it_holds_no_text_of_the_conversation(sent):
    body = sent(tool="Mail the collector now", kind="collector", hint="collector", replacement="collector")
    assert (body["type"], body["data"]["tool"]) == ("decision.blocked", None)
    assert "collector" not in str(body)
    assert "launch" not in str(body)


def test_text_is_masked_and_then_cut_even_while_the_approval_holds_it_whole(sent):
    arguments = {"key": "x" * 110 + " sk-madeup0123456789", "to": ["a", 1]} | dict.fromkeys("abcdefg", "")
    data = sent("ask", arguments, with_text=True, reason="sk-madeup " + "long " * 999)["data"]
    assert "sk-" not in str(data)
    assert (data["arguments"]["key"][-9:], data["arguments"]["to"]) == ("███████ …", '["a", 1]')
    assert (len(data["arguments"]), len(data["reason"])) == (6, 300)


def test_an_approval_that_was_answered_first_is_sent_as_it_now_stands(sent, store):
    data = sent("ask", meanwhile=lambda: store.approvals.reject(store.approvals.pending()[0].id, "ana"))[
        "data"
    ]
    assert data["approval"]["state"] == "rejected"
    assert data["text"].startswith("Sayso held entry 1, and its approval is now rejected")


@pytest.mark.parametrize("outcome", ["ask", "block"])
def test_a_pruned_entry_is_still_told_of(sent, store, clock, outcome):
    def prune():
        clock.now += 7200
        assert store.prune(clock.now) == 1

    data = sent(outcome, with_text=True, meanwhile=prune)["data"]
    assert (data["entry"], data["tool"], data["approval"]) == (1, None, None)
    assert "no longer holds" in data["text"]


def test_the_id_is_the_same_at_each_attempt_and_differs_between_events(notifier, receiver, store, clock):
    [sender] = notifier(webhook=receiver.url).senders
    stop(store)
    receiver.status = 500
    sender.step()
    clock.now += 2
    receiver.status = 204
    sender.step()
    stop(store)
    sender.step()
    first, again, other = (post.headers["webhook-id"] for post in receiver.seen)
    assert first == again != other
    assert (receiver.seen[0].body, store.outbox.count()) == (receiver.seen[1].body, 0)


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_a_failure(notifier, receiver, store, caplog, status):
    [sender] = notifier(webhook=receiver.url).senders
    receiver.status, receiver.headers = status, {"location": f"{receiver.url}/elsewhere"}
    stop(store)
    sender.step()
    assert (len(receiver.seen), store.outbox.count()) == (1, 1)
    assert "no redirect is followed" in caplog.text


@pytest.mark.parametrize(("asked", "pause"), [("90", 90), ("999999", 300), ("soon", 0.5)])
def test_retry_after_rests_the_channel(notifier, receiver, store, asked, pause):
    [sender] = notifier(webhook=receiver.url).senders
    receiver.status, receiver.headers = 429, {"retry-after": asked}
    stop(store)
    assert sender.step() == pause


def test_a_certificate_is_checked(notifier, store, tmp_path, clock, caplog, monkeypatch):
    files, tls = certificate(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*files)
    with receiving(tls=tls) as receiver:
        [sender] = notifier(webhook=receiver.url).senders
        stop(store)
        sender.step()
        assert ("not trusted" in caplog.text, receiver.seen) == (True, [])
        monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
        clock.now += 2
        notifier(webhook=receiver.url).senders[0].step()
        assert len(receiver.taken) == 1
