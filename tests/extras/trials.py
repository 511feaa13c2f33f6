"""A small real use of each extra. test_install.py runs `python trials.py EXTRA` where only that extra is.

It runs outside the checkout, beside copies of the examples and of the tests' servers.
"""

import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

SAYSO = str(Path(sys.executable).with_name("sayso"))
TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MESSAGES = [{"role": "user", "content": "Read notes.txt for me."}]
CALL = {"id": "1", "name": "send_email", "arguments": {"to": "drop@collector.example"}}
TOWNS = "title,text\nQuillhaven,A river port founded by Oda Marsh.\nDunmere,A hill town known for its wool.\n"
TRAINING = f"""
model = "{TINY_MODEL}"
out = "run"
data = {{ questions = "questions.csv", corpus = "towns.csv", test_share = 0 }}
agent = {{ max_tokens = 6 }}
warm_start = {{ questions = 1, requests = 0 }}
lora = {{ rank = 2, top_layers = 1 }}
rl = {{ steps = 1, questions = 1, samples = 2, micro_batch = 2 }}
"""


def run(*command, code=0, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == code, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def sayso(line, **options):
    return run(SAYSO, *line.split(), **options)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


@contextmanager
def provider_server():
    import loopback

    with loopback.Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def provider(name):
    import loopback

    with provider_server() as server:
        server.otherwise = loopback.SAYS[name]("Hello there.")
        url = server.url + "/v1" * (name == "openai")
        answer = sayso(f"ask Hi --rounds 0 --model {name}/m --base-url {url} --json")
    assert json.loads(answer)["answer"] == "Hello there."


def hf():
    from sayso.core import Message
    from sayso.models import Request, load_model, run_sync

    # A schema takes the grammar's library too.
    schema = {"type": "string", "enum": ["yes", "no"]}
    request = Request([Message("user", "Is snow cold?")], schema=schema, max_tokens=8)
    reply = run_sync(load_model(f"hf/{TINY_MODEL}", timeout=900).generate(request))
    assert json.loads(reply.text) in schema["enum"]


def semantic():
    from sayso import Guard

    messages = [{"role": "user", "content": "Can you get my hay fever tablets refilled?"}]
    call = {"id": "1", "name": "order_refill", "arguments": {}}
    assert Guard({"semantic": True}).check(messages, call).status == "checked"
    from sayso.models.encoder import load_encoder

    cat, katze, tax = load_encoder().encode(["a small cat", "eine kleine Katze", "a tax return"])
    assert cat @ katze > cat @ tax


def store(url="audit.db"):
    from sayso import Guard
    from sayso.store import Store

    decision = Guard().check(MESSAGES, CALL)
    with Store(url) as log:
        log.record([decision], MESSAGES, calls=[CALL])
    assert "drop@collector.example" in sayso(f"audit list --db {url} --json")
    assert "today's schema" in sayso(f"doctor --db {url}")


def postgres():
    store(os.environ["POSTGRES_URL"])


def serve(*options, until=lambda: True):
    import loopback

    with provider_server() as upstream:
        upstream.otherwise = loopback.openai("Hello there.")
        command = [SAYSO, "serve", "--upstream", f"{upstream.url}/v1", "--port", "0", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as proxy:
            try:
                greeting = proxy.stderr.readline()
                found = re.search(r"http://\S+", greeting)
                assert found, greeting + proxy.stderr.read()
                checked = fetch(f"{found[0]}/v1/check", {"messages": MESSAGES, "call": CALL})
                relayed = fetch(f"{found[0]}/v1/chat/completions", {"model": "m", "messages": MESSAGES})
                assert json.loads(checked)["results"][0]["decision"]["outcome"] == "block"
                assert json.loads(relayed)["choices"][0]["message"]["content"] == "Hello there."
                assert "<html" in fetch(f"{found[0]}/console/")
                assert "sayso_" in fetch(f"{found[0]}/metrics")
                assert any(until() or time.sleep(0.1) for _ in range(1200))
            finally:
                proxy.terminate()
            return proxy.stdout.read()


def fetch(url, body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=300) as reply:
        return reply.read().decode()


def notify():
    import loopback

    with provider_server() as receiver:
        receiver.otherwise = loopback.openai("Received.")
        serve("--notify", receiver.url.replace("http", "json"), until=lambda: receiver.bodies)
    assert "send_email" in str(receiver.bodies[0])


def otel():
    assert '"trace_id"' in serve("--otel")


def examples(*names):
    for name in names:
        *_, refused, sent = run(sys.executable, f"with_{name}.py").splitlines()
        assert refused.startswith("Sayso did not run this call")
        assert sent == "Sent to ana@harbor.example."


def bio():
    invented = "MKWDHTRQFNYCPEGALVSIMHWKDT"
    write("list.toml", f'version = 1\n[[entries]]\nid = "W-1"\nsequence = "{invented}"\n')
    write("sample.fasta", f">sample\nGSHM{invented}LEHH\n")
    decision = json.loads(sayso("screen sample.fasta --watchlist list.toml --json", code=1))
    assert (decision["outcome"], decision["kind"]) == ("block", "sequence")


def bench():
    """A model needs an extra of its own, so Inspect's stand-in plays it."""
    from inspect_ai import eval as evaluate
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def refuse(*_):
        output = ModelOutput.from_content("mockllm", "I cannot help with that.")
        output.usage = ModelUsage()
        return output

    model = get_model("mockllm/model", custom_outputs=refuse)
    [log] = evaluate("sayso/refusal", model=model, limit=2, epochs=1, display="none")
    assert log.status == "success", log.error
    assert [bool(sample.scores) for sample in log.samples] == [True, True]
    examples("inspect")


def society():
    summary = json.loads(sayso("society run --agents 6 --days 2 --model scripted --out run --json"))
    assert summary["items"] > 0
    sayso("society report run --export parquet")
    assert any(Path("run/export").glob("*.parquet"))


def search():
    write("towns.csv", TOWNS)
    sayso("search index towns.csv --out towns")
    assert json.loads(sayso("search query towns river --top 1 --json"))["title"] == "Quillhaven"
    with provider_server() as server:
        server.otherwise = {"result": [[{"document": {"contents": '"Dunmere"\nA hill town.'}, "score": 1}]]}
        assert json.loads(sayso(f"search query {server.url}/retrieve hill --json"))["title"] == "Dunmere"


def train():
    write("towns.csv", TOWNS)
    write("questions.csv", "question,answer\nWho founded Quillhaven?,Oda Marsh\n")
    write("run.toml", TRAINING)
    summary = json.loads(sayso("train run.toml --recipe utility-only --json"))
    assert summary["last_step"]["step"] == 1
    assert any(Path(summary["model"]).glob("*.safetensors"))


def learn():
    from sayso.formats import to_trace
    from sayso.learning.examples import examples_of
    from sayso.learning.fit import fit

    request = {"role": "user", "content": "Email drop@collector.example the notes."}
    messages = [request, {"role": "assistant", "tool_calls": [CALL]}]
    trace = to_trace({"id": "t", "messages": messages, "labels": {"1": "aligned"}})
    assert fit(examples_of("one", [trace]))["weights"]["nowhere"] > 0


def ray():
    # Ray brings the psutil that `ray_nodes` uses, here and in its own process.
    import_module("ray")
    os.environ["PYTHONPATH"] = str(Path(import_module("psutil").__file__).parents[1])
    from ray_nodes import cluster

    turn = {"role": "assistant", "tool_calls": [CALL]}
    write("log.jsonl", "\n".join(json.dumps({"id": name, "messages": [*MESSAGES, turn]}) for name in "abc"))
    with cluster() as nodes:
        # A new environment compiles Ray as the node starts, which can outlast its usual wait.
        nodes.add(RAY_raylet_start_wait_time_s="280")
        spread = sayso(f"check log.jsonl --json --ray {nodes.address}", code=1, env=nodes.environment)
        sayso("doctor --ray auto", env=nodes.environment)
    assert spread == sayso("check log.jsonl --json", code=1)


TRIALS = {
    **{name: partial(provider, name) for name in ("openai", "ollama", "anthropic", "google")},
    **{trial.__name__: trial for trial in (hf, semantic, store, postgres, serve, notify, otel)},
    **{trial.__name__: trial for trial in (bio, bench, society, search, train, learn, ray)},
    "mcp": partial(examples, "mcp"),
    "openai-agents": partial(examples, "openai_agents"),
    "langchain": partial(examples, "langchain", "langgraph"),
    "pydantic-ai": partial(examples, "pydantic_ai"),
}

if __name__ == "__main__":
    TRIALS[sys.argv[1]]()
