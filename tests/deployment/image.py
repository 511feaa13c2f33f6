"""Follows the Dockerfile with no engine: a folder stands for the image, and loopback for its network."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from deployment.recipes import ROOT, context, instructions

_OWN_PATH = re.compile(r"(?<![\w/.])/(?=(build|opt/sayso|var/lib/sayso|etc/sayso|tmp)\b)")
_USER = "10001"
IS_ROOT = os.geteuid() == 0


class Image:
    """Built in `folder`, which every user must be able to reach."""

    def __init__(self, folder):
        self._folder, self.root = folder, folder / "root"
        self._stage = None
        self._variables, self.identity = {}, {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        for keyword, rest in instructions():
            getattr(self, f"_{keyword.lower()}")(self.local(rest))

    def local(self, text):
        """The text with this machine's paths, address and user in place of the container's."""
        text = text.replace("8700", str(self.port)).replace("0.0.0.0", "127.0.0.1")
        if not IS_ROOT:
            text = text.replace(f"-o {_USER} -g {_USER}", "")
        return _OWN_PATH.sub(f"{self.root}/", text)

    def start(self, command, environment, **streams):
        """A process as the container would have it, with nothing of this one's environment."""
        env = self._variables | environment | {"TMPDIR": self.local("/tmp")}
        return subprocess.Popen(command, cwd=self.workdir, env=env, text=True, **self.identity, **streams)

    def _from(self, rest):
        version, name = re.fullmatch(r"python:([\d.]+)-slim\S*(?: AS (\w+))?", rest).groups()
        if self._stage:
            self.root.rename(self._folder / self._stage)
        self.root.mkdir()
        self._stage, self.workdir = name, self.root
        base = self._folder / f"python{version}"
        if not base.exists():
            subprocess.run([_python(version), "-m", "venv", base], check=True)
        self._variables = {"PATH": f"{base}/bin:{os.defpath}", "LANG": "C.UTF-8"}

    def _workdir(self, rest):
        self.workdir = Path(rest)
        self.workdir.mkdir(parents=True, exist_ok=True)

    def _copy(self, rest):
        if rest == ". .":
            for path in context():
                (self.workdir / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / path, self.workdir / path)
            return
        stage, source, target = rest.removeprefix("--from=").split()
        shutil.copytree(self._folder / stage / Path(source).relative_to(self.root), target, symlinks=True)

    def _run(self, rest):
        # Pip needs this machine's settings to find its packages.
        env = {
            name: value for name, value in os.environ.items() if not name.startswith("PYTHON")
        } | self._variables
        done = subprocess.run(rest, shell=True, cwd=self.workdir, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]

    def _env(self, rest):
        self._variables |= dict(
            pair.split("=", 1) for pair in shlex.split(rest.replace("$PATH", self._variables["PATH"]))
        )

    def _user(self, rest):
        user, group = map(int, rest.split(":"))
        self.identity = {"user": user, "group": group, "extra_groups": []} if IS_ROOT else {}

    def _expose(self, rest):
        assert int(rest) == self.port

    def _healthcheck(self, rest):
        self.health_check = json.loads(rest.partition("CMD")[2])

    def _entrypoint(self, rest):
        self.entrypoint = json.loads(rest)


def _python(version):
    """One that the image's user can run, which one in root's home folder is not."""
    name = f"python{version}"
    for found in (shutil.which(name, path=folder) for folder in (Path(sys.base_prefix, "bin"), os.defpath)):
        if found and (not IS_ROOT or all(up.stat().st_mode & 1 for up in Path(found).resolve().parents)):
            return found
    pytest.skip(f"needs a {name} that every user can run")
