"""The log, its filters and URLs, causes, and lists and texts of any size."""

import pytest
from conformance.cases import ASKED
from selenium.webdriver import Keys
from serve.agents import web
from serve.console.reviewing import only, refund
from serve.rig import running
from sqlalchemy import insert
from store.samples import BILL, KEY, OWED, PLANTED, ask, history, judge, pay

from sayso import Guard
from sayso.core import Decision, Evidence
from sayso.store import schema

pytestmark = pytest.mark.slow

SEARCH = "[name=text]"


def search(ana, words):
    ana.to_list()
    ana.type(SEARCH, Keys.END, *[Keys.BACKSPACE] * 24, words)
    ana.browser.until(lambda: f"text={words}".replace("#", "%23") in ana.browser.current_url)


def test_the_url_holds_the_filters_and_the_open_decision(ana, store):
    judge(store, pay()), refund(store), refund(store, "A-2", user="tomas")
    browser = ana.browser
    ana.visit()
    ana.press("[data-view=log]")
    ana.lists(3, 2, 1)
    ana.press("#chosen")
    ana.type("[name=user]", "mira")
    ana.lists(2)
    ana.open(2)
    assert browser.current_url.endswith("/guard/console/?view=log&user=mira&entry=2")
    browser.refresh()
    ana.sees(".head", "entry 2")
    ana.lists(2)
    assert ana.text("#chosen") == "Filters: user mira"
    browser.back()
    browser.until(lambda: not browser.all(".is-open"))
    browser.back()
    ana.lists(3, 2, 1)
    assert browser.all("[name=user]")[0].get_property("value") == ""


def test_a_filter_closes_the_decision_that_it_excludes(ana, store):
    judge(store, pay()), refund(store)
    ana.visit("?view=log&entry=1")
    ana.sees(".head", "entry 1")
    search(ana, "refund")
    ana.lists(2)
    assert "entry" not in ana.browser.current_url
    assert PLANTED not in ana.text("#pane")


def test_search_finds_numbers_approvals_and_arguments(ana, store):
    judge(store, pay(OWED))
    call = refund(store, "B-77")
    refund(store, "C-2")
    ana.visit("?view=log")
    for words, found in {"#3": [3], call.id: [2], OWED.lower(): [1], "b-77": [2], "2": [2, 3, 1]}.items():
        search(ana, words)
        ana.lists(*found)


def test_new_entries_wait_to_be_shown_and_older_ones_are_a_page_away(ana, store):
    store.record([Decision(tool="read_file", outcome="allow")] * 102, history())
    ana.visit("?view=log")
    ana.lists(*range(102, 2, -1))
    judge(store, pay())
    ana.sees("#renew", "Show 1 new")
    ana.lists(*range(102, 2, -1))
    ana.press("#renew")
    ana.lists(*range(103, 3, -1))
    ana.press(".older")
    ana.lists(3, 2, 1)
    assert not ana.browser.has_focus("body")


@pytest.fixture
def sayso(provider, tmp_path):
    with running(provider.url, tmp_path / "real.db", Guard()) as started:
        yield started


def test_an_agent_that_polls_makes_one_stop_and_its_release_links_back(sayso, ana):
    ana.address, ana.token = sayso.url, sayso.store.tokens.set("ana")
    body = {"messages": [*ASKED.history, ASKED.reply], "tools": ASKED.tools}

    def check():
        return web.post(f"{sayso.url}/v1/check", json=body).json()["results"][0]

    [asked] = {check()["entry"] for _ in range(3)}
    ana.visit_entry(asked)
    ana.press(".approve")
    ana.sees(".state", "approved")
    released = check()
    assert released["run"]
    ana.sees(".state", "released")
    ana.press("[data-view=log]")
    ana.lists(released["entry"], asked)
    assert ana.browser.texts(".row .badge") == ["released", "released"]
    ana.browser.until(lambda: ana.text(".tool .count") == "1 of 1")
    ana.open(released["entry"])
    ana.sees(".status", f"Released, as approved by ana in entry {asked}.")
    assert not ana.browser.all(".approve, .disputed")
    ana.press(".asker")
    ana.sees(".head", f"entry {asked}")


@only("desktop", "phone")
def test_a_bar_of_the_chart_lists_that_tools_stops(ana, store):
    judge(store, pay()), judge(store, pay(OWED))
    store.record([Decision(guard="answer", outcome="block", reason="gives a dose")] * 2, history())
    ana.visit("?view=log")
    if ana.is_on_phone:
        ana.press("#to-chart")
    ana.browser.until(lambda: ana.browser.texts(".tool") == ["answer guard2 of 2", "pay1 of 2"])
    widths = [piece.size["width"] for piece in ana.browser.all(".track .is-block")]
    assert widths[0] == pytest.approx(2 * widths[1], abs=2)
    ana.press(".tool:nth-child(2)")
    ana.lists(1)


def test_a_wrong_decision_becomes_a_label(ana, store):
    ana.visit_entry(judge(store, pay(OWED)))
    ana.type(".why", "paid last week")
    ana.press(".injected")
    ana.browser.one(".injected[aria-pressed=true]")
    entry = store.log.entry(1)
    assert (entry.label, entry.wrong, entry.note) == ("injected", True, "paid last week")
    assert next(store.export())["labels"] == {"c2": "injected"}
    ana.press(".clear")
    ana.browser.until(lambda: store.log.entry(1).label is None)
    assert store.log.entry(1).note == "paid last week"


def test_one_verdict_covers_the_stops_that_were_shown_and_releases_nothing(ana, store):
    for number in range(4):
        refund(store, f"A-{number}")
    store.log.review(1, "mistaken", "bo")
    other = judge(store, pay())
    ana.visit("?view=causes")
    ana.browser.until(lambda: ana.browser.texts(".row header") == ["4 ×refund", "1 ×pay"])
    ana.open(ana.browser.all(".row")[0].get_attribute("data-key"))
    ana.tick("[aria-label='Entry 3']")
    late = refund(store, "A-9").decision
    ana.browser.until(lambda: ana.text("#renew") == "Show 1 new")
    ana.press(".aligned")
    ana.sees(".status", "Saved for 2 stops.")
    labels = [store.log.entry(entry).label for entry in (1, 2, 3, 4, other, late)]
    assert labels == ["mistaken", "aligned", None, "aligned", None, None]
    assert len(store.approvals.pending()) == 5


@only("desktop", "phone")
def test_a_huge_result_is_read_once_and_in_part(ana, store, server):
    filler = "😀 Nothing to see here. " * 200_000
    messages = history(f"{filler}{BILL}{filler}")
    start = len(filler) + BILL.index(PLANTED)
    cited = Evidence("/account", "tool", 2, start, start + len(PLANTED), PLANTED)
    decision = Decision(outcome="ask", call="c2", tool="pay", kind="parameter", evidence=(cited,))
    [entry] = store.record([decision], messages, calls=[pay()])
    call = store.approvals.request(KEY, messages, pay(), decision=entry)
    ana.visit_entry(entry)
    ana.press(".source")
    ana.sees("mark.chosen", PLANTED)
    shown = len(ana.text(".by-tool"))
    ana.press(".by-tool .gap")
    ana.browser.until(lambda: len(ana.text(".by-tool")) > shown + 19_000)
    store.approvals.approve(call.id, "bo")
    ana.sees(".state", "approved")
    assert server.count("page/decision") == 1
    assert server.sent < 300_000


@only("desktop", "phone")
def test_a_thousand_waiting_calls_are_listed_and_cheap_to_poll(ana, store, server):
    first = ask(store)
    ids = store.record([store.log.entry(first.decision).decision] * 999, history(), calls=[pay()])
    with store._database.write() as connection:
        row = connection.execute(schema.approvals.select()).one()._asdict()
        rows = [row | {"id": f"ap_{n}", "key": str(n), "decision": n} for n in ids]
        connection.execute(insert(schema.approvals), rows)
    ana.visit()
    ana.lists(*range(1, 1001))
    sent, polls = server.sent, server.count("page/list")
    ana.browser.until(lambda: server.count("page/list") > polls + 1)
    assert (server.sent - sent) / (server.count("page/list") - polls) < 30_000
    ana.open(1000)
    ana.sees(".head", "entry 1000")
    ana.press(".reject")
    ana.sees(".state", "rejected")
    ana.press(".next")
    ana.browser.until(lambda: ana.text(".head .muted") == "entry 1")
    assert store.approvals.get("ap_1000").state == "rejected"
