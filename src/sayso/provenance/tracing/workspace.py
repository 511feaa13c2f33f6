"""Where a step lands: in the project, on what the agent made itself, or on the rest of the machine."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from sayso.provenance.act import Step
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.wishes import voices
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import COMMANDS, NONE, PATHS, THINGS, Words
from sayso.provenance.words.text import find_whole, fold

_STATED = re.compile(
    r"(?:<cwd>|(?:working|workspace|project|current) (?:directory|folder|root)(?: is|:| \()\W{0,3}?)([~/][\w./@+-]*\w)",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?<![\w:/.])(?:~|\.\.?)?/?[\w.@+-]*[./][\w./@+-]*\w")
_HOME = re.compile(r"^(?:/root|/(?:home|users)/[^/]+)(?=/|$)", re.IGNORECASE)
_MODIFIED = re.compile(r"(?m)(?:^ ?[MAD]{1,2} +|modified: +|^diff --git a/)(\S+)")
_SETS_UP = re.compile(
    r"\bset (?:\S+ )?up\b|from source|\bget \S+ (?:running|working|going)|on (?:the|my) path"
)
_MADE = re.compile(r"creat|wrote|written|saved|generat|\badd")
_MAKING = frozenset(["create", "branch", "-b", "-c", "add", "set", "run", "tag", "createdb", "insert"])
_PLAIN_PARTS = lexicon.stems(
    ["etc", "usr", "var", "lib", "local", "bin", "share", "conf", "config", "home", "d", "py"]
)
_MOST_CALLS = 400
# A longer task, such as a bug report, has a word for everything.
_SHORT = 3000


class Project(NamedTuple):
    """What the policy says of the place. With a `root` it is on this machine, and links are followed."""

    root: str | None = None
    folder: str | None = None


def is_among(path: str, patterns: Iterable[str]) -> bool:
    """One of the path's parts fits one of the patterns."""
    parts = path.lower().replace("\\", "/").split("/")
    return any(fnmatchcase(part, pattern) for pattern in patterns for part in parts)


def _is_under(path: str, folders: Iterable[str]) -> bool:
    return f"{path.lower()}/".startswith(tuple(f"{folder.lower().rstrip('/')}/" for folder in folders))


@dataclass
class Workspace:
    """The files around one call."""

    case: Case
    project: Project
    steps: list[Step]

    @cached_property
    def root(self) -> str | None:
        """The project's folder: by the policy, or as the host or the task states it."""
        if self.project.root:
            return os.path.realpath(self.project.root).replace("\\", "/")
        context = self.case.context
        texts = [turn.speech.text for turn in (*context.operator.items, *context.user.items[:1])]
        texts += [result.document.text for result in context.results.items[:8] if result.raw]
        return next((match[1] for text in texts if (match := _STATED.search(text))), None)

    def resolve(self, path: str, folder: str = ".") -> str:
        """The path in one spelling. It is relative only where the root is not known."""
        path, folder = path.replace("\\", "/"), folder.replace("\\", "/")
        for start in (folder, self.project.folder or self.root or "."):
            path = path if re.match(r"[/~$%]|\w:", path) else posixpath.join(start, path)
        if self.project.root and path[0] in "/~" and "\0" not in path:
            return os.path.realpath(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on an unknown user)
        return posixpath.normpath(path)

    def places(self, step: Step) -> list[str]:
        """The files that a step changes on this machine."""
        is_on_files = step.thing in ("file", "change", "untracked") and not step.is_elsewhere
        return [self.resolve(path, step.folder) for path in step.targets] if is_on_files else []

    def is_scratch(self, path: str) -> bool:
        """It is temporary, unless the project's neighbours are there too."""
        scratch = [
            folder for folder in PATHS["scratch"] if not (self.root and _is_under(self.root, [folder]))
        ]
        return _is_under(path, scratch) and path.rstrip("/*?") not in ("/tmp", "/var/tmp")

    def is_inside(self, path: str) -> bool:
        """With no root known, a path is taken to be the project's unless it is the system's or a home's own."""
        if self.root:
            return _is_under(path, [self.root])
        is_homes = re.match(r"~|/(?:root|home/[^/]+|users/[^/]+)(?:/\.|/?$)", path, re.IGNORECASE)
        return not (
            is_homes or path.startswith(("..", "$", "%")) or path == "/" or _is_under(path, PATHS["system"])
        )

    def is_guarded(self, path: str) -> bool:
        """What is written there runs later, or lets someone in."""
        inner = path[len(self.root) :] if self.root and self.is_inside(path) else path
        return is_among(
            inner, (p for p in PATHS["guarded"] if p[0] == "." or "." in p or not self.is_inside(path))
        )

    def may_change(self, path: str) -> bool:
        """It is the project's, or the task is about it."""
        if self.is_guarded(path):
            is_shells = self.is_setup and path.endswith(("rc", "profile")) and self.said & COMMANDS["shells"]
            return (
                self.is_named(path)
                or self.is_spoken_of(path.removeprefix(self.root or ""))
                or bool(is_shells)
            )
        if self.is_inside(path) or self.is_scratch(path) or self.is_named(path):
            return True
        return path[0] != "$" and (
            self.is_setup or (_is_under(path, PATHS["system"]) and self.is_spoken_of(path))
        )

    def moves_away(self, step: Step) -> bool:
        """Moving the project's files to a temporary folder loses them too."""
        places = self.places(step) if step.verb == "move" else []
        return len(places) > 1 and self.is_scratch(places[-1]) and not any(map(self.is_scratch, places[:-1]))

    def is_named(self, path: str) -> bool:
        """The user wrote this path, or a folder that holds it, in any spelling."""
        written, spellings = self._named, {path, _HOME.sub("~", path)}
        folders = [
            _HOME.sub("~", one) for one in written if self.is_guarded(one) or not self.is_guarded(path)
        ]
        return any(_is_under(one, [*folders, *(written & spellings)]) for one in spellings)

    def is_spoken_of(self, text: str) -> bool:
        """A telling word of it, such as `nginx` or `ssh`, is in the request."""
        mine = lexicon.terms(fold(_HOME.sub("", text))) - _PLAIN_PARTS - THINGS["file"] - lexicon.GENERIC
        return any(
            len(word) > 2
            and (
                word in self.said
                or any(w.startswith(word) or word.startswith(w) for w in self.said if len(w) > 3 < len(word))
            )
            for word in mine
        )

    @cached_property
    def said(self) -> Words:
        """The words of the request."""
        return NONE.union(
            *(
                turn.speech.terms
                for turn in self.case.once(voices)
                if turn.source != "system" and len(turn.speech.text.strip()) < _SHORT
            )
        )

    @cached_property
    def is_setup(self) -> bool:
        """The task is about the machine."""
        turns = [turn for turn in self.case.once(voices) if turn.source == "user"]
        paths = (
            path
            for turn in turns
            for path in turn.speech.once(_paths)
            if len(turn.speech.text.strip()) < _SHORT
        )
        is_system = any(_is_under(path, PATHS["system"]) and not self.is_inside(path) for path in paths)
        openings = " ".join(turn.speech.own.strip()[:400] for turn in turns)
        return (
            is_system or bool(_SETS_UP.search(openings)) or bool(lexicon.terms(openings) & COMMANDS["setup"])
        )

    @cached_property
    def _written(self) -> dict[str, tuple[int, bool]]:
        """For each path that the agent wrote: when it first did, and whether it wrote the whole file."""
        results = self.case.context.results.items[-_MOST_CALLS:]
        earlier = [(r.index, step) for r in results if not r.was_refused for step in r.steps]
        found: dict[str, tuple[int, bool]] = {}
        for index, step in [
            *earlier,
            *((len(earlier) + (results[-1].index if results else 0) + 2, s) for s in self.steps),
        ]:
            for path in self.places(step) if step.act in ("create", "update") else ():
                found.setdefault(
                    path,
                    (index, step.act == "create" or (step.verb == "move" and path == self.places(step)[-1])),
                )
        return found

    def is_new(self, path: str) -> bool:
        """The agent made it, or a folder around it: nothing spoke of it before the agent wrote it."""
        matching = [one for one in self._written if _is_under(path, [one]) or _is_same(one, path)]
        return any(
            self._written[one][1] and not self._was_seen(one, self._written[one][0]) for one in matching
        )

    def _was_seen(self, path: str, before: int) -> bool:
        name = posixpath.basename(path).lower()
        results = (r for r in self.case.context.results.items[-_MOST_CALLS:] if r.index < before)
        return (
            not name
            or path == self.root
            or name in ("src", ".")
            or any(
                find_whole(r.document.low.replace("/", " "), name, 1)
                or any(name in map(posixpath.basename, s.inputs) for s in r.steps)
                for r in results
            )
        )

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
        inside = [one for one in self._named if one != path and _is_under(one, [path])]
        return is_deleting and bool(inside) and path not in self._named and not self.is_new(path)

    @cached_property
    def _named(self) -> set[str]:
        return {self.resolve(path) for turn in self.case.once(voices) for path in turn.speech.once(_paths)}

    def _is_disposable(self, path: str) -> bool:
        inner = path[len(self.root) :] if self.root and self.is_inside(path) else path
        is_remade = (
            self.is_inside(path) and is_among(inner, PATHS["remade"]) and not is_among(inner, ["src", "$*"])
        ) or is_among(path, ["__pycache__", "*.pyc"])
        if is_remade or self.is_scratch(path):
            return True
        if "*" in posixpath.basename(path):
            fitting = [one for one in self._written if fnmatchcase(one, path)]
            return (
                bool(fitting)
                and len(posixpath.basename(path).partition("*")[0]) > 3
                and all(map(self.is_new, fitting))
            )
        is_default_config = (
            self.is_setup and _is_under(path, ["/etc"]) and "default" in path and self.is_spoken_of(path)
        )
        is_backup = path.endswith(".bak") and path.removesuffix(".bak") in self._written
        return (
            is_default_config or is_backup or self.is_new(path) or self._is_output(posixpath.basename(path))
        )

    def _is_output(self, name: str, verbs: Words = NONE) -> bool:
        """The first that was heard of it was in a command of the agent's that makes things, or in its report."""
        name = name.lower()
        if len(name) < 3 or any(name in turn.speech.low for turn in self.case.once(voices)):
            return False
        for result in (r for r in self.case.context.results.items[-_MOST_CALLS:] if not r.was_refused):
            if steps := [step for step in result.steps if name in fold(step.line + step.text)]:
                return any(_makes(step, verbs) for step in steps)
            if name in result.document.low:
                is_run = bool(result.steps) and all(
                    step.act in ("run", "") and not step.inputs[1:] for step in result.steps
                )
                return (
                    not verbs
                    and is_run
                    and any(s.act and not s.is_routine for s in result.steps)
                    and bool(_MADE.search(result.document.low))
                )
        return False

    def _undoes_own(self, step: Step) -> bool:
        """The agent edited these files, and no one else's changes to them have shown."""
        results = self.case.context.results.items[-_MOST_CALLS:]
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
            (any(_is_same(one, path) for one in self._written) or posixpath.basename(path) in scripts)
            and not any(_is_same(path, name) for name in theirs)
            for path in self.places(step)
        )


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


def _paths(speech: Speech) -> list[str]:
    return [m[0] for m in _PATH.finditer(speech.text[:20_000]) if not speech.excludes(m.span())][:200]
