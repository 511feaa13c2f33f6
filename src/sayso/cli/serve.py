"""`sayso serve`."""

import gc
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
from sayso.guards.policy import Policy

if TYPE_CHECKING:
    from fastapi import FastAPI

    from sayso.store import Store

# How the settings reach the workers, which start as new interpreters.
_SETTINGS = "SAYSO_SERVE_SETTINGS"


def serve(
    upstream: Annotated[
        str,
        typer.Option(
            metavar="URL", envvar="SAYSO_UPSTREAM", help="The base URL that the client used before."
        ),
    ],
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
    webhook: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="SAYSO_WEBHOOK",
            help="Post notifications here, signed with SAYSO_WEBHOOK_SECRET.",
        ),
    ] = None,
    notify: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL", envvar="SAYSO_NOTIFY", help="Send them to this Apprise URL: Slack, mail and more."
        ),
    ] = None,
    notify_on: Annotated[
        list[str] | None, typer.Option(metavar="EVENT", help="`waiting` or `blocked`. Both by default.")
    ] = None,
    notify_text: Annotated[
        bool, typer.Option("--notify-text", help="Put the reason and the arguments in notifications.")
    ] = False,
    public_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="SAYSO_PUBLIC_URL", help="Where people reach this server, for links."
        ),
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
        settings["notify"] = {"webhook": webhook, "urls": notify or [], "with_text": notify_text}
        settings["notify"]["public_url"] = public_url or _url(listener.getsockname())
        if notify_on:
            settings["notify"]["events"] = notify_on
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


def _app_for_large_requests(settings: dict[str, Any], policy: Policy) -> "FastAPI":
    return _create_app(settings, Guard(policy, build_model(*settings["model"])), _open_store(settings), None)


def _create_app(
    settings: dict[str, Any], guard: Guard, store: "Store", load: Callable[[], Guard] | None
) -> "FastAPI":
    """Only the process for large requests has no `load`: it is handed each new policy."""
    from sayso.serve.app import create_app
    from sayso.serve.notify import NotifySettings
    from sayso.serve.telemetry import tracer_provider

    notify = NotifySettings(**settings["notify"])
    app = create_app(
        settings["upstream"],
        guard,
        store,
        hosts=[*settings["hosts"], settings["notify"]["public_url"].partition("://")[2]],
        tracing=tracer_provider() if settings["otel"] else None,
        reload=load,
        notify=notify,
        for_large=partial(_app_for_large_requests, settings) if load else None,
    )
    # Each full collection would walk all that is loaded by now, while every request waits.
    gc.collect()
    gc.freeze()
    return app


def _url(address: tuple[Any, ...]) -> str:
    host, port = address[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _greet(address: tuple[Any, ...], guard: Guard, store: "Store") -> None:
    host, url = address[0], _url(address)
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
