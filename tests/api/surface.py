"""The public API as nested dicts, in which a compatible change only adds keys."""

import dataclasses
import inspect
import re
import tempfile
from enum import Enum
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import get_args

import typer
from pydantic import BaseModel

from sayso import Guard, Policy
from sayso.cli.app import COMMANDS, _build

# Each stored format, and the constant or the class that holds its version.
FORMATS = {
    "policy": "sayso.guards.policy:Policy",
    "watchlist": "sayso.guards.attachment.watchlist:Watchlist",
    "learned weights": "sayso.guards.action.learned:Learned",
    "audit log": "sayso.store.schema:VERSION",
    "MCP pins": "sayso.integrations.mcp.pins:VERSION",
    "reply cache": "sayso.models.cache:VERSION",
    "search index": "sayso.search.layout:VERSION",
    "agent settings": "sayso.search.settings:VERSION",
    "training config": "sayso.train.config:Config",
    "training run": "sayso.train.folder:VERSION",
    "task suite": "sayso.evals.refusal.tasks:_Manifest",
    "society database": "sayso.society.database:VERSION",
    "society export": "sayso.society.export:VERSION",
    "replay report": "sayso.evals.report:VERSION",
    "learning report": "sayso.cli.learn:VERSION",
    "doctor report": "sayso.cli.doctor:VERSION",
    "refusal summary": "sayso.evals.refusal.report:VERSION",
    "testbed summary": "sayso.evals.testbed.report:VERSION",
    "society summary": "sayso.society.report:VERSION",
    "other summaries": "sayso.reports.summary:Summary",
}


def python(names):
    """Each name, and each public member of a class. A name that is gone is left out."""
    found = {}
    for name in names:
        module, _, attribute = name.rpartition(".")
        try:
            thing = resolve_name(f"{module}:{attribute}")
        except (AttributeError, ModuleNotFoundError) as error:
            if isinstance(error, ModuleNotFoundError) and not error.name.startswith("sayso."):
                raise
            continue
        found[name] = _describe(thing)
        if inspect.isclass(thing):
            found |= {f"{name}.{member}": about for member, about in sorted(_members(thing))}
    return found


def _describe(thing):
    if not callable(thing):
        return {}
    if not inspect.isclass(thing):
        return {"async": inspect.iscoroutinefunction(thing), **_parameters(thing)}
    bases = {f"is a {base.__name__}": True for base in thing.__mro__[1:] if issubclass(base, BaseException)}
    # The settings of a policy are pinned as its keys.
    is_made = not issubclass(thing, BaseException | BaseModel) and not getattr(thing, "_is_protocol", False)
    return bases | (_parameters(thing) if is_made else {})


def _members(kind):
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("sayso."):
            continue
        fields = [*vars(base).get("__annotations__", ()), *re.findall(r"\bself\.(\w+)\b.* = ", _setup(base))]
        yield from {name: {} for name in fields if not name.startswith("_")}.items()
        for name, member in vars(base).items():
            if name.startswith(("_", "model_")) or name in fields:
                continue
            yield name, _describe(getattr(kind, name)) if inspect.isroutine(member) else {}


def _setup(kind):
    is_written = inspect.isfunction(vars(kind).get("__init__")) and not dataclasses.is_dataclass(kind)
    return inspect.getsource(kind.__init__) if is_written else ""


def _parameters(function):
    found = {}
    given = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(given, 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found["(*)" if each.kind == each.VAR_POSITIONAL else "(**)"] = {"default": "nothing"}
            continue
        about = {} if each.kind == each.KEYWORD_ONLY else {"position": position}
        about |= {} if each.default is each.empty else {"default": _plain(each.default)}
        found[f"({each.name}{'/' * (each.kind == each.POSITIONAL_ONLY)})"] = about
    return found


def _plain(value):
    """The same on every machine and Python."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else "an object"


def policy(table=Policy, prefix=""):
    """Every key of a policy file, with its default."""
    found = {}
    for name, field in table.model_fields.items():
        kinds = [field.annotation, *get_args(field.annotation)]
        inner = next((kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, BaseModel)), None)
        if inner:
            found |= policy(inner, f"{prefix}{name}." + "*." * (inner is not field.annotation))
        else:
            found[prefix + name] = {} if field.is_required() else {"default": _plain(field.default)}
    return found


def each_command():
    """The name and the parameters of everything that can be run."""

    def walk(name, command):
        if not hasattr(command, "commands"):
            yield name, command.params
            return
        for word, inner in command.commands.items():
            yield from walk(f"{name} {word}", inner)

    for name in COMMANDS:
        yield from walk(f"sayso {name}", typer.main.get_command(_build([name])).commands[name])


def commands():
    """Each command's arguments by position, and its flags under each of their names."""
    found = {}
    for name, parameters in each_command():
        found[name] = {}
        arguments = [each for each in parameters if each.param_type_name == "argument"]
        for each in parameters:
            about = {} if each.required else {"default": _plain(each.default)}
            about |= {"repeats": True} if each.multiple or each.nargs == -1 else {}
            about |= {"variable": each.envvar} if each.envvar else {}
            about |= {f"takes {_plain(choice)}": True for choice in each.type_descriptor.choices or ()}
            if each in arguments:
                found[name][f"(argument {arguments.index(each) + 1})"] = about
            else:
                found[name] |= {f"({flag})": about | {"switch": each.is_flag} for flag in each.opts}
    return found


def routes():
    """What `sayso serve` answers, and the fields of the decision API."""
    from sayso.serve import check, console
    from sayso.serve.app import create_app
    from sayso.serve.wires import WIRES
    from sayso.store import Store

    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "log.db")) as store:
        app = create_app("http://upstream.invalid", Guard(), store)
        documented = [(method, path) for path, ways in app.openapi()["paths"].items() for method in ways]
        own = [*app.routes, *console.router(store).routes]
    pairs = [(method, route.path) for route in own for method in getattr(route, "methods", None) or ()]
    pairs += [*documented, *(("POST", f"/v1{route}") for route in WIRES)]
    # These serve only the console's own page.
    pairs = [pair for pair in pairs if not pair[1].startswith("/console/api/page/")]
    found = {f"{method.upper()} {path}": {} for method, path in sorted(pairs, key=lambda pair: pair[::-1])}
    for name, field in check.CheckRequest.model_fields.items():
        found["POST /v1/check"][f"({name})"] = {} if field.is_required() else {"default": field.default}
    found["POST /v1/check"] |= {f"gives {name}": True for name in check.CheckResult.model_fields}
    return found


def formats():
    """The version that each stored format is written in."""
    found = {}
    for name, home in FORMATS.items():
        version = resolve_name(home)
        if hasattr(version, "model_fields"):
            version = get_args(version.model_fields["version"].annotation)[-1]
        elif dataclasses.is_dataclass(version):
            version = next(field.default for field in dataclasses.fields(version) if field.name == "version")
        found[name] = {"version": version}
    return found


def _is_still_read(where, before, now):
    """A format may get a higher version once tests/released holds a file of the old one, which it opens."""
    stem = where.removeprefix("formats ").replace(" ", "-")
    return now > before and any(Path(__file__).parents[1].glob(f"released/*/{stem}-{before}.*"))


def breaks(old, new, where=""):
    """What worked with `old`, and does not with `new`. A key in brackets is something that a caller gives."""
    for key, before in old.items():
        place = f"{where} {key}".strip()
        if key not in new:
            yield f"{place} is gone"
        elif isinstance(before, dict):
            yield from breaks(before, new[key], place)
        elif key == "version" and _is_still_read(where, before, new[key]):
            continue
        elif (before, isinstance(before, bool)) != (new[key], isinstance(new[key], bool)):
            yield f"{place} was {before!r}, and is now {new[key]!r}"
    for key, now in new.items():
        if key not in old and key.startswith("(") and "default" not in now:
            yield f"{where} {key} is new, and required"
