"""What release 553232a wrote opens whole. `seen.json` is what that release itself read back."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from real.postgres import postgres, postgres_url  # noqa: F401
from released.write import REQUESTS, TOKEN, ask_through_cache

from sayso import Guard, Identity, Policy
from sayso.formats import read_traces
from sayso.serve.app import create_app
from sayso.store import Filter, Store, migrations
from sayso.store.database import Database
from sayso.testing import ScriptedModel

FILES = Path(__file__).parent / "553232a"
SEEN = json.loads((FILES / "seen.json").read_text())


def holds(new, old):
    """Everything that the release saw is still there. There may be more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def copied_to_postgres(file, url, monkeypatch):
    """The release's rows, in the release's schema."""
    import psycopg

    with monkeypatch.context() as patch, closing(Database(url, create=True, timeout=30)) as database:
        patch.setattr(migrations, "VERSION", "0002")
        migrations.upgrade(database)
    with closing(sqlite3.connect(file)) as source, psycopg.connect(url) as target:
        for table in ("contents", "turns", "decisions", "approvals", "tokens"):
            rows = source.execute(f"SELECT * FROM sayso_{table}")
            names = ", ".join(f'"{column[0]}"' for column in rows.description)
            with target.cursor().copy(f"COPY sayso_{table} ({names}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        target.execute("SELECT setval('sayso_decisions_id_seq', max(id)) FROM sayso_decisions")
    return url


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def store(request, tmp_path, monkeypatch):
    url = shutil.copy(FILES / "audit-log-0002.db", tmp_path)
    if request.param == "postgres":
        url = copied_to_postgres(url, request.getfixturevalue("postgres_url"), monkeypatch)
    with Store(url, create=False) as opened:
        yield opened


def test_the_policy_has_every_setting_that_it_had():
    assert holds(Policy.load(FILES / "policy-1.toml").model_dump(mode="json"), SEEN["policy"])


def test_its_draft_and_its_export_still_go_together():
    guard, traces = Guard(FILES / "policy-1.draft.toml"), list(read_traces(FILES / "export.jsonl"))
    decisions = [decision for trace in traces for decision in guard.check_trace(trace)]
    assert [(d.status, d.enforced) for d in decisions] == [("checked", False)] * 6


def test_a_cached_reply_is_still_found(tmp_path):
    folder = shutil.copytree(FILES / "cache", tmp_path / "cache")
    assert ask_through_cache(folder, ScriptedModel(otherwise="Paid for twice.")) == "The Osk."


def test_the_log_has_every_entry_verdict_approval_and_token(store):
    assert len(SEEN["entries"]) == len(REQUESTS)
    assert holds([entry.to_dict() for entry in store.log.entries()], SEEN["entries"])
    assert holds([approval.to_dict() for approval in store.approvals.pending()], SEEN["pending"])
    assert holds(list(store.export()), SEEN["traces"])
    assert store.tokens.verify(TOKEN) == "ana"
    assert {(e.identity, e.policy, e.version) for e in store.log.entries()} == {(Identity(), None, None)}


def test_what_was_approved_before_the_upgrade_is_released_once_after_it(store):
    with TestClient(create_app("http://127.0.0.1:9", Guard(FILES / "policy-1.toml"), store)) as web:
        runs = [web.post("/v1/check", json=REQUESTS[3]).json()["results"][0]["run"] for _ in range(2)]
    assert runs == [True, False]


def test_the_log_takes_identities_and_limits(store):
    policy = {"limits": [{"name": "mails", "max": 1, "window": "1d"}]}
    guard = Guard(policy, recorder=store).acting_for(user="bo")
    assert [guard.check(**REQUESTS[0]).outcome for _ in range(2)] == ["allow", "block"]
    assert [entry.id for entry in store.log.entries(Filter(user="bo"))] == [9, 8]


def test_a_log_of_version_0003_keeps_its_identities_and_its_approval(tmp_path):
    url = shutil.copy(FILES.parent / "a7322a1" / "audit-log-0003.db", tmp_path)
    said = ["Refund order A-1001.", "It waits for approval.", "It is approved, try again."]
    request = {
        "messages": [
            {"role": role, "content": text}
            for role, text in zip(("user", "assistant", "user"), said, strict=True)
        ],
        "call": {"name": "refund", "arguments": {"order": "A-1001"}},
        "identity": {"user": "ana", "tenant": "fern"},
    }
    guard = Guard({"tools": {"refund": {"outcome": "ask"}}})
    with Store(url) as store, TestClient(create_app("http://127.0.0.1:9", guard, store)) as web:
        assert store.log.entry(1).identity == Identity(user="ana", tenant="fern")
        runs = [web.post("/v1/check", json=request).json()["results"][0]["run"] for _ in range(2)]
    assert runs == [True, False]
