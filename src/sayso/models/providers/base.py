"""What the providers share. A provider makes one attempt; `Managed` retries it and keeps the time."""

import asyncio
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from sayso.core import InputError
from sayso.models.protocol import Reply, Request, Usage

T = TypeVar("T")

THINKING_TOKENS = 8192


class AdaptedError(Exception):
    """The provider has learnt something about its model, and the request should be sent again at once."""

    def __init__(self, spent: Usage | None = None) -> None:
        self.spent = spent or Usage()


class Provider(ABC):
    """One model at one address. It is only ever called on one event loop."""

    concurrency = 8
    # The server may hand back a small model's calls unparsed, as text.
    may_write_calls = False

    def __init__(self, model: str, url: str) -> None:
        self.model = model
        self.url = url
        self.has_tools = True
        self._thinks = False

    @abstractmethod
    async def send(self, request: Request) -> Reply:
        """Make one attempt."""

    def budget(self, request: Request) -> int:
        """Providers count hidden reasoning against the limit, while a caller sizes it for the answer."""
        return request.max_tokens + THINKING_TOKENS * self._thinks

    def check_thinking(self, request: Request, budget: int, reply: Reply, thought: bool) -> Reply:
        """The reply, unless reasoning used up a budget that had no room for it."""
        self._thinks |= thought
        if thought and reply.finish == "length" and budget == request.max_tokens:
            raise AdaptedError(reply.usage)
        return reply


class PerProcess(Generic[T]):
    """A value that is made again in a forked child, which must not share sockets or threads."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._value, self._process = make(), os.getpid()

    def get(self) -> T:
        """This process's value."""
        if self._process != os.getpid():
            # Collecting the parent's client would close connections that the parent still uses.
            self._inherited = self._value
            self._value, self._process = self._make(), os.getpid()
        return self._value


class Connection(PerProcess[T]):
    """A client that is closed once its model is dropped. The event loop would keep its sockets for ever."""

    def __init__(self, make: Callable[[], T], close: Callable[[T], Coroutine[Any, Any, None]]) -> None:
        super().__init__(make)
        self._close = close
        self._watched: T | None = None

    def get(self) -> T:
        """This process's client. Call it on the event loop."""
        client, close, process = super().get(), self._close, os.getpid()
        if client is not self._watched:
            self._watched, loop = client, asyncio.get_running_loop()

            def finish() -> None:
                if process == os.getpid():
                    asyncio.run_coroutine_threadsafe(close(client), loop)

            weakref.finalize(self, finish).atexit = False
        return client


def api_key(provider: str, *variables: str, optional: bool) -> str:
    """The key in the first variable that is set. A server of one's own often needs none."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{variable} holds a character that no key has; copy the key again")
            return key
    if optional:
        return "not-needed"
    raise InputError(
        f"{provider}/ models need a key; set {variables[0]}, or give --base-url for a local server"
    )
