"""The audit log, the cluster and the policy. Each is looked at only if it is named, and none is changed."""

import os
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from sayso.cli.doctor import web
from sayso.cli.doctor.finding import Finding
from sayso.cli.options import load_policy
from sayso.core import InputError, SaysoError
from sayso.models.encoder import ENTAILMENT_ENCODER

_START = "start one with `ray start --head`, or give its HOST:PORT"


def check_log(db: str) -> Finding:
    """A Store would make the tables, or migrate them."""
    try:
        import sayso.store  # noqa: F401 (its error names the extra)
        from sayso.store.database import Database
        from sayso.store.migrations import _is_current

        database = Database(db, create=False, timeout=web.SECONDS)
        try:
            with database.read() as connection:
                is_current = _is_current(connection, database.name)
        finally:
            database.close()
    except SaysoError as error:
        return Finding("audit log", False, str(error), "correct that; `sayso serve` makes a log that is new")
    state = "has today's schema" if is_current else "gets its tables at the first use"
    return Finding("audit log", True, f"{database.name} {state}")


def check_cluster(address: str) -> Finding:
    """Joining would take Ray itself, and seconds."""
    if address == "auto" and not (address := _current_cluster()):
        return Finding("ray", False, "no cluster was started on this machine", _START)
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or parts.netloc != address or "@" in address:
        raise InputError("--ray: give the head node's HOST:PORT, or auto")
    try:
        socket.create_connection((host, port), web.SECONDS).close()
    except (OSError, UnicodeError) as error:
        return Finding("ray", False, f"{address}: {error}", _START)
    return Finding("ray", True, f"{address} takes connections; `ray status` says more")


def _current_cluster() -> str:
    """What Ray takes `auto` for: its variable, or the address that `ray start` left."""
    if (given := os.environ.get("RAY_ADDRESS", "auto")) not in ("", "auto"):
        return given
    own = os.environ.get("TMPDIR") if sys.platform == "linux" else None
    try:
        return (
            Path(os.environ.get("RAY_TMPDIR") or own or "/tmp", "ray", "ray_current_cluster")
            .read_text()
            .strip()
        )
    except (OSError, ValueError):
        return ""


def check_policy(path: Path, has_model: bool) -> tuple[Finding, set[str]]:
    """Whether it loads and has what it names, and the extras and models that it needs."""
    extras: set[str] = set()
    try:
        policy = load_policy(path)
        tables = {"": policy, **dict(policy)}
        if any(getattr(table, "semantic", None) is True for table in tables.values()):
            extras.add("semantic")
        if policy.semantic:
            extras.add(ENTAILMENT_ENCODER)
        _ = policy._learned
        if policy.attachment.watchlist:
            extras.add("bio")
            from sayso.guards.attachment.check import load_watchlist

            load_watchlist(policy.attachment)
    except SaysoError as error:
        return Finding(str(path), False, str(error), "correct that, and run this again"), extras
    judged = [name for name, table in tables.items() if getattr(table, "llm", None) is True]
    if judged and not has_model:
        return Finding(str(path), False, f"[{judged[0]}] has `llm = true`", "add --model"), extras
    return Finding(str(path), True, f"valid; {policy.preset}{', in shadow mode' * policy.shadow}"), extras
