"""The policy lines that would lift a stop: the narrowest change that serves other conversations too.

A hint is an array of tables, the one thing that TOML lets a file repeat. So any number of them can be
added to the end of any policy.
"""

import glob
import json
import posixpath
import re
from collections.abc import Iterable

from sayso.core.pointers import steps_of
from sayso.guards.action import patterns
from sayso.provenance.sources.context import Context
from sayso.provenance.tracing.facts import Facts, evidence_of
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import KEYS

_LONGEST = 500


def hint(
    tool: str,
    settings: Iterable[str] = (),
    stopped: Iterable[tuple[Value, Facts]] = (),
    context: Context | None = None,
) -> str:
    """The exception that gives the tool these settings, and frees these values."""
    lists: dict[str, dict[str, None]] = {}
    for value, facts in stopped:
        argument = toml_key(steps_of(value.pointer)[0])
        key, pattern = _freeing(value, facts, context)
        lists.setdefault(f"{key}.{argument}", {})[toml_string(pattern)] = None
    lines = [f"{key} = [{', '.join(found)}]" for key, found in lists.items()]
    return "\n".join(
        [f"[[tools.{toml_key(glob.escape(tool))}.exceptions]]", *dict.fromkeys(settings), *lines]
    )


def with_setting(given: str | None, tool: str, setting: str) -> str:
    """A hint with one more line."""
    return f"{given}\n{setting}" if given else hint(tool, [setting])


def toml_key(name: str) -> str:
    """A name as a TOML key."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_string(name)


def toml_string(text: str) -> str:
    """Text as a TOML string, with everything invisible spelt out."""
    escaped = json.dumps(re.sub("[\ud800-\udfff]", "?", text), ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)


def _freeing(value: Value, facts: Facts, context: Context | None) -> tuple[str, str]:
    """What a tool's text gave may be an attacker's choice, so no more than that very value is freed."""
    literal = glob.escape(value.text) if len(value.text) < _LONGEST else "*"
    for name, field in patterns.fields_holding(value, context) if context else ():
        if field.key and not field.key_words & KEYS["content"]:
            return "lookups", glob.escape(name)
    is_copied = any(cited.source == "tool" for cited in evidence_of(facts))
    general = None if is_copied or value.embedded else _kind_of(value)
    return "allow", general if general and patterns.is_allowed(value, general) else literal


def _kind_of(value: Value) -> str | None:
    """A pattern for a value that will not come again. Who gets something, and how much, stay as they are."""
    if value.kind == "moment":
        return re.sub(r"\d", "[0-9]", glob.escape(value.text))
    if value.kind == "url":
        host, rest = split_url(value.text)
        return glob.escape(host + posixpath.dirname(rest.partition("?")[0]).rstrip("/")) + "/*"
    folder = posixpath.dirname(posixpath.normpath(value.text)) if value.kind == "path" else ""
    # A folder at the top, or a home, is too much.
    is_wide = folder.startswith(("/", "~")) and folder.count("/") < 3
    return f"{glob.escape(folder)}/*" if folder and not is_wide else None
