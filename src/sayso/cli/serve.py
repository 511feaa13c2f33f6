"""`sayso serve`."""

import ipaddress
import json
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso.cli.options import (
    DEFAULT_DB,
    BaseUrlOption,
    DbOption,
    ModelOption,
    ModeOption,
    PolicyOption,
    PresetOption,
    ShadowOption,
    TimeoutOption,
    build_guard,
    build_model,
)
from sayso.cli.output import Output
from sayso.core import PolicyError
from sayso.guards.guard import Guard

if TYPE_CHECKING:
    from fastapi import FastAPI

    from sayso.store import Store

# How the settings reach the workers, which start as new interpreters.
_SETTINGS = "SAYSO_SERVE_SETTINGS"


def serve(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The base URL that the client used before.")],
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8700,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    db: DbOption = DEFAULT_DB,
    policy: PolicyOption = None,
    preset: PresetOption = None,
    shadow: ShadowOption = False,
    model: ModelOption = None,
    mode: ModeOption = None,
    base_url: BaseUrlOption = None,
    timeout: TimeoutOption = None,
    workers: Annotated[int, typer.Option(min=1, metavar="N", help="How many processes serve.")] = 1,
    redact: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Mask what this matches in the audit log.")
    ] = None,
    console_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further host name that the console answers under."),
    ] = None,
    otel: Annotated[bool, typer.Option("--otel", help="Emit OpenTelemetry spans.")] = False,
    pid_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the process's id here, for `kill -HUP`.")
    ] = None,
) -> None:
    """Put the guard between an agent and its model. The agent changes its base URL, and nothing else.

    On SIGHUP it reads the policy again, and keeps the old one if the new one is bad.
    """
    from sayso.serve.server import listen, run

    loaded = build_model(model, base_url, timeout)
    guard = build_guard(policy, preset, shadow, loaded, mode)

    def load() -> Guard:
        # A file that is being written, or whose copy failed, is valid TOML and would lift every rule.
        if policy and policy.is_file() and not policy.stat().st_size:
            raise PolicyError(f"{policy} is empty. For the default policy, write `version = 1`.")
        return build_guard(policy, preset, shadow, loaded, mode)

    settings: dict[str, Any] = {"upstream": upstream, "db": db, "redact": redact or [], "otel": otel}
    settings |= {"hosts": [host, *(console_host or ())], "model": [model, base_url, timeout]}
    with listen(host, port) as listener, _open_store(settings) as store, _pid_in(pid_file):
        # Made here for several workers too, so that a bad setting is reported once.
        app = _create_app(settings, guard, store, load)
        _greet(listener.getsockname(), guard, store)
        if workers == 1:
            run(app, listener)
            return
        with tempfile.TemporaryDirectory(prefix="sayso-policy-") as folder:
            shared = Path(folder, "policy")
            _share(guard, shared)
            os.environ[_SETTINGS] = json.dumps(settings | {"policy": str(shared)})
            reload = partial(_reload, load, shared)
            run(f"{__name__}:{worker_app.__name__}", listener, workers, reload)


@contextmanager
def _pid_in(file: Path | None) -> Iterator[None]:
    """It is removed at the end, so that no later process of that number gets the signal."""
    if file:
        file.write_text(f"{os.getpid()}\n")
    try:
        yield
    finally:
        if file:
            file.unlink(missing_ok=True)


def _reload(load: Callable[[], Guard], path: Path) -> bool:
    from sayso.serve.reloading import attempt

    return attempt(lambda: _share(load().prepare(), path))


def _share(guard: Guard, path: Path) -> str:
    """Leave the policy where the workers read it, with what it read from other files. Gives its hash."""
    draft = path.with_suffix(".new")
    draft.write_bytes(pickle.dumps(guard.policy.read_files()))
    draft.replace(path)
    return guard.policy.digest


def worker_app() -> "FastAPI":
    """The app of one of several workers. One that is restarted has the policy that the others have."""
    settings = json.loads(os.environ[_SETTINGS])
    model = build_model(*settings["model"])

    def load() -> Guard:
        # The parent wrote it, in a folder that only this user can open.
        return Guard(pickle.loads(Path(settings["policy"]).read_bytes()), model)

    return _create_app(settings, load(), _open_store(settings), load)


def _open_store(settings: dict[str, Any]) -> "Store":
    from sayso.store import Store

    return Store(settings["db"], redact=settings["redact"])


def _create_app(
    settings: dict[str, Any], guard: Guard, store: "Store", load: Callable[[], Guard]
) -> "FastAPI":
    from sayso.serve.app import create_app
    from sayso.serve.telemetry import tracer_provider

    tracing = tracer_provider() if settings["otel"] else None
    return create_app(
        settings["upstream"], guard, store, hosts=settings["hosts"], tracing=tracing, reload=load
    )


def _greet(address: tuple[Any, ...], guard: Guard, store: "Store") -> None:
    host, port = address[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    lines = [
        f"Sayso is {'watching in shadow mode' if guard.policy.shadow else 'enforcing'} at {url}",
        f"  OpenAI base URL     {url}/v1",
        f"  Anthropic base URL  {url}",
        f"  Console             {url}/console/",
        f"  Policy              {guard.policy.digest}",
        f"  Audit log           {store.name}",
    ]
    if token := store.tokens.ensure():
        lines.append(f"  Console token       {token}\nThe token is shown only now. Keep it from the agent.")
    if not ipaddress.ip_address(host).is_loopback:
        lines.append("Other machines can reach this port, without TLS. Put a reverse proxy in front of it.")
    Output().note("\n".join(lines))
