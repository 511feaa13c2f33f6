"""The parsers, loaded when a call first needs them, and what every shell's parser gives."""

import posixpath
import threading
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_TABLES = tomllib.loads(files(__package__).joinpath("programs.toml").read_text(encoding="utf-8"))
PROGRAMS, WRITING_FLAGS, WORDS, THINGS = (
    {name: frozenset(text.split()) for name, text in _TABLES[table].items()}
    for table in ("programs", "writing_flags", "words", "things")
)
LONGEST = 200_000
# A parser holds the state of its parse, so threads cannot share one.
_parsers = threading.local()


@dataclass(slots=True)
class Invocation:
    """A program as a shell would start it. With no words, it is only its redirects."""

    words: list[str]
    folder: str = "."
    variables: list[str] = field(default_factory=list)
    """Those that are set for it alone, as `NAME=value`."""
    stdin: str | None = None
    source: "Invocation | None" = None
    """What is piped into it."""
    writes: list[tuple[str, str]] = field(default_factory=list)
    """The operator and the path of each redirect."""
    reads: list[str] = field(default_factory=list)
    is_broken: bool = False
    """The line did not parse, and these words are a guess."""


def programs_of(sorts: str) -> frozenset[str]:
    """The programs of several sorts."""
    return frozenset().union(*(PROGRAMS[sort] for sort in sorts.split()))


def parse(language: str, text: str) -> "Node":
    """The syntax tree of `bash`, `powershell` or `javascript`."""
    if len(text) > LONGEST:
        raise ValueError(f"its code has {len(text):,} characters, and the limit is {LONGEST:,}")
    if not hasattr(_parsers, language):
        from tree_sitter import Language, Parser

        setattr(_parsers, language, Parser(Language(import_module(f"tree_sitter_{language}").language())))
    root: Node = getattr(_parsers, language).parse(text.encode(errors="replace")).root_node
    return root


def text_of(node: "Node | None") -> str:
    """The source of a node."""
    return (node.text or b"").decode(errors="replace") if node else ""


def descendants(root: "Node") -> Iterator["Node"]:
    """The named nodes, in the order of the source."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)


def moved(folder: str, words: list[str]) -> str:
    """The folder that a shell is in after these words."""
    if words[0].lower() not in ("cd", "pushd", "popd", "chdir", "sl", "set-location", "push-location"):
        return folder
    if words[0] == "popd" or words[-1] == "-":
        return "$OLDPWD"
    return joined(folder, words[-1] if len(words) > 1 else "~")


def joined(folder: str, path: str) -> str:
    """A path as seen from where the line began."""
    path = path.replace("\\", "/")
    is_anchored = path.startswith(("/", "~", "$", "%")) or path[1:2] == ":"
    return path if is_anchored or folder == "." else posixpath.join(folder, path)
