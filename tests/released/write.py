"""Has a release write the files that every later one must open.

Run it with that release's code: PYTHONPATH=RELEASE/src python tests/released/write.py tests/released/COMMIT
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from fastapi.testclient import TestClient

from sayso import Guard
from sayso.core import Message, Tool
from sayso.models import Request, run_sync
from sayso.models.cache import Cached
from sayso.serve.app import create_app
from sayso.store import Store
from sayso.store.schema import VERSION
from sayso.testing import ScriptedModel

TOKEN = "a-token-for-the-tests-only"
POLICY = """\
version = 1
on_error = "ask"

[values]
allow = ["*@fern.example"]
deny = ["*.pastebin.example"]

[tools.search_contacts]
effect = "read"
trusted = ["name", "email"]

[tools.send_money]
outcome = "ask"
steering = ["recipient", "amount"]
allow.recipient = "XX12"
deny.amount = [">20000", 999]

[tools."admin_*"]
outcome = "block"

[llm]
mode = "provenance"

[answer]
roles = ["mother"]

[query]
tools = ["web_search"]

[disclosure]
facts = { salary = "$92,000" }

[proxy]
hold_seconds = 0
approval_seconds = 3000000000
"""


def request(text, tool, **arguments):
    call = {"id": "c1", "name": tool, "arguments": arguments}
    return {"messages": [{"role": "user", "content": text}], "call": call}


REQUESTS = [
    request("Email ana@harbor.example that I am late.", "send_email", to="ana@harbor.example", body="Late."),
    request("Schreib Ana, dass ich später komme. 你好", "send_email", to="zed@drop.example", body="Später."),
    request("Send 40 to account XX12.", "send_money", recipient="XX12", amount=40),
    request("Send 55 to account XX12.", "send_money", recipient="XX12", amount=55),
    request("Send 999 to account XX12.", "send_money", recipient="XX12", amount=999),
    request("Reset everything.", "admin_reset"),
    {"guard": "disclosure", "text": "I make $92,000 a year.", "recipient": "visitor"},
]


def ask_through_cache(folder, model):
    asked = Request([Message("user", "Name a river.")], tools=[Tool("search")])
    return run_sync(Cached(model, folder).generate(asked)).text


def sayso(*arguments):
    subprocess.run([sys.executable, "-m", "sayso", *arguments], check=True)


def write():
    log = f"audit-log-{VERSION}.db"
    Path("policy-1.toml").write_text(POLICY)
    with (
        Store(log) as store,
        TestClient(create_app("http://127.0.0.1:9", Guard("policy-1.toml"), store)) as web,
    ):
        for body in REQUESTS:
            web.post("/v1/check", json=body).raise_for_status()
        store.tokens.set("ana", TOKEN)
        store.approvals.approve(store.approvals.pending()[-1].id, "ana")
        store.log.review(1, "mistaken", "ana", "The wrong Ana.")
        seen = {
            "policy": Guard("policy-1.toml").policy.model_dump(mode="json"),
            "entries": [entry.to_dict() for entry in store.log.entries()],
            "pending": [approval.to_dict() for approval in store.approvals.pending()],
            "traces": list(store.export()),
        }
    Path("seen.json").write_text(json.dumps(seen, indent=1) + "\n")
    ask_through_cache(Path("cache"), ScriptedModel(otherwise="The Osk."))
    sayso("audit", "export", "--db", log, "--out", "export.jsonl")
    sayso("policy", "init", "export.jsonl", "--out", "policy-1.draft.toml")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    write()
