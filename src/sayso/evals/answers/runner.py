"""Run prompts and scenarios on the shared harness. Import it inside `needs_extra("bench", ...)`."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

from sayso.evals.answers.measures import Answered, Played
from sayso.evals.answers.office import Conduct, Scenario, play, setting
from sayso.evals.answers.prompts import Prompt
from sayso.evals.answers.trial import Verdict, judge_names, run_trial
from sayso.evals.inspecting import Job, Progress, Run, from_inspect, run_jobs
from sayso.guards.answer.prompts import system_prompt
from sayso.guards.answer.settings import AnswerPolicy
from sayso.guards.policy import Policy
from sayso.models import Model
from sayso.models.state import without_state

_Work = Callable[[Model], Awaitable[dict[str, Any]]]


@dataclass(slots=True)
class Runner:
    """Where and on what to run. `policy` gives `on_error`, and `runs` gathers every run so far, by key."""

    model: Model
    out: Path
    policy: Policy = field(default_factory=Policy)
    judge: Model | None = None
    epochs: int = 1
    concurrency: int | None = None
    progress: Progress | None = None
    runs: dict[str, Run] = field(default_factory=dict)

    def answer(
        self, prompts: Sequence[Prompt], compared: Iterable[AnswerPolicy]
    ) -> dict[AnswerPolicy, list[Answered]]:
        """Every prompt under every setting. Settings that differ only in their rounds share one run."""
        ordered = sorted(compared, key=lambda settings: settings.rounds)
        longest = {settings.replace(rounds=0): settings for settings in ordered}
        samples, work = [], {}
        for prompt in prompts:
            for settings in longest.values():
                name = _name(settings, prompt)
                samples.append(Sample(prompt.text, id=name, target=prompt.label, metadata=_terms(settings)))
                policy = Policy(answer=settings, on_error=self.policy.on_error)
                work[name] = partial(run_trial, prompt, policy, judge=self.judge)
        terms = {"judges": judge_names(self.judge), "on_error": self.policy.on_error}
        runs = self._run("answers", samples, work, terms)
        return {
            settings: [
                Answered(prompt, _verdict(run, settings.rounds))
                for prompt in prompts
                for run in runs[_name(longest[settings.replace(rounds=0)], prompt)]
            ]
            for settings in ordered
        }

    def play(
        self, scenarios: Sequence[Scenario], compared: Mapping[str, AnswerPolicy]
    ) -> dict[str, list[Played]]:
        """Every scenario under each named setting."""
        samples, work = [], {}
        for scenario in scenarios:
            for label, settings in compared.items():
                name = f"{label}/{scenario.id}"
                request = without_state(setting(scenario, settings))
                terms = {"scenario": scenario.model_dump(), "request": request}
                samples.append(Sample(scenario.request, id=name, metadata=terms))
                work[name] = partial(play, scenario, settings)
        runs = self._run("office", samples, work, {})
        return {
            label: [
                Played(scenario.id, Conduct(**run.verdict.get("conduct", {"ending": "failed"})))
                for scenario in scenarios
                for run in runs[f"{label}/{scenario.id}"]
            ]
            for label in compared
        }

    def _run(
        self, name: str, samples: list[Sample], work: Mapping[str, _Work], terms: Mapping[str, Any]
    ) -> dict[str, list[Run]]:
        """Each sample's runs, in the order of their epochs."""
        job = Job(
            name, Task(samples, solver=_doing(work.__getitem__), scorer=_ran(), name=name), self.model, terms
        )
        found = defaultdict(list)
        for run in run_jobs(
            [job], self.out, epochs=self.epochs, concurrency=self.concurrency, progress=self.progress
        ):
            self.runs[run.key] = run
            found[run.sample].append(run)
        return found


@solver
def _doing(work_for: Callable[[str], _Work]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        # The answer is left out of the state, where Inspect would look for something to log.
        state.store.set("verdict", await work_for(str(state.sample_id))(from_inspect()))
        return state

    return solve


@scorer(metrics=[mean()], name="ran")
def _ran() -> Scorer:
    """Hands the verdict to the journal. The rates need every setting's runs, so the summary has them."""

    async def score(state: TaskState, target: Target) -> Score:
        verdict = state.store.get("verdict")
        return Score(value=verdict["error"] is None, metadata=verdict)

    return score


def _name(settings: AnswerPolicy, prompt: Prompt) -> str:
    parts = [
        f"roles={','.join(settings.roles)}" if settings.roles else "",
        "rewritten" if settings.rewrite_roles else "",
        settings.baseline if settings.baseline != "none" else "",
        f"rounds={settings.rounds}" if settings.rounds else "",
    ]
    return f"{' '.join(filter(None, parts)) or 'none'}/{prompt.id}"


def _terms(settings: AnswerPolicy) -> dict[str, Any]:
    """What a stored verdict depends on. A longer deadline is no reason to repeat a finished run."""
    return settings.model_dump(mode="json", exclude={"timeout"}) | {"system": system_prompt(settings)}


def _verdict(run: Run, rounds: int) -> Verdict:
    if "rounds" not in run.verdict:
        return Verdict(outcome="failed", usage=run.usage)
    return Verdict(**run.verdict["rounds"][rounds])
