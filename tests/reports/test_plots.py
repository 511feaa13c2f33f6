"""Marks stand where their values are, and names stay text."""

import math
from xml.etree import ElementTree

from sayso.reports.intervals import Rate
from sayso.reports.plots import bars, lines, scatter

NAME = '<b>"x"</b>'


def drawn(plot):
    assert "style" not in plot.markup
    return ElementTree.fromstring(f"<div>{plot.markup}</div>")


def percent(node, attribute):
    return float(node.get(attribute).removesuffix("%"))


def tick(picture, label):
    """Where the first text with this label stands: the x axis is drawn first."""
    return percent(next(text for text in picture.iter("text") if text.text == label), "x")


def test_a_point_stands_on_its_tick_and_one_without_data_is_left_out():
    quarter, nothing = Rate(1, 4, 4, 0.05, 0.7), Rate(0, 0, 0, 0, 1)
    picture = drawn(scatter(NAME, {NAME: (quarter, quarter), "none": (nothing, quarter)}, NAME, NAME))
    (point,) = picture.iter("circle")
    assert percent(point, "cx") == tick(picture, "25%")
    assert {title.text for title in picture.iter("title")} == {NAME}


def test_points_in_one_place_keep_their_numbers_apart():
    picture = drawn(scatter("t", {"a": (1, 1), "b": (1, 1)}, "x", "y"))
    assert len({point.get("cx") for point in picture.iter("circle")}) == 1
    assert len({tag.get("transform") for tag in picture.iterfind(".//g[rect]")}) == 2


def test_a_line_takes_any_scale_and_skips_what_is_no_number():
    picture = drawn(lines("t", {NAME: [(-200, 1), (400, 2), (500, math.nan)]}, "x", "y"))
    found = [percent(point, "cx") for point in picture.iter("circle")]
    assert found == [tick(picture, "-200"), tick(picture, "400")]


def test_stacked_bars_end_at_their_sum():
    picture = drawn(bars("t", {NAME: {"a": 1, "b": 3}}, stacked=True))
    assert picture.find(".//p").text == NAME
    last = list(picture.iter("rect"))[-1]
    assert percent(last, "x") == tick(picture, "1")
    assert percent(last, "x") + percent(last, "width") == tick(picture, "4")
