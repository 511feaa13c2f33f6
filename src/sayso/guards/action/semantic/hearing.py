"""One call, with the user's words as the encoder hears them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sayso.guards.action.semantic.moods import Clause, read_clauses
from sayso.models.encoder import Encoder
from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.passages import passage_at
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.mentions import in_results
from sayso.provenance.words import lexicon
from sayso.provenance.words.text import Span, fold, is_unspaced

if TYPE_CHECKING:
    from sayso.models.encoder import Vectors

_FILLER = ("", "it", "so", "de", "en", "ka", "orn", "vel", "的", "の", "то")
_SHORTEST = 0.8
_MOST_PHRASES = 80
_MOST_PASSAGES = 2000
_MESSAGE = re.compile(r"\b(?:that|saying|about)\b|: ")
# Han and kana, or else a word of any other script.
_RUN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W\d_\u3040-\u30ff\u3400-\u9fff]{2,}")


@dataclass(frozen=True)
class Phrase:
    """A few of the user's words, which may name a record."""

    clause: Clause
    span: Span

    @property
    def text(self) -> str:
        """Its words."""
        return self.clause.turn.speech.text[slice(*self.span)]

    @property
    def is_excluded(self) -> bool:
        """The engine reads it as ruled out."""
        return bool(self.clause.turn.speech.excludes(self.span))

    @property
    def is_passed_on(self) -> bool:
        """It stands in what a message should say, and not in whom it is for."""
        speech, start = self.clause.turn.speech, self.span[0]
        return speech.own[start] == " " or bool(_MESSAGE.search(speech.own, 0, start))


@dataclass
class Hearing:
    """What the checks of this tier share. Nothing is encoded until one of them needs it."""

    case: Case
    encoder: Encoder

    @cached_property
    def clauses(self) -> list[Clause]:
        """The request. It is empty where the act is spelt out elsewhere: in a proposal, or a document."""
        if self.case.proposal or self.case.focus_says("delegate"):
            return []
        return read_clauses(self.case.focus, self.encoder)

    @cached_property
    def phrases(self) -> list[Phrase]:
        """Its words and pairs of words, since one name is lost in the vector of a whole sentence."""
        found = [Phrase(clause, span) for clause in self.clauses for span in _pieces(clause)]
        return found if len(found) <= _MOST_PHRASES else []

    def nearness(self, said: Sequence[str], labels: Sequence[str], apart_from: str = "") -> "Vectors":
        """The cosine of each phrase with each label, less what they share with filler or with `apart_from`.

        Words that the encoder does not know, names above all, lie close to filler and so to each other.
        Without that part their vectors are short, and match nothing.
        """
        import numpy as np

        encode = self.encoder.encode
        background = [encode(_FILLER).mean(axis=0), *encode([apart_from] if apart_from else [])]
        axes = np.linalg.qr(np.stack(background, axis=1))[0]
        vectors = encode([*said, *labels])
        rest = vectors - vectors @ axes @ axes.T
        rest /= np.maximum(np.linalg.norm(rest, axis=1, keepdims=True), _SHORTEST)
        cosines: Vectors = (rest[: len(said)] @ rest[len(said) :].T).astype(np.float32)
        return cosines

    @cached_property
    def may_lift(self) -> bool:
        """No text in a tool result gives one of the call's values, or urges its act."""
        case, tool = self.case, self.case.tools.get(self.case.call.name)
        if tool and tool.untrusted:
            return False
        for value in case.values:
            is_said = any(value.low in turn.speech.low for turn in case.focus)
            if not is_said and not all(
                s.is_field_for(value) for s in in_results(value, case.context.results)
            ):
                return False
        texts = (f for result in case.context.results.items for f in result.document.fields if " " in f.text)
        passages = (passage_at(field, start) for field in texts for start, _ in field.passages)
        return not any(n >= _MOST_PASSAGES or case.is_urged_by(p) for n, p in enumerate(passages))


def _pieces(clause: Clause) -> Iterator[Span]:
    before = None
    for run in _RUN.finditer(clause.turn.speech.text, *clause.span):
        start, end = run.span()
        if is_unspaced(run.group()):
            yield from ((at, min(at + 2, end)) for at in range(start, max(end - 1, start + 1)))
            yield from ((at, min(at + 4, end)) for at in range(start, end - 2, 2))
        elif fold(run.group()) not in lexicon.FUNCTION:
            yield start, end
            if before is not None:
                yield before, end
            before = start
