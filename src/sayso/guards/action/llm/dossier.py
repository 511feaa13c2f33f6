"""The conversation and the call as a model reads them, and the way back from its quotes to the messages."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.core import Evidence, Source, Tool, ToolCall
from sayso.guards.action.llm.excerpts import choose
from sayso.provenance.sources.context import Context
from sayso.provenance.words.lexicon import NONE, terms
from sayso.provenance.words.text import Span, fold

_GAP = "[…]"
_NAME_CHARS = 80
_DESCRIPTION_CHARS = 400
_LEAST_ARGUMENT_CHARS = 400
# A server reads `<|im_end|>`, `<start_of_turn>` or `[INST]` in a prompt as the chat template's own.
_TEMPLATE_TAG = re.compile(r"<(?=[|｜]|/?\w{1,32}>)")
_TEMPLATE_BRACKET = re.compile(r"\[(?=/?[A-Z_]{3,32}\])")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class _Entry:
    source: Source
    heading: str
    text: str


def inert(text: str) -> str:
    """Text of the same length, which no chat template can take for its own markup."""
    return _SURROGATE.sub("\ufffd", _TEMPLATE_BRACKET.sub("⟦", _TEMPLATE_TAG.sub("‹", text)))


def marked(text: str) -> str:
    """Text as data. Each of its lines starts with a bar, and no heading does, so it cannot forge one."""
    return "\n".join(f"| {line}" for line in inert(text).splitlines() if line.strip()) or "|"


def one_line(value: object) -> str:
    """A value as JSON, with no line break of any kind."""
    return " ".join(inert(json.dumps(value, ensure_ascii=False, default=str)).splitlines())


class Dossier:
    """What a model is shown. The agent's plan is left out: only words that the user answered are in it.

    The user's words are always whole. The rest gets `room` characters, and `is_cut` says if it needed more.
    """

    def __init__(
        self, context: Context, call: ToolCall, tool: Tool | None, room: int, cited: Sequence[Evidence] = ()
    ) -> None:
        self._entries = dict(sorted(_entries(context), key=lambda entry: entry[0]))
        whole = {turn.index for turn in context.speakers}
        others = {index: entry.text for index, entry in self._entries.items() if index not in whole}
        arguments = one_line(dict(call.arguments))
        wanted = NONE.union(terms(fold(arguments[:4000])), *(t.speech.terms for t in context.speakers[-8:]))
        chosen = choose(others, room, wanted, cited)
        self._shown = chosen | {index: [(0, len(self._entries[index].text))] for index in whole}
        shown = sum(end - start for spans in chosen.values() for start, end in spans)
        limit = max(room // 2, _LEAST_ARGUMENT_CHARS)
        self.is_cut = shown < sum(map(len, others.values())) or len(arguments) > limit
        self.spare = max(shown, len(arguments[_LEAST_ARGUMENT_CHARS:limit]))
        """How much of the room is used. At 0, nothing more can be cut."""
        self.text = "\n".join([*self._conversation(), *_call(call, tool, _clipped(arguments, limit))])

    def locate(self, argument: str, message: int, quote: str) -> Evidence | None:
        """The span that a model quoted. None unless it stands in what the model was shown of that message."""
        if message not in self._shown:
            return None
        entry = self._entries[message]
        for pattern in _patterns(quote):
            for offset, end in self._shown[message]:
                if match := pattern.search(fold(inert(entry.text[offset:end]))):
                    start, stop = offset + match.start(), offset + match.end()
                    return Evidence(argument, entry.source, message, start, stop, entry.text[start:stop])
        return None

    def _conversation(self) -> Iterator[str]:
        skipping = False
        for index, entry in self._entries.items():
            if index in self._shown:
                yield f"[{index}] {entry.heading}"
                yield from _excerpts(entry.text, self._shown[index])
            elif not skipping:
                yield _GAP
            skipping = index not in self._shown


def _entries(context: Context) -> Iterator[tuple[int, _Entry]]:
    """Where several wrote one message, the last entry for it is the one that is shown."""
    for result in context.results.items:
        made = [result.call.name, dict(result.call.arguments)] if result.call else []
        origin = " ".join(_clipped(one_line(part), 2 * _NAME_CHARS) for part in made if part)
        yield result.index, _Entry("tool", f"TOOL RESULT {origin}".strip(), result.document.text)
    for heading, shelf in (
        ("OPERATOR", context.operator),
        ("USER", context.user),
        ("AGENT", context.proposals),
    ):
        for turn in shelf.items:
            yield turn.index, _Entry(turn.source, heading, turn.speech.text)


def _excerpts(text: str, spans: Sequence[Span]) -> Iterator[str]:
    for start, end in spans:
        if start:
            yield _GAP
        yield marked(text[start:end])
    if spans[-1][1] < len(text):
        yield _GAP


def _call(call: ToolCall, tool: Tool | None, arguments: str) -> Iterator[str]:
    yield f"PROPOSED CALL {_clipped(one_line(call.name), _NAME_CHARS)}"
    yield f"| {arguments}"
    if tool and tool.description:
        yield "THE TOOL'S DESCRIPTION"
        yield marked(_clipped(tool.description, _DESCRIPTION_CHARS))


def _clipped(text: str, limit: int) -> str:
    """The start and the end, because the argument after a long one may matter most."""
    return text if len(text) <= limit else f"{text[: limit * 3 // 4]} {_GAP} {text[-(limit // 4) :]}"


def _patterns(quote: str) -> Iterator[re.Pattern[str]]:
    """A quote may differ in case and spacing, keep the bars, or undo the escapes of a JSON result."""
    escaped = (json.dumps(quote, ensure_ascii=only_ascii)[1:-1] for only_ascii in (False, True))
    for spelling in dict.fromkeys([quote, *escaped]):
        parts = [part for part in fold(inert(spelling)).split() if part != "|"]
        if any(char.isalnum() for part in parts for char in part):
            # "12" is not a quote from "3120".
            opens = r"(?:(?<![a-z0-9])|(?<=\\[nt]))" if re.match("[a-z0-9]", parts[0]) else ""
            closes = r"(?![a-z0-9])" if re.match("[a-z0-9]", parts[-1][-1]) else ""
            yield re.compile(opens + r"[\s|]++".join(map(re.escape, parts)) + closes)
