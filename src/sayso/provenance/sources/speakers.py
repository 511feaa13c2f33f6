"""Who wrote what stands in the user's role. Hosts put reminders, files and summaries there too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import NamedTuple

from sayso.provenance.words.lexicon import load
from sayso.provenance.words.text import Span

_HOSTS = load("hosts")
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]{1,40})(?:\s[^<>]{0,400})?>")
# Claude Code's heading for an instruction file, and Codex's.
_FILE = re.compile(
    r"^(?:Contents of (\S[^\n]{0,300}?) \([^\n]*\):|# (\S+\.md) instructions\b.*)$", re.MULTILINE
)
_FILE_END = "</INSTRUCTIONS>"
_TYPED = frozenset(_HOSTS["typed"].split())


class Voices(NamedTuple):
    """A message's text as each of its writers had it. The rest is blank, so that spans keep their places."""

    user: str
    host: str = ""
    operator: str = ""


class Speakers:
    """Tells the writers apart, by the hosts' known marks and by those that the operator declares."""

    def __init__(
        self, wrappers: Iterable[str] = (), openings: Iterable[str] = (), trusted: Iterable[str] = ()
    ) -> None:
        self._wrappers = [*_HOSTS["wrappers"].split(), *map(str.lower, wrappers)]
        self._openings = (*_HOSTS["openings"], *openings)
        self._trusted = tuple(trusted)

    def is_subagents(self, system: str) -> bool:
        """Under this system prompt, the task was written by an agent."""
        return any(mark in system[:400] for mark in _HOSTS["subagents"])

    def split(self, text: str, breaks: Sequence[int] = ()) -> Voices:
        """`breaks` are where the message's parts begin. No wrapper reaches from one part into the next."""
        if "<" not in text and "# " not in text and not any(opening in text for opening in self._openings):
            return Voices(text)
        hosts = [span for part in pairwise([0, *breaks, len(text)]) for span in self._hosts(text, *part)]
        files = [span for host in hosts for span in self._trusted_files(text, *host)]
        marks = [tag.span() for tag in _TAG.finditer(text) if tag[2] in _TYPED]
        user = _without(text, sorted([*hosts, *marks]))
        return (
            Voices(user, _without(_only(text, hosts), files), _only(text, files)) if hosts else Voices(user)
        )

    def _hosts(self, text: str, start: int, end: int) -> Iterator[Span]:
        """From the first opening tag to the last closing one, since a file may hold such tags of its own."""
        lead = end - len(text[start:end].lstrip())
        tags = [tag for tag in _TAG.finditer(text, start, end) if self._is_wrapper(tag[2].lower())]
        opens = [tag for tag in tags if not tag[1] and _stands_alone(text, tag, start)]
        closes = [tag.end() for tag in tags if tag[1] and opens and tag.start() > opens[0].start()]
        found = (text.find(opening, start, end) for opening in self._openings)
        lines = [at for at in found if at == lead or (at > 0 and text[at - 1] == "\n")]
        asks = [at + len(mark) for mark in _HOSTS["requests"] if (at := text.rfind(mark, start, end)) >= 0]
        if lines:
            yield min(lines + [tag.start() for tag in opens[:1]]), end
        elif asks and text.startswith("# ", lead) and not _FILE.match(text, lead, end):
            yield start, asks[0]
        elif _FILE.match(text, lead, end):
            last = text.rfind(_FILE_END, start, end)
            yield start, max([last + len(_FILE_END), *closes]) if last > 0 else end
        elif opens:
            yield opens[0].start(), max(closes, default=end)

    def _is_wrapper(self, name: str) -> bool:
        return name not in _TYPED and any(fnmatchcase(name, pattern) for pattern in self._wrappers)

    def _trusted_files(self, text: str, start: int, end: int) -> Iterator[Span]:
        """A file that the agent read could hold a heading too, so the wrapper has to open with one."""
        headings = list(_FILE.finditer(text, start, end)) if self._trusted else []
        if not headings or re.search(
            r"(?i)\btool\b|\bresult\b|\bsummary\b", text[start : headings[0].start()]
        ):
            return
        for heading, stop in zip(headings, [*(h.start() for h in headings[1:]), end], strict=True):
            path = heading[1] or heading[2]
            if any(fnmatchcase(path, one) or fnmatchcase(path, f"*/{one}") for one in self._trusted):
                closing = re.compile(r"</(?:system-reminder|INSTRUCTIONS)>").search(text, heading.end(), stop)
                yield heading.end(), closing.start() if closing else stop
                if closing:
                    return


def _stands_alone(text: str, tag: re.Match[str], start: int) -> bool:
    """People write of tags too, in the middle of a sentence."""
    before = text[max(tag.start() - 20, start) : tag.start()].rstrip(" \t")
    return not before or before[-1] in "\n>" or "reminder" in tag[2]


def _without(text: str, spans: Sequence[Span]) -> str:
    pieces, at = [], 0
    for start, end in spans:
        if (size := end - max(start, at)) > 0:
            pieces += [text[at:start], f"\n{' ' * (size - 2)}\n"[:size]]
            at = end
    return "".join([*pieces, text[at:]])


def _only(text: str, spans: Sequence[Span]) -> str:
    edges = [0, *(at for span in spans for at in span), len(text)]
    return _without(text, list(zip(edges[::2], edges[1::2], strict=True))) if spans else ""
