"""A dialogue and claims about it, as the tokens that a claim encoder reads."""

import json
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

MOST_DIALOGUE, MOST_CLAIM = 96, 40
# Each token carries a mark. A claim's tokens have CLAIM, or SHARED if the dialogue has the same token.
EARLIER, AGENT, LATEST, CLAIM, SHARED = range(5)
# No token is longer than this on average, so a long text is cut before it is split.
_CHARACTERS = 12

Tokens = tuple[int, ...]


class Dialogue(NamedTuple):
    """Tokens, and for each the mark of who said it."""

    tokens: Tokens
    marks: Tokens


class Tokenizer:
    """A base model's `tokenizer.json`. SentencePiece holds it in a fifth of the memory of `tokenizers`."""

    def __init__(self, file: Path) -> None:
        given = json.loads(file.read_bytes())["model"]
        model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        for number, (piece, score) in enumerate(given["vocab"]):
            kind = "UNKNOWN" if number == given["unk_id"] else "CONTROL" if number < 3 else "NORMAL"
            model.pieces.add(piece=piece, score=score, type=kind)
        self._pieces = SentencePieceProcessor(model_proto=model.SerializeToString())
        names = [piece for piece, _ in given["vocab"][:3]]
        self._start, self._end = names.index("[CLS]" if "[CLS]" in names else "<s>"), 2

    def claim(self, text: str) -> Tokens:
        """The opening tokens of a claim."""
        return (self._start, *self._split(text[: MOST_CLAIM * _CHARACTERS])[:MOST_CLAIM])

    def dialogue(self, turns: Sequence[tuple[str, str]]) -> Dialogue:
        """For turns of "user" and "agent". The longest turns lose their middle."""
        reach = MOST_DIALOGUE * _CHARACTERS
        split = [self._split(_ends(text, reach)) for _, text in turns]
        room = MOST_DIALOGUE - len(turns) - 1
        longest = next(n for n in range(room, -1, -1) if sum(min(len(ids), n) for ids in split) <= room)
        tokens, marks = [self._start], [EARLIER]
        for number, ((speaker, _), ids) in enumerate(zip(turns, split, strict=True), 1):
            # An agent's question comes last, and a user's request mostly first.
            head = longest // 4 if speaker == "agent" else longest * 2 // 3
            kept = ids if len(ids) <= longest else ids[:head] + ids[len(ids) - longest + head :]
            tokens += [*kept, self._end]
            mark = AGENT if speaker == "agent" else LATEST if number == len(turns) else EARLIER
            marks += [mark] * (len(kept) + 1)
        return Dialogue(tuple(tokens), tuple(marks))

    def _split(self, text: str) -> list[int]:
        plain = " ".join(unicodedata.normalize("NFKC", text).split())
        # JSON can carry lone surrogates.
        ids: list[int] = self._pieces.encode(plain.encode(errors="replace"))
        return ids


def _ends(text: str, reach: int) -> str:
    return text if len(text) <= 2 * reach else f"{text[:reach]} {text[-reach:]}"
