"""The blocks that every dialect is rewritten into."""

from typing import Any

from sayso.formats.values import Fields


def words(text: Any) -> Fields:
    """What the message's author wrote."""
    return {"type": "text", "text": text}


def call(call_id: Any, name: Any, arguments: Any) -> Fields:
    """A tool call."""
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id: Any, name: Any, content: Any) -> Fields:
    """What a call gave back."""
    return {"type": "tool_result", "tool_use_id": call_id, "name": name, "content": content}


def document(content: Any) -> Fields:
    """Text that the author passed on, and did not write."""
    return {"type": "document", "content": content}
