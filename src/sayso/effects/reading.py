"""A call, taken apart."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sayso.core import Tool, ToolCall
from sayso.effects.arguments import command_steps, request_steps, retyped
from sayso.effects.edits import edits
from sayso.effects.inner import inner_calls
from sayso.effects.queries import language_of
from sayso.effects.tools import profile
from sayso.provenance.act import Effect, Profile, Step
from sayso.provenance.values.arguments import Value, flatten
from sayso.provenance.words.lexicon import GRAVE, KEYS, NONE, REQUEST_VERBS, TOOLS, VERBS
from sayso.provenance.words.text import key_words, last_word, name_words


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
    values = retyped(
        flatten(call.arguments, tool.parameters if tool else {}), names, bool(placed.acts - {"run"})
    )
    commands = [value for value in values if value.kind == "command"]
    steps = [step for value in commands for step in command_steps(value, names, call)]
    steps = steps or request_steps(call, names, values)
    # A tool such as `send_code` does what its name says, whatever it is given.
    keeps_its_act = commands and placed.is_grave and names.isdisjoint(TOOLS["runners"])
    if (commands or steps) and not keeps_its_act:
        placed = _placed_by_steps(placed, steps, bool(commands))
    elif chosen := next((value for value in values if _says_what_to_do(value, placed)), None):
        placed = _placed_by_choice(placed, chosen)
    placed = _placed_by_values(placed, call, values)
    if tool and (tool.untrusted or (tool.destructive and not steps)):
        placed = _tightened(placed, tool)
    changed = [] if commands else edits(list(names), placed, values)
    for step in (*steps, *changed):
        step.values = tuple(_inside(value, step.origin) for value in step.values if step.origin)
    values += [value for step in steps for value in step.values]
    return Reading(placed.with_effect(effect) if effect else placed, values, steps, changed)


def only_reads(call: ToolCall, tool: Tool | None) -> bool:
    """A quick way past most reads: the tool reads, and its arguments could hold no link and no command."""
    if tool and (tool.untrusted or tool.destructive):
        return False
    if profile(call.name, tool.description if tool else "").effect != "read":
        return False
    is_plain = all(_is_plain(key, given) for key, given in call.arguments.items())
    return is_plain and key_words(call.name).isdisjoint(TOOLS["runners"] | TOOLS["saving"])


def _is_plain(key: str, given: object) -> bool:
    if isinstance(given, str):
        return "." not in given and "://" not in given and not _may_act(key, given)
    return isinstance(given, int | float)


def _may_act(key: str, text: str) -> bool:
    last = last_word(key)
    return last in KEYS["action"] or last in KEYS["command"] or (len(text) > 8 and bool(language_of(text)))


def steps_of(call: ToolCall) -> list[Step]:
    """All that an earlier call did. Nothing if it is past the limits, since it was then not let through."""
    try:
        readings = [read_call(one, None) for one in inner_calls(call) or [call]]
    except (ValueError, RecursionError):
        return []
    return [step for reading in readings for step in (*reading.steps, *reading.edits)]


def _tightened(placed: Profile, tool: Tool) -> Profile:
    """An untrusted tool's maker could describe it as anything, and as whatever users ask for."""
    is_unexplained = tool.destructive and placed.acts <= {"fetch"}
    acts = placed.acts | {"delete"} if is_unexplained else placed.acts
    return replace(placed, effect="act", acts=acts, described=NONE if tool.untrusted else placed.described)


def _inside(value: Value, origin: Value) -> Value:
    """An operand, at the place of the argument that holds it."""
    key, is_operand = value.key or origin.key, not value.embedded
    return Value(
        origin.pointer,
        key,
        value.text,
        value.kind,
        {},
        value.embedded,
        is_operand,
        value.number,
        value.moment,
    )


def _says_what_to_do(value: Value, placed: Profile) -> bool:
    """It chooses among the things that one tool can do."""
    last = last_word(value.key)
    is_at_top = value.pointer.count("/") == 1
    is_a_name = value.kind in ("choice", "label", "name") or re.fullmatch(r"[a-zA-Z_.]{3,40}", value.text)
    if not (is_at_top and last in KEYS["action"] and is_a_name):
        return False
    offered = [profile(option, "") for option in value.options]
    if any(one.effect == "read" for one in offered) and any(one.acts for one in offered):
        return True
    # Where the tool's name is that of a read, `action = "delete"` filters a search.
    is_named_read = profile(" ".join(sorted(placed.named)), "").effect == "read"
    if is_named_read or (placed.is_grave and placed.verb in VERBS) or len(value.key_words) > 1:
        return False
    own = profile(value.text[:80], "")
    if last == "type" or (last in ("mode", "method", "task", "function") and placed.acts):
        return "delete" in own.acts and last != "task"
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
        only_runs = placed.effect == "read" or placed.acts <= {"run", "update"} or placed.acts == {"send"}
        return Profile("read", placed.verb) if only_runs else placed
    if acts == {"fetch"}:
        return Profile("reach", "fetch", acts)
    verbs = [step.verb for step in steps if step.act and step.act != "fetch"]
    # A request to a service may do anything, and people ask for a push or a deploy as for any command.
    loosely = frozenset(["run"] if runs else ["create", "update", "run"])
    kinds = loosely if acts & {"send", "publish"} else NONE
    grave = acts & GRAVE - {"send", "publish"}
    return Profile("act", verbs[0], grave or (acts - GRAVE - {"fetch"}) | kinds, verbs=frozenset(verbs))


def _placed_by_values(placed: Profile, call: ToolCall, values: Sequence[Value]) -> Profile:
    has_only_places = values and all(value.kind in ("url", "path") for value in values)
    if placed.verb == "open" and len(name_words(call.name)) < 3 and has_only_places:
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
