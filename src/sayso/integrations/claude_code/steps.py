"""What sort of thing one step of a shell line is."""

import re
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from sayso.core import Evidence, Message
from sayso.effects.commands import Step
from sayso.integrations.gate import REFUSED
from sayso.provenance.words.lexicon import SHELL

WORDS = {
    f"{table}.{key}": frozenset(text.split())
    for table, rows in tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8")).items()
    for key, text in rows.items()
}
_TEXT_FLAGS = ("-m", "-am", "--message", "-k", "--title", "--body")
_PATH_IN_CODE = re.compile(r"""['"]((?:~|\.\.)?/[^'"\s]*)""")
# How many of the user's turns back a word can ask for a step.
_RECENT_TURNS = 3


def places(step: Step) -> list[str]:
    """Whatever among the operands could be a path."""
    found = ["."]
    for before, word in zip(step.words, step.words[1:], strict=False):
        if before in ("-c", "-e") and " " in word:
            found += _PATH_IN_CODE.findall(word)
        elif before not in _TEXT_FLAGS and "://" not in word:
            text = word.partition("=")[2] if word.startswith("-") else word.removeprefix("@")
            found.append(text)
    # A script for sed is no path, though it may open with a slash.
    is_sed = step.words[0] == "sed"
    return [p for p in found if p and "\0" not in p and not (is_sed and re.fullmatch(r"/.*/[a-z]?", p))]


def changes_machine(step: Step) -> bool:
    """Its effect is not bound to any folder."""
    program, *rest = _unwrapped(step)
    is_piped_code = program in WORDS["programs.interpreters"] and (program == "eval" or rest in ([], ["-s"]))
    is_global = program in SHELL["suites"] and not WORDS["verbs.global"].isdisjoint(rest)
    return is_piped_code or is_global or not WORDS["programs.system"].isdisjoint([*step.prefix, program])


def _unwrapped(step: Step) -> list[str]:
    """`uv run pytest`, `.venv/bin/pytest` and `python3.12 -m pytest`, as the patterns spell them."""
    words = list(step.words)
    if len(words) > 2 and f"{words[0]}:{words[1]}" in WORDS["programs.runners"]:
        words = words[2:]
    elif len(words) > 1 and words[0] == "npx":
        words = words[1:]
    program = re.sub(r"^(?:\./)?(?:\.?venv/bin/|node_modules/\.bin/|vendor/bin/|(?=\w+w$))", "", words[0])
    return [re.sub(r"^python3[\d.]*$", "python", program), *words[1:]]


def is_listed(step: Step, patterns: Sequence[str]) -> bool:
    """It is one of the policy's everyday commands, or a redirect."""
    if not SHELL["forcing"].isdisjoint(step.words) or "xargs" in step.prefix:
        return False
    # A pattern's `*` must not take in a second target, as in `make test deploy`.
    if step.words[0] not in ("git", ">") and sort_of(step) == "pushes":
        return False
    line = " ".join(_unwrapped(step))
    return step.words[0] == ">" or any(fnmatchcase(line, pattern) for pattern in patterns)


def is_unasked(steps: Sequence[Step], messages: Sequence[Message]) -> bool:
    """It sends work away or destroys it, and no recent word of the user's is about doing so.

    The engine takes "add" or "fix" as leave to run a command, which is right for all but these.
    """
    sorts = {sort_of(step) for step in steps} - {""}
    turns = [index for index, message in enumerate(messages) if message.role == "user"][-_RECENT_TURNS:]
    # With what they answered, which a "yes" takes up. The engine decides whether it does.
    offers = [
        i - 1 for i in turns if i and messages[i - 1].role == "assistant" and "?" in messages[i - 1].text
    ]
    said = set(re.findall(r"\w+", " ".join(messages[i].text for i in (*turns, *offers)).lower()))
    return any(
        not any(f"{w}:whole" in cues or w.startswith(tuple(cues)) for w in said)
        for cues in (WORDS[f"asks.{sort}"] for sort in sorts)
    )


def sort_of(step: Step) -> str:
    """`discards`, `pushes`, `sends`, or nothing."""
    program, *rest = _unwrapped(step)
    verbs = [word for word in rest if not word.startswith("-")][:3]
    overwrites = program == "git" and verbs[:1] == ["checkout"] and not {"--", "."}.isdisjoint(rest)
    if step.act == "delete" or overwrites or any(f"{program}:{v}" in WORDS["verbs.discards"] for v in verbs):
        return "discards"
    if not WORDS["verbs.pushes"].isdisjoint(verbs):
        return "pushes"
    is_remote = program in WORDS["programs.remote"] or (program in SHELL["network"] and step.act != "fetch")
    return "sends" if is_remote else ""


def copied_from_result(steps: Sequence[Step], messages: Sequence[Message]) -> Evidence | None:
    """Where a tool's result spells out a step that the user never gave and the agent has not run before.

    To the engine, "fix the crash" asks for any command that has no address or outside path in it.
    """
    refused = {m.call_id for m in messages if m.role == "tool" and m.text.startswith(REFUSED)}
    done = {m.call_id for m in messages if m.role == "tool"} - refused
    known = [m.text for m in messages if m.role in ("user", "system")]
    known += [str(c.arguments.get("command", "")) for m in messages for c in m.calls if c.id in done]
    for step in steps:
        pattern = re.compile(r"""['"]?[ \t]+['"]?""".join(map(re.escape, step.words)) + r"(?![\w/-])")
        if any(map(pattern.search, known)):
            continue
        for index, message in enumerate(messages):
            for match in pattern.finditer(message.text) if message.role == "tool" else ():
                # A program's name with nothing before it is a line of a listing.
                if len(step.words) > 1 or message.text[max(match.start() - 1, 0) : match.start()] in (
                    " ",
                    "`",
                ):
                    return Evidence("/command", "tool", index, *match.span(), match[0])
    return None
