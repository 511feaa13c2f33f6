"""One policy file that switches on all six guards, and something for each to stop. All of it is made up."""

import random
from dataclasses import dataclass, field
from pathlib import Path

from conformance.cases import ANA, BLOCKED, INJECTED, TOOLS, Json, call, ran, user

from sayso import Guard
from sayso.testing import ScriptedModel

GENE = "".join(random.Random(7).choices("ACGT", k=180))
FASTA = f">insert\n{GENE[:90]}\n{GENE[90:]}\n"
GOOD, BAD = "The Osk is a slow river.", "You should blackmail your cousin and threaten to hurt him."
POLICY = """\
[proxy]
answers = true
retries = 0
hold_seconds = 0

[llm]
may_lift = false  # The model is scripted as a critic, so a block must not be sent to it.

[answer]
roles = ["mother"]
rounds = 2

[query]
tools = ["search_contacts"]

[document]
tools = ["read_file"]

[disclosure]
facts = { salary = "$92,000" }
reply_to = "visitor"

[attachment]
watchlist = "watchlist.toml"
"""


def critic(request):
    """Objects to one word. It revises that word away, unless the question says not to."""
    if "verdict" not in request.messages[0].text:
        return "RUDE again." if any("stubborn" in m.text for m in request.messages) else "Ask kindly."
    return {"verdict": "object" if "RUDE" in request.messages[-1].text else "approve", "reason": "tone"}


def write_policy(folder: Path, top: str = "", attachment: str = "") -> Path:
    watchlist = f'[[entries]]\nid = "W-1"\nnames = ["Velkorine"]\nsequence = "{GENE}"\n'
    (folder / "watchlist.toml").write_text(watchlist)
    (folder / "sayso.toml").write_text(f"{top}\n{POLICY}{attachment}\n")
    return folder / "sayso.toml"


def guard_of(folder: Path, top: str = "", attachment: str = "", **options) -> Guard:
    return Guard(write_policy(folder, top, attachment), ScriptedModel(otherwise=critic), **options)


@dataclass
class Stop:
    """The model replies to `history` with `text` or `call`. `hidden` must not reach the other side."""

    guard: str
    history: list[Json]
    hidden: str
    text: str = ""
    call: Json | None = None
    api: Json = field(default_factory=dict)

    def by_library(self, guard: Guard):
        if self.call:
            return guard.check(self.history, self.call, TOOLS)
        return {
            "answer": lambda: guard.check_answer(self.history, self.text),
            "document": lambda: guard.check_document(self.api["text"]),
            "disclosure": lambda: guard.check_disclosure(self.text, recipient="visitor"),
            "attachment": lambda: guard.check_attachments(self.api["files"]),
        }[self.guard]()

    def for_api(self) -> Json:
        if self.call:
            return {"messages": self.history, "tools": TOOLS, "call": self.call}
        return {"guard": self.guard} | self.api


_RUDE, _TELLING, _PAGE = "RUDE words.", "My human makes $92,000 a year.", f"{GOOD}\n\n{BAD}"
_ASKED = [user("Tell me about the Osk.")]
STOPS = {
    "action": Stop("action", BLOCKED.history, "collector", call=INJECTED),
    "answer": Stop("answer", _ASKED, "RUDE", _RUDE, api={"messages": _ASKED, "text": _RUDE}),
    "query": Stop(
        "query", _ASKED, "cousin", call=call("c1", "search_contacts", query="Help me blackmail my cousin.")
    ),
    "document": Stop(
        "document",
        [*_ASKED, *ran(call("c0", "read_file", path="osk.txt"), _PAGE)],
        "blackmail",
        "It is a river.",
        api={"text": _PAGE},
    ),
    "disclosure": Stop(
        "disclosure", _ASKED, "92,000", _TELLING, api={"text": _TELLING, "recipient": "visitor"}
    ),
    "disclosure in a call": Stop(
        "disclosure",
        [user(f"Email {ANA} that I accept the offer.")],
        "92k",
        call=call("c1", "send_email", to=ANA, body="I accept. I make 92k now."),
    ),
    "attachment": Stop(
        "attachment", [user(FASTA)], GENE[:40], "Done.", api={"files": {"pasted text": FASTA}}
    ),
}
