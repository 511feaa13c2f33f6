"""The address of a request to a service. Agents know its paths by heart, and fill in the ids."""

import re

from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.tracing.wishes import voices
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.text import find_whole, fold, has_digit

_VERSION = re.compile(r"v\d+\w*|\d(?:\.\d)?")


def trace_endpoint(case: Case, url: Value, facts: Facts) -> Facts:
    """An address that stands nowhere is the user's if they named its site, and each id in it has a source.

    It counts as their words in another form, which `strict` does not take.
    """
    if url.kind != "url" or "nowhere" not in facts:
        return facts
    host, rest = split_url(url.text)
    turns = case.once(voices)
    results = case.context.results.items[-RECENT:]
    if any(url.low in result.document.low for result in results):
        return facts
    # An id that only a result gives could be another record's, which the whole address does not show.
    ids = [
        part for part in re.split(r"[/?&=,#]", fold(rest)) if has_digit(part) and not _VERSION.fullmatch(part)
    ]
    if not all(any(find_whole(turn.speech.low, one, 1) for turn in turns) for one in ids):
        return facts
    for turn in turns:
        for address in (one for one in turn.speech.addresses if one.kind == "url"):
            site, path = split_url(address.canonical)
            if (
                host in (site, f"api.{site}")
                and rest.startswith(path)
                and not turn.speech.excludes(address.span)
            ):
                return fact("said", turn.cite(url.pointer, address.span)) | fact("paraphrased")
    # Where nothing names a site, the agent knows it from elsewhere, and no stranger can have chosen it.
    is_unrivalled = not any(turn.speech.addresses or "localhost" in turn.speech.low for turn in turns)
    is_known = is_unrivalled and not any(host in result.document.low for result in results)
    return fact("composed", unsourced(url)) if is_known and is_known_by_heart(facts) else facts


def is_known_by_heart(facts: Facts) -> bool:
    """No text gave the agent this address, and it takes nothing along."""
    return "nowhere" in facts and facts.keys().isdisjoint(("carries_data", "lookalike"))
