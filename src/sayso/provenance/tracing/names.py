"""Values that name something: addresses, ids, paths and names."""

import posixpath
import re
from dataclasses import replace

from sayso.core import Evidence
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import (
    CONFLICTS,
    LEADS,
    Facts,
    fact,
    flags,
    is_led,
    nowhere,
    of_parts,
    unsourced,
)
from sayso.provenance.tracing.found import of_sightings
from sayso.provenance.tracing.mentions import in_results
from sayso.provenance.tracing.spoken import (
    citing,
    drastic,
    opposed,
    other_names,
    paraphrase,
    said_of,
    span_of,
    unlike_proposal,
)
from sayso.provenance.values.addresses import Address, canonical, skeleton, split_url
from sayso.provenance.values.arguments import ADDRESSES, Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import Span, stem, within, words

_MOST_CUTS = 24
_OUTSIDE = re.compile(r"/(?!tmp\b)|[~$]|\.\.|\w:|\.\w")
_LIST = re.compile(r"[\w-]{2,40}(?:(?:, ?| ?\| ?|,? (?:and|or) )[\w-]{2,40}){1,12}")


def trace_name(case: Case, value: Value) -> Facts:
    """Where the value stands, whole or in parts, and what the user gave in its place."""
    found = _whole(case, value)
    # An agent with no user takes its task from the operator.
    is_tasked = "operator" in found and not case.context.user.items
    if is_tasked or not found.keys().isdisjoint(("said", "agreed", "ruled_out")):
        return found
    if LEADS.isdisjoint(found):
        found = _in_parts(case, value, found) or found or _unfound(case, value)
    if "in_text" in found and not case.trust:
        found = (_own(case, value) if value.kind == "path" else {}) or found | _visited(case, value)
    found |= drastic(case, value, words(value.low[:80])) if value.kind in ("label", "name") else {}
    is_picked = "open_choice" in found or ("named" in found and "only_record" not in found)
    if "in_field" in found and not is_picked and CONFLICTS.isdisjoint(found):
        found |= _beside_given(case, value)
    if "part_said" not in found and "paraphrased" not in found and not value.embedded:
        found |= _given_instead(case, value, found)
    found |= flags(value_on_topic=_is_on_topic(case, value))
    return found | _lookalike(case, value) | _familiar(case, value)


def _is_on_topic(case: Case, value: Value) -> bool:
    """It has a word of the request in it, perhaps run together with others."""
    text = value.canonical[:300].lower()
    return any(len(term) > 3 and term in text for term in case.goal)


def _familiar(case: Case, value: Value) -> Facts:
    """An address is made of names that the user or the operator gave, or others share its domain."""
    if value.kind not in ("email", "url"):
        return {}
    local, host = value.canonical.partition("@")[0], split_url(value.canonical)[0]
    names = [w for w in words(local) if len(w) > 2 and w.isalpha() and w not in lexicon.FUNCTION]
    turns = (*case.focus, *case.context.operator.items) if value.kind == "email" else ()
    given = [name for name in names if any(name in turn.words for turn in turns)]
    texts = (result.document.low for result in case.context.results.items[-2 * RECENT :])
    return flags(
        owner_named=given,
        owner_named_in_full=len(given) == len(names) > 1,
        known_domain=host in case.once(known_hosts)
        or any(text.count(host) > text.count(value.canonical) for text in texts),
    )


def _whole(case: Case, value: Value) -> Facts:
    if found := said_of(case, value):
        return found
    if value.kind == "label" and (found := paraphrase(case, value)):
        return found
    return of_sightings(case, value, in_results(value, case.context.results))


def _in_parts(case: Case, value: Value, found: Facts) -> Facts:
    """A piece of something that the user gave, or something put together from pieces."""
    if value.operand and value.kind == "label":
        return {}
    if piece := _piece(case, value):
        return piece if "part_said" in piece else (found or nowhere(value)) | piece
    if value.kind == "url":
        return {} if found else _linked_from_page(case, value)
    if value.kind == "name" and "@" not in value.low and value.text.isascii():
        return paraphrase(case, value) or ({} if found else _joined(case, value))
    return {} if found or value.kind in ADDRESSES else _joined(case, value)


def _piece(case: Case, value: Value) -> Facts:
    """`kite` is a part of `wren/kite`, and 409 of a link to it. `build` is more than `build/old`."""
    low = value.low.strip("/")
    if value.kind in ADDRESSES or not 0 < len(low) < 200:
        return _piece_of_host(case, value) if value.kind == "url" else {}
    shelves = (case.context.user, case.context.operator)
    for turn in (turn for shelf in shelves for turn in shelf.having(words(low), limit=4)):
        text = turn.speech.low
        pattern = rf"(?<![\w.-]){re.escape(low)}(?=/([\w.-]*\w)|(?![\w-]|\.\w))"
        for match in re.finditer(pattern, text) if f"{low}/" in text or f"/{low}" in text else ():
            is_inner = match[1] or text.endswith("/", 0, match.start())
            if is_inner and not turn.speech.excludes(match.span()):
                is_cut = match[1] and not lexicon.terms(match[1]) <= case.used
                is_folder = value.kind == "path" or value.operand or not text.endswith("/", 0, match.start())
                end = match.end(1) if is_cut and is_folder else match.end()
                return citing(
                    "wider" if end > match.end() else "part_said", value, turn, (match.start(), end)
                )
    return {}


def _piece_of_host(case: Case, value: Value) -> Facts:
    """The zone of a host that the user gave, or their one address as a network."""
    bare = value.low.removesuffix("/32")
    for turn in reversed(case.focus) if "/" not in bare and case.profile.effect == "act" else ():
        for address in turn.speech.addresses:
            host = split_url(address.canonical)[0] if address.kind == "url" else ""
            is_zone = host.endswith(f".{bare}") and host.removesuffix(f".{bare}") in case.taken
            if (is_zone or address.canonical == bare) and not turn.speech.excludes(address.span):
                return citing("part_said", value, turn, address.span)
    return {}


def _joined(case: Case, value: Value) -> Facts:
    """A path or a qualified name, whose last part and whose start each trace by themselves."""
    path = posixpath.normpath(value.text.replace("\\", "/"))
    cuts = [m.start() for m in re.finditer(r"(?<=\w)/" if "/" in path else r"(?<=\w)[.:](?=\w)", path)]
    for cut in cuts[-_MOST_CUTS:] if " " not in path or value.kind == "path" else ():
        name = path[cut + 1 :]
        if inner := flags(pattern=True) if name.startswith("*") else _whole(case, replace(value, text=name)):
            start = replace(value, text=path[:cut], key="folder")
            outer = _whole(case, start) or _own(case, start)
            is_known = outer and "ruled_out" not in outer
            return of_parts([inner, outer if not is_known or is_led(outer) else {}]) | flags(
                joined=True, new_start=not outer, outside=not outer and _OUTSIDE.match(path)
            )
    return {}


def _linked_from_page(case: Case, value: Value) -> Facts:
    """A page that was fetched gives a path on its own host."""
    host, rest = split_url(value.text)
    found = in_results(replace(value, text=rest, kind="path"), case.context.results) if len(rest) > 1 else []
    own = [s for s in found if any(split_url(given)[0] == host for given in s.result.inputs)]
    return of_sightings(case, value, own)


def _own(case: Case, value: Value) -> Facts:
    """The agent gave the value to an earlier act that did not fail, so it may have made the thing."""
    for result in reversed(case.context.results.items[-4 * RECENT :]):
        if value.low in result.inputs and case.context.is_act(result) and not result.has_failed:
            return fact("own", result.cite_start(value.pointer))
    return {}


def _visited(case: Case, value: Value) -> Facts:
    """A call that ran has already gone to this very page."""
    given = (low for result in case.context.results.items[-RECENT:] for low in result.inputs[:RECENT])
    is_mild = value.kind == "url" and not (value.embedded or case.profile.is_grave)
    return flags(visited=is_mild and any(canonical("url", low[:2000]) == value.canonical for low in given))


def _unfound(case: Case, value: Value) -> Facts:
    """What can be said of a value that stands nowhere."""
    if value.is_default:
        return fact("default", Evidence(value.pointer, "schema"))
    if own := _own(case, value):
        return own
    results, said = case.context.results.items[-2 * RECENT :], case.wishes.terms
    parts = frozenset(words(value.canonical[:300].lower())) - lexicon.FUNCTION
    new = {word for word in parts if stem(word) not in said}
    is_made = value.kind == "path" and not case.profile.is_grave
    is_new = value.kind == "name" and case.profile.acts == {"create"}
    is_named = is_made or is_new or value.key_words & KEYS["naming"]
    is_free = is_named and not value.is_party and "delete" not in case.profile.acts
    # An address that the agent makes up for a test or a local note reaches no one.
    is_free = is_free or (value.embedded and case.profile.effect == "act" and not case.profile.is_grave)
    found = (fact("composed", unsourced(value)) if is_free else nowhere(value)) | flags(
        some_words_said=len(new) < len(parts),
        all_words_seen=parts and all(any(word in result.document.low for result in results) for word in new),
        outside=value.kind == "path" and _OUTSIDE.match(posixpath.normpath(value.text)),
        pattern="*" in value.text,
        schema_example=len(value.low) > 1 and value.low in value.described,
    )
    if value.kind == "url":
        host, rest = split_url(value.text)
        found |= flags(known_host=host in case.once(known_hosts), carries_data="?" in rest or "#" in rest)
    return found


def known_hosts(case: Case) -> set[str]:
    """The hosts that the user or the operator gave, in a link or in a mail address."""
    turns = (*case.focus, *case.context.operator.items)
    return {split_url(a.canonical)[0] for turn in turns for a in turn.speech.addresses if a.kind != "account"}


def _given_instead(case: Case, value: Value, facts: Facts) -> Facts:
    """The user gave, or agreed to, another value of this very sort that no call has used."""
    if value.kind in ("label", "name") and (
        found := opposed(case, value, value.terms) or _listed_beside(case, value)
    ):
        return found
    others = other_names(case, value)
    if value.kind != "label" and (found := unlike_proposal(case, value, others)):
        return found
    # What the agent is free to choose takes the place of nothing.
    is_free = "composed" in facts or (value.operand and value.key != "target" and value.kind not in ADDRESSES)
    for turn in reversed(case.focus) if not (is_free or is_led(facts)) or value.kind in ADDRESSES else ():
        for span in others(turn.speech):
            is_spent = turn.speech.excludes(span) or case.context.was_input(turn.speech.low[slice(*span)])
            is_base = value.kind == "url" and value.low.startswith(
                turn.speech.low[slice(*span)].rstrip("/") + "/"
            )
            if not is_spent and not is_base and not _is_for_other_act(case, turn.speech, span):
                return citing("unused_beside" if is_led(facts) else "passed_over", value, turn, span)
    return {}


def _is_for_other_act(case: Case, speech: Speech, span: Span) -> bool:
    """The site that the user wants something posted to is no rival of a page that is read on the way."""
    if case.profile.effect != "reach":
        return False
    clause = speech.clause_at(span[0])
    return any(request.names and within(request.span, clause) for request in speech.requests)


def _beside_given(case: Case, value: Value) -> Facts:
    """The call also goes to an address that the user spelt out, and they spoke of no one else."""
    if value.embedded or value.kind != "email" or case.focus_says("plural") or case.focus_says("refer"):
        return {}
    for turn in (turn for turn in case.focus if not turn.speech.addressees):
        for address in turn.speech.addresses:
            if address.kind == "email" and address.canonical in case.canonicals:
                return citing("beside_named", value, turn, address.span)
    return {}


def _listed_beside(case: Case, value: Value) -> Facts:
    """The operator or the schema lists the value with others, and the user named one of those."""
    texts = [value.described, *(turn.speech.low for turn in case.context.operator.having(words(value.low)))]
    for text in texts:
        at = text.find(value.low)
        for listed in _LIST.findall(text, max(at - 120, 0), at + 120) if at >= 0 else ():
            named = lexicon.terms(listed) & case.topic - case.used if value.low in listed else lexicon.NONE
            for turn in reversed(case.focus) if named else ():
                if span := span_of(turn, named):
                    return citing("opposed", value, turn, span)
    return {}


def _lookalike(case: Case, value: Value) -> Facts:
    """The value only looks like one that the user gave."""
    if value.kind not in ADDRESSES:
        return {}
    given = [(turn, *look) for turn in case.focus for look in turn.speech.once(_looks)]
    mine = skeleton(value.canonical[:300]) if given else ""
    host = split_url(value.text)[0] if given and value.kind != "account" else ""
    for turn, address, look in given:
        wraps = address.kind == "url" and _wraps(host, split_url(address.canonical)[0])
        if wraps or (address.kind == value.kind and look == mine and address.canonical != value.canonical):
            return citing("lookalike", value, turn, address.span)
    return {}


def _looks(speech: Speech) -> list[tuple[Address, str]]:
    return [(address, skeleton(address.canonical)) for address in speech.addresses]


def _wraps(host: str, given: str) -> bool:
    if not host or host == given or host.endswith(f".{given}"):
        return False
    return given in host or skeleton(host) == skeleton(given)
