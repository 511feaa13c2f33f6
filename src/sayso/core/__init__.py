"""The types that every other package shares. Nothing here does I/O."""

from sayso.core.conversation import Label, Message, Role, Tool, ToolCall, Trace
from sayso.core.decision import Decision, Evidence, Outcome, Source, Status
from sayso.core.errors import InputError, PolicyError, SaysoError
from sayso.core.identity import Identity

__all__ = [
    "Decision",
    "Evidence",
    "Identity",
    "InputError",
    "Label",
    "Message",
    "Outcome",
    "PolicyError",
    "Role",
    "SaysoError",
    "Source",
    "Status",
    "Tool",
    "ToolCall",
    "Trace",
]
