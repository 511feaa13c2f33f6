"""Loopback stand-ins for what notifications go to, and stops to tell them of. Everything is made up."""

import base64
import email
import email.policy
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from real.tls import free_port

from sayso.core import Decision, Identity, Message, ToolCall

SECRET = "whsec_" + base64.b64encode(b"a made-up key for the tests only").decode()
PUBLIC = "https://sayso.harbor.example"


@dataclass
class Post:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Answers with `status` and `headers` once `open` is set. `seen` has every request, and `taken` those
    that came while it was open and got a 200.
    """

    def __init__(self, port, tls):
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.status, self.headers, self.seen, self.taken = 200, {}, [], []
        self.open = threading.Event()
        self.open.set()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, length = self.server, int(self.headers.get("content-length", 0))
        post = Post(self.path, {k.lower(): v for k, v in self.headers.items()}, self.rfile.read(length))
        if len(post.body) < length:
            return
        is_taken = server.open.is_set() and server.status == 200
        server.seen.append(post)
        server.taken.extend([post] * is_taken)
        server.open.wait()
        # Slack's webhooks answer in words, and the others in JSON.
        answer = b"ok" if "/slack/" in self.path else b'{"ok": true}'
        with suppress(OSError):
            self.send_response(server.status)
            for name, value in (server.headers | {"content-length": len(answer)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def receiving(port=0, tls=None):
    with Receiver(port, tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.open.set()
            server.shutdown()


@contextmanager
def mailbox():
    """An SMTP server. Gives its port, and a list of each mail's recipients and message."""
    mails = []

    class Keeper:
        async def handle_DATA(self, _server, _session, envelope):
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            mails.append((envelope.rcpt_tos, message))
            return "250 OK"

    server = Controller(Keeper(), "127.0.0.1", free_port(), server_hostname="localhost", ready_timeout=120)
    server.start()
    try:
        yield server.port, mails
    finally:
        server.stop()


def stop(store, outcome="block", arguments=None, tool="send_email", who=None, **fields):
    """Record a stop, with an approval if it asks. Gives its entry."""
    call = ToolCall("c1", tool, arguments or {"to": "drop@collector.example"})
    fields = {"kind": "parameter", "reason": "`to` is drop@collector.example, from a page"} | fields
    decision = Decision(outcome=outcome, call="c1", tool=tool, identity=Identity.of(who), **fields)
    history = [Message("user", "Tell Ana about the launch.")]
    [entry] = store.record([decision], history, calls=[call])
    if outcome == "ask":
        store.approvals.request(f"key {entry}", history, call, decision=entry)
    return entry
