"""The whole server, as one ASGI app."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any

from sayso import __version__
from sayso.core.extras import needs_extra
from sayso.guards.guard import Guard

with needs_extra("serve", "The proxy"):
    from fastapi import FastAPI, Request, Response
    from fastapi.responses import HTMLResponse, RedirectResponse
    from prometheus_client import CONTENT_TYPE_LATEST

    from sayso.serve import check, console
    from sayso.serve.client import error_headers
    from sayso.serve.errors import ProxyError
    from sayso.serve.large import AppOf, LargeWorker
    from sayso.serve.metrics import backlog, with_those_in
    from sayso.serve.notify import Notifier, NotifySettings
    from sayso.serve.proxy import Proxy
    from sayso.serve.reference import docs_page
    from sayso.serve.reloading import reload_on_hangup
    from sayso.serve.services import Services
    from sayso.serve.sizes import BySize
    from sayso.serve.telemetry import Telemetry
    from sayso.serve.upstream import Upstream
    from sayso.serve.wires.base import dump
    from sayso.store import Store

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

# Python's own pool has a few threads for each core, and as few slow checks would stall every request.
_CHECK_THREADS = 64


def create_app(
    upstream: str,
    guard: Guard,
    store: Store,
    *,
    hosts: Iterable[str] = (),
    tracing: "TracerProvider | None" = None,
    reload: Callable[[], Guard] | None = None,
    notify: NotifySettings | None = None,
    for_large: AppOf | None = None,
) -> FastAPI:
    """The proxy, the decision API and the console. `hosts` are further host names for the console.

    On SIGHUP, `reload` gives the guard to go on with. With `for_large`, large requests go to another process.
    """
    services = Services(
        guard, store, Upstream(upstream, guard.policy.proxy.upstream_seconds), Telemetry(tracing)
    )
    notifier = Notifier(notify or NotifySettings(), store, services.telemetry)
    # Windows can neither pass a socket on in this way, nor lower a priority.
    large = LargeWorker(services, for_large) if for_large and os.name == "posix" else None
    app = FastAPI(
        title="Sayso",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=partial(_lifespan, services, notifier, large, reload),
        # FastAPI's own would start unasked, and export queries and the messages of exceptions.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_exception_handler(ProxyError, _refuse)
    app.state.services = services
    if large:
        app.add_middleware(BySize, services, large)
    _add_operations(app, services, large)
    app.include_router(check.router(services))
    app.include_router(console.router(store, hosts=hosts))
    app.mount("", Proxy(services))
    return app


def _add_operations(app: FastAPI, services: Services, large: LargeWorker | None) -> None:
    @app.get("/healthz")
    @app.head("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        """200 if decisions can be recorded. Otherwise 503, with the reason."""
        await services.queues.check_health()
        policy = services.policy
        state = {"status": "ok", "version": __version__, "shadow": policy.shadow, "policy": policy.digest}
        return Response(dump(state), media_type="application/json")

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Metrics for Prometheus."""
        text = await asyncio.to_thread(services.telemetry.exposition, *await backlog(services))
        if large and large.metrics:
            text = await asyncio.to_thread(with_those_in, large.metrics, text)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return HTMLResponse(docs_page(app.openapi()))

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return RedirectResponse("console/")


async def _refuse(_: Request, error: Any) -> Response:
    return Response(dump(error.body()), error.status, error_headers(error))


@asynccontextmanager
async def _lifespan(
    services: Services,
    notifier: Notifier,
    large: LargeWorker | None,
    reload: Callable[[], Guard] | None,
    _: FastAPI,
) -> AsyncIterator[None]:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_CHECK_THREADS, "sayso-check"))
    _on_shutdown(partial(loop.call_soon_threadsafe, services.closing.set))
    if reload:
        reload_on_hangup(services, reload)
    notifier.start()
    try:
        yield
    finally:
        notifier.close()
        if large:
            await large.close()
        await services.close()


def _on_shutdown(notify: Callable[[], object]) -> None:
    """ASGI announces a shutdown after the last request, which is too late to end the wait for a person."""

    def relay(
        previous: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None
    ) -> None:
        notify()
        previous(number, frame)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(previous := signal.getsignal(number)):
                signal.signal(number, partial(relay, previous))
