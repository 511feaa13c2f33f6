"""A notification's link, and signing in."""

import pytest
from selenium.webdriver import Keys
from serve.console.reviewing import only, refund
from store.samples import KEY, PLANTED, judge, pay


@pytest.mark.parametrize(
    "ana",
    ["phone", *(pytest.param(way, marks=pytest.mark.slow) for way in ("desktop", "keyboard"))],
    indirect=True,
)
def test_a_link_shows_all_that_an_answer_needs_without_scrolling(ana, store, server):
    refund(store, "A-0")
    call = refund(store, remark="The parcel came late and wet. " * 200)
    ana.visit_entry(call.decision)
    ana.sees(".summary .reason", "has a person confirm it")
    assert ana.browser.texts(".chip") == ["risk 1.00", "rule large-refunds", "user mira", "tenant harbor"]
    assert ana.browser.texts(".arguments dt code") == ["amount", "order", "remark"]
    for selector, words in {".disputed .value": "340", ".approve": "Approve", ".reject": "Reject"}.items():
        assert (ana.text(selector), ana.browser.is_in_view(selector)) == (words, True)
    assert ana.browser.is_in_view(".chips")
    assert ana.browser.execute_script("return pane.scrollWidth <= pane.clientWidth")
    ana.browser.ready(".approve")
    assert len(store.approvals.pending()) == 2
    ana.press(".approve")
    ana.sees(".state", "approved")
    assert [waiting.decision for waiting in store.approvals.pending()] == [1]


@pytest.mark.slow
def test_a_waiting_row_gives_its_reason_and_opens_in_view(ana, store):
    refund(store), refund(store, "A-2", user="tomas")
    ana.visit()
    ana.sees('.row[data-key="2"] .reason', "has a person confirm it")
    assert "risk 1.00 · tomas · harbor · A-2" in ana.text('.row[data-key="2"]')
    ana.open(2)
    ana.sees(".arguments", "A-2")


@pytest.mark.slow
@only("phone")
def test_a_link_may_name_a_block_an_approval_or_nothing(ana, store):
    blocked, call = judge(store, pay()), refund(store)
    ana.visit_entry(blocked)
    ana.sees(".status", "Blocked")
    assert ana.browser.current_url.endswith(f"?view=log&entry={blocked}")
    assert not ana.browser.all(".approve")
    ana.browser.get(f"{ana.address}/console/?entry={call.id}")
    ana.browser.until(lambda: ana.browser.current_url.endswith(f"?entry={call.decision}"))
    ana.browser.get(f"{ana.address}/console/?entry=99")
    ana.sees(".notice p", "There is no entry 99")


@pytest.mark.slow
@pytest.mark.parametrize("stays", [True, False])
@only("keyboard")
def test_a_new_tab_is_signed_in_only_if_that_was_asked_for(ana, store, stays):
    browser, link = ana.browser, f"{ana.address}/console/?entry={refund(store).decision}"
    browser.get(link)
    browser.one("#token")
    browser.press(ana.token, *([Keys.TAB, Keys.SPACE] if stays else []), Keys.ENTER)
    browser.one(".approve")
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(link)
    browser.one(".approve" if stays else "#token")
    if stays:
        browser.click("#sign-out")
    browser.close()
    browser.switch_to.window(first)
    browser.one("#token" if stays else ".approve")


@pytest.mark.slow
@only("desktop")
def test_nothing_shows_without_the_token(ana, store):
    browser, entry = ana.browser, judge(store, pay())
    browser.sign_in(ana.address, KEY, f"?entry={entry}")
    ana.sees("#problem", "not valid")
    assert PLANTED not in browser.page_source
    ana.visit_entry(entry)
    store.tokens.set("ana")
    browser.one("#token")
    assert PLANTED not in browser.page_source
