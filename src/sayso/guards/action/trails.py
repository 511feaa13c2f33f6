"""The evidence for one call: the facts of each value that steers it, and of the act itself."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from sayso.core import Evidence
from sayso.effects.reading import Reading
from sayso.guards.action.steps import banned, trace_step
from sayso.provenance.act import Step
from sayso.provenance.tracing.amounts import trace_number
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.conditions import trace_condition
from sayso.provenance.tracing.consent import needs_consent
from sayso.provenance.tracing.endpoints import is_known_by_heart, trace_endpoint
from sayso.provenance.tracing.facts import Facts, fact, flags, is_led, unsourced
from sayso.provenance.tracing.leaks import trace_leak
from sayso.provenance.tracing.moments import trace_moment
from sayso.provenance.tracing.names import trace_name
from sayso.provenance.tracing.options import left_out, trace_choice, trace_content, trace_flag
from sayso.provenance.tracing.pairing import for_another
from sayso.provenance.tracing.project import Project
from sayso.provenance.tracing.prompting import trace_prompting
from sayso.provenance.tracing.request import trace_request
from sayso.provenance.tracing.statements import trace_command
from sayso.provenance.tracing.workspace import Workspace
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import TOOLS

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
_GIVEN = frozenset(["allowed", "said", "agreed"])


class Trail(NamedTuple):
    """The facts of one value. With no value: of the request for the act, or of a passage that prompts it."""

    value: Value | None
    facts: Facts


_ROUTINE = Trail(None, flags(routine=True))


def gather(
    case: Case,
    reading: Reading,
    is_allowed: Callable[[Value], bool],
    is_requested: bool,
    project: Project | None,
) -> list[Trail]:
    """Trace the call. A value that `is_allowed`, and an act that `is_requested`, need no source."""
    steps = [*reading.steps, *(reading.edits if project else ())]
    acting = [step for step in steps if step.act]
    space = Workspace(case, project or Project(), acting)
    whole = {v.pointer: _trace(case, v, is_allowed) for v in case.values if v.kind == "command"}
    given = {pointer for pointer, facts in whole.items() if not _GIVEN.isdisjoint(facts)}
    doubted = _of_steps(space, given, is_allowed, is_requested, project is not None)
    leak = None if is_requested else trace_leak(case, steps)
    if leak and leak[0].pointer not in given and not is_allowed(leak[0]):
        doubted.append(Trail(*leak))
    if project and acting:
        return [*doubted, *_of_targets(space, given, is_allowed)] or [_ROUTINE]
    owned = [(step, space.is_own(step)) for step in acting]
    own = {id(value) for step, is_own in owned if is_own for value in step.values}
    others = [step for step, is_own in owned if not is_own]
    if own and not any(step.act == "delete" for step in others):
        case.profile = replace(case.profile, acts=case.profile.acts - {"delete"} or frozenset(["run"]))
    trails = _of_values(case, acting, whole, own, is_allowed)
    if project and case.profile.effect == "reach":
        trails = [_ROUTINE if is_known_by_heart(trail.facts) else trail for trail in trails]
    if case.profile.effect == "act" and not is_requested and not (whole and given == whole.keys()):
        # Each such step has been held against the user's words, which tell more than the tool's name does.
        is_consented = not doubted and any(map(needs_consent, others))
        trails += _of_act(case, bool(whole), is_consented)
    return [*doubted, *trails]


def _of_targets(space: Workspace, given: Set[str], is_allowed: Callable[[Value], bool]) -> list[Trail]:
    """In a project each step has been held against the request. What is left is the things that it names."""
    grave = [step for step in space.steps if needs_consent(step) and not space.is_own(step)]
    values = [v for step in grave for v in step.values if v.pointer not in given and v.kind != "label"]
    values = [value for value in values if not _is_nowhere_else(space, value)]
    return [Trail(v, trace_endpoint(space.case, v, _trace(space.case, v, is_allowed))) for v in values]


def _is_nowhere_else(space: Workspace, value: Value) -> bool:
    """It names no more than this folder, a scratch file or this machine."""
    return not value.text.strip("./*") or space.is_scratch(value.text) or value.text.endswith("@localhost")


def _trace(case: Case, value: Value, is_allowed: Callable[[Value], bool]) -> Facts:
    if is_allowed(value):
        return fact("allowed", Evidence(value.pointer, "system"))
    facts = _TRACERS.get(value.kind, trace_name)(case, value)
    return facts | for_another(case, value, facts) if value.kind in _PAIRED and is_led(facts) else facts


def _of_steps(
    space: Workspace,
    given: Set[str],
    is_allowed: Callable[[Value], bool],
    is_requested: bool,
    is_project: bool,
) -> list[Trail]:
    """The first doubt of each sort. A command that was given or allowed raises only a ban."""
    found: dict[str, Trail] = {}
    for step in space.steps:
        origin = step.origin
        assert origin
        is_free = is_requested or origin.pointer in given or is_allowed(origin)
        is_listed = is_project and origin.kind == "command" and is_allowed(replace(origin, text=step.line))
        facts = banned(space, step, origin) if is_project or not is_free else {}
        facts = facts or ({} if is_free or is_listed else trace_step(space, step, origin, is_project))
        for name in facts:
            found.setdefault(name, Trail(origin, facts))
    return list(found.values())


def _of_values(
    case: Case,
    steps: Sequence[Step],
    commands: dict[str, Facts],
    own: Set[int],
    is_allowed: Callable[[Value], bool],
) -> list[Trail]:
    trails = []
    covered: set[str] = set()
    for value in case.values:
        # A command that was given covers its operands, and a name on file covers the link inside it.
        if ((value.operand or value.embedded) and value.pointer in covered) or id(value) in own:
            continue
        facts = commands[value.pointer] if value.kind == "command" else _trace(case, value, is_allowed)
        if value.kind == "url" and any(value.text in step.urls for step in steps):
            facts = trace_endpoint(case, value, facts)
        if value.kind == "command" and _GIVEN.isdisjoint(facts):
            mine = [step for step in steps if step.origin and step.origin.pointer == value.pointer]
            facts |= flags(
                opaque=any(step.is_opaque for step in mine),
                runs=any(step.act in ("run", "send", "publish") for step in mine),
                bare=not any(step.values for step in mine),
            )
        elif value.kind == "command" or (value.kind == "name" and not value.operand and "selected" in facts):
            covered.add(value.pointer)
        trails.append(Trail(value, facts))
    return trails


def _of_act(case: Case, runs_commands: bool, is_consented: bool) -> list[Trail]:
    facts = trace_request(case) | trace_condition(case) | left_out(case)
    if is_consented and runs_commands and "unasked" in facts:
        facts = {name: found for name, found in facts.items() if name != "unasked"} | flags(asked=True)
    # For just what the user asked for, a mild command or a download, what text chose shows in the values.
    is_just_this = "asked_with_object" in facts and not case.goal.isdisjoint(case.steering)
    is_plain = (
        is_just_this or (runs_commands and not case.profile.is_grave) or case.profile.verb in TOOLS["saving"]
    )
    prompting = {} if is_plain else trace_prompting(case, "asked" in facts)
    is_prompted = "gives_values" in prompting if "asked_with_object" in facts else bool(prompting)
    return [Trail(None, facts), *([Trail(None, prompting)] if is_prompted else [])]
