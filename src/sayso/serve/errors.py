"""Why a request got no reply, in a form that every SDK turns into its own exception."""

from typing import Any

from sayso.core import SaysoError


class ProxyError(SaysoError):
    """A request that Sayso refuses or cannot finish. `code` is stable, and the message gives the cure."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"Sayso: {message}")
        self.status = status
        self.code = f"sayso_{code}"

    def body(self) -> dict[str, Any]:
        """OpenAI's and Anthropic's error shapes agree on `error.type` and `error.message`."""
        kind = "invalid_request_error" if self.status < 500 else "api_error"
        error = {"type": kind, "code": self.code, "message": str(self), "param": None}
        return {"type": "error", "error": error}


def busy(cause: str) -> ProxyError:
    """A queue is full."""
    return ProxyError(503, "busy", f"the server is busy: {cause}. Try again shortly, or add workers.")


def unreadable(problem: str) -> ProxyError:
    """The upstream sent something in which a call could hide."""
    message = f"{problem}, so the reply was not checked and is withheld. Check that --upstream is right."
    return ProxyError(502, "unreadable_reply", message)
