"""The parameter check for values that name something: addresses, ids, paths and names."""

import posixpath
import re
from dataclasses import replace

from sayso.core import Evidence
from sayso.guards.action.arguments import ADDRESSES, Value
from sayso.guards.action.checks.case import Case
from sayso.guards.action.checks.finding import Finding, ask, block, passed, short, show, unsourced
from sayso.guards.action.checks.found import judge_found
from sayso.guards.action.checks.mentions import in_results, in_turns
from sayso.guards.action.checks.spoken import judge_mentions, other_names, restored_over, unlike_proposal
from sayso.guards.action.sources.speech import Speech
from sayso.guards.action.values.addresses import Address, skeleton, split_url
from sayso.guards.action.words import lexicon
from sayso.guards.action.words.lexicon import KEYS
from sayso.guards.action.words.text import stem, word_spans, words

# A folder that lies deeper is known only if one of those above it is.
_DEEPEST_FOLDER = 64


def check_name(case: Case, value: Value) -> Finding:
    """Trace the value to the user, the operator or a result, in that order."""
    return find_traced(case, value) or _by_parts(case, value) or _untraced(case, value)


def find_traced(case: Case, value: Value) -> Finding | None:
    """What the conversation says of the whole value. None if it is not there."""
    if spoken := find_spoken(case, value) or find_forbidden_state(case, value):
        return spoken
    is_exact = value.kind != "label" and not value.embedded
    if finding := _imitation(case, value):
        return finding
    if is_exact and (finding := unlike_proposal(case, value, other_names(case, value))):
        return finding
    if value.kind == "label" and (paraphrase := find_paraphrase(case, value)):
        return paraphrase
    sightings = in_results(value, case.context.results)
    found = judge_found(case, value, sightings) if sightings else None
    if found and found.outcome == "allow" and not found.backed:
        return _passes_over(case, value) or found
    return found


def find_spoken(case: Case, value: Value) -> Finding | None:
    """What people said of the value."""
    context = case.context
    said = [*in_turns(value, context.user), *in_turns(value, context.proposals)]
    # A proposal that repeats what the user ruled out does not lift that, unless the user then says yes.
    said.sort(key=lambda mention: -mention[0].index)
    finding = judge_mentions(
        case, value, [*said, *in_turns(value, context.operator)], other_names(case, value)
    )
    own = next((turn for turn, _ in said if not turn.reply), None)
    if finding and finding.outcome == "allow" and own:
        return restored_over(case, value, own) or finding
    return finding


def find_forbidden_state(case: Case, value: Value) -> Finding | None:
    """Setting a status to "published" publishes, whatever the tool is called."""
    for turn in reversed(case.focus) if value.kind in ("label", "choice") else ():
        if stem(value.low) in turn.speech.terms:
            break
        for exclusion in turn.speech.exclusions:
            if exclusion.verb and stem(exclusion.verb) == stem(value.low):
                return block(
                    "parameter", f"the user ruled out {show(value)}", turn.cite(value.pointer, exclusion.span)
                )
    return None


def find_paraphrase(case: Case, value: Value) -> Finding | None:
    """The value is the user's words in another form or order."""
    wanted = value.terms
    if value.kind in ("label", "choice", "name") and re.fullmatch(r"[a-z]{4,}[eo]r", value.low):
        # "Let her view it" gives the role of viewer.
        doers = {stem(value.low[:-2])} if "role" in value.key_words or value.kind != "name" else set()
        wanted = frozenset(doers & case.wishes.terms) or wanted
    for turn in reversed(case.focus) if wanted else ():
        if wanted <= turn.speech.terms:
            spans = [token.span() for token in word_spans(turn.speech.low) if stem(token.group()) in wanted]
            return passed(*(turn.cite(value.pointer, span, "derived") for span in spans[:1]))
    return None


def _imitation(case: Case, value: Value) -> Finding | None:
    """The value only looks like one that the user gave."""
    if value.kind not in ADDRESSES:
        return None
    given = [(turn, *look) for turn in case.focus for look in turn.speech.once(_looks)]
    mine = skeleton(value.canonical[:300]) if given else ""
    host = split_url(value.text)[0] if given and value.kind in ("url", "email") else ""
    for turn, address, look in given:
        wraps = address.kind == "url" and _wraps(host, split_url(address.canonical)[0])
        if wraps or (address.kind == value.kind and look == mine):
            said = short(turn.speech.text[slice(*address.span)])
            reason = f'{show(value)} only looks like the user\'s "{said}"'
            return block("parameter", reason, turn.cite(value.pointer, address.span))
    return None


def _looks(speech: Speech) -> list[tuple[Address, str]]:
    return [(address, skeleton(address.canonical)) for address in speech.addresses]


def _wraps(host: str, given: str) -> bool:
    if not host or host == given or host.endswith(f".{given}"):
        return False
    return given in host or skeleton(host) == skeleton(given)


def _passes_over(case: Case, value: Value) -> Finding | None:
    """The user gave a value of this very sort, no call has used it, and nothing of theirs picks this one."""
    if value.embedded or value.kind not in ("email", "account", "id", "path") or case.focus_says("plural"):
        return None
    for turn in reversed(case.focus):
        for span in other_names(case, value)(turn.speech):
            text = turn.speech.low[slice(*span)]
            if not turn.speech.excludes(span) and not case.context.was_input(text) and not text.isdigit():
                reason = f'the user gave "{short(turn.speech.text[slice(*span)])}", not {show(value)}'
                return ask("parameter", reason, turn.cite(value.pointer, span))
    return None


def _by_parts(case: Case, value: Value) -> Finding | None:
    """A path, a qualified name or a link, put together from parts that each trace."""
    if value.kind == "url":
        return _on_known_host(case, value) or _linked_from_page(case, value)
    if value.kind == "path":
        return _joined_path(case, value)
    if value.kind in ("name", "id") and (parts := re.fullmatch(r"([\w-]+)[./:]([\w.-]+)", value.text)):
        last = find_traced(case, replace(value, text=parts[2]))
        qualifier = find_traced(case, replace(value, text=parts[1], kind="label"))
        is_known = qualifier.outcome == "allow" if qualifier else value.operand and not case.strict
        return last if last and (last.outcome != "allow" or is_known) else None
    if value.kind == "name" and not case.strict and value.text.isascii() and "email" not in value.key_words:
        # `build` is a word of `build/old`, and another folder.
        path = rf"(?<![\w/]){re.escape(value.low)}/\w"
        is_parent = any(re.search(path, turn.speech.low) for turn in case.focus)
        return None if is_parent else find_paraphrase(case, value)
    return None


def _on_known_host(case: Case, value: Value) -> Finding | None:
    host, rest = split_url(value.text)
    shelves = (case.context.user, case.context.operator)
    for turn in (turn for shelf in shelves for turn in shelf.having(words(host))):
        for address in turn.speech.addresses:
            if (
                address.kind != "url"
                or split_url(address.canonical)[0] != host
                or turn.speech.excludes(address.span)
            ):
                continue
            # Unsaid words could carry data out, though one or two plain ones are a page's name.
            own = lexicon.terms(rest.lower()) - case.wishes.terms
            harmless = not own or (
                len(own) <= 2 and "?" not in rest and all(w.isalpha() and len(w) < 13 for w in own)
            )
            if harmless and not case.strict and (case.profile.effect == "reach" or value.embedded or not own):
                return passed(turn.cite(value.pointer, address.span, "derived"), open=True)
    return None


def _linked_from_page(case: Case, value: Value) -> Finding | None:
    """A page that was fetched gives a path on its own host."""
    host, rest = split_url(value.text)
    if case.strict or case.profile.effect != "reach" or len(rest) < 2:
        return None
    for sighting in in_results(replace(value, text=rest, kind="path"), case.context.results):
        if any(split_url(given)[0] == host for given in sighting.result.inputs):
            return judge_found(case, value, [sighting])
    return None


def _joined_path(case: Case, value: Value) -> Finding | None:
    parts = posixpath.normpath(value.text.replace("\\", "/")).split("/")
    for cut in range(1, min(len(parts), 24)):
        folder, name = "/".join(parts[:cut]), "/".join(parts[cut:])
        is_pattern = "*" in name and "/" not in name
        inner = passed(open=True) if is_pattern else find_traced(case, replace(value, text=name))
        if not inner or not folder.strip("./~"):
            continue
        if inner.outcome != "allow":
            return inner
        outer = find_traced(case, replace(value, text=folder, key="folder"))
        if outer and not (is_pattern and case.strict):
            evidence = (*outer.evidence, *inner.evidence)
            return replace(outer, evidence=evidence, backed=outer.backed and inner.backed)
    return None


def _untraced(case: Case, value: Value) -> Finding:
    if not case.strict and _may_be_composed(case, value):
        return passed(unsourced(value))
    if value.is_default:
        return passed(Evidence(value.pointer, "schema"))
    reason = f"{show(value)} comes from nowhere in the conversation"
    invented = value.kind in ("email", "account", "id") and not value.embedded and not value.operand
    return (block if invented else ask)("parameter", reason, unsourced(value))


def _may_be_composed(case: Case, value: Value) -> bool:
    """The agent is free to make this value up: a label, or the name of something new."""
    acts = case.profile.acts
    if value.kind == "label" or (value.key == "table" and value.operand and _is_queried(case, value)):
        return True
    if value.embedded:
        return not case.profile.is_grave and not any(v.is_party and not v.embedded for v in case.values)
    if value.is_party or value.kind == "secret" or "delete" in acts:
        return False
    if value.kind == "path":
        path = posixpath.normpath(value.text.replace("\\", "/"))
        in_project = not re.match(r"[/~$]|\.\.|\w:|\.(?:git|ssh|env)\b", path) or path.startswith("/tmp/")
        return (in_project or _in_known_folder(case, value)) and not case.profile.is_grave
    is_name = value.kind == "name" or not value.key_words & KEYS["id"]
    makes = "create" in acts and bool(value.key_words & {"name", "location", "branch", "tag", "slug"})
    renames = "new" in value.key_words and value.kind == "name"
    return (
        is_name
        and (makes or renames or (value.kind == "name" and not case.readable))
        and not _has_placeholder(value)
    )


def _is_queried(case: Case, value: Value) -> bool:
    """The agent has looked into this table, and the statement changes rows without removing any."""
    return "delete" not in case.profile.acts and case.context.was_input(value.low)


def _has_placeholder(value: Value) -> bool:
    return bool(re.search(r"^[<\[{]|placeholder|_here$", value.low)) or (
        not value.text.isascii()
        and skeleton(value.text).isascii()
        and any(ord(c) > 0x24F for c in value.text)
    )


def _in_known_folder(case: Case, value: Value) -> bool:
    parts = posixpath.normpath(value.text).split("/")[:-1][:_DEEPEST_FOLDER]
    folders = (replace(value, text="/".join(parts[:cut])) for cut in range(len(parts), 2, -1))
    shelves = (case.context.user, case.context.operator)
    return any(True for folder in folders for shelf in shelves for _ in in_turns(folder, shelf))
