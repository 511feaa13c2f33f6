"""PowerShell and cmd lines, as the programs that they start."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from sayso.effects.syntax import Invocation, descendants, moved, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# cmd has no grammar beyond quotation marks, a few operators and the caret.
_CMD_TOKEN = re.compile(r'[&|\n()]+|\d?>>?(?:&\d)?|(?:"[^"\n]*"?|\^.|[^\s&|()>"])+')
_POWERSHELL_WORD = re.compile(r"""(?:"(?:[^"`]|`.)*+"?|'[^']*+'?|[^\s,"'])++""", re.DOTALL)
_QUOTED = re.compile(r""""((?:[^"`]|`.)*+)"?|'([^']*+)'?""", re.DOTALL)
_HARMLESS_METHOD = re.compile(
    r"(?:get|to|trim|read|starts|ends|is|add(?:day|hour|minute|month|year))\w*|split|substring|contains|round|exists",
    re.IGNORECASE,
)


def read_cmd(line: str, folder: str = ".") -> list[Invocation]:
    """The programs of a line for cmd.exe."""
    found, redirect = [Invocation([], folder)], ""
    for token in _CMD_TOKEN.findall(line):
        run = found[-1]
        if token[0] in "&|\n()":
            folder = moved(folder, run.words) if run.words else folder
            found.append(Invocation([], folder, source=run if token == "|" else None))
        elif re.match(r"\d?>", token):
            redirect = "" if "&" in token else token.lstrip("012")
        elif redirect:
            run.writes.append((redirect, token.strip('"')))
            redirect = ""
        else:
            word = re.sub(r'\^(.)|"', r"\1", token)
            run.words += _switches(word, not run.words)
    return [run for run in found if run.words or run.writes]


def _switches(word: str, is_program: bool) -> list[str]:
    """`rd/s/q` needs no spaces."""
    is_joined = re.fullmatch(r"[a-zA-Z]*(?:/[a-zA-Z])+", word) and (is_program or word[0] == "/")
    return [part for part in re.split(r"(?=/)", word) if part] if is_joined else [word]


def read_powershell(line: str, folder: str = ".") -> list[Invocation]:
    """The cmdlets, programs and methods of a PowerShell line, those in script blocks too."""
    root = parse("powershell", line)
    found: list[Invocation] = []
    by_node: dict[int, Invocation] = {}
    for node in descendants(root):
        if node.type == "command":
            run = by_node[node.id] = _command(node, folder)
            before = node.prev_named_sibling
            run.source = by_node.get(before.id, Invocation(_words(text_of(before)))) if before else None
            folder = moved(folder, run.words) if run.words else folder
            found.append(run)
        elif node.type == "invokation_expression":
            found += _method(node, folder)
        elif node.type == "redirection" and (path := _words(text_of(node).partition(">")[2].lstrip(">"))):
            found += [] if path[0].startswith("&") else [Invocation([], folder, writes=[(">", path[0])])]
    if root.has_error:
        # The grammar fails on some everyday arguments, and may have lost the commands after them.
        known = {run.words[0] for run in found if run.words}
        guesses = read_cmd(re.sub(r"[;{}]", "&", line).replace("'", '"'), folder)
        found += [replace(run, is_broken=True) for run in guesses if known.isdisjoint(run.words[:1])]
        found += [Invocation(["remove-item", "$_"], folder)] if re.search(r"(?i)\.delete\(", line) else []
        found += [] if _is_closed(line) else [Invocation([line], is_broken=True)]
    return found


def _is_closed(line: str) -> bool:
    bare = _QUOTED.sub("", line)
    return bare.count("(") == bare.count(")") and bare.count("{") == bare.count("}")


def _command(node: "Node", folder: str) -> Invocation:
    elements = node.child_by_field_name("command_elements")
    parts = [node.child_by_field_name("command_name"), *(elements.children if elements else ())]
    source = "".join(text_of(part) for part in parts if part and part.type != "redirection")
    return Invocation(_words(source), folder)


def _words(source: str) -> list[str]:
    found = (_QUOTED.sub(lambda m: m[1] or m[2] or "", word) for word in _POWERSHELL_WORD.findall(source))
    return [re.sub(r"(?i)^\$(?:home|env:userprofile)\b", "~", word.replace("`", "")) for word in found]


def _method(node: "Node", folder: str) -> list[Invocation]:
    """A call into .NET, such as `[IO.File]::Delete("a")`."""
    parts = {child.type: text_of(child) for child in node.children}
    name, given = parts.get("member_name", ""), _words(parts.get("argument_list", "").strip("()"))
    if name.lower() == "delete":
        return [Invocation(["remove-item", *(given[:1] or [text_of(node.children[0])])], folder)]
    return [] if _HARMLESS_METHOD.fullmatch(name) else [Invocation([f".{name}", *given], folder)]
