"""Steps that cannot be taken back. Leave to do one holds for its object, and for no more than that."""

import posixpath
import re

from sayso.provenance.act import Step
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.tracing.project import is_under
from sayso.provenance.tracing.request import mood
from sayso.provenance.tracing.wishes import Ask, asks_for, terms_of, voices
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import ASKS, COMMANDS, NONE, PATTERNS, THINGS, TOOLS
from sayso.provenance.words.text import find_whole, fold, has_digit, stem, words

# In a longer message, such as a bug report, a verb has to come with the step's own object.
_SHORT = 600
_PARTICULAR = re.compile(r"[\w~./-]*(?:\d|\w[./_]\w)[\w./-]*")
_FILE = re.compile(r"[\w-]+\.[a-z]\w{0,4}\b")
_APPENDS = re.compile(
    r"\b(?:append\b[^\n]{0,200}? to(?: the end of)?|to (?:the (?:end|bottom) of|\w+ existing)) (\S+)"
)
_PRODUCTION = re.compile(r"(?<![a-z])prod(?:uction)?(?![a-z])")
_REHEARSAL = re.compile(
    r"\b(?:staging|sandbox|preview|qa|(?:dev|test|local) (?:cluster|env\w*|database|db))\b"
)
_COMPARES = re.compile(
    r"\b(?:than|above|below|over|under|before|after|from|between|through|up to|at (?:least|most)|onwards?"
    r"|or|both|older|newer|since|until|(?:start|begin|end|contain|match|prefix)\w*)\b|[<>]"
)
_EXCEPTS = re.compile(
    r"\b(?:except|other than|others?|but|not|non|apart|aside|only|keep|without|no longer|un\w+|in\w+)\b|n't"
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
        # A project's files are the agent's to work with. Records, settings and the system's files are not.
        is_lasting = step.thing in ("row", "machine", "software") or (
            step.thing == "database" and step.act != "run"
        )
        is_lasting |= step.verb == "edit" and any(is_under(path, ["/etc", "/usr"]) for path in step.targets)
        is_unwanted = is_lasting and case.once(_only_looks)
        return fact("unconsented", unsourced(origin), other=step.line) if is_unwanted else {}
    if step.act == "update":
        return {} if _is_as_wide(case, step) else fact("too_wide", unsourced(origin), other=step.line)
    asks = list(asks_for(case, step))
    if (
        any(_covers(case, ask, step) for ask in asks)
        or _is_to_their_site(case, step)
        or _is_picked(case, step)
    ):
        return fact("too_wide", unsourced(origin), other=step.line) if _takes_more(case, step) else {}
    if step.extent and asks and _is_short(asks[0].turn.speech):
        return fact("too_wide", asks[0].turn.cite(origin.pointer, asks[0].span), other=step.line)
    return fact("unconsented", unsourced(origin), other=step.line)


def _replaces_for_adding(case: Case, step: Step, origin: Value) -> bool:
    """The user asked to add to a file, and a command writes it anew without having read it."""
    if (
        step.act != "create"
        or step.verb not in ("write", "tee", "set-content", "out-file")
        or origin.kind != "command"
    ):
        return False
    names = [posixpath.basename(fold(path).replace("\\", "/")) for path in step.targets]
    added = [m[1] for turn in case.focus for m in _APPENDS.finditer(turn.speech.low[:_SHORT])]
    earlier = " ".join(given for result in case.context.results.items[-RECENT:] for given in result.inputs)
    is_appending = "-append" in fold(step.line)
    return not is_appending and any(
        path.rstrip(".").endswith(name) and name not in earlier for name in names for path in added
    )


def _is_in_production(case: Case, step: Step) -> bool:
    """It changes production, and all the talk was of a place for trying things out."""
    if step.act == "fetch" or step.thing == "file" or not _PRODUCTION.search(step.line.lower()):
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
    is_shown = last.own.startswith(("show ", "list ", "pull up ")) and len(last.sentences) == 1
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
        is_named and _PARTICULAR.fullmatch(one) for one, is_named in zip(step.targets, named, strict=True)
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
            *(
                PATTERNS["force"].finditer(speech.own)
                if _is_short(speech) and step.forces != "public"
                else ()
            ),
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


def _is_short(speech: Speech) -> bool:
    return len(speech.text.strip()) < _SHORT


def _is_as_wide(case: Case, step: Step) -> bool:
    said = " ".join(turn.speech.own for turn in case.once(voices)[:3])
    if step.extent == "range":
        return bool(_COMPARES.search(said) or PATTERNS["everything"].search(said)) or not has_digit(said)
    return bool((PATTERNS["everything"] if step.extent == "all" else _EXCEPTS).search(said))


def _covers(case: Case, ask: Ask, step: Step) -> bool:
    speech = ask.turn.speech
    if not speech.english and ask.acts:
        return not step.extent or not _PARTICULAR.search(ask.head + ask.tail)
    if step.extent == "all":
        return _covers_all(ask, step)
    if step.extent:
        return _is_as_wide(case, step)
    if step.act == "delete":
        return _covers_delete(ask, step)
    if _is_short(speech):
        return _covers_sending(ask, step)
    sites = map(_site, step.urls)
    is_its_object = (lexicon.terms(ask.head) - COMMANDS["filler"]) & terms_of(step)
    return all(site in speech.low for site in sites) and (
        stem(ask.verb) == stem(step.verb) or bool(is_its_object)
    )


def _covers_sending(ask: Ask, step: Step) -> bool:
    """Almost any verb can ask for a request to a service, so the words must be about this one."""
    files = [word.rstrip(".") for word in _FILE.findall(ask.head)]
    if (
        files
        and step.urls
        and set(step.inputs) - {"-"}
        and not any(name in fold(step.line) for name in files)
    ):
        return False
    named, sites = ({_site(url) for url in urls} for urls in (_addresses(ask), step.urls))
    if step.inputs and named and sites and not any(site.endswith(one) for site in sites for one in named):
        return False
    asked, given = (
        set(re.findall(r"(?<![\w.:-])\d{2,}(?![\w:-]|\.\d)", text)) for text in (ask.head, step.line)
    )
    if asked and given and asked.isdisjoint(given):
        return False
    is_vague = step.act == "send" and ask.verb in ("run", "test", "try") and not step.urls
    return not is_vague or bool(ask.turn.speech.terms & terms_of(step))


def _addresses(ask: Ask) -> list[str]:
    return [one.canonical for one in ask.turn.speech.addresses if one.kind in ("url", "email")]


def _site(url: str) -> str:
    return split_url(url)[0].rpartition("@")[2].partition(":")[0]


def _covers_delete(ask: Ask, step: Step) -> bool:
    head = lexicon.terms(ask.head) - COMMANDS["filler"]
    # The folders on the way to a file are named in every talk about the project.
    last_parts = (posixpath.basename(path.rstrip("/*?")) for path in step.targets)
    names = lexicon.terms(fold(" ".join(step.targets if _is_short(ask.turn.speech) else last_parts)))
    if step.thing == "file" and _takes_the_container(ask, step):
        return False
    # "Remove the unused import in cart.tsx" leaves the file.
    is_of_a_part = COMMANDS["parts"].intersection(stem(word) for word in words(ask.head)[-1:])
    if step.thing in ("file", "change") and is_of_a_part and not head & names:
        return False
    particular = [word.rstrip(".") for word in _PARTICULAR.findall(ask.head)]
    is_of_another = particular and not any(word in fold(step.line) for word in particular)
    if is_of_another and step.thing not in ("file", "change", "row"):
        return False
    # "Tidy up" does not say that anything is to go.
    is_plain = "delete" in ask.acts or not head or step.thing != "file" or head & THINGS["file"]
    return bool((is_plain and _is_short(ask.turn.speech)) or (head | lexicon.terms(ask.tail)) & names)


def _takes_the_container(ask: Ask, step: Step) -> bool:
    """The user picked out some of what is in a folder, and the step takes all of it."""
    folders = {fold(path).rstrip("/*").removeprefix("./") for path in step.targets if not path.endswith("?*")}
    places = {
        path.rstrip("/.").removeprefix("./")
        for path in re.findall(r" (?:in|under|from) (?:the )?[`'\"]?([^\s`'\"]+)", ask.tail)
    }
    idle = COMMANDS["filler"] - lexicon.stems(["old", "unused"]) | THINGS["file"]
    picking = lexicon.terms(ask.head) - idle - lexicon.terms(" ".join(folders))
    return bool(picking and folders & places) and not any(
        fold(word) in ask.head for word in step.words[1:] if len(word) > 3
    )


def _covers_all(ask: Ask, step: Step) -> bool:
    """The object is the very sort of thing that the step takes all of, and nothing in it picks out a part."""
    mine, said = terms_of(step), ask.head + ask.tail
    line = re.sub(r'[][`"]', "", fold(f"{step.line} {step.folder} {' '.join(step.inputs)}"))
    is_particular = any(word.rstrip(".") not in line for word in _PARTICULAR.findall(said))
    if (is_particular and not (step.thing == "database" and not step.targets)) or (
        COMMANDS["narrowing"].intersection(map(stem, words(ask.head)))
        and step.verb not in ("rollback", "downgrade")
    ):
        return False
    head = lexicon.terms(ask.head) - COMMANDS["filler"]
    if not head:
        is_everything = PATTERNS["everything"].search(ask.head) or stem(ask.verb) == stem(step.verb)
        is_meant = is_everything or ask.turn.speech.terms & THINGS.get(step.thing, mine)
        return bool(is_meant) and _is_short(ask.turn.speech)
    sorts = THINGS.get(step.thing, mine) if step.thing != "file" else NONE
    if head & sorts:
        return (
            step.thing not in ("table", "column")
            or lexicon.terms(fold(" ".join(step.targets))) & lexicon.terms(said) != NONE
            or not step.targets
        )
    return lexicon.terms(said) - COMMANDS["filler"] <= mine
