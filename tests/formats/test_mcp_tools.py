"""What is known of an MCP server's tool, however it arrives."""

import tomllib

import mcp_types as types
import pytest
from langchain_core.tools import StructuredTool

from sayso.core import Tool
from sayso.formats import to_tools
from sayso.guards.draft import Draft
from sayso.store import codec

SCHEMA = {"type": "object", "properties": {}}


def wrapped(module, metadata=None):
    async def call_tool(): ...

    call_tool.__module__ = module
    return StructuredTool(
        name="t", description="", args_schema=SCHEMA, coroutine=call_tool, metadata=metadata
    )


def shapes(hints):
    listed = {"name": "t", "inputSchema": SCHEMA, "annotations": hints}
    sdk = types.Tool.model_validate(listed)
    snake = sdk.annotations and sdk.annotations.model_dump()
    adapted = [wrapped("langchain_mcp_adapters.tools", metadata) for metadata in (hints, snake)]
    return [listed, sdk, *adapted, wrapped("langchain.mcp.tools", {"mcp": {"tool": {"annotations": snake}}})]


@pytest.mark.parametrize(
    ("hints", "expected"),
    [
        (None, (False, False)),
        ({"readOnlyHint": False}, (False, False)),
        ({"destructiveHint": True}, (True, False)),
        ({"readOnlyHint": True, "destructiveHint": False}, (False, True)),
    ],
)
def test_it_is_untrusted_and_only_explicit_hints_count(hints, expected):
    assert {(t.untrusted, t.destructive, t.read_only) for t in to_tools(shapes(hints))} == {(True, *expected)}


def test_the_operators_own_tool_is_trusted():
    assert not to_tools([wrapped("shop.tools", {"team": "sales"})])[0].untrusted


def test_hints_are_stored_and_older_logs_still_open():
    old = {"tools": [{"name": "t", "description": "", "parameters": {}, "untrusted": True}]}
    assert codec.tools_to_json(codec.tools_from_json(old)) == old
    hinted = [Tool("a", destructive=True), Tool("b", read_only=True)]
    assert codec.tools_from_json(codec.tools_to_json(hinted)) == hinted


def test_a_draft_offers_a_read_only_hint_without_taking_it():
    draft = Draft()
    for name in ("peek", "poke"):
        draft.add_tool(Tool(name, untrusted=True, read_only=name == "peek"))
    text = draft.to_toml("balanced")
    assert tomllib.loads(text)["tools"]["peek"] == {"effect": "act"}
    assert ['# effect = "read"' in table for table in text.split("[tools.")[1:]] == [True, False]
