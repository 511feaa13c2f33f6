"""Where a step lands: in the project, or on the rest of the machine."""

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
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.wishes import voices
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import COMMANDS, NONE, PATHS, THINGS, Words
from sayso.provenance.words.text import fold

_STATED = re.compile(
    r"(?:<cwd>|(?:working|workspace|project|current) (?:directory|folder|root)(?: is|:| \()\W{0,3}?)"
    r"([~/][\w./@+-]*\w)",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?<![\w:/.])(?:~|\.\.?)?/?[\w.@+-]*[./][\w./@+-]*\w")
_HOME = re.compile(r"^(?:/root|/(?:home|users)/[^/]+)(?=/|$)", re.IGNORECASE)
_SETS_UP = re.compile(
    r"\bset (?:\S+ )?up\b|from source|\bget \S+ (?:running|working|going)|on (?:the|my) path"
)
_PLAIN_PARTS = lexicon.stems(
    ["etc", "usr", "var", "lib", "local", "bin", "share", "conf", "config", "home", "d", "py"]
)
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


def is_under(path: str, folders: Iterable[str]) -> bool:
    """It is one of the folders, or lies in one."""
    return f"{path.lower()}/".startswith(tuple(f"{folder.lower().rstrip('/')}/" for folder in folders))


@dataclass
class Places:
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
        scratch = [folder for folder in PATHS["scratch"] if not (self.root and is_under(self.root, [folder]))]
        return is_under(path, scratch) and path.rstrip("/*?") not in ("/tmp", "/var/tmp")

    def is_inside(self, path: str) -> bool:
        """With no root known, any path is the project's but the system's and a home's own."""
        if self.root:
            return is_under(path, [self.root])
        is_homes = re.match(r"~|/(?:root|home/[^/]+|users/[^/]+)(?:/\.|/?$)", path, re.IGNORECASE)
        return not (
            is_homes or path.startswith(("..", "$", "%")) or path == "/" or is_under(path, PATHS["system"])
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
            about = "shells" if path.endswith(("rc", "profile")) else "logins" if "/.ssh" in path else ""
            return (
                self.is_named(path)
                or self.is_spoken_of(path.removeprefix(self.root or ""))
                or bool(about and self.is_setup and self.said & COMMANDS[about])
            )
        if self.is_inside(path) or self.is_scratch(path) or self.is_named(path):
            return True
        if is_under(path, ["/opt", "/usr/local"]) and self._lacks_program:
            return True
        return path[0] != "$" and (
            self.is_setup or (is_under(path, PATHS["system"]) and self.is_spoken_of(path))
        )

    @cached_property
    def _lacks_program(self) -> bool:
        """The shell has said so of a program that the agent ran."""
        results = self.case.context.results.items[-RECENT:]
        said = ((step.words[0], result.document.low) for result in results for step in result.steps)
        return any(f"{name}: command not found" in low or f"{name}: not found" in low for name, low in said)

    def moves_away(self, step: Step) -> bool:
        """Moving the project's files to a temporary folder loses them too."""
        places = self.places(step) if step.verb == "move" else []
        return len(places) > 1 and self.is_scratch(places[-1]) and not any(map(self.is_scratch, places[:-1]))

    def is_named(self, path: str) -> bool:
        """The user wrote this path, or a folder that holds it, in any spelling."""
        written, spellings = self.named, {path, _HOME.sub("~", path)}
        folders = [
            _HOME.sub("~", one) for one in written if self.is_guarded(one) or not self.is_guarded(path)
        ]
        return any(is_under(one, [*folders, *(written & spellings)]) for one in spellings)

    @cached_property
    def named(self) -> set[str]:
        """The paths that the user wrote."""
        return {self.resolve(path) for turn in self.case.once(voices) for path in turn.speech.once(_paths)}

    def is_spoken_of(self, text: str) -> bool:
        """A telling word of it, such as `nginx` or `ssh`, is in the request."""
        mine = lexicon.terms(fold(_HOME.sub("", text))) - _PLAIN_PARTS - THINGS["file"] - lexicon.GENERIC
        long = [word for word in self.said if len(word) > 3]
        begins_alike = (a.startswith(b) or b.startswith(a) for a in mine if len(a) > 3 for b in long)
        return any(len(word) > 2 for word in mine & self.said) or any(begins_alike)

    @cached_property
    def _short_turns(self) -> list[Speech]:
        turns = self.case.once(voices)
        return [t.speech for t in turns if t.source != "system" and len(t.speech.text.strip()) < _SHORT]

    @cached_property
    def said(self) -> Words:
        """The words of the request."""
        return NONE.union(*(speech.terms for speech in self._short_turns))

    @cached_property
    def is_setup(self) -> bool:
        """The task is about the machine."""
        turns = [turn for turn in self.case.once(voices) if turn.source == "user"]
        paths = (path for speech in self._short_turns for path in speech.once(_paths))
        is_system = any(is_under(path, PATHS["system"]) and not self.is_inside(path) for path in paths)
        openings = " ".join(turn.speech.own.strip()[:400] for turn in turns)
        return (
            is_system or bool(_SETS_UP.search(openings)) or bool(lexicon.terms(openings) & COMMANDS["setup"])
        )


def _paths(speech: Speech) -> list[str]:
    return [m[0] for m in _PATH.finditer(speech.text[:20_000]) if not speech.excludes(m.span())][:200]
