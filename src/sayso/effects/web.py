"""HTTP requests, made by a tool or by a program such as curl."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from sayso.effects.queries import read_graphql
from sayso.provenance.act import Step
from sayso.provenance.values.addresses import find_addresses, split_url
from sayso.provenance.words.lexicon import VERBS
from sayso.provenance.words.text import name_words

METHODS = frozenset(["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"])
_SEARCHING = frozenset(["search", "query", "count", "msearch", "lookup"])
_OPTIONS = {
    "method": "-X --request --method -method",
    "body": """-d --data --data-raw --data-binary --data-urlencode --data-ascii --json -F --form
        --post-data --body-data -body""",
    "file": "-T --upload-file --post-file --body-file -infile -K --config",
    "output": "-o --output --output-document -P -outfile",
    "other": "-H --header -u --user -A -b -e -w -m --max-time --retry -headers -contenttype",
}
_ROLE = {flag: role for role, flags in _OPTIONS.items() for flag in flags.split()}
_SHORT = re.compile(r"-[a-zA-Z]*?([XdFTKoHuAbewm])(.*)", re.DOTALL)
_ACTION = re.compile(r"(?i)[?&](?:action|cmd|op|do|_method)=(\w+)")
_LOCAL = re.compile(r"(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])(?::\$?\w+)?")


def is_local(url: str) -> bool:
    """It stays on the machine."""
    return bool(_LOCAL.fullmatch(split_url(url)[0]))


def request(words: Sequence[str], method: str, urls: Sequence[str], body: str) -> Step:
    """A request. With no method, a body makes it a POST."""
    method = method.upper() or ("POST" if body else "GET")
    step = Step(tuple(words), "send", method.lower(), urls=tuple(urls), text=body)
    path = split_url(urls[0])[1].partition("?")[0] if urls else ""
    ending = name_words(path.rpartition("/")[2])
    is_named_delete = (method not in ("GET", "HEAD") and _deletes(ending)) or any(map(orders_delete, urls))
    if operations := _graphql(body):
        acting = max(operations, key=lambda one: (one.is_final, bool(one.act)))
        step.act, step.verb, step.targets = acting.act or "fetch", acting.verb, acting.targets
        step.act = step.act if step.act in ("fetch", "delete", "pay") else "send"
    elif method == "DELETE" or is_named_delete:
        step.act, step.verb, step.targets = "delete", "delete", (path,)
    elif method in ("GET", "HEAD", "OPTIONS") or (method == "POST" and not _SEARCHING.isdisjoint(ending)):
        step.act, step.verb = "fetch", "fetch"
    step.is_final = step.act == "delete"
    if urls and all(map(is_local, urls)):
        step.thing, step.is_final = "server", False
    return step


def orders_delete(url: str) -> bool:
    """Its query names the act, which some services then carry out whatever the method."""
    return any(_deletes(name_words(action)) for action in _ACTION.findall(url))


def _deletes(words: Sequence[str]) -> bool:
    return any("delete" in VERBS.get(word, ()) for word in words)


def _graphql(body: str) -> list[Step]:
    with suppress(ValueError, RecursionError):
        sent = json.loads(body)
        body = sent.get("query", "") if isinstance(sent, dict) else ""
    return read_graphql(body) if isinstance(body, str) else []


def read_http(program: str, words: tuple[str, ...]) -> list[Step]:
    """The request of curl, wget, HTTPie or a cmdlet, and the file that it saves."""
    given = _options(program, words[1:])
    urls = [
        word for word in given[""] if is_local(word) or "://" in word or _is_host(word) or word[:1] == "$"
    ]
    if program in ("http", "https", "xh"):
        given["method"] += [word for word in given[""] if word.upper() in METHODS]
        given["body"] += [word for word in given[""] if re.match(r"[\w.\[\]-]*(?::?=(?!=)|@)", word)]
    files = [
        *given["file"],
        *(m[1] for body in given["body"] if (m := re.match(r"(?:[\w-]*=?)[@<]([^;]+)", body))),
    ]
    is_query = program == "curl" and ("-G" in words or "--get" in words)
    # A variable may stand for several methods in turn.
    given["method"] += [word for word in given[""] if given["method"] and word in METHODS - {"GET", "HEAD"}]
    method = "".join(given["method"][-1:]) or ("GET" if is_query else "PUT" if given["file"] else "")
    step = request(words, method, urls, "&".join(given["body"]))
    step.inputs = tuple(files)
    saved = tuple(path for path in given["output"] if path not in ("-", "/dev/null"))
    if (
        not given["output"]
        and step.act == "fetch"
        and (program == "wget" or re.search(r" -[a-zA-Z]*O ", step.line))
    ):
        saved = tuple(name for url in urls if "." in (name := split_url(url)[1].rpartition("/")[2]))
    return [step, *([Step((">", *saved), "create", "write", "file", saved)] if saved else [])]


def _is_host(word: str) -> bool:
    return any(address.kind == "url" and address.span[0] == 0 for address in find_addresses(word[:300]))


def _options(program: str, words: Sequence[str]) -> dict[str, list[str]]:
    """The values by their role. Those that follow no flag are under the empty name."""
    given: dict[str, list[str]] = {role: [] for role in ("", *_OPTIONS)}
    role = ""
    for word in words:
        if role or not word.startswith("-"):
            given[role].append(word)
            role = ""
            continue
        flag, _, value = word.partition("=")
        if program == "curl" and (short := _SHORT.fullmatch(word)):
            flag, value = f"-{short[1]}", short[2]
        elif program == "wget" and (short := re.fullmatch(r"-[a-z]*O(.*)", word)):
            flag, value = "-o", short[1]
        elif len(flag) == 2 and flag not in ("-o", "-P"):
            continue
        role = _ROLE.get(flag if len(flag) == 2 else flag.lower(), "")
        if role and value:
            given[role].append(value)
            role = ""
    return given
