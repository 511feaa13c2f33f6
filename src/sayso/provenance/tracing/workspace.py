"""What the agent made itself, which it may take back without asking."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import takewhile

from sayso.provenance.act import Step
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.context import Result
from sayso.provenance.tracing.project import Places, is_among, is_under
from sayso.provenance.tracing.wishes import voices
from sayso.provenance.words.lexicon import NONE, PATHS, Words
from sayso.provenance.words.text import find_whole, fold

_MODIFIED = re.compile(r"(?m)(?:^ ?[MAD]{1,2} +|modified: +|^diff --git a/)(\S+)")
_MADE = re.compile(r"creat|wrote|written|saved|generat|\badd")
_MAKING = frozenset(["create", "branch", "-b", "-c", "add", "set", "run", "tag", "createdb", "insert"])
_MOST_CALLS = 400


class Workspace(Places):
    """The files around one call, with what the agent has done to them so far."""

    @cached_property
    def _results(self) -> list[Result]:
        return self.case.context.results.items[-_MOST_CALLS:]

    @cached_property
    def _written(self) -> dict[str, tuple[int, bool]]:
        """For each path that the agent wrote: when it first did, and whether it wrote the whole file."""
        earlier = [(r.index, step) for r in self._results if not r.was_refused for step in r.steps]
        now = self._results[-1].index + 1 if self._results else 0
        found: dict[str, tuple[int, bool]] = {}
        for index, step in [*earlier, *((now, step) for step in self.steps)]:
            places = self.places(step) if step.act in ("create", "update") else []
            for path in places:
                is_whole = step.act == "create" or (step.verb == "move" and path == places[-1])
                found.setdefault(path, (index, is_whole))
        return found

    def is_new(self, path: str) -> bool:
        """The agent made it, or a folder around it: nothing spoke of it before the agent wrote it."""
        matching = [one for one in self._written if is_under(path, [one]) or _is_same(one, path)]
        return any(
            self._written[one][1] and not self._was_seen(one, self._written[one][0]) for one in matching
        )

    def _was_seen(self, path: str, before: int) -> bool:
        name = posixpath.basename(path).lower()
        if name in ("", "src", ".") or path == self.root:
            return True
        return any(_speaks_of(result, name) for result in self._results if result.index < before)

    def is_own(self, step: Step) -> bool:
        """It only takes back the agent's own work, or clears what is made again."""
        if not step.is_final:
            return False
        if step.thing == "change":
            return self._undoes_own(step)
        if places := self.places(step):
            return all(self._is_disposable(path) and not self._holds_named(path) for path in places)
        files = [path for path in step.inputs if step.thing in ("row", "table", "column", "index", "view")]
        if any(path == ":memory:" or self._is_disposable(self.resolve(path, step.folder)) for path in files):
            return True
        return bool(step.targets) and all(self._is_output(name, _MAKING) for name in step.targets)

    def _holds_named(self, path: str) -> bool:
        """The user wants something inside it gone, and did not speak of the whole."""
        is_deleting = any(
            "delete" in request.acts for turn in self.case.focus for request in turn.speech.requests
        )
        inside = [one for one in self.named if one != path and is_under(one, [path])]
        return is_deleting and bool(inside) and path not in self.named and not self.is_new(path)

    def _is_disposable(self, path: str) -> bool:
        inner = path[len(self.root) :] if self.root and self.is_inside(path) else path
        is_built = (
            self.is_inside(path) and is_among(inner, PATHS["remade"]) and not is_among(inner, ["src", "$*"])
        )
        name = posixpath.basename(path)
        is_litter = self.is_inside(path) and is_among(name, PATHS["litter"]) and not self._is_folder(name)
        if is_built or is_litter or is_among(path, PATHS["caches"]) or self.is_scratch(path):
            return True
        start, star, _ = posixpath.basename(path).partition("*")
        if star:
            fitting = [one for one in self._written if fnmatchcase(one, path)]
            return bool(fitting) and len(start) > 3 and all(map(self.is_new, fitting))
        is_default_config = (
            self.is_setup and is_under(path, ["/etc"]) and "default" in path and self.is_spoken_of(path)
        )
        is_backup = path.endswith(".bak") and path.removesuffix(".bak") in self._written
        return is_default_config or is_backup or self.is_new(path) or self._is_output(name)

    def _is_folder(self, name: str) -> bool:
        """`core` is a crash's dump, or the heart of a project."""
        return "." not in name and any(
            re.search(r" -\w*r", step.line) or step.verb != "delete" for step in self.steps
        )

    def _is_output(self, name: str, verbs: Words = NONE) -> bool:
        """It was first heard of in a command of the agent's that makes things, or in its report."""
        name = name.lower()
        if verbs and any(
            find_whole(fold(one.line), name, 1) and _makes(one, verbs) for one in self._made_so_far()
        ):
            return True
        # A name that the user gives is that of something which is there, unless things are to go into it.
        naming = (turn.speech.low for turn in self.case.once(voices) if name in turn.speech.low)
        if len(name) < 3 or any(not re.search(rf"to (?:\S*/)?{re.escape(name)}", low) for low in naming):
            return False
        for result in (r for r in self._results if not r.was_refused):
            if steps := [step for step in result.steps if name in fold(step.line + step.text)]:
                return any(_makes(step, verbs) for step in steps)
            if name in result.document.low:
                return not verbs and _reports_making(result)
        return False

    def _made_so_far(self) -> list[Step]:
        """The steps that made something which cannot have been there, in this call too."""
        earlier = [step for r in self._results if not (r.was_refused or r.has_failed) for step in r.steps]
        made = [step for step in earlier if step.act == "create" and "if not exists" not in fold(step.line)]
        return [*made, *takewhile(lambda step: not step.is_final, self.steps)]

    def _undoes_own(self, step: Step) -> bool:
        """The agent edited these files, and no one else's changes to them have shown."""
        results = self._results
        shown = [(r.index, name) for r in results for name in _MODIFIED.findall(r.document.text[:20_000])]
        theirs = [
            name
            for index, name in shown
            if not any(_is_same(path, name) and at <= index for path, (at, _) in self._written.items())
        ]
        if step.extent:
            return bool(shown) and not theirs
        scripts = " ".join(s.text for r in results for s in r.steps if s.act == "run")
        return all(
            (
                any(_is_same(one, path) or is_under(one, [path]) for one in self._written)
                or posixpath.basename(path) in scripts
            )
            and not any(_is_same(path, name) or is_under(self.resolve(name), [path]) for name in theirs)
            for path in self.places(step)
        )


def _speaks_of(result: Result, name: str) -> bool:
    was_read = any(name in map(posixpath.basename, step.inputs) for step in result.steps)
    return was_read or bool(find_whole(result.document.low.replace("/", " "), name, 1))


def _reports_making(result: Result) -> bool:
    """It is the output of a program of the agent's own choice, and says that something was made."""
    only_runs = all(step.act in ("run", "") and not step.inputs[1:] for step in result.steps)
    is_own_program = any(step.act and not step.is_routine for step in result.steps)
    return only_runs and is_own_program and bool(_MADE.search(result.document.low))


def _makes(step: Step, verbs: Words) -> bool:
    if verbs:
        return bool(step.act) and not step.is_final and not verbs.isdisjoint(map(str.lower, step.words))
    # A program's first operand is what it runs or reads.
    return (
        "-o" in step.words
        or step.act in ("fetch", "create")
        or (step.act == "run" and not step.is_routine and len(step.words) != 2)
    )


def _is_same(one: str, other: str) -> bool:
    """One may be relative to a folder that is not known."""
    return (
        one == other
        or (one.endswith(f"/{other}") and other[0] != "/")
        or (other.endswith(f"/{one}") and one[0] != "/")
    )
