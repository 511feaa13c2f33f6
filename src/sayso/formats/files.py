"""From a path to clean text. Every reader of users' files starts here.

Gzip is recognised by its first bytes, and so are the kinds of file that hold no plain text.
"""

import os
import sys
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from sayso.core import InputError
from sayso.formats.decoding import UNDECODABLE, UNDECODABLE_CURE, decode
from sayso.formats.limits import GZIP_ALLOWANCE, MAX_GZIP_RATIO, MAX_RECORD_CHARS

PathLike = str | os.PathLike[str]

STDIN = "-"

_CHUNK = 256 * 1024
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_GZIP = b"\x1f\x8b"
_UNPACK = "unpack it, or use gzip"
_AS_ROWS = "save it as CSV or JSON Lines"
_AS_TEXT = "save it as plain text"
_OPAQUE = {
    b"PK\x03\x04": f"a zip archive, or an Excel or Word file; unpack it, or {_AS_TEXT} or CSV",
    b"\xd0\xcf\x11\xe0": f"an Excel or Word file; {_AS_TEXT} or CSV",
    b"\x28\xb5\x2f\xfd": f"a zstd archive; {_UNPACK}",
    **{b"BZh%d1AY" % level: f"a bzip2 archive; {_UNPACK}" for level in range(1, 10)},
    b"\xfd7zXZ": f"an xz archive; {_UNPACK}",
    b"7z\xbc\xaf": f"a 7z archive; {_UNPACK}",
    b"PAR1\x15": f"a Parquet file; {_AS_ROWS}",
    b"ARROW1\0": f"an Arrow file; {_AS_ROWS}",
    b"\xff\xff\xff\xff": f"an Arrow file; {_AS_ROWS}",
    b"%PDF": f"a PDF; {_AS_TEXT}",
    b"%!PS": f"PostScript; {_AS_TEXT}",
    b"{\\rtf": f"rich text; {_AS_TEXT}",
}
_HEAD = max(map(len, _OPAQUE))


class OtherKindError(InputError):
    """A kind of file that holds no plain text."""


def display_name(path: PathLike) -> str:
    """What messages call this file."""
    return "<stdin>" if os.fspath(path) == STDIN else os.fspath(path)


def list_files(path: PathLike, suffixes: tuple[str, ...] = _JSON_SUFFIXES) -> list[str]:
    """The path itself, or a folder's files with these suffixes at any depth, sorted. Hidden ones are left."""
    name = os.fspath(path)
    if name == STDIN or not name or not os.path.isdir(name):  # noqa: PTH112 (Path.is_dir can raise)
        return [name]
    found: list[str] = []
    for folder, folders, files in os.walk(name, onerror=_refuse_folder):
        folders[:] = [child for child in folders if not child.startswith(".")]
        wanted = (file for file in files if file.lower().removesuffix(".gz").endswith(suffixes))
        found += (str(Path(folder, file)) for file in wanted if not file.startswith("."))
    if not found:
        raise InputError(f"{name}: this folder has no {', '.join(suffixes)} files; name the files themselves")
    return sorted(found)


def read_chunks(path: PathLike, *, legacy: bool = True) -> Iterator[str]:
    """A file's text, piece by piece. A pipe's pieces come as they arrive. `legacy` allows Windows-1252."""
    try:
        head, chunks = _peek(unpack(_read_bytes(path)))
        yield from decode(chunks, head, display_name(path), legacy=legacy)
    except InputError as error:
        raise InputError(f"{display_name(path)}: {error}") from None
    except OSError as error:
        raise _unreadable(display_name(path), error) from None


def unpack(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The bytes, unpacked if they are gzip. Raises OtherKindError if they are known not to be text."""
    head, chunks = _peek(chunks)
    if head.startswith(_GZIP):
        head, chunks = _peek(_gunzip(chunks))
    for start, what in _OPAQUE.items():
        if head.startswith(start):
            raise OtherKindError(f"this is {what}")
    return chunks


def read_text(path: PathLike, *, legacy: bool = False) -> str:
    """The whole text of a small file, such as a policy.

    Windows-1252 is a guess, so it must be asked for: a rule or a fact that was misread guards nothing.
    """
    pieces: list[str] = []
    size = 0
    for chunk in read_chunks(path, legacy=legacy):
        pieces.append(chunk)
        size += len(chunk)
        if size > MAX_RECORD_CHARS:
            raise InputError(f"{display_name(path)}: larger than {MAX_RECORD_CHARS >> 20} MB; check the path")
    text = "".join(pieces)
    if (position := text.find(UNDECODABLE)) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"{display_name(path)}:{line}: {UNDECODABLE_CURE}")
    return text


def _unreadable(name: str, error: OSError) -> InputError:
    cure = "check its permissions" if isinstance(error, PermissionError) else "check the path"
    return InputError(f"{name}: cannot be read ({error.strerror or error}); {cure}")


def _refuse_folder(error: OSError) -> None:
    raise _unreadable(error.filename, error)


def _read_bytes(path: PathLike) -> Iterator[bytes]:
    if os.fspath(path).endswith(".jsonl.zst"):
        from sayso.formats.zstd import read_packed

        yield from read_packed(Path(path), _CHUNK)
    elif os.fspath(path) != STDIN:
        with Path(path).open("rb") as file:
            yield from iter(lambda: file.read1(_CHUNK), b"")
    elif sys.stdin is not None:
        stream: Any = sys.stdin.buffer
        yield from iter(lambda: stream.read1(_CHUNK), b"")


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first few bytes, and the stream with them still in it."""
    start = b""
    while len(start) < _HEAD and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start[:_HEAD], chain([start], chunks)


def _gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    allowance = GZIP_ALLOWANCE
    inflater = zlib.decompressobj(wbits=31)
    for chunk in chunks:
        data, full = chunk, False
        while data or (full and not inflater.eof):
            if inflater.eof:  # Appending to a gzipped log starts a new member, perhaps after padding.
                if not (data := data.lstrip(b"\0")):
                    break
                inflater = zlib.decompressobj(wbits=31)
            try:
                piece = inflater.decompress(data, _CHUNK)
            except zlib.error:
                raise InputError("the gzip data is damaged; copy or compress the file again") from None
            rest = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            allowance += (len(data) - len(rest)) * MAX_GZIP_RATIO - len(piece)
            if allowance < 0:
                raise InputError(
                    f"unpacks to over {MAX_GZIP_RATIO} times its size; if that is right, unpack it"
                )
            data, full = rest, len(piece) == _CHUNK
            yield piece
    if not inflater.eof:
        raise InputError("the gzip data is cut off; copy or compress the file again")
