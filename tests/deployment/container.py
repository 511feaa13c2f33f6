"""Runs an `Image` as compose.yaml says."""

import os
import re
import shlex
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from deployment.image import IS_ROOT
from deployment.recipes import ROOT, services


class Container:
    """The service `sayso`, with its mounts, and with the database at `url` as `db`."""

    def __init__(self, image, url, upstream):
        self._image, db = image, urlsplit(url)
        service = services({"POSTGRES_PASSWORD": db.password, "SAYSO_UPSTREAM": upstream})["sayso"]
        self._command = [*image.entrypoint, *map(image.local, service["command"])]
        self._env = service["environment"]
        self._env["SAYSO_DB"] = self._env["SAYSO_DB"].replace("db/sayso", f"127.0.0.1:{db.port}{db.path}")
        self.policy = Path(image.local(service["volumes"][0]["target"]), "policy.toml")
        self.policy.parent.mkdir(parents=True)
        self.temporary = Path(image.local("/tmp"))
        self.temporary.mkdir(mode=0o700)
        if IS_ROOT:
            os.chown(self.temporary, image.identity["user"], image.identity["group"])

    def run(self, command):
        with self._image.start(command, self._env, stdout=subprocess.PIPE) as process:
            printed, _ = process.communicate(timeout=120)
        return process.returncode, printed

    def documented(self, start):
        """What follows `start` in a command of the guide."""
        guide = (ROOT / "docs" / "docker.md").read_text(encoding="utf-8")
        rest = re.search(rf"`docker compose {start} (.+)`", guide)[1]
        return shlex.split(self._image.local(rest))

    def is_healthy(self):
        return self.run(self._image.health_check)[0] == 0

    @contextmanager
    def serving(self, log):
        with log.open("w") as stream, self._image.start(self._command, self._env, stderr=stream) as server:
            try:
                until(lambda: server.poll() is not None or self.is_healthy())
                assert server.poll() is None, log.read_text()
                yield server
            finally:
                server.terminate()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)
