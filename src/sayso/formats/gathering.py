"""From files to traces, whatever wrote the files.

A file is of the kind of its first record that is known. Traces stream through as they come. A coding
agent's session is read when its file ends. The rows of a log wait for the last file, since one
conversation may lie in several.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sayso.core import InputError, Trace
from sayso.formats import codex
from sayso.formats.claude_code import sessions
from sayso.formats.claude_code.folders import is_among_sessions, is_no_session
from sayso.formats.envelopes import page_of
from sayso.formats.files import PathLike, display_name, list_files
from sayso.formats.logs import requests
from sayso.formats.logs.makers import Maker, maker_of, rows_in
from sayso.formats.pieces import NO_TRACES, Cutter, Piece
from sayso.formats.records import CUT_OFF, Record, read_records
from sayso.formats.repeats import Repeats
from sayso.formats.signs import Sign
from sayso.formats.traces import history_key, to_trace
from sayso.formats.values import require_fields, table

if TYPE_CHECKING:
    from sayso.formats.logs.spool import Spool

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".eval", ".jsonl.zst")
_NOT_JSON = {
    **dict.fromkeys((".csv", ".tsv"), "a table in CSV"),
    **dict.fromkeys((".pb", ".binpb"), "OTLP in Protocol Buffers"),
}
_NO_MODEL = "no record here is of a model's request or of a tool; export the spans or runs that hold those"
_MAX_UNKNOWN = 100
_REQUESTS = Maker("request", requests.is_record, requests.rows)


def gather(paths: Iterable[PathLike], *, unparsed: bool = False) -> Iterator[tuple[str, Piece]]:
    """What these files and folders hold, each piece with its file's name. `traces_in` reads a piece.

    With `unparsed`, JSON Lines of plain traces are left for a worker to parse.
    """
    gatherer = _Gatherer(unparsed)
    try:
        for path in paths:
            yield from gatherer.read_path(path)
        yield from gatherer.finish()
    finally:
        gatherer.close()


class _Gatherer:
    def __init__(self, unparsed: bool) -> None:
        self._unparsed = unparsed
        self._spool: Spool | None = None
        self._has_content = False
        self._repeats = Repeats()
        self._claude_code = sessions.Sessions(partial(_load, sessions.kept))
        self._codex = codex.Rollouts(partial(_load, codex.kept))

    def read_path(self, path: PathLike) -> Iterator[tuple[str, Piece]]:
        try:
            files = list_files(path, _SUFFIXES)
        except InputError as error:
            yield display_name(path), error
            return
        for file in files:
            is_named = file == os.fspath(path)
            if is_named or not is_no_session(file):
                is_quiet = not is_named and is_among_sessions(file)
                yield from ((display_name(file), piece) for piece in self._file(file, is_quiet))

    def finish(self) -> Iterator[tuple[str, Piece]]:
        if self._spool is not None:
            from sayso.formats.logs.traces import stitch

            with self._spool.explained():
                yield from stitch(self._spool)

    def close(self) -> None:
        if self._spool is not None:
            self._spool.database.close()

    def _file(self, file: str, is_quiet: bool) -> Iterator[Piece]:
        suffix = Path(file.lower().removesuffix(".gz")).suffix
        if suffix == ".eval":
            from sayso.formats.logs.archives import read_archive

            yield from self._log(read_archive(file), file)
        else:
            yield from self._json(file, is_quiet, _NOT_JSON.get(suffix))

    def _json(self, file: str, is_quiet: bool, other_kind: str | None) -> Iterator[Piece]:
        """A file that `is_quiet` lies among sessions, and is passed over if it is of no known kind."""
        cutter = Cutter(file)
        pieces, is_empty = cutter.pieces(), True
        # A session may well start with a kind of line that is new.
        unknown: list[Piece] = []
        for piece in pieces:
            is_empty = False
            if isinstance(piece, Record) and (read := self._reader_for(piece.value)):
                cutter.cuts = self._unparsed and read is _as_they_are
                yield from read(chain(unknown, [piece], pieces), file)
                return
            if other_kind and os.path.isfile(file):  # noqa: PTH113 (Path.is_file can raise)
                yield InputError(f"{file}: this is {other_kind}; export the log as JSON or JSON Lines")
                return
            if isinstance(piece, Record) and (is_quiet or "type" in table(piece.value)):
                unknown.append(piece)
            else:
                yield from [piece] if is_quiet else [*_emptied(unknown), piece]
            if len(unknown) > _MAX_UNKNOWN:
                yield from _emptied(unknown)[: 0 if is_quiet else None]
        if not is_quiet:
            yield from [InputError(f"{display_name(file)}: {NO_TRACES}")] if is_empty else unknown

    def _reader_for(self, value: Any) -> Callable[[Iterable[Any], str], Iterable[Piece]] | None:
        if not isinstance(value, dict):
            return _as_they_are if isinstance(value, list) else None
        if maker_of(value) or requests.is_record(value) or page_of(value) is not None:
            return self._log
        if codex.is_line(value):
            return partial(_session, codex.kept, self._codex.traces)
        if sessions.is_entry(value):
            return partial(_session, sessions.kept, self._claude_code.traces)
        return _as_they_are if history_key(value) or "request" in value else None

    def _log(self, records: Iterable[Record | InputError], file: str) -> Iterator[Piece]:
        self._has_content = False
        is_pipe = not os.path.isfile(file)  # noqa: PTH113 (Path.is_file can raise)
        for record in records:
            for piece in self._record(record, display_name(file), is_pipe):
                self._has_content = True
                yield piece
        if not self._has_content:
            yield Sign(display_name(file), _NO_MODEL, False)

    def _record(self, record: Record | InputError, file: str, is_pipe: bool) -> Iterator[Piece]:
        if isinstance(record, InputError) or not isinstance(record.value, dict):
            yield record
        elif maker := maker_of(record.value):
            yield from self._spooled(maker, record, file)
        elif requests.is_record(record.value):
            yield from [self._at_once(record)] if is_pipe else self._spooled(_REQUESTS, record, file)
        elif (page := page_of(record.value)) is not None:
            for number, value in enumerate(page):
                place = record.place if len(page) == 1 else f"{record.place}[{number}]"
                yield from self._record(Record(place, value), file, is_pipe)
        else:
            yield record

    def _at_once(self, request: Record) -> Piece:
        """A request from a pipe is decided as it comes, since `tail -f` never ends."""
        try:
            return self._repeats.after_history(
                to_trace(requests.unwrapped(request.value), request.place, labels=False)
            )
        except InputError as error:
            return InputError(f"{request.place}: {error}")

    def _spooled(self, maker: Maker, record: Record, file: str) -> Iterator[InputError]:
        if self._spool is None:
            from sayso.formats.logs.spool import Spool

            self._spool = Spool()
        with self._spool.explained():
            for row in rows_in(maker, record.value, record.place, file):
                if isinstance(row, InputError):
                    yield row
                else:
                    self._has_content |= row.kind != "other"
                    self._spool.add(row)


def _emptied(pieces: list[Piece]) -> list[Piece]:
    taken = pieces.copy()
    pieces.clear()
    return taken


def _as_they_are(pieces: Iterable[Piece], _: str) -> Iterable[Piece]:
    return pieces


def _session(
    kept: Callable[[dict[str, Any]], dict[str, Any] | None],
    traces: Callable[[list[dict[str, Any]], str], Iterator[Trace | InputError]],
    records: Iterable[Record | InputError],
    file: str,
) -> Iterator[Piece]:
    """A last line that is cut off is still being written, and is no error."""
    entries: list[dict[str, Any]] = []
    broken: list[InputError] = []
    for record in records:
        yield from broken
        broken = [record] if isinstance(record, InputError) else []
        if isinstance(record, Record):
            try:
                entries += filter(None, [kept(dict(require_fields(record.value, "a session's line")))])
            except InputError as error:
                yield InputError(f"{record.place}: {error}")
    yield from (error for error in broken if not str(error).endswith(CUT_OFF))
    yield from traces(entries, display_name(file))


def _load(kept: Callable[[dict[str, Any]], dict[str, Any] | None], path: Path) -> list[dict[str, Any]]:
    """A file that gives another its history. Its faults are reported where it is read for itself."""
    entries: list[dict[str, Any]] = []
    for record in read_records(path):
        if isinstance(record, Record) and isinstance(record.value, dict):
            with suppress(InputError):
                entries += filter(None, [kept(record.value)])
    return entries
