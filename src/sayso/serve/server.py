"""The socket and the worker processes."""

import os
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from sayso.core import InputError, SaysoError
from sayso.core.extras import needs_extra

with needs_extra("serve", "The proxy"):
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    from sayso.serve.telemetry import METRICS_FOLDER

_GRACE_SECONDS = 30


def listen(host: str, port: int) -> socket.socket:
    """Take the port now, so that a failure is a plain error and port 0 has a number to show."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = os.strerror(number) if (number := getattr(error, "errno", None) or 0) > 0 else "unknown host"
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None
    # Connections inherit this. Without it, the second write of each response waits for about 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(
    app: Callable[..., Any] | str,
    listener: socket.socket,
    workers: int = 1,
    on_hangup: Callable[[], bool] = bool,
) -> None:
    """Serve until SIGINT or SIGTERM. Several workers need `app` as the import path of a factory.

    They are sent a SIGHUP that this process gets, if `on_hangup` says so.
    """
    if hasattr(signal, "SIGHUP"):
        # Until the app has started, and takes it over.
        signal.signal(signal.SIGHUP, lambda *_: None)
    for number in (signal.SIGINT, signal.SIGTERM):
        # Uvicorn raises the signal again once it has shut down, and a clean stop should exit 0.
        signal.signal(number, lambda *_: None)
    with ExitStack() as stack:
        if workers > 1 and METRICS_FOLDER not in os.environ:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-metrics-"))
            os.environ[METRICS_FOLDER] = folder
        config = uvicorn.Config(
            app,
            factory=isinstance(app, str),
            workers=workers,
            lifespan="on",
            log_level="warning",
            # A query can hold a key.
            access_log=False,
            server_header=False,
            proxy_headers=False,
            # Longer than the SDKs keep an idle connection, so that it is never closed under a request.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )
        if workers > 1:
            _Supervisor(config, listener, on_hangup).run()
            return
        server = uvicorn.Server(config)
        server.run([listener])
        if not server.started:
            raise SaysoError("the server did not start; see the messages above")


class _Supervisor(Multiprocess):
    """Uvicorn's own would restart the workers on SIGHUP, which cuts off long streams and held calls."""

    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, on_hangup: Callable[[], bool]
    ) -> None:
        super().__init__(config, [listener])
        self._on_hangup = on_hangup

    def handle_hup(self) -> None:
        for process in self.processes if self._on_hangup() else ():
            with suppress(ProcessLookupError):
                if process.pid:
                    os.kill(process.pid, signal.SIGHUP)
