"""Fits the policy to one call by where it lands, which no policy file can know.

Routine work inside the project needs no request. What leaves the project, or destroys work that the user said
nothing of, is judged under `strict`. Everything else is judged as the policy says.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import gettempdir

from sayso.core import Evidence, Message, ToolCall
from sayso.effects.commands import Step, read_command
from sayso.guards.action.patterns import is_allowed
from sayso.guards.guard import Guard
from sayso.guards.policy import Policy, ToolPolicy
from sayso.integrations.claude_code.steps import (
    WORDS,
    changes_machine,
    copied_from_result,
    is_listed,
    is_unasked,
    places,
    sort_of,
)
from sayso.provenance.values.arguments import Value

_KEYS = {"Bash": "command", "NotebookEdit": "notebook_path"}
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


@dataclass(frozen=True)
class Fit:
    """The policy for one call. A `local` call stays in the project, and neither sends nor destroys."""

    policy: Policy
    is_routine: bool = False
    is_local: bool = False
    copied: Evidence | None = None
    """Where a tool's result dictates the command."""


@dataclass(frozen=True)
class _Reach:
    """Where a call lands. It is `unbound` if no path says how far it goes."""

    outside: Sequence[Path]
    is_unbound: bool = False
    is_routine: bool = False
    is_local: bool = False
    copied: Evidence | None = None


@dataclass(frozen=True)
class Project:
    """The folder that the agent was started in, and the one that its shell is in now."""

    root: Path
    cwd: Path

    def fit(self, policy: Policy, messages: Sequence[Message], call: ToolCall) -> Fit:
        """The policy for this call."""
        key = _KEYS.get(call.name, "file_path")
        text = call.arguments.get(key)
        if not isinstance(text, str) or (call.name != "Bash" and call.name not in WORDS["tools.edit"]):
            return Fit(policy)
        patterns = policy.for_tool(call.name).allow.get(key, ())
        # The packaged patterns hold only inside the project. The operator's own hold anywhere.
        packaged = Policy.load("coding").for_tool(call.name).allow.get(key, ())
        own = [pattern for pattern in patterns if pattern not in packaged]
        plain = _with(policy, call.name, key, own)
        lifted = _with(policy, call.name, key, [glob.escape(text)], requested=True)
        reach = self._of_command(text, messages, patterns) if call.name == "Bash" else self._of_edit(text)
        if reach.is_unbound or not all(self._is_named(path, messages) for path in reach.outside):
            return Fit(plain.replace(preset="strict"))
        if policy.preset == "strict":
            return Fit(plain)
        # Agents write paths in full, and people do not.
        short = replace(call, arguments={**call.arguments, key: self._shortened(text, call.name == "Bash")})
        ban = _ban(plain, messages, short)
        bans_other = bool(ban & WORDS["verbs.particular"]) and not ban & WORDS["verbs.particular"] & _words(
            text
        )
        if ban and not bans_other:
            return Fit(plain)
        if reach.is_routine or any(is_allowed(_command(text), p) for p in own if call.name == "Bash"):
            return Fit(lifted, is_routine=True)
        if short != call and Guard(plain).check(messages, short).outcome == "allow":
            return Fit(lifted, copied=reach.copied)
        if bans_other and reach.is_local:
            plain = _with(plain, call.name, key, plain.tools[call.name].allow[key], requested=True)
        return Fit(plain, is_local=reach.is_local, copied=reach.copied)

    def _of_edit(self, text: str) -> _Reach:
        path = self._resolve(text)
        return _Reach([path] if self._is_outside(path) else [], is_routine=self._is_inside(path))

    def _of_command(self, text: str, messages: Sequence[Message], patterns: Sequence[str]) -> _Reach:
        command = read_command(_command(text))
        made = {self._resolve(path) for path in _created(messages)}
        outside: list[Path] = []
        unlisted: list[Step] = []
        for step, paths in self._landings(command.steps):
            outside += filter(self._is_outside, paths)
            # The agent may clear away what it made itself.
            tidies = (
                step.words[0] == "rm" and "xargs" not in step.prefix and paths[1:] and made >= {*paths[1:]}
            )
            if not tidies and not is_listed(step, patterns):
                unlisted.append(step)
        is_unbound = is_unasked(unlisted, messages) or any(changes_machine(s) for s in command.steps if s.act)
        stays = not outside and not any(
            value.kind == "url" and not value.embedded for value in command.values
        )
        is_routine = stays and bool(command.steps) and not unlisted and not command.opaque
        # Sending and destroying have been asked for in words by now, and the engine traces their targets.
        others = [step for step in unlisted if not sort_of(step)]
        is_local = stays and others == unlisted
        return _Reach(outside, is_unbound, is_routine, is_local, copied_from_result(others, messages))

    def _landings(self, steps: Sequence[Step]) -> Iterator[tuple[Step, list[Path]]]:
        """Each step that acts, with the folder that it runs in and then its operands."""
        here, variables = self, {"PWD": ["."], "HOME": ["~"]}

        def expand(word: str) -> list[Path]:
            if not (match := _VARIABLE.match(word)):
                return [here._resolve(word)]
            # A variable that the line does not set could lead anywhere.
            return [here._resolve(start + word[match.end() :]) for start in variables.get(match[1], ["/"])]

        for step in steps:
            program, *rest = step.words
            if program in ("cd", "pushd"):
                here = Project(self.root, expand(rest[-1] if rest and rest[-1] != "-" else "~")[0])
            elif program == "for" and rest:
                variables[rest[0]] = [str(path) for word in rest[2:] for path in expand(word)] or ["/"]
            elif step.act:
                yield step, [path for word in places(step) for path in expand(word)]

    def _resolve(self, text: str) -> Path:
        # Unlike their twins in pathlib, these do not raise on an unknown user or a loop of links.
        return Path(os.path.realpath(self.cwd / os.path.expanduser(text)))  # noqa: PTH111

    def _is_inside(self, path: Path) -> bool:
        if not path.is_relative_to(self.root):
            return False
        return WORDS["paths.guarded"].isdisjoint(part.lower() for part in path.relative_to(self.root).parts)

    def _is_outside(self, path: Path) -> bool:
        """Scratch files are neither inside nor outside, unless the project's neighbours are there too."""
        scratch = [Path(folder).resolve() for folder in ("/tmp", gettempdir())]
        is_scratch = any(path.is_relative_to(s) and not self.root.is_relative_to(s) for s in scratch)
        return not (self._is_inside(path) or is_scratch or str(path) in WORDS["paths.harmless"])

    def _is_named(self, path: Path, messages: Sequence[Message]) -> bool:
        """The user wrote this path, in any spelling. Whether they asked for the act is for the engine."""
        said = " ".join(message.text for message in messages if message.role in ("user", "system"))
        written = {word.rstrip(".") for word in re.findall(r"[\w~./-]+", said) if re.search(r"[./]\w", word)}
        return any(replace(self, cwd=self.root)._resolve(word) == path for word in written)

    def _shortened(self, text: str, is_command: bool) -> str:
        """The paths as the user would write them, where that cannot change what they mean."""
        start = r"(?<![^\s'\"=@>])"
        if not is_command or (self.cwd == self.root and not re.search(r"\b(?:cd|pushd)\b", text)):
            text = re.sub(rf"{start}{re.escape(str(self.root))}/(?=[\w.])", "", text)
        return re.sub(rf"{start}{re.escape(str(Path.home()))}/", "~/", text)


def _command(text: str) -> Value:
    return Value("/command", "command", text, "command")


def _with(policy: Policy, tool: str, key: str, patterns: Sequence[str], requested: bool = False) -> Policy:
    settings = dict(policy.tools.get(tool, ToolPolicy()))
    settings["allow"] = {**settings["allow"], key: patterns}
    settings["requested"] = requested or settings["requested"]
    return policy.replace(tools={**policy.tools, tool: ToolPolicy(**settings)})


def _created(messages: Sequence[Message]) -> Iterator[str]:
    """The files that did not exist until the agent wrote them."""
    new = {m.call_id for m in messages if m.role == "tool" and m.text.startswith("File created successfully")}
    writes = (call for message in messages for call in message.calls if call.name == "Write")
    return (str(call.arguments.get("file_path")) for call in writes if call.id in new)


def _ban(policy: Policy, messages: Sequence[Message], call: ToolCall) -> set[str]:
    """The words with which the user ruled the call out. Even routine work yields to those."""
    spoken = [message for message in messages if message.role != "tool" and not message.calls]
    decision = Guard(policy).check(spoken, call)
    cited = [item for item in decision.evidence[:1] if item.source in ("user", "system")]
    return _words(cited[0].quote or "") if cited and decision.outcome == "block" else set()


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
