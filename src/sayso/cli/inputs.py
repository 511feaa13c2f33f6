"""The traces that a command was given, and where they are worked on."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer

from sayso.cli.flags import flag
from sayso.cli.output import Output
from sayso.core import InputError, Trace
from sayso.formats import list_files, read_traces
from sayso.formats.files import display_name
from sayso.reports.text import counted

if TYPE_CHECKING:
    from sayso.formats.pieces import Piece
    from sayso.guards.policy import Policy

T = TypeVar("T")
R = TypeVar("R")
# The arguments of `build_model`, from which a worker builds its own.
ModelArguments = tuple[str | None, str | None, float | None, Path | None]
# A file's number and name. The same file may be given twice.
_File = tuple[int, str]

JobsOption = Annotated[
    str | None, typer.Option("--jobs", metavar="N", help="Work in N processes; 0 or auto for every core.")
]
RayOption = Annotated[str | None, flag("--ray")]

# A file of the wrong kind fails on every line, and the first errors say all there is to say.
_MAX_ERRORS_A_FILE = 100
_MAX_JOBS = 1024
_PIECES_A_BATCH = 256


class Workers(NamedTuple):
    """The processes or the cluster that `--jobs` or `--ray` ask for."""

    jobs: int
    ray: str | None

    @classmethod
    def of(cls, jobs: str | None, ray: str | None) -> "Workers | None":
        """None if this process is to do the work."""
        if jobs is None:
            return None if ray is None else cls(1, ray)
        if ray is not None:
            raise InputError("--ray uses every CPU of the cluster; drop --jobs")
        if not (jobs == "auto" or (jobs.isdecimal() and len(jobs) < 9 and int(jobs) <= _MAX_JOBS)):
            raise InputError(f"--jobs: {jobs!r} is no number of processes; give 1 to {_MAX_JOBS}, or auto")
        from sayso.parallel import cores

        count = (0 if jobs == "auto" else int(jobs)) or cores()
        return cls(count, None) if count > 1 else None

    def spread(
        self, build: Callable[[], Callable[[Iterable[T]], Iterable[R]]], items: Iterable[T], batch: int
    ) -> Generator[R, None, None]:
        """What `build()(items)` yields, in the same order."""
        from sayso.parallel import spread

        return spread(build, items, batch=batch, jobs=self.jobs, ray=self.ray)


def portable(policy: "Policy") -> "Policy":
    """The policy with its private facts and learned weights read, so that a worker needs neither file."""
    _ = policy.disclosure.profile, policy._learned
    return policy


class Inputs:
    """Yields each trace with its file's name. What cannot be read is reported and counted in `errors`."""

    def __init__(self, paths: Sequence[str], output: Output, *, labels: bool) -> None:
        self._paths = paths
        self._output = output
        self._labels = labels
        self.traces = 0
        self.errors = 0

    def __iter__(self) -> Iterator[tuple[str, Trace]]:
        return self._reported(self._read(partial(read_traces, labels=self._labels)))

    def results(
        self,
        work: Callable[[Trace], R],
        build: Callable[[], Callable[[Trace], R]],
        workers: Workers | None,
        *,
        slow: bool,
    ) -> Generator[tuple[str, R], None, None]:
        """The work's result for each trace, with its file's name. A worker gets its `work` from `build`.

        `slow` work, as with a model, is dealt out a trace at a time.
        """
        if workers is None:
            yield from ((name, work(trace)) for name, trace in self)
            return
        from sayso.formats.pieces import read_pieces

        pieces = self._read(partial(read_pieces, unparsed=not slow))
        batch = 1 if slow else _PIECES_A_BATCH
        with closing(workers.spread(partial(_on_pieces, build, self._labels), pieces, batch)) as results:
            yield from self._reported(results)

    def _read(self, read: Callable[[str], Iterable[T]]) -> Iterator[tuple[_File, T | InputError]]:
        """With workers this runs ahead on another thread, so errors wait their turn in the stream."""
        for number, file in enumerate(self._files()):
            if isinstance(file, InputError):
                yield (number, ""), file
            else:
                source = number, display_name(file)
                yield from ((source, item) for item in read(file))

    def _files(self) -> Iterator[str | InputError]:
        for path in self._paths:
            try:
                yield from list_files(path)
            except InputError as error:
                yield error

    def _reported(self, stream: Iterable[tuple[_File, T | InputError]]) -> Iterator[tuple[str, T]]:
        try:
            for (_, name), items in groupby(stream, itemgetter(0)):
                yield from self._report_file(name, (item for _, item in items))
        finally:
            self._output.clear_progress()

    def _report_file(self, name: str, items: Iterable[T | InputError]) -> Iterator[tuple[str, T]]:
        before = self.errors
        for item in items:
            if not isinstance(item, InputError):
                self.traces += 1
                self._output.progress(f"Checking trace {self.traces:,}")
                yield name, item
                continue
            self.errors += 1
            if self.errors - before <= _MAX_ERRORS_A_FILE:
                self._output.error(item)
        if (unreported := self.errors - before - _MAX_ERRORS_A_FILE) > 0:
            self._output.error(f"{name}: and {counted(unreported, 'more error')}")


def _on_pieces(
    build: Callable[[], Callable[[Trace], Any]], labels: bool
) -> Callable[[Iterable[tuple[_File, "Piece"]]], Iterator[tuple[_File, Any]]]:
    """A worker's part: parse, then work."""
    from sayso.formats.pieces import traces_in

    work = build()
    return lambda pieces: (
        (file, work(item) if isinstance(item, Trace) else item)
        for file, piece in pieces
        for item in traces_in(piece, labels=labels)
    )
