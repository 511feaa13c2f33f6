"""A real PostgreSQL on loopback, in a folder that is removed afterwards.

A test module gets the fixtures with: from real.postgres import postgres, postgres_url  # noqa: F401
"""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

CACHE = Path(__file__).parents[2] / ".cache"
CURE = "install PostgreSQL's server (apt install postgresql) or micromamba, and put it on PATH"


class Postgres:
    """A server that a test may stop and start again."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self._programs, self._folder = programs, folder
        self._password = secrets.token_hex(8)
        # PostgreSQL refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        secret = folder / "password"
        secret.write_text(self._password)
        for path in (folder, secret) if self._user else ():
            os.chown(path, self._user.pw_uid, self._user.pw_gid)
        options = ["--auth=scram-sha-256", f"--pwfile={secret}", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._run("initdb", "--username=sayso", *options)

    def start(self) -> None:
        """Start it, and wait until it answers."""
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--timeout=120", "--log=log", "-o", options)

    def stop(self) -> None:
        """Stop it as a crash would, with no checkpoint."""
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self) -> str:
        """The URL of a new, empty database."""
        import psycopg

        server, name = (
            f"postgresql://sayso:{self._password}@127.0.0.1:{self.port}",
            f"t{secrets.token_hex(6)}",
        )
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program: str, *arguments: str) -> None:
        user = self._user
        identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
        command = [str(self._programs / program), "--pgdata=data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **identity)
        if done.returncode:
            log = self._folder / "log"
            raise RuntimeError(f"`{program}` failed:\n{done.stderr}{log.read_text() if log.exists() else ''}")


def find_programs() -> Path:
    """The folder of the server's programs: on PATH, Debian's, or conda-forge's, installed once."""
    cached = CACHE / "postgres" / "bin" / "initdb"
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    for candidate in ("initdb", *debian, cached):
        if found := shutil.which(candidate):
            return Path(found).resolve().parent
    if not shutil.which("micromamba"):
        raise RuntimeError(f"the slow tests need `initdb`; {CURE}")
    CACHE.mkdir(exist_ok=True)
    (CACHE / ".gitignore").write_text("*\n")
    command = ["micromamba", "create", "-y", "-p", str(CACHE / "postgres"), "-c", "conda-forge", "postgresql"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(command)}` failed; {CURE}\n{done.stderr[-2000:]}")
    return cached.parent


@contextmanager
def serve() -> Iterator[Postgres]:
    """Start a server of its own."""
    with tempfile.TemporaryDirectory(prefix="sayso-postgres-") as folder:
        server = Postgres(find_programs(), Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """A shared server, for slow tests. One that stops it must start it again."""
    with serve() as server:
        yield server


@pytest.fixture
def postgres_url(postgres: Postgres) -> str:
    """An empty database on that server."""
    return postgres.new_database()
