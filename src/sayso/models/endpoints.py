"""Where each provider's server is, and which variables hold its key. No SDK is imported."""

import ipaddress
import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from sayso.core import InputError
from sayso.models.providers.base import api_key


class Endpoint(NamedTuple):
    """A provider's settings. `suffix` is the API's version, where the client adds that by itself."""

    provider: str
    url_variable: str
    key_variables: tuple[str, ...]
    hosted: str | None
    suffix: str

    def url(self, base_url: str | None) -> str:
        """The given URL, else the environment's, else the usual one."""
        configured = os.environ.get(self.url_variable, "")
        url = base_url or ((configured or self.hosted) if self.hosted else _ollama_address(configured))
        return url.rstrip("/").removesuffix(self.suffix)

    def key(self, url: str) -> str:
        """Only the provider's own service must have one."""
        return api_key(self.provider, *self.key_variables, optional=url != self.hosted)


ENDPOINTS = {
    endpoint.provider: endpoint
    for endpoint in (
        Endpoint("ollama", "OLLAMA_HOST", ("OLLAMA_API_KEY",), None, "/v1"),
        Endpoint("openai", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "https://api.openai.com/v1", ""),
        Endpoint(
            "anthropic", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",), "https://api.anthropic.com", "/v1"
        ),
        Endpoint(
            "google",
            "GOOGLE_GEMINI_BASE_URL",
            ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            "https://generativelanguage.googleapis.com",
            "/v1beta",
        ),
    )
}
# Older servers may ignore `truncate`.
_OLDEST_OLLAMA = (0, 13)


def is_local(url: str) -> bool:
    """Whether the server is this machine's own, which a proxy for the outside world cannot reach."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_openai(url: str) -> bool:
    """Whether the server is OpenAI's own, in any region."""
    return f".{urlsplit(url).hostname}".endswith(".api.openai.com")


def is_old_ollama(version: str) -> bool:
    """Whether it may cut a long prompt without saying so. A build from source calls itself 0.0."""
    return (0, 0) < tuple(map(int, re.findall(r"\d{1,9}", version)[:2])) < _OLDEST_OLLAMA


def _ollama_address(host: str) -> str:
    """OLLAMA_HOST as Ollama reads it: the scheme, the host and the port may each be left out."""
    host = host.strip()
    if "://" in host:
        return host
    try:
        parts = urlsplit(f"//{host}")
        name = parts.hostname if parts.hostname not in (None, "0.0.0.0", "::") else "127.0.0.1"
        return f"http://{f'[{name}]' if ':' in str(name) else name}:{parts.port or 11434}{parts.path}"
    except ValueError:
        raise InputError("OLLAMA_HOST is not an address; give one such as 127.0.0.1:11434") from None
