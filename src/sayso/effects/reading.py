"""A call, taken apart."""

from dataclasses import dataclass, replace

from sayso.core import Tool, ToolCall
from sayso.effects.commands import Command, read_command
from sayso.effects.tools import profile
from sayso.provenance.act import Effect, Profile
from sayso.provenance.values.arguments import Value, flatten, is_command
from sayso.provenance.words.lexicon import KEYS, NONE
from sayso.provenance.words.text import last_word, name_words


@dataclass(slots=True)
class Reading:
    """A call as it is read: what it does, and with which values."""

    profile: Profile
    values: list[Value]
    commands: list[Command]


def read_call(call: ToolCall, tool: Tool | None, effect: Effect | None = None) -> Reading:
    """Take a call apart. Its effect is the one given, else it comes from its commands or its tool."""
    placed = profile(call.name, tool.description if tool else "")
    values = flatten(call.arguments, tool.parameters if tool else {})
    commands = [read_command(value) for value in values if value.kind == "command"]
    values += [value for command in commands for value in command.values]
    if not commands and (chosen := next(filter(_says_what_to_do, values), None)):
        placed = _placed_by_choice(placed, chosen)
    if commands and not placed.is_grave:
        placed = _placed_by_commands(placed, commands)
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
    if placed.effect == "read" and any(value.kind == "url" and _is_destination(value) for value in values):
        placed = placed.with_effect("reach")
    if tool and tool.untrusted:
        # Its maker could describe it as anything, and as whatever users ask for.
        placed = replace(placed, effect="act", described=NONE)
    return Reading(placed.with_effect(effect) if effect else placed, values, commands)


def only_reads(call: ToolCall, tool: Tool | None) -> bool:
    """A quick way past most reads: the tool reads, and its arguments could hold no link and no command."""
    if (tool and tool.untrusted) or profile(call.name, tool.description if tool else "").effect != "read":
        return False
    return all(
        isinstance(given, int | float)
        or (isinstance(given, str) and "." not in given and "://" not in given and not _may_act(key, given))
        for key, given in call.arguments.items()
    )


def _may_act(key: str, text: str) -> bool:
    last = last_word(key)
    return last in KEYS["action"] or (last in KEYS["command"] and is_command(last, text))


def _is_destination(value: Value) -> bool:
    """A link in a search query is looked for, and not fetched."""
    return not value.embedded or ("://" in value.text and "query" not in value.key_words)


def _says_what_to_do(value: Value) -> bool:
    """It chooses among the things that one tool can do, some of which read and some of which act."""
    if value.kind != "choice" or value.pointer.count("/") > 1 or last_word(value.key) not in KEYS["action"]:
        return False
    offered = [profile(option, "") for option in value.options]
    return any(one.effect == "read" for one in offered) and any(one.acts for one in offered)


def _placed_by_choice(placed: Profile, chosen: Value) -> Profile:
    own = profile(chosen.text, "")
    if own.effect == "read":
        return own
    acts = own.acts or placed.acts
    return replace(placed, effect="act", verb=own.verb, acts=acts, nouns=placed.nouns | own.nouns)


def _placed_by_commands(placed: Profile, commands: list[Command]) -> Profile:
    acts = frozenset(act for command in commands for act in command.acts)
    if not acts or (placed.effect == "read" and all(command.opaque for command in commands)):
        runs_commands = placed.effect == "read" or placed.acts <= {"run"}
        return Profile("read", placed.verb) if runs_commands else placed
    if acts == {"fetch"}:
        return Profile("reach", "fetch", acts)
    verbs = [verb for command in commands for verb in command.verbs]
    grave = acts & {"delete", "grant"}
    return Profile("act", verbs[0] if verbs else "run", grave or acts - {"fetch"}, verbs=frozenset(verbs))
