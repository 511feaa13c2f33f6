"""The policy's allowed and denied values, and the policy lines that would lift a stop."""

import glob
import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from urllib.parse import unquote

from sayso.core.pointers import steps_of
from sayso.provenance.values.addresses import canonical, find_addresses, split_url
from sayso.provenance.values.arguments import Value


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


def toml_key(name: str) -> str:
    """A name as a TOML key."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_string(name)


def toml_string(text: str) -> str:
    """Text as a TOML string, with everything invisible spelt out."""
    escaped = json.dumps(re.sub("[\ud800-\udfff]", "?", text), ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)


def hint(tool: str, settings: Iterable[str] = (), values: Iterable[Value] = ()) -> str:
    """The policy table that gives the tool these settings and allows these values."""
    allowed: dict[str, dict[str, None]] = {}
    for value in values:
        argument = steps_of(value.pointer)[0]
        pattern = glob.escape(value.text) if len(value.text) < 500 else "*"
        allowed.setdefault(argument, {})[toml_string(pattern)] = None
    lines = [f"allow.{toml_key(argument)} = [{', '.join(found)}]" for argument, found in allowed.items()]
    return "\n".join([f"[tools.{toml_key(glob.escape(tool))}]", *dict.fromkeys(settings), *lines])
