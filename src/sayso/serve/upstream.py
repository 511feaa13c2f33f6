"""The provider's side: one pool of connections to one base URL."""

import errno
import urllib.request
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from sayso.core import InputError
from sayso.serve.errors import ProxyError, unreadable

Headers = list[tuple[str, str]]

# These describe one connection or one encoding, and each side of the proxy has its own.
_NOT_PASSED = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "upgrade"}
    | {"transfer-encoding", "content-length", "accept-encoding", "host", "expect", "alt-svc"}
)
_MAX_REPLY_BYTES = 256 * 2**20
_CONNECT_SECONDS = 10


class Answer:
    """The upstream's response, with its body still to be read."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.content_type = response.content_type
        pairs = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers)
        self.headers = _passed(pairs, "content-encoding", "date")

    async def chunks(self) -> AsyncIterator[bytes]:
        """The body, as it arrives."""
        size = 0
        async for chunk in self._response.content.iter_any():
            if (size := size + len(chunk)) > _MAX_REPLY_BYTES:
                raise unreadable(f"the upstream sent more than {_MAX_REPLY_BYTES >> 20} MB")
            yield chunk

    async def read(self) -> bytes:
        """The whole body."""
        return b"".join([chunk async for chunk in self.chunks()])


class Upstream:
    """`url` is the base URL that the client used before."""

    def __init__(self, url: str, timeout: float) -> None:
        self._base = _parse(url)
        self.timeout = timeout
        is_direct = urllib.request.proxy_bypass(self._base.host or "")
        self._proxy = None if is_direct else urllib.request.getproxies().get(self._base.scheme)
        self._session: aiohttp.ClientSession | None = None

    def address(self, path: str, query: str, is_anthropic: bool) -> URL:
        """Where a client's path leads. OpenAI's base URL holds the `/v1`, and Anthropic's clients add it."""
        prefix = self._base.raw_path.rstrip("/")
        if path.startswith(f"{prefix}/"):
            path = path.removeprefix(prefix)
        elif path.startswith("/v1/") and prefix and (prefix.endswith("/v1") or not is_anthropic):
            path = path.removeprefix("/v1")
        query = "&".join(filter(None, [self._base.raw_query_string, query]))
        return URL(f"{self._base.origin()}{prefix}{path}{'?' if query else ''}{query}", encoded=True)

    @asynccontextmanager
    async def send(self, method: str, url: URL, headers: Headers, body: bytes) -> AsyncIterator[Answer]:
        """Send a request. Errors name the host alone, because a URL or a header may hold a key."""
        host = self._base.host_port_subcomponent
        timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=self.timeout)
        try:
            async with self._connections().request(
                method,
                url,
                headers=_passed(headers),
                data=body or None,
                allow_redirects=False,
                timeout=timeout,
            ) as response:
                if 300 <= response.status < 400 and response.status != 304:
                    # The client would follow it, past the guard.
                    raise ProxyError(502, "redirect", f"{host} redirects; give --upstream the final URL.")
                yield Answer(response)
        except TimeoutError:
            cure = "check --upstream, or raise `proxy.upstream_seconds`"
            raise ProxyError(504, "upstream_timeout", f"{host} did not answer in time; {cure}.") from None
        except aiohttp.ClientError as error:
            is_refused = isinstance(error, OSError) and error.errno == errno.ECONNREFUSED
            cause = "refused" if is_refused else type(error).__name__
            message = f"the connection to {host} failed ({cause}); check --upstream, and that it is running."
            raise ProxyError(502, "upstream_failed", message) from None

    async def close(self) -> None:
        """Close the connections."""
        if self._session:
            await self._session.close()

    def _connections(self) -> aiohttp.ClientSession:
        # A session belongs to the loop that it is made in. A cookie jar would mix up the clients.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Content-Type"),
            proxy=self._proxy,
        )
        return self._session


def _parse(url: str) -> URL:
    try:
        parts, base = urlsplit(url), URL(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("--upstream needs a base URL, such as https://api.openai.com/v1")
    if parts.username or parts.password:
        raise InputError("--upstream cannot hold a password; the client's own key is forwarded")
    return base


def _passed(headers: Iterable[tuple[str, str]], *others: str) -> Headers:
    pairs = [(name.lower(), value) for name, value in headers]
    named = {
        word.strip().lower() for name, value in pairs if name == "connection" for word in value.split(",")
    }
    return [pair for pair in pairs if not (pair[0] in _NOT_PASSED or pair[0] in named or pair[0] in others)]
