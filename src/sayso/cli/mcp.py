"""`sayso mcp`."""

import asyncio
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.options import (
    BaseUrlOption,
    ModelOption,
    PolicyOption,
    RecordOption,
    RoleOption,
    ShadowOption,
    TenantOption,
    TimeoutOption,
    UserOption,
    build_guard,
    build_model,
    open_recorder,
)
from sayso.cli.output import BAD_INPUT, Output
from sayso.core import InputError, SaysoError
from sayso.gate import Gate
from sayso.integrations.mcp.calls import Calls
from sayso.integrations.mcp.pins import Pins, default_path


def mcp(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="Starts a stdio server.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="A streamable HTTP server, in place of COMMAND."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(
            "--header", metavar="'NAME: VALUE'", help="For --url. ${VAR} is read from the environment."
        ),
    ] = None,
    request: Annotated[
        str, typer.Option("--request", metavar="TEXT", help="What the agent is to do, in your own words.")
    ] = "",
    policy: PolicyOption = None,
    shadow: ShadowOption = False,
    pins: Annotated[
        Path | None, typer.Option("--pins", metavar="FILE", help="Where the tools' descriptions are pinned.")
    ] = None,
    db: RecordOption = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    timeout: TimeoutOption = None,
    user: UserOption = None,
    tenant: TenantOption = None,
    role: RoleOption = None,
) -> None:
    """Stand in for an MCP server on stdio, and pass on only the tool calls that the request supports."""
    if bool(command) == bool(url):
        raise InputError("name one server: `sayso mcp -- COMMAND...` or `sayso mcp --url URL`")
    if command and not shutil.which(command[0]):
        raise InputError(f"cannot start {command[0]!r}: there is no such program; give its full path")
    if url and not url.startswith(("http://", "https://")):
        raise InputError("--url must start with http:// or https://")
    if header and not url:
        raise InputError("--header has no effect without --url")
    headers = _headers(header or ())
    guard = build_guard(policy, None, shadow, build_model(model, base_url, timeout))
    guard = guard.acting_for(user=user, tenant=tenant, roles=role)
    logging.basicConfig(format="%(name)s: %(message)s")
    logging.getLogger("sayso").setLevel(logging.INFO)
    with open_recorder(db) as recorder:
        pinned = Pins(pins or default_path(command or [url or ""]))
        asyncio.run(_serve(Calls(Gate(guard, recorder, "mcp"), pinned, request), command or [], url, headers))


def _headers(given: Iterable[str]) -> dict[str, str]:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(
                f"--header names ${match[1]}, which is not set; set it where the host starts Sayso"
            )
        return os.environ[match[1]]

    headers = {}
    for line in given:
        name, colon, value = line.partition(":")
        value = re.sub(r"\$\{(\w+)\}", variable, value).strip()
        if not colon or not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
            raise InputError("--header takes one line of ASCII, such as 'Authorization: Bearer ${TOKEN}'")
        headers[name] = value
    return headers


async def _serve(calls: Calls, command: list[str], url: str | None, headers: dict[str, str]) -> None:
    from sayso.integrations.mcp.relay import Relay
    from sayso.integrations.mcp.wire import connect, stdio_server

    async with stdio_server() as host, host[1]:
        try:
            async with connect(command, url, headers) as server:
                await Relay(calls, host, server).run()
        except* (SaysoError, OSError) as group:
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            Output().error(error)
            # Let the last replies out. The thread that reads stdin cannot be cancelled, so leave without it.
            await asyncio.sleep(0.2)
            sys.stderr.flush()
            os._exit(BAD_INPUT)
