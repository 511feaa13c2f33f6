"""Sentences as vectors, from any mean-pooled BERT sentence encoder, with no torch."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from sayso.core.extras import needs_extra
from sayso.models.errors import ModelError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENTAILMENT_ENCODER = "cross-encoder/nli-deberta-v3-xsmall"
# Thresholds are fitted to these weights, so a later upload must not replace them.
_REVISIONS = {
    DEFAULT_ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ENTAILMENT_ENCODER: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
}
_FILES = ("config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors")
_MAX_TOKENS = 128
# No token is longer than this on average, and cutting first bounds the cache's keys.
_MAX_CHARACTERS = _MAX_TOKENS * 16
_CACHED_TEXTS = 8192
_loading = threading.Lock()
# The Hub's client reads this when it is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@runtime_checkable
class Encoder(Protocol):
    """Turns texts into vectors whose dot product says how alike they are in meaning."""

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One row of length 1 for each text. A row depends on its own text alone."""


def load_encoder(name_or_folder: str | os.PathLike[str] = DEFAULT_ENCODER) -> Encoder:
    """An encoder from a folder or the Hugging Face Hub, loaded once and safe to share among threads.

    It reads the first 128 tokens of a text.
    """
    with _loading:
        return _load(os.fspath(name_or_folder))


@lru_cache(maxsize=4)
def _load(name: str) -> Encoder:
    with needs_extra("semantic", "The sentence encoder"):
        import huggingface_hub  # noqa: F401
        import tokenizers  # noqa: F401

        import sayso.models.bert  # noqa: F401

    try:
        return _Sentences({file: find_file(name, file) for file in _FILES})
    except Exception as error:  # The tokenizer and the runtime raise bare Exceptions.
        raise ModelError(
            f"Cannot load the encoder {name!r}: {error}. Give the name or the folder of a mean-pooled BERT "
            f"sentence encoder with {', '.join(_FILES)}, such as {DEFAULT_ENCODER}."
        ) from error


def find_file(name: str, file: str) -> Path:
    """A file of a model, from its folder, the cache or the Hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(name).is_dir():
        if not (Path(name) / file).is_file():
            raise FileNotFoundError(f"the folder has no {file}")
        return Path(name) / file
    revision = _REVISIONS.get(name)
    cached = try_to_load_from_cache(name, file, revision=revision)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file, revision=revision))


class _Sentences:
    def __init__(self, files: Mapping[str, Path]) -> None:
        from tokenizers import Tokenizer

        from sayso.models.bert import Bert

        self._bert = Bert(files["config.json"], files["model.safetensors"])
        pooling = json.loads(files["1_Pooling/config.json"].read_bytes())
        if not (pooling.get("pooling_mode_mean_tokens") or pooling.get("pooling_mode") == "mean"):
            raise ValueError("it is not mean-pooled")
        self._width = self._bert.weights.width
        self._tokenizer = Tokenizer.from_file(str(files["tokenizer.json"]))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(
            min(_MAX_TOKENS, self._bert.weights.config["max_position_embeddings"])
        )
        self._tokenizer.encode_special_tokens = True  # A user's "</s>" is text.
        self._vector = lru_cache(maxsize=_CACHED_TEXTS)(self._compute)

    def encode(self, texts: Sequence[str]) -> Vectors:
        import numpy as np

        if isinstance(texts, str):
            raise TypeError("encode() takes a list of texts: write encode([text]).")
        rows = [self._vector(text[:_MAX_CHARACTERS]) for text in texts]
        return np.array(rows, dtype=np.float32).reshape(len(rows), self._width)

    def _compute(self, text: str) -> Vectors:
        """One text at a time: in a batch, the 8-bit scales would let one text move another's vector."""
        import numpy as np

        # The tokenizer rejects lone surrogates, which JSON can carry.
        ids = self._tokenizer.encode(text.encode(errors="replace").decode()).ids
        mean = self._bert.states(ids, range(len(ids))).mean(axis=0)
        vector: Vectors = mean / np.linalg.norm(mean)
        return vector
