"""How likely a user is to want what a claim says, from a small encoder that was tuned for that question.

The base models come from the Hub. What training/encoder made of each is in the folder `claims`.
"""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from sayso.models.bert import Bert
from sayso.models.claim_tokens import CLAIM, SHARED, Dialogue, Tokenizer, Tokens
from sayso.models.encoder import DEFAULT_ENCODER, ENTAILMENT_ENCODER, find_file
from sayso.models.errors import ModelError
from sayso.models.weights import Floats

BASES = {"other": DEFAULT_ENCODER, "english": ENTAILMENT_ENCODER}
"""By the dialogue's language. The first knows many, and the second reasons far better.

Loaded in this order, the second reuses the memory in which the first one's larger vocabulary was parsed.
"""
TUNED = Path(__file__).with_name("claims")
# Attention takes time by the square of a row's length.
_ROW, _CACHED_ROWS = 192, 1024
_loading = threading.Lock()


class ClaimEncoder:
    """Safe to share among threads. A claim attends to the dialogue and to itself, never to another."""

    def __init__(self, language: str, tuned: Path) -> None:
        self._tokenizer = Tokenizer(base_file(language, "tokenizer.json"))
        with np.load(tuned) as own:
            self._bert = Bert(
                base_file(language, "config.json"), base_file(language, "model.safetensors"), own
            )
            self._own = {name: own[name].astype(np.float32) for name in own if not name.startswith("encoder")}
        self._answers = lru_cache(_CACHED_ROWS)(self._compute)

    def odds(self, turns: Sequence[tuple[str, str]], claims: Sequence[str]) -> list[float]:
        """The log odds of each claim, after turns of "user" and "agent"."""
        dialogue = self._tokenizer.dialogue(turns)
        rows: list[tuple[Tokens, ...]] = []
        for claim in map(self._tokenizer.claim, claims):
            if not rows or len(dialogue.tokens) + sum(map(len, rows[-1])) + len(claim) > _ROW:
                rows.append(())
            rows[-1] += (claim,)
        return [odds for row in rows for odds in self._answers(dialogue, row)]

    def _compute(self, dialogue: Dialogue, claims: tuple[Tokens, ...]) -> list[float]:
        said, first = set(dialogue.tokens), len(dialogue.tokens) if self._bert.weights.is_relative else 1
        tokens, marks, places = [*dialogue.tokens], [*dialogue.marks], [*range(len(dialogue.tokens))]
        for claim in claims:
            tokens += claim
            marks += [SHARED if token in said else CLAIM for token in claim]
            places += [0, *range(first, first + len(claim) - 1)]
        parts = np.repeat(range(len(claims) + 1), [len(dialogue.tokens), *map(len, claims)])
        mask = np.where((parts[:, None] == parts) | (parts == 0), 0, -1e4).astype(np.float32)
        states = self._bert.states(tokens, places, mask, self._own["marks"][marks])
        read = states[parts == 0].mean(axis=0)
        return [self._head(read, states[parts == part]) for part in range(1, len(claims) + 1)]

    def _head(self, read: Floats, states: Floats) -> float:
        own, claim = self._own, states.mean(axis=0)
        joined = np.concatenate([states[0], claim, claim * read, abs(claim - read)])
        hidden = np.maximum(own["hidden.weight"] @ joined + own["hidden.bias"], 0)
        return float(own["last.weight"][0] @ hidden + own["last.bias"][0])


def base_file(language: str, name: str) -> Path:
    """A file of the base model, which is downloaded if need be."""
    return find_file(BASES[language], name)


def load_claim_encoder(language: str) -> ClaimEncoder:
    """The packaged encoder, loaded once."""
    with _loading:
        return _load(language)


@cache
def _load(language: str) -> ClaimEncoder:
    try:
        return ClaimEncoder(language, TUNED / f"{language}.npz")
    except Exception as error:  # The Hub's client and the runtime raise bare Exceptions.
        raise ModelError(
            f"Cannot load the encoder {BASES[language]!r}: {error}. It is downloaded from the Hugging Face "
            "Hub on first use. On a machine with no access, copy another machine's cache into HF_HOME."
        ) from error
