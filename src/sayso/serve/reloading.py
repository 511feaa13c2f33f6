"""A new policy for a running server, on SIGHUP."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable

from sayso.core.errors import cause_of
from sayso.guards.guard import Guard
from sayso.reports.text import printable
from sayso.serve.services import Services


def attempt(reload: Callable[[], str]) -> bool:
    """Run a reload, which gives the new policy's hash, and tell the operator how it went."""
    try:
        said, is_done = f"Reloaded the policy. Its hash is {reload()}.", True
    except Exception as error:
        said, is_done = f"Kept the old policy, because the new one is bad: {cause_of(error)}", False
    print(printable(said), file=sys.stderr, flush=True)
    return is_done


def reload_on_hangup(services: Services, load: Callable[[], Guard]) -> None:
    """Requests go on under the old policy while the new one loads, which may take a download."""
    if not hasattr(signal, "SIGHUP") or threading.current_thread() is not threading.main_thread():
        return
    in_turn = threading.Lock()

    def use() -> str:
        services.use(guard := load())
        return guard.policy.digest

    def reload() -> None:
        with in_turn:
            services.telemetry.reloads.labels("done" if attempt(use) else "failed").inc()

    def start() -> None:
        threading.Thread(target=reload, name="sayso-reload", daemon=True).start()

    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, start)
