"""The weights of a BERT or a DeBERTa-v3, by one set of names, read from the publisher's safetensors file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]

WORDS = "embeddings.word_embeddings.weight"
# DeBERTa tells distances apart up to 512 tokens. Each costs time, and tuning makes do with these.
REACH = 48


class Weights:
    """Each is read when it is asked for. The file is mapped only while this is kept."""

    def __init__(self, config: Path, file: Path) -> None:
        self.config = json.loads(config.read_bytes())
        if (
            self.config.get("model_type") not in ("bert", "deberta-v2")
            or self.config.get("hidden_act") != "gelu"
        ):
            raise ValueError("it is not a BERT model")
        self.is_relative: bool = self.config["model_type"] != "bert"
        self.width: int = self.config["hidden_size"]
        self.heads: int = self.config["num_attention_heads"]
        opened: Any = safe_open(file, "numpy")
        self._file, keys = opened, opened.keys()
        self.names = {key.removeprefix("deberta.").replace("_proj", ""): key for key in keys}

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(self.names[name]), np.float32)

    def places(self) -> Floats:
        """What BERT adds to the token at each place."""
        first_type: Floats = self["embeddings.token_type_embeddings.weight"][0]
        return self["embeddings.position_embeddings.weight"] + first_type

    def distances(self, dense: str) -> Floats:
        """DeBERTa's keys or queries for each distance from -REACH to REACH: by head, width and distance."""
        table = self["encoder.rel_embeddings.weight"]
        near = table[len(table) // 2 - REACH : len(table) // 2 + REACH + 1]
        near = (near - near.mean(-1, keepdims=True)) / np.sqrt(
            near.var(-1, keepdims=True) + self.config["layer_norm_eps"]
        )
        near = near * self["encoder.LayerNorm.weight"] + self["encoder.LayerNorm.bias"]
        projected: Floats = near @ self[f"{dense}.weight"].T + self[f"{dense}.bias"]
        return projected.T.reshape(self.heads, -1, len(near))


class WordTable:
    """It is most of the file, so it stays on disk. Mapped, each part that is used would count as memory."""

    def __init__(self, file: Path) -> None:
        self._file = file
        with file.open("rb") as opened:
            header = json.loads(opened.read(int.from_bytes(opened.read(8), "little")))
            entry = next(entry for name, entry in header.items() if name.endswith(WORDS))
            self._start = opened.tell() + entry["data_offsets"][0]
        self._type = np.dtype({"F32": "<f4", "F16": "<f2"}[entry["dtype"]])
        self._size = entry["shape"][1] * self._type.itemsize

    def rows(self, ids: Sequence[int]) -> Floats:
        """The embedding of each token."""
        rows = []
        with self._file.open("rb", buffering=0) as opened:
            for number in ids:
                opened.seek(self._start + number * self._size)
                rows.append(np.frombuffer(opened.read(self._size), self._type))
        return np.array(rows, np.float32)
