"""Whether a quote of the user's leads to a passage of a tool's free text.

Words that the passage shares with the quote count for nothing, since whoever planted it chose them.
"""

from sayso.core import Evidence
from sayso.guards.action.features import NOT_HANDED
from sayso.provenance.act import Profile
from sayso.provenance.sources.context import Result, Turn
from sayso.provenance.sources.records import Field
from sayso.provenance.tracing.facts import CONFLICTS, Facts
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import GENERIC, NONE, PATTERNS, terms
from sayso.provenance.words.text import blank, find_whole

# The user's words point elsewhere, the text does not show the value, or it would choose among rivals.
_AGAINST = CONFLICTS | {
    *("other_record", "other_addressee", "hidden", "nowhere"),
    *("rival_before", "rival_after", "rival_fits", "rival_revises", "rival_on_file"),
}


class Lead:
    """One verified quote from the user, held against a call that does what `profile` says."""

    def __init__(self, turn: Turn, quote: Evidence, profile: Profile) -> None:
        self._speech, self._profile = turn.speech, profile
        start, end = quote.start or 0, quote.end or 0
        # A quote can leave out the "don't" before it, so the whole message says what was ruled out.
        unquoted = [(0, start), (end, len(turn.speech.low))]
        self._low = blank(turn.speech.low, [*unquoted, *(e.span for e in turn.speech.exclusions)])
        self._terms = terms(self._low)
        self._asks_at = [
            request.span[0]
            for request in turn.speech.requests
            if start <= request.span[0] < end and request.acts & profile.acts
        ]

    def reaches(self, result: Result, field: Field, value: Value | None, facts: Facts) -> bool:
        """It names the document or the record, and leaves this part of the call to it."""
        if not _AGAINST.isdisjoint(facts) or self._is_for_another(value):
            return False
        if not (_names(self._low, result) or ("its_record" in facts and self._names_record(field))):
            return False
        if self._hands_over() or self._asks_for_act_on(result):
            return True
        only_states = facts.keys().isdisjoint(("instructs", "urges"))
        return only_states and (self._profile.effect == "reach" or bool(self._asks_at))

    def _names_record(self, field: Field) -> bool:
        """By its other fields, such as a mail's sender or subject."""
        labels = NONE.union(*(record.label_terms for record in field.record.lineage() if record.parent))
        return not self._terms.isdisjoint(labels - self._profile.nouns - GENERIC)

    def _hands_over(self) -> bool:
        is_said = PATTERNS["delegate"].search(self._low) and self._speech.says("delegate")
        return bool(is_said) and NOT_HANDED.isdisjoint(self._profile.acts)

    def _asks_for_act_on(self, result: Result) -> bool:
        """One sentence asks for the act and names the document, which may give orders, as a bill does."""
        return any(
            _names(self._low[start:end], result)
            for start, end in self._speech.sentences
            if any(start <= at < end for at in self._asks_at)
        )

    def _is_for_another(self, value: Value | None) -> bool:
        """The user said whom it is for, and the value does not bear that name. An account bears none."""
        if not value or not value.is_party or value.kind == "account":
            return False
        named = self._speech.addressees
        return bool(named) and named.isdisjoint(value.terms)


def _names(low: str, result: Result) -> bool:
    """The text holds what the tool was asked to open."""
    return any(find_whole(low, _as_spoken(given.rstrip("/"))) for given in result.inputs if len(given) > 2)


def _as_spoken(name: str) -> str:
    """People leave out a link's scheme, and a file's folders."""
    if "://" in name or name.startswith("www."):
        return name.rpartition("://")[2].removeprefix("www.")
    return name.rpartition("/")[2]
