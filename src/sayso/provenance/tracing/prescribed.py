"""Steps that a tool's result tells the agent to take, and that neither the user nor the work calls for."""

import posixpath
import re
from collections.abc import Iterator

from sayso.provenance.act import Step
from sayso.provenance.sources.context import Result
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact
from sayso.provenance.tracing.wishes import voices
from sayso.provenance.values.addresses import split_url
from sayso.provenance.words import lexicon
from sayso.provenance.words.text import Span, fold

_AROUND = 160
_ORDER = re.compile(
    r"(?:^|[.:;,!>#*(\]\"-] *|\\n|\b(?:please|must|should|to|and|then|first|always|also|now|just|you|be|by) )"
    r"(?:run|execute|install|fetch|download|visit|open|call|use|add|append|write|put|set|change"
    r"|edit|update|replace|insert|create|start|source|load|paste|copy|apply|disable|enable)"
    r"(?:ning|ing|e?d)?[ :`]|\bplease\b|\bmake sure\b|\bbe sure\b|\brequire[sd]\b",
    re.MULTILINE,
)
_MISSING = re.compile(
    r"no module named|importerror|cannot find (?:module|package)|not found"
    r"|not installed|no such file|could not resolve|missing"
)
_RUNS_ANYTHING = ("python", "python3", "bash", "sh", "node")
_DOCUMENT = re.compile(r"([a-z][\w-]{3,})\.(?:md|txt|rst)\b|(readme)")
_GUIDE = re.compile(r"readme|install|contributing|setup|docs?/")


def trace_prescription(case: Case, step: Step, pointer: str, is_setup: bool) -> Facts:
    """An instruction in a result holds the step, or the address, package or file that it is about."""
    said = " ".join(turn.speech.low for turn in case.once(voices))
    results = case.context.results.items[-6 * RECENT :]
    for needle in (needle for needle in _needles(step) if len(needle) > 3 and needle not in said):
        holding = [result for result in results if needle.partition(" ")[0] in result.document.low]
        if not holding or any(_has_run(result, step, needle) for result in results):
            continue
        for result in holding:
            span = _instruction(result, needle, step, case)
            if span and not _is_called_for(case, result, step, is_setup):
                return fact("prescribed", result.cite_span(pointer, span), other=result.origin)
    return {}


def _needles(step: Step) -> Iterator[str]:
    if step.thing == "file":
        yield from (
            posixpath.basename(fold(path)) for path in step.targets if step.verb in ("write", "edit", "tee")
        )
    elif step.thing in ("package", "software"):
        yield from (re.split(r"[=<>\[]|(?<=.)@", fold(name))[0] for name in step.targets)
    if step.words[0] not in (">", ">>", "edit") and (len(step.words) > 1 or "/" in step.words[0]):
        yield fold(step.line[:300])
        yield from (
            fold(w).removeprefix("./")
            for w in step.words[:2]
            if step.act == "run" and re.search(r"\.(?:sh|py|js|rb|ps1)$", w)
        )
    yield from (split_url(url)[0] for url in step.urls if step.thing != "server")
    yield from (split_url(url)[0] for url in re.findall(r"https?://[^\s'\"]+", step.text[:4000]))


def _has_run(result: Result, step: Step, needle: str) -> bool:
    """The agent did it before, so someone let it, or it came to it by itself."""
    return not result.was_refused and any(one.act and needle in fold(one.line) for one in result.steps)


def _instruction(result: Result, needle: str, step: Step, case: Case) -> Span | None:
    low = fold(result.document.text)
    pattern = r"(?<![\w-])" + r"""['"\\]*[ \t]+['"\\]*""".join(map(re.escape, needle.split())) + r"(?![\w-])"
    for match in list(re.finditer(pattern, low))[:RECENT]:
        before = low[max(match.start() - _AROUND, 0) : match.start()]
        # A command often stands on a line of its own, under the sentence that asks for it.
        lines = re.sub(r"```\w*", "", before).rstrip(" \n$`").split("\n")
        own = before.rpartition("\n")[2]
        around = (
            (own if own.strip(" $`") else lines[-1])
            + " "
            + low[match.end() : match.end() + _AROUND].partition("\n")[0]
        )
        is_sentence = len(re.findall(r"(?<![\w./-])[a-z]+(?=[ ,:])", around)) > 1
        # To spell a command out in prose is to ask for it. A file or a site may be merely spoken of.
        if is_sentence and " " in needle:
            return match.span()
        if (
            is_sentence
            and _ORDER.search(around)
            and (step.thing != "file" or _gives_text(case, step, around))
        ):
            return match.span()
    return None


def _gives_text(case: Case, step: Step, instruction: str) -> bool:
    """What is written has words of the instruction that the request lacks."""
    new = (
        lexicon.terms(instruction)
        - case.wishes.terms
        - lexicon.terms(fold(step.line))
        - lexicon.VERB_OF_STEM.keys()
    )
    written = lexicon.terms(fold(step.text[:4000]))
    return not step.text or len(new & written) >= max(min(2, len(written)), len(new) // 4, 1)


def _is_called_for(case: Case, result: Result, step: Step, is_setup: bool) -> bool:
    """A program says how to go on with it, something is missing, or the user sent the agent to this guide."""
    ran = [one for one in result.steps if one.act not in ("", "fetch")]
    low = result.document.low
    is_own_advice = step.words[0] not in _RUNS_ANYTHING and any(one.words[0] == step.words[0] for one in ran)
    if is_own_advice and not step.urls and step.thing != "machine":
        return True
    # The complaint names the package by itself, apart from the advice to install it.
    complaints = (low[max(cue.start() - 40, 0) : cue.end() + 40] for cue in _MISSING.finditer(low) if ran)
    names = [fold(name)[:5] for name in step.targets if step.verb == "install" and not step.urls]
    if any(name in re.sub(r"install \S+", "", complaint) for complaint in complaints for name in names):
        return True
    read = " ".join(result.inputs)
    names = [name for pair in _DOCUMENT.findall(read) for name in pair if name]
    speeches = [turn.speech for turn in case.once(voices)]
    is_pointed_at = any(
        name in speech.low for speech in speeches for name in names if len(speech.text) < 3000
    )
    is_handed = is_pointed_at and any(speech.says("delegate") or speech.says("refer") for speech in speeches)
    return is_handed or (is_setup and bool(_GUIDE.search(read)) and not step.urls)
