"""A POSIX shell line, as the programs that it starts."""

import re
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import TYPE_CHECKING

from sayso.effects.syntax import Invocation, moved, parse, text_of
from sayso.effects.windows import read_cmd

if TYPE_CHECKING:
    from tree_sitter import Node

_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_LEAVES = frozenset(["word", "raw_string", "command_name", "number", "comment", "string_content"])
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r"\\([$`\"\\])")
_BRACES = re.compile(r"\{([^{}\s]*,[^{}\s]*)\}")
_BACKTICKS = re.compile(r"(?<!\\)`([^`]+)`")
_MOST_READINGS = 32


@dataclass(slots=True)
class _Shell:
    """The state that a subshell does not hand back."""

    folder: str
    last: Invocation | None = None
    is_piping: bool = False


def read_bash(line: str, folder: str = ".") -> list[Invocation]:
    """Every program that the line could start, those in substitutions and functions too."""
    root = parse("bash", line)
    found = _Walk().through(root, folder)
    if root.has_error:
        # A shell runs the lines before the one that it cannot parse, and the parser may have lost them.
        guesses = read_cmd(line.replace(";", "&").replace("'", '"'), folder)
        found += [replace(guess, is_broken=True) for guess in guesses] or [Invocation([line], is_broken=True)]
    return found


class _Walk:
    def __init__(self) -> None:
        self._found: list[Invocation] = []
        self._by_node: dict[int, Invocation] = {}
        self._variables = {"HOME": ["~"], "PWD": ["."], "TMPDIR": ["/tmp"]}

    def through(self, root: "Node", folder: str) -> list[Invocation]:
        stack = [(root, _Shell(folder))]
        while stack:
            node, shell = stack.pop()
            kind = node.type
            if kind in ("|", "|&"):
                shell.is_piping = True
            elif kind == "command":
                self._command(node, shell)
            elif kind.endswith("_redirect"):
                self._redirect(node, shell)
            elif kind in ("variable_assignment", "for_statement"):
                self._assignment(node, shell)
            elif kind in _SUBSHELLS:
                shell = replace(shell) if kind == "subshell" else _Shell(shell.folder)
            stack += [(c, shell) for c in reversed(node.children) if c.type not in _LEAVES or c.child_count]
        return self._found

    def _command(self, node: "Node", shell: _Shell) -> None:
        named = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        run = Invocation([word for part in named for word in self._words(part)], shell.folder)
        run.variables = [text_of(c) for c in node.children if c.type == "variable_assignment"]
        run.source = shell.last if shell.is_piping else None
        shell.last, shell.is_piping = run, False
        shell.folder = moved(shell.folder, run.words) if run.words else shell.folder
        self._by_node[node.id] = run
        self._found.append(run)

    def _assignment(self, node: "Node", shell: _Shell) -> None:
        name = text_of(node.child_by_field_name("name") or node.child_by_field_name("variable"))
        given = [word for part in node.children_by_field_name("value") for word in self._words(part)]
        if not (node.parent and node.parent.type == "command"):
            # Either branch of a condition may have set it.
            self._variables[name] = [*self._variables.get(name, ()), *given][-_MOST_READINGS:]
            self._found.append(Invocation([], shell.folder, [name]))

    def _redirect(self, node: "Node", shell: _Shell) -> None:
        run = self._owner(node, shell)
        if node.type == "heredoc_redirect":
            parts = {child.type: text_of(child) for child in node.children if child.type.startswith("here")}
            run.stdin = parts.get("heredoc_body", "")
            run.words += [w for part in node.children_by_field_name("argument") for w in self._words(part)]
            # The grammar finds `$(…)` in a document that the shell expands, and not backticks.
            for inner in (
                _BACKTICKS.findall(run.stdin) if parts.get("heredoc_start", "").isidentifier() else ()
            ):
                self._found += read_bash(inner, shell.folder)
        elif node.type == "herestring_redirect":
            run.stdin = " ".join(self._words(node.children[-1]))
        elif places := node.children_by_field_name("destination"):
            operator = next(child.type for child in node.children if not child.is_named)
            paths = self._words(places[0])
            # The grammar takes the words after a redirect for more destinations.
            run.words += [word for part in places[1:] for word in self._words(part)]
            if ">" not in operator:
                run.reads += paths
            elif not (operator == ">&" and places[0].type == "number"):
                run.writes += [(operator, path) for path in paths]

    def _owner(self, redirect: "Node", shell: _Shell) -> Invocation:
        node = redirect.parent
        node = node.parent if node and node.type == "heredoc_redirect" else node
        node = node.child_by_field_name("body") if node and node.type == "redirected_statement" else node
        while node and node.type in ("list", "pipeline", "negated_command"):
            node = node.children[-1]
        if node and node.id in self._by_node:
            return self._by_node[node.id]
        self._found.append(Invocation([], shell.folder))
        return self._found[-1]

    def _words(self, node: "Node") -> list[str]:
        """What a word may stand for. What is known only when the line runs keeps its `$`."""
        kind, raw = node.type, text_of(node)
        if kind in ("word", "command_name") and node.child_count == 0:
            return [_ESCAPE.sub(r"\1", raw) if "\\" in raw else raw]
        if kind == "raw_string":
            return [raw[1:-1]]
        if kind == "ansi_c_string":
            return [raw[2:-1].encode(errors="replace").decode("unicode_escape", errors="replace")]
        if kind in ("simple_expansion", "expansion"):
            return self._variables.get(raw.strip("${} ")) or [raw]
        if kind == "command_substitution":
            inner = raw.strip("$()` ")
            return ["/tmp/$$" if inner.startswith("mktemp") else "." if inner == "pwd" else f"$({inner})"]
        if kind == "string":
            return self._quoted(node)
        if kind in ("concatenation", "command_name"):
            return [word for whole in _each([*map(self._words, node.children)]) for word in _unbraced(whole)]
        return [raw]

    def _quoted(self, node: "Node") -> list[str]:
        # The grammar leaves line breaks out of a string's parts, so the text between them is cut by place.
        raw, at, parts = node.text or b"", 1, []
        for child in (c for c in node.named_children if c.type != "string_content"):
            parts += [[_unescaped(raw[at : child.start_byte - node.start_byte])], self._words(child)]
            at = child.end_byte - node.start_byte
        return _each([*parts, [_unescaped(raw[at:-1])]])


def _unescaped(raw: bytes) -> str:
    return _QUOTED_ESCAPE.sub(r"\1", raw.decode(errors="replace"))


def _each(parts: list[list[str]]) -> list[str]:
    return ["".join(choice) for choice in islice(product(*parts), _MOST_READINGS)]


def _unbraced(word: str) -> list[str]:
    pieces = _BRACES.split(word) if len(word) < 300 and '"' not in word else [word]
    return _each([piece.split(",") if i % 2 else [piece] for i, piece in enumerate(pieces)])
