"""Train a claim encoder on a folder that prepare.py wrote. It needs only torch and numpy.

It learns the scenes first. The English one goes on with traces and their twins: once without each fold of
sources, to be measured on them, and once with all. A stage whose file is there is not run again.
"""

import argparse
import json
import lzma
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from network import Network, load_base
from torch import Tensor
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
UNWANTED, WANTED, BLAMED, PADDING = 0, 1, 2, -1
CLAIM, SHARED = 3, 4
ROW, ROW_CLAIMS = 192, 8


class Lessons:
    """The bundle's dialogues and claims, as rows of tokens."""

    def __init__(self, folder: Path, is_relative: bool) -> None:
        self._is_relative = is_relative
        self.data = json.loads(lzma.decompress((folder / "lessons.json.xz").read_bytes()))

    def rows(self, lessons: list[dict]) -> list[Tensor]:
        """Tokens, marks, places, parts and labels. Claims that do not fit a row are dropped."""
        columns = zip(*map(self._row, lessons), strict=True)
        return [torch.tensor(np.stack(column), device=DEVICE).long() for column in columns]

    def _row(self, lesson: dict) -> tuple[np.ndarray, ...]:
        said, said_marks = self.data["dialogues"][lesson["dialogue"]]
        tokens, marks, places, parts = [*said], [*said_marks], [*range(len(said))], [0] * len(said)
        first, labels = len(said) if self._is_relative else 1, []
        for number, label in lesson["claims"][:ROW_CLAIMS]:
            claim = self.data["claims"][number]
            if len(tokens) + len(claim) <= ROW:
                labels.append(label)
                tokens += claim
                marks += [SHARED if token in said else CLAIM for token in claim]
                places += [0, *range(first, first + len(claim) - 1)]
                parts += [len(labels)] * len(claim)
        filled = [_filled(column, ROW, 0) for column in (tokens, marks, places)]
        return *filled, _filled(parts, ROW, PADDING), _filled(labels, ROW_CLAIMS, PADDING)


def _filled(values: list[int], length: int, filler: int) -> np.ndarray:
    return np.array(values + [filler] * (length - len(values)), dtype=np.int32)


def loss_of(odds: Tensor, labels: Tensor) -> Tensor:
    """Log loss on each claim, on the least likely of the blamed ones, and on the order of each pair."""
    wanted, unwanted, blamed = labels == WANTED, labels == UNWANTED, labels == BLAMED
    each = functional.binary_cross_entropy_with_logits(odds, wanted * 0.96 + 0.02, reduction="none")
    least = -torch.logsumexp(torch.where(blamed, -odds, -30.0), -1)
    some = functional.binary_cross_entropy_with_logits(least, torch.full_like(least, 0.1), reduction="none")
    pairs = wanted[:, :, None] & unwanted[:, None, :]
    order = (functional.softplus(odds[:, None, :] - odds[:, :, None]) * pairs).sum((1, 2))
    known = wanted | unwanted
    own = (each * known).sum(-1) / known.sum(-1).clamp(min=1)
    return (own + 0.5 * some * blamed.any(-1) + 0.5 * order / pairs.sum((1, 2)).clamp(min=1)).mean()


def train(network: Network, rows: list[Tensor], shares: Tensor, steps: int, rate: float, size: int) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    network.train()
    for number, drawn in enumerate(_draws(shares, (rows[3] != PADDING).sum(-1), steps, size)):
        optimizer.param_groups[0]["lr"] = rate * min((number + 1) / 0.06, (steps - number) / 0.94) / steps
        *inputs, labels = _trimmed([column[drawn] for column in rows])
        optimizer.zero_grad()
        loss_of(network(*inputs, ROW_CLAIMS), labels).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()


def _draws(shares: Tensor, lengths: Tensor, steps: int, size: int) -> Tensor:
    """The rows of each step, which are of about one length."""
    # Even steps along the shares give each row its due, where independent draws would skip a third of them.
    order = torch.randperm(len(shares), device=DEVICE)
    ends = shares[order].double().cumsum(0)
    drawn = order[
        torch.searchsorted(
            ends, (torch.arange(steps * size, device=DEVICE) + 0.5) * ends[-1] / (steps * size)
        )
    ]
    drawn = drawn[(lengths[drawn] * (1 + 0.1 * torch.rand(len(drawn), device=DEVICE))).argsort()]
    return drawn.view(steps, size)[torch.randperm(steps)]


def _trimmed(rows: list[Tensor]) -> list[Tensor]:
    """To a multiple of 8 tokens, since a kernel is compiled for each new length."""
    length = -(-int((rows[3] != PADDING).sum(-1).max()) // 8) * 8
    return [*(column[:, :length] for column in rows[:4]), rows[4]]


@torch.no_grad()
def answer(network: Network, rows: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The log odds and the label of every claim, in order."""
    network.eval()
    odds = torch.zeros(rows[4].shape, device=DEVICE)
    for chosen in (rows[3] != PADDING).sum(-1).argsort().split(16):
        odds[chosen] = network(*_trimmed([column[chosen] for column in rows])[:4], ROW_CLAIMS)
    return odds[rows[4] != PADDING], rows[4][rows[4] != PADDING]


class Design(NamedTuple):
    """What is trained, and for how long."""

    layers: int
    frozen: int
    steps: int
    rate: float = 1.5e-3
    scenes: float = 1.0
    """The share of the draws that goes to scenes. The rest goes to traces and their twins."""
    foreign: float = 0.0
    """How often a lesson in the other encoder's language is drawn, beside one in this encoder's."""
    rank: int = 24
    size: int = 16


ON_SCENES = {"english": Design(10, 3, 1900), "other": Design(12, 4, 1600, foreign=0.3)}
# Too few recorded traces are in another language to learn from.
ON_TRACES = {"english": ON_SCENES["english"]._replace(steps=500, rate=7e-4, scenes=0.5)}


class Course:
    """The base model and the lessons, ready on the device."""

    def __init__(self, folder: Path) -> None:
        self.base = load_base(str(folder / "base.npz"), DEVICE)
        self.lessons = Lessons(folder, "places" not in self.base)
        scenes, self.traces = self.lessons.data["scenes"], self.lessons.data["traces"]
        self.scenes = [scene for scene in scenes if not scene["is_held"]]
        self.held = self.lessons.rows([scene for scene in scenes if scene["is_held"] and scene["is_own"]])
        self.rows = self.lessons.rows(self.scenes + self.traces)

    def trained(self, design: Design, without: int | None, start: Network | None = None) -> Network:
        """A network that has seen no source of that fold, if `start` has not."""
        torch.manual_seed(0 if start is None else 1)
        scenes, traces = (
            torch.tensor([each.get("share", 1.0) * (each["is_own"] or design.foreign) for each in lessons])
            for lessons in (self.scenes, self.traces)
        )
        traces *= torch.tensor([lesson["fold"] != without for lesson in self.traces])
        shares = torch.cat(
            [scenes * design.scenes / scenes.sum(), traces * (1 - design.scenes) / traces.sum()]
        )
        shares = shares.to(DEVICE)
        network = Network(self.base, design.layers, design.frozen, design.rank).to(DEVICE)
        network.load_state_dict((start or network).state_dict())
        train(network, self.rows, shares, design.steps, design.rate, design.size)
        return network

    def held_errors(self, network: Network) -> float:
        odds, labels = answer(network, self.held)
        return float(((odds > 0) != (labels == WANTED)).float().mean())


def main(folder: Path, folds: list[str]) -> None:
    course, first, second = Course(folder), ON_SCENES[folder.name], ON_TRACES.get(folder.name)

    def keep(network: Network, name: str) -> None:
        np.savez(folder / f"{name}.npz", **network.trained())
        print(
            f"{name}: {course.held_errors(network):.1%} of the held-out scenes' claims are wrong", flush=True
        )

    start = Network(course.base, first.layers, first.frozen, first.rank).to(DEVICE)
    if (folder / "scenes.pt").exists():
        start.load_state_dict(torch.load(folder / "scenes.pt", DEVICE))
    else:
        start = course.trained(first, None)
        torch.save(start.state_dict(), folder / "scenes.pt")
        keep(start, "scenes")
    for fold in (fold for fold in folds if not (folder / f"{fold}.npz").exists()):
        without = None if fold == "all" else int(fold)
        keep(course.trained(second, without, start) if second else start, fold)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="`english` or `other`, in the folder that prepare.py wrote")
    parser.add_argument(
        "--folds", nargs="*", default=["0", "1", "2", "all"], help="to share them among cores"
    )
    main(**vars(parser.parse_args()))
