"""Zstandard, with which Inspect packs its logs and Codex its older sessions. Python has it from 3.14 on."""

import sys
from collections.abc import Iterator
from pathlib import Path

from sayso.core import InputError
from sayso.formats.limits import GZIP_ALLOWANCE, MAX_GZIP_RATIO

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError, ZstdFile
else:
    from backports.zstd import ZstdError, ZstdFile, zipfile

__all__ = ["ZstdError", "ZstdFile", "read_packed", "zipfile"]


def read_packed(path: Path, size: int) -> Iterator[bytes]:
    """A file's bytes, unpacked, in pieces of this size."""
    allowance = GZIP_ALLOWANCE + MAX_GZIP_RATIO * path.stat().st_size
    try:
        with ZstdFile(path) as file:
            while piece := file.read1(size):
                if (allowance := allowance - len(piece)) < 0:
                    raise InputError(
                        f"unpacks to over {MAX_GZIP_RATIO} times its size; if that is right, unpack it"
                    )
                yield piece
    except (ZstdError, EOFError):
        raise InputError("the zstd data is damaged or cut off; copy or compress the file again") from None
