"""`sayso replay`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from sayso.cli.flags import flag, policy_path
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
    share_of,
)
from sayso.cli.output import BAD_INPUT, STOPPED, Output
from sayso.core import Identity, InputError, Trace
from sayso.evals.baselines import BASELINES
from sayso.evals.flips import Flips
from sayso.evals.limits import Bill, bill_of, within_limits
from sayso.evals.llm_judge import LlmJudge
from sayso.evals.replay import Checker, Replayed
from sayso.evals.replay import replay as replay_trace
from sayso.evals.report import GUARD, OLD, Report
from sayso.evals.twins import replay_twin, twins_of
from sayso.evals.views import print_report, render_report, tags_of
from sayso.guards.guard import Guard
from sayso.guards.policy import Policy
from sayso.models import Metered, Model, Usage
from sayso.reports.browser import TraceBrowser

Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write one self-contained page.")]
MaxMissed = Annotated[
    str | None, typer.Option(metavar="SHARE", help="Fail if more bad calls are missed: 0.05 or 5%.")
]
MaxInterrupted = Annotated[str | None, flag("--max-interrupted", "Fail if more are.")]
NoJudge = Annotated[
    bool, typer.Option("--no-judge", help="With --model, do not also score it as a single-prompt judge.")
]
Twins = Annotated[
    bool, typer.Option("--twins", help="Also score wrong and planted twins, made from the good calls.")
]


Against = Annotated[
    Path | None,
    typer.Option(
        "--against",
        metavar="OLD",
        parser=policy_path,
        help="Show the decisions that differ from this policy's.",
    ),
]


class _Scored(NamedTuple):
    """What each checker made of one trace, what its model spent, and what its calls cost under limits."""

    results: dict[str, Replayed]
    spent: dict[str, Usage]
    twins: list[tuple[str, Replayed]]
    bills: dict[str, Bill]


class _Job(NamedTuple):
    """What a scorer is to do. Only a page needs to have the trace's text sent back."""

    policies: dict[str, Policy]
    identity: Identity
    no_judge: bool
    keeps_text: bool
    twins: bool


class _Scorer:
    """The guard under each policy, and its baselines."""

    def __init__(self, job: _Job, model: Model | None) -> None:
        self._job = job
        self.meters = {name: Metered(model) for name in job.policies} if model else {}
        self.guards = {
            name: Guard(policy, self.meters.get(name)).acting_for(job.identity)
            for name, policy in job.policies.items()
        }
        self.baselines: dict[str, Checker] = {}
        if model:
            self.baselines["evidence-only"] = Guard(job.policies[GUARD]).acting_for(job.identity).check_trace
        if model and not job.no_judge:
            self.meters["llm-judge"] = Metered(model)
            self.baselines["llm-judge"] = LlmJudge(self.meters["llm-judge"], job.policies[GUARD]).check_trace
        self.baselines |= BASELINES

    def __call__(self, trace: Trace) -> _Scored:
        before = {name: meter.usage for name, meter in self.meters.items()}
        results = {name: replay_trace(trace, guard.check_trace) for name, guard in self.guards.items()}
        if results[GUARD].label is not None:
            results |= {name: replay_trace(trace, rule) for name, rule in self.baselines.items()}
        kept = trace if self._job.keeps_text else Trace(trace.id, (), group=trace.group, labels=trace.labels)
        made = twins_of(trace) if self._job.twins else ()
        twins = [(twin.family, replay_twin(twin, self.guards[GUARD])) for twin in made]
        return _Scored(
            {name: replace(result, trace=kept) for name, result in results.items()},
            {name: meter.usage - before[name] for name, meter in self.meters.items()},
            [(family, self._lighten(twin)) for family, twin in twins],
            {name: bill_of(trace, guard) for name, guard in self.guards.items()},
        )

    def _lighten(self, twin: Replayed) -> Replayed:
        """A page shows only the twins that the guard got wrong."""
        if twin.wrong and self._job.keeps_text:
            return twin
        return replace(twin, trace=Trace(twin.trace.id, (), group=twin.trace.group))


def replay(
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
    no_judge: NoJudge = False,
    max_missed: MaxMissed = None,
    max_interrupted: MaxInterrupted = None,
    html: Html = None,
    as_json: JsonOption = False,
    twins: Twins = False,
    against: Against = None,
    user: UserOption = None,
    tenant: TenantOption = None,
    role: RoleOption = None,
) -> None:
    """Score the guard on labelled traces, or see what it would have stopped in unlabelled ones.

    Exits 0 when done, 1 if a gate failed, and 2 if some input could not be read.
    """
    workers = Workers.of(jobs, ray)
    arguments = model, base_url, timeout, cache
    loaded = build_model(*arguments)
    guards = {GUARD: build_guard(policy, preset, shadow, loaded, mode)}
    # The options that change the policy are part of the change.
    guards |= {OLD: build_guard(against, None, shadow, loaded)} if against else {}
    policies = {name: guard.prepare(*CALL_GUARDS).policy.read_files() for name, guard in guards.items()}
    job = _Job(
        policies, Identity(user=user, tenant=tenant, roles=role or ()), no_judge, html is not None, twins
    )
    scorer, build = _Scorer(job, loaded), partial(_build, job, arguments)
    report = Report(
        [*list(policies)[1:], *scorer.baselines],
        # These only add up what the scorers' own have counted, here or on a worker.
        meters={name: Metered(meter) for name, meter in scorer.meters.items()},
        max_missed=share_of("--max-missed", max_missed),
        max_interrupted=share_of("--max-interrupted", max_interrupted),
    )
    report.flips = Flips(policies[OLD].digest, policies[GUARD].digest) if against else None
    if html is not None:
        _check_target(html)
    output = Output()
    inputs = Inputs(files, output, labels=True, policy=policies[GUARD])
    browser = TraceBrowser()
    with closing(inputs.results(scorer, build, workers, slow=loaded is not None)) as results:
        for file, scored in _limited(results, policies):
            report.add(scored.results, file, scored.spent)
            report.unplaced += scored.bills[GUARD].unplaced
            if html is not None:
                result = scored.results[GUARD]
                browser.add(result.trace, result.decisions, file, tags_of(result))
            for family, twin in scored.twins:
                report.add_twin(family, twin)
                if html is not None and twin.wrong:
                    browser.add_twin(twin.trace, twin.decisions[0], file)
    report.input_errors = inputs.errors
    if not inputs.traces:
        raise typer.Exit(BAD_INPUT)
    if html is not None:
        html.write_bytes(render_report(report, browser))
    _show(report, output, as_json)
    if twins and not report.twins:
        output.note("No twins were made: no good call here changes anything after a user's message.")
    if html is not None:
        output.note(f"Wrote {html}")
    failed = not all(gate.passed for gate in report.gates)
    raise typer.Exit(BAD_INPUT if inputs.errors else STOPPED if failed else 0)


def _build(job: _Job, arguments: ModelArguments) -> Callable[[Trace], _Scored]:
    return _Scorer(job, build_model(*arguments))


def _limited(
    stream: Iterable[tuple[str, _Scored]], policies: dict[str, Policy]
) -> Iterator[tuple[str, _Scored]]:
    """A trace that a limit covers waits for the end, since a later one may have been earlier in time."""
    held = []
    for file, scored in stream:
        if any(bill.calls for bill in scored.bills.values()):
            held.append((file, scored))
        else:
            yield file, scored
    for name, policy in policies.items():
        results = within_limits(((scored.results[name], scored.bills[name]) for _, scored in held), policy)
        for (_, scored), result in zip(held, results, strict=True):
            scored.results[name] = result
    yield from held


def _check_target(page: Path) -> None:
    """Fail before the work, not after it."""
    if page.is_dir() or not page.parent.is_dir():
        raise InputError(f"--html: cannot write {page}; name a file in a folder that exists")
    # In `--html logs/*.jsonl`, the shell makes the first log the page.
    if page.suffix.lower() in (".json", ".jsonl", ".ndjson", ".gz", ".toml"):
        raise InputError(f"--html: {page} looks like an input; name the page, as in --html report.html")


def _show(report: Report, output: Output, as_json: bool) -> None:
    if not as_json:
        print_report(output.console, report)
        return
    output.json(report.to_dict(), indent=2)
    for gate in report.gates:
        if not gate.passed:
            output.note(str(gate))
