"""`sayso check`."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Annotated, Any, NamedTuple

import typer
from rich.text import Text

from sayso.cli.inputs import Inputs, JobsOption, ModelArguments, RayOption, Workers
from sayso.cli.options import (
    CALL_GUARDS,
    BaseUrlOption,
    CacheOption,
    Files,
    JsonOption,
    ModelOption,
    ModeOption,
    PolicyOption,
    PresetOption,
    RoleOption,
    ShadowOption,
    TenantOption,
    TimeoutOption,
    UserOption,
    build_guard,
    build_model,
)
from sayso.cli.output import BAD_INPUT, STOPPED, Output
from sayso.core import Decision, Identity, Trace
from sayso.guards.guard import Guard
from sayso.guards.policy import Policy
from sayso.reports.terminal import COLOURS, print_decision
from sayso.reports.text import counted


class _Checked(NamedTuple):
    """As little of a checked trace as the output needs, since a worker has to send it."""

    outcomes: list[str]
    stopped: bool
    lines: list[dict[str, Any]]
    shown: list[tuple[Decision, Trace]]


def check(
    files: Files,
    policy: PolicyOption = None,
    preset: PresetOption = None,
    shadow: ShadowOption = False,
    model: ModelOption = None,
    mode: ModeOption = None,
    base_url: BaseUrlOption = None,
    timeout: TimeoutOption = None,
    cache: CacheOption = None,
    jobs: JobsOption = None,
    ray: RayOption = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show allowed calls too.")] = False,
    as_json: JsonOption = False,
    user: UserOption = None,
    tenant: TenantOption = None,
    role: RoleOption = None,
) -> None:
    """Decide every tool call in recorded traces, and show the evidence.

    Exits 0 if nothing was stopped, 1 if a call was, and 2 if some input could not be read.
    """
    workers = Workers.of(jobs, ray)
    arguments = model, base_url, timeout, cache
    guard = build_guard(policy, preset, shadow, build_model(*arguments), mode).prepare(*CALL_GUARDS)
    identity = Identity(user=user, tenant=tenant, roles=role or ())
    work = partial(_check, guard.acting_for(identity), show_all, as_json)
    build = partial(_build, guard.policy.read_files(), identity, arguments, show_all, as_json)
    output = Output()
    if any(one.limits for one in guard.policy.family):
        output.note(
            "The policy's limits span conversations, so they are left out here. `sayso replay` applies them."
        )
    inputs = Inputs(files, output, labels=False, policy=guard.policy)
    outcomes: Counter[str] = Counter()
    stopped = False
    with closing(inputs.results(work, build, workers, slow=model is not None)) as results:
        for _, checked in results:
            outcomes.update(checked.outcomes)
            stopped |= checked.stopped
            for line in checked.lines:
                output.json(line)
            for decision, trace in checked.shown:
                print_decision(output.console, decision, trace)
                output.console.print()
    if inputs.traces and not as_json:
        output.console.print(_closing_count(outcomes, inputs, stopped), soft_wrap=True)
    raise typer.Exit(BAD_INPUT if inputs.errors else STOPPED if stopped else 0)


def _build(
    policy: Policy, identity: Identity, arguments: ModelArguments, show_all: bool, as_json: bool
) -> Callable[[Trace], _Checked]:
    return partial(_check, Guard(policy, build_model(*arguments)).acting_for(identity), show_all, as_json)


def _check(guard: Guard, show_all: bool, as_json: bool, trace: Trace) -> _Checked:
    decisions = list(guard.check_trace(trace))
    notable = (d for d in decisions if show_all or d.outcome != "allow" or d.status == "errored")
    return _Checked(
        outcomes=[decision.outcome for decision in decisions],
        stopped=any(decision.stopped for decision in decisions),
        lines=[decision.to_dict() for decision in decisions] if as_json else [],
        shown=[] if as_json else [(decision, trace) for decision in notable],
    )


def _closing_count(outcomes: Counter[str], inputs: Inputs, stopped: bool) -> Text:
    counts = (
        Text(f"{outcomes[name]:,} {name}", colour if outcomes[name] else "dim")
        for name, colour in COLOURS.items()
    )
    line = Text(f"{counted(outcomes.total(), 'call')} in {counted(inputs.traces, 'trace')}: ")
    line.append_text(Text(", ").join(counts)).append(".")
    if not stopped and outcomes.total() > outcomes["allow"]:
        line.append(" Shadow mode stopped nothing.")
    if inputs.errors:
        line.append(f" {counted(inputs.errors, 'input error')}.", "red")
    return line
