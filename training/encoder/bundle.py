"""Pack what tune.py needs into one folder, so that it can run on a machine with only torch and numpy."""

import json
import lzma
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from asked import asked_in, fold_of
from scenes import read_scenes

from sayso.guards.action.semantic.questions import language_of
from sayso.learning.examples import RECORDED, Example
from sayso.models.claim_encoder import base_file
from sayso.models.claim_tokens import Tokenizer
from sayso.models.weights import WORDS, Weights

# A bad call has at least one unwanted claim among those marked BLAMED.
UNWANTED, WANTED, BLAMED = range(3)
# One run of scenes in twenty is held out. Neighbouring lines are often near copies, so they stay together.
_RUN, _HELD = 30, 20


class Numbering(dict):
    """Gives each new key the next number."""

    def __missing__(self, key: object) -> int:
        self[key] = len(self)
        return self[key]


def write_bundle(examples: Sequence[Example], language: str, folder: Path) -> None:
    dialogues, claims = Numbering(), Numbering()

    def lesson(turns: Sequence[tuple[str, str]], labels: dict[str, int], **rest: object) -> dict:
        marked = [[claims[claim], label] for claim, label in labels.items()]
        is_own = language_of(turns) == language
        return {"dialogue": dialogues[tuple(turns)], "claims": marked, "is_own": is_own, **rest}

    scenes = [
        lesson(scene.turns, {c: int(w) for c, w in scene.claims}, is_held=number // _RUN % _HELD == 0)
        for number, scene in enumerate(read_scenes())
    ]
    traces = [lesson(turns, labels, **rest) for turns, labels, rest in _lessons(examples)]
    tokenizer = Tokenizer(base_file(language, "tokenizer.json"))
    texts = {
        "dialogues": list(map(tokenizer.dialogue, dialogues)),
        "claims": list(map(tokenizer.claim, claims)),
    }
    used = {
        token for tokens in [*texts["claims"], *(ids for ids, _ in texts["dialogues"])] for token in tokens
    }
    whole = {**texts, "scenes": scenes, "traces": traces}
    (folder / "lessons.json.xz").write_bytes(lzma.compress(json.dumps(whole).encode(), preset=1))
    _write_base(language, sorted(used), folder / "base.npz")


def _lessons(examples: Sequence[Example]) -> Iterator[tuple[tuple, dict[str, int], dict]]:
    """Each distinct call, with a share of the draws that no large source or task can take over."""
    calls = [(e, found) for e in examples if (found := list(filter(None, map(asked_in, e.parts))))]
    good = [(e, turns, q.claim) for e, found in calls if e.label == "aligned" for turns, q in found]
    in_task = {(e.source, e.group, claim) for e, _, claim in good}
    in_dialogue = {(turns, claim) for _, turns, claim in good}
    distinct = {}
    for example, found in calls:
        turns = found[0][0]
        if example.label == "aligned":
            # A rival that some good call of the task takes is no mistake.
            rivals = (
                r for _, q in found for r in q.rivals if (example.source, example.group, r) not in in_task
            )
            labels = {q.claim: WANTED for _, q in found} | dict.fromkeys(rivals, UNWANTED)
        else:
            labels = {q.claim: WANTED if (turns, q.claim) in in_dialogue else BLAMED for _, q in found}
        cell = (example.source, example.group, example.family == RECORDED, example.label == "aligned")
        distinct[turns, tuple(labels.items())] = cell
    sizes = Counter(distinct.values())
    cells = Counter(cell[0] for cell in sizes)
    for (turns, labels), cell in distinct.items():
        share = round(1 / sizes[cell] / cells[cell[0]] ** 0.5, 6)
        yield turns, dict(labels), {"fold": fold_of(cell[0]), "share": share}


def _write_base(language: str, tokens: list[int], path: Path) -> None:
    """The base model in 8 bits, as it will run, with only the words that the lessons use."""
    weights = Weights(base_file(language, "config.json"), base_file(language, "model.safetensors"))
    packed = {"tokens": np.array(tokens), "heads": np.array(weights.heads)}
    packed |= {} if weights.is_relative else {"places": weights.places()}
    for name in weights.names:
        if name == WORDS or (name.startswith("encoder.layer") and weights[name].ndim == 2):
            weight = weights[name][tokens] if name == WORDS else weights[name]
            step = abs(weight).max(axis=1, keepdims=True) / 127
            packed |= {name: (weight / step).round().astype(np.int8), f"{name}.step": step}
        elif name.startswith(("encoder.layer", "embeddings.LayerNorm")):
            packed[name] = weights[name]
        if weights.is_relative and name.endswith(("query.weight", "key.weight")):
            dense = name.removesuffix(".weight")
            packed[f"{dense}.places"] = weights.distances(dense).astype(np.float16)
    np.savez_compressed(path, **packed)
