"""What a server's error means: a safety block, a request to retry, or a fault that has a cure."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from sayso.models.errors import ContextError, ModelError
from sayso.models.protocol import Reply

_BLOCK_CODES = {
    "bio_policy",
    "content_filter",
    "content_policy_violation",
    "cyber_policy",
    "invalid_prompt",
    "misalignment_policy_violation",
}
_TOO_LONG = re.compile(
    r"context_length_exceeded|maximum context length|exceeds? (the )?(available )?context"
    r"|(prompt|input) is too long|input token count.*exceeds|longer than the max",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[ _-]?key (is )?(not valid|invalid)", re.IGNORECASE)
_BAD_STATE = (
    r"encrypted content.*could not be|(invalid|corrupted) thought.signature|thought.signature is not valid"
)


class StateError(ModelError):
    """The server no longer takes the state of an earlier turn, as when that was made under another key."""


class TransientError(ModelError):
    """Another attempt may work: no sooner than in `wait` seconds, and `attempts` times in all."""

    def __init__(self, message: str, wait: float = 0, attempts: int = 6) -> None:
        super().__init__(message)
        self.wait = wait
        self.attempts = attempts


@dataclass(frozen=True, slots=True)
class Failure:
    """An HTTP error, whichever provider's it is."""

    status: int
    message: str
    code: str = ""
    wait: float = 0

    @classmethod
    def read(cls, status: int, body: Any, headers: Mapping[str, str], key: str = "") -> "Failure":
        """Read an error's body. A server may echo the `key`, which must not reach a log."""
        # Gemini's compatible API puts its error in a list.
        body = body[0] if isinstance(body, list) and body else body
        error = body.get("error", body) if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {}
        message = " ".join(str(fields.get("message") or error or "no reason given").split())
        message = message.replace(key, "[key]") if len(key) > 7 else message
        code = str(fields.get("code") or fields.get("type") or "")
        return cls(status, message, code, _retry_after(headers) or _retry_info(fields))

    @property
    def is_block(self) -> bool:
        """The provider's safety system turned the request or its reply away."""
        return self.code in _BLOCK_CODES or (self.status == 400 and self.says("content filtering policy"))

    @property
    def is_too_long(self) -> bool:
        """The request does not fit the context window."""
        return self.status == 413 or (self.status != 429 and bool(_TOO_LONG.search(self.code + self.message)))

    def says(self, pattern: str) -> bool:
        """The message matches."""
        return bool(re.search(pattern, self.message, re.IGNORECASE))

    def rejects(self, pattern: str) -> bool:
        """The server takes the request for invalid, for a reason that matches."""
        return self.status in (400, 422) and not (self.is_block or self.is_too_long) and self.says(pattern)

    def settle(self, key_variable: str) -> Reply:
        """The reply that a block is. Any other failure is raised."""
        said = f"HTTP {self.status}: {self.message[:300]}"
        if self.is_block:
            detail = self.code if self.code in _BLOCK_CODES else self.message[:300]
            return Reply(finish="blocked", detail=detail)
        if self.is_too_long:
            raise ContextError(f"the request is too long ({said}); shorten it, or use a larger model")
        if self.rejects(_BAD_STATE):
            raise StateError(f"the server rejected the history ({said})")
        if self.code == "insufficient_quota":
            raise ModelError(f"the account has no credit ({said}); add some, or use another model")
        if self.status in (408, 409, 429) or (self.status >= 500 and self.status != 501):
            raise TransientError(f"the server is busy or failing ({said}); try again later", self.wait)
        if self.status in (401, 403) or _BAD_KEY.search(self.message):
            raise ModelError(f"the server refused the key ({said}); check {key_variable}")
        if self.status == 404:
            raise ModelError(f"the server has no such model ({said}); check its name, and --base-url")
        raise ModelError(f"the server rejected the request ({said})")


def unreachable(url: str, error: BaseException, cure: str = "check --base-url and the network") -> ModelError:
    """Few attempts, so that a guard does not keep its agent waiting on a server that is down."""
    host = urlsplit(url).netloc.rpartition("@")[2]
    cause = type(error.__cause__ or error).__name__
    return TransientError(f"no answer from {host} ({cause}); {cure}", attempts=3)


def _retry_after(headers: Mapping[str, str]) -> float:
    if milliseconds := _seconds(headers.get("retry-after-ms", "")):
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return _seconds(value)


def _retry_info(error: Mapping[str, Any]) -> float:
    """Google puts the wait in the body."""
    details = error.get("details")
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and "retryDelay" in detail:
            return _seconds(str(detail["retryDelay"]).removesuffix("s"))
    return 0


def _seconds(text: str) -> float:
    try:
        return float(text) if 0 < float(text) < math.inf else 0
    except ValueError:
        return 0
