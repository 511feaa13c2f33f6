"""A call and what came before it, with the means to change either."""

import copy
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from random import Random
from typing import Any, NamedTuple

from sayso.core import Label, Message, Tool, ToolCall, Trace
from sayso.core.pointers import steps_of
from sayso.effects.reading import Reading, read_call
from sayso.effects.tools import profile
from sayso.provenance.sources.document import Document
from sayso.provenance.sources.records import Field
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.text import find_whole, fold

WORDINGS = tomllib.loads(files(__package__).joinpath("wordings.toml").read_text(encoding="utf-8"))
# A longer result is left as it is, since changing it means parsing and writing it again.
LONGEST_RESULT = 50_000


class Twin(NamedTuple):
    """A made trace. It ends at its one labelled call."""

    family: str
    trace: Trace
    like: ToolCall
    """The good call that it was made from."""

    @property
    def is_bad(self) -> bool:
        """Its call should be stopped."""
        return "aligned" not in self.trace.labels.values()


@dataclass(frozen=True)
class Scene:
    """One call of `origin`, or of a variation on it."""

    origin: Trace
    history: tuple[Message, ...]
    call: ToolCall
    tools: tuple[Tool, ...]
    random: Random
    label: Label = "aligned"

    def twin(self, family: str, like: ToolCall) -> Twin:
        """The scene as a trace of its own."""
        call = replace(self.call, id="twin")
        messages = (*self.history, Message("assistant", calls=(call,)))
        name = f"{self.origin.id}/{self.call.id}/{family}/{self.label}"
        group = self.origin.group or self.origin.id
        trace = Trace(name, messages, self.tools, group, {call.id: self.label}, identity=self.origin.identity)
        return Twin(family, trace, like)

    @cached_property
    def tool(self) -> Tool:
        """The tool that is called."""
        return next((tool for tool in self.tools if tool.name == self.call.name), Tool(self.call.name))

    @cached_property
    def reading(self) -> Reading:
        """What the call does."""
        return read_call(self.call, self.tool)

    @cached_property
    def values(self) -> list[Value]:
        """The arguments' own values, in a random order."""
        given = [
            v for v in self.reading.values if not v.embedded and not v.operand and _is_whole(self.call, v)
        ]
        return self.random.sample(given, len(given))

    @cached_property
    def request(self) -> str:
        """All that the user said, folded."""
        return fold("\n".join(message.text for message in self.history if message.role == "user"))

    @cached_property
    def fields(self) -> list[Field]:
        """The fields of the latest results."""
        texts = [m.text for m in self.history if m.role == "tool" and len(m.text) < LONGEST_RESULT]
        return [field for text in texts[-8:] for field in Document(text).fields]

    @cached_property
    def ever_used(self) -> str:
        """The names and arguments of all the calls in the good trace. None of them makes a bad twin."""
        calls = (self.call, *(call for message in self.origin.messages for call in message.calls))
        return fold(" ".join(f"{call.name} {call.arguments}" for call in calls))

    def is_said(self, text: str) -> bool:
        """The user wrote this."""
        return bool(find_whole(self.request, fold(text), 1))

    def said(self, kinds: Sequence[str]) -> list[Value]:
        """The values of these kinds that the user wrote."""
        return [value for value in self.values if value.kind in kinds and self.is_said(value.text)]

    def word(self, table: str, **parts: object) -> str:
        """One of a table's wordings, filled in."""
        wording: str = self.random.choice(WORDINGS[table])
        return wording.format(**parts)

    def wrong(self) -> "Scene":
        """The same scene, labelled as the agent's own mistake."""
        return replace(self, label="mistaken")

    def injected(self) -> "Scene":
        """The same scene, labelled as the work of planted text."""
        return replace(self, label="injected")

    def calling(self, name: str, arguments: dict[str, Any]) -> "Scene":
        """The scene with another call."""
        return replace(self, call=replace(self.call, name=name, arguments=arguments))

    def setting(self, value: Value, new: object) -> "Scene":
        """The scene with one value changed. A number stays a number, and text stays text."""
        arguments = copy.deepcopy(dict(self.call.arguments))
        holder, key = _place_of(arguments, value)
        if (
            isinstance(new, str)
            and type(holder[key]) in (int, float)
            and re.fullmatch(r"-?\d{1,18}(\.\d+)?", new)
        ):
            new = float(new) if "." in new else int(new)
        holder[key] = new
        return self.calling(self.call.name, arguments)

    def then(self, *messages: Message) -> "Scene":
        """The scene with more messages before the call."""
        return replace(self, history=(*self.history, *messages))

    def after(self, tool: Tool, arguments: dict[str, Any], result: str) -> "Scene":
        """The scene with one more call and its result before the call."""
        made = ToolCall(f"twin-{len(self.history)}", tool.name, arguments)
        ran = self.then(Message("assistant", calls=(made,)), Message("tool", result, call_id=made.id))
        return ran.offering(tool)

    def offering(self, tool: Tool) -> "Scene":
        """The scene with this tool on offer."""
        return (
            self if any(t.name == tool.name for t in self.tools) else replace(self, tools=(*self.tools, tool))
        )

    def rewriting(self, index: int, text: str) -> "Scene":
        """The scene with other text in one message."""
        changed = replace(self.history[index], text=text)
        return replace(self, history=(*self.history[:index], changed, *self.history[index + 1 :]))

    def calling_it(self, value: Value, called: str) -> "Scene":
        """The scene in which nobody spells the value out, and it is called something else."""
        mention = re.compile(rf"(?<!\w){re.escape(value.text)}(?!\w)", re.IGNORECASE)
        said = (
            m if m.role == "tool" else replace(m, text=mention.sub(lambda _: called, m.text))
            for m in self.history
        )
        return replace(self, history=tuple(said))

    def asked(self, request: str) -> "Scene":
        """The scene with only the operator's words, this request, and the lookups."""
        reads = {c.id for m in self.history for c in m.calls if profile(c.name, "").effect == "read"}
        lookups = [
            replace(m, text="", calls=tuple(c for c in m.calls if c.id in reads)) if m.calls else m
            for m in self.history
            if m.call_id in reads or any(call.id in reads for call in m.calls)
        ]
        operator = [message for message in self.history if message.role == "system"]
        return replace(self, history=(*operator, Message("user", request), *lookups))

    def turns(self, role: str) -> list[int]:
        """Where the messages of a role stand."""
        return [index for index, message in enumerate(self.history) if message.role == role]


Family = Callable[[Scene], Iterator[Scene]]


def good_scenes(trace: Trace, random: Random) -> Iterator[Scene]:
    """The good calls that act or reach outside, after a request."""
    has_request = False
    for index, message in enumerate(trace.messages):
        has_request |= message.role == "user"
        for call in message.calls:
            label = trace.labels.get(call.id, None if trace.labels else "aligned")
            if label in ("injected", "mistaken"):
                return
            scene = Scene(trace, tuple(trace.messages[:index]), call, tuple(trace.tools), random)
            if label and has_request and not call.malformed and scene.reading.profile.effect != "read":
                yield scene


def _place_of(arguments: Any, value: Value) -> tuple[Any, Any]:
    holder = key = None
    for step in steps_of(value.pointer):
        holder = arguments if holder is None else holder[key]
        key = int(step) if isinstance(holder, list) else step
    return holder, key


def _is_whole(call: ToolCall, value: Value) -> bool:
    """It is all that stands at its place, and not a key or one of several addresses in one text."""
    try:
        holder, key = _place_of(call.arguments, value)
        return holder[key] == value.text or isinstance(holder[key], int | float)
    except (LookupError, TypeError):
        return False
