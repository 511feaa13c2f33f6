"""The traces that a command was given, and where they are worked on."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer

from sayso.cli.flags import flag
from sayso.cli.output import Output
from sayso.core import InputError, Trace
from sayso.formats.files import display_name
from sayso.formats.signs import Sign, has_calls
from sayso.reports.text import counted

if TYPE_CHECKING:
    from sayso.formats.pieces import Piece
    from sayso.guards.policy import Policy

T = TypeVar("T")
R = TypeVar("R")
# The arguments of `build_model`, from which a worker builds its own.
ModelArguments = tuple[str | None, str | None, float | None, Path | None]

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


class _Done(NamedTuple):
    """What is left of a trace once it has been worked on."""

    result: Any
    has_calls: bool
    is_session: bool


class Inputs:
    """Yields each trace with its file's name. What cannot be read is reported and counted in `errors`.

    So is an input that has no call but looks as if it should. Given the `policy`, it says if that is the
    wrong one for a coding agent's sessions.
    """

    def __init__(
        self, paths: Sequence[str], output: Output, *, labels: bool, policy: "Policy | None" = None
    ) -> None:
        self._paths = paths
        self._output = output
        self._labels = labels
        self._suits_sessions = policy is None or policy.project.routine
        self._errors_by_file: Counter[str] = Counter()
        self._files_with_calls: set[str] = set()
        self._signs: dict[str, Sign] = {}
        self._sessions = 0
        self.traces = 0
        self.errors = 0

    def __iter__(self) -> Iterator[tuple[str, Trace]]:
        return self.results(_same, lambda: _same, None, slow=False)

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
        from sayso.formats.gathering import gather

        # With workers this runs ahead on another thread, so errors wait their turn in the stream.
        pieces = gather(self._paths, unparsed=workers is not None and not slow)
        if workers is None:
            done = _worked(work, self._labels, pieces)
        else:
            done = workers.spread(
                partial(_on_pieces, build, self._labels), pieces, 1 if slow else _PIECES_A_BATCH
            )
        try:
            with closing(done):
                for file, item in done:
                    if self._take(file, item):
                        yield file, item.result
        finally:
            self._output.clear_progress()
        self._close()

    def _take(self, file: str, item: _Done | Sign | InputError) -> bool:
        """Count an item, and say whether it has a result."""
        if isinstance(item, InputError):
            self._report(file, item)
        elif isinstance(item, Sign):
            if file not in self._signs or item.is_sure > self._signs[file].is_sure:
                self._signs[file] = item
        else:
            self.traces += 1
            self._sessions += item.is_session
            if item.has_calls:
                self._files_with_calls.add(file)
            self._output.progress(f"Checking trace {self.traces:,}")
        return isinstance(item, _Done)

    def _report(self, file: str, error: InputError) -> None:
        self.errors += 1
        self._errors_by_file[file] += 1
        if self._errors_by_file[file] <= _MAX_ERRORS_A_FILE:
            self._output.error(error)

    def _close(self) -> None:
        for file, count in self._errors_by_file.items():
            if count > _MAX_ERRORS_A_FILE:
                self._output.error(f"{file}: and {counted(count - _MAX_ERRORS_A_FILE, 'more error')}")
        self._report_signs()
        if self._paths and not self.traces and not self.errors:
            name = display_name(self._paths[0])
            self._report(name, InputError(f"{name}: no conversation was found; name a log that holds one"))
        if self.traces and not self._files_with_calls and not self.errors:
            self._output.note(
                f"No tool call was found in {counted(self.traces, 'trace')}, so nothing was judged."
            )
        if self._sessions and not self._suits_sessions:
            self._output.note(
                "These are a coding agent's sessions. Add `--policy coding`, under which routine work "
                "inside a project needs no request."
            )

    def _report_signs(self) -> None:
        """Beside real calls, a chat about commands is no error. An input whose calls went unread is."""
        with_calls = {
            os.fspath(folder)
            for file in self._files_with_calls
            for folder in (Path(file), *Path(file).parents)
        }
        doubts = []
        for name in dict.fromkeys(map(display_name, self._paths)):
            if os.fspath(Path(name)) in with_calls:
                continue
            found = [self._signs[name]] if name in self._signs else self._signs_under(name)
            sign = max(found, key=lambda sign: sign.is_sure, default=None)
            if sign and (sign.is_sure or not self._files_with_calls):
                self._report(name, InputError(f"{sign.place}: no tool call was found: {sign.problem}"))
            elif sign:
                doubts.append(sign)
        if doubts:
            more = f" and {counted(len(doubts) - 1, 'more input')}" * (len(doubts) > 1)
            self._output.note(f"No tool call was found in {doubts[0].place}{more}: {doubts[0].problem}.")

    def _signs_under(self, folder: str) -> list[Sign]:
        if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir can raise)
            return []
        return [sign for file, sign in self._signs.items() if Path(file).is_relative_to(folder)]


def _same(trace: Trace) -> Trace:
    return trace


def _on_pieces(
    build: Callable[[], Callable[[Trace], Any]], labels: bool
) -> Callable[[Iterable[tuple[str, "Piece"]]], Iterator[tuple[str, Any]]]:
    """A worker's part: parse, then work."""
    return partial(_worked, build(), labels)


def _worked(
    work: Callable[[Trace], Any], labels: bool, pieces: Iterable[tuple[str, "Piece"]]
) -> Generator[tuple[str, Any], None, None]:
    from sayso.formats.pieces import traces_in

    for file, piece in pieces:
        for item in traces_in(piece, labels=labels):
            yield (
                file,
                _Done(work(item), has_calls(item), item.folder is not None)
                if isinstance(item, Trace)
                else item,
            )
