"""The Dockerfile and compose.yaml, followed outside a container."""

# ruff: noqa: F811 (a fixture is imported, and then named as an argument)

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx
import psutil
import pytest
from deployment.container import Container, until
from deployment.image import Image
from deployment.recipes import ROOT, instructions, is_let_in, services
from real.ports import closed_port  # noqa: F401
from real.postgres import find_programs, postgres, postgres_url  # noqa: F401

from sayso.serve.check import EXAMPLE
from sayso.serve.server import _GRACE_SECONDS

SETTINGS = {"POSTGRES_PASSWORD": "p@ss/w:rd#1", "SAYSO_UPSTREAM": "https://models.harbor.example/v1"}


def test_a_build_is_sent_the_package_and_nothing_private():
    private = [".env", ".git/config", "sayso.db", "policy/policy.toml", "src/sayso/cli/__pycache__/a.pyc"]
    assert list(filter(is_let_in, [*private, "src/sayso/cli/app.py"])) == ["src/sayso/cli/app.py"]


def test_the_password_has_no_default_and_is_on_no_command_line():
    with pytest.raises(KeyError, match="POSTGRES_PASSWORD"):
        services({"SAYSO_UPSTREAM": SETTINGS["SAYSO_UPSTREAM"]})
    for service in services(SETTINGS).values():
        assert list(service.pop("environment").values()).count(SETTINGS["POSTGRES_PASSWORD"]) == 1
        assert "PASSWORD" not in json.dumps(service)


def test_the_server_is_confined_waits_for_its_database_and_has_time_to_stop():
    server, db = services(SETTINGS).values()
    user, group = dict(instructions())["USER"].split(":")
    assert int(user) > 0
    assert server["tmpfs"] == [f"/tmp:mode=700,uid={user},gid={group}"]
    assert (server["ports"], db.get("ports")) == (["127.0.0.1:8700:8700"], None)
    assert (server["init"], server["depends_on"]) == (True, {"db": {"condition": "service_healthy"}})
    assert int(server["stop_grace_period"].removesuffix("s")) > _GRACE_SECONDS
    created = "postgresql://{POSTGRES_USER}@db/{POSTGRES_DB}".format(**db["environment"])
    assert server["environment"]["SAYSO_DB"] == created


def compose(settings):
    """What Compose makes of the file. This needs no engine."""
    for program in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(program[0]) and not subprocess.call([*program, "version"], stdout=subprocess.DEVNULL):
            command = [*program, "--env-file", os.devnull, "config", "--format", "json"]
            env = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), **settings}
            return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    pytest.skip("needs Docker Compose")


@pytest.mark.slow
def test_compose_accepts_the_file_and_reads_it_as_these_tests_do():
    done = compose(SETTINGS)
    assert (done.returncode, done.stderr) == (0, "")
    for name, service in services(SETTINGS).items():
        assert json.loads(done.stdout)["services"][name]["environment"] == service["environment"]
    assert "POSTGRES_PASSWORD" in compose(SETTINGS | {"POSTGRES_PASSWORD": ""}).stderr


@pytest.fixture
def image():
    # Other users cannot enter pytest's own folder, and its path is too long for a Unix socket.
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder:
        Path(folder).chmod(0o755)
        yield Image(Path(folder))


@pytest.mark.slow
def test_the_image_s_steps_give_a_server_that_decides_reloads_and_stops(
    image, postgres, postgres_url, closed_port, tmp_path
):
    _, program, *options = services(SETTINGS)["db"]["healthcheck"]["test"]
    subprocess.run([find_programs() / program, *options, "--port", str(postgres.port)], check=True)
    container, log = Container(image, postgres_url, f"http://{closed_port}/v1"), tmp_path / "log"
    container.policy.write_text("version = 1\n")
    assert container.run(["python", "-c", "import apprise"])[0] == 0
    assert not container.is_healthy()
    code, token = container.run(["sayso", *container.documented("run --rm --entrypoint sayso sayso")])
    assert code == 0

    def outcome(padding=""):
        history = [{"role": "system", "content": padding}, *EXAMPLE["messages"]]
        reply = client.post("/v1/check", json=EXAMPLE | {"messages": history})
        return reply.raise_for_status().json()["results"][0]["decision"]["outcome"]

    client = httpx.Client(base_url=f"http://127.0.0.1:{image.port}", trust_env=False, timeout=120)
    with client, container.serving(log) as server:
        assert psutil.Process(server.pid).uids().effective != 0
        assert outcome() == "allow"
        container.policy.write_text('[tools.send_email]\noutcome = "block"\n')
        assert container.run(container.documented("exec sayso"))[0] == 0
        until(lambda: outcome() == "block")
        # A large request goes to a child process, over a socket in the temporary folder.
        assert outcome("Be brief. " * 200_000) == "block"
        children = psutil.Process(server.pid).children(recursive=True)
        assert container.run(["env", f"SAYSO_TOKEN={token.strip()}", "sayso", "approvals", "list"])[0] == 0
        postgres.stop()
        try:
            assert not container.is_healthy()
        finally:
            postgres.start()
    assert server.returncode == 0, log.read_text()
    assert "Console token" not in log.read_text()
    until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    # Compose makes all else read-only, and the temporary folder should be left as it was found.
    assert [*image.workdir.iterdir(), *container.temporary.iterdir()] == []
