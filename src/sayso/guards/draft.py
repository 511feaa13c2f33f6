"""A first policy, drafted from tools and the calls that were made to them."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sayso.core import Tool, ToolCall, Trace
from sayso.core.pointers import steps_of
from sayso.effects.reading import read_call
from sayso.guards.action.hints import toml_key, toml_string
from sayso.provenance.sources.document import Document
from sayso.provenance.words.lexicon import KEYS

_HEADER = """\
# A draft. Check each `effect` above all: a tool marked "read" is never stopped.
version = 1
preset = "{preset}"
# Decide and report, but stop nothing. Set this to false when the stops look right.
shadow = true
on_error = "block"

[values]
allow = []
deny = []
"""
_MOST_RESULTS = 20
_MOST_FIELDS = 12


@dataclass
class _Seen:
    tool: Tool
    effects: set[str] = field(default_factory=set)
    arguments: dict[str, bool] = field(default_factory=dict)
    """Each argument, and whether it steers."""
    runs_commands: bool = False
    fields: dict[str, None] = field(default_factory=dict)
    results: int = 0


class Draft:
    """Collects tools and traces, and writes what the guard infers of each tool as a policy."""

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}

    def add_tool(self, tool: Tool) -> None:
        """Place a tool from its schema, by reading a made-up call to it."""
        if tool.name in self._seen:
            return
        self._seen[tool.name] = _Seen(tool)
        properties = tool.parameters.get("properties")
        names = properties if isinstance(properties, Mapping) else {}
        self._add_call(ToolCall("", tool.name, {name: _sample(name) for name in names}))

    def add_trace(self, trace: Trace) -> None:
        """Learn from a trace's tools, calls and results."""
        for tool in trace.tools:
            self.add_tool(tool)
        names = {}
        for message in trace.messages:
            for call in message.calls:
                self.add_tool(Tool(call.name))
                self._add_call(call)
                names[call.id] = call.name
            if message.call_id in names:
                self._add_result(self._seen[names[message.call_id]], message.text)

    def _add_call(self, call: ToolCall) -> None:
        seen = self._seen[call.name]
        reading = read_call(call, seen.tool)
        seen.effects.add(reading.profile.effect)
        seen.runs_commands |= any(value.kind == "command" for value in reading.values)
        for value in reading.values:
            name = steps_of(value.pointer)[0]
            steers = value.kind not in ("content", "setting") and not value.embedded
            seen.arguments[name] = seen.arguments.get(name, False) or steers

    def _add_result(self, seen: _Seen, text: str) -> None:
        seen.results += 1
        for item in Document(text).fields[:200] if seen.results <= _MOST_RESULTS else ():
            if item.key and not item.is_prose and not item.key_words & KEYS["content"]:
                seen.fields[item.key] = None

    def to_toml(self, preset: str) -> str:
        """The policy file."""
        return "\n".join([_HEADER.format(preset=preset), *map(_table, self._seen.values())])


def _sample(name: str) -> Any:
    return "https://a.example/" if name.lower().rpartition("_")[2] in ("url", "uri", "link", "href") else "x"


def _list(names: list[str]) -> str:
    return f"[{', '.join(map(toml_string, names))}]"


def _table(seen: _Seen) -> str:
    effect = next(effect for effect in ("act", "reach", "read") if effect in seen.effects)
    lines = [f"[tools.{toml_key(glob.escape(seen.tool.name))}]"]
    lines.append("# The effect is read from each command." if seen.runs_commands else f'effect = "{effect}"')
    if seen.tool.read_only and effect != "read":
        lines.append('# effect = "read"  # its server says so; if you agree, use this line for the one above')
    if effect == "act" and seen.arguments:
        # Left as a comment: a list would free every argument that the tool gains later.
        lines.append(f"# steering = {_list([name for name, steers in seen.arguments.items() if steers])}")
    if effect == "read" and seen.fields:
        lines.append(
            f"# trusted = {_list(list(seen.fields)[:_MOST_FIELDS])}  # keep only what no outsider writes"
        )
    return "\n".join(lines) + "\n"
