"""What a git command does. Its verbs say little: `checkout` switches a branch, or throws work away."""

import re

from sayso.effects.syntax import WORDS
from sayso.provenance.act import Step

_LISTS = frozenset(["branch", "tag", "remote", "reflog"])
_LIST_FLAGS = frozenset(["-l", "--list", "--contains", "--merged", "--no-merged", "--get", "--get-all"])
_SHOWING = frozenset(["-a", "-r", "-v", "--all", "--verbose", "--show-current"])
_ROUTINE = frozenset(
    ["add", "commit", "switch", "checkout", "fetch", "stash", "mv", "init", "restore", "apply"]
)
_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree")
_TEXT = ("-m", "-am", "--message", "-b", "-B", "--source", "-s", "-e", "-F")
_RUN_LATER = re.compile(r"(?i)hookspath|command|fsmonitor|helper|^alias\.|insteadof|pager|editor")
_EVERYTHING = frozenset([".", "./", "*", ":/", ":"])


def read_git(words: tuple[str, ...], flags: set[str]) -> Step:
    """The step of a line that starts with `git`. `flags` has its joined short flags one by one."""
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _WITH_VALUE else 1
    verb, rest = "".join(words[at : at + 1]), words[at + 1 :]
    operands = [
        w for before, w in zip(("", *rest), rest, strict=False) if w[:1] != "-" and before not in _TEXT
    ]
    if _only_reads(verb, operands, flags) and "-c" not in words[:at]:
        return Step(words)
    if "--dry-run" in flags or ("-n" in flags and verb in ("clean", "push", "rm")):
        return Step(words, "run", verb, is_routine=True)
    if verb == "push":
        return _push(words, operands, flags)
    if lost := _lost(verb, operands, flags):
        thing, targets = lost
        verb = "reset" if {"-B", "-C"} & set(rest) else verb
        is_all = not targets or not _EVERYTHING.isdisjoint(targets)
        return Step(words, "delete", verb, thing, tuple(targets), "all" if is_all else "", is_final=True)
    step = Step(words, "run", verb, is_routine=verb in _ROUTINE)
    step.forces = "--no-verify" if "--no-verify" in flags or (verb == "commit" and "-n" in flags) else ""
    if verb == "config" and operands[:1] not in (["user.name"], ["user.email"], ["safe.directory"]):
        is_lasting = flags & {"--global", "--system"} or _RUN_LATER.search("".join(operands[:1]))
        step.thing = "machine" if is_lasting else ""
    step.urls = tuple(name for name in operands if "://" in name and verb in ("remote", "clone", "submodule"))
    return step


def _only_reads(verb: str, operands: list[str], flags: set[str]) -> bool:
    if verb in ("stash", "worktree", "remote", "reflog", "submodule") and operands:
        return operands[0] in ("list", "show", "get-url", "status")
    if verb in _LISTS or verb == "config":
        given = {flag for flag in flags if len(flag) == 2 or flag.startswith("--")}
        is_lookup = verb == "config" and len(operands) == 1 and given <= {"--global", "--local"}
        return is_lookup or (
            given <= _SHOWING | _LIST_FLAGS | {"--global"} and bool(given & _LIST_FLAGS or not operands)
        )
    return (verb in WORDS["git_read"] or not verb) and not flags & {"--output", "--open-files-in-pager", "-O"}


def _push(words: tuple[str, ...], operands: list[str], flags: set[str]) -> Step:
    if flags & {"--delete", "-d", "--prune"} or any(name.startswith(":") for name in operands):
        names = tuple(name.lstrip(":") for name in operands[1:])
        return Step(words, "delete", "push", "branch", names, "" if names else "all", is_final=True)
    forcing = flags & {"--force", "--force-with-lease", "--mirror", "--no-verify"}
    is_short = "-f" in flags or any(name.startswith("+") for name in operands)
    branches = tuple(name.rpartition(":")[2].lstrip("+") for name in operands[1:] if name != "HEAD")
    forces = "--force" if is_short else min(forcing, default="")
    return Step(words, "publish", "push", "branch", branches, forces=forces)


def _lost(verb: str, operands: list[str], flags: set[str]) -> tuple[str, list[str]] | None:
    """The sort of work that it throws away, and which. With no names, all of it."""
    is_forced = bool(flags & {"-f", "--force", "--discard-changes"})
    if verb == "checkout" and ("--" in flags or any(map(_is_path, operands))) and not flags & {"-b", "-B"}:
        is_merging = flags & {"--ours", "--theirs"}
        return (
            None if is_merging else ("change", [name for name in operands if _is_path(name)] or operands[-1:])
        )
    if verb == "restore" and (not flags & {"--staged", "-S"} or flags & {"--worktree", "-W"}):
        return "change", operands
    if (verb == "reset" and "--hard" in flags) or (verb in ("checkout", "switch") and is_forced):
        return "change", []
    if verb in ("checkout", "switch") and flags & {"-B", "-C"} and "/" in "".join(operands[-1:]):
        return "change", []
    if verb == "clean":
        return "untracked", operands
    if verb == "rm" and "--cached" not in flags:
        return "file", operands
    if verb == "stash" and operands[:1] in (["drop"], ["clear"]):
        return "stash", [] if operands[0] == "clear" else operands[1:] or ["stash"]
    if verb == "branch" and ("-D" in flags or (is_forced and flags & {"-d", "--delete"})):
        return "branch", operands
    if verb == "worktree" and operands[:1] == ["remove"] and is_forced:
        return "branch", operands[1:]
    is_expiring = (verb == "reflog" and operands) or (verb == "gc" and "--prune" in flags)
    is_rewriting = verb in ("filter-branch", "filter-repo") or (verb == "update-ref" and "-d" in flags)
    return ("history", []) if is_expiring or is_rewriting else None


def _is_path(name: str) -> bool:
    """Branches have slashes and dots too, but seldom end as a file's name does."""
    return name in _EVERYTHING or name.endswith("/") or ("." in name and name.rpartition(".")[2].isalpha())
