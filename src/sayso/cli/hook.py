"""`sayso hook`."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    UserOption,
    build_guard,
    build_model,
    check_deadline,
    open_recorder,
)
from sayso.cli.output import BAD_INPUT, Output, PipeClosedError
from sayso.core import InputError


def hook(
    policy: PolicyOption = Path("coding"),
    shadow: ShadowOption = False,
    instructions: Annotated[
        Path | None,
        typer.Option("--instructions", metavar="FILE", help="Standing instructions, which count as yours."),
    ] = None,
    db: RecordOption = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    deadline: Annotated[
        float,
        typer.Option(
            "--deadline", metavar="SECONDS", help="Block after this long. Keep it under the host's."
        ),
    ] = 20,
    user: UserOption = None,
    tenant: TenantOption = None,
    role: RoleOption = None,
) -> None:
    """Answer Claude Code's PreToolUse hook: the event on stdin, the decision on stdout.

    Exits 0 with its decision, and 2, which blocks the call, on any failure or at the deadline.
    """
    check_deadline("--deadline", deadline, 20)
    with _blocking_after(deadline), ExitStack() as stack:
        # The process is over before a collection could pay for itself.
        gc.disable()
        stack.callback(gc.enable)
        # The engine is imported here, so that it happens under the deadline.
        from sayso.formats import read_text
        from sayso.integrations.claude_code.hook import answer, read_event, rule

        event = read_event(sys.stdin.buffer.read())
        guard = build_guard(policy, None, shadow, build_model(model, base_url))
        guard = guard.acting_for(user=user, tenant=tenant, roles=role)
        recorder = stack.enter_context(open_recorder(db))
        ruling = rule(event, guard, recorder, read_text(instructions) if instructions else "")
    if ruling.blocks and ruling.decision.status == "errored":
        raise InputError(ruling.decision.reason)
    try:
        Output().json(answer(ruling))
    except PipeClosedError:
        os._exit(BAD_INPUT)


@contextmanager
def _blocking_after(seconds: float) -> Iterator[None]:
    """The host runs the tool if its own timeout passes, or if the hook ends with any code but 2."""

    def block(*_: object) -> None:
        os.write(2, f"sayso: no decision within {seconds:g} s, so the call is blocked\n".encode())
        os._exit(BAD_INPUT)

    # A thread gets past a wait in C, and a signal gets past a regular expression that holds the GIL.
    seconds = min(seconds, 86_400)
    timer = threading.Timer(seconds, block)
    timer.daemon = True
    timer.start()
    with ExitStack() as stack:
        stack.callback(timer.cancel)
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, block))
            signal.setitimer(signal.ITIMER_REAL, seconds)
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        yield
