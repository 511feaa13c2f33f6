"""Keep a model's replies on disk, one file for each request."""

import asyncio
import hashlib
import json
import logging
import tempfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sayso.core import InputError
from sayso.models.protocol import Model, Reply, Request, Usage
from sayso.models.state import UNSTORED

VERSION = 1

_UNSENT = (*UNSTORED, "breaks", "destructive", "read_only")
_REPLY = TypeAdapter(Reply)
_log = logging.getLogger("sayso")


class Cached:
    """A Model that asks another only once for each request. Threads and processes may share the folder.

    `server` tells apart two models of one name. Only a hash of it, and of the request, is stored.
    """

    def __init__(self, model: Model, folder: Path, server: str = "") -> None:
        self.name = model.name
        self._model = model
        self._server = server
        self._folder = folder / f"v{VERSION}"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            cure = "give a folder that you can write to"
            raise InputError(f"{folder}: cannot hold the cache ({error.strerror}); {cure}") from None

    async def generate(self, request: Request) -> Reply:
        """The stored reply, or else the model's."""
        if request.temperature and request.seed is None:
            # Whoever asks for a random sample wants a new one.
            return await self._model.generate(request)
        path = self._path(request)
        if stored := await asyncio.to_thread(_read, path):
            return replace(stored, usage=Usage(cached=1))
        reply = await self._model.generate(request)
        await asyncio.to_thread(_write, path, reply)
        return reply

    def _path(self, request: Request) -> Path:
        # Keys are not sorted: the order of a schema's fields is the order in which a model writes them.
        asked = json.dumps([self.name, self._server, request], default=_plain)
        key = hashlib.sha256(asked.encode()).hexdigest()
        return self._folder / key[:2] / f"{key}.json"


def _plain(value: Any) -> Any:
    """What no model is sent is no part of a key, so that every release finds and reads the same files."""
    if is_dataclass(value):
        return {
            field.name: getattr(value, field.name) for field in fields(value) if field.name not in _UNSENT
        }
    return dict(value) if isinstance(value, Mapping) else repr(value)


def _read(path: Path) -> Reply | None:
    """A file that is damaged, or of another version, is a miss, and is then written again."""
    try:
        stored = json.loads(path.read_bytes())
        is_whole = stored["version"] == VERSION and set(stored["reply"]) == set(_plain(Reply()))
        reply = stored["reply"] | {"state": stored.get("state", "")}
        return _REPLY.validate_python(reply) if is_whole else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _write(path: Path, reply: Reply) -> None:
    """A reply that was paid for is not lost to a full disk."""
    beside = {"state": reply.state} if reply.state else {}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, suffix=".part", delete=False) as file:
            json.dump({"version": VERSION, "reply": reply, **beside}, file, default=_plain)
        Path(file.name).replace(path)
    except OSError as error:
        _log.warning("a reply was not cached: %s", error)
