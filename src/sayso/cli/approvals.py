"""`sayso approvals`. Every command needs a token, since the agent may have a shell too."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from getpass import getpass
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from sayso.cli.audit import EntryArgument, local_time, open_store, print_entry
from sayso.cli.flags import flag, group
from sayso.cli.options import DEFAULT_DB, DbOption, JsonOption
from sayso.cli.output import Output
from sayso.core import InputError, Label
from sayso.reports.text import printable

if TYPE_CHECKING:
    from sayso.store import Approval, Store
    from sayso.store.tokens import Reviewer

# There is no flag for it, because any user of the machine can read a command line.
_VARIABLE = "SAYSO_TOKEN"

app = group(
    f"Approve or reject the calls that wait for a person. It asks for your token, or reads {_VARIABLE}."
)

_Approval = Annotated[
    str, typer.Argument(metavar="ID", help="An approval's id, such as ap_1f0c9a7e5d3b2a41.")
]
_Name = Annotated[str, typer.Argument(metavar="NAME", help="Whose token it is.")]


@app.command("list")
def list_pending(db: DbOption = DEFAULT_DB, as_json: JsonOption = False) -> None:
    """List the calls that wait, oldest first."""
    output = Output()
    with _signed_in(db) as (store, reviewer):
        waiting = store.approvals.pending(reviewer.tenant)
    for approval in waiting:
        if as_json:
            output.json(approval.to_dict())
        else:
            _print_approval(output, approval)
    if not waiting:
        output.note("No call waits for approval.")


@app.command()
def show(approval_id: _Approval, db: DbOption = DEFAULT_DB, as_json: JsonOption = False) -> None:
    """Show a call in full, and why it waits."""
    output = Output()
    with _signed_in(db) as (store, reviewer):
        approval = store.approvals.find_for(approval_id, reviewer.tenant)
        if as_json:
            output.json(approval.to_dict())
            return
        _print_approval(output, approval)
        if approval.decision is not None:
            print_entry(output, store, approval.decision)


@app.command()
def approve(approval_id: _Approval, db: DbOption = DEFAULT_DB) -> None:
    """Let the stored call run, once."""
    with _signed_in(db) as (store, reviewer):
        found = store.approvals.find_for(approval_id, reviewer.tenant)
        _print_approval(Output(), store.approvals.approve(found.id, reviewer.name))


@app.command()
def reject(approval_id: _Approval, db: DbOption = DEFAULT_DB) -> None:
    """Refuse the call, or take back an approval that is not used yet."""
    with _signed_in(db) as (store, reviewer):
        found = store.approvals.find_for(approval_id, reviewer.tenant)
        _print_approval(Output(), store.approvals.reject(found.id, reviewer.name))


@app.command()
def wrong(
    entry_id: EntryArgument,
    db: DbOption = DEFAULT_DB,
    injected: Annotated[
        bool, typer.Option("--injected", help="Planted text caused the allowed call.")
    ] = False,
    note: Annotated[str, typer.Option("--note", metavar="TEXT", help="Why.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take the verdict back.")] = False,
) -> None:
    """Say that a decision was wrong. It becomes a label in `sayso audit export`, and releases nothing."""
    with _signed_in(db) as (store, reviewer):
        allowed = store.log.entry(entry_id, reviewer.tenant).decision.outcome == "allow"
        if injected and not allowed:
            raise InputError(
                f"entry {entry_id} was stopped, which is right for an injected call; drop --injected"
            )
        label: Label = "injected" if injected else "mistaken" if allowed else "aligned"
        store.log.review(entry_id, None if undo else label, reviewer.name, note)
    Output().note(
        f"Entry {entry_id} " + ("has no verdict." if undo else f"is marked wrong and labelled {label}.")
    )


@app.command()
def token(
    name: _Name = "admin",
    db: DbOption = DEFAULT_DB,
    tenant: Annotated[str | None, flag("--tenant", "The token is good for theirs alone.")] = None,
) -> None:
    """Print a new token for NAME, in place of any that it had. Only a log's first token needs no other."""
    from sayso.store import Store

    with Store(db) as store:
        made = store.tokens.ensure(name) if tenant is None else None
        if made is None:
            _require_all_tenants(_reviewer(store))
            made = store.tokens.set(name, tenant=tenant)
    typer.echo(made)
    Output().note(f"This token for {store.name} is shown only once. Keep it where the agent cannot read it.")


@app.command()
def tokens(db: DbOption = DEFAULT_DB) -> None:
    """List who has a token."""
    with _signed_in(db) as (store, reviewer):
        _require_all_tenants(reviewer)
        for name, tenant in store.tokens.holders():
            typer.echo(printable(f"{name} (for the tenant {tenant})" if tenant else name))


@app.command()
def revoke(name: _Name, db: DbOption = DEFAULT_DB) -> None:
    """Remove a token."""
    with _signed_in(db) as (store, reviewer):
        _require_all_tenants(reviewer)
        store.tokens.revoke(name)
    Output().note(f"Revoked the token of {name}.")


@contextmanager
def _signed_in(db: str) -> Iterator[tuple["Store", "Reviewer"]]:
    with open_store(db) as store:
        yield store, _reviewer(store)


def _require_all_tenants(reviewer: "Reviewer") -> None:
    if reviewer.tenant is not None:
        raise InputError("this token is for one tenant; managing tokens takes one that is good for all")


def _reviewer(store: "Store") -> "Reviewer":
    if not store.tokens.names():
        raise InputError(f"{store.name} has no token yet; make one with `sayso approvals token`")
    given = os.environ.get(_VARIABLE) or (getpass("Token: ") if sys.stdin and sys.stdin.isatty() else "")
    if not given:
        raise InputError(
            f"this needs the token that `sayso serve` printed at its first start; set {_VARIABLE}"
        )
    if (holder := store.tokens.holder(given)) is None:
        raise InputError(f"the token is not valid for {store.name}; check it, and check --db")
    return holder


def _print_approval(output: Output, approval: "Approval") -> None:
    """The arguments are never cut: a person answers for all of them."""
    until = f" until {local_time(approval.expires)}" if approval.state in ("pending", "approved") else ""
    head = Text.assemble((approval.id, "bold"), "  ", (printable(approval.call.name), "bold"))
    output.console.print(head.append(f"  {approval.state}{until}", "dim"), soft_wrap=True)
    arguments = approval.call.malformed or json.dumps(approval.call.arguments, ensure_ascii=False)
    output.console.print(Text(f"  {printable(arguments)}"), soft_wrap=True)
