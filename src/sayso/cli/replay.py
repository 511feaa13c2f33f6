"""`sayso replay`."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from sayso.cli.flags import flag
from sayso.cli.inputs import Inputs, JobsOption, ModelArguments, RayOption, Workers, portable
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
    ShadowOption,
    TimeoutOption,
    build_guard,
    build_model,
    share_of,
)
from sayso.cli.output import BAD_INPUT, STOPPED, Output
from sayso.core import InputError, Trace
from sayso.evals.baselines import BASELINES
from sayso.evals.llm_judge import LlmJudge
from sayso.evals.replay import Checker, Replayed
from sayso.evals.replay import replay as replay_trace
from sayso.evals.report import GUARD, Report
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


class _Scored(NamedTuple):
    """What each checker made of one trace, and what its model spent on it."""

    results: dict[str, Replayed]
    spent: dict[str, Usage]
    twins: list[tuple[str, Replayed]]


class _Scorer:
    """The guard and its baselines. Only a page needs to have the trace's text sent back."""

    def __init__(
        self, policy: Policy, model: Model | None, no_judge: bool, keeps_text: bool, twins: bool
    ) -> None:
        self._keeps_text = keeps_text
        self._makes_twins = twins
        self.meters = {GUARD: Metered(model)} if model else {}
        self.guard = Guard(policy, self.meters.get(GUARD))
        self.baselines: dict[str, Checker] = {}
        if model:
            self.baselines["evidence-only"] = Guard(policy).check_trace
        if model and not no_judge:
            self.meters["llm-judge"] = Metered(model)
            self.baselines["llm-judge"] = LlmJudge(self.meters["llm-judge"], policy).check_trace
        self.baselines |= BASELINES

    def __call__(self, trace: Trace) -> _Scored:
        before = {name: meter.usage for name, meter in self.meters.items()}
        results = {GUARD: replay_trace(trace, self.guard.check_trace)}
        if results[GUARD].label is not None:
            results |= {name: replay_trace(trace, rule) for name, rule in self.baselines.items()}
        kept = trace if self._keeps_text else Trace(trace.id, (), group=trace.group)
        twins = (
            [(twin.family, replay_twin(twin, self.guard)) for twin in twins_of(trace)]
            if self._makes_twins
            else []
        )
        return _Scored(
            {name: replace(result, trace=kept) for name, result in results.items()},
            {name: meter.usage - before[name] for name, meter in self.meters.items()},
            [(family, replace(r, trace=Trace(r.trace.id, (), group=r.trace.group))) for family, r in twins],
        )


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
) -> None:
    """Score the guard on labelled traces, or see what it would have stopped in unlabelled ones.

    Exits 0 when done, 1 if a gate failed, and 2 if some input could not be read.
    """
    workers = Workers.of(jobs, ray)
    arguments = model, base_url, timeout, cache
    loaded = build_model(*arguments)
    settings = build_guard(policy, preset, shadow, loaded, mode).prepare(*CALL_GUARDS).policy
    scorer = _Scorer(settings, loaded, no_judge, html is not None, twins)
    build = partial(_build, portable(settings), arguments, no_judge, html is not None, twins)
    report = Report(
        scorer.baselines,
        # These only add up what the scorers' own have counted, here or on a worker.
        meters={name: Metered(meter) for name, meter in scorer.meters.items()},
        max_missed=share_of("--max-missed", max_missed),
        max_interrupted=share_of("--max-interrupted", max_interrupted),
    )
    if html is not None:
        _check_target(html)
    output = Output()
    inputs = Inputs(files, output, labels=True)
    browser = TraceBrowser()
    with closing(inputs.results(scorer, build, workers, slow=loaded is not None)) as results:
        for file, scored in results:
            report.add(scored.results, file, scored.spent)
            for family, twin in scored.twins:
                report.add_twin(family, twin)
            if html is not None:
                result = scored.results[GUARD]
                browser.add(result.trace, result.decisions, file, tags_of(result))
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


def _build(
    policy: Policy, arguments: ModelArguments, no_judge: bool, keeps_text: bool, twins: bool
) -> Callable[[Trace], _Scored]:
    return _Scorer(policy, build_model(*arguments), no_judge, keeps_text, twins)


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
