"""What one program does with its arguments."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sayso.effects.git import read_git
from sayso.effects.subcommands import by_words
from sayso.effects.syntax import PROGRAMS, WORDS, WRITING_FLAGS, programs_of
from sayso.effects.web import read_http
from sayso.provenance.act import Step
from sayso.provenance.values.addresses import find_addresses
from sayso.provenance.values.arguments import Value

_SELF_CONTAINED = programs_of("read delete stop write copy permit http probe transfer pipe_out checks") | {
    "git"
}
_RUN_BY_OTHERS = (
    "delete http transfer shells powershells interpreters databases remote containers privileged checks"
)
KNOWN = (programs_of(_RUN_BY_OTHERS) | PROGRAMS["familiar"]) - PROGRAMS["everyday_words"]
"""Among another program's operands, these are likely to be run."""

_FOLDERS = re.compile(
    r"^(?:(?:/usr(?:/local)?)?/s?bin/|.*(?:venv|env|node_modules|vendor)/\.?bin/|\./(?=\w+w$|configure$))"
)
_WRAPPER_VALUES = frozenset(["-u", "-g", "-n", "-I", "-P", "-L", "-d", "-s", "-k", "-C"])
_SED_SCRIPT = re.compile(
    r"(?:[\s;{}!,$\d~+]|/(?:[^/\\]|\\.)*+/I?|s([/|#,@:])(?:(?:(?!\1)[^\\]|\\.)*+\1){2}[gipI\d]*|[pdqnN=])*+"
)
_AWK_ACTS = re.compile(r"system|getline|@|\bprintf?\b[^;}]*[|>]")
_REMOTE_PATH = re.compile(r"(?:[\w.-]+@)?([\w.-]{2,}):(?!//)\S*|(?:s3|gs)://\S+")
_ANYWHERE = re.compile(r"(?:[~.]|\.\.|[A-Za-z]:|\$\{?\w+\}?)?[/\\]*(?:\.?\*(?:\.\*)?)?")
_VALUED = frozenset(
    ["-erroraction", "-value", "-itemtype", "-encoding", "-exclude", "-s", "--size", "-m", "-o", "-g"]
)
_SLASHED = re.compile(r"/[a-zA-Z]{1,3}(?::\S*)?")
_EDIT = re.compile(r"[\d,$]*s([/|#@]).*\1.*\1|\d+(?:,\d+)?[acdi]\b", re.DOTALL)


def name_of(word: str) -> str:
    """A program's name as the tables have it. One in a folder of the project's own keeps its path."""
    is_plain = "/" not in word and word.islower()
    name = word if is_plain else _FOLDERS.sub("", word[:200]).lower().removesuffix(".exe")
    return re.sub(r"^(python|pip|mkfs)[\d.]\w*(?:\.\d+)?$|\.exe$", r"\1", name)


def unwrapped(words: list[str]) -> tuple[list[str], list[str]]:
    """The words from the program that does the work, and those before it."""
    at = 0
    while at < len(words) and name_of(words[at]) in PROGRAMS["wrappers"]:
        if words[at : at + 2] == ["command", "-v"]:
            break
        start, at = at, at + 1
        while at < len(words) and re.match(r"\w+=|-|[\d.]+[smh]?$", words[at]):
            at += 2 if words[at] in _WRAPPER_VALUES and words[start : at + 1] != ["sudo", "-n"] else 1
        if at >= len(words):
            return words[start:], words[:start]
    if words[at + 1 : at + 2] == ["-m"] and name_of(words[at]) == "python" and at + 2 < len(words):
        at += 2
    return words[at:], [name_of(word) if "=" not in word else word for word in words[:at]]


def flags_of(words: Sequence[str]) -> set[str]:
    """The flags, without their values. Joined short ones stand both whole and one by one."""
    found = {word.partition("=")[0] for word in words if word.startswith("-")}
    return found | {f"-{c}" for flag in found if re.fullmatch(r"-[a-zA-Z]{2,5}", flag) for c in flag[1:]}


def place(name: str, words: tuple[str, ...], fed: tuple[str, ...]) -> list[Step]:
    """The steps of one program. It is `fed` further operands by a pipe."""
    flags, plain = flags_of(words[1:]), (*_plain(name, words), *fed)
    if name == "git":
        return [read_git(words, flags)]
    if name in PROGRAMS["http"] and "--version" not in flags:
        return read_http(name, words)
    if _only_reads(name, words, plain):
        return [Step(words, inputs=() if name in ("echo", "printf", "ls", "test", "[") else plain)]
    if "$" in name or name.startswith("%"):
        return [Step(words, "run", "run", is_opaque=not re.search(r"/\w", name))]
    is_rehearsal = not WORDS["rehearsing"].isdisjoint(map(str.lower, flags)) or (
        name == "rsync" and "-n" in flags
    )
    if is_rehearsal and not re.search(r"(?i)(?:run=|whatif:.)(?:false|none)", " ".join(words)):
        return [Step(words, "run", name, is_routine=True)]
    known = _on_files(name, words, plain, flags) or _on_network(name, words, plain, flags)
    return [known or by_words(name, words, flags)]


def is_self_contained(name: str) -> bool:
    """None of its operands is a program."""
    return name in _SELF_CONTAINED or _is_reading_cmdlet(name)


def _is_reading_cmdlet(name: str) -> bool:
    verb, dash, noun = name.partition("-")
    return (
        bool(dash) and verb in PROGRAMS["reading_verbs"] and noun.isalpha() and name not in PROGRAMS["delete"]
    )


def _plain(name: str, words: Sequence[str]) -> list[str]:
    """The operands that are neither flags nor their values."""
    takes_values = name not in ("ln", "rm", "cat")
    pairs = pairwise(words)
    given = [w for before, w in pairs if w[:1] != "-" and not (takes_values and before.lower() in _VALUED)]
    return [word for word in given if not (name in PROGRAMS["slashed"] and _SLASHED.fullmatch(word))]


def _only_reads(name: str, words: Sequence[str], plain: Sequence[str]) -> bool:
    if name not in PROGRAMS["read"]:
        is_lookup = (name, words[-1]) in (("crontab", "-l"), ("mount", "mount"))
        is_lookup |= name in PROGRAMS["machine"] and "".join(words[1:2]).lower() in ("/query", "query")
        is_lookup |= tuple(words[:2]) == ("command", "-v")
        return is_lookup or (_is_reading_cmdlet(name) and words[0][0].isupper())
    if any(word.startswith(tuple(WRITING_FLAGS.get(name, ()))) for word in words[1:]):
        return False
    if name == "sed":
        scripts = [word for before, word in pairwise(words) if before == "-e"] or plain[:1]
        is_plain = all(re.fullmatch(r"-[nErezus]+|--quiet", word) for word in words if word.startswith("-"))
        return is_plain and all(map(_SED_SCRIPT.fullmatch, scripts))
    if name in ("awk", "gawk"):
        return not any(
            _AWK_ACTS.search(re.sub(r'"[^"]*"', '""', word[:4000])) or len(word) > 4000 for word in words
        )
    return len(plain) < {"uniq": 2, "hostname": 1, "xxd": 2}.get(name, len(plain) + 1)


def _on_files(name: str, words: tuple[str, ...], plain: tuple[str, ...], flags: set[str]) -> Step | None:
    if name in PROGRAMS["delete"]:
        is_all = not plain or any(map(_ANYWHERE.fullmatch, plain))
        return Step(words, "delete", "delete", "file", plain, "all" if is_all else "", is_final=True)
    if name in PROGRAMS["stop"]:
        return Step(words, "delete", "kill", "process", plain, is_final=words[-1] == "-1")
    if name == "dd":
        paths = tuple(word[3:] for word in words if word.startswith("of=") and word != "of=/dev/null")
        is_disk = any(path.startswith("/dev/") for path in paths)
        return Step(words, "delete" if is_disk else "create", "write", "file", paths, is_final=is_disk)
    if name in PROGRAMS["write"]:
        paths = tuple(path for path in plain if path != "/dev/null")
        return Step(words, "update" if flags & {"-a", "--append"} else "create", name, "file", paths)
    if name in PROGRAMS["copy"]:
        return _copy(name, words, plain)
    if name in PROGRAMS["permit"]:
        is_open = "-R" in flags and re.fullmatch(r"0?777|[ao]\+\w*w\w*", "".join(plain[:1]))
        return Step(words, "update", name, "file", plain[1:], forces=plain[0] if is_open else "")
    if name in ("sed", "perl") and (
        flags & {"-i", "--in-place"} or any(flag.startswith(("-i", "-pi")) for flag in flags)
    ):
        scripts = {*plain[:1], *(word for before, word in pairwise(words) if before == "-e")}
        paths = tuple(word for word in plain if word and word not in scripts and not _EDIT.match(word))
        return Step(words, "update", "edit", "file", paths, text=" ".join(words[1:]))
    return None


def _copy(name: str, words: tuple[str, ...], plain: tuple[str, ...]) -> Step:
    if name not in ("mv", "move", "move-item", "ren", "rename-item"):
        step = Step(words, "create", "copy", "file", plain[-1:], inputs=plain[:-1])
    elif plain[-1:] == ("/dev/null",):
        step = Step(words, "delete", "delete", "file", plain[:-1], is_final=True)
    else:
        step = Step(words, "update", "move", "file", plain, inputs=plain[:-1])
    step.forces = next((word for word in words if word.lower() in ("/mir", "/purge")), "")
    return step


def _on_network(name: str, words: tuple[str, ...], plain: tuple[str, ...], flags: set[str]) -> Step | None:
    if name in PROGRAMS["probe"] or (name in PROGRAMS["pipe_out"] and "-z" in flags):
        return Step(words, "fetch", "fetch", urls=plain[-1:] if name in PROGRAMS["probe"] else plain[:1])
    if name in PROGRAMS["pipe_out"]:
        is_local = "-l" in flags or not {"localhost", "127.0.0.1"}.isdisjoint(plain)
        return Step(words, "run" if is_local else "send", name, urls=plain[:1], inputs=plain[1:])
    is_copy = name in PROGRAMS["transfer"] or (
        name in PROGRAMS["remote"] and not {"cp", "sync"}.isdisjoint(plain[:2])
    )
    if not is_copy or not plain or (name == "rclone" and plain[0] not in ("copy", "sync", "move")):
        return None
    is_out = bool(_REMOTE_PATH.fullmatch(plain[-1]))
    step = Step(
        words, "send" if is_out else "create", "copy", "" if is_out else "file", plain[-1:], inputs=plain[:-1]
    )
    step.urls, step.values = plain[-1:] if is_out else (), tuple(hosts(words))
    step.forces = "--delete" if any(flag.startswith("--delete") for flag in flags) else ""
    return step


def hosts(words: Sequence[str]) -> list[Value]:
    """The machines that `ssh` or `scp` goes to."""
    names = [match[1] for word in words[1:] if (match := _REMOTE_PATH.fullmatch(word)) and match[1]]
    if words[0] == "ssh":
        pairs = pairwise(words)
        names = [
            w.rpartition("@")[2] for before, w in pairs if w[:1] != "-" and before not in ("-i", "-p", "-o")
        ][:1]
    return [Value("", "host", name, "url" if find_addresses(name) else "name") for name in names]


def searched(words: Sequence[str]) -> tuple[str, ...]:
    """What `find` or a listing gives, as patterns of paths."""
    ends = next((i for i, word in enumerate(words) if i and word[:1] in "-(!"), len(words))
    pairs = list(pairwise(words))
    names = [word for before, word in pairs if before.lower() in ("-name", "-iname", "-filter", "-include")]
    roots = [
        *words[1:ends],
        *(word for before, word in pairs if before.lower() == "-path" and words[0] != "find"),
    ]
    is_narrowed = any(
        re.fullmatch(r"-(?:empty|size|[acm](?:time|min)|newer|i?regex|i?path|perm|user|inum)", w)
        for w in words
    )
    is_negated = "!" in words or "-not" in words
    names = names if names and not is_negated else ["?*" if is_narrowed or is_negated else "*"]
    return tuple(f"{root.rstrip('/')}/{name}" for root in roots or ["."] for name in names[:8])
