"""Arguments and options that several commands share, and what they build.

Importing this loads no engine, since `sayso hook` has to do that under its deadline.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso.cli.flags import flag
from sayso.cli.output import Output
from sayso.core import InputError

if TYPE_CHECKING:
    from fractions import Fraction

    from sayso.guards.guard import Guard
    from sayso.guards.policy import Policy
    from sayso.models import Model
    from sayso.store import Store

DEFAULT_DB = "sayso.db"
# Those that judge a tool call.
CALL_GUARDS = ("action", "query", "disclosure")
_NEEDS_MODEL = "{} has no effect without a model; add --model, such as ollama/llama3.2"


class Preset(StrEnum):
    """The presets of `Policy`, as Typer needs them."""

    BALANCED = "balanced"
    STRICT = "strict"


class Mode(StrEnum):
    """The values of the policy's `llm.mode`."""

    CASCADE = "cascade"
    PROVENANCE = "provenance"


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE", help="Traces as JSON or JSON Lines, gzipped or not; a folder; - for stdin."
    ),
]
PolicyOption = Annotated[Path | None, flag("--policy")]
PresetOption = Annotated[Preset | None, flag("--preset")]
ShadowOption = Annotated[bool, flag("--shadow")]
ModeOption = Annotated[Mode | None, flag("--mode")]
JsonOption = Annotated[bool, flag("--json")]
ModelOption = Annotated[str | None, flag("--model")]
BaseUrlOption = Annotated[str | None, flag("--base-url")]
TimeoutOption = Annotated[float | None, flag("--timeout")]
CacheOption = Annotated[Path | None, flag("--cache")]
DbOption = Annotated[str, flag("--db")]
RecordOption = Annotated[str | None, flag("--db", "Without it, nothing is recorded.")]
OutFileOption = Annotated[Path | None, flag("--out", "Default: stdout.", metavar="FILE")]
UserOption = Annotated[str | None, flag("--user")]
TenantOption = Annotated[str | None, flag("--tenant")]
RoleOption = Annotated[list[str] | None, flag("--role")]
RoundsOption = Annotated[int | None, flag("--rounds")]


def build_model(
    name: str | None, base_url: str | None = None, timeout: float | None = None, cache: Path | None = None
) -> "Model | None":
    """The model that these options ask for. None if there is no `--model`."""
    settings: dict[str, Any] = {"base_url": base_url, "timeout": timeout, "cache": cache}
    given = {key: value for key, value in settings.items() if value is not None}
    if name is None:
        if given:
            option = "--" + next(iter(given)).replace("_", "-")
            raise InputError(_NEEDS_MODEL.format(option))
        return None
    if timeout is not None:
        check_deadline("--timeout", timeout, 60)
    from sayso.models import load_model

    return load_model(name, **given)


def build_guard(
    path: Path | None,
    preset: Preset | None,
    shadow: bool,
    model: "Model | None" = None,
    mode: Mode | None = None,
) -> "Guard":
    """The guard that these options ask for. An option that is given wins over the file."""
    from sayso.guards.guard import Guard
    from sayso.guards.lint import comparisons

    policy = load_policy(path)
    if preset is not None:
        policy = _everywhere(policy, preset=preset.value)
    if shadow:
        policy = _everywhere(policy, shadow=True)
    if mode is not None:
        if model is None:
            raise InputError(_NEEDS_MODEL.format("--mode"))
        policy = _everywhere(policy, llm={"mode": mode.value})
    for finding in comparisons(policy):
        Output().note(f"Warning: {finding}")
    return Guard(policy, model)


def _everywhere(policy: "Policy", **settings: Any) -> "Policy":
    from sayso.guards.tenants import laid_over

    own = {name: getattr(policy, name) for name in settings}
    shared = laid_over(laid_over({}, own), settings)
    tenants = {name: laid_over(table, settings) for name, table in policy.tenants.items()}
    return policy.replace(**shared, tenants=tenants)


def load_policy(path: Path | None) -> "Policy":
    """The policy that `--policy` names, or the default."""
    from sayso.guards.policy import Policy

    return Policy() if path is None else Policy.load(path)


def answer_policy(path: Path | None, **options: Any) -> "Policy":
    """The policy, in whose `[answer]` table an option that is given wins."""
    policy = load_policy(path)
    given = {name: value for name, value in options.items() if value is not None}
    return policy.replace(answer=policy.answer.replace(**given))


def open_recorder(db: str | None) -> "AbstractContextManager[Store | None]":
    """The audit log that `--db` names, for a command that records only if it is given."""
    if db is None:
        return nullcontext()
    from sayso.store import Store

    return Store(db)


def check_deadline(option: str, seconds: float, example: int) -> None:
    """Refuse seconds that would never pass, or have passed already."""
    if not 0 < seconds < math.inf:
        raise InputError(f"{option}: {seconds:g} is no deadline; give seconds above 0, such as {example}")


def share_of(option: str, text: str | None) -> "Fraction | None":
    """An option's `0.05` or `5%`."""
    from sayso.evals.gates import parse_share

    try:
        return None if text is None else parse_share(text)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def check_new(out: Path | None) -> None:
    """Refuse to write over a file."""
    if out and out.exists():
        raise InputError(f"{out} exists. Name another file, or remove it first.")
