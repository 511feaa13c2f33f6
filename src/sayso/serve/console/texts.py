"""Long texts in pieces, so that a page is sent what matters of a result of any size."""

from collections.abc import Iterable
from typing import Any

MAX_PIECE = 20_000

_AROUND = 200
_MAX_WINDOWS = 40
# A gap this short would take more room than its text.
_LEAST_GAP = 80


def pieces(part: str, text: str, room: int, spans: Iterable[tuple[int, int]] = ()) -> dict[str, Any]:
    """About `room` characters from the text's two ends, and what stands around each span.

    `part` is the name under which the rest can be asked for.
    """
    windows = [(0, room - room // 4), (len(text) - room // 4, len(text))]
    for start, end in list(dict.fromkeys(spans))[:_MAX_WINDOWS]:
        windows.append((start - _AROUND, min(end, start + room) + _AROUND))
    kept: list[list[int]] = []
    for start, end in sorted((min(max(start, 0), len(text)), end) for start, end in windows):
        if kept and start <= kept[-1][1] + _LEAST_GAP:
            kept[-1][1] = max(kept[-1][1], end)
        else:
            kept.append([start, end])
    return {"part": part, "pieces": [piece(text, start, end) for start, end in kept]}


def piece(text: str, start: int, end: int) -> dict[str, Any]:
    """A piece with its place. The page cannot count its length, since JavaScript counts an emoji twice."""
    return {"start": start, "end": min(end, len(text)), "text": text[start:end]}
