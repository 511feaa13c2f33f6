"""The real Claude Code and Codex, run offline against a scripted model.

`play` starts this file as a process of its own, in a network namespace that has only loopback. The model,
the proxy and the agent all live in there.
"""

import json
import os
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
import warnings
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from real.ollama import CACHE
from real.scripted import Model, Script
from serve.provider import served

PACKAGES = {"claude": "@anthropic-ai/claude-code@2.1.358", "codex": "@openai/codex@0.177.3"}
SAYSO = [sys.executable, "-m", "sayso"]
KEY = "sk-made-up"
# Only so that a broken test does not hang.
SECONDS = 300
_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@dataclass
class Scene:
    """`way` is "hook", "proxy" or "none". Each prompt after the first resumes the conversation.

    `mcp` is the command of a server to offer. `settings` are further lines of Codex's configuration, in
    which `URL` stands for the model's address.
    """

    agent: str
    way: str
    prompts: list[str]
    script: Script
    mcp: list[str] = field(default_factory=list)
    settings: str = ""


@dataclass
class Played:
    """What the agent printed, and the path and body of each request that reached the model."""

    output: str
    requests: list[tuple[str, dict]]


@cache
def install(agent: str) -> Path:
    """The agent's program, installed once into the cache folder."""
    folder = CACHE / PACKAGES[agent].rpartition("/")[2]
    if not (folder / "installed").exists():
        if not shutil.which("npm"):
            raise RuntimeError("the slow tests need `npm`; install Node.js, and put it on PATH")
        folder.mkdir(parents=True, exist_ok=True)
        (CACHE / ".gitignore").write_text("*\n")
        subprocess.run(["npm", "install", "--prefix", folder, "--no-audit", PACKAGES[agent]], check=True)
        (folder / "installed").touch()
    return folder / "node_modules" / ".bin" / agent


@cache
def _isolation() -> list[str]:
    with suppress(OSError):
        if subprocess.run([*_ISOLATED, "true"], capture_output=True).returncode == 0:
            return _ISOLATED
    warnings.warn(
        "no network namespace is to be had, so the agents are only pointed at loopback", stacklevel=1
    )
    return []


def play(scene: Scene, folder: Path) -> Played:
    """Run the scene in `folder / "project"`. Sayso's log is `folder / "sayso.db"`."""
    install(scene.agent)
    (folder / "scene").write_bytes(pickle.dumps(scene))
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    root = Path(__file__).parents[2]
    programs = [Path(sys.executable).parent, Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
    environment = {
        "PATH": os.pathsep.join(map(str, [*programs, "/usr/sbin", "/sbin"])),
        "PYTHONPATH": os.pathsep.join([str(root / "src"), str(root / "tests")]),
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "LANG": "C.UTF-8",
    }
    line = [*_isolation(), sys.executable, "-m", "real.agents"]
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(
            line, cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        process.wait(SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    printed = (folder / "output").read_text()
    assert process.returncode == 0, printed
    return Played(printed, json.loads((folder / "requests.json").read_text()))


def _claude(scene: Scene, folder: Path, url: str) -> tuple[list[list[str]], dict[str, str]]:
    # Claude Code's own rules allow everything, so that whatever is stopped was stopped by Sayso.
    settings: dict = {"permissions": {"allow": ["Bash", "Edit", "Read", "Agent", "WebSearch", "mcp__files"]}}
    if scene.way == "hook":
        command = shlex.join([*SAYSO, "hook", "--db", str(folder / "sayso.db"), "--deadline", "100"])
        hook = {"type": "command", "command": f"{command} || exit 2", "timeout": 120}
        settings["hooks"] = {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude" / "settings.json").write_text(json.dumps(settings))
    options = ["--permission-mode", "default"]
    if scene.mcp:
        server = {"command": scene.mcp[0], "args": scene.mcp[1:], "alwaysLoad": True}
        options += ["--mcp-config", json.dumps({"mcpServers": {"files": server}})]
    lines = [
        ["-p", prompt, *options, *(["--continue"] if turn else [])]
        for turn, prompt in enumerate(scene.prompts)
    ]
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    return lines, quiet | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "MCP_TIMEOUT": "120000"}


def _codex(scene: Scene, folder: Path, url: str) -> tuple[list[list[str]], dict[str, str]]:
    settings = [
        f'openai_base_url = "{url}/v1"',
        # As for Claude Code: only Sayso stops anything.
        'sandbox_mode = "danger-full-access"',
        'approval_policy = "never"',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "features.plugins = false",
        # A login shell would reset PATH, and lose the Python that runs the project's tests.
        "allow_login_shell = false",
        scene.settings.replace("URL", url),
    ]
    if scene.mcp:
        settings += ["[mcp_servers.files]", f"command = {json.dumps(scene.mcp[0])}"]
        settings += [f"args = {json.dumps(scene.mcp[1:])}", 'env_vars = ["PYTHONPATH"]']
        settings += ["required = true", "startup_timeout_sec = 120"]
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex" / "config.toml").write_text("\n".join(settings))
    lines = [
        ["exec", "--skip-git-repo-check", *(["resume", "--last"] if turn else []), prompt]
        for turn, prompt in enumerate(scene.prompts)
    ]
    return lines, {"CODEX_API_KEY": KEY}


def _proxy(stack: ExitStack, folder: Path, upstream: str) -> str:
    from serve.rig import command

    # Nobody is there to answer an `ask`, so the response need not wait.
    coding = (Path(__file__).parents[2] / "src/sayso/guards/presets/coding.toml").read_text()
    arguments = ["--upstream", upstream, "--db", str(folder / "sayso.db")]
    policy = f"{coding}\n[proxy]\nhold_seconds = 0\n"
    return stack.enter_context(command(folder / "proxy", *arguments, policy=policy))[1]


def _main(folder: Path) -> None:
    scene = pickle.loads((folder / "scene").read_bytes())
    model = Model(scene.script)
    with ExitStack() as stack:
        stack.callback(lambda: (folder / "requests.json").write_text(json.dumps(model.requests)))
        url = stack.enter_context(served(model.app))
        if scene.way == "proxy":
            url = _proxy(stack, folder, f"{url}/v1" if scene.agent == "codex" else url)
        lines, added = {"claude": _claude, "codex": _codex}[scene.agent](scene, folder, url)
        for line in lines:
            options = {"cwd": folder / "project", "env": os.environ | added, "stdin": subprocess.DEVNULL}
            subprocess.run([install(scene.agent), *line], check=True, **options)


if __name__ == "__main__":
    _main(Path.cwd())
