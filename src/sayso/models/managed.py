"""A provider made into a Model: one deadline, retries, and a bound on calls in flight."""

import asyncio
import math
import random
import time
from dataclasses import replace

from sayso.core import InputError, Message
from sayso.models.emulation import with_calls, without_tools
from sayso.models.errors import ModelError, ModelTimeoutError, ReplyError
from sayso.models.loops import Background
from sayso.models.protocol import Reply, Request, Usage
from sayso.models.providers.base import AdaptedError, PerProcess, Provider
from sayso.models.providers.failures import StateError, TransientError
from sayso.models.state import sealed, unsealed
from sayso.models.written_calls import with_written_calls

FIRST_WAIT = 0.5
_MAX_ADAPTATIONS = 12
# Clients and semaphores belong to one loop, so every call moves to this one, wherever it came from.
_LOOP = Background("sayso-models")
# Its own generator, so that a retry does not disturb a run that seeded the global one.
_JITTER = random.SystemRandom()


class Managed:
    """Safe to share among threads and event loops. Every failure is a ModelError that names the model."""

    def __init__(self, name: str, provider: Provider, timeout: float, concurrency: int) -> None:
        self.name = name
        self._provider = provider
        self._owner = f"{name} {provider.url}"
        self._timeout = timeout
        self._slots = PerProcess(lambda: asyncio.Semaphore(concurrency))
        self._last_reply = -math.inf

    async def generate(self, request: Request) -> Reply:
        """Answer within the deadline, or raise ModelError."""
        _check(request)
        messages = [_encodable(unsealed(message, self._owner)) for message in request.messages]
        try:
            reply = await asyncio.wrap_future(
                _LOOP.submit(self._in_turn(replace(request, messages=messages)))
            )
            return sealed(reply, self._owner)
        except ModelError as error:
            kind = ModelError if isinstance(error, TransientError | StateError) else type(error)
            raise kind(f"{self.name}: {error}") from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            problem = f"{type(error).__name__}: {str(error)[:200]}"
            raise ReplyError(
                f"{self.name}: the reply cannot be read ({problem}); check --base-url"
            ) from error
        except Exception as error:
            raise ModelError(f"{self.name}: {type(error).__name__}: {str(error)[:300]}") from error

    async def _in_turn(self, request: Request) -> Reply:
        slots = self._slots.get()
        try:
            deadline = await self._queue(slots)
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    reply = await self._persist(request, deadline)
                self._last_reply = time.monotonic()
                return reply
            finally:
                slots.release()
        except TimeoutError:
            cure = "raise --timeout, or use a faster model"
            raise ModelTimeoutError(f"no reply within {self._timeout:g} s; {cure}") from None

    async def _queue(self, slots: asyncio.Semaphore) -> float:
        """Take a slot, and give the deadline.

        A waiting call's clock starts again at each reply to another. So a long batch does not time out
        on a healthy server, while on a hung one every call fails after one timeout.
        """
        asked = time.monotonic()

        def deadline() -> float:
            return max(asked, self._last_reply) + self._timeout

        turn = asyncio.ensure_future(slots.acquire())
        try:
            while not turn.done():
                if deadline() <= time.monotonic():
                    raise TimeoutError
                await asyncio.wait([turn], timeout=deadline() - time.monotonic())
        except BaseException:
            if not turn.cancel():
                slots.release()
            raise
        return deadline()

    async def _persist(self, request: Request, deadline: float) -> Reply:
        spent, failures, adaptations = Usage(), 0, 0
        while adaptations <= _MAX_ADAPTATIONS:
            try:
                reply = await self._attempt(request)
                return replace(reply, usage=replace(spent + reply.usage, calls=1))
            except StateError:
                if not any(message.state for message in request.messages):
                    raise
                request = replace(request, messages=[replace(turn, state="") for turn in request.messages])
            except AdaptedError as adapted:
                spent += adapted.spent
                adaptations += 1
            except TransientError as error:
                failures += 1
                wait = max(error.wait, FIRST_WAIT * 2 ** (failures - 1) * _JITTER.uniform(0.5, 1))
                if failures >= error.attempts:
                    raise ModelError(f"after {failures} attempts, {error}") from error
                if time.monotonic() + wait >= deadline:
                    raise ModelTimeoutError(
                        f"a retry in {round(wait, 1):g} s would be too late: {error}"
                    ) from error
                await asyncio.sleep(wait)
        raise ModelError("the server rejects every form of the request")

    async def _attempt(self, request: Request) -> Reply:
        provider = self._provider
        if not provider.has_tools:
            return _trimmed(request, with_calls(request, await provider.send(without_tools(request))))
        reply = _trimmed(request, await provider.send(request))
        return with_written_calls(request, reply) if provider.may_write_calls else reply


def _check(request: Request) -> None:
    if not request.messages:
        raise InputError("a request has no messages; give it at least one")
    if request.max_tokens < 1:
        raise InputError(f"max_tokens is {request.max_tokens}; give 1 or more")
    if request.temperature is not None and not 0 <= request.temperature < math.inf:
        raise InputError(f"temperature is {request.temperature}; give 0 or more")
    if isinstance(request.stop, str) or not all(request.stop):
        raise InputError("`stop` is a list of texts, none of them empty")


def _encodable(message: Message) -> Message:
    """JSON logs can hold half of a surrogate pair, which neither UTF-8 nor a tokenizer takes."""
    return replace(message, text=message.text.encode(errors="replace").decode())


def _trimmed(request: Request, reply: Reply) -> Reply:
    """Providers differ on stop sequences, and on what they leave of a reply that did not finish."""
    if reply.blocked:
        return replace(reply, text="", calls=(), state="")
    if reply.finish == "length":
        reply = replace(reply, calls=(), state="")
    if ends := [reply.text.index(stop) for stop in request.stop if stop in reply.text]:
        return replace(reply, text=reply.text[: min(ends)], finish="stop", state="")
    return reply
