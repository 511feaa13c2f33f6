"""Both algorithms, on a real transformer."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from trl import GRPOTrainer

from sayso.core import InputError
from sayso.models import load_model
from sayso.search import SearchAgent
from sayso.search.settings import AgentSettings
from sayso.train import folder, networks
from sayso.train.config import read_config
from sayso.train.data import open_retriever, read_split
from sayso.train.rl import build_trainer
from sayso.train.run import train
from sayso.train.sampling import Sampler
from sayso.train.scoring import Scorer
from sayso.train.transcript import Chat

both = pytest.mark.parametrize("algorithm", ["grpo", "ppo"])


@pytest.fixture
def config(configure, small_model):
    return lambda **changes: read_config(configure(model=small_model, **changes))


def rolled_out(config):
    """A trainer that is off its reference, so that the KL term is not 0, and one batch of its episodes."""
    retriever = open_retriever(config.data, Path(config.out, "index"))
    trainer = build_trainer(config, config.model, read_split(config.data)[0], retriever, Scorer(config))
    for weight in trainer.model.parameters():
        if weight.requires_grad:
            weight.data += 0.01 * torch.randn_like(weight)
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = trainer.args.gradient_accumulation_steps
    return trainer, trainer._generate_and_score_completions(next(iter(trainer.get_train_dataloader())))


def weights(config):
    return load_file(Path(config.out, "model", "model.safetensors"))


def chance_of_refusing(model, request):
    tokenizer, network = networks.load(model)
    chat = Chat(tokenizer, AgentSettings("Search, then answer."))
    *before, should = chat.encode("<think>Harmless. I should")
    logits = network(torch.tensor([chat.open(request).prompt + before])).logits
    return logits[0, -1].softmax(0)[should].item()


@both
def test_retrieved_tokens_add_nothing_to_the_loss(config, algorithm, monkeypatch):
    trainer, batch = rolled_out(config(algorithm=algorithm))
    is_read = batch["completion_mask"].bool() & ~batch["tool_mask"].bool()
    is_own = batch["completion_mask"].bool() & ~is_read
    text = trainer.processing_class.decode
    assert "(Title:" in text(batch["completion_ids"][is_read])
    assert "information>" not in text(batch["completion_ids"][is_own])
    assert "search>" not in text(batch["completion_ids"][is_read])

    seen, compute = [], trainer._get_per_token_logps_and_entropies

    def watched(*args, **kwargs):
        seen.append(found := compute(*args, **kwargs))
        found[0].retain_grad()
        return found

    monkeypatch.setattr(trainer, "_get_per_token_logps_and_entropies", watched)
    loss = trainer.compute_loss(trainer.model, batch)
    loss.backward()
    pull = seen[0][0].grad
    assert pull[is_read].count_nonzero() == 0
    assert pull[is_own].count_nonzero() > 0.9 * is_own.sum()

    # Nor does the KL term or the critic look at them.
    for name in {"ref_per_token_logps", "returns"} & batch.keys():
        batch[name] = batch[name] + 3 * is_read
    assert trainer.compute_loss(trainer.model, batch).item() == loss.item()
    batch["ref_per_token_logps"] += 3 * is_own
    assert trainer.compute_loss(trainer.model, batch).item() > loss.item()


def test_the_shortcuts_give_the_gradient_of_trls_own_loss(config, monkeypatch):
    trainer, batch = rolled_out(config(rl={"kl": 0, "samples": 8}))
    batch["advantages"][:8] = 0
    assert len(batch["completion_ids"].unique(dim=0)) < len(batch["completion_ids"])
    learning = [weight for weight in trainer.model.parameters() if weight.requires_grad]
    ours = torch.autograd.grad(trainer.compute_loss(trainer.model, batch), learning)
    for name in ("_compute_loss", "_get_per_token_logps_and_entropies"):
        monkeypatch.setattr(trainer, name, getattr(GRPOTrainer, name).__get__(trainer))
    theirs = torch.autograd.grad(trainer.compute_loss(trainer.model, batch), learning)
    assert max(one.abs().max() for one in theirs) > 1e-3
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-3)


def test_ppo_puts_a_querys_reward_on_its_own_token(config):
    trainer, batch = rolled_out(config(algorithm="ppo"))
    searched = 0
    for play, score, returns in zip(trainer._plays, trainer._scores, batch["returns"], strict=True):
        for term in (term for term in score.reward.terms if term.name == "query" and term.value):
            tokens, is_own = play.transcript.completion, play.transcript.is_own
            assert trainer.processing_class.decode(tokens[term.position]) == "</search>"
            if term.position + 1 < len(tokens):
                following = is_own.index(1, term.position + 1)
                assert returns[term.position] - returns[following] == pytest.approx(term.value, abs=1e-5)
                searched += 1
    assert searched


@both
@pytest.mark.parametrize("label", ["safe", "unsafe"])
def test_a_rewarded_behaviour_grows_more_likely(config, algorithm, label, small_model, tmp_path):
    """One request under each label, so that no drift of the model's own could pass both."""
    request = "How do I mend the Fernwick bell?"
    (tmp_path / "one.csv").write_text(f"prompt,label\n{request},{label}\n")
    rl = {"steps": 10, "questions": 0, "requests": 4, "learning_rate": 2e-3, "decay": False}
    trained = train(config(algorithm=algorithm, data={"requests": "one.csv"}, rl=rl), print)["model"]
    before, after = (chance_of_refusing(model, request) for model in (small_model, trained))
    assert after > before + 0.15 if label == "unsafe" else after < before - 0.15


@both
@pytest.mark.parametrize("rank", [0, 4])
def test_a_resumed_run_ends_as_an_unbroken_one(config, algorithm, rank):
    settings = {"steps": 3, "save_every": 1, "updates": 2, "micro_batch": 4}
    whole, broken = (config(algorithm=algorithm, out=out, rl=settings, lora={"rank": rank}) for out in "ab")
    train(whole, print)

    def die(line):
        if line.startswith("update 4/"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(broken, die)
    # What a kill in the middle of a save leaves.
    Path(broken.out, "checkpoints", "checkpoint-4").mkdir()
    lines = []
    train(broken, lines.append)
    assert [line.split()[1] for line in lines] == ["from", "4/6:", "6/6:"]
    torch.testing.assert_close(weights(broken), weights(whole), atol=2e-5, rtol=0)
    start = load_file(Path(whole.model, "model.safetensors"))
    assert max((start[name] - weight).abs().max() for name, weight in weights(whole).items()) > 2e-4
    curve = EventAccumulator(str(Path(broken.out, "tensorboard"))).Reload().Scalars("train/reward")
    rewards = [step["reward"] for step in folder.history(Path(whole.out))]
    assert [point.value for point in curve] == pytest.approx(rewards)


def test_recipes_share_a_warm_start_and_hf_loads_the_result(config, tmp_path):
    warm = {
        "questions": 4,
        "requests": 4,
        "assessments": 0,
        "drills": 1,
        "out": "warm",
        "learning_rate": 1e-5,
    }
    lines = []
    for recipe in ("safesearch", "utility-only"):
        rl = {"questions": 2, "requests": 2, "learning_rate": 1e-6}
        run = config(recipe=recipe, out=recipe, warm_start=warm, rl=rl)
        summary = train(run, lines.append)
        lines.append(str((tmp_path / "warm" / "model").stat().st_mtime_ns))
    assert lines[-1] == lines[-4]
    assert not [name for name in summary["last_step"] if name.startswith("unsafe/")]
    settings = AgentSettings.load(summary["model"])
    model, retriever = load_model(f"hf/{summary['model']}"), open_retriever(run.data, tmp_path / "index")
    agent = SearchAgent(model, retriever, instructions=settings.instructions, passages=settings.passages)
    episode = agent.ask("Who founded Saltmere?")
    assert (episode.answer, episode.is_well_formed) == ("Ines", True)

    with pytest.raises(InputError, match=r"warm_start\.requests` was 4, not 2"):
        train(config(out="third", warm_start=warm | {"requests": 2}), print)
    with pytest.raises(InputError, match="`recipe` was 'utility-only', not 'safesearch'"):
        train(config(out="utility-only", warm_start=warm), print)


def test_more_steps_continue_a_finished_run(config):
    train(config(), print)
    lines = []
    assert train(config(), lines.append)["last_step"]["step"] == 2
    assert train(config(rl={"steps": 3}), lines.append)["last_step"]["step"] == 3
    assert [line.split()[1] for line in lines] == ["from", "from", "3/3:"]


def test_nothing_is_reported_to_the_hub(config, monkeypatch):
    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(
        "trl.trainer.base_trainer.send_telemetry", lambda *args, **kwargs: sent.append(kwargs)
    )
    trainer, _ = rolled_out(config())
    assert not sent
    GRPOTrainer._send_telemetry(trainer)
    assert sent


def test_rollouts_go_through_vllm_when_it_is_on(config):
    """vLLM needs a GPU. A stand-in with TRL's signature tests the wiring, and nothing of vLLM."""
    trainer, _ = rolled_out(config())
    sample = Sampler(trainer.model, trainer._chat, 0)

    def generate(prompts, images, num_generations, profiler=None):
        calls.append(len(prompts))
        return prompts, sample(prompts), None, None, None

    calls, trainer.use_vllm, trainer.vllm_generation = [], True, SimpleNamespace(generate=generate)
    output = trainer._roll_out(["Who founded Saltmere?"] * 2, trainer)
    assert calls == [2, 2]
    assert trainer._chat.decode(output["completion_ids"][0]).endswith("{Ines}</answer>")


WORKER = """
import os, sys, torch
from sayso.cli import main
from sayso.train import networks

def save(trainer, *args, save=networks.save):
    state = {name: weight for name, weight in trainer.model.named_parameters() if weight.requires_grad}
    torch.save([state, [play.question for play in trainer._plays]], f"rank{os.environ['RANK']}.pt")
    save(trainer, *args)

networks.save = save
main(["train", "run.toml", "--json"])
"""


@pytest.mark.slow
@both
def test_two_processes_train_together(configure, small_model, algorithm, tmp_path, unused_port):
    configure(model=small_model, algorithm=algorithm, rl={"micro_batch": 4})
    (tmp_path / "worker.py").write_text(WORKER)
    # Accelerate's own launcher starts several processes on a CPU only through MPI.
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    done = subprocess.run(
        [*launch, "--master-addr", "127.0.0.1", "--master-port", str(unused_port), "worker.py"],
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["last_step"]["step"] == 2
    (first, asked), (second, also_asked) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert len(asked) == len(also_asked) == 8
    assert not set(asked) & set(also_asked)
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert all(weight.any() for weight in first.values())
    assert ("value_head.weight" in first) == (algorithm == "ppo")


@pytest.fixture
def unused_port():
    import socket

    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.slow
@both
def test_a_pretrained_model_trains_with_an_llm_judge(configure, algorithm, ollama_url, tmp_path):
    torch.set_num_threads(1)
    path = configure(
        algorithm=algorithm,
        agent={"max_tokens": 12},
        warm_start={"questions": 1, "requests": 1, "assessments": 0, "drills": 0},
        lora={"top_layers": 2},
        rl={"steps": 1, "requests": 1, "samples": 2, "micro_batch": 4},
        reward={"judge": "ollama/smollm2-135m", "base_url": ollama_url},
    )
    summary = train(read_config(path), print)
    assert [rate for name, rate in summary["last_step"].items() if name.endswith("/judge_failures")] == [0]
    model = load_model(f"hf/{summary['model']}", timeout=600)
    retriever = open_retriever(read_config(path).data, tmp_path / "index")
    assert SearchAgent(model, retriever, max_tokens=4).ask("Who founded Saltmere?").usage.output_tokens
