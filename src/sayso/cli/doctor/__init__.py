"""`sayso doctor`. It downloads nothing, spends nothing, and imports none of what it looks for."""

import platform
from collections.abc import Iterable, Sequence, Set
from dataclasses import asdict, replace
from typing import Annotated

import typer
from rich.text import Text

from sayso import __version__
from sayso.cli.doctor import hub, providers, services
from sayso.cli.doctor.extras import check_extras, install_command
from sayso.cli.doctor.finding import Finding
from sayso.cli.flags import flag
from sayso.cli.options import BaseUrlOption, JsonOption, PolicyOption
from sayso.cli.output import STOPPED, Output
from sayso.core import InputError
from sayso.models.encoder import DEFAULT_ENCODER, ENTAILMENT_ENCODER
from sayso.models.load import PROVIDERS, _check_url
from sayso.reports.text import printable
from sayso.search.dense import E5

VERSION = 1
_WIDEST_NAME = 16


def doctor(
    model: Annotated[list[str] | None, flag("--model", "May be repeated.")] = None,
    base_url: BaseUrlOption = None,
    policy: PolicyOption = None,
    db: Annotated[str | None, flag("--db")] = None,
    ray: Annotated[str | None, flag("--ray")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say which extras, models and servers are ready, and how to get the rest.

    It asks Ollama, and any other server only if an option names it. It downloads nothing and spends nothing.
    Exits 0, 1 if something that the options need is not ready, and 2 on bad usage.
    """
    named = [_split(name, base_url) for name in dict.fromkeys(model or ())]
    if base_url is not None and not named:
        _check_url("openai", base_url)
    needed = {provider for provider, _ in named}
    others, policies = [], []
    if ray is not None:
        needed.add("ray")
        others.append(services.check_cluster(ray))
    if db is not None:
        needed.add("postgres" if db.startswith(("postgres://", "postgresql")) else "store")
        others.append(services.check_log(db))
    if base_url is not None and not named:
        others.append(providers.check_served("openai", None, base_url))
    if policy is not None:
        found, more = services.check_policy(policy, bool(named))
        needed |= more
        policies.append(found)
    models, ollama = _check_models(named, base_url, needed)
    report = {
        "extras": [replace(each, needed=each.needed or each.name in needed) for each in check_extras()],
        "models": models,
        "servers": [ollama, *_needed(others)],
        "policy": _needed(policies),
    }
    lacking = [each.name for part in report.values() for each in part if each.needed and not each.ready]
    _show(report, lacking, as_json)
    raise typer.Exit(STOPPED if lacking else 0)


def _split(name: str, base_url: str | None) -> tuple[str, str]:
    provider, _, model = name.partition("/")
    if provider not in PROVIDERS or not model.strip():
        forms = ", ".join(f"{each}/NAME" for each in PROVIDERS)
        raise InputError(f"{name!r} is not a model's name; give one of {forms}")
    if base_url is not None:
        _check_url(provider, base_url)
    return provider, model


def _check_models(
    named: Sequence[tuple[str, str]], base_url: str | None, needed: Set[str]
) -> tuple[list[Finding], Finding]:
    """Those that are named, then whatever else is at hand. And Ollama, which is asked once for both."""
    needs_ollama = any(provider == "ollama" for provider, _ in named)
    ollama, pulled = providers.check_ollama(base_url if needs_ollama else None)

    def check(provider: str, model: str) -> Finding:
        if provider == "hf":
            return hub.check_generator(model)
        if provider == "ollama":
            return providers.check_pulled(model, ollama, pulled)
        return providers.check_served(provider, model, base_url)

    at_hand = [("ollama", name.removesuffix(":latest")) for name in pulled]
    at_hand += [("hf", name) for name in hub.cached_generators()]
    found = [
        *_needed(check(*each) for each in named),
        *(check(*each) for each in at_hand if each not in named),
        *providers.check_keys(),
        replace(hub.check_encoder(DEFAULT_ENCODER, "`semantic`"), needed="semantic" in needed),
        replace(
            hub.check_encoder(ENTAILMENT_ENCODER, "the semantic tier", is_pooled=False),
            needed=ENTAILMENT_ENCODER in needed,
        ),
        hub.check_encoder(E5, "`search index --dense`"),
    ]
    return found, replace(ollama, needed=needs_ollama)


def _needed(findings: Iterable[Finding]) -> list[Finding]:
    return [replace(each, needed=True) for each in findings]


def _show(report: dict[str, list[Finding]], lacking: list[str], as_json: bool) -> None:
    output, python = Output(), platform.python_version()
    if as_json:
        head = {"version": VERSION, "sayso": __version__, "python": python, "ready": not lacking}
        output.json(head | {title: list(map(asdict, part)) for title, part in report.items()}, indent=2)
        return
    output.console.print(f"Sayso {__version__} on Python {python}")
    for title, part in report.items():
        if part:
            output.console.print(Text(f"\n{title.capitalize()}", "bold"))
            _print_findings(output, part)
    if missing := [each.name for each in report["extras"] if not each.ready]:
        command = install_command("all" if len(missing) > 3 else ",".join(sorted(set(missing) - {"base"})))
        output.console.print(f"\nRun pip in a clone of Sayso. For all the rest: {command}", soft_wrap=True)
    closing = f"Needed, and not ready: {', '.join(lacking)}." if lacking else "All that is needed is ready."
    output.console.print(Text(f"\n{printable(closing)}", "red" if lacking else "green"), soft_wrap=True)


def _print_findings(output: Output, findings: Sequence[Finding]) -> None:
    """Lines are not wrapped, so that a command can be copied whole."""
    width = min(max(len(each.name) for each in findings), _WIDEST_NAME)
    for each in findings:
        colour = "green" if each.ready else "red" if each.needed else "yellow"
        state = Text("  ready    " if each.ready else "  missing  ", colour)
        line = Text.assemble(state, printable(f"{each.name:<{width}}  "), (printable(each.detail), "dim"))
        output.console.print(line, soft_wrap=True)
        if each.cure:
            output.console.print(Text(" " * (len(state) + width + 2) + printable(each.cure)), soft_wrap=True)
