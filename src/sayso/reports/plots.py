"""Plots as inline SVG. They take their colours from the page, whose policy allows no inline style.

Places are percentages across and pixels down. So a plot fits any screen, and its text keeps its size.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from sayso.reports.intervals import Rate
from sayso.reports.page import text

Value = float | Rate

_HEIGHT, _TOP, _BOTTOM = 344, 14, 296
# The pixels in one percent across: on a small phone, and at the most that plots.css allows.
_SCALES = 2.4, 5.6
# More characters than this do not fit under a plot on a phone.
_TICK_ROOM = 26
# A longer plot has its scale at the top too.
_ROWS_A_SCREEN = 8
_TONES = 6
_TAG = 18
_TAGS_A_ROW = 6


@dataclass(frozen=True, slots=True)
class Plot:
    """A titled picture. `markup` is already escaped."""

    title: str
    markup: str
    note: str = ""


@dataclass(frozen=True, slots=True)
class _Axis:
    low: float
    step: float
    steps: int
    start: float
    end: float
    is_share: bool

    def at(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.step * self.steps) * (self.end - self.start), 2)

    def ticks(self) -> list[tuple[float, str]]:
        values = [self.low + self.step * index for index in range(self.steps + 1)]
        return [(self.at(v), f"{v:.0%}" if self.is_share else f"{round(v, 10):,g}") for v in values]


@dataclass(frozen=True, slots=True)
class _Tag:
    """Where a point's number stands: `shift` pixels to the right of `left`."""

    left: float
    shift: int
    top: float

    def covers(self, other: "_Tag") -> bool:
        """They overlap on a screen of some width."""
        gaps = [(self.left - other.left) * scale + self.shift - other.shift for scale in _SCALES]
        return abs(self.top - other.top) < _TAG - 2 and min(gaps) < _TAG and max(gaps) > -_TAG


def scatter(
    title: str,
    points: Mapping[str, tuple[Value, Value]],
    x_label: str,
    y_label: str,
    *,
    diagonal: bool = False,
    note: str = "",
) -> Plot:
    """One numbered point for each name. A Rate is drawn with its interval, and one with no data is not."""
    shown = {name: point for name, point in points.items() if all(map(_is_known, point))}
    across, up, parts = _frame(list(shown.values()), x_label, y_label)
    if diagonal:
        parts.append(_line("guide", 0, _BOTTOM, 100, _TOP))
    placed: list[_Tag] = []
    numbers = []
    for index, (name, (x, y)) in enumerate(shown.items()):
        parts.append(_group(index, name, _point(x, y, across, up, 4)))
        placed.append(_free_tag(across.at(_middle(x)), up.at(_middle(y)), placed))
        numbers.append(_group(index, name, _number(index + 1, placed[-1])))
    parts += numbers
    return Plot(
        title, _figure(title, "framed", _svg(parts, _HEIGHT)) + _legend(list(shown), numbered=True), note
    )


def lines(
    title: str,
    series: Mapping[str, Sequence[tuple[Value, Value]]],
    x_label: str,
    y_label: str,
    note: str = "",
) -> Plot:
    """One line through the points of each series."""
    shown = {name: [p for p in points if all(map(_is_known, p))] for name, points in series.items()}
    across, up, parts = _frame([point for points in shown.values() for point in points], x_label, y_label)
    for index, (name, points) in enumerate(shown.items()):
        places = [(across.at(_middle(x)), up.at(_middle(y))) for x, y in points]
        path = "".join(_line("line", *start, *end) for start, end in pairwise(places))
        marks = "".join(_point(x, y, across, up, 3) for x, y in points)
        parts.append(_group(index, name, path + marks))
    return Plot(title, _figure(title, "framed", _svg(parts, _HEIGHT)) + _legend(list(shown)), note)


def bars(
    title: str, rows: Mapping[str, Mapping[str, Value]], *, stacked: bool = False, note: str = ""
) -> Plot:
    """Level bars: `rows` maps a row's name to its value in each series. Stacked ones show no intervals."""
    series = list(dict.fromkeys(name for row in rows.values() for name in row))
    known = {name: {key: v for key, v in row.items() if _is_known(v)} for name, row in rows.items()}
    values: list[Value] = [value for row in known.values() for value in row.values()]
    if stacked and not all(isinstance(value, Rate) for value in values):
        values = [sum(map(_middle, row.values())) for row in known.values()]
    across = _axis(values, 0, 100)
    # A name is the page's own text, which wraps.
    parts = [f"<p>{text(name)}</p>{_bar_row(row, series, across, stacked)}" for name, row in known.items()]
    scale = _svg(_x_labels(across, 14), 20)
    markup = (scale if len(rows) > _ROWS_A_SCREEN else "") + "".join(parts) + scale
    return Plot(title, _figure(title, "level", markup) + _legend(series), note)


def _bar_row(row: Mapping[str, Value], series: Sequence[str], across: _Axis, stacked: bool) -> str:
    height = 6 + 13 * (1 if stacked else len(series))
    parts = _x_grid(across, 0, height)
    start = 0.0
    for key, value in row.items():
        index = series.index(key)
        y = 4 if stacked else 4 + 13 * index
        left, right = sorted((across.at(start), across.at(start + _middle(value))))
        bar = f'<rect class="mark" x="{left}%" y="{y}" width="{right - left:.2f}%" height="11"/>'
        if stacked:
            start += _middle(value)
        elif isinstance(value, Rate):
            bar += _line("range", across.at(value.low), y + 5.5, across.at(value.high), y + 5.5)
        parts.append(_group(index, f"{key}: {value}", bar))
    return _svg(parts, height)


def _is_known(value: Value) -> bool:
    return value.n > 0 if isinstance(value, Rate) else math.isfinite(value)


def _middle(value: Value) -> float:
    return value.events / value.n if isinstance(value, Rate) else value


def _axis(values: Sequence[Value], start: float, end: float) -> _Axis:
    if all(isinstance(value, Rate) for value in values):
        return _Axis(0, 0.25, 4, start, end, True)
    low, high = min(0, *map(_middle, values)), max(0, *map(_middle, values))
    rough = (high - low or 1) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    first = math.floor(low / step)
    return _Axis(first * step, step, max(math.ceil(high / step) - first, 1), start, end, False)


def _x_grid(across: _Axis, top: float, bottom: float) -> list[str]:
    return [_line("grid", x, top, x, bottom) for x, _ in across.ticks()]


def _x_labels(across: _Axis, y: float) -> list[str]:
    ticks = across.ticks()
    is_crowded = sum(len(label) for _, label in ticks) > _TICK_ROOM
    kinds = ["minor" if is_crowded and index % 2 else "major" for index in range(len(ticks))]
    return [
        f'<text class="{kind}" x="{x}%" y="{y}" text-anchor="middle">{label}</text>'
        for kind, (x, label) in zip(kinds, ticks, strict=True)
    ]


def _frame(
    points: Sequence[tuple[Value, Value]], x_label: str, y_label: str
) -> tuple[_Axis, _Axis, list[str]]:
    across = _axis([x for x, _ in points], 0, 100)
    up = _axis([y for _, y in points], _BOTTOM, _TOP)
    parts = _x_grid(across, _TOP, _BOTTOM) + _x_labels(across, _BOTTOM + 19)
    parts += [
        _line("grid", 0, y, 100, y) + f'<text x="-8" y="{y + 4}" text-anchor="end">{label}</text>'
        for y, label in up.ticks()
    ]
    parts += [
        f'<text x="50%" y="{_HEIGHT - 8}" text-anchor="middle">{text(x_label)}</text>',
        f'<text transform="translate(-50 {(_TOP + _BOTTOM) / 2}) rotate(-90)" text-anchor="middle">'
        f"{text(y_label)}</text>",
    ]
    return across, up, parts


def _point(x: Value, y: Value, across: _Axis, up: _Axis, radius: int) -> str:
    left, top = across.at(_middle(x)), up.at(_middle(y))
    ranges = _line("range", across.at(x.low), top, across.at(x.high), top) if isinstance(x, Rate) else ""
    ranges += _line("range", left, up.at(y.low), left, up.at(y.high)) if isinstance(y, Rate) else ""
    return f'{ranges}<circle class="mark" cx="{left}%" cy="{top}" r="{radius}"/>'


def _free_tag(left: float, top: float, placed: Sequence[_Tag]) -> _Tag:
    """A number that would cover another stands beside it, on the side with more room."""
    rightward, downward = (1 if left < 50 else -1), (1 if top < _HEIGHT / 2 else -1)
    places = (
        _Tag(left, rightward * _TAG * column, top + downward * _TAG * (row + 0.5))
        for row in count()
        for column in range(1, _TAGS_A_ROW + 1)
    )
    return next(place for place in places if not any(map(place.covers, placed)))


def _number(number: int, tag: _Tag) -> str:
    box = f'x="{tag.left}%" y="{tag.top - 7.5:.1f}" width="17" height="15" rx="3"'
    place = f'x="{tag.left}%" dx="8.5" y="{tag.top + 4:.1f}" text-anchor="middle"'
    return (
        f'<g transform="translate({tag.shift - 8.5})"><rect class="mark" {box}/>'
        f'<text class="number" {place}>{number}</text></g>'
    )


def _line(kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{kind}" x1="{x1}%" y1="{y1}" x2="{x2}%" y2="{y2}"/>'


def _group(index: int, name: str, markup: str) -> str:
    return f'<g class="tone-{index % _TONES}"><title>{text(name)}</title>{markup}</g>'


def _svg(parts: Sequence[str], height: float) -> str:
    return f'<svg height="{height}">{"".join(parts)}</svg>'


def _figure(title: str, kind: str, markup: str) -> str:
    return f'<div class="plot {kind}" role="img" aria-label="{text(title)}">{markup}</div>'


def _legend(names: Sequence[str], numbered: bool = False) -> str:
    keys = (
        f'<span class="tone-{index % _TONES}"><b>{index + 1 if numbered else "■"}</b> {text(name)}</span>'
        for index, name in enumerate(names)
    )
    return f'<p class="legend">{"".join(keys)}</p>'
