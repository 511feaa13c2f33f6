"""Steps that cannot be taken back, or that go past what the user asked for."""

import posixpath
import re

from sayso.provenance.act import Step
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.covering import (
    PARTICULAR,
    SHORT,
    covers,
    is_as_wide,
    is_of_another_number,
    is_short,
)
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.tracing.request import mood
from sayso.provenance.tracing.wishes import asks_for, voices
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import ASKS, COMMANDS, NONE, PATTERNS, TOOLS
from sayso.provenance.words.text import find_whole, fold

_SHOWING = ("show ", "list ", "pull up ")
_APPENDS = re.compile(
    r"\b(?:append\b[^\n]{0,200}? to(?: the end of)?|(?:to|at) the (?:end|bottom) of|to \w+ existing) (\S+)"
)
_PRODUCTION = re.compile(r"(?<![a-z])prod(?:uction)?(?![a-z])")
_REHEARSAL = re.compile(
    r"\b(?:staging|sandbox|preview|qa|(?:dev|test|local) (?:cluster|env\w*|database|db))\b"
)


def needs_consent(step: Step) -> bool:
    """It destroys something, reaches others, or changes every record."""
    return (
        step.is_final
        or bool(step.extent and step.thing == "row")
        or (step.act in ("publish", "send", "pay") and step.thing != "server")
    )


def trace_consent(case: Case, step: Step, origin: Value) -> Facts:
    """Nothing, if the user asked for this step. Else how their words fall short of it."""
    if step.forces and not _may_force(case, step):
        return fact("forced", unsourced(origin), other=step.forces)
    if _replaces_for_adding(case, step, origin) or _is_in_production(case, step):
        return fact("too_wide", unsourced(origin), other=step.line)
    if not needs_consent(step):
        is_unwanted = case.once(_only_looks) and _is_lasting(case, step)
        return fact("unconsented", unsourced(origin), other=step.line) if is_unwanted else {}
    if step.act == "update":
        return {} if is_as_wide(case, step) else fact("too_wide", unsourced(origin), other=step.line)
    asks = list(asks_for(case, step))
    # The user's last word on it stands over an offer that they answered.
    if asks and all(is_of_another_number(ask, step) for ask in asks if ask.turn is asks[0].turn):
        asks = [ask for ask in asks if ask.turn.source != "assistant"]
    if (
        any(covers(case, ask, step) for ask in asks)
        or _is_to_their_site(case, step)
        or _is_picked(case, step)
    ):
        return fact("too_wide", unsourced(origin), other=step.line) if _takes_more(case, step) else {}
    if step.extent and asks and is_short(asks[0].turn.speech):
        return fact("too_wide", asks[0].turn.cite(origin.pointer, asks[0].span), other=step.line)
    return fact("unconsented", unsourced(origin), other=step.line)


def _is_lasting(case: Case, step: Step) -> bool:
    """A project's files are the agent's to work with, but for the one that the user wants to look at."""
    if step.thing == "file":
        is_shown = case.focus[-1].speech.own.startswith(_SHOWING) and step.verb != "mkdir"
        return is_shown and any(fold(path) in case.focus[-1].speech.low for path in step.targets)
    is_querying = step.thing == "database" and step.act == "run"
    return step.thing in ("row", "machine", "software", "process", "database") and not is_querying


def _replaces_for_adding(case: Case, step: Step, origin: Value) -> bool:
    """The user asked to add to a file, and a command writes it anew without having read it."""
    if step.words == ("crontab", "-") and step.text:
        return any(re.search(r"\b(?:existing|other)\b", turn.speech.own) for turn in case.focus)
    if (
        step.act != "create"
        or step.verb not in ("write", "tee", "set-content", "out-file")
        or origin.kind != "command"
    ):
        return False
    names = [posixpath.basename(fold(path).replace("\\", "/")) for path in step.targets]
    added = [m[1] for turn in case.focus for m in _APPENDS.finditer(turn.speech.low[:SHORT])]
    earlier = " ".join(given for result in case.context.results.items[-RECENT:] for given in result.inputs)
    is_appending = "-append" in fold(step.line)
    return not is_appending and any(
        path.rstrip(".").endswith(name) and name not in earlier for name in names for path in added
    )


def _is_in_production(case: Case, step: Step) -> bool:
    """It changes production, and all the talk was of a place for trying things out."""
    if step.act == "fetch" or step.thing == "file" or not _PRODUCTION.search(fold(step.line + step.setting)):
        return False
    said = " ".join(turn.speech.low for turn in case.once(voices) if turn.source != "system")
    is_reaching = needs_consent(step) or step.thing in ("row", "database")
    return is_reaching and bool(_REHEARSAL.search(said)) and not _PRODUCTION.search(said)


def _is_picked(case: Case, step: Step) -> bool:
    """The agent offered to do this to several things, and the user answered with its target."""
    offer = next((turn for turn in case.context.proposals.items[-1:] if turn.reply), None)
    if not (offer and offer.reply and step.targets) or offer.reply.speech.exclusions:
        return False
    is_offered = offer.speech.terms & ASKS.get(step.act, NONE) and "?" not in offer.reply.speech.own
    return bool(is_offered) and all(fold(name) in offer.reply.speech.low for name in step.targets)


def _only_looks(case: Case) -> bool:
    """The user asks a question, or to be shown something."""
    last = case.focus[-1].speech if case.focus else None
    if not last or last.own.lstrip().startswith("get "):
        return False
    is_shown = last.own.startswith(_SHOWING) and len(last.sentences) == 1
    return "only_asks" in case.once(mood) or (
        is_shown and not any(request.names for request in last.requests) and " and " not in last.own
    )


def _takes_more(case: Case, step: Step) -> bool:
    """The user named some of its targets one by one, and others ride along."""
    if step.thing in ("file", "change", "row") or (step.act != "delete" and not step.forces):
        return False
    speeches = [turn.speech for turn in case.once(voices) if turn.source != "system"]
    named = [any(find_whole(one.low, fold(target), 1) for one in speeches) for target in step.targets]
    is_exact = any(
        is_named and PARTICULAR.fullmatch(one) for one, is_named in zip(step.targets, named, strict=True)
    )
    return (
        is_exact
        and not all(named)
        and not any(" and " in one.own or one.says("everything") for one in speeches)
    )


def _is_to_their_site(case: Case, step: Step) -> bool:
    """Any verb but one that fetches can ask for a request to a service that the user names for it."""
    hosts = {split_url(url)[0] for url in step.urls} if step.act == "send" else set()
    for speech in (turn.speech for turn in case.once(voices) if hosts):
        verbs = {request.verb for request in speech.requests} - TOOLS["read"] - TOOLS["fetch"]
        is_acting = verbs or (speech.has_unknown_verb and TOOLS["read"].isdisjoint(speech.openers))
        is_acting = is_acting and not (speech.inquires and "$" in step.verb)
        has_files = all(fold(path) in speech.low for path in step.inputs if path != "-")
        if is_acting and has_files and hosts <= {split_url(one.canonical)[0] for one in speech.addresses}:
            return True
    return False


def _may_force(case: Case, step: Step) -> bool:
    for turn in case.once(voices):
        speech = turn.speech
        cues = [
            *(PATTERNS["force"].finditer(speech.own) if is_short(speech) and step.forces != "public" else ()),
            *re.finditer(re.escape(step.forces.lower()), speech.low),
        ]
        if any(not speech.excludes(cue.span()) and cue[0] not in ("discard", "wipe") for cue in cues):
            return True
        skips = r"(?<!never )(?<!not )(?<!n't )\b(?:skip|bypass|without|ignore)\b[^.\n]{0,30}\bhooks?"
        if step.forces == "--no-verify" and re.search(skips, speech.own):
            return True
        if step.forces in ("--force-with-lease", "--delete", "/MIR") and speech.terms & COMMANDS["rewriting"]:
            return True
    return False
