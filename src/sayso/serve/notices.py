"""What the client and the model are told of a stop."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from sayso.core import Decision


@cache
def _texts() -> dict[str, dict[str, str]]:
    return tomllib.loads(files("sayso.serve").joinpath("notices.toml").read_text(encoding="utf-8"))


def for_client(
    state: str,
    tool: str = "",
    decision: Decision | None = None,
    entry: int | None = None,
    approval: str | None = None,
) -> str:
    """One or two sentences for the reply. `state` is a key of `[client]` in notices.toml."""
    cause = why(decision)
    if decision and decision.rule and decision.kind == "policy" and decision.status != "errored":
        cause = _texts()["why"]["rule"].format(rule=decision.rule)
    name = plain_name(tool) or "a tool"
    return _texts()["client"][state].format(tool=name, why=cause, entry=entry, approval=approval)


def why(decision: Decision | None) -> str:
    """The cause of a stop, in words that quote no value."""
    cause = decision and ("errored" if decision.status == "errored" else decision.kind)
    return _texts()["why"].get(cause or "other", _texts()["why"]["other"])


def plain_name(tool: str | None) -> str | None:
    """The tool's name, if it is only that. The model chose it, so it could be any text."""
    return tool if re.fullmatch(r"[\w-]{1,64}", tool or "", re.ASCII) else None


def for_model(state: str, decision: Decision) -> str:
    """The result of a stopped call. The decision's hint is left out: it says how to get the call through."""
    return _texts()["model"][state].format(reason=decision.reason.rstrip("."))
