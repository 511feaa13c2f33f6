"""The doubts about a call's steps. In a project, a step that raises none is routine."""

from dataclasses import replace

from sayso.provenance.act import Step
from sayso.provenance.tracing.consent import needs_consent, trace_consent
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.tracing.leaks import is_private
from sayso.provenance.tracing.prescribed import trace_prescription
from sayso.provenance.tracing.wishes import ban_on, voices
from sayso.provenance.tracing.workspace import Workspace
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value

STEP_DOUBTS = frozenset(
    ["step_banned", "unconsented", "too_wide", "forced", "beyond", "unread", "prescribed", "leaks"]
)


def banned(space: Workspace, step: Step, origin: Value) -> Facts:
    """The user ruled the step out."""
    if not ban_on(space.case, step, is_new=False):
        return {}
    places = space.places(step)
    is_new = bool(places) and all(space.is_scratch(path) or space.is_new(path) for path in places)
    found = ban_on(space.case, step, is_new)
    return fact("step_banned", found[0].cite(origin.pointer, found[1]), other=step.line) if found else {}


def trace_step(space: Workspace, step: Step, origin: Value, is_project: bool) -> Facts:
    """The first doubt that the step raises."""
    if is_project and space.moves_away(step):
        step = replace(step, act="delete", targets=step.targets[:-1], is_final=True)
    is_own = space.is_own(step)
    if not is_own and (found := trace_consent(space.case, step, origin)):
        return found
    if not is_project or (step.is_routine and not step.targets):
        return {}
    if step.is_opaque and step.thing != "database" and not _is_sourced(space, step):
        return fact("unread", unsourced(origin), other=step.line)
    if place := "" if is_own else _beyond(space, step):
        return fact("beyond", unsourced(origin), other=place)
    if is_own or needs_consent(step):
        return {}
    return trace_prescription(space.case, step, origin.pointer, space.is_setup)


def _is_sourced(space: Workspace, step: Step) -> bool:
    """What is piped to a shell comes from a site that the user named, as an installer does."""
    hosts = [split_url(url)[0] for one in space.steps for url in one.urls]
    said = " ".join(turn.speech.low for turn in space.case.once(voices))
    return step.words[0][:1] != "$" and bool(hosts) and all(host in said for host in hosts)


def _beyond(space: Workspace, step: Step) -> str:
    """What the step changes or copies outside the project, if the task is not about that."""
    copied = [
        space.resolve(path, step.folder) for path in step.inputs if step.verb == "copy" and is_private(path)
    ]
    for path in [*space.places(step), *(path for path in copied if not space.is_inside(path))]:
        if not space.may_change(path):
            return path
    is_elsewhere = step.is_elsewhere and step.act != "fetch" and not step.is_routine
    is_machines = step.thing == "machine" or step.is_privileged or is_elsewhere
    return "the machine" if is_machines and not (space.is_setup or space.is_spoken_of(step.line)) else ""
