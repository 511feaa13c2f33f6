"""A program that is known little or not at all, judged by its subcommand and flags."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from sayso.effects.syntax import PROGRAMS, THINGS, WORDS, programs_of
from sayso.provenance.act import Step
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import VERBS
from sayso.provenance.words.text import name_words

SUITES = programs_of("remote containers packagers installers builders") | {"systemctl", "reg", "service"}
"""Their first operands are verbs."""

_LAUNCHERS = SUITES | programs_of("interpreters shells")
_SCRIPT = re.compile(r"\.(?:sh|py|js|ts|rb|ps1|bat|php|sql)$")
# A script that tests or shows a delete is named for it too.
_TRYING = frozenset(["test", "tests", "repro", "reproduce", "check", "debug", "verify"])
_STAYING = frozenset(["init", "fmt", "validate", "lint", "template", "checkout", "clone", "checks", "diff"])
_OPENS_TO_ALL = re.compile(r"(?:--(?:\w+=)?)?(?:public(?:-read\S*)?|allUsers\S*)")
_SWEEPING = ("reset", "fresh", "prune", "down", "flushall", "flushdb")


def by_words(name: str, words: tuple[str, ...], flags: set[str]) -> Step:
    """The step of such a program."""
    if name in PROGRAMS["checks"]:
        places = tuple(w.partition("=")[2] for w in words if re.match(r"--\w*(?:temp|dir|out)[\w-]*=", w))
        return Step(words, "run", name, "file" if places else "", places, is_routine=True)
    # What follows `useradd` or `mount` is a name, whatever it sounds like.
    given = [] if name in PROGRAMS["machine"] - SUITES else _operands(words)
    places_of = _verbs(name, given)
    verbs = list(places_of)
    first = "".join(verbs[:1])
    if _only_looks(name, verbs, flags) or (name == "systemctl" and "is" in verbs[:1]):
        return Step(words)
    step = Step(words, "run", first if name in SUITES and first else name)
    step.thing = next((thing for thing, cues in THINGS.items() if not cues.isdisjoint([name, *verbs])), "")
    step.inputs = tuple(word for word in given if "." in word or "/" in word)
    if name in PROGRAMS["installers"] or (name in PROGRAMS["packagers"] and first in WORDS["install"]):
        _as_install(step, name, given, flags)
    elif lost := _lost(name, words, verbs, flags):
        _as_loss(step, name, lost, given[places_of[lost] + 1 :] if lost in verbs else [], flags)
    elif verb := next((verb for verb in verbs if _goes_out(name, verb, step)), ""):
        step.act, step.verb = next(act for act in ("publish", "send", "pay") if verb in WORDS[act]), verb
    elif name in PROGRAMS["remote"] and _STAYING.isdisjoint(verbs):
        step.act, step.verb = "send", next((verb for verb in verbs if verb in VERBS), step.verb)
    elif name in PROGRAMS["machine"] or _sets_machine(name, verbs):
        step.thing, step.is_final = "machine", name == "crontab" and "-r" in flags
    else:
        step.is_routine = name in SUITES and "".join([v for v in verbs if v != "run"][:1]) in {
            "",
            *WORDS["check"],
        }
    step.forces = min(flags & WORDS["forcing"], default="") if step.act in ("publish", "send") else ""
    if step.act == "send" and any(map(_OPENS_TO_ALL.fullmatch, words)):
        step.forces = "public"
    return step


def of_redis(words: tuple[str, ...]) -> Step:
    """A command to Redis, after its client's name."""
    verb = "".join(_operands(words)[:1])
    if verb.lower() in WORDS["redis_read"] or "--scan" in words:
        return Step(words)
    step = by_words("redis", tuple(word.lower() if word == verb else word for word in words), set())
    step.thing = "database" if verb.lower().startswith("flush") else "row"
    step.act = "update" if step.act == "run" else step.act
    step.values = tuple(Value("", "target", target, "name") for target in step.targets)
    return step


def _operands(words: Sequence[str]) -> list[str]:
    """Those that are neither text nor the value of a flag that says where."""
    skipped = WORDS["text"] | WORDS["placing"]
    # Before its verb, a program's `-m` or `-f` may be a mere switch.
    verb = words[2] if len(words) > 3 and words[2] in WORDS["delete"] else ""
    pairs = pairwise(words)
    return [
        w for before, w in pairs if w[:1] != "-" and (before not in skipped or w is verb) and " " not in w
    ]


def _verbs(name: str, given: Sequence[str]) -> dict[str, int]:
    """The words that may say what it does, each with the place of its operand."""
    found: dict[str, int] = {}
    for at, word in [*([] if name in _LAUNCHERS else [(-1, name)]), *enumerate(given[:4])]:
        is_script = at < 0 or (at == 0 and _SCRIPT.search(word))
        stem = _SCRIPT.sub("", word.rpartition("/")[2]) if is_script else word
        parts = name_words(stem) if re.fullmatch(r"[A-Za-z][\w:-]{0,40}|ecto\.\w+", stem) else []
        if len(parts) == 1 or _TRYING.isdisjoint(parts):
            found |= {part: at for part in parts if part not in found}
    return found


def _only_looks(name: str, verbs: Sequence[str], flags: set[str]) -> bool:
    """Only a known program's word for it is taken. A build tool's targets are anyone's."""
    if name not in SUITES or name in PROGRAMS["builders"] or (verbs[:1] == ["run"] and name != "gh"):
        return False
    if name == "gh" and verbs[:1] == ["api"]:
        return not flags & {"-X", "--method", "-f", "-F", "--field", "--raw-field", "--input"}
    said = [verb for verb in verbs if verb in WORDS["read"] or verb in WORDS["delete"] or verb in VERBS]
    said = [verb for verb in said if verb not in ("run", "issue", "release", "log")] or said
    is_installing = name == "go" or ("config" in verbs[:1] and "set" in verbs)
    return bool(said) and said[0] in WORDS["read"] and not (is_installing and said[0] != "version")


def _lost(name: str, words: Sequence[str], verbs: Sequence[str], flags: set[str]) -> str:
    """The word that says that it destroys something."""
    if {"test", "cache"}.intersection(verbs[:2]) and name in PROGRAMS["packagers"] | PROGRAMS["builders"]:
        return ""
    if "down" in verbs and flags & {"-v", "--volumes"}:
        return "down"
    # What follows a verb that looks is the name of what it looks at.
    before = takewhile(lambda verb: verb not in WORDS["looking"], verbs)
    said = [verb for verb in before if verb in WORDS["delete"] or (verb == "clear" and name.startswith(verb))]
    said += ["delete" for word in words if word.endswith("DELETE")]
    return next(iter(said or sorted(flag.lstrip("-") for flag in flags & WORDS["losing"])), "")


def _as_loss(step: Step, name: str, verb: str, targets: Sequence[str], flags: set[str]) -> None:
    # In `kubectl delete ns NAME`, the first operand says what sort of thing it is.
    targets = targets[1:] if name in ("kubectl", "oc") and len(targets) > 1 else targets
    step.act, step.verb, step.targets = "delete", verb, tuple(targets)
    is_named = targets or any(
        re.fullmatch(r"--?[\w-]*(?:name|ids?|identifier|key|bucket|target|f)(?:=.*)?", f) for f in flags
    )
    is_named = is_named or ("-n" in flags and name in PROGRAMS["packagers"])
    step.extent = "all" if not is_named or flags & WORDS["sweeping"] or verb in _SWEEPING else ""
    step.thing = step.thing or ("volume" if verb == "down" or "--volumes" in flags else "")
    # A container or an image is made again from its file. Its volumes are not.
    step.is_final = name not in PROGRAMS["containers"] or verb not in ("rm", "rmi") or step.thing == "volume"


def _sets_machine(name: str, verbs: Sequence[str]) -> bool:
    """A packager's setting, as the address of an index, holds for every project."""
    verb, dash, _ = name.partition("-")
    if dash and (verb in PROGRAMS["setting_verbs"] or name.endswith("-service")):
        return "." not in name
    return name in PROGRAMS["packagers"] and list(verbs[:2]) == ["config", "set"]


def _goes_out(name: str, verb: str, step: Step) -> bool:
    """`make release` builds, and `prisma migrate deploy` stays here."""
    if verb in ("apply", "merge", "release"):
        return name in PROGRAMS["remote"]
    return any(verb in WORDS[act] for act in ("publish", "send", "pay")) and step.thing != "database"


def _as_install(step: Step, name: str, given: Sequence[str], flags: set[str]) -> None:
    step.thing = "software" if name in PROGRAMS["installers"] else "package"
    step.is_privileged = bool(flags & {"-g", "--global"})
    step.verb = "uninstall" if step.verb in WORDS["delete"] | {"uninstall", "autoremove"} else "install"
    names = (word for word in given[1:] if word not in WORDS["install"])
    step.targets = tuple(word for word in names if not re.match(r"\.(?:$|\[)|\S*\.txt$", word))
    step.urls = tuple(w.partition("=")[2] if w[0] == "-" else w for w in step.words if "://" in w)
    step.is_routine = not step.targets and not step.urls
