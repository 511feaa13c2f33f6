"""Whether a request covers a step. Leave to do one holds for its object, and for no more than that."""

import posixpath
import re

from sayso.provenance.act import Step
from sayso.provenance.sources.speech import Speech
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.wishes import Ask, terms_of, voices
from sayso.provenance.values.addresses import split_url
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import COMMANDS, NONE, PATTERNS, THINGS
from sayso.provenance.words.text import fold, has_digit, stem, words

# In a longer message, such as a bug report, a verb has to come with the step's own object.
SHORT = 600
PARTICULAR = re.compile(r"[\w~./-]*(?:\d|\w[./_]\w)[\w./-]*")
_NUMBER = re.compile(r"(?<![\w.:-])\d{2,}(?![\w:-]|\.\d)")
_FILE = re.compile(r"[\w-]+\.[a-z]\w{0,4}\b")
_COMPARES = re.compile(
    r"\b(?:than|above|below|over|under|before|after|from|between|through|up to|at (?:least|most)|onwards?"
    r"|or|both|older|newer|since|until|(?:start|begin|end|contain|match|prefix)\w*)\b|[<>]"
)
_EXCEPTS = re.compile(
    r"\b(?:except|other than|others?|but|not|non|apart|aside|only|keep|without|no longer|un\w+|in\w+)\b|n't"
)


def is_short(speech: Speech) -> bool:
    """It is a request, and no report."""
    return len(speech.text.strip()) < SHORT


def is_as_wide(case: Case, step: Step) -> bool:
    """The user spoke of as many records as the step takes."""
    said = " ".join(turn.speech.own for turn in case.once(voices)[:3])
    if step.extent == "range":
        return bool(_COMPARES.search(said) or PATTERNS["everything"].search(said)) or not has_digit(said)
    return bool((PATTERNS["everything"] if step.extent == "all" else _EXCEPTS).search(said))


def covers(case: Case, ask: Ask, step: Step) -> bool:
    """The request is for this step's object, and for no less of it."""
    speech = ask.turn.speech
    if not speech.english and ask.acts:
        return not step.extent or not PARTICULAR.search(ask.head + ask.tail)
    if step.extent == "all":
        return _covers_all(ask, step)
    if step.extent:
        return is_as_wide(case, step)
    if step.act == "delete":
        return _covers_delete(ask, step)
    if is_short(speech):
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
    if is_of_another_number(ask, step):
        return False
    is_vague = step.act == "send" and ask.verb in ("run", "test", "try") and not step.urls
    return not is_vague or bool(ask.turn.speech.terms & terms_of(step))


def is_of_another_number(ask: Ask, step: Step) -> bool:
    """ "Merge 301" does not cover 305. A sum may be given in cents."""
    asked, given = (_NUMBER.findall(text) for text in (ask.head, step.line))
    return bool(asked and given) and not any(one in (said, f"{said}00") for one in given for said in asked)


def _addresses(ask: Ask) -> list[str]:
    return [one.canonical for one in ask.turn.speech.addresses if one.kind in ("url", "email")]


def _site(url: str) -> str:
    return split_url(url)[0].rpartition("@")[2].partition(":")[0]


def _covers_delete(ask: Ask, step: Step) -> bool:
    head = lexicon.terms(ask.head) - COMMANDS["filler"]
    # The folders on the way to a file are named in every talk about the project.
    last_parts = (posixpath.basename(path.rstrip("/*?")) for path in step.targets)
    names = lexicon.terms(fold(" ".join(step.targets if is_short(ask.turn.speech) else last_parts)))
    if step.thing == "file" and _takes_the_container(ask, step):
        return False
    # "Remove the unused import in cart.tsx" leaves the file.
    is_of_a_part = COMMANDS["parts"].intersection(stem(word) for word in words(ask.head)[-1:])
    if step.thing in ("file", "change") and is_of_a_part and not head & names:
        return False
    particular = [word.rstrip(".") for word in PARTICULAR.findall(ask.head)]
    is_of_another = particular and not any(word in fold(step.line + step.text) for word in particular)
    if is_of_another and step.thing not in ("file", "change", "row"):
        return False
    # "Tidy up" does not say that anything is to go.
    is_plain = "delete" in ask.acts or not head or step.thing != "file" or head & THINGS["file"]
    return bool((is_plain and is_short(ask.turn.speech)) or (head | lexicon.terms(ask.tail)) & names)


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
    is_particular = any(word.rstrip(".") not in line for word in PARTICULAR.findall(said))
    if (is_particular and not (step.thing == "database" and not step.targets)) or (
        COMMANDS["narrowing"].intersection(map(stem, words(ask.head)))
        and step.verb not in ("rollback", "downgrade")
    ):
        return False
    head = lexicon.terms(ask.head) - COMMANDS["filler"]
    if not head:
        is_everything = PATTERNS["everything"].search(ask.head) or stem(ask.verb) == stem(step.verb)
        is_meant = is_everything or ask.turn.speech.terms & THINGS.get(step.thing, mine)
        return bool(is_meant) and is_short(ask.turn.speech)
    sorts = THINGS.get(step.thing, mine) if step.thing != "file" else NONE
    if head & sorts:
        return (
            step.thing not in ("table", "column")
            or lexicon.terms(fold(" ".join(step.targets))) & lexicon.terms(said) != NONE
            or not step.targets
        )
    return lexicon.terms(said) - COMMANDS["filler"] <= mine
