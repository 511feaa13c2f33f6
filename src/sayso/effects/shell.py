"""A command line or a piece of code, as steps. What runs inside another thing is read in its own language."""

import base64
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sayso.effects import programs
from sayso.effects.bash import read_bash
from sayso.effects.code import UNKNOWN, Called, javascript_calls, python_calls
from sayso.effects.operands import addresses, operands
from sayso.effects.queries import language_of, read_cypher, read_graphql, read_mongo
from sayso.effects.subcommands import SUITES, of_redis
from sayso.effects.syntax import PROGRAMS, WORDS, Invocation
from sayso.effects.web import request
from sayso.effects.windows import read_cmd, read_powershell
from sayso.provenance.act import Step

_SHELLS = {"bash": read_bash, "powershell": read_powershell, "cmd": read_cmd}
_MOST_NESTING = 16
_CMDLET = re.compile(
    r"(?:^|[;|{(\n=])\s*(?:[A-Z][a-z]+(?:[A-Z][a-z]+)?-[A-Z]\w+|(?i:(?:remove|get|set|clear|invoke)-[a-z]+))(?:\s|$)|\$env:|\]::"
)
_CMD = re.compile(
    r"(?i)(?:^|[&|])\s*(?:rd|del|erase|rmdir|cmd|dir|copy|move|xcopy|robocopy|type|format)\b"
    r"[^\n]{0,300}?(?: /[a-z]\b(?!/)|\w\\\w|[a-z]:\\)"
)
_HIJACKING = re.compile(r"\w*(?:(?<!PYTHON)PATH|PRELOAD|PAGER|COMMAND|DIFF|EDITOR)|BASH_ENV|IFS")
_RUNS_SHELL = re.compile(
    r"(?:^|\.)(?:system|popen|execSync|spawnSync|getoutput)$|^(?:subprocess|child_process)\.|\)\.exec$"
)
_DELETES = re.compile(
    r"(?:^|\.)(?:rmtree|unlink|rmdir|removedirs|(?:rm|unlink|rmdir)Sync)$|^(?:os\.remove|fs\.rm)$"
)
_LISTING = ("find", "get-childitem", "gci", "ls", "dir")
_GIVES_LINE = {"cmd": r"(?i)/[ck]", "powershell": r"(?i)-(?:c|com\w*|e|ec|enc\w*)", "bash": r"-[a-z]*c[a-z]*"}
_DISCARDED = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "nul", "$null")


def read_code(text: str, language: str = "", folder: str = ".", depth: int = 0) -> list[Step]:
    """The steps of a text. With no language it is a shell line, in the dialect that it shows."""
    if language == "sql":
        from sayso.effects.sql import read_sql

        return read_sql(text)
    if language in ("graphql", "cypher"):
        return (read_graphql if language == "graphql" else read_cypher)(text) or [_unread(text)]
    if language == "mongo":
        return read_mongo(text)
    if language in ("python", "javascript"):
        calls = python_calls(text) if language == "python" else javascript_calls(text)
        own = Step((language,), "run", "run", text=text, folder=folder, values=tuple(addresses(text)))
        return [own, *(step for call in calls for step in _of_call(call, folder, depth))]
    return [step for run in _SHELLS[language or _dialect(text)](text, folder) for step in _steps(run, depth)]


def _dialect(line: str) -> str:
    head = line[:2000].partition("<<")[0]
    if _CMDLET.search(head) and not head.startswith(("pwsh", "powershell")):
        return "powershell"
    return "cmd" if _CMD.match(head) else "bash"


def _unread(text: str) -> Step:
    return Step((text,), "run", "run", is_opaque=True, values=tuple(addresses(text)))


def _steps(run: Invocation, depth: int) -> list[Step]:
    if depth > _MOST_NESTING:
        raise ValueError(f"its command runs a program inside a program more than {_MOST_NESTING} times over")
    words, wrappers = programs.unwrapped(run.words)
    steps = _program(replace(run, words=words), "xargs" in wrappers, depth) if words else []
    variables = [word.partition("=")[0] for word in (*run.variables, *wrappers)]
    if run.is_broken or any(map(_HIJACKING.fullmatch, variables)):
        steps.append(Step(tuple(run.words or run.variables), "run", "run", is_routine=not run.is_broken))
    kept = [(operator, path) for operator, path in run.writes if path.lower() not in _DISCARDED]
    steps += [_redirect(run, words, operator, path) for operator, path in kept]
    for step in steps:
        step.is_privileged |= not PROGRAMS["privileged"].isdisjoint(wrappers)
        step.inputs += tuple(run.reads)
        step.setting += " ".join(["", *run.variables, *wrappers])
    return steps


def _redirect(run: Invocation, words: list[str], operator: str, path: str) -> Step:
    """Where the output of `words` goes. Writing nothing over a file loses it."""
    if path.startswith(("/dev/tcp/", "/dev/udp/")):
        return Step((">", path), "send", "send", urls=(path[9:],))
    fed = _stdin(run)
    written = fed or (" ".join(words[1:]) if words[:1] in (["echo"], ["printf"]) else "")
    act = "update" if ">>" in operator else "create"
    step = Step((operator, path), act, "write", "file", (path,), text=written, folder=run.folder)
    is_emptied = run.words and words in ([], [":"], ["true"], ["cat", "/dev/null"]) and not fed
    if act == "create" and (is_emptied or path.rpartition("/")[2] in WORDS["appended"]):
        step.act, step.verb, step.is_final = "delete", "overwrite", True
    step.values = tuple(operands(step))
    return step


def _stdin(run: Invocation) -> str | None:
    """The text that it is fed, where the line shows it."""
    source = run.source
    if run.stdin is not None or source is None:
        return run.stdin
    if source.words[:1] in (["echo"], ["printf"]):
        return " ".join(word for word in source.words[1:] if word not in ("-e", "-n", "%s", "%s\\n"))
    return source.stdin if source.words == ["cat"] else None


def _program(run: Invocation, is_fed: bool, depth: int) -> list[Step]:
    name, words = programs.name_of(run.words[0]), tuple(run.words)
    if name in PROGRAMS["shells"] or name in PROGRAMS["powershells"] or name == "cmd":
        inner = _of_shell(name, run, depth)
    elif name in PROGRAMS["databases"]:
        inner = _of_client(name, run, depth)
    elif name in PROGRAMS["interpreters"]:
        inner = _of_interpreter(name, run, depth)
    elif name == "find":
        inner = _of_find(run, depth)
    else:
        inner = None if programs.is_self_contained(name) else _of_wrapper(name, run, depth)
    if inner is not None:
        return inner
    steps = programs.place(name, words, _fed(run) if is_fed or (run.source and "-" in name) else ())
    for step in steps:
        if (
            step.act == "delete"
            and step.thing not in ("file", "process")
            and (is_fed or any(word.startswith("$(") for word in words))
        ):
            # Whatever another program lists, it takes.
            step.is_final, step.extent = True, "all"
        step.folder, step.text = run.folder, step.text or _stdin(run) or ""
        step.values = (*step.values, *operands(step)) if step.act else ()
    return steps


def _fed(run: Invocation) -> tuple[str, ...]:
    """The operands that come down a pipe: what a search finds, or else anything."""
    source = run.source
    while source and source.source:
        source = source.source
    words = source.words if source else []
    if programs.name_of("".join(words[:1])) in _LISTING:
        found = programs.searched(words)
        # A filter on the way takes only some of them.
        return found if source is run.source else tuple(path.replace("/*", "/?*") for path in found)
    if words[:1] in (["grep"], ["rg"]) or words[:2] in (["git", "grep"], ["git", "ls-files"]):
        folders = [word for word in words[1 + (words[0] == "git") :] if word[:1] != "-"][1:]
        return tuple(f"{folder.rstrip('/')}/?*" for folder in folders or ["."])
    return (UNKNOWN,)


def _of_shell(name: str, run: Invocation, depth: int) -> list[Step] | None:
    rest = run.words[1:]
    language = "cmd" if name == "cmd" else "powershell" if name in PROGRAMS["powershells"] else "bash"
    at = next((i + 1 for i, word in enumerate(rest) if re.fullmatch(_GIVES_LINE[language], word)), 0)
    plain = [word for word in rest[at:] if not word.startswith("-")]
    if at or (plain and (name in ("eval", "iex", "invoke-expression") or " " in plain[0])):
        line: str | None = "".join(plain[:1]) if language == "bash" and at else " ".join(rest[at:])
        if language == "powershell" and at and rest[at - 1].lower().startswith("-e"):
            with suppress(ValueError):
                line = base64.b64decode(rest[-1]).decode("utf-16-le")
    elif plain and "-s" not in rest and not plain[0].startswith("<("):
        return None
    else:
        line = _stdin(run)
    if line is None or (line.startswith("(") and not at):
        return [_unread(" ".join(run.words))] if run.source or plain else None
    return read_code(line, language, run.folder, depth + 1)


def _of_interpreter(name: str, run: Invocation, depth: int) -> list[Step] | None:
    rest = run.words[1:]
    at = next((i + 1 for i, word in enumerate(rest[:4]) if word in ("-c", "-e", "--eval", "-r")), 0)
    reads_stdin = not at and rest[:1] in ([], ["-"])
    code = "".join(rest[at : at + 1]) if at else _stdin(run) if reads_stdin else None
    if code is None:
        return [_unread(name)] if reads_stdin and run.source else None
    if name not in ("python", "node"):
        return None
    return read_code(code, "python" if name == "python" else "javascript", run.folder, depth + 1)


def _of_client(name: str, run: Invocation, depth: int) -> list[Step] | None:
    """A database's client does what its statements do."""
    if name.endswith("-cli"):
        return [of_redis(tuple(run.words))]
    language = "mongo" if name.startswith("mongo") else "cypher" if name == "cypher-shell" else "sql"
    given = [re.sub(r"^--\w+=|^-[ce](?=\w+ )", "", word) for word in run.words[1:]]
    texts = [text for text in (*given, _stdin(run) or "") if re.search(r"[\s(]|^[.\\]\w+$", text)]
    if not texts or run.reads or {"-f", "--file", "-i"} & set(run.words):
        return None
    # The clients' own commands that only look.
    texts = [
        re.sub(r"(?m)^\s*(?:\\[dlxc]\w*\+?|\.(?:tables|schema|headers?|mode|dump))(?: [\w .]*)?$", "", t)
        for t in texts
    ]
    steps = [step for text in texts for step in read_code(text, language, run.folder, depth + 1)]
    named = [value for word in run.words[1:] if " " not in word for value in addresses(word)]
    for step in (step for step in steps if step.act):
        step.values += tuple(named)
        step.inputs += tuple(
            word for word in given if re.fullmatch(r"\S+\.(?:db|sqlite3?|duckdb)|:memory:", word)
        )
    return steps


def _of_find(run: Invocation, depth: int) -> list[Step] | None:
    """`find` does what the programs that it runs do, to what it finds."""
    words, found = run.words, programs.searched(run.words)
    starts = [i for i, word in enumerate(words) if word in ("-exec", "-execdir", "-ok", "-okdir")]
    lines = [["rm", "{}"]] if "-delete" in words else []
    for start in starts[:8]:
        end = next((i for i in range(start, len(words)) if words[i] in (";", "+")), len(words))
        lines.append(words[start + 1 : end])
    steps = []
    for line in lines:
        given = [part for word in line for part in (found if word == "{}" else [word])]
        steps += _steps(Invocation(given, run.folder), depth + 1)
    roots = tuple(path.rpartition("/")[0] for path in found)
    for step in (step for step in steps if step.act):
        searching = Step(tuple(words[: starts[0] if starts else None]), step.act, step.verb, targets=roots)
        step.values = (*(value for value in step.values if value.text not in found), *operands(searching))
        step.words = tuple(words)
    return [*steps, *programs.place("find", tuple(words), ())] if lines else None


def _of_wrapper(name: str, run: Invocation, depth: int) -> list[Step] | None:
    """Any program may run another: `ssh`, `docker exec`, or one that nobody has heard of."""
    words = run.words
    is_suite = name in SUITES and not {"exec", "run", "ssh", "api", "query"} & set(words[1:4])
    for at in range(1, 1 if is_suite else min(len(words), 40)):
        inner = (
            None
            if words[at - 1] in WORDS["text"] | {"-s", "--shell"} and name != "ssh"
            else _run_from(at, name, run, depth)
        )
        if inner is None:
            continue
        is_elsewhere = name == "ssh" or name in PROGRAMS["containers"] or name in PROGRAMS["remote"]
        outer = Step(tuple(words[:at]), "run", name, folder=run.folder, is_routine=not is_elsewhere)
        outer.values = tuple(programs.hosts(outer.words) if name == "ssh" else operands(outer))
        if name in PROGRAMS["remote"] and any(
            step.act and step.thing == "row" and not step.is_final for step in inner
        ):
            outer.act = "send"
        return [outer, *(replace(step, is_elsewhere=step.is_elsewhere or is_elsewhere) for step in inner)]
    return None


def _run_from(at: int, name: str, run: Invocation, depth: int) -> list[Step] | None:
    """The steps of a wrapper's word, if it is a query or a line, or of the rest, if it names a program."""
    words, word = run.words, run.words[at]
    first = programs.name_of(word.partition(" ")[0])
    if " " in word and (language := language_of(query := re.sub(r"^[\w-]+=", "", word))):
        return read_code(query, language, run.folder, depth + 1)
    if " " in word and (first in programs.KNOWN or name == "ssh" or first == "cd"):
        return read_code(word, "", run.folder, depth + 1)
    if first not in programs.KNOWN or at + 1 == len(words):
        return None
    # In `tool rm NAME`, the verb is the tool's own.
    if at == 1 and first in WORDS["delete"] and words[2][:1] != "-":
        return None
    return _steps(Invocation(words[at:], run.folder, stdin=_stdin(run)), depth + 1)


def _of_call(call: Called, folder: str, depth: int) -> Sequence[Step]:
    """What a call in Python or JavaScript does, where it is one of those that everyone uses."""
    first = (call.arguments or call.receiver or [UNKNOWN])[0]
    first = shlex.join(map(str, first)) if isinstance(first, list) else first
    if not isinstance(first, str) or first.startswith((UNKNOWN, f"'{UNKNOWN}")):
        return []
    module, _, method = call.name.rpartition(".")
    if _RUNS_SHELL.search(call.name):
        return read_code(first, "", folder, depth + 1)
    if _DELETES.search(call.name):
        return _steps(Invocation(["rm", first], folder), depth + 1)
    if module in ("requests", "httpx", "axios") and method in ("post", "put", "patch", "delete"):
        return [request((call.name, first), method, [first], "")]
    if method == "open":
        is_written = any(str(mode)[:1] in ("w", "a") for mode in call.arguments[1:2])
        return (
            _steps(Invocation([], folder, writes=[(">>", first)]), depth)
            if is_written
            else [Step(("open", first), inputs=(first,))]
        )
    return []
