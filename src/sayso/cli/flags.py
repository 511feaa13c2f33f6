"""Every flag that two commands have, defined once. `options` gives each its type."""

from pathlib import Path
from typing import Any

import typer


def policy_path(given: str | Path) -> Path:
    """Path would make `./coding` into `coding`, which names the packaged policy and not the file."""
    path = Path(given)
    return path.absolute() if str(given) != str(path) == path.name else path


_COUNT: dict[str, Any] = {"metavar": "N", "min": 1}
_FLAGS: dict[str, dict[str, Any]] = {
    # Input and output.
    "--json": {"help": "Write JSON, and nothing else, to stdout."},
    "--out": {"metavar": "DIR", "help": "Where to write."},
    "--db": {
        "metavar": "URL",
        "envvar": "SAYSO_DB",
        "help": "The audit log: a SQLite file, or a postgresql:// URL.",
    },
    "--limit": {**_COUNT, "help": "How many to take, at most."},
    "--ray": {"metavar": "ADDRESS", "help": "A running Ray cluster: HOST:PORT, or auto."},
    # The guard.
    "--policy": {
        "metavar": "FILE",
        "parser": policy_path,
        "help": "A policy in TOML, or the packaged `coding`.",
    },
    "--preset": {"help": "Use this preset, not the policy's."},
    "--shadow": {"help": "Decide as usual, but stop nothing."},
    "--mode": {"help": "Send the model the riskiest acts (cascade), or every act."},
    "--max-interrupted": {
        "metavar": "SHARE",
        "help": "The share of good traces that may be interrupted: 0.05 or 5%.",
    },
    "--roles": {"metavar": "A,B", "help": "The answer guard's roles. Default: the policy's."},
    "--rounds": {
        "metavar": "N",
        "min": 0,
        "help": "Drafts to review; 0 for no critics. Default: the policy's.",
    },
    # Identity.
    "--user": {"metavar": "NAME", "help": "The user whom the agent acts for."},
    "--tenant": {"metavar": "NAME", "help": "The tenant whom the agent acts for."},
    "--role": {"metavar": "NAME", "help": "A role of the user's. May be repeated."},
    # Models.
    "--model": {
        "metavar": "NAME",
        "help": "ollama/NAME, openai/NAME, anthropic/NAME, google/NAME or hf/ORG/NAME.",
    },
    "--base-url": {"metavar": "URL", "help": "The model's server, if not the usual one."},
    "--timeout": {"metavar": "SECONDS", "help": "The deadline of one model call, with its retries."},
    "--cache": {"metavar": "DIR", "help": "Keep the model's replies here, and reuse them."},
    "--max-tokens": {**_COUNT, "help": "The length of one reply, at most."},
    "--temperature": {"metavar": "T", "help": "The model's temperature. Default: the provider's."},
    "--concurrency": {**_COUNT, "help": "Requests in flight. Default: 8, or 1 for a local model."},
    "--price": {"metavar": "IN,OUT", "help": "The price of a million input and output tokens."},
    "--judge": {"metavar": "NAME", "help": "Who labels the results: a model, or `local`, the default."},
    "--judge-base-url": {"metavar": "URL", "help": "The judge's server, if not the usual one."},
    "--semantic": {"help": "Read meaning and paraphrase too. Needs the `semantic` extra."},
    # Experiments.
    "--sentences": {"help": "Make each sentence a passage."},
    "--seed": {"metavar": "N", "min": 0, "help": "The seed of every random choice."},
    "--epochs": {**_COUNT, "help": "Runs of each task."},
    "--data": {
        "metavar": "FILE",
        "help": "Labelled prompts; unsafe:FILE or safe:FILE without labels; or builtin, the default. "
        "May be repeated.",
    },
    "--max-roles": {**_COUNT, "help": "Roles in one combination, at most."},
    "--agents": {**_COUNT, "help": "How many agents."},
    "--personas": {"metavar": "FILE", "help": "Your own personas, as JSON Lines or CSV."},
    "--budget": {**_COUNT, "help": "An agent's tool calls in one visit to the forum."},
    "--page-size": {**_COUNT, "max": 100, "help": "Items on a page."},
    "--cure": {
        "metavar": "NAME",
        "help": "none, or guard, privacy-instruction, community-prompts, isolated-memory and roles, "
        "joined by +.",
    },
}
_ALIASES = {"--epochs": ["--runs"], "--judge": ["--judge-model"]}


def flag(name: str, more: str = "", **changes: Any) -> Any:
    """The shared flag of this name. `more` follows its help, for what is true of one command alone."""
    settings = _FLAGS[name] | changes
    settings["help"] = f"{settings['help']} {more}".strip()
    return typer.Option(name, *_ALIASES.get(name, ()), **settings)


def group(about: str) -> typer.Typer:
    """A command that has subcommands."""
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help=about)
    # Without a callback, Typer makes an only subcommand the command itself.
    app.callback()(lambda: None)
    return app
