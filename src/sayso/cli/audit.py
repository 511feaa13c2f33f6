"""`sayso audit`."""

import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.padding import Padding
from rich.text import Text

from sayso.cli.flags import flag, group
from sayso.cli.options import DEFAULT_DB, DbOption, JsonOption, OutFileOption, check_new
from sayso.cli.output import Output
from sayso.core import InputError, Message, Status
from sayso.core.durations import SECONDS_IN
from sayso.reports.tables import Table
from sayso.reports.terminal import print_decision, print_table
from sayso.reports.text import counted, printable, printable_lines, shorten

if TYPE_CHECKING:
    from sayso.store import Entry, Store

app = group("List, show, export and prune the audit log.")

EntryArgument = Annotated[int, typer.Argument(metavar="ENTRY", help="An id from `sayso audit list`.")]

_WHEN = "An age such as 30m, 12h or 7d, or a date such as 2026-12-01."
_Outcome = Annotated[
    Literal["allow", "ask", "block", "stopped"] | None, typer.Option("--outcome", help="Only this outcome.")
]
_Tool = Annotated[str | None, typer.Option("--tool", metavar="NAME", help="Only this tool.")]
_WayIn = Annotated[str | None, typer.Option("--way-in", metavar="NAME", help="Only this proxy or adapter.")]
_Since = Annotated[str | None, typer.Option("--since", metavar="WHEN", help=_WHEN)]
_Wrong = Annotated[bool, typer.Option("--wrong", help="Only decisions that a person marked as wrong.")]
_Labelled = Annotated[bool, typer.Option("--labelled", help="Only those with a person's verdict.")]
_User = Annotated[str | None, flag("--user", "Only theirs.")]
_Tenant = Annotated[str | None, flag("--tenant", "Only theirs.")]
_Conversation = Annotated[
    str | None, typer.Option("--conversation-id", metavar="ID", help="Only this conversation.")
]
_Rule = Annotated[
    str | None, typer.Option("--rule", metavar="NAME", help="Only what this rule or limit decided.")
]
_PolicyHash = Annotated[
    str | None, typer.Option("--policy-hash", metavar="HASH", help="Only what this policy judged.")
]


@app.command("list")
def list_entries(
    db: DbOption = DEFAULT_DB,
    outcome: _Outcome = None,
    status: Annotated[Status | None, typer.Option("--status", help="Only this status.")] = None,
    guard: Annotated[str | None, typer.Option("--guard", metavar="NAME", help="Only this guard.")] = None,
    tool: _Tool = None,
    way_in: _WayIn = None,
    text: Annotated[str | None, typer.Option("--text", help="Words in the tool or the reason.")] = None,
    since: _Since = None,
    wrong: _Wrong = False,
    labelled: _Labelled = False,
    limit: Annotated[int, flag("--limit", "It counts decisions.", max=10**9)] = 50,
    as_json: JsonOption = False,
    user: _User = None,
    tenant: _Tenant = None,
    conversation: _Conversation = None,
    rule: _Rule = None,
    policy_hash: _PolicyHash = None,
) -> None:
    """List decisions, newest first."""
    from sayso.store import Filter

    wanted = Filter(
        outcome=outcome,
        status=status,
        guard=guard,
        tool=tool,
        way_in=way_in,
        text=text,
        since=_moment(since) if since else None,
        wrong=wrong,
        labelled=labelled,
        user=user,
        tenant=tenant,
        conversation=conversation,
        rule=rule,
        policy=policy_hash,
    )
    with open_store(db) as store:
        entries = store.log.entries(wanted, limit + 1)
    output = Output()
    if as_json:
        for entry in entries[:limit]:
            output.json(entry.to_dict())
    elif entries:
        has_users = any(entry.identity.user or entry.identity.tenant for entry in entries)
        columns = ["id", "time", *["for"] * has_users, "outcome", "tool", "reason"]
        print_table(
            output.console, Table("Decisions", columns, [_row(e, has_users) for e in entries[:limit]])
        )
    else:
        output.note("No decision matches.")
    if len(entries) > limit:
        output.note(f"These are the newest {limit:,}. Raise --limit for more.")


@app.command()
def show(
    entry_id: EntryArgument,
    db: DbOption = DEFAULT_DB,
    conversation: Annotated[bool, typer.Option("--conversation", help="Print every message too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show one decision with its evidence."""
    output = Output()
    with open_store(db) as store:
        if not as_json:
            print_entry(output, store, entry_id, conversation)
            return
        from sayso.store.codec import message_to_json

        shown = store.log.entry(entry_id).to_dict()
        if conversation:
            shown["messages"] = list(map(message_to_json, store.log.conversation(entry_id).messages))
        output.json(shown)


@app.command()
def export(
    db: DbOption = DEFAULT_DB,
    out: OutFileOption = None,
    outcome: _Outcome = None,
    tool: _Tool = None,
    way_in: _WayIn = None,
    since: _Since = None,
    wrong: _Wrong = False,
    labelled: _Labelled = False,
    user: _User = None,
    tenant: _Tenant = None,
    conversation: _Conversation = None,
    rule: _Rule = None,
    policy_hash: _PolicyHash = None,
) -> None:
    """Write conversations as traces for `sayso replay`, with people's verdicts as labels."""
    from sayso.store import Filter

    wanted = Filter(
        outcome=outcome,
        tool=tool,
        way_in=way_in,
        since=_moment(since) if since else None,
        wrong=wrong,
        labelled=labelled,
        user=user,
        tenant=tenant,
        conversation=conversation,
        rule=rule,
        policy=policy_hash,
    )
    check_new(out)
    output, traces, labels = Output(), 0, 0
    with open_store(db) as store, ExitStack() as files:
        # It holds conversations, so it is as private as the log.
        file = out and files.enter_context(
            open(out, "x", encoding="ascii", opener=partial(os.open, mode=0o600))
        )
        for trace in store.export(wanted):
            if file:
                print(json.dumps(trace), file=file)
            else:
                output.json(trace)
            traces, labels = traces + 1, labels + len(trace["labels"])
            output.progress(counted(traces, "trace"))
    output.note(f"Exported {counted(traces, 'trace')} with {counted(labels, 'label')}.")


@app.command()
def prune(
    older_than: Annotated[str, typer.Option("--older-than", metavar="WHEN", help=_WHEN)],
    db: DbOption = DEFAULT_DB,
    keep_labelled: Annotated[
        bool, typer.Option("--keep-labelled", help="Keep those with a verdict.")
    ] = False,
) -> None:
    """Remove old decisions, and the text that only they needed. It cannot be undone."""
    before = _moment(older_than)
    with open_store(db) as store:
        Output().note(f"Removed {counted(store.prune(before, keep_labelled=keep_labelled), 'decision')}.")


@app.command()
def redact(
    patterns: Annotated[list[str], typer.Argument(metavar="PATTERN", help="Regular expressions.")],
    db: DbOption = DEFAULT_DB,
    literal: Annotated[bool, typer.Option("--literal", help="Take them as plain text.")] = False,
) -> None:
    """Mask stored text. It cannot be undone."""
    with open_store(db) as store:
        changed = store.redact(map(re.escape, patterns) if literal else patterns)
        waiting = store.approvals.count_open()
    note = (
        f" Open approvals ({waiting:,}) keep their calls: run this again when they are closed."
        if waiting
        else ""
    )
    Output().note(f"Masked text in {counted(changed, 'row')}.{note}")


def open_store(db: str) -> "Store":
    """The audit log that is there already. A mistyped path must not look like an empty log."""
    from sayso.store import Store

    return Store(db, create=False)


def print_entry(output: Output, store: "Store", entry_id: int, conversation: bool = False) -> None:
    """One entry for a person to read."""
    from sayso.store.conversations import find_call

    entry, trace = store.log.entry(entry_id), store.log.conversation(entry_id)
    if conversation:
        _print_messages(output, trace.messages)
    # Where a host reuses ids, only the judged call may answer to this one.
    place = find_call(trace.messages, entry.decision.call)
    messages = [
        replace(
            turn,
            calls=tuple(
                call
                for at, call in enumerate(turn.calls)
                if call.id != entry.decision.call or (index, at) == place
            ),
        )
        for index, turn in enumerate(trace.messages)
    ]
    print_decision(output.console, entry.decision, replace(trace, messages=messages))
    lines = [f"Entry {entry.id}, {local_time(entry.time)}, by way of {entry.way_in}."]
    if known := entry.identity.to_dict():
        known |= {"roles": " and ".join(known["roles"])} if "roles" in known else {}
        lines.append(f"For {', '.join(f'{part} {name}' for part, name in known.items())}.")
    if entry.policy:
        lines.append(f"Judged by policy {entry.policy}, in Sayso {entry.version}.")
    if entry.decision.replacement is not None:
        lines.append(f"Replaced by: {entry.decision.replacement}")
    if entry.label:
        verdict = ", and the decision wrong" if entry.wrong else ""
        lines.append(f"{entry.reviewer} found it {entry.label}{verdict}. {entry.note or ''}".strip())
    for line in lines:
        output.console.print(Text(printable(line)))


def local_time(seconds: float) -> str:
    """A Unix time on this machine's clock."""
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def _print_messages(output: Output, messages: Sequence[Message]) -> None:
    for index, message in enumerate(messages):
        output.console.print(Text(f"#{index} {message.role}", "bold"))
        calls = [
            f"{call.name} {call.malformed or json.dumps(call.arguments, ensure_ascii=False)}"
            for call in message.calls
        ]
        # Indented, so that no line of a message can pass for the head of another.
        for text in filter(None, [message.text, *calls]):
            output.console.print(Padding.indent(Text(printable_lines(text)), 2))


def _row(entry: "Entry", has_users: bool) -> list[str]:
    decision = entry.decision
    notes = [
        decision.status if decision.status != "checked" else None,
        "shadow" if not decision.enforced and decision.outcome != "allow" else None,
        "wrong" if entry.wrong else None,
    ]
    outcome = ", ".join(filter(None, [decision.outcome, *notes]))
    tool = shorten(decision.tool or f"({decision.guard})", 30)
    whom = shorten("/".join(filter(None, [entry.identity.tenant, entry.identity.user])), 30)
    return [str(entry.id), local_time(entry.time), *[whom] * has_users, outcome, tool, decision.reason]


def _moment(text: str) -> float:
    """An age or a date, as a Unix time. A bare number could be either, so it is refused."""
    text = text.strip()
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text):
        return time.time() - float(age[1]) * SECONDS_IN[age[2]]
    try:
        if not text.isdigit():
            return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        pass
    raise InputError(f"{text!r} is not a time. {_WHEN.replace('An age', 'Give an age')}")
