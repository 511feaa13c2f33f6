"""Inspect's `.eval` files, which are zip archives with a member for each sample."""

import json
import zlib
from collections.abc import Iterator
from typing import Any

from sayso.core import InputError
from sayso.formats.files import PathLike, display_name
from sayso.formats.limits import GZIP_ALLOWANCE, MAX_GZIP_RATIO, MAX_RECORD_CHARS
from sayso.formats.records import TOO_LARGE, Record, is_too_deep
from sayso.formats.values import table
from sayso.formats.zstd import ZstdError, zipfile

_HEADERS = ("header.json", "_journal/start.json")
_DAMAGE = (zipfile.BadZipFile, ZstdError, zlib.error, OSError, EOFError, ValueError, RuntimeError)
_CURE = "copy it again, or run `inspect log convert --to json` on it"


def read_archive(path: PathLike) -> Iterator[Record | InputError]:
    """Each sample, as a log that holds it alone."""
    name = display_name(path)
    try:
        with zipfile.ZipFile(path) as archive:
            yield from _samples(archive, name)
    except InputError as error:
        yield InputError(f"{name}: {error}")
    except _DAMAGE as error:
        yield InputError(f"{name}: this Inspect log cannot be read ({error}); {_CURE}")


def _samples(archive: zipfile.ZipFile, name: str) -> Iterator[Record | InputError]:
    # A sample that was run again is there twice, and the later one counts.
    members = {member.filename: member for member in archive.infolist()}
    size = archive.fp.seek(0, 2) if archive.fp else 0
    if sum(member.file_size for member in members.values()) > GZIP_ALLOWANCE + MAX_GZIP_RATIO * size:
        raise InputError(f"unpacks to over {MAX_GZIP_RATIO} times its size; if that is right, {_CURE}")
    header = next((members[header] for header in _HEADERS if header in members), None)
    if header is None:
        raise InputError("this zip archive is no Inspect log; unpack it")
    log = {"eval": {"task": "", **table(table(_load(archive, header)).get("eval"))}}
    samples = [
        member for file, member in members.items() if file.startswith("samples/") and file.endswith(".json")
    ]
    if not samples:
        yield Record(name, log)
    for member in samples:
        place = f"{name}:{member.filename}"
        try:
            yield Record(place, log | {"samples": [_load(archive, member)]})
        except InputError as error:
            yield InputError(f"{place}: {error}")
        except _DAMAGE as error:
            yield InputError(f"{place}: this sample cannot be read ({error}); {_CURE}")


def _load(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    if member.file_size > MAX_RECORD_CHARS:
        raise InputError(TOO_LARGE)
    with archive.open(member) as file:
        value = json.loads(file.read(member.file_size))
    if is_too_deep(value):
        raise ValueError("it is nested too deep")
    return value
