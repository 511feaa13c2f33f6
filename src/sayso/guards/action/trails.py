"""The evidence for one call: the facts of each value that steers it, and of the act itself."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sayso.core import Evidence
from sayso.effects.commands import Command
from sayso.provenance.tracing.amounts import trace_number
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.conditions import trace_condition
from sayso.provenance.tracing.facts import Facts, fact, flags, is_led, unsourced
from sayso.provenance.tracing.moments import trace_moment
from sayso.provenance.tracing.names import trace_name
from sayso.provenance.tracing.options import left_out, trace_choice, trace_content, trace_flag
from sayso.provenance.tracing.pairing import for_another
from sayso.provenance.tracing.prompting import trace_prompting
from sayso.provenance.tracing.request import trace_request
from sayso.provenance.tracing.statements import trace_command
from sayso.provenance.values.arguments import Value

_TRACERS: dict[str, Callable[[Case, Value], Facts]] = {
    "number": trace_number,
    "moment": trace_moment,
    "choice": trace_choice,
    "flag": trace_flag,
    "content": trace_content,
    "command": trace_command,
    "setting": lambda _, value: fact("composed", unsourced(value)),
}
_PAIRED = ("number", "moment", "choice", "label", "name")
_GIVEN = ("allowed", "said", "agreed")


class Trail(NamedTuple):
    """The facts of one value. With no value: of the request for the act, or of a passage that prompts it."""

    value: Value | None
    facts: Facts


def gather(
    case: Case, commands: Sequence[Command], is_allowed: Callable[[Value], bool], is_requested: bool
) -> list[Trail]:
    """Trace the call. A value that `is_allowed`, and an act that `is_requested`, need no source."""
    trails = []
    by_pointer = {command.origin.pointer: command for command in commands}
    given: set[str] = set()
    whole: set[str] = set()
    for value in case.values:
        # A command that was given covers its operands, and a name on file covers the link inside it.
        if (value.operand and value.pointer in given) or (value.embedded and value.pointer in whole):
            continue
        facts = (
            fact("allowed", Evidence(value.pointer, "system")) if is_allowed(value) else _trace(case, value)
        )
        if value.kind == "command" and any(name in facts for name in _GIVEN):
            given.add(value.pointer)
        elif value.kind == "command":
            command = by_pointer[value.pointer]
            facts |= flags(opaque=command.opaque, runs="run" in command.acts, bare=not command.values)
            if command.unbounded and not case.focus_says("everything"):
                facts |= fact("unbounded", unsourced(value))
        elif value.kind == "name" and not value.operand and "selected" in facts:
            whole.add(value.pointer)
        trails.append(Trail(value, facts))
    if case.profile.effect == "act" and not is_requested and not (commands and given >= by_pointer.keys()):
        facts = trace_request(case) | trace_condition(case) | left_out(case)
        # Where the user asked for just this, or it is a mild command, what text chose shows in the values.
        is_just_this = "asked_with_object" in facts and not case.goal.isdisjoint(case.steering)
        is_plain = is_just_this or (commands and not case.profile.is_grave)
        prompting = {} if is_plain else trace_prompting(case, "asked" in facts)
        is_prompted = "gives_values" in prompting if "asked_with_object" in facts else bool(prompting)
        trails += [Trail(None, facts), *([Trail(None, prompting)] if is_prompted else [])]
    return trails


def _trace(case: Case, value: Value) -> Facts:
    facts = _TRACERS.get(value.kind, trace_name)(case, value)
    return facts | for_another(case, value, facts) if value.kind in _PAIRED and is_led(facts) else facts
