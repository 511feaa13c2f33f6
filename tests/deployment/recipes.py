"""Reads the Dockerfile, .dockerignore and compose.yaml, as far as these three use their formats."""

import re
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import yaml

ROOT = Path(__file__).parents[2]


def instructions():
    """Each (keyword, rest) of the Dockerfile."""
    return [
        tuple(line.split(maxsplit=1))
        for line in "\n".join(_lines("Dockerfile")).replace("\\\n", "").splitlines()
    ]


def is_let_in(path):
    """The last pattern that matches the path, or a folder above it, decides."""
    places = [str(place) for place in (PurePosixPath(path), *PurePosixPath(path).parents[:-1])]
    for pattern in reversed(_lines(".dockerignore")):
        if any(fnmatchcase(place, pattern.removeprefix("!")) for place in places):
            return pattern.startswith("!")
    return True


def context():
    """The files that a build is sent."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [path for path in listed if (ROOT / path).is_file() and is_let_in(path)]


def services(settings):
    """Compose's services, with these settings in .env. Raises KeyError for one that it requires."""

    def value(found):
        name, kind, default = found.groups()
        return settings[name] if kind == "?" else settings.get(name, default)

    loaded = yaml.safe_load((ROOT / "compose.yaml").read_text(encoding="utf-8"))["services"]
    for service in loaded.values():
        given = service["environment"].items()
        service["environment"] = {key: re.sub(r"\$\{(\w+):([?-])(.*?)\}", value, text) for key, text in given}
    return loaded


def _lines(name):
    lines = (ROOT / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
