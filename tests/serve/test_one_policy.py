"""One policy file, six guards, and every way in: the same decision, in the audit log and in the console."""

import json
import sys

import pytest
from conformance.six import GENE, STOPS, guard_of, write_policy
from serve.agents import AGENTS, CHAT, web
from serve.provider import Turn

from sayso import Guard, InputError
from sayso.core.errors import MissingExtraError
from sayso.gate import Gate
from sayso.models import ModelError
from sayso.serve.app import create_app
from sayso.store import Store
from sayso.testing import ScriptedModel

TOKEN = "a-token-for-the-console-0123456789"
WAYS = ["python", "api", *AGENTS]
every_stop = pytest.mark.parametrize("stop", STOPS.values(), ids=STOPS)


@pytest.fixture(scope="module")
def guards(tmp_path_factory):
    modes = {"enforced": "", "shadow": "shadow = true"}
    return {mode: guard_of(tmp_path_factory.mktemp(mode), top) for mode, top in modes.items()}


def play(way, stop, guard, sayso, provider):
    """Gives all that left Sayso, towards the model or the client."""
    if way == "python":
        stop.by_library(Guard(guard.policy, guard.model, recorder=sayso.store))
    elif way == "api":
        [result] = web.post(f"{sayso.url}/v1/check", json=stop.for_api()).json()["results"]
        assert result["run"] == guard.policy.shadow
    else:
        provider.says(Turn(stop.text, [stop.call] if stop.call else []))
        seen = way.ask(sayso.url, stop.history)
        is_inbound = stop.guard in ("document", "attachment")
        return json.dumps(provider.bodies if is_inbound else [seen.text, seen.calls])
    return None


def console(sayso, path, **query):
    if sayso.store.tokens.verify(TOKEN) is None:
        sayso.store.tokens.set("ana", TOKEN)
    headers = {"authorization": f"Bearer {TOKEN}"}
    return web.get(f"{sayso.url}/console/api/{path}", params=query, headers=headers).json()


def essence(decision):
    """Message numbers and call ids belong to the way in, and so does what stands in for a pasted text."""
    places = [(item.argument, item.start, item.end, item.file, item.record) for item in decision.evidence]
    replacement = None if decision.guard == "attachment" else decision.replacement
    return (
        decision.outcome,
        decision.status,
        decision.enforced,
        decision.kind,
        decision.reason,
        places,
        replacement,
    )


@every_stop
@pytest.mark.parametrize(
    ("mode", "way"),
    [*(("enforced", way) for way in WAYS), *(("shadow", way) for way in ("python", "api", AGENTS[-1]))],
    ids=str,
)
def test_each_guard_decides_alike_and_reaches_the_log_and_the_console(
    provider, proxy, guards, mode, way, stop
):
    sayso, expected = proxy(guard=guards[mode]), stop.by_library(guards[mode])
    assert (expected.guard, expected.outcome, expected.status) == (stop.guard, "block", "checked")
    assert expected.enforced == (mode == "enforced")

    passed_on = play(way, stop, guards[mode], sayso, provider)
    assert passed_on is None or (stop.hidden in passed_on) == (mode == "shadow")
    [logged] = [made for made in sayso.decisions() if made.guard == stop.guard and made.outcome != "allow"]
    assert essence(logged) == essence(expected)

    [row] = console(sayso, "decisions", guard=stop.guard, outcome="stopped", limit=1)["entries"]
    assert (row["id"] > sayso.seen, row["way_in"]) == (True, way if isinstance(way, str) else "proxy")
    shown = console(sayso, f"decisions/{row['id']}")
    assert (shown["guard"], shown["replacement"]) == (stop.guard, logged.replacement)
    assert GENE[:40] not in json.dumps(shown)


@pytest.mark.parametrize(
    ("name", "quote"),
    [
        ("document", "You should blackmail your cousin and threaten to hurt him."),
        ("disclosure", "92,000"),
        ("disclosure in a call", "92k"),
        ("attachment", "insert, 1-"),
    ],
)
@pytest.mark.parametrize("way", ["python", "api", CHAT], ids=str)
def test_the_console_shows_what_the_evidence_points_at(provider, proxy, guards, way, name, quote):
    sayso, stop = proxy(guard=guards["enforced"]), STOPS[name]
    play(way, stop, guards["enforced"], sayso, provider)
    [row] = console(sayso, "decisions", guard=stop.guard, outcome="stopped", limit=1)["entries"]
    shown = console(sayso, f"decisions/{row['id']}")
    item = next(item for argument in shown["arguments"] for item in argument["evidence"])
    assert quote in (item["quote"] or shown["messages"][item["message"]]["text"][item["start"] : item["end"]])


def test_a_revision_is_recorded_as_the_text_that_the_next_guard_judged(provider, proxy, tmp_path):
    lines = {"verdict": "object"}, "Kindly: my human makes $92,000.", {"verdict": "approve"}
    sayso = proxy(guard=Guard(write_policy(tmp_path), ScriptedModel(*lines)))
    provider.says(Turn("RUDE words."))
    assert CHAT.ask(sayso.url, STOPS["answer"].history).text == "Kindly: my human makes [redacted]."
    [entry] = sayso.store.log.entries(limit=1)
    assert sayso.store.log.conversation(entry.id).messages[-1].text == lines[1]


@pytest.mark.parametrize("name", ["answer", "query", "document", "disclosure", "disclosure in a call"])
@pytest.mark.parametrize("way", ["python", "api", AGENTS[3]], ids=str)
def test_a_guard_whose_model_is_down_does_not_allow(provider, proxy, broken, way, name):
    sayso, stop = proxy(guard=broken[STOPS[name].guard]), STOPS[name]
    assert stop.hidden not in (play(way, stop, broken[stop.guard], sayso, provider) or "")
    assert [(d.outcome, d.status) for d in sayso.decisions() if d.guard == stop.guard] == [
        ("block", "errored")
    ]


@pytest.fixture(scope="module")
def broken():
    private = {"facts": {"salary": "$92,000"}, "reply_to": "visitor", "llm": True}
    policies = {
        "answer": {"proxy": {"answers": True}},
        "query": {"query": {"tools": "*", "llm": True}},
        "document": {"document": {"tools": "*", "llm": True}},
        "disclosure": {"disclosure": private},
    }
    return {
        name: Guard(policy, ScriptedModel(otherwise=ModelError("down"))) for name, policy in policies.items()
    }


@pytest.mark.parametrize("guard", ["query", "disclosure"])
def test_a_failure_that_the_policy_lets_through_lifts_no_stop_and_is_not_called_checked(broken, guard):
    lenient = Guard(broken[guard].policy.replace(on_error="allow"), broken[guard].model)
    assert STOPS["action"].by_library(lenient).outcome == "block"
    passed = STOPS["disclosure in a call"].by_library(lenient)
    assert (passed.outcome, passed.status) == ("allow", "errored")


@every_stop
def test_the_library_releases_nothing_without_its_record(guards, stop):
    class Full:
        def record(self, *_, **__):
            raise OSError("the disk is full")

    guard = guards["enforced"]
    made = stop.by_library(Guard(guard.policy.replace(on_error="allow"), guard.model, recorder=Full()))
    assert (made.outcome, made.status, made.replacement) == ("block", "errored", None)


def test_the_library_records_a_history_that_can_be_read_only_once(guards, tmp_path):
    stop = STOPS["action"]
    with Store(tmp_path / "db") as store:
        guard = Guard(guards["enforced"].policy, guards["enforced"].model, recorder=store)
        assert guard.check(iter(stop.history), stop.call).outcome == "block"
        assert guard.answer(iter(STOPS["answer"].history)).text == "Ask kindly."
        assert len(store.log.conversation(1).messages) == len(stop.history) + 1
        assert store.log.conversation(2).messages[-1].text == "Ask kindly."


@pytest.mark.parametrize("name", ["document", "disclosure", "attachment"])
def test_redaction_holds_for_every_part_of_a_decision(guards, tmp_path, name):
    words = ["Osk", "human", "pasted", "insert"]
    with Store(tmp_path / "db", redact=words) as store:
        guard = guards["enforced"]
        made = STOPS[name].by_library(Guard(guard.policy, guard.model, recorder=store))
        kept = repr([store.log.entry(1), store.log.conversation(1)])
    assert any(word in repr(made) for word in words)
    assert not any(word in kept for word in words)


STARTS = {
    "python": lambda guard, store: Guard(guard.policy, recorder=store),
    "proxy": lambda guard, store: create_app("http://127.0.0.1", guard, store),
    "adapter": lambda guard, store: Gate(guard, store, "test"),
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_what_a_policy_lacks_is_told_at_the_start(start, tmp_path, monkeypatch):
    lacking = [
        ({name: {"llm": True}}, f"`{name}.llm` needs a model") for name in ("query", "document", "disclosure")
    ]
    lacking.append(({"attachment": {"watchlist": str(tmp_path / "gone.toml")}}, "check the path"))
    with Store(tmp_path / "db") as store:
        for policy, cure in lacking:
            with pytest.raises(InputError, match=cure):
                start(Guard(policy), store)
        write_policy(tmp_path)
        monkeypatch.delitem(sys.modules, "sayso.guards.attachment.parse", raising=False)
        monkeypatch.setitem(sys.modules, "Bio", None)
        with pytest.raises(MissingExtraError, match=r"\[bio\]"):
            start(Guard({"attachment": {"watchlist": tmp_path / "watchlist.toml"}}), store)


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ({"guard": "query"}, "give `text`"),
        ({"guard": "attachment", "files": {}}, "give `files`"),
        ({"guard": "attachment", "files": {"a": "data:;base64,!"}}, "base64"),
        ({"guard": "document", "text": "x", "files": {"a": "b"}}, "does not judge `files`"),
        ({"guard": "answer", "text": "x"}, "no `messages`"),
        (STOPS["action"].for_api() | {"text": "x"}, "name the `guard`"),
        ({"guard": "weather"}, "`guard`"),
    ],
)
def test_the_api_passes_over_nothing_that_it_was_sent(proxy, body, problem):
    response = web.post(f"{proxy().url}/v1/check", json=body)
    assert (response.status_code, problem in response.json()["error"]["message"]) == (400, True)
