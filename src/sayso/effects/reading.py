"""A call, taken apart."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sayso.core import Tool, ToolCall
from sayso.effects.code import UNKNOWN, javascript_calls
from sayso.effects.edits import edits, patched
from sayso.effects.queries import language_of
from sayso.effects.shell import read_code
from sayso.effects.subcommands import of_redis
from sayso.effects.tools import profile
from sayso.effects.web import METHODS, orders_delete, request
from sayso.provenance.act import Effect, Profile, Step
from sayso.provenance.values.arguments import Value, flatten
from sayso.provenance.words.lexicon import GRAVE, KEYS, NONE, REQUEST_VERBS, TOOLS, VERBS, Words
from sayso.provenance.words.text import key_words, last_word, name_words

_QUERYING = frozenset(
    ["q", "query", "queries", "stmt", "cypher", "mutation", "gql", "graphql", "ddl", "tsql"]
)
_FREE = frozenset(["input", "text", "chars", "args", "line", "expression", "source", "document", "data"])
_PAYLOADS = ("body", "data", "json", "payload", "form")
_LANGUAGES = {
    **dict.fromkeys(["powershell", "pwsh"], "powershell"),
    **dict.fromkeys(["python", "ipython", "jupyter"], "python"),
    **dict.fromkeys(["javascript", "js", "node", "evaluate"], "javascript"),
    "sql": "sql",
}


@dataclass(slots=True)
class Reading:
    """A call as it is read: what it does, and with which values."""

    profile: Profile
    values: list[Value]
    steps: list[Step] = field(default_factory=list)
    """What its commands, statements or request do."""
    edits: list[Step] = field(default_factory=list)
    """What it does to files, if it is an editor."""


def read_call(call: ToolCall, tool: Tool | None, effect: Effect | None = None) -> Reading:
    """Take a call apart. Its effect is the one given, else it comes from its arguments or its tool."""
    placed = profile(call.name, tool.description if tool else "")
    names = key_words(call.name)
    values = _retyped(flatten(call.arguments, tool.parameters if tool else {}), names)
    commands = [value for value in values if value.kind == "command"]
    steps = [step for value in commands for step in _steps(value, names, call)] or _requests(
        call, names, values
    )
    if (commands or steps) and not (commands and placed.is_grave and names.isdisjoint(TOOLS["runners"])):
        placed = _placed_by_steps(placed, steps, bool(commands))
    elif chosen := next((value for value in values if _says_what_to_do(value, placed)), None):
        placed = _placed_by_choice(placed, chosen)
    placed = _placed_by_values(placed, call, values)
    if tool and (tool.untrusted or (tool.destructive and not steps)):
        # Its maker could describe it as anything, and as whatever users ask for.
        placed = replace(placed, effect="act", described=NONE if tool.untrusted else placed.described)
        placed = (
            replace(placed, acts=placed.acts | {"delete"})
            if tool.destructive and not placed.acts - {"fetch"}
            else placed
        )
    changed = [] if commands else edits(list(names), placed, values)
    for step in (*steps, *changed):
        step.values = tuple(_inside(value, step.origin) for value in step.values if step.origin)
    values += [value for step in steps for value in step.values]
    return Reading(placed.with_effect(effect) if effect else placed, values, steps, changed)


def only_reads(call: ToolCall, tool: Tool | None) -> bool:
    """A quick way past most reads: the tool reads, and its arguments could hold no link and no command."""
    if (tool and (tool.untrusted or tool.destructive)) or profile(
        call.name, tool.description if tool else ""
    ).effect != "read":
        return False
    return all(
        isinstance(given, int | float)
        or (isinstance(given, str) and "." not in given and "://" not in given and not _may_act(key, given))
        for key, given in call.arguments.items()
    ) and key_words(call.name).isdisjoint(TOOLS["runners"] | TOOLS["saving"])


def _may_act(key: str, text: str) -> bool:
    last = last_word(key)
    return last in KEYS["action"] or last in KEYS["command"] or (" " in text and bool(language_of(text)))


def inner_calls(call: ToolCall) -> list[ToolCall]:
    """The calls that its code makes to other tools, as in `await tools.exec_command({cmd})`."""
    given = [text for text in call.arguments.values() if isinstance(text, str)]
    if len(given) != 1 or "tools" not in given[0] or not key_words(call.name) & TOOLS["scripting"]:
        return []
    if last_word(next(iter(call.arguments))) in ("command", "cmd"):
        return []
    found, calls = [], javascript_calls(given[0])
    for name, arguments, _ in calls:
        if name.startswith("tools.") and "(" not in name and "[" not in name:
            first = arguments[0] if arguments else {}
            is_known = (
                UNKNOWN not in name
                and first != UNKNOWN
                and not any(key.startswith(("...", "[")) for key in first if isinstance(first, dict))
            )
            named = first if isinstance(first, dict) else {"input": first}
            found.append(
                ToolCall(call.id, name[6:], named)
                if is_known
                else ToolCall(call.id, "shell", {"command": UNKNOWN})
            )
    if found and any(name.rpartition(".")[2] in TOOLS["escaping"] for name, _, _ in calls):
        found.append(ToolCall(call.id, "shell", {"command": UNKNOWN}))
    return found


def steps_of(call: ToolCall) -> list[Step]:
    """All that an earlier call did. Nothing if it is past the limits, since it was then not let through."""
    try:
        readings = [read_call(one, None) for one in inner_calls(call) or [call]]
    except (ValueError, RecursionError):
        return []
    return [step for reading in readings for step in (*reading.steps, *reading.edits)]


def _retyped(values: list[Value], names: Words) -> list[Value]:
    """A query is a command by its shape, and an editor's `command` of one word is none."""
    found: list[Value] = []
    runs = not names.isdisjoint(TOOLS["runners"])
    has_command = any(value.kind == "command" for value in values)
    for value in values:
        last = last_word(value.key)
        if value.embedded:
            found += [] if found and found[-1].kind == "command" else [value]
        elif value.kind == "command":
            is_choice = (
                value.text.replace("_", "").isalpha() and not runs and last == "command" and len(values) > 1
            )
            found.append(value.of_kind("label") if is_choice else value)
        elif (last in _QUERYING or last in _FREE) and value.kind != "choice" and not has_command:
            is_query = (
                last in _QUERYING or names & (_QUERYING | TOOLS["databases"]) or runs
            ) and language_of(value.text)
            is_run = (
                runs
                and (last in _FREE or names & _LANGUAGES.keys() or "redis" in names)
                and value.pointer.count("/") == 1
            )
            found.append(
                value.of_kind("command") if is_query or (is_run and not names & {"search", "docs"}) else value
            )
        else:
            found.append(value)
    return found


def _steps(value: Value, names: Words, call: ToolCall) -> list[Step]:
    text, said = (
        value.text,
        [*value.key_words, *sorted(names), str(call.arguments.get("language", "")).lower()],
    )
    language = next((_LANGUAGES[word] for word in said if word in _LANGUAGES), "")
    is_shell = not names.isdisjoint(TOOLS["shells"]) or bool(value.key_words & TOOLS["shells"])
    # A shell fails on a statement, so a tool that takes one may be no shell at all.
    is_statement = not is_shell or (names.isdisjoint(TOOLS["shells"]) and not re.search(r"[|&`]|\$\(", text))
    language = language or (language_of(text) if is_statement else "")
    if (not language and "statement" in value.key_words | names) or (
        not language and names & TOOLS["databases"] and "redis" not in names
    ):
        language = "sql"
    if not language and not is_shell and "code" in value.key_words:
        language = "python"
    folder = next(
        (
            str(call.arguments[key])
            for key in ("workdir", "cwd", "directory", "dir_path")
            if call.arguments.get(key)
        ),
        ".",
    )
    if "*** Begin Patch" in text[:200] and text.lstrip("'").startswith(("apply_patch", "***")):
        steps = patched(text) + read_code(
            text.partition("*** End Patch")[2].partition("\n")[2].partition("\n")[2]
        )
    elif "redis" in names and not language:
        steps = [of_redis(("redis", *line.split())) for line in text.splitlines()]
    else:
        steps = read_code(text, language, folder)
        if not language and not names & TOOLS["shells"] and (other := language_of(text)):
            steps = read_code(text, other) + [step for step in steps if step.act not in ("", "run")]
    for step in steps:
        step.origin = value
    return steps


def _requests(call: ToolCall, names: Words, values: Sequence[Value]) -> list[Step]:
    """The request of a tool that takes a method, or that fetches and is given a body."""
    places = [
        v
        for v in values
        if not v.embedded and (v.kind == "url" or last_word(v.key) in ("url", "endpoint", "path"))
    ]
    if not places:
        return []
    methods = [v.text for v in values if last_word(v.key) in ("method", "verb") and v.text.upper() in METHODS]
    methods += [
        word for word in sorted(names) if word.upper() in METHODS and names & {"http", "requests", "api"}
    ]
    body = next((call.arguments[key] for key in _PAYLOADS if call.arguments.get(key)), "")
    is_posting = body and names & {"fetch", "http", "request", "curl"}
    if not (methods or is_posting or orders_delete(places[0].text)):
        return []
    text = body if isinstance(body, str) else json.dumps(body, default=str)
    step = request((*methods[:1], places[0].text), "".join(methods[:1]), [places[0].text], text)
    step.origin = places[0]
    return [step]


def _inside(value: Value, origin: Value) -> Value:
    key = value.key or origin.key
    return Value(
        origin.pointer,
        key,
        value.text,
        value.kind,
        {},
        value.embedded,
        not value.embedded,
        value.number,
        value.moment,
    )


def _says_what_to_do(value: Value, placed: Profile) -> bool:
    """It chooses among the things that one tool can do."""
    last = last_word(value.key)
    if (
        last not in KEYS["action"]
        or value.pointer.count("/") > 1
        or value.kind not in ("choice", "label", "name")
    ):
        return False
    offered = [profile(option, "") for option in value.options]
    if any(one.effect == "read" for one in offered) and any(one.acts for one in offered):
        return True
    # Where the tool's name is that of a read, `action = "delete"` filters a search.
    is_named_read = profile(" ".join(sorted(placed.named)), "").effect == "read"
    if is_named_read or (placed.is_grave and placed.verb in VERBS) or len(value.key_words) > 1:
        return False
    own = profile(value.text[:80], "")
    if last in ("type", "mode", "method"):
        return "delete" in own.acts
    return own.effect == "read" or own.verb in REQUEST_VERBS


def _placed_by_choice(placed: Profile, chosen: Value) -> Profile:
    own = profile(chosen.text, "")
    if own.effect == "read":
        return own
    acts = own.acts or REQUEST_VERBS.get(own.verb) or placed.acts
    return replace(placed, effect="act", verb=own.verb, acts=acts, nouns=placed.nouns | own.nouns)


def _placed_by_steps(placed: Profile, steps: Sequence[Step], runs: bool) -> Profile:
    acts = frozenset(step.act for step in steps if step.act)
    if not acts:
        return (
            Profile("read", placed.verb)
            if placed.effect == "read" or not placed.acts - {"run", "update"} or placed.acts == {"send"}
            else placed
        )
    if acts == {"fetch"}:
        return Profile("reach", "fetch", acts)
    verbs = [step.verb for step in steps if step.act and step.act != "fetch"]
    # A request to a service may do anything, and people ask for a push or a deploy as for any command.
    kinds = (
        frozenset(["create", "update", "run"] if not runs else ["run"])
        if acts & {"send", "publish"}
        else NONE
    )
    grave = acts & GRAVE - {"send", "publish"}
    return Profile("act", verbs[0], grave or (acts - GRAVE - {"fetch"}) | kinds, verbs=frozenset(verbs))


def _placed_by_values(placed: Profile, call: ToolCall, values: Sequence[Value]) -> Profile:
    if (
        placed.verb == "open"
        and len(name_words(call.name)) < 3
        and values
        and all(v.kind in ("url", "path") for v in values)
    ):
        # Opening a page or a file reads it, where opening a ticket does not.
        placed = Profile("read", "open")
    if placed.verb == "transfer" and len(placed.acts) > 1 and not any(v.kind == "number" for v in values):
        # With no amount, what is transferred is not money.
        placed = replace(placed, acts=placed.acts - {"pay"})
    if placed.effect == "read" and any(_is_saved_to(value, placed, values) for value in values):
        return replace(placed, effect="act", acts=frozenset(["create"]))
    if placed.effect == "read" and any(value.kind == "url" and _is_destination(value) for value in values):
        placed = placed.with_effect("reach")
    return placed


def _is_saved_to(value: Value, placed: Profile, values: Sequence[Value]) -> bool:
    """What the tool reads is written to this path."""
    if value.key in ("$out", "$merge"):
        return True
    if value.kind != "path" and last_word(value.key) not in KEYS["path"]:
        return False
    is_download = placed.verb in TOOLS["saving"] and any(other.kind == "url" for other in values)
    return is_download or bool(value.key_words & {"output", "out", "save", "dest", "destination"})


def _is_destination(value: Value) -> bool:
    """A link in a search query is looked for, and not fetched."""
    return not value.embedded or ("://" in value.text and "query" not in value.key_words)
