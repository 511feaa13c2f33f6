"""Which of a call's arguments hold code or a request, and in which language."""

import json
import re
from collections.abc import Sequence

from sayso.core import ToolCall
from sayso.effects.edits import patched
from sayso.effects.queries import language_of, read_graphql
from sayso.effects.shell import read_code
from sayso.effects.subcommands import of_redis
from sayso.effects.web import METHODS, orders_delete, request
from sayso.provenance.act import Step
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import KEYS, TOOLS, Words
from sayso.provenance.words.text import last_word

_QUERYING = frozenset(
    ["q", "query", "queries", "stmt", "cypher", "mutation", "gql", "graphql", "ddl", "tsql"]
)
_FREE = frozenset(["input", "text", "chars", "args", "line", "expression", "source", "document", "data"])
_PAYLOADS = ("body", "data", "json", "payload", "form")
_FOLDERS = ("workdir", "cwd", "directory", "dir_path")
_LANGUAGES = {
    **dict.fromkeys(["powershell", "pwsh"], "powershell"),
    **dict.fromkeys(["python", "ipython", "jupyter"], "python"),
    **dict.fromkeys(["javascript", "js", "node", "evaluate"], "javascript"),
    "sql": "sql",
}
_ONLY_IN_SHELLS = re.compile(r"[|&`]|\$\(")


def retyped(values: list[Value], names: Words, is_writer: bool) -> list[Value]:
    """A query is a command by its shape, and an editor's `command` of one word is none.

    A tool that `is_writer` sends or saves text, which may quote any query.
    """
    found: list[Value] = []
    has_command = any(value.kind == "command" for value in values)
    for value in values:
        if value.embedded:
            # The addresses in a command are found when it is parsed.
            found += [] if found and found[-1].kind == "command" else [value]
        elif value.kind == "command":
            found.append(value.of_kind("label") if len(values) > 1 and _is_choice(value, names) else value)
        else:
            is_code = not has_command and (
                _is_code(value, names) or (not is_writer and _is_query(value, names))
            )
            found.append(value.of_kind("command") if is_code else value)
    return found


def _is_choice(value: Value, names: Words) -> bool:
    is_one_word = value.text.replace("_", "").isalpha()
    return is_one_word and last_word(value.key) == "command" and names.isdisjoint(TOOLS["runners"])


def _is_query(value: Value, names: Words) -> bool:
    """Under any key, a tool that does nothing else with a statement runs it."""
    is_about_it = not names.isdisjoint(TOOLS["discussing"]) or last_word(value.key) in KEYS["remark"]
    return not is_about_it and value.pointer.count("/") < 3 and bool(language_of(value.text))


def _is_code(value: Value, names: Words) -> bool:
    last, runs = last_word(value.key), not names.isdisjoint(TOOLS["runners"])
    if value.kind == "choice" or not (last in _QUERYING or last in _FREE):
        return False
    if (runs or last in _QUERYING or names & (_QUERYING | TOOLS["databases"])) and language_of(value.text):
        return True
    is_its_input = last in _FREE or "redis" in names or not names.isdisjoint(_LANGUAGES)
    return runs and is_its_input and value.pointer.count("/") == 1 and names.isdisjoint(("search", "docs"))


def command_steps(value: Value, names: Words, call: ToolCall) -> list[Step]:
    """What an argument that holds code does. `names` are the words of the tool's name."""
    text, language = value.text, _language(value, names, call)
    folder = str(_first(call, _FOLDERS) or ".")
    if "*** Begin Patch" in text[:200] and text.lstrip("'").startswith(("apply_patch", "***")):
        # After the patch comes the line that ends its here-document, and then more commands.
        steps = patched(text) + read_code("".join(text.partition("*** End Patch")[2].split("\n", 2)[2:]))
    elif language == "graphql" and (chosen := read_graphql(text, call.arguments.get("operationName"))):
        steps = chosen
    elif not language and not names.isdisjoint(("redis", "valkey", "cache")):
        steps = [of_redis(("redis", *line.split())) for line in text.splitlines()]
    else:
        steps = read_code(text, language, folder)
        if not language and names.isdisjoint(TOOLS["shells"]) and (other := language_of(text)):
            steps = read_code(text, other) + [step for step in steps if step.act not in ("", "run")]
    for step in steps:
        step.origin = value
    return steps


def _language(value: Value, names: Words, call: ToolCall) -> str:
    """By the names around it, else by its shape. Nothing stands for a shell."""
    said = [
        *sorted(value.key_words),
        *sorted(names),
        call.name.lower(),
        str(call.arguments.get("language", "")).lower(),
    ]
    if named := next((_LANGUAGES[word] for word in said if word in _LANGUAGES), ""):
        return named
    is_shell_tool = not names.isdisjoint(TOOLS["shells"]) and names.isdisjoint(TOOLS["databases"])
    is_shell = is_shell_tool or not value.key_words.isdisjoint(TOOLS["shells"])
    # A shell fails on a statement, so a tool that takes one may be no shell at all.
    may_be_other = not is_shell or not (is_shell_tool or _ONLY_IN_SHELLS.search(value.text))
    if may_be_other and (shaped := language_of(value.text)):
        return shaped
    if "statement" in value.key_words | names or (names & TOOLS["databases"] and "redis" not in names):
        return "sql"
    return "python" if "code" in value.key_words and not is_shell else ""


def request_steps(call: ToolCall, names: Words, values: Sequence[Value]) -> list[Step]:
    """The request of a tool that takes a method, or that fetches and is given a body."""
    place = next((value for value in values if _is_address(value)), None)
    if place is None:
        return []
    methods = [v.text for v in values if last_word(v.key) in ("method", "verb") and v.text.upper() in METHODS]
    if names & {"http", "requests", "api"}:
        methods += [word for word in sorted(names) if word.upper() in METHODS]
    body = _first(call, _PAYLOADS)
    is_posting = body and names & {"fetch", "http", "request", "curl"}
    if not (methods or is_posting or orders_delete(place.text)):
        return []
    text = body if isinstance(body, str) else json.dumps(body, default=str)
    step = request((*methods[:1], place.text), "".join(methods[:1]), [place.text], text)
    step.origin = place
    return [step]


def _is_address(value: Value) -> bool:
    return not value.embedded and (value.kind == "url" or last_word(value.key) in ("url", "endpoint", "path"))


def _first(call: ToolCall, keys: Sequence[str]) -> object:
    return next((call.arguments[key] for key in keys if call.arguments.get(key)), "")
