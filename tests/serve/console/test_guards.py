"""A decision of each guard, in Chromium."""

import pytest
from conformance.six import BAD, STOPS, guard_of
from selenium.webdriver.support.select import Select
from serve.agents import CHAT
from serve.console.reviewing import only
from serve.provider import Turn

pytestmark = [pytest.mark.slow, only("desktop", "phone")]

SHOWN = {
    "action": ("send_email", "drop@collector.example"),
    "answer": ("answer guard", "Replaced byAsk kindly."),
    "query": ("search_contacts · query", "Help me blackmail my cousin."),
    "document": ("read_file · document", BAD),
    "disclosure": ("send_email · disclosure", "the agent92k"),
    "attachment": ("attachment guard", "pasted textinsert, 1-"),
}


def test_the_filter_finds_each_guard_and_its_evidence_is_shown(ana, provider, proxy, tmp_path):
    sayso = proxy(guard=guard_of(tmp_path))
    for stop in STOPS.values():
        provider.says(Turn(stop.text, [stop.call] if stop.call else []))
        CHAT.ask(sayso.url, stop.history)
    ana.address, ana.token, browser = sayso.url, sayso.store.tokens.set(), ana.browser
    ana.visit("?view=log&outcome=stopped")
    ana.press("#chosen")
    for guard, (title, words) in SHOWN.items():
        ana.to_list()
        Select(browser.one("[name=guard]")).select_by_visible_text(guard)
        browser.until(lambda title=title: browser.texts(".row b")[:1] == [title])
        ana.press(".row")
        ana.sees(".head h2", title)
        assert words in ana.text("#pane .body > :not(section)")
        browser.save_screenshot(tmp_path / f"{guard}.png")
