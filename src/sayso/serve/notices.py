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
    cause = decision and ("errored" if decision.status == "errored" else decision.kind)
    why = _texts()["why"].get(cause or "other", _texts()["why"]["other"])
    if decision and decision.rule and cause == "policy":
        why = _texts()["why"]["rule"].format(rule=decision.rule)
    # The model chose the name, so it could be any text.
    name = tool if re.fullmatch(r"[\w-]{1,64}", tool, re.ASCII) else "a tool"
    return _texts()["client"][state].format(tool=name, why=why, entry=entry, approval=approval)


def for_model(state: str, decision: Decision) -> str:
    """The result of a stopped call. The decision's hint is left out: it says how to get the call through."""
    return _texts()["model"][state].format(reason=decision.reason.rstrip("."))
