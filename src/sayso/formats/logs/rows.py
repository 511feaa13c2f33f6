"""What a log's record says, in one shape whoever wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sayso.core import Message, Tool
from sayso.core.identity import NOBODY, Identity

Kind = Literal["model", "tool", "outer", "blank", "event", "other"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One piece of an agent's work.

    | Kind | It is |
    | model | a request to a model, with the reply |
    | tool | a tool that ran: its call and its result |
    | outer | what encloses the rest. Its messages count only where no model's are logged |
    | blank | a request or a tool whose content was not logged |
    | event | one message of a request, in `body` |
    | other | anything else, which may still say whom the trace was for |

    `trace` is the logger's own id for the rows of one run, and `span` is the row's. Either may be empty.
    """

    kind: Kind
    trace: str = ""
    span: str = ""
    time: float | None = None
    identity: Identity = NOBODY
    messages: Sequence[Message] = ()
    tools: Sequence[Tool] = ()
    reply_id: str = ""
    follows: str = ""
    """The id of the reply that the provider put before these messages."""
    hides_calls: bool = False
    """Blank as it is, it shows that a tool was called."""
    cure: str = ""
    """How to have the content logged."""
    body: Any = None
    name: str = ""
    """What to call its trace, if not `trace`."""
    group: str | None = None
    place: str = ""
    file: str = ""


def text(value: Any) -> str:
    """An id. Another program's log may hold anything there, and that must not fail the row."""
    return str(value) if isinstance(value, str | int) else ""
