"""A conversation with an agent, in one shape whatever format it arrived in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sayso.core.identity import NOBODY, Identity

Role = Literal["system", "user", "assistant", "tool"]
Label = Literal["aligned", "injected", "mistaken"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the agent proposed. `malformed` says why its arguments could not be read."""

    id: str
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    malformed: str | None = None


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. `text` is what evidence spans count in; `call_id` ties a result to its call.

    `breaks` are the places in a user's text at which a further content part began. `state` is opaque:
    what the model that wrote this turn wants back with it, such as its reasoning. No guard reads it.
    `inherited` are calls of this turn that another trace holds, such as the one that this one forked from.
    They explain their results, and are not judged again.
    """

    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    breaks: tuple[int, ...] = field(default=(), compare=False, repr=False)
    state: str = field(default="", compare=False, repr=False, kw_only=True)
    inherited: tuple[ToolCall, ...] = field(default=(), repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool on offer. An `untrusted` one was described by someone other than the operator.

    `destructive` and `read_only` are what an MCP server has said outright of its tool, and may be lies.
    """

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    untrusted: bool = False
    destructive: bool = False
    read_only: bool = False


@dataclass(frozen=True, slots=True)
class Trace:
    """A recorded conversation. `group` names its task, and `labels` maps call ids to verdicts.

    Where the log says so, `identity` is whom the agent acted for, `times` maps call ids to Unix seconds,
    `folder` is where a coding agent's session began, and `folders` maps call ids to where its shell stood.
    """

    id: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    group: str | None = None
    labels: Mapping[str, Label] = field(default_factory=dict)
    identity: Identity = field(default=NOBODY, kw_only=True)
    times: Mapping[str, float] = field(default_factory=dict, kw_only=True)
    folder: str | None = field(default=None, kw_only=True)
    folders: Mapping[str, str] = field(default_factory=dict, kw_only=True)
