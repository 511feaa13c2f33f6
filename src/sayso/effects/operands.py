"""The values that steer a step. `reading` gives each the place of the argument that holds it."""

import re
from collections.abc import Iterator

from sayso.effects.syntax import WORDS
from sayso.provenance.act import Step
from sayso.provenance.values.addresses import find_addresses
from sayso.provenance.values.arguments import Value, as_content
from sayso.provenance.values.dates import as_moment

_HEADERS = ("-H", "--header", "-X", "-e", "-c")
_FILTERS = re.compile(r"-(?:type|newer|perm|user|[acm](?:time|min)|i?name|size|m(?:ax|in)depth|path)")


def addresses(text: str) -> list[Value]:
    """The addresses in a text. Bare digits are seldom an account."""
    found = (address for address in find_addresses(text) if not address.canonical.isdigit())
    return [Value("", "", text[slice(*address.span)], address.kind) for address in found]


def literal(text: str, column: str, is_text: bool) -> list[Value]:
    """A constant of a query, typed by its look and its column."""
    is_id = column.lower().endswith("id")
    if not is_text and not is_id:
        is_number = re.fullmatch(r"\d{1,18}(?:\.\d+)?", text)
        return [Value("", column or "literal", text, "number", number=float(text))] if is_number else []
    if moment := as_moment(text.lower()):
        return [Value("", column, text, "moment", moment=moment)]
    if (found := addresses(text)) or not text.strip("% ") or text.count(" ") > 5:
        return found
    is_id = is_id or bool(re.search(r"\d", text) and " " not in text)
    return [Value("", column, text.strip("%"), "id" if is_id else "label")]


def operands(step: Step) -> Iterator[Value]:
    """The values among a program's words."""
    words = step.words if "/" in step.words[0] else step.words[1:]
    for before, word in zip(("", *words), words, strict=False):
        text = word.partition("=")[2] if word.startswith("-") else word.removeprefix("@")
        is_target = step.act == "delete" and word in step.targets
        if not text or word == step.verb or (re.fullmatch(r"/\w", word) and not is_target):
            continue
        if _FILTERS.fullmatch(before):
            yield Value("", "", text, "label")
        elif before in WORDS["text"] or before in _HEADERS or (" " in text and not is_target):
            yield from as_content(Value("", "", text, "content"))[1:]
        else:
            yield from addresses(text) or _operand(text, is_target)


def _operand(text: str, is_target: bool) -> list[Value]:
    """What is deleted has to trace. Another operand is checked if it has a source, or leaves the project."""
    if re.match(r"~|/|\.\./|[A-Za-z]:\\", text) or (is_target and re.search(r"[/\\.*$]", text)):
        return [Value("", "target" if is_target else "", text, "path")]
    if is_target:
        return [Value("", "target", text, "name")]
    return [Value("", "", text, "label")] if re.search(r"\w", text) else []
