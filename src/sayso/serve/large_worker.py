"""The process that `large.py` starts. It runs the same app at a lower priority, and ends with its parent."""

import asyncio
import logging
import os
import signal
import socket
import sys
from functools import partial

from fastapi import FastAPI
from starlette.types import Message, Scope

from sayso.guards.guard import Guard
from sayso.serve.large import CONTROL, Link
from sayso.serve.services import Services

# Beside a long check, the event loop waits this long for each of its steps.
_SWITCH_SECONDS = 0.001

_log = logging.getLogger("sayso")


async def _serve(end: socket.socket) -> None:
    link = await Link.over(end)
    _, (app_of, policy) = await link.receive()
    app: FastAPI = app_of(policy)
    async with app.router.lifespan_context(app):
        await _dispatch(app, app.state.services, link)
    sys.stdout.flush()
    # Freeing a large index object by object would take seconds.
    os._exit(0)


async def _dispatch(app: FastAPI, services: Services, link: Link) -> None:
    inboxes: dict[int, asyncio.Queue[Message]] = {}
    tasks: dict[int, asyncio.Task[None]] = {}

    async def answer(number: int, scope: Scope) -> None:
        try:
            await app(scope, inboxes[number].get, partial(link.send, number))
        except Exception:
            _log.exception("a large request failed")
        finally:
            del inboxes[number], tasks[number]
            link.post(number, {"type": "done"})

    while received := await link.receive():
        number, message = received
        if number == CONTROL and message is None:
            services.closing.set()
        elif number == CONTROL:
            # If this fails the process ends, rather than go on under the old policy.
            await asyncio.to_thread(services.use, Guard(message, services.guard.model))
        elif message["type"] == "http":
            inboxes[number] = asyncio.Queue()
            tasks[number] = asyncio.create_task(answer(number, message))
        elif number in inboxes:
            inboxes[number].put_nowait(message)
    for task in tasks.values():
        task.cancel()


if __name__ == "__main__":
    # A terminal or a service manager signals the whole group. The parent says when to stop.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    sys.setswitchinterval(_SWITCH_SECONDS)
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1]))))
