"""When a call was made and for whom, from a log's own metadata. Message text never says either."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sayso.core import InputError
from sayso.core.identity import NOBODY, Identity
from sayso.formats.values import Fields, fields_of, require_fields, show

# In the year 5138. A larger number counts milliseconds, microseconds or nanoseconds.
_LAST_SECOND = 1e11
_NAMES = {
    "user": ("user_id", "userId", "user.id", "enduser.id"),
    "tenant": ("tenant_id", "tenantId", "tenant.id", "tenant"),
    "conversation": (
        *("gen_ai.conversation.id", "conversation_id", "conversationId"),
        *("session_id", "sessionId", "session.id", "thread_id", "threadId"),
    ),
    "roles": ("user.roles", "user_roles", "enduser.role", "roles"),
}


def seconds(value: Any) -> float | None:
    """Unix seconds, from ISO 8601 or from a count in any usual unit. With no zone, a time is in UTC."""
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    with suppress(ValueError, OverflowError):
        count = float(value)
        units = (count / unit for unit in (1, 1e3, 1e6, 1e9))
        return next((moment for moment in units if 0 <= moment < _LAST_SECOND), None)
    with suppress(ValueError, OverflowError):
        return seconds(datetime.fromisoformat(str(value).strip().removesuffix(" UTC")))
    return None


def read_times(raw: Any, call_ids: Collection[str]) -> dict[str, float]:
    """A trace's own `times`. As for labels, `a#1` is the first of the calls that share the id `a`."""
    times = {}
    for key, value in require_fields(raw or {}, "`times`").items():
        call_id = key if key in call_ids else str(key).removesuffix("#1")
        if value is None or call_id not in call_ids:
            continue
        if (moment := seconds(value)) is None:
            raise InputError(f"the time of {show(key)} is {show(value)}; give ISO 8601 text or Unix seconds")
        times[call_id] = moment
    return times


def identity(**parts: Any) -> Identity:
    """The identity of the parts that are usable. Another program's log may hold anything there."""
    found = NOBODY
    for name, value in parts.items():
        if value is not None:
            with suppress(InputError):
                found = found.over(Identity(**{name: value}))
    return found


def identity_in(*places: Any) -> Identity:
    """What these tables of metadata say, under the names in common use. An earlier one wins."""
    found = NOBODY
    for fields in filter(None, map(fields_of, places)):
        for part, keys in _NAMES.items():
            for key in keys:
                if key in fields:
                    found = found.over(identity(**{part: fields[key]}))
    return found


def requester(request: Fields) -> Identity:
    """Whom a request to a provider says that it is for."""
    if not (request.get("safety_identifier") or request.get("user") or request.get("metadata")):
        return NOBODY
    named = identity(user=request.get("safety_identifier")).over(identity(user=request.get("user")))
    return named.over(identity_in(request.get("metadata")))
