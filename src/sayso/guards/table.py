"""The base of the policy's tables: each refuses unknown keys, and says what was meant."""

import difflib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from sayso.core import PolicyError


def as_list(given: object) -> Sequence[object]:
    """One item may stand without its brackets."""
    return given if isinstance(given, list | tuple) else [given]


def _as_patterns(given: object) -> object:
    """A number may stand without its quotes."""
    return [str(item).lower() if isinstance(item, int | float) else item for item in as_list(given)]


Patterns = Annotated[tuple[str, ...], BeforeValidator(_as_patterns)]


def matches(name: str, patterns: Sequence[str]) -> bool:
    """One of the patterns is this name, or fits it."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


class Table(BaseModel):
    """A table of the policy file. It takes no unknown key, and explains itself when it refuses one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise PolicyError(_explain(type(self), error)) from None

    # Marks the constructor as pydantic's own, so that a nested table is validated in place, with its path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)


def _explain(root: type[Table], error: ValidationError) -> str:
    problems: dict[str, str] = {}
    for problem in error.errors():
        steps = [part for part in problem["loc"] if "[" not in str(part) and part != "bool"]
        path, where, given = list(map(str, steps)), _place(steps), problem["input"]
        fields = _table_at(root, path[:-1]).model_fields
        if problem["type"] == "extra_forbidden":
            problems[where] = f"unknown key `{where}`. {suggest(path[-1], list(fields))}"
        elif problem["type"] == "missing":
            problems[where] = f"`{where}` is missing. Add it."
        elif problem["type"] == "tuple_type" and isinstance(given, dict):
            problems[where] = f"`{where}` is a list of tables. Write [[{where}]], with two brackets."
        elif where == "version":
            problems[where] = f"`version` is {given!r}, and this Sayso reads version 1. Upgrade Sayso."
        elif problem["type"] == "literal_error" and path[-1] in fields:
            choices = [part for part in _parts(fields[path[-1]].annotation) if isinstance(part, str)]
            problems[where] = f"`{where}` cannot be {given!r}. {suggest(str(given), choices)}"
        elif not where:
            problems[where] = problem["msg"].removeprefix("Value error, ")
        else:
            said = problem["msg"].removeprefix("Value error, ")
            stop = "" if said.endswith((".", "?")) else "."
            problems.setdefault(where, f"`{where}` cannot be {given!r}. {said[0].upper()}{said[1:]}{stop}")
    return " ".join(problems.values())


def _place(steps: Sequence[int | str]) -> str:
    """People count the tables of a list from 1."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in steps)[1:]


def _table_at(table: type[Table], path: Sequence[str]) -> type[Table]:
    """The table that a path of keys leads into. The key after `tools` is a name, and no field."""
    steps = iter(path)
    for step in steps:
        annotation = table.model_fields[step].annotation if step in table.model_fields else None
        inner = [part for part in _parts(annotation) if isinstance(part, type) and issubclass(part, Table)]
        if inner and get_origin(annotation) is dict:
            next(steps, None)
        table = inner[0] if inner else table
    return table


def _parts(annotation: object) -> list[object]:
    """The types and literals at the leaves of an annotation."""
    return [leaf for part in get_args(annotation) for leaf in _parts(part)] or [annotation]


def suggest(given: str, choices: list[str]) -> str:
    """The nearest choice, or all of them, as a sentence."""
    close = difflib.get_close_matches(given.lower(), choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(choices)}."
