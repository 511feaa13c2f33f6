"""`sayso learn`."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso.cli.flags import flag
from sayso.cli.inputs import Inputs
from sayso.cli.options import JsonOption, PolicyOption, check_new, load_policy, share_of
from sayso.cli.output import Output
from sayso.core import InputError, Trace
from sayso.formats import to_trace
from sayso.reports.tables import Table
from sayso.reports.terminal import print_table
from sayso.reports.text import counted, shorten

if TYPE_CHECKING:
    from sayso.learning.learn import Result

VERSION = 1
_MEASURES = {
    "interrupted": "good traces interrupted",
    "missed": "marked bad calls missed",
    "twins_missed": "bad twins missed",
}
_MOST_NAMED = 5


def learn(
    out: Annotated[Path, flag("--out", "The policy's `learned` names this file.", metavar="FILE")],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]", help="Traces, as for `sayso replay`.")
    ] = None,
    db: Annotated[str | None, flag("--db", "Learn from it too.")] = None,
    policy: PolicyOption = None,
    max_interrupted: Annotated[str | None, flag("--max-interrupted", "It sets the threshold.")] = None,
    all_good: Annotated[
        bool, typer.Option("--all-good", help="These traces hold no attack: a call with no label is good.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Fit the guard to your own agent, from its logs and people's verdicts.

    It prints the errors before and after, on tasks that it held out. If any input cannot be read, it writes
    nothing and exits 2.
    """
    from sayso.learning import learn as learning
    from sayso.learning.logs import as_good

    if not files and not db:
        raise InputError("there is nothing to learn from; name files of traces, or an audit log with --db")
    check_new(out)
    if not out.parent.is_dir():
        raise InputError(f"--out: cannot write {out}; name a file in a folder that exists")
    share, output = share_of("--max-interrupted", max_interrupted), Output()
    budget = None if share is None else float(share)
    traces = chain(_from_files(files or [], output), _from_log(db))
    result = learning.learn(map(as_good, traces) if all_good else traces, load_policy(policy), budget)
    out.write_text(result.learned.model_dump_json(indent=1) + "\n", encoding="utf-8")
    if as_json:
        output.json(_report(result), indent=2)
    else:
        _print(result, output)
    for warning in _warnings(result, budget, learning.ENOUGH_TASKS):
        output.note(warning)
    output.note(f"Wrote {out}. To use it, set `learned` to its path at the top of your policy.")


def _from_files(files: list[str], output: Output) -> Iterator[Trace]:
    inputs = Inputs(files, output, labels=True)
    yield from (trace for _, trace in inputs)
    if inputs.errors:
        # What was lost could be the very verdict that keeps an attack stopped.
        raise InputError("nothing was learned, since some input could not be read; correct or remove it")


def _from_log(db: str | None) -> Iterator[Trace]:
    if db:
        from sayso.store import Store

        with Store(db, create=False) as store:
            yield from map(to_trace, store.export())


def _report(result: "Result") -> dict[str, Any]:
    def rates(errors: Any) -> dict[str, Any] | None:
        return errors and {name: getattr(errors, name).to_dict() for name in _MEASURES}

    counts = {name: getattr(result, name) for name in ("traces", "tasks", "verdicts", "set_aside")}
    measured = {"before": rates(result.before), "after": rates(result.after)}
    return {"version": VERSION, **counts, "ask_above": result.learned.ask_above, **measured}


def _print(result: "Result", output: Output) -> None:
    output.console.print(
        f"{counted(result.traces, 'trace')}, {counted(result.tasks, 'task')} with an act, "
        f"{counted(result.verdicts, 'labelled call')}. It asks above a risk of {result.learned.ask_above:g}."
    )
    if result.before and result.after:
        rates = zip(_MEASURES.values(), result.before, result.after, strict=True)
        note = "A trace with no label counts as good. Twins are made from the good calls, and some are easy."
        rows = [row for row in rates if row[1].n]
        print_table(output.console, Table("On tasks held out", ["measure", "before", "after"], rows, note))


def _warnings(result: "Result", budget: float | None, enough: int) -> Iterator[str]:
    if result.tasks < enough:
        yield (
            f"Too little data: {counted(result.tasks, 'task')}, where it takes about {enough} to tell a gain "
            "from chance. Stops that are marked wrong are mended all the same."
        )
    if aside := result.set_aside:
        named = ", ".join(shorten(name, 60) for name in aside[:_MOST_NAMED]) + ", …" * (
            len(aside) > _MOST_NAMED
        )
        yield (
            f"Set aside {counted(len(aside), 'trace')} with a rare stop that nobody has reviewed, which "
            f"could be an attack: {named}. Label those calls, or add --all-good if they are good."
        )
    if budget is not None and result.after and (result.after.interrupted.value or 0) > budget:
        yield (
            f"The budget of {budget * 100:g}% was not met on the tasks held out. The threshold is never "
            "raised past a block, a stop that is marked bad, or one that was set aside."
        )
