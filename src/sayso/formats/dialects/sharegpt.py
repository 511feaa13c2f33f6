"""ShareGPT's turns, as fine-tuning sets write them: `from` and `value`, and a role for calls."""

from sayso.formats.dialects.tags import written_calls
from sayso.formats.values import Fields, first_of, json_text

_ROLES = {
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing"), "assistant"),
    **dict.fromkeys(("observation", "function_response", "function-response", "tool_response"), "tool"),
}
_CALLERS = ("function_call", "function-call", "tool_call")
ROLES = frozenset({*_ROLES, *_CALLERS})


def rewrite(turn: Fields) -> Fields:
    """The turn as a message with a `role` and `content`."""
    role, content = first_of(turn, "from", "role"), first_of(turn, "value", "content")
    if role not in _CALLERS:
        return {**turn, "role": _ROLES.get(role, role) if isinstance(role, str) else role, "content": content}
    if isinstance(content, str) and content.lstrip().startswith("<think>"):
        content = content.partition("</think>")[2]
    return {
        "role": "assistant",
        "tool_calls": written_calls(content if isinstance(content, str) else json_text(content)),
    }
