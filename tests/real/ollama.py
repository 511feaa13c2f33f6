"""A real Ollama on loopback, with small models imported from the Hugging Face hub.

To keep one running for benchmarks: python tests/real/ollama.py --port 11434 smollm2-135m smollm2-360m
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODELS = {
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
# By name, since a mirror of the hub may serve files and list none.
FILES = (
    *("config.json", "generation_config.json", "model.safetensors"),
    *("special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"),
)
CACHE = Path(__file__).parents[2] / ".cache"
CURE = "install Ollama (https://ollama.com/download) or micromamba, and put it on PATH"

# SmolLM2's own template. It was tuned with this system turn wherever a conversation has none.
MODELFILE = '''FROM .
TEMPLATE """{{- if not .System }}<|im_start|>system
You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>
{{ end }}{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
'''


def find_ollama() -> str:
    """The program on PATH, or else conda-forge's, installed once into the cache folder."""
    installed = CACHE / "ollama" / "bin" / "ollama"
    if found := shutil.which("ollama") or shutil.which(installed):
        return found
    if not shutil.which("micromamba"):
        raise RuntimeError(f"the slow tests need `ollama`; {CURE}")
    _run("micromamba", "create", "-y", "-p", str(_cache() / "ollama"), "-c", "conda-forge", "ollama=*=cpu*")
    return str(installed)


@contextmanager
def serve(*models: str, port: int = 0, threads: int = 1) -> Iterator[str]:
    """Start a server that holds these models, and give its URL.

    Ollama's threads wait for each other by spinning, so on a busy machine one is far faster than two.
    """
    program = find_ollama()
    url = f"http://127.0.0.1:{_free_port(port)}"
    environment = os.environ | {
        "OLLAMA_HOST": url,
        # Tests add and remove names, so those that run side by side each have a folder.
        "OLLAMA_MODELS": str(_cache() / f"ollama-models{os.environ.get('PYTEST_XDIST_WORKER', '')}"),
        "OLLAMA_NUM_PARALLEL": "1",
        "OLLAMA_NO_CLOUD": "1",
        # Pruning at start would delete what another server is importing into the same folder.
        "OLLAMA_NOPRUNE": "1",
    }
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen([program, "serve"], env=environment, stdout=log, stderr=log)
        try:
            if not _answers(url, server):
                log.seek(0)
                raise RuntimeError(f"`{program} serve` did not start:\n{log.read()[-2000:]}")
            for name in models:
                _import(program, name, threads, environment)
            yield url
        finally:
            server.terminate()
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                server.kill()


def _cache() -> Path:
    CACHE.mkdir(exist_ok=True)
    (CACHE / ".gitignore").write_text("*\n")
    return CACHE


def _free_port(port: int) -> int:
    """Raises if the port that was asked for is taken, so that models never go into someone else's server."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        return int(probe.getsockname()[1])


def _answers(url: str, server: subprocess.Popen[bytes]) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(f"{url}/api/version", timeout=5).close()
            return True
        except OSError:
            time.sleep(0.1)
    return False


def _import(program: str, name: str, threads: int, environment: dict[str, str]) -> None:
    from huggingface_hub import hf_hub_download

    held = subprocess.run([program, "show", "--modelfile", name], env=environment, capture_output=True)
    setting = f"PARAMETER num_thread {threads}\n"
    if all(part in held.stdout.decode() for part in (MODELFILE.split('"""')[1], setting)):
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in FILES:
            # Ollama refuses the links that the hub's cache is made of.
            shutil.copy(hf_hub_download(MODELS[name], file), folder)
        Path(folder, "Modelfile").write_text(MODELFILE + setting)
        _run(program, "create", name, "-q", "q8_0", cwd=folder, env=environment)


def _run(*command: str, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(map(str, command))}` failed; {CURE}\n{done.stderr[-2000:]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve small models until interrupted.")
    parser.add_argument("models", nargs="+", choices=MODELS)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with serve(*arguments.models, port=arguments.port, threads=arguments.threads) as address:
        print(address, flush=True)
        signal.pause()
