"""CEL expressions: compiled once, checked for names that mean nothing, and evaluated.

The library is imported with the first expression, so that a policy with none does not pay for it.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from sayso.core import Identity, SaysoError
from sayso.guards.table import suggest
from sayso.provenance.values.addresses import split_url

if TYPE_CHECKING:
    from cel import Program

# The library's parser recurses, and a stack overflow in it cannot be caught.
MAX_CHARS = 4000
USER_FIELDS = ("id", "tenant", "conversation", "roles")

_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")
_BUILT_IN = (
    *("size", "contains", "startsWith", "endsWith", "matches", "dyn", "duration", "timestamp", *_TYPES),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*\'""")
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)\s*,")
_DOMAIN = re.compile(r"""@([^\s,;<>()"']*)|\b([a-z][a-z0-9+]{1,15}://[^\s,;<>"']+)""")


class EvaluationError(SaysoError):
    """An expression has no value for this call."""


@dataclass(frozen=True, slots=True)
class Expression:
    """A compiled expression, with the names that it uses. `selected` are those after a dot or in quotes."""

    program: "Program"
    variables: frozenset[str]
    functions: frozenset[str]
    selected: frozenset[str]
    counted: frozenset[str]
    """The names that it does more with than ask whether any or all of their items are so."""

    def fields_of(self, variable: str) -> list[str]:
        """What it plainly selects from a variable, as `amount` in `args.amount`."""
        source = self.program.source
        start = rf"(?<![\w.]){variable}\s*"
        dotted = re.findall(rf"{start}\.\s*(\w+)\b(?!\s*\()", _STRING.sub('""', source))
        return list(
            dict.fromkeys([*dotted, *re.findall(rf"""{start}\[\s*["']([^"'\\]+)["']\s*\]""", source)])
        )


@lru_cache(maxsize=4096)
def compiled(source: str) -> Expression:
    """Raises ValueError if the text is not CEL."""
    import cel

    try:
        program = cel.compile(source)
    except ValueError as error:
        place = re.search(r"<input>:(\d+):(\d+)", str(error))
        where = f" at line {place[1]}, column {place[2]}" if place else ""
        raise ValueError(f"it is not CEL{where}; write conditions with ==, &&, || and !") from None
    return Expression(
        program,
        frozenset(program.variables()) - {*_BOUND.findall(source), *_TYPES},
        frozenset(name for name in program.functions() if name[0].isalpha()),
        frozenset(re.findall(r"""[."']\s*(\w+)""", source)),
        frozenset(re.findall(r"\b(\w+)\b(?!\s*\.\s*(?:exists|all)\s*\()", source)),
    )


@lru_cache(maxsize=1024)
def together(sources: tuple[str, ...]) -> str:
    """One expression for the list of their values, since a trip into the library costs more than most do."""
    return "[" + ",".join(f"{source}\n" for source in sources) + "]"


def checked(source: str, variables: Collection[str], functions: Collection[str] = ()) -> str:
    """The source, if each name in it means something. A misspelt one would fail only when a call came."""
    if len(source) > MAX_CHARS:
        raise ValueError(f"it is longer than {MAX_CHARS:,} characters; split it into several rules")
    expression = compiled(source)
    known: list[tuple[str, Iterable[str], Collection[str]]] = [
        ("variable", expression.variables, variables),
        ("function", expression.functions, [*functions, *_functions(), *_BUILT_IN]),
        ("field of `user`", expression.fields_of("user"), USER_FIELDS),
    ]
    for kind, used, choices in known:
        if unknown := sorted(set(used) - set(choices)):
            raise ValueError(f"`{unknown[0]}` is no {kind}. {suggest(unknown[0], list(choices)).rstrip('.')}")
    return source


class Scope:
    """The values of one call. Each is made, and handed to the library, only if an expression uses it."""

    def __init__(self, makers: Mapping[str, Callable[[], Any]]) -> None:
        from cel import Context

        self._context = Context()
        self._makers = makers
        self._given: set[str] = set()

    def value_of(self, source: str) -> Any:
        """Raises EvaluationError, with the cause and the cure."""
        expression = compiled(source)
        try:
            for name in (expression.variables | expression.functions) - self._given:
                self._give(name)
            return expression.program.execute(self._context)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in the library's Rust is no Exception.
            raise EvaluationError(_explain(error)) from None

    def holds(self, source: str) -> bool:
        """The value of a condition."""
        if isinstance(value := self.value_of(source), bool):
            return value
        raise EvaluationError("its condition gives neither true nor false; compare the value with something")

    def _give(self, name: str) -> None:
        value = self._makers[name]() if name in self._makers else _functions().get(name)
        if callable(value):
            self._context.add_function(name, value)
        elif value is not None:
            try:
                self._context.add_variable(name, value)
            except ValueError:
                # Half a surrogate pair in one old message must not fail every later call.
                text = json.dumps(value, ensure_ascii=False).encode(errors="replace")
                self._context.add_variable(name, json.loads(text))
        self._given.add(name)


def user_of(identity: Identity) -> dict[str, Any]:
    """The variable `user`. What is not known is empty, so that a test for it is false and no error."""
    names = (name or "" for name in (identity.user, identity.tenant, identity.conversation))
    return dict(zip(USER_FIELDS, (*names, list(identity.roles)), strict=True))


def domains(value: Any) -> list[str]:
    """The domain of each mail address and link in a value, at any depth.

    Every `@` counts, so that a second address cannot hide in a list or a display name.
    """
    if isinstance(value, dict | list):
        return [
            found
            for item in (value.values() if isinstance(value, dict) else value)
            for found in domains(item)
        ]
    text = unicodedata.normalize("NFKC", value).lower() if isinstance(value, str) else ""
    return [
        name.rstrip(".")
        for mail, link in _DOMAIN.findall(text)
        for name in (_of_link(link) if link else [mail])
    ]


def _of_link(link: str) -> list[str]:
    # Browsers read a backslash as a slash, so that `drop.example\@fern.example` leads to the first.
    host, rest = split_url(link.replace("\\", "/"))
    return [host.partition(":")[0], *domains(rest.partition("#")[0].replace(":", " "))]


@cache
def _functions() -> dict[str, Callable[..., Any]]:
    from cel.stdlib import STDLIB_FUNCTIONS

    plain = {name: f for name, f in STDLIB_FUNCTIONS.items() if "." not in name and name not in _BUILT_IN}
    return {"domains": domains} | plain


def _explain(error: BaseException) -> str:
    if isinstance(error, KeyError):
        return f"there is no field {str(error)[:60]}; test for it first, with has()"
    # The library says "undefined" of a function that is not defined for this type.
    if isinstance(error, TypeError) or "Undefined variable or function" in str(error):
        return "a value has another type than it expects; convert it, as with double() or string()"
    return str(error).partition("\n")[0][:200]
