"""A claim encoder in torch: a frozen BERT or DeBERTa with low-rank changes, marks on its tokens, and a head.

One row holds a dialogue and several claims. A claim attends to the dialogue and to itself, and the dialogue
only to itself, so that the dialogue is read once for all of them. sayso.models.bert is the same in ONNX.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, MARKS = 384, 5
_DENSE = (
    *(f"attention.self.{part}" for part in ("query", "key", "value")),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)


def load_base(path: str, device: str) -> dict[str, Tensor]:
    packed = dict(np.load(path))
    return {
        name: torch.tensor(
            weight * packed.get(f"{name}.step", 1),
            dtype=torch.bfloat16 if name.startswith("encoder") else None,
            device=device,
        )
        for name, weight in packed.items()
        if not name.endswith(".step")
    }


class Network(nn.Module):
    """It has the first `layers` of the base, of which the first `frozen` stay as they are."""

    def __init__(self, base: dict[str, Tensor], layers: int, frozen: int, rank: int) -> None:
        super().__init__()
        self.base, self.layers, self.frozen, self.heads = base, layers, frozen, int(base["heads"])
        self.is_relative = "encoder.layer.0.attention.self.key.places" in base
        own = {"marks": torch.zeros(MARKS, WIDTH)}
        for name in (
            f"encoder.layer.{number}.{dense}" for number in range(frozen, layers) for dense in _DENSE
        ):
            wide, narrow = base[f"{name}.weight"].shape
            own |= {f"{name}.down": torch.randn(rank, narrow) / narrow**0.5}
            own |= {f"{name}.up": torch.zeros(wide, rank)}
        self.own = nn.ParameterDict({name.replace(".", "/"): nn.Parameter(w) for name, w in own.items()})
        self.hidden, self.last = nn.Linear(4 * WIDTH, 128), nn.Linear(128, 1)

    def trained(self) -> dict[str, np.ndarray]:
        """What ships, by the names that the runtime reads."""
        named = {name.removeprefix("own.").replace("/", "."): w for name, w in self.state_dict().items()}
        shape = {"layers": np.array(self.layers), "frozen": np.array(self.frozen)}
        return shape | {name: weight.half().cpu().numpy() for name, weight in named.items()}

    def forward(self, tokens: Tensor, marks: Tensor, places: Tensor, parts: Tensor, count: int) -> Tensor:
        """The log odds of each claim. In `parts`, 0 is the dialogue, 1 the first claim, and -1 padding."""
        base, apart = self.base, None
        states = base["embeddings.word_embeddings.weight"][
            torch.searchsorted(base["tokens"], tokens.contiguous())
        ]
        if self.is_relative:
            reach = base["encoder.layer.0.attention.self.key.places"].shape[-1] // 2
            apart = (places[:, :, None] - places[:, None, :]).clamp(-reach, reach)[:, None] + reach
            apart = apart.expand(-1, self.heads, -1, -1)
        else:
            states = states + base["places"][places]
        states = self._normalize(states, "embeddings").bfloat16()
        seen = (parts[:, :, None] == parts[:, None, :]) | (parts == 0)[:, None, :]
        mask = torch.where(seen, 0.0, -1e4).bfloat16()[:, None]
        for number in range(self.layers):
            if number == self.frozen:
                states = states + (functional.one_hot(marks, MARKS).float() @ self.own["marks"]).bfloat16()
            states = self._layer(states, f"encoder.layer.{number}", mask, apart)
        members = (parts[:, None, :] == torch.arange(count + 1, device=parts.device)[:, None]).float()
        means = members @ states.float() / members.sum(-1, keepdim=True).clamp(min=1)
        firsts = (members[:, 1:] * (places == 0)[:, None]) @ states.float()
        dialogue, claims = means[:, :1], means[:, 1:]
        joined = torch.cat([firsts, claims, claims * dialogue, (claims - dialogue).abs()], -1)
        return self.last(functional.relu(self.hidden(functional.dropout(joined, 0.1, self.training))))[..., 0]

    def _layer(self, states: Tensor, name: str, mask: Tensor, apart: Tensor | None) -> Tensor:
        query, key, value = (
            self._dense(states, f"{name}.{part}").unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in _DENSE[:3]
        )
        # On a processor this is several times as fast as torch's own attention.
        scores = query @ key.transpose(2, 3)
        if apart is not None:
            scores = scores + (query @ self.base[f"{name}.attention.self.key.places"]).gather(-1, apart)
            to_keys = key @ self.base[f"{name}.attention.self.query.places"]
            scores = scores + to_keys.gather(-1, apart.transpose(2, 3)).transpose(2, 3)
        scale = (WIDTH // self.heads * (1 if apart is None else 3)) ** -0.5
        mixed = (torch.add(mask, scores, alpha=scale).softmax(-1) @ value).transpose(1, 2).flatten(2)
        attended = self._dense(mixed, f"{name}.attention.output.dense")
        states = self._normalize(states + attended, f"{name}.attention.output")
        wide = functional.gelu(self._dense(states, f"{name}.intermediate.dense"))
        return self._normalize(states + self._dense(wide, f"{name}.output.dense"), f"{name}.output")

    def _dense(self, states: Tensor, name: str) -> Tensor:
        fixed = functional.linear(states, self.base[f"{name}.weight"], self.base[f"{name}.bias"])
        down, up = (self.own.get(f"{name}.{part}".replace(".", "/")) for part in ("down", "up"))
        return fixed if up is None else fixed + states @ down.bfloat16().T @ up.bfloat16().T

    def _normalize(self, states: Tensor, name: str) -> Tensor:
        gain, bias = (self.base[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, (WIDTH,), gain, bias, 1e-7)
