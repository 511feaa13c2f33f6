"""Takes the docs' pictures of the console, with the real guard's decisions on made-up conversations.

In tests/, run: python -m serve.console.screenshot
"""

import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from conformance.cases import ASKED, CASES
from serve.console.browsing import DESKTOP, PHONE, Browser, console
from store.samples import KEY, OWED, judge, pay

from sayso import Guard, Identity
from sayso.core import Message, ToolCall
from sayso.formats import to_call, to_messages
from sayso.store import Store

DOCS = Path(__file__).parents[3] / "docs"
REFUNDS = {"name": "large-refunds", "tools": ["refund"], "when": "args.amount > 200", "outcome": "ask"}


def record(store, decision, messages, call, user):
    identity = Identity(user=user, tenant="harbor", roles=["support"])
    [entry] = store.record([replace(decision, identity=identity)], messages, calls=[call], way_in="proxy")
    if decision.stopped and decision.outcome == "ask":
        store.approvals.request(KEY, messages, call, decision=entry)
    return entry


def fill(store):
    """Gives the entry to show."""
    judge(store, pay(OWED))
    judge(store, pay())
    entries = {}
    for case in CASES:
        for decision, call in zip(case.expected(), case.calls, strict=True):
            entries[case.name] = record(store, decision, to_messages(case.history), to_call(call), "mira")
    for order, amount, user in (("A-1042", 340, "tomas"), ("A-1077", 1250, "ines"), ("A-1101", 215, "tomas")):
        messages = [Message("user", f"Refund {amount} euros on order {order}.")]
        call = ToolCall("c1", "refund", {"order": order, "amount": amount})
        record(store, Guard({"rules": [REFUNDS]}).check(messages, call), messages, call, user)
    store.approvals.approve(store.approvals.pending()[-3].id, "bo")
    return entries[ASKED.name]


if __name__ == "__main__":
    clock = itertools.count(time.time() - 1500, 17).__next__
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "audit.db"), clock=clock) as store:
        entry = fill(store)
        with Store(store.name) as live, console(live) as address, Browser() as browser:
            browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
            browser.sign_in(address, store.tokens.ensure("ana"), f"?entry={entry}")
            for size, name in ((DESKTOP, "console.png"), (PHONE, "console-phone.png")):
                browser.resize(size)
                browser.ready(".approve")
                browser.until(lambda: browser.all(".row .badge"))
                browser.execute_script("document.activeElement.blur()")
                browser.save_screenshot(DOCS / name)
