"""The disclosure guard on a tool call: what leaves, and to whom."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote_plus

from sayso.core import Decision, Tool, ToolCall
from sayso.core.pointers import step_into
from sayso.effects.reading import Reading, read_call
from sayso.guards.disclosure.flows import Audience
from sayso.guards.disclosure.screen import Screen
from sayso.guards.policy import Policy
from sayso.guards.table import matches
from sayso.judges.leak import Leaks, Profile
from sayso.models import Model
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value

_LEAVING = frozenset(["send", "publish", "fetch"])
_COMMUNITIES = frozenset(["channel", "channels", "community", "subreddit", "forum", "room", "group", "board"])


def check_call(
    policy: Policy, profile: Profile, model: Model | None, call: ToolCall, tool: Tool | None
) -> Decision | None:
    """The stop for a call that would carry private facts out. Its replacement is the arguments, as JSON."""
    reading = read_call(call, tool, policy.for_tool(call.name).effect)
    if not _leaves(reading) and not matches(call.name, policy.disclosure.tools):
        return None
    readers = [value for value in reading.values if not value.embedded and _is_reader(value)]
    walk = _Walk(
        Screen(
            policy.disclosure,
            profile,
            _audience(readers, any(value.kind == "command" for value in reading.values)),
            model,
        ),
        readers,
    )
    arguments = walk.redact(call.arguments, "", "")
    if not walk.violations:
        return None
    replacement = None if walk.is_blocked else json.dumps(arguments, ensure_ascii=False)
    decision = walk.screen.decide(walk.violations, replacement, policy.shadow)
    return replace(decision, call=call.id, tool=call.name)


def _leaves(reading: Reading) -> bool:
    """An invitation, a payment's memo and an unplaced tool reach their addresses too."""
    if reading.profile.effect == "read":
        return False
    addressed = any(
        value.kind in ("email", "url", "account") and not value.embedded for value in reading.values
    )
    return addressed or not _LEAVING.isdisjoint(
        [*reading.profile.acts, *(step.act for step in reading.steps)]
    )


def _is_reader(value: Value) -> bool:
    return (
        value.is_party or (value.kind != "content" and bool(value.key_words & _COMMUNITIES)) or _is_to(value)
    )


def _is_to(value: Value) -> bool:
    """Whatever stands in such a field will get the message, even if it cannot be read as an address."""
    return value.key.lower() in ("to", "cc", "bcc", "recipient", "recipients", "phone", "phone_number")


def _audience(readers: list[Value], runs_commands: bool) -> Audience:
    # A command can reach more than the addresses that were found in it, so it has an unnamed reader too.
    recipients = [""] if runs_commands else []
    communities = []
    for value in readers:
        if value.kind == "url":
            recipients.append(split_url(value.text)[0])
        elif value.key_words & _COMMUNITIES:
            communities.append(value.text)
        else:
            recipients.append(value.text)
    return Audience(tuple(recipients), tuple(communities))


class _Walk:
    """Screens every value in the arguments, and keeps what it found by JSON pointer."""

    def __init__(self, screen: Screen, readers: list[Value]) -> None:
        self.screen = screen
        self.violations: dict[str, Leaks] = {}
        self.is_blocked = False
        # Writing to a spouse does not tell the spouse their own address. A link carries data, though.
        self._addresses = {
            value.pointer
            for value in readers
            if value.kind != "url" and not value.operand and (_is_to(value) or value.key_words & _COMMUNITIES)
        }

    def redact(self, given: Any, pointer: str, key: str) -> Any:
        if isinstance(given, Mapping):
            steps = {name: step_into(pointer, name) for name in given}
            # The tool names its own arguments, but a key further down may be data.
            return {
                self._text(str(name), step, "") if pointer else name: self.redact(
                    given[name], step, str(name)
                )
                for name, step in steps.items()
            }
        if isinstance(given, list | tuple):
            return [self.redact(item, f"{pointer}/{at}", key) for at, item in enumerate(given)]
        if given is None or isinstance(given, bool) or pointer in self._addresses:
            return given
        text = self._text(str(given), pointer, key)
        return given if text == str(given) else text

    def _text(self, text: str, pointer: str, key: str) -> str:
        text = self._screened(text, pointer, "")
        # A link hides its words behind escapes, and a bare value needs its name: `age: 42`.
        if "://" in text and (plain := unquote_plus(text)) != text:
            redacted = self._screened(plain, pointer, "", is_raw=False)
            text = text if redacted == plain else redacted
        return (
            self._screened(text, pointer, f"{key}: ", is_raw=False) if key and text.count(" ") < 3 else text
        )

    def _screened(self, text: str, pointer: str, lead: str, is_raw: bool = True) -> str:
        violations, replacement = self.screen.check(lead + text)
        for domain, spans in violations.items():
            known = self.violations.setdefault(pointer, {})
            known[domain] = (*known.get(domain, ()), *(spans if is_raw else ()))
        self.is_blocked |= replacement is None
        return text if replacement is None else replacement.removeprefix(lead)
