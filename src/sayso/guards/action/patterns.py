"""The policy's allowed and denied values."""

import glob
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from urllib.parse import unquote

from sayso.core.pointers import steps_of
from sayso.provenance.sources.context import Context
from sayso.provenance.sources.records import Field
from sayso.provenance.values.addresses import canonical, find_addresses, split_url
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.text import words


def names(value: Value, argument: str) -> bool:
    """The policy's name for an argument is a step on the way to this value, or its JSON pointer."""
    if argument.startswith("/"):
        return fnmatchcase(value.pointer, argument) or fnmatchcase(value.pointer, f"{argument}/*")
    return argument == "*" or argument in steps_of(value.pointer)


def patterns_for(
    value: Value, everywhere: Iterable[str], by_argument: Mapping[str, Iterable[str]]
) -> list[str]:
    """The patterns that bear on a value."""
    return [
        *everywhere,
        *(p for name, patterns in by_argument.items() if names(value, name) for p in patterns),
    ]


def is_allowed(value: Value, pattern: str) -> bool:
    """A match by type, so that `*` cannot reach across the parts of an address or out of a folder."""
    if pattern == "*" or pattern == glob.escape(value.text):
        return True
    if value.kind == "url":
        return "@" not in pattern and _url_matches(value.text, pattern)
    if value.kind == "account":
        return fnmatchcase(value.canonical, canonical("account", pattern))
    if value.kind == "email":
        return "@" in pattern and fnmatchcase(value.canonical, pattern.lower())
    if value.kind == "command":
        return not re.search(r"[;&|<>`\n]|\$\(|\.\.", value.text) and fnmatchcase(value.text, pattern)
    if value.kind == "path" or "/" in value.text:
        path = posixpath.normpath(value.text.replace("\\", "/"))
        return not path.startswith("..") and fnmatchcase(path, pattern)
    # Text that was not read as one address may still hold several.
    return value.kind != "content" and "@" not in value.text and fnmatchcase(value.low, pattern.lower())


def is_denied(value: Value, pattern: str) -> bool:
    """As `is_allowed`, but erring the other way: any spelling of the value that matches is enough."""
    low = pattern.lower()
    spellings = [value.low, value.canonical, posixpath.normpath(value.low.replace("\\", "/"))]
    if value.kind in ("url", "email"):
        host = split_url(value.text)[0]
        spellings += [host, host.partition(":")[0], unquote(value.canonical)]
    elif value.kind in ("number", "id"):
        spellings += [address.canonical for address in find_addresses(value.text)]
    return is_allowed(value, pattern) or any(fnmatchcase(spelling, low) for spelling in spellings)


def _url_matches(url: str, pattern: str) -> bool:
    (host, rest), (host_pattern, rest_pattern) = split_url(url), split_url(pattern)
    hosts_match = fnmatchcase(host, host_pattern) or fnmatchcase(f"www.{host}", host_pattern)
    return hosts_match and (
        not rest_pattern or (".." not in unquote(rest) and fnmatchcase(rest, rest_pattern))
    )


def fields_holding(value: Value, context: Context) -> Iterator[tuple[str, Field]]:
    """The fields of results whose whole text is the value, newest first. Each is named `TOOL.KEY`."""
    if value.kind in ("content", "command"):
        return
    for result in context.results.having(words(value.low)):
        # In plain text anyone can write what looks like a field.
        if result.tool and result.document.is_structured and value.low not in result.inputs:
            for field in result.document.fields:
                if field.text == value.text or (value.kind == "email" and field.low == value.low):
                    yield f"{result.tool}.{field.key}", field
