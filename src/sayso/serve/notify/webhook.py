"""A signed POST, as version 1.0.0 of the Standard Webhooks specification has it."""

import base64
import hmac
import json
import os
import re
import ssl
import time
import urllib.request
from contextlib import suppress
from dataclasses import asdict
from http.client import HTTPException
from urllib.parse import urlsplit

from sayso import __version__
from sayso.core import InputError
from sayso.serve.notify.channel import SendError
from sayso.serve.notify.message import Notification

_SECRET = "SAYSO_WEBHOOK_SECRET"
_BODY_VERSION = 1
_TIMEOUT_SECONDS = 15
_TYPES = {"waiting": "approval.waiting", "blocked": "decision.blocked"}


class Webhook:
    """Signs with each secret in the environment, so that one can replace another with no gap."""

    kind = "webhook"

    def __init__(self, url: str) -> None:
        self._url = _checked(url)
        self._keys = [_key(secret) for secret in os.environ.get(_SECRET, "").split() or [""]]
        # With no other handlers, it follows no redirect and gives every status as a response.
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
            self._opener.add_handler(handler())

    def send(self, notification: Notification) -> None:
        """Only a 2xx counts. The response's body is not read."""
        body = _body(notification)
        request = urllib.request.Request(self._url, body, self._headers(notification.id, body))
        try:
            with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                status, pause = response.status, response.headers.get("retry-after", "")
        except (OSError, HTTPException) as error:
            raise SendError(_cause(getattr(error, "reason", error))) from None
        if 300 <= status < 400:
            raise SendError(f"it answered {status}, and no redirect is followed; give the final URL")
        if not 200 <= status < 300:
            raise SendError(f"it answered {status}", float(pause) if pause.isdecimal() else 0)

    def _headers(self, name: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        digests = (hmac.digest(key, f"{name}.{now}.".encode() + body, "sha256") for key in self._keys)
        return {
            "content-type": "application/json",
            "user-agent": f"Sayso/{__version__}",
            "webhook-id": name,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests),
        }


def _body(notification: Notification) -> bytes:
    data = asdict(notification.facts) | {"text": "\n".join([notification.title, *notification.lines])}
    about = {"type": _TYPES[notification.event], "version": _BODY_VERSION, "timestamp": notification.time}
    return json.dumps(about | {"data": data}, separators=(",", ":")).encode()


def _cause(error: object) -> str:
    """An exception's own words may hold the host."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is not trusted; for an authority of your own, set SSL_CERT_FILE"
    if isinstance(error, TimeoutError):
        return f"it did not answer within {_TIMEOUT_SECONDS} s"
    return f"the connection failed ({type(error).__name__})"


def _checked(url: str) -> str:
    if re.match(r"\w+://[^/?#]*@", url):
        raise InputError("--webhook cannot hold a password; have the receiver check the signature")
    with suppress(ValueError):
        parts = urlsplit(url)
        if re.fullmatch(r"https?://[!-~]+", url) and parts.hostname and parts.port != 0:
            return url
    raise InputError("--webhook needs a URL in ASCII with no spaces, such as https://hooks.harbor.example/in")


def _key(secret: str) -> bytes:
    with suppress(ValueError):
        encoded = secret.removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if 24 <= len(key) <= 64:
            return key
    problem = "is not `whsec_` and 24 to 64 bytes in base64" if secret else "is not set"
    raise InputError(
        f"--webhook is signed with {_SECRET}, which {problem}. "
        f'Run: export {_SECRET}="whsec_$(openssl rand -base64 32)"'
    )
