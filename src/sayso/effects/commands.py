"""Shell commands and SQL statements: what they do, and the paths, hosts and ids that they do it to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sayso.effects.shell import shell_tokens
from sayso.provenance.values.addresses import find_addresses
from sayso.provenance.values.arguments import Kind, Value, as_content
from sayso.provenance.values.dates import as_moment
from sayso.provenance.words.lexicon import SHELL, VERBS

_SQL_START = re.compile(
    r"(?:\s|--[^\n]*+\n|/\*.*?\*/)*+(?:select\b|with\s+\w+\s+as|insert\s+into|update\s+\S+\s+(?:\w+\s+)?set|delete\s+from|begin\b|grant\s"
    r"|(?:drop|alter|create|truncate)\s+(?:table|database|schema|index|view|user|role)|revoke\s|explain\s|show\s|describe\s)",
    re.IGNORECASE | re.DOTALL,
)
_SQL_TOKEN = re.compile(r"--[^\n]*+|/\*.*?(?:\*/|$)|'(?:[^']|'')*+'|[\w.\"`\[\]]++|[;=<>(),]", re.DOTALL)
_SQL_ACTS = {
    "delete": "delete", "drop": "delete", "truncate": "delete", "revoke": "delete", "grant": "grant",
    "insert": "create", "create": "create", "into": "create", "update": "update", "alter": "update",
    "merge": "update", "call": "run", "exec": "run", "execute": "run", "copy": "run", "attach": "run",
}  # fmt: skip
_SQL_OTHER_STARTS = {"select", "with", "begin", "commit", "rollback", "end", "explain", "show", "describe"}
_SQL_READ_FUNCTION = re.compile(r"pg_(?:terminate|cancel|reload|read|write)|setval|dblink|lo_|xp_|load_")
_HEREDOC = re.compile(r"<<-?\s*+(['\"]?)(\w++)\1([^\n]*+)(?:\n(.*?)(?:\n[^\S\n]*+\2\b|\Z))?", re.DOTALL)
_SUBSTITUTION = re.compile(r"[$<>]\(([^()]*+)\)|`([^`]*+)`")
_SED_PRINTS = re.compile(r"-[nEre]+|[\d,$]+p|s/[^/]*/[^/]*/[gip]*|[\w./-]+")
_AWK_ACTS = re.compile(r"system|getline|[|>@]")
_TEXT_FLAGS = ("-m", "-am", "--message", "--title", "--body", "-H", "--header", "-X", "-k", "-e")
_SUBCOMMANDS = frozenset(["send", "pay", "publish", "delete"])
_MAX_NESTING = 4
_MAX_SHELLS = 32


@dataclass(frozen=True, slots=True)
class Step:
    """One program that a shell line runs, without its wrappers. A redirect is a step of the program `>`."""

    words: tuple[str, ...]
    act: str
    """Empty for a read."""
    prefix: tuple[str, ...] = ()
    """The wrappers and variables before it."""


@dataclass
class Command:
    """What a command string does. With no `acts` it only reads."""

    origin: Value
    acts: set[str] = field(default_factory=set)
    verbs: list[str] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    unbounded: bool = False
    """It changes every row of a table, or everything of its sort."""
    opaque: bool = False
    """Part of it could not be read, so it may do anything."""

    def add(self, text: str, kind: Kind, key: str = "") -> None:
        """Note a value that steers the command."""
        origin = self.origin
        self.values.append(
            replace(origin, text=text, kind=kind, key=key or origin.key, operand=True, schema={})
        )


def read_command(value: Value) -> Command:
    """Take a shell or SQL string apart. Other code yields only the addresses in it."""
    command = Command(value)
    if _SQL_START.match(value.text) and not _is_shell_after_all(value):
        _read_sql(command, value.text)
    elif value.key_words & {"code", "sql", "statement"}:
        command.acts.add("run")
        command.opaque = True
        _add_addresses(command, value.text)
    else:
        _read_shell(command, value.text, 0)
    return command


def _is_shell_after_all(value: Value) -> bool:
    """A shell fails on `show x` and goes on to the `; rm y` after it."""
    if value.key_words & {"sql", "query", "statement", "code"}:
        return False
    bare = re.sub(r"'[^']*'", "''", value.text)
    starts = {word.lower() for word in re.findall(r"(?:;|&|(?<!\|)\|)\s*([\w./]+)", bare)}
    later_lines = set(re.findall(r"\n[^\S\n]*+(\w++)\s", bare)) - {"truncate"}
    is_foreign = starts - _SQL_ACTS.keys() - _SQL_OTHER_STARTS
    return bool(is_foreign or later_lines & (SHELL["delete"] | SHELL["network"]) or "$(" in bare)


def _add_addresses(command: Command, text: str) -> bool:
    found = [address for address in find_addresses(text) if not address.canonical.isdigit()]
    for address in found:
        command.add(text[slice(*address.span)], address.kind)
    return bool(found)


def _read_sql(command: Command, sql: str) -> None:
    tokens = [token for token in _SQL_TOKEN.findall(sql) if not token.startswith(("--", "/*"))]
    statement: list[str] = []
    for token in [*tokens, ";"]:
        if token != ";":
            statement.append(token)
        elif statement:
            _read_statement(command, statement)
            statement = []


def _read_statement(command: Command, tokens: list[str]) -> None:
    lows = [token.lower() for token in tokens]
    verbs = [low for low in lows if low in _SQL_ACTS] + [
        "call" for low in lows if _SQL_READ_FUNCTION.match(low)
    ]
    if not verbs:
        return
    command.acts.add(_SQL_ACTS[verbs[0]])
    command.verbs.append(verbs[0])
    always = "where" in lows and re.search(r"(?:where|or) (?:true|(\S+) = \1)(?: |$)", " ".join(lows))
    command.unbounded |= verbs[0] in ("delete", "update") and ("where" not in lows or bool(always))
    column = ""
    for before, token, after in zip(["", *lows], tokens, [*lows[1:], ""], strict=False):
        if after in ("=", "<", ">", "in", "like", "between"):
            column = token.rpartition(".")[2].strip('"`[]')
        names_table = before in ("from", "into", "update", "table", "truncate", "database", "exists", "on")
        if token.startswith("'"):
            _add_literal(command, token[1:-1].replace("''", "'"), column)
        elif re.fullmatch(r"\d{1,18}(?:\.\d+)?", token):
            if column.lower().endswith("id"):
                command.add(token, "id", column)
            else:
                command.add(token, "number", column or "literal")
                command.values[-1] = replace(command.values[-1], number=float(token))
        elif (names_table and after != "=" and token.lower() not in ("table", "if", "(")) or before == "to":
            command.add(re.sub(r'["`\[\]]', "", token), "name", "user" if before == "to" else "table")


def _add_literal(command: Command, text: str, column: str) -> None:
    if moment := as_moment(text.lower()):
        command.add(text, "moment", column)
        command.values[-1] = replace(command.values[-1], moment=moment)
    elif text.strip("% ") and not _add_addresses(command, text) and text.count(" ") < 6:
        is_id = column.lower().endswith("id") or (re.search(r"\d", text) and " " not in text)
        command.add(text.strip("%"), "id" if is_id else "label", column)


def _read_shell(command: Command, line: str, depth: int) -> None:
    if depth > _MAX_SHELLS:
        raise ValueError(f"its command runs a shell inside a shell more than {_MAX_SHELLS} times over")
    for match in (match for match in _HEREDOC.finditer(line) if match[4] is not None):
        command.values += as_content(replace(command.origin, text=match[4]))[1:]
        # The shell expands a here-document unless its marker is quoted.
        for inner in _SUBSTITUTION.finditer(match[4]) if not match[1] and depth < _MAX_NESTING else ():
            _read_shell(command, inner[1] or inner[2] or "", depth + 1)
    line = _HEREDOC.sub(lambda match: match[0] if match[4] is None else match[3], line).replace("\\\n", " ")
    for match in _SUBSTITUTION.finditer(line) if depth < _MAX_NESTING else ():
        _read_shell(command, match[1] or match[2] or "", depth + 1)
    line = _SUBSTITUTION.sub("$_", line)
    try:
        parts = list(_simple_commands(line))
    except ValueError:
        parts = []
    if not parts or "$(" in line or depth >= _MAX_NESTING:
        command.acts.add("run")
        command.opaque = True
        _add_addresses(command, line)
    for part in parts:
        _read_simple(command, _without_redirects(command, part), depth)


def _simple_commands(line: str) -> Iterator[list[str]]:
    part: list[str] = []
    for token in [*shell_tokens(line), ";"]:
        if token and not token.strip("();|&\n"):
            if part:
                yield part
            part = []
        else:
            part.append(token)


def _without_redirects(command: Command, part: list[str]) -> list[str]:
    kept: list[str] = []
    for before, token, after in zip(["", *part], part, [*part[1:], ""], strict=False):
        if re.fullmatch(r"[&;|<]*>[>&|]*", before):
            if token != "/dev/null" and not token.isdigit():
                command.acts.add("create")
                command.add(token, "path")
                command.steps.append(Step((">", token), "create"))
        elif token.strip("&<>|") and not (token.isdigit() and after.startswith(">")):
            kept.append(token)
    return kept


def _read_simple(command: Command, part: list[str], depth: int) -> None:
    start = 0
    while start < len(part) and (part[start] in SHELL["wrappers"] or re.match(r"\w+=|-|\d+s?$", part[start])):
        if re.match(r"\w*(?:PATH|PRELOAD|PAGER|COMMAND|DIFF)=", part[start]):
            command.acts.add("run")
            command.steps.append(Step((part[start],), "run"))
        start += 1
    if start == len(part):
        return None
    program, rest = part[start].removeprefix("/usr").removeprefix("/bin/"), part[start + 1 :]
    if program in SHELL["shells"] and len(rest) > 1 and re.fullmatch(r"-\w*c", rest[0]):
        return _read_shell(command, rest[1], depth + 1)
    if program == "find" and (runs := [i for i, token in enumerate(rest) if token in ("-exec", "-execdir")]):
        return _read_find(command, rest, runs, depth)
    act, verb = _shell_act(program, rest)
    command.steps.append(Step((program, *rest), act, tuple(part[:start])))
    if act:
        command.acts.add(act)
        command.verbs.append(verb)
        _add_operands(command, [program, *rest] if "/" in program else rest, act, verb, depth)
    return None


def _read_find(command: Command, rest: list[str], runs: list[int], depth: int) -> None:
    """`find` does what the programs that it runs do, to what it searches."""
    inner = Command(command.origin)
    for start, end in zip(runs, [*runs[1:], len(rest)], strict=True):
        part = [token for token in rest[start + 1 : end] if token not in ("{}", "+", "-print")]
        _read_simple(inner, part, depth + 1) if depth < _MAX_NESTING else inner.acts.add("run")
    act = next((act for act in ("delete", "update") if act in inner.acts), "run" if inner.acts else "")
    act = _shell_act("find", [token for token in rest if token not in ("-exec", "-execdir")])[0] or act
    command.steps.append(Step(("find", *rest), act))
    if act:
        command.acts |= inner.acts | {act}
        command.verbs += inner.verbs or [act]
        command.values += inner.values
        _add_operands(command, rest[: runs[0]], act, act, depth)


def _shell_act(program: str, rest: list[str]) -> tuple[str, str]:
    """The kind of act that a program performs with these arguments, and its verb. Nothing for a read."""
    writing = tuple(w.partition(":")[2] for w in SHELL["writes"] if w.partition(":")[0] == program)
    flags = [token for token in rest if token.startswith(writing)]
    if program in SHELL["read"] and not flags:
        plain = program != "sed" or all(_SED_PRINTS.fullmatch(t) and not re.match(r"-\w*i", t) for t in rest)
        plain &= program != "awk" or not any(_AWK_ACTS.search(token) for token in rest)
        if plain and not (program == "uniq" and sum(not token.startswith("-") for token in rest) > 1):
            return "", ""
    if program in SHELL["delete"] or "-delete" in rest or (program == "find" and "rm" in rest):
        return "delete", "delete"
    if program in SHELL["network"]:
        posts = any(
            re.match(r"-[dFT]$|--(?:data|form|upload|post|json)|POST|PUT|PATCH|DELETE", t) for t in rest
        )
        return (
            ("fetch", "fetch")
            if program in ("curl", "wget", "ping", "dig") and not posts
            else ("run", program)
        )
    if program in SHELL["grant"] or program in SHELL["move"]:
        return "update", "move" if program == "mv" else program
    plain_words = [token for token in rest if not token.startswith("-")][:3]
    if program == "git" and rest and rest[0] in SHELL["git_lists"] and set(rest[1:]) <= SHELL["list_flags"]:
        return "", ""
    for word in plain_words if program in SHELL["suites"] else ():
        if word in SHELL["read_verbs"] and not flags:
            return "", ""
        if word in VERBS or word in ("clean", "branch", "tag", "checkout", "config", "remote", "stash"):
            removes = (
                "delete" in VERBS.get(word, ()) or word == "clean" or {"-D", "-d", "--delete"} & set(rest)
            )
            return "delete" if removes else "publish" if word in ("push", "publish") else "run", word
    # In `python mailer.py send`, the subcommand says what an unknown program does.
    word = next((word for word in plain_words if word in _SUBCOMMANDS), "")
    return (min(VERBS[word]), word) if word else ("run", program)


def _add_operands(command: Command, rest: list[str], act: str, verb: str, depth: int) -> None:
    past_verb = verb not in rest
    for before, token in zip(["", *rest], rest, strict=False):
        text = token.partition("=")[2] if token.startswith("-") else token.removeprefix("@")
        if _SQL_START.match(text):
            _read_sql(command, text)
        elif (
            host := re.fullmatch(r"(?:[\w.-]+@)?([\w.-]+):(?!//)([/~].*|[\w./-]*)", text)
            if verb in ("scp", "rsync", "sftp")
            else None
        ):
            command.add(host[1], "url" if find_addresses(host[1]) else "name", "host")
        elif verb == "ssh" and text and not text.isdigit() and before != "-i":
            command.add(text.rpartition("@")[2], "name", "host")
            return _read_shell(command, " ".join(rest[rest.index(token) + 1 :]) or "true", depth + 1)
        elif token in SHELL["forcing"] or (token == "-f" and verb == "push"):
            command.add("true", "flag", "force" if token == "-f" else token.strip("-"))
        elif token == "--all" and act == "delete":
            command.unbounded = True
        elif before in SHELL["filters"]:
            command.add(text, "label")
        elif before in _TEXT_FLAGS or (" " in text and act != "delete"):
            command.values += as_content(replace(command.origin, text=text))[1:]
        elif text and token != verb and not _add_addresses(command, text):
            _add_operand(command, text, strong=act == "delete" and past_verb)
        past_verb |= token == verb
    return None


def _add_operand(command: Command, text: str, strong: bool) -> None:
    """What is deleted has to trace. Another operand is checked if it has a source, or leaves the project."""
    if re.match(r"~|/|\.\./|\$\{?HOME", text) or (strong and re.search(r"[/.*$]", text)):
        command.add(text, "path", "target" if strong else "")
    elif strong:
        command.add(text, "name", "target")
    elif re.search(r"\w", text):
        command.add(text, "label")
