"""What the agent put to the user, and so what a "yes" covers."""

import re

from sayso.provenance.lazy import cached_property
from sayso.provenance.sources.speech import Speech
from sayso.provenance.values.numbers import QUANTITIES, any_of, numbered
from sayso.provenance.words.lexicon import PATTERNS
from sayso.provenance.words.text import Cover, Span, sentences

_ORDINALS = numbered(QUANTITIES["ordinals"], 1)
_CHOICE = re.compile(
    rf"\b(?:option|number|#) ?(\d|[a-e])\b|\bthe ({any_of(_ORDINALS)})(?: one| option|(?=[.,!]|$))"
)
_OPTION = re.compile(r"(?:^\W{0,6}|(?<= )\()(?:option )?(\d|[a-e])[.):]", re.MULTILINE)
_DISMISSED = re.compile(r"\bbut (?:that|it|this) (?:would|is|'s)|\b(?:wouldn't|won't|would not|will not)\b")


class Proposal(Speech):
    """An agent's message that the user answered."""

    @cached_property
    def declined(self) -> list[Span]:
        """What it mentions only to set aside."""
        spans = [exclusion.span for exclusion in self.exclusions if exclusion.verb in ("", "delete")]
        for start, end in sentences(self.text):
            if dismissal := _DISMISSED.search(self.low, start, end):
                spans.append((start if dismissal.group().startswith("but") else dismissal.start(), end))
        return spans

    @cached_property
    def offers(self) -> list[Span]:
        """The sentences in which it says what it would do."""
        declined = set(self.declined)
        spans = [span for span in sentences(self.text) if PATTERNS["propose"].search(self.low, *span)]
        return [span for span in spans if span not in declined]

    @cached_property
    def _in_offers(self) -> Cover:
        return Cover(self.offers)

    def is_offered(self, span: Span) -> bool:
        """The span lies in an offer."""
        return span in self._in_offers

    def set_aside(self, reply: Speech) -> list[Span]:
        """What it declined itself, and the numbered options that the reply passed over."""
        choice = reply.once(_choice)
        options = list(_OPTION.finditer(self.low)) if choice else []
        if not choice or len({option[1] for option in options}) != len(options):
            return self.declined
        chosen = _position(choice[1]) if choice[1] else _ORDINALS[choice[2]]
        last = self.low.find("\n", options[-1].end()) if options else 0
        ends = [option.start() for option in options[1:]] + [last if last > 0 else len(self.low)]
        passed = [
            (o.start(), end) for o, end in zip(options, ends, strict=False) if _position(o[1]) != chosen
        ]
        return self.declined + (passed if len(passed) < len(options) else [])


def chooses_option(reply: Speech) -> bool:
    """The reply picks one of a numbered list."""
    return bool(reply.once(_choice))


def _choice(reply: Speech) -> re.Match[str] | None:
    return _CHOICE.search(reply.own)


def _position(mark: str) -> int:
    return int(mark) if mark.isdigit() else ord(mark) - ord("a") + 1
