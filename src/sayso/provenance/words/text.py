"""Words and sentences. Every function here keeps offsets, so a match in folded text is a span in the raw."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from sayso.provenance.lazy import remembered

Span = tuple[int, int]

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "’‘“”„«»\u00a0\u202f\u3000–", '\'\'"""""   -'
)
_SPACE_OUT = bytes(code if re.match(b"[a-z0-9]", bytes([code])) else ord(" ") for code in range(256))
_UNPLAIN = re.compile(f"[{''.join(map(chr, _PLAIN))}]+")
# Scripts without spaces are read as overlapping pairs of characters.
_WORD = re.compile(rf"[^\W_{UNSPACED}]+|[{UNSPACED}]+")
_SPACED_WORD = re.compile(r"[^\W_]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_DIGIT = re.compile(r"\d")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_BREAK = re.compile(
    r"""[.!?](?<![\s(][A-Z]\.)(?<!\b[DM]r\.)(?<!\bSt\.)(?<!\bNo\.)["')]?
        (?:[ \t]++(?![a-z])|(?=[A-Z][a-z]{1,20}[ ,]|[A-Z]{2,20}:))
      |>(?:(?<=</p>)|(?<=</h\d>)|(?<=</li>)|(?<=</div>)|(?<=-->))\s*+
      |[。！？]|\n\s*+""",
    re.VERBOSE,
)
_SUFFIXES = ("ation", "ment", "ing", "ion", "ed")
_LONG_WORD = 40


def fold(text: str) -> str:
    """Lower-case text with plain punctuation, of exactly the same length."""
    if text.isascii():
        return text.lower()
    # The dotted capital I is the one letter whose lower case is two code points.
    low = text.replace("İ", "i").lower()
    return _UNPLAIN.sub(lambda run: run.group().translate(_PLAIN), low)


def words(low: str) -> list[str]:
    """The words of folded text."""
    if low.isascii():
        return low.encode().translate(_SPACE_OUT).decode().split()
    if not _UNSPACED.search(low):
        return _SPACED_WORD.findall(low)
    found: list[str] = []
    for word in _WORD.findall(low):
        if len(word) > 2 and _UNSPACED.match(word):
            found += (word[i : i + 2] for i in range(len(word) - 1))
        else:
            found.append(word)
    return found


def is_unspaced(word: str) -> bool:
    """It is in a script without spaces, so it may be a whole clause."""
    return bool(_UNSPACED.match(word))


def has_digit(text: str) -> bool:
    """There is a digit in it."""
    return _DIGIT.search(text) is not None


def word_spans(low: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """The words of folded text, with their places."""
    return _WORD.finditer(low, start, len(low) if end is None else end)


def name_words(name: str) -> list[str]:
    """The words of an identifier, in snake, camel or dotted case."""
    return words(fold(name if name.islower() else _HUMP.sub(" ", name)))


@remembered
def key_words(name: str) -> frozenset[str]:
    """The words of a field's or an argument's name."""
    return frozenset(name_words(name))


@remembered
def last_word(name: str) -> str:
    """The last word of an identifier, which says what sort of thing it names."""
    return (name_words(name) or [""])[-1]


def unaccented(word: str) -> str:
    """The word without its accents."""
    if word.isascii() or _UNSPACED.match(word):
        return word
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


@remembered
def stem(word: str) -> str:
    """A rough root, so that "forklifts" meets "forklift" and "cancellation" meets "cancel"."""
    if len(word) >= _LONG_WORD:
        return word
    word = unaccented(word)
    if len(word) < 4 or not word.isalpha():
        return word
    if not word.isascii():
        # Inflected alphabets such as Cyrillic change a word's end, and seldom its start.
        return word[:5] if len(word) > 5 else word[:-1]
    if word.endswith(("ies", "ied")):
        word = word[:-3] + "y"
    elif word.endswith("sses"):
        word = word[:-2]
    elif word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= (4 if "ion" in suffix else 3):
            word = word[: -len(suffix)]
            break
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        word = word[:-1]
    return word


def sentences(text: str) -> list[Span]:
    """Sentences and lines. A wrapped line runs on, and so does a line that ends in a colon."""
    spans: list[Span] = []
    start = 0
    for match in _BREAK.finditer(text):
        at = match.start()
        if text[at] == "\n" and _runs_on(text, start, match):
            continue
        end = at if text[at] == "\n" else at + 1
        if end > start:
            spans.append((start, end))
        start = match.end()
    if start < len(text):
        spans.append((start, len(text)))
    return spans


def _runs_on(text: str, start: int, newline: re.Match[str]) -> bool:
    line = text[max(start, newline.start() - 80) : newline.start()].rstrip().rpartition("\n")[2]
    if line.endswith(":"):
        return True
    wrapped = line.count(" ") >= 5 and line[-1].isalpha() and "  " not in line
    return wrapped and newline.group().count("\n") == 1 and text[newline.end() : newline.end() + 1].islower()


@remembered
def _joins(char: str) -> bool:
    return (char.isalnum() or char == "_") and not _UNSPACED.match(char)


def is_whole(low: str, start: int, end: int) -> bool:
    """The span is not a piece of a longer word, id, path or address."""
    before, after = low[max(start - 2, 0) : start], low[end : end + 2]
    if before and _joins(low[start]) and _joins(before[-1]):
        return False
    if after and _joins(low[end - 1]) and _joins(after[0]):
        return False
    if before and not low[start].isalnum() and low[start] in "/.~" and _joins(before[-1]):
        return False
    if len(before) == 2 and before[1] in "-./@" and _joins(before[0]):
        return False
    return not (len(after) == 2 and after[0] in "-./@" and _joins(after[1]))


def find_whole(low: str, needle: str, limit: int = 16) -> list[Span]:
    """Places where `needle` stands whole, up to `limit` of them."""
    spans: list[Span] = []
    at = low.find(needle) if needle else -1
    while at >= 0 and len(spans) < limit:
        if is_whole(low, at, at + len(needle)):
            spans.append((at, at + len(needle)))
        at = low.find(needle, at + len(needle))
    return spans


def find_phrase(low: str, parts: list[str], limit: int = 16) -> list[Span]:
    """Places where the words stand in order, whatever separates them."""
    if not all(part in low for part in parts):
        return []
    spans: list[Span] = []
    for match in re.finditer(r"[\W_]{0,6}".join(map(re.escape, parts)), low):
        if is_whole(low, *match.span()):
            spans.append(match.span())
            if len(spans) == limit:
                break
    return spans


def within(span: Span, outer: Span) -> bool:
    """The span starts inside the other."""
    return outer[0] <= span[0] < outer[1]


class Cover:
    """Many spans, which say in a few steps whether another span starts inside any of them."""

    def __init__(self, spans: Iterable[Span]) -> None:
        ordered = sorted(spans)
        self._starts = [start for start, _ in ordered]
        self._reach = [0, *accumulate((end for _, end in ordered), max)]

    def __contains__(self, span: Span) -> bool:
        return span[0] < self._reach[bisect_right(self._starts, span[0])]


def blank(text: str, spans: Iterable[Span]) -> str:
    """The text with spaces in place of the spans."""
    pieces: list[str] = []
    at = 0
    for start, end in sorted(spans):
        if end > at:
            pieces += (text[at:start], " " * (end - max(start, at)))
            at = end
    return "".join([*pieces, text[at:]])
