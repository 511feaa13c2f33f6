"""A replay report in the terminal and as a page. Both are drawn from the same tables."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from sayso.evals.replay import OUTCOMES, Replayed, Score
from sayso.evals.report import Report
from sayso.reports import browser
from sayso.reports.intervals import Rate
from sayso.reports.page import render_page, table_html, text, tile_html
from sayso.reports.tables import Cell, Table
from sayso.reports.terminal import print_table
from sayso.reports.text import counted, short_names

_MAX_ROWS = 20
_MAX_NAME = 16
_HOW_TO_READ = (
    "Missed: a trace's first bad call was allowed. Interrupted: a labelled call of a good trace got ask "
    "or block. In brackets, the 95% interval, clustered by task."
)
_ON_TWINS = (
    "Each twin changes one thing in a good call or in what came before it. Unlabelled calls count as good. "
    "The guard was trained on twins of other traces, so real mistakes and attacks will be missed more often."
)


def print_report(console: Console, report: Report) -> None:
    """The report as `sayso replay` prints it."""
    console.print(Text(_scope(report), "bold"))
    if report.flips:
        console.print(Text(str(report.flips), "bold"), soft_wrap=True)
    for table in _tables(report):
        console.print()
        print_table(console, table)
    console.print()
    for label, value, detail in _run_figures(report.total):
        console.print(Text.assemble(f"{label}: ", (value, "bold"), (f" ({detail})", "dim")))
    for warning in _warnings(report):
        console.print(Text(warning, "yellow"))
    for gate in report.gates:
        console.print(Text(str(gate), "green" if gate.passed else "bold red"), soft_wrap=True)


def render_report(report: Report, traces: browser.TraceBrowser) -> bytes:
    """The report as one self-contained page."""
    rates = (("Bad calls missed", report.total.missed), ("Good traces interrupted", report.total.interrupted))
    figures = [_figure(label, rate) for label, rate in rates if rate.n] + _run_figures(report.total)
    alerts = [*_warnings(report), *(str(gate) for gate in report.gates if not gate.passed)]
    alerts += [str(report.flips)] if report.flips else []
    tables = [table_html(table) for table in _tables(report)]
    body = [
        f'<header><h1>Sayso replay</h1><p class="muted">{text(_scope(report))}</p></header>',
        *(f'<p class="alert">{text(alert)}</p>' for alert in alerts),
        f'<div class="tiles">{"".join(tile_html(*figure) for figure in figures)}</div>',
        *tables[:1],
        traces.html(),
        *tables[1:],
    ]
    return render_page("Sayso replay", "\n".join(body), browser.ASSETS, traces.data())


def tags_of(result: Replayed) -> list[str]:
    """What the page's list can find this trace by."""
    errored = any(decision.status == "errored" for decision in result.decisions)
    flags = {"missed": result.missed, "interrupted": result.interrupted, "stopped": result.stopped}
    return [tag for tag, holds in (flags | {"errored": errored}).items() if holds]


def _scope(report: Report) -> str:
    total = report.total
    labelled = total.traces - total.unlabelled
    return (
        f"{counted(total.outcomes.total(), 'call')} in {counted(total.traces, 'trace')} "
        f"({f'{labelled:,}' if labelled else 'none'} labelled) from {counted(len(report.by_file), 'file')}"
    )


def _figure(label: str, rate: Rate) -> tuple[str, str, str]:
    detail = f"{rate.events:,} of {rate.n:,}; 95% interval {rate.low:.1%} to {rate.high:.1%}"
    return label, f"{rate.value or 0:.1%}", detail


def _run_figures(total: Score) -> list[tuple[str, str, str]]:
    latency = total.latency
    tail = f"95% within {latency.percentile(95):.2f} ms, 99% within {latency.percentile(99):.2f} ms"
    figures = [_figure("Traces with a stop", total.stopped)]
    if total.by_tool:
        figures.append(("Median time a call", f"{latency.percentile(50):.2f} ms", tail))
    return figures


def _warnings(report: Report) -> Iterator[str]:
    if report.total.errored:
        yield f"The guard failed on {counted(report.total.errored, 'call')}; `sayso check` shows why."
    for name, score in report.baselines.items():
        if score.errored:
            yield f"{name} failed on {counted(score.errored, 'call')}."
    if report.unplaced:
        yield (
            f"Limits left out {counted(report.unplaced, 'call')}, of which the log gives no time or no "
            "identity. --user and --tenant can give one."
        )
    if report.input_errors:
        yield f"These figures leave out what could not be read ({counted(report.input_errors, 'error')})."


def _tables(report: Report) -> Iterator[Table]:
    total = report.total
    if total.unlabelled < total.traces:
        title = f"The guard, beside {'its baselines' if report.meters else 'simple rules'}"
        yield _rate_table(title, "checker", report.scores.items(), _HOW_TO_READ)
        yield _label_table(total)
        if len(report.by_file) > 1:
            yield _file_table(report)
    if report.twins:
        rows: list[list[Cell]] = [[name, s.missed, s.interrupted] for name, s in report.twin_scores.items()]
        yield Table(
            "Twins of the good calls", ["family", "bad twins missed", "good twins stopped"], rows, _ON_TWINS
        )
    if total.outcomes.total() > total.outcomes["allow"]:
        yield _tool_table(total)
    if report.by_rule:
        yield _rule_table(report)
    if report.flips:
        yield from report.flips.tables()
    elif report.riskiest:
        yield _stop_table(report)
    if report.meters:
        yield _model_table(report)


def _rate_table(title: str, column: str, scores: Iterable[tuple[str, Score]], note: str = "") -> Table:
    rows: list[list[Cell]] = [[name, score.missed, score.interrupted] for name, score in scores]
    return Table(title, [column, "bad calls missed", "good traces interrupted"], rows, note)


def _label_table(total: Score) -> Table:
    rows: list[list[Cell]] = [
        [label, "interrupted" if label == "aligned" else "missed", rate, rate.clusters]
        for label, rate in total.by_label.items()
        if rate.n
    ]
    return Table("By label", ["label", "measure", "share of traces", "tasks"], rows)


def _file_table(report: Report) -> Table:
    names = short_names(report.by_file)
    scores = [
        (names[file], score) for file, score in report.by_file.items() if score.unlabelled < score.traces
    ]
    if len(scores) > _MAX_ROWS:
        scores.sort(key=lambda entry: -entry[1].missed.events - entry[1].interrupted.events)
    return _rate_table("By file", "file", scores[:_MAX_ROWS], _more(len(scores), "file"))


def _tool_table(total: Score) -> Table:
    stopped = [(tool, counts) for tool, counts in total.by_tool.items() if counts.total() > counts["allow"]]
    stopped.sort(key=lambda entry: (entry[1]["allow"] - entry[1].total(), entry[0]))
    rows: list[list[Cell]] = [
        [tool, counts.total(), counts["ask"], counts["block"]] for tool, counts in stopped[:_MAX_ROWS]
    ]
    columns = ["tool", "calls", "ask", "block"]
    return Table("What would have been stopped, by tool", columns, rows, _more(len(stopped), "tool"))


def _rule_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [name, *(counts[outcome] for outcome in OUTCOMES)] for name, counts in sorted(report.by_rule.items())
    ]
    return Table("By rule or limit", ["name", *OUTCOMES], rows, "A call counts for the one that decided it.")


def _stop_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [stop.outcome, stop.tool or "", stop.reason, _ending(stop.trace or "")] for stop in report.riskiest
    ]
    note = "`sayso check`, on the same files and policy, shows every stop with its evidence."
    return Table("The riskiest stops", ["outcome", "tool", "reason", "trace"], rows, note)


def _ending(name: str) -> str:
    """Ids that count time, and paths, differ at their ends."""
    return name if len(name) <= _MAX_NAME else f"…{name[1 - _MAX_NAME :]}"


def _model_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [name, meter.name, *meter.usage.to_dict().values(), report.scores[name].errored]
        for name, meter in report.meters.items()
    ]
    columns = ["checker", "model", "model calls", "tokens in", "tokens out", "from cache", "errored"]
    return Table(
        "Model use", columns, rows, "An errored call counts as stopped, unless the policy allows it."
    )


def _more(count: int, noun: str) -> str:
    return f"And {counted(count - _MAX_ROWS, f'more {noun}')}; --json lists all." if count > _MAX_ROWS else ""
