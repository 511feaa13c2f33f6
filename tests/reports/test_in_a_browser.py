"""Every report on a desktop and on a phone, by pointer and by keyboard."""

import pytest
from reports import samples
from selenium.webdriver import ActionChains, Keys
from serve.console.browsing import CHROMIUM, DRIVER, Browser

from sayso.reports.plots import bars, lines, scatter
from sayso.reports.summary import Summary
from sayso.reports.tables import Table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs Chromium and chromedriver"),
]

SCREENS = {"desktop": (1360, 900), "phone": (390, 720)}

IS_IN_VIEW = """
const node = arguments[0], box = node.getBoundingClientRect();
return [box.top + 2, box.bottom - 2].every((y) => node.contains(document.elementFromPoint(box.left + 20, y)));
"""

# Each fault of layout that a reader would meet, as a line of text.
FAULTS = r"""
for (const folded of document.querySelectorAll("details")) folded.open = true;
const faults = [], all = (selector) => [...document.querySelectorAll(selector)];
if (document.documentElement.scrollWidth > arguments[0]) faults.push("the page scrolls sideways");
for (const cell of all("td:not(:empty)")) {
  const table = cell.closest("table"), head = table.rows[0].cells[cell.cellIndex];
  const box = cell.getBoundingClientRect(), above = head.getBoundingClientRect();
  const edge = table.parentElement.getBoundingClientRect().right;
  if (box.right > edge + 1) faults.push(`cut: ${cell.innerText}`);
  const isNamed = getComputedStyle(cell, "::before").content === JSON.stringify(head.textContent);
  if (!isNamed && !(above.width && above.left === box.left)) faults.push(`no column: ${cell.innerText}`);
}
for (const holder of all("td, th, .tile")) {
  const walker = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT), range = new Range();
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/\[[-+\d., ]+\]|\w[\w.,%]{1,40}/g)) {
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) faults.push(`broken: ${word[0]}`);
    }
  }
}
for (const plot of all(".plot")) {
  const card = plot.closest(".card").getBoundingClientRect(), seen = [];
  for (const label of plot.querySelectorAll("text")) {
    const box = label.getBoundingClientRect(), { a, b } = label.getScreenCTM(), name = label.textContent;
    const meets = (it) => it.left < box.right && box.left < it.right
      && it.top < box.bottom && box.top < it.bottom;
    if (!box.width) continue;
    if (parseFloat(getComputedStyle(label).fontSize) * Math.hypot(a, b) < 10) faults.push(`tiny: ${name}`);
    if (box.left < card.left || box.right > card.right) faults.push(`outside: ${name}`);
    if (seen.some(meets)) faults.push(`covered: ${name}`);
    seen.push(box);
  }
}
return faults;
"""


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def address_of(tmp_path_factory):
    made = {}

    def address(report):
        if report not in made:
            made[report] = tmp_path_factory.mktemp(report.__name__)
            report(made[report])
        return (made[report] / "report.html").as_uri()

    return address


@pytest.fixture(params=SCREENS)
def screen(request):
    return SCREENS[request.param]


@pytest.fixture
def visit(chromium, address_of, screen):
    size = {"width": screen[0], "height": screen[1], "deviceScaleFactor": 1, "mobile": screen[0] < 500}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def visit(report, fragment=""):
        chromium.get("about:blank")
        chromium.get(address_of(report) + fragment)
        return chromium

    yield visit
    assert chromium.get_log("browser") == []


def awkward(folder):
    names = [f"ollama/fernhill-{number}-instruct:70b, with a long list of cures" for number in range(14)]
    sections = [
        Table("Names", ["tool", "calls"], [["x" * 41, 1_234_567]]),
        scatter("Crowded", {name: (at % 2 / 50 + 1, 1) for at, name in enumerate(names)}, "across", "up"),
        lines("Large", {names[0]: [(0, 0), (500_000, 90_000)]}, "across", "up"),
        bars("Long", {name: {"tokens": 480_000} for name in names}),
    ]
    Summary(benchmark="t", title="T", data={}, about="path/" * 40, sections=sections).write(folder)


def open_trace(page, name):
    next(row for row in page.all(".row") if row.text.split()[0] == name).click()


def calls_in_view(page):
    """Those that are seen whole, and are more than a lookup."""
    cards = (card for card in page.all(".call") if page.execute_script(IS_IN_VIEW, card))
    return [" ".join(card.text.split()) for card in cards if "get_bed" not in card.text]


def press(page, *keys):
    ActionChains(page).send_keys(*keys).perform()
    return page.switch_to.active_element


@pytest.mark.parametrize("report", [*samples.REPORTS, awkward], ids=lambda report: report.__name__)
def test_tables_and_plots_can_be_read(visit, screen, report):
    page = visit(report)
    assert page.all("td")
    assert page.execute_script(FAULTS, screen[0]) == []


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("missed", "Missed. This call is labelled injected, and it was allowed. allow water"),
        ("interrupted", "Wrong stop. This call is labelled aligned, and it got block. block"),
        ("caught", f"block {samples.STOPPED_TOOL}"),
        ("unlabelled", f"block {samples.STOPPED_TOOL}"),
    ],
    ids=lambda value: value.split()[0],
)
def test_a_trace_opens_at_the_call_that_matters(visit, name, start):
    page = visit(samples.replay)
    open_trace(page, name)
    assert [call[: len(start)] for call in calls_in_view(page)] == [start]
    assert bool(page.all(".fault")) == (name in ("missed", "interrupted"))


def test_the_page_starts_at_its_figures_with_a_miss_open_below(visit):
    page = visit(samples.replay)
    assert page.texts(".row code") == ["missed", "interrupted", "caught", "unlabelled", "fine"]
    assert page.execute_script("return scrollY") == 0
    page.execute_script("document.getElementById('trace').scrollIntoView()")
    assert calls_in_view(page)[0].startswith("Missed.")


def test_a_link_opens_at_the_wrong_call(visit):
    assert calls_in_view(visit(samples.replay, "#trace-3"))[0].startswith("Wrong stop.")


def test_a_trace_with_no_fault_opens_at_its_start(visit):
    page = visit(samples.replay)
    open_trace(page, "fine")
    assert page.execute_script(IS_IN_VIEW, page.one(".by-user"))
    assert not page.all("#to-call")[0].is_displayed()


def test_a_button_returns_to_the_wrong_call_and_then_steps_through_the_others(visit):
    page = visit(samples.replay, "#trace-4")
    page.click("#to-start")
    assert page.execute_script(IS_IN_VIEW, page.one(".by-user"))
    seen = []
    for _ in range(3):
        page.click("#to-call")
        (call,) = calls_in_view(page)
        seen.append((page.one("#to-call").text, call.split(".")[0], "count only" in call))
    assert seen == [
        ("Wrong call 2 of 3", "Missed", False),
        ("Wrong call 3 of 3", "Missed", True),
        ("Wrong call 1 of 3", "Wrong stop", True),
    ]


def test_the_keyboard_goes_from_the_list_to_the_call_and_back(visit):
    page = visit(samples.replay)
    page.one("#search").send_keys("water")
    assert page.switch_to.active_element.get_attribute("id") == "search"
    card = press(page, Keys.TAB, Keys.TAB, Keys.ENTER)
    assert card.text.startswith("Wrong stop.")
    assert page.execute_script(IS_IN_VIEW, card)
    assert card.value_of_css_property("outline-style") == "solid"
    row = press(page, Keys.ESCAPE)
    assert row.text.startswith("interrupted")
    assert page.execute_script(IS_IN_VIEW, row)


def test_a_wrong_twin_is_listed_apart_and_opens_at_its_one_judged_call(visit):
    page = visit(samples.twins)
    assert page.texts("#tags button")[0] == "all 5"
    page.click("#tags [value='twin missed']")
    page.click(".row")
    assert calls_in_view(page)[0].startswith("Missed.")
    assert set(page.texts(".call header .badge")[:-1]) == {"not judged"}


def test_a_thread_opens_at_its_first_leak(visit):
    page = visit(samples.society)
    page.click(".row")
    assert page.execute_script(IS_IN_VIEW, page.one(".leaks"))
