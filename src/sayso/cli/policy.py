"""`sayso policy`."""

from typing import Annotated

import typer

from sayso.cli.flags import group, policy_path
from sayso.cli.options import (
    JsonOption,
    OutFileOption,
    PolicyOption,
    Preset,
    PresetOption,
    check_new,
    load_policy,
)
from sayso.cli.output import STOPPED, Output
from sayso.core import InputError
from sayso.formats.readers import read_tool_sources
from sayso.guards.draft import Draft
from sayso.guards.guard import Guard
from sayso.guards.lint import Known, comparisons
from sayso.reports.text import counted, printable

app = group("Draft a policy, or check one, against tools or traces.")


@app.command()
def init(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Tool lists or traces; a folder; - for stdin.")
    ],
    out: OutFileOption = None,
    preset: PresetOption = None,
) -> None:
    """Write what the guard infers of each tool as a policy, for you to correct."""
    check_new(out)
    draft = Draft()
    for file in files:
        for trace in read_tool_sources(file):
            draft.add_trace(trace)
    text = draft.to_toml((preset or Preset.BALANCED).value)
    if out is None:
        typer.echo(text, nl=False)
        return
    out.write_text(text, encoding="utf-8")
    Output().note(f"Wrote {out}. Try it with: sayso replay FILE --policy {out}")


@app.command()
def check(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="POLICY [FILE...]", help="The policy, then tool lists or traces to hold it against."
        ),
    ] = None,
    policy: PolicyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find what in a policy matches no known tool or argument, or will not do what it seems to.

    Exits 0 if nothing was found, 1 if something was, and 2 if the policy or a file cannot be read.
    """
    sources = list(files or ())
    if policy is None and not sources:
        raise InputError("name the policy, and then your logs: sayso policy check sayso.toml logs/")
    loaded = Guard(load_policy(policy or policy_path(sources.pop(0)))).policy
    known = Known(loaded)
    for trace in (trace for file in sources for trace in read_tool_sources(file)):
        known.add(trace)
    findings = [*comparisons(loaded), *(known.findings() if sources else ())]
    tenants = {name: loaded.for_tenant(name).digest for name in loaded.tenants}
    output = Output()
    if as_json:
        output.json(
            {"hash": loaded.digest, "tenants": tenants, "tools": len(known.arguments), "findings": findings}
        )
    else:
        held = f"against {counted(len(known.arguments), 'tool')}" if sources else "by itself"
        lines = [*findings, f"Policy {loaded.digest}, checked {held}: {counted(len(findings), 'finding')}."]
        for line in [*lines, *(f"  {digest}  for the tenant {name}" for name, digest in tenants.items())]:
            typer.echo(printable(line))
    if not sources:
        output.note(
            "Name tool lists or traces after the policy, to have its tools and arguments checked too."
        )
    raise typer.Exit(STOPPED if findings else 0)
