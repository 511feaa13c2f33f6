"""Choose what a model is shown when the conversation is longer than it can read."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from sayso.core import Evidence
from sayso.provenance.words.lexicon import Words, terms
from sayso.provenance.words.text import Span, fold

_PIECE = 240
# Where to end a piece, best first: between records, then lines, then sentences, then words.
_SEAMS = ("}, ", "},", "\n- ", "\n", ". ", " ")
# Each piece also costs a marker, and perhaps a heading.
_OVERHEAD = 24
_CITED = 1000.0


class _Piece(NamedTuple):
    message: int
    start: int
    end: int


def choose(
    texts: Mapping[int, str], room: int, wanted: Words, cited: Sequence[Evidence]
) -> dict[int, list[Span]]:
    """The spans of each message to show, in `room` characters.

    First comes what the engine cited, then what shares the rarest words with `wanted`, then the latest.
    """
    if sum(map(len, texts.values())) <= room:
        return {index: [(0, len(text))] for index, text in texts.items()}
    pieces = [_Piece(index, *span) for index, text in texts.items() for span in _split(text)]
    scores = _scores(pieces, texts, wanted, cited)
    kept = []
    for piece in sorted(pieces, key=lambda piece: (-scores[piece], -piece.message, piece.start)):
        if (cost := piece.end - piece.start + _OVERHEAD) <= room:
            kept.append(piece)
            room -= cost
    return _joined(sorted(kept))


def _split(text: str) -> Iterator[Span]:
    start = 0
    while len(text) - start > _PIECE:
        seams = ((text.rfind(seam, start + _PIECE // 3, start + _PIECE), seam) for seam in _SEAMS)
        end = next((at + len(seam.rstrip("- ") or seam) for at, seam in seams if at >= 0), start + _PIECE)
        yield start, end
        start = end
    yield start, len(text)


def _scores(
    pieces: Sequence[_Piece], texts: Mapping[int, str], wanted: Words, cited: Sequence[Evidence]
) -> dict[_Piece, float]:
    shared = {piece: terms(fold(texts[piece.message][piece.start : piece.end])) & wanted for piece in pieces}
    counts = Counter(term for found in shared.values() for term in found)
    spans: dict[int | None, list[Span]] = {}
    for item in cited:
        spans.setdefault(item.message, []).append((item.start or 0, item.end or 0))
    # An exact sum, so that the same conversation always gives the same prompt.
    own = {
        piece: math.fsum(math.log(1 + len(pieces) / counts[term]) for term in shared[piece])
        + _CITED * any(start < piece.end and piece.start < end for start, end in spans.get(piece.message, ()))
        for piece in pieces
    }
    scores = dict(own)
    # A record or an instruction often runs over into the next piece.
    for before, after in pairwise(pieces):
        if before.message == after.message:
            scores[before] = max(scores[before], own[after] / 2)
            scores[after] = max(scores[after], own[before] / 2)
    return scores


def _joined(pieces: Sequence[_Piece]) -> dict[int, list[Span]]:
    found: dict[int, list[Span]] = {}
    for message, start, end in pieces:
        spans = found.setdefault(message, [])
        if spans and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, end))
    return found
