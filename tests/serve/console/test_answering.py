"""An answer goes to the call that the person was looking at, and they learn what became of it."""

import pytest
from selenium.webdriver import Keys
from serve.console.reviewing import Typist, only, refund
from store.samples import KEY, pay

pytestmark = pytest.mark.slow

# Where everything that can be pressed stands, and what it is.
LAYOUT = """
    return [...document.querySelectorAll("a, button, input, summary")]
      .filter((node) => node.checkVisibility({visibilityProperty: true}))
      .map((node) => [node.href ?? (node.id || node.textContent), node.getBoundingClientRect()])
      .map(([name, box]) => [name, box.x, box.y, box.width, box.height].join(" "));
"""


def states(store, *approvals):
    return [store.approvals.get(approval.id).state for approval in approvals]


def after_a_poll(ana, server):
    """Whatever the page was going to send, it has by now."""
    polls = server.count("page/rows")
    ana.browser.until(lambda: server.count("page/rows") > polls)


def test_an_approval_that_is_taken_back_releases_nothing(ana, store):
    call = refund(store)
    ana.visit_entry(call.decision)
    ana.press(".approve")
    ana.sees(".status", "Approved by ana. Not released yet")
    ana.press(".withdraw")
    ana.sees(".status", "Waits for an answer")
    assert (store.approvals.claim(call.id, KEY), store.log.entry(call.decision).label) == (None, None)


def test_a_call_that_has_run_says_so_and_cannot_be_taken_back(ana, store):
    call = refund(store)
    ana.visit_entry(call.decision)
    ana.press(".approve")
    ana.browser.ready(".withdraw")
    store.approvals.claim(call.id, KEY)
    ana.sees(".status", "Approved by ana, and released.")
    assert ana.text(".state") == "released"
    assert len(ana.browser.all(".answers .control[aria-disabled=true]")) == 3


@pytest.mark.parametrize(("button", "state"), [(".approve", "approved"), (".reject", "rejected")])
def test_pressing_again_answers_nothing_more(ana, store, server, button, state):
    first, second = refund(store), refund(store, "A-2")
    ana.visit_entry(first.decision)
    again = ana.press_twice(button)
    ana.sees(".state", state)
    after_a_poll(ana, server)
    again()
    after_a_poll(ana, server)
    assert states(store, first, second) == [state, "pending"]
    assert (sum("/approvals/" in path for path in server.paths), ana.text(".error")) == (1, "")
    assert ana.browser.has_focus(button)


def test_a_press_as_a_call_opens_was_not_meant_for_it(ana, store):
    first, second = refund(store), refund(store, "A-2")
    ana.visit_entry(first.decision)
    ana.browser.ready(".approve")
    # In the page, so that the press comes at once however slow this machine is.
    ana.browser.execute_script("""
        const pane = document.getElementById("pane");
        new MutationObserver(() => pane.querySelector(".approve")?.click()).observe(pane, {childList: true});
    """)
    ana.press(".next")
    ana.sees(".head", f"entry {second.decision}")
    ana.press(".reject")
    ana.sees(".state", "rejected")
    assert states(store, first, second) == ["pending", "rejected"]


@only("keyboard", "narrow-keyboard")
def test_a_held_key_presses_nothing(ana, store, server):
    call = refund(store)
    ana.visit_entry(call.decision)
    ana.reach(".approve")
    ana.hold_enter()
    after_a_poll(ana, server)
    assert states(store, call) == ["pending"]


@pytest.mark.parametrize("is_open", [True, False], ids=["a call", "the list"])
def test_nothing_moves_for_a_colleague_an_expiry_or_an_arrival(ana, store, is_open):
    answered, expired, own = (refund(store, f"A-{n}") for n in range(3))
    ana.visit_entry(own.decision)
    ana.lists(1, 2, 3)
    ana.browser.ready(".approve")
    if not is_open:
        ana.to_list()
    before, focused = ana.browser.execute_script(LAYOUT), ana.browser.switch_to.active_element
    store.approvals.reject(answered.id, "bo")
    store.approvals.lapse(expired.id)
    store.approvals.approve(own.id, "a colleague with a very long name " * 4, note="seen")
    store.log.review(own.decision, "aligned", "a colleague with a very long name " * 4)
    refund(store, "A-9")
    badges = ["rejected", "expired", "approved", "wrong", "waiting"]
    ana.browser.until(lambda: ana.browser.texts(".row .badge") == badges)
    assert set(before) <= set(ana.browser.execute_script(LAYOUT))
    assert ana.browser.switch_to.active_element == focused
    assert ana.browser.current_url.endswith("/" if ana.is_on_phone and not is_open else "?entry=3")
    ana.open(4)
    ana.to_list()
    ana.press("#renew")
    ana.lists(4)


@pytest.mark.parametrize(("theirs", "own"), [("approve", ".reject"), ("reject", ".approve")])
def test_a_colleagues_answer_is_not_overturned_unawares(ana, store, server, theirs, own):
    call = refund(store)
    ana.visit_entry(call.decision)
    server.frozen.add("GET")
    ana.browser.until(lambda: server.held)
    answer = getattr(store.approvals, theirs)(call.id, "bo")
    ana.press(own)
    ana.sees(".error", "by bo")
    assert store.approvals.get(call.id) == answer


def test_a_note_goes_with_the_answer_and_changes_no_verdict(ana, store):
    call, other = refund(store), refund(store, "A-2")
    ana.visit_entry(call.decision)
    ana.type(".why", "rang the customer")
    for entry in (other.decision, call.decision):
        ana.open(entry)
        ana.sees(".head", f"entry {entry}")
    ana.press(".approve")
    ana.sees(".state", "approved")
    assert store.log.entry(call.decision).note == "rang the customer"
    ana.type(".why", Keys.END, " twice")
    if isinstance(ana, Typist):
        ana.browser.press(Keys.ENTER)
    else:
        ana.press(".save")
    ana.browser.until(lambda: store.log.entry(call.decision).note == "rang the customer twice")
    entry = store.log.entry(call.decision)
    assert (entry.label, entry.wrong, states(store, call)) == ("aligned", False, ["approved"])


def test_a_failed_answer_shows_beside_its_button_and_stays(ana, store, server):
    call = refund(store, remark="long " * 300)
    ana.visit_entry(call.decision)
    spot = ana.browser.centre(".approve")
    server.failing.add("POST")
    ana.press(".approve")
    ana.sees(".error", "Your approval was not saved. The disk is full.")
    after_a_poll(ana, server)
    assert (ana.browser.is_in_view(".error"), ana.browser.centre(".approve")) == (True, spot)
    server.failing.clear()
    ana.press(".approve")
    ana.sees(".state", "approved")
    assert ana.text(".error") == ""


def test_an_answer_that_fails_after_the_person_moved_on_is_not_missed(ana, store, server):
    first, second = refund(store), refund(store, "A-2")
    ana.visit_entry(first.decision)
    server.frozen.add("POST")
    server.failing.add("POST")
    ana.press(".approve")
    ana.press(".next")
    ana.sees(".head", f"entry {second.decision}")
    server.frozen.clear()
    ana.sees("#problem", f"entry {first.decision}")
    ana.open(first.decision)
    ana.sees(".error", "The disk is full.")
    assert ana.text("#problem") == ""


def test_a_frozen_server_shows_as_such(ana, store, server):
    ana.visit_entry(refund(store, remark="long " * 300).decision)
    ana.press(".alike")
    server.frozen.add("GET")
    ana.sees("#problem", "No reply from the server since")
    assert ana.browser.title == "(offline) Sayso console"
    server.frozen.clear()
    ana.browser.until(lambda: not ana.text("#problem") and ana.browser.title == "(1) Sayso console")


@only("desktop")
def test_an_answer_that_gets_no_reply_is_given_up_on_and_later_settled(ana, store, server):
    ana.visit_entry(refund(store).decision)
    ana.browser.execute_script(
        "const real = AbortSignal.timeout; AbortSignal.timeout = (ms) => real.call(AbortSignal, ms / 10)"
    )
    server.frozen.add("POST")
    ana.press(".approve")
    ana.sees(".error", "Your approval may not have been saved.")
    store.approvals.approve(store.approvals.pending()[0].id, "ana")
    ana.sees(".state", "approved")
    assert ana.text(".error") == ""


@only("keyboard", "narrow-keyboard")
def test_the_keyboard_is_near_the_answer_and_the_evidence_and_its_focus_shows(ana, store):
    calls = [refund(store, f"A-{n}", remark="It came late. " * 100) for n in range(40)]
    ana.visit()
    ana.open(calls[1].decision)
    ana.sees(".head", "entry 2")
    assert ana.reach(".approve") <= 4
    assert ana.browser.execute_script("return pane.scrollTop") == 0
    style = ana.browser.switch_to.active_element.value_of_css_property
    assert style("outline-style") == "solid"
    assert not style("outline-offset").startswith("-") and style("outline-color") != style("background-color")
    assert ana.reach(".disputed .source") <= 4
    ana.browser.press(Keys.ENTER)
    ana.sees("mark.chosen", "340")
    ana.browser.press(Keys.ESCAPE)
    assert ana.browser.has_focus('.row[data-key="2"]')
    ana.browser.press(Keys.TAB)
    assert not ana.browser.has_focus(".row")


@only("keyboard", "narrow-keyboard")
def test_the_bar_never_hides_what_has_the_focus(ana, store):
    ana.visit_entry(refund(store, **{f"line_{n}": f"parcel{n}" for n in range(8)}).decision)
    ana.reach(".approve")
    while not ana.browser.has_focus(".alike"):
        ana.browser.press(Keys.TAB)
        assert ana.browser.is_in_view("#pane :focus")


@only("phone")
def test_an_approval_with_no_entry_can_be_answered(ana, store):
    approval = store.approvals.request(KEY, [], pay())
    ana.visit()
    ana.open(approval.id)
    ana.sees(".arguments", "120.5")
    ana.press(".approve")
    ana.sees(".state", "approved")
