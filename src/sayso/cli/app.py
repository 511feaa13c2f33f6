"""Finds the subcommand, runs it, and turns what goes wrong into a message and an exit code."""

import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from sayso import __version__
from sayso.cli.output import BAD_INPUT, PIPE_CLOSED, Output, PipeClosedError
from sayso.core import SaysoError

# The module sayso.cli.NAME defines a function NAME, or a Typer `app` if it has subcommands.
COMMANDS = {
    "demo": "Check the packaged examples and show why.",
    "check": "Decide every tool call in recorded traces.",
    "replay": "Score the guard on recorded traces.",
    "learn": "Fit the guard to your own agent's logs.",
    "policy": "Draft a policy, or check one, against tools or traces.",
    "judge": "Label texts: refusal, harm, helpfulness or leak.",
    "ask": "Answer a question under role critics.",
    "screen": "Compare files with a watchlist of sequences and names.",
    "serve": "Run the proxy, the decision API and the console.",
    "audit": "List, show, export and prune the audit log.",
    "approvals": "Approve or reject the calls that wait for a person.",
    "mcp": "Guard an MCP server.",
    "hook": "Answer a coding agent's hook.",
    "bench": "Run a benchmark on a model.",
    "society": "Simulate a forum of agents, and count their leaks.",
    "search": "Index passages, search them, and run a search agent.",
    "roles": "Choose the answer guard's roles by measuring them.",
    "train": "Train a search agent by reinforcement learning.",
    "doctor": "Say which extras, models and servers are ready.",
}


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line, and exit."""
    args = list(sys.argv[1:] if args is None else args)
    for stream in (sys.stdout, sys.stderr):
        # A terminal that lacks a character must not end the run.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        typer.main.get_command(_build(args))(args, prog_name="sayso")
    except SaysoError as error:
        Output().error(error)
        sys.exit(BAD_INPUT)
    except PipeClosedError:
        # Python flushes once more as it exits, and would complain about the pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(PIPE_CLOSED)
    except OSError as error:
        Output().error(error)
        sys.exit(BAD_INPUT)
    except Exception:
        # Python's own code for a crash is 1, which a caller would read as a verdict.
        Output().error(f"this is a bug in Sayso; please report it\n{traceback.format_exc()}")
        sys.exit(BAD_INPUT)


def _build(args: Sequence[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_root)
    called = next((arg for arg in args if not arg.startswith("-")), None)
    for name, summary in COMMANDS.items():
        if name != called:
            app.command(name, help=summary)(lambda: None)
            continue
        module = import_module(f"sayso.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, short_help=summary)
        else:
            app.command(name, short_help=summary)(getattr(module, name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"sayso {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keep an LLM agent to what its user asked, and prove how well it does so."""
