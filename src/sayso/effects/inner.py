"""Code that calls other tools, as in `await tools.exec_command({cmd})`."""

from sayso.core import ToolCall
from sayso.effects.code import UNKNOWN, Called, javascript_calls
from sayso.provenance.words.lexicon import TOOLS
from sayso.provenance.words.text import key_words, last_word

_PREFIX = "tools."


def runs_scripts(tool: str) -> bool:
    """Its name says that it may be given code."""
    return not key_words(tool).isdisjoint(TOOLS["scripting"])


def inner_calls(call: ToolCall) -> list[ToolCall]:
    """The calls that its code makes. One that is known only as it runs stands as an unreadable command."""
    if not runs_scripts(call.name):
        return []
    given = [text for text in call.arguments.values() if isinstance(text, str)]
    if len(given) != 1 or "tools" not in given[0]:
        return []
    if last_word(next(iter(call.arguments))) in ("command", "cmd"):
        return []
    calls, unreadable = javascript_calls(given[0]), ToolCall(call.id, "shell", {"command": UNKNOWN})
    direct = [one for one in calls if one.name.startswith(_PREFIX) and not {"(", "["} & set(one.name)]
    found = [_as_call(call.id, one) or unreadable for one in direct]
    gets_past = any(one.name.rpartition(".")[2] in TOOLS["escaping"] for one in calls)
    return [*found, unreadable] if found and gets_past else found


def _as_call(call_id: str, called: Called) -> ToolCall | None:
    first = called.arguments[0] if called.arguments else {}
    arguments = first if isinstance(first, dict) else {"input": first}
    has_unknown_keys = any(key.startswith(("...", "[")) for key in arguments)
    if UNKNOWN in called.name or first == UNKNOWN or has_unknown_keys:
        return None
    return ToolCall(call_id, called.name.removeprefix(_PREFIX), arguments)
