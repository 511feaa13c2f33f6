"""What in a valid policy will not do what its author meant."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from sayso.core import Trace
from sayso.core.pointers import steps_of
from sayso.effects.inner import inner_calls
from sayso.guards.action.hints import toml_key, toml_string
from sayso.guards.guard import Guard
from sayso.guards.policy import Policy
from sayso.guards.rules.expressions import compiled
from sayso.guards.rules.limits import costs_of
from sayso.guards.table import matches

_COMPARISON = re.compile(
    r"\s*(?:(?P<sign>[<>]=?|[=!]=|=|[≤≥])\s*(?P<number>[-+]?[$€£]?\d[\d,_.]*)\s*\w*|\d+\s*\.\.\s*\d+)\s*"
)
_SIGNS = {"=": "==", "≤": "<=", "≥": ">="}
_TOOL_NAMED = re.compile(
    r"""\b(?:tool\s*[=!]=|count_calls\()\s*["']([^"'\\]+)["']|\btool\s+in\s*\[([^\]]*)\]"""
)


def comparisons(policy: Policy) -> list[str]:
    """Patterns that look like comparisons, in the policy or in a tenant's."""
    return _for_each_tenant(policy, _comparisons)


class Known:
    """The tools and arguments that lists and logs show, and the rules that fail on the logs' calls."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._guard = Guard(policy.replace(semantic=False, learned=None))
        self.arguments: dict[str, set[str]] = {}
        """For each tool, its arguments' keys at any depth."""
        self._failures: Counter[str] = Counter()

    def add(self, trace: Trace) -> None:
        """Take in a trace, or a list of tools."""
        for tool in trace.tools:
            self.arguments.setdefault(tool.name, set()).update(_properties(tool.parameters))
        calls = [call for message in trace.messages for call in message.calls]
        for call in (one for made in calls for one in (made, *inner_calls(made))):
            self.arguments.setdefault(call.name, set()).update(_keys(call.arguments))
        policy = self._policy.for_tenant(trace.identity.tenant)
        for decision in self._guard.check_trace(trace) if policy.rules else ():
            if decision.status == "errored" and (start := decision.reason.rfind('rule "')) >= 0:
                self._failures[decision.reason[start:]] += 1
        # That a log names nobody is no fault of the policy's.
        anybody = replace(trace.identity, user="?", tenant="?", conversation="?")
        for cost in (cost for call in calls for cost in costs_of(policy, call, anybody) if cost.problem):
            self._failures[f'limit "{cost.limit.name}": {cost.problem}'] += 1

    def findings(self) -> list[str]:
        """What matches nothing that is known, and what cannot be evaluated."""
        failing = [f"On {count:,} of these calls, {what}." for what, count in self._failures.most_common(20)]
        return [*_for_each_tenant(self._policy, self._unmatched), *failing]

    def _unmatched(self, policy: Policy) -> Iterator[str]:
        for name, table in policy.tools.items():
            where = f"[tools.{toml_key(name)}]"
            yield from self._unknown_tools(where, [name])
            for part in (table, *table.exceptions):
                named = [*part.allow, *part.deny, *part.lookups, *(part.steering or ())]
                keys = [steps_of(key)[0] if key.startswith("/") else key for key in named]
                yield from self._unknown_arguments(where, [name], keys)
                sources = [
                    source.rpartition(".")[0] or source for found in part.lookups.values() for source in found
                ]
                yield from self._unknown_tools(where, sources)
        for name in ("query", "document", "disclosure"):
            yield from self._unknown_tools(f"[{name}]", getattr(policy, name).tools)
        conditions = [
            (f'Rule "{name}"', rule.tools, [rule.when]) for name, rule in policy.rules_for().items()
        ]
        conditions += [
            (f'Limit "{limit.name}"', limit.tools, [limit.when, limit.sum]) for limit in policy.limits
        ]
        for where, tools, sources_ in conditions:
            yield from self._unknown_tools(where, tools)
            for source in filter(None, sources_):
                yield from self._unknown_tools(where, _tools_named(source))
                yield from self._unknown_arguments(where, tools, compiled(source).fields_of("args"))

    def _unknown_tools(self, where: str, patterns: Iterable[str]) -> Iterator[str]:
        for pattern in patterns:
            if not any(matches(tool, [pattern]) for tool in self.arguments):
                yield f"{where}: no known tool matches {_with_nearest(pattern, self.arguments)}"

    def _unknown_arguments(self, where: str, tools: Iterable[str], names: Iterable[str]) -> Iterator[str]:
        covered = [keys for tool, keys in self.arguments.items() if matches(tool, list(tools))]
        keys = set[str]().union(*covered)
        for name in names if covered else ():
            if name != "*" and not any(matches(key, [name]) for key in keys):
                yield f"{where}: no tool that it covers has the argument {_with_nearest(name, keys)}"


def _for_each_tenant(policy: Policy, find: Callable[[Policy], Iterable[str]]) -> list[str]:
    """What a tenant only inherits is said once."""
    shared = dict.fromkeys(find(policy))
    own = ((name, found) for name in policy.tenants for found in find(policy.for_tenant(name)))
    return [
        *shared,
        *(f"For the tenant {toml_string(name)}: {found}" for name, found in own if found not in shared),
    ]


def _comparisons(policy: Policy) -> Iterator[str]:
    lists = [(f"values.{kind}", "*", getattr(policy.values, kind)) for kind in ("allow", "deny")]
    for name, table in policy.tools.items():
        for part, kind in ((part, kind) for part in (table, *table.exceptions) for kind in ("allow", "deny")):
            where = f"tools.{toml_key(name)}.{kind}"
            lists += [(f"{where}.{toml_key(key)}", key, found) for key, found in getattr(part, kind).items()]
    for where, argument, patterns in lists:
        for match in filter(None, map(_COMPARISON.fullmatch, patterns)):
            number = re.sub(r"[^\d.-]", "", match["number"] or "200")
            sign = _SIGNS.get(match["sign"], match["sign"] or ">")
            when = f"args.{argument if argument.isidentifier() else 'amount'} {sign} {number}"
            yield (
                f"`{where}` has {toml_string(match[0])}, which is matched as text and compares nothing. "
                f'Write a [[rules]] table with when = "{when}".'
            )


def _tools_named(source: str) -> list[str]:
    found = _TOOL_NAMED.findall(source)
    return [
        name for one, many in found for name in ([one] if one else re.findall(r"""["']([^"']+)["']""", many))
    ]


def _with_nearest(given: str, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(given, choices, n=1)
    return f"{toml_string(given)}." + (f" Did you mean {toml_string(close[0])}?" if close else "")


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from value
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _keys(item)


def _properties(schema: Any) -> Iterator[str]:
    if isinstance(schema, Mapping) and isinstance(schema.get("properties"), Mapping):
        yield from schema["properties"]
    for item in (
        schema.values() if isinstance(schema, Mapping) else schema if isinstance(schema, list) else ()
    ):
        yield from _properties(item)
