# ruff: noqa: F811 (a fixture is imported, and then named as an argument)

import json
import sqlite3
import threading
from importlib import metadata
from pathlib import Path

import pytest
from models.loopback import Answer, Server, error
from real.ports import closed_port  # noqa: F401

from sayso.cli import main
from sayso.cli.doctor import web
from sayso.models.encoder import _FILES, _REVISIONS, DEFAULT_ENCODER, ENTAILMENT_ENCODER
from sayso.models.endpoints import ENDPOINTS
from sayso.models.load import _provider
from sayso.store import Store

KEY = "sk-invented-4471"


@pytest.fixture(autouse=True)
def _bare_machine(monkeypatch, tmp_path, closed_port):
    for endpoint in ENDPOINTS.values():
        for variable in (endpoint.url_variable, *endpoint.key_variables, "SAYSO_DB", "RAY_ADDRESS"):
            monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("OLLAMA_HOST", closed_port)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    # The real metadata takes a second to read, so only the tests of extras do that.
    monkeypatch.setattr("sayso.cli.doctor.check_extras", list)


@pytest.fixture
def run(capsys):
    def run(*args):
        with pytest.raises(SystemExit) as end:
            main(["doctor", *args])
        out, err = capsys.readouterr()
        assert KEY not in out + err
        return end.value.code, out, err

    return run


@pytest.fixture
def doctor(run):
    """The exit code, and the findings by name."""

    def doctor(*args, parts=("extras", "models", "servers", "policy")):
        code, out, _ = run(*args, "--json")
        report = json.loads(out)
        assert report["ready"] == (code == 0)
        return code, {each["name"]: each for part in parts for each in report[part]}

    return doctor


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def installed(monkeypatch, tmp_path):
    """Put a package's metadata before the real ones."""
    from sayso.cli.doctor.extras import check_extras

    monkeypatch.setattr("sayso.cli.doctor.check_extras", check_extras)
    monkeypatch.syspath_prepend(tmp_path)

    def installed(name, version, *lines):
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text("\n".join([f"Name: {name}", f"Version: {version}", *lines]))
        metadata.MetadataPathFinder().invalidate_caches()

    return installed


def cache(name, files, revision="abc"):
    folder = Path("hub", f"models--{name.replace('/', '--')}")
    for file, text in {
        **{f"snapshots/{revision}/{k}": v for k, v in files.items()},
        "refs/main": revision,
    }.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)


def test_extras_come_from_the_metadata(installed, doctor, run):
    needs = {
        "fine": "quill>=2",
        "old": "quill>=10",
        "capped": "quill<2.9",
        "absent": "inkwell",
        "deep": "quill[nib]",
        "nested": "sayso[absent,nested]",
    }
    lines = [
        f"Provides-Extra: {extra}\nRequires-Dist: {need}; extra == '{extra}'" for extra, need in needs.items()
    ]
    elsewhere = "Requires-Dist: inkwell; extra == 'fine' and python_version < '3'"
    installed("sayso", "0.1.0", "Requires-Dist: quill", elsewhere, *lines)
    installed("quill", "2.9.0+cpu", "Requires-Dist: steel; extra == 'nib'")
    code, found = doctor(parts=["extras"])
    assert code == 0
    assert {name: (each["ready"], each["detail"]) for name, each in found.items()} == {
        "base": (True, "quill 2.9.0+cpu"),
        "fine": (True, "quill 2.9.0+cpu"),
        "old": (False, "quill is 2.9.0+cpu, and must be >=10"),
        "capped": (False, "quill is 2.9.0+cpu, and must be <2.9"),
        "absent": (False, "no inkwell"),
        "deep": (False, "no steel"),
        "nested": (False, "no inkwell"),
    }
    assert 'pip install ".[old]"' in run()[1]


def test_a_missing_extra_fails_only_if_an_option_needs_it(installed, doctor):
    installed("sayso", "0.1.0", "Provides-Extra: hf", "Requires-Dist: inkwell; extra == 'hf'")
    cache("org/m", dict.fromkeys(["config.json", "tokenizer.json", "model.safetensors"], "{}"))
    assert doctor()[0] == 0
    code, found = doctor("--model", "hf/org/m")
    assert (code, found["hf/org/m"]["ready"], found["hf"]["needed"]) == (1, True, True)


def test_a_key_is_reported_and_neither_shown_nor_sent(doctor, run, monkeypatch, server):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}é")
    code, found = doctor()
    assert (code, run()[0], server.paths) == (0, 0, [])
    assert (found["google/*"]["ready"], found["google/*"]["detail"]) == (True, "GOOGLE_API_KEY is set")
    assert found["openai/*"]["cure"] == "set OPENAI_API_KEY"
    assert found["anthropic/*"]["cure"] == "copy the key again"


def test_the_cache_is_read_for_whole_models(doctor):
    config = {"config.json": '{"architectures": ["LlamaForCausalLM"]}', "tokenizer.json": "{}"}
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})
    cache("org/whole", config | {"model.safetensors": ""})
    cache("org/cut", config | {"model.safetensors.index.json": index, "1.safetensors": ""})
    cache("org/broken", {"config.json": "["})
    cache(DEFAULT_ENCODER, dict.fromkeys(_FILES, ""), "another")
    found = doctor()[1]
    assert {name: each["ready"] for name, each in found.items() if name.startswith("hf/")} == {
        "hf/org/whole": True,
        "hf/org/cut": False,
    }
    assert "2.safetensors" in found["hf/org/cut"]["detail"]
    assert not found[DEFAULT_ENCODER]["ready"]
    cache(DEFAULT_ENCODER, dict.fromkeys(_FILES, ""), _REVISIONS[DEFAULT_ENCODER])
    assert doctor()[1][DEFAULT_ENCODER]["ready"]


def test_ollama_and_its_models(doctor, run, monkeypatch, server):
    assert "ollama serve" in doctor()[1]["ollama"]["cure"]
    assert doctor("--model", "ollama/small")[0] == 1
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    server.pages["/api/tags"] = {"models": [{"name": "small:latest"}, {"name": "\x1b[2Jodd:1b"}, 7]}
    assert doctor()[1]["ollama/small"]["ready"]
    assert "\x1b[2J" not in run()[1]
    assert doctor("--model", "ollama/Small")[0] == 0
    code, found = doctor("--model", "ollama/small:70b")
    assert (code, found["ollama/small:70b"]["cure"]) == (1, "ollama pull small:70b")
    server.pages["/api/version"] = {"version": "0.9.1"}
    assert "upgrade" in doctor()[1]["ollama"]["cure"]


@pytest.mark.parametrize(
    ("provider", "path", "header"),
    [
        ("openai", "/models", "authorization"),
        ("anthropic", "/v1/models/m", "x-api-key"),
        ("google", "/v1beta/models/m", "x-goog-api-key"),
    ],
)
def test_a_named_model_is_looked_up_and_not_called(doctor, monkeypatch, server, provider, path, header):
    variable = ENDPOINTS[provider].key_variables[0]
    monkeypatch.setenv(variable, KEY)
    server.script.extend([{"data": [{"id": "m"}]}, error(401, f"{KEY} is wrong")])
    options = "--model", f"{provider}/m", "--base-url", server.url
    assert doctor(*options)[0] == 0
    assert (server.paths, server.bodies) == ([path], [None])
    assert KEY in server.headers[0][header]
    code, found = doctor(*options)
    assert code == 1
    assert variable in found[f"{provider}/m"]["cure"]


@pytest.mark.parametrize(
    "answer", [Answer("<html>"), [1], None, {"data": 3}, error(500, KEY), "redirect", "hang"]
)
def test_a_server_that_misbehaves_is_not_ready(doctor, monkeypatch, server, answer):
    if answer == "redirect":
        answer = Answer("", 302, {"location": f"{server.url}/elsewhere"})
    elif answer == "hang":
        answer = server.hang
        monkeypatch.setattr(web, "SECONDS", 0.2)
    server.otherwise = answer
    code, found = doctor("--base-url", server.url.replace("//", f"//user:{KEY}@"))
    assert (code, found["openai"]["ready"]) == (1, False)
    assert "/elsewhere" not in server.paths


@pytest.mark.slow
@pytest.mark.parametrize("provider", ENDPOINTS)
@pytest.mark.parametrize("configured", [None, "http://127.0.0.1:9/v1/"])
def test_it_would_look_where_the_provider_does(monkeypatch, provider, configured):
    endpoint = ENDPOINTS[provider]
    monkeypatch.setenv(endpoint.key_variables[-1], KEY)
    if configured:
        monkeypatch.setenv(endpoint.url_variable, configured)
    assert _provider(provider, "m", None).url == endpoint.url(None)


def test_an_audit_log_is_neither_made_nor_migrated(doctor, closed_port):
    assert (doctor("--db", "new.db")[0], Path("new.db").exists()) == (1, False)
    Path("new.db").touch()
    assert "first use" in doctor("--db", "new.db")[1]["audit log"]["detail"]
    assert sqlite3.connect("new.db").execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,)
    Store("new.db").close()
    assert "today's schema" in doctor("--db", "new.db")[1]["audit log"]["detail"]
    assert doctor("--db", f"postgresql://user:{KEY}@{closed_port}/log")[0] == 1


def test_a_cluster(doctor, server, closed_port):
    address = server.url.removeprefix("http://")
    assert [doctor("--ray", each)[0] for each in (address, closed_port, "auto")] == [0, 1, 1]
    Path("ray").mkdir()
    Path("ray/ray_current_cluster").write_text(address)
    assert doctor("--ray", "auto")[0] == 0


@pytest.mark.parametrize(
    ("text", "lacking"),
    [
        ("shadow = true", []),
        ("shadow = 3", ["p.toml"]),
        ("[query]\nllm = true", ["p.toml"]),
        ("[attachment]\nwatchlist = 'none.toml'", ["p.toml"]),
        ("learned = 'none.json'", ["p.toml"]),
        ("semantic = true", [DEFAULT_ENCODER, ENTAILMENT_ENCODER]),
        ("[disclosure]\nsemantic = true", [DEFAULT_ENCODER]),
    ],
)
def test_a_policy_and_what_it_needs(doctor, text, lacking):
    Path("p.toml").write_text(text)
    code, found = doctor("--policy", "p.toml")
    assert [name for name, each in found.items() if each["needed"] and not each["ready"]] == lacking
    assert code == bool(lacking)


@pytest.mark.parametrize("args", ["--model gpt", "--model openai/", "--base-url nowhere", "--ray host"])
def test_bad_usage_exits_2(run, args):
    code, out, err = run(*args.split())
    assert (code, out, "give" in err) == (2, "", True)


@pytest.mark.parametrize("address", ["host:port", "file:///nowhere", "http://[", "http://a b"])
def test_a_bad_variable_is_a_finding(doctor, monkeypatch, address):
    monkeypatch.setenv("OLLAMA_HOST", address)
    code, found = doctor()
    assert (code, "OLLAMA_HOST" in found["ollama"]["detail"]) == (0, True)


@pytest.mark.slow
def test_a_real_ollama(doctor, monkeypatch, ollama_url):
    monkeypatch.setenv("OLLAMA_HOST", ollama_url)
    assert [doctor("--model", name)[0] for name in ("ollama/smollm2-135m", "ollama/other")] == [0, 1]
    assert doctor("--model", "openai/smollm2-135m", "--base-url", f"{ollama_url}/v1")[0] == 0
